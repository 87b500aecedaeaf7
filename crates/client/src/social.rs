//! The messages of matchmaking, parties and chat. They are in module 0, and never change.

use tickwire_wire::Wire;

use crate::{Failure, Request};

/// The most players in a party.
pub const MAX_PARTY_LEN: usize = 16;

crate::protocol::requests! {
    Search => ();
    StopSearch => ();
    Accept => ();
    MakeParty => Party;
    Invite => ();
    JoinParty => Party;
    LeaveParty => ();
    Expel => ();
    Say => ();
}

/// Looks for a match, for the caller or the party that they lead. It ends with [`Entered`](crate::protocol::Entered) or [`Searching::Ended`].
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_81_0000)]
pub struct Search {
    /// One that the server has.
    #[wire(max_len = 64)]
    pub mode: String,
    /// Players meet only within one.
    #[wire(max_len = 32)]
    pub region: String,
    /// The room's set-up, if the mode has none of its own. Players meet only with the same.
    #[wire(max_len = 4096)]
    pub setup: Vec<u8>,
    /// The name of the caller's build, which a match fills in. If the mode has another, the search fails as `VERSION`.
    #[wire(max_len = 1024)]
    pub build: String,
}

impl From<&str> for Search {
    /// That mode, and nothing else.
    fn from(mode: &str) -> Self {
        Self { mode: mode.into(), region: String::new(), setup: Vec::new(), build: String::new() }
    }
}

/// Ends the search of the caller's party. After an `Ok` it finds no match; a failure says that it is too late.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_81_0001)]
pub struct StopSearch;

/// Takes the match that is [proposed](Searching::Proposed). [`StopSearch`] declines it.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_81_0002)]
pub struct Accept;

/// Pushed to each player of a search when it changes.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_81_0003)]
pub enum Searching {
    /// It has begun, or goes on since somebody else has declined.
    Waiting,
    /// There is a match, which each player must accept.
    Proposed {
        /// Within how long.
        seconds: u32,
    },
    /// It is over, with no match.
    Ended(Failure),
}

/// Makes a party, with the caller as its leader.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_82_0000)]
pub struct MakeParty;

/// Has [`Invited`] pushed to a player who is online.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_82_0001)]
pub struct Invite(#[wire(max_len = 128)] pub String);

/// Joins the party with this code, in any letter case, and leaves any other.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_82_0002)]
pub struct JoinParty(#[wire(max_len = 16)] pub String);

/// Leaves the party. If its leader does, the next member leads.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_82_0003)]
pub struct LeaveParty;

/// Puts a player out of the party that the caller leads, which gets a new code.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_82_0004)]
pub struct Expel(#[wire(max_len = 128)] pub String);

/// A party. It is pushed to its members at each change, and with no members to one who is no longer in it.
#[derive(Wire, Clone, Debug, Default, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_82_0005)]
pub struct Party {
    /// Eight letters and digits, to tell a friend.
    #[wire(max_len = 16)]
    pub code: String,
    /// The leader is the first.
    #[wire(max_len = MAX_PARTY_LEN)]
    pub members: Vec<PartyMember>,
}

/// A player's id.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
pub struct PartyMember(#[wire(max_len = 128)] pub String);

/// Pushed for an [`Invite`].
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_82_0006)]
pub struct Invited {
    /// By whom.
    #[wire(max_len = 128)]
    pub by: String,
    /// What to [join](JoinParty).
    #[wire(max_len = 16)]
    pub code: String,
}

/// Who hears a line of chat.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
pub enum Audience {
    /// All in the speaker's room, spectators too.
    Room,
    /// Those of their team in it.
    Team,
    /// Their party.
    Party,
}

/// Says a line, which comes to its audience and to the speaker as [`Said`].
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_83_0000)]
pub struct Say {
    /// To whom.
    pub to: Audience,
    /// With no control characters.
    #[wire(max_len = 512)]
    pub text: String,
}

/// A line of chat. All who hear two lines hear them in the same order.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_83_0001)]
pub struct Said {
    /// The speaker's id.
    #[wire(max_len = 128)]
    pub by: String,
    /// To whom.
    pub to: Audience,
    /// As the server's filter has left it.
    #[wire(max_len = 2048)]
    pub text: String,
}

/// An operator's word to all who are online.
#[derive(Wire, Clone, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire, id = 0x00_83_0002)]
pub struct Announced(#[wire(max_len = 1024)] pub String);
