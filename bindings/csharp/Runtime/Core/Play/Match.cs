using System;

namespace Tickwire
{
    /// <summary>How a match is going.</summary>
    public readonly struct MatchStats
    {
        internal readonly TwMatchStats Raw;

        MatchStats(TwMatchStats raw) => Raw = raw;

        /// <summary>The tick that the game runs next.</summary>
        public long Tick => (long)Raw.tick;

        /// <summary>The ticks before this one are final.</summary>
        public long Confirmed => (long)Raw.confirmed;

        /// <summary>How often the game has gone back.</summary>
        public long Rollbacks => (long)Raw.rollbacks;

        public long ReplayedTicks => (long)Raw.replayed_ticks;

        /// <summary>The ticks that were due and had to wait for the network.</summary>
        public long StalledTicks => (long)Raw.stalled_ticks;

        public TimeSpan RoundTrip => LinkStats.Micros(Raw.round_trip_us);

        /// <summary>How far lockstep runs behind, or other entities are drawn behind.</summary>
        public TimeSpan Delay => LinkStats.Micros(Raw.delay_us);

        internal static unsafe MatchStats Of(Handle match)
        {
            var stats = new TwMatchStats { size = (uint)sizeof(TwMatchStats) };
            return match.Check(Native.tw_match_stats(match.Id, &stats)) ? new MatchStats(stats) : default;
        }
    }

    /// <summary>Has a client play each room that it enters from now on. Make a hosted one before joining. Dispose it to have plain messages again.</summary>
    public abstract unsafe class Match : IDisposable
    {
        private protected readonly Scratch data = new();

        private protected Match(Client client, MatchOptions options, uint mode, Schema entities)
        {
            Client = client ?? throw new ArgumentNullException(nameof(client));
            using var pins = new Pins();
            var config = (options ?? throw new ArgumentNullException(nameof(options))).Pin(pins, mode, entities);
            client.Check(Native.tw_client_set_match(client.Id, &config));
            (client.Match, Build) = (this, options.Build);
        }

        /// <summary>This machine is out of the match, for this reason. With no handler, <see cref="Client.Update"/> throws.</summary>
        public event Action<string> PutOut;

        public Client Client { get; }

        internal string Build { get; }

        public MatchStats Stats => MatchStats.Of(Client);

        /// <summary>Has a command of up to 16 KiB run exactly once.</summary>
        public void Command(ReadOnlySpan<byte> command)
        {
            fixed (byte* start = &Scratch.Start(command)) Client.Check(Native.tw_match_command(Client.Id, Scratch.Of(start, command.Length)));
        }

        public void Dispose()
        {
            GC.SuppressFinalize(this);
            if (Client.Match != this) return;
            Client.Match = null;
            _ = Native.tw_client_set_match(Client.Id, null); // A client that is closed has no match to end.
        }

        internal static bool Next(Handle match, Scratch data, out TwRequest request)
        {
            var found = new TwRequest { size = (uint)sizeof(TwRequest) };
            int status;
            do status = Native.tw_match_poll(match.Id, &found, data.Buffer); while (data.Grew(status));
            request = found;
            return match.Check(status);
        }

        internal abstract void Update();

        internal virtual void Tell(in TwEvent news, ReadOnlySpan<byte> bytes)
        {
            if (news.kind != Native.TW_EVENT_PUT_OUT) return;
            var why = Scratch.ToText(bytes);
            (PutOut ?? throw new TickwireException(Status.Refused, $"this machine is out of the match: {why}"))(why);
        }

        private protected void Hold(ReadOnlySpan<byte> input, ulong buttons)
        {
            fixed (byte* start = &Scratch.Start(input)) Client.Check(Native.tw_match_input(Client.Id, Scratch.Of(start, input.Length), buttons));
        }
    }
}
