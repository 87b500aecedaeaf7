//! KCP, as its C library and kcp-go speak it.
//!
//! KCP has no handshake, so anyone could have us send to a forged address. But every peer acks a segment that it takes for an old one,
//! and gives back its stamp. So a stranger's first segment is answered by an empty one, numbered -1 and stamped with a keyed hash of
//! the address. The ack of that opens the line.

mod arq;
mod conversation;
mod fec;
mod grades;
mod options;
mod seal;
mod segment;

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;

use ring::hmac;
use tickwire_wire::Time;

use self::conversation::Conversation;
pub use self::options::{KcpFec, KcpOptions, KcpSeal};
use self::seal::Port;
use self::segment::{ACK, DATA, Segment};
use super::hub::{Switch, Vacancy};
use super::way::{PATIENCE, Setup, Turn, Way};
use crate::address::Route;
use crate::carrier::Address;
use crate::random;

const PROOF_NUMBER: u32 = u32::MAX;
/// A proof is good for this long, and up to as long again.
const PROOF_US: u64 = 30_000_000;
/// How many strangers' datagrams are kept, so that a new client need not send its first messages again.
const MAX_EARLY: usize = 1024;
/// Older ones may be from an earlier client with the same port and conversation.
const EARLY_US: u64 = 2_000_000;

/// An address, and the number of a conversation.
type Caller = (SocketAddr, u32);

pub(super) struct Kcp {
    port: Arc<Port>,
    setup: Arc<Setup>,
    /// Only a listener has one.
    secret: Option<hmac::Key>,
    conversations: BTreeMap<u64, Conversation>,
    numbers: BTreeMap<Caller, u64>,
    /// Callers that stay in `numbers` until then, though their lines are closed. They look like new ones, so their resends would open
    /// a line again and deliver a message twice.
    departed: VecDeque<(Time, Caller)>,
    early: VecDeque<(Caller, Time, Vec<u8>)>,
}

impl Kcp {
    pub(super) fn new(socket: Arc<UdpSocket>, listens: bool, setup: &Arc<Setup>) -> io::Result<Self> {
        let (port, (conversations, numbers, departed, early)) =
            (Port::new(socket, &setup.kcp.seal)?.into(), Default::default());
        let secret = listens.then(|| hmac::Key::new(hmac::HMAC_SHA256, &random::seed::<32>()));
        Ok(Self { port, setup: setup.clone(), secret, conversations, numbers, departed, early })
    }

    fn add(&mut self, line: u64, route: Route, conversation: u32) {
        self.numbers.insert((route.remote, conversation), line);
        self.conversations.insert(
            line,
            Conversation::new(route, conversation, self.secret.is_none(), &self.port, &self.setup),
        );
    }

    /// Returns whether a stranger has proved its address. It is sent no more bytes than it sent.
    fn challenge(&mut self, from: Route, caller: Caller, datagram: &[u8], turn: &mut Turn) -> Option<bool> {
        let (secret, period) = (self.secret.as_ref()?, turn.now.as_micros() / PROOF_US);
        let segments = || Segment::each(fec::segments(datagram).unwrap_or_default());
        // One that has had data from us belongs to a line that is closed.
        segments().next().filter(|first| first.expected == 0)?;
        let stamp = |period: u64| {
            let tag = hmac::sign(secret, format!("{caller:?}{period}").as_bytes());
            u32::from_le_bytes(*tag.as_ref().first_chunk().expect("it has 32 bytes"))
        };
        let proof = segments().find(|it| (it.command, it.number) == (ACK, PROOF_NUMBER));
        if proof.is_some_and(|ack| ack.stamp == stamp(period) || ack.stamp == stamp(period.wrapping_sub(1))) {
            return Some(true);
        }
        if segments().any(|it| (it.command, it.number) == (DATA, 0)) {
            let (window, mut bytes) = (self.setup.kcp.receive_window, Vec::new());
            let blank = Segment { conversation: caller.1, command: DATA, window, ..Segment::default() };
            Segment { stamp: stamp(period), number: PROOF_NUMBER, ..blank }.write(&mut bytes);
            self.port.send(from, &[], &bytes, turn);
        }
        self.early.truncate(MAX_EARLY - 1);
        self.early.push_front((caller, turn.now, datagram.into()));
        Some(false)
    }
}

impl Switch for Kcp {
    fn handle(&mut self, from: Route, datagram: &mut [u8], vacancy: Vacancy, turn: &mut Turn) -> Option<u64> {
        let opened = self.port.open(datagram).and_then(|datagram| match fec::segments(datagram)? {
            [] => Some((datagram, None)),
            segments => Some((datagram, Some(Segment::each(segments).next()?.conversation))),
        });
        turn.stats.bad_datagrams += u64::from(opened.is_none());
        let (datagram, conversation) = opened?;
        while let Some((_, caller)) = self.departed.pop_front_if(|(until, _)| *until <= turn.now) {
            self.numbers.remove(&caller);
        }
        let line = match conversation.map(|conversation| (from.remote, conversation)) {
            // Parity does not show its conversation. An address seldom has more than one.
            None => *self
                .numbers
                .range((from.remote, 0)..=(from.remote, u32::MAX))
                .take(8)
                .map(|it| it.1)
                .max()?,
            Some(caller) if self.numbers.contains_key(&caller) => self.numbers[&caller],
            Some(caller) => {
                self.challenge(from, caller, datagram, turn)?
                    .then(|| self.add(vacancy.number, from, caller.1))?;
                let conversation = self.conversations.get_mut(&vacancy.number)?;
                let since = turn.now.minus_micros(EARLY_US);
                let own = self.early.iter().rev().filter(|(sender, at, _)| *sender == caller && *at >= since);
                own.for_each(|(.., datagram)| conversation.input(datagram, turn));
                self.early.retain(|(sender, ..)| *sender != caller);
                vacancy.number
            }
        };
        self.conversations.get_mut(&line)?.input(datagram, turn);
        Some(line)
    }

    fn dial(&mut self, number: u64, remote: SocketAddr, _: Address<'_>, _: &mut Turn) -> io::Result<()> {
        self.add(number, Route::to(remote), u32::from_le_bytes(random::seed()));
        Ok(())
    }

    fn way(&mut self, number: u64) -> Option<&mut dyn Way> {
        Some(self.conversations.get_mut(&number)?)
    }

    fn close(&mut self, number: u64, turn: &mut Turn) {
        let Some(Conversation { route, arq, .. }) = self.conversations.remove(&number) else { return };
        let caller = (route.remote, arq.conversation);
        if arq.has_delivered() || self.departed.len() >= self.setup.max_lines {
            self.numbers.remove(&caller);
        } else {
            self.departed.push_back((turn.now + PATIENCE, caller));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_1024_datagrams_of_unproven_clients_are_kept() {
        let socket = Arc::new(UdpSocket::bind("127.0.0.1:0").unwrap());
        let from = Route::to(socket.local_addr().unwrap());
        let setup = Arc::new(Setup::for_packets(Default::default(), 1, 0));
        let (stats, outbox, buffer) = Default::default();
        let mut turn = Turn { now: Time::ZERO, stats, outbox, buffer };
        let oldest = [1024, 1025].map(|count| {
            let mut kcp = Kcp::new(socket.clone(), true, &setup).unwrap();
            for conversation in 0..count {
                let mut datagram = Vec::new();
                Segment { conversation, command: DATA, number: 1, ..Segment::default() }.write(&mut datagram);
                kcp.handle(from, &mut datagram, Vacancy { number: 1, is_crowded: false }, &mut turn);
            }
            kcp.early.back().map(|((_, conversation), ..)| *conversation)
        });
        assert_eq!(oldest, [Some(0), Some(1)]);
    }
}
