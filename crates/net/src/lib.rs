//! The transport on real sockets, with no async runtime: UDP, peer to peer, and by features TCP, WebSocket, QUIC and WebTransport.
//!
//! A [`Host`] is sockets and an [`Endpoint`](tickwire_transport::Endpoint). By default a background
//! thread keeps it alive; with [`Driver::Polled`] the game's own loop does.
//!
//! ```
//! use std::time::Duration;
//! use tickwire_net::{Host, Options, generate_key};
//! use tickwire_transport::{Channel, Event, Trust};
//!
//! let key = generate_key();
//! let trust = Trust::pin(key.public_key());
//! let mut server = Host::server("127.0.0.1:0", key, Options::default())?;
//! let (mut client, peer) = Host::client(server.local_addr(), trust, Options::default())?;
//!
//! let patience = Duration::from_secs(10);
//! assert!(matches!(client.wait_event(patience), Some(Event::Connected { .. })));
//! client.send(peer, Channel::Ordered(0), b"hello")?;
//!
//! assert!(matches!(server.wait_event(patience), Some(Event::Connected { .. })));
//! assert!(matches!(server.wait_event(patience), Some(Event::Message { data, .. }) if data == "hello"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod address;
mod background;
mod carrier;
mod door;
mod gateway;
mod host;
mod lines;
mod options;
mod outlet;
mod p2p;
mod proxy;
mod pump;
mod random;
mod resolver;
#[cfg(feature = "tls")]
pub mod rustls;
mod socket;
mod sockets;
mod swarm;
#[cfg(feature = "tls")]
#[cfg_attr(
    not(any(feature = "quic", feature = "websocket")),
    allow(dead_code, reason = "no carrier uses it")
)]
mod tls;
mod waiter;
mod watch;

#[doc(hidden)]
pub use address::far_end;
#[doc(hidden)]
pub use carrier::whole_address;
pub use carrier::{AddressError, Carrier, LocalAddress, can_dial};
pub use door::{Door, DoorError, DoorEvent, DoorOptions, LineId};
#[doc(hidden)]
pub use gateway::{Backend, Gateway, GatewayStats};
pub use host::{Host, HostError};
pub use lines::{Ending, LineOptions, LineStats};
#[cfg(feature = "kcp")]
pub use lines::{KcpFec, KcpOptions, KcpSeal};
pub use options::{Driver, Options};
#[doc(hidden)]
pub use outlet::Outlet;
pub use p2p::{Listing, Rendezvous, RendezvousStats};
pub use proxy::{Proxy, ProxyStats};
pub use random::{generate_key, generate_signing_key, mint_token};
pub use resolver::NameService;
pub use socket::SocketStats;
#[doc(hidden)]
pub use swarm::Swarm;
#[cfg(feature = "tls")]
pub use tls::{CertificateHash, Tls, TlsError};
pub use watch::Watch;
