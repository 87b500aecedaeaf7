use snow::HandshakeState;
use tickwire_wire::{Append, Path, Reader, Time, Transmit};

use super::noise::{self, Secrets};
use super::packet::Echo;
use super::{ADMITTED, Agreement, Body, Packet, Terms, Ticket, VERSIONS};
use crate::stats::DropCause;
use crate::{PublicKey, Reason, Token, Trust};

/// The low bits of an attempt lead an answer back to its slot, and the rest cannot be guessed.
const SLOT_BITS: u32 = 24;
const FIRST_RETRY_US: u64 = 100_000;
const LONGEST_RETRY_US: u64 = 1_000_000;
/// How long an Init has before all paths are tried again. It doubles each time, for slow ones.
const INIT_PATIENCE_US: u64 = 1_500_000;
/// How long the best paths have to themselves, and then the second best before the rest are tried too.
const HEAD_START_US: u64 = 250_000;
const STAGGER_US: u64 = 100_000;

/// Who a client is, in each of its session's handshakes.
pub(crate) struct Credentials {
    pub(crate) trust: Trust,
    pub(crate) terms: Terms,
    pub(crate) ticket: Ticket,
}

/// What an answer from a server has led to.
pub(crate) enum Progress {
    Waiting,
    Agreed {
        agreement: Box<Agreement>,
        path: Path,
        server_key: PublicKey,
    },
    /// `is_sealed` says that the server has proved its key. Anyone on the path can give the others.
    Refused {
        reason: Reason,
        path: Path,
        is_sealed: bool,
    },
}

struct Target {
    path: Path,
    attempt: u64,
    is_due: bool,
}

/// The second round trip, on the path that was first through the first.
struct Exchange {
    path: Path,
    attempt: u64,
    noise: HandshakeState,
    server_key: PublicKey,
    echo: Echo,
    message: Vec<u8>,
    until: Time,
}

/// The client's half of the handshake, raced over several paths.
pub(crate) struct Dial {
    targets: Vec<Target>,
    exchange: Option<Box<Exchange>>,
    send_at: Time,
    retry_us: u64,
    init_patience_us: u64,
    /// The rank that goes first, and until when, once that is running. Lower ones go last.
    favoured: u8,
    head_start_end: Option<Time>,
    pub(crate) was_put_off: bool,
}

impl Dial {
    pub(crate) fn new(start: Time) -> Self {
        Self {
            targets: Vec::new(),
            exchange: None,
            send_at: start,
            retry_us: FIRST_RETRY_US,
            init_patience_us: INIT_PATIENCE_US,
            favoured: 0,
            head_start_end: None,
            was_put_off: false,
        }
    }

    pub(crate) const fn slot_of(attempt: u64) -> u32 {
        attempt as u32 % (1 << SLOT_BITS)
    }

    pub(crate) fn new_attempt(slot: u32, secrets: &mut Secrets) -> u64 {
        secrets.number() << SLOT_BITS | u64::from(slot)
    }

    /// Tries these paths from now on. An exchange that is under way goes on.
    pub(crate) fn aim(&mut self, paths: &[Path], slot: u32, secrets: &mut Secrets) {
        self.targets.retain(|target| paths.contains(&target.path));
        for &path in paths {
            if self.targets.iter().all(|target| target.path != path) {
                // A later path does not wait for the others' backoff.
                let is_due = self.retry_us > FIRST_RETRY_US && self.exchange.is_none();
                self.targets.push(Target { path, attempt: Self::new_attempt(slot, secrets), is_due });
            }
        }
    }

    /// When a target's next Hello may leave.
    fn due_at(&self, target: &Target) -> Time {
        let turn = |target: &Target| target.path.rank.wrapping_sub(self.favoured);
        let before = || self.targets.iter().map(turn).filter(|other| *other < turn(target));
        match (self.head_start_end, before().min()) {
            _ if !target.is_due => Time::NEVER,
            (Some(end), first @ Some(_)) if first == before().max() => end,
            (Some(end), Some(_)) => end.plus_micros(STAGGER_US),
            _ => Time::ZERO,
        }
    }

    pub(crate) fn deadline(&self) -> Time {
        match &self.exchange {
            None if self.targets.is_empty() => Time::NEVER,
            None => self.targets.iter().map(|target| self.due_at(target)).fold(self.send_at, Time::min),
            Some(_) => self.send_at,
        }
    }

    pub(crate) fn poll_transmit(
        &mut self,
        now: Time,
        buffer: &mut [u8],
        (resumes, route): (bool, u16),
        secrets: &mut Secrets,
    ) -> Option<Transmit> {
        if now < self.deadline() {
            return None;
        }
        // A path that passes Hellos and nothing else must not win every race.
        if let Some(failed) = self.exchange.take_if(|exchange| now >= exchange.until) {
            self.init_patience_us *= 2;
            (self.favoured, self.head_start_end) = (failed.path.rank.wrapping_add(1), None);
        }
        self.head_start_end.get_or_insert(now.plus_micros(HEAD_START_US));
        if now >= self.send_at {
            self.send_at = now.plus_micros(secrets.jittered(self.retry_us));
            self.retry_us = (self.retry_us * 5 / 4).min(LONGEST_RETRY_US);
            self.targets.iter_mut().for_each(|target| target.is_due = self.exchange.is_none());
        }
        let (path, packet) = match self.exchange.as_deref() {
            Some(Exchange { path, attempt, echo, message, .. }) => {
                (*path, Packet { attempt: *attempt, body: Body::Init { echo: *echo, noise: message } })
            }
            None => {
                let place = self.targets.iter().position(|target| self.due_at(target) <= now)?;
                let target = &mut self.targets[place];
                target.is_due = false;
                (
                    target.path,
                    Packet {
                        attempt: target.attempt,
                        body: Body::Hello { offered: VERSIONS, resumes, route },
                    },
                )
            }
        };
        Some(Transmit { path, len: packet.write(buffer) })
    }

    pub(crate) fn handle(
        &mut self,
        arrival: Time,
        Packet { attempt, body }: Packet<'_>,
        credentials: &mut Credentials,
        secrets: &mut Secrets,
    ) -> Result<Progress, DropCause> {
        if self.exchange.as_ref().is_some_and(|exchange| exchange.attempt == attempt) {
            return self.handle_in_exchange(arrival, body, credentials.terms, secrets);
        }
        let target =
            self.targets.iter_mut().find(|target| target.attempt == attempt).ok_or(DropCause::Unknown)?;
        let path = target.path;
        match body {
            Body::Refuse(reason) => Ok(Progress::Refused { reason, path, is_sealed: false }),
            Body::Challenge { version, cookie, keys } if self.exchange.is_none() => {
                let first = PublicKey(*keys.first().ok_or(DropCause::Malformed)?);
                if !(VERSIONS.min..=VERSIONS.max).contains(&version) {
                    return Err(DropCause::Malformed);
                }
                let mut offered = keys.iter().map(|key| PublicKey(*key)).zip(0..=u8::MAX);
                let Some((server_key, key_index)) = offered.find(|(key, _)| credentials.trust.accepts(*key))
                else {
                    return Ok(Progress::Refused { reason: Reason::WrongKey(first), path, is_sealed: false });
                };
                // The next Hello on this path is a new attempt, so that no late answer is taken for its.
                target.attempt = Self::new_attempt(credentials.terms.connection, secrets);
                let echo = Echo { offered: VERSIONS, version, key_index, cookie };
                let mut noise = noise::initiator(&echo.to_bytes(), &server_key, secrets);
                let message = noise::write(&mut noise, &credentials.next_request());
                let until = arrival.plus_micros(self.init_patience_us);
                self.exchange =
                    Some(Box::new(Exchange { path, attempt, noise, server_key, echo, message, until }));
                (self.send_at, self.retry_us) = (Time::ZERO, FIRST_RETRY_US);
                Ok(Progress::Waiting)
            }
            _ => Err(DropCause::Replayed),
        }
    }

    fn handle_in_exchange(
        &mut self,
        arrival: Time,
        body: Body<'_>,
        ours: Terms,
        secrets: &mut Secrets,
    ) -> Result<Progress, DropCause> {
        let exchange = self.exchange.as_deref_mut().expect("the caller has looked");
        let (path, server_key) = (exchange.path, exchange.server_key);
        let progress = match body {
            Body::Busy { retry_after_ms } => {
                let wait_us = u64::from(retry_after_ms) * 1000;
                self.send_at = arrival.plus_micros(wait_us + secrets.jittered(wait_us / 4));
                (exchange.until, self.was_put_off) = (self.send_at.plus_micros(self.init_patience_us), true);
                return Ok(Progress::Waiting);
            }
            Body::Restart => Progress::Waiting,
            Body::Verdict { noise: message } => {
                let verdict = noise::read(&mut exchange.noise, message)?;
                let mut reader = Reader::new(&verdict);
                if reader.byte()? == ADMITTED {
                    let agreement = Agreement::new(&mut exchange.noise, ours, Terms::read(&mut reader)?);
                    Progress::Agreed { agreement: agreement.into(), path, server_key }
                } else {
                    Progress::Refused { reason: Reason::read(&mut reader)?, path, is_sealed: true }
                }
            }
            _ => return Err(DropCause::Replayed),
        };
        self.exchange = None;
        Ok(progress)
    }

    /// Leaves a path alone, until it is aimed at again.
    pub(crate) fn rule_out(&mut self, path: Path) {
        self.targets.retain(|target| target.path != path);
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = Path> {
        self.targets
            .iter()
            .map(|target| target.path)
            .chain(self.exchange.as_ref().map(|exchange| exchange.path))
    }
}

impl Credentials {
    fn next_request(&mut self) -> Vec<u8> {
        self.ticket.serial += 1;
        let mut request = Vec::new();
        self.terms.write(&mut request);
        self.ticket.write(&mut request);
        request.blob(self.trust.token.as_ref().map_or(&[], Token::bytes));
        request
    }
}
