//! One player's session with a server.

mod rejoin;

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::time::Duration;

use tickwire_transport::{self as transport, Absence, Endpoint, PeerId, Reason, SendError};
use tickwire_wire::{
    Channel, Compression, EncodeError, Envelope, Kind, Message, Packing, Route, Time, Version, Wire,
};

use crate::call::{Reply, Slot};
use crate::protocol::{
    CALLS, Cancel, Entered, Hello, Join, Left, MAX_VOICE_LEN, Presence, Queued, Refuge, RoomInfo, VOICE,
    Welcome, check_channel, version_of,
};
use crate::scout::Scout;
use crate::stay::Stay;
use crate::{Call, CallError, CallOptions, Code, Event, Failure, Push, Request, Untyped};

/// The most events that may be unread, and the most bytes unsent between two updates.
const MAX_EVENTS: usize = 1 << 16;
const MAX_UNSENT: usize = 4 << 20;
const HELLO: u32 = 0;
const MOVE_PATIENCE: Duration = Duration::from_secs(1);

/// The settings of a [`Client`]. Start from the default and change fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Those of the game's protocol that it speaks. Default: only 1.
    pub versions: RangeInclusive<Version>,
    /// Its build, in up to 64 bytes, for the server's metrics. Default: none.
    pub label: Option<String>,
    /// For calls and pushes, both ways, if the server has it too. Default: none.
    pub compression: Compression,
    /// How long a call waits for its answer. Default 15 s.
    pub timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            versions: 1..=1,
            label: None,
            compression: Compression::None,
            timeout: Duration::from_secs(15),
        }
    }
}

/// Appends a message in a version.
trait Encode: FnOnce(Version, &mut Vec<u8>) -> Result<(), EncodeError> {}

impl<F: FnOnce(Version, &mut Vec<u8>) -> Result<(), EncodeError>> Encode for F {}

fn verbatim(message: &[u8]) -> impl Encode {
    move |_, body: &mut Vec<u8>| {
        body.extend_from_slice(message);
        Ok(())
    }
}

struct Pending {
    name: &'static str,
    slot: Slot,
    timeout: Duration,
    sent: Option<Time>,
}

/// A session with a server, over one peer of an endpoint.
///
/// In each frame: [hand it](Self::handle_event) that peer's events, [poll](Self::poll_event) its own, call and play, and [`update`](Self::update).
pub struct Client {
    peer: PeerId,
    options: Options,
    packing: Packing,
    place: Option<u32>,
    welcome: Option<Welcome>,
    room: Option<(RoomInfo, Option<u16>)>,
    stay: Stay,
    spoken: u16,
    last_call: u32,
    pending: BTreeMap<u32, Pending>,
    /// Each with its end in `bytes`, and its call if it is a request.
    unsent: Vec<(Channel, usize, Option<u32>)>,
    bytes: Vec<u8>,
    events: VecDeque<Event>,
    now: Time,
    /// Why it is to be closed at the next update, and why it has been.
    closing: Option<Reason>,
    ended: Option<Reason>,
    /// A move to another node is no interruption until then.
    move_is_late_at: Time,
    scout: Scout,
    /// The way back into its room, after its node has failed.
    returning: Option<(Call<Join>, u8)>,
}

impl Client {
    /// `peer` is what [`Endpoint::connect`] has just returned. It logs in as soon as that is connected.
    pub fn new(peer: PeerId, options: Options) -> Self {
        let mut packing = Packing::default();
        packing.max_len = 16 << 20;
        Self {
            peer,
            options,
            packing,
            place: None,
            welcome: None,
            room: None,
            stay: Stay::default(),
            spoken: 0,
            last_call: HELLO,
            pending: BTreeMap::new(),
            unsent: Vec::new(),
            bytes: Vec::new(),
            events: VecDeque::new(),
            now: Time::ZERO,
            closing: None,
            ended: None,
            move_is_late_at: Time::NEVER,
            scout: Scout::new(),
            returning: None,
        }
    }

    /// The endpoint's name for the server. It changes when the client has [rejoined](Event::Rejoined).
    pub const fn peer(&self) -> PeerId {
        self.peer
    }

    /// Whether a peer's events are this client's. In a cluster it may dial a second by itself.
    pub fn has_peer(&self, peer: PeerId) -> bool {
        self.peer == peer || self.scout.peer() == Some(peer)
    }

    /// What the server said when it let the player in.
    pub const fn welcome(&self) -> Option<&Welcome> {
        self.welcome.as_ref()
    }

    /// The place that it was last told, while it waits for that.
    pub fn place_in_queue(&self) -> Option<u32> {
        self.place.filter(|_| self.welcome.is_none() && self.ended.is_none())
    }

    /// Why the session is over, once it is or is being closed.
    pub const fn closed(&self) -> Option<&Reason> {
        self.ended.as_ref()
    }

    /// The room that the player is in, as it was when they entered.
    pub fn room(&self) -> Option<&RoomInfo> {
        self.room.as_ref().map(|(room, _)| room)
    }

    /// The player's seat there.
    pub fn seat(&self) -> Option<u16> {
        self.room.as_ref()?.1
    }

    /// Sends a request.
    pub fn call<R: Request>(&mut self, request: &R) -> Call<R> {
        self.call_with(request, CallOptions::default())
    }

    /// The same with a timeout or a key of its own.
    pub fn call_with<R: Request>(&mut self, request: &R, options: CallOptions) -> Call<R> {
        self.begin((R::ROUTE, R::NAME, R::IS_CRITICAL), options, |version, body| {
            request.encode(version, body)
        })
    }

    /// The same for a request that is encoded already, in the version that was agreed.
    pub fn call_untyped(
        &mut self,
        route: Route,
        is_critical: bool,
        request: &[u8],
        options: CallOptions,
    ) -> Call<Untyped> {
        self.begin((route, "an untyped request", is_critical), options, verbatim(request))
    }

    fn begin<R>(
        &mut self,
        (route, name, is_critical): (Route, &'static str, bool),
        options: CallOptions,
        encode: impl Encode,
    ) -> Call<R> {
        self.last_call = self.last_call.wrapping_add(1).max(HELLO + 1);
        let (number, session) = (self.last_call, self.welcome.as_ref().map_or(0, |it| it.session));
        let (key, slot) =
            (options.key.unwrap_or(u128::from(session) << 64 | u128::from(number)), Slot::default());
        let timeout = options.timeout.unwrap_or(self.options.timeout);
        self.pending.insert(number, Pending { name, slot: slot.clone(), timeout, sent: None });
        let body = if is_critical { key.to_be_bytes().into() } else { Vec::new() };
        if let Err(failure) = self.write(Some(number), route, body, encode) {
            self.settle(number, Err(failure));
        }
        Call { number, key, slot, request: PhantomData }
    }

    /// Answers a call with [`Code::CANCELLED`], and has the server stop its handler. That of a critical request runs to its end.
    pub fn cancel<R>(&mut self, call: &Call<R>) {
        self.give_up(call.number, Failure::new(Code::CANCELLED, "the call was cancelled"));
    }

    fn give_up(&mut self, call: u32, failure: Failure) {
        if self.settle(call, Err(failure)) {
            // If this cannot be sent, the server's own deadline ends the handler.
            _ = self.notify(&Cancel { call });
        }
    }

    /// Sends a message that wants no answer. If the server does not take it, it pushes [`Refused`](crate::protocol::Refused).
    pub fn notify<M: Message>(&mut self, message: &M) -> Result<(), Failure> {
        self.write(None, M::ROUTE, Vec::new(), |version, body| message.encode(version, body))
    }

    /// The same for one that is encoded already.
    pub fn notify_untyped(&mut self, route: Route, message: &[u8]) -> Result<(), Failure> {
        self.write(None, route, Vec::new(), verbatim(message))
    }

    fn write(
        &mut self,
        call: Option<u32>,
        route: Route,
        mut body: Vec<u8>,
        encode: impl Encode,
    ) -> Result<(), Failure> {
        let game = self.check()?.version;
        encode(version_of(route, game), &mut body)?;
        self.packing.pack(call.map_or(Kind::Notification, Kind::Request), route, &body, &mut self.bytes);
        self.unsent.push((CALLS, self.bytes.len(), call));
        Ok(())
    }

    fn check(&self) -> Result<&Welcome, Failure> {
        match (self.ended.as_ref().or(self.closing.as_ref()), &self.welcome) {
            (Some(reason), _) => Err(Failure::new(Code::CLOSED, reason)),
            (_, None) => {
                Err(Failure::new(Code::NOT_LOGGED_IN, "the server has not welcomed this client yet"))
            }
            _ if self.bytes.len() > MAX_UNSENT => {
                Err(Failure::new(Code::BUSY, "4 MiB are waiting for an update"))
            }
            (_, Some(welcome)) => Ok(welcome),
        }
    }

    /// Sends a message to the room, on a channel from 0 to 7 but for [`CALLS`] and [`VOICE`]. If a reliable one finds the transport's queue full, the session is closed.
    pub fn play(&mut self, channel: Channel, data: &[u8]) -> Result<(), Failure> {
        if [CALLS, VOICE].contains(&channel) {
            return Err(Failure::new(Code::MALFORMED, format!("{channel:?} is the server's own channel")));
        }
        check_channel(channel).and_then(|()| self.write_play(channel, &[], data))
    }

    /// Sends a frame of voice to the player's team: up to 1,000 bytes, and 100 a second.
    pub fn speak(&mut self, frame: &[u8]) -> Result<(), Failure> {
        if frame.len() > MAX_VOICE_LEN {
            return Err(Failure::new(Code::MALFORMED, "a frame of voice is over 1,000 bytes"));
        }
        self.write_play(VOICE, &self.spoken.to_le_bytes(), frame)
            .map(|()| self.spoken = self.spoken.wrapping_add(1))
    }

    fn write_play(&mut self, channel: Channel, head: &[u8], data: &[u8]) -> Result<(), Failure> {
        self.check()?;
        self.room.as_ref().ok_or_else(|| Failure::new(Code::NOT_FOUND, "the player is in no room"))?;
        [&[self.stay.count], head, data].iter().for_each(|part| self.bytes.extend_from_slice(part));
        self.unsent.push((channel, self.bytes.len(), None));
        Ok(())
    }

    /// Ends the session once what has been sent has arrived. The player's seat is not held. [`Event::Closed`] follows.
    pub fn close(&mut self) {
        self.closing.get_or_insert(Reason::Finished);
    }

    /// Takes one of the endpoint's events about this client's [peers](Self::has_peer). It ignores any other.
    pub fn handle_event(&mut self, now: Time, event: transport::Event) {
        self.now = now;
        match event {
            _ if Some(event.peer()) == self.scout.peer() => self.hear_scout(event),
            _ if event.peer() != self.peer => {}
            transport::Event::Connected { .. } => match self.hello() {
                Ok(hello) => {
                    self.bytes.extend(hello);
                    self.unsent.push((CALLS, self.bytes.len(), None));
                }
                Err(failure) => self.fail(failure),
            },
            transport::Event::Interrupted { cause, .. } => {
                self.scout.on_interrupted(now);
                match cause {
                    Absence::Moving => self.move_is_late_at = now + MOVE_PATIENCE,
                    _ => self.events.push_back(Event::Interrupted),
                }
            }
            transport::Event::Restored { .. } => {
                self.scout.on_restored(now);
                let was_told = std::mem::replace(&mut self.move_is_late_at, Time::NEVER) == Time::NEVER;
                self.events.extend(was_told.then_some(Event::Restored));
            }
            transport::Event::Message { .. } if self.events.len() + self.stay.waiting() >= MAX_EVENTS => {
                self.fail(Failure::new(Code::TOO_SLOW, "the game does not poll its client's events"));
            }
            transport::Event::Message { channel: CALLS, data, .. } => {
                if let Err(error) = self.read(&data) {
                    self.fail(Failure::new(Code::MALFORMED, format!("the server's message: {error}")));
                }
            }
            transport::Event::Message { channel, data, .. } => {
                self.events.extend(self.stay.take(channel, data))
            }
            transport::Event::Closed { reason, .. } => {
                let goes_on = !self.is_leaving() && self.scout.on_closed(now, &reason);
                if !goes_on {
                    self.end(reason);
                }
            }
            _ => {}
        }
    }

    fn end(&mut self, reason: Reason) {
        // The client's own account of a failure is not cut short.
        let own = self.closing.take().or(self.ended.take()).filter(|own| *own != Reason::Finished);
        let reason = own.unwrap_or(reason);
        self.fail_calls(&reason);
        self.scout.recall();
        (self.room, self.returning, self.ended, self.move_is_late_at) =
            (None, None, Some(reason.clone()), Time::NEVER);
        self.events.push_back(Event::Closed(reason));
    }

    fn fail_calls(&mut self, reason: &Reason) {
        while let Some((&call, _)) = self.pending.first_key_value() {
            self.settle(call, Err(Failure::new(Code::CLOSED, reason)));
        }
    }

    fn fail(&mut self, failure: Failure) {
        self.closing.get_or_insert(failure.into());
    }

    fn hello(&self) -> Result<Vec<u8>, Failure> {
        let (Options { versions, label, compression, .. }, mut envelope) = (&self.options, Vec::new());
        let (label, compression) = (label.clone(), Some(compression.name()));
        let hello =
            Hello { oldest: *versions.start(), newest: *versions.end(), token: None, label, compression };
        Packing::default().pack(Kind::Request(HELLO), Hello::ROUTE, &hello.to_bytes()?, &mut envelope);
        Ok(envelope)
    }

    fn read(&mut self, data: &[u8]) -> Result<(), Box<dyn std::error::Error>> {
        let Envelope { kind, route, body, .. } = self.packing.unpack(data)?;
        let version = version_of(route, self.welcome.as_ref().map_or(0, |it| it.version));
        match (kind, route) {
            (Kind::Response(HELLO), _) => {
                let welcome = Welcome::decode(version, &body)?;
                self.take_welcome(welcome, Event::Welcomed);
            }
            (Kind::Error(HELLO), _) => {
                if let CallError::<()>::Failed(failure) = Wire::decode(version, &body)? {
                    self.fail(failure);
                }
            }
            (Kind::Response(call) | Kind::Error(call), _) => {
                self.settle(
                    call,
                    Ok(Reply { is_error: kind == Kind::Error(call), version, body: body.to_vec() }),
                );
            }
            (_, Queued::ROUTE) => self
                .events
                .push_back(Event::Queued(*self.place.insert(Queued::decode(version, &body)?.place))),
            (_, Refuge::ROUTE) => self.scout.learn(self.now, Wire::decode(version, &body)?),
            (_, Presence::ROUTE) => self.events.push_back(Event::Presence(Wire::decode(version, &body)?)),
            (_, Entered::ROUTE) => {
                let entered = Entered::decode(version, &body)?;
                self.room = Some((entered.room.clone(), entered.seat));
                self.events.extend([Event::Entered(entered)].into_iter().chain(self.stay.enter()));
            }
            (_, Left::ROUTE) => {
                self.room = None;
                self.events.push_back(Event::Left(Wire::decode(version, &body)?));
            }
            _ => self.events.push_back(Event::Push(Push { route, version, body: body.to_vec() })),
        }
        Ok(())
    }

    fn take_welcome(&mut self, welcome: Welcome, event: fn(Welcome) -> Event) {
        self.packing.compression =
            if welcome.compresses { self.options.compression.clone() } else { Compression::None };
        self.events.push_back(event(self.welcome.insert(welcome).clone()));
    }

    /// Returns whether the call was still waiting.
    fn settle(&mut self, call: u32, reply: Result<Reply, Failure>) -> bool {
        let Some(Pending { name, slot, sent, .. }) = self.pending.remove(&call) else { return false };
        let failure = match &reply {
            Err(failure) => Some(failure.code),
            Ok(Reply { is_error: false, .. }) => None,
            // A failure reads the same whatever the request's own error is.
            Ok(Reply { version, body, .. }) => {
                CallError::<()>::decode(*version, body).ok().and_then(|it| it.code())
            }
        };
        slot.get_or_init(|| reply);
        // A tool that only calls, and never polls, loses these and keeps its session.
        if self.events.len() < MAX_EVENTS / 2 {
            self.events.push_back(Event::Answered {
                name,
                took: self.now - sent.unwrap_or(self.now),
                failure,
            });
        }
        true
    }

    /// Gives up the calls that are overdue, and hands what is to be sent to the endpoint.
    pub fn update(&mut self, now: Time, endpoint: &mut Endpoint) {
        self.now = now;
        if now >= self.move_is_late_at {
            self.move_is_late_at = Time::NEVER;
            self.events.push_back(Event::Interrupted);
        }
        self.tend_scout(endpoint);
        let is_overdue = |it: &mut Pending| now - *it.sent.get_or_insert(now) >= it.timeout;
        for call in
            Vec::from_iter(self.pending.iter_mut().filter_map(|(call, it)| is_overdue(it).then_some(*call)))
        {
            self.give_up(call, Failure::new(Code::DEADLINE, "the server did not answer in time"));
        }
        let (mut unsent, mut start) = (std::mem::take(&mut self.unsent), 0);
        for (channel, end, call) in unsent.drain(..) {
            let sent =
                endpoint.send(self.peer, channel, &self.bytes[std::mem::replace(&mut start, end)..end]);
            let failure = match sent {
                Ok(_) | Err(SendError::NotConnected) => continue,
                Err(SendError::Full) if !channel.is_guaranteed() => continue,
                Err(error @ SendError::Full) => Failure::new(Code::BUSY, error),
                Err(error) => Failure::new(Code::MALFORMED, error),
            };
            match call {
                Some(call) => _ = self.settle(call, Err(failure)),
                None => self.fail(failure),
            }
        }
        self.unsent = unsent;
        self.bytes.clear();
        if let Some(reason) = self.closing.take().filter(|_| self.ended.is_none()) {
            endpoint.close(self.peer, self.ended.insert(reason).clone());
        }
    }

    /// When [`update`](Self::update) next has work.
    pub fn poll_deadline(&self) -> Time {
        let calls = self.pending.values().map(|it| it.sent.map_or(Time::ZERO, |sent| sent + it.timeout));
        let has_work = !self.unsent.is_empty() || self.closing.is_some();
        calls
            .chain(has_work.then_some(Time::ZERO))
            .fold(self.scout.deadline().min(self.move_is_late_at), Time::min)
    }

    /// The next thing that has happened.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    /// Whether [`poll_event`](Self::poll_event) has one.
    pub fn has_event(&self) -> bool {
        !self.events.is_empty()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("welcome", &self.welcome)
            .field("room", &self.room)
            .finish_non_exhaustive()
    }
}
