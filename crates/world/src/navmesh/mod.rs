//! Shortest paths at any angle over convex polygons, which may lie above one another. The y axis is up.
//!
//! Points are arrays of `f32`, `f64` or [`Fixed`](tickwire_exact::Fixed). Inside they are whole numbers, so one search serves a
//! server in floats and a lockstep game in fixed point.
//!
//! ```
//! use tickwire_world::navmesh::{Finder, Navmesh};
//!
//! let square = |x: f32, z: f32| [[x, 0.0, z], [x + 4.0, 0.0, z], [x + 4.0, 0.0, z + 4.0], [x, 0.0, z + 4.0]];
//! let mesh = Navmesh::new([square(0.0, 0.0), square(4.0, 0.0), square(4.0, 4.0)])?;
//! let mut finder = Finder::default();
//! let path = Vec::from_iter(finder.find(&mesh, [1.0, 0.0, 3.0], [5.0, 0.0, 7.0])?);
//! assert_eq!(path, [[1.0, 0.0, 3.0], [4.0, 0.0, 4.0], [5.0, 0.0, 7.0]]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(feature = "bake")]
mod bake;
mod file;
mod finder;
#[cfg(feature = "bake")]
mod holes;
mod lattice;
mod locate;
mod mesh;
mod search;

#[cfg(feature = "bake")]
pub use bake::{BakeError, BakeOptions};
pub use file::LoadError;
pub use finder::{Finder, Hit, PathError};
pub use lattice::Number;
pub use mesh::{MeshError, Navmesh};
