//! Every carrier that has connections. One connection is a *line*. A host's lines move its packets, and a door's its messages.

#![cfg_attr(
    not(all(feature = "kcp", feature = "tcp", feature = "websocket", feature = "webtransport")),
    allow(dead_code, reason = "some of what is here serves one carrier")
)]

mod dialled;
mod ending;
#[cfg(feature = "tcp")]
mod framed;
mod frames;
mod hub;
#[cfg(feature = "kcp")]
mod kcp;
mod line;
#[cfg(feature = "websocket")]
mod metered;
mod opening;
mod options;
#[cfg(feature = "quic")]
mod quic;
mod stream;
mod way;
#[cfg(feature = "websocket")]
mod websocket;

use std::collections::{BTreeMap, BTreeSet};
use std::net::TcpListener;
use std::sync::Arc;
use std::time::{Duration, Instant};

use polling::Poller;
use tickwire_wire::Time;

pub(crate) use self::dialled::HostLines;
pub use self::ending::{Ending, LineStats};
use self::hub::{Hub, Outbox};
#[cfg(feature = "kcp")]
pub use self::kcp::{KcpFec, KcpOptions, KcpSeal};
use self::line::{Line, Socket};
pub use self::options::LineOptions;
use self::way::Turn;
pub(crate) use self::way::{Cargo, Setup};
use crate::Carrier;
use crate::address::Route;
use crate::socket::Datagram;
use crate::waiter::{Waiter, Watched};

/// How often to look for lines that are of no use.
const SWEEP: Duration = Duration::from_secs(1);

/// Listeners, hubs and lines are known by numbers.
pub(crate) struct Lines {
    pub(crate) setup: Arc<Setup>,
    /// Of a door: the lines that have been closed, and why.
    pub(crate) closed: Vec<(u64, Ending)>,
    turn: Turn,
    /// It tells which sockets are ready. Most hosts never need it.
    waiter: Option<Waiter>,
    watchers: Vec<(Arc<Poller>, usize)>,
    last_number: u64,
    listeners: BTreeMap<u64, (Carrier, Watched<TcpListener>)>,
    hubs: BTreeMap<u64, Hub>,
    lines: BTreeMap<u64, Line>,
    /// The accepted lines that have not been of use.
    strangers: BTreeSet<u64>,
    /// When lines have work that no datagram brings.
    agenda: BTreeSet<(Time, u64)>,
    ready: Vec<u64>,
    unflushed: Vec<u64>,
    batch: Box<[Datagram]>,
    accept_at: Time,
    sweep_at: Time,
}

impl Lines {
    pub(crate) fn new(setup: Setup) -> Self {
        let (closed, waiter, watchers, listeners, hubs, lines) = Default::default();
        let (strangers, agenda, ready, unflushed, batch) = Default::default();
        Self {
            setup: setup.into(),
            closed,
            turn: Turn {
                now: Time::ZERO,
                stats: LineStats::default(),
                outbox: Outbox::default(),
                buffer: Vec::new(),
            },
            waiter,
            watchers,
            last_number: 0,
            listeners,
            hubs,
            lines,
            strangers,
            agenda,
            ready,
            unflushed,
            batch,
            accept_at: Time::NEVER,
            sweep_at: Time::ZERO,
        }
    }

    pub(crate) fn now(&self) -> Time {
        Time::ZERO + self.setup.origin.elapsed()
    }

    pub(crate) fn stats(&self) -> LineStats {
        LineStats { open: self.lines.len() as u64, ..self.turn.stats }
    }

    pub(crate) const fn send_errors(&self) -> u64 {
        self.turn.outbox.failures
    }

    pub(crate) fn is_open(&self, number: u64) -> bool {
        self.lines.contains_key(&number)
    }

    /// Waits `until` a socket is ready, at the latest. Then accepts, and gives `take` what has come. A flush must follow.
    pub(crate) fn receive(&mut self, until: Instant, take: &mut impl FnMut(Route, &mut [u8])) {
        let Some(waiter) = &mut self.waiter else {
            return std::thread::sleep(until.saturating_duration_since(Instant::now()));
        };
        self.ready.extend(waiter.wait(until).map(|key| key as u64));
        self.turn.now = self.now();
        self.turn.buffer.resize(1 << 16, 0);
        if self.turn.now >= self.accept_at {
            self.set_accepting(Time::NEVER);
        }
        while let Some(number) = self.ready.pop() {
            if self.hubs.contains_key(&number) {
                self.drain(number, take);
            } else if self.listeners.contains_key(&number) {
                self.accept(number);
            } else {
                self.serve(number, take);
            }
        }
    }

    fn serve(&mut self, number: u64, take: &mut impl FnMut(Route, &mut [u8])) {
        let Some(line) = self.lines.get_mut(&number) else { return };
        let (route, mut has_brought) = (line.route, false);
        let served = line.way(number, &mut self.hubs).receive(&mut self.turn, &mut |sender, cargo| {
            has_brought = true;
            take(Route { remote: sender.unwrap_or(route.remote), ..route }, cargo);
        });
        line.has_spoken = true;
        // A packet shows nothing until its seal is checked.
        if has_brought && self.setup.cargo == Cargo::Messages && !line.is_closing {
            self.note_use(number, self.turn.now);
        }
        match served {
            Ok(()) => self.flush_later(number),
            Err(ending) => self.close(number, ending),
        }
    }

    /// Keeps a line from being closed as idle or as a stranger.
    pub(crate) fn note_use(&mut self, number: u64, now: Time) {
        if self.lines.get_mut(&number).is_some_and(|line| line.note_use(now)) {
            self.strangers.remove(&number);
        }
    }

    /// Queues cargo, and returns whether the line took it.
    pub(crate) fn send(&mut self, number: u64, cargo: &[u8]) -> bool {
        self.flush_later(number);
        self.lines.get_mut(&number).is_some_and(|line| {
            let most = line.backlog(&self.setup);
            line.way(number, &mut self.hubs).queue(cargo, most)
        })
    }

    /// Closes a line once what is queued has arrived.
    pub(crate) fn finish(&mut self, number: u64) {
        self.lines.entry(number).and_modify(|line| line.is_closing = true);
        self.flush_later(number);
    }

    fn flush_later(&mut self, number: u64) {
        if self.lines.get_mut(&number).is_some_and(|line| !std::mem::replace(&mut line.is_unflushed, true)) {
            self.unflushed.push(number);
        }
    }

    /// Sends what is queued or due.
    pub(crate) fn flush(&mut self, now: Time) {
        self.turn.now = now;
        while let Some(&(_, number)) = self.agenda.first().filter(|(due, _)| *due <= now) {
            self.agenda.pop_first();
            self.lines.entry(number).and_modify(|line| line.wake_at = Time::NEVER);
            self.flush_later(number);
        }
        while let Some(number) = self.unflushed.pop() {
            let Some(line) = self.lines.get_mut(&number) else { continue };
            let is_closing = line.is_closing;
            line.is_unflushed = false;
            match line.way(number, &mut self.hubs).flush(&mut self.turn, is_closing) {
                Ok(due) if due < line.wake_at => {
                    self.agenda.remove(&(std::mem::replace(&mut line.wake_at, due), number));
                    self.agenda.insert((due, number));
                }
                Ok(_) => {}
                Err(ending) => self.close(number, ending),
            }
        }
        self.turn.outbox.flush();
    }

    fn close(&mut self, number: u64, ending: Ending) {
        self.turn.stats.count(ending);
        let Some(line) = self.lines.remove(&number) else { return };
        if let Socket::Shared(hub) = line.socket {
            self.hubs.entry(hub).and_modify(|hub| hub.switch.close(number, &mut self.turn));
            self.hubs.remove(&number);
        }
        self.agenda.remove(&(line.wake_at, number));
        if !self.strangers.remove(&number) && self.setup.cargo == Cargo::Messages {
            self.closed.push((number, ending));
        }
    }

    /// Closes the lines that have been of no use for too long, if it is time to look.
    pub(crate) fn sweep(&mut self, now: Time) {
        if now >= self.sweep_at {
            (self.sweep_at, self.turn.now) = (now + SWEEP, now);
            let idle = self
                .lines
                .iter()
                .filter_map(|(number, line)| Some((*number, line.idleness(now, &self.setup)?)));
            Vec::from_iter(idle).into_iter().for_each(|(number, ending)| self.close(number, ending));
            self.turn.outbox.flush();
        }
    }

    pub(crate) fn deadline(&self) -> Time {
        let due = self.agenda.first().map_or(self.sweep_at, |(due, _)| self.sweep_at.min(*due));
        self.accept_at.min(if self.lines.is_empty() { Time::NEVER } else { due })
    }
}

/// No system does it for lines on UDP: it tells the other side.
impl Drop for Lines {
    fn drop(&mut self) {
        while let Some((&number, _)) = self.lines.first_key_value() {
            self.close(number, Ending::Ended);
        }
        self.turn.outbox.flush();
    }
}
