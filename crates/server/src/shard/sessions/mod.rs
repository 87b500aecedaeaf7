//! The players whose connections are on this shard.

mod travel;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tickwire_client::protocol::{CALLS, Cancel, Left, VOICE, check_channel};
use tickwire_client::{Code, Failure};
use tickwire_transport::Destination;
use tickwire_wire::{Channel, Kind, Message, Packing, Time};
use tokio::sync::oneshot;

pub(crate) use self::travel::Traveller;
use super::{Link, Wires};
use crate::dialect::malformed;
use crate::mailbox::{Mail, Undelivered};
use crate::player::ToPlayer;
use crate::room::{Handle, Letter};
use crate::router::{Debt, Job, busy, refuse};
use crate::{Hub, MemberId, Player};

const LOOK_EVERY: Duration = Duration::from_secs(1);

pub(crate) struct Session {
    player: Player,
    /// The newest stay that it has heard of, and its room until that is over.
    member: MemberId,
    room: Option<Arc<Handle>>,
    /// How many rooms it has entered. Each message of play begins with this.
    entries: u8,
    /// When its carrier and address were last looked up.
    looked_at: Time,
    /// False while its peer is on the way here.
    is_here: bool,
}

pub(super) struct Sessions {
    hub: Hub,
    shard: u16,
    all: HashMap<Link, Box<Session>>,
    /// For each dispatcher.
    jobs: Vec<Vec<Job>>,
    /// Those that have entered a room on another shard.
    moving: Vec<Link>,
    /// Those that are to go to another node.
    leaving: Vec<(Link, Destination, oneshot::Sender<Traveller>)>,
    items: Vec<ToPlayer>,
    scratch: Vec<u8>,
    /// In and out, since the last report.
    play_bytes: [u64; 2],
}

pub(super) fn stopping() -> Failure {
    Failure::new(Code::DRAINING, "the server has stopped")
}

impl Sessions {
    pub(super) fn new(hub: &Hub, shard: u16) -> Self {
        Self {
            hub: hub.clone(),
            shard,
            all: HashMap::new(),
            jobs: hub.0.dispatchers.iter().map(|_| Vec::new()).collect(),
            moving: Vec::new(),
            leaving: Vec::new(),
            items: Vec::new(),
            scratch: Vec::new(),
            play_bytes: [0; 2],
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(super) fn has(&self, link: Link) -> bool {
        self.all.contains_key(&link)
    }

    pub(super) fn is_here(&self, link: Link) -> bool {
        self.all.get(&link).is_some_and(|session| session.is_here)
    }

    fn queue(&mut self, serial: u64, job: Job) {
        let count = self.jobs.len() as u64;
        self.jobs[(serial % count) as usize].push(job);
    }

    pub(super) fn start(&mut self, player: Player) {
        self.queue(player.0.serial, Job::Login(player.clone()));
        let (link, member) = (player.0.link, MemberId::default());
        self.all.insert(
            link,
            Session { player, member, room: None, entries: 0, looked_at: Time::ZERO, is_here: true }.into(),
        );
    }

    pub(super) fn expect(&mut self, link: Link, session: Box<Session>) {
        self.all.insert(link, session);
    }

    pub(super) fn arrive(&mut self, wires: &mut Wires<'_>, link: Link) {
        self.all.entry(link).and_modify(|session| session.is_here = true);
        self.read_mailbox(wires, link);
    }

    pub(super) fn end(&mut self, link: Link, cause: &'static str, why: Left) {
        let Some(Session { player, .. }) = self.all.remove(&link).map(|session| *session) else { return };
        self.hub.log_out(&player, why);
        self.hub.count("sessions_ended", cause, 1);
        tracing::debug!(player = player.id(), cause, "logged out");
        self.hub.note_event(Some(&player), None, format_args!("logged out: {cause}"));
        self.queue(player.0.serial, Job::Logout(player));
    }

    fn close(&mut self, wires: &mut Wires<'_>, link: Link, why: Failure) {
        self.all.get(&link).inspect(|session| wires.close(link, &session.player.0.dialect, &why));
        let cause = why.code.name();
        // One that is replaced may end here before the new login, on another thread, has held its seat.
        let keeps_seat = [Code::TOO_SLOW, Code::BUSY, Code::REPLACED].contains(&why.code);
        self.end(link, cause, if keeps_seat { Left::Dropped } else { Left::Failed(why) });
    }

    pub(super) fn take(
        &mut self,
        now: Time,
        wires: &mut Wires<'_>,
        link: Link,
        channel: Channel,
        data: Bytes,
    ) {
        let Some(session) = self.all.get_mut(&link) else { return };
        if let Err(why) =
            session.player.spend(&self.hub, now, 1 + data.len() / 1024).and(check_channel(channel))
        {
            return self.close(wires, link, why);
        } else if now >= session.looked_at + LOOK_EVERY {
            session.looked_at = now;
            wires.origin(link).inspect(|origin| *session.player.0.origin.lock() = *origin);
        }
        let (player, len) = (&session.player, data.len());
        if channel == CALLS {
            let (debt, serial) = (Debt::new(&self.hub, player, len), player.0.serial);
            match (Packing::peek(&data), debt.is_allowed) {
                _ if player.is_gone() => {}
                (Err(error), _) => {
                    player.kick(malformed(format_args!("the envelope cannot be read: {error}")))
                }
                // A client that has too many calls out must be able to cancel them.
                (Ok((Kind::Notification, Cancel::ROUTE)), _) | (_, true) => {
                    self.queue(serial, Job::Message(debt, now, data))
                }
                (Ok((kind, route)), false) => refuse(player, kind, route, &busy()),
            }
        } else if let Some(room) = session.room.as_ref().filter(|_| data.first() == Some(&session.entries)) {
            self.play_bytes[0] += len as u64;
            let letter = Letter::Play(session.member, now, channel, data.slice(1..));
            match room.mailbox.offer(letter, len, !room.batches_play || channel == VOICE) {
                Err(Undelivered::Full) if channel.is_guaranteed() => {
                    player.kick(Failure::new(Code::BUSY, "the room's mailbox is full"))
                }
                Err(Undelivered::Full) => self.hub.count("dropped", "room_mailbox", 1),
                _ => {}
            }
        }
    }

    pub(super) fn read_mailbox(&mut self, wires: &mut Wires<'_>, link: Link) {
        let Some(session) = self.all.get(&link).filter(|session| session.is_here) else { return };
        let mut items = std::mem::take(&mut self.items);
        session.player.0.mailbox.take(&mut items);
        items.drain(..).for_each(|item| self.act(wires, link, item));
        self.items = items;
    }

    /// From a room of this shard. Whatever waits in the player's mailbox goes first.
    pub(super) fn give(&mut self, wires: &mut Wires<'_>, player: &Player, item: ToPlayer) {
        self.read_mailbox(wires, player.0.link);
        match &item {
            _ if self.is_here(player.0.link) => self.act(wires, player.0.link, item),
            ToPlayer::FromRoom(.., data) => _ = player.offer(data.len(), item),
            _ => player.0.mailbox.insist(item),
        }
    }

    pub(super) fn give_play(
        &mut self,
        wires: &mut Wires<'_>,
        player: &Player,
        member: MemberId,
        channel: Channel,
        data: &[u8],
    ) {
        if player.0.mailbox.len() > 0 || !self.pass(wires, player.0.link, member, channel, data) {
            self.give(wires, player, ToPlayer::FromRoom(member, channel, Bytes::copy_from_slice(data)));
        }
    }

    /// Returns whether the session is here.
    fn pass(
        &mut self,
        wires: &mut Wires<'_>,
        link: Link,
        member: MemberId,
        channel: Channel,
        data: &[u8],
    ) -> bool {
        let mut data = data;
        let Some(session) = self.all.get(&link).filter(|session| session.is_here) else { return false };
        if session.member != member || session.room.is_none() {
            return true;
        } else if channel != CALLS {
            self.scratch.clear();
            self.scratch.push(session.entries);
            self.scratch.extend_from_slice(data);
            data = &self.scratch;
            self.play_bytes[1] += data.len() as u64;
        }
        if let Err(why) = wires.send(link, channel, data) {
            self.close(wires, link, why);
        }
        true
    }

    fn act(&mut self, wires: &mut Wires<'_>, link: Link, item: ToPlayer) {
        let Some(session) = self.all.get_mut(&link) else { return };
        let envelope = match item {
            ToPlayer::Envelope(envelope) => envelope,
            ToPlayer::FromRoom(member, channel, data) => {
                self.pass(wires, link, member, channel, &data);
                return;
            }
            ToPlayer::Close(why) => return self.close(wires, link, why),
            ToPlayer::Depart(trip) => return self.leaving.push((link, trip.0, trip.1)),
            // The directory has told it of a later stay, or of this one's end.
            ToPlayer::Enter(member, ..) if member <= session.member => return,
            ToPlayer::Enter(member, room, envelope) => {
                self.moving.extend((room.shard != self.shard).then_some(link));
                (session.member, session.room, session.entries) =
                    (member, Some(room), session.entries.wrapping_add(1));
                envelope
            }
            ToPlayer::Leave(member, why) => {
                session.member = member;
                match session.room.take() {
                    Some(_) if why != Left::Dropped => session.player.0.dialect.notice(&why),
                    _ => return,
                }
            }
        };
        if let Err(why) = wires.send(link, CALLS, &envelope) {
            self.close(wires, link, why);
        }
    }

    pub(super) fn hand_on(&mut self, wires: &mut Wires<'_>) {
        for (link, destination, reply) in std::mem::take(&mut self.leaving) {
            if let Some(traveller) = self.export(wires, link, destination) {
                _ = reply.send(traveller);
            }
        }
        for (jobs, dispatcher) in
            self.jobs.iter_mut().zip(&self.hub.0.dispatchers).filter(|(jobs, _)| !jobs.is_empty())
        {
            // It is gone only once the server has stopped.
            _ = dispatcher.send(std::mem::take(jobs));
        }
        for link in self.moving.drain(..) {
            let to = self.all.get(&link).and_then(|session| session.room.as_ref()).map(|room| room.shard);
            if let (Link::Peer(peer), Some(to)) = (link, to.filter(|to| *to != self.shard))
                && wires.endpoint.hand_over(peer, to)
                && let Some(mut session) = self.all.remove(&link)
            {
                session.is_here = false;
                session.player.0.mailbox.move_to(to);
                // Before its peer, which goes with the next crossing.
                self.hub.0.posts[usize::from(to)].send(Mail::Session(link, session));
            }
        }
    }

    pub(super) fn report(&mut self) {
        let [inward, outward] = std::mem::take(&mut self.play_bytes);
        self.hub.count("play_bytes", "in", inward);
        self.hub.count("play_bytes", "out", outward);
    }

    pub(super) fn shut(&mut self, wires: &mut Wires<'_>) {
        let mut links =
            Vec::from_iter(self.all.iter().filter(|(_, session)| session.is_here).map(|(link, _)| *link));
        links.sort_unstable();
        for link in links {
            self.read_mailbox(wires, link);
            self.close(wires, link, stopping());
        }
    }
}
