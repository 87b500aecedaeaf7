using System;
using System.Runtime.InteropServices;
using System.Text;

namespace Tickwire
{
    /// <summary>A pinned array that begins with the <c>TwBuffer</c> for the rest of it. A span of it stays safe when it grows.</summary>
    internal sealed unsafe class Scratch
    {
        const int Head = 32;

        [ThreadStatic] static Scratch forText, forResults;

        byte[] array;
        GCHandle pin;

        public Scratch() => Reserve(1024);

        ~Scratch()
        {
            if (pin.IsAllocated) pin.Free();
        }

        /// <summary>For what is read before the next call.</summary>
        public static Scratch Results => forResults ??= new Scratch();

        public TwBuffer* Buffer { get; private set; }

        public int Length
        {
            get => (int)Buffer->len;
            set => Buffer->len = (nuint)value;
        }

        public Span<byte> Span => new(array, Head, Length);

        public TwBytes Bytes => new() { data = Buffer->data, len = Buffer->len };

        /// <summary>The class library of Mono outside Unity cannot pin or index a read-only span in C# 9.</summary>
        public static ref T Start<T>(ReadOnlySpan<T> span) => ref MemoryMarshal.GetReference(span);

        public static TwBytes Of(byte* data, int length) => new() { data = data, len = (nuint)length };

        /// <summary>It lasts until this thread's next.</summary>
        public static TwBytes Text(string text)
        {
            var scratch = forText ??= new Scratch();
            scratch.Length = 0;
            scratch.Append(text);
            return scratch.Bytes;
        }

        public static string ToText(ReadOnlySpan<byte> bytes) => bytes.IsEmpty ? "" : Encoding.UTF8.GetString(bytes);

        /// <summary>Whether a call must be made again, with the room that it has asked for.</summary>
        public bool Grew(int status)
        {
            if (status != (int)Status.ShortBuffer) return false;
            var needed = checked((int)Buffer->len);
            Length = 0;
            Reserve(needed);
            return true;
        }

        /// <summary>Adds so many bytes, which the caller fills before anything else is added.</summary>
        public byte* Extend(int count)
        {
            var start = Length;
            if ((nuint)count > Buffer->capacity - Buffer->len) Reserve(checked(start + count));
            Length = start + count;
            return Buffer->data + start;
        }

        public void Append(ReadOnlySpan<byte> bytes) => bytes.CopyTo(new Span<byte>(Extend(bytes.Length), bytes.Length));

        public void Append(string text)
        {
            if (string.IsNullOrEmpty(text)) return;
            var count = Encoding.UTF8.GetByteCount(text);
            fixed (char* letters = text) Encoding.UTF8.GetBytes(letters, text.Length, Extend(count), count);
        }

        public Span<T> As<T>() where T : struct => MemoryMarshal.Cast<byte, T>(Span);

        void Reserve(int capacity)
        {
            var larger = new byte[checked(Head + capacity + Math.Min(capacity, 1 << 24))];
            if (array != null)
            {
                array.CopyTo(larger, 0);
                pin.Free();
            }
            (array, pin) = (larger, GCHandle.Alloc(larger, GCHandleType.Pinned));
            Buffer = (TwBuffer*)pin.AddrOfPinnedObject();
            Buffer->data = (byte*)Buffer + Head;
            Buffer->capacity = (nuint)(array.Length - Head);
        }
    }
}
