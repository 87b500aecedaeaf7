//! Shows and hides entities as they come into each player's sight and leave it.

use tickwire_interest::{Change, Interest, InterestError, Place};
use tickwire_snapshot::{Priority, Publisher};
use tickwire_wire::{EntityId, Tick};

use super::stage::{Chair, Listed, place_of};
use super::{ServerError, Sight};
use crate::authority::Replicated;
use crate::{HeaderError, Seat};

#[derive(Debug)]
pub(super) struct Lookout {
    interest: Interest<Seat>,
    priorities: Vec<Priority>,
    /// Who saw each entity that the last look found removed.
    mourners: Vec<(Seat, EntityId)>,
    /// The entities, in order, that now matter more or less to those who see them already.
    restated: Vec<EntityId>,
    changes: Vec<(Seat, EntityId, Change)>,
}

/// An entity with no place is in no layer, so its own priority counts.
fn fixed_priority(Listed { listing, .. }: &Listed) -> Option<Priority> {
    listing.place.is_none().then_some(listing.priority)
}

// The calls of the publisher fail only for an entity that it lacks, and it has all that are listed.
impl Lookout {
    pub(super) fn new(Sight { interest, priorities }: Sight) -> Result<Self, ServerError> {
        if priorities.len() != interest.layers.len() {
            return Err(HeaderError::new("a sight needs one priority for each layer").into());
        }
        let (mourners, restated, changes) = Default::default();
        Ok(Self { interest: Interest::new(interest)?, priorities, mourners, restated, changes })
    }

    pub(super) fn add_viewer(&mut self, seat: Seat) {
        self.interest.set_viewer(seat, Place::default()).expect("the place is valid, and seats are few");
    }

    pub(super) fn remove_viewer(&mut self, seat: Seat, listed: &mut [Listed]) {
        for (id, _) in self.interest.seen_by(seat) {
            place_of(listed, id).inspect(|place| listed[*place].watchers -= 1);
        }
        self.interest.remove_viewer(seat);
    }

    /// For one who does not own it.
    fn priority(&self, listed: &Listed, layer: usize) -> Priority {
        fixed_priority(listed).unwrap_or(self.priorities[layer])
    }

    pub(super) fn change<E>(
        &mut self,
        (old, new): (Option<&Listed>, &Listed),
        publisher: &mut Publisher<E>,
        chairs: &mut [Chair],
        tick: Tick,
    ) -> Result<(), InterestError> {
        let (Listed { id, listing, owner, .. }, old_owner) = (*new, old.and_then(|old| old.owner));
        if let Some((seat, viewer)) = old_owner.filter(|_| owner != old_owner) {
            _ = match self.interest.seen_by(seat).find(|(seen, _)| *seen == id) {
                Some((_, layer)) => publisher.show(viewer, id, self.priority(new, layer)),
                None => publisher.hide(viewer, id),
            };
        }
        if owner != old_owner || old.is_some_and(|old| old.listing.priority != listing.priority) {
            owner.inspect(|(_, viewer)| _ = publisher.show(*viewer, id, listing.priority));
        }
        if old.is_some_and(|old| fixed_priority(old) != fixed_priority(new)) {
            self.restated.push(id);
        }
        let old_place = old.map(|old| old.listing.place);
        if old_place != Some(listing.place) {
            let placed = self.interest.set(id, listing.place.unwrap_or_default());
            if listing.place.is_none() || old_place == Some(None) {
                self.interest.set_always_in_range(id, listing.place.is_none())?;
            }
            placed?;
        }
        match owner.zip(listing.place).filter(|_| listing.is_eye) {
            Some(((seat, _), place)) if chairs[seat.index()].placed_at.replace(tick) != Some(tick) => {
                self.interest.set_viewer(seat, place)
            }
            _ => Ok(()),
        }
    }

    /// Brings every player's sight up to date, now that these entities are `gone`.
    pub(super) fn look<G: Replicated>(
        &mut self,
        world: &G,
        (listed, gone): (&mut [Listed], &[Listed]),
        publisher: &mut Publisher<G::Entity>,
        chairs: &[Chair],
    ) {
        self.mourners.clear();
        self.mourners.extend(gone.iter().filter_map(|old| Some((old.owner?.0, old.id))));
        gone.iter().for_each(|old| self.interest.remove(old.id));
        self.changes.clear();
        let has_no_place =
            |id| place_of(listed, id).is_some_and(|place| listed[place].listing.place.is_none());
        self.interest.update(
            |seat, id| {
                (chairs[seat.index()].placed_at.is_some() || has_no_place(id)) && world.may_see(seat, id)
            },
            |seat, id, change| self.changes.push((seat, id, change)),
        );
        for seat in Seat::all(if self.restated.is_empty() { 0 } else { chairs.len() }) {
            let restated =
                self.interest.seen_by(seat).filter(|(id, _)| self.restated.binary_search(id).is_ok());
            self.changes.extend(restated.map(|(id, layer)| (seat, id, Change::Layer(layer))));
        }
        self.restated.clear();
        for &(seat, id, change) in &self.changes {
            let (Some(viewer), Some(place)) = (chairs[seat.index()].viewer, place_of(listed, id)) else {
                self.mourners.push((seat, id));
                continue;
            };
            let listed = &mut listed[place];
            listed.watchers = listed.watchers + u32::from(matches!(change, Change::Enter(_)))
                - u32::from(change == Change::Leave);
            _ = match change {
                _ if listed.owner == Some((seat, viewer)) => Ok(()),
                Change::Leave => publisher.hide(viewer, id),
                Change::Enter(layer) | Change::Layer(layer) => {
                    publisher.show(viewer, id, self.priority(listed, layer))
                }
            };
        }
    }

    /// Tells who sees each of these entities, which are in order, or saw it until it was removed. Some may be told twice.
    pub(super) fn witnesses(
        &self,
        ids: &[EntityId],
        listed: &[Listed],
        seats: usize,
        mut tell: impl FnMut(Seat, EntityId),
    ) {
        let seen =
            Seat::all(seats).flat_map(|seat| self.interest.seen_by(seat).map(move |(id, _)| (seat, id)));
        let own = ids.iter().filter_map(|id| Some((listed[place_of(listed, *id)?].owner?.0, *id)));
        let all = seen.chain(self.mourners.iter().copied()).filter(|(_, id)| ids.binary_search(id).is_ok());
        all.chain(own).for_each(|(seat, id)| tell(seat, id));
    }
}
