//! A login's tokens. Each is `PLAYER.SESSION.SECRET`, and the database has only a hash of the secret.

use std::sync::Arc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tickwire_client::{Code, Failure};
use tickwire_server::{Contact, Hub};

use super::identities::Login;
use super::{Shared, bars, shared};
use crate::Tx;
use crate::api::{Api, Call, Done, Entrant};
use crate::secret::{fingerprint, random_hex};
use crate::store::{days, internal};

const ACCESS_SECONDS: u64 = 3600;
/// Enough for a crowd's handshakes after a restart.
const CONNECT_LIFETIME: Duration = Duration::from_secs(120);
const MAX_SESSIONS: usize = 16;

/// A session's new secrets.
#[derive(Clone)]
pub(super) struct Keys {
    pub(super) session: String,
    access: String,
    refresh: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Tokens {
    /// Whose account it is.
    player: String,
    /// For `Authorization: Bearer`.
    access_token: String,
    /// How many seconds that lasts.
    expires_in: u64,
    /// Gets the next tokens.
    refresh_token: String,
}

impl Keys {
    pub(super) fn new(hub: &Hub, session: Option<&str>) -> Self {
        let session = session.map_or_else(|| format!("{:016x}", hub.random()), Into::into);
        Self { session, access: random_hex(hub), refresh: random_hex(hub) }
    }

    pub(super) fn store(
        &self,
        tx: &mut Tx<'_>,
        shared: &Shared,
        player: &str,
        former: &str,
    ) -> Result<(), Failure> {
        let sql = "REPLACE INTO sessions (player, session, access, refresh, former, renewed_at, ends_at) VALUES (?, ?, ?, ?, ?, ?, ?)";
        let ends_at = tx.now() + days(shared.section.session_days.get()).as_secs();
        tx.execute(
            sql,
            (
                player,
                &self.session,
                fingerprint(&self.access),
                fingerprint(&self.refresh),
                former,
                tx.now(),
                ends_at,
            ),
        )
        .map(drop)
    }

    pub(super) fn tokens(&self, player: &str) -> Tokens {
        let [access_token, refresh_token] =
            [&self.access, &self.refresh].map(|secret| format!("{player}.{}.{secret}", self.session));
        Tokens { player: player.into(), access_token, expires_in: ACCESS_SECONDS, refresh_token }
    }
}

/// What a client needs in order to play.
#[derive(Serialize, JsonSchema)]
pub(super) struct Ticket {
    /// Logs in to the game server once, within two minutes.
    connect_token: String,
    /// What a client of the plain door signs critical requests with.
    door_secret: String,
    /// Where to connect.
    addresses: Vec<String>,
    /// The server's public key.
    key: String,
    /// The hashes of its certificates, for a browser.
    certificates: Vec<String>,
    /// The room in which the player still has a seat, to join by this id.
    room: Option<u64>,
}

impl Ticket {
    pub(super) async fn new(hub: &Hub, player: &str, session: &str) -> Result<Self, Failure> {
        let token = hub.token(player, session.as_bytes(), CONNECT_LIFETIME).map_err(internal)?;
        let Contact { addresses, key, certificates, .. } = hub.contact();
        let (door_secret, room) = (hub.door_secret(&token), hub.seat_of(player).await.map(|room| room.0));
        Ok(Self {
            connect_token: token.to_secret_text(),
            door_secret,
            addresses,
            key: key.to_string(),
            certificates,
            room,
        })
    }
}

/// A token that has not been checked.
#[derive(Clone)]
struct Shown {
    player: String,
    session: String,
    hash: String,
}

fn stale() -> Failure {
    Failure::new(Code::NOT_LOGGED_IN, "the token is wrong, or has ended; refresh it or log in")
}

impl Shown {
    fn parse(token: &str) -> Result<Self, Failure> {
        let mut parts = token.splitn(3, '.').filter(|part| part.len() <= 36);
        let [Some(player), Some(session), Some(secret)] = [(); 3].map(|()| parts.next()) else {
            return Err(stale());
        };
        Ok(Self { player: player.into(), session: session.into(), hash: fingerprint(secret) })
    }

    fn check(&self, tx: &mut Tx<'_>) -> Result<(), Failure> {
        let sql = "SELECT 1 FROM sessions WHERE player = ? AND session = ? AND access = ? AND renewed_at > ?";
        let oldest = tx.now().saturating_sub(ACCESS_SECONDS);
        tx.first::<(u8,)>(sql, (&self.player, &self.session, &self.hash, oldest))?.map(drop).ok_or_else(stale)
    }
}

/// Whose access token this is, for [routes of your own](tickwire_server::axum::Routes).
pub async fn player_of(hub: &Hub, access_token: &str) -> Result<String, Failure> {
    let shown = Shown::parse(access_token)?;
    shared(hub)?.store.read(move |tx| shown.check(tx).map(|()| shown.player.clone())).await
}

/// A request with an access token. A route learns the player only from a transaction that has checked it, so none can forget to.
pub(crate) struct Visit {
    pub(crate) call: Call,
    pub(super) shared: Arc<Shared>,
    shown: Shown,
}

impl Entrant for Visit {
    const NEEDS_TOKEN: bool = true;

    fn enter(call: Call) -> Result<Self, Failure> {
        let (shown, shared) = (Shown::parse(call.bearer()?)?, shared(&call.hub)?);
        shared.requests.take(call.hub.now(), shown.hash.clone())?;
        Ok(Self { call, shared, shown })
    }
}

impl Visit {
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        mut work: impl FnMut(&mut Tx<'_>, &str) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let shown = self.shown.clone();
        self.shared
            .store
            .run(&self.shown.player, move |tx| shown.check(tx).and_then(|()| work(tx, &shown.player)))
            .await
    }

    pub(super) fn session(&self) -> String {
        self.shown.session.clone()
    }

    /// The player, for a route that costs much.
    pub(crate) async fn errand(&self) -> Result<String, Failure> {
        let player = self.run(|_, player| Ok(player.to_owned())).await?;
        self.shared.errands.take(self.call.hub.now(), player.clone()).map(|()| player)
    }
}

/// Ends the sessions that were used longest ago, so that there is room for one more.
pub(super) fn make_room(tx: &mut Tx<'_>, player: &str) -> Result<(), Failure> {
    let mut sessions =
        tx.query::<(u64, String)>("SELECT renewed_at, session FROM sessions WHERE player = ?", player)?;
    sessions.sort();
    let mut oldest = sessions.iter().rev().skip(MAX_SESSIONS - 1);
    oldest.try_for_each(|(_, session)| bars::end_session(tx, player, session))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Refresh {
    refresh_token: String,
}

/// An answer may be lost, so a token works until its successor has been used.
async fn refresh(call: Call, Refresh { refresh_token }: Refresh) -> Result<Login, Failure> {
    let (Shown { player, session, hash }, shared) = (Shown::parse(&refresh_token)?, shared(&call.hub)?);
    let (own, keys) = (shared.clone(), Keys::new(&call.hub, Some(&session)));
    let renewed = shared.store.run(&player.clone(), move |tx| {
        let sql = "SELECT 1 FROM sessions WHERE player = ? AND session = ? AND ? IN (refresh, former) AND ends_at > ?";
        tx.first::<(u8,)>(sql, (&player, &session, &hash, tx.now()))?.ok_or_else(stale)?;
        own.see(tx, &player)?;
        keys.store(tx, &own, &player, &hash).map(|()| (player.clone(), keys.clone()))
    });
    let (player, keys) = renewed.await?;
    Login::new(&shared, &player, &keys, false).await
}

pub(super) fn add_routes(api: &Api) {
    api.add("POST /v1/refresh", "Gives a session new tokens, in the place of its old ones", refresh);
    api.add("POST /v1/connect", "Gives a new connect token", async |visit: Visit, ()| {
        visit.run(|_, _| Ok(())).await?;
        Ticket::new(&visit.call.hub, &visit.shown.player, &visit.shown.session).await
    });
    api.add(
        "DELETE /v1/session",
        "Logs this session out, at the game server too",
        async |visit: Visit, ()| {
            let session = visit.session();
            visit.run(move |tx, player| bars::end_session(tx, player, &session).map(|()| Done {})).await
        },
    );
    api.add("DELETE /v1/sessions", "Logs all the player's sessions out", async |visit: Visit, ()| {
        visit.run(|tx, player| bars::revoke(tx, player).map(|()| Done {})).await
    });
}
