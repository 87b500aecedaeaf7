using System;

namespace Tickwire
{
    // Radians. Series are summed in whole numbers with 62 bits after the point, and rounded once.
    public readonly partial struct Fixed
    {
        const int WideBits = 62;
        const long WideOne = 1L << WideBits;
        const long QuarterTurn = 7_244_019_458_077_122_842;
        /// <summary>With 65 bits after the point.</summary>
        const ulong TurnsPerRadian = 5_871_781_006_564_002_453;
        /// <summary>About the tangent of a sixteenth of a turn.</summary>
        const long Steep = WideOne / 70 * 29;

        public static Fixed HalfPi => Narrowed(QuarterTurn);

        public static Fixed Pi => Narrowed((Wide)QuarterTurn << 1);

        public static Fixed Tau => Narrowed((Wide)QuarterTurn << 2);

        /// <summary>The angle of a point, from -Pi to Pi, and 0 for the origin.</summary>
        public static Fixed Atan2(Fixed y, Fixed x) => AngleOf(y.Bits, x.Bits);

        public Fixed Sin() => Narrowed(WideSinCos().Sin);

        public Fixed Cos() => Narrowed(WideSinCos().Cos);

        public Fixed Tan()
        {
            var (sin, cos) = WideSinCos();
            return Ratio(sin, cos);
        }

        /// <summary>A number past 1 or -1 counts as that.</summary>
        public Fixed Asin() => AngleOf(Side(), OtherSide());

        public Fixed Acos() => AngleOf(OtherSide(), Side());

        internal (long Sin, long Cos) WideSinCos()
        {
            var turns = (Wide.Product(Size(Bits), TurnsPerRadian) >> (FractionBits + 1)).Low;
            // The nearest quarter turn, and the rest: at most an eighth either way.
            var quarters = (turns + (1ul << 61)) >> 62;
            var rest = Times((long)(turns - (quarters << 62)), QuarterTurn);
            long square = Times(rest, rest), sin = WideOne, cos = WideOne;
            for (var power = 12; power > 0; power -= 2)
            {
                sin = WideOne - (Times(square, sin) / (power * (power + 1)));
                cos = WideOne - (Times(square, cos) / (power * (power - 1)));
            }
            sin = Times(rest, sin);
            (sin, cos) = quarters switch { 0 => (sin, cos), 1 => (cos, -sin), 2 => (-sin, -cos), _ => (-cos, sin) };
            return (Bits < 0 ? -sin : sin, cos);
        }

        static long Times(long a, long b) => (long)(Wide.Product(a, b) >> WideBits).Low;

        static Fixed Narrowed(Wide wide) => Saturating(wide.Shifted(WideBits - FractionBits));

        static Fixed AngleOf(long y, long x)
        {
            ulong low = Math.Min(Size(y), Size(x)), high = Math.Max(Math.Max(Size(y), Size(x)), 1);
            long slope = (long)(new Wide(0, low) << WideBits).Over(high), fromAxis = 0, series = 0;
            // The series is slow for a steep slope, so that is measured from the diagonal.
            if (slope > Steep) (fromAxis, slope) = (QuarterTurn / 2, -(long)(new Wide(0, high - low) << WideBits).Over(low + high));
            var square = Times(slope, slope);
            for (var term = 13; term >= 0; term--) series = (WideOne / ((2 * term) + 1)) - Times(square, series);
            fromAxis += Times(slope, series);
            Wide inQuadrant = Size(y) > Size(x) ? QuarterTurn - fromAxis : fromAxis;
            var size = Narrowed(x < 0 ? ((Wide)QuarterTurn << 1) - inQuadrant : inQuadrant);
            return y < 0 ? -size : size;
        }

        /// <summary>The short sides of a right triangle whose long one is 1.</summary>
        long Side() => Clamp(-One, One).Bits << (WideBits - FractionBits);

        long OtherSide() => (long)(Wide.Product(WideOne, WideOne) - Wide.Product(Side(), Side())).Root();
    }
}
