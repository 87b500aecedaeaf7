//! Gives `snow` the libraries that the rest of the transport uses, so that a program has one copy of each.

use blake2::{Blake2s256, Digest};
use curve25519_dalek::MontgomeryPoint;
use snow::types::{Cipher, Dh, Hash, Random};

use crate::cipher::{PacketKey, TAG_LEN};

pub(crate) fn public_key(secret: &[u8; 32]) -> [u8; 32] {
    MontgomeryPoint::mul_base_clamped(*secret).0
}

#[derive(Default)]
pub(super) struct X25519 {
    secret: [u8; 32],
    public: [u8; 32],
}

impl Dh for X25519 {
    fn name(&self) -> &'static str {
        "25519"
    }

    fn pub_len(&self) -> usize {
        self.public.len()
    }

    fn priv_len(&self) -> usize {
        self.secret.len()
    }

    fn set(&mut self, secret: &[u8]) {
        self.secret.copy_from_slice(secret);
        self.public = public_key(&self.secret);
    }

    fn generate(&mut self, random: &mut dyn Random) -> Result<(), snow::Error> {
        random.try_fill_bytes(&mut self.secret).map(|()| self.public = public_key(&self.secret))
    }

    fn pubkey(&self) -> &[u8] {
        &self.public
    }

    fn privkey(&self) -> &[u8] {
        &self.secret
    }

    fn dh(&self, public: &[u8], out: &mut [u8]) -> Result<(), snow::Error> {
        let shared = MontgomeryPoint(*public.first_chunk().ok_or(snow::Error::Dh)?).mul_clamped(self.secret);
        out.first_chunk_mut().map(|out| *out = shared.0).ok_or(snow::Error::Dh)
    }
}

#[derive(Default)]
pub(super) struct Blake2s(Blake2s256);

impl Hash for Blake2s {
    fn name(&self) -> &'static str {
        "BLAKE2s"
    }

    fn block_len(&self) -> usize {
        64
    }

    fn hash_len(&self) -> usize {
        32
    }

    fn reset(&mut self) {
        *self = Self::default();
    }

    fn input(&mut self, data: &[u8]) {
        self.0.update(data);
    }

    fn result(&mut self, out: &mut [u8]) {
        out[..32].copy_from_slice(&std::mem::take(&mut self.0).finalize());
    }
}

/// Noise's nonce is that of a packet with no flags.
#[derive(Default)]
pub(super) struct ChaChaPoly([u8; 32]);

impl ChaChaPoly {
    fn key(&self) -> PacketKey {
        PacketKey::new(crate::Cipher::ChaCha20Poly1305, &self.0)
    }
}

impl Cipher for ChaChaPoly {
    fn name(&self) -> &'static str {
        "ChaChaPoly"
    }

    fn set(&mut self, key: &[u8; 32]) {
        self.0 = *key;
    }

    fn encrypt(&self, number: u64, context: &[u8], plain: &[u8], out: &mut [u8]) -> usize {
        let (body, tag) = out[..plain.len() + TAG_LEN].split_last_chunk_mut().expect("it has a tag's length");
        body.copy_from_slice(plain);
        self.key().seal(number, 0, context, body, tag);
        plain.len() + TAG_LEN
    }

    fn decrypt(
        &self,
        number: u64,
        context: &[u8],
        sealed: &[u8],
        out: &mut [u8],
    ) -> Result<usize, snow::Error> {
        let (sealed, tag) = sealed.split_last_chunk().ok_or(snow::Error::Decrypt)?;
        let body = out.get_mut(..sealed.len()).ok_or(snow::Error::Decrypt)?;
        body.copy_from_slice(sealed);
        self.key().open(number, 0, context, body, *tag).then_some(sealed.len()).ok_or(snow::Error::Decrypt)
    }
}
