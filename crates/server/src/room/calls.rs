//! Making, finding and joining rooms: for the game's own handlers, and as the calls that every server answers.

use std::sync::Arc;
use std::time::Duration;

use ring::digest::{SHA256, digest};
use tickwire_client::protocol::{
    Create, Join, Leave, Left, List, Ping, Recipe, Reserve, RoomId, RoomInfo, Rooms, Target,
};
use tickwire_client::{Code, Failure};
use tickwire_wire::{Append, Time, Wire};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::directory::{Entry, Pool, no_room};
use super::{Directory, Handle, Kind, Letter, Stage, downcast};
use crate::dialect::malformed;
use crate::mailbox::{Mail, Mailbox, Owner, Undelivered};
use crate::{App, Caller, Context, Hub, Per, Plan, Player, Rate, Room, Scope, Seating, Setup};

/// How long a reserved seat, and a room that nobody has joined, wait.
const PATIENCE: Duration = Duration::from_secs(30);
const OPENING_RATE: Rate = Rate::per_second(1).with_burst(10);
const MAX_SEATS: usize = 16_383;
/// None is easily taken for another.
const CODE_LETTERS: &[u8; 32] = b"23456789ABCDEFGHJKLMNPQRSTUVWXYZ";
/// Shards whose loads differ by less than this count as equally busy.
const LOAD_STEP: f64 = 0.1;

pub(crate) fn add_calls(app: App) -> App {
    app.call(async |_, Ping| Ok(()))
        .call(async |caller: Caller, Create { recipe, is_private }| {
            caller.hub.count_opening(&caller.player)?;
            Ok(caller.hub.create_room(&recipe, is_private)?)
        })
        .call(async |Caller { player, hub, .. }, join: Join| Ok(hub.join(&player, &join).await?))
        .call(async |caller: Caller, List { kind, after }| Ok(Rooms(caller.hub.rooms(&kind, after))))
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
            hub.leave(&player);
            Ok(())
        })
        .call_in_room(crate::kinds::Relayed::report)
        .limit(Scope::Submodule(0, 1), Per::Player, Rate::per_second(10).with_burst(40))
}

impl Hub {
    /// Makes a room. It closes if nobody has come within 30 s, unless it [stays open](Plan::stays_open).
    pub fn create_room(&self, recipe: &Recipe, is_private: bool) -> Result<RoomInfo, Failure> {
        let (pool, mut planned) = (self.pool(recipe), Some(self.plan(recipe)?));
        self.open(&mut self.0.directory.lock(), (recipe, pool), &mut planned, is_private)
    }

    /// Rooms of one pool will do for the same players.
    fn pool(&self, Recipe { kind, label, setup }: &Recipe) -> Pool {
        let essence = self.0.app.kinds.get(kind).and_then(|kind| (kind.essence)(setup));
        let mut bytes = Vec::new();
        [kind.as_bytes(), label.as_bytes(), essence.as_ref().unwrap_or(setup)]
            .iter()
            .for_each(|part| bytes.blob(part));
        *digest(&SHA256, &bytes).as_ref().first_chunk().expect("it has 32 bytes")
    }

    /// It runs the game's code, so no lock may be held.
    fn plan(&self, recipe: &Recipe) -> Result<(Arc<Kind>, Plan), Failure> {
        recipe.to_bytes()?;
        let kinds = &self.0.app.kinds;
        let unknown = || format!("there is no kind of room {:?}; there are {:?}", recipe.kind, kinds.keys());
        let kind = kinds.get(&recipe.kind).ok_or_else(|| Failure::new(Code::NOT_FOUND, unknown()))?;
        self.refuse_room(&self.0.directory.lock())?;
        let plan = (kind.plan)(&Setup {
            label: &recipe.label,
            bytes: &recipe.setup,
            seed: self.random(),
            hub: self,
        })?;
        match plan.teams.len() {
            1..=MAX_SEATS => Ok((kind.clone(), plan)),
            _ => Err(malformed("a room has 1 to 16,383 seats")),
        }
    }

    fn count_opening(&self, player: &Player) -> Result<(), Failure> {
        match player.0.openings.lock().take(self.now(), OPENING_RATE, 1) {
            true => Ok(()),
            false => {
                Err(Failure::new(Code::RATE_LIMITED, "this player makes rooms too often; try again later"))
            }
        }
    }

    fn refuse_room(&self, directory: &Directory) -> Result<(), Failure> {
        self.refuse_if_draining()?;
        if directory.len() >= self.settings().max_rooms as usize {
            return Err(Failure::new(Code::FULL, "the server has all the rooms that it takes"));
        }
        // Players who were let in while idle must not bring the others' matches down.
        match self.load().busy < (1.0 + self.settings().max_load()) / 2.0 {
            true => Ok(()),
            false => {
                Err(Failure::new(Code::BUSY, "the server has no time for another room; try again later"))
            }
        }
    }

    /// A plan that is refused is left to the caller, to drop once the lock is free.
    fn open(
        &self,
        directory: &mut Directory,
        (recipe, pool): (&Recipe, Pool),
        planned: &mut Option<(Arc<Kind>, Plan)>,
        is_private: bool,
    ) -> Result<RoomInfo, Failure> {
        self.refuse_room(directory)?;
        let (kind, plan) = planned.take().expect("it has been planned");
        let (id, code) = loop {
            let (code, id) = (self.random_code(6), RoomId(self.random() >> 11));
            if directory.handle(id).is_err() && directory.by_code(&code).is_err() {
                break (id, code);
            }
        };
        // Load shows late, so among shards that seem equal, seats decide.
        let loads = Vec::from_iter(self.0.gauges.iter().map(|gauge| gauge.lock().load.busy));
        let least = loads.iter().copied().fold(f64::INFINITY, f64::min);
        let idlest = (0..loads.len()).rev().filter(|shard| loads[*shard] <= least + LOAD_STEP);
        let shard = idlest.min_by_key(|shard| directory.seats_by_shard[*shard]).unwrap_or(0) as u16;

        let mailbox = Mailbox::new(Owner::Room(id), &self.0.posts, shard);
        let handle = Arc::new(Handle {
            id,
            kind,
            shard,
            batches_play: plan.batches_play && plan.rate.is_some(),
            mailbox,
        });
        let mut entry =
            Entry::new(handle.clone(), code, recipe.label.clone(), plan.teams.clone(), plan.spectators);
        entry.pool = (!is_private).then_some(pool);
        entry.kept_until = Some(if plan.stays_open { Time::NEVER } else { self.now() + PATIENCE });
        self.0.posts[usize::from(shard)].send(Mail::Stage(Stage::new(self, handle, plan).into()));
        Ok(directory.insert(entry))
    }

    /// Up to 100 public rooms of a kind, in order of id.
    pub fn rooms(&self, kind: &str, after: Option<RoomId>) -> Vec<RoomInfo> {
        self.0.directory.lock().list(kind, after)
    }

    /// The room that a player is in.
    pub fn room_of(&self, player: &Player) -> Option<RoomId> {
        self.0.directory.lock().place_of(player).ok().map(|(room, _)| room)
    }

    /// Keeps a seat for 30 s, for a player who need not be logged in yet.
    pub fn reserve(&self, room: RoomId, player: &str) -> Result<(), Failure> {
        self.0.directory.lock().reserve(room, player, self.now() + PATIENCE, None, None)
    }

    /// The same on one team.
    pub fn reserve_on_team(&self, room: RoomId, team: u8, player: &str) -> Result<(), Failure> {
        self.0.directory.lock().reserve(room, player, self.now() + PATIENCE, None, Some(team))
    }

    /// Who is where in a room, while it is open.
    pub fn seating(&self, room: RoomId) -> Option<Seating> {
        self.0.directory.lock().seating(room)
    }

    /// Up to 100 rooms of any kind, private ones too, in order of id.
    pub fn all_rooms(&self, after: Option<RoomId>) -> Vec<RoomInfo> {
        self.0.directory.lock().all_after(after)
    }

    /// Closes a room at its next turn.
    pub fn close_room(&self, room: RoomId) -> Result<(), Failure> {
        self.0.directory.lock().handle(room).map(|handle| handle.mailbox.insist(Letter::Close))
    }

    /// Up to eight letters and digits that are hard to mistake, at random.
    pub fn random_code(&self, len: usize) -> String {
        self.random()
            .to_le_bytes()
            .iter()
            .take(len)
            .map(|byte| char::from(CODE_LETTERS[usize::from(byte % 32)]))
            .collect()
    }

    /// Puts a player into a room, as their own [`Join`] would. It fails if the room closes before it has them.
    pub async fn join(&self, player: &Player, join: &Join) -> Result<RoomInfo, Failure> {
        self.seat(player, join)?.await.map_err(|_| no_room())
    }

    fn seat(
        &self,
        player: &Player,
        Join { room, watches }: &Join,
    ) -> Result<oneshot::Receiver<RoomInfo>, Failure> {
        let (pool, mut planned) =
            (if let Target::Any(recipe) = room { self.pool(recipe) } else { Pool::default() }, None);
        loop {
            let mut directory = self.0.directory.lock();
            let id = match room {
                Target::Id(id) => *id,
                Target::Code(code) => directory.by_code(code)?,
                Target::Any(recipe) => {
                    // A drain would never end if its matches were filled up again.
                    self.refuse_if_draining()?;
                    match (directory.fullest(pool, (!watches).into()), &planned) {
                        (Some(id), _) => id,
                        (None, _) if *watches => return Err(no_room()),
                        (None, Some(_)) => self.open(&mut directory, (recipe, pool), &mut planned, false)?.id,
                        (None, None) => {
                            drop(directory);
                            self.count_opening(player)?;
                            planned = Some(self.plan(recipe)?);
                            continue;
                        }
                    }
                }
            };
            return directory.join(id, player, *watches);
        }
    }

    /// Takes a player out of their room, and frees any seat that is held for them.
    pub fn leave(&self, player: &Player) {
        let mut directory = self.0.directory.lock();
        directory.leave(player, None, Left::Asked, None);
        directory.give_up_held(player.id());
    }

    /// Runs something in a room's next turn, and gives its result after what the room has sent. It fails if the room is no `T`.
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
