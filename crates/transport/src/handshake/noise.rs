//! Sets `snow` up to take its randomness from the endpoint's seed.

use chacha20::ChaCha20Rng;
use chacha20::rand_core::{Rng, SeedableRng};
use snow::params::{CipherChoice, DHChoice, HashChoice};
use snow::resolvers::CryptoResolver;
use snow::types::{Cipher, Dh, Hash, Random};
use snow::{Builder, HandshakeState};

use super::primitives::{Blake2s, ChaChaPoly, X25519};
use crate::stats::DropCause;
use crate::{PublicKey, SecretKey};

const PATTERN: &str = "Noise_NK_25519_ChaChaPoly_BLAKE2s";

/// The source of every secret that an endpoint makes.
pub(crate) struct Secrets(ChaCha20Rng);

impl Secrets {
    pub(crate) fn new(seed: [u8; 32]) -> Self {
        Self(ChaCha20Rng::from_seed(seed))
    }

    pub(crate) fn bytes<const N: usize>(&mut self) -> [u8; N] {
        let mut bytes = [0; N];
        self.0.fill_bytes(&mut bytes);
        bytes
    }

    pub(crate) fn number(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// Within a quarter of `wait_us` either way, so that clients cut off together do not come back together.
    pub(crate) fn jittered(&mut self, wait_us: u64) -> u64 {
        wait_us * 3 / 4 + self.number() % (wait_us / 2 + 1)
    }
}

impl Random for Secrets {
    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), snow::Error> {
        self.0.fill_bytes(bytes);
        Ok(())
    }
}

struct Seeded([u8; 32]);

impl CryptoResolver for Seeded {
    fn resolve_rng(&self) -> Option<Box<dyn Random>> {
        Some(Box::new(Secrets::new(self.0)))
    }

    fn resolve_dh(&self, _: &DHChoice) -> Option<Box<dyn Dh>> {
        Some(Box::<X25519>::default())
    }

    fn resolve_hash(&self, _: &HashChoice) -> Option<Box<dyn Hash>> {
        Some(Box::<Blake2s>::default())
    }

    fn resolve_cipher(&self, _: &CipherChoice) -> Option<Box<dyn Cipher>> {
        Some(Box::<ChaChaPoly>::default())
    }
}

fn builder<'a>(prologue: &'a [u8], secrets: &mut Secrets) -> Result<Builder<'a>, snow::Error> {
    Builder::with_resolver(PATTERN.parse()?, Box::new(Seeded(secrets.bytes()))).prologue(prologue)
}

pub(super) fn initiator(prologue: &[u8], server: &PublicKey, secrets: &mut Secrets) -> HandshakeState {
    let built =
        builder(prologue, secrets).and_then(|noise| noise.remote_public_key(&server.0)?.build_initiator());
    built.expect("NK needs only the server's public key")
}

pub(super) fn responder(prologue: &[u8], key: &SecretKey, secrets: &mut Secrets) -> HandshakeState {
    let built =
        builder(prologue, secrets).and_then(|noise| noise.local_private_key(&key.0)?.build_responder());
    built.expect("NK needs only the server's secret key")
}

pub(super) fn write(noise: &mut HandshakeState, payload: &[u8]) -> Vec<u8> {
    // A key goes before the payload, and a tag after it.
    let mut message = vec![0; 32 + payload.len() + 16];
    noise.write_message(payload, &mut message).expect("it is our turn, and it fits");
    message
}

pub(super) fn read(noise: &mut HandshakeState, message: &[u8]) -> Result<Vec<u8>, DropCause> {
    let mut payload = vec![0; message.len()];
    let len = noise.read_message(message, &mut payload).map_err(|_| DropCause::Unauthentic)?;
    payload.truncate(len);
    Ok(payload)
}
