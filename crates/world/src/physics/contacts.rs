//! Which bodies are close, and which of those touch.

use tickwire_exact::Vec2;
use tickwire_wire::Wire;

use super::manifold::{Point, manifold};
use super::{BodyId, Physics, PhysicsError};
use crate::collision::Key;

pub(super) const MAX_PAIRS: usize = 1 << 22;

/// Two bodies that are within 2 cm of each other, or a body that overlaps a sensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Touch {
    /// The lower id is first.
    pub bodies: [BodyId; 2],
    /// From the first to the second.
    pub normal: Vec2,
    /// Where they touch. For a sensor, `None`.
    pub point: Option<Vec2>,
}

/// What a step tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// They have come to touch.
    Met(Touch),
    /// They touch no more. Either may have been removed.
    Parted([BodyId; 2]),
}

/// A sensor's has no points.
#[derive(Wire, Clone, Copy, Debug, PartialEq)]
#[wire(crate = tickwire_wire)]
pub(super) struct Contact {
    bodies: [BodyId; 2],
    pub(super) normal: Vec2,
    pub(super) points: [Option<Point>; 2],
}

impl Contact {
    pub(super) fn pair(&self) -> [u32; 2] {
        self.bodies.map(|id| id.index() as u32)
    }

    pub(super) const fn pushes(&self) -> bool {
        self.points[0].is_some() || self.points[1].is_some()
    }

    fn touch(&self) -> Touch {
        Touch {
            bodies: self.bodies,
            normal: self.normal,
            point: self.points[0].or(self.points[1]).map(|point| point.place),
        }
    }
}

impl Physics {
    /// What the last step told. A copy of a world has none.
    pub fn events(&self) -> &[Event] {
        &self.scratch.events
    }

    /// All that touched as the last step began, in order of id.
    pub fn touches(&self) -> impl Iterator<Item = Touch> {
        self.contacts.iter().map(Contact::touch)
    }

    pub(super) fn find_pairs(&mut self) -> Result<(), PhysicsError> {
        let known = self.pairs.len();
        self.strayed.sort_unstable();
        self.strayed.dedup();
        for &index in &self.strayed {
            let (Some(body), Some(bounds)) =
                (&self.slots[index as usize].body, self.space.tree.bounds(index as usize))
            else {
                continue;
            };
            self.space.tree.overlapping(bounds, |other| {
                let pair = [index.min(other as u32), index.max(other as u32)];
                // Of two that have both strayed, the first finds the second.
                let is_ours = other as u32 > index || self.strayed.binary_search(&(other as u32)).is_err();
                if is_ours
                    && self.slots[other].body.as_ref().is_some_and(|it| it.meets(body))
                    && self.pairs[..known].binary_search(&pair).is_err()
                {
                    self.pairs.push(pair);
                }
            });
            if self.pairs.len() > MAX_PAIRS {
                // The next try starts afresh, so that the pairs of bodies which are removed meanwhile do not count.
                self.pairs.clear();
                self.pairs.extend(self.contacts.iter().map(Contact::pair));
                self.strayed.clear();
                self.strayed.extend(0..self.slots.len() as u32);
                return Err(PhysicsError::TooManyPairs);
            }
        }
        self.strayed.clear();
        if self.pairs.len() > known {
            self.pairs.sort_unstable_by_key(|[first, second]| u64::from(*first) << 32 | u64::from(*second));
        }
        Ok(())
    }

    pub(super) fn find_contacts(&mut self) {
        let (mut pairs, before) = (std::mem::take(&mut self.pairs), std::mem::take(&mut self.contacts));
        let (mut contacts, mut earlier) =
            (std::mem::take(&mut self.scratch.contacts), before.iter().peekable());
        contacts.clear();
        self.scratch.events.clear();
        pairs.retain(|&pair| {
            let old = earlier.next_if(|contact| contact.pair() == pair);
            if !pair.iter().any(|index| self.slots[*index as usize].is_awake) {
                contacts.extend(old);
                return true;
            }
            let [first, second] = pair.map(|index| self.space.tree.bounds(index as usize));
            let is_close = first.zip(second).is_some_and(|(first, second)| first.overlaps(second));
            let new = if is_close { self.contact(pair) } else { None };
            contacts.extend(self.renew(pair, old, new));
            is_close
        });
        (self.pairs, self.contacts, self.scratch.contacts) = (pairs, contacts, before);
    }

    #[inline]
    fn contact(&self, pair: [u32; 2]) -> Option<Contact> {
        let bodies = pair.map(|index| self.id(index));
        let (one, two, first, second) = (
            self.get(bodies[0])?,
            self.get(bodies[1])?,
            self.space.get(bodies[0])?,
            self.space.get(bodies[1])?,
        );
        let (normal, points) = match one.is_sensor || two.is_sensor {
            _ if !one.meets(two) => return None,
            true => (first.overlaps(second).then(|| first.gap(second).normal)?, [None; 2]),
            false => manifold(first, second)?,
        };
        Some(Contact { bodies, normal, points })
    }

    /// Tells what has changed, wakes those whom it may move, and carries the impulses over.
    #[inline]
    fn renew(&mut self, pair: [u32; 2], old: Option<&Contact>, mut new: Option<Contact>) -> Option<Contact> {
        let kind = |contact: &Contact| (contact.bodies, contact.pushes());
        let has_changed = old.map(kind) != new.as_ref().map(kind);
        if has_changed {
            self.scratch.events.extend(old.map(|old| Event::Parted(old.bodies)));
            self.scratch.events.extend(new.as_ref().map(|new| Event::Met(new.touch())));
        } else if let (Some(old), Some(new)) = (old, &mut new) {
            for point in new.points.iter_mut().flatten() {
                point.impulses = old
                    .points
                    .iter()
                    .flatten()
                    .find(|it| it.name == point.name)
                    .map_or([0; 2], |it| it.impulses);
            }
        }
        if old.is_some_and(Contact::pushes) || new.as_ref().is_some_and(Contact::pushes) {
            let is_dynamic = pair
                .map(|index| self.slots[index as usize].body.as_ref().is_some_and(|body| body.is_dynamic()));
            for (own, other) in [(0, 1), (1, 0)] {
                if is_dynamic[own]
                    && (has_changed || !is_dynamic[other] && self.slots[pair[other] as usize].is_awake)
                {
                    self.stir(pair[own]);
                }
            }
        }
        new
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::collision::Circle;
    use crate::physics::{Body, Kind, Settings};

    /// It only finds the pairs, since a whole step with so many would take a gigabyte.
    #[test]
    fn a_step_is_refused_past_4_194_304_close_pairs_until_a_body_is_removed() {
        let mut physics = Physics::new(Settings::default()).unwrap();
        let heap = |physics: &mut Physics, x: i32, count| {
            let ball = Body::new(Kind::Dynamic, Circle::new(Vec2::new(x.into(), 0.into()), 1.into()));
            (0..count).map(|_| physics.insert(ball).unwrap()).last().unwrap()
        };
        for (x, count) in [(0, 2896), (100, 68), (200, 12)] {
            heap(&mut physics, x, count);
        }
        let last = heap(&mut physics, 300, 2);
        assert_eq!(physics.step().err(), Some(PhysicsError::TooManyPairs));
        physics.remove(last);
        assert_eq!((physics.find_pairs(), physics.pairs.len()), (Ok(()), 4_194_304));
    }
}
