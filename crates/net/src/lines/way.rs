//! What a line needs of its carrier.

use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use tickwire_wire::{Time, Transmit};

use super::hub::Outbox;
use super::{Ending, LineOptions, LineStats};

/// The bytes that may wait on a line that has not been of use yet.
pub(super) const STRANGERS_BACKLOG: usize = 16 << 10;
/// How long it has to become so.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);

/// What lines carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cargo {
    /// A host's, of which any may be lost.
    Packets,
    /// A door's, which all arrive, in order.
    Messages,
}

/// What all the lines of a host or a door have in common.
pub(crate) struct Setup {
    pub(crate) options: LineOptions,
    pub(crate) cargo: Cargo,
    pub(crate) max_len: usize,
    pub(crate) max_lines: usize,
    /// The bytes that may wait on a line that has been of use, and how long it may then be of none.
    pub(crate) backlog: usize,
    pub(crate) idle: Duration,
    pub(crate) socket_buffer: usize,
    /// When the time was zero.
    pub(crate) origin: Instant,
    #[cfg(feature = "kcp")]
    pub(crate) kcp: super::KcpOptions,
}

impl Setup {
    /// Lines beside those that carry something.
    pub(crate) const SPARE_LINES: usize = 1024;

    pub(crate) fn for_packets(options: LineOptions, max_peers: usize, socket_buffer: usize) -> Self {
        Self {
            options,
            cargo: Cargo::Packets,
            max_len: Transmit::MAX_LEN,
            max_lines: 2 * max_peers + Self::SPARE_LINES,
            backlog: 256 << 10,
            idle: PATIENCE,
            socket_buffer,
            origin: Instant::now(),
            #[cfg(feature = "kcp")]
            kcp: super::KcpOptions::default(),
        }
    }
}

/// What a line is lent while it works.
pub(super) struct Turn {
    pub(super) now: Time,
    pub(super) stats: LineStats,
    pub(super) outbox: Outbox,
    /// To read into.
    pub(super) buffer: Vec<u8>,
}

/// Takes a packet or a message, with its sender's address if that is not the one that opened the line.
pub(super) type Take<'a> = &'a mut dyn FnMut(Option<SocketAddr>, &mut [u8]);

/// One connection of some carrier. No call blocks.
pub(super) trait Way: Send {
    /// Does a bounded amount of reading, and gives `take` all that is whole.
    fn receive(&mut self, turn: &mut Turn, take: Take<'_>) -> Result<(), Ending>;

    /// Returns whether it was taken, which it is not if over `most` bytes wait.
    fn queue(&mut self, cargo: &[u8], most: usize) -> bool;

    /// Sends what it can, and returns when it has work next if nothing comes. If it `is_closing`, it ends once all has arrived.
    fn flush(&mut self, turn: &mut Turn, is_closing: bool) -> Result<Time, Ending>;
}

pub(super) fn is_passing(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)
}
