//! How many bytes of commands one player may add to the log. A session keeps to it, and a relay holds it to that.

use tickwire_wire::Time;

const BYTES_PER_SECOND: u64 = 32 << 10;
const BURST: u64 = 64 << 10;

#[derive(Clone, Debug)]
pub(crate) struct Quota {
    /// When all that has been spent is earned back.
    full_at: Time,
}

impl Quota {
    /// A burst of commands, and a new input for every seat.
    pub(crate) const MAX_RECORD_LEN: usize = 96 << 10;
    /// The most bytes of commands that a session puts in one record.
    pub(crate) const RECORD_COMMANDS_LEN: usize = BURST as usize;

    pub(crate) const fn new() -> Self {
        Self { full_at: Time::ZERO }
    }

    /// An empty command is not free, so their number is limited too.
    pub(crate) const fn cost(command: &[u8]) -> usize {
        command.len() + 16
    }

    pub(crate) fn spend(&mut self, now: Time, command: &[u8]) -> bool {
        self.spend_within(now, command, BURST)
    }

    /// The same for one that may have piled up with others behind a cut of the link.
    #[cfg(feature = "authority")]
    pub(crate) fn spend_arrived(&mut self, now: Time, command: &[u8]) -> bool {
        self.spend_within(now, command, 16 * BURST)
    }

    fn spend_within(&mut self, now: Time, command: &[u8], burst: u64) -> bool {
        let micros = |bytes: u64| bytes * 1_000_000 / BYTES_PER_SECOND;
        let full_at = self.full_at.max(now).plus_micros(micros(Self::cost(command) as u64));
        let fits = full_at.micros_since(now) <= micros(burst);
        if fits {
            self.full_at = full_at;
        }
        fits
    }
}
