//! A match on a simulated network.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Network, Player, parse};
use crate::link::LinkSpec;
use crate::sync::{Game, Header, Options, Relay, RelayEvent, Seat, Session, Simulation};
use crate::transport::{Event, PeerId, Reason};
use crate::wire::Wire;

/// How long [`TestRelay::finish`] waits for the last machine.
const FINISH_TIME: Duration = Duration::from_secs(120);

/// A relay and your game on several machines, over the real transport on a [`Network`].
///
/// Each machine draws 60 frames a second, and the relay answers at once. It panics where a test should fail: at a header
/// or a link that is not valid, and at a [`GameError`](crate::sync::GameError).
pub struct TestRelay<G: Simulation> {
    /// For changing links and reading traffic.
    pub network: Network,
    /// For its events, its replay, and changes to the match.
    pub relay: Relay<PeerId>,
    /// All that the relay has told.
    pub events: Vec<RelayEvent<PeerId>>,
    games: BTreeMap<PeerId, (Player, Game<G, PeerId>)>,
}

impl<G: Simulation> std::fmt::Debug for TestRelay<G> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TestRelay").field("games", &self.games).finish_non_exhaustive()
    }
}

impl<G: Simulation + Wire + Clone> TestRelay<G> {
    /// A relay with no players yet. `seed` is the network's.
    #[track_caller]
    pub fn new(header: Header, seed: u64) -> Self {
        let relay = Relay::new(header).unwrap_or_else(|error| panic!("{error}"));
        Self { network: super::for_play(seed), relay, events: Vec::new(), games: BTreeMap::new() }
    }

    /// Adds a player behind a link such as `"4g"`, before the start or at any time after.
    #[track_caller]
    pub fn play(&mut self, seat: Seat, link: &str, options: impl Into<Options>) -> Player {
        self.try_join(Some(seat), &parse(link), options)
            .unwrap_or_else(|reason| panic!("cannot join: {reason}"))
    }

    /// Adds a spectator.
    #[track_caller]
    pub fn watch(&mut self, link: &str, options: impl Into<Options>) -> Player {
        self.try_join(None, &parse(link), options).unwrap_or_else(|reason| panic!("cannot join: {reason}"))
    }

    /// Adds either, or gives the reason that it could not connect. The others play on meanwhile, holding what they held.
    #[track_caller]
    pub fn try_join(
        &mut self,
        seat: Option<Seat>,
        link: &LinkSpec,
        options: impl Into<Options>,
    ) -> Result<Player, Reason> {
        let dialed = self.network.dial(link, super::trust());
        let player = loop {
            match self.network.answer(dialed) {
                Some(answer) => break answer?,
                None => self.frame(|_| {}),
            }
        };
        match seat {
            Some(seat) => {
                self.relay.admit_player(player.id, &[seat]).unwrap_or_else(|error| panic!("{error}"))
            }
            None => self.relay.admit_spectator(player.id),
        }
        let session = Session::join(player.server, self.relay.header().build.clone(), options);
        self.games.insert(player.id, (player, Game::new(session)));
        Ok(player)
    }

    /// Ends a machine's game with no word to anyone.
    pub fn crash(&mut self, player: Player) {
        self.games.remove(&player.id);
        self.network.set_link(player, "loss=100%");
    }

    /// A machine's game.
    #[track_caller]
    pub fn game(&mut self, player: Player) -> &mut Game<G, PeerId> {
        &mut self.games.get_mut(&player.id).expect("it has not crashed").1
    }

    /// Lets time pass. In each frame, `play` is given every game that has a world, to set its inputs.
    pub fn run(&mut self, span: Duration, mut play: impl FnMut(&mut Game<G, PeerId>)) {
        let end = self.network.now() + span;
        while self.network.now() < end {
            self.frame(&mut play);
        }
    }

    /// Ends the round and returns its last world. It panics unless every machine has that, and none was ever out of sync.
    #[track_caller]
    pub fn finish(&mut self) -> G {
        assert!(self.relay.open_tick().0 > 0, "the round has not begun; does every seat have its player?");
        self.relay.finish();
        let end = self.network.now() + FINISH_TIME + self.relay.header().rules.spectator_delay;
        while !self.is_finished() {
            assert!(self.network.now() < end, "a machine did not reach the end: {:?}", self.events);
            self.frame(|_| {});
        }
        if let Some(RelayEvent::Desync(_, desync)) =
            self.events.iter().find(|it| matches!(it, RelayEvent::Desync(..)))
        {
            panic!("{desync}");
        }
        let mut worlds = self.games.values().filter_map(|(_, game)| game.world());
        let first = worlds.next().expect("the match has a machine");
        assert!(worlds.all(|world| world.to_bytes() == first.to_bytes()), "the machines' last worlds differ");
        first.clone()
    }

    /// Whether every machine has run the last tick, and the relay has judged it.
    pub fn is_finished(&self) -> bool {
        let mut news = self.events.iter().rev();
        news.find(|event| matches!(event, RelayEvent::Started | RelayEvent::Finished))
            == Some(&RelayEvent::Finished)
            && self.games.values().all(|(_, game)| game.session.is_finished())
    }

    /// Runs one frame on every machine, and the relay until the next.
    pub fn frame(&mut self, mut play: impl FnMut(&mut Game<G, PeerId>)) {
        let now = self.network.now();
        for (player, game) in self.games.values_mut() {
            let endpoint = self.network.client(*player);
            while let Some(event) = endpoint.poll_event() {
                match event {
                    Event::Message { peer, data, .. } => game.session.handle_message(now, peer, &data),
                    Event::Closed { peer, .. } => game.session.remove_peer(peer),
                    _ => {}
                }
            }
            if game.world().is_some() {
                play(game);
            }
            game.update(|| now).unwrap_or_else(|error| panic!("{error}"));
            while let Some(message) = game.session.poll_message() {
                crate::deliver(endpoint, message);
            }
        }
        let end = super::next_frame(now, 60);
        while self.network.now() < end {
            self.network.step(self.relay.poll_deadline().min(end));
            self.serve();
        }
    }

    fn serve(&mut self) {
        let (now, server) = (self.network.now(), self.network.server());
        if !server.has_event() && now < self.relay.poll_deadline() {
            return;
        }
        while let Some(event) = server.poll_event() {
            match event {
                Event::Message { peer, data, .. } => self.relay.handle_message(now, peer, &data),
                Event::Closed { peer, .. } => self.relay.remove(peer),
                _ => {}
            }
        }
        self.relay.update(now);
        while let Some(message) = self.relay.poll_message() {
            crate::deliver(server, message);
        }
        self.events.extend(std::iter::from_fn(|| self.relay.poll_event()));
    }
}
