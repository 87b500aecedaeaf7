using System;

namespace Tickwire
{
    /// <summary>An independent stream of messages: a delivery class, and a number within it. A room has the numbers from 0 to 7.</summary>
    public readonly struct Channel : IEquatable<Channel>
    {
        internal readonly uint Code;

        internal Channel(uint code) => Code = code;

        /// <summary>At most once, in any order.</summary>
        public static Channel Unreliable(byte number) => new(Native.TW_UNRELIABLE + number);

        /// <summary>At most once, and never older than one that has come.</summary>
        public static Channel Latest(byte number) => new(Native.TW_LATEST + number);

        /// <summary>Sent again until its deadline.</summary>
        public static Channel Timely(byte number) => new(Native.TW_TIMELY + number);

        /// <summary>Exactly once, in any order.</summary>
        public static Channel Reliable(byte number) => new(Native.TW_RELIABLE + number);

        /// <summary>Exactly once, in order.</summary>
        public static Channel Ordered(byte number) => new(Native.TW_ORDERED + number);

        public static bool operator ==(Channel a, Channel b) => a.Equals(b);

        public static bool operator !=(Channel a, Channel b) => !a.Equals(b);

        public bool Equals(Channel other) => Code == other.Code;

        public override bool Equals(object obj) => obj is Channel other && Equals(other);

        public override int GetHashCode() => (int)Code;

        public override string ToString() => $"{new[] { "None", "Unreliable", "Latest", "Timely", "Reliable", "Ordered" }[Code >> 8]}({Code & 255})";
    }
}
