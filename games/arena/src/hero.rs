//! A player's hero, and what it fires.

use tickwire::exact::{Fixed, Vec2};
use tickwire::wire::Wire;

use crate::body::snapped;
use crate::{Action, Body};

// In metres and ticks.
const SPEED: Fixed = Fixed::ratio(1, 5);
const DASH_SPEED: Fixed = Fixed::ratio(5, 8);
const DASH_TICKS: u8 = 6;
const BOLT_SPEED: Fixed = Fixed::ratio(3, 5);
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
    /// The ticks after which each of those can be used again.
    pub const COOLDOWNS: [u8; 3] = [12, 30, 45];
}

/// One seat's.
#[derive(Wire, Clone, Copy, Debug, PartialEq)]
pub struct Hero {
    /// What everyone sees.
    pub body: Body,
    /// The ticks that are left of each of the [`COOLDOWNS`](Pad::COOLDOWNS).
    #[wire(range = 0..=45, seen_by = owner)]
    pub cooldowns: [u8; 3],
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
    pub(crate) const fn new(body: Body) -> Self {
        Self { body, cooldowns: [0; 3], buttons: 0, presses: 0 }
    }

    /// Moves it. Gives whether it fires a beam, and the bolt that it fires.
    pub(crate) fn act(&mut self, pad: &Pad) -> (bool, Option<Bolt>) {
        let pressed = pad.buttons & !std::mem::replace(&mut self.buttons, pad.buttons);
        self.presses = (self.presses + u8::from(pressed & Pad::BOLT != 0)) % BOLT_IDS;
        let wanted = [pad.buttons & Pad::BEAM, pressed & Pad::BOLT, pressed & Pad::DASH];
        let [beams, bolts, dashes] = [0, 1, 2].map(|skill| {
            let is_used = wanted[skill] != 0 && self.cooldowns[skill] <= 1 && self.body.is_up();
            self.cooldowns[skill] =
                if is_used { Pad::COOLDOWNS[skill] } else { self.cooldowns[skill].saturating_sub(1) };
            is_used
        });
        if !self.body.is_up() {
            return (false, None);
        }
        let tilt = Vec2::from(pad.stick.map(|axis| Fixed::ratio(axis.into(), 80))).clamp_length(Fixed::ONE);
        let is_dashing = self.cooldowns[2] > Pad::COOLDOWNS[2] - DASH_TICKS;
        if dashes {
            let heading = if tilt == Vec2::ZERO { Vec2::from_angle(pad.aim) } else { tilt.normalized() };
            self.body.stride = snapped(heading * DASH_SPEED);
        } else if !is_dashing {
            self.body.stride = snapped(tilt * SPEED);
        }
        (self.body.facing, self.body.action) =
            (pad.aim, if is_dashing { Action::Dash } else { Action::Move });
        self.body.walk();
        let bolt = || Bolt {
            place: self.body.place,
            stride: snapped(Vec2::from_angle(pad.aim) * BOLT_SPEED),
            age: 0,
        };
        (beams, bolts.then(bolt))
    }
}
