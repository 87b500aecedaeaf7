//! Dynamic bodies that touch make an island, which sleeps once all of it has been still for a while.

use tickwire_exact::{Fixed, Vec2};

use super::contacts::Contact;
use super::{Body, Kind, Physics};

/// In seconds.
const DROWSY: Fixed = Fixed::HALF;

impl Physics {
    fn wake(&mut self, index: u32) {
        if !std::mem::replace(&mut self.slots[index as usize].is_awake, true) {
            self.awake.push(index);
        }
    }

    /// Wakes it, and starts its rest anew.
    pub(super) fn stir(&mut self, index: u32) {
        self.slots[index as usize].rest = Fixed::ZERO;
        self.wake(index);
    }

    fn island(&mut self, mut index: u32) -> u32 {
        let islands = &mut self.scratch.islands;
        while islands[index as usize].0 != index {
            islands[index as usize].0 = islands[islands[index as usize].0 as usize].0;
            index = islands[index as usize].0;
        }
        index
    }

    /// Wakes each island that has a restless body, and puts the others to sleep.
    pub(super) fn settle(&mut self) {
        self.scratch.islands.resize(self.slots.len(), (0, false));
        for index in self.contacts.iter().flat_map(Contact::pair).chain(self.awake.iter().copied()) {
            let slot = &self.slots[index as usize];
            self.scratch.islands[index as usize] = (index, slot.is_awake && slot.rest < DROWSY);
        }
        let bond = |physics: &Self, nth: usize| {
            let (contact, is_dynamic) = (&physics.contacts[nth], |it: &u32| {
                physics.slots[*it as usize].body.as_ref().is_some_and(Body::is_dynamic)
            });
            Some(contact.pair()).filter(|pair| contact.pushes() && pair.iter().all(is_dynamic))
        };
        let mut has_sleepers = false;
        for nth in 0..self.contacts.len() {
            if let Some(pair) = bond(self, nth) {
                let [one, two] = pair.map(|index| self.island(index));
                self.scratch.islands[one.min(two) as usize].1 |=
                    self.scratch.islands[one.max(two) as usize].1;
                self.scratch.islands[one.max(two) as usize].0 = one.min(two);
                has_sleepers |= pair.iter().any(|index| !self.slots[*index as usize].is_awake);
            }
        }
        for nth in (0..self.contacts.len()).filter(|_| has_sleepers) {
            for index in bond(self, nth).into_iter().flatten() {
                let island = self.island(index);
                if self.scratch.islands[island as usize].1 {
                    self.wake(index);
                }
            }
        }
        let mut awake = std::mem::take(&mut self.awake);
        awake.retain(|&index| {
            let (island, slot) = (self.island(index), &mut self.slots[index as usize]);
            slot.is_awake = slot.body.as_ref().is_some_and(|body| match body.kind {
                Kind::Static => false,
                Kind::Kinematic => (body.velocity, body.spin) != (Vec2::ZERO, Fixed::ZERO),
                Kind::Dynamic => self.scratch.islands[island as usize].1,
            });
            if let Some(body) = slot.body.as_mut().filter(|_| !slot.is_awake) {
                (body.velocity, body.spin) = (Vec2::ZERO, Fixed::ZERO);
            }
            slot.is_awake
        });
        self.awake = awake;
    }
}
