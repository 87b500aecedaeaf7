//! One fighter, and the controller that moves it.

use tickwire::exact::{Fixed, Vec2};
use tickwire::sync::Seat;
use tickwire::wire::Wire;

// In metres and ticks.
const HALF_WIDTH: Fixed = Fixed::from_int(6);
const REACH: Fixed = Fixed::ratio(4, 5);
const GRAVITY: Fixed = Fixed::ratio(1, 100);
const JUMP_SPEED: Fixed = Fixed::ratio(1, 5);
const GRIP: Fixed = Fixed::ratio(1, 4);

/// A controller, as it is held.
#[derive(Wire, Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pad {
    /// Runs. Full tilt is 80.
    pub stick: [i8; 2],
    /// Punches to that side.
    pub c_stick: [i8; 2],
    /// Blocks.
    pub trigger: u8,
    /// A set of [`PUNCH`](Self::PUNCH), [`THROW`](Self::THROW) and [`JUMP`](Self::JUMP).
    pub buttons: u16,
}

impl Pad {
    /// The A button.
    pub const PUNCH: u16 = 0x100;
    /// B.
    pub const THROW: u16 = 0x200;
    /// X or Y.
    pub const JUMP: u16 = 0xc00;
}

/// What a fighter is doing. A number is the ticks that are left of it.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Action {
    Free,
    Block,
    Punch(u8),
    Throw(u8),
    Stunned(u8),
    Down,
}

impl Action {
    /// The ticks that are left of a punch or a throw when it takes effect.
    pub(crate) const STRIKES_AT: u8 = 10;
}

/// One of the two.
#[derive(Wire, Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Fighter {
    pub place: Vec2,
    pub velocity: Vec2,
    pub faces_right: bool,
    pub action: Action,
    pub health: u8,
    pub wins: u32,
    /// The last tick's buttons. A press is found from these, so one that is held or guessed counts once.
    buttons: u16,
}

impl Fighter {
    pub(crate) fn new(seat: Seat, wins: u32) -> Self {
        let faces_right = seat == Seat(0);
        let place = Vec2::new(if faces_right { -3 } else { 3 }.into(), Fixed::ZERO);
        Self { place, velocity: Vec2::ZERO, faces_right, action: Action::Free, health: 100, wins, buttons: 0 }
    }

    pub(crate) fn act(&mut self, pad: &Pad) {
        let pressed = pad.buttons & !std::mem::replace(&mut self.buttons, pad.buttons);
        let is_flicked = pad.c_stick[0].unsigned_abs() > 40;
        let is_free = matches!(self.action, Action::Free | Action::Block);
        self.action = match self.action {
            Action::Punch(left @ 1..) => Action::Punch(left - 1),
            Action::Throw(left @ 1..) => Action::Throw(left - 1),
            Action::Stunned(left @ 1..) => Action::Stunned(left - 1),
            Action::Down => Action::Down,
            _ if pressed & Pad::PUNCH != 0 || is_flicked => Action::Punch(14),
            _ if pressed & Pad::THROW != 0 => Action::Throw(22),
            _ if pad.trigger > 40 => Action::Block,
            _ => Action::Free,
        };
        let turn = if is_flicked { pad.c_stick[0] } else { pad.stick[0] };
        if is_free && turn != 0 {
            self.faces_right = turn > 0;
        }
        if self.place.y == Fixed::ZERO {
            let tilt = if self.action == Action::Free { pad.stick[0].clamp(-80, 80) } else { 0 };
            self.velocity.x += (Fixed::ratio(tilt.into(), 800) - self.velocity.x) * GRIP;
            if self.action == Action::Free && pressed & Pad::JUMP != 0 {
                self.velocity.y = JUMP_SPEED;
            }
        }
        self.place += self.velocity;
        self.place = Vec2::new(self.place.x.clamp(-HALF_WIDTH, HALF_WIDTH), self.place.y.max(Fixed::ZERO));
        self.velocity.y = if self.place.y == Fixed::ZERO { Fixed::ZERO } else { self.velocity.y - GRAVITY };
    }

    pub(crate) fn fist(&self) -> Vec2 {
        self.place + Vec2::new(if self.faces_right { REACH } else { -REACH }, Fixed::ZERO)
    }

    pub(crate) fn is_near(&self, point: Vec2) -> bool {
        self.action != Action::Down && self.place.distance(point) <= REACH
    }

    /// Says whether it landed, and was not blocked.
    pub(crate) fn take_hit(&mut self, from: Vec2, damage: u8) -> bool {
        let has_landed = self.action != Action::Block;
        if has_landed {
            let away = (self.place - from + Vec2::new(Fixed::ZERO, Fixed::HALF)).normalized();
            self.velocity = away * Fixed::ratio(damage.into(), 80);
            (self.health, self.action) = (self.health.saturating_sub(damage), Action::Stunned(12));
        }
        has_landed
    }

    /// Says whether it has just gone down.
    pub(crate) fn fall_if_beaten(&mut self) -> bool {
        self.health == 0 && std::mem::replace(&mut self.action, Action::Down) != Action::Down
    }
}
