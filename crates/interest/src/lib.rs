//! Who sees whom.
//!
//! Tell an [`Interest`] where entities and viewers are, and each update says what has entered a view, left it, or moved
//! to another layer of it. The guide is `docs/interest.md`.
//!
//! ```
//! use tickwire_interest::{Change, Config, Interest};
//! use tickwire_wire::EntityId;
//!
//! let mut interest = Interest::new(Config::new(&[30.0]))?;
//! interest.set_viewer("ann", [0.0, 0.0])?;
//! interest.set(EntityId(1), [20.0, 0.0])?;
//! interest.set(EntityId(2), [90.0, 0.0])?;
//! let mut news = Vec::new();
//! interest.update(|_, _| true, |viewer, entity, change| news.push((viewer, entity, change)));
//! assert_eq!(news, [("ann", EntityId(1), Change::Enter(0))]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod config;
mod index;
mod views;

pub use config::{Config, Index, InterestError};
pub use views::{Change, Interest};

/// A point on the ground, in any unit.
pub type Place = [f32; 2];
