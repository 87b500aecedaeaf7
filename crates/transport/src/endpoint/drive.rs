//! The driver's side of an endpoint: datagrams, lookups and time.

use tickwire_wire::{Lookup, Node, Path, Time, Transmit};

use super::Endpoint;
use crate::connection::Connection;
use crate::dialer::{Dialer, Outcome};
use crate::handshake::{Body, Dial, Init, Packet};
use crate::packet::{self, Header};
use crate::peer::{Ending, Peer, Role};
use crate::session::Session;
use crate::slots::State;
use crate::stats::DropCause;
use crate::{Event, PeerId};

/// The most handshake answers that wait for the driver. It bounds how long sending them holds up play,
/// and a server that falls behind in a flood drops the rest for the price of a checksum.
const MAX_ANSWERS: usize = 128;
/// A poll this late means that this side was blocked or asleep.
const OVERSLEPT_US: u64 = 250_000;

impl State {
    pub(super) fn dialer(&mut self) -> Option<&mut Dialer> {
        match self {
            Self::Dialing { dialer, .. } => Some(dialer),
            Self::Live(peer) => match &mut peer.role {
                Role::Client(dialer) => Some(dialer),
                Role::Server(_) => None,
            },
            Self::Away { .. } | Self::Ended | Self::Vacant => None,
        }
    }
}

impl Endpoint {
    /// The paths by which an answer to this endpoint's dialling may come. A driver that has opened sockets for lookups
    /// asks this before it closes one.
    pub fn dialled_paths(&self) -> impl Iterator<Item = Path> {
        let dialers = self.slots.states().filter_map(|state| match state {
            State::Dialing { dialer, .. } => Some((dialer, None)),
            State::Live(peer) => match &peer.role {
                Role::Client(dialer) => Some((dialer, peer.path())),
                Role::Server(_) => None,
            },
            State::Away { .. } | State::Ended | State::Vacant => None,
        });
        dialers.flat_map(|(dialer, current)| dialer.paths_in_use().chain(current))
    }

    fn handle_sealed(&mut self, arrival: Time, path: Path, datagram: &mut [u8]) -> Result<(), DropCause> {
        let header = Header::read(datagram)?;
        // A server that it has dialled knows it by the bare slot.
        let index = header.connection.min(header.connection ^ self.shared.config.route_bits());
        let (id, peer) = match self.slots.at(index) {
            Some((id, State::Live(peer))) => (id, peer),
            found => {
                // A branch gives back what was on its way when the peer left it.
                let to = match found {
                    Some((_, State::Away { branch, .. })) => Some(*branch),
                    _ => self.tree.is_branch().then_some(0),
                };
                return to.map(|to| self.tree.forward(to, arrival, path, datagram)).ok_or(DropCause::Unknown);
            }
        };
        let was_accepting = peer.is_accepting();
        let handled = peer.handle_packet(arrival, path, &header, datagram, &mut self.shared);
        // A packet that is dropped may still have finished the handshake.
        if was_accepting
            && !peer.is_accepting()
            && let Some(seat) = peer.seat()
        {
            self.register.unfinished.remove(&(seat.since, id));
        }
        handled?;
        self.slots.wake(id.index);
        Ok(())
    }

    #[inline(never)]
    fn handle_handshake(&mut self, arrival: Time, path: Path, datagram: &[u8]) -> Result<(), DropCause> {
        let Packet { attempt, body } = Packet::read(datagram)?;
        let answer = match body {
            Body::Hello { .. } | Body::Init { .. }
                if self.answers.len() == MAX_ANSWERS || self.shared.is_suspended =>
            {
                return Err(DropCause::Overload);
            }
            Body::Hello { offered, resumes, .. } => {
                self.handle_hello(arrival, path, attempt, offered, resumes)
            }
            Body::Init { echo, noise } => {
                match self.handle_init(arrival, path, &Init { attempt, echo, noise }, datagram)? {
                    Some(answer) => answer,
                    None => return Ok(()),
                }
            }
            body => {
                let (id, state) = self.slots.at(Dial::slot_of(attempt)).ok_or(DropCause::Unknown)?;
                let dialer = state.dialer().ok_or(DropCause::Unknown)?;
                let outcome = dialer.handle_answer(arrival, Packet { attempt, body }, &mut self.shared)?;
                self.handle_outcome(arrival, id, outcome);
                return Ok(());
            }
        };
        self.answers.push_back((path, answer));
        Ok(())
    }

    #[cold]
    fn handle_outcome(&mut self, now: Time, id: PeerId, outcome: Outcome) {
        self.slots.wake(id.index);
        match (self.slots.peer_mut(id), outcome) {
            (Some(peer), outcome) => peer.handle_outcome(now, outcome, &mut self.shared),
            (None, Outcome::Searching | Outcome::Moved) => {}
            (None, Outcome::Failed { reason, by_peer }) => {
                self.end(id, Ending { reason, by_peer, is_news: true })
            }
            (None, Outcome::Agreed { agreement, path, server_key }) => {
                let State::Dialing { dialer, .. } = self.slots.retire(id) else {
                    unreachable!("it has a dialer")
                };
                let session = Session::new(id, agreement.ours.limits, agreement.theirs.limits);
                let mut peer = Box::new(Peer::new(now, id, session, Role::Client(dialer)));
                peer.attach(now, Connection::new(now, path, *agreement, &self.shared), &mut self.shared);
                self.slots.occupy(id, State::Live(peer));
                self.shared.events.push_back(Event::Connected {
                    peer: id,
                    server_key: Some(server_key),
                    claims: None,
                });
            }
        }
    }

    /// Lets one slot work, and then sleep until it has more, or end.
    fn poll_slot(&mut self, now: Time, index: u32, buffer: &mut [u8]) -> Option<Transmit> {
        let shared = &mut self.shared;
        let overslept_us = Some(self.slots.overslept_us(index, now))
            .filter(|late| *late >= OVERSLEPT_US && !shared.is_suspended);
        let (id, state) = self.slots.at(index)?;
        let (sent, deadline) = match state {
            State::Dialing { .. } if shared.is_suspended => (None, Time::NEVER),
            State::Dialing { dialer, until } => {
                let first_until = now.plus_micros(shared.patience.connect_us);
                let until = *until
                    .insert(until.map_or(first_until, |until| until.plus_micros(overslept_us.unwrap_or(0))));
                if let Some(outcome) = dialer.handle_time(now, now >= until, shared) {
                    self.handle_outcome(now, id, outcome);
                    return None;
                }
                (dialer.poll_transmit(now, buffer, shared), dialer.deadline().min(until))
            }
            State::Live(peer) => {
                overslept_us.into_iter().for_each(|span_us| peer.forgive(now, span_us));
                let (sent, deadline) = peer.poll(now, buffer, shared);
                if let (None, Some(ending)) = (sent, peer.ending()) {
                    let ending = ending.clone();
                    self.end(id, ending);
                    return None;
                }
                peer.account(&mut self.held);
                (sent, deadline)
            }
            State::Away { .. } | State::Ended | State::Vacant => return None,
        };
        self.slots.schedule(index, now, deadline, shared.is_suspended);
        self.keep_to_budget();
        sent
    }
}

impl Node for Endpoint {
    fn handle_datagram(&mut self, arrival: Time, path: Path, datagram: &mut [u8]) {
        let handled = match datagram {
            _ if datagram.len() > Transmit::MAX_LEN => Err(DropCause::Malformed),
            _ if packet::is_sealed(datagram) => self.handle_sealed(arrival, path, datagram),
            _ => self.handle_handshake(arrival, path, datagram),
        };
        if let Err(cause) = handled {
            self.dropped.count(cause);
        }
    }

    fn poll_transmit(&mut self, now: Time, buffer: &mut [u8; Transmit::MAX_LEN]) -> Option<Transmit> {
        if let Some((path, packet)) = self.tree.passing.pop_front() {
            let len = packet.len();
            buffer[..len].copy_from_slice(&packet);
            self.shared.pool.recycle(packet);
            return Some(Transmit { path, len });
        }
        while let Some(index) = self.slots.next_awake(now) {
            let sent = self.poll_slot(now, index, buffer);
            if let Some(transmit) = sent.and_then(|sent| self.tree.divert(Some(index), sent, buffer)) {
                return Some(transmit);
            }
        }
        std::iter::from_fn(|| self.answers.pop_front()).find_map(|(path, answer)| {
            self.tree.divert(None, Transmit { path, len: answer.copy_to(buffer) }, buffer)
        })
    }

    fn poll_deadline(&self) -> Time {
        if self.answers.is_empty() && self.tree.passing.is_empty() {
            self.slots.deadline()
        } else {
            Time::ZERO
        }
    }

    fn poll_lookup(&mut self) -> Option<Lookup> {
        let id = self.shared.lookups.pop_first()?;
        self.slots.get_mut(id).and_then(State::dialer).map(|dialer| dialer.lookup())
    }

    fn handle_lookup(&mut self, lookup: &Lookup, paths: Result<&[Path], &str>) {
        let id = PeerId::from_bits(lookup.id);
        if let Some(dialer) = self.slots.get_mut(id).and_then(State::dialer) {
            let outcome = dialer.handle_lookup(&lookup.address, paths, &mut self.shared);
            // A lookup never ends in an agreement, which alone needs the time.
            self.handle_outcome(Time::ZERO, id, outcome);
        }
    }
}
