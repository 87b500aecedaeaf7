//! Beams and bolts. Both are judged against the foes as their shooter saw them.

use tickwire::exact::{Fixed, Vec2};
use tickwire::sync::{Inputs, Seat};
use tickwire::wire::EntityId;
use tickwire::world::collision::{Circle, Shape, first_hit};

use crate::hero::BOLT_TICKS;
use crate::{Arena, Effect, Pad, Thing, WALLS, shooter_of};

/// How far a beam reaches, in metres.
pub const BEAM_RANGE: Fixed = Fixed::from_int(16);
const BOLT_RADIUS: Fixed = Fixed::ratio(1, 4);
/// No body is further than this from where a shooter saw it, so the past of those far from a bolt is not looked up.
const DRIFT: Fixed = Fixed::from_int(7);

impl Arena {
    /// The foe that a shot meets first, and whether it meets anything.
    fn trace(&self, seat: Seat, shot: Circle, way: Vec2, inputs: &Inputs<Pad>) -> (Option<usize>, bool) {
        let wall = first_hit(shot, way, &WALLS).map(|(_, hit)| hit.share);
        let near = Circle::new(shot.centre + way / 2, way.x.abs().max(way.y.abs()) + DRIFT);
        let hits = self
            .foes_of(seat.index())
            .filter(|foe| near.touches(self.body(*foe).outline()))
            .filter_map(|foe| {
                let seen = inputs.as_seen_by::<Thing>(seat, EntityId(foe as u32));
                let body = seen.as_ref().and_then(Thing::body).unwrap_or(self.body(foe));
                Some((body.outline().sweep(shot, way).filter(|_| body.is_up())?.share, foe))
            });
        let foe = hits.min().filter(|(share, _)| wall.is_none_or(|wall| *share < wall)).map(|(_, foe)| foe);
        (foe, foe.is_some() || wall.is_some())
    }

    /// Gives the foe that it meets.
    pub(crate) fn beam(&self, seat: Seat, inputs: &Inputs<Pad>, effects: &mut Vec<Effect>) -> Option<usize> {
        effects.push(Effect::Beam(seat));
        let (from, way) = (self.body(seat.index()).place, Vec2::from_angle(inputs[seat].aim) * BEAM_RANGE);
        let (foe, _) = self.trace(seat, Circle::new(from, Fixed::ZERO), way, inputs);
        foe.inspect(|foe| effects.push(Effect::Hit { by: seat, unit: *foe as u8 }))
    }

    pub(crate) fn fly(&mut self, inputs: &Inputs<Pad>, effects: &mut Vec<Effect>) {
        let mut flying = std::mem::take(&mut self.bolts);
        flying.retain_mut(|flight| {
            if !inputs.simulates(flight.id) {
                return true;
            }
            let (seat, bolt) = (shooter_of(flight.id), &mut flight.bolt);
            let (foe, is_stopped) =
                self.trace(seat, Circle::new(bolt.place, BOLT_RADIUS), bolt.stride, inputs);
            effects.extend(foe.map(|foe| Effect::Hit { by: seat, unit: foe as u8 }));
            foe.filter(|_| !inputs.is_predicting()).inspect(|foe| self.wound(*foe, 35, effects));
            (bolt.place, bolt.age) = (bolt.place + bolt.stride, bolt.age + 1);
            !is_stopped && bolt.age < BOLT_TICKS
        });
        self.bolts = flying;
    }
}
