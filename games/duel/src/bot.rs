use tickwire::exact::{Fixed, Random};
use tickwire::sync::Seat;

use crate::{Duel, Pad, other};

/// Plays as a person does, by looking at the world and holding a controller. So it runs on one machine only, and need
/// not be deterministic.
#[derive(Clone, Debug)]
pub struct Bot {
    random: Random,
    pad: Pad,
}

impl Bot {
    /// Each seed has its own habits.
    pub fn new(seed: u64) -> Self {
        Self { random: Random::new(seed), pad: Pad::default() }
    }

    /// What it holds in this frame.
    pub fn play(&mut self, duel: &Duel, seat: Seat) -> Pad {
        if self.random.chance(1, 6) {
            let gap = duel.fighters[other(seat).index()].place.x - duel.fighters[seat.index()].place.x;
            let tilt = self.random.range(20..=80) as i8;
            self.pad = Pad { stick: [if gap > Fixed::ZERO { tilt } else { -tilt }, 0], ..Pad::default() };
            match self.random.below(8) {
                0 => self.pad.trigger = 140,
                1 => self.pad.buttons = Pad::JUMP,
                2 => self.pad.buttons = Pad::THROW,
                3 => self.pad.stick[0] *= -1,
                _ if gap.abs() < Fixed::from_int(2) => self.pad.buttons = Pad::PUNCH,
                _ => {}
            }
        }
        self.pad
    }
}
