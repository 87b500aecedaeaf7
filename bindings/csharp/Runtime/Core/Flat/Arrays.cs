using System;

namespace Tickwire
{
    /// <summary>An array of two that is a value, so it makes no garbage.</summary>
    public struct Array2<T>
    {
        public T X, Y;

        public Array2(T x, T y) => (X, Y) = (x, y);

        public readonly T this[int place] => place switch { 0 => X, 1 => Y, _ => throw new ArgumentOutOfRangeException(nameof(place)) };
    }

    /// <summary>An array of three that is a value, so it makes no garbage.</summary>
    public struct Array3<T>
    {
        public T X, Y, Z;

        public Array3(T x, T y, T z) => (X, Y, Z) = (x, y, z);

        public readonly T this[int place] => place switch { 0 => X, 1 => Y, 2 => Z, _ => throw new ArgumentOutOfRangeException(nameof(place)) };
    }

    /// <summary>An array of four that is a value, so it makes no garbage.</summary>
    public struct Array4<T>
    {
        public T X, Y, Z, W;

        public Array4(T x, T y, T z, T w) => (X, Y, Z, W) = (x, y, z, w);

        public readonly T this[int place] => place switch { 0 => X, 1 => Y, 2 => Z, 3 => W, _ => throw new ArgumentOutOfRangeException(nameof(place)) };
    }
}
