//! What a node says of itself.

use std::fmt;
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

/// A job that a node can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// The players' side of HTTP.
    Login,
    /// Forwards sealed UDP to game nodes.
    Gateway,
    /// Sessions, rooms and actors.
    Game,
    /// The admin page, and scaling.
    Admin,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl std::str::FromStr for Role {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let all = [Self::Login, Self::Gateway, Self::Game, Self::Admin];
        all.into_iter()
            .find(|role| text.trim().eq_ignore_ascii_case(&role.to_string()))
            .ok_or("a role is login, gateway, game or admin")
    }
}

/// One process of a cluster, as it has last reported.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Node {
    /// It is new at each start.
    pub id: String,
    /// None while it starts.
    pub roles: Vec<Role>,
    /// From its settings.
    pub region: String,
    /// The game's.
    pub version: String,
    /// Whether it has time and space for another room.
    pub has_room: bool,
    /// Whether it is about to stop.
    pub is_draining: bool,
    /// Whether its lease has run out, and what it had is being given to others.
    pub is_expelled: bool,
    /// How busy its shards are.
    pub load_percent: u32,
    /// Its sessions.
    pub players: u32,
    /// Its rooms.
    pub rooms: u32,
    /// The number of the shared settings that it runs with, or 0.
    pub config: u64,
    /// Why it has not taken a newer one.
    pub trouble: Option<String>,
    #[doc(hidden)]
    pub reach: Reach,
}

impl Node {
    /// Whether it has this role, and is not on its way out.
    pub fn serves(&self, role: Role) -> bool {
        self.roles.contains(&role) && !self.is_draining && !self.is_expelled
    }

    /// In a word: starting, serving, full, draining or expelled.
    pub fn state(&self) -> &'static str {
        let is_full = self.roles.contains(&Role::Game) && !self.has_room;
        let states = [
            (self.is_expelled, "expelled"),
            (self.roles.is_empty(), "starting"),
            (self.is_draining, "draining"),
            (is_full, "full"),
        ];
        states.into_iter().find(|(holds, _)| *holds).map_or("serving", |(_, word)| word)
    }

    /// Whether others must hear of the change at once. For the rest they can wait.
    pub(crate) fn differs_much_from(&self, told: &Self) -> bool {
        let (load_percent, players, rooms) = (told.load_percent, told.players, told.rooms);
        self.load_percent.abs_diff(load_percent) >= 15
            || Self { load_percent, players, rooms, ..self.clone() } != *told
    }
}

/// What only other nodes need.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reach {
    /// Its lease's length.
    pub lease_ms: u64,
    /// Where clients dial its game server.
    pub addresses: Vec<String>,
    /// Whether they do so even if there are gateways.
    pub is_public: bool,
    /// Where gateways send to it.
    pub udp: Option<SocketAddr>,
    /// Where clients dial its own gateway.
    pub gateways: Vec<String>,
    /// The hashes that a browser pins.
    pub certificates: Vec<String>,
    /// That of its connection ids.
    pub route: u16,
    /// What gateways show it.
    pub pass: u64,
    /// Its kinds of room.
    pub kinds: Vec<String>,
    /// The oldest and the newest version of the game's messages that it speaks.
    pub protocol: [u16; 2],
    /// Whether its version is being rolled out, and has no share yet.
    pub is_held_back: bool,
    /// Whether it has a plain door.
    pub has_door: bool,
}

/// It has the pass.
impl fmt::Debug for Reach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reach").field("addresses", &self.addresses).finish_non_exhaustive()
    }
}
