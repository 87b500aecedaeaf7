//! What follows a turn in which a room has saved itself. A room leaves with all its sessions in one step of its shard, so no message of
//! either side falls between the two nodes.

use std::sync::atomic::Ordering;

use tickwire_client::{Code, Failure};

use super::{Link, Shard, Traveller, Wires};
use crate::room::{Parcel, Saving, Trip, no_room};
use crate::{Context, Member};

impl Shard {
    /// Returns whether the room has left.
    pub(super) fn settle(
        &mut self,
        context: &Context,
        Saving { trip, reply }: Saving,
        state: Option<Vec<u8>>,
        wires: &mut Wires<'_>,
    ) -> bool {
        let has_trip = trip.is_some();
        let parcel = state
            .ok_or_else(|| Failure::new(Code::FORBIDDEN, "the room does not save itself"))
            .and_then(|state| self.pack(context, state, trip, wires));
        (has_trip && parcel.is_ok(), reply.send(parcel)).0
    }

    fn pack(
        &mut self,
        context: &Context,
        state: Vec<u8>,
        trip: Option<Trip>,
        wires: &mut Wires<'_>,
    ) -> Result<Parcel, Failure> {
        let (hub, handle, members) = (self.hub.clone(), context.handle.clone(), context.members.values());
        let mut directory = hub.0.directory.lock();
        let mut parcel = Parcel::new(directory.describe(handle.id, hub.now(), state).ok_or_else(no_room)?);
        let Some(Trip { destination, waits_for_calls }) = trip else { return Ok(parcel) };
        if members.clone().any(|member| matches!(member.player.0.link, Link::Line(_))) {
            return Err(Failure::new(Code::FORBIDDEN, "a client of the plain door cannot move"));
        }
        let turn = |Member { player, .. }: &Member| {
            let is_calling = waits_for_calls && player.0.owed.load(Ordering::Relaxed) > 0;
            let tenure = player.0.login.lock().as_ref().map(|login| login.tenure.clone());
            tenure
                .filter(|_| self.sessions.is_here(player.0.link) && !player.is_gone() && !is_calling)?
                .try_turn()
        };
        let turns = members
            .clone()
            .map(turn)
            .collect::<Option<Vec<_>>>()
            .filter(|_| handle.mailbox.len() + context.jobs == 0);
        let turns =
            turns.ok_or_else(|| Failure::new(Code::BUSY, "the room is in the middle of something"))?;
        parcel.room = directory.remove(handle.id, None).map(|tenure| (handle, tenure));
        drop(directory);
        for (Member { player, seat, .. }, turn) in members.zip(turns) {
            let traveller = self.sessions.export(wires, player.0.link, destination.clone());
            parcel.party.extend(traveller.map(|it: Traveller| (player.clone(), turn, it.in_seat(*seat))));
        }
        Ok(parcel)
    }
}
