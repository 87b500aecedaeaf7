//! Matches: state that ticks on a shard, with seats for players.

mod booking;
mod calls;
mod checkpoints;
mod context;
mod directory;
mod moving;
mod opening;
mod stage;

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tickwire_client::Failure;
use tickwire_client::protocol::{Left, RoomId, RoomInfo};
use tickwire_wire::{Channel, TickRate, Time};
use tokio::sync::oneshot;

pub(crate) use self::calls::add_calls;
pub use self::context::Context;
pub(crate) use self::context::Out;
pub use self::directory::Seating;
pub(crate) use self::directory::{Directory, no_room};
pub(crate) use self::moving::{Parcel, Saving, Trip};
use self::opening::Charter;
pub(crate) use self::opening::code_of;
pub(crate) use self::stage::Stage;
use crate::cluster::Tenure;
use crate::mailbox::Mailbox;
use crate::metrics::Timing;
use crate::rate::Bucket;
use crate::{Hub, Notes, Player};

/// A match, a lobby or a zone. Its methods run one at a time on its shard's thread, and must not wait.
///
/// If one panics or never returns, this room alone ends, and its players are told.
#[allow(unused_variables, reason = "they name the arguments for the docs")]
pub trait Room: Any + Send {
    /// A player or a spectator has come, or has come back to a seat that was held.
    fn join(&mut self, context: &mut Context, member: MemberId) {}

    /// One has gone. The context has them until this returns.
    fn leave(&mut self, context: &mut Context, member: MemberId, why: &Left) {}

    /// A member has sent this with [`Client::play`](tickwire_client::Client::play). [`Context::now`] is when it came.
    fn play(&mut self, context: &mut Context, from: MemberId, channel: Channel, data: &[u8]) {}

    /// Runs at the [plan's](Plan::rate) rate, or [when it was asked for](Context::tick_at).
    fn tick(&mut self, context: &mut Context) {}

    /// All that is needed to go on at another node of a cluster, where its kind makes it again from [`Setup::saved`], in up to 32 MiB. There its
    /// members [join](Member::has_moved) again and it ticks at once; its timers are lost, and here it is dropped with no `close`. It may be
    /// asked without moving. With `None` it stays where it is.
    fn save(&mut self, context: &mut Context) -> Option<Vec<u8>> {
        None
    }

    /// The last call: the room is empty, has asked to close, or the server stops. What it sends is still sent.
    fn close(&mut self, context: &mut Context) {}
}

/// What a new room is made from.
#[derive(Debug)]
#[non_exhaustive]
pub struct Setup<'a> {
    /// The label of its recipe.
    pub label: &'a str,
    /// The set-up of its recipe, which may be a stranger's.
    pub bytes: &'a [u8],
    /// For the game's random numbers.
    pub seed: u64,
    /// What the room has [saved](Room::save), if it comes from another node. A plan may be made only to see that it can be.
    pub saved: Option<&'a [u8]>,
    /// The server.
    pub hub: &'a Hub,
}

/// A new room, and how it is to be run.
#[non_exhaustive]
pub struct Plan {
    room: Box<dyn Room>,
    /// The team of each seat, within which voice is heard: up to 16,383 seats. Default: all 0.
    pub teams: Vec<u8>,
    /// How many may watch. Default 64.
    pub spectators: u16,
    /// How often it ticks. After a hitch, up to 100 ms are made up. Default: never.
    pub rate: Option<TickRate>,
    /// Whether play waits for the next tick, which spares the room a turn for each message. Default: no.
    pub batches_play: bool,
    /// If set, each member's [budget](Member::budget) for this span is looked up before each tick. Default: none.
    pub budget_span: Option<Duration>,
    /// Whether it stays open with nobody in it. Default: no.
    pub stays_open: bool,
    /// In a cluster, how often it is [saved](Room::save), in up to 900 KiB, so that it can start again from there if its node fails. Default: never.
    pub checkpoint: Option<Duration>,
}

impl Plan {
    /// For a room with so many seats.
    pub fn new(room: impl Room, seats: u16) -> Self {
        let (room, teams) = (Box::new(room), vec![0; seats.into()]);
        Self {
            room,
            teams,
            spectators: 64,
            rate: None,
            batches_play: false,
            budget_span: None,
            stays_open: false,
            checkpoint: None,
        }
    }

    /// The same, ticking so many times a second: 1 to 1,000.
    #[must_use]
    pub fn ticking(self, hertz: u32) -> Self {
        Self { rate: TickRate::new(hertz.clamp(1, 1000), 1).ok(), ..self }
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("seats", &self.teams.len())
            .field("rate", &self.rate)
            .finish_non_exhaustive()
    }
}

/// Names one stay of one player in a room. It is never used again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MemberId(u64);

/// A player or a spectator in a room.
#[derive(Debug)]
#[non_exhaustive]
pub struct Member {
    /// Who.
    pub player: Player,
    /// A spectator has none.
    pub seat: Option<u16>,
    /// The bytes that their link takes in the plan's [span](Plan::budget_span), with no queue building up.
    pub budget: usize,
    /// Whether they have come along with the room from another node, and have noticed nothing.
    pub has_moved: bool,
    voice: Bucket,
}

type Planner = Box<dyn Fn(&Setup<'_>) -> Result<Plan, Failure> + Send + Sync>;

pub(crate) struct Kind {
    pub(crate) name: String,
    pub(crate) plan: Planner,
    /// The part of a set-up that players must share to meet, if that is not all of it.
    pub(crate) essence: fn(&[u8]) -> Option<Vec<u8>>,
    pub(crate) ticks: Timing,
}

type Deed = Box<dyn FnOnce(&mut dyn Room, &mut Context) + Send>;

pub(crate) enum Letter {
    Join(MemberId, Box<(Member, RoomInfo, oneshot::Sender<RoomInfo>)>),
    Leave(MemberId, Left),
    Play(MemberId, Time, Channel, Bytes),
    Do(Deed),
    Save(Box<Saving>),
    Close,
}

/// A room, as other threads see it.
pub(crate) struct Handle {
    pub(crate) id: RoomId,
    pub(crate) kind: Arc<Kind>,
    pub(crate) shard: u16,
    pub(crate) batches_play: bool,
    pub(crate) mailbox: Mailbox<Letter>,
    pub(crate) notes: Notes,
    charter: Charter,
    /// A named room's name is taken until nothing holds this handle, and so until its last save is done.
    name: Option<Arc<Tenure>>,
}

fn downcast<T: Room>(room: &mut dyn Room) -> Option<&mut T> {
    (room as &mut dyn Any).downcast_mut()
}
