//! A player's hero, and what it fires.

use tickwire::exact::{Fixed, Vec2};
use tickwire::wire::{Tick, Wire};

use crate::skills::Skills;
use crate::{Action, Body};

/// A bolt is spent before its hero's count of presses can come round to its id again.
pub(crate) const BOLT_TICKS: u8 = 30;
pub(crate) const BOLT_IDS: u8 = 16;

/// What a player holds.
#[derive(Wire, Clone, Copy, Debug, Default, PartialEq)]
pub struct Pad {
    /// Runs. Full tilt is 80.
    pub stick: [i8; 2],
    /// The direction of both weapons, in radians.
    #[wire(angle, steps = 2048)]
    pub aim: Fixed,
    /// A set of [`BEAM`](Self::BEAM), [`BOLT`](Self::BOLT) and [`DASH`](Self::DASH).
    #[wire(range = 0..=7)]
    pub buttons: u8,
}

impl Pad {
    /// The shot that hits at once. It fires again while it is held.
    pub const BEAM: u8 = 1;
    /// The shot that flies.
    pub const BOLT: u8 = 2;
    /// A burst of speed.
    pub const DASH: u8 = 4;
}

/// One seat's.
#[derive(Wire, Clone, Copy, Debug, PartialEq)]
pub struct Hero {
    /// What everyone sees.
    pub body: Body,
    /// Its blackboard and its progress through the tree are sent, predicted and corrected as any field is.
    #[wire(seen_by = owner)]
    pub(crate) skills: Skills,
    /// The last tick's. A press is found from these, so an input that is repeated makes none.
    #[wire(range = 0..=7, seen_by = owner)]
    buttons: u8,
    /// Presses for a bolt, granted or not. It names each bolt, so that a client and the server agree even after a refusal.
    #[wire(range = 0..=BOLT_IDS - 1, seen_by = owner)]
    pub(crate) presses: u8,
}

/// A shot on its way.
#[derive(Wire, Clone, Copy, Debug, PartialEq)]
pub struct Bolt {
    /// In metres.
    #[wire(range = -32..=32, precision = 1.0 / 64.0, clamp, rate = stride)]
    pub place: Vec2,
    /// How far it flies in a tick.
    #[wire(range = -1..=1, precision = 1.0 / 64.0)]
    pub stride: Vec2,
    #[wire(range = 0..=BOLT_TICKS, seen_by = owner)]
    pub(crate) age: u8,
}

impl Hero {
    pub(crate) fn new(body: Body) -> Self {
        Self { body, skills: Skills::default(), buttons: 0, presses: 0 }
    }

    /// The ticks until its beam, its bolt and its dash can be used again.
    pub fn waits(&self, now: Tick) -> [i32; 3] {
        [0, 1, 2].map(|key| self.skills.board[key].wrapping_sub(now.0 as i32).max(0))
    }

    /// The beam if it is held, and the others if they have just been pressed.
    pub(crate) fn wanted(&mut self, pad: &Pad) -> u8 {
        let pressed = pad.buttons & !std::mem::replace(&mut self.buttons, pad.buttons);
        self.presses = (self.presses + u8::from(pressed & Pad::BOLT != 0)) % BOLT_IDS;
        pad.buttons & Pad::BEAM | pressed
    }

    pub(crate) fn stride(&mut self, stride: Vec2, pad: &Pad, action: Action) {
        (self.body.stride, self.body.facing, self.body.action) = (stride, pad.aim, action);
        self.body.walk();
    }
}
