//! The server's own messages, which have module 0, and the channels that it keeps for itself.
//!
//! A message here never changes: a new form gets a new id. `docs/protocol.md` has the bytes.

use std::fmt;

use tickwire_transport::{Config, Repair};
use tickwire_wire::{Channel, Route, Version, Wire};

use crate::{Code, Failure, Request};

/// Carries calls, answers and pushes, each in an envelope. All other channels go to the player's room.
pub const CALLS: Channel = Channel::Ordered(4);
/// Carries voice, which every room passes on to the speaker's team.
pub const VOICE: Channel = Channel::Timely(6);
/// Carries inputs and snapshots, which repeat themselves.
pub const TICKS: Channel = Channel::Unreliable(6);
/// The longest frame of voice.
pub const MAX_VOICE_LEN: usize = 1000;

/// Play has the channels with numbers from 0 to 7. So a room that answers on its senders' channels stays within the transport's 64.
#[doc(hidden)]
pub fn check_channel(channel: Channel) -> Result<(), Failure> {
    match channel.number() {
        ..8 => Ok(()),
        _ => Err(Failure::new(Code::MALFORMED, format!("{channel:?} has a number over 7"))),
    }
}

/// The transport's default settings, with no repair on [`TICKS`].
pub fn transport_config() -> Config {
    let mut config = Config::default();
    config.channel(TICKS).repair = Repair::Off;
    config
}

/// The version in which a message is written, where the two sides have agreed on `game`.
#[doc(hidden)]
pub const fn version_of(route: Route, game: Version) -> Version {
    if route.parts().0 == 0 { 1 } else { game }
}

macro_rules! requests {
    ($($request:ty => $response:ty $(, critical = $is_critical:literal)?;)*) => {$(
        impl Request for $request {
            type Response = $response;
            type Error = ();
            $(const IS_CRITICAL: bool = $is_critical;)?
        }
    )*};
}

pub(crate) use requests;

requests! {
    Hello => Welcome;
    Ping => ();
    Create => RoomInfo, critical = true;
    Join => RoomInfo;
    List => Rooms;
    Reserve => ();
    Leave => ();
    Report => ();
}

/// A client's first request. The three ids after this one are the same in JSON, MessagePack and Protobuf, and choose that for the session.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_00_0000)]
pub struct Hello {
    /// The oldest version of the game's protocol that it speaks.
    pub oldest: Version,
    /// The newest.
    pub newest: Version,
    /// At the plain door, its token. Any other client has shown that in its handshake.
    #[wire(max_len = 2048)]
    pub token: Option<String>,
    /// Its build, for the server's metrics.
    #[wire(max_len = 64)]
    pub label: Option<String>,
    /// The [name](tickwire_wire::Compression::name) of the compression that it would like.
    #[wire(max_len = 32)]
    pub compression: Option<String>,
}

/// The answer to a [`Hello`], once it is the client's turn.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
pub struct Welcome {
    /// Who the token says it is. An anonymous player's name begins with `~`.
    #[wire(max_len = 128)]
    pub player: String,
    /// The version that is spoken.
    pub version: Version,
    /// Whether the server has the compression that was asked for.
    pub compresses: bool,
    /// A random number, from which the keys of critical calls are made.
    pub session: u64,
    /// The room that holds a seat for this player since an earlier session.
    pub held: Option<RoomId>,
}

/// Asks for nothing. It keeps a line of the plain door open.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_00_0004)]
pub struct Ping;

/// Tells the server that a call's answer is no longer wanted.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_00_0005)]
pub struct Cancel {
    /// The call's number.
    pub call: u32,
}

/// Pushed while a [`Hello`] waits.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_00_0006)]
pub struct Queued {
    /// Counted from 1.
    pub place: u32,
}

/// Pushed for a notification that was not taken.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_00_0007)]
pub struct Refused {
    /// Its id.
    pub route: u32,
    /// Why.
    pub failure: Failure,
}

/// Pushed when the server begins to drain.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_00_0008)]
pub struct Draining {
    /// How long matches have left, at most.
    pub seconds: u32,
}

/// The last push on a line of the plain door, which has no other way to give a reason.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_00_0009)]
pub struct Closing(pub Failure);

/// Pushed by a cluster: where a client can log in by itself, should its server fail. A [`Client`](crate::Client) sees to that.
#[derive(Wire, Clone, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_00_000a)]
pub struct Refuge {
    /// With commas between.
    #[wire(max_len = 1024)]
    pub addresses: String,
    /// A connect token. It is good once, and only for a session that has vanished with its node.
    #[wire(max_len = 2048)]
    pub token: String,
}

impl fmt::Debug for Refuge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Refuge").field("addresses", &self.addresses).finish_non_exhaustive()
    }
}

/// Asks for a new [`Refuge`].
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_00_000b)]
pub struct WantRefuge;

/// Names a room. It cannot be guessed, and is under 2^53, so that JavaScript can hold it.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[wire(crate = tickwire_wire)]
pub struct RoomId(pub u64);

impl fmt::Display for RoomId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What a room is made from.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
pub struct Recipe {
    /// One that the server has.
    #[wire(max_len = 64)]
    pub kind: String,
    /// Such as a mode or a map. Players who [join any room](Target::Any) meet only with the same label and set-up.
    #[wire(max_len = 64)]
    pub label: String,
    /// For the kind to read.
    #[wire(max_len = 32 << 10)]
    pub setup: Vec<u8>,
}

impl From<&str> for Recipe {
    /// That kind, with no label and no set-up.
    fn from(kind: &str) -> Self {
        Self { kind: kind.into(), label: String::new(), setup: Vec::new() }
    }
}

/// A room, as others see it.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
pub struct RoomInfo {
    /// Its id.
    pub id: RoomId,
    /// Six letters and digits, to tell a friend.
    #[wire(max_len = 16)]
    pub code: String,
    /// Its recipe's.
    #[wire(max_len = 64)]
    pub kind: String,
    /// Its recipe's.
    #[wire(max_len = 64)]
    pub label: String,
    /// How many seats it has.
    pub seats: u16,
    /// How many of them are taken, held or reserved.
    pub taken: u16,
}

impl RoomInfo {
    /// A relay says nothing to a client that waits for a server's game, so that client must notice.
    #[doc(hidden)]
    pub fn check_is_hosted(&self) -> Result<(), &'static str> {
        match &*self.kind {
            "lockstep" | "rollback" => Err("its room only passes inputs on, which takes a RelayedMatch"),
            _ => Ok(()),
        }
    }
}

/// Makes a room, which waits for a [`Join`].
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_01_0000)]
pub struct Create {
    /// From what.
    pub recipe: Recipe,
    /// Whether it is found only by its id and its code.
    pub is_private: bool,
}

/// Which room to join.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
pub enum Target {
    /// The fullest public one of the same recipe that has a seat, or else a new one.
    Any(Recipe),
    /// That one.
    Id(RoomId),
    /// The one with this code, in any letter case.
    Code(#[wire(max_len = 16)] String),
    /// The only one of this kind and label, which is made if it is not open. It is not listed.
    Named(Recipe),
}

/// Enters a room, and leaves any other. [`Entered`] comes before the answer.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_01_0001)]
pub struct Join {
    /// Which.
    pub room: Target,
    /// Whether as a spectator.
    pub watches: bool,
}

impl Join {
    /// A seat in any room of a kind, such as `"arena"`, or of a [`Recipe`].
    pub fn any(recipe: impl Into<Recipe>) -> Self {
        Self { room: Target::Any(recipe.into()), watches: false }
    }

    /// A seat in that room: the one that it holds for this player, if it holds one.
    pub const fn id(room: RoomId) -> Self {
        Self { room: Target::Id(room), watches: false }
    }

    /// A seat in the room with this code.
    pub fn code(code: &str) -> Self {
        Self { room: Target::Code(code.into()), watches: false }
    }

    /// A seat in the only room of a kind that has this name as its label.
    pub fn named(kind: &str, name: &str) -> Self {
        Self { room: Target::Named(Recipe { label: name.into(), ..kind.into() }), watches: false }
    }

    /// The same room, as a spectator.
    #[must_use]
    pub fn watching(self) -> Self {
        Self { watches: true, ..self }
    }
}

/// Asks for the public rooms of a kind, in order of id.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_01_0002)]
pub struct List {
    /// Which kind.
    #[wire(max_len = 64)]
    pub kind: String,
    /// The last of the page before.
    pub after: Option<RoomId>,
}

/// One page of a [`List`]. A full one may not be the last.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
pub struct Rooms(#[wire(max_len = PAGE_LEN)] pub Vec<RoomInfo>);

/// The most [`Rooms`] in a page.
pub const PAGE_LEN: usize = 100;

/// Keeps a seat for a friend, in the room where the caller has one: up to seven, for 30 s or until the caller leaves.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_01_0003)]
pub struct Reserve {
    /// For whom.
    #[wire(max_len = 128)]
    pub player: String,
}

/// Leaves the room, or gives up a seat that is held.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_01_0004)]
pub struct Leave;

/// Who is in a seat. It is pushed to the others in the room at each change.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_01_0005)]
pub struct Presence {
    /// Which seat.
    pub seat: u16,
    /// Nobody, if they have gone.
    #[wire(max_len = 128)]
    pub player: Option<String>,
}

/// Pushed when the player is in a room.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_01_0006)]
pub struct Entered {
    /// Which.
    pub room: RoomInfo,
    /// A spectator has none.
    pub seat: Option<u16>,
    /// Those who were there already.
    #[wire(max_len = 16_383)]
    pub others: Vec<Presence>,
}

/// Pushed when the player is no longer in the room, with why.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_01_0007)]
pub enum Left {
    /// They asked to leave, or to join another.
    Asked,
    /// Their session was lost or replaced, and their seat is held. Only the room hears of this.
    Dropped,
    /// The room has closed.
    Closed,
    /// They were put out, or the room has failed.
    Failed(Failure),
}

/// What a player says came of a lockstep or rollback match. Only the first counts.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_01_0008)]
pub struct Report {
    /// The confirmed tick at which the game ended.
    pub tick: u64,
    /// That of the state after it, or 0 if this machine has none, as after a sleep.
    pub checksum: u32,
    /// In the game's own words, the same on every machine.
    #[wire(max_len = 1024)]
    pub result: String,
}

/// Pushed to each who played such a match, or one whose room has given a result, after the room has closed.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_01_0009)]
pub struct Verdict {
    /// Which match.
    pub room: RoomId,
    /// The verifier's word, or else what over half of the reports say.
    #[wire(max_len = 1024)]
    pub result: Option<String>,
    /// Whether that is the verifier's.
    pub is_verified: bool,
    /// Whether a report differs from another or from the verifier, or a player has played on past it.
    pub is_disputed: bool,
    /// The seats that were played, and made no report.
    #[wire(max_len = 256)]
    pub silent: Vec<u16>,
}

/// Pushed after [`Entered`], to one who was in the room when its server failed. The room has gone back to its last checkpoint.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_01_000a)]
pub struct Reset {
    /// How often that has happened to this room.
    pub count: u8,
}

/// Pushed when a player is given something that they did not call for, or it is taken back. It comes again at each login until it is [`Seen`].
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_80_0000)]
pub struct Granted {
    /// Its number in the player's ledger.
    pub number: u64,
    /// Such as `paid gems via stripe`.
    #[wire(max_len = 255)]
    pub cause: String,
    /// What has changed.
    #[wire(max_len = 100)]
    pub items: Vec<Amount>,
}

/// So much of a currency or an item.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
pub struct Amount {
    /// Of what.
    #[wire(max_len = 64)]
    pub item: String,
    /// Under 0 if it is taken.
    pub count: i64,
}

/// Tells the server that a [`Granted`] has been shown.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_80_0001)]
pub struct Seen {
    /// Which.
    pub number: u64,
}
