using System;

namespace Tickwire
{
    /// <summary>Where an entity's state comes from.</summary>
    public enum Source
    {
        /// <summary>This machine's own step, ahead of the server.</summary>
        Predicted = (int)Native.TW_ITEM_PREDICTED,
        /// <summary>The server's snapshots.</summary>
        Interpolated = (int)Native.TW_ITEM_INTERPOLATED,
        /// <summary>A guess past the last of them.</summary>
        Extrapolated = (int)Native.TW_ITEM_EXTRAPOLATED,
    }

    /// <summary>The numbers of a field, or its first four.</summary>
    public readonly struct Numbers
    {
        readonly Array4<double> all;

        internal Numbers(Span<double> found)
        {
            Length = Math.Min(found.Length, 4);
            all = new Array4<double>(Length > 0 ? found[0] : 0, Length > 1 ? found[1] : 0, Length > 2 ? found[2] : 0, Length > 3 ? found[3] : 0);
        }

        public int Length { get; }

        public double this[int place] => all[place < Length ? place : -1];
    }

    /// <summary>One of an authoritative server's entities.</summary>
    public readonly unsafe ref struct Entity
    {
        readonly ReadOnlySpan<byte> flat;
        readonly Handle schema;

        internal Entity(TwItem item, ReadOnlySpan<byte> flat, Handle schema)
        {
            this.flat = flat;
            (Id, Source, this.schema) = (item.id, (Source)item.kind, schema);
        }

        public uint Id { get; }

        public Source Source { get; }

        /// <summary>The place of its variant, if the entities are an enum, and else 0.</summary>
        public int Kind => (int)(Number("") ?? 0);

        /// <summary>Its state, as the generated type that the match was made with.</summary>
        public T Read<T>() where T : struct, IEncoded => new FlatReader(flat).Value<T>();

        /// <summary>With no generated type, a field by its path, such as <c>body.health</c>. A bool is 0 or 1, and an enum the place of its variant.</summary>
        public double? Number(string path) => Numbers(path) is { Length: > 0 } found ? found[0] : null;

        /// <summary>The same for a vector or a rotation. It is empty if the entity has no such field.</summary>
        public Numbers Numbers(string path) => new(Find(path, true).As<double>());

        /// <summary>The same for a text.</summary>
        public string Text(string path) => Scratch.ToText(Find(path, false).Span);

        Scratch Find(string path, bool wantsNumbers)
        {
            var (found, name) = (Scratch.Results, Scratch.Text(path));
            int status;
            fixed (byte* start = &Scratch.Start(flat))
            {
                var whole = Scratch.Of(start, flat.Length);
                do status = wantsNumbers ? Native.tw_numbers(schema.Id, whole, name, found.Buffer) : Native.tw_field(schema.Id, whole, name, found.Buffer);
                while (found.Grew(status));
            }
            if (!schema.Check(status)) found.Length = 0;
            return found;
        }
    }

    /// <summary>Entities in order of id. They last until the match is asked for the same again.</summary>
    public ref struct Entities
    {
        readonly Items items;
        readonly Handle schema;
        int place;

        internal Entities(Items items, Handle schema)
        {
            this.items = items;
            (this.schema, place) = (schema, -1);
        }

        public readonly int Count => items.All.Length;

        public readonly Entity Current => this[place];

        public readonly Entity this[int index] => new(items.All[index], items.BytesOf(index), schema);

        public readonly Entities GetEnumerator() => this;

        public bool MoveNext() => ++place < Count;
    }
}
