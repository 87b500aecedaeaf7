//! Who is online, at any server that shares this one's Redis.

use std::time::Duration;

use tickwire_client::Failure;
use tickwire_server::{Caller, Hub};

use crate::Cache;

/// Each server says it anew so often, which also fills a Redis that has lost it. What is not said for three rounds ends.
pub(super) const RENEW_EVERY: Duration = Duration::from_secs(20);
const LIFETIME_SECONDS: u64 = 3 * RENEW_EVERY.as_secs();

fn key(player: &str) -> String {
    format!("tickwire:online:{player}")
}

/// Whether a player has a session at any node of this server, or by Redis at another.
pub async fn is_online(hub: &Hub, player: &str) -> bool {
    match Cache::of(hub) {
        _ if hub.is_online(player).await => true,
        Ok(cache) => cache.ask(redis::pipe().exists(key(player))).await == Some(Ok((true,))),
        Err(_) => false,
    }
}

pub(super) async fn note(Caller { player, hub, .. }: Caller) {
    let (Ok(cache), mut command) = (Cache::of(&hub), redis::pipe()) else { return };
    match hub.player(player.id()) {
        Some(_) => command.set_ex(key(player.id()), 1, LIFETIME_SECONDS),
        None => command.del(key(player.id())),
    };
    cache.ask::<()>(&command).await;
}

pub(super) async fn renew(hub: Hub) -> Result<(), Failure> {
    let cache = Cache::of(&hub)?;
    for players in if cache.has_redis() { hub.players() } else { Vec::new() }.chunks(1000) {
        let mut commands = redis::pipe();
        players.iter().for_each(|player| _ = commands.set_ex(key(player.id()), 1, LIFETIME_SECONDS));
        cache.ask::<()>(&commands).await.transpose()?;
    }
    Ok(())
}
