//! Flow control for `Reliable` and `Ordered` messages.
//!
//! A message is paid for whole when its first byte leaves, so every message that has started can
//! finish, and no mix of half-sent ones can deadlock. The receiver hands credit back as its game reads.

use crate::handshake::Limits;

/// A message longer than this is large, and leaves some credit for the small ones.
pub(super) const SMALL_LEN: usize = 1024;

/// What a message's place in a channel, and its event, each add to its cost.
pub(super) const OVERHEAD: usize = 32;

const FIRST_GAP_ALLOWANCE: u64 = 32 << 10;

pub(super) const fn cost(len: usize) -> usize {
    len + 2 * OVERHEAD
}

const fn capacity(limits: &Limits) -> u64 {
    (limits.max_message + limits.window) as u64
}

/// What this side may still send.
#[derive(Debug)]
pub(super) struct Credit {
    pub(super) limit: u64,
    pub(super) spent: u64,
    /// Large messages leave this much, so that they never stall small ones.
    reserve: usize,
}

impl Credit {
    pub(super) const fn new(theirs: &Limits) -> Self {
        Self { limit: capacity(theirs), spent: 0, reserve: theirs.window / 4 }
    }

    pub(super) fn covers(&self, len: usize) -> bool {
        let reserve = if len > SMALL_LEN { self.reserve } else { 0 };
        self.spent + (cost(len) + reserve) as u64 <= self.limit
    }

    pub(super) fn spend(&mut self, len: usize) {
        self.spent += cost(len) as u64;
    }

    pub(super) fn raise(&mut self, limit: u64) {
        self.limit = self.limit.max(limit);
    }
}

/// What the peer has made this side hold.
#[derive(Debug)]
pub(super) struct Window {
    capacity: u64,
    step: u64,
    pub(super) held: u64,
    pub(super) released: u64,
    announced: u64,
    announcement_lost: bool,
    /// For the places of messages that have not come. It is earned by those that do, so that memory
    /// follows the bytes received, and not a sequence number.
    gap_allowance: u64,
}

impl Window {
    pub(super) const fn new(ours: &Limits) -> Self {
        let (capacity, step) = (capacity(ours), ours.window as u64 / 4);
        Self {
            capacity,
            step,
            held: 0,
            released: 0,
            announced: 0,
            announcement_lost: false,
            gap_allowance: FIRST_GAP_ALLOWANCE,
        }
    }

    /// Returns whether it fits, and holds it only then.
    pub(super) fn hold(&mut self, bytes: u64) -> bool {
        let fits = bytes <= self.capacity - self.held;
        self.held += if fits { bytes } else { 0 };
        fits
    }

    pub(super) fn earn_gaps(&mut self, frame_len: usize) {
        self.gap_allowance = self.gap_allowance.saturating_add((frame_len + OVERHEAD) as u64);
    }

    /// Returns whether that many are allowed.
    pub(super) fn spend_gaps(&mut self, slots: u64) -> bool {
        self.gap_allowance
            .checked_sub(slots * OVERHEAD as u64)
            .map(|left| self.gap_allowance = left)
            .is_some()
    }

    pub(super) fn release(&mut self, bytes: usize) {
        self.held -= bytes as u64;
        self.released += bytes as u64;
    }

    pub(super) const fn has_news(&self) -> bool {
        self.announcement_lost || self.released - self.announced >= self.step
    }

    /// The limit to send to the peer.
    pub(super) fn announce(&mut self) -> u64 {
        (self.announced, self.announcement_lost) = (self.released, false);
        self.released + self.capacity
    }

    pub(super) fn announce_again(&mut self) {
        self.announcement_lost = true;
    }
}
