//! Sealing packets: `ring` on native targets, and RustCrypto's ChaCha on wasm, where `ring` needs clang.

use blake2::Blake2sMac256;
use blake2::digest::{KeyInit, Mac};

pub(crate) use self::backend::PacketKey;

pub(crate) const TAG_LEN: usize = 16;
/// A key seals this many packets. RFC 9001 allows AES-GCM 2^23; a new key costs under a microsecond.
const PACKETS_PER_KEY: u64 = 1 << 16;
/// The most forgeries that one connection's keys face. RFC 9001 allows ChaCha20-Poly1305 2^36.
const MAX_FORGERIES: u32 = u32::MAX;

/// The cipher that seals a connection's packets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cipher {
    /// ChaCha20-Poly1305: the faster one without AES instructions, and the only one on wasm.
    ChaCha20Poly1305 = 0,
    /// AES-128-GCM: the faster one with them.
    Aes128Gcm = 1,
}

impl Cipher {
    /// The one that this machine runs faster.
    pub fn fastest() -> Self {
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        if is_x86_feature_detected!("aes") && is_x86_feature_detected!("pclmulqdq") {
            return Self::Aes128Gcm;
        }
        #[cfg(target_arch = "aarch64")]
        if std::arch::is_aarch64_feature_detected!("aes") {
            return Self::Aes128Gcm;
        }
        Self::ChaCha20Poly1305
    }

    /// The cipher with this code if this build has it, or else the one that every build has.
    pub(crate) const fn supported(code: u8) -> Self {
        if code == Self::Aes128Gcm as u8 && cfg!(not(target_family = "wasm")) {
            Self::Aes128Gcm
        } else {
            Self::ChaCha20Poly1305
        }
    }
}

/// The keys of one direction. A packet's number says which one seals it, so an update needs no signal.
pub(crate) struct TrafficKeys {
    cipher: Cipher,
    secret: [u8; 32],
    epoch: u64,
    key: PacketKey,
    forgeries: u32,
}

fn derive(cipher: Cipher, secret: &[u8; 32], epoch: u64) -> PacketKey {
    let key = Blake2sMac256::new(secret.into()).chain_update(epoch.to_le_bytes()).finalize();
    PacketKey::new(cipher, &key.into_bytes().into())
}

impl TrafficKeys {
    pub(crate) fn new(cipher: Cipher, secret: [u8; 32]) -> Self {
        Self { cipher, secret, epoch: 0, key: derive(cipher, &secret, 0), forgeries: 0 }
    }

    pub(crate) fn seal(&mut self, number: u64, flags: u8, body: &mut [u8], tag: &mut [u8; TAG_LEN]) {
        let epoch = number / PACKETS_PER_KEY;
        if epoch != self.epoch {
            (self.epoch, self.key) = (epoch, derive(self.cipher, &self.secret, epoch));
        }
        self.key.seal(number, flags, &[], body, tag);
    }

    #[inline]
    pub(crate) fn open(&mut self, number: u64, flags: u8, body: &mut [u8], tag: [u8; TAG_LEN]) -> bool {
        let epoch = number / PACKETS_PER_KEY;
        let is_authentic = if epoch == self.epoch {
            self.key.open(number, flags, &[], body, tag)
        } else {
            self.open_in(epoch, |key| key.open(number, flags, &[], body, tag))
        };
        self.forgeries = self.forgeries.saturating_add((!is_authentic).into());
        is_authentic && !self.is_worn_out()
    }

    #[cold]
    fn open_in(&mut self, epoch: u64, open: impl FnOnce(&PacketKey) -> bool) -> bool {
        let key = derive(self.cipher, &self.secret, epoch);
        let is_authentic = open(&key);
        if is_authentic && epoch > self.epoch {
            (self.epoch, self.key) = (epoch, key);
        }
        is_authentic
    }

    /// Worn keys open nothing, so the connection falls silent and the client resumes with new ones.
    const fn is_worn_out(&self) -> bool {
        self.forgeries == MAX_FORGERIES
    }
}

/// Each direction has its own key and never reuses a packet number, so no nonce repeats. The flags
/// are bound here, and the connection id by the key, which spares a pass over associated data.
fn nonce(number: u64, flags: u8) -> [u8; 12] {
    let mut nonce = [0; 12];
    nonce[0] = flags;
    nonce[4..].copy_from_slice(&number.to_le_bytes());
    nonce
}

#[cfg(not(target_family = "wasm"))]
mod backend {
    use ring::aead::{AES_128_GCM, Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey};

    use super::{Cipher, TAG_LEN, nonce};

    pub(crate) struct PacketKey(LessSafeKey);

    impl PacketKey {
        pub(crate) fn new(cipher: Cipher, key: &[u8; 32]) -> Self {
            let algorithm = match cipher {
                Cipher::ChaCha20Poly1305 => &CHACHA20_POLY1305,
                Cipher::Aes128Gcm => &AES_128_GCM,
            };
            Self(LessSafeKey::new(
                UnboundKey::new(algorithm, &key[..algorithm.key_len()]).expect("that is its length"),
            ))
        }

        pub(crate) fn seal(
            &self,
            number: u64,
            flags: u8,
            context: &[u8],
            body: &mut [u8],
            tag: &mut [u8; TAG_LEN],
        ) {
            let nonce = Nonce::assume_unique_for_key(nonce(number, flags));
            let sealed = self.0.seal_in_place_separate_tag(nonce, Aad::from(context), body);
            tag.copy_from_slice(sealed.expect("a packet is far below the cipher's limit").as_ref());
        }

        pub(crate) fn open(
            &self,
            number: u64,
            flags: u8,
            context: &[u8],
            body: &mut [u8],
            tag: [u8; TAG_LEN],
        ) -> bool {
            let nonce = Nonce::assume_unique_for_key(nonce(number, flags));
            self.0.open_in_place_separate_tag(nonce, Aad::from(context), tag.into(), body, 0..).is_ok()
        }
    }
}

#[cfg(target_family = "wasm")]
mod backend {
    use chacha20poly1305::{AeadInOut, ChaCha20Poly1305, KeyInit};

    use super::{Cipher, TAG_LEN, nonce};

    pub(crate) struct PacketKey(ChaCha20Poly1305);

    impl PacketKey {
        pub(crate) fn new(cipher: Cipher, key: &[u8; 32]) -> Self {
            assert_eq!(cipher, Cipher::ChaCha20Poly1305, "the handshake agrees only on a supported cipher");
            Self(ChaCha20Poly1305::new(key.into()))
        }

        pub(crate) fn seal(
            &self,
            number: u64,
            flags: u8,
            context: &[u8],
            body: &mut [u8],
            tag: &mut [u8; TAG_LEN],
        ) {
            let sealed = self.0.encrypt_inout_detached(&nonce(number, flags).into(), context, body.into());
            *tag = sealed.expect("a packet is far below the cipher's limit").into();
        }

        pub(crate) fn open(
            &self,
            number: u64,
            flags: u8,
            context: &[u8],
            body: &mut [u8],
            tag: [u8; TAG_LEN],
        ) -> bool {
            self.0
                .decrypt_inout_detached(&nonce(number, flags).into(), context, body.into(), &tag.into())
                .is_ok()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_have_faced_too_many_forgeries_open_nothing() {
        let [mut ours, mut theirs] = [(); 2].map(|()| TrafficKeys::new(Cipher::ChaCha20Poly1305, [1; 32]));
        let mut tag = [0; TAG_LEN];
        theirs.seal(0, 0x80, &mut [], &mut tag);
        ours.forgeries = MAX_FORGERIES - 1;
        let outcomes = [tag, [0; TAG_LEN], tag].map(|tag| ours.open(0, 0x80, &mut [], tag));
        assert_eq!(outcomes, [true, false, false]);
    }
}
