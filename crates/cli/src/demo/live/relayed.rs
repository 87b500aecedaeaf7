//! A game in lockstep or with rollback. A spectator beside the relay has the truth.

use serde_json::{Value, json};
use tickwire::sync::{Game, Options, Pacing, Relay, Seat, Session};
use tickwire::transport::{Endpoint, PeerId};
use tickwire::wire::{Tick, Time};

use super::Settings;
use super::stage::{Peers, Play, effects};
use crate::demo::games::{Bundled, Keys};

pub(super) struct Relayed<G: Bundled> {
    /// The spectator is the peer `None`.
    relay: Relay<Option<PeerId>>,
    truth: Game<G, ()>,
    games: Vec<Game<G, PeerId>>,
    bots: Vec<G::Bot>,
    /// Seat 0's world before and after its last tick, with that tick and when it ran.
    shown: Option<([G; 2], Tick, Time)>,
}

impl<G: Bundled> Relayed<G> {
    pub(super) fn new(peers: Peers<'_>, seed: u64, settings: &Settings) -> anyhow::Result<Self> {
        let (mut relay, build) = (Relay::new(G::header(seed))?, G::header(seed).build);
        (0..).zip(peers).try_for_each(|(seat, [peer, _])| relay.admit_player(Some(*peer), &[Seat(seat)]))?;
        relay.admit_spectator(None);
        let mut options = Options::from(settings.mode.pacing());
        options.carrier_loses = settings.repair;
        let games = peers
            .iter()
            .map(|[_, relay]| Game::new(Session::join(*relay, build.clone(), options.clone())))
            .collect();
        let truth = Game::new(Session::join((), build, Pacing::Immediate));
        Ok(Self { relay, truth, games, bots: G::bots(seed), shown: None })
    }
}

impl<G: Bundled> Play for Relayed<G> {
    fn receive(&mut self, now: Time, to: Option<Seat>, from: PeerId, message: &[u8]) {
        match to {
            Some(seat) => self.games[seat.index()].session.handle_message(now, from, message),
            None => self.relay.handle_message(now, Some(from), message),
        }
    }

    fn serve(&mut self, now: Time, endpoint: &mut Endpoint) -> anyhow::Result<()> {
        self.relay.update(now);
        while let Some(message) = self.relay.poll_message() {
            match message.to {
                Some(to) => tickwire::deliver(endpoint, message.readdressed(to)),
                None => self.truth.session.handle_message(now, (), message.bytes),
            }
        }
        self.truth.update(|| now)?;
        while let Some(message) = self.truth.session.poll_message() {
            self.relay.handle_message(now, None, message.bytes);
        }
        Ok(())
    }

    fn frame(&mut self, now: Time, seat: Seat, keys: &[Keys], endpoint: &mut Endpoint) -> anyhow::Result<()> {
        let game = &mut self.games[seat.index()];
        let input = keys
            .last()
            .map(G::keyed)
            .or_else(|| Some(game.world()?.play(&mut self.bots[seat.index()], seat)));
        input.iter().try_for_each(|input| game.set_input(input))?;
        game.update(|| now)?;
        while let Some(message) = game.session.poll_message() {
            tickwire::deliver(endpoint, message);
        }
        Ok(())
    }

    fn show(&mut self, now: Time, settings: &Settings) -> Value {
        let (game, tick) = (&self.games[0], self.relay.header().rate.duration_of(1));
        let stats = game.session.stats();
        if let Some(world) =
            game.world().filter(|_| self.shown.as_ref().is_none_or(|shown| shown.1 != stats.tick))
        {
            let before = self.shown.take().map_or_else(|| world.clone(), |([_, after], ..)| after);
            self.shown = Some(([before, world.clone()], stats.tick, now));
        }
        let view = self.shown.as_ref().map(|([before, after], _, ran_at)| {
            let (mut world, share) = (after.clone(), (now - *ran_at).div_duration_f64(tick).min(1.0));
            world.blend(before, after, if settings.interpolation { share - 1.0 } else { 0.0 });
            world.picture()
        });
        let lead = (stats.tick.0 as f64 - self.relay.open_tick().0 as f64) * tick.as_secs_f64() * 1000.0;
        json!({
            "view": view, "truth": self.truth.world().map(G::picture), "effects": effects::<G>(game.effects()), "lead": lead,
            "corrections": stats.rollbacks, "late": stats.stalled_ticks,
        })
    }
}
