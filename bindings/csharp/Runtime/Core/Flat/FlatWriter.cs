using System;

namespace Tickwire
{
    /// <summary>Writes the words of a flat value, for generated code. A null text or list is an empty one.</summary>
    public sealed unsafe class FlatWriter
    {
        [ThreadStatic] static FlatWriter shared;

        readonly Scratch flat = new();

        FlatWriter() { }

        public void I64(long value) => *(long*)flat.Extend(8) = value;

        public void Bool(bool value) => I64(value ? 1 : 0);

        public void I32(int value) => I64(value);

        public void U64(ulong value) => I64(unchecked((long)value));

        public void F64(double value) => I64(BitConverter.DoubleToInt64Bits(value));

        public void F32(float value) => F64(value);

        public void Fixed(Fixed value) => I64(value.Bits);

        public void Vec2(Vec2 value) => Array2(new Array2<Fixed>(value.X, value.Y), static (w, it) => w.Fixed(it));

        public void Vec3(Vec3 value) => Array3(new Array3<Fixed>(value.X, value.Y, value.Z), static (w, it) => w.Fixed(it));

        public void Text(string value)
        {
            I64(System.Text.Encoding.UTF8.GetByteCount(value ?? ""));
            flat.Append(value);
            Pad();
        }

        public void Bytes(ReadOnlySpan<byte> value)
        {
            I64(value.Length);
            flat.Append(value);
            Pad();
        }

        public void Value<T>(T value) where T : struct, IFlat => value.Write(this);

        public void Maybe<T>(T? value, Action<FlatWriter, T> write) where T : struct
        {
            Bool(value.HasValue);
            if (value.HasValue) write(this, value.Value);
        }

        public void OrNull<T>(T value, Action<FlatWriter, T> write) where T : class
        {
            Bool(value != null);
            if (value != null) write(this, value);
        }

        public void Array2<T>(Array2<T> value, Action<FlatWriter, T> write)
        {
            for (var place = 0; place < 2; place++) write(this, value[place]);
        }

        public void Array3<T>(Array3<T> value, Action<FlatWriter, T> write)
        {
            for (var place = 0; place < 3; place++) write(this, value[place]);
        }

        public void Array4<T>(Array4<T> value, Action<FlatWriter, T> write)
        {
            for (var place = 0; place < 4; place++) write(this, value[place]);
        }

        public void List<T>(T[] value, Action<FlatWriter, T> write)
        {
            I64(value?.Length ?? 0);
            Array(value, value?.Length ?? 0, write);
        }

        /// <summary>A null one is of defaults.</summary>
        public void Array<T>(T[] value, int length, Action<FlatWriter, T> write)
        {
            if (value != null && value.Length != length)
            {
                throw new TickwireException(Status.Invalid, $"an array of {typeof(T).Name} has {value.Length} elements, and must have {length}");
            }
            for (var place = 0; place < length; place++) write(this, value == null ? default : value[place]);
        }

        /// <summary>It lasts until this thread's next.</summary>
        internal static Scratch Of<T>(T value) where T : struct, IFlat
        {
            var writer = shared ??= new FlatWriter();
            writer.flat.Length = 0;
            value.Write(writer);
            return writer.flat;
        }

        void Pad()
        {
            while (flat.Length % 8 != 0) *flat.Extend(1) = 0;
        }
    }
}
