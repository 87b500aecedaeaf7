using System;
using System.IO;
using System.Linq;
using Tickwire;
using static Tests.Program;

namespace Tests
{
    static unsafe class Arithmetic
    {
        public static void EveryResultHasTheBitsOfTheSharedVectors()
        {
            var rows = File.ReadAllLines("samples/fixed.txt").Where(line => !line.StartsWith("#")).ToArray();
            Require(rows.Length > 1000);
            foreach (var row in rows)
            {
                var (words, wanted) = (row.Split('=')[0].Trim().Split(' '), row.Split('=')[1].Trim());
                var found = Run(words[0], words.Skip(1).Select(word => Fixed.FromBits(long.Parse(word))).ToArray()) switch
                {
                    Vec2 it => $"{it.X.Bits} {it.Y.Bits}",
                    Vec3 it => $"{it.X.Bits} {it.Y.Bits} {it.Z.Bits}",
                    var it => $"{((Fixed)it).Bits}",
                };
                Require(found == wanted, $"{row}, and C# has {found}");
            }
        }

        public static void AndOfTheNativeLibraryForNumbersOfEverySize()
        {
            using var dice = new Dice(1);
            Fixed Any() => Fixed.FromBits((long)dice.Next() >> dice.Range(0, 63));
            for (var round = 0; round < 50_000; round++)
            {
                var (a, b, u, v) = (Any(), Any(), new Vec3(Any(), Any(), Any()), new Vec3(Any(), Any(), Any()));
                Equal(((a + b).Bits, (a - b).Bits), (Native.tw_fixed_add(a.Bits, b.Bits), Native.tw_fixed_sub(a.Bits, b.Bits)));
                Equal(((a * b).Bits, (a / b).Bits), (Native.tw_fixed_mul(a.Bits, b.Bits), Native.tw_fixed_div(a.Bits, b.Bits)));
                Equal((a.Sqrt().Bits, Fixed.Atan2(a, b).Bits), (Native.tw_fixed_sqrt(a.Bits), Native.tw_fixed_atan2(a.Bits, b.Bits)));
                Equal((a.Sin().Bits, a.Cos().Bits, a.Tan().Bits), (Native.tw_fixed_sin(a.Bits), Native.tw_fixed_cos(a.Bits), Native.tw_fixed_tan(a.Bits)));
                Equal((a.Asin().Bits, a.Acos().Bits), (Native.tw_fixed_asin(a.Bits), Native.tw_fixed_acos(a.Bits)));
                Equal((u.Dot(v).Bits, u.Length().Bits), (Native.tw_vec3_dot(u.Raw, v.Raw), Native.tw_vec3_length(u.Raw)));
                Equal((u.Cross(v), u.Normalized()), (new Vec3(Native.tw_vec3_cross(u.Raw, v.Raw)), new Vec3(Native.tw_vec3_normalized(u.Raw))));
                var (flat, other) = (new Vec2(u.X, u.Y), new Vec2(v.X, v.Y));
                Equal((flat.Dot(other).Bits, flat.Length().Bits), (Native.tw_vec2_dot(flat.Raw, other.Raw), Native.tw_vec2_length(flat.Raw)));
                Equal((flat.Rotated(a), flat.Normalized()), (new Vec2(Native.tw_vec2_rotated(flat.Raw, a.Bits)), new Vec2(Native.tw_vec2_normalized(flat.Raw))));
            }
            Equal($"{Fixed.Ratio(-5, 4)} {Fixed.FromDouble(double.NaN)} {Fixed.FromDouble(1e30) == Fixed.MaxValue}", "-1.25 0 True");
        }

        static object Run(string name, Fixed[] n) => name switch
        {
            "add" => n[0] + n[1],
            "sub" => n[0] - n[1],
            "mul" => n[0] * n[1],
            "div" => n[0] / n[1],
            "rem" => n[0] % n[1],
            "mul_int" => n[0] * (int)n[1].Bits,
            "div_int" => n[0] / (int)n[1].Bits,
            "through_float" => Fixed.FromDouble((double)n[0] / 3),
            "floor" => n[0].Floor(),
            "ceil" => n[0].Ceil(),
            "round" => n[0].Round(),
            "sqrt" => n[0].Sqrt(),
            "lerp" => n[0].Lerp(n[1], n[2]),
            "sin" => n[0].Sin(),
            "cos" => n[0].Cos(),
            "tan" => n[0].Tan(),
            "asin" => n[0].Asin(),
            "acos" => n[0].Acos(),
            "atan2" => Fixed.Atan2(n[0], n[1]),
            "rotated" => new Vec2(n[0], n[1]).Rotated(n[2]),
            "clamp_length" => new Vec2(n[0], n[1]).ClampLength(n[2]),
            "length" => new Vec3(n[0], n[1], n[2]).Length(),
            "normalized" => new Vec3(n[0], n[1], n[2]).Normalized(),
            "dot" => new Vec3(n[0], n[1], n[2]).Dot(new Vec3(n[3], n[4], n[5])),
            "cross" => new Vec3(n[0], n[1], n[2]).Cross(new Vec3(n[3], n[4], n[5])),
            _ => throw new ArgumentException(name),
        };
    }
}
