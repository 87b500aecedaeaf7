//! One thread's share of a server: some rooms, and the sessions of their players. It reads no clock.
//!
//! A driver's round is: [`receive`](Shard::receive); each turn from [`next_turn`](Shard::next_turn), run and
//! [ended](Shard::end_turn); [`hand_on`](Shard::hand_on); send the endpoint's packets; [`cross`](Shard::cross).

mod gate;
mod load;
mod saving;
mod sessions;
mod wires;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tickwire_client::protocol::{Left, RoomId, TICKS};
use tickwire_net::DoorEvent;
use tickwire_transport::{Endpoint, Event, Reason};
use tickwire_wire::{Channel, Time};

use self::gate::Gate;
pub(crate) use self::load::Gauge;
use self::load::Meter;
use self::sessions::Sessions;
pub(crate) use self::sessions::{Session, Traveller};
pub(crate) use self::wires::{Link, Wires};
use crate::Hub;
use crate::mailbox::{Mail, Owner};
use crate::room::{Handle, Out, Stage};

/// Each room's phase is this much of a period after the last's, which spreads any number of them evenly.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

struct Slot {
    /// `None` during its turn.
    stage: Option<Box<Stage>>,
    handle: Arc<Handle>,
    deadline: Time,
    has_letters: bool,
    _chore: Arc<()>,
}

pub(crate) struct Shard {
    hub: Hub,
    number: u16,
    /// Only the first shard has one, since it has the sockets.
    gate: Option<Gate>,
    sessions: Sessions,
    rooms: BTreeMap<RoomId, Slot>,
    deadlines: BTreeSet<(Time, RoomId)>,
    with_letters: VecDeque<RoomId>,
    phase: f64,
    mail: Vec<Mail>,
    pub(crate) meter: Meter,
}

impl Shard {
    pub(crate) fn new(hub: &Hub, number: u16) -> Self {
        Self {
            hub: hub.clone(),
            number,
            gate: (number == 0).then(|| Gate::new(hub)),
            sessions: Sessions::new(hub, number),
            rooms: BTreeMap::new(),
            deadlines: BTreeSet::new(),
            with_letters: VecDeque::new(),
            phase: 0.0,
            mail: Vec::new(),
            meter: Meter::default(),
        }
    }

    pub(crate) fn receive(&mut self, now: Time, wires: &mut Wires<'_>) {
        self.read_mail(now, wires);
        while let Some(event) = wires.endpoint.poll_event() {
            let link = Link::Peer(event.peer());
            match (event, &mut self.gate) {
                (Event::Connected { claims, .. }, Some(gate)) => gate.open(now, wires, link, claims, None),
                (Event::Message { channel, data, .. }, _) => self.take(now, wires, link, channel, data),
                (Event::Restored { .. }, _) => self.sessions.note_client(link),
                (Event::Arrived { .. }, _) => self.sessions.arrive(wires, link),
                (Event::Closed { reason, by_peer, .. }, _) => {
                    let is_meant = by_peer && matches!(reason, Reason::Finished | Reason::ShuttingDown);
                    self.lose(link, if is_meant { Left::Asked } else { Left::Dropped });
                }
                _ => {}
            }
        }
        self.read_door(now, wires);
        self.gate.iter_mut().for_each(|gate| gate.update(now, wires, &mut self.sessions));
        // What has just been posted to this shard's own rooms.
        self.read_mail(now, wires);
    }

    fn read_door(&mut self, now: Time, wires: &mut Wires<'_>) {
        while let Some(event) = wires.door.as_mut().and_then(|door| door.poll_event()) {
            let gate = self.gate.as_mut().expect("the shard with the door has the gate");
            match event {
                DoorEvent::Opened { line, carrier, address, .. } => {
                    gate.open(now, wires, Link::Line(line), None, Some((carrier, address)))
                }
                DoorEvent::Message { line, data, .. } => {
                    let (channel, data) = wires::unwrap_play(data);
                    self.take(now, wires, Link::Line(line), channel, data);
                }
                DoorEvent::Closed { line, .. } => self.lose(Link::Line(line), Left::Dropped),
                _ => {}
            }
        }
    }

    fn take(&mut self, now: Time, wires: &mut Wires<'_>, link: Link, channel: Channel, data: Bytes) {
        match &mut self.gate {
            Some(gate) if !self.sessions.has(link) => {
                gate.take(now, wires, &mut self.sessions, link, channel, &data)
            }
            _ => self.sessions.take(now, wires, link, channel, data),
        }
    }

    fn lose(&mut self, link: Link, why: Left) {
        self.gate.iter_mut().for_each(|gate| _ = gate.remove(link));
        self.sessions.end(link, if why == Left::Asked { "LEFT" } else { "LOST" }, why);
    }

    fn read_mail(&mut self, now: Time, wires: &mut Wires<'_>) {
        let mut mail = std::mem::take(&mut self.mail);
        self.hub.0.posts[usize::from(self.number)].take(&mut mail);
        for item in mail.drain(..) {
            match item {
                Mail::For(Owner::Player(link)) => self.sessions.read_mailbox(wires, link),
                Mail::For(Owner::Room(id)) => {
                    let is_news = |slot: &mut Slot| !std::mem::replace(&mut slot.has_letters, true);
                    self.with_letters.extend(self.rooms.get_mut(&id).is_some_and(is_news).then_some(id));
                }
                Mail::Crossing(crossing) => wires.endpoint.handle_crossing(crossing),
                Mail::Session(link, session) => self.sessions.expect(link, session),
                Mail::Leave(link, leave) => self.gate.as_mut().expect("it has asked").take_leave(
                    wires,
                    &mut self.sessions,
                    link,
                    *leave,
                ),
                Mail::Arrivals(travellers, stage) => {
                    let room = stage.as_ref().map(|stage| stage.context.id());
                    travellers
                        .into_iter()
                        .for_each(|(traveller, login)| self.sessions.import(wires, traveller, login, room));
                    stage.into_iter().for_each(|stage| stage.post(&self.hub));
                }
                Mail::Keys => {
                    let (keys, checked) = (self.hub.keys(), "the settings have been checked");
                    wires.endpoint.set_keys(keys.server.clone()).expect("that is one");
                    wires
                        .endpoint
                        .set_token_policy(self.hub.settings().transport(&keys, 0).expect(checked).tokens)
                        .expect(checked);
                }
                Mail::Stage(mut stage) => {
                    self.phase = (self.phase + GOLDEN_RATIO).fract();
                    stage.start(now, self.phase);
                    let (handle, deadline) = (stage.context.handle.clone(), stage.deadline());
                    let _chore = stage.chore.take().expect("a new stage has it");
                    self.deadlines.insert((deadline, handle.id));
                    self.rooms.insert(
                        handle.id,
                        Slot { stage: Some(stage), handle, deadline, has_letters: false, _chore },
                    );
                }
            }
        }
        self.mail = mail;
    }

    /// Lends out the next room that has work. Those with letters take turns with those that are due, so neither can starve the other.
    pub(crate) fn next_turn(&mut self, now: Time, endpoint: &Endpoint) -> Option<Box<Stage>> {
        let due = self.deadlines.first().filter(|(deadline, _)| *deadline <= now).map(|(_, id)| *id);
        let id = loop {
            let waiting = || self.with_letters.pop_front();
            match (due.filter(|_| self.meter.turns.is_multiple_of(2)).or_else(waiting), due) {
                (Some(id), _)
                    if Some(id) == due || self.rooms.get(&id).is_some_and(|slot| slot.has_letters) =>
                {
                    break id;
                }
                (Some(_), _) => {}
                (None, due) => break due?,
            }
        };
        let slot = self.rooms.get_mut(&id).expect("it was just found");
        self.deadlines.remove(&(slot.deadline, id));
        (slot.has_letters, self.meter.turns) = (false, self.meter.turns + 1);
        let mut stage = slot.stage.take().expect("one turn runs at a time");
        if stage.tick_at() <= now {
            self.meter.count_tick(&self.hub, now, now - stage.tick_at(), stage.rate);
            for (member, span) in stage.context.members.values_mut().zip(stage.budget_span.iter().cycle()) {
                if let Link::Peer(peer) = member.player.0.link
                    && self.sessions.is_here(member.player.0.link)
                {
                    member.budget = endpoint.budget(peer, TICKS, *span).bytes;
                }
            }
        }
        Some(stage)
    }

    /// Sends what the room has left to be sent, and takes it back.
    pub(crate) fn end_turn(
        &mut self,
        mut stage: Box<Stage>,
        now: Time,
        took: Duration,
        wires: &mut Wires<'_>,
    ) {
        let (id, context) = (stage.context.handle.id, &mut stage.context);
        for out in context.out.drain(..) {
            match out {
                Out::Play(player, member, channel, place) => {
                    self.sessions.give_play(wires, &player, member, channel, &context.bytes[place])
                }
                Out::Mail(player, item) => self.sessions.give(wires, &player, item),
                // It may drop the game's values.
                Out::Then(act) => _ = catch_unwind(AssertUnwindSafe(|| act(&self.hub))),
            }
        }
        context.bytes.clear();
        if stage.has_ticked {
            stage.context.handle.kind.ticks.record(now, took);
        }
        if let Some(why) = &stage.ending {
            return self.end_room(id, why);
        }
        for (saving, state) in std::mem::take(&mut stage.saved) {
            if self.settle(&stage.context, saving, state, wires) {
                self.end_room(id, &Left::Closed);
                // It drops the game's values.
                return drop(catch_unwind(AssertUnwindSafe(|| drop(stage))));
            }
        }
        let slot = self.rooms.get_mut(&id).expect("its slot waits for it");
        slot.deadline = stage.deadline();
        self.deadlines.insert((slot.deadline, id));
        slot.stage = Some(stage);
    }

    /// For a room that is out on its turn.
    pub(crate) fn end_room(&mut self, id: RoomId, why: &Left) {
        self.hub.0.directory.lock().remove(id, Some(why));
        self.rooms
            .remove(&id)
            .map(|slot| catch_unwind(AssertUnwindSafe(|| drop(slot.handle.mailbox.close()))));
    }

    /// Gives handlers their messages, and sessions to the shards of their rooms.
    pub(crate) fn hand_on(&mut self, now: Time, wires: &mut Wires<'_>) {
        self.sessions.hand_on(wires);
        if let Some(mut gauge) = self.meter.roll(&self.hub, self.number, now) {
            (gauge.queued, gauge.dropped) =
                (self.gate.as_ref().map_or(0, Gate::queued), wires.endpoint.dropped().total());
            self.sessions.report();
        }
    }

    pub(crate) fn cross(&self, endpoint: &mut Endpoint) {
        while let Some((to, crossing)) = endpoint.poll_crossing() {
            match self.hub.0.posts[usize::from(to)].send_crossing(crossing) {
                0 => {}
                lost => self.hub.count("dropped", "between_shards", lost as u64),
            }
        }
    }

    pub(crate) fn deadline(&self) -> Time {
        let rooms = self.deadlines.first().map_or(Time::NEVER, |(deadline, _)| *deadline);
        let own = self.meter.deadline().min(self.gate.as_ref().map_or(Time::NEVER, Gate::deadline));
        if self.with_letters.is_empty() { rooms.min(own) } else { Time::ZERO }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.sessions.is_empty()
    }

    /// Closes every session, once what they have been sent has arrived.
    pub(crate) fn shut(&mut self, wires: &mut Wires<'_>) {
        self.gate.iter_mut().for_each(|gate| gate.shut(wires));
        self.sessions.shut(wires);
    }
}
