//! Which tickets play together. It has no state and reads no clock, so a studio can try its rules on a population of its own.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwire_sync::Header;
use tickwire_wire::Wire;

/// A search looks at so many neighbours for each seat, which keeps a pass near to linear.
const LOOKS_FOR_SEAT: usize = 4;

/// A queue's rules.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Mode {
    /// The kind of room. Default: the mode's name.
    pub kind: String,
    /// The room's set-up, in hex. Default: what the clients send.
    pub setup: String,
    /// The name of the only build that may search. Default: any.
    pub build: String,
    /// The room's teams are numbered from 0. Default 2.
    pub teams: u8,
    /// Up to 100. Default 1.
    pub team_size: u8,
    /// After `patience_seconds`, so many players will do. Default 0, for a full match only.
    pub least_players: u16,
    /// Default 10.
    pub patience_seconds: u32,
    /// How far a rating may be from that of the ticket which has waited longest. Default 100.
    pub window: u32,
    /// What each second of its waiting adds to that. Default 10.
    pub widening: u32,
    /// Default 4,000, which is any.
    pub widest: u32,
    /// How long players have to accept a match. Default 0: they are not asked.
    pub accept_seconds: u32,
    /// Whether free seats of running matches are filled. Such a match moves no rating. Default false.
    pub backfill: bool,
    /// Default true.
    pub rated: bool,
    /// Those that a search may name. Default: only the empty one, since two who chose their own would always meet.
    pub regions: Vec<String>,
}

impl Default for Mode {
    fn default() -> Self {
        Self {
            kind: String::new(),
            setup: String::new(),
            build: String::new(),
            teams: 2,
            team_size: 1,
            least_players: 0,
            patience_seconds: 10,
            window: 100,
            widening: 10,
            widest: 4000,
            accept_seconds: 0,
            backfill: false,
            rated: true,
            regions: Vec::new(),
        }
    }
}

/// A player or a party that waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ticket {
    /// The mean of its players' ratings.
    pub rating: u32,
    /// How many they are.
    pub size: u8,
    /// How long it has waited.
    pub waited: Duration,
}

impl Ticket {
    /// One with these fields.
    pub const fn new(rating: u32, size: u8, waited: Duration) -> Self {
        Self { rating, size, waited }
    }
}

/// Each team's tickets, by their places among all.
pub type Teams = Vec<Vec<usize>>;

/// A ticket in its place by rating. It is small and holds all that a pass reads, since a long queue is met in no order and costs what it misses of the cache.
#[derive(Clone, Copy)]
struct Rung {
    rating: u32,
    waited_ms: u32,
    /// Its ticket's, among all.
    place: u32,
    /// The next that is left, below and above, or any number past the top. A rung that is taken keeps its links, which still lead to those that are left.
    links: [u32; 2],
    size: u8,
    is_taken: bool,
}

/// The tickets that are left, linked in the order of their ratings.
pub(super) struct Ladder(Vec<Rung>);

impl Ladder {
    pub(super) fn new(tickets: &[Ticket]) -> Self {
        let mut rungs = Vec::from_iter(tickets.iter().zip(0..).map(|(ticket, place)| {
            let waited_ms = ticket.waited.as_millis().try_into().unwrap_or(u32::MAX);
            Rung {
                rating: ticket.rating,
                waited_ms,
                place,
                links: [0; 2],
                size: ticket.size,
                is_taken: false,
            }
        }));
        rungs.sort_by_key(|rung| u64::from(rung.rating) << 32 | u64::from(!rung.waited_ms));
        rungs.iter_mut().zip(0u32..).for_each(|(rung, at)| rung.links = [at.wrapping_sub(1), at + 1]);
        Self(rungs)
    }

    fn ticket(&self, rung: usize) -> Ticket {
        let Rung { rating, size, waited_ms, .. } = self.0[rung];
        Ticket { rating, size, waited: Duration::from_millis(waited_ms.into()) }
    }

    fn link(&self, rung: usize, side: usize) -> Option<usize> {
        Some(self.0[rung].links[side] as usize).filter(|next| *next < self.0.len())
    }

    fn take(&mut self, rung: usize) -> usize {
        let Rung { links, place, .. } = self.0[rung];
        for side in 0..2 {
            self.link(rung, side).into_iter().for_each(|next| self.0[next].links[1 - side] = links[1 - side]);
        }
        self.0[rung].is_taken = true;
        place as usize
    }

    /// The rungs that are left from these two outwards, the nearest to `rating` first.
    fn around(&self, mut ends: [Option<usize>; 2], rating: u32) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let side = (0..2)
                .filter(|side| ends[*side].is_some())
                .min_by_key(|side| ends[*side].map(|rung| self.0[rung].rating.abs_diff(rating)))?;
            ends[side].inspect(|rung| ends[side] = self.link(*rung, side))
        })
    }

    /// The first that is left, from a rung on to one side. The way there is shortened for the next time.
    fn skip_taken(&mut self, from: Option<usize>, side: usize) -> Option<usize> {
        let found =
            std::iter::successors(from, |rung| self.link(*rung, side)).find(|rung| !self.0[*rung].is_taken);
        let mut next = from;
        while let Some(rung) = next.filter(|rung| self.0[*rung].is_taken) {
            next = self.link(rung, side);
            self.0[rung].links[side] = found.map_or(u32::MAX, |found| found as u32);
        }
        found
    }

    /// Takes a ticket for a running match that has so many seats free on one team.
    pub(super) fn fill(
        &mut self,
        mode: &Mode,
        rating: u32,
        free: usize,
        may: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        let above = self.0.partition_point(|rung| rung.rating < rating);
        let ends = [
            self.skip_taken(above.checked_sub(1), 0),
            self.skip_taken(Some(above).filter(|it| *it < self.0.len()), 1),
        ];
        let near = self.around(ends, rating);
        let fits = |rung: &usize| {
            let ticket = self.ticket(*rung);
            usize::from(ticket.size) <= free
                && ticket.rating.abs_diff(rating) <= mode.window_after(ticket.waited)
                && may(self.0[*rung].place as usize)
        };
        let rung = near
            .take(mode.seats() * LOOKS_FOR_SEAT)
            .filter(fits)
            .max_by_key(|rung| self.ticket(*rung).waited)?;
        Some(self.take(rung))
    }

    fn gather(&self, mode: &Mode, anchor: usize) -> Option<Teams> {
        let (Ticket { rating, waited, .. }, most) = (self.ticket(anchor), usize::from(mode.team_size));
        let is_near = |rung: &usize| self.ticket(*rung).rating.abs_diff(rating) <= mode.window_after(waited);
        let near = || {
            self.around([0, 1].map(|side| self.link(anchor, side)), rating)
                .take_while(is_near)
                .take(mode.seats() * LOOKS_FOR_SEAT)
        };
        let is_patient = mode.least_players > 0 && waited.as_secs() >= mode.patience_seconds.into();
        let mut short = None;
        // Gives each in turn to the emptiest team, or else to the first that has room.
        let mut deal = |rungs: &mut dyn Iterator<Item = usize>, evenly: bool| {
            let (mut teams, mut sizes) = (vec![Vec::new(); mode.teams.into()], vec![0; mode.teams.into()]);
            for rung in [anchor].into_iter().chain(rungs) {
                let size = usize::from(self.ticket(rung).size);
                let roomy = (0..sizes.len()).filter(|team| sizes[*team] + size <= most);
                let Some(team) = roomy.min_by_key(|team| sizes[*team] * usize::from(evenly)) else {
                    continue;
                };
                sizes[team] += size;
                teams[team].push(rung);
                let fewest = *sizes.iter().min()?;
                let is_fair = mode.backfill || sizes.iter().all(|size| *size <= fewest + 1);
                if fewest == most {
                    return Some(teams);
                } else if evenly
                    && is_patient
                    && is_fair
                    && sizes.iter().sum::<usize>() >= mode.least_players.into()
                {
                    short = Some(teams.clone());
                }
            }
            None
        };
        // The nearest may leave no room for a party, which then goes first.
        let full = deal(&mut near(), true).or_else(|| {
            let mut largest = Vec::from_iter(near());
            largest.sort_by_key(|rung| std::cmp::Reverse(self.ticket(*rung).size));
            deal(&mut largest.into_iter(), false)
        });
        full.or(short)
    }

    /// Those who have waited longest choose first.
    pub(super) fn pair(mut self, mode: &Mode) -> Vec<Teams> {
        let turn = |(rung, at): (&Rung, u64)| u64::from(!rung.waited_ms) << 32 | at;
        let (mut turns, mut matches) = (Vec::from_iter(self.0.iter().zip(0..).map(turn)), Vec::new());
        turns.sort_unstable();
        for anchor in turns.into_iter().map(|turn| turn as u32 as usize) {
            if let Some(mut teams) = (!self.0[anchor].is_taken).then(|| self.gather(mode, anchor)).flatten() {
                balance(&self.0, &mut teams);
                teams.iter_mut().flatten().for_each(|rung| *rung = self.take(*rung));
                matches.push(teams);
            }
        }
        matches
    }
}

/// Swaps tickets of one size between the strongest team and the weakest, while that brings their mean ratings closer.
fn balance(tickets: &[Rung], teams: &mut Teams) {
    let weight = |place: usize| f64::from(tickets[place].rating) * f64::from(tickets[place].size);
    let sizes = Vec::from_iter(
        teams.iter().map(|team| team.iter().map(|place| f64::from(tickets[*place].size)).sum::<f64>()),
    );
    for _ in 0..teams.len() * 4 {
        let mean = |team: &usize| teams[*team].iter().map(|place| weight(*place)).sum::<f64>() / sizes[*team];
        let (manned, by_mean) =
            ((0..teams.len()).filter(|team| sizes[*team] > 0.0), |a: &usize, b: &usize| {
                mean(a).total_cmp(&mean(b))
            });
        let Some((strong, weak)) = manned.clone().max_by(by_mean).zip(manned.min_by(by_mean)) else { return };
        let gap = mean(&strong) - mean(&weak);
        let gap_after = |(a, b): (usize, usize)| {
            (gap - (weight(teams[strong][a]) - weight(teams[weak][b]))
                * (1.0 / sizes[strong] + 1.0 / sizes[weak]))
                .abs()
        };
        let pairs = (0..teams[strong].len()).flat_map(|a| (0..teams[weak].len()).map(move |b| (a, b)));
        let alike = pairs.filter(|(a, b)| tickets[teams[strong][*a]].size == tickets[teams[weak][*b]].size);
        let Some((a, b)) = alike
            .min_by(|x, y| gap_after(*x).total_cmp(&gap_after(*y)))
            .filter(|pair| gap_after(*pair) < gap - 0.5)
        else {
            return;
        };
        (teams[strong][a], teams[weak][b]) = (teams[weak][b], teams[strong][a]);
    }
}

impl Mode {
    /// With so many teams of so many players, in a kind of room.
    pub fn new(kind: &str, teams: u8, team_size: u8) -> Self {
        Self { kind: kind.into(), teams, team_size, ..Self::default() }
    }

    /// For a kind of room that runs the game, with this header's build and teams. They must be of one size, and numbered from 0.
    pub fn hosted(kind: &str, header: &Header) -> Self {
        let teams = header.seats.iter().map(|seat| seat.team.saturating_add(1)).max().unwrap_or(1);
        let team_size = u8::try_from(header.seats.len() / usize::from(teams)).unwrap_or(u8::MAX);
        Self { build: header.build.name().into(), ..Self::new(kind, teams, team_size) }
    }

    /// The same for lockstep or rollback through [`App::relays`](tickwire_server::App::relays), which is played with all of this header.
    /// It panics for one that is too large to send.
    #[track_caller]
    pub fn relayed(header: &Header) -> Self {
        let setup = hex::encode(header.to_bytes().expect("the header is within its limits"));
        Self { setup, ..Self::hosted("lockstep", header) }
    }

    fn seats(&self) -> usize {
        usize::from(self.teams) * usize::from(self.team_size)
    }

    fn window_after(&self, waited: Duration) -> u32 {
        self.window.saturating_add((waited.as_secs_f64() * f64::from(self.widening)) as u32).min(self.widest)
    }

    /// One pass over a queue: the matches that these tickets make.
    pub fn pair(&self, tickets: &[Ticket]) -> Vec<Teams> {
        Ladder::new(tickets).pair(self)
    }

    pub(super) fn check(&self) -> Result<(), &'static str> {
        match hex::decode(&self.setup) {
            _ if self.teams == 0 || !(1..=100).contains(&self.team_size) || self.seats() > 256 => {
                Err("it needs a team or more, of 1 to 100 players, and up to 256 in all")
            }
            _ if usize::from(self.least_players) > self.seats() => {
                Err("least_players is more than a match has")
            }
            decoded => decoded.map(drop).map_err(|_| "setup is not hex"),
        }
    }
}
