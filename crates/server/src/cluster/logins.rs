//! One session for each player among all nodes, and the way back in when theirs fails.

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, join_all};
use tickwire_client::protocol::{Left, Refuge, RoomId, WantRefuge};
use tickwire_client::{Code, Failure};
use tickwire_cluster::{Errand, Role, Shelf};
use tickwire_transport::Claims;
use tickwire_wire::{Message, Version};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout};

use super::{ELSEWHERE, Membership, Need, Order, RETRY_AFTER, Tenure, Turn, Whom};
use crate::drain::until;
use crate::hub::replaced;
use crate::router::panicked;
use crate::shard::Link;
use crate::{App, Applicant, Caller, Hub, Per, Player, Rate};

/// A player, and whether a live session of theirs is to be ended.
const EVICT: Errand<(String, bool), ()> = Errand::new("evict");
const ASK_PATIENCE: Duration = Duration::from_secs(1);
/// A refuge's data begins with this, and goes on with its session's number, and the data of that session's own token.
const REFUGE_MARK: &[u8] = b"\0refuge";
const REFUGE_LIFETIME: Duration = Duration::from_mins(10);
/// A node takes a refuge only once, so it waits this long for NATS to be back, or the session to be given up.
const REFUGEE_PATIENCE: Duration = Duration::from_mins(2);

pub(crate) type PackUp = Box<dyn Fn(Caller) -> BoxFuture<'static, Result<(), Failure>> + Send + Sync>;

/// What a session holds until its last hook has run.
pub(crate) struct Login {
    pub(crate) tenure: Arc<Tenure>,
    _session: Arc<()>,
}

impl Turn {
    pub(crate) fn login(&self) -> Login {
        Login { tenure: self.tenure.clone(), _session: self.tenure.sessions.clone() }
    }
}

/// One whose turn it is, at the gate of a cluster's node.
pub(crate) struct Arrival {
    pub(crate) id: String,
    pub(crate) claims: Option<Box<Claims>>,
    pub(crate) version: Version,
    pub(crate) refuge: Option<u64>,
    pub(crate) presence: Weak<()>,
}

/// The gate holds the turn until the session is listed.
pub(crate) type Leave = Result<(Turn, Option<RoomId>), Failure>;

/// Makes a refuge's claims those that it stands for, and gives its session.
pub(crate) fn unmark_refuge(claims: &mut Claims) -> Option<u64> {
    let (session, data) = claims.data.strip_prefix(REFUGE_MARK)?.split_first_chunk()?;
    let session = u64::from_le_bytes(*session);
    claims.data = data.into();
    Some(session)
}

impl Membership {
    /// A refuge is only for a session that has vanished. So each session is ended once, by its own node or by one refugee, and else a player who
    /// has been put out could come back for good. It returns whether `ender` has done it.
    async fn end_session(&self, session: u64, ender: u64) -> Result<bool, Failure> {
        let key = format!("ended.{session}");
        Ok(self.station.put(Shelf::Hints, &key, &ender, Some(0)).await?.is_some()
            || self.station.get::<u64>(Shelf::Hints, &key).await?.is_some_and(|(_, first)| first == ender))
    }
}

fn still_playing() -> Failure {
    Failure::new(Code::CONFLICT, "the player's session has not ended")
}

pub(super) fn add_to(app: App) -> App {
    app.errand(&EVICT, evict)
        .on_login(async |Caller { player, hub, .. }| _ = hub.offer_refuge(&player))
        .on(async |Caller { player, hub, .. }, WantRefuge| hub.offer_refuge(&player))
        .limit(WantRefuge::ROUTE, Per::Player, Rate::per_second(1).with_burst(20))
}

async fn evict(hub: Hub, (id, replaces): (String, bool)) -> Result<(), Failure> {
    let Some(cluster) = hub.membership() else { return Ok(()) };
    let turn = cluster.tenure(&Whom::Player(id.clone()).name()).turn().await;
    if let Some(player) = hub.player(&id) {
        hub.may_replace(&player, replaces)?;
        player.kick(replaced());
        hub.vacate(&player, Left::Dropped);
    }
    // What its logout saves must be there for the next session.
    let ended = timeout(ASK_PATIENCE / 2, until(|| Arc::strong_count(&turn.tenure.sessions) == 1)).await;
    ended.map(|()| turn.cede()).map_err(|_| super::elsewhere())
}

impl Hub {
    /// A refugee takes the place only of a session that has moved and left its client behind.
    fn may_replace(&self, player: &Player, replaces: bool) -> Result<(), Failure> {
        let supersedes = !replaces && !player.is_gone() && player.0.is_awaited.load(Ordering::SeqCst);
        player.0.is_superseded.fetch_or(supersedes, Ordering::SeqCst);
        (replaces || supersedes || player.is_gone()).then_some(()).ok_or_else(still_playing)
    }

    /// Runs the [hooks](App::on_move) after which other nodes may serve these players.
    pub(crate) async fn pack_up(&self, players: &[Player]) -> Result<(), Failure> {
        let hooks = async {
            let mut all = Vec::new();
            for player in players {
                all.extend(self.0.app.on_move.iter().map(|hook| hook(Caller::new(self, player))));
            }
            join_all(all).await
        };
        let all = AssertUnwindSafe(hooks).catch_unwind();
        let late = |_| Failure::new(Code::UNAVAILABLE, "what this node has of the player is not stored yet");
        timeout(ASK_PATIENCE, all).await.map_err(late)?.map_err(panicked)?.into_iter().collect()
    }

    /// Lets an ended session's login go, once all clones of what this returns are dropped, and all of it is stored, or after ten minutes.
    pub(crate) fn release(&self, player: &Player, login: Login) -> mpsc::Sender<()> {
        let (hub, player, (guard, mut hooks)) = (self.clone(), player.clone(), mpsc::channel(1));
        self.spawn_chore(async move {
            let (cluster, _login, _) = (hub.membership().expect("it is a node"), login, hooks.recv().await);
            let store = async || {
                let keeps_refuge =
                    player.0.is_superseded.load(Ordering::SeqCst) || hub.refuse_if_closed().is_err();
                if !keeps_refuge {
                    cluster.end_session(player.0.session, 0).await?;
                }
                hub.pack_up(std::slice::from_ref(&player)).await
            };
            let end = Instant::now() + REFUGE_LIFETIME;
            while !cluster.lease.is_over() && store().await.is_err() && Instant::now() < end {
                sleep(5 * RETRY_AFTER).await;
            }
        });
        guard
    }

    pub(crate) async fn take_login(&self, cluster: &Membership, arrival: Arrival) -> Leave {
        let Arrival { id, claims, version, refuge, presence } = arrival;
        let admit = async || {
            let admits = |has_seat| self.admits(&Applicant { claims: claims.as_deref(), version, has_seat });
            if admits(false).is_ok() { Ok(()) } else { admits(self.seat_of(&id).await.is_some()) }
        };
        let ender = self.random() | 1;
        let attempt = async || {
            let turn = self.try_login(cluster, &id, refuge.is_none()).await?;
            match refuge {
                Some(session) if !cluster.end_session(session, ender).await? => {
                    Err(Failure::new(Code::FORBIDDEN, "the session has ended; log in anew"))
                }
                _ => Ok(turn),
            }
        };
        // One who has a token of their own must not end a session unless they may come in. A refugee's room is not back until their turn.
        if refuge.is_none() {
            admit().await?;
        }
        // Long enough for a node that has just failed to be expelled.
        let end = Instant::now() + refuge.map_or(3 * cluster.lease.length(), |_| REFUGEE_PATIENCE);
        let turn = loop {
            let why = match attempt().await {
                Ok(turn) => break turn,
                Err(why) => why,
            };
            let pause = match why.code {
                Code::DEADLINE | Code::UNAVAILABLE | ELSEWHERE if cluster.lease.check().is_ok() => {
                    Some(RETRY_AFTER)
                }
                Code::DEADLINE | Code::UNAVAILABLE | Code::CONFLICT => refuge.map(|_| ASK_PATIENCE),
                _ => None,
            };
            sleep(pause.unwrap_or_default()).await;
            if pause.is_none()
                || Instant::now() >= end
                || presence.strong_count() == 0
                || cluster.lease.is_over()
            {
                return Err(if why.code == ELSEWHERE { still_playing() } else { why });
            }
        };
        if refuge.is_some() {
            admit().await?;
        }
        Ok((turn, if claims.is_some() { self.seat_of(&id).await } else { None }))
    }

    async fn try_login(&self, cluster: &Membership, id: &str, replaces: bool) -> Result<Turn, Failure> {
        let name = Whom::Player(id.into()).name();
        let mut turn = cluster.tenure(&name).turn().await;
        self.player(id).map(|player| self.may_replace(&player, replaces)).transpose()?;
        while turn.claim.is_none() {
            *turn.claim = match cluster.lease.claim(&name).await? {
                Ok(claim) => Some(claim),
                Err(holder) => {
                    self.ask_node(
                        &holder.node,
                        Order::new(&EVICT, None, &(id.into(), replaces))?,
                        ASK_PATIENCE,
                    )
                    .await?;
                    cluster.lease.take_over(&name, holder.revision).await?
                }
            };
        }
        Ok(turn)
    }

    /// Gives all players new refuges whenever a quarter of the game nodes have come or gone, and the old ones may lead nowhere.
    pub(super) async fn keep_refuges_fresh(self) {
        let Some(cluster) = self.membership() else { return };
        let serving = || {
            BTreeSet::from_iter(
                self.nodes().iter().filter(|it| it.serves(Role::Game)).map(|it| it.id.clone()),
            )
        };
        let (mut changes, mut known) = (cluster.lease.changes(), serving());
        while changes.changed().await.is_ok() {
            let nodes = serving();
            if 4 * known.symmetric_difference(&nodes).count() >= nodes.len().max(1) {
                known = nodes;
                // Each takes a signature.
                for players in self.players().chunks(100) {
                    players.iter().for_each(|player| _ = self.offer_refuge(player));
                    sleep(Duration::from_millis(10)).await;
                }
            }
        }
    }

    fn offer_refuge(&self, player: &Player) -> Result<(), Failure> {
        if self.membership().is_none() || matches!(player.0.link, Link::Line(_)) {
            return Ok(());
        }
        let others = self.entrances(
            3,
            &Need { protocol: Some(player.version()), not: Some(self.node_id()), ..Need::default() },
        );
        // This node's own address may be that of its successor.
        let mut addresses = self.contact_at(&[others, vec![self.report().into()]].concat()).addresses;
        while addresses.join(",").len() > 1024 {
            addresses.pop();
        }
        let data = [
            REFUGE_MARK,
            &player.0.session.to_le_bytes(),
            player.claims().map_or(&[], |claims| &claims.data),
        ]
        .concat();
        let token = self
            .token(player.id(), &data, REFUGE_LIFETIME)
            .map_err(|error| Failure::new(Code::INTERNAL, error))?;
        player.push(&Refuge { addresses: addresses.join(","), token: token.to_secret_text() })
    }
}
