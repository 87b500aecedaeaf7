//! Leaderboards. SQL has the truth; Redis follows it, and is asked only while it is up to date.
//!
//! Each mode is one sorted set. Its member with no name holds, as a score under 0, how far it has been copied, so the two are lost together.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use tickwire_client::Failure;
use tickwire_server::Hub;

use super::ratings::Rating;
use crate::api::PAGE_LEN;
use crate::{Cache, Store, Tx};

pub(super) const FOLLOW_EVERY: Duration = Duration::from_secs(1);
/// In microseconds: how far Redis may be behind and still be asked, and how far a row's time may be behind its commit.
const FRESH: u64 = 5_000_000;
const OVERLAP: u64 = 15_000_000;
const COPY_LEN: usize = 2000;
/// It adds nothing to a set that has changed since it was read. Each set is built anew once a day, which ends any drift, as after a restore.
const COPY: &str = "if -(redis.call('ZSCORE', KEYS[1], '') or -1) ~= tonumber(ARGV[1]) then return 0 end
    redis.call('ZADD', KEYS[1], unpack(ARGV, 2))
    if redis.call('TTL', KEYS[1]) < 0 then redis.call('EXPIRE', KEYS[1], 86400) end
    return 1";

/// A player's place in one mode.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Standing {
    /// From 1. Players with one rating share it.
    pub rank: u64,
    /// Their id.
    pub player: String,
    /// What they call themselves.
    pub name: String,
    /// From 0 to 4,000, and 1,500 at first.
    pub rating: u32,
    /// The rated matches that they have played.
    pub games: u32,
    /// Those that they have won.
    pub wins: u32,
}

fn key(mode: &str) -> String {
    format!("tickwire:board:{mode}")
}

/// It also gives the rating that Redis has for a player.
async fn ask_if_fresh<T: redis::FromRedisValue + Send + 'static>(
    hub: &Hub,
    mode: &str,
    player: &str,
    question: redis::Cmd,
) -> Option<(T, Option<f64>)> {
    let (cache, mut all) = (Cache::of(hub).ok()?, redis::pipe());
    all.atomic().zscore(key(mode), "").zscore(key(mode), player).add_command(question);
    let (mark, own, answer): (Option<f64>, _, _) = cache.ask(&all).await?.ok()?;
    let is_fresh = (-mark? as u64).abs_diff(hub.date().as_micros() as u64) < FRESH;
    is_fresh.then(|| hub.count("leaderboard_reads_from_redis", "", 1)).map(|()| (answer, own))
}

fn read(tx: &mut Tx<'_>, has_accounts: bool, mode: &str, player: &str) -> Result<Option<Standing>, Failure> {
    let Rating { rating, games, wins } = Rating::of(tx, mode, player)?;
    let name = has_accounts
        .then(|| tx.first("SELECT name FROM accounts WHERE player = ?", player))
        .transpose()?
        .flatten();
    Ok((games > 0).then(|| Standing {
        rank: 0,
        player: player.into(),
        name: name.map_or(String::new(), |(name,)| name),
        rating,
        games,
        wins,
    }))
}

fn has_accounts(hub: &Hub) -> bool {
    hub.kept::<crate::api::Api>().is_some()
}

/// Where a player stands, once they have played a rated match.
pub async fn standing(hub: &Hub, mode: &str, player: &str) -> Result<Option<Standing>, Failure> {
    let (store, own, has_accounts) = (Store::of(hub)?, [mode, player].map(String::from), has_accounts(hub));
    let Some(standing) = store.read(move |tx| read(tx, has_accounts, &own[0], &own[1])).await? else {
        return Ok(None);
    };
    let (rating, own) = (standing.rating, mode.to_owned());
    let above =
        match ask_if_fresh::<u64>(hub, mode, player, redis::Cmd::zcount(key(mode), rating + 1, "+inf")).await
        {
            // It may still have their rating from before a loss.
            Some((above, old)) => above - u64::from(old > Some(rating.into())),
            None => {
                let sql = "SELECT COALESCE(SUM(players), 0) FROM rating_counts WHERE mode = ? AND rating > ?";
                store.read(move |tx| tx.first(sql, (&own, rating))).await?.map_or(0, |(above,)| above)
            }
        };
    Ok(Some(Standing { rank: above + 1, ..standing }))
}

/// The best hundred of a mode.
pub async fn top(hub: &Hub, mode: &str) -> Result<Vec<Standing>, Failure> {
    let known = ask_if_fresh::<Vec<String>>(
        hub,
        mode,
        "",
        redis::Cmd::zrevrangebyscore_limit(key(mode), "+inf", 0, 0, PAGE_LEN as isize),
    )
    .await
    .map(|(players, _)| players);
    let (mode, has_accounts) = (mode.to_owned(), has_accounts(hub));
    let best = Store::of(hub)?.read(move |tx| {
        let sql = "SELECT player FROM ratings WHERE mode = ? ORDER BY rating DESC, player DESC LIMIT ?";
        let players = known.clone().map_or_else(
            || Ok(tx.query(sql, (&mode, PAGE_LEN))?.into_iter().map(|(player,)| player).collect()),
            Ok::<_, Failure>,
        )?;
        players
            .iter()
            .filter_map(|player| read(tx, has_accounts, &mode, player).transpose())
            .collect::<Result<Vec<_>, _>>()
    });
    let mut best = best.await?;
    best.sort_by_key(|standing| std::cmp::Reverse(standing.rating));
    let ratings = Vec::from_iter(best.iter().map(|standing| standing.rating));
    best.iter_mut().for_each(|it| it.rank = ratings.partition_point(|rating| *rating > it.rating) as u64 + 1);
    Ok(best)
}

pub(super) async fn strike(hub: Hub, mode: String, player: String) {
    if let Ok(cache) = Cache::of(&hub) {
        cache.ask::<()>(redis::pipe().zrem(key(&mode), player)).await;
    }
}

pub(super) async fn follow(hub: Hub) -> Result<(), Failure> {
    let (store, cache, mut mode) = (Store::of(&hub)?, Cache::of(&hub)?, String::new());
    while cache.has_redis()
        && let last = mode.clone()
        && let Some((Some(next),)) = store
            .read(move |tx| tx.first("SELECT MIN(mode) FROM rating_counts WHERE mode > ?", &last))
            .await?
    {
        mode = next;
        let (mark, len): (Option<f64>, u64) = cache
            .ask(redis::pipe().zscore(key(&mode), "").zcard(key(&mode)))
            .await
            .transpose()?
            .unwrap_or_default();
        let (own, sql) = (mode.clone(), "SELECT SUM(players) + 1 FROM rating_counts WHERE mode = ?");
        // It has somebody who has been deleted.
        if Some((len,)) > store.read(move |tx| tx.first(sql, &own)).await? {
            cache.ask::<()>(redis::pipe().del(key(&mode))).await;
            continue;
        }
        let mut mark = -mark.unwrap_or(-1.0) as u64;
        let mut next = Some(mark.saturating_sub(OVERLAP));
        while let Some(since) = next {
            let (own, now) = (mode.clone(), hub.date().as_micros() as u64);
            let sql = "SELECT rating, player, changed FROM ratings WHERE mode = ? AND changed >= ? ORDER BY changed LIMIT ?";
            let rows =
                store.read(move |tx| tx.query::<(u32, String, u64)>(sql, (&own, since, COPY_LEN))).await?;
            next = rows.get(COPY_LEN - 1).map(|(.., changed)| (*changed).max(since + 1));
            let (new_mark, mut copy) = (next.unwrap_or(now), redis::pipe());
            copy.cmd("EVAL").arg((COPY, 1, key(&mode), mark, -(new_mark as i64), ""));
            rows.iter().for_each(|(rating, player, _)| _ = copy.arg((rating, player)));
            let is_added = cache.ask::<(bool,)>(&copy).await.transpose()? == Some((true,));
            (mark, next) = (new_mark, next.filter(|_| is_added));
        }
    }
    Ok(())
}
