//! From a new connection to a player: the hello, the queue, and the welcome.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tickwire_client::protocol::{CALLS, Hello, Queued, RoomId, Welcome};
use tickwire_client::{Code, Failure};
use tickwire_net::Carrier;
use tickwire_transport::{Claims, Token};
use tickwire_wire::{AgreeError, Channel, Envelope, Kind, Protocol, Route, Time};

use super::load::{Admission, WINDOW};
use super::{Link, Sessions, Wires};
use crate::cluster::{Arrival, Leave, Login, unmark_refuge};
use crate::dialect::{Dialect, Format, malformed};
use crate::keys::door_tag;
use crate::mailbox::Mail;
use crate::player::Inner;
use crate::rate::Bucket;
use crate::router::{Signer, panicked};
use crate::{Applicant, Hub, Player, Rate};

const HELLO_TIMEOUT: Duration = Duration::from_secs(10);
const VISITOR_RATE: Rate = Rate::per_second(10).with_burst(100);
/// The queue is served in small steps, so that no tick waits for it: so often, and so many clients in each.
const STEP: Duration = Duration::from_millis(4);
const STEP_LEN: usize = 32;
/// The least time between two tellings of a client's place.
const TELL_EVERY: Duration = Duration::from_secs(1);

/// A client that is not logged in.
pub(super) struct Visitor {
    claims: Option<Box<Claims>>,
    origin: (Carrier, SocketAddr),
    dialect: Dialect,
    flood: Bucket,
    greeting: Option<Greeting>,
    /// Its player's, once it has greeted.
    id: String,
    /// The session that its token is a refuge for.
    refuge: Option<u64>,
    /// What asks the cluster about it stops when this is dropped.
    presence: Arc<()>,
}

struct Greeting {
    call: u32,
    route: Route,
    label: Option<usize>,
    signer: Option<Box<Signer>>,
    ticket: u64,
    told_place: u32,
}

pub(super) struct Gate {
    hub: Hub,
    visitors: BTreeMap<Link, Visitor>,
    hellos_due: VecDeque<(Time, Link)>,
    /// By their tickets.
    queue: BTreeMap<u64, Link>,
    admission: Admission,
    allowance: usize,
    /// Those whose logins the cluster is being asked about.
    asking: usize,
    next_window: Time,
    next_step: Time,
    /// The pass that tells places: when the next may begin, and the ticket and the place that it has come to.
    next_pass: Time,
    pass: Option<(u64, u32)>,
}

impl Gate {
    pub(super) fn new(hub: &Hub) -> Self {
        Self {
            hub: hub.clone(),
            visitors: BTreeMap::new(),
            hellos_due: VecDeque::new(),
            queue: BTreeMap::new(),
            admission: Admission::default(),
            allowance: 0,
            asking: 0,
            next_window: Time::ZERO,
            next_step: Time::ZERO,
            next_pass: Time::ZERO,
            pass: None,
        }
    }

    pub(super) fn queued(&self) -> usize {
        self.queue.len()
    }

    pub(super) fn open(
        &mut self,
        now: Time,
        wires: &Wires<'_>,
        link: Link,
        claims: Option<Box<Claims>>,
        origin: Option<(Carrier, SocketAddr)>,
    ) {
        // One whose path is gone already counts as far away.
        let origin = origin.or_else(|| wires.origin(link)).unwrap_or((Carrier::Udp, ([0; 4], 0).into()));
        let dialect =
            Dialect { version: 0, format: Format::Bits, packing: self.hub.0.app.packings[0].clone() };
        self.visitors.insert(
            link,
            Visitor {
                claims,
                origin,
                dialect,
                flood: Bucket::default(),
                greeting: None,
                id: String::new(),
                refuge: None,
                presence: Arc::default(),
            },
        );
        self.hellos_due.push_back((now + HELLO_TIMEOUT, link));
    }

    pub(super) fn remove(&mut self, link: Link) -> Option<Visitor> {
        let visitor = self.visitors.remove(&link)?;
        visitor.greeting.as_ref().map(|greeting| self.queue.remove(&greeting.ticket));
        Some(visitor)
    }

    fn refuse(&mut self, wires: &mut Wires<'_>, link: Link, why: &Failure) {
        let Some(Visitor { dialect, greeting, .. }) = self.remove(link) else { return };
        greeting.map(|it| wires.send(link, CALLS, &dialect.refusal(Kind::Request(it.call), it.route, why)));
        wires.close(link, &dialect, why);
        tracing::debug!(cause = why.text, "a login is refused");
        self.hub.count("logins_refused", why.code.name(), 1);
    }

    pub(super) fn take(
        &mut self,
        now: Time,
        wires: &mut Wires<'_>,
        sessions: &mut Sessions,
        link: Link,
        channel: Channel,
        data: &[u8],
    ) {
        if let Err(why) = self.read(now, wires, sessions, link, channel, data) {
            self.refuse(wires, link, &why);
        }
    }

    fn read(
        &mut self,
        now: Time,
        wires: &mut Wires<'_>,
        sessions: &mut Sessions,
        link: Link,
        channel: Channel,
        data: &[u8],
    ) -> Result<(), Failure> {
        let Some(visitor) = self.visitors.get_mut(&link) else { return Ok(()) };
        let too_soon = Failure::new(Code::NOT_LOGGED_IN, "send a Hello first, and wait for its answer");
        if !visitor.flood.take(now, VISITOR_RATE, 1 + data.len() / 1024) {
            return Err(Failure::new(Code::RATE_LIMITED, "the client sends too much before it is logged in"));
        } else if channel != CALLS {
            return Err(too_soon);
        }
        let Envelope { kind, route, body, .. } = visitor.dialect.packing.unpack(data).map_err(malformed)?;
        let (Kind::Request(call), Some(format), None) = (kind, Format::of_hello(route), &visitor.greeting)
        else {
            return wires.send(link, CALLS, &visitor.dialect.refusal(kind, route, &too_soon));
        };
        let ticket = self.hub.serial();
        visitor.dialect.format = format;
        visitor.greeting = Some(Greeting { call, route, label: None, signer: None, ticket, told_place: 0 });
        visitor.judge(&self.hub, now, wires, link, &body)?;

        let is_back = self.hub.player(&visitor.id).is_some()
            || self.hub.0.directory.lock().held_for(&visitor.id).is_some();
        if !is_back {
            self.hub.refuse_if_draining()?;
        }
        let has_space = self.hub.0.roster.lock().players.len() < self.hub.settings().max_players as usize;
        if is_back || visitor.refuge.is_some() && has_space || self.queue.is_empty() && self.take_place() {
            self.admit(wires, sessions, link);
        } else if self.queue.len() >= self.hub.settings().max_queue as usize {
            return Err(Failure::new(Code::FULL, "the server is full, and so is its queue"));
        } else {
            self.queue.insert(ticket, link);
            self.tell(wires, link, self.queue.len() as u32);
        }
        Ok(())
    }

    fn take_place(&mut self) -> bool {
        let has_room = self.allowance > 0
            && self.hub.0.roster.lock().players.len() + self.asking
                < self.hub.settings().max_players as usize;
        self.allowance -= usize::from(has_room);
        has_room
    }

    fn tell(&mut self, wires: &mut Wires<'_>, link: Link, place: u32) {
        if let Some(Visitor { dialect, greeting: Some(Greeting { told_place, .. }), .. }) =
            self.visitors.get_mut(&link)
            && std::mem::replace(told_place, place) != place
        {
            // If its queue is full of these, the transport will close it.
            _ = wires.send(link, CALLS, &dialect.notice(&Queued { place }));
        }
    }

    fn admit(&mut self, wires: &mut Wires<'_>, sessions: &mut Sessions, link: Link) {
        let Some(Visitor { id, claims, dialect, refuge, presence, greeting: Some(greeting), .. }) =
            self.visitors.get(&link)
        else {
            return;
        };
        let (hub, version) = (self.hub.clone(), dialect.version);
        if hub.membership().is_none() {
            return match hub.admits(&Applicant {
                claims: claims.as_deref(),
                version,
                has_seat: hub.seat_here(id).is_some(),
            }) {
                Ok(()) => self.welcome(wires, sessions, link, None, None),
                Err(why) => self.refuse(wires, link, &why),
            };
        }
        let arrival = Arrival {
            id: id.clone(),
            claims: claims.clone(),
            version,
            refuge: *refuge,
            presence: Arc::downgrade(presence),
        };
        self.queue.remove(&greeting.ticket);
        self.asking += 1;
        self.hub.spawn(async move {
            let leave = AssertUnwindSafe(hub.take_login(hub.membership().expect("it is a node"), arrival))
                .catch_unwind()
                .await;
            hub.0.posts[0].send(Mail::Leave(link, leave.unwrap_or_else(|panic| Err(panicked(panic))).into()));
        });
    }

    pub(super) fn take_leave(
        &mut self,
        wires: &mut Wires<'_>,
        sessions: &mut Sessions,
        link: Link,
        leave: Leave,
    ) {
        self.asking -= 1;
        match leave {
            Ok((turn, seat)) => self.welcome(wires, sessions, link, Some(turn.login()), seat),
            Err(why) => self.refuse(wires, link, &why),
        }
    }

    fn welcome(
        &mut self,
        wires: &mut Wires<'_>,
        sessions: &mut Sessions,
        link: Link,
        login: Option<Login>,
        seat: Option<RoomId>,
    ) {
        let Some(Visitor { id, claims, origin, dialect, greeting: Some(greeting), .. }) = self.remove(link)
        else {
            return;
        };
        let (hub, Greeting { call, route, label, signer, .. }) = (&self.hub, greeting);
        let player = Player(Arc::new(Inner {
            claims,
            label,
            signer,
            login: login.into(),
            ..Inner::new(hub, link, &id, dialect, origin)
        }));
        hub.log_in(&player);
        let (dialect, held) = (&player.0.dialect, hub.0.directory.lock().held_for(&id).or(seat));
        let compresses = !Arc::ptr_eq(&dialect.packing, &hub.0.app.packings[0]);
        let welcome =
            Welcome { player: id, version: dialect.version, compresses, session: player.0.session, held };
        let body = dialect.encode(route, &welcome).expect("a token's player fits");
        _ = wires.send(link, CALLS, &dialect.pack(Kind::Response(call), route, &body));
        hub.note_event(Some(&player), None, format_args!("logged in"));
        sessions.start(player);
    }

    pub(super) fn update(&mut self, now: Time, wires: &mut Wires<'_>, sessions: &mut Sessions) {
        if now >= self.next_window {
            let players = self.hub.0.roster.lock().players.len();
            self.allowance =
                self.admission.allowance(players, self.hub.load(), self.hub.settings().max_load());
            self.next_window = now + WINDOW;
        }
        while let Some((_, link)) = self.hellos_due.pop_front_if(|(due, _)| *due <= now) {
            if self.visitors.get(&link).is_some_and(|visitor| visitor.greeting.is_none()) {
                self.refuse(wires, link, &Failure::new(Code::NOT_LOGGED_IN, "no Hello came within 10 s"));
            }
        }
        if now < self.deadline() {
            return;
        }
        self.next_step = now + STEP;
        for _ in 0..STEP_LEN {
            let Some((_, &link)) = self.queue.first_key_value() else { break };
            match self.hub.refuse_if_draining() {
                Err(why) => self.refuse(wires, link, &why),
                Ok(()) if self.take_place() => self.admit(wires, sessions, link),
                Ok(()) => break,
            }
        }
        self.tell_places(now, wires);
    }

    fn tell_places(&mut self, now: Time, wires: &mut Wires<'_>) {
        if self.pass.is_none() && now >= self.next_pass {
            (self.pass, self.next_pass) = (Some((0, 1)), now + TELL_EVERY);
        }
        for _ in 0..STEP_LEN {
            let Some((from, place)) = self.pass.take() else { break };
            let Some((&ticket, &link)) = self.queue.range(from..).next() else { break };
            self.tell(wires, link, place);
            self.pass = Some((ticket + 1, place + 1));
        }
    }

    /// All else that it has to do can wait for the shard's next window.
    pub(super) fn deadline(&self) -> Time {
        if self.queue.is_empty() { Time::NEVER } else { self.next_step }
    }

    pub(super) fn shut(&mut self, wires: &mut Wires<'_>) {
        while let Some((&link, _)) = self.visitors.first_key_value() {
            self.refuse(wires, link, &super::sessions::stopping());
        }
    }
}

/// `error` is as the client would have it.
fn disagreement(error: AgreeError) -> Failure {
    let AgreeError::NoSharedVersion { ours, theirs, advice } = error else { return malformed(error) };
    let [(a, b), (c, d)] = [ours, theirs].map(|versions| versions.into_inner());
    Failure::new(
        Code::VERSION,
        format!("the client speaks versions {a} to {b}, and the server {c} to {d}. {advice}").trim_end(),
    )
}

impl Visitor {
    fn judge(
        &mut self,
        hub: &Hub,
        now: Time,
        wires: &mut Wires<'_>,
        link: Link,
        body: &[u8],
    ) -> Result<(), Failure> {
        let Hello { oldest, newest, token, label, compression } = self.dialect.decode(body)?;
        let (app, greeting) = (&hub.0.app, self.greeting.as_mut().expect("it has just greeted"));
        let agreed = Protocol::new(oldest..=newest).map_err(malformed)?.agree(&app.protocol.greeting());
        self.dialect.version = agreed.map_err(disagreement)?.version;

        let forbidden = |cause: &dyn std::fmt::Display| Failure::new(Code::FORBIDDEN, cause);
        if let (Link::Line(_), Some(token)) = (link, token) {
            let token: Token = token.parse().map_err(|error| forbidden(&error))?;
            self.claims = Some(wires.endpoint.redeem(now, &token).map_err(|error| forbidden(&error))?.into());
            greeting.signer = Some(Signer::new(door_tag(&hub.keys().door, &token).as_ref()).into());
        }
        self.refuge = hub.membership().and(self.claims.as_deref_mut()).and_then(unmark_refuge);
        self.id = self
            .claims
            .as_ref()
            .map_or_else(|| format!("~{:016x}", hub.random()), |claims| claims.player.clone());
        self.claims.take_if(|_| self.refuge.is_some() && self.id.starts_with('~'));
        match &self.claims {
            Some(claims) if claims.player.starts_with('~') => {
                return Err(forbidden(&"only an anonymous player's name begins with ~"));
            }
            None if !hub.settings().anonymous.allows(self.origin) => {
                return Err(forbidden(&"the server admits only players with a token"));
            }
            _ => {}
        }
        greeting.label = hub.settings().labels.iter().position(|known| Some(known) == label.as_ref());
        app.packing(compression.as_deref()).into_iter().for_each(|packing| self.dialect.packing = packing);
        Ok(())
    }
}
