use tickwire_wire::Time;

use super::Session;
use crate::shared::Patience;

/// The stall timeout is watched in this many steps.
const CHECKS: u8 = 8;

/// How long reliable messages have stood still, in one direction.
#[derive(Debug, Default)]
struct Standstill {
    progress: u64,
    since: Time,
    /// The first, and those since at which the peer was in reach.
    checks: u8,
}

impl Standstill {
    fn is_too_long(
        &mut self,
        now: Time,
        progress: u64,
        is_waiting: bool,
        is_reachable: bool,
        patience: &Patience,
    ) -> bool {
        if !is_waiting || progress != self.progress || self.checks == 0 {
            *self = Self { progress, since: now, checks: 1 };
            return false;
        }
        self.checks = self.checks.saturating_add(is_reachable.into());
        // One that is always away again before it gets anywhere has only so many turns at that.
        let longest_us = patience.stall_us.saturating_add(patience.paused_us.saturating_mul(2));
        self.checks > CHECKS + 1 || now.micros_since(self.since) > longest_us
    }
}

#[derive(Debug, Default)]
pub(super) struct Stall {
    next_check: Time,
    checks: u8,
    outgoing: Standstill,
    incoming: Standstill,
}

impl Session {
    /// Returns whether the peer has left reliable messages unread or unfinished for too long. The
    /// heartbeat calls this often enough.
    #[inline]
    pub(crate) fn is_stalled(&mut self, now: Time, patience: &Patience, is_reachable: bool) -> bool {
        now >= self.stall.next_check && self.check_for_stall(now, patience, is_reachable)
    }

    /// Time in which this side was not running is no standstill of the peer's.
    pub(crate) fn forgive(&mut self, span_us: u64) {
        for way in [&mut self.stall.outgoing, &mut self.stall.incoming] {
            way.since = way.since.plus_micros(span_us);
        }
    }

    #[cold]
    fn check_for_stall(&mut self, now: Time, patience: &Patience, is_reachable: bool) -> bool {
        self.stall.next_check = now.plus_micros(patience.stall_us / u64::from(CHECKS));
        self.stall.checks = (self.stall.checks + 1) % CHECKS;
        if self.stall.checks == 0 {
            // Loss leaves these unfinished too, so they are no fault.
            let best_effort = self.inboxes.iter_mut().filter(|inbox| !inbox.channel.is_guaranteed());
            best_effort.for_each(|inbox| inbox.sweep(&mut self.best_effort));
        }
        let outboxes = || self.outboxes.iter().filter(|outbox| outbox.channel.is_guaranteed());
        let (acked, is_sending) =
            (outboxes().map(|outbox| outbox.landings).sum(), outboxes().any(|outbox| !outbox.is_empty()));
        let taken = self.guaranteed.held + self.guaranteed.released;
        let is_receiving =
            self.inboxes.iter().any(|inbox| inbox.channel.is_guaranteed() && inbox.is_waiting());
        self.stall.outgoing.is_too_long(now, acked, is_sending, is_reachable, patience)
            | self.stall.incoming.is_too_long(now, taken, is_receiving, is_reachable, patience)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_time_away_a_standstill_lasts_a_stall_timeout_and_two_pause_timeouts() {
        let patience = Patience {
            heartbeat_us: 0,
            connect_us: 0,
            connection_us: 0,
            session_us: 0,
            paused_us: 300_000_000,
            stall_us: 60_000_000,
        };
        let mut standstill = Standstill::default();
        let outcomes = [0, 660_000_000, 660_000_001]
            .map(|micros| standstill.is_too_long(Time::from_micros(micros), 0, true, false, &patience));
        assert_eq!(outcomes, [false, false, true]);
    }
}
