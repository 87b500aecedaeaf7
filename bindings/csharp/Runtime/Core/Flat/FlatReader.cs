using System;
using System.Buffers.Binary;

namespace Tickwire
{
    /// <summary>Reads one part of a flat value.</summary>
    public delegate T Reading<out T>(ref FlatReader r);

    /// <summary>Reads the words of a flat value, for generated code.</summary>
    public ref struct FlatReader
    {
        ReadOnlySpan<byte> rest;

        public FlatReader(ReadOnlySpan<byte> flat) => rest = flat;

        public long I64() => BinaryPrimitives.ReadInt64LittleEndian(Take(8));

        public bool Bool() => I64() != 0;

        public int I32() => unchecked((int)I64());

        public ulong U64() => unchecked((ulong)I64());

        public double F64() => BitConverter.Int64BitsToDouble(I64());

        public float F32() => (float)F64();

        public Fixed Fixed() => Tickwire.Fixed.FromBits(I64());

        public Vec2 Vec2() => new(Fixed(), Fixed());

        public Vec3 Vec3() => new(Fixed(), Fixed(), Fixed());

        public string Text() => Scratch.ToText(Packed());

        public byte[] Bytes() => Packed().ToArray();

        public T Value<T>() where T : struct, IFlat
        {
            var value = default(T);
            value.Read(ref this);
            return value;
        }

        public T? Maybe<T>(Reading<T> read) where T : struct => Bool() ? read(ref this) : null;

        public T OrNull<T>(Reading<T> read) where T : class => Bool() ? read(ref this) : null;

        public Array2<T> Array2<T>(Reading<T> read) => new(read(ref this), read(ref this));

        public Array3<T> Array3<T>(Reading<T> read) => new(read(ref this), read(ref this), read(ref this));

        public Array4<T> Array4<T>(Reading<T> read) => new(read(ref this), read(ref this), read(ref this), read(ref this));

        public T[] List<T>(Reading<T> read) => Array(I32(), read);

        public T[] Array<T>(int length, Reading<T> read)
        {
            var items = length == 0 ? System.Array.Empty<T>() : new T[length];
            for (var place = 0; place < length; place++) items[place] = read(ref this);
            return items;
        }

        ReadOnlySpan<byte> Packed()
        {
            var length = I32();
            return Take((length + 7) & ~7).Slice(0, length);
        }

        ReadOnlySpan<byte> Take(int count)
        {
            if ((uint)count > (uint)rest.Length) throw new TickwireException(Status.Invalid, "the value ends too soon; is it of another type?");
            var taken = rest.Slice(0, count);
            rest = rest.Slice(count);
            return taken;
        }
    }
}
