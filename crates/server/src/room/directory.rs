//! All rooms, and who has which seat. One lock over it makes each join a single step, and letters to a room leave in the same order.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};
use std::time::Duration;

use tickwire_client::protocol::{Left, PAGE_LEN, RoomId, RoomInfo};
use tickwire_client::{Code, Failure};
use tickwire_wire::Time;
use tokio::sync::oneshot;

use super::moving::{Saved, SavedSeat};
use super::opening::{Access, Pool};
use super::{Handle, Letter, Member, MemberId, code_of};
use crate::Player;
use crate::cluster::{Tenure, elsewhere};
use crate::player::{ToPlayer, gone};
use crate::rate::Bucket;

/// A member's budget while their session is on its way to the room's shard, or at the plain door.
const USUAL_BUDGET: usize = 1000;
const MAX_RESERVED_EACH: usize = 7;

/// Who is where in a room.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Seating {
    /// Which room.
    pub room: RoomInfo,
    /// Whether it [takes newcomers](super::Context::set_open).
    pub is_open: bool,
    /// Each seat's team, and the player who has it, or for whom it is kept.
    pub seats: Vec<(u8, Option<String>)>,
    /// The ids of those who are there now, with their seats. A spectator has none.
    pub members: Vec<(String, Option<u16>)>,
}

struct Holder {
    player: Arc<str>,
    /// When it is freed, if they are not in it.
    until: Option<Time>,
    /// The member who has reserved it.
    by: Option<MemberId>,
}

pub(super) struct Entry {
    handle: Arc<Handle>,
    seats: Vec<Option<Holder>>,
    teams: Vec<u8>,
    members: BTreeMap<MemberId, (Player, Option<u16>)>,
    spectators: u16,
    is_open: bool,
    /// Until then it may be empty.
    pub(super) kept_until: Option<Time>,
    /// In a cluster: its claim, what it was opened by, and what ends its checkpoints.
    pub(super) tenure: Option<Arc<Tenure>>,
    pub(super) licence: Option<u64>,
    pub(super) closing: Option<oneshot::Sender<()>>,
}

/// A room's pool, its seats for anyone, and its id.
type Offer = (Pool, u16, RoomId);

impl Entry {
    pub(super) fn new(handle: Arc<Handle>, teams: Vec<u8>, spectators: u16) -> Self {
        let (seats, members) = (teams.iter().map(|_| None).collect(), BTreeMap::new());
        Self {
            handle,
            seats,
            teams,
            members,
            spectators,
            is_open: true,
            kept_until: None,
            tenure: None,
            licence: None,
            closing: None,
        }
    }

    fn taken(&self) -> u16 {
        self.seats.iter().flatten().count() as u16
    }

    fn info(&self) -> RoomInfo {
        let (code, kind, label) = (
            code_of(self.handle.id),
            self.handle.kind.name.clone(),
            self.handle.charter.recipe.0.label.clone(),
        );
        RoomInfo {
            id: self.handle.id,
            code,
            kind,
            label,
            seats: self.seats.len() as u16,
            taken: self.taken(),
        }
    }

    fn seating(&self) -> Seating {
        let seat =
            |(holder, team): (&Option<Holder>, &u8)| (*team, holder.as_ref().map(|it| it.player.to_string()));
        let seats = self.seats.iter().zip(&self.teams).map(seat).collect();
        Seating {
            room: self.info(),
            is_open: self.is_open,
            seats,
            members: self.members.values().map(|(player, seat)| (player.id().into(), *seat)).collect(),
        }
    }

    fn offer(&self) -> Option<Offer> {
        let free = if self.is_open { self.seats.len() as u16 - self.taken() } else { 0 };
        let Access::Public(pool) = self.handle.charter.access else { return None };
        Some((pool, free, self.handle.id))
    }

    fn own_seat(&self, player: &str) -> Option<usize> {
        self.seats.iter().position(|seat| seat.as_ref().is_some_and(|holder| &*holder.player == player))
    }

    fn seat_for(&self, player: &str, team: Option<u8>) -> Result<usize, Failure> {
        let free = || {
            self.seats
                .iter()
                .zip(&self.teams)
                .position(|(seat, own)| seat.is_none() && team.is_none_or(|team| team == *own))
        };
        self.own_seat(player)
            .or_else(free)
            .ok_or_else(|| Failure::new(Code::FULL, "the room has no free seat"))
    }

    /// Frees a player's seat, unless they are in it.
    fn release(&mut self, player: &str) {
        self.own_seat(player).map(|seat| self.seats[seat].take_if(|holder| holder.until.is_some()));
    }
}

pub(crate) fn no_room() -> Failure {
    Failure::new(Code::NOT_FOUND, "there is no such room, or it has closed")
}

#[derive(Default)]
pub(crate) struct Directory {
    rooms: BTreeMap<RoomId, Entry>,
    codes: BTreeMap<String, RoomId>,
    /// Those that are public, in the order of a list and in the order of filling.
    listed: BTreeSet<(String, RoomId)>,
    offers: BTreeSet<Offer>,
    pub(super) licences: BTreeSet<u64>,
    names: BTreeMap<Pool, RoomId>,
    /// Named rooms that have closed, and may still be saving.
    fading: BTreeMap<Pool, Weak<Handle>>,
    /// By each session's serial.
    places: BTreeMap<u64, (RoomId, MemberId)>,
    /// The seats that wait for players who have dropped.
    held: BTreeMap<Arc<str>, RoomId>,
    expiries: BTreeSet<(Time, RoomId)>,
    pub(super) seats_by_shard: Vec<usize>,
    last_member: u64,
}

impl Directory {
    pub(crate) fn new(shards: u16) -> Self {
        Self { seats_by_shard: vec![0; shards.into()], ..Self::default() }
    }

    pub(crate) fn len(&self) -> usize {
        self.rooms.len()
    }

    pub(crate) fn handles(&self) -> Vec<Arc<Handle>> {
        self.rooms.values().map(|entry| entry.handle.clone()).collect()
    }

    pub(super) fn handle(&self, id: RoomId) -> Result<Arc<Handle>, Failure> {
        self.rooms.get(&id).map(|entry| entry.handle.clone()).ok_or_else(no_room)
    }

    pub(super) fn seating(&self, id: RoomId) -> Option<Seating> {
        self.rooms.get(&id).map(Entry::seating)
    }

    pub(super) fn all_after(&self, after: Option<RoomId>) -> Vec<RoomInfo> {
        let rooms = self.rooms.range(after.unwrap_or(RoomId(0))..).filter(|(id, _)| Some(**id) != after);
        rooms.take(PAGE_LEN).map(|(_, entry)| entry.info()).collect()
    }

    pub(crate) fn by_code(&self, code: &str) -> Result<RoomId, Failure> {
        self.codes.get(&code.trim().to_ascii_uppercase()).copied().ok_or_else(no_room)
    }

    pub(super) fn by_name(&self, name: Pool) -> Result<Option<RoomId>, Failure> {
        let is_fading = self.fading.get(&name).is_some_and(|handle| handle.strong_count() > 0);
        if is_fading { Err(elsewhere()) } else { Ok(self.names.get(&name).copied()) }
    }

    pub(crate) fn held_for(&self, player: &str) -> Option<RoomId> {
        self.held.get(player).copied()
    }

    pub(crate) fn place_of(&self, player: &Player) -> Result<(RoomId, MemberId), Failure> {
        self.places
            .get(&player.0.serial)
            .copied()
            .ok_or_else(|| Failure::new(Code::NOT_FOUND, "the player is in no room"))
    }

    pub(crate) fn has_seat(&self, (room, member): (RoomId, MemberId)) -> bool {
        self.rooms[&room].members[&member].1.is_some()
    }

    /// The fullest public room that has so many free seats.
    pub(super) fn fullest(&self, pool: Pool, free: u16) -> Option<RoomId> {
        self.offers
            .range((pool, free, RoomId(0))..)
            .next()
            .filter(|offer| offer.0 == pool)
            .map(|offer| offer.2)
    }

    pub(super) fn list(&self, kind: &str, after: Option<RoomId>) -> Vec<RoomInfo> {
        let page =
            self.listed.range((kind.into(), after.unwrap_or(RoomId(0)))..).take_while(|(own, _)| own == kind);
        page.filter(|(_, id)| Some(*id) != after)
            .take(PAGE_LEN)
            .map(|(_, id)| self.rooms[id].info())
            .collect()
    }

    pub(super) fn insert(&mut self, entry: Entry) -> RoomInfo {
        let (id, info) = (entry.handle.id, entry.info());
        self.codes.insert(info.code.clone(), id);
        self.licences.extend(entry.licence);
        match entry.handle.charter.access {
            Access::Public(_) => _ = self.listed.insert((info.kind.clone(), id)),
            Access::Named(name) => _ = self.names.insert(name, id),
            Access::Private => {}
        }
        self.offers.extend(entry.offer());
        self.expiries.extend(entry.kept_until.filter(|until| *until != Time::NEVER).map(|until| (until, id)));
        self.seats_by_shard[usize::from(entry.handle.shard)] += entry.seats.len();
        self.rooms.insert(id, entry);
        info
    }

    /// Every change of a room goes through here, which keeps its offer true.
    fn change<T>(&mut self, id: RoomId, change: impl FnOnce(&mut Entry) -> T) -> Option<T> {
        let entry = self.rooms.get_mut(&id)?;
        entry.offer().map(|offer| self.offers.remove(&offer));
        let result = change(entry);
        self.offers.extend(entry.offer());
        Some(result)
    }

    pub(super) fn set_open(&mut self, id: RoomId, is_open: bool) {
        self.change(id, |entry| entry.is_open = is_open);
    }

    pub(super) fn reserve(
        &mut self,
        id: RoomId,
        player: &str,
        until: Time,
        by: Option<MemberId>,
        team: Option<u8>,
    ) -> Result<(), Failure> {
        let entry = self.rooms.get(&id).ok_or_else(no_room)?;
        let (seat, reserved) = (
            entry.seat_for(player, team)?,
            entry.seats.iter().flatten().filter(|holder| by.is_some() && holder.by == by),
        );
        if entry.seats[seat].is_none() && reserved.count() >= MAX_RESERVED_EACH {
            return Err(Failure::new(Code::FULL, "this player has reserved seven seats already"));
        }
        self.change(id, |entry| {
            let holder =
                entry.seats[seat].get_or_insert(Holder { player: player.into(), until: Some(until), by });
            holder.until = holder.until.map(|earlier| earlier.max(until));
        });
        self.expiries.insert((until, id));
        Ok(())
    }

    /// A player who is refused stays where they were. The answer comes once the room has them.
    pub(super) fn join(
        &mut self,
        id: RoomId,
        player: &Player,
        watches: bool,
    ) -> Result<oneshot::Receiver<RoomInfo>, Failure> {
        self.add_member(id, player, watches, false)
    }

    /// For one who has come with the room from another node.
    pub(crate) fn carry_on(
        &mut self,
        id: RoomId,
        player: &Player,
        watches: bool,
    ) -> Result<(MemberId, Arc<Handle>), Failure> {
        self.add_member(id, player, watches, true)
            .and_then(|_| Ok((self.place_of(player)?.1, self.handle(id)?)))
    }

    fn add_member(
        &mut self,
        id: RoomId,
        player: &Player,
        watches: bool,
        has_moved: bool,
    ) -> Result<oneshot::Receiver<RoomInfo>, Failure> {
        let entry = self.rooms.get(&id).ok_or_else(no_room)?;
        let seat = (!watches).then(|| entry.seat_for(player.id(), None)).transpose()?;
        if player.is_gone() {
            return Err(gone());
        } else if watches
            && entry.members.values().filter(|(_, seat)| seat.is_none()).count() >= entry.spectators.into()
        {
            return Err(Failure::new(Code::FULL, "the room takes no more spectators"));
        }
        let earlier = [self.unseat(player, Left::Asked, None), self.release(player.id())];
        self.last_member += 1;
        let (member, (reply, answer)) = (MemberId(self.last_member), oneshot::channel());
        self.places.insert(player.0.serial, (id, member));
        self.change(id, |entry| {
            seat.map(|seat| {
                entry.seats[seat].insert(Holder { player: player.0.id.clone(), until: None, by: None })
            });
            let seat = seat.map(|seat| seat as u16);
            entry.members.insert(member, (player.clone(), seat));
            entry.kept_until.take_if(|until| *until != Time::NEVER);
            let newcomer = Member {
                player: player.clone(),
                seat,
                budget: USUAL_BUDGET,
                has_moved,
                voice: Bucket::default(),
            };
            entry.handle.mailbox.insist(Letter::Join(member, (newcomer, entry.info(), reply).into()));
        });
        earlier.into_iter().flatten().for_each(|id| self.close_if_empty(id));
        Ok(answer)
    }

    /// With `only`, nothing happens unless the player is still that member.
    pub(crate) fn leave(
        &mut self,
        player: &Player,
        only: Option<MemberId>,
        why: Left,
        hold_until: Option<Time>,
    ) {
        if only.is_none_or(|only| self.place_of(player).is_ok_and(|(_, member)| member == only))
            && let Some(id) = self.unseat(player, why, hold_until)
        {
            self.close_if_empty(id);
        }
    }

    pub(super) fn give_up_held(&mut self, player: &str) {
        self.release(player).inspect(|id| self.close_if_empty(*id));
    }

    fn release(&mut self, player: &str) -> Option<RoomId> {
        self.held.remove(player).inspect(|id| _ = self.change(*id, |entry| entry.release(player)))
    }

    fn unseat(&mut self, player: &Player, why: Left, hold_until: Option<Time>) -> Option<RoomId> {
        let (id, member) = self.places.remove(&player.0.serial)?;
        player.0.mailbox.insist(ToPlayer::Leave(member, why.clone()));
        let held_until = self.change(id, |entry| {
            entry.handle.mailbox.insist(Letter::Leave(member, why));
            let is_theirs = |holder: &mut Holder| holder.by == Some(member) && hold_until.is_none();
            entry.seats.iter_mut().for_each(|seat| _ = seat.take_if(is_theirs));
            let seat = &mut entry.seats[usize::from(entry.members.remove(&member)?.1?)];
            *seat = hold_until.map(|_| Holder { player: player.0.id.clone(), until: hold_until, by: None });
            hold_until
        });
        if let Some(until) = held_until.flatten() {
            self.held.insert(player.0.id.clone(), id);
            self.expiries.insert((until, id));
        }
        Some(id)
    }

    pub(crate) fn expire(&mut self, now: Time) {
        self.fading.retain(|_, handle| handle.strong_count() > 0);
        while let Some(&(_, id)) = self.expiries.first().filter(|(due, _)| *due <= now) {
            self.expiries.pop_first();
            let freed = self.change(id, |entry| {
                entry.kept_until.take_if(|until| *until <= now);
                let is_over = |holder: &mut Holder| holder.until.is_some_and(|until| until <= now);
                Vec::from_iter(entry.seats.iter_mut().filter_map(|seat| seat.take_if(is_over)))
            });
            self.forget_holders(id, freed.into_iter().flatten());
            self.close_if_empty(id);
        }
    }

    fn forget_holders(&mut self, id: RoomId, holders: impl Iterator<Item = Holder>) {
        for Holder { player, .. } in holders {
            if self.held_for(&player) == Some(id) {
                self.held.remove(&player);
            }
        }
    }

    /// It is struck off at once, so that no join can reach a room that is closing.
    fn close_if_empty(&mut self, id: RoomId) {
        let is_empty =
            |entry: &&Entry| entry.members.is_empty() && entry.kept_until.is_none() && entry.taken() == 0;
        if let Some(entry) = self.rooms.get(&id).filter(is_empty) {
            entry.handle.mailbox.insist(Letter::Close);
            self.remove(id, Some(&Left::Closed));
        }
    }

    pub(crate) fn close_when_empty(&mut self) {
        self.rooms.values_mut().for_each(|entry| entry.kept_until = None);
        Vec::from_iter(self.rooms.keys().copied()).into_iter().for_each(|id| self.close_if_empty(id));
    }

    pub(crate) fn close_all(&self) {
        self.rooms.values().for_each(|entry| entry.handle.mailbox.insist(Letter::Close));
    }

    /// With no `why`, its members are not told. It returns the room's claim.
    pub(crate) fn remove(&mut self, id: RoomId, why: Option<&Left>) -> Option<Arc<Tenure>> {
        let entry = self.rooms.remove(&id)?;
        entry.licence.map(|licence| self.licences.remove(&licence));
        if let Access::Named(name) = entry.handle.charter.access {
            self.names.remove(&name);
            self.fading.insert(name, Arc::downgrade(&entry.handle));
        }
        entry.offer().map(|offer| self.offers.remove(&offer));
        self.listed.remove(&(entry.handle.kind.name.clone(), id));
        self.codes.remove(&code_of(id));
        self.seats_by_shard[usize::from(entry.handle.shard)] -= entry.seats.len();
        for (member, (player, _)) in entry.members {
            self.places.remove(&player.0.serial);
            why.inspect(|why| player.0.mailbox.insist(ToPlayer::Leave(member, (*why).clone())));
        }
        self.forget_holders(id, entry.seats.into_iter().flatten());
        entry.tenure
    }

    pub(crate) fn describe(&self, id: RoomId, now: Time, state: Vec<u8>) -> Option<Saved> {
        let Entry { handle, seats, is_open, .. } = self.rooms.get(&id)?;
        let seat = |holder: &Holder| {
            let is_reserved = holder.until.is_some() && self.held_for(&holder.player) != Some(id);
            SavedSeat {
                player: holder.player.to_string(),
                left: holder.until.map(|until| until - now),
                is_reserved,
            }
        };
        let seats = seats.iter().map(|holder| holder.as_ref().map(seat)).collect();
        Some(Saved {
            charter: handle.charter.clone(),
            state: state.into(),
            notes: handle.notes.written(),
            is_open: *is_open,
            seats,
        })
    }

    /// The seat of one who was there is held for `patience`.
    pub(super) fn restore(
        &mut self,
        Saved { charter, is_open, seats, .. }: &Saved,
        now: Time,
        patience: Duration,
    ) {
        let id = RoomId(charter.id);
        self.set_open(id, *is_open);
        for (place, SavedSeat { player, left, is_reserved }) in
            seats.iter().enumerate().filter_map(|(place, seat)| Some((place, seat.as_ref()?)))
        {
            let (player, until) = (Arc::<str>::from(&**player), now + left.unwrap_or(patience));
            self.change(id, |entry| {
                entry
                    .seats
                    .get_mut(place)
                    .map(|seat| *seat = Some(Holder { player: player.clone(), until: Some(until), by: None }))
            });
            self.held.extend((!is_reserved).then_some((player, id)));
            self.expiries.insert((until, id));
        }
    }
}
