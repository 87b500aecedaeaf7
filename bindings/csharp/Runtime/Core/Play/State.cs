using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;

namespace Tickwire
{
    /// <summary>A game for lockstep and rollback. Its step may depend on nothing but its world and the frame: no floats, clocks or hash sets.</summary>
    public interface ISimulation
    {
        /// <summary>Makes the world as it is before tick 0.</summary>
        void Start(in Protocol.Header header);

        void Step(in Frame frame);

        /// <summary>Names each section of the world, always in the same order. This one method saves, loads and hashes it. If it throws, this machine is put out.</summary>
        void Sync(State state);
    }

    /// <summary>Saves or loads the sections of a world. A desync is reported by their names.</summary>
    public readonly unsafe ref struct State
    {
        readonly Handle match;

        internal State(Handle match, bool isLoading) => (this.match, IsLoading) = (match, isLoading);

        /// <summary>Whether the sections are being replaced. Rebuild what follows from them afterwards.</summary>
        public bool IsLoading { get; }

        /// <summary>A part of the deterministic kit, such as the physics.</summary>
        public void Section(string name, Saved part) =>
            match.Check(Native.tw_match_object(match.Id, Scratch.Text(name), (part ?? throw new ArgumentNullException(nameof(part))).Id));

        /// <summary>A number or a struct, as its bytes. Leave no gaps between its fields, since those may hold anything.</summary>
        public void Section<T>(string name, ref T value) where T : unmanaged
        {
            fixed (T* start = &value) Section(name, new Span<T>(start, 1));
        }

        /// <summary>A fixed number of those.</summary>
        public void Section<T>(string name, Span<T> values) where T : unmanaged
        {
            var (own, bytes) = (Scratch.Results, MemoryMarshal.AsBytes(values).Length);
            own.Length = 0;
            own.Append(IsLoading ? default : MemoryMarshal.AsBytes(values));
            Exchange(name, 0, own);
            if (own.Length != bytes) throw new TickwireException(Status.Invalid, $"the section \"{name}\" was saved with {own.Length} bytes, and has {bytes}");
            own.As<T>().CopyTo(values);
        }

        /// <summary>The same as an array.</summary>
        public void Section<T>(string name, T[] values) where T : unmanaged => Section(name, new Span<T>(values));

        /// <summary>Any number of those.</summary>
        public void Section<T>(string name, List<T> values) where T : unmanaged
        {
            var own = Scratch.Results;
            own.Length = 0;
            for (var place = 0; place < values.Count && !IsLoading; place++)
            {
                var value = values[place];
                own.Append(new ReadOnlySpan<byte>(&value, sizeof(T)));
            }
            Exchange(name, 0, own);
            if (!IsLoading) return;
            values.Clear();
            foreach (var value in own.As<T>()) values.Add(value);
        }

        /// <summary>A generated type, whose fields a desync names too.</summary>
        public void Fields<T>(string name, ref T value) where T : struct, IEncoded
        {
            var own = FlatWriter.Of(value);
            Exchange(name, value.Schema.Id, own);
            if (IsLoading) value = new FlatReader(own.Span).Value<T>();
        }

        void Exchange(string name, uint schema, Scratch own)
        {
            int status;
            do status = Native.tw_match_section(match.Id, Scratch.Text(name), schema, own.Buffer); while (own.Grew(status));
            match.Check(status);
        }
    }
}
