using System;
using System.Runtime.InteropServices;
using System.Threading;

namespace Tickwire
{
    /// <summary>The kind of an error: the header's <c>TW_ERROR_</c>.</summary>
    public enum Status
    {
        Null = -1,
        ShortBuffer = -2,
        /// <summary>It has been disposed, or <see cref="Library.CloseAll"/> has closed it.</summary>
        StaleHandle = -3,
        WrongHandle = -4,
        /// <summary>The native library is older than this package.</summary>
        Version = -5,
        Invalid = -6,
        /// <summary>A queue is full. Try again later.</summary>
        Full = -7,
        NotNow = -8,
        System = -9,
        Refused = -10,
        Panic = -11,
    }

    /// <summary>An error of the library's. Its message names the cause.</summary>
    public class TickwireException : Exception
    {
        public TickwireException(Status status, string message) : base(message) => Status = status;

        public Status Status { get; }
    }

    /// <summary>The native library as a whole.</summary>
    public static unsafe class Library
    {
        static int epoch;
        static bool isChecked;

        /// <summary>Counts the calls of <see cref="CloseAll"/>.</summary>
        internal static int Epoch => Volatile.Read(ref epoch);

        /// <summary>Closes all that is open, with its threads and sockets, as when an editor leaves play mode.</summary>
        public static void CloseAll()
        {
            if (isChecked) Check(Native.tw_close_all());
            Interlocked.Increment(ref epoch);
        }

        internal static void CheckVersion() => isChecked = isChecked || Check(Native.tw_check_version(Native.TW_VERSION));

        /// <summary>Throws for an error, and is false if there was nothing.</summary>
        internal static bool Check(int status) => status >= 0 ? status == Native.TW_OK : throw Error(status);

        static TickwireException Error(int status) => new((Status)status, Marshal.PtrToStringUTF8((IntPtr)Native.tw_error()));
    }
}
