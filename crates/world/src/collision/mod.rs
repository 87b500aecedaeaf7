//! Shapes in a plane, in fixed point, and overlaps, rays and sweeps against them.
//!
//! A [`Space`] holds any number of [`Convex`] shapes. For a few walls, a slice of [`Circle`]s or [`Rect`]s is quicker:
//!
//! ```
//! use tickwire_exact::{Fixed, Vec2};
//! use tickwire_world::collision::{Circle, Rect, Shape, slide};
//!
//! let at = |x: i32, y: i32| Vec2::new(x.into(), y.into());
//! let wall = Rect::new(at(4, -9), at(5, 9));
//! assert_eq!(wall.cast(at(0, 0), at(8, 0)).unwrap().share, Fixed::HALF);
//!
//! // A body that runs at the wall slantwise goes on along it.
//! let end = slide(Circle::new(at(0, 0), Fixed::ONE), at(6, 6), &[wall]);
//! assert!(end.distance(at(3, 6)) < Fixed::ratio(1, 100));
//! ```

pub(crate) mod convex;
pub(crate) mod gap;
mod simple;
mod sliding;
pub(crate) mod space;
mod tree;

pub use convex::{Convex, ShapeError};
pub use gap::Gap;
pub use simple::{Circle, Hit, Rect, Shape, first_hit};
pub use sliding::{Slid, slide};
pub use space::{Filter, Key, KeyTooLarge, Space};
