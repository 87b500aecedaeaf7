use tickwire_wire::{Path, Time};

use super::flight::Sent;
use crate::packet::{FIRST_PACKET_LEN, LEAST_PACKET_LEN};

/// The sizes tried, in turn. The last four fit IPv6's least MTU, a tunnel, and Ethernet under IPv6 and IPv4.
const SIZES: [usize; 6] = [800, FIRST_PACKET_LEN, 1232, 1352, 1452, 1472];
/// Probes lost before a size is given up.
const TRIES: u8 = 3;
/// The path has narrowed when this many more large packets are lost, over this long. A policer or a fade
/// lets one through sooner.
const LOSSES: u8 = 3;
const LOSSES_SPAN_US: u64 = 400_000;
const RETRY_US: u64 = 30_000_000;
/// A packet this near the limit shows that a larger one would be of use.
const FULL_MARGIN: usize = 64;

/// The size of packets on a path. It grows by probes, and only for a sender that fills them.
#[derive(Debug)]
pub(crate) struct Mtu {
    pub(crate) len: usize,
    ceiling: usize,
    is_wanted: bool,
    /// [`Time::NEVER`] while a probe is in flight.
    next_probe: Time,
    probes_lost: u8,
    suspicion: Option<Suspicion>,
}

/// Large packets that were lost, with none as large getting through since.
#[derive(Debug)]
struct Suspicion {
    smallest: u16,
    /// When the first loss was found. Those until then may be one outage's.
    since: Time,
    later_losses: u8,
    span_us: u64,
}

impl Mtu {
    pub(super) fn new(path: Path) -> Self {
        let ceiling = usize::from(path.max_len).max(LEAST_PACKET_LEN);
        Self {
            len: FIRST_PACKET_LEN.min(ceiling),
            ceiling,
            is_wanted: false,
            next_probe: Time::ZERO,
            probes_lost: 0,
            suspicion: None,
        }
    }

    pub(super) fn probe_len(&self) -> usize {
        SIZES.into_iter().find(|size| *size > self.len).unwrap_or(self.len).min(self.ceiling)
    }

    pub(super) fn probe_at(&self) -> Time {
        if self.is_wanted && self.probe_len() > self.len { self.next_probe } else { Time::NEVER }
    }

    pub(super) fn on_sent(&mut self, sent: &Sent) {
        if sent.is_size_probe {
            (self.is_wanted, self.next_probe) = (false, Time::NEVER);
        } else {
            self.is_wanted |= usize::from(sent.len) + FULL_MARGIN > self.len;
        }
    }

    pub(super) fn on_acked(&mut self, sent: &Sent) {
        self.suspicion.take_if(|suspicion| sent.len >= suspicion.smallest);
        if sent.is_size_probe && usize::from(sent.len) > self.len {
            (self.len, self.next_probe, self.probes_lost) = (sent.len.into(), Time::ZERO, 0);
            // Below the first size, messages are cut that should not be.
            self.is_wanted |= self.len < FIRST_PACKET_LEN;
        }
    }

    /// A loss is found only when a later packet is acked, so the path is not simply dead.
    pub(super) fn on_lost(&mut self, now: Time, sent: &Sent) {
        if sent.is_size_probe {
            self.probes_lost = (self.probes_lost + 1) % TRIES;
            self.next_probe = if self.probes_lost == 0 { now.plus_micros(RETRY_US) } else { now };
        } else if usize::from(sent.len) > LEAST_PACKET_LEN {
            let first = Suspicion { smallest: sent.len, since: now, later_losses: 0, span_us: 0 };
            let suspicion = self.suspicion.get_or_insert(first);
            suspicion.later_losses =
                suspicion.later_losses.saturating_add((sent.at >= suspicion.since).into());
            (suspicion.smallest, suspicion.span_us) =
                (suspicion.smallest.min(sent.len), now.micros_since(suspicion.since));
        }
    }

    /// Whether the path has stopped carrying packets of this size.
    pub(super) fn has_collapsed(&self) -> bool {
        self.suspicion
            .as_ref()
            .is_some_and(|suspicion| suspicion.later_losses >= LOSSES && suspicion.span_us >= LOSSES_SPAN_US)
    }
}
