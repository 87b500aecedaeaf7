//! The arena on an authoritative server.

use std::time::Duration;

use arena::Arena;
use serde_json::{Value, json};
use tickwire::authority::{Client, ClientOptions, Server, ServerOptions};
use tickwire::sync::{CHANNELS, Seat};
use tickwire::transport::{Endpoint, PeerId};
use tickwire::wire::{Tick, Time};

use super::Settings;
use super::stage::{Peers, Play, effects};
use crate::demo::games::{Bundled, Keys, arena_sight};
use crate::demo::hosted::play;

/// More than the default, since the page offers links on which a shot is this old.
const MAX_REWIND: Duration = Duration::from_secs(1);

pub(super) struct Hosted {
    server: Server<Arena, PeerId>,
    clients: Vec<Client<Arena, PeerId>>,
    bots: Vec<arena::Bot>,
    player: PeerId,
}

impl Hosted {
    pub(super) fn new(peers: Peers<'_>, seed: u64, settings: &Settings) -> anyhow::Result<Self> {
        let mut options = ServerOptions::default();
        options.sight = settings.interest.then(arena_sight);
        let mut server = Server::new(arena::header(seed), options)?;
        (0..).zip(peers).try_for_each(|(seat, [peer, _])| server.admit_player(*peer, Seat(seat)))?;
        let clients =
            peers.iter().map(|[_, server]| Client::new(*server, arena::build(), ClientOptions::default()));
        Ok(Self { server, clients: clients.collect(), bots: Arena::bots(seed), player: peers[0][0] })
    }
}

impl Play for Hosted {
    fn receive(&mut self, now: Time, to: Option<Seat>, from: PeerId, message: &[u8]) {
        match to {
            Some(seat) => self.clients[seat.index()].handle_message(now, message),
            None => self.server.handle_message(now, from, message),
        }
    }

    fn serve(&mut self, now: Time, endpoint: &mut Endpoint) -> anyhow::Result<()> {
        let interval = self.server.send_interval();
        self.server.update(|| now, |peer| endpoint.budget(peer, CHANNELS[0], interval).bytes)?;
        while let Some(message) = self.server.poll_message() {
            tickwire::deliver(endpoint, message);
        }
        Ok(())
    }

    fn frame(&mut self, now: Time, seat: Seat, keys: &[Keys], endpoint: &mut Endpoint) -> anyhow::Result<()> {
        let client = &mut self.clients[seat.index()];
        if keys.is_empty() {
            let pad = play(client, &mut self.bots[seat.index()], seat);
            client.set_input(&pad)?;
        }
        keys.iter().try_for_each(|keys| client.set_input(&Arena::keyed(keys)))?;
        client.update(now);
        while let Some(message) = client.poll_message() {
            tickwire::deliver(endpoint, message);
        }
        Ok(())
    }

    fn show(&mut self, _: Time, settings: &Settings) -> Value {
        let (client, stats) = (&mut self.clients[0], self.server.stats(self.player).unwrap_or_default());
        let options = &mut client.options;
        (options.predicts, options.interpolates, options.carrier_loses) =
            (settings.prediction, settings.interpolation, settings.repair);
        let rewind = if settings.compensation { MAX_REWIND } else { Duration::ZERO };
        self.server.set_max_rewind(rewind);
        let (clock, jolt) = client.world().map_or((Tick(0), None), |world| (world.clock, world.jolt));
        let clock = clock.max(self.server.world().clock);
        let mut view =
            arena::view::picture(client.scene().iter().map(|drawn| (drawn.id, drawn.entity)), clock, Seat(0));
        view["isJolted"] = jolt.is_some_and(|tick| clock.0 < tick.0 + 2).into();
        json!({
            "view": view, "truth": self.server.world().picture(),
            "effects": effects::<Arena>(client.effects()), "lead": client.stats().lead.as_secs_f64() * 1000.0,
            "corrections": client.stats().corrections, "late": stats.starved_inputs,
        })
    }
}
