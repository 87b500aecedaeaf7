using System;

namespace Tickwire
{
    /// <summary>A struct that <c>tickwire schema gen</c> has written.</summary>
    public interface IFlat
    {
        void Write(FlatWriter w);

        void Read(ref FlatReader r);
    }

    /// <summary>One that can be sent by itself.</summary>
    public interface IEncoded : IFlat
    {
        Schema Schema { get; }
    }

    /// <summary>One that has an id.</summary>
    public interface IMessage : IEncoded
    {
        uint Route { get; }
    }

    /// <summary>The response or the error of a request that has none.</summary>
    public struct Nothing : IFlat
    {
        void IFlat.Write(FlatWriter w) { }

        void IFlat.Read(ref FlatReader r) { }
    }

    /// <summary>The form of a type, by which the native library encodes it.</summary>
    public sealed unsafe class Schema
    {
        [ThreadStatic] static Scratch encoded, decoded;

        readonly string description;
        Open open;

        /// <summary>For generated code.</summary>
        public Schema(string description) => this.description = description;

        internal uint Id => (open?.Epoch == Library.Epoch ? open : open = new Open(description)).Id;

        /// <summary>A value's bytes, until this thread encodes another. It throws for a field that is out of range.</summary>
        public static ReadOnlySpan<byte> Encode<T>(T value) where T : struct, IEncoded
        {
            var (schema, bytes) = (value.Schema.Id, encoded ??= new Scratch());
            var flat = FlatWriter.Of(value).Bytes;
            int status;
            do status = Native.tw_encode(schema, flat, bytes.Buffer); while (bytes.Grew(status));
            Library.Check(status);
            return bytes.Span;
        }

        /// <summary>The value that has these bytes.</summary>
        public static T Decode<T>(ReadOnlySpan<byte> bytes) where T : struct, IEncoded => default(T).Schema.Read(bytes).Value<T>();

        /// <summary>The same for bytes that may be a cheat's.</summary>
        public static bool TryDecode<T>(ReadOnlySpan<byte> bytes, out T value) where T : struct, IEncoded
        {
            var status = default(T).Schema.Unpack(bytes);
            var isSound = status != (int)Status.Invalid && Library.Check(status);
            value = isSound ? new FlatReader(decoded.Span).Value<T>() : default;
            return isSound;
        }

        internal FlatReader Read(ReadOnlySpan<byte> bytes)
        {
            Library.Check(Unpack(bytes));
            return new FlatReader(decoded.Span);
        }

        int Unpack(ReadOnlySpan<byte> bytes)
        {
            var flat = decoded ??= new Scratch();
            int status;
            fixed (byte* data = &Scratch.Start(bytes))
            {
                do status = Native.tw_decode(Id, Scratch.Of(data, bytes.Length), flat.Buffer); while (flat.Grew(status));
            }
            return status;
        }

        sealed class Open : Handle
        {
            public readonly int Epoch = Library.Epoch;

            public Open(string description)
            {
                using var pins = new Pins();
                uint id;
                Own(Native.tw_schema_open(pins.Of(Convert.FromBase64String(description)), &id), id);
            }
        }
    }
}
