//! Rigid bodies in a plane.

use tickwire::world::physics::{Body, BodyId, Event, Kind, Physics, Settings};

use super::space::convex;
use super::{TwFixed, TwShape, TwSlid, TwVec2, fixed::fixed, open_kit, with_kit};
use crate::handles::TwHandle;
use crate::memory::{TwBuffer, foreign, growing, needed, plain};
use crate::status::{Outcome, TwStatus, find, invalid, run};

/// Nothing moves it.
pub const TW_STATIC: u32 = 0;
/// Its velocity alone does.
pub const TW_KINEMATIC: u32 = 1;
/// Gravity and contacts do.
pub const TW_DYNAMIC: u32 = 2;

const KINDS: [Kind; 3] = [Kind::Static, Kind::Kinematic, Kind::Dynamic];

/// Contacts can turn it.
pub const TW_TURNS: u32 = 1;
/// It sleeps when it is at rest.
pub const TW_MAY_SLEEP: u32 = 2;
/// It pushes nothing, and tells of the moving bodies that overlap it.
pub const TW_SENSOR: u32 = 4;
/// However fast, it does not pass through dynamic bodies.
pub const TW_BULLET: u32 = 8;

/// All of a body but its shape. Get it, change it, and set it.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct TwBody {
    size: u32,
    /// `TW_STATIC`, `TW_KINEMATIC` or `TW_DYNAMIC`.
    kind: u32,
    /// Of its centre of mass.
    place: TwVec2,
    angle: TwFixed,
    velocity: TwVec2,
    spin: TwFixed,
    mass: TwFixed,
    friction: TwFixed,
    restitution: TwFixed,
    damping: TwFixed,
    gravity_scale: TwFixed,
    /// Two bodies meet if each is on a layer of the other's mask.
    layers: u32,
    mask: u32,
    /// `TW_TURNS`, `TW_MAY_SLEEP`, `TW_SENSOR` and `TW_BULLET`.
    flags: u64,
}

/// Two bodies that have met or parted.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct TwTouch {
    /// The lower id.
    first: u64,
    second: u64,
    /// 1 if they have met, and 0 if they have parted.
    has_met: u64,
    /// From the first to the second, and where. A parting has neither, and a sensor no point.
    normal: TwVec2,
    point: TwVec2,
}

growing!(TwBody);
plain!(TwTouch);

fn kind_of(kind: u32) -> Outcome<Kind> {
    KINDS
        .get(kind as usize)
        .copied()
        .ok_or_else(|| invalid(format_args!("{kind} is no kind of body, such as TW_DYNAMIC")))
}

impl TwBody {
    fn of(body: &Body) -> Self {
        let flags = [body.turns, body.may_sleep, body.is_sensor, body.is_bullet];
        let [angle, spin, mass, friction, restitution, damping, gravity_scale] = [
            body.angle,
            body.spin,
            body.mass,
            body.friction,
            body.restitution,
            body.damping,
            body.gravity_scale,
        ]
        .map(|it| it.to_bits());
        Self {
            size: 0,
            kind: KINDS.iter().take_while(|kind| **kind != body.kind).count() as u32,
            place: body.place.into(),
            angle,
            velocity: body.velocity.into(),
            spin,
            mass,
            friction,
            restitution,
            damping,
            gravity_scale,
            layers: body.layers,
            mask: body.mask,
            flags: flags.iter().rev().fold(0, |bits, flag| bits << 1 | u64::from(*flag)),
        }
    }

    fn apply(&self, body: &mut Body) {
        (body.place, body.velocity, body.layers, body.mask) =
            (self.place.into(), self.velocity.into(), self.layers, self.mask);
        [
            body.angle,
            body.spin,
            body.mass,
            body.friction,
            body.restitution,
            body.damping,
            body.gravity_scale,
        ] = [
            self.angle,
            self.spin,
            self.mass,
            self.friction,
            self.restitution,
            self.damping,
            self.gravity_scale,
        ]
        .map(fixed);
        [body.turns, body.may_sleep, body.is_sensor, body.is_bullet] =
            [TW_TURNS, TW_MAY_SLEEP, TW_SENSOR, TW_BULLET].map(|flag| self.flags & u64::from(flag) != 0);
    }
}

fn with_physics<R>(physics: TwHandle, work: impl FnOnce(&mut Physics) -> Outcome<R>) -> Outcome<R> {
    with_kit(physics, "physics", work)
}

/// Opens a world of bodies whose step is `tick` seconds, in so many `substeps`. Keep to about 240 of those a second.
#[unsafe(no_mangle)]
pub extern "C" fn tw_physics_open(
    gravity: TwVec2,
    tick: TwFixed,
    substeps: u8,
    handle: Option<&mut TwHandle>,
) -> TwStatus {
    let mut settings = Settings::default();
    (settings.gravity, settings.tick, settings.substeps) = (gravity.into(), fixed(tick), substeps);
    open_kit(handle, || Physics::new(settings).map_err(invalid))
}

/// Adds a body at rest, where its shape is. No later one has its id.
#[unsafe(no_mangle)]
pub extern "C" fn tw_physics_insert(
    physics: TwHandle,
    kind: u32,
    shape: Option<&TwShape>,
    id: Option<&mut u64>,
) -> TwStatus {
    run(|| {
        let (body, id) = (Body::new(kind_of(kind)?, convex(shape)?), needed(id, "id")?);
        with_physics(physics, |physics| {
            physics.insert(body).map(|made| *id = made.to_bits()).map_err(invalid)
        })
    })
}

/// Takes one out, or is `TW_NONE`.
#[unsafe(no_mangle)]
pub extern "C" fn tw_physics_remove(physics: TwHandle, id: u64) -> TwStatus {
    find(|| with_physics(physics, |physics| Ok(physics.remove(BodyId::from_bits(id)).map(drop))))
}

/// Reads one, or is `TW_NONE`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_physics_get(physics: TwHandle, id: u64, body: *mut TwBody) -> TwStatus {
    find(|| {
        let out = foreign!(body)?;
        with_physics(physics, |physics| {
            Ok(physics.get(BodyId::from_bits(id)).map(|body| out.write(TwBody::of(body))))
        })
    })
}

/// Changes one, and wakes it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_physics_set(physics: TwHandle, id: u64, body: *const TwBody) -> TwStatus {
    run(|| {
        let new: TwBody = foreign!(body)?.read()?;
        let kind = kind_of(new.kind)?;
        let change = |body: &mut Body| {
            body.kind = kind;
            new.apply(body);
        };
        with_physics(physics, |physics| physics.edit(BodyId::from_bits(id), change).map_err(invalid))
    })
}

/// Strikes one at a point of the world.
#[unsafe(no_mangle)]
pub extern "C" fn tw_physics_strike(physics: TwHandle, id: u64, impulse: TwVec2, at: TwVec2) -> TwStatus {
    run(|| {
        with_physics(physics, |it| {
            it.edit(BodyId::from_bits(id), |body| body.strike(impulse.into(), at.into())).map_err(invalid)
        })
    })
}

/// Moves a character at once by `way`, along the bodies in its mask.
#[unsafe(no_mangle)]
pub extern "C" fn tw_physics_slide(
    physics: TwHandle,
    id: u64,
    way: TwVec2,
    slid: Option<&mut TwSlid>,
) -> TwStatus {
    run(|| {
        let slid = needed(slid, "slid")?;
        with_physics(physics, |it| {
            it.slide(BodyId::from_bits(id), way.into()).map(|found| *slid = found.into()).map_err(invalid)
        })
    })
}

/// Advances by a tick.
#[unsafe(no_mangle)]
pub extern "C" fn tw_physics_step(physics: TwHandle) -> TwStatus {
    run(|| with_physics(physics, |physics| physics.step().map(drop).map_err(invalid)))
}

/// Gives a `TwTouch` for each two bodies that had met or parted as the last step began.
#[unsafe(no_mangle)]
pub extern "C" fn tw_physics_touches(physics: TwHandle, touches: Option<&mut TwBuffer>) -> TwStatus {
    let pair = |[first, second]: [BodyId; 2]| TwTouch {
        first: first.to_bits(),
        second: second.to_bits(),
        ..TwTouch::default()
    };
    let touch = |event: &Event| match *event {
        Event::Met(it) => Some(TwTouch {
            has_met: 1,
            normal: it.normal.into(),
            point: it.point.unwrap_or_default().into(),
            ..pair(it.bodies)
        }),
        Event::Parted(bodies) => Some(pair(bodies)),
        _ => None,
    };
    run(|| {
        with_physics(physics, |physics| {
            needed(touches, "touches")?.fill_with(physics.events().iter().filter_map(touch))
        })
    })
}

/// Gives the id of every body, in order, each as a `uint64_t`.
#[unsafe(no_mangle)]
pub extern "C" fn tw_physics_bodies(physics: TwHandle, ids: Option<&mut TwBuffer>) -> TwStatus {
    run(|| {
        with_physics(physics, |physics| {
            needed(ids, "ids")?.fill_with(physics.bodies().map(|(id, _)| id.to_bits()))
        })
    })
}
