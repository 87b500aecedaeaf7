//! Matchmaking at a player's own node. One node keeps the lobby; this passes calls to it, and its news back.
//!
//! What a player has been told is noted with their session. So a new keeper builds the lobby again from those notes, and a search that has
//! been stopped or seated can never be seated again, whichever keeper tries.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwire_client::protocol::{Join, RoomId};
use tickwire_client::social::{
    Accept, Expel, Invite, Invited, JoinParty, LeaveParty, MakeParty, Party, Said, Search, Searching,
    StopSearch,
};
use tickwire_client::{Code, Failure};
use tickwire_server::{App, Caller, Errand, Hub, Player, Whom, Wired};

use super::keeper::{self, Ask, LOBBY, RECALL};
use super::queue::Pool;

const NOTE: &str = "matchmaking";
/// A player, and what. It is answered with whether that is about their search, if it is about one.
const NEWS: Errand<(String, News), bool> = Errand::new("news of the lobby");
const RECALL_LEN: usize = 1000;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Sought {
    pub(super) number: u64,
    pub(super) pool: Pool,
    pub(super) players: Vec<String>,
    /// A date.
    pub(super) since: Duration,
}

/// Each part has the term of the keeper that knows of it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Mark {
    pub(super) party: Option<(u64, Wired<Party>)>,
    pub(super) search: Option<(u64, Sought)>,
    /// The last that has ended, with a seat or without.
    last_search: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum News {
    Party(u64, Wired<Party>),
    Begun(u64, Sought),
    Status(u64, Wired<Searching>),
    /// Whether they are there, and have this search.
    Check(Option<u64>),
    /// A search, and its room.
    Seat(u64, u64),
    Invited(Wired<Invited>),
    Said(Wired<Said>),
}

/// It is sent in order, whether or not it is awaited.
pub(super) fn send(
    hub: &Hub,
    player: &str,
    news: News,
) -> impl Future<Output = Result<bool, Failure>> + use<> {
    hub.errand_in_line(Whom::Player(player.into()), &NEWS, &(player.into(), news))
}

impl Mark {
    fn number(&self) -> Option<u64> {
        self.search.as_ref().map(|(_, sought)| sought.number)
    }

    fn take(&mut self, news: &News) -> bool {
        match news {
            News::Party(term, party) => {
                self.party = (!party.0.members.is_empty()).then(|| (*term, party.clone()))
            }
            News::Begun(term, sought) => self.search = Some((*term, sought.clone())),
            // A session with no search may follow one that crashed while its match was being made.
            News::Seat(number, _)
                if self.number().map_or(self.last_search != Some(*number), |own| own == *number) =>
            {
                (self.search, self.last_search) = (None, Some(*number))
            }
            News::Status(number, _) | News::Seat(number, _) | News::Check(Some(number))
                if self.number() != Some(*number) =>
            {
                return false;
            }
            News::Status(number, Wired(Searching::Ended(_))) => {
                (self.search, self.last_search) = (None, Some(*number))
            }
            _ => {}
        }
        true
    }
}

async fn hear(hub: Hub, (id, news): (String, News)) -> Result<bool, Failure> {
    let player = hub.player(&id).ok_or_else(|| Failure::new(Code::NOT_FOUND, "that player is not online"))?;
    if !player.notes().change(NOTE, |mark: &mut Mark| mark.take(&news))? {
        return Ok(false);
    }
    match news {
        News::Party(_, Wired(party)) => player.push(&party)?,
        News::Begun(..) => player.push(&Searching::Waiting)?,
        News::Status(_, Wired(status)) => player.push(&status)?,
        News::Invited(Wired(invited)) => player.push(&invited)?,
        News::Said(Wired(said)) => player.push(&said)?,
        News::Seat(_, room) => hub.clone().spawn(async move {
            _ = hub
                .join(&player, &Join::id(RoomId(room)))
                .await
                .map_err(|why| player.push(&Searching::Ended(why)));
        }),
        News::Check(_) => {}
    }
    Ok(true)
}

pub(super) async fn ask(hub: &Hub, player: &Player, ask: Ask) -> Result<Party, Failure> {
    let search = player.notes().change(NOTE, |mark: &mut Mark| mark.number())?;
    let asking = keeper::Asking { player: player.id().into(), version: player.version(), search, ask };
    hub.errand(keeper::whom(), &LOBBY, &asking).await.map(|Wired(party)| party)
}

/// The lobby may have a new keeper, which has not been told of the search yet.
async fn stop(hub: Hub, player: Player) -> Result<(), Failure> {
    let answer = ask(&hub, &player, Ask::Stop).await.map(drop);
    match (&answer, player.notes().get::<Mark>(NOTE).and_then(|mark| mark.number())) {
        (Err(Failure { code: Code::NOT_FOUND, .. }), Some(number)) => {
            let ended = Wired(Searching::Ended(Failure::new(Code::CANCELLED, keeper::STOPPED)));
            send(&hub, player.id(), News::Status(number, ended)).await?.then_some(()).map_or(answer, Ok)
        }
        _ => answer,
    }
}

async fn part(Caller { player, hub, .. }: Caller) {
    if player.notes().get::<Mark>(NOTE).is_some() {
        _ = ask(&hub, &player, Ask::Part { is_back: hub.player(player.id()).is_some() }).await;
    }
}

/// Tells the keeper what it does not know of this node's players. Asking also has a node begin to keep the lobby if none does.
pub(super) async fn remind(hub: Hub) -> Result<(), Failure> {
    let mut marked = Vec::from_iter(
        hub.players().into_iter().filter_map(|player| Some((player.notes().get::<Mark>(NOTE)?, player))),
    );
    marked.retain(|(mark, _)| mark.party.is_some() || mark.search.is_some());
    let term = if marked.is_empty() { 0 } else { hub.errand(keeper::whom(), &RECALL, &Vec::new()).await? };
    for (mark, _) in &mut marked {
        mark.party.take_if(|(known_in, _)| *known_in == term);
        mark.search.take_if(|(known_in, _)| *known_in == term);
    }
    marked.retain(|(mark, _)| mark.party.is_some() || mark.search.is_some());
    for some in marked.chunks(RECALL_LEN) {
        let told =
            some.iter().map(|(mark, player)| (player.id().into(), player.version(), mark.clone())).collect();
        let term = hub.errand(keeper::whom(), &RECALL, &told).await?;
        for (told, player) in some {
            player.notes().change(NOTE, |mark: &mut Mark| {
                mark.party
                    .iter_mut()
                    .filter(|_| told.party.is_some())
                    .for_each(|(known_in, _)| *known_in = term);
                mark.search
                    .iter_mut()
                    .filter(|_| told.search.is_some())
                    .for_each(|(known_in, _)| *known_in = term);
            })?;
        }
    }
    Ok(())
}

async fn pass_on(Caller { player, hub, .. }: Caller, what: Ask) -> Result<Party, Failure> {
    ask(&hub, &player, what).await
}

pub(super) fn add_to(app: App) -> App {
    app.errand(&NEWS, hear)
        .on_logout(part)
        .call(async |caller, search: Search| {
            Ok(pass_on(caller, Ask::Search(Wired(search))).await.map(drop)?)
        })
        .call(async |Caller { player, hub, .. }, StopSearch| Ok(stop(hub, player).await?))
        .call(async |caller, Accept| Ok(pass_on(caller, Ask::Accept).await.map(drop)?))
        .call(async |caller, MakeParty| Ok(pass_on(caller, Ask::Make).await?))
        .call(async |caller, Invite(guest)| Ok(pass_on(caller, Ask::Invite(guest)).await.map(drop)?))
        .call(async |caller, JoinParty(code)| Ok(pass_on(caller, Ask::Join(code)).await?))
        .call(async |caller, Expel(member)| Ok(pass_on(caller, Ask::Expel(member)).await.map(drop)?))
        .call(async |caller, LeaveParty| Ok(pass_on(caller, Ask::Leave).await.map(drop)?))
}

/// The party that a player has last been told that they are in.
pub fn party_of(player: &Player) -> Option<Party> {
    player.notes().get::<Mark>(NOTE)?.party.map(|(_, Wired(party))| party)
}
