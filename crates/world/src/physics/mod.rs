//! Rigid bodies in a plane, in fixed point, after Box2D's soft steps. Units are metres, seconds, kilograms and radians.
//!
//! ```
//! use tickwire_exact::{Fixed, Vec2};
//! use tickwire_world::collision::{Circle, Rect};
//! use tickwire_world::physics::{Body, Kind, Physics, Settings};
//!
//! let at = |x: i32, y: i32| Vec2::new(x.into(), y.into());
//! let mut physics = Physics::new(Settings::default())?;
//! physics.insert(Body::new(Kind::Static, Rect::new(at(-9, -1), at(9, 0))))?;
//! let ball = physics.insert(Body::new(Kind::Dynamic, Circle::new(at(0, 5), Fixed::ONE)))?;
//! for _ in 0..120 {
//!     physics.step()?;
//! }
//! assert!(!physics.is_awake(ball) && physics.get(ball).unwrap().place.distance(at(0, 1)) < Fixed::ratio(1, 100));
//! # Ok::<(), tickwire_world::physics::PhysicsError>(())
//! ```

mod bodies;
mod body;
mod contacts;
mod manifold;
mod moving;
mod sleep;
mod solver;

pub use bodies::{BodyId, Physics, PhysicsError, Settings};
pub use body::{Body, Kind};
pub use contacts::{Event, Touch};
