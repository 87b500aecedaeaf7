//! What a game needs where it has no engine: so far, collision in a plane. All of it is in fixed point, so it gives the same
//! bits everywhere, and none of it allocates or knows of the network.
//!
//! ```
//! use tickwire_exact::{Fixed, Vec2};
//! use tickwire_world::{Circle, Rect, Shape, slide};
//!
//! let at = |x: i32, y: i32| Vec2::new(x.into(), y.into());
//! let wall = Rect::new(at(4, -9), at(5, 9));
//! assert_eq!(wall.cast(at(0, 0), at(8, 0)).unwrap().share, Fixed::HALF);
//!
//! // A body that runs at the wall slantwise goes on along it.
//! let end = slide(Circle::new(at(0, 0), Fixed::ONE), at(6, 6), &[wall]);
//! assert!(end.distance(at(3, 6)) < Fixed::ratio(1, 100));
//! ```

mod collision;

pub use collision::{Circle, Hit, Rect, Shape, first_hit, slide};
