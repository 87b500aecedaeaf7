//! Bad networks on demand.
//!
//! A [`LinkSpec`] describes a path, a [`Pipe`] plays one direction of it from a seed, and a [`Sim`]
//! joins [`Node`](tickwire_wire::Node)s by such paths on virtual time. The same seed gives the same
//! losses and delays.
//!
//! ```
//! use tickwire_link::{LinkSpec, Pipe};
//! use tickwire_wire::Time;
//!
//! let link: LinkSpec = "4g,loss=0%".parse()?;
//! let mut pipe = Pipe::new(link.up, 1);
//! pipe.send(Time::ZERO, (), b"hello");
//! assert!((40_000..=60_000).contains(&pipe.next_arrival().as_micros()));
//! # Ok::<(), tickwire_link::SpecError>(())
//! ```

mod bottleneck;
mod lane;
#[cfg(test)]
mod limits;
mod pipe;
mod schedule;
mod sim;
mod spec;
mod trace;
mod units;

pub use pipe::{Arrival, Pipe, PipeStats};
pub use schedule::{Change, ScheduleError, read_schedule};
pub use sim::{NodeId, Sim};
pub use spec::{Direction, LinkSpec, PRESETS, Queue, SpecError};
pub use trace::{Trace, TraceError};
