use blake2::Blake2sMac;
use blake2::digest::consts::U16;
use blake2::digest::{KeyInit, Mac};
use snow::HandshakeState;
use tickwire_wire::{Path, Reader, Time, Writer};

use super::noise::{self, Secrets};
use super::packet::{Echo, Versions};
use super::{ADMITTED, Agreement, Body, Cookie, Packet, REFUSED, SmallDatagram, Terms, Ticket, VERSIONS};
use crate::error::check_range;
use crate::keys::MAX_SERVER_KEYS;
use crate::stats::DropCause;
use crate::{ConfigError, PublicKey, Reason, SecretKey};

const COOKIE_LIFETIME_S: u32 = 20;

/// A client's first Noise message, with what it came in.
pub(crate) struct Init<'a> {
    pub(crate) attempt: u64,
    pub(crate) echo: Echo,
    pub(crate) noise: &'a [u8],
}

/// The server's half of the handshake. It keeps nothing about any client.
#[derive(Clone)]
pub(crate) struct Listener {
    keys: Vec<SecretKey>,
    public_keys: Vec<[u8; 32]>,
    cookie_key: [u8; 32],
    route: u16,
}

fn seconds(now: Time) -> u32 {
    (now.as_micros() / 1_000_000) as u32
}

impl Listener {
    pub(crate) fn new(secrets: &mut Secrets, route: u16) -> Self {
        Self { keys: Vec::new(), public_keys: Vec::new(), cookie_key: secrets.bytes(), route }
    }

    pub(crate) fn set_keys(&mut self, keys: Vec<SecretKey>) -> Result<(), ConfigError> {
        check_range("the number of server keys", keys.len(), 1..=MAX_SERVER_KEYS)?;
        (self.public_keys, self.keys) = (keys.iter().map(|key| key.public_key().0).collect(), keys);
        Ok(())
    }

    pub(crate) fn public_key(&self) -> Option<PublicKey> {
        self.public_keys.first().copied().map(PublicKey)
    }

    pub(crate) fn holds(&self, key: &PublicKey) -> bool {
        self.public_keys.contains(&key.0)
    }

    pub(crate) const fn is_listening(&self) -> bool {
        !self.keys.is_empty()
    }

    fn mac(&self, issued: u32, path: Path, attempt: u64) -> Blake2sMac<U16> {
        let mac = Blake2sMac::new(&self.cookie_key.into());
        mac.chain_update(issued.to_le_bytes()).chain_update(path.id).chain_update(attempt.to_le_bytes())
    }

    /// The answer to a Hello.
    pub(crate) fn challenge(&self, now: Time, path: Path, attempt: u64, offered: Versions) -> Body<'_> {
        let Some(version) = VERSIONS.highest_shared(offered) else {
            return Body::Refuse(Reason::Version { min: VERSIONS.min, max: VERSIONS.max });
        };
        let (issued, mut cookie) = (seconds(now), Cookie::default());
        cookie[..4].copy_from_slice([issued as u16, self.route].map(u16::to_le_bytes).as_flattened());
        cookie[4..].copy_from_slice(&self.mac(issued, path, attempt).finalize().into_bytes());
        Body::Challenge { version, cookie, keys: &self.public_keys }
    }

    /// Whether this server gave the Init's cookie to this address, not long ago.
    pub(crate) fn recognises(&self, now: Time, path: Path, init: &Init<'_>) -> bool {
        let [low, high, _, _, mac @ ..] = &init.echo.cookie;
        let age = u32::from((seconds(now) as u16).wrapping_sub(u16::from_le_bytes([*low, *high])));
        age <= COOKIE_LIFETIME_S
            && self.mac(seconds(now).wrapping_sub(age), path, init.attempt).verify_slice(mac).is_ok()
    }

    /// Runs the first half of Noise.
    pub(crate) fn open(&self, init: &Init<'_>, secrets: &mut Secrets) -> Result<Request, DropCause> {
        // Any version but the highest shared one means that the Hello was tampered with.
        let is_highest = VERSIONS.highest_shared(init.echo.offered) == Some(init.echo.version);
        let place = usize::from(init.echo.key_index);
        let key = self.keys.get(place).filter(|_| is_highest).ok_or(DropCause::Malformed)?;
        let mut noise = noise::responder(&init.echo.to_bytes(), key, secrets);
        let payload = noise::read(&mut noise, init.noise)?;
        let mut reader = Reader::new(&payload);
        let (terms, ticket) = (Terms::read(&mut reader)?, Ticket::read(&mut reader)?);
        let (token, server_key) = (reader.blob()?.into(), PublicKey(self.public_keys[place]));
        Ok(Request { ticket, token, server_key, terms, attempt: init.attempt, noise })
    }
}

/// What a client asks for. The answer is sealed either way, so that nobody else can give it.
pub(crate) struct Request {
    pub(crate) ticket: Ticket,
    pub(crate) token: Vec<u8>,
    pub(crate) server_key: PublicKey,
    pub(crate) terms: Terms,
    attempt: u64,
    noise: HandshakeState,
}

impl Request {
    pub(crate) fn admit(mut self, ours: Terms) -> (Agreement, SmallDatagram) {
        let (ours, mut verdict) = (Terms { cipher: self.terms.cipher, ..ours }, vec![ADMITTED]);
        ours.write(&mut verdict);
        let answer = self.answer(&verdict);
        (Agreement::new(&mut self.noise, ours, self.terms), answer)
    }

    pub(crate) fn refuse(mut self, reason: &Reason) -> SmallDatagram {
        let mut verdict = [0; Reason::MAX_LEN + 1];
        let mut writer = Writer::new(&mut verdict);
        writer.byte(REFUSED);
        reason.write(&mut writer);
        self.answer(writer.written())
    }

    fn answer(&mut self, verdict: &[u8]) -> SmallDatagram {
        let noise = noise::write(&mut self.noise, verdict);
        Packet { attempt: self.attempt, body: Body::Verdict { noise: &noise } }.encode()
    }
}
