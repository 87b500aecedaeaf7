//! What may be lost: in Redis if there is one, and else in memory.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use redis::{FromRedisValue, Pipeline};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tickwire_client::{Code, Failure};
use tickwire_server::Hub;

use super::{SWEEP_EVERY, internal};
use crate::api::malformed;
use crate::chores::{Turns, every, kept};

const TIMEOUT: Duration = Duration::from_millis(500);
/// After a failure, Redis is left alone for so long.
const REST: Duration = Duration::from_secs(1);
const MAX_MEMORY: usize = 64 << 20;
/// Each entry counts as this much more.
const ENTRY_BYTES: usize = 96;

/// Each entry has the date of its end.
#[derive(Default)]
struct Memory {
    entries: HashMap<String, (Duration, String)>,
    bytes: usize,
}

impl Memory {
    fn get(&self, now: Duration, key: &str) -> Option<&(Duration, String)> {
        self.entries.get(key).filter(|(end, _)| now < *end)
    }

    fn remove(&mut self, key: &str) {
        self.bytes -= self.entries.remove(key).map_or(0, |(_, text)| ENTRY_BYTES + key.len() + text.len());
    }

    /// Returns whether there was room.
    fn put(&mut self, key: &str, end: Duration, text: String) -> bool {
        self.remove(key);
        let bytes = self.bytes + ENTRY_BYTES + key.len() + text.len();
        (bytes <= MAX_MEMORY)
            .then(|| (self.bytes = bytes, self.entries.insert(key.into(), (end, text))))
            .is_some()
    }

    fn sweep(&mut self, now: Duration) {
        let ended = self.entries.extract_if(|_, (end, _)| *end <= now);
        self.bytes -= ended.map(|(key, (_, text))| ENTRY_BYTES + key.len() + text.len()).sum::<usize>();
    }
}

struct Redis {
    client: redis::Client,
    idle: Mutex<Vec<redis::Connection>>,
    /// The last failure, and when it was.
    outage: Mutex<Option<(Failure, Duration)>>,
    turns: Turns,
}

impl Redis {
    /// An idle connection may be from before a restart, so its failure is not yet an outage.
    fn query<T: FromRedisValue>(&self, commands: &Pipeline) -> redis::RedisResult<T> {
        let ask =
            |mut connection| commands.query(&mut connection).inspect(|_| self.idle.lock().push(connection));
        let idle = self.idle.lock().pop();
        match idle.map(ask) {
            Some(Err(error)) if error.is_connection_dropped() => self.idle.lock().clear(),
            Some(answer) => return answer,
            None => {}
        }
        let connection = self.client.get_connection_with_timeout(TIMEOUT)?;
        connection
            .set_read_timeout(Some(TIMEOUT))
            .and_then(|()| connection.set_write_timeout(Some(TIMEOUT)))?;
        ask(connection)
    }
}

pub(super) fn client(url: &str) -> Result<Option<redis::Client>, Failure> {
    let client = (!url.is_empty()).then(|| redis::Client::open(url)).transpose();
    client.map_err(|_| malformed("Redis's address is redis://:PASSWORD@HOST:PORT, or rediss://"))
}

struct Shared {
    hub: Hub,
    redis: Option<Arc<Redis>>,
    values: Mutex<Memory>,
    /// Apart from the values, which could otherwise crowd them out.
    counts: Mutex<Memory>,
}

/// Keeps results for a while, in Redis if `[storage]` names one. Nothing is only there, so while Redis is away all goes on without it.
#[derive(Clone)]
pub struct Cache(Arc<Shared>);

impl Cache {
    pub(super) fn start(hub: &Hub, url: &str) -> Result<(), Failure> {
        let open = |client| {
            Arc::new(Redis {
                client,
                idle: Mutex::default(),
                outage: None.into(),
                turns: Turns::new("Redis", 8, 1024),
            })
        };
        let redis = client(url)?.map(open);
        let shared =
            hub.keep(Shared { hub: hub.clone(), redis, values: Mutex::default(), counts: Mutex::default() });
        every(hub, SWEEP_EVERY, "sweeping the cache", move || {
            [&shared.values, &shared.counts]
                .into_iter()
                .for_each(|memory| memory.lock().sweep(shared.hub.date()));
            async { Ok(()) }
        });
        Ok(())
    }

    /// That of a server which has [`Storage`](super::Storage).
    pub fn of(hub: &Hub) -> Result<Self, Failure> {
        kept(hub, "Storage").map(Self)
    }

    pub(crate) fn has_redis(&self) -> bool {
        self.0.redis.is_some()
    }

    /// `None` if there is no Redis.
    pub(crate) async fn ask<T: FromRedisValue + Send + 'static>(
        &self,
        commands: &Pipeline,
    ) -> Option<Result<T, Failure>> {
        let (hub, redis, commands) = (self.0.hub.clone(), self.0.redis.as_ref()?, commands.clone());
        let own = redis.clone();
        let query = move || {
            if let Some((why, _)) =
                own.outage.lock().as_ref().filter(|(_, at)| hub.date().abs_diff(*at) < REST)
            {
                return Err(why.clone());
            }
            let answer = own
                .query(&commands)
                .map_err(|error| Failure::new(Code::UNAVAILABLE, format!("Redis has failed: {error}")));
            let outage = answer.as_ref().err().map(|why| (why.clone(), hub.date()));
            match (std::mem::replace(&mut *own.outage.lock(), outage), &answer) {
                (None, Err(why)) => tracing::error!(cause = why.text, "Redis is away"),
                (Some(_), Ok(_)) => tracing::info!("Redis is back"),
                _ => {}
            }
            answer
        };
        Some(
            redis
                .turns
                .take(&self.0.hub, query)
                .await
                .inspect_err(|_| self.0.hub.count("cache_failures", "", 1)),
        )
    }

    /// The value under a key, which may be `lifetime` old. If there is none, it is what `load` gives, which is then kept.
    pub async fn get_or<T: Serialize + DeserializeOwned, F: Future<Output = Result<T, Failure>>>(
        &self,
        key: &str,
        lifetime: Duration,
        load: impl FnOnce() -> F,
    ) -> Result<T, Failure> {
        let (key, now) = (format!("tickwire:value:{key}"), self.0.hub.date());
        let found = match self.ask::<(Option<String>,)>(redis::pipe().get(&key)).await {
            Some(answer) => answer.ok().and_then(|(text,)| text),
            None => self.0.values.lock().get(now, &key).map(|(_, text)| text.clone()),
        };
        if let Some(value) = found.and_then(|text| serde_json::from_str(&text).ok()) {
            return Ok(value);
        }
        let value = load().await?;
        let text = serde_json::to_string(&value).map_err(internal)?;
        if self.ask::<()>(redis::pipe().pset_ex(&key, &text, millis(lifetime))).await.is_none() {
            self.0.values.lock().put(&key, now.saturating_add(lifetime), text);
        }
        Ok(value)
    }

    /// Drops the value under a key. It fails while Redis is away, since the old value may come back with it.
    pub async fn forget(&self, key: &str) -> Result<(), Failure> {
        let key = format!("tickwire:value:{key}");
        self.0.values.lock().remove(&key);
        self.ask(redis::pipe().del(key)).await.unwrap_or(Ok(()))
    }

    /// Adds to a count that lasts `lifetime` from its start, and returns it. It is of all who share Redis, and never under this server's own.
    pub async fn count(&self, key: &str, amount: i64, lifetime: Duration) -> Result<i64, Failure> {
        let (key, now) = (format!("tickwire:count:{key}"), self.0.hub.date());
        let own = {
            let mut counts = self.0.counts.lock();
            let (end, count) = counts
                .get(now, &key)
                .map_or((now.saturating_add(lifetime), 0), |(end, text)| (*end, text.parse().unwrap_or(0)));
            let count = amount.saturating_add(count);
            counts
                .put(&key, end, count.to_string())
                .then_some(count)
                .ok_or_else(|| Failure::new(Code::BUSY, "too much is being counted"))?
        };
        let mut commands = redis::pipe();
        commands.atomic().cmd("SET").arg((&key, 0, "NX", "PX", millis(lifetime))).ignore().incr(&key, amount);
        Ok(self.ask::<(i64,)>(&commands).await.and_then(Result::ok).map_or(own, |(shared,)| shared.max(own)))
    }
}

/// Redis refuses 0, and what would overflow its clock.
fn millis(span: Duration) -> u64 {
    span.as_millis().clamp(1, 1 << 50) as u64
}

impl fmt::Debug for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cache").finish_non_exhaustive()
    }
}
