using System;
using System.IO;
using System.Threading;
using Tickwire;
using Tickwire.Protocol;

namespace SumoSample
{
    /// <summary>The sample with no screen: a bot that plays one match, and the server's verifier.</summary>
    static class Program
    {
        static int Main(string[] args)
        {
            using var sumo = new Sumo();
            try
            {
                if (args.Length == 2 && args[0] == "verify") return Verify(sumo, args[1]);
                if (args.Length is 2 or 3 && args[0] == "play") return Play(sumo, args[1], args.Length == 3 ? args[2] : null);
                Console.Error.WriteLine("usage: Sumo play URL [LINK]\n       Sumo verify REPLAY");
            }
            catch (Exception error) when (error is TickwireException or IOException)
            {
                Console.Error.WriteLine(error.Message);
            }
            return 1;
        }

        /// <summary>The result follows from the inputs alone, so it holds whatever the players' checksums were.</summary>
        static int Verify(Sumo sumo, string path)
        {
            using var replay = new Replay(File.ReadAllBytes(path), sumo, new MatchOptions(Sumo.Build));
            while (replay.Step()) { }
            Console.Error.WriteLine(replay.WrongTick is long tick ? $"the players' state differs after tick {tick}" : $"{replay.Checksums} checksums agree");
            Console.WriteLine(sumo.EndTick == null ? "unfinished" : sumo.Result);
            return 0;
        }

        static int Play(Sumo sumo, string url, string link)
        {
            var account = Account.LogInAsync(url, Guid.NewGuid().ToString()).GetAwaiter().GetResult();
            account.Contact.Link = link;
            using var client = new Client(account.Contact);
            using var match = new RelayedMatch(client, sumo, new MatchOptions(Sumo.Build));
            (Verdict? verdict, Exception ending) = (null, null);
            client.On<Verdict>(word => verdict = word);
            client.Closed += why => ending = why;
            match.Desync += Console.Error.WriteLine;
            Console.Error.WriteLine($"waiting in room {client.Wait(match.JoinAsync(Sumo.NewHeader(60))).Code}");

            for (; verdict == null; Thread.Sleep(5))
            {
                client.Update();
                if (ending != null) throw ending;
                if (!sumo.HasStarted || client.Seat is not int seat) continue;
                match.SetPlainInput(sumo.Charge(seat, match.Stats.Tick));
                if (sumo.EndTick is long tick) match.Report(tick, sumo.Result);
            }
            Console.WriteLine($"{verdict.Value.Result}{(verdict.Value.IsVerified ? ", verified" : "")}{(verdict.Value.IsDisputed ? ", disputed" : "")}");
            return 0;
        }
    }
}
