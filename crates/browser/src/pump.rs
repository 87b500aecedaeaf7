//! Moves packets between the page's lines and an endpoint.

use std::time::Duration;

use tickwire_transport::Endpoint;
use tickwire_wire::{Lookup, Node, Time, Transmit};

use crate::line::{Line, dialable};
use crate::page::{self, Instant};

/// A line this young is not replaced when the network is in doubt, and not dropped when it is not dialled.
const STILL_NEW: Duration = Duration::from_secs(1);
/// A game that has not polled for so long is in a hidden tab. Its session is suspended, so that nothing piles up.
const UNATTENDED: Duration = Duration::from_secs(3);
/// It says so again this often, which keeps its seat for as long as the page has timers.
const REMINDER: Duration = Duration::from_secs(50);

pub(crate) struct Pump {
    pub(crate) endpoint: Endpoint,
    pub(crate) lines: Vec<Line>,
    pub(crate) origin: Instant,
    pub(crate) certificates: String,
    /// When it suspends, or says that it has.
    pub(crate) suspend_at: Time,
    pub(crate) is_unattended: bool,
}

impl Pump {
    pub(crate) fn now(&self) -> Time {
        Time::ZERO + self.origin.elapsed()
    }

    /// The game is there.
    pub(crate) fn attend(&mut self) {
        if std::mem::take(&mut self.is_unattended) {
            self.endpoint.resume();
        }
        self.suspend_at = self.now() + UNATTENDED;
    }

    pub(crate) fn wake(&mut self) {
        let (now, mut buffer) = (self.now(), [0; Transmit::MAX_LEN]);
        for line in &self.lines {
            while let Some(packet) = page::read(line.number, &mut buffer) {
                self.endpoint.handle_datagram(now, line.path(), packet);
            }
        }
        if now >= self.suspend_at && self.endpoint.peers().next().is_some() {
            self.endpoint.suspend();
            (self.is_unattended, self.suspend_at) = (true, now + REMINDER);
        }
        self.transmit();
    }

    pub(crate) fn transmit(&mut self) {
        let (now, mut buffer) = (self.now(), [0; _]);
        loop {
            while let Some(Transmit { path, len }) = self.endpoint.poll_transmit(now, &mut buffer) {
                page::write(Line::number_of(&path), &buffer[..len]);
            }
            match self.endpoint.poll_lookup() {
                Some(lookup) => self.answer(now, &lookup),
                None => break,
            }
        }
        let is_wanted =
            |line: &Line| self.endpoint.dialled_paths().any(|path| Line::number_of(&path) == line.number);
        // A session that has ended may still be asked why.
        self.lines.retain(|line| now - line.made < STILL_NEW || is_wanted(line) || self.endpoint.has_event());
        let reminder = self.endpoint.peers().next().map_or(Time::NEVER, |_| self.suspend_at);
        page::wake_in(self.endpoint.poll_deadline().min(reminder).micros_since(now) as f64 / 1000.0);
    }

    fn answer(&mut self, now: Time, lookup: &Lookup) {
        let mut paths = Vec::new();
        for (carrier, address) in dialable(&lookup.address).take(Lookup::MAX_PATHS) {
            let is_it = |line: &Line| {
                line.address == address && (lookup.stale.is_empty() || now - line.made < STILL_NEW)
            };
            let place = self.lines.iter().rposition(is_it).unwrap_or_else(|| {
                self.lines.push(Line {
                    number: page::open(address, &self.certificates),
                    carrier,
                    address: address.into(),
                    made: now,
                });
                self.lines.len() - 1
            });
            paths.push(self.lines[place].path());
        }
        self.endpoint.handle_lookup(
            lookup,
            if paths.is_empty() { Err("a browser can dial none of its addresses") } else { Ok(&paths) },
        );
    }
}
