//! Minions march down a lane and on to the enemy's base, and set on whoever is near. A state machine says which.

use tickwire::exact::{Fixed, Vec2};
use tickwire::wire::Wire;
use tickwire::world::ai::{Reaction, State};

use crate::body::snapped;
use crate::map::{at, for_team, route};
use crate::{Action, Arena, Body, Effect, HEROES, team_of};

const SPEED: Fixed = Fixed::ratio(1, 10);
/// The squares of how far it notices a foe, and how far it reaches.
const NOTICE: Fixed = Fixed::from_int(25);
const REACH: Fixed = Fixed::from_int(3);
/// It thinks once in so many ticks, and each in another.
const THINK_TICKS: u64 = 12;

#[derive(Wire, Clone, Copy, Debug, Default, PartialEq)]
enum Mood {
    March,
    #[default]
    Lane,
    Assault,
    Fight,
    Chase,
    Strike,
}

struct Sight {
    has_foe: bool,
    is_in_reach: bool,
    is_across: bool,
}

impl State<Body> for Mood {
    type Event = Sight;

    fn parent(self) -> Option<Self> {
        match self {
            Self::Lane | Self::Assault => Some(Self::March),
            Self::Chase | Self::Strike => Some(Self::Fight),
            Self::March | Self::Fight => None,
        }
    }

    fn first_child(self) -> Option<Self> {
        match self {
            Self::March => Some(Self::Lane),
            Self::Fight => Some(Self::Chase),
            _ => None,
        }
    }

    fn react(self, sight: &Sight, _: &mut Body) -> Reaction<Self> {
        Reaction::Go(match self {
            Self::Lane if sight.is_across => Self::Assault,
            Self::March if sight.has_foe => Self::Fight,
            Self::Chase if sight.is_in_reach => Self::Strike,
            Self::Strike if !sight.is_in_reach => Self::Chase,
            Self::Fight if !sight.has_foe => Self::March,
            _ => return Reaction::Pass,
        })
    }

    fn enter(self, body: &mut Body) {
        body.action = if self == Self::Strike { Action::Strike } else { Action::Move };
    }
}

/// What a minion is about. It is saved, and not sent to clients.
#[derive(Wire, Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Plan {
    mood: Mood,
    goal: Option<Vec2>,
}

impl Arena {
    /// The way that each minion means to go, from where it is. Only a machine that runs the minions knows.
    pub fn routes(&self) -> impl Iterator<Item = (usize, Vec<Vec2>)> {
        (HEROES..).zip(self.minions.iter().zip(&self.plans)).filter_map(|(unit, (body, plan))| {
            Some((
                unit,
                route(body.place, plan.goal?, |corners| [body.place].into_iter().chain(corners).collect()),
            ))
        })
    }

    pub(crate) fn march(&mut self, unit: usize, effects: &mut Vec<Effect>) {
        if !self.body(unit).is_up() {
            self.plans[unit - HEROES] = Plan::default();
        } else if (self.clock.0 + unit as u64).is_multiple_of(THINK_TICKS) {
            self.think(unit, effects);
        }
        self.body_mut(unit).walk();
    }

    fn think(&mut self, unit: usize, effects: &mut Vec<Effect>) {
        let (place, team) = (self.body(unit).place, team_of(unit));
        let squared = |to: Vec2| (to - place).dot(to - place);
        let foes = self.foes_of(unit).filter(|foe| self.body(*foe).health > 0);
        let nearest =
            foes.map(|foe| (squared(self.body(foe).place), foe)).min().filter(|(it, _)| *it < NOTICE);
        let (foe, is_in_reach) = (nearest.map(|(_, foe)| foe), nearest.is_some_and(|(it, _)| it < REACH));
        let sight =
            Sight { has_foe: foe.is_some(), is_in_reach, is_across: for_team(team, place).x > 12.into() };
        let mut mood = self.plans[unit - HEROES].mood;
        while mood.send(&sight, self.body_mut(unit)) {}

        let lane = [-10, 10, 0][(unit - HEROES) / 2 % 3];
        let post = for_team(team, if mood == Mood::Lane { at(14, lane) } else { at(21, 0) });
        let target = foe.map_or(post, |foe| self.body(foe).place);
        let goal = Some(target).filter(|target| squared(*target) >= REACH);
        let toward = goal.and_then(|goal| route(place, goal, |corners| corners.next())).unwrap_or(target);
        self.plans[unit - HEROES] = Plan { mood, goal };
        let body = self.body_mut(unit);
        body.facing = (toward - place).angle();
        body.stride = goal.map_or(Vec2::ZERO, |_| snapped(Vec2::from_angle(body.facing) * SPEED));
        foe.filter(|_| mood == Mood::Strike).inspect(|foe| self.wound(*foe, 8, effects));
    }
}
