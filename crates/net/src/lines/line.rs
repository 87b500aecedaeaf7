//! What is known of every line, whatever its carrier.

use std::collections::BTreeMap;

use tickwire_wire::Time;

use super::Ending;
use super::hub::Hub;
use super::stream::Stream;
use super::way::{PATIENCE, STRANGERS_BACKLOG, Setup, Way};
use crate::address::Route;

pub(super) enum Socket {
    Own(Stream),
    /// That of the hub with this number. A dialled line has a hub to itself, with its own number.
    Shared(u64),
}

pub(super) struct Line {
    pub(super) socket: Socket,
    pub(super) route: Route,
    /// Its entry in the agenda, which may be earlier than its work.
    pub(super) wake_at: Time,
    pub(super) is_unflushed: bool,
    pub(super) is_closing: bool,
    pub(super) has_spoken: bool,
    has_been_useful: bool,
    /// When it was opened, or last of use.
    pub(super) useful_at: Time,
}

impl Line {
    pub(super) const fn new(socket: Socket, route: Route, now: Time) -> Self {
        let [is_unflushed, is_closing, has_spoken, has_been_useful] = [false; _];
        Self {
            socket,
            route,
            wake_at: Time::NEVER,
            is_unflushed,
            is_closing,
            has_spoken,
            has_been_useful,
            useful_at: now,
        }
    }

    pub(super) fn way<'a>(&'a mut self, number: u64, hubs: &'a mut BTreeMap<u64, Hub>) -> &'a mut dyn Way {
        match &mut self.socket {
            Socket::Own(stream) => stream,
            Socket::Shared(hub) => hubs
                .get_mut(hub)
                .and_then(|hub| hub.switch.way(number))
                .expect("a line and its way are closed together"),
        }
    }

    pub(super) const fn backlog(&self, setup: &Setup) -> usize {
        if self.has_been_useful { setup.backlog } else { STRANGERS_BACKLOG }
    }

    /// Returns whether this is the first time.
    pub(super) const fn note_use(&mut self, now: Time) -> bool {
        self.useful_at = now;
        !std::mem::replace(&mut self.has_been_useful, true)
    }

    /// Why it is of no use, if it has been for too long.
    pub(super) fn idleness(&self, now: Time, setup: &Setup) -> Option<Ending> {
        let (patience, ending) = match (self.has_been_useful, self.has_spoken) {
            (true, _) => (setup.idle, Ending::Abandoned),
            (false, true) => (PATIENCE, Ending::NoSession),
            (false, false) => (PATIENCE, Ending::Silent),
        };
        (now - self.useful_at >= patience).then_some(ending)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lines::frames::Frames;

    fn line() -> Line {
        Line::new(Socket::Shared(1), Route::to(([127, 0, 0, 1], 1).into()), Time::ZERO)
    }

    fn host() -> Setup {
        Setup::for_packets(Default::default(), 3, 0)
    }

    #[test]
    fn a_hosts_line_is_closed_after_10_seconds_of_no_use() {
        let endings = |line: &Line, since: u64| {
            [9_999_999, 10_000_000].map(|micros| line.idleness(Time::from_micros(since + micros), &host()))
        };
        let mut line = line();
        assert_eq!(endings(&line, 0), [None, Some(Ending::Silent)]);
        line.has_spoken = true;
        assert_eq!(endings(&line, 0), [None, Some(Ending::NoSession)]);
        line.note_use(Time::from_micros(5_000_000));
        assert_eq!(endings(&line, 5_000_000), [None, Some(Ending::Abandoned)]);
    }

    #[test]
    fn a_hosts_line_queues_packets_until_over_16_kibibytes_wait_and_256_once_it_is_of_use() {
        let taken = |line: &Line| {
            let (mut frames, most) = (Frames::new(&host()), line.backlog(&host()));
            // Each takes a KiB with its length.
            (0..1000).position(|_| !frames.queue(&[0; 1022], most))
        };
        let mut line = line();
        assert_eq!(taken(&line), Some(16 + 1));
        line.note_use(Time::ZERO);
        assert_eq!(taken(&line), Some(256 + 1));
    }
}
