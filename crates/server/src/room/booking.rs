//! A join: a seat is booked at the room's node, the session goes there if it is not, and then it takes the seat.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwire_client::protocol::{Join, Recipe, RoomId, RoomInfo, Target};
use tickwire_client::{Code, Failure};
use tickwire_cluster::{Errand, Shelf, Wired, decode};
use tickwire_wire::Version;

use super::opening::{Access, Draft, Pool, hash, id_with};
use super::{Directory, no_room};
use crate::cluster::{ELSEWHERE, Membership, Need, Order, elsewhere, name_for, speaks};
use crate::player::gone;
use crate::shard::Link;
use crate::{App, Hub, Player, Rate, Whom};

const BOOK: Errand<Booking, Booked> = Errand::new("book");
/// A player, their session, and what they have asked of the node that it has left.
const JOIN: Errand<(String, u64, Wired<Join>), Wired<RoomInfo>> = Errand::new("join");
/// A booked seat waits for a session to change nodes, and not for its client.
const PATIENCE: Duration = Duration::from_secs(5);
const OPENING_RATE: Rate = Rate::per_second(1).with_burst(10);
/// How often the node that opens a pool's rooms may change during one join.
const MAX_TURNS: usize = 64;

#[derive(Clone, Serialize, Deserialize)]
struct Booking {
    player: String,
    version: Version,
    join: Wired<Join>,
    is_within_rate: bool,
    /// The revision of the hint that has led here, which is good for one new room.
    licence: Option<u64>,
}

#[derive(Serialize, Deserialize)]
struct Booked {
    node: String,
    room: u64,
    is_new: bool,
}

fn too_many_openings() -> Failure {
    Failure::new(Code::RATE_LIMITED, "this player makes rooms too often; try again later")
}

fn name_of(Recipe { kind, label, .. }: &Recipe) -> Pool {
    hash(&[kind.as_bytes(), label.as_bytes()])
}

pub(super) fn add_to(app: App) -> App {
    app.errand(&BOOK, async |hub: Hub, booking| hub.book_here(&booking).await).errand(
        &JOIN,
        async |hub: Hub, (id, session, Wired(join))| {
            hub.join(&hub.session(&id, Some(session))?, &join).await.map(Wired)
        },
    )
}

impl Hub {
    /// Puts a player into a room, as their own [`Join`] would. It fails if the room closes before it has them.
    pub async fn join(&self, player: &Player, join: &Join) -> Result<RoomInfo, Failure> {
        let mut join = join.clone();
        if player.0.moved_from.get().is_none() {
            let Booked { node, room, is_new } = self.book(player, &join).await?;
            is_new.then(|| self.count_opening(player));
            join.room = Target::Id(RoomId(room));
            if node != self.node_id() {
                self.move_player(player, &node).await?;
            }
        }
        let (None, Target::Id(room)) = (player.0.moved_from.get(), &join.room) else {
            let question = (player.id().into(), player.0.session, Wired(join));
            return self
                .errand(Whom::Player(player.id().into()), &JOIN, &question)
                .await
                .map(|Wired(info)| info);
        };
        let seated = self.0.directory.lock().join(*room, player, join.watches)?;
        (player.claims().is_some() && !join.watches).then(|| self.hint_at_seat(player.id(), *room));
        seated.await.map_err(|_| no_room())
    }

    pub(super) fn count_opening(&self, player: &Player) -> Result<(), Failure> {
        player.0.openings.lock().take(self.now(), OPENING_RATE, 1).then_some(()).ok_or_else(too_many_openings)
    }

    async fn book(&self, player: &Player, join: &Join) -> Result<Booked, Failure> {
        let is_within_rate = { *player.0.openings.lock() }.take(self.now(), OPENING_RATE, 1);
        let booking = Booking {
            player: player.id().into(),
            version: player.version(),
            join: Wired(join.clone()),
            is_within_rate,
            licence: None,
        };
        let can_move = matches!(player.0.link, Link::Peer(_));
        let (name, volunteer) = match (&join.room, self.membership().filter(|_| can_move)) {
            _ if player.is_gone() => return Err(gone()),
            (Target::Any(recipe), Some(cluster)) => return self.book_any(cluster, recipe, booking).await,
            (Target::Any(_), None) => return self.book_here(&booking).await,
            (Target::Id(id), _) => return self.errand(Whom::Room(id.0), &BOOK, &booking).await,
            (Target::Code(code), _) => {
                return self.errand(Whom::Room(id_with(code).ok_or_else(no_room)?), &BOOK, &booking).await;
            }
            (Target::Named(recipe), cluster) => {
                (name_for("name", name_of(recipe)), cluster.and(Some(recipe)))
            }
        };
        let place = || match volunteer {
            Some(recipe) => Ok(self
                .place(&Need {
                    kind: Some(&recipe.kind),
                    protocol: Some(booking.version),
                    ..Need::default()
                })?
                .id
                .clone()),
            None => Ok(self.node_id().into()),
        };
        decode(&self.ask_holder(&name, Order::new(&BOOK, None, &booking)?, self.patience(), place).await?)
    }

    /// A hint names the node that fills a pool's rooms, so that players of all nodes meet. Whoever finds it full names the next.
    async fn book_any(
        &self,
        cluster: &Membership,
        recipe: &Recipe,
        mut booking: Booking,
    ) -> Result<Booked, Failure> {
        // No room is opened by this licence.
        booking.licence = Some(0);
        if let Ok(booked) = self.book_here(&booking).await {
            return Ok(booked);
        }
        let (key, version) = (self.pool_key(self.pool(recipe)), booking.version);
        let (_turn, need) = (
            cluster.tenure(&key).turn().await,
            Need { kind: Some(&recipe.kind), protocol: Some(version), ..Need::default() },
        );
        let (mut refusals, mut hint) = (0..2, cluster.station.get::<String>(Shelf::Hints, &key).await?);
        for _ in 0..MAX_TURNS {
            let revision = hint.as_ref().map_or(0, |(revision, _)| *revision);
            let node = hint.and_then(|(_, node)| cluster.lease.node(&node));
            if let Some(node) = node.filter(|node| !node.is_draining && speaks(node, version)) {
                booking.licence = Some(revision);
                match self.ask_node(&node.id, Order::new(&BOOK, None, &booking)?, self.patience() / 4).await {
                    Ok(booked) => return decode(&booked),
                    Err(Failure { code: ELSEWHERE, .. }) => {}
                    Err(Failure {
                        code: Code::DEADLINE | Code::BUSY | Code::FULL | Code::DRAINING, ..
                    }) if refusals.next().is_some() => {}
                    Err(why) => return Err(why),
                }
            } else if booking.join.0.watches {
                return Err(no_room());
            }
            booking.is_within_rate.then_some(()).ok_or_else(too_many_openings)?;
            let next = self.place(&need)?.id.clone();
            hint = match cluster.station.put(Shelf::Hints, &key, &next, Some(revision)).await? {
                Some(revision) => Some((revision, next)),
                None => cluster.station.get(Shelf::Hints, &key).await?,
            };
        }
        Err(Failure::new(Code::BUSY, "too many are looking for such a room; try again"))
    }

    pub(super) fn pool_key(&self, pool: Pool) -> String {
        name_for("pool", [&pool, self.settings().region.as_bytes()].concat())
    }

    async fn book_here(
        &self,
        Booking { player, version, join: Wired(Join { room, watches }), is_within_rate, licence }: &Booking,
    ) -> Result<Booked, Failure> {
        if !self.0.app.protocol.versions().contains(version) {
            return Err(Failure::new(Code::VERSION, "the room's node does not speak this player's version"));
        }
        let until = self.now() + PATIENCE;
        let book = |directory: &mut Directory, room: RoomId, is_new| {
            if *watches {
                directory.handle(room).map(drop)
            } else {
                directory.reserve(room, player, until, None, None)
            }?;
            Ok(Booked { node: self.node_id().into(), room: room.0, is_new })
        };
        let draft = async |recipe, access| {
            is_within_rate.then_some(()).ok_or_else(too_many_openings)?;
            self.draft(self.charter(recipe, access)?).await
        };
        match room {
            Target::Id(id) => book(&mut self.0.directory.lock(), *id, false),
            Target::Code(code) => {
                let mut directory = self.0.directory.lock();
                directory.by_code(code).and_then(|id| book(&mut directory, id, false))
            }
            Target::Any(recipe) => {
                // A drain would never end if its matches were filled up again.
                let pool = self.refuse_if_draining().map(|()| self.pool(recipe))?;
                let find = |directory: &Directory| match directory.fullest(pool, (!watches).into()) {
                    None if *watches => Err(no_room()),
                    None if licence
                        .is_some_and(|licence| licence == 0 || directory.licences.contains(&licence)) =>
                    {
                        Err(elsewhere())
                    }
                    found => Ok(found),
                };
                self.in_room(
                    find,
                    async { Ok(Draft { licence: *licence, ..draft(recipe, Access::Public(pool)).await? }) },
                    book,
                )
                .await
            }
            Target::Named(recipe) => {
                let (name, mut turn) = (name_of(recipe), None);
                if let Some(cluster) = self.membership() {
                    turn = Some(cluster.hold(&name_for("name", name)).await?);
                }
                let find = |directory: &Directory| match directory.by_name(name)? {
                    None if *watches => Err(no_room()),
                    None if self.gives_way() => Err(elsewhere()),
                    found => Ok(found),
                };
                let tenure = turn.as_ref().map(|turn| turn.tenure.clone());
                self.in_room(
                    find,
                    async { Ok(Draft { name: tenure, ..draft(recipe, Access::Named(name)).await? }) },
                    book,
                )
                .await
            }
        }
    }
}
