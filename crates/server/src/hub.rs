//! What all of a server's threads share.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use parking_lot::{Mutex, RwLock};
use ring::hmac;
use tickwire_client::protocol::{Draining, Left};
use tickwire_client::{Code, Failure};
use tickwire_net::Tls;
use tickwire_transport::{PublicKey, SecretKey, SigningKey};
use tickwire_wire::{Message, Time};
use tokio::runtime;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep, timeout};

use crate::actor::Registry;
use crate::kinds::Bench;
use crate::mailbox::Post;
use crate::metrics::Meters;
use crate::module::Kept;
use crate::player::fan_out;
use crate::room::Directory;
use crate::roster::Roster;
use crate::router::{Job, Ledger, dispatch};
use crate::shard::Gauge;
use crate::{App, Player, Settings};

/// How often held seats and the like are looked at.
const ROUND: Duration = Duration::from_millis(100);
/// How long rooms and actors have to save, once a drain has closed them.
pub(crate) const LAST_WORDS: Duration = Duration::from_secs(10);

/// A running server, as handlers, rooms and actors see it. It is cheap to clone.
#[derive(Clone)]
pub struct Hub(pub(crate) Arc<Shared>);

/// What a driver gives a hub.
pub(crate) struct Ground {
    pub(crate) runtime: runtime::Handle,
    pub(crate) origin: Instant,
    pub(crate) seed: Vec<u8>,
    pub(crate) door_key: SecretKey,
    pub(crate) signing_key: SigningKey,
    pub(crate) public_key: PublicKey,
    pub(crate) addresses: Vec<String>,
    pub(crate) tls: Option<Tls>,
    /// In a test, the date at the origin. Long jobs then run on the runtime's one thread, and so in a fixed order.
    pub(crate) simulated_date: Option<Mutex<Duration>>,
}

pub(crate) struct Shared {
    pub(crate) app: App,
    pub(crate) settings: Settings,
    pub(crate) ground: Ground,
    pub(crate) posts: Arc<[Post]>,
    pub(crate) gauges: Box<[Mutex<Gauge>]>,
    pub(crate) dispatchers: Vec<UnboundedSender<Vec<Job>>>,
    pub(crate) meters: Arc<Meters>,
    pub(crate) roster: Mutex<Roster>,
    pub(crate) directory: Mutex<Directory>,
    pub(crate) actors: Mutex<Registry>,
    pub(crate) ledger: Mutex<Ledger>,
    pub(crate) bench: Bench,
    pub(crate) kept: RwLock<Kept>,
    /// The sum of all players' bytes that wait for handlers.
    pub(crate) owed: AtomicUsize,
    /// Each room and each task that a drain waits for holds a clone.
    pub(crate) chores: Arc<()>,
    pub(crate) is_draining: AtomicBool,
    /// Threads that are in a room's turn which has not returned.
    pub(crate) lost_threads: AtomicUsize,
    serials: AtomicU64,
}

impl Hub {
    pub(crate) fn start(app: App, settings: Settings, shards: u16, ground: Ground) -> Self {
        let (dispatchers, queues): (_, Vec<_>) = (0..shards).map(|_| unbounded_channel()).unzip();
        let hub = Self(Arc::new(Shared {
            app,
            settings,
            ground,
            posts: (0..shards).map(|_| Post::default()).collect(),
            gauges: (0..shards).map(|_| Mutex::default()).collect(),
            dispatchers,
            meters: Arc::default(),
            roster: Mutex::default(),
            directory: Directory::new(shards).into(),
            actors: Mutex::default(),
            ledger: Mutex::default(),
            bench: Bench::default(),
            kept: RwLock::default(),
            owed: AtomicUsize::new(0),
            chores: Arc::default(),
            is_draining: AtomicBool::new(false),
            lost_threads: AtomicUsize::new(0),
            serials: AtomicU64::new(1),
        }));
        queues.into_iter().for_each(|queue| hub.spawn(dispatch(hub.clone(), queue)));
        hub.spawn(hub.clone().keep_house());
        hub.spawn(crate::kinds::prune_replays(hub.clone()));
        hub
    }

    async fn keep_house(self) {
        loop {
            sleep(ROUND).await;
            let now = self.now();
            self.0.directory.lock().expire(now);
            self.0.ledger.lock().expire(now);
        }
    }

    /// The time since the server started. In a test it is virtual, as tokio's own is.
    pub fn now(&self) -> Time {
        Time::ZERO + self.0.ground.origin.elapsed()
    }

    /// The time since 1970. In a test it is virtual too.
    pub fn date(&self) -> Duration {
        match &self.0.ground.simulated_date {
            Some(date) => *date.lock() + (self.now() - Time::ZERO),
            None => SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        }
    }

    /// Whether this is a test on virtual time, in which a module should start no thread.
    pub fn is_simulated(&self) -> bool {
        self.0.ground.simulated_date.is_some()
    }

    /// Adds to the metric `tickwire_NAME_total`, under a label `cause` unless that is empty.
    pub fn count(&self, name: &'static str, cause: &'static str, count: u64) {
        self.0.meters.count(name, cause, count);
    }

    /// What it was started with.
    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    /// A number that nobody can foresee. In a test it comes from the seed.
    pub fn random(&self) -> u64 {
        let tag =
            hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.0.ground.seed), &self.serial().to_le_bytes());
        u64::from_le_bytes(*tag.as_ref().first_chunk().expect("a tag has 32 bytes"))
    }

    pub(crate) fn serial(&self) -> u64 {
        self.0.serials.fetch_add(1, Ordering::Relaxed)
    }

    /// Runs a task on the server's runtime, from any thread.
    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.0.ground.runtime.spawn(task);
    }

    /// The same for one that a drain should wait for, such as saving a result.
    pub fn spawn_chore(&self, task: impl Future<Output = ()> + Send + 'static) {
        let chore = self.0.chores.clone();
        self.spawn(task.map(|()| drop(chore)));
    }

    /// Runs a job that computes or blocks on a worker thread. It fails if the job panics.
    pub async fn work<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let done = match self.is_simulated() {
            true => catch_unwind(AssertUnwindSafe(job)).ok(),
            false => self.0.ground.runtime.spawn_blocking(job).await.ok(),
        };
        done.ok_or_else(|| Failure::new(Code::INTERNAL, "a worker's job has panicked"))
    }

    /// The live session of a player.
    pub fn player(&self, id: &str) -> Option<Player> {
        self.0.roster.lock().players.get(id).cloned()
    }

    /// All who are logged in.
    pub fn players(&self) -> Vec<Player> {
        self.0.roster.lock().players.values().cloned().collect()
    }

    /// Adds a player to a group, such as a guild's chat, until they leave it or their session ends. Each may be in 256.
    pub fn join_group(&self, group: &str, player: &Player) -> Result<(), Failure> {
        self.0.roster.lock().join(group, player)
    }

    /// Takes them out of it.
    pub fn leave_group(&self, group: &str, player: &Player) {
        self.0.roster.lock().leave(group, player);
    }

    /// Those who are in a group.
    pub fn group(&self, group: &str) -> Vec<Player> {
        self.0.roster.lock().members(group)
    }

    /// Pushes a message to each of these whose version has it, and returns how many they are. It is encoded once for each version, format and
    /// compression among them.
    pub fn broadcast<M: Message>(&self, players: &[Player], message: &M) -> Result<usize, Failure> {
        fan_out(message, players.iter().map(|player| (player, ())), |player, (), envelope| {
            _ = player.send(envelope)
        })
    }

    /// Puts out any earlier session of the same player, whose seat is then held for this one.
    pub(crate) fn log_in(&self, player: &Player) {
        let old = self.0.roster.lock().players.insert(player.0.id.clone(), player.clone());
        if let Some(old) = old {
            old.kick(Failure::new(Code::REPLACED, "this player has logged in again"));
            self.vacate(&old, Left::Dropped);
        }
    }

    pub(crate) fn log_out(&self, player: &Player, why: Left) {
        // First, so that no handler puts them into a room or a group from now on.
        player.0.is_gone.store(true, Ordering::SeqCst);
        player.0.mailbox.close();
        // In this order, a login on another thread finds the player or the held seat.
        self.vacate(player, why);
        self.0.roster.lock().remove(player);
    }

    fn vacate(&self, player: &Player, why: Left) {
        let hold_until = self.now() + Duration::from_secs(self.settings().seat_seconds.into());
        // An anonymous player cannot show that they are the same one.
        let is_held = why == Left::Dropped && player.claims().is_some();
        self.0.directory.lock().leave(player, None, why, is_held.then_some(hold_until));
    }

    /// Whether the server is about to stop, and so takes no new players or rooms.
    pub fn is_draining(&self) -> bool {
        self.0.is_draining.load(Ordering::SeqCst)
    }

    pub(crate) fn refuse_if_draining(&self) -> Result<(), Failure> {
        match self.is_draining() {
            true => Err(Failure::new(Code::DRAINING, "the server is about to stop")),
            false => Ok(()),
        }
    }

    /// Takes no new players or rooms, and waits up to `patience` for matches to end.
    pub(crate) async fn drain(&self, patience: Duration) {
        self.0.is_draining.store(true, Ordering::SeqCst);
        _ = self.broadcast(&self.players(), &Draining { seconds: patience.as_secs() as u32 });
        self.0.directory.lock().close_when_empty();
        _ = timeout(patience, until(|| self.0.directory.lock().len() == 0)).await;
    }

    pub(crate) async fn close_rooms(&self) {
        self.0.is_draining.store(true, Ordering::SeqCst);
        self.0.directory.lock().close_all();
        self.wait_for_chores(|_, others| others == 0).await;
    }

    /// Last of all, since a room that closes or a player who is logged out may still have word for one.
    pub(crate) async fn stop_actors(&self) {
        self.wait_for_chores(|_, others| others == 0).await;
        self.wait_for_chores(|actors, others| actors.stop_all() + others == 0).await;
        self.stop_modules().await;
    }

    /// `is_done` is given the actors, and the count of the other chores.
    async fn wait_for_chores(&self, is_done: impl Fn(&Registry, usize) -> bool) {
        // Dispatchers may have yet to start some.
        sleep(ROUND / 10).await;
        let look = || {
            let actors = self.0.actors.lock();
            let others = (Arc::strong_count(&self.0.chores) - 1).saturating_sub(actors.census()[0]);
            is_done(&actors, others)
        };
        if timeout(LAST_WORDS, until(look)).await.is_err() {
            tracing::warn!(left = Arc::strong_count(&self.0.chores) - 1, "stopping with chores unfinished");
        }
    }
}

async fn until(is_so: impl Fn() -> bool) {
    while !is_so() {
        sleep(ROUND / 10).await;
    }
}

impl fmt::Debug for Hub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hub").finish_non_exhaustive()
    }
}
