namespace Tickwire
{
    /// <summary>What moves a body.</summary>
    public enum BodyKind
    {
        /// <summary>Nothing.</summary>
        Static = (int)Native.TW_STATIC,
        /// <summary>Its velocity alone.</summary>
        Kinematic = (int)Native.TW_KINEMATIC,
        /// <summary>Gravity and contacts.</summary>
        Dynamic = (int)Native.TW_DYNAMIC,
    }

    /// <summary>A copy of all of a body but its shape, in metres and seconds. Get it, change it, and set it.</summary>
    public struct Body
    {
        internal TwBody Raw;

        public BodyKind Kind { readonly get => (BodyKind)Raw.kind; set => Raw.kind = (uint)value; }

        /// <summary>Of its centre of mass.</summary>
        public Vec2 Place { readonly get => new(Raw.place); set => Raw.place = value.Raw; }

        public Vec2 Velocity { readonly get => new(Raw.velocity); set => Raw.velocity = value.Raw; }

        public Fixed Angle { readonly get => Fixed.FromBits(Raw.angle); set => Raw.angle = value.Bits; }

        public Fixed Spin { readonly get => Fixed.FromBits(Raw.spin); set => Raw.spin = value.Bits; }

        /// <summary>Default: its area.</summary>
        public Fixed Mass { readonly get => Fixed.FromBits(Raw.mass); set => Raw.mass = value.Bits; }

        /// <summary>Default 0.6.</summary>
        public Fixed Friction { readonly get => Fixed.FromBits(Raw.friction); set => Raw.friction = value.Bits; }

        /// <summary>The share of its speed with which it bounces.</summary>
        public Fixed Restitution { readonly get => Fixed.FromBits(Raw.restitution); set => Raw.restitution = value.Bits; }

        /// <summary>The rate at which its velocity and spin die away.</summary>
        public Fixed Damping { readonly get => Fixed.FromBits(Raw.damping); set => Raw.damping = value.Bits; }

        public Fixed GravityScale { readonly get => Fixed.FromBits(Raw.gravity_scale); set => Raw.gravity_scale = value.Bits; }

        /// <summary>Two bodies meet if each is on a layer of the other's mask.</summary>
        public uint Layers { readonly get => Raw.layers; set => Raw.layers = value; }

        public uint Mask { readonly get => Raw.mask; set => Raw.mask = value; }

        /// <summary>Whether contacts can turn it.</summary>
        public bool Turns { readonly get => Has(Native.TW_TURNS); set => Mark(Native.TW_TURNS, value); }

        /// <summary>Whether it sleeps when it is at rest.</summary>
        public bool MaySleep { readonly get => Has(Native.TW_MAY_SLEEP); set => Mark(Native.TW_MAY_SLEEP, value); }

        /// <summary>It pushes nothing, and tells of the moving bodies that overlap it.</summary>
        public bool IsSensor { readonly get => Has(Native.TW_SENSOR); set => Mark(Native.TW_SENSOR, value); }

        /// <summary>However fast, it does not pass through dynamic bodies.</summary>
        public bool IsBullet { readonly get => Has(Native.TW_BULLET); set => Mark(Native.TW_BULLET, value); }

        readonly bool Has(uint flag) => (Raw.flags & flag) != 0;

        void Mark(uint flag, bool isSet) => Raw.flags = isSet ? Raw.flags | flag : Raw.flags & ~(ulong)flag;
    }

    /// <summary>Two bodies that have met or parted. It is the <c>Touch</c> of Rust and C, a name that Unity has taken.</summary>
    public readonly struct Contact
    {
        readonly TwTouch raw;

        internal Contact(TwTouch raw) => this.raw = raw;

        /// <summary>The lower id.</summary>
        public ulong First => raw.first;

        public ulong Second => raw.second;

        public bool HasMet => raw.has_met != 0;

        /// <summary>From the first to the second.</summary>
        public Vec2 Normal => new(raw.normal);

        public Vec2 Point => new(raw.point);
    }
}
