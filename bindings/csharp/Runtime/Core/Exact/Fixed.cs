using System;
using System.Globalization;

namespace Tickwire
{
    /// <summary>A number in steps of 2^-32, up to about 2.1 billion either way, with the same bits as Rust's on every platform.
    /// Nothing throws or wraps: a result is the nearest step, or the largest or the least number.</summary>
    public readonly partial struct Fixed : IEquatable<Fixed>, IComparable<Fixed>
    {
        const int FractionBits = 32;

        /// <summary>Its steps.</summary>
        public readonly long Bits;

        Fixed(long bits) => Bits = bits;

        public static Fixed Zero => default;

        public static Fixed Half => new(1L << (FractionBits - 1));

        public static Fixed One => new(1L << FractionBits);

        public static Fixed MaxValue => new(long.MaxValue);

        public static Fixed MinValue => new(-long.MaxValue);

        public static implicit operator Fixed(int whole) => FromBits((long)whole << FractionBits);

        /// <summary>For drawing.</summary>
        public static explicit operator double(Fixed a) => a.Bits / 4294967296.0;

        public static explicit operator float(Fixed a) => (float)(double)a;

        public static Fixed operator -(Fixed a) => new(-a.Bits);

        public static Fixed operator +(Fixed a, Fixed b)
        {
            var sum = a.Bits + b.Bits;
            return ((a.Bits ^ sum) & (b.Bits ^ sum)) >= 0 ? FromBits(sum) : a.Bits < 0 ? MinValue : MaxValue;
        }

        public static Fixed operator -(Fixed a, Fixed b) => a + -b;

        public static Fixed operator *(Fixed a, Fixed b) => Saturating(Wide.Product(a.Bits, b.Bits).Shifted(FractionBits));

        public static Fixed operator *(Fixed a, int b) => Saturating(Wide.Product(a.Bits, (long)b));

        public static Fixed operator /(Fixed a, Fixed b) => Ratio(a.Bits, b.Bits);

        public static Fixed operator /(Fixed a, int b) => Ratio(a.Bits, (long)b << FractionBits);

        /// <summary>It has the sign of the left side. Modulo 0 it is 0.</summary>
        public static Fixed operator %(Fixed a, Fixed b) => new(b.Bits == 0 ? 0 : a.Bits % b.Bits);

        public static bool operator ==(Fixed a, Fixed b) => a.Bits == b.Bits;

        public static bool operator !=(Fixed a, Fixed b) => a.Bits != b.Bits;

        public static bool operator <(Fixed a, Fixed b) => a.Bits < b.Bits;

        public static bool operator >(Fixed a, Fixed b) => a.Bits > b.Bits;

        public static bool operator <=(Fixed a, Fixed b) => a.Bits <= b.Bits;

        public static bool operator >=(Fixed a, Fixed b) => a.Bits >= b.Bits;

        public static Fixed FromBits(long steps) => new(steps == long.MinValue ? -long.MaxValue : steps);

        /// <summary>The nearest to a fraction, such as 1/60.</summary>
        public static Fixed Ratio(long above, long below) => Quotient(Size(above), Size(below), above < 0 != below < 0);

        /// <summary>The nearest to a float, and 0 for NaN. It is the same everywhere if the float is, as a literal is.</summary>
        public static Fixed FromDouble(double number)
        {
            var size = Math.Abs(number) * 4294967296.0;
            if (double.IsNaN(size)) return Zero;
            var steps = size >= 9223372036854775808.0 ? long.MaxValue : (long)size + (size - (long)size >= 0.5 ? 1 : 0);
            return new Fixed(number < 0 ? -steps : steps);
        }

        public static Fixed Min(Fixed a, Fixed b) => a < b ? a : b;

        public static Fixed Max(Fixed a, Fixed b) => a > b ? a : b;

        public Fixed Clamp(Fixed least, Fixed most) => Min(Max(this, least), most);

        /// <summary>The greatest whole number that is not above it.</summary>
        public int ToInt() => (int)(Bits >> FractionBits);

        public Fixed Floor() => ToInt();

        public Fixed Ceil() => -(-this).Floor();

        public Fixed Round() => Saturating(((Wide)Bits).Shifted(FractionBits) << FractionBits);

        public Fixed Abs() => new(Math.Abs(Bits));

        public Fixed Sign() => Math.Sign(Bits);

        /// <summary>It is 0 for a negative number.</summary>
        public Fixed Sqrt() => new(Bits < 0 ? 0 : (long)((Wide)Bits << FractionBits).Root());

        /// <summary>The number that is a share of the way to another. Both ends are exact.</summary>
        public Fixed Lerp(Fixed other, Fixed share) =>
            Saturating((Wide.Product(other.Bits, share.Bits) - Wide.Product(Bits, share.Bits)).Shifted(FractionBits) + Bits);

        public bool Equals(Fixed other) => Bits == other.Bits;

        public override bool Equals(object obj) => obj is Fixed other && Equals(other);

        public override int GetHashCode() => Bits.GetHashCode();

        public int CompareTo(Fixed other) => Bits.CompareTo(other.Bits);

        public override string ToString() => Math.Round(Bits / 4294967296m, 10).ToString("0.##########", CultureInfo.InvariantCulture);

        internal static Fixed Saturating(Wide steps) =>
            steps.High == (ulong)((long)steps.Low >> 63) ? FromBits((long)steps.Low) : steps.IsNegative ? MinValue : MaxValue;

        /// <summary>Sums of products are kept whole, and rounded once.</summary>
        internal static Fixed Sum(Wide first, Wide second, Wide third = default)
        {
            var two = first + second;
            // A sum that is this large stays out of range whatever the third is, and might overflow with it.
            var isFar = two.IsNegative == third.IsNegative && (long)two.High >> 32 is not (0 or -1);
            return Saturating(isFar ? two : (two + third).Shifted(FractionBits));
        }

        internal static ulong Size(long number) => number < 0 ? 0 - (ulong)number : (ulong)number;

        internal static Fixed Quotient(ulong above, ulong below, bool isNegative)
        {
            var scaled = (new Wide(0, above) << FractionBits) + new Wide(0, below / 2);
            var size = above == 0 ? 0 : scaled.High >= below ? long.MaxValue : (long)Math.Min(scaled.Over(below), long.MaxValue);
            return new Fixed(isNegative ? -size : size);
        }
    }
}
