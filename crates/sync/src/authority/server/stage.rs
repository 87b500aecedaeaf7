//! Keeps a publisher in step with what the game lists: states, owners and loans.

use std::collections::VecDeque;

use tickwire_snapshot::{Publisher, View, ViewerId};
use tickwire_wire::{EntityId, Tick, TickRate, Wire};

use super::lookout::Lookout;
use super::{ServerError, ServerOptions};
use crate::Seat;
use crate::authority::listing::{Listing, list};
use crate::authority::{Replicated, STALE};

/// What the stage needs to know of a seat.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Chair {
    pub(super) viewer: Option<ViewerId>,
    pub(super) is_playing: bool,
    /// The moment that its input was aimed at.
    pub(super) view: f64,
    /// The last tick at which one of its entities gave it a place to see from.
    pub(super) placed_at: Option<Tick>,
}

/// A listing whose owner and borrower are there.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Listed {
    pub(super) id: EntityId,
    pub(super) listing: Listing,
    pub(super) owner: Option<(Seat, ViewerId)>,
    borrower: Option<(Seat, ViewerId)>,
    /// How many players have it in sight. With none it is not encoded, so cost follows what is seen.
    pub(super) watchers: u32,
    /// The last tick at which it was left out for that.
    skipped_at: Option<Tick>,
}

pub(super) fn place_of(all: &[Listed], id: EntityId) -> Option<usize> {
    all.binary_search_by_key(&id, |listed| listed.id).ok()
}

#[derive(Debug)]
pub(super) struct Stage<E> {
    pub(super) publisher: Publisher<E>,
    pub(super) chairs: Vec<Chair>,
    lookout: Option<Lookout>,
    spectators: usize,
    /// In order of id: now, the time before, and those that were then and are no more.
    listed: Vec<Listed>,
    before: Vec<Listed>,
    gone: Vec<Listed>,
    /// The recent ticks that were sent, between which clients interpolate.
    sent: VecDeque<Tick>,
    kept_ticks: u64,
    /// Each loan that the last publishing began or ended.
    pub(super) loans: Vec<(Seat, EntityId, bool)>,
}

impl<E: Wire + Clone> Stage<E> {
    pub(super) fn new(rate: TickRate, seats: usize, options: &ServerOptions) -> Result<Self, ServerError> {
        Ok(Self {
            publisher: Publisher::new(rate)?.starting_at(options.first_tick).tell_idle_ticks(),
            chairs: vec![Chair::default(); seats],
            lookout: options.sight.clone().map(Lookout::new).transpose()?,
            spectators: 0,
            listed: Vec::new(),
            before: Vec::new(),
            gone: Vec::new(),
            sent: VecDeque::new(),
            kept_ticks: rate.ticks_in(STALE),
            loans: Vec::new(),
        })
    }

    pub(super) fn add_viewer(&mut self, seat: Option<(Seat, u8)>) -> ViewerId {
        let viewer = self.publisher.add_viewer(if seat.is_some() && self.has_sight() {
            View::Shown
        } else {
            View::All
        });
        self.spectators += usize::from(seat.is_none());
        if let Some((seat, team)) = seat {
            self.publisher.join_team(viewer, Some(team.into()));
            self.chairs[seat.index()].viewer = Some(viewer);
            self.lookout.iter_mut().for_each(|lookout| lookout.add_viewer(seat));
        }
        viewer
    }

    pub(super) fn remove_viewer(&mut self, viewer: ViewerId, seat: Option<Seat>) {
        self.publisher.remove_viewer(viewer);
        self.spectators -= usize::from(seat.is_none());
        if let Some(seat) = seat {
            self.chairs[seat.index()] = Chair::default();
            self.lookout.iter_mut().for_each(|lookout| lookout.remove_viewer(seat, &mut self.listed));
        }
    }

    /// Commits the world as it is after `tick`. An entity that is at fault stays as it was, and the rest go on.
    pub(super) fn publish<G: Replicated<Entity = E>>(
        &mut self,
        world: &G,
        tick: Tick,
    ) -> Result<(), ServerError> {
        let mut result = self.list(world, tick).and(self.compare(tick));
        if let Some(lookout) = &mut self.lookout {
            lookout.look(world, (&mut self.listed, &self.gone), &mut self.publisher, &self.chairs);
            // What was left out, and has now come into someone's sight.
            let mut woken = Vec::new();
            for listed in self.listed.iter_mut().filter(|it| it.watchers > 0 && it.skipped_at == Some(tick)) {
                listed.skipped_at = Some(tick.back(1));
                woken.push(listed.id);
            }
            if !woken.is_empty() {
                list(world, |id, entity, _| {
                    if let Some(Err(error)) =
                        woken.binary_search(&id).ok().map(|_| self.publisher.set(id, entity))
                    {
                        result = Err(ServerError::Entity(id, error));
                    }
                });
            }
        }
        self.sent.push_back(self.publisher.commit());
        while self.sent.get(1).is_some_and(|second| *second < tick.back(self.kept_ticks)) {
            self.sent.pop_front();
        }
        result
    }

    fn list<G: Replicated<Entity = E>>(&mut self, world: &G, tick: Tick) -> Result<(), ServerError> {
        std::mem::swap(&mut self.listed, &mut self.before);
        self.listed.clear();
        let (may_skip, mut next, mut result) = (self.has_sight() && self.spectators == 0, 0, Ok(()));
        let chair = |seat: Option<Seat>| Some((seat?, self.chairs.get(seat?.index())?));
        let viewer = |(seat, chair): (Seat, &Chair)| Some((seat, chair.viewer?));
        list(world, |id, entity, listing| {
            // Games mostly list their entities in order.
            let is_next = self.before.get(next).is_some_and(|old| old.id == id);
            let old = is_next
                .then_some(next)
                .or_else(|| place_of(&self.before, id))
                .inspect(|place| next = place + 1);
            let Listed { watchers, mut skipped_at, .. } =
                old.map(|place| self.before[place]).unwrap_or_default();
            let owner = chair(listing.owner).and_then(viewer);
            let borrower = chair(listing.borrower).filter(|(_, chair)| chair.is_playing).and_then(viewer);
            if may_skip && old.is_some() && watchers == 0 && owner.or(borrower).is_none() {
                skipped_at = Some(tick);
            } else if let Err(error) = self.publisher.set(id, entity) {
                result = Err(ServerError::Entity(id, error));
                if old.is_none() {
                    return;
                }
            }
            self.listed.push(Listed { id, listing, owner, borrower, watchers, skipped_at });
        });
        self.listed.sort_unstable_by_key(|listed| listed.id);
        self.listed.dedup_by(|second, first| {
            (second.id == first.id).then(|| result = Err(ServerError::Twice(first.id))).is_some()
        });
        result
    }

    /// Acts on each difference between the last two listings.
    fn compare(&mut self, tick: Tick) -> Result<(), ServerError> {
        let (mut olds, mut result, nothing) = (self.before.iter().peekable(), Ok(()), Listed::default());
        self.loans.clear();
        self.gone.clear();
        for new @ &Listed { id, listing, owner, borrower, .. } in &self.listed {
            self.gone.extend(std::iter::from_fn(|| olds.next_if(|old| old.id < id)));
            let old = olds.next_if(|old| old.id == id);
            if let Some(Err(error)) = self
                .lookout
                .as_mut()
                .map(|it| it.change((old, new), &mut self.publisher, &mut self.chairs, tick))
            {
                result = Err(error.into());
            }
            let old = old.unwrap_or(&nothing);
            // These fail only for an entity that the publisher lacks, and it has all that are listed.
            if (owner, listing.team, listing.priority) != (old.owner, old.listing.team, old.listing.priority)
            {
                _ = self.publisher.set_owner(id, owner.map(|(_, viewer)| viewer));
                _ = self.publisher.set_team(id, listing.team.map(u32::from));
                _ = self.publisher.set_priority(id, listing.priority);
            }
            if borrower != old.borrower {
                let changes = [(old.borrower, false), (borrower, true)].into_iter();
                self.loans.extend(changes.filter_map(|(who, is_lent)| Some((who?.0, id, is_lent))));
            }
        }
        self.gone.extend(olds);
        for old in &self.gone {
            self.publisher.remove(old.id);
            self.loans.extend(old.borrower.map(|(seat, _)| (seat, old.id, false)));
        }
        result
    }

    pub(super) const fn has_sight(&self) -> bool {
        self.lookout.is_some()
    }

    /// Whether it is listed, or was until now.
    pub(super) fn knows(&self, id: EntityId) -> bool {
        place_of(&self.listed, id).or_else(|| place_of(&self.gone, id)).is_some()
    }

    pub(super) fn witnesses(&self, ids: &[EntityId], tell: impl FnMut(Seat, EntityId)) {
        if let Some(lookout) = self.lookout.as_ref().filter(|_| !ids.is_empty()) {
            lookout.witnesses(ids, &self.listed, self.chairs.len(), tell);
        }
    }

    /// An entity as a client draws it at this moment: rounded as it was sent, and between the same two ticks.
    pub(super) fn seen(&self, id: EntityId, moment: f64) -> Option<E> {
        let later = self.sent.partition_point(|tick| tick.0 as f64 <= moment);
        let skipped_at = self.listed[place_of(&self.listed, id)?].skipped_at;
        let from = *self.sent.get(later.saturating_sub(1)).filter(|from| skipped_at < Some(**from))?;
        let mut entity = self.publisher.state_at(id, from)?;
        if let Some(to) = self.sent.get(later).filter(|_| moment > from.0 as f64) {
            let share = (moment - from.0 as f64) / (to.0 - from.0) as f64;
            entity.blend(&entity.clone(), &self.publisher.state_at(id, *to)?, share);
        }
        Some(entity)
    }
}
