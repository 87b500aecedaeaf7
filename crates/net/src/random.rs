use std::time::{Duration, SystemTime};

use tickwire_transport::{Claims, ConfigError, SecretKey, SigningKey, Token};

pub(crate) fn seed<const N: usize>() -> [u8; N] {
    let mut seed = [0; N];
    getrandom::getrandom(&mut seed).expect("the operating system has a source of randomness");
    seed
}

/// A new server key, from the operating system's randomness.
pub fn generate_key() -> SecretKey {
    SecretKey::from_bytes(seed())
}

/// A new key to sign tokens with, from the operating system's randomness.
pub fn generate_signing_key() -> SigningKey {
    SigningKey::from_bytes(seed())
}

/// A token that is good from now for `lifetime`, by this machine's clock: 1 s to [an hour](Token::MAX_LIFETIME).
pub fn mint_token(key: &SigningKey, claims: Claims, lifetime: Duration) -> Result<Token, ConfigError> {
    Token::lasting(key, claims, since_1970(), lifetime, seed())
}

pub(crate) fn since_1970() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
