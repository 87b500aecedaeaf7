//! One match on loopback: a socket for the server, and one behind its own bad link for each player.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use arena::Arena;
use duel::Duel;
use serde_json::{Value, json};
use tickwire::link::LinkSpec;
use tickwire::net::{Driver, Host, Options, generate_key};
use tickwire::sync::{CHANNELS, Effect, Seat};
use tickwire::transport::{Endpoint, Event, PeerId, Repair, Trust};
use tickwire::wire::Time;

use super::Settings;
use super::hosted::Hosted;
use super::relayed::Relayed;
use crate::demo::games::{Bundled, Keys};
use crate::demo::{Game, Mode};

const FRAME: Duration = Duration::from_micros(16_667);
/// If the page asks for no frame for this long, as when its tab is hidden, a bot plays the seat.
const PAGE_PATIENCE: Duration = Duration::from_millis(150);

/// Both ends of each player's connection: what the server calls them, and what they call the server.
pub(super) type Peers<'a> = &'a [[PeerId; 2]];

/// A game in one mode of play.
pub(super) trait Play {
    /// Hands over a message: to a seat's machine, or with `None` to the server.
    fn receive(&mut self, now: Time, to: Option<Seat>, from: PeerId, message: &[u8]);

    fn serve(&mut self, now: Time, endpoint: &mut Endpoint) -> anyhow::Result<()>;

    /// Runs one frame of a seat's machine. With no keys, its bot plays.
    fn frame(&mut self, now: Time, seat: Seat, keys: &[Keys], endpoint: &mut Endpoint) -> anyhow::Result<()>;

    /// What seat 0 has on its screen after its last frame.
    fn show(&mut self, now: Time, settings: &Settings) -> Value;
}

pub(super) fn effects<G: Bundled>(effects: &[Effect<G::Effect>]) -> Value {
    let told = effects.iter().map(
        |it| json!({ "id": it.id, "outcome": format!("{:?}", it.outcome), "value": G::effect(&it.value) }),
    );
    told.collect()
}

pub(super) struct Stage {
    server: Host,
    /// Each with its name for the server, and when its next frame is due.
    clients: Vec<(Host, PeerId, Time)>,
    play: Box<dyn Play>,
    origin: Instant,
    /// A connection has been lost, and the match must start again.
    pub(super) is_broken: bool,
}

impl Stage {
    pub(super) fn new(settings: &Settings, link: &LinkSpec, seed: u64) -> anyhow::Result<Self> {
        let mut options = Options::default();
        options.driver = Driver::Polled;
        options.transport.channel_defaults.repair = if settings.repair { Repair::Lean } else { Repair::Off };
        options.transport.channel(CHANNELS[0]).repair = Repair::Off;
        let key = generate_key();
        let (trust, mut server) =
            (Trust::pin(key.public_key()), Host::server("127.0.0.1:0", key, options.clone())?);
        let (mut clients, mut peers) = (Vec::new(), Vec::new());
        for seat in 0..if settings.game == Game::Duel { 2 } else { arena::HEROES as u64 } {
            options.link_seed = seed.wrapping_mul(16).wrapping_add(seat);
            let (mut client, to_server) = Host::client(server.local_addr(), trust.clone(), options.clone())?;
            // The link turns bad once they have met, so that a match starts at once.
            let (start, mut met) = (Instant::now(), [None; 2]);
            while met.contains(&None) {
                ensure!(start.elapsed() < Duration::from_secs(10), "UDP does not pass on loopback");
                for (host, peer) in [&mut server, &mut client].into_iter().zip(&mut met) {
                    while let Some(event) = host.poll_event() {
                        *peer = peer.or(matches!(event, Event::Connected { .. }).then(|| event.peer()));
                    }
                }
            }
            peers.push([met[0].context("the client has no name")?, to_server]);
            clients.push((client, to_server, Time::ZERO));
        }
        let play: Box<dyn Play> = match (settings.game, settings.mode) {
            (_, Mode::Authoritative) => Box::new(Hosted::new(&peers, seed, settings)?),
            (Game::Arena, _) => Box::new(Relayed::<Arena>::new(&peers, seed, settings)?),
            (Game::Duel, _) => Box::new(Relayed::<Duel>::new(&peers, seed, settings)?),
        };
        let mut stage = Self { server, clients, play, origin: Instant::now(), is_broken: false };
        stage.set_link(link);
        Ok(stage)
    }

    pub(super) fn set_link(&mut self, link: &LinkSpec) {
        self.clients.iter_mut().for_each(|(host, ..)| host.set_link(link.clone()));
    }

    fn now(&self) -> Time {
        Time::ZERO + self.origin.elapsed()
    }

    fn receive(&mut self, seat: Option<Seat>) {
        let now = self.now();
        let host = seat.map_or(&mut self.server, |seat| &mut self.clients[seat.index()].0);
        while let Some(event) = host.poll_event() {
            match event {
                Event::Message { peer, data, .. } => self.play.receive(now, seat, peer, &data),
                Event::Closed { .. } => self.is_broken = true,
                _ => {}
            }
        }
    }

    fn frame(&mut self, seat: Seat, keys: &[Keys], next_in: Duration) -> anyhow::Result<()> {
        let now = self.now();
        let (host, _, due) = &mut self.clients[seat.index()];
        *due = now + next_in;
        host.with_endpoint(|endpoint| self.play.frame(now, seat, keys, endpoint))?;
        host.flush();
        Ok(())
    }

    /// Moves every socket's packets, and runs the ticks and the bots' frames that are due.
    pub(super) fn serve(&mut self) -> anyhow::Result<()> {
        self.receive(None);
        let now = self.now();
        self.server.with_endpoint(|endpoint| self.play.serve(now, endpoint))?;
        self.server.flush();
        for seat in (0..self.clients.len() as u16).map(Seat) {
            self.receive(Some(seat));
            if self.clients[seat.index()].2 <= now {
                self.frame(seat, &[], FRAME)?;
            }
        }
        Ok(())
    }

    /// Runs a frame for the page, and gives what it is to draw.
    pub(super) fn show(&mut self, keys: &[Keys], settings: &Settings) -> anyhow::Result<Value> {
        self.frame(Seat(0), keys, PAGE_PATIENCE)?;
        let mut frame = self.play.show(self.now(), settings);
        let (host, server, _) = &self.clients[0];
        let link = host.stats(*server).unwrap_or_default();
        frame["link"] = json!({
            "roundTrip": link.round_trip.as_secs_f64() * 1000.0, "sent": link.packets_sent, "lost": link.packets_lost, "kbit": crate::report::kbit(link.receive_rate as f64, 1.0),
        });
        Ok(frame)
    }
}
