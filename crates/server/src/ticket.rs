//! What a client needs in order to connect.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tickwire_client::protocol::RoomId;
use tickwire_cluster::{Node, Shelf};
use tickwire_transport::{Claims, ConfigError, PublicKey, Token};

use crate::Hub;
use crate::cluster::{Need, name_for};
use crate::keys::door_secret;

/// How a client finds and knows a server.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Contact {
    /// What it dials.
    pub addresses: Vec<String>,
    /// What it pins.
    pub key: PublicKey,
    /// The hashes that a browser pins, in hex.
    pub certificates: Vec<String>,
}

impl Hub {
    /// How clients find this server. In a cluster, that is its gateways, or two game nodes that have room.
    pub fn contact(&self) -> Contact {
        self.contact_at(&self.entrances(2, &Need::default()))
    }

    pub(crate) fn contact_at(&self, nodes: &[Arc<Node>]) -> Contact {
        let (mut addresses, mut seen) =
            (Vec::from_iter(nodes.iter().flat_map(|node| self.addresses_of(node))), BTreeSet::new());
        addresses.retain(|address| seen.insert(address.clone()));
        let certificates = nodes.iter().flat_map(|node| node.reach.certificates.clone()).collect();
        Contact { addresses, key: self.keys().public, certificates }
    }

    /// A token with which this player can log in here once, within `lifetime`: 1 s to an hour. `data` comes back in their claims.
    pub fn token(&self, player: &str, data: &[u8], lifetime: Duration) -> Result<Token, ConfigError> {
        let keys = self.keys();
        let mut claims = Claims::new(&self.settings().audience, player, keys.public);
        claims.data = data.into();
        let seed = std::array::from_fn::<_, 2, _>(|_| self.random().to_le_bytes()).concat();
        Token::lasting(&keys.signing, claims, self.date(), lifetime, *seed.first_chunk().expect("it has 16"))
    }

    /// What a client of the plain door with this token signs critical requests with.
    pub fn door_secret(&self, token: &Token) -> String {
        door_secret(&self.keys().door, token)
    }

    /// The room in which this player has a seat, or has one held.
    pub async fn seat_of(&self, player: &str) -> Option<RoomId> {
        let elsewhere = async {
            let (_, room) =
                self.membership()?.station.get(Shelf::Hints, &name_for("seat", player)).await.ok()??;
            let seats = self.seating(RoomId(room)).await.ok()?.seats;
            seats.iter().any(|(_, holder)| holder.as_deref() == Some(player)).then_some(RoomId(room))
        };
        match self.seat_here(player) {
            None => tokio::time::timeout(Duration::from_secs(1), elsewhere).await.ok().flatten(),
            here => here,
        }
    }

    /// So that other nodes know where to ask.
    pub(crate) fn hint_at_seat(&self, player: &str, room: RoomId) {
        if let Some((station, key)) =
            self.membership().map(|cluster| (cluster.station.clone(), name_for("seat", player)))
        {
            self.spawn_chore(async move { _ = station.put(Shelf::Hints, &key, &room.0, None).await });
        }
    }

    pub(crate) fn seat_here(&self, player: &str) -> Option<RoomId> {
        let (live, directory) = (self.player(player), self.0.directory.lock());
        let place = live.and_then(|player| directory.place_of(&player).ok());
        place.filter(|place| directory.has_seat(*place)).map(|(room, _)| room).or(directory.held_for(player))
    }
}
