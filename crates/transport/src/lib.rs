//! An encrypted message transport for games, as a state machine with no I/O and no clock.
//!
//! An [`Endpoint`] dials, accepts, or both. The game calls [`send`](Endpoint::send) and
//! [`poll_event`](Endpoint::poll_event). A driver moves datagrams and time through the
//! [`Node`](tickwire_wire::Node) trait: `tickwire-net` does so with UDP, `tickwire-link` on virtual time.
//!
//! ```
//! use tickwire_link::Sim;
//! use tickwire_transport::{Channel, Config, Endpoint, Event, SecretKey, Trust};
//! use tickwire_wire::Time;
//!
//! let key = SecretKey::from_bytes([7; 32]);
//! let trust = Trust::pin(key.public_key());
//! let mut sim = Sim::new(1);
//! let server = sim.add(Endpoint::server(Config::default(), key, [1; 32])?);
//! let client = sim.add(Endpoint::client(Config::default(), [2; 32])?);
//! sim.link(client, server, &"awful".parse()?);
//! sim[client].connect(&server.name(), trust)?;
//!
//! let mut heard = Vec::new();
//! while sim.step(Time::from_micros(5_000_000)) {
//!     if let Some(Event::Connected { peer, .. }) = sim[client].poll_event() {
//!         sim[client].send(peer, Channel::Ordered(0), b"hello")?;
//!     }
//!     if let Some(Event::Message { data, .. }) = sim[server].poll_event() {
//!         heard.push(data);
//!     }
//! }
//! assert_eq!(heard, ["hello"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! No datagram can cause a panic. One that is not authentic is counted in [`Dropped`]; a peer that
//! holds the keys and breaks the protocol is closed with [`Reason::Protocol`].

mod buffers;
mod channel;
mod cipher;
mod config;
mod connection;
mod dialer;
mod endpoint;
mod error;
mod event;
mod fallback;
mod frame;
mod handshake;
mod keys;
mod packet;
mod peer;
mod reason;
mod repair;
mod route;
mod session;
mod shared;
mod slots;
mod stats;
mod timers;
mod token;

pub use channel::ChannelOptions;
pub use cipher::Cipher;
pub use config::Config;
#[doc(hidden)]
pub use endpoint::Crossing;
pub use endpoint::Endpoint;
pub use error::{ConfigError, ConnectError, SendError, TransferError};
pub use event::{Absence, Event, MessageId, PeerId};
pub use keys::{KeyError, PublicKey, SecretKey, SigningKey, Trust, VerifyingKey};
pub use reason::{Destination, Reason};
pub use repair::Repair;
#[doc(hidden)]
pub use repair::gf;
#[doc(hidden)]
pub use route::{MAX_ROUTE, route_of};
pub use stats::{Budget, Dropped, Stats};
#[doc(inline)]
pub use tickwire_wire::Channel;
pub use token::{Claims, Token, TokenError, TokenPolicy};
