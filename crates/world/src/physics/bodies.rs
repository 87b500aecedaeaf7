//! All the bodies of a world, and the order of a step.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use tickwire_exact::{Fixed, Vec2};
use tickwire_wire::{DecodeError, Wire};

use super::contacts::{Contact, MAX_PAIRS};
use super::solver::Solver;
use super::{Body, Event};
use crate::collision::space::MAX_KEYS;
use crate::collision::{Filter, Key, Slid, Space};
use crate::saving::{clone_in_place, saved_as};

/// Names a body. No later one has it, so it is safe to keep after the body has gone.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[wire(crate = tickwire_wire)]
pub struct BodyId {
    #[wire(varint)]
    index: u32,
    #[wire(varint)]
    generation: u32,
}

impl BodyId {
    /// All of it as one number, for another language.
    pub const fn to_bits(self) -> u64 {
        (self.generation as u64) << 32 | self.index as u64
    }

    /// Undoes that. A number that names no body is as harmless as a stale id.
    pub const fn from_bits(bits: u64) -> Self {
        Self { index: bits as u32, generation: (bits >> 32) as u32 }
    }
}

impl Key for BodyId {
    fn index(self) -> usize {
        self.index as usize
    }
}

/// What holds for a whole world.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
#[non_exhaustive]
pub struct Settings {
    /// Default: 10 toward -y.
    pub gravity: Vec2,
    /// The seconds of a step. Default: 1/60.
    pub tick: Fixed,
    /// The solver's rounds in a step. Default: 4. Keep to about 240 a second, or stacks sag.
    pub substeps: u8,
}

impl Default for Settings {
    fn default() -> Self {
        Self { gravity: Vec2::new(Fixed::ZERO, (-10).into()), tick: Fixed::ratio(1, 60), substeps: 4 }
    }
}

/// Why something was not done. Nothing has changed.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each has its message")]
pub enum PhysicsError {
    #[error("the {what} is {value}, and must be from {} to {}", range[0], range[1])]
    Range { what: &'static str, value: Fixed, range: [f64; 2] },
    #[error("the body has been removed")]
    NoSuchBody,
    #[error("a world holds up to {MAX_KEYS} bodies")]
    TooManyBodies,
    #[error("over {MAX_PAIRS} pairs of bodies are close together; remove some")]
    TooManyPairs,
}

impl PhysicsError {
    pub(super) fn unless_within(what: &'static str, value: Fixed, range: [f64; 2]) -> Result<(), Self> {
        let [least, most] = range.map(Fixed::from_f64);
        if (least..=most).contains(&value) { Ok(()) } else { Err(Self::Range { what, value, range }) }
    }
}

/// A place for a body.
#[derive(Wire, Clone, Copy, Debug, PartialEq)]
#[wire(crate = tickwire_wire)]
pub(super) struct Slot {
    #[wire(varint)]
    generation: u32,
    pub(super) is_awake: bool,
    /// The seconds for which it has hardly moved.
    pub(super) rest: Fixed,
    pub(super) body: Option<Body>,
}

/// A world of bodies.
#[derive(Debug)]
pub struct Physics {
    pub(super) settings: Settings,
    pub(super) slots: Vec<Slot>,
    /// In order of their bodies.
    pub(super) contacts: Vec<Contact>,
    // The rest follows from those, and no result depends on the order of any of it.
    pub(super) space: Space<BodyId>,
    /// The slots whose leaves overlap, in order.
    pub(super) pairs: Vec<[u32; 2]>,
    /// Those that may have new pairs.
    pub(super) strayed: Vec<u32>,
    pub(super) awake: Vec<u32>,
    free: BinaryHeap<Reverse<u32>>,
    pub(super) scratch: Scratch,
}

/// What a step works in. A copy of a world needs none of it.
#[derive(Debug, Default)]
pub(super) struct Scratch {
    pub(super) events: Vec<Event>,
    pub(super) contacts: Vec<Contact>,
    /// By slot: another of its island, and whether that must stay awake.
    pub(super) islands: Vec<(u32, bool)>,
    /// By slot: how far it goes in this step.
    pub(super) ways: Vec<Vec2>,
    /// Those that are deep in another, in order.
    pub(super) sunk: Vec<u32>,
    pub(super) solver: Solver,
}

impl Clone for Scratch {
    fn clone(&self) -> Self {
        Self::default()
    }

    fn clone_from(&mut self, _: &Self) {}
}

clone_in_place!([] Physics: settings, slots, contacts, space, pairs, strayed, awake, free, scratch);
saved_as!([] Physics: settings: Settings; lists slots: Slot, MAX_KEYS; contacts: Contact, MAX_PAIRS);

impl Physics {
    /// One with no bodies.
    pub fn new(settings: Settings) -> Result<Self, PhysicsError> {
        PhysicsError::unless_within("gravity", settings.gravity.length(), [0.0, 1000.0])?;
        PhysicsError::unless_within("tick", settings.tick, [0.0005, 0.25])?;
        PhysicsError::unless_within("number of substeps", i32::from(settings.substeps).into(), [1.0, 32.0])?;
        let (slots, contacts, pairs, strayed, awake, free) = Default::default();
        Ok(Self {
            settings,
            slots,
            contacts,
            space: Space::default(),
            pairs,
            strayed,
            awake,
            free,
            scratch: Scratch::default(),
        })
    }

    fn restored(settings: Settings, slots: Vec<Slot>, contacts: Vec<Contact>) -> Result<Self, DecodeError> {
        let mut physics =
            Self { slots, contacts, ..Self::new(settings).map_err(|_| DecodeError::Invalid("settings"))? };
        for index in 0..physics.slots.len() as u32 {
            let Slot { is_awake, body, .. } = &physics.slots[index as usize];
            physics.awake.extend(is_awake.then_some(index));
            match body.as_ref().map(Body::check) {
                None => physics.free.push(Reverse(index)),
                Some(Ok(())) => physics.place(index, true),
                Some(Err(_)) => return Err(DecodeError::Invalid("body")),
            }
        }
        physics.pairs.extend(physics.contacts.iter().map(Contact::pair));
        let is_sound = physics
            .pairs
            .iter()
            .all(|[first, second]| first < second && (*second as usize) < physics.slots.len());
        if is_sound && physics.pairs.is_sorted_by(|one, two| one < two) {
            Ok(physics)
        } else {
            Err(DecodeError::Invalid("contact"))
        }
    }

    /// Adds a body.
    pub fn insert(&mut self, body: Body) -> Result<BodyId, PhysicsError> {
        body.check()?;
        let index = self.free.pop().map_or(self.slots.len() as u32, |Reverse(index)| index);
        if index as usize == MAX_KEYS {
            return Err(PhysicsError::TooManyBodies);
        } else if index as usize == self.slots.len() {
            self.slots.push(Slot { generation: 0, is_awake: false, rest: Fixed::ZERO, body: None });
        }
        self.slots[index as usize].body = Some(body);
        self.place(index, true);
        self.stir(index);
        Ok(self.id(index))
    }

    /// Takes a body out. What it touched wakes in the next step, which tells that they have parted.
    pub fn remove(&mut self, id: BodyId) -> Option<Body> {
        self.space.remove(id)?;
        self.free.push(Reverse(id.index));
        self.stir(id.index);
        let slot = &mut self.slots[id.index()];
        slot.generation = slot.generation.wrapping_add(1);
        slot.body.take()
    }

    /// The body, unless it has been removed.
    pub fn get(&self, id: BodyId) -> Option<&Body> {
        self.slots.get(id.index()).filter(|slot| slot.generation == id.generation)?.body.as_ref()
    }

    /// Every body, in order of id.
    pub fn bodies(&self) -> impl Iterator<Item = (BodyId, &Body)> {
        (0..).zip(&self.slots).filter_map(|(index, slot)| Some((self.id(index), slot.body.as_ref()?)))
    }

    /// Changes a body in any way, and wakes it.
    pub fn edit(&mut self, id: BodyId, change: impl FnOnce(&mut Body)) -> Result<(), PhysicsError> {
        let old = *self.get(id).ok_or(PhysicsError::NoSuchBody)?;
        let mut body = old;
        change(&mut body);
        body.check()?;
        self.slots[id.index()].body = Some(body);
        let company = |it: &Body| (it.kind, it.is_sensor, it.layers, it.mask);
        self.place(id.index, company(&body) != company(&old));
        self.stir(id.index);
        Ok(())
    }

    /// Moves a character at once by `way`, along the bodies on the layers of its mask. It is kinematic as a rule, and the game gives it its gravity.
    pub fn slide(&mut self, id: BodyId, way: Vec2) -> Result<Slid, PhysicsError> {
        let body = self.get(id).ok_or(PhysicsError::NoSuchBody)?;
        let slid = self.space.slide(body.outline(), way, Filter::layers(body.mask).except(id));
        self.edit(id, |body| body.place += slid.way).map(|()| slid)
    }

    /// For rays, sweeps and overlaps. They find no sensor.
    pub const fn space(&self) -> &Space<BodyId> {
        &self.space
    }

    /// Whether a step works on it.
    pub fn is_awake(&self, id: BodyId) -> bool {
        self.get(id).is_some() && self.slots[id.index()].is_awake
    }

    /// Advances by a tick, and tells which bodies had met or parted as it began.
    pub fn step(&mut self) -> Result<&[Event], PhysicsError> {
        self.find_pairs()?;
        self.find_contacts();
        self.settle();
        self.scratch.solver.solve(&self.settings, &self.awake, &mut self.slots, &mut self.contacts);
        self.travel();
        Ok(&self.scratch.events)
    }

    pub(super) fn id(&self, index: u32) -> BodyId {
        BodyId { index, generation: self.slots[index as usize].generation }
    }

    /// Puts a body's outline where the body is.
    pub(super) fn place(&mut self, index: u32, has_new_company: bool) {
        let Some(body) = &self.slots[index as usize].body else { return };
        if self.space.put(self.id(index), body.outline(), if body.is_sensor { 0 } else { body.layers })
            || has_new_company
        {
            self.strayed.push(index);
        }
    }
}
