using System;
using System.Runtime.InteropServices;

namespace Tickwire
{
    /// <summary>Something that the native library holds. Dispose it, or the finalizer will. After that each use throws.</summary>
    public abstract class Handle : SafeHandle
    {
        private protected Handle() : base(IntPtr.Zero, true) => Library.CheckVersion();

        public override bool IsInvalid => handle == IntPtr.Zero;

        /// <summary>The library never gives a number out twice, so a stale one needs no guard here.</summary>
        internal uint Id => unchecked((uint)(long)handle);

        /// <summary>Takes what a call has opened.</summary>
        private protected void Own(int status, in uint id)
        {
            Library.Check(status);
            SetHandle((IntPtr)unchecked((int)id));
        }

        /// <summary>It also keeps the finalizer off until the call is over.</summary>
        internal bool Check(int status)
        {
            GC.KeepAlive(this);
            return Library.Check(status);
        }

        protected override bool ReleaseHandle() => Native.tw_close(Id) is Native.TW_OK or (int)Status.StaleHandle;
    }
}
