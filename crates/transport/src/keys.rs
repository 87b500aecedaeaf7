use std::fmt;
use std::str::FromStr;

use crate::handshake::noise;

// The digit is the version of the text format.
const PUBLIC_PREFIX: &str = "tw1-";
const SECRET_PREFIX: &str = "tw1-secret-";

/// A server's X25519 key, which proves who it is. Its text form is `tw1-secret-` and 64 hex digits.
#[derive(Clone)]
pub struct SecretKey(pub(crate) [u8; 32]);

/// The half of a server's key that clients pin. Its text form, `tw1-` and 64 hex digits, is also its
/// fingerprint.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PublicKey(pub(crate) [u8; 32]);

/// Text that is not the key that was wanted. It never repeats the text, which may be secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum KeyError {
    /// A public key was wanted.
    #[error("expected a public key, not the secret half: {PUBLIC_PREFIX} and 64 hex digits")]
    NotPublic,
    /// A secret key was wanted.
    #[error("expected a secret key: {SECRET_PREFIX} and 64 hex digits")]
    NotSecret,
}

fn parse(text: &str, prefix: &str) -> Option<[u8; 32]> {
    let text = text.trim_start_matches('\u{feff}').trim().to_ascii_lowercase();
    hex::FromHex::from_hex(text.strip_prefix(prefix)?).ok()
}

impl SecretKey {
    /// The key made of these bytes, which must be random and secret.
    pub const fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    /// The half to give to clients.
    pub fn public_key(&self) -> PublicKey {
        PublicKey(noise::public_key(&self.0))
    }

    /// The text to store. It is not `Display`, so that it cannot slip into a log.
    pub fn to_secret_text(&self) -> String {
        format!("{SECRET_PREFIX}{}", hex::encode(self.0))
    }
}

impl FromStr for SecretKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        parse(text, SECRET_PREFIX).map(Self).ok_or(KeyError::NotSecret)
    }
}

impl fmt::Debug for SecretKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SecretKey(of {})", self.public_key())
    }
}

impl FromStr for PublicKey {
    type Err = KeyError;

    fn from_str(text: &str) -> Result<Self, KeyError> {
        parse(text, PUBLIC_PREFIX).map(Self).ok_or(KeyError::NotPublic)
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PUBLIC_PREFIX}{}", hex::encode(self.0))
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Which servers a client accepts.
#[derive(Clone, Debug)]
pub struct Trust {
    pinned: Option<Vec<PublicKey>>,
}

impl Trust {
    /// Only the server that holds this key.
    pub fn pin(key: PublicKey) -> Self {
        Self { pinned: Some(vec![key]) }
    }

    /// Whoever answers. Traffic is still encrypted, but someone on the path can pose as the server.
    pub const fn unpinned() -> Self {
        Self { pinned: None }
    }

    pub(crate) fn accepts(&self, key: PublicKey) -> bool {
        self.pinned.as_ref().is_none_or(|pinned| pinned.contains(&key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn key_text_is_pinned_to_the_vector_of_rfc_7748() {
        let text = "tw1-secret-77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a";
        let key: SecretKey = format!("\u{feff}{}\r\n", text.to_uppercase()).parse().unwrap();
        let public = "tw1-8520f0098930a754748b7ddcb43ef75a0dbf3a0d26381af4eba4a98eaa9b4e6a";
        assert_eq!((key.to_secret_text().as_str(), key.public_key().to_string().as_str()), (text, public));
        assert_eq!(public.parse(), Ok(key.public_key()));
        assert_eq!(format!("{key:?}"), format!("SecretKey(of {public})"));
        assert_eq!(text.parse::<PublicKey>(), Err(KeyError::NotPublic));
        assert_eq!(public.parse::<SecretKey>().unwrap_err(), KeyError::NotSecret);
    }
}
