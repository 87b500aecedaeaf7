//! Minions march down a lane, and set on whoever is near.

use tickwire::exact::{Fixed, Vec2};

use crate::body::snapped;
use crate::map::{at, for_team};
use crate::{Action, Arena, Effect, HEROES, team_of};

const SPEED: Fixed = Fixed::ratio(1, 10);
/// The squares of how far it notices a foe, and how far it reaches.
const NOTICE: Fixed = Fixed::from_int(25);
const REACH: Fixed = Fixed::from_int(3);
/// It thinks once in so many ticks, and each in another.
const THINK_TICKS: u64 = 12;

impl Arena {
    pub(crate) fn march(&mut self, unit: usize, tick: u64, effects: &mut Vec<Effect>) {
        let (place, team) = (self.body(unit).place, team_of(unit));
        if self.body(unit).is_up() && (tick + unit as u64).is_multiple_of(THINK_TICKS) {
            let squared = |to: Vec2| (to - place).dot(to - place);
            let foes = self.foes_of(unit).filter(|foe| self.body(*foe).health > 0);
            let nearest =
                foes.map(|foe| (squared(self.body(foe).place), foe)).min().filter(|(it, _)| *it < NOTICE);
            let lane = if (unit - HEROES) % 4 < 2 { 10 } else { -10 };
            let is_across = for_team(team, place).x > Fixed::from_int(12);
            let goal = nearest
                .map_or(for_team(team, at(21, if is_across { 0 } else { lane })), |(_, foe)| {
                    self.body(foe).place
                });
            let is_there = squared(goal) < REACH;
            let body = self.body_mut(unit);
            body.facing = (goal - place).angle();
            body.stride = if is_there { Vec2::ZERO } else { snapped(Vec2::from_angle(body.facing) * SPEED) };
            body.action = if is_there && nearest.is_some() { Action::Strike } else { Action::Move };
            if let Some((_, foe)) = nearest.filter(|_| is_there) {
                self.wound(foe, 8, effects);
            }
        }
        self.body_mut(unit).walk();
    }
}
