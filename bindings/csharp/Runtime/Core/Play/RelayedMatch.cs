using System;
using System.Diagnostics;
using System.Threading.Tasks;
using Tickwire.Protocol;

namespace Tickwire
{
    /// <summary>Lockstep or rollback, through a server that knows nothing of the game.</summary>
    public sealed class RelayedMatch : Match
    {
        readonly ISimulation game;
        readonly long budget;
        bool hasReported;

        public RelayedMatch(Client client, ISimulation game, MatchOptions options)
            : base(game == null ? throw new ArgumentNullException(nameof(game)) : client, options, options?.Rollback == true ? Native.TW_MODE_ROLLBACK : Native.TW_MODE_LOCKSTEP, null)
        {
            this.game = game;
            budget = (long)(options.CatchUpBudget.TotalSeconds * Stopwatch.Frequency);
        }

        /// <summary>A machine's state has differed, and is being restored. The text says whose, after which tick, and in which sections.</summary>
        public event Action<string> Desync;

        /// <summary>The relay has done something at a tick, such as a pause or a change of seat.</summary>
        public event Action<long, Note> Noted;

        /// <summary>What <see cref="Ask"/> asked for was not done, or a report was not taken, for this reason.</summary>
        public event Action<string> Denied;

        /// <summary>The game has run the match's last tick.</summary>
        public event Action Finished;

        /// <summary>Takes a seat beside others who have the same header, in a room that is made if there is none.</summary>
        public Task<RoomInfo> JoinAsync(in Header header)
        {
            var recipe = new Recipe { Kind = "lockstep", Label = header.Build.Name, Setup = Schema.Encode(header).ToArray() };
            return Client.JoinAsync(new Join { Room = Target.OfAny(recipe) });
        }

        /// <summary>Sets what the player holds, in up to 63 bytes. Call it in every frame. What must not be missed is a command.</summary>
        public void SetInput(ReadOnlySpan<byte> input) => Hold(input, 0);

        /// <summary>The same for a number or a struct, as its bytes.</summary>
        public unsafe void SetPlainInput<T>(T input) where T : unmanaged => SetInput(new ReadOnlySpan<byte>(&input, sizeof(T)));

        /// <summary>Asks the relay for a change, such as a pause.</summary>
        public unsafe void Ask(Change change)
        {
            var bytes = Schema.Encode(change);
            fixed (byte* start = &Scratch.Start(bytes)) Client.Check(Native.tw_match_ask(Client.Id, Scratch.Of(start, bytes.Length)));
        }

        /// <summary>Says that the game ended with a tick, and what came of it. Call it in each frame while the game says so: it is
        /// sent once, when that tick is final. A <see cref="Verdict"/> is pushed when all have reported.</summary>
        public unsafe void Report(long tick, string result)
        {
            ulong id;
            if (hasReported || !Client.Check(Native.tw_match_report(Client.Id, (ulong)tick, Scratch.Text(result), &id))) return;
            hasReported = true;
            Client.OnFailure(id, TellDenied);
        }

        void TellDenied(string why) => Denied?.Invoke(why);

        internal static void Serve(ISimulation game, Handle match, in TwRequest request, Span<byte> data)
        {
            if (request.kind == Native.TW_START) game.Start(Schema.Decode<Header>(data));
            else if (request.kind == Native.TW_ADVANCE) game.Step(new Frame(request, data));
            else game.Sync(new State(match, request.kind == Native.TW_LOAD));
        }

        internal override void Update()
        {
            Client.Check(Native.tw_match_update(Client.Id));
            var (deadline, hasGoneBack) = (Stopwatch.GetTimestamp() + budget, false);
            for (var served = 0; !Client.IsClosed && Next(Client, data, out var request); served++)
            {
                Serve(game, Client, request, data.Span);
                hasReported &= request.kind != Native.TW_START;
                hasGoneBack |= request.kind == Native.TW_LOAD;
                // A rollback is never left half done, and every update gets further.
                var mayStop = (request.flags & Native.TW_CONFIRMED) != 0 && !hasGoneBack && served >= 4;
                if (mayStop && Stopwatch.GetTimestamp() > deadline) break;
            }
        }

        internal override void Tell(in TwEvent news, ReadOnlySpan<byte> bytes)
        {
            switch (news.kind)
            {
                case Native.TW_EVENT_DESYNC: Desync?.Invoke(Scratch.ToText(bytes)); break;
                case Native.TW_EVENT_NOTE: Noted?.Invoke((long)news.tick, Schema.Decode<Note>(bytes)); break;
                case Native.TW_EVENT_DENIED: TellDenied(Scratch.ToText(bytes)); break;
                case Native.TW_EVENT_FINISHED: Finished?.Invoke(); break;
                default: base.Tell(news, bytes); break;
            }
        }
    }
}
