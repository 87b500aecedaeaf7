using System;
using System.Threading;
using Game;
using Tickwire;
using Tickwire.Protocol;
using static Tests.Program;

namespace Tests
{
    /// <summary>The partner's rovers, beside players in Rust and C.</summary>
    sealed class Rovers : IPrediction
    {
        HostedMatch match;
        Rover rover;
        uint? own;
        long lastTick;

        public static void APredictingPlayerMakesNoGarbageAndEndsWithTheServersState()
        {
            using var client = Connect("4g");
            var (rovers, steady, outcomes, hasBlended) = (new Rovers(), default(Steady), new int[5], false);
            var match = rovers.match = HostedMatch.Of<Thing>(client, new MatchOptions("rovers 1"), rovers);
            match.Effect += (_, outcome, horn) => outcomes[(int)outcome] += Tickwire.Schema.Decode<Horn>(horn).Value == client.Seat ? 1 : 0;
            client.Wait(client.JoinAsync(new Join { Room = Target.OfAny(new Recipe { Kind = "rovers", Setup = new[] { byte.Parse(Setting("SECONDS_OF_ROVERS")) } }) }));
            Until(() => match.Stats.Tick > 0, client);
            match.Command(Tickwire.Schema.Encode(new Paint { Value = 77 }));
            for (var tick = 0L; tick < rovers.lastTick + 90; tick = match.Stats.Tick)
            {
                var stick = new Stick { Way = new((int)(tick / 10 % 17) - 8, (int)(tick / 25 % 3) - 1), Horn = tick % 60 < 5 && tick < rovers.lastTick - 30 };
                match.SetInput(Tickwire.Schema.Encode(stick), stick.Horn ? 1ul : 0);
                client.Update();
                foreach (var entity in match.Scene)
                {
                    hasBlended |= entity.Source == Source.Interpolated && entity.Kind == 0 && entity.Read<Thing>().Rover.Place.X * 64 % 1 != 0;
                }
                steady.Frame();
                Thread.Sleep(steady.IsOver ? 8 : 2);
            }

            var truth = client.Wait(client.TruthAsync());
            Require(match.Scene.Count == truth.Length && match.Newest.Count == truth.Length && truth[client.Seat.Value].Rover.Colour == 77);
            foreach (var entity in match.Scene) Equal(entity.Read<Thing>(), truth[entity.Id]);
            // There is a gust in every 150 ticks, and a horn in every 60.
            var (corrections, horns) = (match.Stats.Rollbacks, outcomes[(int)Outcome.Confirmed]);
            Require(steady.IsOver && hasBlended && corrections >= rovers.lastTick / 300 && corrections < rovers.lastTick / 10, corrections);
            Require(horns > rovers.lastTick / 120 && horns + outcomes[(int)Outcome.Cancelled] == outcomes[(int)Outcome.Predicted], horns);
            Console.WriteLine($"C# ends with the server's state, after {corrections} corrections");
        }

        public void Start(in Header header) => lastTick = 30 * header.Setup[0];

        public void Load(Entities entities)
        {
            own = null;
            foreach (var entity in entities) (own, rover) = (entity.Id, entity.Read<Thing>().Rover);
        }

        public void Step(in Frame frame)
        {
            var seat = match.Client.Seat.Value;
            if (frame.CommandCount > 0) rover.Colour = Tickwire.Schema.Decode<Paint>(frame.Command(0, out _)).Value;
            if (frame.Tick >= lastTick || frame.OccupantOf(seat) == Occupant.Empty) return;
            var stick = frame.Input<Stick>(seat);
            rover.Place = new(rover.Place.X + (stick.Way.X / 64.0), rover.Place.Y + (stick.Way.Y / 64.0));
            if (stick.Horn && !rover.IsHonking) match.AddEffect(Tickwire.Schema.Encode(new Horn { Value = seat }));
            rover.IsHonking = stick.Horn;
        }

        public void Save(HostedMatch saver)
        {
            if (own is uint id) saver.Save(id, Thing.OfRover(rover));
        }
    }
}
