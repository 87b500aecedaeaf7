//! What a game needs where it has no engine, or cannot use its engine's floats. None of it knows of the network.
//!
//! Each module is a feature of its name. The guides are `docs/paths.md`, `docs/physics.md` and `docs/ai.md`.
//!
//! | module | its job | numbers |
//! |---|---|---|
//! | `grid` | paths over tiles | whole |
//! | `navmesh` | paths over polygons, on several floors; with the feature `bake`, made from a level | whole inside; takes floats or fixed point |
//! | `collision` | shapes in a plane, and rays and sweeps against them | fixed point |
//! | `physics` | rigid bodies in a plane | fixed point |
//! | `solid` | rays, sweeps and walking in a 3D level | floats |
//! | `ai` | state machines and behaviour trees | whole |
//!
//! All but baking and `solid` gives the same bits on every platform, allocates nothing once warm, and is saved and restored by
//! `Clone` or `Wire`.
//!
//! ```
//! # #[cfg(feature = "grid")] {
//! use tickwire_world::grid::{Finder, Grid, Query};
//!
//! let walled = Grid::new(64, 64, |[x, y]| u8::from(x != 30 || y > 60))?;
//! let mut finder = Finder::default();
//! let path = finder.find(&walled, Query::new([2, 2], [60, 2]).smoothed())?;
//! assert_eq!(path.corners.len(), 4);
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "ai")]
pub mod ai;
#[cfg(feature = "collision")]
pub mod collision;
#[cfg(feature = "grid")]
pub mod grid;
#[cfg(any(feature = "bake", feature = "solid"))]
mod level;
#[cfg(feature = "navmesh")]
pub mod navmesh;
#[cfg(feature = "physics")]
pub mod physics;
#[cfg(any(feature = "collision", feature = "navmesh"))]
mod root;
#[cfg(any(feature = "ai", feature = "collision", feature = "grid"))]
mod saving;
#[cfg(feature = "solid")]
pub mod solid;
#[cfg(any(feature = "ai", feature = "grid", feature = "navmesh", feature = "solid"))]
mod text;

#[cfg(any(feature = "bake", feature = "solid"))]
pub use level::{Agent, Level, LevelError};
#[cfg(any(feature = "ai", feature = "grid", feature = "navmesh", feature = "solid"))]
pub use text::TextError;
