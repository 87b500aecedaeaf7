using System;

namespace Tickwire
{
    /// <summary>A part of the deterministic kit. Equal states have equal bytes, on every platform.</summary>
    public abstract unsafe class Saved : Handle
    {
        Scratch results;

        private protected Saved() { }

        private protected Scratch Results => results ??= new Scratch();

        /// <summary>All of its state, until it next gives a span.</summary>
        public ReadOnlySpan<byte> Save()
        {
            var bytes = Results;
            int status;
            do status = Native.tw_save(Id, bytes.Buffer); while (bytes.Grew(status));
            Check(status);
            return bytes.Span;
        }

        /// <summary>Replaces its state by one that was saved, here or elsewhere.</summary>
        public void Restore(ReadOnlySpan<byte> saved)
        {
            fixed (byte* start = &Scratch.Start(saved)) Check(Native.tw_restore(Id, Scratch.Of(start, saved.Length)));
        }

        /// <summary>The CRC-32 of those bytes.</summary>
        public uint Hash()
        {
            uint hash;
            Check(Native.tw_hash(Id, &hash));
            return hash;
        }
    }
}
