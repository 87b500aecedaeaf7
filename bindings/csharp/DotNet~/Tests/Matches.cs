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
    sealed class Matches : ISimulation
    {
        readonly List<int> units = new();
        readonly long[] gold = new long[2];
        Paint paint;
        bool breaks;

        public static void ADesyncNamesSectionsAndALatecomerCatchesUpAndAPauseIsNoted()
        {
            var (clients, games, options) = (new[] { Connect(), Connect(), Connect() }, new[] { new Matches(), new Matches(), new Matches() }, new MatchOptions(Guid.NewGuid().ToString()));
            var matches = clients.Select((client, place) => new RelayedMatch(client, games[place], options)).ToArray();
            var (desyncs, notes, header) = (new List<string>(), new List<Note>(), options.NewHeader(60, 2));
            header.Rules.MayPause = Who.OfOnly(1);
            var room = clients[0].Wait(matches[0].JoinAsync(header));
            clients[1].Wait(matches[1].JoinAsync(header));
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

        public static void AMatchMadeAfterJoiningIsReportedWithFewChecksumsAndABrokenSaveIsPutOut()
        {
            var (clients, games, options) = (new[] { Connect(), Connect() }, new[] { new Matches(), new Matches() }, new MatchOptions(Guid.NewGuid().ToString()));
            var (header, told) = (options.NewHeader(60, 2), new List<string>());
            header.Rules.ChecksumTicks = 10;
            var recipe = new Recipe { Kind = "lockstep", Setup = Tickwire.Schema.Encode(header).ToArray() };
            foreach (var client in clients) client.Wait(client.JoinAsync(new Join { Room = Target.OfAny(recipe) }));
            var matches = clients.Select((client, place) => new RelayedMatch(client, games[place], options)).ToArray();
            clients[0].On<Verdict>(verdict => told.Add($"{verdict.Result} {verdict.IsDisputed}"));
            matches[1].PutOut += told.Add;
            Until(() => matches.All(match => match.Stats.Confirmed > 13), clients);
            matches[1].Report(13, "a draw");
            games[1].breaks = true;
            Throws<FormatException>(() => Until(() => false, clients));
            Throws<TickwireException>(clients[1].Update, "left out the section \"gold\"");
            matches[0].Report(13, "a draw");
            Until(() => told.Count == 2, clients);
            Require(told.Any(words => words.Contains("gold")) && told.Contains("a draw False"), string.Join("; ", told));
            foreach (var client in clients) client.Dispose();
        }

        public static void AHostedMatchBeginsAndEndsWithItsRoom()
        {
            using var client = Connect();
            var join = new Join { Room = Target.OfAny(new Recipe { Kind = "rovers", Setup = new byte[] { 2 } }) };
            client.Wait(client.JoinAsync(new Join { Room = Target.OfNamed(new Recipe { Kind = "messages", Label = "lobby" }) }));
            Throws<TickwireException>(() => _ = new HostedMatch(client, new MatchOptions("rovers 1")), "before joining");
            var match = new HostedMatch(client, new MatchOptions("rovers 1") { RoomKind = "rovers" });
            client.Wait(client.JoinAsync(join));
            Until(() => match.Scene.Count == 5, client);
            client.Wait(client.LeaveAsync());
            Equal(match.Scene.Count, 0);
            Throws<TickwireException>(() => match.Command(new byte[1]), "in no room");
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
            if (breaks) throw new FormatException("a bug of the game's");
            state.Section("gold", gold);
            state.Fields("paint", ref paint);
        }
    }
}
