use tickwire_transport::SecretKey;

pub(crate) fn seed() -> [u8; 32] {
    let mut seed = [0; 32];
    getrandom::getrandom(&mut seed).expect("the operating system has a source of randomness");
    seed
}

/// A new server key, from the operating system's randomness.
pub fn generate_key() -> SecretKey {
    SecretKey::from_bytes(seed())
}
