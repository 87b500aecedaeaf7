//! STUN on the game's own socket: to learn its public address, to tell others theirs, and to open a NAT.

use std::net::SocketAddr;

use tickwire_wire::{Time, Transmit};

use super::stun::{self, Message, Transaction};
use crate::address::Route;
use crate::random;

/// When a request or a punch is sent, from its start.
const TRIES_MS: [u64; 6] = [0, 100, 300, 700, 1500, 3100];
const MAX_DUE: usize = 4096;

#[derive(Default)]
pub(crate) struct Knocker {
    pub(super) answers: bool,
    pub(crate) public: Option<SocketAddr>,
    asked: Option<Transaction>,
    due: Vec<(Time, Route, Vec<u8>)>,
}

impl Knocker {
    fn repeat(&mut self, message: &[u8], to: Route, now: Time) {
        let room = MAX_DUE.saturating_sub(self.due.len());
        self.due
            .extend(TRIES_MS.iter().take(room).map(|ms| (now.plus_micros(1000 * ms), to, message.into())));
    }

    pub(crate) fn ask(&mut self, server: Route, now: Time) {
        let transaction = random::seed();
        (self.asked, self.public) = (Some(transaction), None);
        self.repeat(&stun::write(stun::REQUEST, transaction, &[]), server, now);
    }

    pub(crate) fn punch(&mut self, peer: Route, now: Time) {
        self.repeat(&stun::write(stun::INDICATION, random::seed(), &[]), peer, now);
    }

    /// Returns whether it was STUN.
    pub(super) fn handle(&mut self, from: impl FnOnce() -> Route, datagram: &[u8]) -> bool {
        let Some(message) = Message::read(datagram) else { return false };
        match message.kind {
            stun::REQUEST if self.answers && self.due.len() < MAX_DUE => {
                let from = from();
                self.due.push((Time::ZERO, from, message.answer(from.remote)));
            }
            stun::SUCCESS if self.asked == Some(message.transaction) => {
                self.public = message.address();
                self.due.retain(|(.., request)| !request.ends_with(&message.transaction));
            }
            _ => {}
        }
        true
    }

    pub(super) fn poll_transmit(&mut self, now: Time, buffer: &mut [u8]) -> Option<Transmit> {
        let (_, to, message) = self.due.swap_remove(self.due.iter().rposition(|(due, ..)| *due <= now)?);
        buffer[..message.len()].copy_from_slice(&message);
        Some(Transmit { path: to.path(), len: message.len() })
    }

    pub(super) fn deadline(&self) -> Time {
        self.due.iter().map(|(due, ..)| *due).min().unwrap_or(Time::NEVER)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_answers_to_4096_requests_wait_to_be_sent() {
        let (from, request) =
            (Route::to(([127, 0, 0, 1], 1).into()), stun::write(stun::REQUEST, [7; 12], &[]));
        let sent = [4096, 4097].map(|count| {
            let mut knocker = Knocker { answers: true, ..Knocker::default() };
            (0..count).for_each(|_| assert!(knocker.handle(|| from, &request)));
            std::iter::from_fn(|| knocker.poll_transmit(Time::ZERO, &mut [0; 100])).count()
        });
        assert_eq!(sent, [4096, 4096]);
    }
}
