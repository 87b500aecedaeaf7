//! What heroes and minions have in common.

use tickwire::exact::{Fixed, Vec2};
use tickwire::wire::Wire;
use tickwire::world::collision::{Circle, slide};

use crate::WALLS;

/// Of every body, in metres.
pub const RADIUS: Fixed = Fixed::ratio(5, 8);
/// A body that is beaten keeps its feet so many ticks. Its player learns of the blow about that much later, so the shots that
/// they fire meanwhile count.
const STAGGER_TICKS: u8 = 10;
const RESPAWN_TICKS: u8 = 75;

/// Places and strides are kept to the step in which they are sent, so sending them loses nothing.
pub(crate) fn snapped(vector: Vec2) -> Vec2 {
    <[Fixed; 2]>::from(vector).map(|part| Fixed::from_bits((part * 64).round().to_bits() / 64)).into()
}

/// What a body is seen to do.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Action {
    Move,
    Dash,
    Strike,
    Down,
}

/// Something that walks and can be hit.
#[derive(Wire, Clone, Copy, Debug, PartialEq)]
pub struct Body {
    /// In metres, from the middle of the floor.
    #[wire(range = -32..=32, precision = 1.0 / 64.0, clamp, rate = stride)]
    pub place: Vec2,
    /// Where its stick would take it in a tick. Onlookers carry it on by this while news of it is late.
    #[wire(range = -1..=1, precision = 1.0 / 64.0, blend = step)]
    pub stride: Vec2,
    /// For the eye. The step sets it before it reads it, so it can be rounded.
    #[wire(angle, steps = 128)]
    pub facing: Fixed,
    /// From 100 down.
    #[wire(range = 0..=100)]
    pub health: u8,
    /// What it is doing.
    pub action: Action,
    #[wire(range = 0..=3, teleports)]
    life: u8,
    /// The ticks since it was beaten.
    #[wire(seen_by = owner)]
    fallen: u8,
}

impl Body {
    pub(crate) fn new(place: Vec2) -> Self {
        Self {
            place,
            stride: Vec2::ZERO,
            facing: (-place).angle(),
            health: 100,
            action: Action::Move,
            life: 0,
            fallen: 0,
        }
    }

    /// Whether it can act and be hit.
    pub fn is_up(&self) -> bool {
        self.action != Action::Down
    }

    pub(crate) const fn outline(&self) -> Circle {
        Circle::new(self.place, RADIUS)
    }

    pub(crate) fn walk(&mut self) {
        if self.stride != Vec2::ZERO {
            self.place = snapped(slide(self.outline(), self.stride, &WALLS));
        }
    }

    /// Lets a beaten body stagger, fall, and in time start again from `home`.
    pub(crate) fn suffer(&mut self, home: Vec2) {
        self.fallen = if self.health == 0 { self.fallen.saturating_add(1) } else { 0 };
        if self.fallen >= RESPAWN_TICKS {
            *self = Self { life: (self.life + 1) % 4, ..Self::new(home) };
        } else if self.fallen >= STAGGER_TICKS {
            (self.action, self.stride) = (Action::Down, Vec2::ZERO);
        }
    }
}
