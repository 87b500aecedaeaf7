use std::time::Duration;

use snow::HandshakeState;
use tickwire_wire::{Path, Time};

use super::noise::{self, Secrets};
use super::packet::Echo;
use super::{Agreement, Body, Packet, SmallDatagram, Terms, VERSIONS};
use crate::stats::DropCause;
use crate::{PublicKey, Reason, Trust};

/// The low bits of an attempt lead an answer back to its slot, and the rest cannot be guessed.
const SLOT_BITS: u32 = 24;
const FIRST_RETRY_US: u64 = 100_000;
const LONGEST_RETRY_US: u64 = 1_000_000;

/// What an answer from the server has led to.
pub(crate) enum Progress {
    Waiting,
    Agreed(Box<Agreement>, PublicKey),
    Failed { reason: Reason, by_peer: bool },
}

/// The client's half of the handshake.
pub(crate) struct Dial {
    pub(crate) path: Path,
    pub(crate) attempt: u64,
    trust: Trust,
    ours: Terms,
    /// Set once the server's Challenge has come.
    noise: Option<(HandshakeState, PublicKey)>,
    request: SmallDatagram,
    timeout: Duration,
    /// Set by the first send, which is when the dial first sees the clock.
    give_up_at: Option<Time>,
    send_at: Time,
    retry_us: u64,
}

impl Dial {
    pub(crate) fn new(
        path: Path,
        trust: Trust,
        ours: Terms,
        timeout: Duration,
        secrets: &mut Secrets,
    ) -> Self {
        let attempt = u64::from_le_bytes(secrets.bytes()) << SLOT_BITS | u64::from(ours.connection);
        let request = Self::hello(attempt);
        let (send_at, retry_us) = (Time::ZERO, FIRST_RETRY_US);
        Self {
            path,
            attempt,
            trust,
            ours,
            noise: None,
            request,
            timeout,
            give_up_at: None,
            send_at,
            retry_us,
        }
    }

    pub(crate) const fn slot_of(attempt: u64) -> u32 {
        attempt as u32 % (1 << SLOT_BITS)
    }

    fn hello(attempt: u64) -> SmallDatagram {
        Packet { attempt, body: Body::Hello(VERSIONS) }.encode()
    }

    pub(crate) fn deadline(&self) -> Time {
        self.send_at.min(self.give_up_at.unwrap_or(Time::NEVER))
    }

    pub(crate) fn has_timed_out(&mut self, now: Time) -> bool {
        now >= *self.give_up_at.get_or_insert(now + self.timeout)
    }

    pub(crate) fn poll_transmit(&mut self, now: Time, buffer: &mut [u8]) -> Option<usize> {
        if now < self.send_at {
            return None;
        }
        self.send_at = now.plus_micros(self.retry_us);
        self.retry_us = (self.retry_us * 5 / 4).min(LONGEST_RETRY_US);
        Some(self.request.copy_to(buffer))
    }

    pub(crate) fn handle(&mut self, answer: Body<'_>, secrets: &mut Secrets) -> Result<Progress, DropCause> {
        match (answer, &mut self.noise) {
            (Body::Refuse(reason), _) => Ok(Progress::Failed { reason, by_peer: true }),
            (Body::Challenge { version, cookie, keys }, None) => {
                let first = PublicKey(*keys.first().ok_or(DropCause::Malformed)?);
                if !(VERSIONS.min..=VERSIONS.max).contains(&version) {
                    return Err(DropCause::Malformed);
                }
                let mut offered = keys.iter().map(|key| PublicKey(*key)).zip(0..=u8::MAX);
                let Some((key, key_index)) = offered.find(|(key, _)| self.trust.accepts(*key)) else {
                    return Ok(Progress::Failed { reason: Reason::WrongKey(first), by_peer: false });
                };
                self.initiate(Echo { offered: VERSIONS, version, key_index, cookie }, key, secrets);
                Ok(Progress::Waiting)
            }
            (Body::Accept { noise: message }, Some((noise, key))) => {
                let theirs = Terms::open(noise, message)?;
                Ok(Progress::Agreed(Box::new(Agreement::new(noise, self.ours, theirs)), *key))
            }
            (Body::Restart, Some(_)) => {
                // A new attempt, so that no late answer to the old one is taken for it.
                self.attempt = self.attempt.wrapping_add(1 << SLOT_BITS);
                (self.noise, self.request) = (None, Self::hello(self.attempt));
                Ok(Progress::Waiting)
            }
            _ => Err(DropCause::Replayed),
        }
    }

    fn initiate(&mut self, echo: Echo, key: PublicKey, secrets: &mut Secrets) {
        let mut noise = noise::initiator(&echo.to_bytes(), &key, secrets);
        let message = self.ours.seal(&mut noise);
        self.request =
            Packet { attempt: self.attempt, body: Body::Init { echo, noise: message.bytes() } }.encode();
        self.noise = Some((noise, key));
        (self.send_at, self.retry_us) = (Time::ZERO, FIRST_RETRY_US);
    }
}
