use tickwire_link::LinkSpec;
use tickwire_transport::{Config, Trust};

use crate::{LineOptions, NameService};

/// Who does a host's work between the game's calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Driver {
    /// A thread, which wakes for each datagram and deadline. Acks, resends and heartbeats go on
    /// while the game is busy.
    #[default]
    Background,
    /// Nobody: work is done only inside the game's calls. This is the cheapest for a server with
    /// many peers. Call [`poll_event`](crate::Host::poll_event) every few milliseconds.
    Polled,
}

/// The settings of a [`Host`](crate::Host). Start from the default and change fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The transport's settings.
    pub transport: Config,
    /// Who does the work.
    pub driver: Driver,
    /// What to ask the system for, for each of a UDP socket's two buffers. Default 4 MiB.
    pub socket_buffer: usize,
    /// How long one flush goes on sending datagrams. The rest leave with the next, which is due at once. Default 100 ms.
    pub flush_limit: std::time::Duration,
    /// Those of every carrier but UDP.
    pub lines: LineOptions,
    /// What it asks of a [`Rendezvous`](crate::Rendezvous), and any token for it. Default: any will do, which is safe for a client that
    /// pins its server.
    pub rendezvous_trust: Trust,
    /// Whether its UDP sockets tell any STUN client its address. Default false.
    pub answers_stun: bool,
    /// For a server behind a [`Gateway`](crate::Gateway): a random number. Whoever shows it is believed about a client's address.
    #[doc(hidden)]
    pub gateway_pass: Option<u64>,
    /// What resolves the names that a client dials.
    pub names: NameService,
    /// A bad network to put in front of the sockets, for testing. All the host's peers share it. It loses a stream's packets
    /// too, as no real network does: for that use a [`Proxy`](crate::Proxy).
    pub link: Option<LinkSpec>,
    /// The seed of that network.
    pub link_seed: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            transport: Config::default(),
            driver: Driver::default(),
            socket_buffer: 4 << 20,
            flush_limit: std::time::Duration::from_millis(100),
            lines: LineOptions::default(),
            rendezvous_trust: Trust::unpinned(),
            answers_stun: false,
            gateway_pass: None,
            names: NameService::default(),
            link: None,
            link_seed: 0,
        }
    }
}
