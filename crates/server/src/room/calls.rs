//! Finding and steering rooms at any node: for the game's own handlers, and as the calls that every server answers.

use serde::{Deserialize, Serialize};
use tickwire_client::protocol::{
    Create, Join, Leave, Left, List, PAGE_LEN, Ping, Reserve, RoomId, RoomInfo, Rooms,
};
use tickwire_client::{Code, Failure};
use tickwire_cluster::{Errand, Wired};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::opening::{OPEN, PATIENCE, open_once};
use super::{Letter, downcast, no_room};
use crate::cluster::{Deed, Need};
use crate::mailbox::Undelivered;
use crate::shard::Link;
use crate::{App, Caller, Context, Hub, Notes, Per, Player, Rate, Room, Scope, Seating, Whom};

const WISH: Errand<(u64, Wish), ()> = Errand::new("wish of a room");
const SEATING: Errand<u64, SeatingParts> = Errand::new("seating");
/// The public ones of a kind, or else all, after an id.
const LIST: Errand<(Option<String>, Option<u64>), Wired<Rooms>> = Errand::new("list rooms");

type SeatingParts = (Wired<RoomInfo>, bool, Vec<(u8, Option<String>)>, Vec<(String, Option<u16>)>);

#[derive(Serialize, Deserialize)]
enum Wish {
    Reserve(String, Option<u8>),
    GiveUp(String),
    Close,
}

async fn grant(hub: Hub, (room, wish): (u64, Wish)) -> Result<(), Failure> {
    let (room, mut directory) = (RoomId(room), hub.0.directory.lock());
    match wish {
        Wish::Reserve(player, team) => {
            directory.reserve(room, &player, hub.now() + PATIENCE, None, team)?;
            hub.hint_at_seat(&player, room);
        }
        Wish::GiveUp(player) => directory.give_up_held(&player),
        Wish::Close => directory.handle(room)?.mailbox.insist(Letter::Close),
    }
    Ok(())
}

pub(crate) fn add_calls(app: App) -> App {
    let app = app
        .errand(&OPEN, open_once)
        .errand(&WISH, grant)
        .errand(&SEATING, async |hub: Hub, room| {
            let Seating { room, is_open, seats, members } =
                hub.0.directory.lock().seating(RoomId(room)).ok_or_else(no_room)?;
            Ok((Wired(room), is_open, seats, members))
        })
        .errand(&LIST, async |hub: Hub, (kind, after)| {
            let (directory, after) = (hub.0.directory.lock(), after.map(RoomId));
            Ok(Wired(Rooms(
                kind.map_or_else(|| directory.all_after(after), |kind| directory.list(&kind, after)),
            )))
        });
    super::moving::add_to(super::booking::add_to(app))
        .call(async |_, Ping| Ok(()))
        .call(async |Caller { player, hub, .. }, Create { recipe, is_private }| {
            hub.count_opening(&player)?;
            let (need, here) = (
                Need { protocol: Some(player.version()), ..Need::default() },
                matches!(player.0.link, Link::Line(_)).then(|| hub.node_id()),
            );
            Ok(hub.place_room(&recipe, is_private, &need, here).await?)
        })
        .call(async |Caller { player, hub, .. }, join: Join| Ok(hub.join(&player, &join).await?))
        .call(async |caller: Caller, List { kind, after }| Ok(Rooms(caller.hub.rooms(&kind, after).await?)))
        .call(async |Caller { player, hub, .. }, reserve: Reserve| {
            let mut directory = hub.0.directory.lock();
            let place = directory.place_of(&player)?;
            match directory.has_seat(place) {
                true => Ok(directory.reserve(
                    place.0,
                    &reserve.player,
                    hub.now() + PATIENCE,
                    Some(place.1),
                    None,
                )?),
                false => Err(Failure::new(Code::FORBIDDEN, "a spectator cannot reserve a seat").into()),
            }
        })
        .call(async |Caller { player, hub, .. }, Leave| {
            let was_here = hub.seat_here(player.id()).is_some();
            hub.leave(&player);
            if !was_here && let Some(room) = hub.seat_of(player.id()).await {
                hub.wish(room, Wish::GiveUp(player.id().into())).await?;
            }
            Ok(())
        })
        .call_in_room(crate::kinds::Relayed::report)
        .limit(Scope::Submodule(0, 1), Per::Player, Rate::per_second(10).with_burst(40))
}

impl Hub {
    async fn wish(&self, room: RoomId, wish: Wish) -> Result<(), Failure> {
        self.errand(Whom::Room(room.0), &WISH, &(room.0, wish)).await
    }

    async fn page(&self, kind: Option<&str>, after: Option<RoomId>) -> Result<Vec<RoomInfo>, Failure> {
        let pages = self.errand_everywhere(&LIST, &(kind.map(Into::into), after.map(|room| room.0))).await?;
        let mut rooms = Vec::from_iter(pages.into_iter().flat_map(|(_, Wired(Rooms(page)))| page));
        rooms.sort_by_key(|room| room.id);
        rooms.dedup_by_key(|room| room.id);
        rooms.truncate(PAGE_LEN);
        Ok(rooms)
    }

    /// Up to 100 public rooms of a kind, in order of id.
    pub async fn rooms(&self, kind: &str, after: Option<RoomId>) -> Result<Vec<RoomInfo>, Failure> {
        self.page(Some(kind), after).await
    }

    /// Up to 100 rooms of any kind, private ones too, in order of id.
    pub async fn all_rooms(&self, after: Option<RoomId>) -> Result<Vec<RoomInfo>, Failure> {
        self.page(None, after).await
    }

    /// The room that a player is in.
    pub fn room_of(&self, player: &Player) -> Option<RoomId> {
        self.0.directory.lock().place_of(player).ok().map(|(room, _)| room)
    }

    /// The [notes](Context::notes) of a room at this node.
    pub fn room_notes(&self, room: RoomId) -> Result<Notes, Failure> {
        self.0.directory.lock().handle(room).map(|handle| handle.notes.clone())
    }

    /// Keeps a seat for 30 s, for a player who need not be logged in yet.
    pub async fn reserve(&self, room: RoomId, player: &str) -> Result<(), Failure> {
        self.wish(room, Wish::Reserve(player.into(), None)).await
    }

    /// The same on one team.
    pub async fn reserve_on_team(&self, room: RoomId, team: u8, player: &str) -> Result<(), Failure> {
        self.wish(room, Wish::Reserve(player.into(), Some(team))).await
    }

    /// Who is where in a room. It fails as `NOT_FOUND` once that has closed.
    pub async fn seating(&self, room: RoomId) -> Result<Seating, Failure> {
        if let Some(here) = { self.0.directory.lock().seating(room) } {
            return Ok(here);
        }
        let (Wired(room), is_open, seats, members) =
            self.errand(Whom::Room(room.0), &SEATING, &room.0).await?;
        Ok(Seating { room, is_open, seats, members })
    }

    /// Closes a room at its next turn.
    pub async fn close_room(&self, room: RoomId) -> Result<(), Failure> {
        self.wish(room, Wish::Close).await
    }

    /// Takes a player out of their room, and frees any seat that is held for them at their node.
    pub fn leave(&self, player: &Player) {
        if !player.forward(|| Deed::LeaveRoom) {
            let mut directory = self.0.directory.lock();
            directory.leave(player, None, Left::Asked, None);
            directory.give_up_held(player.id());
        }
    }

    /// Runs something in a room's next turn, and gives its result after what the room has sent. It fails if the room is no `T`, or is at
    /// another node: call it from an [errand](Whom::Room) there.
    pub async fn ask<T: Room, U: Send + 'static>(
        &self,
        room: RoomId,
        act: impl FnOnce(&mut T, &mut Context) -> U + Send + 'static,
    ) -> Result<U, Failure> {
        let (handle, (reply, answer)) = (self.0.directory.lock().handle(room)?, oneshot::channel());
        let letter = Letter::Do(Box::new(|room, context| {
            let result = downcast(room).map(|room| act(room, context));
            context.then(|_| _ = reply.send(result));
        }));
        if handle.mailbox.offer(letter, 1024, true) == Err(Undelivered::Full) {
            return Err(Failure::new(Code::BUSY, "the room's mailbox is full"));
        }
        let late = |_| Failure::new(Code::DEADLINE, "the room did not answer in time");
        let result =
            timeout(self.settings().deadline(), answer).await.map_err(late)?.map_err(|_| no_room())?;
        result.ok_or_else(|| {
            Failure::new(
                Code::NOT_FOUND,
                format!("a room of the kind {:?} does not do that", handle.kind.name),
            )
        })
    }
}
