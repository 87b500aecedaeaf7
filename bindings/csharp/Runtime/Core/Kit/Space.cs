using System;

namespace Tickwire
{
    /// <summary>Shapes that can be asked about: those on some layers, which are bits, but for the one whose key is <c>except</c>.</summary>
    public abstract unsafe class Shapes : Saved
    {
        private protected Shapes() { }

        /// <summary>The first that a shape touches as it moves. However fast, it passes through nothing.</summary>
        public Hit? Sweep(Shape shape, Vec2 way, uint layers = uint.MaxValue, ulong? except = null)
        {
            TwHit hit;
            return Check(Native.tw_sweep(Id, &shape.Raw, way.Raw, Filter(layers, except), &hit)) ? new Hit(hit) : null;
        }

        /// <summary>The keys of those that a shape overlaps, in order, until it next gives a span.</summary>
        public ReadOnlySpan<ulong> Overlaps(Shape shape, uint layers = uint.MaxValue, ulong? except = null)
        {
            var keys = Results;
            int status;
            do status = Native.tw_overlaps(Id, &shape.Raw, Filter(layers, except), keys.Buffer); while (keys.Grew(status));
            Check(status);
            return keys.As<ulong>();
        }

        /// <summary>How far a shape gets that goes along whatever it meets.</summary>
        public Slid Slide(Shape shape, Vec2 way, uint layers = uint.MaxValue, ulong? except = null)
        {
            TwSlid slid;
            Check(Native.tw_slide(Id, &shape.Raw, way.Raw, Filter(layers, except), &slid));
            return new Slid(slid);
        }

        static TwFilter Filter(uint layers, ulong? except) => new() { layers = layers, except = (long?)except ?? -1 };
    }

    /// <summary>Shapes under the game's keys, which only the game moves.</summary>
    public sealed unsafe class CollisionSpace : Shapes
    {
        public CollisionSpace()
        {
            uint id;
            Own(Native.tw_space_open(&id), id);
        }

        /// <summary>Adds a shape, or moves or changes it. A key is an index, so keep them dense.</summary>
        public void Set(uint key, Shape shape, uint layers = 1) => Check(Native.tw_space_set(Id, key, &shape.Raw, layers));

        public bool Remove(uint key) => Check(Native.tw_space_remove(Id, key));
    }
}
