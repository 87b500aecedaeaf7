//! An authoritative game on a simulated network.

use std::collections::BTreeMap;
use std::time::Duration;

use super::{Network, Player, parse};
use crate::authority::{Client, ClientOptions, Replicated, Server, ServerEvent, ServerOptions};
use crate::link::LinkSpec;
use crate::sync::{CHANNELS, Header, Seat};
use crate::transport::{Event, PeerId, Reason};
use crate::wire::Time;

/// A [`Server`] and its [`Client`]s, over the real transport on a [`Network`].
///
/// It panics where a test should fail: at a header, an option or a link that is not valid, and at a
/// [`ServerError`](crate::authority::ServerError).
pub struct TestAuthority<G: Replicated> {
    /// For changing links and reading traffic.
    pub network: Network,
    /// For its world and its statistics.
    pub server: Server<G, PeerId>,
    /// All that the server has told.
    pub events: Vec<ServerEvent<PeerId>>,
    /// How many frames each client draws. Default 60.
    pub frames_per_second: u32,
    /// How long each of the server's ticks takes. Default: no time.
    pub tick_cost: Duration,
    /// The most bytes of one snapshot, beside what the link allows. Default: no limit.
    pub budget: usize,
    server_busy_until: Time,
    /// Each with the time until which it is busy.
    clients: BTreeMap<PeerId, (Player, Client<G, PeerId>, Time)>,
}

impl<G: Replicated> std::fmt::Debug for TestAuthority<G> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("TestAuthority").field("clients", &self.clients).finish_non_exhaustive()
    }
}

impl<G: Replicated> TestAuthority<G> {
    /// A server with no clients yet. `seed` is the network's.
    #[track_caller]
    pub fn new(header: Header, options: ServerOptions, seed: u64) -> Self {
        Self {
            network: super::for_play(seed),
            server: Server::new(header, options).unwrap_or_else(|error| panic!("{error}")),
            events: Vec::new(),
            frames_per_second: 60,
            tick_cost: Duration::ZERO,
            budget: usize::MAX,
            server_busy_until: Time::ZERO,
            clients: BTreeMap::new(),
        }
    }

    /// Adds a player behind a link such as `"4g"`, at any time.
    #[track_caller]
    pub fn play(&mut self, seat: Seat, link: &str) -> Player {
        self.try_join(Some(seat), &parse(link)).unwrap_or_else(|reason| panic!("cannot join: {reason}"))
    }

    /// Adds a spectator.
    #[track_caller]
    pub fn watch(&mut self, link: &str) -> Player {
        self.try_join(None, &parse(link)).unwrap_or_else(|reason| panic!("cannot join: {reason}"))
    }

    /// Adds either, or gives the reason that it could not connect. The others play on meanwhile, holding what they held.
    #[track_caller]
    pub fn try_join(&mut self, seat: Option<Seat>, link: &LinkSpec) -> Result<Player, Reason> {
        let dialed = self.network.dial(link, super::trust());
        let player = loop {
            match self.network.answer(dialed) {
                Some(answer) => break answer?,
                None => self.frame(|_| {}),
            }
        };
        match seat {
            Some(seat) => self.server.admit_player(player.id, seat).unwrap_or_else(|error| panic!("{error}")),
            None => self.server.admit_spectator(player.id),
        }
        let client = Client::new(player.server, self.server.header().build.clone(), ClientOptions::default());
        self.clients.insert(player.id, (player, client, Time::ZERO));
        Ok(player)
    }

    /// Ends a client with no word to the server.
    pub fn crash(&mut self, player: Player) {
        self.clients.remove(&player.id);
        self.network.set_link(player, "loss=100%");
    }

    /// Keeps a client's game from its next frames for so long, or with `None` the server's from its ticks. Messages pile up meanwhile.
    #[track_caller]
    pub fn stall(&mut self, player: Option<Player>, span: Duration) {
        *match player {
            Some(player) => &mut self.clients.get_mut(&player.id).expect("it has not crashed").2,
            None => &mut self.server_busy_until,
        } = self.network.now() + span;
    }

    /// A client.
    #[track_caller]
    pub fn client(&mut self, player: Player) -> &mut Client<G, PeerId> {
        &mut self.clients.get_mut(&player.id).expect("it has not crashed").1
    }

    /// Lets time pass. After each frame's update, `play` is given every client that has a world, to draw it and set its input.
    pub fn run(&mut self, span: Duration, mut play: impl FnMut(&mut Client<G, PeerId>)) {
        let end = self.network.now() + span;
        while self.network.now() < end {
            self.frame(&mut play);
        }
    }

    /// Runs one frame on every client, and the server until the next.
    pub fn frame(&mut self, mut play: impl FnMut(&mut Client<G, PeerId>)) {
        let now = self.network.now();
        for (player, client, _) in self.clients.values_mut().filter(|(.., busy_until)| *busy_until <= now) {
            let endpoint = self.network.client(*player);
            while let Some(event) = endpoint.poll_event() {
                if let Event::Message { data, .. } = event {
                    client.handle_message(now, &data);
                }
            }
            client.update(now);
            while let Some(message) = client.poll_message() {
                crate::deliver(endpoint, message);
            }
            if client.world().is_some() {
                play(client);
            }
        }
        let end = super::next_frame(now, self.frames_per_second.into());
        while self.network.now() < end {
            self.serve();
            let is_busy = self.server_busy_until > self.network.now();
            self.network
                .step(if is_busy { self.server_busy_until } else { self.server.poll_deadline() }.min(end));
        }
    }

    fn serve(&mut self) {
        let now = self.network.now();
        if now < self.server_busy_until {
            return;
        }
        self.send();
        let (endpoint, interval) = (self.network.server(), self.server.send_interval());
        while let Some(event) = endpoint.poll_event() {
            match event {
                Event::Message { peer, data, .. } => self.server.handle_message(now, peer, &data),
                Event::Closed { peer, .. } => self.server.remove(peer),
                _ => {}
            }
        }
        // The clock is read once before the first tick, and once after each.
        let mut readings = 0..;
        let clock = || {
            self.server_busy_until = now + self.tick_cost * readings.next().unwrap_or(0);
            self.server_busy_until
        };
        let budget = |peer| endpoint.budget(peer, CHANNELS[0], interval).bytes.min(self.budget);
        self.server.update(clock, budget).unwrap_or_else(|error| panic!("{error}"));
        if self.server_busy_until == now {
            self.send();
        }
        self.events.extend(std::iter::from_fn(|| self.server.poll_event()));
    }

    fn send(&mut self) {
        while let Some(message) = self.server.poll_message() {
            crate::deliver(self.network.server(), message);
        }
    }
}
