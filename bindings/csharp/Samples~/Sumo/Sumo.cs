using System;
using Tickwire;
using Tickwire.Protocol;

namespace SumoSample
{
    /// <summary>What a player holds.</summary>
    public readonly struct Stick
    {
        public readonly sbyte X, Y;

        /// <summary>Each part is from -1 to 1.</summary>
        public Stick(Vec2 way) => (X, Y) = ((sbyte)(way.X * 127).ToInt(), (sbyte)(way.Y * 127).ToInt());
    }

    /// <summary>Two discs among crates push each other out of a ring. It is the whole game, and knows nothing of Unity or the network.</summary>
    public sealed class Sumo : ISimulation, IDisposable
    {
        /// <summary>Change the number whenever the step changes, so that old clients and replays are told apart.</summary>
        public const string Build = "sumo 1";
        public const int Hertz = 30, Players = 2, Crates = 3, RingRadius = 6, PointsToWin = 3;

        readonly ulong[] bodies = new ulong[Players + Crates];
        PhysicsWorld physics;
        Dice dice;
        Score score;
        long lastTick;

        public bool HasStarted => physics != null;

        /// <summary>The tick with which the game has ended.</summary>
        public long? EndTick => score.Ticks > 0 ? score.Ticks - 1 : null;

        public string Result => $"{score.First}:{score.Second}";

        /// <summary>The discs, and then the crates.</summary>
        public Body this[int place] => physics[bodies[place]];

        /// <summary>The set-up is the match's longest time.</summary>
        public static Header NewHeader(byte seconds) => new MatchOptions(Build).NewHeader(Hertz, Players, stackalloc byte[] { seconds });

        public void Start(in Header header)
        {
            Dispose();
            (physics, dice, score) = (new PhysicsWorld(Vec2.Zero, Fixed.Ratio(1, Hertz), 8), new Dice(header.Seed), default);
            lastTick = Hertz * (header.Setup.Length == 1 ? header.Setup[0] : 60);
            var corner = new Vec2(Fixed.Half, Fixed.Half);
            for (var place = 0; place < bodies.Length; place++)
            {
                bodies[place] = physics.Insert(BodyKind.Dynamic, place < Players ? Shape.Circle(Vec2.Zero, 1) : Shape.Box(-corner, corner));
            }
            LineUp();
        }

        public void Step(in Frame frame)
        {
            if (EndTick != null || frame.IsSoftPaused) return;
            for (var seat = 0; seat < Players; seat++)
            {
                var stick = frame.PlainInput<Stick>(seat);
                var push = new Vec2(Fixed.Ratio(stick.X, 127), Fixed.Ratio(stick.Y, 127));
                physics.Strike(bodies[seat], push.ClampLength(1), this[seat].Place);
            }
            physics.Step();
            var (isFirstOut, isSecondOut) = (this[0].Place.Length() > RingRadius, this[1].Place.Length() > RingRadius);
            (score.First, score.Second) = (score.First + (isSecondOut ? 1 : 0), score.Second + (isFirstOut ? 1 : 0));
            if (isFirstOut || isSecondOut) LineUp();
            if (Math.Max(score.First, score.Second) >= PointsToWin || frame.Tick >= lastTick) score.Ticks = frame.Tick + 1;
        }

        public void Sync(State state)
        {
            state.Section("physics", physics);
            state.Section("dice", dice);
            state.Section("score", ref score);
        }

        /// <summary>What a bot would hold: it charges at the other, with a swerve.</summary>
        public Stick Charge(int seat, long tick) => new((this[1 - seat].Place - this[seat].Place).Normalized().Rotated(Fixed.Ratio(tick, 9 + seat).Sin() / 2));

        public void Dispose()
        {
            physics?.Dispose();
            dice?.Dispose();
        }

        void LineUp()
        {
            var side = Vec2.FromAngle(dice.Between(-Fixed.Pi, Fixed.Pi));
            for (var place = 0; place < bodies.Length; place++)
            {
                var body = this[place];
                body.Place = place < Players ? side * ((6 * place) - 3) : side.Perp() * (2 * (place - Players - 1));
                (body.Velocity, body.Spin, body.Damping, body.Restitution) = (Vec2.Zero, 0, 1, Fixed.Half);
                physics[bodies[place]] = body;
            }
        }

        /// <summary>Its fields leave no gaps, so it can be saved as its bytes.</summary>
        struct Score
        {
            public int First, Second;
            /// <summary>How many the game has lasted, once it is over.</summary>
            public long Ticks;
        }
    }
}
