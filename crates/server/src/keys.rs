//! A server's secrets, which it makes at its first start.

use std::fs::{self, DirBuilder, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write};
use std::path::Path;
use std::str::FromStr;

use ring::hmac;
use tickwire_net::{generate_key, generate_signing_key};
use tickwire_transport::{KeyError, PublicKey, SecretKey, SigningKey, Token, VerifyingKey};

use crate::StartError;

pub(crate) struct Keys {
    pub(crate) server: SecretKey,
    pub(crate) public: PublicKey,
    pub(crate) signing: SigningKey,
    pub(crate) door: SecretKey,
    /// Those of its own, or its cluster's, whose tokens are believed.
    pub(crate) signers: Vec<VerifyingKey>,
}

impl Keys {
    pub(crate) fn new(server: SecretKey, signing: SigningKey, door: SecretKey) -> Self {
        Self { public: server.public_key(), server, signers: vec![signing.public_key()], signing, door }
    }

    pub(crate) fn open(data: &Path) -> Result<Self, StartError> {
        make_folder(data).map_err(|error| StartError::File(data.into(), error))?;
        Ok(Self::new(
            open(&data.join("server.key"), || generate_key().to_secret_text())?,
            open(&data.join("signing.key"), || generate_signing_key().to_secret_text())?,
            open(&data.join("door.key"), || generate_key().to_secret_text())?,
        ))
    }

    /// A node keeps its cluster's in the place of its own, so that a new NATS would not bring old ones back.
    pub(crate) fn save(&self, data: &Path) -> Result<(), StartError> {
        let all = [
            ("server", self.server.to_secret_text()),
            ("signing", self.signing.to_secret_text()),
            ("door", self.door.to_secret_text()),
        ];
        all.into_iter().try_for_each(|(name, text)| {
            let path = data.join(name).with_extension("key");
            write_whole(&path, format!("{text}\n").as_bytes()).map_err(|error| StartError::File(path, error))
        })
    }
}

fn open<K: FromStr<Err = KeyError>>(path: &Path, generate: fn() -> String) -> Result<K, StartError> {
    let read = || {
        if !path.try_exists()? {
            write_whole(path, format!("{}\n", generate()).as_bytes())?;
        }
        let file = fs::File::open(path)?;
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::mode(&file.metadata()?) & 0o077 != 0 {
            tracing::warn!(file = ?path, "others can read this key; give it mode 600");
        }
        io::read_to_string(file.take(4096))?.parse().map_err(io::Error::other)
    };
    read().map_err(|error| StartError::File(path.into(), error))
}

/// For its owner alone.
pub(crate) fn make_folder(path: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}

/// For its owner alone. After a crash the file is whole, or not there.
pub(crate) fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Nodes may share a folder, and in containers a process id too.
    let mark = RandomState::new().hash_one(path);
    let (draft, mut options) = (path.with_added_extension(format!("{mark:x}.part")), OpenOptions::new());
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create(true).truncate(true).open(&draft)?;
    file.write_all(bytes).and_then(|()| file.sync_all()).and_then(|()| fs::rename(draft, path))
}

pub(crate) fn door_tag(door_key: &SecretKey, token: &Token) -> hmac::Tag {
    hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, door_key.to_secret_text().as_bytes()),
        token.to_secret_text().as_bytes(),
    )
}

/// What a client of the plain door signs critical requests with, in hex. Hand it over with its token. `door_key` is the server's `door.key`.
pub fn door_secret(door_key: &SecretKey, token: &Token) -> String {
    hex::encode(door_tag(door_key, token))
}
