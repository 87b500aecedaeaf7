using System;
using System.Threading;
using SumoSample;
using Tickwire;
using Tickwire.Protocol;
using static Tests.Program;

namespace Tests
{
    static class Lockstep
    {
        public static void TheSampleMakesNoGarbageAndAgreesWithRustOnEveryChecksum()
        {
            using var client = Connect("4g");
            using var sumo = new Sumo();
            var match = new RelayedMatch(client, sumo, new MatchOptions(Sumo.Build) { Rollback = Type.GetType("Mono.Runtime") != null });
            (Verdict? verdict, var steady) = (null, default(Steady));
            client.On<Verdict>(word => verdict = word);
            match.Desync += words => Require(false, words);
            client.Wait(match.JoinAsync(Sumo.NewHeader(byte.Parse(Setting("SECONDS_OF_SUMO")))));
            Until(() => match.Stats.Tick > 0, client);
            for (var frames = 0; verdict == null; frames++)
            {
                // All frames that are counted fit in the shortest match.
                if (steady.IsOver || frames > 120 * match.Stats.Tick) Thread.Sleep(1);
                client.Update();
                if (client.Seat is not int seat) continue;
                // It keeps to the middle at first, so that the match lasts.
                match.SetPlainInput(steady.IsOver ? sumo.Charge(seat, match.Stats.Tick) : new Stick(-sumo[seat].Place.Normalized()));
                steady.Frame();
                if (sumo.EndTick is long tick) match.Report(tick, sumo.Result);
            }
            Require(steady.IsOver && verdict.Value is { IsDisputed: false, Silent: { Length: 0 } } && verdict.Value.Result == sumo.Result && sumo.EndTick > 100, sumo.EndTick);
        }
    }
}
