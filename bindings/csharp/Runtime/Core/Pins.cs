using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;
using System.Text;

namespace Tickwire
{
    /// <summary>Holds the texts of a config in place during one call.</summary>
    internal sealed unsafe class Pins : IDisposable
    {
        readonly List<GCHandle> pins = new();

        public TwBytes Of(string text) => Of(Encoding.UTF8.GetBytes(text ?? ""));

        public TwBytes Of(byte[] bytes)
        {
            if (bytes == null) return default;
            var pin = GCHandle.Alloc(bytes, GCHandleType.Pinned);
            pins.Add(pin);
            return Scratch.Of((byte*)pin.AddrOfPinnedObject(), bytes.Length);
        }

        public void Dispose() => pins.ForEach(pin => pin.Free());
    }
}
