using System;
using System.Collections.Generic;
using System.Linq;
using Game;
using Tickwire;
using Tickwire.Protocol;
using static Tests.Program;

namespace Tests
{
    /// <summary>A game that keeps each command, and has each kind of section.</summary>
    sealed class Matches : IGame
    {
        readonly List<int> units = new();
        readonly long[] gold = new long[2];
        Paint paint;

        public static void ADesyncNamesSectionsAndALatecomerCatchesUpAndAPauseIsNoted()
        {
            var (clients, games, options) = (new[] { Connect(), Connect(), Connect() }, new[] { new Matches(), new Matches(), new Matches() }, new MatchOptions(Guid.NewGuid().ToString()));
            var matches = clients.Select((client, place) => new RelayedMatch(client, games[place], options)).ToArray();
            var (desyncs, notes, header) = (new List<string>(), new List<Note>(), options.NewHeader(60, 2));
            header.Rules.MayPause = Who.OfOnly(1);
            var room = clients[0].Wait(matches[0].JoinAnyAsync(header));
            clients[1].Wait(matches[1].JoinAnyAsync(header));
            foreach (var match in matches) match.Desync += desyncs.Add;
            matches[0].Denied += desyncs.Add;
            matches[0].Noted += (_, note) => notes.Add(note);
            Until(() => matches[0].Stats.Tick > 10 && matches[1].Stats.Tick > 10, clients);
            matches[1].Command(new byte[] { 4, 5, 6 });
            Until(() => games[0].units.Count == 3 && games[1].units.Count == 3, clients);

            (games[1].gold[1], games[1].paint.Value) = (-1, 200);
            Until(() => desyncs.Count > 0, clients);
            Require(desyncs[0].Contains("gold[8]") && desyncs[0].Contains("paint.0 is") && !desyncs[0].Contains("units"), desyncs[0]);
            Until(() => games[0].paint.Value == games[1].paint.Value, clients);

            _ = clients[2].JoinAsync(new Join { Room = Target.OfId(room.Id), Watches = true });
            Until(() => games[2].units.SequenceEqual(new[] { 104, 105, 106 }) && games[2].paint.Value == games[0].paint.Value, clients);
            matches[0].Ask(Change.OfPause());
            matches[1].Ask(Change.OfPause());
            Until(() => desyncs.Any(words => words.Contains("rules")) && notes.Any(note => note is { Kind: Note.Tag.Paused, Paused: 1 }), clients);
            foreach (var client in clients) client.Dispose();
        }

        public static void AnotherBuildOrAnotherEntityIsPutOutWithTheCause()
        {
            var join = new Join { Room = Target.OfAny(new Recipe { Kind = "rovers", Setup = new byte[] { 1 } }) };
            foreach (var (build, words) in new[] { ("rovers 2", "\"rovers 1\""), ("rovers 1", "of another type") })
            {
                using var client = Connect();
                HostedMatch.Of<Stick>(client, new MatchOptions(build));
                _ = client.JoinAsync(join);
                Throws<TickwireException>(() => Until(() => false, client), words);
            }
        }

        public void Start(in Header header) { }

        public void Step(in Frame frame)
        {
            for (var place = 0; place < frame.CommandCount; place++)
            {
                foreach (var unit in frame.Command(place, out var seat).ToArray()) units.Add((100 * seat) + unit);
            }
            gold[0] += units.Count;
        }

        public void Sync(State state)
        {
            state.Section("units", units);
            state.Section<long>("gold", gold.AsSpan());
            state.Fields("paint", ref paint);
        }
    }
}
