//! Shapes, and questions about those of a space or of physics.

use std::any::Any;

use tickwire::exact::Vec2;
use tickwire::world::collision::{Circle, Convex, Filter, Key, Slid, Space};
use tickwire::world::physics::{BodyId, Physics};

use super::{TwFixed, TwVec2, fixed::fixed, open_kit, with_kit, with_saved};
use crate::handles::{TwHandle, wrong};
use crate::memory::{TwBuffer, needed};
use crate::status::{Outcome, TwStatus, find, invalid, run};

/// No shape's key and no body's id.
pub const TW_NOBODY: i64 = -1;

/// All that is within `radius` of some points: one for a circle, two for a capsule, and up to eight for a convex polygon.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct TwShape {
    count: u64,
    radius: TwFixed,
    /// The x and the y of each.
    points: [i64; 16],
}

/// Which shapes a question is about.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct TwFilter {
    /// Those on any of these layers, which are bits.
    layers: u64,
    /// But not this one: whoever asks, or `TW_NOBODY`.
    except: i64,
}

/// What a ray or a shape has met.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct TwHit {
    /// A shape's key, or a body's id.
    key: u64,
    /// How much of its way it had gone, from 0 to 1.
    share: TwFixed,
    /// The direction out of what it met.
    normal: TwVec2,
}

/// How a slide went.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct TwSlid {
    /// From where it began to where it ended.
    way: TwVec2,
    /// The direction out of each wall that it met, or zero. One that points up is a floor.
    first_normal: TwVec2,
    second_normal: TwVec2,
    third_normal: TwVec2,
}

impl From<Slid> for TwSlid {
    fn from(slid: Slid) -> Self {
        let [first_normal, second_normal, third_normal] =
            [0, 1, 2].map(|place| slid.normals().nth(place).unwrap_or_default().into());
        Self { way: slid.way.into(), first_normal, second_normal, third_normal }
    }
}

pub(super) fn convex(shape: Option<&TwShape>) -> Outcome<Convex> {
    let TwShape { count, radius, points } = needed(shape, "shape")?;
    let points: [Vec2; 8] =
        std::array::from_fn(|place| Vec2::new(fixed(points[2 * place]), fixed(points[2 * place + 1])));
    match (count, fixed(*radius)) {
        _ if *radius < 0 => Err(invalid("a shape's radius is under 0")),
        (1, radius) => Ok(Circle::new(points[0], radius).into()),
        (2, radius) => Ok(Convex::capsule(points[0], points[1], radius)),
        (3..=8, radius) => Ok(Convex::polygon(&points[..*count as usize]).map_err(invalid)?.rounded(radius)),
        _ => Err(invalid(format_args!("a shape has 1 to 8 points, and this has {count}"))),
    }
}

/// A key as a number.
trait Numbered: Key {
    fn of(number: u64) -> Option<Self>;
    fn number(self) -> u64;
}

impl Numbered for u32 {
    fn of(number: u64) -> Option<Self> {
        number.try_into().ok()
    }

    fn number(self) -> u64 {
        self.into()
    }
}

impl Numbered for BodyId {
    fn of(number: u64) -> Option<Self> {
        Some(Self::from_bits(number))
    }

    fn number(self) -> u64 {
        self.to_bits()
    }
}

impl TwFilter {
    fn of<K: Numbered>(self) -> Filter<K> {
        let filter = Filter::layers(self.layers as u32);
        self.except.try_into().ok().and_then(K::of).map_or(filter, |key| filter.except(key))
    }
}

/// What a space answers, whatever its keys are.
trait Questions {
    fn sweep(&self, shape: Convex, way: Vec2, filter: TwFilter) -> Option<TwHit>;
    fn overlaps(&self, shape: Convex, filter: TwFilter) -> Vec<u64>;
    fn slide(&self, shape: Convex, way: Vec2, filter: TwFilter) -> Slid;
}

impl<K: Numbered> Questions for Space<K> {
    fn sweep(&self, shape: Convex, way: Vec2, filter: TwFilter) -> Option<TwHit> {
        let (key, hit) = match (shape.points(), shape.radius().to_bits()) {
            ([point], 0) => self.cast(*point, way, filter.of()),
            _ => self.sweep(shape, way, filter.of()),
        }?;
        Some(TwHit { key: key.number(), share: hit.share.to_bits(), normal: hit.normal.into() })
    }

    fn overlaps(&self, shape: Convex, filter: TwFilter) -> Vec<u64> {
        let mut found = Vec::new();
        self.overlaps(shape, filter.of(), &mut found);
        found.into_iter().map(K::number).collect()
    }

    fn slide(&self, shape: Convex, way: Vec2, filter: TwFilter) -> Slid {
        self.slide(shape, way, filter.of())
    }
}

fn ask<R>(handle: TwHandle, question: impl FnOnce(&dyn Questions) -> Outcome<R>) -> Outcome<R> {
    with_saved(handle, |saved| match (saved as &dyn Any).downcast_ref::<Physics>() {
        Some(physics) => question(physics.space()),
        None => question(
            (saved as &dyn Any).downcast_ref::<Space>().ok_or_else(|| wrong(handle, "a space or physics"))?,
        ),
    })
}

/// Opens a space, which keeps shapes under your keys and moves none.
#[unsafe(no_mangle)]
pub extern "C" fn tw_space_open(handle: Option<&mut TwHandle>) -> TwStatus {
    open_kit(handle, || Ok(<Space>::default()))
}

/// Adds a shape on some layers, or moves or changes it. A key is an index, so keep them dense.
#[unsafe(no_mangle)]
pub extern "C" fn tw_space_set(space: TwHandle, key: u32, shape: Option<&TwShape>, layers: u32) -> TwStatus {
    run(|| {
        with_kit(space, "a space", |space: &mut Space| {
            space.set(key, convex(shape)?, layers).map_err(invalid)
        })
    })
}

/// Takes one out, or is `TW_NONE`.
#[unsafe(no_mangle)]
pub extern "C" fn tw_space_remove(space: TwHandle, key: u32) -> TwStatus {
    find(|| with_kit(space, "a space", |space: &mut Space| Ok(space.remove(key).map(drop))))
}

/// Gives the first thing that a shape touches as it moves by `way`, in a space or in physics, or is `TW_NONE`. A point is a ray.
#[unsafe(no_mangle)]
pub extern "C" fn tw_sweep(
    space: TwHandle,
    shape: Option<&TwShape>,
    way: TwVec2,
    filter: TwFilter,
    hit: Option<&mut TwHit>,
) -> TwStatus {
    find(|| {
        let hit = needed(hit, "hit")?;
        ask(space, |space| Ok(space.sweep(convex(shape)?, way.into(), filter).map(|found| *hit = found)))
    })
}

/// Gives the keys of all that a shape overlaps, in order, each as a `uint64_t`.
#[unsafe(no_mangle)]
pub extern "C" fn tw_overlaps(
    space: TwHandle,
    shape: Option<&TwShape>,
    filter: TwFilter,
    keys: Option<&mut TwBuffer>,
) -> TwStatus {
    run(|| ask(space, |space| needed(keys, "keys")?.fill_with(space.overlaps(convex(shape)?, filter))))
}

/// Says how far a shape gets that moves by `way`, and goes along whatever it meets.
#[unsafe(no_mangle)]
pub extern "C" fn tw_slide(
    space: TwHandle,
    shape: Option<&TwShape>,
    way: TwVec2,
    filter: TwFilter,
    slid: Option<&mut TwSlid>,
) -> TwStatus {
    run(|| {
        let (shape, slid) = (convex(shape)?, needed(slid, "slid")?);
        ask(space, |space| Ok(space.slide(shape, way.into(), filter))).map(|found| *slid = found.into())
    })
}
