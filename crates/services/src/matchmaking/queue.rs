//! The searches that are under way. All of it changes under one lock, so a search that has been stopped can find no match.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwire_client::protocol::RoomId;
use tickwire_client::social::Searching;
use tickwire_client::{Code, Failure};
use tickwire_server::{Hub, Seating, Wired};
use tickwire_wire::{Time, Version};

use super::desk::{News, Sought, send};
use super::pairing::{Ladder, Mode, Ticket};

/// Only tickets of the same one meet.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Pool {
    pub(super) mode: String,
    pub(super) region: String,
    pub(super) version: Version,
    pub(super) setup: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// Its players' ratings are being read.
    Loading,
    Waiting,
    /// In the proposal with this number.
    Proposed(u64),
    /// Its room is being made.
    Seating,
}

struct Search {
    pool: Pool,
    players: Vec<String>,
    rating: u32,
    since: Time,
    /// How long it has waited at earlier keepers.
    head_start: Duration,
    stage: Stage,
}

/// Searches that are to play together: each with its team.
pub(super) struct Lineup {
    pub(super) pool: Pool,
    /// A running match that they fill.
    pub(super) room: Option<RoomId>,
    pub(super) rating: u32,
    searches: Vec<u64>,
    /// Each with their team and their search.
    pub(super) players: Vec<(String, u8, u64)>,
}

struct Proposal {
    lineup: Lineup,
    undecided: BTreeSet<String>,
    deadline: Time,
}

/// A running match whose seats are kept filled.
struct Opening {
    pool: Pool,
    rating: u32,
    /// Nobody is put back into a match that they have left.
    past: BTreeSet<String>,
}

pub(super) struct Queue {
    pub(super) hub: Hub,
    pub(super) term: u64,
    searches: BTreeMap<u64, Search>,
    by_player: BTreeMap<String, u64>,
    proposals: BTreeMap<u64, Proposal>,
    openings: BTreeMap<RoomId, Opening>,
    /// It counts on from the term, so that no other keeper has used it.
    last_number: u64,
}

fn tell(hub: &Hub, number: u64, players: &[String], status: &Searching) {
    players.iter().for_each(|player| drop(send(hub, player, News::Status(number, Wired(status.clone())))));
}

impl Search {
    fn waited(&self, now: Time) -> Duration {
        now - self.since + self.head_start
    }
}

impl Queue {
    pub(super) fn new(hub: &Hub, term: u64) -> Self {
        let (searches, by_player, proposals, openings) = Default::default();
        Self { hub: hub.clone(), term, searches, by_player, proposals, openings, last_number: term }
    }

    pub(super) fn search_of(&self, player: &str) -> Option<u64> {
        self.by_player.get(player).copied()
    }

    fn insert(&mut self, Sought { number, pool, players, since }: Sought) -> Result<(), Failure> {
        if players.iter().any(|player| self.by_player.contains_key(player)) {
            return Err(Failure::new(Code::CONFLICT, "a search is under way already"));
        }
        self.by_player.extend(players.iter().map(|player| (player.clone(), number)));
        let (since, head_start) = (self.hub.now(), self.hub.date().saturating_sub(since));
        self.searches
            .insert(number, Search { pool, players, rating: 0, since, head_start, stage: Stage::Loading });
        Ok(())
    }

    pub(super) fn begin(&mut self, pool: Pool, players: Vec<String>) -> Result<Sought, Failure> {
        self.last_number += 1;
        let sought = Sought { number: self.last_number, pool, players, since: self.hub.date() };
        self.insert(sought.clone())?;
        sought
            .players
            .iter()
            .for_each(|player| drop(send(&self.hub, player, News::Begun(self.term, sought.clone()))));
        Ok(sought)
    }

    /// Takes up an earlier keeper's search, which this player has told of. It returns whether that is new.
    pub(super) fn restore(&mut self, player: &str, sought: &Sought) -> bool {
        let restored = (!self.searches.contains_key(&sought.number)).then(|| self.insert(sought.clone()));
        match &restored {
            Some(Ok(())) => tell(&self.hub, sought.number, &sought.players, &Searching::Waiting),
            Some(Err(why)) => self.tell_end(sought.number, &[player.into()], why),
            None => {}
        }
        restored == Some(Ok(()))
    }

    pub(super) fn tell_end(&self, number: u64, players: &[String], why: &Failure) {
        tell(&self.hub, number, players, &Searching::Ended(why.clone()));
    }

    pub(super) fn rate(&mut self, number: u64, rating: u32) {
        self.searches
            .entry(number)
            .and_modify(|search| (search.rating, search.stage) = (rating, Stage::Waiting));
    }

    fn remove(&mut self, number: u64) -> Option<Search> {
        self.searches
            .remove(&number)
            .inspect(|search| search.players.iter().for_each(|player| _ = self.by_player.remove(player)))
    }

    pub(super) fn end(&mut self, number: u64, why: &Failure) {
        self.remove(number).inspect(|search| self.tell_end(number, &search.players, why));
    }

    /// Those that are left keep the time that they have waited.
    fn put_back(&mut self, lineup: &Lineup) {
        for number in &lineup.searches {
            if let Some(search) = self.searches.get_mut(number) {
                search.stage = Stage::Waiting;
                tell(&self.hub, *number, &search.players, &Searching::Waiting);
            }
        }
    }

    pub(super) fn stop(&mut self, player: &str, why: &str) -> Result<(), Failure> {
        let over = || Failure::new(Code::NOT_FOUND, "no search is under way; it may have found its match");
        let &number = self.by_player.get(player).ok_or_else(over)?;
        let proposal = match self.searches[&number].stage {
            Stage::Seating => return Err(Failure::new(Code::CONFLICT, "a match has been found already")),
            Stage::Proposed(proposal) => self.proposals.remove(&proposal),
            _ => None,
        };
        self.end(number, &Failure::new(Code::CANCELLED, why));
        proposal.inspect(|proposal| self.put_back(&proposal.lineup));
        Ok(())
    }

    /// Returns the lineup, if all have now accepted.
    pub(super) fn accept(&mut self, player: &str) -> Result<Option<Lineup>, Failure> {
        let number = match self.by_player.get(player).map(|number| self.searches[number].stage) {
            Some(Stage::Proposed(number)) => number,
            Some(Stage::Seating) => return Ok(None),
            _ => return Err(Failure::new(Code::NOT_FOUND, "no match is proposed")),
        };
        let undecided = &mut self.proposals.get_mut(&number).expect("a search names it").undecided;
        undecided.remove(player);
        let proposal = undecided.is_empty().then(|| self.proposals.remove(&number)).flatten();
        Ok(proposal.map(|proposal| self.advance(proposal.lineup, Stage::Seating)))
    }

    fn advance(&mut self, lineup: Lineup, stage: Stage) -> Lineup {
        lineup
            .searches
            .iter()
            .for_each(|number| _ = self.searches.entry(*number).and_modify(|search| search.stage = stage));
        lineup
    }

    /// Ends a lineup's searches, once it has a room or cannot have one.
    pub(super) fn settle(&mut self, lineup: Lineup, seated: Result<RoomId, Failure>, mode: &Mode) {
        match seated {
            Ok(room) => {
                lineup.searches.iter().for_each(|number| _ = self.remove(*number));
                if mode.backfill {
                    let new = Opening { pool: lineup.pool, rating: lineup.rating, past: BTreeSet::new() };
                    self.openings
                        .entry(room)
                        .or_insert(new)
                        .past
                        .extend(lineup.players.into_iter().map(|(player, ..)| player));
                }
            }
            Err(why) if lineup.room.is_some() || why.code == Code::FULL || why.code.is_transient() => {
                self.put_back(&lineup)
            }
            Err(why) => lineup.searches.iter().for_each(|number| self.end(*number, &why)),
        }
    }

    fn expire(&mut self) {
        let (hub, now) = (self.hub.clone(), self.hub.now());
        for (_, Proposal { lineup, undecided, .. }) in
            Vec::from_iter(self.proposals.extract_if(.., |_, proposal| proposal.deadline <= now))
        {
            for number in
                Vec::from_iter(undecided.iter().filter_map(|player| self.by_player.get(player).copied()))
            {
                self.end(number, &Failure::new(Code::DEADLINE, "the match was not accepted in time"));
            }
            self.put_back(&lineup);
        }
        let objection = |search: &Search| {
            search.players.iter().find_map(|player| match hub.is_draining() {
                true => Some(Failure::new(Code::DRAINING, "the server is about to stop")),
                false => crate::brakes::check_queue(&hub, &search.pool.mode, player).err(),
            })
        };
        let waiting = self.searches.iter().filter(|(_, search)| search.stage == Stage::Waiting);
        for (number, why) in
            Vec::from_iter(waiting.filter_map(|(number, search)| Some((*number, objection(search)?))))
        {
            self.end(number, &why);
        }
    }

    fn lineup(&self, room: Option<RoomId>, searches: impl Iterator<Item = (u64, u8)>) -> Lineup {
        let searches = Vec::from_iter(searches.map(|(number, team)| (number, &self.searches[&number], team)));
        let players = searches
            .iter()
            .flat_map(|(number, search, team)| {
                search.players.iter().map(|player| (player.clone(), *team, *number))
            })
            .collect();
        let rating = searches.iter().map(|(_, search, _)| search.rating).sum::<u32>() / searches.len() as u32;
        Lineup {
            pool: searches[0].1.pool.clone(),
            room,
            rating,
            searches: searches.iter().map(|it| it.0).collect(),
            players,
        }
    }

    /// The running matches that somebody is waiting for, or all.
    pub(super) fn openings(&self, wants_all: bool) -> Vec<RoomId> {
        let pools = BTreeSet::from_iter(self.searches.values().map(|search| &search.pool));
        self.openings
            .iter()
            .filter(|(_, opening)| wants_all || pools.contains(&opening.pool))
            .map(|(room, _)| *room)
            .collect()
    }

    pub(super) fn forget_opening(&mut self, room: RoomId) {
        self.openings.remove(&room);
    }

    fn pair(&self, modes: &BTreeMap<String, Mode>, seatings: &[Seating]) -> Vec<Lineup> {
        let (mut pools, mut lineups, now) =
            (BTreeMap::<_, (Vec<u64>, Vec<_>, Vec<_>)>::new(), Vec::new(), self.hub.now());
        for (number, search) in self.searches.iter().filter(|(_, search)| search.stage == Stage::Waiting) {
            let (numbers, tickets, _) = pools.entry(&search.pool).or_default();
            numbers.push(*number);
            tickets.push(Ticket::new(search.rating, search.players.len() as u8, search.waited(now)));
        }
        for (opening, seating) in seatings
            .iter()
            .filter(|it| it.is_open)
            .filter_map(|it| Some((self.openings.get(&it.room.id)?, it)))
        {
            pools.get_mut(&opening.pool).into_iter().for_each(|pool| pool.2.push((opening, seating)));
        }
        for (pool, (numbers, tickets, openings)) in pools {
            let (mode, mut ladder) = (&modes[&pool.mode], Ladder::new(&tickets));
            for (opening, seating) in openings {
                let free = |team| {
                    let [taken, all] = [1, 0].map(|least| {
                        seating
                            .seats
                            .iter()
                            .filter(|(own, player)| *own == team && player.iter().len() >= least)
                            .count()
                    });
                    all.min(mode.team_size.into()).saturating_sub(taken)
                };
                let mut free = Vec::from_iter((0..mode.teams).map(free));
                let is_new = |place: usize| {
                    self.searches[&numbers[place]].players.iter().all(|player| !opening.past.contains(player))
                };
                while let Some(team) =
                    (0..free.len()).max_by_key(|team| free[*team]).filter(|team| free[*team] > 0)
                    && let Some(place) = ladder.fill(mode, opening.rating, free[team], is_new)
                {
                    free[team] -= usize::from(tickets[place].size);
                    lineups
                        .push(self.lineup(Some(seating.room.id), [(numbers[place], team as u8)].into_iter()));
                }
            }
            for teams in ladder.pair(mode) {
                let searches = (0..=u8::MAX)
                    .zip(teams)
                    .flat_map(|(team, places)| places.into_iter().map(move |place| (place, team)));
                lineups.push(self.lineup(None, searches.map(|(place, team)| (numbers[place], team))));
            }
        }
        lineups
    }

    /// One pass. It returns the lineups that need only their seats.
    pub(super) fn pass(&mut self, modes: &BTreeMap<String, Mode>, seatings: &[Seating]) -> Vec<Lineup> {
        self.expire();
        let mut ready = Vec::new();
        for lineup in self.pair(modes, seatings) {
            let seconds = modes[&lineup.pool.mode].accept_seconds;
            if seconds == 0 || lineup.room.is_some() {
                ready.push(self.advance(lineup, Stage::Seating));
                continue;
            }
            self.last_number += 1;
            let lineup = self.advance(lineup, Stage::Proposed(self.last_number));
            lineup.searches.iter().for_each(|number| {
                tell(&self.hub, *number, &self.searches[number].players, &Searching::Proposed { seconds })
            });
            let undecided = lineup.players.iter().map(|(player, ..)| player.clone()).collect();
            self.proposals.insert(
                self.last_number,
                Proposal {
                    lineup,
                    undecided,
                    deadline: self.hub.now() + Duration::from_secs(seconds.into()),
                },
            );
        }
        ready
    }

    /// For each mode, how many players wait, and the longest wait.
    pub(super) fn census(&self) -> BTreeMap<String, (usize, Duration)> {
        let mut census = BTreeMap::<String, (usize, Duration)>::new();
        for search in self.searches.values() {
            let (players, longest) = census.entry(search.pool.mode.clone()).or_default();
            (*players, *longest) =
                (*players + search.players.len(), search.waited(self.hub.now()).max(*longest));
        }
        census
    }
}
