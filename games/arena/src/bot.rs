use tickwire::exact::{Fixed, Random, Vec2};
use tickwire::sync::Seat;
use tickwire::wire::EntityId;
use tickwire::world::collision::{Circle, first_hit};

use crate::map::at;
use crate::{BEAM_RANGE, Pad, Thing, WALLS, team_of};

/// Plays as a person does, by looking at what is drawn and holding a pad. It aims only roughly, so some shots graze and some miss.
#[derive(Clone, Debug)]
pub struct Bot {
    random: Random,
    pad: Pad,
    goal: Vec2,
    error: Fixed,
}

impl Bot {
    /// Each seed has its own habits.
    pub fn new(seed: u64) -> Self {
        Self { random: Random::new(seed), pad: Pad::default(), goal: Vec2::ZERO, error: Fixed::ZERO }
    }

    /// What it holds in this frame, of about 60 a second.
    pub fn play(&mut self, seat: Seat, things: &[(EntityId, Thing)]) -> Pad {
        let bodies = || things.iter().filter_map(|(id, thing)| Some((id.0 as usize, thing.body()?)));
        let Some((_, own)) = bodies().find(|(unit, _)| *unit == seat.index()) else { return self.pad };
        let foes = bodies().filter(|(unit, body)| team_of(*unit) != team_of(seat.index()) && body.is_up());
        let ways = foes
            .map(|(_, body)| body.place - own.place)
            .filter(|way| way.dot(*way) < BEAM_RANGE * BEAM_RANGE);
        let is_clear = |way: &Vec2| first_hit(Circle::new(own.place, Fixed::ZERO), *way, &WALLS).is_none();
        let target = ways.filter(is_clear).min_by_key(|way| way.dot(*way));

        if self.random.chance(1, 20) {
            if self.random.chance(1, 6) {
                self.goal = at(self.random.range(-16..=16), self.random.range(-12..=12));
            }
            let swerve = self.random.between((-1).into(), 1.into());
            let heading = (self.goal - own.place).normalized().rotated(swerve) * 80;
            self.pad.stick = [heading.x, heading.y].map(|axis| axis.to_int() as i8);
            self.error = self.random.between(Fixed::ratio(-1, 7), Fixed::ratio(1, 7));
            let skills = [Pad::BEAM, Pad::BEAM, Pad::BOLT, Pad::DASH, 0, 0];
            self.pad.buttons = self.random.pick(&skills).copied().filter(|_| target.is_some()).unwrap_or(0);
        }
        self.pad.aim = target.unwrap_or(self.goal - own.place).angle() + self.error;
        self.pad
    }
}
