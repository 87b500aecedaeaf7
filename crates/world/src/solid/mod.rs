//! A 3D level that stops rays and bodies, on `parry3d`. It is in floats, with y up: for an authoritative server and its
//! clients' prediction, and not for lockstep.
//!
//! ```
//! use tickwire_world::Agent;
//! use tickwire_world::solid::{Solid, Walker};
//!
//! let floor = Solid::new(&"v -9 0 -9\nv -9 0 9\nv 9 0 9\nv 9 0 -9\nf 1 2 3 4".parse()?);
//! assert_eq!(floor.cast([0.0, 2.0, 0.0], [0.0, -4.0, 0.0]).unwrap().share, 0.5);
//!
//! let mut walker = Walker::at([0.0, 2.0, 0.0]);
//! (0..60).for_each(|_| floor.walk(&Agent::PERSON, &mut walker, 9.8, 1.0 / 60.0));
//! assert!(walker.is_grounded && walker.feet[1] < 0.02);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod mesh;
mod walker;

pub use mesh::{Hit, Solid};
pub use walker::Walker;
