use crate::Time;

/// The bytes of IPv4 and UDP around a datagram, which rates and queues count.
pub const IP_UDP_LEN: usize = 28;

/// A way to reach a peer, as a core sees it. Only the driver that made a path knows what its id means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Path {
    /// Room for a remote and a local IPv6 address, so that a driver needs no table of strangers.
    pub id: [u8; Self::ID_LEN],
    /// The longest datagram worth trying on it.
    pub max_len: u16,
    /// The same for all paths from one machine or household, so that a server can be fair among them.
    pub origin: u32,
    /// False for a stream such as TCP, which makes up for its own losses.
    pub loses: bool,
    /// A client prefers the paths with the lowest: 0 for plain UDP, 1 for what is wrapped or relayed, 2 for a stream.
    pub rank: u8,
}

impl Path {
    /// The length of a path's id.
    pub const ID_LEN: usize = 40;

    /// The path with this id.
    pub const fn new(id: [u8; Self::ID_LEN]) -> Self {
        Self { id, max_len: Transmit::MAX_LEN as u16, origin: 0, loses: true, rank: 0 }
    }
}

/// A core's request for the paths that lead to an address.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lookup {
    /// Which of the core's peers it is for.
    pub id: u64,
    /// What the game or a server gave: for sockets, one or more `HOST:PORT` with commas between.
    pub address: String,
    /// The paths that have stopped working, the last good one first. If there are any, the driver
    /// should answer with them again on a new socket, and look the address up anew.
    pub stale: Vec<Path>,
}

impl Lookup {
    /// The most paths of an answer that are used.
    pub const MAX_PATHS: usize = 8;

    /// A request with these fields.
    pub const fn new(id: u64, address: String, stale: Vec<Path>) -> Self {
        Self { id, address, stale }
    }
}

/// A datagram that a [`Node`] has written into the driver's buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transmit {
    /// Where it goes.
    pub path: Path,
    /// How much of the buffer it fills.
    pub len: usize,
}

impl Transmit {
    /// The largest datagram that a node writes: an Ethernet frame, less IPv4 and UDP.
    pub const MAX_LEN: usize = 1472;
}

/// What a driver needs of a core. Sockets and the simulator are two drivers of the same code.
///
/// A driver hands in what arrived, calls [`poll_transmit`](Self::poll_transmit) until it returns
/// `None`, and sleeps until more arrives or [`poll_deadline`](Self::poll_deadline) has come. Calling
/// late, early or in another order costs time, and nothing else.
pub trait Node {
    /// Takes a datagram, which it may overwrite. `arrival` is when it reached the machine, and may
    /// lie before the last `now`.
    fn handle_datagram(&mut self, arrival: Time, path: Path, datagram: &mut [u8]);

    /// Does whatever is due at `now`, and writes the next datagram to send, if there is one.
    fn poll_transmit(&mut self, now: Time, buffer: &mut [u8; Transmit::MAX_LEN]) -> Option<Transmit>;

    /// When `poll_transmit` next has work: in the past if it has some now, [`Time::NEVER`] if none.
    fn poll_deadline(&self) -> Time;

    /// The next address that the node wants paths to. Ask after each round of `poll_transmit`.
    fn poll_lookup(&mut self) -> Option<Lookup> {
        None
    }

    /// Answers a lookup, with paths or the reason for none. A later answer replaces an earlier one.
    fn handle_lookup(&mut self, _lookup: &Lookup, _paths: Result<&[Path], &str>) {}
}
