//! Queues and parties. Players use them by the calls in [`social`](tickwire_client::social).

mod pairing;
mod parties;
mod queue;

use std::collections::BTreeMap;
use std::future::{Ready, ready};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tickwire_client::protocol::{Join, Recipe, RoomId};
use tickwire_client::social::{Accept, Expel, Invite, JoinParty, LeaveParty, MakeParty, Search, StopSearch};
use tickwire_client::{Answer, Code, Failure, Request};
use tickwire_server::{App, Caller, Hub, Module, Per, Player, Rate, Scope};
use tickwire_wire::Message;

pub use self::pairing::{Mode, Teams, Ticket};
use self::parties::Lobby;
use self::queue::{Lineup, Pool};
use crate::api::{check_text, malformed};
use crate::chores::{every, kept};
use crate::results;

const PASS_EVERY: Duration = Duration::from_secs(1);

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Section {
    modes: BTreeMap<String, Mode>,
}

fn check_modes(modes: &BTreeMap<String, Mode>) -> Result<(), String> {
    modes.iter().try_for_each(|(name, mode)| {
        let checked =
            check_text("its name", name, 1..=64).map_err(|it| it.text).and(mode.check().map_err(Into::into));
        checked.map_err(|cause| format!("matchmaking.modes.{name}: {cause}"))
    })
}

struct Shared {
    hub: Hub,
    modes: BTreeMap<String, Mode>,
    lobby: Mutex<Lobby>,
}

fn shared(hub: &Hub) -> Result<Arc<Shared>, Failure> {
    kept(hub, "Matchmaking")
}

/// The module for queues and parties, by the settings' `[matchmaking]`. Without [`Results`](crate::Results) all players have one rating.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Matchmaking {
    modes: BTreeMap<String, Mode>,
}

impl Matchmaking {
    /// With the modes that the settings have.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds one. A mode of the same name in the settings takes its place.
    pub fn mode(mut self, name: &str, mode: Mode) -> Self {
        self.modes.insert(name.into(), mode);
        self
    }

    fn start(mut self, hub: &Hub) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        self.modes.extend(hub.settings().section::<Section>("matchmaking")?.modes);
        check_modes(&self.modes)?;
        for (name, mode) in &mut self.modes {
            mode.kind = if mode.kind.is_empty() { name.clone() } else { mode.kind.clone() };
            if !hub.kinds().any(|kind| kind == mode.kind) {
                return Err(format!(
                    "matchmaking.modes.{name}: kind must be one of {:?}",
                    Vec::from_iter(hub.kinds())
                )
                .into());
            }
        }
        let shared = hub.keep(Shared { hub: hub.clone(), modes: self.modes, lobby: Mutex::default() });
        every(hub, PASS_EVERY, "matchmaking", move || {
            let (own, hub) = (shared.clone(), shared.hub.clone());
            async move { hub.work(move || own.pass()).await }
        });
        Ok(())
    }
}

impl Shared {
    fn pass(&self) {
        let (start, lineups) = (self.hub.now(), self.lobby.lock().queue.pass(&self.hub, &self.modes));
        self.hub.count("matchmaking_microseconds", "", (self.hub.now() - start).as_micros() as u64);
        lineups.into_iter().for_each(|lineup| self.seat(lineup));
    }

    /// Making a room runs the game's code, so no lock is held.
    fn seat(&self, lineup: Lineup) {
        let mode = &self.modes[&lineup.pool.mode];
        let seated = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.reserve(&lineup, mode)));
        let seated = seated.unwrap_or_else(|_| Err(crate::store::internal("making the room has panicked")));
        if let Ok(room) = seated {
            self.hub.count("players_matched", "", lineup.players.len() as u64);
            let players = lineup.players.iter().map(|(player, team)| (player.id().to_owned(), *team));
            results::expect(&self.hub, room, &lineup.pool.mode, mode.rated && !mode.backfill, players);
            for (player, _) in lineup.players.clone() {
                let (hub, player) = (self.hub.clone(), self.hub.player(player.id()).unwrap_or(player));
                // One who has just gone has the seat kept for a while.
                self.hub.spawn(async move { _ = hub.join(&player, &Join::id(room)).await });
            }
        }
        self.lobby.lock().queue.settle(lineup, seated, mode);
    }

    fn reserve(&self, Lineup { pool, room, players, .. }: &Lineup, mode: &Mode) -> Result<RoomId, Failure> {
        let recipe =
            || Recipe { kind: mode.kind.clone(), label: pool.mode.clone(), setup: pool.setup.clone() };
        let id = room.map_or_else(|| self.hub.create_room(&recipe(), true).map(|room| room.id), Ok)?;
        players
            .iter()
            .try_for_each(|(player, team)| self.hub.reserve_on_team(id, *team, player.id()))
            .map(|()| id)
            .map_err(|_| {
                room.is_none().then(|| self.hub.close_room(id));
                malformed(format_args!(
                    "the room does not have the mode's {} teams of {}",
                    mode.teams, mode.team_size
                ))
            })
    }
}

async fn search(
    Caller { player, hub, .. }: Caller,
    Search { mode: name, region, setup }: Search,
) -> Answer<Search> {
    let shared = shared(&hub)?;
    let unknown = || {
        Failure::new(Code::NOT_FOUND, format!("there is no such mode; there are {:?}", shared.modes.keys()))
    };
    let mode = shared.modes.get(&name).ok_or_else(unknown)?;
    if !(mode.regions.contains(&region) || mode.regions.is_empty() && region.is_empty()) {
        return Err(Failure::new(
            Code::NOT_FOUND,
            format!("there is no such region; there are {:?}", mode.regions),
        )
        .into());
    }
    let setup = if mode.setup.is_empty() { setup } else { hex::decode(&mode.setup).expect("it was checked") };
    let (number, ids) = {
        let mut lobby = shared.lobby.lock();
        let players = lobby.company(&hub, &player)?;
        players.iter().try_for_each(|member| crate::brakes::check_queue(&hub, &name, member.id()))?;
        if players.iter().any(|member| results::is_in_rated_match(&hub, member.id())) {
            return Err(Failure::new(Code::CONFLICT, "a player still has a seat in a rated match").into());
        } else if players.len() > mode.team_size.into() {
            return Err(Failure::new(
                Code::FULL,
                format!("a team of that mode has {} players", mode.team_size),
            )
            .into());
        } else if players.iter().any(|member| member.version() != player.version()) {
            return Err(Failure::new(
                Code::VERSION,
                "the party's members have different versions of the game",
            )
            .into());
        }
        let (ids, pool) = (
            Vec::from_iter(players.iter().map(|it| it.id().to_owned())),
            Pool { mode: name.clone(), region, version: player.version(), setup },
        );
        (lobby.queue.begin(hub.now(), pool, players)?, ids)
    };
    // In a task of its own, since a caller who cancels would leave the search without a rating for good.
    hub.spawn(async move {
        let rating = results::mean_rating(&shared.hub, name, ids).await;
        shared.lobby.lock().queue.rate(number, rating);
    });
    Ok(())
}

type Act<R> = fn(&mut Lobby, &Hub, &str, R) -> Result<<R as Request>::Response, Failure>;

fn in_lobby<R: Request>(act: Act<R>) -> impl Fn(Caller, R) -> Ready<Answer<R>> {
    move |Caller { player, hub, .. }, request| {
        ready(
            shared(&hub)
                .and_then(|it| act(&mut it.lobby.lock(), &hub, player.id(), request))
                .map_err(Into::into),
        )
    }
}

async fn accept(Caller { player, hub, .. }: Caller, Accept: Accept) -> Answer<Accept> {
    let shared = shared(&hub)?;
    let lineup = shared.lobby.lock().queue.accept(player.id())?;
    lineup.into_iter().for_each(|lineup| shared.seat(lineup));
    Ok(())
}

/// One who has logged in again stays in their party, though their search ends.
async fn part(Caller { player, hub, .. }: Caller) {
    let Ok(shared) = shared(&hub) else { return };
    match hub.player(player.id()) {
        Some(_) => {
            let mut lobby = shared.lobby.lock();
            lobby.queue.stop_if_gone(player.id());
            _ = lobby.announce(&hub, player.id());
        }
        None => shared.lobby.lock().leave(&hub, player.id(), "a player has gone"),
    }
}

impl Module for Matchmaking {
    fn add_to(self, app: App) -> App {
        app.section("matchmaking", |section: Section| Ok(check_modes(&section.modes)?))
            .on_start(move |hub| self.clone().start(hub))
            .on_logout(part)
            .call(search)
            .call(accept)
            .call(in_lobby(|lobby, _, player, StopSearch| {
                lobby.queue.stop(player, "the search has been stopped")
            }))
            .call(in_lobby(|lobby, hub, player, MakeParty| lobby.make(hub, player)))
            .call(in_lobby(|lobby, hub, player, Invite(guest)| lobby.invite(hub, player, &guest)))
            .call(in_lobby(|lobby, hub, player, JoinParty(code)| lobby.join(hub, player, &code)))
            .call(in_lobby(|lobby, hub, player, Expel(member)| lobby.expel(hub, player, &member)))
            .call(in_lobby(|lobby, hub, player, LeaveParty| {
                lobby.leave(hub, player, "a player has left the party");
                Ok(())
            }))
            .limit(Search::ROUTE, Per::Player, Rate::per_second(1).with_burst(10))
            .limit(Scope::Submodule(0, 0x82), Per::Player, Rate::per_second(1).with_burst(20))
    }
}

/// The members of a player's party who are online, with its leader first.
pub fn party_of(hub: &Hub, player: &str) -> Result<Vec<Player>, Failure> {
    shared(hub)?.lobby.lock().members(hub, player)
}

/// Each mode, with how many players wait for it and the longest wait.
pub(crate) fn census(hub: &Hub) -> BTreeMap<String, (usize, Duration)> {
    let Ok(shared) = shared(hub) else { return BTreeMap::new() };
    let waiting = shared.lobby.lock().queue.census(hub.now());
    shared.modes.keys().map(|mode| (mode.clone(), waiting.get(mode).copied().unwrap_or_default())).collect()
}
