use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::time::Duration;

use tickwire_wire::{Node, Path, Time, Transmit};

use crate::buffers::Shared;
use crate::handshake::noise::Secrets;
use crate::handshake::{Body, Cookie, Dial, Init, Listener, Packet, Progress, SmallDatagram, Terms};
use crate::packet::{self, Header};
use crate::peer::Peer;
use crate::slots::{Slots, State};
use crate::stats::DropCause;
use crate::{
    Budget, Channel, ChannelOptions, Cipher, Config, ConfigError, ConnectError, Dropped, Event, MessageId,
    PeerId, PublicKey, Reason, SecretKey, SendError, Stats, Trust,
};

/// The most handshake answers that wait for the driver.
const MAX_ANSWERS: usize = 1024;

/// All the peers behind one socket.
///
/// The game's side of it never needs the time: calls only queue work, which the driver's next
/// [`poll_transmit`](Node::poll_transmit) carries out.
pub struct Endpoint {
    config: Config,
    secrets: Secrets,
    listener: Option<Listener>,
    slots: Slots,
    shared: Shared,
    /// The peers that were accepted, so that a repeated Init makes no second one.
    accepted: BTreeMap<Cookie, PeerId>,
    answers: VecDeque<(Path, SmallDatagram)>,
    dropped: Dropped,
}

impl Endpoint {
    /// An endpoint that only dials. `seed` must be secret and fresh, since all keys come from it.
    pub fn client(config: Config, seed: [u8; 32]) -> Result<Self, ConfigError> {
        config.check()?;
        Ok(Self {
            slots: Slots::new(config.max_peers),
            config,
            secrets: Secrets::new(seed),
            listener: None,
            shared: Shared::default(),
            accepted: BTreeMap::new(),
            answers: VecDeque::new(),
            dropped: Dropped::default(),
        })
    }

    /// An endpoint that accepts clients under `key`, and can dial too. `seed` must be secret and fresh.
    pub fn server(config: Config, key: SecretKey, seed: [u8; 32]) -> Result<Self, ConfigError> {
        let mut endpoint = Self::client(config, seed)?;
        endpoint.listener = Some(Listener::new(key, &mut endpoint.secrets));
        Ok(endpoint)
    }

    /// The key that clients should pin, if this is a server.
    pub fn public_key(&self) -> Option<PublicKey> {
        self.listener.as_ref().map(Listener::public_key)
    }

    /// Starts a handshake. [`Event::Connected`] or [`Event::Closed`] follows.
    pub fn connect(&mut self, path: Path, trust: Trust) -> Result<PeerId, ConnectError> {
        let id = self.slots.vacancy().ok_or(ConnectError::TooManyPeers)?;
        let terms = self.terms(id, self.config.max_message_from_server);
        let dial = Dial::new(path, trust, terms, self.config.connect_timeout, &mut self.secrets);
        self.slots.occupy(id, State::Dialing(Box::new(dial)));
        Ok(id)
    }

    /// Queues a message, of which it keeps a copy.
    pub fn send(&mut self, peer: PeerId, channel: Channel, data: &[u8]) -> Result<MessageId, SendError> {
        self.queue(peer, channel, data, false)
    }

    /// Queues a message for which exactly one [`Event::Receipt`] or [`Event::Unconfirmed`] will come.
    pub fn send_with_receipt(
        &mut self,
        peer: PeerId,
        channel: Channel,
        data: &[u8],
    ) -> Result<MessageId, SendError> {
        self.queue(peer, channel, data, true)
    }

    fn queue(
        &mut self,
        id: PeerId,
        channel: Channel,
        data: &[u8],
        receipt: bool,
    ) -> Result<MessageId, SendError> {
        let peer = self.slots.peer_mut(id).filter(|peer| peer.is_open()).ok_or(SendError::NotConnected)?;
        let message = peer.session.send(channel, data, receipt, &self.config, &mut self.shared)?;
        self.slots.wake(id.index);
        Ok(message)
    }

    /// The options of one channel to one peer, to read or change while connected.
    pub fn channel(&mut self, peer: PeerId, channel: Channel) -> Result<&mut ChannelOptions, SendError> {
        self.slots.peer_mut(peer).ok_or(SendError::NotConnected)?.session.options(channel, &self.config)
    }

    /// The next thing that the game should know. A peer can send only so far ahead of this call.
    pub fn poll_event(&mut self) -> Option<Event> {
        let event = self.shared.events.pop_front()?;
        if let Event::Message { peer: id, channel, data } = &event
            && self.slots.peer_mut(*id).is_some_and(|peer| peer.session.on_read(*channel, data.len()))
        {
            self.slots.wake(id.index);
        }
        if let Event::Closed { peer, .. } = &event {
            self.slots.vacate(*peer);
        }
        Some(event)
    }

    /// Whether [`poll_event`](Self::poll_event) has one.
    pub fn has_event(&self) -> bool {
        !self.shared.events.is_empty()
    }

    /// Closes once all that is queued is confirmed, waiting at most the [timeout](Config::timeout).
    /// The peer is told the reason, and [`Event::Closed`] follows.
    pub fn close(&mut self, peer: PeerId, reason: Reason) {
        self.close_within(peer, reason, self.config.timeout);
    }

    /// Closes without waiting for what is queued. The peer is still told the reason.
    pub fn close_now(&mut self, peer: PeerId, reason: Reason) {
        self.close_within(peer, reason, Duration::ZERO);
    }

    fn close_within(&mut self, id: PeerId, reason: Reason, patience: Duration) {
        match self.slots.get_mut(id) {
            Some(State::Dialing(_)) => self.end(id, Some(reason), false),
            Some(State::Live(peer)) => {
                peer.close(reason, patience);
                self.slots.wake(id.index);
            }
            _ => {}
        }
    }

    /// Every peer that has not ended, those in a handshake included.
    pub fn peers(&self) -> impl Iterator<Item = PeerId> {
        self.slots.ids()
    }

    /// The path to a connected peer.
    pub fn path(&self, peer: PeerId) -> Option<Path> {
        self.slots.peer(peer).map(Peer::path)
    }

    /// The statistics of a connected peer.
    pub fn stats(&self, peer: PeerId) -> Option<Stats> {
        self.slots.peer(peer).map(Peer::stats)
    }

    /// How much the path will take on a channel in a tick of this length, with no queue building up:
    /// nothing, if the peer is not connected. What is sent comes off it at once, and it grows as it is used.
    pub fn budget(&self, peer: PeerId, channel: Channel, tick: Duration) -> Budget {
        let peer = self.slots.peer(peer).filter(|peer| peer.is_open());
        peer.map(|peer| peer.budget(channel, tick, &self.config)).unwrap_or_default()
    }

    /// The datagrams that were thrown away so far.
    pub fn dropped(&self) -> Dropped {
        self.dropped
    }

    fn terms(&self, id: PeerId, max_message: usize) -> Terms {
        let cipher = Cipher::supported(self.config.cipher as u8);
        Terms { connection: id.index, cipher, max_message, window: self.config.receive_window }
    }

    /// Frees all that a peer holds. Its slot stays taken until the game has heard, if it is told.
    fn end(&mut self, id: PeerId, reason: Option<Reason>, by_peer: bool) {
        if let State::Live(peer) = self.slots.retire(id) {
            peer.session.abandon(&mut self.shared);
            peer.cookie.map(|cookie| self.accepted.remove(&cookie));
        }
        match reason {
            Some(reason) => self.shared.events.push_back(Event::Closed { peer: id, reason, by_peer }),
            None => self.slots.vacate(id),
        }
    }

    fn handle_sealed(&mut self, arrival: Time, datagram: &mut [u8]) -> Result<(), DropCause> {
        let header = Header::read(datagram)?;
        let Some((_, State::Live(peer))) = self.slots.at(header.connection) else {
            return Err(DropCause::Unknown);
        };
        peer.handle_packet(arrival, &header, datagram, &mut self.shared)?;
        self.slots.wake(header.connection);
        Ok(())
    }

    fn handle_handshake(&mut self, arrival: Time, path: Path, datagram: &[u8]) -> Result<(), DropCause> {
        let Packet { attempt, body } = Packet::read(datagram)?;
        let answer = match body {
            Body::Hello(_) | Body::Init { .. } if self.answers.len() == MAX_ANSWERS => {
                return Err(DropCause::Overload);
            }
            Body::Hello(offered) => {
                let body = match &self.listener {
                    None => Body::Refuse(Reason::NotListening),
                    Some(_) if self.slots.vacancy().is_none() => Body::Refuse(Reason::Full),
                    Some(listener) => listener.challenge(arrival, path, attempt, offered),
                };
                Packet { attempt, body }.encode()
            }
            Body::Init { echo, noise } => self.handle_init(arrival, path, &Init { attempt, echo, noise })?,
            answer => return self.handle_answer(arrival, attempt, answer),
        };
        self.answers.push_back((path, answer));
        Ok(())
    }

    fn handle_init(
        &mut self,
        arrival: Time,
        path: Path,
        init: &Init<'_>,
    ) -> Result<SmallDatagram, DropCause> {
        let listener = self.listener.as_ref().ok_or(DropCause::Unknown)?;
        if !listener.recognises(arrival, path, init) {
            self.dropped.count(DropCause::Unauthentic);
            return Ok(Packet { attempt: init.attempt, body: Body::Restart }.encode());
        }
        if let Some(&id) = self.accepted.get(&init.echo.cookie) {
            return self
                .slots
                .peer(id)
                .and_then(Peer::unconfirmed_accept)
                .cloned()
                .ok_or(DropCause::Replayed);
        }
        let Some(id) = self.slots.vacancy() else {
            return Ok(Packet { attempt: init.attempt, body: Body::Refuse(Reason::Full) }.encode());
        };
        let terms = self.terms(id, self.config.max_message_from_client);
        let (agreement, accept) = listener.accept(init, terms, &mut self.secrets)?;
        let mut peer = Box::new(Peer::new(arrival, id, path, agreement, Some(accept.clone()), &self.config));
        peer.cookie = Some(init.echo.cookie);
        self.accepted.insert(init.echo.cookie, id);
        self.slots.occupy(id, State::Live(peer));
        Ok(accept)
    }

    fn handle_answer(&mut self, arrival: Time, attempt: u64, answer: Body<'_>) -> Result<(), DropCause> {
        let (id, dial) = match self.slots.at(Dial::slot_of(attempt)) {
            Some((id, State::Dialing(dial))) if dial.attempt == attempt => (id, dial),
            _ => return Err(DropCause::Unknown),
        };
        match dial.handle(answer, &mut self.secrets)? {
            Progress::Waiting => self.slots.wake(id.index),
            Progress::Failed { reason, by_peer } => self.end(id, Some(reason), by_peer),
            Progress::Agreed(agreement, key) => {
                let peer = Peer::new(arrival, id, dial.path, *agreement, None, &self.config);
                self.slots.occupy(id, State::Live(Box::new(peer)));
                self.shared.events.push_back(Event::Connected { peer: id, server_key: Some(key) });
            }
        }
        Ok(())
    }

    /// Lets one slot work, and then sleep until it has more, or end.
    fn poll_slot(&mut self, now: Time, index: u32, buffer: &mut [u8]) -> Option<Transmit> {
        let (id, state) = self.slots.at(index)?;
        let (len, path, deadline) = match state {
            State::Dialing(dial) => {
                if dial.has_timed_out(now) {
                    self.end(id, Some(Reason::NoAnswer), false);
                    return None;
                }
                (dial.poll_transmit(now, buffer), dial.path, dial.deadline())
            }
            State::Live(peer) => {
                let len = peer.poll_transmit(now, buffer, &mut self.shared);
                if let (None, Some(ending)) = (len, peer.ending()) {
                    let (reason, by_peer) = (ending.reason.clone(), ending.by_peer);
                    self.end(id, reason, by_peer);
                    return None;
                }
                (len, peer.path(), peer.deadline())
            }
            State::Ended | State::Vacant => return None,
        };
        // One that has more goes to the back, so that its bulk does not hold up the others.
        if deadline <= now {
            self.slots.wake(index)
        } else {
            self.slots.sleep_until(index, deadline)
        }
        len.map(|len| Transmit { path, len })
    }
}

impl Node for Endpoint {
    fn handle_datagram(&mut self, arrival: Time, path: Path, datagram: &mut [u8]) {
        let handled = match datagram {
            _ if datagram.len() > Transmit::MAX_LEN => Err(DropCause::Malformed),
            _ if packet::is_sealed(datagram) => self.handle_sealed(arrival, datagram),
            _ => self.handle_handshake(arrival, path, datagram),
        };
        if let Err(cause) = handled {
            self.dropped.count(cause);
        }
    }

    fn poll_transmit(&mut self, now: Time, buffer: &mut [u8; Transmit::MAX_LEN]) -> Option<Transmit> {
        while let Some(index) = self.slots.next_awake(now) {
            if let Some(transmit) = self.poll_slot(now, index, buffer) {
                return Some(transmit);
            }
        }
        self.answers.pop_front().map(|(path, answer)| Transmit { path, len: answer.copy_to(buffer) })
    }

    fn poll_deadline(&self) -> Time {
        if self.answers.is_empty() { self.slots.deadline() } else { Time::ZERO }
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint")
            .field("key", &self.public_key())
            .field("dropped", &self.dropped)
            .finish_non_exhaustive()
    }
}
