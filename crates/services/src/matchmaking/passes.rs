//! The keeper's rounds: finding matches, and giving them rooms.

use std::sync::Arc;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use tickwire_client::protocol::{Recipe, RoomId};
use tickwire_client::{Code, Failure};
use tickwire_server::Seating;

use super::desk::{News, send};
use super::parties::GONE;
use super::queue::Lineup;
use super::{Mode, Shared};
use crate::api::malformed;
use crate::results;

const ASKED_AT_ONCE: usize = 64;

impl Shared {
    /// How the running matches that are kept filled stand now.
    async fn seatings(&self, wants_all: bool) -> Vec<Seating> {
        let rooms = self.lobby().map(|lobby| lobby.queue.openings(wants_all)).unwrap_or_default();
        let look = |room| async move {
            let seating = tokio::time::timeout(super::PASS_EVERY / 2, self.hub.seating(room)).await.ok()?;
            let has_closed = seating.as_ref().is_err_and(|why| why.code == Code::NOT_FOUND);
            has_closed.then(|| self.lobby().map(|mut lobby| lobby.queue.forget_opening(room)));
            seating.ok()
        };
        stream::iter(rooms)
            .map(look)
            .buffered(ASKED_AT_ONCE)
            .boxed()
            .collect::<Vec<_>>()
            .await
            .into_iter()
            .flatten()
            .collect()
    }

    pub(super) async fn pass(self: Arc<Self>) -> Result<(), Failure> {
        let (seatings, hub) = (self.seatings(false).await, self.hub.clone());
        let pass = move || {
            let (start, modes) = (self.hub.now(), self.modes());
            let lineups =
                self.lobby().map(|mut lobby| lobby.queue.pass(&modes, &seatings)).unwrap_or_default();
            self.hub.count("matchmaking_microseconds", "", (self.hub.now() - start).as_micros() as u64);
            lineups.into_iter().for_each(|lineup| self.hub.spawn(self.clone().seat(lineup)));
        };
        hub.work(pass).await
    }

    /// Forgets matches that have closed, and the members of parties who have gone with their nodes.
    pub(super) async fn tidy(self: Arc<Self>) -> Result<(), Failure> {
        self.seatings(true).await;
        let (own, members) = (
            &*self,
            self.lobby().map(|lobby| Vec::from_iter(lobby.codes.keys().cloned())).unwrap_or_default(),
        );
        stream::iter(members)
            .for_each_concurrent(ASKED_AT_ONCE, |member| async move { _ = own.check(&member, None).await })
            .await;
        Ok(())
    }

    /// Whether a player is there, and still has this search. If not, it is ended.
    async fn check(&self, player: &str, search: Option<u64>) -> Result<(), Failure> {
        let answer = send(&self.hub, player, News::Check(search)).await;
        match answer {
            Ok(true) => return Ok(()),
            Ok(false) | Err(Failure { code: Code::NOT_FOUND, .. }) => {}
            Err(why) => return Err(Failure::new(Code::BUSY, why)),
        }
        let mut lobby = self.lobby()?;
        search.inspect(|number| lobby.queue.end(*number, &Failure::new(Code::CANCELLED, GONE)));
        answer.is_err().then(|| lobby.withdraw(player, GONE));
        Err(Failure::new(Code::BUSY, GONE))
    }

    /// Until it has arrived, or their search would never end. Only the first that does counts.
    fn tell_seat(&self, player: String, seat: News) {
        let (hub, mut sent) = (self.hub.clone(), send(&self.hub, &player, seat.clone()));
        self.hub.spawn(async move {
            while sent.await.is_err_and(|why| why.code.is_transient()) {
                tokio::time::sleep(super::PASS_EVERY).await;
                sent = send(&hub, &player, seat.clone());
            }
        });
    }

    pub(super) async fn seat(self: Arc<Self>, lineup: Lineup) {
        let mode = self.modes()[&lineup.pool.mode].clone();
        let seated = self.reserve(&lineup, &mode).await;
        if let Ok(room) = seated {
            self.hub.count("players_matched", "", lineup.players.len() as u64);
            lineup
                .players
                .iter()
                .for_each(|(player, _, search)| self.tell_seat(player.clone(), News::Seat(*search, room.0)));
        }
        // Even while NATS is away, or these searches would stay as they are for good.
        self.lobby.lock().queue.settle(lineup, seated, &mode);
    }

    async fn reserve(
        &self,
        Lineup { pool, room, players, .. }: &Lineup,
        mode: &Mode,
    ) -> Result<RoomId, Failure> {
        let checks =
            Vec::from_iter(players.iter().map(|(player, _, search)| self.check(player, Some(*search))));
        join_all(checks).await.into_iter().collect::<Result<(), _>>()?;
        let recipe = Recipe { kind: mode.kind.clone(), label: pool.mode.clone(), setup: pool.setup.clone() };
        let id = match room {
            Some(running) => *running,
            None => self.hub.create_room_for(&recipe, true, &pool.region, pool.version).await?.id,
        };
        let fill = async {
            for (player, team, _) in players {
                self.hub.reserve_on_team(id, *team, player).await?;
            }
            let teams = Vec::from_iter(players.iter().map(|(player, team, _)| (player.clone(), *team)));
            results::expect(&self.hub, id, &pool.mode, mode.rated && !mode.backfill, teams).await
        };
        let Err(why) = fill.await else { return Ok(id) };
        if room.is_none() {
            _ = self.hub.close_room(id).await;
        }
        Err(match why.code {
            Code::FULL => malformed(format_args!(
                "the room does not have the mode's {} teams of {}",
                mode.teams, mode.team_size
            )),
            _ => Failure::new(Code::BUSY, why),
        })
    }
}
