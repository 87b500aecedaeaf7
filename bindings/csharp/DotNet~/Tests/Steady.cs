using System;
using static Tests.Program;

namespace Tests
{
    /// <summary>Counts the garbage of 10,000 frames, after the first thousand.</summary>
    struct Steady
    {
        long frames, bytes;

        public readonly bool IsOver => frames > 11_000;

        public void Frame()
        {
            if (++frames == 1000) bytes = GC.GetAllocatedBytesForCurrentThread();
            if (frames == 11_000) Equal(GC.GetAllocatedBytesForCurrentThread() - bytes, 0);
        }
    }
}
