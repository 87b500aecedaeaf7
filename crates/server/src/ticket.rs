//! What a client needs in order to connect.

use std::time::Duration;

use tickwire_client::protocol::RoomId;
use tickwire_net::Tls;
use tickwire_transport::{Claims, ConfigError, PublicKey, Token};

use crate::Hub;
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
    /// How clients find this server.
    pub fn contact(&self) -> Contact {
        let ground = &self.0.ground;
        let certificates = ground.tls.iter().flat_map(Tls::hashes).map(|hash| hash.to_string()).collect();
        Contact { addresses: ground.addresses.clone(), key: ground.public_key, certificates }
    }

    /// A token with which this player can log in here once, within `lifetime`: 1 s to an hour. `data` comes back in their claims.
    pub fn token(&self, player: &str, data: &[u8], lifetime: Duration) -> Result<Token, ConfigError> {
        let mut claims = Claims::new(&self.settings().audience, player, self.0.ground.public_key);
        claims.data = data.into();
        let seed = std::array::from_fn::<_, 2, _>(|_| self.random().to_le_bytes()).concat();
        Token::lasting(
            &self.0.ground.signing_key,
            claims,
            self.date(),
            lifetime,
            *seed.first_chunk().expect("it has 16"),
        )
    }

    /// What a client of the plain door with this token signs critical requests with.
    pub fn door_secret(&self, token: &Token) -> String {
        door_secret(&self.0.ground.door_key, token)
    }

    /// The room in which this player has a seat, or has one held.
    pub fn seat_of(&self, player: &str) -> Option<RoomId> {
        let (live, directory) = (self.player(player), self.0.directory.lock());
        let place = live.and_then(|player| directory.place_of(&player).ok());
        place.filter(|place| directory.has_seat(*place)).map(|(room, _)| room).or(directory.held_for(player))
    }
}
