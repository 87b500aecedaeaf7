//! Making a room, here or at the node that is best for it.

use std::sync::Arc;
use std::time::Duration;

use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use tickwire_client::protocol::{Recipe, RoomId, RoomInfo};
use tickwire_client::{Code, Failure};
use tickwire_cluster::{Errand, Wired, decode};
use tickwire_wire::{Append, Time, Version, Wire};

use super::directory::Entry;
use super::{Directory, Handle, Kind, Stage};
use crate::cluster::{ELSEWHERE, Need, Order, Tenure, Turn};
use crate::dialect::malformed;
use crate::mailbox::{Mailbox, Owner};
use crate::{Hub, Notes, Plan, Setup, Whom};

/// How long a reserved seat, and a room that nobody has joined, wait.
pub(super) const PATIENCE: Duration = Duration::from_secs(30);
pub(super) const OPEN: Errand<Charter, Wired<RoomInfo>> = Errand::new("open room");
/// How long one node has to make a room, and how many are asked.
const OPEN_PATIENCE: Duration = Duration::from_secs(2);
const OPEN_TRIES: usize = 4;
const MAX_SEATS: usize = 16_383;
/// None is easily taken for another.
const CODE_LETTERS: &[u8; 32] = b"23456789ABCDEFGHJKLMNPQRSTUVWXYZ";
const CODE_LEN: usize = 6;
/// Shards whose loads differ by less than this count as equally busy.
const LOAD_STEP: f64 = 0.1;

/// A hash of a recipe.
pub(super) type Pool = [u8; 16];

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Access {
    Public(Pool),
    Private,
    Named(Pool),
}

/// What a room is, at whichever node.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Charter {
    pub(super) id: u64,
    pub(super) recipe: Wired<Recipe>,
    seed: u64,
    pub(super) access: Access,
    /// How often it has been started again from a checkpoint.
    pub(super) resets: u8,
}

/// A room that is not listed yet. It has the game's values, so it must not be dropped under a lock.
pub(super) struct Draft {
    pub(super) charter: Charter,
    pub(super) planned: (Arc<Kind>, Plan),
    pub(super) turn: Option<Turn>,
    pub(super) name: Option<Arc<Tenure>>,
    pub(super) licence: Option<u64>,
    pub(super) notes: Notes,
}

fn letters(bits: u64, len: usize) -> String {
    (0..len.min(12)).map(|place| char::from(CODE_LETTERS[(bits >> (5 * place)) as usize % 32])).collect()
}

/// A code is a part of its room's id, so one claim serves both.
pub(crate) fn code_of(room: RoomId) -> String {
    letters(room.0, CODE_LEN)
}

/// An id that has this code.
pub(super) fn id_with(code: &str) -> Option<u64> {
    let code = Some(code.trim().to_ascii_uppercase()).filter(|code| code.len() == CODE_LEN)?;
    code.bytes()
        .rev()
        .try_fold(0, |id, letter| Some(id << 5 | CODE_LETTERS.iter().position(|own| *own == letter)? as u64))
}

pub(super) fn hash(parts: &[&[u8]]) -> Pool {
    let mut bytes = Vec::new();
    parts.iter().for_each(|part| bytes.blob(part));
    *digest(&SHA256, &bytes).as_ref().first_chunk().expect("it has 32 bytes")
}

fn code_is_taken() -> Failure {
    Failure::new(ELSEWHERE, "another room has that code")
}

/// It may be asked again, of this node or another, and the room is still made once.
pub(super) async fn open_once(hub: Hub, charter: Charter) -> Result<Wired<RoomInfo>, Failure> {
    let id = RoomId(charter.id);
    let find = |directory: &Directory| match directory.by_code(&code_of(id)) {
        Ok(known) if known != id => Err(Failure::new(Code::CONFLICT, code_is_taken())),
        known => Ok(known.ok()),
    };
    let info = |directory: &mut Directory, id, _| Ok(directory.seating(id).expect("it has been found").room);
    hub.in_room(find, hub.draft(charter), info).await.map(Wired)
}

impl Hub {
    /// Makes a room, at any node. It closes if nobody has come within 30 s, unless it [stays open](Plan::stays_open).
    pub async fn create_room(&self, recipe: &Recipe, is_private: bool) -> Result<RoomInfo, Failure> {
        self.place_room(recipe, is_private, &Need::default(), None).await
    }

    /// The same for players who speak this version, in their region if it has room. An empty one is this node's.
    pub async fn create_room_for(
        &self,
        recipe: &Recipe,
        is_private: bool,
        region: &str,
        version: Version,
    ) -> Result<RoomInfo, Failure> {
        let need = Need {
            region: Some(region).filter(|it| !it.is_empty()),
            protocol: Some(version),
            ..Need::default()
        };
        self.place_room(recipe, is_private, &need, None).await
    }

    pub(super) async fn place_room(
        &self,
        recipe: &Recipe,
        is_private: bool,
        need: &Need<'_>,
        at: Option<&str>,
    ) -> Result<RoomInfo, Failure> {
        let (access, need) = (
            if is_private { Access::Private } else { Access::Public(self.pool(recipe)) },
            Need { kind: Some(&recipe.kind), ..*need },
        );
        let (mut charter, mut tries) = (self.charter(recipe, access)?, 1..OPEN_TRIES);
        loop {
            let (name, order) = (Whom::Room(charter.id).name(), Order::new(&OPEN, None, &charter)?);
            let place = || at.map_or_else(|| Ok(self.place(&need)?.id.clone()), |node| Ok(node.into()));
            let why = match self.ask_holder(&name, order, OPEN_PATIENCE, place).await {
                Ok(answer) => return decode(&answer).map(|Wired(info)| info),
                Err(why) => why,
            };
            match why.code {
                _ if tries.next().is_none() => return Err(why),
                Code::CONFLICT => charter = self.charter(recipe, access)?,
                Code::FULL | Code::DRAINING if self.membership().is_some() => {}
                code if code.is_transient() && self.membership().is_some() => {}
                _ => return Err(why),
            }
        }
    }

    /// Rooms of one pool will do for the same players.
    pub(super) fn pool(&self, Recipe { kind, label, setup }: &Recipe) -> Pool {
        let essence = self.0.app.kinds.get(kind).and_then(|kind| (kind.essence)(setup));
        hash(&[kind.as_bytes(), label.as_bytes(), essence.as_ref().unwrap_or(setup)])
    }

    pub(super) fn charter(&self, recipe: &Recipe, access: Access) -> Result<Charter, Failure> {
        recipe.to_bytes()?;
        Ok(Charter {
            id: self.random() >> 11,
            recipe: Wired(recipe.clone()),
            seed: self.random(),
            access,
            resets: 0,
        })
    }

    pub(crate) fn unknown_kind(&self, kind: &str) -> Failure {
        Failure::new(
            Code::NOT_FOUND,
            format!("there is no kind of room {kind:?}; there are {:?}", self.0.app.kinds.keys()),
        )
    }

    /// It runs the game's code, so no lock may be held.
    pub(super) fn plan(
        &self,
        Charter { recipe: Wired(recipe), seed, .. }: &Charter,
        saved: Option<&[u8]>,
    ) -> Result<(Arc<Kind>, Plan), Failure> {
        let kind = self.0.app.kinds.get(&recipe.kind).ok_or_else(|| self.unknown_kind(&recipe.kind))?;
        let setup = Setup { label: &recipe.label, bytes: &recipe.setup, seed: *seed, saved, hub: self };
        let plan = (kind.plan)(&setup).map_err(|why| match why.code {
            Code::MALFORMED => {
                let (name, len) = (&kind.name, recipe.setup.len());
                malformed(format_args!(
                    "cannot make a room of the kind {name:?} from a set-up of {len} B: {why}"
                ))
            }
            _ => why,
        })?;
        match plan.teams.len() {
            1..=MAX_SEATS => Ok((kind.clone(), plan)),
            _ => Err(malformed("a room has 1 to 16,383 seats")),
        }
    }

    pub(super) async fn draft(&self, charter: Charter) -> Result<Draft, Failure> {
        self.refuse_room(&self.0.directory.lock())?;
        let turn = match self.membership() {
            Some(cluster) => Some(cluster.hold(&Whom::Room(charter.id).name()).await?),
            None => None,
        };
        Ok(Draft {
            planned: self.plan(&charter, None)?,
            charter,
            turn,
            name: None,
            licence: None,
            notes: Notes::default(),
        })
    }

    pub(super) fn refuse_room(&self, directory: &Directory) -> Result<(), Failure> {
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

    /// Finds a room, or else opens the draft, and acts on it, all in one step. `act` is told whether it is new.
    pub(super) async fn in_room<T>(
        &self,
        find: impl Fn(&Directory) -> Result<Option<RoomId>, Failure>,
        draft: impl Future<Output = Result<Draft, Failure>>,
        act: impl Fn(&mut Directory, RoomId, bool) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let found =
            |directory: &mut Directory| find(directory)?.map(|id| act(directory, id, false)).transpose();
        if let Some(result) = { found(&mut self.0.directory.lock()) }? {
            return Ok(result);
        }
        let draft = draft.await?;
        let (mut directory, id) = (self.0.directory.lock(), RoomId(draft.charter.id));
        if let Some(result) = found(&mut directory)? {
            return Ok(result);
        } else if directory.by_code(&code_of(id)).is_ok() {
            return Err(code_is_taken());
        }
        self.refuse_room(&directory)?;
        self.list(&mut directory, draft).post(self);
        act(&mut directory, id, true)
    }

    pub(super) fn list(
        &self,
        directory: &mut Directory,
        Draft { charter, planned: (kind, plan), turn, name, licence, notes }: Draft,
    ) -> Box<Stage> {
        // Load shows late, so among shards that seem equal, seats decide.
        let loads = Vec::from_iter(self.0.gauges.iter().map(|gauge| gauge.lock().load.busy));
        let least = loads.iter().copied().fold(f64::INFINITY, f64::min);
        let idlest = (0..loads.len()).rev().filter(|shard| loads[*shard] <= least + LOAD_STEP);
        let (id, shard) = (
            RoomId(charter.id),
            idlest.min_by_key(|shard| directory.seats_by_shard[*shard]).unwrap_or(0) as u16,
        );

        let (mailbox, batches_play) =
            (Mailbox::new(Owner::Room(id), &self.0.posts, shard), plan.batches_play && plan.rate.is_some());
        let handle = Arc::new(Handle { id, kind, shard, batches_play, mailbox, notes, charter, name });
        let mut entry = Entry::new(handle.clone(), plan.teams.clone(), plan.spectators);
        entry.kept_until = Some(if plan.stays_open { Time::NEVER } else { self.now() + PATIENCE });
        entry.closing = self.keep_checkpoints(&handle, plan.checkpoint);
        (entry.tenure, entry.licence) = (turn.map(|turn| turn.tenure), licence);
        directory.insert(entry);
        Stage::new(self, handle, plan).into()
    }

    /// Up to twelve letters and digits that are hard to mistake, at random.
    #[doc(hidden)]
    pub fn random_code(&self, len: usize) -> String {
        letters(self.random(), len)
    }
}
