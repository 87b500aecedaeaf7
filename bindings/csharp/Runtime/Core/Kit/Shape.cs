using System;

namespace Tickwire
{
    /// <summary>A circle, a capsule, a box or a convex polygon of up to eight vertices.</summary>
    public unsafe struct Shape
    {
        internal TwShape Raw;

        /// <summary>All that is within a radius of the polygon that has these vertices.</summary>
        public Shape(ReadOnlySpan<Vec2> points, Fixed radius = default)
        {
            Raw = new TwShape { count = (ulong)points.Length, radius = radius.Bits };
            for (var place = 0; place < Math.Min(points.Length, 8); place++)
            {
                var point = Scratch.Start(points.Slice(place));
                Raw.points[2 * place] = point.X.Bits;
                Raw.points[(2 * place) + 1] = point.Y.Bits;
            }
        }

        /// <summary>A sweep of it is a ray.</summary>
        public static Shape Point(Vec2 place) => Circle(place, 0);

        public static Shape Circle(Vec2 centre, Fixed radius) => new(stackalloc[] { centre }, radius);

        public static Shape Capsule(Vec2 from, Vec2 to, Fixed radius) => new(stackalloc[] { from, to }, radius);

        public static Shape Box(Vec2 least, Vec2 most) => new(stackalloc[] { least, new Vec2(most.X, least.Y), most, new Vec2(least.X, most.Y) });
    }

    /// <summary>What a ray or a shape has met.</summary>
    public readonly struct Hit
    {
        readonly TwHit raw;

        internal Hit(TwHit raw) => this.raw = raw;

        /// <summary>A shape's key, or a body's id.</summary>
        public ulong Key => raw.key;

        /// <summary>How much of its way it had gone, from 0 to 1.</summary>
        public Fixed Share => Fixed.FromBits(raw.share);

        /// <summary>The direction out of what it met.</summary>
        public Vec2 Normal => new(raw.normal);
    }

    /// <summary>How a slide went.</summary>
    public readonly struct Slid
    {
        readonly TwSlid raw;

        internal Slid(TwSlid raw) => this.raw = raw;

        /// <summary>From where it began to where it ended.</summary>
        public Vec2 Way => new(raw.way);

        /// <summary>The direction out of each wall that it met, or zero. One that points up is a floor.</summary>
        public Array3<Vec2> Normals => new(new Vec2(raw.first_normal), new Vec2(raw.second_normal), new Vec2(raw.third_normal));
    }
}
