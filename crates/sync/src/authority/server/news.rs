//! The effects since the last snapshot: each is encoded once, and sent to those who see what it is about.

use std::ops::Range;

use tickwire_wire::{Append, EncodeError, EntityId, NEWEST, Wire};

use super::stage::Stage;
use crate::Seat;

/// The most bytes of effects that one client is sent with one snapshot.
const MAX_LEN: usize = 16 << 10;

#[derive(Debug, Default)]
pub(super) struct News {
    /// Each with its tick and its subject.
    effects: Vec<(u64, Option<EntityId>, Range<usize>)>,
    bytes: Vec<u8>,
    /// The places of those that have a subject, in order of subject, and those subjects.
    about: Vec<(EntityId, usize)>,
    subjects: Vec<EntityId>,
    /// Which are for which seat, in order. With no seat, for everyone.
    routes: Vec<(Option<Seat>, usize)>,
    chosen: Vec<usize>,
    letter: Vec<u8>,
}

impl News {
    pub(super) fn add(
        &mut self,
        tick: u64,
        subject: Option<EntityId>,
        effect: &impl Wire,
    ) -> Result<(), EncodeError> {
        let start = self.bytes.len();
        effect.encode(NEWEST, &mut self.bytes)?;
        self.effects.push((tick, subject, start..self.bytes.len()));
        Ok(())
    }

    /// Gives the subjects that nobody can have seen, since they were never published.
    pub(super) fn route<E: Wire + Clone>(&mut self, stage: &Stage<E>) -> impl Iterator<Item = EntityId> {
        for (place, (_, subject, _)) in self.effects.iter().enumerate() {
            match subject.filter(|_| stage.has_sight()) {
                Some(subject) => self.about.push((subject, place)),
                None => self.routes.push((None, place)),
            }
        }
        self.about.sort_unstable();
        self.subjects.extend(self.about.iter().map(|(id, _)| id));
        self.subjects.dedup();
        stage.witnesses(&self.subjects, |seat, id| {
            let about =
                self.about[self.about.partition_point(|it| it.0 < id)..].iter().take_while(|it| it.0 == id);
            self.routes.extend(about.map(|(_, place)| (Some(seat), *place)));
        });
        self.routes.sort_unstable();
        self.routes.dedup();
        self.subjects.iter().copied().filter(|id| !stage.knows(*id))
    }

    /// A seat's effects as a letter of `tick` has them, with how many there are and how many did not fit. A spectator gets all.
    pub(super) fn letter(&mut self, seat: Option<Seat>, tick: u64) -> (&[u8], usize, usize) {
        let routed = |seat| {
            let from = self.routes[self.routes.partition_point(|it| it.0 < seat)..].iter();
            from.take_while(move |it| it.0 == seat).map(|(_, place)| *place)
        };
        self.chosen.clear();
        match seat {
            Some(_) => self.chosen.extend(routed(None).chain(routed(seat))),
            None => self.chosen.extend(0..self.effects.len()),
        }
        self.chosen.sort_unstable();
        self.letter.clear();
        let mut dropped = 0;
        for (own_tick, _, range) in self.chosen.iter().map(|place| &self.effects[*place]) {
            if self.letter.len() + range.len() > MAX_LEN {
                dropped += 1;
                continue;
            }
            self.letter.varint((range.len() as u64) << 1 | u64::from(*own_tick != tick));
            if *own_tick != tick {
                self.letter.varint(tick - own_tick);
            }
            self.letter.extend_from_slice(&self.bytes[range.clone()]);
        }
        (&self.letter, self.chosen.len(), dropped)
    }

    pub(super) fn clear(&mut self) {
        self.effects.clear();
        self.bytes.clear();
        self.about.clear();
        self.subjects.clear();
        self.routes.clear();
    }
}
