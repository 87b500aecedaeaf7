//! Who is kept out: a player who is banned, or one session that has been revoked.
//!
//! A connect token is checked with no call to the database, so each server keeps in memory the bars that are newer than any token.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::RwLock;
use serde::Deserialize;
use tickwire_client::{Code, Failure};
use tickwire_server::{Caller, Hub};
use tickwire_transport::{Claims, Token};

use super::{Shared, shared};
use crate::Tx;
use crate::api::check_text;

pub(super) const MEMORY: Duration = Token::MAX_LIFETIME;
/// For those that another process has written.
pub(super) const LOOK_EVERY: Duration = Duration::from_secs(1);
/// How far a bar's time may be behind its commit, or its writer's clock behind ours.
const OVERLAP_SECONDS: u64 = 15;
const LOOK_LEN: usize = 10_000;
/// In the place of a session, for a bar on chat alone.
const MUTE: &str = "mute";
const NEVER: u64 = 1 << 52;

#[derive(Clone, Deserialize)]
struct Bar {
    player: String,
    /// Empty for all, or [`MUTE`].
    session: String,
    code: u16,
    reason: String,
    /// In microseconds.
    changed_at: u64,
    ends_at: u64,
}

impl Bar {
    fn check(&self, now: u64) -> Result<(), Failure> {
        if now < self.ends_at { Err(Failure::new(Code(self.code), &self.reason)) } else { Ok(()) }
    }

    fn store(self, tx: &mut Tx<'_>) -> Result<(), Failure> {
        let Self { player, session, code, reason, changed_at, ends_at } = &self;
        let sql = "REPLACE INTO bars (player, session, code, reason, changed_at, ends_at) VALUES (?, ?, ?, ?, ?, ?)";
        tx.execute(sql, (player, session, code, reason, changed_at, ends_at))?;
        tx.after_commit(|hub| _ = shared(hub).map(|shared| shared.bars.note(hub, self)));
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct Bars {
    recent: RwLock<BTreeMap<(String, String), Bar>>,
    looked_at: AtomicU64,
}

/// The session that a connect token has come from.
fn session_of(claims: &Claims) -> &str {
    str::from_utf8(&claims.data).ok().filter(|session| *session != MUTE).unwrap_or_default()
}

impl Bars {
    fn note(&self, hub: &Hub, bar: Bar) {
        let (key, mut recent) = ((bar.player.clone(), bar.session.clone()), self.recent.write());
        if recent.get(&key).is_none_or(|known| known.changed_at <= bar.changed_at) {
            recent.insert(key, bar.clone());
        }
        drop(recent);
        if let Some(player) = hub.player(&bar.player)
            && let Some(Err(why)) = player.claims().map(|claims| self.admit(hub, claims))
        {
            player.kick(why);
        }
    }

    pub(super) fn admit(&self, hub: &Hub, claims: &Claims) -> Result<(), Failure> {
        let recent = self.recent.read();
        let mut bars = ["", session_of(claims)]
            .into_iter()
            .filter_map(|session| recent.get(&(claims.player.clone(), session.into())));
        bars.try_for_each(|bar| bar.check(hub.date().as_secs()))
    }
}

const COLUMNS: &str = "SELECT player, session, code, reason, changed_at, ends_at FROM bars";

/// All mutes that hold are in memory, so that no line is said before a look at the database.
pub(super) fn load_mutes(shared: &Shared) -> Result<(), Failure> {
    let sql = format!("{COLUMNS} WHERE ends_at > ? AND session = ?");
    let mutes = shared.store.read_now(|tx| tx.query(&sql, (tx.now(), MUTE)))?;
    mutes.into_iter().for_each(|mute| shared.bars.note(&shared.hub, mute));
    Ok(())
}

pub(super) async fn catch_up(shared: Arc<Shared>) -> Result<(), Failure> {
    let (bars, now) = (&shared.bars, shared.hub.date().as_secs());
    let (last, oldest) = (bars.looked_at.load(Ordering::Relaxed), now.saturating_sub(MEMORY.as_secs()));
    let mut next = Some(last.saturating_sub(OVERLAP_SECONDS).max(oldest) * 1_000_000);
    while let Some(since) = next {
        let sql = format!("{COLUMNS} WHERE changed_at >= ? ORDER BY changed_at LIMIT {LOOK_LEN}");
        let changed = shared.store.read(move |tx| tx.query::<Bar>(&sql, since)).await?;
        next = changed.get(LOOK_LEN - 1).map(|bar| bar.changed_at.max(since + 1));
        changed.into_iter().for_each(|bar| bars.note(&shared.hub, bar));
    }
    if bars.looked_at.swap(now, Ordering::Relaxed) / 60 != now / 60 {
        bars.recent.write().retain(|_, bar| {
            bar.changed_at / 1_000_000 >= oldest || bar.session == MUTE && now < bar.ends_at
        });
    }
    Ok(())
}

pub(super) fn check(tx: &mut Tx<'_>, player: &str) -> Result<(), Failure> {
    let [ban, _] = standing(tx, player)?;
    ban.map_or(Ok(()), |(reason, _)| Err(Failure::new(Code::BANNED, reason)))
}

/// For an older ban, and a token that another signer has made. If the database is away, play goes on.
pub(super) async fn check_login(Caller { player, hub, .. }: Caller) {
    let (Ok(shared), Some(claims)) = (shared(&hub), player.claims().cloned()) else { return };
    let sql = format!("{COLUMNS} WHERE player = ? AND session IN ('', ?)");
    let bars = shared.store.read(move |tx| tx.query(&sql, (&claims.player, session_of(&claims)))).await;
    bars.into_iter().flatten().for_each(|bar| shared.bars.note(&hub, bar));
}

/// With no call to the database. A server without accounts mutes nobody.
pub(crate) fn check_mute(hub: &Hub, player: &str) -> Result<(), Failure> {
    let Ok(shared) = shared(hub) else { return Ok(()) };
    shared
        .bars
        .recent
        .read()
        .get(&(player.into(), MUTE.into()))
        .map_or(Ok(()), |bar| bar.check(hub.date().as_secs()))
}

/// A player's ban and mute, if they hold: each with its reason and its end.
pub(crate) fn standing(tx: &mut Tx<'_>, player: &str) -> Result<[Option<(String, u64)>; 2], Failure> {
    let sql = "SELECT reason, ends_at FROM bars WHERE player = ? AND session = ? AND ends_at > ?";
    Ok([tx.first(sql, (player, "", tx.now()))?, tx.first(sql, (player, MUTE, tx.now()))?])
}

/// Keeps a player from chat for a span. `Duration::ZERO` ends that.
pub fn mute(tx: &mut Tx<'_>, player: &str, span: Duration, reason: &str) -> Result<(), Failure> {
    check_text("a player", player, 1..=128).and(check_text("a mute's reason", reason, 1..=200))?;
    bar(tx, [player, MUTE], Code::FORBIDDEN, &format!("you are muted: {reason}"), span)
}

fn bar(
    tx: &mut Tx<'_>,
    [player, session]: [&str; 2],
    code: Code,
    reason: &str,
    span: Duration,
) -> Result<(), Failure> {
    let (player, session, reason) = (player.into(), session.into(), reason.into());
    let ends_at = tx.now().saturating_add(span.as_secs()).min(NEVER);
    Bar { player, session, code: code.0, reason, changed_at: tx.next_number(), ends_at }.store(tx)
}

pub(super) fn end_session(tx: &mut Tx<'_>, player: &str, session: &str) -> Result<(), Failure> {
    tx.execute("DELETE FROM sessions WHERE player = ? AND session = ?", (player, session))?;
    bar(tx, [player, session], Code::NOT_LOGGED_IN, "this login has been revoked", MEMORY)
}

/// Ends all of a player's logins: their tokens stop working, and a session that came from one is closed. They may log in again.
pub fn revoke(tx: &mut Tx<'_>, player: &str) -> Result<(), Failure> {
    revoke_all_but(tx, player, "")
}

pub(super) fn revoke_all_but(tx: &mut Tx<'_>, player: &str, session: &str) -> Result<(), Failure> {
    let sessions = tx.query::<(String,)>(
        "SELECT session FROM sessions WHERE player = ? AND session != ?",
        (player, session),
    )?;
    sessions.iter().try_for_each(|(session,)| end_session(tx, player, session))
}

/// Does that, and keeps them out for a span, or with `Duration::MAX` for good. They are told the reason, of up to 255 bytes.
pub fn ban(tx: &mut Tx<'_>, player: &str, span: Duration, reason: &str) -> Result<(), Failure> {
    check_text("a player", player, 1..=128).and(check_text("a ban's reason", reason, 1..=255))?;
    bar(tx, [player, ""], Code::BANNED, reason, span).and_then(|()| revoke(tx, player))
}

/// Ends a ban.
pub fn unban(tx: &mut Tx<'_>, player: &str) -> Result<(), Failure> {
    bar(tx, [player, ""], Code::BANNED, "", Duration::ZERO)
}
