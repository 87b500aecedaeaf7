//! Text that must stay out of logs, or out of the database.

use std::fmt;

use ring::digest;
use serde::{Deserialize, Serialize};
use tickwire_server::Hub;

/// A setting that may hold a password.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Secret(pub(crate) String);

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

pub(crate) fn random_bytes(hub: &Hub) -> [u8; 16] {
    (u128::from(hub.random()) << 64 | u128::from(hub.random())).to_le_bytes()
}

pub(crate) fn random_hex(hub: &Hub) -> String {
    hex::encode(random_bytes(hub))
}

/// What is stored in the place of a secret that is too long to guess: 128 bits, in hex.
pub(crate) fn fingerprint(secret: impl AsRef<[u8]>) -> String {
    hex::encode(&digest::digest(&digest::SHA256, secret.as_ref()).as_ref()[..16])
}
