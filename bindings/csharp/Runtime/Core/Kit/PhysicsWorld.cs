using System;

namespace Tickwire
{
    /// <summary>Rigid bodies in a plane, in fixed point. No later body has an earlier one's id.</summary>
    public sealed unsafe class PhysicsWorld : Shapes
    {
        readonly Scratch contacts = new(), bodies = new();

        /// <summary>Its step is <paramref name="tick"/> seconds. Keep to about 240 substeps a second, or stacks sag.</summary>
        public PhysicsWorld(Vec2 gravity, Fixed tick, byte substeps = 4)
        {
            uint id;
            Own(Native.tw_physics_open(gravity.Raw, tick.Bits, substeps, &id), id);
        }

        /// <summary>The id of every body, in order, until this is read again.</summary>
        public ReadOnlySpan<ulong> Bodies
        {
            get
            {
                int status;
                do status = Native.tw_physics_bodies(Id, bodies.Buffer); while (bodies.Grew(status));
                Check(status);
                return bodies.As<ulong>();
            }
        }

        /// <summary>Setting a body wakes it.</summary>
        public Body this[ulong id]
        {
            get => TryGet(id, out var body) ? body : throw new TickwireException(Status.Invalid, $"there is no body {id}");
            set => Check(Native.tw_physics_set(Id, id, &value.Raw));
        }

        public bool TryGet(ulong id, out Body body)
        {
            var raw = new TwBody { size = (uint)sizeof(TwBody) };
            var isThere = Check(Native.tw_physics_get(Id, id, &raw));
            body = new Body { Raw = raw };
            return isThere;
        }

        /// <summary>Adds a body at rest, where its shape is.</summary>
        public ulong Insert(BodyKind kind, Shape shape)
        {
            ulong id;
            Check(Native.tw_physics_insert(Id, (uint)kind, &shape.Raw, &id));
            return id;
        }

        public bool Remove(ulong id) => Check(Native.tw_physics_remove(Id, id));

        /// <summary>Strikes a body at a point of the world. For a steady force, strike it in each tick.</summary>
        public void Strike(ulong id, Vec2 impulse, Vec2 at) => Check(Native.tw_physics_strike(Id, id, impulse.Raw, at.Raw));

        /// <summary>Moves a character at once, along the bodies in its mask.</summary>
        public Slid Slide(ulong id, Vec2 way)
        {
            TwSlid slid;
            Check(Native.tw_physics_slide(Id, id, way.Raw, &slid));
            return new Slid(slid);
        }

        /// <summary>Advances by a tick, and tells which bodies had met or parted as it began.</summary>
        public ReadOnlySpan<Contact> Step()
        {
            Check(Native.tw_physics_step(Id));
            int status;
            do status = Native.tw_physics_touches(Id, contacts.Buffer); while (contacts.Grew(status));
            Check(status);
            return contacts.As<Contact>();
        }
    }
}
