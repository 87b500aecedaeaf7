use std::fmt;
use std::str::FromStr;

use serde_json::Value;

use super::{Code, Connection, Failure, Options};
use crate::net::{self, HostError};
use crate::transport::{Token, Trust};

/// A player who has logged in. In a page it is parsed from the JSON of what the npm package's `logIn` gives.
#[derive(Clone)]
#[non_exhaustive]
pub struct Account {
    /// Their id.
    pub player: String,
    /// The bearer token for the server's other HTTP routes, such as saves and the shop.
    pub access_token: String,
    /// For the next login.
    pub refresh_token: String,
    /// Those of the server's that this build can dial, with commas between.
    pub addresses: String,
    /// It lets them connect once, within two minutes.
    pub token: Token,
    /// Where a page asks for the hashes of the server's certificates.
    pub certificates: String,
}

impl Account {
    /// Starts to connect.
    pub fn connect(&self) -> Result<Connection, HostError> {
        self.connect_with(Options::default(), net::Options::default())
    }

    /// The same with the client's settings and the network's.
    pub fn connect_with(&self, options: Options, network: net::Options) -> Result<Connection, HostError> {
        #[cfg(target_family = "wasm")]
        let network = {
            let mut network = network;
            network.certificates.clone_from(&self.certificates);
            network
        };
        Connection::open_with(&self.addresses, Trust::token(self.token.clone()), options, network)
    }

    /// A server and the npm package spell three of the fields in their own ways.
    pub(super) fn read(json: &Value, [access, refresh, token]: [&str; 3]) -> Option<Self> {
        let text = |name: &str| json[name].as_str().unwrap_or_default().to_owned();
        Some(Self {
            player: text("player"),
            access_token: text(access),
            refresh_token: text(refresh),
            addresses: text("addresses"),
            token: text(token).parse().ok()?,
            certificates: text("certificates"),
        })
    }
}

impl FromStr for Account {
    type Err = Failure;

    fn from_str(json: &str) -> Result<Self, Failure> {
        let account = Self::read(&json.parse().unwrap_or_default(), ["accessToken", "refreshToken", "token"]);
        account.ok_or_else(|| Failure::new(Code::MALFORMED, "an account is the JSON of what logIn gives"))
    }
}

impl fmt::Debug for Account {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Account").field("player", &self.player).finish_non_exhaustive()
    }
}
