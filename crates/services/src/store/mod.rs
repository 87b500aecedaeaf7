//! The database, as a server's handlers see it.

mod behind;
mod cache;
mod driver;
mod epoch;
mod lane;
mod mysql;
mod records;
mod schema;
mod sqlite;
pub(crate) mod tools;
mod tx;

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tickwire_client::{Code, Failure};
use tickwire_server::{App, Caller, Hub, Module, Settings};

use self::behind::{Behind, Due};
pub use self::cache::Cache;
use self::driver::{Database, Place, Role};
use self::lane::Lane;
use self::records::Row;
pub use self::records::{Record, Stored};
pub use self::schema::Schema;
pub use self::tx::Tx;
pub(crate) use self::tx::internal;
use crate::api::malformed;
use crate::chores::{every, kept};
use crate::secret::{Secret, fingerprint, random_bytes};

const READERS: usize = 2;
pub(crate) const SWEEP_EVERY: Duration = Duration::from_secs(60);
/// The players whose waiting records are written at a time.
const FLUSH_LEN: usize = 1024;

pub(crate) const fn days(count: u32) -> Duration {
    Duration::from_hours(24 * count as u64)
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    url: Secret,
    redis: Secret,
    connections: std::num::NonZeroU8,
    timeout_seconds: std::num::NonZeroU16,
    write_behind_ms: std::num::NonZeroU32,
    key_days: std::num::NonZeroU16,
    refuse_scans: bool,
}

impl Default for Section {
    fn default() -> Self {
        Self {
            url: Secret::default(),
            redis: Secret::default(),
            connections: const { std::num::NonZero::new(16).unwrap() },
            timeout_seconds: const { std::num::NonZero::new(3).unwrap() },
            write_behind_ms: const { std::num::NonZero::new(5000).unwrap() },
            key_days: const { std::num::NonZero::new(7).unwrap() },
            refuse_scans: false,
        }
    }
}

impl Section {
    fn database(&self, settings: &Settings) -> Result<Database, Failure> {
        let place = match &*self.url.0 {
            "" => Place::Sqlite(settings.data.join("tickwire.db")),
            url => Place::parse(url)?,
        };
        Ok(Database {
            place,
            timeout: Duration::from_secs(self.timeout_seconds.get().into()),
            refuses_scans: self.refuse_scans,
        })
    }
}

/// The module that opens the database, by the settings' `[storage]`. By default that is SQLite, in the folder of data.
#[derive(Clone, Copy, Debug, Default)]
pub struct Storage;

impl Module for Storage {
    fn add_to(self, app: App) -> App {
        app.section("storage", |it: Section| {
            Ok(Place::parse(&it.url.0).and(cache::client(&it.redis.0)).map(drop)?)
        })
        .on_start(|hub| Ok(start(hub, &hub.settings().section("storage")?)?))
        .on_logout(async |caller| _ = flush_player(caller).await)
        .on_move(flush_player)
        .on_expel(epoch::end)
        .errand(&epoch::ROLL_CALL, async |_, ()| Ok(()))
        .on_stop(async |hub| {
            while let Ok(store) = Store::of(&hub)
                && let Err(failure) = store.clone().settle().await
            {
                let records = store.0.behind.lock().len();
                tracing::error!(
                    records,
                    cause = failure.text,
                    "these are lost unless the database is back within the stop's 10 s"
                );
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            if hub.cluster().is_some() {
                _ = epoch::end(hub.clone(), hub.node_id().into()).await;
            }
        })
    }
}

async fn flush_player(Caller { player, hub, .. }: Caller) -> Result<(), Failure> {
    Store::of(&hub)?.flush(&[player.id().into()]).await
}

fn start(hub: &Hub, section: &Section) -> Result<(), Failure> {
    static TESTS: AtomicUsize = AtomicUsize::new(0);
    let mut database = section.database(&hub.settings())?;
    match &mut database.place {
        Place::Sqlite(path)
            if hub.is_simulated()
                && section.url.0.is_empty()
                && hub.settings().data == Settings::default().data =>
        {
            // The nodes of one test's cluster share it.
            let name = hub.cluster().map_or_else(
                || TESTS.fetch_add(1, Ordering::Relaxed).to_string(),
                |_| hub.settings().nats.0.clone(),
            );
            *path = format!("file:/tickwire-{name}?vfs=memdb").into();
        }
        Place::Sqlite(path) => tools::make_file(path)?,
        Place::MySql(_) => {}
    }
    // A tool's connection waits for other nodes that are starting. In memory, it also keeps the database until a lane has it.
    let named =
        |trouble| internal(format_args!("{}; storage.url names {}", Failure::from(trouble), database.place));
    let mut first = database.connect(Role::Tool).map_err(named)?;
    tracing::info!(database = database.place.to_string(), "storage is open");
    if first.command(&format!("SELECT 1 FROM {}", tools::MARK)).is_ok() {
        return Err(Failure::new(
            Code::CONFLICT,
            "the copy to this database has not finished; run tickwire migrate again",
        ));
    }
    let writers =
        if database.is_mysql() && !hub.is_simulated() { section.connections.get().into() } else { 1 };
    let lanes =
        |role, count| (0..count).map(|_| Lane::open(hub, &database, role)).collect::<Result<Vec<_>, _>>();
    let (writers, readers) = (lanes(Role::Writer, writers)?, lanes(Role::Reader, READERS)?);
    let (behind, schemas, hasher) = Default::default();
    let store = Store(hub.keep(Shared {
        hub: hub.clone(),
        database,
        writers,
        readers,
        next_reader: 0.into(),
        hasher,
        behind,
        schemas,
    }));
    store.install(
        Schema::new("storage")
            .step(
                "CREATE TABLE records (player VARCHAR(128) NOT NULL, kind VARCHAR(64) NOT NULL, name VARCHAR(128) NOT NULL,
                version BIGINT NOT NULL, form BIGINT NOT NULL, json MEDIUMTEXT NOT NULL, PRIMARY KEY (player, kind, name))",
            )
            .step(
                "CREATE TABLE answers (player VARCHAR(128) NOT NULL, request VARCHAR(32) NOT NULL, digest VARCHAR(32) NOT NULL,
                json MEDIUMTEXT NOT NULL, made_at BIGINT NOT NULL, PRIMARY KEY (player, request)) WITHOUT ROWID",
            )
            .step("CREATE INDEX answers_by_age ON answers (made_at)")
            .step(epoch::TABLE)
            .personal("records", "kind, name, version, form, json")
            .personal("answers", "")
            .expires("answers", "made_at", days(section.key_days.get().into())),
    )?;
    epoch::begin(hub, &mut *first)?;
    let (window, flushed) = (Duration::from_millis(section.write_behind_ms.get().into()), store.clone());
    every(hub, window, "writing behind", move || flushed.clone().flush_all());
    every(hub, SWEEP_EVERY, "deleting old rows", move || store.clone().sweep());
    Cache::start(hub, &section.redis.0)
}

struct Shared {
    hub: Hub,
    database: Database,
    writers: Vec<Lane>,
    readers: Vec<Lane>,
    next_reader: AtomicUsize,
    hasher: RandomState,
    behind: Arc<Mutex<Behind>>,
    schemas: Mutex<Vec<Schema>>,
}

/// The server's database. It is cheap to clone.
///
/// A transaction is a plain closure, so it cannot wait for anything while it holds the database. It is queued when it is given, and runs to
/// its end whether or not it is awaited. After a deadlock in MySQL it runs again, so it should change nothing but through its [`Tx`].
#[derive(Clone)]
pub struct Store(Arc<Shared>);

impl Store {
    /// That of a server which has [`Storage`].
    pub fn of(hub: &Hub) -> Result<Self, Failure> {
        kept(hub, "Storage").map(Self)
    }

    fn lane(&self, player: &str) -> &Lane {
        &self.0.writers[self.0.hasher.hash_one(player) as usize % self.0.writers.len()]
    }

    /// Runs a transaction after all that this player's have been given before it. An `Ok` is on the disk, and an `Err` of the closure undoes it.
    pub fn run<T: Send + 'static, F>(
        &self,
        player: &str,
        work: F,
    ) -> impl Future<Output = Result<T, Failure>> + use<T, F>
    where
        F: FnMut(&mut Tx<'_>) -> Result<T, Failure> + Send + 'static,
    {
        self.lane(player).submit(Due::of(&self.0.behind, player), work)
    }

    /// Runs one that only reads, beside the writes and without holding them up. It sees what was committed when it began.
    pub fn read<T: Send + 'static, F>(&self, work: F) -> impl Future<Output = Result<T, Failure>> + use<T, F>
    where
        F: FnMut(&mut Tx<'_>) -> Result<T, Failure> + Send + 'static,
    {
        self.0.readers[self.0.next_reader.fetch_add(1, Ordering::Relaxed) % READERS].submit(None, work)
    }

    /// For a module's start. It blocks.
    pub(crate) fn read_now<T>(
        &self,
        work: impl FnOnce(&mut Tx<'_>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        work(&mut Tx::new(&mut *self.0.database.connect(Role::Tool)?, self.0.hub.date()))
    }

    /// Runs the transaction of a [critical](tickwire_client::Request::IS_CRITICAL) request, and stores its result with the request's key. A retry
    /// gets that result, even from another process. Call it once in a handler.
    pub fn once<T, F>(
        &self,
        caller: &Caller,
        mut work: F,
    ) -> impl Future<Output = Result<T, Failure>> + use<T, F>
    where
        T: Serialize + DeserializeOwned + Send + 'static,
        F: FnMut(&mut Tx<'_>) -> Result<T, Failure> + Send + 'static,
    {
        let (player, key) = (caller.player.clone(), caller.key);
        caller.allow_rerun();
        self.run(caller.player.id(), move |tx| {
            let key = key.ok_or_else(|| internal("only a critical request has a key"))?;
            tx.once(player.id(), &format!("call {}", key.id), &key.digest, &mut work)
        })
    }

    /// Has a record written within `write_behind_ms`, or sooner: before the player's next transaction, at their logout or move, and when the server
    /// stops. A crash loses it. It does not wait, so a room may call it in every tick.
    pub fn put_later<T: Record>(&self, player: &str, name: &str, value: &T) -> Result<(), Failure> {
        let row = Row::new(player, name, value)?;
        self.0.behind.lock().add(player, row)
    }

    async fn flush(&self, players: &[String]) -> Result<(), Failure> {
        let dues = players.iter().filter_map(|player| Some((player, Due::of(&self.0.behind, player)?)));
        join_all(dues.map(|(player, due)| self.lane(player).submit(Some(due), |_| Ok(()))))
            .await
            .into_iter()
            .collect()
    }

    async fn flush_all(self) -> Result<(), Failure> {
        let players = self.0.behind.lock().players();
        for some in players.chunks(FLUSH_LEN) {
            self.flush(some).await?;
        }
        Ok(())
    }

    /// Waits for all that has been given so far, and then for all that waits to be written.
    async fn settle(self) -> Result<(), Failure> {
        join_all(self.0.writers.iter().map(|lane| lane.submit(None, |_| Ok(())))).await;
        self.clone().flush_all().await?;
        // So that the file alone has all of it.
        if !self.0.database.is_mysql() {
            _ = self
                .0
                .database
                .connect(Role::Reader)
                .and_then(|mut driver| driver.command("PRAGMA wal_checkpoint(TRUNCATE)"));
        }
        Ok(())
    }

    /// A UUID. SQLite writes fewer pages if they rise with time, and MySQL's transactions would then all lock the same gap.
    pub(crate) fn new_id(&self) -> String {
        let (bytes, millis) = (random_bytes(&self.0.hub), self.0.hub.date().as_millis() as u64);
        let builder = match self.0.database.is_mysql() {
            true => uuid::Builder::from_random_bytes(bytes),
            false => {
                uuid::Builder::from_unix_timestamp_millis(millis, bytes.first_chunk().expect("it has 16"))
            }
        };
        builder.into_uuid().to_string()
    }
}

impl Tx<'_> {
    /// Does `work` unless it has been done under this key of the player's, and returns its result either way. A key is kept for `key_days`,
    /// and is an error with another `request`.
    pub fn once<T: Serialize + DeserializeOwned>(
        &mut self,
        player: &str,
        key: &str,
        request: &[u8],
        work: impl FnOnce(&mut Self) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let (key, digest) = (fingerprint(key), fingerprint(request));
        match self.first::<(String, String)>(
            "SELECT digest, json FROM answers WHERE player = ? AND request = ?",
            (player, &key),
        )? {
            Some((own, _)) if own != digest => {
                Err(malformed("that key, or request_id, was used for another request"))
            }
            Some((_, json)) => serde_json::from_str(&json).map_err(|_| {
                Failure::new(Code::VERSION, "it has been done, and its result is in another form")
            }),
            None => {
                let result = work(self)?;
                let row =
                    (player, key, digest, serde_json::to_string(&result).map_err(internal)?, self.now());
                self.execute(
                    "INSERT INTO answers (player, request, digest, json, made_at) VALUES (?, ?, ?, ?, ?)",
                    row,
                )?;
                Ok(result)
            }
        }
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store").finish_non_exhaustive()
    }
}
