//! What differs between a game that the server runs and one that it relays.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use tickwire::authority::{self, Replicated, ServerOptions};
use tickwire::client::protocol::{RoomId, Verdict};
use tickwire::client::{HostedMatch, Match, RelayedMatch};
use tickwire::server::{App, Hosted, MemberId};
use tickwire::services::matchmaking;
use tickwire::sync::{self, Effect, Header, InputError, Outcome, Pacing, Seat};
use tickwire::wire::Tick;

use crate::games::{Serial, Subject};

/// What all machines must agree on.
#[derive(Default)]
pub(crate) struct Truth {
    checksums: BTreeMap<(RoomId, Tick), u32>,
    /// The newest world of each room that the server runs.
    worlds: BTreeMap<RoomId, Vec<u8>>,
}

/// One machine's game.
pub(crate) trait Mode: Match + Sized {
    type Game: Subject;
    const IS_RELAYED: bool;

    fn serve(app: App, header: &Header, players: u8, truth: &Arc<Mutex<Truth>>) -> (App, matchmaking::Mode);

    /// One that is on its way into a match.
    fn start(header: &Header, searches: bool, rng: &mut Rng) -> Self;

    fn set_input(&mut self, input: &<Self::Game as sync::Simulation>::Input);

    fn command(&mut self, command: &<Self::Game as sync::Simulation>::Command) -> Result<(), InputError>;

    fn stats(&self) -> impl Debug;

    /// The ticks before this one are final.
    fn confirmed(&self) -> Tick;

    fn last_command(&self, seat: Seat) -> Option<Serial>;

    /// Panics at anything unsafe that the last update shows. `open` has the effects that are still to be settled.
    fn check(&mut self, room: RoomId, truth: &mut Truth, open: &mut BTreeSet<u64>);

    /// Whether it has ended as it should, for a game that is over after `last`.
    fn ends(&mut self, last: Tick, room: RoomId, truth: &Truth) -> bool;
}

fn check_effects<E>(effects: &[Effect<E>], open: &mut BTreeSet<u64>) {
    for Effect { id, outcome, .. } in effects {
        let is_in_turn = if *outcome == Outcome::Predicted { open.insert(*id) } else { open.remove(id) };
        assert!(is_in_turn, "effect {id} is {outcome:?} out of turn");
    }
}

impl<G: Subject + Replicated> Mode for HostedMatch<G>
where
    authority::Server<G, MemberId>: Send,
{
    type Game = G;
    const IS_RELAYED: bool = false;

    fn serve(app: App, header: &Header, players: u8, truth: &Arc<Mutex<Truth>>) -> (App, matchmaking::Mode) {
        let (header, truth) = (header.clone(), truth.clone());
        let app = app.room("game", move |setup| {
            let (room, truth) =
                (Hosted::<G>::movable(setup, header.clone(), ServerOptions::default())?, truth.clone());
            let room = room.after_tick(move |server, context| {
                truth
                    .lock()
                    .unwrap()
                    .worlds
                    .extend(G::RESTS.then(|| (context.id(), server.world().to_bytes().unwrap())));
            });
            let mut plan = room.plan();
            plan.checkpoint = Some(Duration::from_secs(1));
            Ok(plan)
        });
        (app, matchmaking::Mode::new("game", players, 1))
    }

    fn start(header: &Header, searches: bool, _: &mut Rng) -> Self {
        let mut play = Self::new(header.build.clone());
        if searches {
            play.find_match("game")
        } else {
            play.join("game")
        }
        play
    }

    fn set_input(&mut self, input: &G::Input) {
        self.game.set_input(input).unwrap();
    }

    fn command(&mut self, command: &G::Command) -> Result<(), InputError> {
        self.game.command(command)
    }

    fn stats(&self) -> impl Debug {
        self.game.stats()
    }

    fn confirmed(&self) -> Tick {
        self.game.stats().answered
    }

    fn last_command(&self, seat: Seat) -> Option<Serial> {
        self.game.world()?.last_command(seat)
    }

    fn check(&mut self, _: RoomId, _: &mut Truth, open: &mut BTreeSet<u64>) {
        if self.events().contains(&authority::ClientEvent::Moved) {
            open.clear();
        }
        check_effects(self.game.effects(), open);
        assert!(self.game.scene().is_sorted_by(|first, second| first.id < second.id));
    }

    fn ends(&mut self, _: Tick, room: RoomId, truth: &Truth) -> bool {
        !G::RESTS
            || self.game.world().map(|world| world.to_bytes().unwrap()).as_ref() == truth.worlds.get(&room)
    }
}

impl<G: Subject> Mode for RelayedMatch<G> {
    type Game = G;
    const IS_RELAYED: bool = true;

    fn serve(app: App, header: &Header, _: u8, _: &Arc<Mutex<Truth>>) -> (App, matchmaking::Mode) {
        (app.relays(), matchmaking::Mode::relayed(header))
    }

    fn start(header: &Header, searches: bool, rng: &mut Rng) -> Self {
        let rollback = Pacing::Rollback { input_delay: rng.u8(..5), window: rng.u8(1..30) };
        let pacings = [
            Pacing::Adaptive,
            Pacing::Immediate,
            Pacing::Buffered(Duration::from_millis(100)),
            Pacing::ROLLBACK,
            rollback,
        ];
        let mut options = sync::Options::from(pacings[rng.usize(..5)]);
        options.from_start = rng.bool();
        let mut play = Self::new(header.build.clone(), options);
        if searches {
            play.find_match("game")
        } else {
            play.join(header).unwrap()
        }
        play
    }

    fn set_input(&mut self, input: &G::Input) {
        self.game.set_input(input).unwrap();
    }

    fn command(&mut self, command: &G::Command) -> Result<(), InputError> {
        self.game.command(command)
    }

    fn stats(&self) -> impl Debug {
        self.game.session.stats()
    }

    fn confirmed(&self) -> Tick {
        self.game.session.stats().confirmed
    }

    fn last_command(&self, seat: Seat) -> Option<Serial> {
        self.game.world()?.last_command(seat)
    }

    fn check(&mut self, room: RoomId, truth: &mut Truth, open: &mut BTreeSet<u64>) {
        assert!(
            !self.events().iter().any(|event| matches!(event, sync::Event::Desync(_))),
            "{:?}",
            self.events()
        );
        check_effects(self.game.effects(), open);
        let tick = Tick(self.confirmed().0.saturating_sub(1));
        if let Some(own) = self.game.session.checksum_of(tick) {
            assert_eq!(
                own,
                *truth.checksums.entry((room, tick)).or_insert(own),
                "the states differ after tick {tick}"
            );
        }
    }

    fn ends(&mut self, last: Tick, _: RoomId, _: &Truth) -> bool {
        self.report(last, "draw");
        let is_agreed =
            |it: &&Verdict| assert!(it.result.is_some() && !it.is_disputed && it.silent.is_empty(), "{it:?}");
        self.verdict().inspect(is_agreed).is_some()
    }
}
