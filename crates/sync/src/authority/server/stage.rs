//! Keeps a publisher in step with what the game lists: states, owners, loans, and who sees what.

use std::collections::VecDeque;

use tickwire_interest::{Change, Interest, Place};
use tickwire_snapshot::{Priority, Publisher, View, ViewerId};
use tickwire_wire::{EntityId, Tick, TickRate, Wire};

use super::{ServerError, ServerOptions};
use crate::authority::listing::{Listing, list};
use crate::authority::{Replicated, STALE};
use crate::{HeaderError, Seat};

/// What the stage needs to know of a seat.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Chair {
    pub(super) viewer: Option<ViewerId>,
    pub(super) is_playing: bool,
    /// The moment that its input was aimed at.
    pub(super) view: f64,
    /// The last tick at which one of its entities gave it a place to see from.
    placed_at: Option<Tick>,
}

/// A listing whose owner and borrower are there.
#[derive(Clone, Copy, Debug, Default)]
struct Listed {
    id: EntityId,
    listing: Listing,
    owner: Option<(Seat, ViewerId)>,
    borrower: Option<(Seat, ViewerId)>,
}

fn find(all: &[Listed], id: EntityId) -> Option<&Listed> {
    all.binary_search_by_key(&id, |listed| listed.id).ok().map(|place| &all[place])
}

#[derive(Debug)]
pub(super) struct Stage<E> {
    pub(super) publisher: Publisher<E>,
    pub(super) chairs: Vec<Chair>,
    sight: Option<(Interest<Seat>, Vec<Priority>)>,
    /// In order of id: now, and the time before.
    listed: Vec<Listed>,
    before: Vec<Listed>,
    /// The recent ticks that were sent, between which clients interpolate.
    sent: VecDeque<Tick>,
    kept_ticks: u64,
    /// What the last publishing has changed: each loan that began or ended, and what left a player's sight.
    pub(super) loans: Vec<(Seat, EntityId, bool)>,
    left: Vec<(Seat, EntityId)>,
}

impl<E: Wire + Clone> Stage<E> {
    pub(super) fn new(rate: TickRate, seats: usize, options: &ServerOptions) -> Result<Self, ServerError> {
        let sight = match options.sight.clone() {
            Some(sight) if sight.priorities.len() != sight.interest.layers.len() => {
                return Err(HeaderError::new("a sight needs one priority for each layer").into());
            }
            Some(sight) => Some((Interest::new(sight.interest)?, sight.priorities)),
            None => None,
        };
        let (publisher, chairs) =
            (Publisher::new(rate)?.starting_at(options.first_tick), vec![Chair::default(); seats]);
        let (listed, before, sent, loans, left) = Default::default();
        Ok(Self {
            publisher,
            chairs,
            sight,
            listed,
            before,
            sent,
            kept_ticks: rate.ticks_in(STALE),
            loans,
            left,
        })
    }

    pub(super) fn add_viewer(&mut self, seat: Option<(Seat, u8)>) -> ViewerId {
        let viewer = self.publisher.add_viewer(if seat.is_some() && self.sight.is_some() {
            View::Shown
        } else {
            View::All
        });
        if let Some((seat, team)) = seat {
            self.publisher.join_team(viewer, Some(team.into()));
            self.chairs[seat.index()].viewer = Some(viewer);
            self.sight.iter_mut().for_each(|(interest, _)| _ = interest.set_viewer(seat, Place::default()));
        }
        viewer
    }

    pub(super) fn remove_viewer(&mut self, viewer: ViewerId, seat: Option<Seat>) {
        self.publisher.remove_viewer(viewer);
        if let Some(seat) = seat {
            self.chairs[seat.index()] = Chair::default();
            self.sight.iter_mut().for_each(|(interest, _)| interest.remove_viewer(seat));
        }
    }

    /// Commits the world as it is after `tick`. An entity that is at fault stays as it was, and the rest go on.
    pub(super) fn publish<G: Replicated<Entity = E>>(
        &mut self,
        world: &G,
        tick: Tick,
    ) -> Result<(), ServerError> {
        let (mut before, mut listed, mut result) =
            (std::mem::take(&mut self.listed), std::mem::take(&mut self.before), Ok(()));
        let chair = |seat: Option<Seat>| Some((seat?, self.chairs.get(seat?.index())?));
        let viewer = |(seat, chair): (Seat, &Chair)| Some((seat, chair.viewer?));
        listed.clear();
        list(world, |id, entity, listing| {
            if let Err(error) = self.publisher.set(id, entity) {
                result = Err(ServerError::Entity(id, error));
                if find(&before, id).is_none() {
                    return;
                }
            }
            let borrower = chair(listing.borrower).filter(|(_, chair)| chair.is_playing).and_then(viewer);
            listed.push(Listed { id, listing, owner: chair(listing.owner).and_then(viewer), borrower });
        });
        listed.sort_unstable_by_key(|listed| listed.id);
        listed.dedup_by(|second, first| {
            (second.id == first.id).then(|| result = Err(ServerError::Twice(first.id))).is_some()
        });

        self.loans.clear();
        let mut olds = before.drain(..).peekable();
        let mut gone = Vec::new();
        for new in &listed {
            gone.extend(std::iter::from_fn(|| olds.next_if(|old| old.id < new.id)));
            result = result.and(self.change(olds.next_if(|old| old.id == new.id), new, tick));
        }
        gone.extend(olds);
        for old in &gone {
            self.publisher.remove(old.id);
            self.sight.iter_mut().for_each(|(interest, _)| interest.remove(old.id));
            self.loans.extend(old.borrower.map(|(seat, _)| (seat, old.id, false)));
        }
        (self.listed, self.before) = (listed, before);
        self.look(world);
        self.left.extend(gone.iter().filter_map(|old| Some((old.owner?.0, old.id))));
        self.sent.push_back(self.publisher.commit());
        while self.sent.get(1).is_some_and(|second| *second < tick.back(self.kept_ticks)) {
            self.sent.pop_front();
        }
        result
    }

    fn change(&mut self, old: Option<Listed>, new: &Listed, tick: Tick) -> Result<(), ServerError> {
        let (Listed { id, listing, owner, borrower }, is_new, old) =
            (*new, old.is_none(), old.unwrap_or_default());
        // The calls of the publisher fail only for an entity that it lacks, and this one has been set.
        if (owner, listing.team, listing.priority) != (old.owner, old.listing.team, old.listing.priority) {
            _ = self.publisher.set_owner(id, owner.map(|(_, viewer)| viewer));
            _ = self.publisher.set_team(id, listing.team.map(u32::from));
            _ = self.publisher.set_priority(id, listing.priority);
        }
        if borrower != old.borrower {
            let changes = [(old.borrower, false), (borrower, true)].into_iter();
            self.loans.extend(changes.filter_map(|(who, is_lent)| Some((who?.0, id, is_lent))));
        }
        let Some((interest, priorities)) = &mut self.sight else { return Ok(()) };
        if owner != old.owner {
            if let Some((seat, viewer)) = old.owner {
                _ = match interest.seen_by(seat).find(|(seen, _)| *seen == id) {
                    Some((_, layer)) => self.publisher.show(viewer, id, priorities[layer]),
                    None => self.publisher.hide(viewer, id),
                };
            }
            owner.inspect(|(_, viewer)| _ = self.publisher.show(*viewer, id, listing.priority));
        }
        if is_new || listing.place != old.listing.place {
            interest.set(id, listing.place.unwrap_or_default())?;
            if listing.place.is_none() != (!is_new && old.listing.place.is_none()) {
                interest.set_always_in_range(id, listing.place.is_none())?;
            }
        }
        if let Some(((seat, _), place)) = owner.zip(listing.place)
            && self.chairs[seat.index()].placed_at.replace(tick) != Some(tick)
        {
            interest.set_viewer(seat, place)?;
        }
        Ok(())
    }

    fn look<G: Replicated>(&mut self, world: &G) {
        self.left.clear();
        let Some((interest, priorities)) = &mut self.sight else { return };
        interest.update(
            |seat, id| world.may_see(seat, id),
            |seat, id, change| {
                self.left.extend((change == Change::Leave).then_some((seat, id)));
                let (Some(viewer), Some(listed)) = (self.chairs[seat.index()].viewer, find(&self.listed, id))
                else {
                    return;
                };
                _ = match change {
                    _ if listed.owner == Some((seat, viewer)) => Ok(()),
                    Change::Leave => self.publisher.hide(viewer, id),
                    _ if listed.listing.place.is_none() => {
                        self.publisher.show(viewer, id, listed.listing.priority)
                    }
                    Change::Enter(layer) | Change::Layer(layer) => {
                        self.publisher.show(viewer, id, priorities[layer])
                    }
                };
            },
        );
    }

    pub(super) const fn has_sight(&self) -> bool {
        self.sight.is_some()
    }

    /// Tells who sees each of these entities, which are in order, or saw it until now. Some may be told twice.
    pub(super) fn witnesses(&self, ids: &[EntityId], mut tell: impl FnMut(Seat, EntityId)) {
        let Some((interest, _)) = self.sight.as_ref().filter(|_| !ids.is_empty()) else { return };
        let seen = Seat::all(self.chairs.len())
            .flat_map(|seat| interest.seen_by(seat).map(move |(id, _)| (seat, id)));
        let own = ids.iter().filter_map(|id| Some((find(&self.listed, *id)?.owner?.0, *id)));
        let all = seen.chain(self.left.iter().copied()).filter(|(_, id)| ids.binary_search(id).is_ok());
        all.chain(own).for_each(|(seat, id)| tell(seat, id));
    }

    /// An entity as a client draws it at this moment: rounded as it was sent, and between the same two ticks.
    pub(super) fn seen(&self, id: EntityId, moment: f64) -> Option<E> {
        let later = self.sent.partition_point(|tick| tick.0 as f64 <= moment);
        let from = *self.sent.get(later.saturating_sub(1))?;
        let mut entity = self.publisher.state_at(id, from)?;
        if let Some(to) = self.sent.get(later).filter(|_| moment > from.0 as f64) {
            let share = (moment - from.0 as f64) / (to.0 - from.0) as f64;
            entity.blend(&entity.clone(), &self.publisher.state_at(id, *to)?, share);
        }
        Some(entity)
    }
}
