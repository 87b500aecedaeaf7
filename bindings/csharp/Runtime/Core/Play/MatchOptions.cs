using System;
using Tickwire.Protocol;

namespace Tickwire
{
    /// <summary>The settings of a match.</summary>
    public sealed unsafe class MatchOptions
    {
        /// <summary><paramref name="build"/> is the game and its version, such as <c>sumo 1</c>. All machines of a match need the same.</summary>
        public MatchOptions(string build) => Build = build;

        public string Build { get; }

        /// <summary>And the same of this, which is whatever else decides how the game runs, such as its map.</summary>
        public byte[] Content { get; set; }

        /// <summary>The kind of room that is played so. Default: any, so give it if there is also a lobby.</summary>
        public string RoomKind { get; set; }

        /// <summary>Whether a relayed match runs on time with a guess, and again if that was wrong. The players need not choose alike.</summary>
        public bool Rollback { get; set; }

        /// <summary>For rollback: how many ticks later the player's own input counts.</summary>
        public byte InputDelay { get; set; } = 2;

        /// <summary>For rollback: how many ticks of another's input may be guessed.</summary>
        public byte Window { get; set; } = 10;

        /// <summary>For lockstep: how far it runs behind. Default: as far as the network needs.</summary>
        public TimeSpan Buffer { get; set; }

        /// <summary>What one update may spend on catching up.</summary>
        public TimeSpan CatchUpBudget { get; set; } = TimeSpan.FromMilliseconds(8);

        /// <summary>The header of a relayed match of this build. Its teams and rules are the defaults, and may be changed.</summary>
        public Header NewHeader(int hertz, int players, ReadOnlySpan<byte> setup = default)
        {
            using var pins = new Pins();
            var (config, header, own) = (Pin(pins, 0, null), Scratch.Results, pins.Of(setup.ToArray()));
            Library.CheckVersion();
            int status;
            do status = Native.tw_match_header(&config, (uint)hertz, (uint)players, own, header.Buffer); while (header.Grew(status));
            Library.Check(status);
            return Schema.Decode<Header>(header.Span);
        }

        internal TwMatchConfig Pin(Pins pins, uint mode, Schema entities) => new()
        {
            size = (uint)sizeof(TwMatchConfig),
            mode = mode,
            build = pins.Of(Build),
            content = pins.Of(Content),
            entities = entities?.Id ?? 0,
            buffer_ms = (uint)Math.Clamp(Buffer.TotalMilliseconds, 0, uint.MaxValue),
            input_delay = InputDelay,
            window = Window,
            kind = pins.Of(RoomKind),
        };
    }
}
