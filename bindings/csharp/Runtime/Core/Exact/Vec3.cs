using System;

namespace Tickwire
{
    /// <summary>A point or a direction in space.</summary>
    public readonly struct Vec3 : IEquatable<Vec3>
    {
        public readonly Fixed X, Y, Z;

        public Vec3(Fixed x, Fixed y, Fixed z) => (X, Y, Z) = (x, y, z);

        internal Vec3(TwVec3 raw) : this(Fixed.FromBits(raw.x), Fixed.FromBits(raw.y), Fixed.FromBits(raw.z)) { }

        public static Vec3 Zero => default;

        internal TwVec3 Raw => new() { x = X.Bits, y = Y.Bits, z = Z.Bits };

        public static Vec3 operator +(Vec3 a, Vec3 b) => new(a.X + b.X, a.Y + b.Y, a.Z + b.Z);

        public static Vec3 operator -(Vec3 a, Vec3 b) => new(a.X - b.X, a.Y - b.Y, a.Z - b.Z);

        public static Vec3 operator -(Vec3 a) => new(-a.X, -a.Y, -a.Z);

        public static Vec3 operator *(Vec3 a, Fixed by) => new(a.X * by, a.Y * by, a.Z * by);

        public static Vec3 operator /(Vec3 a, Fixed by) => new(a.X / by, a.Y / by, a.Z / by);

        public static bool operator ==(Vec3 a, Vec3 b) => a.Equals(b);

        public static bool operator !=(Vec3 a, Vec3 b) => !a.Equals(b);

        public Fixed Dot(Vec3 other) => Fixed.Sum(Times(X, other.X), Times(Y, other.Y), Times(Z, other.Z));

        /// <summary>It is right where its square would not fit.</summary>
        public Fixed Length() => Fixed.Saturating(new Wide(0, WideLength()));

        public Fixed Distance(Vec3 other) => (other - this).Length();

        /// <summary>Its direction with a length of 1, however short it was. Zero stays zero.</summary>
        public Vec3 Normalized()
        {
            // A short one is scaled up first, or its length would be coarse.
            var spare = Wide.LeadingZeros(Fixed.Size(X.Bits) | Fixed.Size(Y.Bits) | Fixed.Size(Z.Bits)) - 1;
            var length = new Vec3(Fixed.FromBits(X.Bits << spare), Fixed.FromBits(Y.Bits << spare), Fixed.FromBits(Z.Bits << spare)).WideLength();
            Fixed Part(Fixed part) => Fixed.Quotient(Fixed.Size(part.Bits) << spare, length, part.Bits < 0);
            return new Vec3(Part(X), Part(Y), Part(Z));
        }

        /// <summary>The same, or shortened to about so much if it is longer.</summary>
        public Vec3 ClampLength(Fixed most) => Length() <= most ? this : Normalized() * Fixed.Max(most, 0);

        public Vec3 Lerp(Vec3 other, Fixed share) => new(X.Lerp(other.X, share), Y.Lerp(other.Y, share), Z.Lerp(other.Z, share));

        public Vec3 Cross(Vec3 other) => new(
            Fixed.Sum(Times(Y, other.Z), Times(-Z, other.Y)),
            Fixed.Sum(Times(Z, other.X), Times(-X, other.Z)),
            Fixed.Sum(Times(X, other.Y), Times(-Y, other.X)));

        public bool Equals(Vec3 other) => X == other.X && Y == other.Y && Z == other.Z;

        public override bool Equals(object obj) => obj is Vec3 other && Equals(other);

        public override int GetHashCode() => (X, Y, Z).GetHashCode();

        public override string ToString() => $"({X}, {Y}, {Z})";

        static Wide Times(Fixed a, Fixed b) => Wide.Product(a.Bits, b.Bits);

        ulong WideLength() => (Times(X, X) + Times(Y, Y) + Times(Z, Z)).Root();
    }
}
