using System;

namespace Tickwire
{
    /// <summary>What a <see cref="Client"/> and a <see cref="Host"/> have in common. Poll each from one thread at a time.</summary>
    public abstract unsafe class Link : Handle
    {
        readonly Scratch data = new();

        private protected Link() { }

        /// <summary>Sends what is queued, now.</summary>
        public void Flush() => Check(Native.tw_flush(Id));

        /// <summary>Says that this side will be silent, as when the app goes to the background. Sessions are kept for 5 minutes.</summary>
        public void Suspend() => Check(Native.tw_suspend(Id));

        public void Resume() => Check(Native.tw_resume(Id));

        /// <summary>Says that the device has another network, so that a session moves to it at once.</summary>
        public void NetworkChanged() => Check(Native.tw_network_changed(Id));

        private protected bool Next(out TwEvent next, out ReadOnlySpan<byte> bytes)
        {
            var found = new TwEvent { size = (uint)sizeof(TwEvent) };
            int status;
            do status = Native.tw_poll(Id, &found, data.Buffer); while (data.Grew(status));
            var isFound = Check(status);
            next = found;
            bytes = isFound ? data.Span : default;
            return isFound;
        }

        private protected void Send(ulong peer, Channel channel, ReadOnlySpan<byte> message, ulong* receipt)
        {
            fixed (byte* start = &Scratch.Start(message)) Check(Native.tw_send(Id, peer, channel.Code, Scratch.Of(start, message.Length), receipt));
        }

        private protected LinkStats? Measure(ulong peer)
        {
            var stats = new TwStats { size = (uint)sizeof(TwStats) };
            return Check(Native.tw_stats(Id, peer, &stats)) ? new LinkStats(stats) : null;
        }
    }
}
