//! Sessions and rooms that change nodes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt, stream};
use serde::{Deserialize, Serialize};
use tickwire_client::protocol::RoomId;
use tickwire_client::{Code, Failure};
use tickwire_cluster::{Errand, Node, Shelf};
use tickwire_transport::Destination;
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::opening::{Access, Charter, Draft};
use super::{Handle, Letter, no_room};
use crate::cluster::{ELSEWHERE, Membership, Need, Tenure, Turn, elsewhere, name_for};
use crate::hub::replaced;
use crate::mailbox::Mail;
use crate::notes::Written;
use crate::player::{ToPlayer, gone};
use crate::router::panicked;
use crate::shard::{Link, Traveller};
use crate::{App, Hub, Notes, Player, Whom};

pub(super) const ADOPT: Errand<Transfer, ()> = Errand::new("adopt");
const HOOK_PATIENCE: Duration = Duration::from_secs(1);
/// A node that has passed a trial does not stop within this.
const TRIAL_HOLDS: Duration = Duration::from_secs(2);
const RETRY_AFTER: Duration = Duration::from_millis(10);
/// How often a room is asked to leave in one round, and how often it may plead its players' calls.
const TRIES: [usize; 2] = [40, 30];
const MOVES_AT_ONCE: u32 = 4;
const PARTY_LEN: usize = 8;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Saved {
    pub(super) charter: Charter,
    pub(super) state: Bytes,
    pub(super) notes: Written,
    pub(super) is_open: bool,
    pub(super) seats: Vec<Option<SavedSeat>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct SavedSeat {
    pub(super) player: String,
    /// How long it is still kept, if they are not in it.
    pub(super) left: Option<Duration>,
    pub(super) is_reserved: bool,
}

pub(crate) struct Trip {
    pub(crate) destination: Destination,
    pub(crate) waits_for_calls: bool,
}

/// Asks a room to save itself at the end of its turn, and perhaps to leave.
pub(crate) struct Saving {
    pub(crate) trip: Option<Trip>,
    pub(crate) reply: oneshot::Sender<Result<Parcel, Failure>>,
}

/// Sessions that have left. Each login's turn is held until the next node has it.
type Party = Vec<(Player, Turn, Traveller)>;

pub(crate) struct Parcel {
    pub(super) saved: Saved,
    pub(crate) room: Option<(Arc<Handle>, Arc<Tenure>)>,
    pub(crate) party: Party,
}

impl Parcel {
    pub(crate) const fn new(saved: Saved) -> Self {
        Self { saved, room: None, party: Vec::new() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Purpose {
    /// Nothing is kept. Clients that have been sent on cannot be called back, so this comes first.
    Trial,
    Move,
    Restart,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Transfer {
    pub(super) from: String,
    pub(super) purpose: Purpose,
    pub(super) room: Option<Saved>,
    pub(super) travellers: Vec<Traveller>,
}

pub(super) fn add_to(app: App) -> App {
    app.errand(&ADOPT, adopt)
}

async fn adopt(hub: Hub, Transfer { from, purpose, room, travellers }: Transfer) -> Result<(), Failure> {
    let (cluster, mut turns) = (hub.membership().ok_or_else(no_room)?, Vec::new());
    if purpose == Purpose::Trial {
        cluster.lease.check().and(hub.refuse_room(&hub.0.directory.lock()))?;
        *cluster.expects_until.lock() = hub.now() + TRIAL_HOLDS;
        return room.map_or(Ok(()), |saved| hub.plan(&saved.charter, Some(&saved.state)).map(drop));
    }
    hub.refuse_if_closed()?;
    for traveller in &travellers {
        turns.push((
            traveller.id.clone(),
            cluster.tenure(&Whom::Player(traveller.id.clone()).name()).turn().await,
        ));
    }
    let stage = match room {
        None => None,
        Some(saved) => match hub.take_over(cluster, &from, purpose, saved).await {
            // An earlier try has got through.
            Err(Failure { code: ELSEWHERE, .. }) => return Ok(()),
            stage => Some(stage?),
        },
    };
    hub.0.posts[0].send(Mail::Arrivals(
        travellers.into_iter().zip(turns.iter().map(|(_, turn)| turn.login())).collect(),
        stage,
    ));
    let (hub, from) = (&hub, &from);
    let inherit = |(id, mut turn): (String, Turn)| async move {
        if cluster.inherit(&mut turn, from).await.is_err() {
            hub.player(&id).iter().for_each(|player| player.kick(replaced()));
        }
    };
    join_all(Vec::from_iter(turns.into_iter().map(inherit))).await;
    Ok(())
}

impl Hub {
    async fn take_over(
        &self,
        cluster: &Membership,
        from: &str,
        purpose: Purpose,
        saved: Saved,
    ) -> Result<Box<super::Stage>, Failure> {
        let (charter, id) = (saved.charter.clone(), RoomId(saved.charter.id));
        let (mut turn, mut name) = (cluster.tenure(&Whom::Room(id.0).name()).turn().await, None);
        turn.claim.is_none().then_some(()).ok_or_else(elsewhere)?;
        cluster.inherit(&mut turn, from).await?;
        if let Access::Named(pool) = charter.access {
            cluster.inherit(name.insert(cluster.tenure(&name_for("name", pool)).turn().await), from).await?;
        } else if purpose == Purpose::Move
            && let Access::Public(pool) = charter.access
            && saved.is_open
            && saved.seats.iter().any(Option::is_none)
        {
            let (station, key) = (cluster.station.clone(), self.pool_key(pool));
            self.spawn(async move { _ = station.put(Shelf::Hints, &key, &station.id(), None).await });
        }
        if purpose == Purpose::Restart {
            // With the new count, before the game's code can bring this node down too. One that is too large has none.
            _ = cluster.write_checkpoint(&saved).await;
        }
        let planned = self.plan(&charter, Some(&saved.state));
        if purpose == Purpose::Restart && !planned.as_ref().is_ok_and(|(_, plan)| plan.checkpoint.is_some()) {
            _ = cluster.remove_checkpoint(id).await;
        }
        let (tenure, notes) =
            (name.as_ref().map(|name| name.tenure.clone()), Notes::from_written(saved.notes.clone()));
        let draft =
            Draft { charter, planned: planned?, turn: Some(turn), name: tenure, licence: None, notes };
        let mut directory = self.0.directory.lock();
        self.refuse_if_closed()?;
        let (mut stage, seats) = (self.list(&mut directory, draft), saved.seats.iter().flatten());
        directory.restore(&saved, self.now(), Duration::from_secs(self.settings().seat_seconds.into()));
        stage.interrupted = Some(
            seats
                .filter(|seat| purpose == Purpose::Restart && !seat.is_reserved)
                .map(|seat| seat.player.clone())
                .collect(),
        );
        self.count("rooms_adopted", if purpose == Purpose::Restart { "restart" } else { "move" }, 1);
        Ok(stage)
    }

    pub(super) async fn save(&self, room: RoomId, trip: Option<Trip>) -> Result<Parcel, Failure> {
        let (reply, answer) = oneshot::channel();
        self.0.directory.lock().handle(room)?.mailbox.insist(Letter::Save(Saving { trip, reply }.into()));
        answer.await.map_err(|_| no_room())?
    }

    /// No move may be stopped half way.
    async fn see_through<T: Send + 'static>(
        &self,
        task: impl Future<Output = Result<T, Failure>> + Send + 'static,
    ) -> Result<T, Failure> {
        let (reply, answer) = oneshot::channel();
        self.spawn_chore(task.map(|done| _ = reply.send(done)));
        answer.await.map_err(panicked)?
    }

    async fn transfer(
        &self,
        to: &Node,
        purpose: Purpose,
        room: Option<Saved>,
        party: Party,
    ) -> Result<(), Failure> {
        // For what has been put off since they were asked.
        _ = self.pack_up(&Vec::from_iter(party.iter().map(|(player, ..)| player.clone()))).await;
        let (mut turns, mut travellers) = (Vec::new(), Vec::new());
        for (player, turn, mut traveller) in party {
            traveller.notes = player.notes().written();
            turns.push(turn);
            travellers.push(traveller);
        }
        let adopted = self
            .errand(
                Whom::Node(to.id.clone()),
                &ADOPT,
                &Transfer { from: self.node_id().into(), purpose, room, travellers },
            )
            .await;
        // After a failure they are let go, so that these players can log in anew.
        turns.into_iter().for_each(|mut turn| if adopted.is_ok() { turn.cede() } else { *turn.claim = None });
        adopted
    }

    async fn move_party(self, players: Vec<Player>, to: Arc<Node>) -> Result<(), Failure> {
        let (destination, mut party) = (self.destination(&to)?, Party::new());
        for player in players {
            let Some(tenure) = ({ player.0.login.lock().as_ref().map(|login| login.tenure.clone()) }) else {
                continue;
            };
            let (turn, (reply, answer)) = (tenure.turn().await, oneshot::channel());
            player.0.mailbox.insist(ToPlayer::Depart((destination.clone(), reply).into()));
            party.extend(answer.await.ok().map(|traveller| (player, turn, traveller)));
        }
        match party.is_empty() {
            true => Ok(()),
            false => self.transfer(&to, Purpose::Move, None, party).await,
        }
    }

    /// Takes them out of their room first. The session may end up at another node than this, if it was on its way there.
    pub(super) async fn move_player(&self, player: &Player, to: &str) -> Result<(), Failure> {
        let to = self.membership().and_then(|cluster| cluster.lease.node(to)).ok_or_else(no_room)?;
        if matches!(player.0.link, Link::Line(_)) {
            return Err(Failure::new(
                Code::UNAVAILABLE,
                "the room is at another node, and a client of the plain door cannot move",
            ));
        }
        self.pack_up(std::slice::from_ref(player)).await?;
        let old = self.room_of(player).and_then(|room| self.0.directory.lock().handle(room).ok());
        self.leave(player);
        if let Some((room, (reply, answer))) = old.map(|room| (room, oneshot::channel::<()>())) {
            // What the room saves at their leaving goes before what the next one loads.
            room.mailbox.insist(Letter::Do(Box::new(|_, _| drop(reply))));
            _ = timeout(HOOK_PATIENCE, answer).await;
        }
        self.see_through(self.clone().move_party(vec![player.clone()], to)).await?;
        match player.0.moved_from.get() {
            None if !player.is_gone() => {
                Err(Failure::new(Code::CONFLICT, "the player has entered another room meanwhile"))
            }
            moved => moved.map(drop).ok_or_else(gone),
        }
    }

    /// Returns how many sessions have gone with it. It fails as `FORBIDDEN` if the room must stay.
    async fn move_room(self, room: RoomId, kind: String) -> Result<usize, Failure> {
        let own = self.report();
        let to = self.place(&Need { kind: Some(&kind), heir_to: Some(&own), ..Need::default() })?;
        let members = self.0.directory.lock().seating(room).ok_or_else(no_room)?.members;
        self.pack_up(&Vec::from_iter(members.iter().filter_map(|(id, _)| self.player(id)))).await?;
        match self.transfer(&to, Purpose::Trial, Some(self.save(room, None).await?.saved), Party::new()).await
        {
            Err(why @ Failure { code: Code::MALFORMED | Code::INTERNAL, .. }) => {
                return Err(Failure::new(Code::FORBIDDEN, why));
            }
            tried => tried?,
        }
        let mut tries = 0..TRIES[0];
        let Parcel { saved, room: claims, party } = loop {
            match self
                .save(
                    room,
                    Some(Trip {
                        destination: self.destination(&to)?,
                        waits_for_calls: tries.start < TRIES[1],
                    }),
                )
                .await
            {
                Err(Failure { code: Code::BUSY, .. }) if tries.next().is_some() => sleep(RETRY_AFTER).await,
                parcel => break parcel?,
            }
        };
        let count = party.len();
        match self.transfer(&to, Purpose::Move, Some(saved.clone()), party).await {
            Ok(()) => tracing::info!(room = room.0, to = to.id, "a room has moved"),
            Err(_) => self.restart_room(&own, saved).await,
        }
        for tenure in claims
            .iter()
            .flat_map(|(handle, tenure)| handle.name.iter().chain([tenure]))
            .cloned()
            .collect::<Vec<_>>()
        {
            *tenure.turn().await.claim = None;
        }
        Ok(count)
    }

    /// One round of a drain. `bound` are the rooms that are known to have to stay.
    pub(crate) async fn give_away(&self, bound: &mut BTreeSet<RoomId>) {
        // In a short outage it may have missed the start of its successor.
        if let Some(cluster) = self.membership().filter(|it| !self.gives_way() && it.lease.check().is_ok()) {
            _ = cluster.lease.take_census().await;
        }
        if !self.gives_way() {
            return;
        }
        // Each session costs its next node a handshake, of which it has only so many.
        let pace = |sessions: usize| {
            sleep(
                Duration::from_secs(1) * 2 * MOVES_AT_ONCE * sessions as u32
                    / self.settings().handshakes_per_second,
            )
        };
        let rooms = Vec::from_iter(
            self.0
                .directory
                .lock()
                .handles()
                .iter()
                .filter(|it| !bound.contains(&it.id))
                .map(|it| (it.id, it.kind.name.clone())),
        );
        let move_room = |(room, kind)| async move {
            let moved = self.see_through(self.clone().move_room(room, kind)).await;
            pace(*moved.as_ref().unwrap_or(&0)).await;
            let why = moved.err().filter(|why| why.code == Code::FORBIDDEN)?;
            tracing::info!(room = room.0, cause = why.text, "a room will finish here");
            Some(room)
        };
        bound.extend(
            stream::iter(rooms)
                .map(move_room)
                .buffer_unordered(MOVES_AT_ONCE as usize)
                .boxed()
                .collect::<Vec<_>>()
                .await
                .into_iter()
                .flatten(),
        );

        let mut idle = self.players();
        idle.retain(|player| matches!(player.0.link, Link::Peer(_)) && self.room_of(player).is_none());
        idle.sort_by_key(Player::version);
        let parties = Vec::from_iter(
            idle.chunk_by(|a, b| a.version() == b.version())
                .flat_map(|alike| alike.chunks(PARTY_LEN))
                .map(Vec::from),
        );
        let move_party = |party: Vec<Player>| async move {
            if let Ok(to) = self.place(&Need {
                protocol: Some(party[0].version()),
                not: Some(self.node_id()),
                ..Need::default()
            }) && self.pack_up(&party).await.is_ok()
                && self.transfer(&to, Purpose::Trial, None, Party::new()).await.is_ok()
            {
                _ = self.see_through(self.clone().move_party(party, to)).await;
                pace(PARTY_LEN).await;
            }
        };
        stream::iter(parties).for_each_concurrent(MOVES_AT_ONCE as usize, move_party).boxed().await;
    }
}
