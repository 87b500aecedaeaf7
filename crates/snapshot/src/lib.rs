//! Keeps many clients' copies of a changing world exact, in few bytes, over a link that loses.
//!
//! A [`Publisher`] holds the world, predicts it from what each viewer has confirmed, and entropy codes the
//! difference with a model that it learns as it goes. A [`Replica`] applies those messages. Each fits one packet and decodes alone, so none is
//! ever resent: send them unreliably, and tell the publisher which ones arrived.
//!
//! ```
//! use tickwire_snapshot::{Publisher, Replica};
//! use tickwire_wire::{EntityId, Column, Columns, Tick};
//!
//! let schema = Columns::new([Column::new("x", -1000..=1000), Column::new("health", 0..=100)])?;
//! let mut world = Publisher::new(schema, "30".parse()?);
//! let mut replica = Replica::new(&world.description())?;
//! let viewer = world.add_viewer();
//!
//! world.set(EntityId(7), &[250, 100])?;
//! let tick = world.commit();
//! world.publish(viewer, 1000, 1000, |message| replica.apply(message).ok().map(|_| 0));
//! world.confirm(viewer, 0);
//!
//! let entity = replica.get(EntityId(7)).unwrap();
//! assert_eq!((entity.values, entity.exact_at), (&[250, 100][..], tick));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod coding;
mod costs;
mod courier;
mod coverage;
mod description;
mod ghost;
mod publisher;
#[cfg(feature = "recording")]
pub mod recording;
mod replica;
mod shared_messages;
mod timeline;

pub use costs::Costs;
pub use publisher::{Publisher, SetError, ViewerId};
pub use replica::{Entity, Replica, ReplicaError, Update};

/// The most entities in a world, counting those removed within the last four seconds.
pub const MAX_ENTITIES: usize = 1 << 20;
