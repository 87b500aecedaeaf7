using System;

namespace Tickwire
{
    /// <summary>A column and a row, from 0.</summary>
    public readonly struct Cell
    {
        public readonly int X, Y;

        public Cell(int x, int y) => (X, Y) = (x, y);

        internal TwCell Raw => new() { x = X, y = Y };

        public override string ToString() => $"({X}, {Y})";
    }

    /// <summary>How a grid is searched.</summary>
    [Flags]
    public enum PathOptions
    {
        None = 0,
        /// <summary>A diagonal step may brush one wall.</summary>
        CutCorners = (int)Native.TW_CUT_CORNERS,
        /// <summary>If the goal cannot be reached, the path ends at the nearest cell that can.</summary>
        OrNearest = (int)Native.TW_OR_NEAREST,
        /// <summary>Corners that a straight line can do without are dropped.</summary>
        Smoothed = (int)Native.TW_SMOOTHED,
    }

    /// <summary>Cells that each have a cost: 0 for a wall, 1 for open ground, and more for ground that is so much slower.</summary>
    public sealed unsafe class PathGrid : Saved
    {
        /// <summary>The costs go row by row.</summary>
        public PathGrid(int width, ReadOnlySpan<byte> costs)
        {
            uint id;
            fixed (byte* start = &Scratch.Start(costs)) Own(Native.tw_grid_open((uint)width, Scratch.Of(start, costs.Length), &id), id);
        }

        /// <summary>It is 0 outside the grid.</summary>
        public byte CostOf(Cell cell)
        {
            byte cost;
            Check(Native.tw_grid_cost(Id, cell.Raw, &cost));
            return cost;
        }

        /// <summary>Gives a box of cells a new cost, from one corner to the other. A change of walls surveys the whole grid.</summary>
        public void Set(Cell from, Cell to, byte cost) => Check(Native.tw_grid_set(Id, from.Raw, to.Raw, cost));

        /// <summary>The start, each corner and the end of a shortest path, until it next gives a span. It is empty if walls leave none.</summary>
        public ReadOnlySpan<Cell> Find(Cell from, Cell to, PathOptions options = default, Fixed turnCost = default)
        {
            var query = new TwQuery { size = (uint)sizeof(TwQuery), flags = (uint)options, from = from.Raw, to = to.Raw, turn_cost = turnCost.Bits };
            var corners = Results;
            int status;
            do status = Native.tw_grid_find(Id, &query, corners.Buffer); while (corners.Grew(status));
            return Check(status) ? corners.As<Cell>() : default;
        }
    }

    /// <summary>The ground on which an agent's middle can stand.</summary>
    public sealed unsafe class Navmesh : Saved
    {
        /// <summary>From the bytes of a file that <c>tickwire navmesh bake</c> has made.</summary>
        public Navmesh(ReadOnlySpan<byte> file)
        {
            uint id;
            fixed (byte* start = &Scratch.Start(file)) Own(Native.tw_navmesh_open(Scratch.Of(start, file.Length), &id), id);
        }

        /// <summary>As a grid's. It is also empty if an end is over 1 from the mesh.</summary>
        public ReadOnlySpan<Vec3> Find(Vec3 from, Vec3 to)
        {
            var corners = Results;
            int status;
            do status = Native.tw_navmesh_find(Id, from.Raw, to.Raw, corners.Buffer); while (corners.Grew(status));
            return Check(status) ? corners.As<Vec3>() : default;
        }

        /// <summary>The point of the mesh that is nearest to one, if any is within reach.</summary>
        public Vec3? Nearest(Vec3 point, Fixed reach)
        {
            TwVec3 nearest;
            return Check(Native.tw_navmesh_nearest(Id, point.Raw, reach.Bits, &nearest)) ? new Vec3(nearest) : null;
        }
    }
}
