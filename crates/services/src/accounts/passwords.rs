//! Passwords: hashed with Argon2id, a few at a time, and not to be guessed at length.

use std::net::IpAddr;
use std::time::Duration;

use argon2::{Argon2, PasswordHasher, PasswordVerifier};
use tickwire_client::{Code, Failure};
use tickwire_server::Hub;

use super::Shared;
use super::identities::{EMAIL, owner};
use super::throttle::Throttle;
use crate::api::malformed;
use crate::secret::random_bytes;
use crate::store::internal;

const GUESSES: Throttle = Throttle { name: "guesses", most: [500, 10, 100], span: Duration::from_mins(15) };

/// As it is stored and mailed to.
pub(crate) fn address(email: &str) -> Result<String, Failure> {
    let email = email.trim().to_lowercase();
    let is_plain = email.len() <= 254
        && !email.contains(|letter: char| {
            letter.is_control() || letter.is_whitespace() || "\"[<".contains(letter)
        });
    match is_plain && email.parse::<lettre::Address>().is_ok() {
        true => Ok(email),
        false => Err(malformed("that is not an email address")),
    }
}

pub(super) fn wrong() -> Failure {
    Failure::new(Code::NOT_LOGGED_IN, "the email address or the password is wrong")
}

fn check_length(password: &str) -> Result<(), Failure> {
    (8..=256)
        .contains(&password.len())
        .then_some(())
        .ok_or_else(|| malformed("a password must be 8 to 256 bytes"))
}

pub(crate) fn hash_with(password: &str, salt: [u8; 16]) -> Result<String, Failure> {
    Ok(Argon2::default().hash_password_with_salt(password.as_bytes(), &salt).map_err(internal)?.to_string())
}

pub(super) async fn hash(shared: &Shared, from: IpAddr, password: String) -> Result<String, Failure> {
    check_length(&password)?;
    shared.hashes.take(shared.hub.now(), from)?;
    let salt = random_bytes(&shared.hub);
    shared.hashing.take(&shared.hub, move || hash_with(&password, salt)).await
}

/// Returns the hash that it has matched.
pub(super) async fn check(
    shared: &Shared,
    from: IpAddr,
    email: &str,
    password: String,
) -> Result<String, Failure> {
    check_length(&password).map_err(|_| wrong())?;
    let subject = email.to_owned();
    let stored = shared.store.read(move |tx| owner(tx, EMAIL, &subject)).await?.and_then(|(_, hash)| hash);
    judge(&shared.hub, from, email, stored, password).await
}

/// Checks a password against the hash that a name has, if it has one.
pub(crate) async fn judge(
    hub: &Hub,
    from: IpAddr,
    name: &str,
    stored: Option<String>,
    password: String,
) -> Result<String, Failure> {
    let shared = super::shared(hub)?;
    // A new password is a new target, so a reset lets its owner in at once.
    let guess = GUESSES.take(&shared.hub, from, stored.as_deref().unwrap_or(name)).await?;
    let judge = move || match stored {
        Some(hash) => {
            Argon2::default().verify_password(password.as_bytes(), &*hash).map(|()| hash).map_err(|_| wrong())
        }
        // It takes as long, so that the time does not tell who has an account.
        None => hash_with(&password, [0; 16]).and(Err(wrong())),
    };
    let judged = match shared.hashes.take(shared.hub.now(), from) {
        Ok(()) => shared.hashing.take(&shared.hub, judge).await,
        Err(failure) => Err(failure),
    };
    if judged != Err(wrong()) {
        guess.give_back().await;
    }
    judged
}
