namespace Tickwire
{
    /// <summary>The settings of a <see cref="Client"/> or a <see cref="Host"/>. What is left out has its default.</summary>
    public sealed class Config
    {
        /// <summary>To dial or to listen on, with commas between, such as <c>example.com:7777,tcp://example.com:7777</c>.</summary>
        public string Addresses { get; set; }

        /// <summary>To dial, the server's public key. To listen, its secret one; default: a new one.</summary>
        public string Key { get; set; }

        /// <summary>To dial, a connect token, in the place of the key.</summary>
        public string Token { get; set; }

        /// <summary>Accept whoever answers, though someone on the path can then pose as the server.</summary>
        public bool IsUnpinned { get; set; }

        /// <summary>Have no thread, and work only while polled, which must then be every few milliseconds.</summary>
        public bool IsPolled { get; set; }

        /// <summary><c>fast</c>, <c>lean</c> or <c>off</c>: how much is spent on rebuilding lost packets.</summary>
        public string Repair { get; set; }

        /// <summary>A bad network to test on, such as <c>4g</c>.</summary>
        public string Link { get; set; }

        public ulong LinkSeed { get; set; }

        /// <summary>A client's build, for the server's metrics.</summary>
        public string Label { get; set; }

        /// <summary>That of the game's protocol which a client speaks: the generated <c>Calls.Version</c>.</summary>
        public ushort Version { get; set; } = 1;

        /// <summary>The most that a host takes. Default 16,384.</summary>
        public uint MaxPeers { get; set; }

        internal unsafe TwConfig Pin(Pins pins) => new()
        {
            size = (uint)sizeof(TwConfig),
            flags = (IsUnpinned ? Native.TW_UNPINNED : 0) | (IsPolled ? Native.TW_POLLED : 0),
            addresses = pins.Of(Addresses),
            key = pins.Of(Key),
            token = pins.Of(Token),
            repair = pins.Of(Repair),
            link = pins.Of(Link),
            label = pins.Of(Label),
            link_seed = LinkSeed,
            version = Version,
            max_peers = MaxPeers,
        };
    }
}
