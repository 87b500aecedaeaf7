//! Keys, and their text forms. The digit in a prefix is the version of the form.

use std::fmt;
use std::str::FromStr;

use crate::Token;
use crate::handshake::primitives;

/// The most keys that a server holds at once. More would make its Challenge longer than a Hello.
pub(crate) const MAX_SERVER_KEYS: usize = 4;

/// Text that is not the key that was wanted. It never repeats the text, which may be secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {wanted}: {prefix} and 64 hex digits")]
pub struct KeyError {
    wanted: &'static str,
    prefix: &'static str,
}

/// The hex digits after `prefix`, whatever an editor has done to case and white space.
pub(crate) fn from_text<T: hex::FromHex>(text: &str, prefix: &str) -> Option<T> {
    let text = text.trim_start_matches('\u{feff}').trim().to_ascii_lowercase();
    T::from_hex(text.strip_prefix(prefix)?).ok()
}

macro_rules! key {
    ($(#[$attribute:meta])* $name:ident, $prefix:literal, $wanted:literal) => {
        $(#[$attribute])*
        #[doc = concat!("\n\nIts text form is `", $prefix, "` and 64 hex digits.")]
        pub struct $name(pub(crate) [u8; 32]);

        impl $name {
            fn text(&self) -> String {
                format!("{}{}", $prefix, hex::encode(self.0))
            }
        }

        impl FromStr for $name {
            type Err = KeyError;

            fn from_str(text: &str) -> Result<Self, KeyError> {
                from_text(text, $prefix).map(Self).ok_or(KeyError { wanted: $wanted, prefix: $prefix })
            }
        }

        /// So that one key serves where several may be given.
        impl From<$name> for Vec<$name> {
            fn from(key: $name) -> Self {
                vec![key]
            }
        }
    };
}

macro_rules! halves {
    ($secret:ident, $public:ident, $derive:expr) => {
        impl $secret {
            /// The key made of these bytes, which must be random and secret.
            pub const fn from_bytes(bytes: [u8; 32]) -> Self {
                Self(bytes)
            }

            /// The half to hand out.
            pub fn public_key(&self) -> $public {
                $public($derive(&self.0))
            }

            /// The text to store. It is not `Display`, so that it cannot slip into a log.
            pub fn to_secret_text(&self) -> String {
                self.text()
            }
        }

        impl fmt::Debug for $secret {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}(of {})", stringify!($secret), self.public_key())
            }
        }

        impl fmt::Display for $public {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.text())
            }
        }

        impl fmt::Debug for $public {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.text())
            }
        }
    };
}

key! {
    /// A server's X25519 key, which proves who it is.
    #[derive(Clone)]
    SecretKey, "tw1-secret-", "a server's secret key"
}
key! {
    /// The half of a server's key that clients pin. It is also the key's fingerprint.
    #[derive(Clone, Copy, PartialEq, Eq, Hash)]
    PublicKey, "tw1-", "the public half of a server's key"
}
halves!(SecretKey, PublicKey, primitives::public_key);

key! {
    /// The Ed25519 key with which an account service [signs tokens](Token::new).
    #[derive(Clone)]
    SigningKey, "tw1-signing-secret-", "a secret signing key"
}
key! {
    /// The half of a signing key by which servers check tokens. It cannot make one.
    #[derive(Clone, Copy, PartialEq, Eq, Hash)]
    VerifyingKey, "tw1-signing-", "the public half of a signing key"
}
halves!(SigningKey, VerifyingKey, |key| ed25519_dalek::SigningKey::from_bytes(key)
    .verifying_key()
    .to_bytes());

/// Which servers a client accepts, and what it shows them.
#[derive(Clone, Debug)]
pub struct Trust {
    pub(crate) pinned: Option<Vec<PublicKey>>,
    pub(crate) token: Option<Token>,
}

impl Trust {
    /// Only a server that holds this key, or one of these. Pinning the next key early lets a server change.
    pub fn pin(keys: impl Into<Vec<PublicKey>>) -> Self {
        Self { pinned: Some(keys.into()), token: None }
    }

    /// Only a server that the token names. The token is shown to it, encrypted.
    pub fn token(token: Token) -> Self {
        Self { pinned: Some(token.claims().server_keys.clone()), token: Some(token) }
    }

    /// Whoever answers. Traffic is still encrypted, but someone on the path can pose as the server.
    pub const fn unpinned() -> Self {
        Self { pinned: None, token: None }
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
        let error = text.parse::<PublicKey>().unwrap_err().to_string();
        assert_eq!(error, "expected the public half of a server's key: tw1- and 64 hex digits");
        assert!(public.parse::<SecretKey>().is_err() && text.parse::<SigningKey>().is_err());
    }

    #[test]
    fn signing_key_text_is_pinned_to_the_vector_of_rfc_8032() {
        let text = "tw1-signing-secret-9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60";
        let public = "tw1-signing-d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a";
        let key: SigningKey = text.parse().unwrap();
        assert_eq!((key.to_secret_text().as_str(), Ok(key.public_key())), (text, public.parse()));
    }
}
