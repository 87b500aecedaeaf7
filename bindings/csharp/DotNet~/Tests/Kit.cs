using System;
using System.IO;
using System.Linq;
using Tickwire;
using static Tests.Program;

namespace Tests
{
    static class Kit
    {
        public static void TimersFireInOrderAndARestoredSetDoesTheSame()
        {
            using var timers = new Timers();
            using var copy = new Timers();
            var cancelled = timers.Schedule(5, 1);
            timers.Schedule(9, 3);
            timers.Schedule(5, -2);
            Require(timers.Cancel(cancelled) && !timers.Cancel(cancelled) && !timers.Poll(4, out _));
            copy.Restore(timers.Save());
            Equal(copy.Hash(), timers.Hash());
            Require(copy.Poll(9, out var first) && copy.Poll(9, out var second) && !copy.Poll(9, out _) && (first, second) == (-2, 3));
            Require(copy.Hash() != timers.Hash());
        }

        public static void RestoredDiceRollTheSame()
        {
            using var dice = new Dice(7);
            using var other = new Dice(8);
            Require(!dice.Save().SequenceEqual(other.Save()));
            var saved = dice.Save().ToArray();
            string Rolls()
            {
                var cards = Enumerable.Range(0, 9).ToArray();
                dice.Shuffle<int>(cards);
                return $"{dice.Range(-3, 3)} {dice.Fraction()} {dice.Chance(1, 2)} {string.Concat(cards)}";
            }
            var first = Rolls();
            Require(Rolls() != first);
            dice.Restore(saved);
            Equal(Rolls(), first);
            Throws<TickwireException>(() => dice.Restore(new byte[32]), "Random");
        }

        public static void APathGoesRoundAWallUntilThatIsClosed()
        {
            using var grid = new PathGrid(3, new byte[] { 1, 0, 1, 1, 0, 1, 1, 1, 1 });
            var (from, to, open) = (new Cell(0, 0), new Cell(2, 0), grid.Save().ToArray());
            Equal(string.Concat(grid.Find(from, to).ToArray()), "(0, 0)(0, 2)(2, 2)(2, 0)");
            grid.Set(new Cell(1, 2), new Cell(1, 2), 0);
            Require(grid.Find(from, to).IsEmpty && !grid.Find(from, to, PathOptions.OrNearest).IsEmpty);
            grid.Restore(open);
            Equal(grid.CostOf(new Cell(1, 2)), (byte)1);
            Throws<TickwireException>(() => grid.Find(new Cell(-1, 0), to), "outside the grid");
            Throws<TickwireException>(() => grid.Set(from, new Cell(int.MaxValue, int.MaxValue), 1), "outside");
            Throws<TickwireException>(() => _ = new PathGrid(2, new byte[3]), "whole rows");
        }

        public static void ANavmeshGivesAPathAndIsSavedWhole()
        {
            using var mesh = new Navmesh(File.ReadAllBytes(Setting("NAVMESH")));
            var (from, to, hash) = (mesh.Nearest(new Vec3(0, 1, 0), 2).Value, new Vec3(-20, 0, 30), mesh.Hash());
            var path = mesh.Find(from, to).ToArray();
            Require(path.Length >= 2 && path.Last().Distance(to) < 1 && mesh.Find(from, new Vec3(999, 0, 0)).IsEmpty);
            mesh.Restore(mesh.Save());
            Require(mesh.Hash() == hash && mesh.Find(from, to).ToArray().SequenceEqual(path));
        }

        public static void ASpaceStopsRaysAndSlides()
        {
            using var space = new CollisionSpace();
            space.Set(0, Shape.Box(new Vec2(-9, -1), new Vec2(9, 0)));
            space.Set(1, Shape.Circle(new Vec2(5, 2), 1), layers: 2);
            var (eye, hero) = (Shape.Point(new Vec2(0, 2)), Shape.Capsule(new Vec2(0, 2), new Vec2(0, 3), 1));
            var hit = space.Sweep(eye, new Vec2(8, 0)).Value;
            Require(hit.Key == 1 && (hit.Share - Fixed.Half).Abs() < Fixed.Ratio(1, 1000) && hit.Normal.X < -Fixed.Half);
            Require(space.Sweep(eye, new Vec2(8, 0), layers: 1) == null && space.Sweep(eye, new Vec2(8, 0), except: 1) == null);
            Require(space.Slide(hero, new Vec2(1, -5)).Normals.X.Y > Fixed.Half);
            Require(space.Overlaps(Shape.Circle(new Vec2(5, 0), 2)).SequenceEqual(new ulong[] { 0, 1 }) && space.Remove(1) && !space.Remove(1));
            Throws<TickwireException>(() => space.Set(2, default), "1 to 8 points");
        }

        public static void AFallingBodyMeetsTheFloorAndACharacterStopsAtIt()
        {
            using var physics = new PhysicsWorld(new Vec2(0, -10), Fixed.Ratio(1, 60));
            var floor = physics.Insert(BodyKind.Static, Shape.Box(new Vec2(-9, -1), new Vec2(9, 0)));
            var (ball, hero) = (physics.Insert(BodyKind.Dynamic, Shape.Circle(new Vec2(0, 2), 1)), physics.Insert(BodyKind.Kinematic, Shape.Circle(new Vec2(5, 4), 1)));
            var met = Enumerable.Range(0, 60).SelectMany(_ => physics.Step().ToArray()).First();
            Equal((met.First, met.Second, met.HasMet, met.Normal.Y > Fixed.Half), (floor, ball, true, true));
            Equal((physics.Slide(hero, new Vec2(0, -9)).Way.Y.Round(), physics.Sweep(Shape.Point(new Vec2(5, 9)), new Vec2(0, -9))?.Key), ((Fixed)(-3), hero));
            var body = physics[ball];
            (body.IsBullet, body.Turns) = (true, false);
            physics[ball] = body;
            Require(physics[ball] is { IsBullet: true, Turns: false, MaySleep: true, Kind: BodyKind.Dynamic } && physics.Remove(ball));
            Require(physics.Bodies.SequenceEqual(new[] { floor, hero }) && !physics.TryGet(ball, out _));
        }
    }
}
