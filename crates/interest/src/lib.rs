//! Who sees whom.
//!
//! Tell an [`Interest`] where entities and viewers are, and each update says what has entered a view, left it, or moved
//! to another layer of it. The guide is `docs/interest.md`.

mod config;
mod index;
mod views;

pub use config::{Config, Index, InterestError};
pub use views::{Change, Interest};

/// A point on the ground, in any unit.
pub type Place = [f32; 2];
