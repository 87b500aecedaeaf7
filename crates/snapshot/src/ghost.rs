use std::collections::VecDeque;

use tickwire_wire::{EntityId, Tick};

use crate::coding::Ages;
use crate::courier::Courier;
use crate::coverage::{Coverage, Span};
use crate::shared_messages::Likeness;

/// The most messages that wait for their receipts. Older ones are taken for lost.
const MAX_IN_FLIGHT: usize = 1 << 16;

/// An entity whose newest state the viewer has not confirmed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pending {
    pub(crate) id: EntityId,
    changed: Tick,
}

#[derive(Clone, Copy, Debug)]
struct InFlight {
    number: u64,
    tick: Tick,
    span: Span,
}

/// What one viewer is known to hold: all of the world but its pending entities. So its size, and the
/// work on it, follow what changes.
#[derive(Debug)]
pub(crate) struct Ghost {
    /// In order of id.
    pub(crate) pending: Vec<Pending>,
    /// Where the next message starts, so that a tight budget starves nothing.
    pub(crate) cursor: EntityId,
    in_flight: VecDeque<InFlight>,
    pub(crate) confirmed: Coverage,
    pub(crate) models: Courier,
}

impl Ghost {
    /// A viewer that holds none of `existing`, which is in order of id.
    pub(crate) fn new(existing: impl Iterator<Item = EntityId>, tick: Tick, models: Courier) -> Self {
        let pending = existing.map(|id| Pending { id, changed: tick }).collect();
        Self { pending, cursor: EntityId(0), in_flight: VecDeque::new(), confirmed: Coverage::new(), models }
    }

    /// The two newest ticks, no more than `horizon` back, at which the viewer is known to hold an entity.
    pub(crate) fn ages(&self, id: EntityId, now: Tick, horizon: u64) -> Option<Ages> {
        let age = |tick: Option<Tick>| Some(now.0 - tick?.0).filter(|age| (1..=horizon).contains(age));
        let [newer, older] = self.confirmed.get(id).map(age);
        Some(Ages { newer: newer? as u32, gap: (older.unwrap_or(newer?) - newer?) as u32 })
    }

    /// What it has in common with other viewers, if all its world was confirmed at the same ticks.
    pub(crate) fn likeness(&self, now: Tick, horizon: u64) -> Option<Likeness> {
        let ages = self
            .ages(EntityId(0), now, horizon)
            .filter(|_| self.confirmed.len() == 1 && self.cursor == EntityId(0))?;
        Some(Likeness::new(ages, self.models.slot(), &self.models.held))
    }

    /// Notes the entities, in order of id, that changed at `tick`. Receipts from before `floor` no longer count.
    pub(crate) fn on_commit(
        &mut self,
        changed: &[EntityId],
        tick: Tick,
        floor: Tick,
        scratch: &mut Vec<Pending>,
    ) {
        while self.in_flight.pop_front_if(|message| message.tick < floor).is_some() {}
        scratch.clear();
        let mut earlier = self.pending.iter().copied().peekable();
        for &id in changed {
            scratch.extend(std::iter::from_fn(|| earlier.next_if(|pending| pending.id < id)));
            earlier.next_if(|pending| pending.id == id);
            scratch.push(Pending { id, changed: tick });
        }
        scratch.extend(earlier);
        self.pending.clone_from(scratch);
    }

    pub(crate) fn on_sent(&mut self, number: u64, tick: Tick, span: Span) {
        if self.in_flight.len() == MAX_IN_FLIGHT {
            self.in_flight.pop_front();
        }
        self.in_flight.push_back(InFlight { number, tick, span });
    }

    /// A message lists all that is pending in its span, so its receipt makes the whole span exact at its tick.
    pub(crate) fn confirm(&mut self, number: u64) {
        let Ok(place) = self.in_flight.binary_search_by_key(&number, |message| message.number) else {
            return self.models.confirm(number);
        };
        let InFlight { tick, span, .. } = self.in_flight.remove(place).expect("it was just found");
        let start = self.pending.partition_point(|pending| pending.id < span.first);
        let end = self.pending.partition_point(|pending| pending.id <= span.last);
        self.pending.extract_if(start..end, |pending| pending.changed <= tick).for_each(drop);
        self.confirmed.raise(span, tick);
    }
}
