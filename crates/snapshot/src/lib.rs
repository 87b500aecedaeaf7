//! Keeps many clients' copies of a changing world exact, in few bytes, over a link that loses.
//!
//! A [`Publisher`] holds the world, predicts it from what each viewer has confirmed, and entropy codes the
//! difference with a model that it learns as it goes. A [`Replica`] applies those messages. Each
//! decodes alone, so none is ever resent: send them unreliably, and tell the publisher which
//! ones arrived. The guide is `docs/snapshots.md`.
//!
//! ```
//! use tickwire_snapshot::{Publisher, Replica, View};
//! use tickwire_wire::EntityId;
//!
//! // The entities can be of any type that derives `Wire`.
//! let mut world = Publisher::<[i16; 2]>::new("30".parse()?)?;
//! let mut replica = Replica::<[i16; 2]>::new(&world.description())?;
//! let viewer = world.add_viewer(View::All);
//!
//! world.set(EntityId(7), &[250, -100])?;
//! let tick = world.commit();
//! world.publish(viewer, 1000, 1000, |message| replica.apply(message).ok().map(|_| 0));
//! world.confirm(viewer, 0);
//!
//! let entity = replica.get(EntityId(7)).unwrap();
//! assert_eq!((entity.state()?, entity.exact_at), ([250, -100], tick));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod archive;
mod cadence;
mod coding;
mod composer;
mod costs;
mod courier;
mod coverage;
mod description;
mod ghost;
mod hash;
mod history;
mod overdraft;
mod priority;
mod publisher;
#[cfg(feature = "recording")]
pub mod recording;
mod replica;
mod sample;
mod selection;
mod thresholds;
mod timeline;
mod token_cache;
mod track;
mod update;
mod viewer;
mod world;

pub use costs::Costs;
pub use priority::Priority;
pub use publisher::{Publisher, SetError};
pub use replica::{Replica, ReplicaError, Unresolved};
pub use sample::Sample;
pub use update::{Change, Entity, Update};
pub use viewer::{View, ViewerId};

/// The most entities in a world.
pub const MAX_ENTITIES: usize = 1 << 20;

/// Stands for the type of entities whose schema is known only at run time.
#[derive(Clone, Copy, Debug)]
pub enum Untyped {}
