//! What the node that keeps the lobby does for players of all nodes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::MutexGuard;
use serde::{Deserialize, Serialize};
use tickwire_client::social::{Invited, Party, Said, Search};
use tickwire_client::{Code, Failure};
use tickwire_server::{App, Errand, Hub, Whom, Wired};
use tickwire_sync::Build;
use tickwire_wire::Version;

use super::desk::{self, Mark, News, Sought};
use super::parties::Lobby;
use super::queue::Pool;
use super::{Shared, shared};
use crate::results;

const NAME: &str = "matchmaking";
pub(super) const STOPPED: &str = "the search has been stopped";
pub(super) const LOBBY: Errand<Asking, Wired<Party>> = Errand::new("ask the lobby");
/// Players, with their versions and notes. It is answered with the keeper's term.
pub(super) const RECALL: Errand<Vec<(String, Version, Mark)>, u64> = Errand::new("remind the lobby");
pub(super) const CENSUS: Errand<(), BTreeMap<String, (usize, Duration)>> = Errand::new("count the lobby");

#[derive(Serialize, Deserialize)]
pub(super) struct Asking {
    pub(super) player: String,
    pub(super) version: Version,
    /// That which their session knows of.
    pub(super) search: Option<u64>,
    pub(super) ask: Ask,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Ask {
    Search(Wired<Search>),
    Stop,
    Accept,
    Make,
    Invite(String),
    Join(String),
    Expel(String),
    Leave,
    Say(Wired<Said>),
    /// Their session has ended.
    Part {
        is_back: bool,
    },
}

pub(super) fn whom() -> Whom {
    Whom::Keeper(NAME.into())
}

pub(super) fn add_to(app: App) -> App {
    app.errand(&LOBBY, serve)
        .errand(&RECALL, recall)
        .errand(&CENSUS, async |hub: Hub, ()| Ok(shared(&hub)?.lobby()?.queue.census()))
}

impl Shared {
    /// It fails unless this node is the keeper.
    pub(super) fn lobby(&self) -> Result<MutexGuard<'_, Lobby>, Failure> {
        let term = self
            .hub
            .term_as_keeper(NAME)
            .ok_or_else(|| Failure::new(Code::UNAVAILABLE, "matchmaking is changing nodes; try again"))?;
        let mut lobby = self.lobby.lock();
        (lobby.queue.term != term).then(|| *lobby = Lobby::new(&self.hub, term));
        Ok(lobby)
    }

    /// In a task of its own, since a caller who cancels would leave the search without a rating for good.
    fn rate(self: &Arc<Self>, Sought { number, pool, players, .. }: Sought) {
        let shared = self.clone();
        self.hub.spawn(async move {
            let rating = results::mean_rating(&shared.hub, pool.mode, players).await;
            _ = shared.lobby().map(|mut lobby| lobby.queue.rate(number, rating));
        });
    }

    async fn search(
        self: &Arc<Self>,
        player: &str,
        version: Version,
        Search { mode: name, region, setup, build }: Search,
    ) -> Result<(), Failure> {
        let modes = self.modes();
        let mode = modes.get(&name).ok_or_else(|| {
            Failure::new(Code::NOT_FOUND, format!("there is no mode {name:?}; there are {:?}", modes.keys()))
        })?;
        let [found, needed] = [&build, &mode.build].map(|name| Build::new(name, &[]));
        if !build.is_empty() && !mode.build.is_empty() && found.name() != needed.name() {
            let text = format!("the mode is played with the build {:?}, and this is {build:?}", mode.build);
            return Err(Failure::new(Code::VERSION, text));
        }
        if !(mode.regions.contains(&region) || mode.regions.is_empty() && region.is_empty()) {
            return Err(Failure::new(
                Code::NOT_FOUND,
                format!("there is no region {region:?}; there are {:?}", mode.regions),
            ));
        }
        let setup =
            if mode.setup.is_empty() { setup } else { hex::decode(&mode.setup).expect("it was checked") };
        let company = self.lobby()?.company(player, version)?;
        for (member, own_version) in &company {
            crate::brakes::check_queue(&self.hub, &name, member)?;
            if results::is_in_rated_match(&self.hub, member).await {
                return Err(Failure::new(Code::CONFLICT, "a player still has a seat in a rated match"));
            } else if company.len() > mode.team_size.into() {
                return Err(Failure::new(
                    Code::FULL,
                    format!("a team of that mode has {} players", mode.team_size),
                ));
            } else if *own_version != version {
                return Err(Failure::new(
                    Code::VERSION,
                    "the party's members have different versions of the game",
                ));
            }
        }
        let mut lobby = self.lobby()?;
        if lobby.company(player, version)? != company {
            return Err(Failure::new(Code::CONFLICT, super::parties::CHANGED));
        }
        let players = company.into_iter().map(|(member, _)| member).collect();
        lobby
            .queue
            .begin(Pool { mode: name, region, version, setup }, players)
            .map(|sought| self.rate(sought))
    }
}

async fn serve(hub: Hub, Asking { player, version, search, ask }: Asking) -> Result<Wired<Party>, Failure> {
    let (shared, mut party) = (shared(&hub)?, Party::default());
    match ask {
        Ask::Search(Wired(wanted)) => {
            // One of a session that was lost with its node.
            search
                .is_none()
                .then(|| shared.lobby().map(|mut lobby| lobby.queue.stop(&player, "a player has gone")));
            shared.search(&player, version, wanted).await?;
        }
        Ask::Stop => shared.lobby()?.queue.stop(&player, STOPPED)?,
        Ask::Accept => {
            let lineup = shared.lobby()?.queue.accept(&player)?;
            lineup.into_iter().for_each(|lineup| hub.spawn(shared.clone().seat(lineup)));
        }
        Ask::Make => party = shared.lobby()?.make(&player, version)?,
        Ask::Invite(guest) => {
            let code = shared.lobby()?.party(&player)?.code;
            desk::send(&hub, &guest, News::Invited(Wired(Invited { by: player.clone(), code }))).await?;
        }
        Ask::Join(code) => party = shared.lobby()?.join(&player, version, &code)?,
        Ask::Expel(member) => shared.lobby()?.expel(&player, &member)?,
        Ask::Leave => shared.lobby()?.leave(&player, "a player has left the party"),
        Ask::Say(said) => shared.lobby()?.tell_party(&player, &News::Said(said))?,
        Ask::Part { is_back } => {
            return shared
                .lobby()
                .map(|mut lobby| lobby.part(&player, search, is_back))
                .map(|()| Wired(party));
        }
    }
    // The answer comes after the news of it.
    _ = desk::send(&hub, &player, News::Check(None)).await;
    Ok(Wired(party))
}

async fn recall(hub: Hub, players: Vec<(String, Version, Mark)>) -> Result<u64, Failure> {
    let shared = shared(&hub)?;
    let (mut lobby, modes) = (shared.lobby()?, shared.modes());
    for (player, version, Mark { party, search, .. }) in players {
        party.into_iter().for_each(|(_, Wired(party))| lobby.restore(&player, version, &party));
        match search.map(|(_, sought)| sought) {
            Some(sought) if !modes.contains_key(&sought.pool.mode) => lobby.queue.tell_end(
                sought.number,
                &[player],
                &Failure::new(Code::NOT_FOUND, "the mode is no more"),
            ),
            sought => sought
                .filter(|sought| lobby.queue.restore(&player, sought))
                .into_iter()
                .for_each(|sought| shared.rate(sought)),
        }
    }
    Ok(lobby.queue.term)
}
