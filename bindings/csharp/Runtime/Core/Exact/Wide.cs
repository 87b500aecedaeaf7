using System;

namespace Tickwire
{
    /// <summary>A whole number of 128 bits, which Unity's runtime lacks.</summary>
    internal readonly struct Wide
    {
        public readonly ulong High, Low;

        public Wide(ulong high, ulong low) => (High, Low) = (high, low);

        public bool IsNegative => (long)High < 0;

        public static implicit operator Wide(long number) => new((ulong)(number >> 63), (ulong)number);

        public static Wide operator +(Wide a, Wide b) => new(a.High + b.High + (a.Low + b.Low < a.Low ? 1ul : 0), a.Low + b.Low);

        public static Wide operator -(Wide a, Wide b) => new(a.High - b.High - (a.Low < b.Low ? 1ul : 0), a.Low - b.Low);

        /// <summary>By 1 to 63 bits, as is the other.</summary>
        public static Wide operator <<(Wide a, int bits) => new((a.High << bits) | (a.Low >> (64 - bits)), a.Low << bits);

        public static Wide operator >>(Wide a, int bits) => new((ulong)((long)a.High >> bits), (a.Low >> bits) | (a.High << (64 - bits)));

        public static Wide Product(ulong a, ulong b)
        {
            ulong aLow = (uint)a, aHigh = a >> 32, bLow = (uint)b, bHigh = b >> 32;
            var first = (aHigh * bLow) + ((aLow * bLow) >> 32);
            var second = (aLow * bHigh) + (uint)first;
            return new Wide((aHigh * bHigh) + (first >> 32) + (second >> 32), a * b);
        }

        public static Wide Product(long a, long b)
        {
            var unsigned = Product((ulong)a, (ulong)b);
            return new Wide(unsigned.High - (ulong)((a >> 63) & b) - (ulong)((b >> 63) & a), unsigned.Low);
        }

        public static int LeadingZeros(ulong number)
        {
            var zeros = 0;
            for (var step = 32; step > 0; step /= 2)
            {
                if (number >> (64 - step) == 0) (number, zeros) = (number << step, zeros + step);
            }
            return number == 0 ? 64 : zeros;
        }

        /// <summary>The nearest whole number to this over 2^bits, with halves away from zero.</summary>
        public Wide Shifted(int bits) => (this + ((1L << (bits - 1)) - (IsNegative ? 1 : 0))) >> bits;

        /// <summary>Unsigned and rounded down, by long division in two digits. <see cref="High"/> must be under the divisor.</summary>
        public ulong Over(ulong divisor)
        {
            if (High == 0) return Low / divisor;
            var shift = LeadingZeros(divisor);
            var whole = shift == 0 ? this : this << shift;
            var rest = whole.High;
            return (Digit(ref rest, whole.Low >> 32, divisor << shift) << 32) | Digit(ref rest, (uint)whole.Low, divisor << shift);
        }

        /// <summary>The nearest whole number to the square root, unsigned.</summary>
        public ulong Root()
        {
            // The float is only a first guess, so its rounding cannot change the result.
            var root = (ulong)Math.Sqrt((High * 18446744073709551616.0) + Low);
            if (High != 0) root += (ulong)((long)(Over(root) - root) / 2);
            while ((this - Product(root, root)).IsNegative) root--;
            while (!(this - Product(root + 1, root + 1)).IsNegative) root++;
            return (Product(root, root + 1) - this).IsNegative ? root + 1 : root;
        }

        static ulong Digit(ref ulong rest, ulong next, ulong divisor)
        {
            ulong high = divisor >> 32, low = (uint)divisor, digit = rest / high, spare = rest - (digit * high);
            for (; spare >> 32 == 0 && (digit >> 32 != 0 || digit * low > ((spare << 32) | next)); spare += high) digit--;
            rest = ((rest << 32) | next) - (digit * divisor);
            return digit;
        }
    }
}
