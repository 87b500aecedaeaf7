using System;

namespace Tickwire
{
    /// <summary>Runs a game through the file of a relayed match: to watch it, or as the server's verifier.</summary>
    public sealed unsafe class Replay : Handle
    {
        readonly ISimulation game;
        readonly Scratch data = new();

        public Replay(ReadOnlySpan<byte> file, ISimulation game, MatchOptions options)
        {
            this.game = game ?? throw new ArgumentNullException(nameof(game));
            using var pins = new Pins();
            var (config, id) = ((options ?? throw new ArgumentNullException(nameof(options))).Pin(pins, 0, null), 0u);
            fixed (byte* start = &Scratch.Start(file)) Own(Native.tw_replay_open(&config, Scratch.Of(start, file.Length), &id), id);
        }

        /// <summary>The tick that runs next.</summary>
        public long Tick => MatchStats.Of(this).Tick;

        /// <summary>How many of the players' checksums have been compared with the game's.</summary>
        public long Checksums => (long)MatchStats.Of(this).Raw.checksums;

        /// <summary>The first tick after which they differed.</summary>
        public long? WrongTick => MatchStats.Of(this).Raw.wrong_tick is >= 0 and var tick ? tick : null;

        /// <summary>Runs one tick, or is false at the end.</summary>
        public bool Step()
        {
            while (Match.Next(this, data, out var request))
            {
                RelayedMatch.Serve(game, this, request, data.Span);
                if (request.kind == Native.TW_ADVANCE) return true;
            }
            return false;
        }
    }
}
