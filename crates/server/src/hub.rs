//! What all of a server's threads share.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use arc_swap::ArcSwap;
use futures_util::FutureExt;
use parking_lot::{Mutex, RwLock};
use ring::hmac;
use tickwire_client::protocol::Left;
use tickwire_client::{Code, Failure};
use tickwire_net::Tls;
use tickwire_wire::{Message, Time};
use tokio::runtime;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep};

use crate::actor::Registry;
use crate::cluster::{Deed, Lines, Membership};
use crate::keys::Keys;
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

/// A running server, as handlers, rooms and actors see it. It is cheap to clone.
#[derive(Clone)]
pub struct Hub(pub(crate) Arc<Shared>);

/// What a driver gives a hub.
pub(crate) struct Ground {
    pub(crate) runtime: runtime::Handle,
    pub(crate) origin: Instant,
    pub(crate) seed: Vec<u8>,
    pub(crate) membership: Option<Membership>,
    pub(crate) addresses: Vec<String>,
    pub(crate) tls: Option<Tls>,
    /// In a test, the date at the origin. Long jobs then run on the runtime's one thread, and so in a fixed order.
    pub(crate) simulated_date: Option<Mutex<Duration>>,
}

pub(crate) struct Shared {
    pub(crate) app: App,
    pub(crate) settings: ArcSwap<Settings>,
    pub(crate) keys: ArcSwap<Keys>,
    pub(crate) ground: Ground,
    pub(crate) posts: Arc<[Post]>,
    pub(crate) gauges: Box<[Mutex<Gauge>]>,
    pub(crate) dispatchers: Vec<UnboundedSender<Vec<Job>>>,
    pub(crate) meters: Arc<Meters>,
    pub(crate) roster: Mutex<Roster>,
    pub(crate) directory: Mutex<Directory>,
    pub(crate) actors: Mutex<Registry>,
    pub(crate) ledger: Mutex<Ledger>,
    pub(crate) lines: Mutex<Lines>,
    pub(crate) bench: Bench,
    pub(crate) kept: RwLock<Kept>,
    /// The sum of all players' bytes that wait for handlers.
    pub(crate) owed: AtomicUsize,
    /// Each room and each task that a drain waits for holds a clone.
    pub(crate) chores: Arc<()>,
    pub(crate) is_draining: AtomicBool,
    /// Whether its rooms have been closed.
    pub(crate) is_closed: AtomicBool,
    /// Threads that are in a room's turn which has not returned.
    pub(crate) lost_threads: AtomicUsize,
    /// In a test, the last that a game has made.
    pub(crate) mistake: Mutex<Option<String>>,
    serials: AtomicU64,
}

impl Hub {
    pub(crate) fn start(app: App, settings: Settings, keys: Keys, shards: u16, ground: Ground) -> Self {
        let (dispatchers, queues): (_, Vec<_>) = (0..shards).map(|_| unbounded_channel()).unzip();
        let hub = Self(Arc::new(Shared {
            app,
            settings: ArcSwap::from_pointee(settings),
            keys: ArcSwap::from_pointee(keys),
            lines: Mutex::default(),
            posts: (0..shards).map(|_| Post::default()).collect(),
            gauges: (0..shards).map(|_| Mutex::default()).collect(),
            dispatchers,
            meters: Arc::default(),
            roster: Roster::new(ground.membership.as_ref().map(|cluster| cluster.station.clone())).into(),
            directory: Directory::new(shards).into(),
            actors: Mutex::default(),
            ledger: Mutex::default(),
            bench: Bench::default(),
            kept: RwLock::default(),
            owed: AtomicUsize::new(0),
            chores: Arc::default(),
            is_draining: AtomicBool::new(false),
            is_closed: AtomicBool::new(false),
            lost_threads: AtomicUsize::new(0),
            mistake: Mutex::default(),
            serials: AtomicU64::new(1),
            ground,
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

    /// What it was started with, under the newest of its cluster's.
    pub fn settings(&self) -> Arc<Settings> {
        self.0.settings.load_full()
    }

    pub(crate) fn keys(&self) -> Arc<Keys> {
        self.0.keys.load_full()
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

    /// The same, polled once here, so that chores begin in their order and one that never waits costs no task.
    pub(crate) fn begin_chore(&self, task: impl Future<Output = ()> + Send + 'static) {
        let (mut task, _entered) = (Box::pin(task), self.0.ground.runtime.enter());
        if (&mut task).now_or_never().is_none() {
            self.spawn_chore(task);
        }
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

    /// The live session of a player, if it is at this node.
    pub fn player(&self, id: &str) -> Option<Player> {
        self.0.roster.lock().players.get(id).cloned()
    }

    /// All who are logged in at this node.
    pub fn players(&self) -> Vec<Player> {
        self.0.roster.lock().players.values().cloned().collect()
    }

    /// Adds a player to a group, such as a guild's chat, until they leave it or their session ends. Each may be in 256.
    pub fn join_group(&self, group: &str, player: &Player) -> Result<(), Failure> {
        match player.forward(|| Deed::JoinGroup(group.into())) {
            true => Ok(()),
            false => self.0.roster.lock().join(group, player),
        }
    }

    /// Takes them out of it.
    pub fn leave_group(&self, group: &str, player: &Player) {
        if !player.forward(|| Deed::LeaveGroup(group.into())) {
            self.0.roster.lock().leave(group, player);
        }
    }

    /// Those at this node who are in a group. [`tell_group`](Self::tell_group) reaches all.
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
            old.kick(replaced());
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

    pub(crate) fn vacate(&self, player: &Player, why: Left) {
        let hold_until = self.now() + Duration::from_secs(self.settings().seat_seconds.into());
        // An anonymous player cannot show that they are the same one.
        let is_held = why == Left::Dropped && player.claims().is_some();
        let mut directory = self.0.directory.lock();
        let place = directory.place_of(player).ok().filter(|place| is_held && directory.has_seat(*place));
        directory.leave(player, None, why, is_held.then_some(hold_until));
        place.inspect(|(room, _)| self.hint_at_seat(player.id(), *room));
    }
}

pub(crate) fn replaced() -> Failure {
    Failure::new(Code::REPLACED, "this player has logged in again")
}

impl fmt::Debug for Hub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hub").finish_non_exhaustive()
    }
}
