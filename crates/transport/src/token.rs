//! Connect tokens: an account service's signed word that a player may open one session, soon.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use ed25519_dalek::{SIGNATURE_LENGTH, Signer};
use tickwire_wire::{Append, DecodeError, Reader};

use crate::error::check_range;
use crate::keys::{MAX_SERVER_KEYS, from_text};
use crate::{ConfigError, PublicKey, SigningKey, VerifyingKey};

/// The last byte is the version of the format.
const MAGIC: [u8; 4] = *b"twt\x01";
const PREFIX: &str = "tw1-token-";

/// What a token says. The client can read it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Claims {
    /// The game or the group of servers that it is for: 1 to 64 bytes.
    pub audience: String,
    /// Who the player is, in the studio's own terms: 1 to 128 bytes.
    pub player: String,
    /// The keys that the server may hold: 1 to 4.
    pub server_keys: Vec<PublicKey>,
    /// Anything else that the server should know, such as a room: up to 256 bytes.
    pub data: Vec<u8>,
}

impl Claims {
    /// Claims with no `data`.
    pub fn new(audience: &str, player: &str, server_keys: impl Into<Vec<PublicKey>>) -> Self {
        Self {
            audience: audience.into(),
            player: player.into(),
            server_keys: server_keys.into(),
            data: Vec::new(),
        }
    }

    fn check(&self) -> Result<(), ConfigError> {
        check_audience(&self.audience)?;
        check_range("the length of the player", self.player.len(), 1..=128)?;
        check_range("the number of server keys", self.server_keys.len(), 1..=MAX_SERVER_KEYS)?;
        check_range("the length of the data", self.data.len(), 0..=256)
    }
}

fn check_audience(audience: &str) -> Result<(), ConfigError> {
    check_range("the length of the audience", audience.len(), 1..=64)
}

/// Which tokens a server takes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TokenPolicy {
    /// The audience that they must name.
    pub audience: String,
    /// The keys that may have signed them. Listing the next one early lets the account service change.
    pub signers: Vec<VerifyingKey>,
    /// Whether a client that shows no token is let in, with no claims. Default false.
    pub is_optional: bool,
    verifier: Verifier,
}

/// It is called through a pointer, so that a program which has no policy is linked without Ed25519.
#[derive(Clone, Copy, Debug)]
struct Verifier(fn(&VerifyingKey, &[u8]) -> bool);

impl PartialEq for Verifier {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Verifier {}

fn is_signed(signer: &VerifyingKey, token: &[u8]) -> bool {
    let (signed, signature) = token.split_last_chunk().expect("it was read or made with one");
    ed25519_dalek::VerifyingKey::from_bytes(&signer.0)
        .and_then(|key| key.verify_strict(signed, &signature.into()))
        .is_ok()
}

impl TokenPolicy {
    /// The policy with these fields.
    pub fn new(audience: &str, signers: impl Into<Vec<VerifyingKey>>) -> Self {
        Self {
            audience: audience.into(),
            signers: signers.into(),
            is_optional: false,
            verifier: Verifier(is_signed),
        }
    }

    /// One that no token could meet would lock every player out.
    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        check_audience(&self.audience)?;
        check_range("the number of signers", self.signers.len(), 1..=64)
    }
}

/// Why a token was not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TokenError {
    /// The client showed none.
    #[error("the server admits only clients with a token")]
    Missing = 0,
    /// It cannot be read.
    #[error("that is not a whole token; one starts with {PREFIX}")]
    Malformed = 1,
    /// Its signing key is not in the server's policy.
    #[error("the token is signed by a key that the server does not know")]
    UnknownSigner = 2,
    /// Its signature does not hold.
    #[error("the token has been altered")]
    Altered = 3,
    /// It names another audience.
    #[error("the token is for another audience")]
    WrongAudience = 4,
    /// It does not name the key that the server used.
    #[error("the token is for another server")]
    WrongServer = 5,
    /// Its time has passed, by the server's clock.
    #[error("the token has expired; get a new one")]
    Expired = 6,
    /// It ends more than [`Token::MAX_LIFETIME`] ahead of the server's clock.
    #[error("the token would last over an hour, by the server's clock")]
    TooLongLived = 7,
    /// It has opened a session already.
    #[error("the token has been used; get a new one")]
    Used = 8,
}

impl TokenError {
    pub(crate) fn from_code(code: u32) -> Option<Self> {
        use TokenError::*;
        let all = [
            Missing,
            Malformed,
            UnknownSigner,
            Altered,
            WrongAudience,
            WrongServer,
            Expired,
            TooLongLived,
            Used,
        ];
        all.into_iter().find(|error| *error as u32 == code)
    }
}

/// A connect token. Whoever has it can use it, so hand it to the client over HTTPS.
///
/// Its text form is `tw1-token-` and hex digits.
#[derive(Clone, PartialEq, Eq)]
pub struct Token {
    bytes: Vec<u8>,
    signer: VerifyingKey,
    pub(crate) expires: u64,
    pub(crate) nonce: [u8; 16],
    claims: Claims,
}

impl Token {
    /// The longest that a server lets a token live, since it must remember each until then.
    pub const MAX_LIFETIME: Duration = Duration::from_secs(3600);

    /// Signs a token that ends at `expires`, in seconds since 1970. `nonce` must differ for each token.
    pub fn new(key: &SigningKey, claims: Claims, expires: u64, nonce: [u8; 16]) -> Result<Self, ConfigError> {
        claims.check()?;
        let key = ed25519_dalek::SigningKey::from_bytes(&key.0);
        let signer = VerifyingKey(key.verifying_key().to_bytes());
        let mut bytes = [&MAGIC[..], &signer.0, &expires.to_le_bytes(), &nonce].concat();
        bytes.blob(claims.audience.as_bytes());
        bytes.blob(claims.player.as_bytes());
        bytes.blob(&claims.server_keys.iter().flat_map(|key| key.0).collect::<Vec<u8>>());
        bytes.blob(&claims.data);
        bytes.extend(key.sign(&bytes).to_bytes());
        Ok(Self { bytes, signer, expires, nonce, claims })
    }

    /// Signs one that is good for `lifetime` from `since_1970`: 1 s to [an hour](Self::MAX_LIFETIME).
    pub fn lasting(
        key: &SigningKey,
        claims: Claims,
        since_1970: Duration,
        lifetime: Duration,
        nonce: [u8; 16],
    ) -> Result<Self, ConfigError> {
        if !(Duration::from_secs(1)..=Self::MAX_LIFETIME).contains(&lifetime) {
            let max = Self::MAX_LIFETIME.as_secs() as usize;
            return Err(ConfigError::OutOfRange { field: "a token's lifetime in seconds", min: 1, max });
        }
        Self::new(key, claims, (since_1970 + lifetime).as_secs(), nonce)
    }

    /// What it says. Only a server checks that it is true.
    pub const fn claims(&self) -> &Claims {
        &self.claims
    }

    /// When it ends, in seconds since 1970.
    pub const fn expires(&self) -> u64 {
        self.expires
    }

    /// The text to hand to the client. It is not `Display`, so that it cannot slip into a log.
    pub fn to_secret_text(&self) -> String {
        format!("{PREFIX}{}", hex::encode(&self.bytes))
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(crate) fn read(bytes: &[u8]) -> Result<Self, DecodeError> {
        let mut reader = Reader::new(bytes);
        let (magic, signer) = (reader.array()?, VerifyingKey(reader.array()?));
        let (expires, nonce) = (reader.uint(8)?, reader.array()?);
        let (audience, player, (keys, odd)) = (reader.text()?, reader.text()?, reader.blob()?.as_chunks());
        let mut claims = Claims::new(audience, player, Vec::from_iter(keys.iter().copied().map(PublicKey)));
        claims.data = reader.blob()?.into();
        let is_whole = odd.is_empty() && reader.remaining().len() == SIGNATURE_LENGTH;
        // A length may be spelt long, so the fields' own limits do not bound the whole.
        if magic != MAGIC || !is_whole || claims.check().is_err() || bytes.len() > 720 {
            return Err(DecodeError::Invalid("token"));
        }
        Ok(Self { bytes: bytes.into(), signer, expires, nonce, claims })
    }

    /// Checks all but its time and whether it was used.
    pub(crate) fn verify(&self, policy: &TokenPolicy, server_key: PublicKey) -> Result<(), TokenError> {
        if !policy.signers.contains(&self.signer) {
            return Err(TokenError::UnknownSigner);
        } else if !policy.verifier.0(&self.signer, &self.bytes) {
            return Err(TokenError::Altered);
        }
        if self.claims.audience != policy.audience {
            return Err(TokenError::WrongAudience);
        }
        self.claims.server_keys.contains(&server_key).then_some(()).ok_or(TokenError::WrongServer)
    }
}

impl FromStr for Token {
    type Err = TokenError;

    fn from_str(text: &str) -> Result<Self, TokenError> {
        let bytes: Option<Vec<u8>> = from_text(text, PREFIX);
        bytes.and_then(|bytes| Self::read(&bytes).ok()).ok_or(TokenError::Malformed)
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token")
            .field("claims", &self.claims)
            .field("expires", &self.expires)
            .finish_non_exhaustive()
    }
}
