//! Play in which a server runs the game, and each client predicts its own part of it.
//!
//! The game is a [`Simulation`] that is also [`Replicated`]. A [`Server`] steps it with whatever inputs have come, and sends
//! the world as snapshots. A [`Client`] runs ahead of the server with its own inputs, goes back when it was wrong, and draws
//! everyone else a little in the past. An engine that keeps its own world uses a [`Session`] instead. The guide is `docs/authority.md`.
//!
//! Neither does I/O. Each takes messages and the time, and gives back [`Message`](crate::Message)s on the
//! [`CHANNELS`](crate::CHANNELS).

mod client;
mod listing;
mod margin;
mod messages;
mod server;
mod taps;

use std::time::Duration;

use tickwire_wire::{EntityId, Wire};

pub use self::client::{
    Client, ClientEvent, ClientOptions, ClientStats, Correction, Drawn, LightClient, Request, Session, Source,
};
pub use self::listing::{Entities, Listing};
pub use self::server::{PeerStats, Server, ServerError, ServerEvent, ServerOptions, Sight};
use crate::{Seat, Simulation};

/// A press that reaches the server this long after its tick still counts, and an effect this old is still shown.
const STALE: Duration = Duration::from_secs(1);
/// How far past the server's word a client may run.
const MAX_LEAD: Duration = Duration::from_secs(4);

/// What a [`Simulation`] adds to run on a server: how its world is told as entities, and put together from them.
///
/// A client runs the same step on the entities that it knows, with every other seat empty. Only entities go back at a
/// correction, so all that the step needs to move a player's own must be in them.
pub trait Replicated: Simulation<Effect: Wire> {
    /// The state of one entity. If it is an enum, each variant is a kind.
    type Entity: Wire + Clone + 'static;

    /// Lists every entity, in any order. One that is no longer listed is removed.
    fn publish(&self, entities: &mut Entities<'_, Self::Entity>);

    /// Creates or changes an entity, or with `None` removes it. The state comes from another machine, so no id and no
    /// value may make this or the step panic.
    fn adopt(&mut self, id: EntityId, entity: Option<&Self::Entity>);

    /// The parts of an input that are pressed and let go, with a bit for each. Every change of these is given to at least one
    /// tick, however short the tap, if it comes within a second of its own. The step finds a press by comparing with the last tick's.
    /// By default there are none.
    fn buttons(input: &Self::Input) -> u64 {
        _ = input;
        0
    }

    /// The entity that an effect is about. It is sent only to those who see that; with none, to everyone.
    /// An entity that comes and goes between two snapshots is seen by nobody, so for a projectile's effect name its shooter.
    fn subject(effect: &Self::Effect) -> Option<EntityId> {
        _ = effect;
        None
    }

    /// For teams and fog: whether a player may see an entity that is in range. It is asked only if the server has a [`Sight`].
    fn may_see(&self, seat: Seat, id: EntityId) -> bool {
        _ = (seat, id);
        true
    }

    /// Moves another's entity on by one tick, for the eye, while news of it is late: by the stick that it was sent with, say.
    /// With `false` it goes on as it was going.
    fn carry(&self, entity: &mut Self::Entity) -> bool {
        _ = entity;
        false
    }

    /// Whether to adopt what a client says of an entity that is [lent](Listing::lent_to) to it, so many ticks after its last
    /// word. By default none is. After a refusal the client starts again from the server's state.
    ///
    /// The entity has been rounded as in a snapshot, so allow one step of precision. `None` asks to remove it. The step may just
    /// have removed it.
    fn accept(&mut self, seat: Seat, id: EntityId, entity: Option<&Self::Entity>, ticks: u64) -> bool {
        _ = (seat, id, entity, ticks);
        false
    }
}
