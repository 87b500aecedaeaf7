//! How values travel and are kept: a byte for the format, and MessagePack with the fields' names.

use bytes::Bytes;
use serde::de::{DeserializeOwned, Error as _};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tickwire_client::{Code, Failure};
use tickwire_wire::Wire;

const FORMAT: u8 = 1;

/// A value as it travels or is kept.
pub fn encode(value: &impl Serialize) -> Result<Bytes, Failure> {
    let mut bytes = vec![FORMAT];
    rmp_serde::encode::write_named(&mut bytes, value)
        .map_err(|error| Failure::new(Code::MALFORMED, error))?;
    Ok(bytes.into())
}

/// The other way.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Failure> {
    let body = bytes
        .strip_prefix(&[FORMAT])
        .ok_or_else(|| Failure::new(Code::VERSION, "the cluster has a newer format"))?;
    rmp_serde::from_slice(body)
        .map_err(|error| Failure::new(Code::MALFORMED, format!("another node's word: {error}")))
}

/// Lets a [`Wire`] type be part of an errand. It goes in its newest version, so it must be the same at both nodes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wired<T>(pub T);

impl<T: Wire> Serialize for Wired<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0.to_bytes().map_err(S::Error::custom)?)
    }
}

impl<'de, T: Wire> Deserialize<'de> for Wired<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        T::from_bytes(&Bytes::deserialize(deserializer)?).map(Self).map_err(D::Error::custom)
    }
}
