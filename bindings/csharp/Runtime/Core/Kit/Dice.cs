using System;

namespace Tickwire
{
    /// <summary>Seeded random numbers: those of Rust's <c>Random</c>, call for call. They keep no secret.</summary>
    public sealed unsafe class Dice : Saved
    {
        public Dice(ulong seed)
        {
            uint id;
            Own(Native.tw_random_open(seed, &id), id);
        }

        /// <summary>64 random bits.</summary>
        public ulong Next()
        {
            ulong number;
            Check(Native.tw_random_next(Id, &number));
            return number;
        }

        /// <summary>One of so many numbers from 0, all equally likely.</summary>
        public ulong Below(ulong count)
        {
            ulong number;
            Check(Native.tw_random_below(Id, count, &number));
            return number;
        }

        /// <summary>A whole number from the first to the last, both included.</summary>
        public int Range(int first, int last) => first + (int)Below((ulong)Math.Max((long)last - first + 1, 0));

        /// <summary>A number from the lower of two up to the higher, but not that.</summary>
        public Fixed Between(Fixed a, Fixed b)
        {
            long number;
            Check(Native.tw_random_between(Id, a.Bits, b.Bits, &number));
            return Fixed.FromBits(number);
        }

        /// <summary>From 0 up to 1, but not 1.</summary>
        public Fixed Fraction() => Fixed.FromBits((long)(Next() >> 32));

        /// <summary>True so many times out of so many.</summary>
        public bool Chance(uint times, uint outOf) => Below(outOf) < times;

        public void Shuffle<T>(Span<T> items)
        {
            for (var last = items.Length - 1; last > 0; last--)
            {
                var other = (int)Below((ulong)last + 1);
                (items[last], items[other]) = (items[other], items[last]);
            }
        }
    }
}
