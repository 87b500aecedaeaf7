//! The end of a step: each body goes its way, and one that is fast stops at the first thing that it would have passed through.

use tickwire_exact::{Fixed, Vec2};

use super::{Body, Physics};
use crate::collision::{Circle, Convex};

/// A body whose every point is slower than this is still.
const STILL: Fixed = Fixed::ratio(1, 20);
/// A sweep lets it sink so far, so that it does not catch on the seams of a floor that it rests on.
const SINK: Fixed = Fixed::ratio(1, 100);

impl Physics {
    pub(super) fn travel(&mut self) {
        let (tick, awake) = (self.settings.tick, std::mem::take(&mut self.awake));
        let (substep, mut longest) = (tick / i32::from(self.settings.substeps), Fixed::ZERO);
        self.scratch.ways.resize(self.slots.len(), Vec2::ZERO);
        for &index in &awake {
            let ((way, angle), slot) = (self.scratch.solver.take_way(index), &mut self.slots[index as usize]);
            let (way, angle, Some(body)) = (way * substep, angle * substep, &mut slot.body) else { continue };
            let size = |vector: Vec2| vector.x.abs().max(vector.y.abs());
            // Being pushed out of an overlap leaves no velocity, and counts too.
            let is_still = size(body.velocity) + body.spin.abs() * body.reach < STILL
                && size(way) + angle.abs() * body.reach < STILL * tick * 2;
            slot.rest = if is_still && body.may_sleep { slot.rest + tick } else { Fixed::ZERO };
            (body.angle, self.scratch.ways[index as usize]) = (body.angle + angle, way);
            longest = longest.max(if body.is_bullet { Fixed::ZERO } else { size(way) });
        }
        self.find_sunk();
        // Bullets go last, since they meet the others.
        for are_bullets in [false, true] {
            for &index in &awake {
                let (way, Some(body)) = (self.scratch.ways[index as usize], &self.slots[index as usize].body)
                else {
                    continue;
                };
                let is_fast = body.is_bullet
                    || (way.x.abs() + way.y.abs()) * 2 > body.girth
                    || self.scratch.sunk.binary_search(&index).is_ok();
                if body.is_bullet == are_bullets && is_fast && body.is_dynamic() && !body.is_sensor {
                    // What it is carried along by must not take it through a wall.
                    let way = self.clipped(index, body, way, Some(longest));
                    self.scratch.ways[index as usize] = self.clipped(index, body, way, None);
                }
            }
        }
        for &index in &awake {
            let way = std::mem::take(&mut self.scratch.ways[index as usize]);
            self.slots[index as usize].body.iter_mut().for_each(|body| body.place += way);
            self.place(index, false);
        }
        self.awake = awake;
    }

    /// One that is deep in a wall can be squeezed through it, however slowly.
    fn find_sunk(&mut self) {
        self.scratch.sunk.clear();
        for contact in &self.contacts {
            let depth =
                -contact.points.iter().flatten().fold(Fixed::ZERO, |least, point| least.min(point.gap));
            let is_sunk = |index: &u32| {
                self.slots[*index as usize].body.as_ref().is_some_and(|body| depth * 4 > body.girth)
            };
            self.scratch.sunk.extend(contact.pair().into_iter().filter(is_sunk));
        }
        self.scratch.sunk.sort_unstable();
    }

    /// A body's way, as far as the first that it hits of those which stand still. Or, given the longest way of any, of those which move.
    fn clipped(&self, index: u32, body: &Body, way: Vec2, longest: Option<Fixed>) -> Vec2 {
        let Some(&(mut shape)) = self.space.get(self.id(index)) else { return way };
        let (bounds, mut first) = (shape.bounds().grown(longest.unwrap_or_default()), None);
        let core = Convex::from(Circle::new(body.place, body.girth / 4));
        shape.radius -= SINK.min(body.girth / 2);
        self.space.tree.along(&bounds, way, |slot| {
            let (carried, other) = (self.scratch.ways[slot], self.slots[slot].body.as_ref());
            let stops = |other: &Body| {
                !other.is_sensor
                    && other.meets(body)
                    && (!other.is_dynamic() || body.is_bullet && !other.is_bullet)
            };
            let target = self
                .space
                .get(self.id(slot as u32))
                .filter(|_| other.is_some_and(stops) && (carried != Vec2::ZERO) == longest.is_some());
            // Where they overlap already the solver parts them, and only its middle must not get across.
            let hit = target.and_then(|target| {
                target.hit_by(if target.overlaps(&shape) { &core } else { &shape }, way - carried)
            });
            first = first.into_iter().chain(hit.map(|hit| (hit.share, slot))).min();
            Fixed::ONE
        });
        first.map_or(way, |(share, slot)| self.scratch.ways[slot].lerp(way, share))
    }
}
