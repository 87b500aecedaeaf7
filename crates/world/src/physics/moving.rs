//! The end of a step: each body goes its way, and one that is fast stops at the first thing that it would have passed through.

use tickwire_exact::{Fixed, Vec2};

use super::{Body, Kind, Physics};
use crate::collision::{Circle, Convex, Rect};

/// A body whose every point is slower than this is still.
const STILL: Fixed = Fixed::ratio(1, 20);
/// A sweep lets it sink so far, so that it does not catch on the seams of a floor that it rests on.
const SINK: Fixed = Fixed::ratio(1, 100);

impl Physics {
    pub(super) fn travel(&mut self) {
        let (tick, awake) = (self.settings.tick, std::mem::take(&mut self.awake));
        let substep = tick / i32::from(self.settings.substeps);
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
        }
        self.find_sunk();
        // Bullets go last, since they also meet the other dynamic bodies.
        for are_bullets in [false, true] {
            if awake.iter().any(|index| self.is_swept(*index, are_bullets)) {
                awake.iter().for_each(|index| self.stretch_leaf(*index, are_bullets));
                for &index in &awake {
                    if self.is_swept(index, are_bullets) {
                        self.scratch.ways[index as usize] = self.clipped(index);
                    }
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

    fn is_swept(&self, index: u32, as_bullet: bool) -> bool {
        let (way, body) = (self.scratch.ways[index as usize], self.slots[index as usize].body.as_ref());
        let is_fast = |body: &Body| {
            (way.x.abs() + way.y.abs()) * 2 > body.girth || self.scratch.sunk.binary_search(&index).is_ok()
        };
        body.is_some_and(|body| {
            body.is_dynamic()
                && !body.is_sensor
                && body.is_bullet == as_bullet
                && (as_bullet || is_fast(body))
        })
    }

    /// Has the leaf of a body that can be hit cover all of its way, so that a sweep finds it.
    fn stretch_leaf(&mut self, index: u32, for_bullets: bool) {
        let (way, body) = (self.scratch.ways[index as usize], self.slots[index as usize].body.as_ref());
        let is_target =
            body.is_some_and(|body| body.kind == Kind::Kinematic || for_bullets && !body.is_bullet);
        if let Some(bounds) = self.space.get(self.id(index)).filter(|_| is_target).map(Convex::bounds)
            && self
                .space
                .tree
                .set(index as usize, bounds.joined(&Rect::new(bounds.min + way, bounds.max + way)))
        {
            self.strayed.push(index);
        }
    }

    /// A body's way as far as what it hits first, and then along with that until a wall stops it.
    fn clipped(&self, index: u32) -> Vec2 {
        let way = self.scratch.ways[index as usize];
        let Some((share, slot)) = self.first_hit(index, Vec2::ZERO, way, true) else { return way };
        let (gone, carried) = (way * share, self.scratch.ways[slot] * (Fixed::ONE - share));
        gone + self.first_hit(index, gone, carried, false).map_or(carried, |(share, _)| carried * share)
    }

    /// When it hits, and the slot of what.
    fn first_hit(&self, index: u32, gone: Vec2, way: Vec2, meets_movers: bool) -> Option<(Fixed, usize)> {
        let body = self.slots[index as usize].body.as_ref().filter(|_| way != Vec2::ZERO || meets_movers)?;
        let (mut shape, mut first) = (self.space.get(self.id(index))?.moved(gone), None);
        let (bounds, core) = (shape.bounds(), Convex::from(Circle::new(body.place + gone, body.girth / 4)));
        shape.radius -= SINK.min(body.girth / 2);
        let stops = |other: &Body| {
            !other.is_sensor
                && other.meets(body)
                && (!other.is_dynamic() || body.is_bullet && !other.is_bullet)
        };
        self.space.tree.along(&bounds, way, |slot| {
            let carried = self.scratch.ways[slot];
            let is_met =
                self.slots[slot].body.as_ref().is_some_and(stops) && (meets_movers || carried == Vec2::ZERO);
            let target = self.space.get(self.id(slot as u32)).filter(|_| is_met);
            // Where they overlap already the solver parts them, and only its middle must not get across.
            let hit = target
                .and_then(|it| it.hit_by(if it.overlaps(&shape) { &core } else { &shape }, way - carried));
            first = first.into_iter().chain(hit.map(|hit| (hit.share, slot))).min();
            first.map_or(Fixed::ONE, |(share, _)| share)
        });
        first
    }
}
