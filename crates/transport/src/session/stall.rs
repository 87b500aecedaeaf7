use tickwire_wire::Time;

use super::Session;

/// The stall timeout is watched in this many steps.
const CHECKS: u8 = 8;

/// How long reliable messages have stood still, going out and coming in.
#[derive(Debug, Default)]
pub(super) struct Stall {
    next_check: Time,
    marks: [u64; 2],
    checks_unmoved: [u8; 2],
    checks: u8,
}

impl Session {
    /// Returns whether the peer has left reliable messages unread or unfinished for `timeout_us`. The
    /// heartbeat calls this often enough.
    #[inline]
    pub(crate) fn is_stalled(&mut self, now: Time, timeout_us: u64, is_reachable: bool) -> bool {
        now >= self.stall.next_check && self.check_for_stall(now, timeout_us, is_reachable)
    }

    #[cold]
    fn check_for_stall(&mut self, now: Time, timeout_us: u64, is_reachable: bool) -> bool {
        self.stall.next_check = now.plus_micros(timeout_us / u64::from(CHECKS));
        self.stall.checks = (self.stall.checks + 1) % CHECKS;
        if self.stall.checks == 0 {
            // Loss leaves these unfinished too, so they are no fault.
            let best_effort = self.inboxes.iter_mut().filter(|inbox| !inbox.channel.is_guaranteed());
            best_effort.for_each(|inbox| inbox.sweep(&mut self.best_effort));
        }
        let outboxes = || self.outboxes.iter().filter(|outbox| outbox.channel.is_guaranteed());
        let marks =
            [outboxes().map(|outbox| outbox.landings).sum(), self.guaranteed.held + self.guaranteed.released];
        let waiting = [
            outboxes().any(|outbox| !outbox.is_empty()),
            self.inboxes.iter().any(|inbox| inbox.channel.is_guaranteed() && inbox.is_waiting()),
        ];
        let Stall { marks: before, checks_unmoved, .. } = &mut self.stall;
        for way in 0..2 {
            let is_stuck = is_reachable && waiting[way] && marks[way] == before[way];
            checks_unmoved[way] = if is_stuck { checks_unmoved[way].saturating_add(1) } else { 0 };
        }
        *before = marks;
        checks_unmoved.iter().any(|checks| *checks > CHECKS)
    }
}
