//! Who is alive. A lease is a record that its node rewrites five times in its length, and that another may mark as expelled once it has stood
//! still for as long. Both are a compare-and-swap, so exactly one wins, and no two clocks are compared.
//!
//! Each node watches only the next in order of id, and tells all others only of a change, so traffic for each stays flat as a cluster grows.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::{Mutex, RwLock};
use tickwire_client::{Code, Failure};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use crate::claims::Releases;
use crate::{Errand, Letter, Node, Role, Shelf, Station, decode};

const ROUNDS: u32 = 5;
/// All leases are read after so many rounds, in case a notice was lost.
const ROUNDS_BETWEEN_CENSUSES: u32 = 60;
const MAX_GONE: usize = 1024;
const TOPIC: &str = "nodes";
const CHANGED: Errand<(u64, Node), ()> = Errand::new("node changed");
const GONE: Errand<String, ()> = Errand::new("node gone");

/// What a lease needs of its node.
pub trait Warden: Send + Sync {
    /// How it stands now.
    fn report(&self) -> Node;
    /// Sees to it that an expelled node can write nothing more, and gives away what it had. It may be repeated, here or elsewhere.
    fn succeed(&self, node: &Node) -> BoxFuture<'static, Result<(), Failure>>;
}

#[derive(Default)]
struct View {
    nodes: BTreeMap<String, (u64, Arc<Node>)>,
    /// So that a late notice brings none back.
    gone: VecDeque<String>,
    /// Those that have lately not answered, and until when that counts.
    doubted: BTreeMap<String, Instant>,
}

struct Term {
    revision: u64,
    ends_at: Instant,
    told: Node,
    has_failed: bool,
}

/// A node's membership, and its view of the others.
pub struct Lease {
    pub(crate) station: Station,
    length: Duration,
    warden: RwLock<Option<Arc<dyn Warden>>>,
    view: RwLock<View>,
    /// Held through a renewal.
    turn: tokio::sync::Mutex<()>,
    term: Mutex<Term>,
    is_over: watch::Sender<bool>,
    changes: watch::Sender<()>,
    pub(crate) releases: Releases,
    releasing: Arc<()>,
}

fn key(node: &str) -> String {
    format!("node.{node}")
}

impl Station {
    /// Every node as it stands now, in order of id.
    pub async fn nodes(&self) -> Result<Vec<Node>, Failure> {
        let all = self
            .all::<Node>(Shelf::State, "node")
            .await?
            .into_iter()
            .map(|(_, node)| (node.id.clone(), node));
        Ok(BTreeMap::from_iter(all).into_values().collect())
    }
}

impl Lease {
    /// Enters the cluster with no role yet, and keeps the lease renewed.
    pub async fn take(station: Station, length: Duration) -> Result<Arc<Self>, Failure> {
        station.listen(TOPIC, true);
        let term = Term { revision: 0, ends_at: Instant::now(), told: Node::default(), has_failed: false };
        let (warden, view, turn, is_over, changes, releasing) = Default::default();
        let releases = Releases::start(station.clone(), &releasing);
        let lease = Arc::new(Self {
            station,
            length,
            warden,
            view,
            turn,
            term: term.into(),
            is_over,
            changes,
            releases,
            releasing,
        });
        lease.renew().await?;
        lease.take_census().await?;
        tokio::spawn(lease.clone().keep());
        tokio::spawn(lease.clone().watch_others());
        Ok(lease)
    }

    /// From now on it reports what this does.
    pub fn appoint(&self, warden: Arc<dyn Warden>) {
        *self.warden.write() = Some(warden);
    }

    /// Its length.
    pub const fn length(&self) -> Duration {
        self.length
    }

    /// It fails unless no other node can have expelled this one yet.
    pub fn check(&self) -> Result<(), Failure> {
        match Instant::now() < self.term.lock().ends_at && !self.is_over() {
            true => Ok(()),
            false => Err(Failure::new(Code::UNAVAILABLE, "this node cannot renew its lease with NATS")),
        }
    }

    /// Whether it has been expelled, or has left.
    pub fn is_over(&self) -> bool {
        *self.is_over.borrow()
    }

    /// Waits for that.
    pub async fn end(&self) {
        _ = self.is_over.subscribe().wait_for(|is_over| *is_over).await;
    }

    /// It is marked whenever a node comes, changes or goes.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// All nodes as last heard of, in order of id.
    pub fn nodes(&self) -> Vec<Arc<Node>> {
        self.view.read().nodes.values().map(|(_, node)| node.clone()).collect()
    }

    /// One of them.
    pub fn node(&self, id: &str) -> Option<Arc<Node>> {
        self.view.read().nodes.get(id).map(|(_, node)| node.clone())
    }

    /// Notes that a node has not answered, so that others are chosen for a while.
    pub fn doubt(&self, id: &str) {
        let mut view = self.view.write();
        view.doubted.retain(|_, until| *until > Instant::now());
        view.doubted.insert(id.into(), Instant::now() + self.length);
    }

    /// Whether that is so.
    pub fn doubts(&self, id: &str) -> bool {
        self.view.read().doubted.get(id).is_some_and(|until| *until > Instant::now())
    }

    /// Takes a letter if it is a lease's notice, and says so.
    pub fn hear(&self, letter: &Letter) -> bool {
        match &*letter.name {
            name if name == CHANGED.name() => {
                let news = decode::<(u64, Node)>(&letter.body)
                    .ok()
                    .filter(|(_, node)| !self.view.read().gone.contains(&node.id));
                news.into_iter().for_each(|(revision, node)| self.note(revision, node));
            }
            name if name == GONE.name() => {
                decode::<String>(&letter.body).iter().for_each(|id| self.forget(id))
            }
            _ => return false,
        }
        true
    }

    fn note(&self, revision: u64, node: Node) {
        let mut view = self.view.write();
        let known = view.nodes.get(&node.id);
        if known.is_some_and(|known| known.0 >= revision) {
            return;
        }
        let is_news = known.is_none_or(|(_, known)| node.differs_much_from(known));
        view.nodes.insert(node.id.clone(), (revision, node.into()));
        is_news.then(|| self.changes.send_replace(()));
    }

    fn forget(&self, id: &str) {
        let mut view = self.view.write();
        if view.nodes.remove(id).is_some() {
            (view.gone.len() == MAX_GONE).then(|| view.gone.pop_front());
            view.gone.push_back(id.into());
            self.changes.send_replace(());
        }
    }

    /// Reads a node's lease afresh. Once that has gone, all that it claimed is free.
    pub async fn look_up(&self, id: &str) -> Result<Option<(u64, Node)>, Failure> {
        let found = self.station.get::<Node>(Shelf::State, &key(id)).await?;
        found.clone().map_or_else(|| self.forget(id), |(revision, node)| self.note(revision, node));
        Ok(found)
    }

    /// Reads all leases afresh, since notices may have been missed.
    pub async fn take_census(&self) -> Result<(), Failure> {
        let (known, all) = (self.nodes(), self.station.all::<Node>(Shelf::State, "node").await?);
        known
            .iter()
            .filter(|known| all.iter().all(|(_, node)| node.id != known.id))
            .for_each(|node| self.forget(&node.id));
        all.into_iter().for_each(|(revision, node)| self.note(revision, node));
        Ok(())
    }

    /// Renews it now, as after a change that others must know of.
    pub async fn renew(&self) -> Result<(), Failure> {
        let (_turn, warden) = (self.turn.lock().await, self.warden.read().clone());
        let (mut node, begun, key) =
            (warden.map(|it| it.report()).unwrap_or_default(), Instant::now(), key(self.station.id()));
        (node.id, node.reach.lease_ms) = (self.station.id().into(), self.length.as_millis() as u64);
        let mut revision = self.term.lock().revision;
        let renewed = async {
            while !self.is_over() {
                match self.station.put(Shelf::State, &key, &node, Some(revision)).await? {
                    Some(renewed) => return Ok(renewed),
                    // The answer to an earlier one may have been lost.
                    None => match self.station.get::<Node>(Shelf::State, &key).await? {
                        Some((own, stored)) if !stored.is_expelled => revision = own,
                        _ => _ = self.is_over.send_replace(true),
                    },
                }
            }
            Err(Failure::new(Code::UNAVAILABLE, "this node is out of the cluster"))
        };
        let (renewed, mut term) = (renewed.await, self.term.lock());
        let had_failed = std::mem::replace(&mut term.has_failed, renewed.is_err());
        match &renewed {
            Err(failure) if !had_failed && revision > 0 && !self.is_over() => {
                tracing::warn!(cause = failure.text, "the lease cannot be renewed; matches go on")
            }
            Ok(_) if had_failed => tracing::info!("the lease is renewed again"),
            _ => {}
        }
        (term.revision, term.ends_at) = (renewed?, begun + self.length);
        if had_failed || node.differs_much_from(&term.told) {
            term.told = node.clone();
            self.station.tell(TOPIC, &CHANGED, &(term.revision, node.clone()))?;
        }
        self.note(term.revision, node);
        Ok(())
    }

    async fn keep(self: Arc<Self>) {
        let mut next = Instant::now();
        while !self.is_over() {
            next = Instant::now().max(next + self.length / ROUNDS);
            sleep_until(next).await;
            _ = self.renew().await;
        }
    }

    /// Time counts in rounds in which this node itself has reached NATS. So after an outage all have a whole lease to come back in.
    async fn watch_others(self: Arc<Self>) {
        let (round, mut stills, mut until_census) =
            (self.length / ROUNDS, BTreeMap::new(), ROUNDS_BETWEEN_CENSUSES);
        while !self.is_over() {
            let begun = Instant::now();
            sleep(round).await;
            let looked = async {
                self.check()?;
                if until_census == 0 {
                    self.take_census().await?;
                }
                self.look_ahead(&stills).await
            };
            (stills, until_census) = match looked.await {
                Ok(stills) if begun.elapsed() < 3 * round && !self.term.lock().has_failed => {
                    (stills, until_census.checked_sub(1).unwrap_or(ROUNDS_BETWEEN_CENSUSES))
                }
                _ => (BTreeMap::new(), 0),
            };
            let Some(warden) = self.warden.read().clone() else { continue };
            let is_overdue = |_: &String, (_, node, rounds): &mut (u64, Node, u32)| {
                round * *rounds >= self.length.max(Duration::from_millis(node.reach.lease_ms))
            };
            for (id, (revision, node, _)) in stills.extract_if(.., is_overdue) {
                let (lease, warden) = (self.clone(), warden.clone());
                tokio::spawn(async move {
                    if let Err(failure) = lease.expel(revision, node, &*warden).await {
                        tracing::error!(
                            node = id,
                            cause = failure.text,
                            "a failed node's work cannot be given away yet"
                        );
                    }
                });
            }
        }
    }

    /// Looks at the leases after its own, up to one whose node is seen to do the same. It gives each with the rounds that it has stood still.
    async fn look_ahead(
        &self,
        last: &BTreeMap<String, (u64, Node, u32)>,
    ) -> Result<BTreeMap<String, (u64, Node, u32)>, Failure> {
        // One that is only a gateway has no database, in which to fence another off.
        let watches = |node: &Node| node.roles.iter().any(|role| *role != Role::Gateway) && !node.is_expelled;
        let (nodes, mut seen) = (self.nodes(), BTreeMap::new());
        let Some(own) = nodes.iter().position(|node| node.id == self.station.id() && watches(node)) else {
            return Ok(seen);
        };
        let mut is_covered = false;
        for other in nodes[own + 1..].iter().chain(&nodes[..own]) {
            // A node that has come between would count from the beginning.
            if is_covered && last.get(&other.id).is_none_or(|(.., rounds)| *rounds == 0) {
                continue;
            }
            let Some((revision, node)) = self.look_up(&other.id).await? else { continue };
            let (before, is_watcher) = (last.get(&node.id), watches(&node));
            let rounds = before.filter(|before| before.0 == revision).map_or(0, |before| before.2 + 1);
            seen.insert(node.id.clone(), (revision, node, rounds));
            is_covered |= is_watcher && before.is_some() && rounds == 0;
        }
        Ok(seen)
    }

    /// If this fails half way, the mark stands still in its turn, and it is done again.
    async fn expel(&self, revision: u64, mut node: Node, warden: &dyn Warden) -> Result<(), Failure> {
        node.is_expelled = true;
        let Some(marked) = self.station.put(Shelf::State, &key(&node.id), &node, Some(revision)).await?
        else {
            return Ok(());
        };
        tracing::warn!(
            node = node.id,
            players = node.players,
            rooms = node.rooms,
            "a node's lease has run out"
        );
        self.note(marked, node.clone());
        self.station.tell(TOPIC, &CHANGED, &(marked, node.clone()))?;
        warden.succeed(&node).await?;
        self.strike_off(&node.id, marked).await?;
        self.sweep_claims(&node.id).await
    }

    async fn strike_off(&self, id: &str, revision: u64) -> Result<(), Failure> {
        self.station.remove(Shelf::State, revision).await?;
        self.forget(id);
        self.station.tell(TOPIC, &GONE, &id.into())
    }

    /// Gives it up, once the node has nothing left. If that fails it runs out.
    pub async fn leave(&self) {
        let end = Instant::now() + self.length;
        while Arc::strong_count(&self.releasing) > 1 && self.check().is_ok() && Instant::now() < end {
            sleep(Duration::from_millis(10)).await;
        }
        let _turn = self.turn.lock().await;
        *self.warden.write() = None;
        if !self.is_over.send_replace(true) {
            let revision = self.term.lock().revision;
            _ = self.strike_off(self.station.id(), revision).await;
            // A round trip, so that the notice has left.
            _ = self.look_up(self.station.id()).await;
        }
    }
}
