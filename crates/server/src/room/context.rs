//! What a room can do in its turn. Nothing leaves until the turn has returned.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use tickwire_client::protocol::{CALLS, Left, RoomId, VOICE, Verdict};
use tickwire_client::{Code, Failure};
use tickwire_wire::{Channel, Kind, Message, Time};

use super::{Deed, Handle, Letter, Member, MemberId, Room, downcast};
use crate::dialect::cut;
use crate::player::{ToPlayer, fan_out};
use crate::{Hub, Notes, Player};

const MAX_TIMERS: usize = 1 << 16;
const MAX_JOBS: usize = 16;

pub(crate) enum Out {
    /// With its place in the context's bytes.
    Play(Player, MemberId, Channel, Range<usize>),
    Mail(Player, ToPlayer),
    /// For what must follow the rest, or takes a lock.
    Then(Box<dyn FnOnce(&Hub) + Send>),
}

/// A room's members, its clock, and its way to the rest of the server.
pub struct Context {
    pub(super) hub: Hub,
    pub(crate) handle: Arc<Handle>,
    pub(super) now: Time,
    pub(crate) members: BTreeMap<MemberId, Member>,
    pub(crate) out: Vec<Out>,
    pub(crate) bytes: Vec<u8>,
    pub(super) tick_at: Time,
    pub(super) timers: BTreeMap<(Time, u64), Deed>,
    pub(crate) jobs: usize,
    pub(super) is_closing: bool,
    pub(super) has_finished: bool,
}

fn deed<T: Room>(act: impl FnOnce(&mut T, &mut Context) + Send + 'static) -> Deed {
    Box::new(|room, context| {
        act(downcast(room).expect("a timer or a job names its own room's type"), context)
    })
}

impl Context {
    /// The room's id.
    pub fn id(&self) -> RoomId {
        self.handle.id
    }

    /// The server.
    pub const fn hub(&self) -> &Hub {
        &self.hub
    }

    /// What is kept with the room, and goes with it to other nodes.
    pub fn notes(&self) -> &Notes {
        &self.handle.notes
    }

    /// When this turn began, or in [`Room::play`] when the message came.
    pub const fn now(&self) -> Time {
        self.now
    }

    /// A member, while they are here.
    pub fn member(&self, id: MemberId) -> Option<&Member> {
        self.members.get(&id)
    }

    /// All who are here, in the order of their coming.
    pub fn members(&self) -> impl Iterator<Item = (MemberId, &Member)> {
        self.members.iter().map(|(id, member)| (*id, member))
    }

    /// Sends play to a member, on any channel but the server's own two. One who is too slow for a reliable message is closed.
    pub fn send(&mut self, to: MemberId, channel: Channel, data: &[u8]) {
        let place = self.keep(channel, data);
        self.out
            .extend(self.members.get(&to).map(|member| Out::Play(member.player.clone(), to, channel, place)));
    }

    /// The same to each member that `picks` chooses.
    pub fn send_to(&mut self, channel: Channel, data: &[u8], picks: impl FnMut(MemberId, &Member) -> bool) {
        let place = self.keep(channel, data);
        self.send_kept(channel, &place, picks);
    }

    fn keep(&mut self, channel: Channel, data: &[u8]) -> Range<usize> {
        assert!(channel != CALLS && channel != VOICE, "{channel:?} is the server's own channel");
        self.bytes.extend_from_slice(data);
        self.bytes.len() - data.len()..self.bytes.len()
    }

    pub(super) fn send_kept(
        &mut self,
        channel: Channel,
        place: &Range<usize>,
        mut picks: impl FnMut(MemberId, &Member) -> bool,
    ) {
        let picked = self.members.iter().filter(|(id, member)| picks(**id, member));
        self.out
            .extend(picked.map(|(id, member)| Out::Play(member.player.clone(), *id, channel, place.clone())));
    }

    /// Pushes a message to a member, in their version and format.
    pub fn push<M: Message>(&mut self, to: MemberId, message: &M) -> Result<(), Failure> {
        let Member { player, .. } =
            self.members.get(&to).ok_or_else(|| Failure::new(Code::NOT_FOUND, "that member has left"))?;
        let envelope = player.0.dialect.envelope(Kind::Notification, message)?;
        player.0.meters.count_bytes(M::ROUTE, M::NAME, [0, envelope.len()]);
        self.out.push(Out::Mail(player.clone(), ToPlayer::FromRoom(to, CALLS, envelope)));
        Ok(())
    }

    /// Pushes it to all members, as [`Hub::broadcast`] does.
    pub fn broadcast<M: Message>(&mut self, message: &M) -> Result<usize, Failure> {
        let members = self.members.iter().map(|(id, member)| (&member.player, *id));
        fan_out(message, members, |player, id, envelope| {
            self.out.push(Out::Mail(player.clone(), ToPlayer::FromRoom(id, CALLS, envelope)));
        })
    }

    /// Puts a member out of the room, and frees their seat. [`Room::leave`] follows.
    pub fn kick(&mut self, member: MemberId, why: &Failure) {
        let Some(player) = self.members.get(&member).map(|member| member.player.clone()) else { return };
        let why = Left::Failed(cut(why));
        self.then(move |hub| hub.0.directory.lock().leave(&player, Some(member), why, None));
    }

    /// Says whether players who ask for any room may be put into this one, as at first they may.
    pub fn set_open(&mut self, is_open: bool) {
        let id = self.id();
        self.then(move |hub| hub.0.directory.lock().set_open(id, is_open));
    }

    pub(crate) fn then(&mut self, act: impl FnOnce(&Hub) + Send + 'static) {
        self.out.push(Out::Then(Box::new(act)));
    }

    /// Closes the room at the end of this turn.
    pub const fn close(&mut self) {
        self.is_closing = true;
    }

    /// Closes it with a result of up to 1,024 bytes, which its players and [`App::on_verdict`](crate::App::on_verdict) are told. Only the first counts.
    pub fn finish(&mut self, result: &str) {
        self.close();
        if std::mem::replace(&mut self.has_finished, true) {
            return;
        }
        let result = Some(result[..result.floor_char_boundary(1024)].into());
        let verdict =
            Verdict { room: self.id(), result, is_verified: true, is_disputed: false, silent: Vec::new() };
        let players =
            Vec::from_iter(self.members.values().filter(|it| it.seat.is_some()).map(|it| it.player.clone()));
        let notes = self.notes().clone();
        self.then(|hub| hub.spawn_chore(hub.clone().pronounce(verdict, notes, players)));
    }

    /// Moves the next tick, for a room with a clock of its own. With [`now`](Self::now), it runs once this turn's messages are taken.
    pub const fn tick_at(&mut self, time: Time) {
        self.tick_at = time;
    }

    /// Runs something later, unless the room has closed. `T` is the room's own type. Up to 65,536 may wait.
    pub fn after<T: Room>(
        &mut self,
        delay: Duration,
        act: impl FnOnce(&mut T, &mut Self) + Send + 'static,
    ) -> Result<(), Failure> {
        if self.timers.len() >= MAX_TIMERS {
            return Err(Failure::new(Code::BUSY, "the room has 65,536 timers"));
        }
        // Or a timer that sets itself would never let the turn end.
        self.timers.insert((self.now.plus_micros(1).max(self.now + delay), self.hub.serial()), deed(act));
        Ok(())
    }

    /// Runs a task, such as a last save. A stop waits for it, and so does the next room of the same [name](tickwire_client::protocol::Target::Named).
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        let handle = self.handle.clone();
        self.hub.spawn_chore(async move {
            task.await;
            drop(handle);
        });
    }

    /// Hands a long job to a worker, and runs `then` with its result in a later turn. Up to 16 may be out. One that panics ends the room.
    pub fn work<T: Room, U: Send + 'static>(
        &mut self,
        job: impl FnOnce() -> U + Send + 'static,
        then: impl FnOnce(&mut T, &mut Self, U) + Send + 'static,
    ) -> Result<(), Failure> {
        if self.jobs >= MAX_JOBS {
            return Err(Failure::new(Code::BUSY, "the room has 16 jobs out"));
        }
        self.jobs += 1;
        let (hub, handle) = (self.hub.clone(), self.handle.clone());
        self.hub.spawn_chore(async move {
            let done = hub.work(job).await;
            handle.mailbox.insist(Letter::Do(deed(|room, context| {
                context.jobs -= 1;
                then(room, context, done.expect("a room's job must not panic"));
            })));
        });
        Ok(())
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("id", &self.id())
            .field("members", &self.members)
            .finish_non_exhaustive()
    }
}
