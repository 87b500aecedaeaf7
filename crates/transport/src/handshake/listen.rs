use blake2::Blake2sMac;
use blake2::digest::consts::U16;
use blake2::digest::{KeyInit, Mac};
use tickwire_wire::{Path, Time};

use super::noise::{self, Secrets};
use super::packet::{Echo, Versions};
use super::{Agreement, Body, Cookie, Packet, SmallDatagram, Terms, VERSIONS};
use crate::stats::DropCause;
use crate::{PublicKey, Reason, SecretKey};

const COOKIE_LIFETIME_S: u32 = 20;

/// A client's first Noise message, with what it came in.
pub(crate) struct Init<'a> {
    pub(crate) attempt: u64,
    pub(crate) echo: Echo,
    pub(crate) noise: &'a [u8],
}

/// The server's half of the handshake. It keeps nothing about any client.
pub(crate) struct Listener {
    key: SecretKey,
    public_key: PublicKey,
    cookie_key: [u8; 32],
}

fn seconds(now: Time) -> u32 {
    (now.as_micros() / 1_000_000) as u32
}

impl Listener {
    pub(crate) fn new(key: SecretKey, secrets: &mut Secrets) -> Self {
        Self { public_key: key.public_key(), key, cookie_key: secrets.bytes() }
    }

    pub(crate) fn public_key(&self) -> PublicKey {
        self.public_key
    }

    fn mac(&self, issued: [u8; 4], path: Path, attempt: u64) -> Blake2sMac<U16> {
        let mac = Blake2sMac::new(&self.cookie_key.into());
        mac.chain_update(issued).chain_update(path.id).chain_update(attempt.to_le_bytes())
    }

    /// The answer to a Hello.
    pub(crate) fn challenge(&self, now: Time, path: Path, attempt: u64, offered: Versions) -> Body<'_> {
        let Some(version) = VERSIONS.highest_shared(offered) else {
            return Body::Refuse(Reason::Version { min: VERSIONS.min, max: VERSIONS.max });
        };
        let issued = seconds(now).to_le_bytes();
        let mut cookie = Cookie::default();
        cookie[..4].copy_from_slice(&issued);
        cookie[4..].copy_from_slice(&self.mac(issued, path, attempt).finalize().into_bytes());
        Body::Challenge { version, cookie, keys: std::slice::from_ref(&self.public_key.0) }
    }

    /// Whether this server gave the Init's cookie to this address, not long ago.
    pub(crate) fn recognises(&self, now: Time, path: Path, init: &Init<'_>) -> bool {
        let (issued, mac) = init.echo.cookie.split_first_chunk().expect("a cookie starts with its time");
        seconds(now).wrapping_sub(u32::from_le_bytes(*issued)) <= COOKIE_LIFETIME_S
            && self.mac(*issued, path, init.attempt).verify_slice(mac).is_ok()
    }

    /// Runs Noise, and gives the keys and the Accept to send.
    pub(crate) fn accept(
        &self,
        init: &Init<'_>,
        ours: Terms,
        secrets: &mut Secrets,
    ) -> Result<(Agreement, SmallDatagram), DropCause> {
        // Any version but the highest shared one means that the Hello was tampered with.
        if VERSIONS.highest_shared(init.echo.offered) != Some(init.echo.version) || init.echo.key_index != 0 {
            return Err(DropCause::Malformed);
        }
        let mut noise = noise::responder(&init.echo.to_bytes(), &self.key, secrets);
        let theirs = Terms::open(&mut noise, init.noise)?;
        let ours = Terms { cipher: theirs.cipher, ..ours };
        let message = ours.seal(&mut noise);
        let accept = Packet { attempt: init.attempt, body: Body::Accept { noise: message.bytes() } };
        Ok((Agreement::new(&mut noise, ours, theirs), accept.encode()))
    }
}
