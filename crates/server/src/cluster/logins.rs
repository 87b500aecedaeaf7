//! One session for each player among all nodes, and the way back in when theirs fails.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tickwire_client::protocol::{Left, Refuge, RoomId, WantRefuge};
use tickwire_client::{Code, Failure};
use tickwire_cluster::Errand;
use tickwire_transport::Claims;
use tickwire_wire::{Message, Version};
use tokio::time::{Instant, sleep, timeout};

use super::{ELSEWHERE, Membership, Need, Order, Tenure, Turn, Whom};
use crate::drain::until;
use crate::hub::replaced;
use crate::shard::Link;
use crate::{App, Applicant, Caller, Hub, Per, Player, Rate};

/// A player, and whether a live session of theirs is to be ended.
const EVICT: Errand<(String, bool), ()> = Errand::new("evict");
const ASK_PATIENCE: Duration = Duration::from_secs(1);
const RETRY_AFTER: Duration = Duration::from_millis(100);
/// A refuge's data begins with this, and goes on with that of the session's own token.
const REFUGE_MARK: &[u8] = b"\0refuge";
const REFUGE_LIFETIME: Duration = Duration::from_mins(10);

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
    pub(crate) is_refugee: bool,
}

/// The gate holds the turn until the session is listed.
pub(crate) type Leave = Result<(Turn, Option<RoomId>), Failure>;

/// Makes a refuge's claims those that it stands for, and says whether it was one.
pub(crate) fn unmark_refuge(claims: &mut Claims) -> bool {
    claims.data.strip_prefix(REFUGE_MARK).map(Vec::from).map(|data| claims.data = data).is_some()
}

fn still_playing() -> Failure {
    Failure::new(Code::CONFLICT, "the player's session has not ended")
}

pub(super) fn add_to(app: App) -> App {
    app.errand(&EVICT, evict)
        .on_login(async |Caller { player, hub, .. }| _ = hub.offer_refuge(&player))
        .on(async |Caller { player, hub, .. }, WantRefuge| hub.offer_refuge(&player))
        .limit(WantRefuge::ROUTE, Per::Player, Rate::per_second(2).with_burst(20))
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
        (replaces || player.is_gone() || player.0.is_awaited.load(Ordering::SeqCst))
            .then_some(())
            .ok_or_else(still_playing)
    }

    pub(crate) async fn take_login(&self, cluster: &Membership, arrival: Arrival) -> Leave {
        let Arrival { id, claims, version, is_refugee } = arrival;
        let admits = |has_seat| self.admits(&Applicant { claims: claims.as_deref(), version, has_seat });
        if admits(false).is_err() {
            admits(self.seat_of(&id).await.is_some())?;
        }
        // Long enough for a node that has just failed to be expelled.
        let end = Instant::now() + 3 * cluster.lease.length();
        let turn = loop {
            match self.try_login(cluster, &id, !is_refugee).await {
                Err(Failure { code: Code::DEADLINE | Code::UNAVAILABLE | ELSEWHERE, .. })
                    if Instant::now() < end && cluster.lease.check().is_ok() =>
                {
                    sleep(RETRY_AFTER).await
                }
                Err(Failure { code: ELSEWHERE, .. }) => return Err(still_playing()),
                turn => break turn?,
            }
        };
        let has_past = claims.is_some() && !is_refugee;
        Ok((turn, if has_past { self.seat_of(&id).await } else { None }))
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
        let data = [REFUGE_MARK, player.claims().map_or(&[], |claims| &claims.data)].concat();
        let token = self
            .token(player.id(), &data, REFUGE_LIFETIME)
            .map_err(|error| Failure::new(Code::INTERNAL, error))?;
        player.push(&Refuge { addresses: addresses.join(","), token: token.to_secret_text() })
    }
}
