//! A server as one node of several. With no `nats` in its settings it has no [`Membership`], and all here acts on that one server.

mod config;
mod control;
mod errands;
mod keyring;
mod logins;
mod placement;
mod post;
#[cfg(all(test, feature = "testing"))]
mod stored;
mod tenure;

use std::collections::{BTreeMap, HashMap};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, select};
use parking_lot::Mutex;
use tickwire_client::protocol::RoomId;
use tickwire_client::{Code, Failure};
use tickwire_cluster::{Bus, Errand, Inbox, Lease, Letter, LogLine, Node, Role, Spool, Station, Warden};
use tickwire_transport::MAX_ROUTE;
use tickwire_wire::Time;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, timeout};

pub use self::config::{ConfigChange, ConfigVersion};
pub use self::control::Cluster;
pub use self::errands::Whom;
pub(crate) use self::errands::{ELSEWHERE, Handler, Lines, Order, elsewhere};
pub(crate) use self::logins::{Arrival, Leave, Login, PackUp, unmark_refuge};
pub(crate) use self::placement::{Need, speaks};
pub(crate) use self::post::{Deed, topic_of};
pub(crate) use self::tenure::{Tenure, Turn, name_for};
use crate::keys::Keys;
use crate::{App, Hub, Metrics, Player, Settings};

const DRAIN: Errand<(), ()> = Errand::new("drain");
/// Has a node take up the newest keys and settings, which it otherwise looks for once in so many leases.
const REFRESH: Errand<(), ()> = Errand::new("refresh");
const LEASES_BETWEEN_LOOKS: u32 = 2;
const START_PATIENCE: Duration = Duration::from_secs(30);
const RETRY_AFTER: Duration = Duration::from_millis(100);

pub(crate) struct Membership {
    pub(crate) station: Station,
    pub(crate) lease: Arc<Lease>,
    spool: Arc<Spool>,
    /// Of its report, what the hub does not know.
    pub(crate) own: Mutex<Node>,
    tenures: tenure::Tenures,
    /// The nodes that some names were last found at.
    holders: Mutex<HashMap<String, String>>,
    /// Each with its term.
    pub(crate) keeperships: Mutex<BTreeMap<String, (u64, Arc<Tenure>)>>,
    /// Until when a room or a session that it has agreed to take may come.
    pub(crate) expects_until: Mutex<Time>,
    route: Option<Arc<Tenure>>,
    config: config::Follower,
    letters: Mutex<Option<mpsc::Receiver<Letter>>>,
    is_dismissed: watch::Sender<bool>,
}

/// What a node comes to a cluster with. Its settings and its keys are then those that all share.
pub(crate) struct Newcomer<'a> {
    pub(crate) app: &'a App,
    pub(crate) settings: &'a mut Settings,
    pub(crate) keys: &'a mut Keys,
    pub(crate) spool: Arc<Spool>,
    pub(crate) random: &'a mut (dyn FnMut() -> [u8; 32] + Send),
}

/// Streams that have just been made, or whose leader has died, take some seconds to have one.
async fn patiently<T>(mut step: impl AsyncFnMut() -> Result<T, Failure>) -> Result<T, Failure> {
    let end = Instant::now() + START_PATIENCE;
    loop {
        match step().await {
            Err(Failure { code: Code::UNAVAILABLE, .. }) if Instant::now() < end => sleep(RETRY_AFTER).await,
            done => return done,
        }
    }
}

impl Membership {
    pub(crate) async fn join(line: (Arc<dyn Bus>, Inbox), newcomer: Newcomer<'_>) -> Result<Self, Failure> {
        let Newcomer { app, settings, keys, spool, random } = newcomer;
        let role =
            [Role::Game].iter().find(|game| settings.roles.contains(game)).unwrap_or(&settings.roles[0]);
        let (station, letters) = Station::open(format!("{role}-{}", hex::encode(&random()[..5])), line);
        let length = Duration::from_secs(settings.lease_seconds.into());
        let lease = patiently(async || Lease::take(station.clone(), length).await).await?;
        let (own, tenures, holders, keeperships, is_dismissed) = Default::default();
        let (config, letters) = (config::Follower::new(settings), Some(letters).into());
        let mut cluster = Self {
            station,
            lease,
            spool,
            own,
            tenures,
            holders,
            keeperships,
            expects_until: Time::ZERO.into(),
            route: None,
            config,
            letters,
            is_dismissed,
        };
        let settle_in = async || {
            if !settings.is_only_gateway() {
                *keys = keyring::share(&cluster.station, keys, random).await?;
            }
            *settings = cluster.first_settings(app).await?;
            let first = u16::from_le_bytes(*random().first_chunk().expect("it has 32"));
            if settings.roles.contains(&Role::Game) { cluster.take_route(first).await } else { Ok(()) }
        };
        match patiently(settle_in).await {
            Ok(()) => Ok(cluster),
            Err(why) => cluster.lease.leave().map(|()| Err(why)).await,
        }
    }

    async fn take_route(&mut self, first: u16) -> Result<(), Failure> {
        for route in (0..MAX_ROUTE).map(|step| (first % MAX_ROUTE + step) % MAX_ROUTE + 1) {
            match self.hold(&format!("route.{route}")).await {
                Err(Failure { code: ELSEWHERE, .. }) => {}
                turn => {
                    (self.route, self.own.get_mut().reach.route) = (Some(turn?.tenure), route);
                    return Ok(());
                }
            }
        }
        Err(Failure::new(Code::FULL, "the cluster has 4,095 game nodes"))
    }
}

pub(crate) fn add_to(app: App) -> App {
    let dismiss = async |hub: Hub, ()| {
        hub.membership().map(|cluster| cluster.is_dismissed.send_replace(true));
        Ok(())
    };
    let app = app.errand(&DRAIN, dismiss).errand(&REFRESH, async |hub: Hub, ()| hub.refresh().await);
    config::add_to(post::add_to(logins::add_to(app)))
}

struct Steward(Hub);

impl Warden for Steward {
    fn report(&self) -> Node {
        self.0.report()
    }

    fn succeed(&self, node: &Node) -> BoxFuture<'static, Result<(), Failure>> {
        let (hub, node) = (self.0.clone(), node.clone());
        Box::pin(async move {
            for fence in &hub.0.app.hooks.expel {
                fence(hub.clone(), node.id.clone()).await?;
            }
            hub.restart_rooms(&node).await.map(|()| hub.count("nodes_expelled", "", 1))
        })
    }
}

impl Hub {
    pub(crate) fn membership(&self) -> Option<&Membership> {
        self.0.ground.membership.as_ref()
    }

    /// The cluster that this server is a node of, to watch and steer.
    pub fn cluster(&self) -> Option<Cluster> {
        self.membership().map(|cluster| Cluster::at(cluster.station.clone()))
    }

    /// This node's id, which is new at each start. It is empty if there is no cluster.
    pub fn node_id(&self) -> &str {
        self.membership().map_or("", |cluster| cluster.station.id())
    }

    /// All nodes, with their load to within 15 points. With no cluster, it is this server alone.
    pub fn nodes(&self) -> Vec<Arc<Node>> {
        self.membership().map_or_else(|| vec![self.report().into()], |cluster| cluster.lease.nodes())
    }

    pub(crate) fn report(&self) -> Node {
        let (settings, mut node) =
            (self.settings(), self.membership().map(|it| it.own.lock().clone()).unwrap_or_default());
        let (players, rooms, load) = (
            self.0.roster.lock().players.len() as u32,
            self.0.directory.lock().len() as u32,
            self.load().busy,
        );
        (node.id, node.roles, node.is_draining) =
            (self.node_id().into(), settings.roles.clone(), self.is_draining());
        (node.region, node.version) = (settings.region.clone(), settings.game_version.clone());
        (node.players, node.rooms, node.load_percent) = (players, rooms, (load * 100.0) as u32);
        node.has_room =
            players < settings.max_players && rooms < settings.max_rooms && load < settings.max_load();
        let (reach, versions) = (&mut node.reach, self.0.app.protocol.versions());
        (reach.kinds, reach.protocol) =
            (self.kinds().map(Into::into).collect(), [*versions.start(), *versions.end()]);
        reach.is_held_back = settings.new_percent == 0
            && !settings.new_version.is_empty()
            && settings.new_version == settings.game_version;
        (reach.addresses, reach.has_door) = (self.0.ground.addresses.clone(), !settings.door.is_empty());
        reach.certificates = self
            .0
            .ground
            .tls
            .iter()
            .flat_map(tickwire_net::Tls::hashes)
            .map(|hash| hash.to_string())
            .collect();
        node
    }

    /// Takes up its roles, once all else has started.
    pub(crate) async fn enter_cluster(&self) {
        let Some(cluster) = self.membership() else { return };
        cluster
            .letters
            .lock()
            .take()
            .into_iter()
            .for_each(|letters| self.spawn(self.clone().read_letters(letters)));
        cluster.station.listen(post::EVERYONE, self.settings().roles.contains(&Role::Game));
        self.spawn(cluster.spool.clone().keep_shipping(cluster.station.clone()));
        let (hub, lease) = (self.clone(), cluster.lease.clone());
        self.spawn(async move {
            while timeout(LEASES_BETWEEN_LOOKS * lease.length(), lease.end()).await.is_err() {
                select(pin!(hub.refresh()), pin!(lease.end())).await;
            }
            hub.close_rooms().await;
        });
        self.spawn(self.clone().keep_refuges_fresh());
        cluster.lease.appoint(Arc::new(Steward(self.clone())));
        // If this fails, the next renewal says the same.
        _ = cluster.lease.renew().await;
        let Node { roles, version, region, .. } = self.report();
        tracing::info!(?roles, version, region, "this node has joined its cluster");
    }

    async fn refresh(&self) -> Result<(), Failure> {
        let Some(cluster) = self.membership() else { return Ok(()) };
        let _turn = cluster.config.turn.lock().await;
        self.follow_keys(cluster).await.and(self.follow_config(cluster).await)
    }

    /// Whether its lease has run out and others have taken over, or it has left.
    pub(crate) fn is_expelled(&self) -> bool {
        self.membership().is_some_and(|cluster| cluster.lease.is_over())
    }

    /// Waits until this node is [told to drain](Cluster::drain), or is expelled. A program that [starts](App::start) a server itself should then stop it.
    pub async fn dismissal(&self) {
        let Some(cluster) = self.membership() else { return std::future::pending().await };
        select(
            pin!(cluster.is_dismissed.subscribe().wait_for(|it| *it).map(drop)),
            pin!(cluster.lease.end()),
        )
        .await;
    }

    pub(crate) async fn leave_cluster(&self) {
        if let Some(cluster) = self.membership() {
            tracing::info!("this node leaves its cluster");
            _ = cluster.spool.ship(&cluster.station).await;
            cluster.keeperships.lock().clear();
            futures_util::future::OptionFuture::from(cluster.route.clone().map(Tenure::turn))
                .await
                .map(|mut turn| turn.claim.take());
            cluster.lease.leave().await;
        }
    }

    /// Records something that has happened in the game: in a cluster's log whatever the level of `log`, or else in this server's own.
    pub fn log_event(&self, player: Option<&str>, room: Option<RoomId>, text: &str) {
        let (mut line, room) = (LogLine::default(), room.map(|room| room.0));
        let Some(cluster) = self.membership() else { return tracing::info!(player, room, text, "event") };
        (line.at_ms, line.level, line.text) = (self.date().as_millis() as u64, "event".into(), text.into());
        (line.player, line.room) = (player.map(Into::into), room);
        cluster.spool.add(line);
    }

    /// The server's own events, which would flood the log of one that is alone.
    pub(crate) fn note_event(
        &self,
        player: Option<&Player>,
        room: Option<RoomId>,
        text: std::fmt::Arguments<'_>,
    ) {
        self.membership().inspect(|_| self.log_event(player.map(Player::id), room, &text.to_string()));
    }

    pub(crate) fn add_cluster_metrics(&self, all: &mut Metrics) {
        let Some(cluster) = self.membership() else { return };
        let (nodes, [messages, bytes], own) =
            (self.nodes(), cluster.station.traffic(), cluster.own.lock().clone());
        for role in [Role::Login, Role::Gateway, Role::Game, Role::Admin] {
            all.add(
                "cluster_nodes",
                &[("role", &role.to_string())],
                nodes.iter().filter(|node| node.serves(role)).count() as f64,
            );
        }
        all.add("cluster_has_lease", &[], cluster.lease.check().is_ok().into());
        all.add("cluster_config", &[], own.config as f64);
        all.add("cluster_config_refused", &[], own.trouble.is_some().into());
        all.add("cluster_messages_total", &[], messages as f64);
        all.add("cluster_bytes_total", &[], bytes as f64);
        all.add("log_lines_dropped_total", &[], cluster.spool.dropped() as f64);
    }
}
