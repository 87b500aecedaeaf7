using System;

namespace Tickwire
{
    /// <summary>What carries a session's packets.</summary>
    public enum Carrier
    {
        Udp = 0,
        Tcp = 1,
        WebSocket = 2,
        SecureWebSocket = 3,
        Quic = 4,
        WebTransport = 5,
        Relay = 7,
    }

    /// <summary>The state of the link to one peer. Bytes are UDP payload, and rates are bytes a second.</summary>
    public readonly struct LinkStats
    {
        readonly TwStats stats;

        internal LinkStats(TwStats stats) => this.stats = stats;

        public Carrier Carrier => (Carrier)stats.carrier;

        public TimeSpan RoundTrip => Micros(stats.round_trip_us);

        public TimeSpan Jitter => Micros(stats.jitter_us);

        /// <summary>The share of recent packets that did not reach the peer, from 0 to 1.</summary>
        public double Loss => stats.loss;

        public long SendRate => (long)stats.send_rate;

        public long ReceiveRate => (long)stats.receive_rate;

        public long PacketsSent => (long)stats.packets_sent;

        public long PacketsReceived => (long)stats.packets_received;

        public long PacketsLost => (long)stats.packets_lost;

        public long PacketsRebuilt => (long)stats.packets_rebuilt;

        public long BytesSent => (long)stats.bytes_sent;

        public long BytesReceived => (long)stats.bytes_received;

        public long BytesQueued => (long)stats.bytes_queued;

        internal static TimeSpan Micros(ulong micros) => TimeSpan.FromTicks((long)micros * 10);
    }
}
