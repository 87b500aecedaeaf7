using System;

namespace Tickwire
{
    /// <summary>A point or a direction in a plane. Angles go from the x axis toward the y axis.</summary>
    public readonly struct Vec2 : IEquatable<Vec2>
    {
        public readonly Fixed X, Y;

        public Vec2(Fixed x, Fixed y) => (X, Y) = (x, y);

        internal Vec2(TwVec2 raw) : this(Fixed.FromBits(raw.x), Fixed.FromBits(raw.y)) { }

        public static Vec2 Zero => default;

        internal TwVec2 Raw => new() { x = X.Bits, y = Y.Bits };

        public static Vec2 operator +(Vec2 a, Vec2 b) => new(a.X + b.X, a.Y + b.Y);

        public static Vec2 operator -(Vec2 a, Vec2 b) => new(a.X - b.X, a.Y - b.Y);

        public static Vec2 operator -(Vec2 a) => new(-a.X, -a.Y);

        public static Vec2 operator *(Vec2 a, Fixed by) => new(a.X * by, a.Y * by);

        public static Vec2 operator /(Vec2 a, Fixed by) => new(a.X / by, a.Y / by);

        public static bool operator ==(Vec2 a, Vec2 b) => a.Equals(b);

        public static bool operator !=(Vec2 a, Vec2 b) => !a.Equals(b);

        public Fixed Dot(Vec2 other) => Fixed.Sum(Times(X, other.X), Times(Y, other.Y));

        /// <summary>It is right where its square would not fit.</summary>
        public Fixed Length() => Fixed.Saturating(new Wide(0, WideLength()));

        public Fixed Distance(Vec2 other) => (other - this).Length();

        /// <summary>Its direction with a length of 1, however short it was. Zero stays zero.</summary>
        public Vec2 Normalized()
        {
            // A short one is scaled up first, or its length would be coarse.
            var spare = Wide.LeadingZeros(Fixed.Size(X.Bits) | Fixed.Size(Y.Bits)) - 1;
            var length = new Vec2(Fixed.FromBits(X.Bits << spare), Fixed.FromBits(Y.Bits << spare)).WideLength();
            Fixed Part(Fixed part) => Fixed.Quotient(Fixed.Size(part.Bits) << spare, length, part.Bits < 0);
            return new Vec2(Part(X), Part(Y));
        }

        /// <summary>The same, or shortened to about so much if it is longer.</summary>
        public Vec2 ClampLength(Fixed most) => Length() <= most ? this : Normalized() * Fixed.Max(most, 0);

        public Vec2 Lerp(Vec2 other, Fixed share) => new(X.Lerp(other.X, share), Y.Lerp(other.Y, share));

        /// <summary>The direction of an angle.</summary>
        public static Vec2 FromAngle(Fixed angle) => new(angle.Cos(), angle.Sin());

        /// <summary>The angle of its direction, from -Pi to Pi.</summary>
        public Fixed Angle() => Fixed.Atan2(Y, X);

        /// <summary>Turned by a quarter.</summary>
        public Vec2 Perp() => new(-Y, X);

        /// <summary>The cross product: above 0 if the other lies less than half a turn further round.</summary>
        public Fixed PerpDot(Vec2 other) => Perp().Dot(other);

        public Vec2 Rotated(Fixed angle)
        {
            var (sin, cos) = angle.WideSinCos();
            Wide x = Wide.Product(X.Bits, cos) - Wide.Product(Y.Bits, sin), y = Wide.Product(X.Bits, sin) + Wide.Product(Y.Bits, cos);
            return new Vec2(Fixed.Saturating(x.Shifted(62)), Fixed.Saturating(y.Shifted(62)));
        }

        public bool Equals(Vec2 other) => X == other.X && Y == other.Y;

        public override bool Equals(object obj) => obj is Vec2 other && Equals(other);

        public override int GetHashCode() => (X, Y).GetHashCode();

        public override string ToString() => $"({X}, {Y})";

        static Wide Times(Fixed a, Fixed b) => Wide.Product(a.Bits, b.Bits);

        ulong WideLength() => (Times(X, X) + Times(Y, Y)).Root();
    }
}
