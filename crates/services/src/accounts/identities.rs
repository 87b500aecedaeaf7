//! From a proof of who somebody is to their account.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tickwire_client::{Code, Failure};

use super::sessions::{Keys, Ticket, Tokens, Visit};
use super::{Shared, bars, passwords, shared};
use crate::Tx;
use crate::api::{Api, Call, Done, check_text, malformed};
use crate::secret::fingerprint;

pub(super) const DEVICE: &str = "device";
pub(super) const EMAIL: &str = "email";
const MAX_IDENTITIES: usize = 16;

/// One proof of who somebody is: `device`; or `email` and `password`; or `issuer` and `token`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Proof {
    /// A secret of 16 to 128 bytes that the game has made at random, and keeps.
    device: Option<String>,
    /// In any letter case.
    email: Option<String>,
    /// From 8 to 256 bytes.
    password: Option<String>,
    /// The name of an issuer in the server's settings.
    issuer: Option<String>,
    /// That issuer's JWT.
    token: Option<String>,
}

/// What a proof shows.
#[derive(Clone)]
struct Proved {
    provider: String,
    subject: String,
    /// The hash that it has, or is to have.
    password: Option<String>,
}

/// A player's account.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Account {
    /// A UUID. It is also who they are in a session.
    pub player: String,
    /// What they call themselves. It may be empty, and others may have the same.
    pub name: String,
    /// In seconds since 1970.
    pub made_at: u64,
    /// The ways to log in.
    pub identities: Vec<Identity>,
}

/// One way to log in to an account.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Identity {
    /// `device`, `email` or an issuer's name.
    pub provider: String,
    /// Who they are there. A device's is a hash.
    pub subject: String,
}

/// Reads an account.
pub fn account(tx: &mut Tx<'_>, player: &str) -> Result<Option<Account>, Failure> {
    let mut identities = tx.query("SELECT provider, subject FROM identities WHERE player = ?", player)?;
    identities.sort();
    let identities =
        Vec::from_iter(identities.into_iter().map(|(provider, subject)| Identity { provider, subject }));
    let found = tx
        .first("SELECT name, made_at FROM accounts WHERE player = ?", player)?
        .filter(|_| !identities.is_empty());
    Ok(found.map(|(name, made_at)| Account { player: player.into(), name, made_at, identities }))
}

/// The player who logs in with this address.
pub fn by_email(tx: &mut Tx<'_>, email: &str) -> Result<Option<String>, Failure> {
    Ok(owner(tx, EMAIL, &passwords::address(email)?)?.map(|(player, _)| player))
}

/// With the hash of its password.
pub(super) fn owner(
    tx: &mut Tx<'_>,
    provider: &str,
    subject: &str,
) -> Result<Option<(String, Option<String>)>, Failure> {
    tx.first(
        "SELECT player, password FROM identities WHERE provider = ? AND subject = ?",
        (provider, subject),
    )
}

fn taken() -> Failure {
    Failure::new(Code::CONFLICT, "another account has that already; log in with it instead")
}

impl Proved {
    fn add(&self, tx: &mut Tx<'_>, player: &str) -> Result<(), Failure> {
        let sql = "INSERT INTO identities (provider, subject, player, password) VALUES (?, ?, ?, ?)";
        tx.execute(sql, (&self.provider, &self.subject, player, &self.password)).map(drop)
    }
}

impl Proof {
    /// A password is hashed if it `is_new`, and else checked.
    async fn show(self, shared: &Arc<Shared>, call: &Call, is_new: bool) -> Result<Proved, Failure> {
        let (provider, subject, password) =
            match (self.device, self.email, self.password, self.issuer, self.token) {
                (Some(device), None, None, None, None) => {
                    check_text("a device's secret", &device, 16..=128)?;
                    (DEVICE.into(), fingerprint(device), None)
                }
                (None, Some(email), Some(password), None, None) => {
                    let email = passwords::address(&email)?;
                    let hash = match is_new {
                        true => passwords::hash(shared, call.from, password).await?,
                        false => passwords::check(shared, call.from, &email, password).await?,
                    };
                    (EMAIL.into(), email, Some(hash))
                }
                (None, None, None, Some(name), Some(token)) => {
                    let issuer = shared
                        .issuers
                        .get(&name)
                        .ok_or_else(|| Failure::new(Code::NOT_FOUND, "the server has no such issuer"))?;
                    (name, issuer.subject_of(&shared.hub, &token).await?, None)
                }
                _ => return Err(malformed("give device; or email and password; or issuer and token")),
            };
        Ok(Proved { provider, subject, password })
    }
}

/// A session, and what is needed to play.
#[derive(Serialize, JsonSchema)]
pub(super) struct Login {
    /// Whether the account has just been made.
    is_new: bool,
    #[serde(flatten)]
    tokens: Tokens,
    #[serde(flatten)]
    ticket: Ticket,
}

impl Login {
    pub(super) async fn new(
        shared: &Shared,
        player: &str,
        keys: &Keys,
        is_new: bool,
    ) -> Result<Self, Failure> {
        Ok(Self {
            is_new,
            tokens: keys.tokens(player),
            ticket: Ticket::new(&shared.hub, player, &keys.session).await?,
        })
    }
}

async fn has_seat(shared: &Shared, [provider, subject]: [String; 2]) -> Result<bool, Failure> {
    let Some((player, _)) = shared.store.read(move |tx| owner(tx, &provider, &subject)).await? else {
        return Ok(false);
    };
    Ok(shared.hub.seat_of(&player).await.is_some())
}

async fn enter(call: Call, proof: Proof, registers: bool) -> Result<Login, Failure> {
    let shared = shared(&call.hub)?;
    shared.logins.take(call.hub.now(), call.from)?;
    let identity = proof.show(&shared, &call, registers).await?;
    let (own, new, keys, from) =
        (shared.clone(), shared.store.new_id(), Keys::new(&call.hub, None), call.from);
    let has_seat = crate::brakes::current(&call.hub).logins.is_some()
        && has_seat(&shared, [&identity.provider, &identity.subject].map(ToString::to_string)).await?;
    let entered = shared.store.run(&identity.subject.clone(), move |tx| {
        let (player, is_new) = match owner(tx, &identity.provider, &identity.subject)? {
            Some(_) if registers => return Err(taken()),
            // Unless it has been changed since it was checked.
            Some((player, password)) if password == identity.password => (player, false),
            _ if identity.password.is_some() && !registers => return Err(passwords::wrong()),
            _ if identity.provider == DEVICE && !own.section.guests => {
                return Err(Failure::new(Code::FORBIDDEN, "the server takes no guests"));
            }
            _ => (new.clone(), true),
        };
        crate::brakes::check_login(&own.hub, &player, has_seat)?;
        if is_new {
            own.newcomers
                .take(own.hub.now(), from)
                .map_err(|it| Failure::new(it.code, "too many accounts have been made from this address"))?;
            let lapses_at = (identity.provider == DEVICE).then(|| own.lapse_from(tx.now()));
            tx.execute(
                "INSERT INTO accounts (player, name, made_at, lapses_at) VALUES (?, '', ?, ?)",
                (&player, tx.now(), lapses_at),
            )?;
            identity.add(tx, &player)?;
        } else {
            own.see(tx, &player)?;
            super::sessions::make_room(tx, &player)?;
        }
        keys.store(tx, &own, &player, "").map(|()| (player, keys.clone(), is_new))
    });
    let (player, keys, is_new) = entered.await?;
    Login::new(&shared, &player, &keys, is_new).await
}

impl Shared {
    pub(super) fn lapse_from(&self, now: u64) -> u64 {
        now + crate::store::days(self.section.guest_days.get()).as_secs()
    }

    /// Refuses a player who is banned, and puts off a guest's lapse.
    pub(super) fn see(&self, tx: &mut Tx<'_>, player: &str) -> Result<(), Failure> {
        bars::check(tx, player)?;
        let sql = "UPDATE accounts SET lapses_at = ? WHERE player = ? AND lapses_at IS NOT NULL";
        tx.execute(sql, (self.lapse_from(tx.now()), player)).map(drop)
    }
}

fn own_account(tx: &mut Tx<'_>, player: &str) -> Result<Account, Failure> {
    account(tx, player)?.ok_or_else(|| Failure::new(Code::NOT_FOUND, "there is no such account"))
}

async fn link(visit: Visit, proof: Proof) -> Result<Account, Failure> {
    visit.errand().await?;
    let identity = proof.show(&visit.shared, &visit.call, true).await?;
    let linked = visit.run(move |tx, player| {
        let known = own_account(tx, player)?.identities;
        match owner(tx, &identity.provider, &identity.subject)? {
            Some((other, _)) if other != player => return Err(taken()),
            // A stolen token must not be enough to change a password.
            _ if identity.provider == EMAIL && known.iter().any(|it| it.provider == EMAIL) => {
                return Err(Failure::new(Code::CONFLICT, "the account has an email address already"));
            }
            Some(_) => {}
            None if known.len() >= MAX_IDENTITIES => {
                return Err(Failure::new(Code::FULL, "the account has 16 identities already"));
            }
            None => identity.add(tx, player)?,
        }
        if identity.provider != DEVICE {
            tx.execute("UPDATE accounts SET lapses_at = NULL WHERE player = ?", player)?;
        }
        own_account(tx, player)
    });
    linked.await
}

async fn unlink(visit: Visit, Identity { provider, subject }: Identity) -> Result<Account, Failure> {
    let (shared, session) = (visit.shared.clone(), visit.session());
    let unlinked = visit.run(move |tx, player| {
        let sql = "DELETE FROM identities WHERE provider = ? AND subject = ? AND player = ?";
        if provider == EMAIL {
            // It is how the owner gets the account back from a thief.
            return Err(Failure::new(Code::FORBIDDEN, "an email address cannot be unlinked"));
        } else if tx.execute(sql, (&provider, &subject, player))? == 0 {
            return Err(Failure::new(Code::NOT_FOUND, "the account has no such identity"));
        }
        let last = || Failure::new(Code::CONFLICT, "that is the only way to log in to the account");
        let account = account(tx, player)?.ok_or_else(last)?;
        if account.identities.iter().all(|it| it.provider == DEVICE) {
            tx.execute(
                "UPDATE accounts SET lapses_at = ? WHERE player = ?",
                (shared.lapse_from(tx.now()), player),
            )?;
        }
        // A lost phone would otherwise link itself again.
        bars::revoke_all_but(tx, player, &session).map(|()| account)
    });
    unlinked.await
}

/// What a player calls themselves.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Name {
    /// Up to 64 bytes, with no control characters.
    name: String,
}

pub(super) fn add_routes(api: &Api) {
    api.add(
        "POST /v1/login",
        "Logs in. A new device or outside identity gets a new account",
        |call, proof| enter(call, proof, false),
    );
    api.add("POST /v1/register", "Makes an account, as for an email address, and logs in", |call, proof| {
        enter(call, proof, true)
    });
    api.add("GET /v1/account", "Reads the account", async |visit: Visit, ()| visit.run(own_account).await);
    api.add("POST /v1/account/link", "Adds a way to log in, as when a guest registers", link);
    api.add(
        "POST /v1/account/unlink",
        "Takes a device or an outside identity away, and logs all other sessions out",
        unlink,
    );
    api.add("PUT /v1/account/name", "Sets the player's name", async |visit: Visit, Name { name }| {
        check_text("a name", &name, 0..=64)?;
        visit
            .run(move |tx, player| {
                tx.execute("UPDATE accounts SET name = ? WHERE player = ?", (&name, player))
            })
            .await?;
        Ok(Done {})
    });
}
