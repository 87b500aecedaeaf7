//! What the nodes of a cluster have between them. It knows nothing of games: the server is built on it, and users meet it only there.
//!
//! | part | gives |
//! |---|---|
//! | [`Bus`] | messages, and records with a compare-and-swap: all that is asked of NATS |
//! | [`Station`] | [errands](Errand) with deadlines, broadcasts, typed records and large files |
//! | [`Lease`] | who is alive, and by [claims](Claim) who owns what |
//! | [`Spool`] | the log |

mod bus;
mod claims;
mod codec;
mod files;
mod lease;
mod logs;
#[cfg(feature = "testing")]
pub mod memory;
mod nats;
mod node;
mod station;

pub use bus::{Bus, Inbox, MAX_RECORD_LEN, Record, Retention, Shelf};
pub use claims::{Claim, Holder};
pub use codec::{Wired, decode, encode};
pub use lease::{Lease, Warden};
pub use logs::{LogFilter, LogLine, LogPage, Spool};
pub use nats::{NatsOptions, connect};
pub use node::{Node, Reach, Role};
pub use station::{Errand, Letter, Station};
