//! The game's side of an endpoint.

mod admit;
mod branch;
mod drive;
mod memory;
mod register;

use std::collections::VecDeque;
use std::fmt;
use std::time::Duration;

use tickwire_wire::{Path, Time};

pub use self::branch::Crossing;
use self::branch::Tree;
use self::register::Register;
use crate::dialer::Dialer;
use crate::handshake::{Doorman, Listener, SmallDatagram, Turns};
use crate::peer::{Ending, Peer, Role};
use crate::shared::Shared;
use crate::slots::{Slots, State};
use crate::{
    Budget, Channel, ChannelOptions, Config, ConfigError, ConnectError, Dropped, Event, MessageId, PeerId,
    PublicKey, Reason, SecretKey, SendError, Stats, Trust,
};

/// All the peers of one client or server.
///
/// The game's side of it never needs the time: calls only queue work, which the driver's next
/// [`poll_transmit`](tickwire_wire::Node::poll_transmit) carries out.
pub struct Endpoint {
    slots: Slots,
    shared: Shared,
    listener: Listener,
    turns: Turns,
    doorman: Doorman,
    register: Register,
    tree: Tree,
    answers: VecDeque<(Path, SmallDatagram)>,
    /// The sum of what each peer holds.
    held: usize,
    dropped: Dropped,
}

impl Endpoint {
    /// An endpoint that only dials. `seed` must be secret and fresh, since all keys come from it.
    pub fn client(config: Config, seed: [u8; 32]) -> Result<Self, ConfigError> {
        config.check()?;
        let mut shared = Shared::new(config, seed);
        Ok(Self {
            slots: Slots::new(shared.config.max_peers),
            listener: Listener::new(&mut shared.secrets, shared.config.route),
            turns: Turns::new(shared.config.handshakes_per_second, &mut shared.secrets),
            shared,
            doorman: Doorman::default(),
            register: Register::default(),
            tree: Tree::default(),
            answers: VecDeque::new(),
            held: 0,
            dropped: Dropped::default(),
        })
    }

    /// An endpoint that accepts clients under one to four keys, and can dial too. `seed` must be secret
    /// and fresh.
    pub fn server(
        config: Config,
        keys: impl Into<Vec<SecretKey>>,
        seed: [u8; 32],
    ) -> Result<Self, ConfigError> {
        let mut endpoint = Self::client(config, seed)?;
        endpoint.set_keys(keys).map(|()| endpoint)
    }

    /// The first of the keys that clients may pin, if this is a server.
    pub fn public_key(&self) -> Option<PublicKey> {
        self.listener.public_key()
    }

    /// Starts a handshake with the server at `address`, which the driver [looks up](tickwire_wire::Lookup)
    /// now and after each cut. [`Event::Connected`] or [`Event::Closed`] follows.
    pub fn connect(&mut self, address: &str, trust: Trust) -> Result<PeerId, ConnectError> {
        self.dial(Some(address.into()), Vec::new(), trust)
    }

    /// The same by one path, for a driver that answers no lookups.
    pub fn connect_by(&mut self, path: Path, trust: Trust) -> Result<PeerId, ConnectError> {
        self.dial(None, vec![path], trust)
    }

    fn dial(
        &mut self,
        address: Option<String>,
        paths: Vec<Path>,
        trust: Trust,
    ) -> Result<PeerId, ConnectError> {
        let id = self.slots.vacancy().ok_or(ConnectError::TooManyPeers)?;
        let mut dialer = Box::new(Dialer::new(id, address, paths, trust, &mut self.shared));
        dialer.search(Time::ZERO, &mut self.shared);
        self.slots.occupy(id, State::Dialing { dialer, until: None });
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
        let message = peer.session.send(channel, data, receipt, &mut self.shared)?;
        peer.account(&mut self.held);
        self.slots.wake(id.index);
        self.keep_to_budget();
        Ok(message)
    }

    /// The options of one channel to one peer, to read or change while connected.
    pub fn channel(&mut self, peer: PeerId, channel: Channel) -> Result<&mut ChannelOptions, SendError> {
        self.slots
            .peer_mut(peer)
            .ok_or(SendError::NotConnected)?
            .session
            .options(channel, &self.shared.config)
    }

    /// The next thing that the game should know. A peer can send only so far ahead of this call.
    pub fn poll_event(&mut self) -> Option<Event> {
        let event = self.shared.events.pop_front()?;
        let id = event.peer();
        if let Event::Closed { .. } = event {
            self.slots.vacate(id);
        } else if self.slots.peer_mut(id).is_some_and(|peer| peer.on_read(&event)) {
            self.slots.wake(id.index);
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
        self.close_within(peer, reason, self.shared.config.timeout);
    }

    /// Closes without waiting for what is queued. The peer is still told the reason.
    pub fn close_now(&mut self, peer: PeerId, reason: Reason) {
        self.close_within(peer, reason, Duration::ZERO);
    }

    fn close_within(&mut self, id: PeerId, reason: Reason, patience: Duration) {
        match self.slots.get_mut(id) {
            Some(State::Dialing { .. }) => self.end(id, Ending { reason, by_peer: false, is_news: true }),
            Some(State::Live(peer)) => {
                peer.close(reason, patience);
                self.slots.wake(id.index);
            }
            _ => {}
        }
    }

    /// Tells all peers that this side will be silent: the app is leaving the screen, or is about to block
    /// with no background driver. They wait for their [`pause_timeout`](Config::pause_timeout). Until
    /// [`resume`](Self::resume) nothing else is sent, and no timer runs.
    pub fn suspend(&mut self) {
        self.shared.is_suspended = true;
        for id in self.peers().collect::<Vec<_>>() {
            self.slots.peer_mut(id).into_iter().for_each(Peer::suspend);
            self.slots.wake(id.index);
        }
    }

    /// Ends a suspension. Since sockets and addresses may not have lasted, it is also a
    /// [change of network](Self::network_changed).
    pub fn resume(&mut self) {
        self.shared.is_suspended = false;
        self.network_changed();
    }

    /// Says that the system has another network, or has one again. A client then tries a new socket and
    /// looks its server up at once, and does not wait to notice. It does no harm if nothing has changed.
    pub fn network_changed(&mut self) {
        for id in self.peers().collect::<Vec<_>>() {
            match self.slots.get_mut(id) {
                Some(State::Dialing { dialer, .. }) => dialer.search(Time::ZERO, &mut self.shared),
                Some(State::Live(peer)) => peer.doubt_path(),
                _ => {}
            }
            self.slots.wake(id.index);
        }
    }

    /// Every peer that has not ended, those in a handshake included.
    pub fn peers(&self) -> impl Iterator<Item = PeerId> {
        self.slots.ids()
    }

    /// The path to a peer, while it has a connection.
    pub fn path(&self, peer: PeerId) -> Option<Path> {
        self.slots.peer(peer).and_then(Peer::path)
    }

    /// The statistics of a connected peer.
    pub fn stats(&self, peer: PeerId) -> Option<Stats> {
        self.slots.peer(peer).map(Peer::stats)
    }

    /// How much the path will take on a channel in a tick of this length, with no queue building up:
    /// nothing, if the peer is not connected. What is sent comes off it at once, and it grows as it is used.
    pub fn budget(&self, peer: PeerId, channel: Channel, tick: Duration) -> Budget {
        let peer = self.slots.peer(peer).filter(|peer| peer.is_open());
        peer.map(|peer| peer.budget(channel, tick, &self.shared.config)).unwrap_or_default()
    }

    /// The datagrams that were thrown away so far.
    pub fn dropped(&self) -> Dropped {
        self.dropped
    }

    /// Frees all that a peer holds. Its slot stays taken until the game has heard, if it is told.
    fn end(&mut self, id: PeerId, Ending { reason, by_peer, is_news }: Ending) {
        // A client that was away should learn why it was closed. That it was too long away, it can tell.
        let is_last_word = !by_peer && reason != Reason::TimedOut;
        self.retire(id, is_last_word.then(|| reason.clone()));
        match is_news {
            true => self.shared.events.push_back(Event::Closed { peer: id, reason, by_peer }),
            false => self.slots.vacate(id),
        }
    }

    /// Drops a client of which the game never heard.
    fn forget(&mut self, id: PeerId) {
        self.retire(id, None);
        self.slots.vacate(id);
    }

    fn retire(&mut self, id: PeerId, last_word: Option<Reason>) {
        self.shared.lookups.remove(&id);
        let State::Live(mut peer) = self.slots.retire(id) else { return };
        self.held -= peer.held;
        peer.session.abandon(&mut self.shared);
        if let Role::Server(seat) = &peer.role {
            seat.cookie.map(|cookie| self.register.by_cookie.remove(&cookie));
            self.register
                .unfinished
                .remove(&(seat.since, id))
                .flatten()
                .inspect(|stub| self.doorman.refund(*stub));
            // Handshakes come to the trunk, so that keeps the last word.
            if self.tree.is_branch() {
                self.register.leave(seat.session, id, None);
                self.tree.tell_end(id, seat.session, last_word);
            } else {
                self.register.leave(seat.session, id, last_word);
            }
        }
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
