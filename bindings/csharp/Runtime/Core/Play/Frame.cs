using System;
using System.Runtime.InteropServices;
using Tickwire.Protocol;

namespace Tickwire
{
    /// <summary>The items that the library has laid out in a buffer.</summary>
    internal readonly ref struct Items
    {
        public readonly Span<TwItem> All;
        readonly Span<byte> data;

        public unsafe Items(Span<byte> data, uint count)
        {
            this.data = data;
            All = MemoryMarshal.Cast<byte, TwItem>(data.Slice(0, (int)count * sizeof(TwItem)));
        }

        public ReadOnlySpan<byte> BytesOf(int place) => data.Slice((int)All[place].offset, (int)All[place].len);
    }

    /// <summary>All that one tick is run with. A prediction has only this player's part.</summary>
    public readonly ref struct Frame
    {
        readonly Items items;
        readonly uint flags;
        readonly int inputCount;

        internal Frame(in TwRequest request, Span<byte> data)
        {
            items = new Items(data, request.count);
            (flags, Tick, inputCount) = (request.flags, (long)request.tick, items.All.Length);
            while (inputCount > 0 && items.All[inputCount - 1].kind == Native.TW_ITEM_COMMAND) inputCount--;
        }

        public long Tick { get; }

        /// <summary>Whether its inputs are final.</summary>
        public bool IsConfirmed => (flags & Native.TW_CONFIRMED) != 0;

        /// <summary>Whether it has run before, or runs to catch up. Show and sound nothing of it then.</summary>
        public bool IsReplay => (flags & Native.TW_REPLAYING) != 0;

        /// <summary>Whether the game's clock stands. Take commands, and move nothing.</summary>
        public bool IsSoftPaused => (flags & Native.TW_SOFT_PAUSED) != 0;

        public int CommandCount => items.All.Length - inputCount;

        public Occupant OccupantOf(int seat) => PlaceOf(seat) switch
        {
            < 0 => Occupant.Empty,
            var place => items.All[place].kind == Native.TW_ITEM_BOT ? Occupant.Bot : Occupant.Player,
        };

        /// <summary>What a seat holds. It is empty until the first is set, and a cheat's may be anything.</summary>
        public ReadOnlySpan<byte> Input(int seat) => PlaceOf(seat) is >= 0 and var place ? items.BytesOf(place) : default;

        /// <summary>The same as a generated type. One that cannot be read is the default, on every machine.</summary>
        public T Input<T>(int seat) where T : struct, IEncoded => Schema.TryDecode(Input(seat), out T input) ? input : default;

        /// <summary>The same as a number or a struct, from <see cref="RelayedMatch.SetPlainInput"/>. One of another length is the default.</summary>
        public unsafe T PlainInput<T>(int seat) where T : unmanaged => Input(seat).Length == sizeof(T) ? MemoryMarshal.Read<T>(Input(seat)) : default;

        /// <summary>One of the commands, which are in the same order everywhere.</summary>
        public ReadOnlySpan<byte> Command(int place, out int seat)
        {
            seat = (int)items.All.Slice(inputCount)[place].id;
            return items.BytesOf(inputCount + place);
        }

        int PlaceOf(int seat)
        {
            // Only empty seats before it make it come sooner.
            var place = Math.Min(seat, inputCount - 1);
            while (place >= 0 && items.All[place].id > seat) place--;
            return place >= 0 && items.All[place].id == seat ? place : -1;
        }
    }
}
