//! The robots that play the bundled games.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::error::Error;
use std::rc::Rc;
use std::time::Duration;

use arena::Arena;
use duel::Duel;
use tickwire::authority::LightClient;
use tickwire::client::protocol::{Join, Leave, Ping, Recipe, TICKS};
use tickwire::client::{Call, Client, Event, HostedMatch, Match, RelayedMatch, Robot};
use tickwire::sync::{self, Pacing, Seat};
use tickwire::wire::{Tick, Time, Wire};

const PING_EVERY: Duration = Duration::from_secs(2);
const JOIN_EVERY: Duration = Duration::from_secs(1);
/// A duel is a minute long.
pub(super) const DUEL_TICKS: u64 = 3600;

type Fault = Box<dyn Error>;

/// What only the games know.
#[derive(Clone, Default)]
pub(super) struct Tally {
    pub(super) frames: Rc<Cell<u64>>,
    pub(super) faults: Rc<RefCell<BTreeMap<String, u64>>>,
}

/// A robot's part in its matches.
pub(super) trait Part {
    fn recipe() -> Option<Recipe>;

    /// Returns whether it has played.
    fn frame(&mut self, now: Time, events: &[Event], client: &mut Client) -> Result<bool, Fault>;
}

/// Logs in, pings, and plays one match after another.
pub(super) struct Player<P> {
    part: P,
    tally: Tally,
    joining: Option<Call<Join>>,
    next_join: Time,
    next_ping: Time,
}

impl<P: Part> Player<P> {
    pub(super) fn new(part: P, seed: u64, tally: &Tally) -> Self {
        let next_ping = Time::ZERO + PING_EVERY.mul_f64(fastrand::Rng::with_seed(seed).f64());
        Self { part, tally: tally.clone(), joining: None, next_join: Time::ZERO, next_ping }
    }
}

impl<P: Part> Robot for Player<P> {
    fn frame(&mut self, now: Time, events: &[Event], client: &mut Client) {
        if client.welcome().is_none() || client.closed().is_some() {
            return;
        }
        if now >= self.next_ping {
            client.call(&Ping);
            self.next_ping += PING_EVERY * (1 + (now - self.next_ping).div_duration_f64(PING_EVERY) as u32);
        }
        if client.room().is_none()
            && now >= self.next_join
            && self.joining.as_ref().is_none_or(Call::is_answered)
        {
            (self.joining, self.next_join) =
                (P::recipe().map(|recipe| client.call(&Join::any(recipe))), now + JOIN_EVERY);
        }
        match self.part.frame(now, events, client) {
            Ok(has_played) => self.tally.frames.update(|frames| frames + u64::from(has_played)),
            Err(fault) => {
                *self.tally.faults.borrow_mut().entry(format!("in its match: {fault}")).or_default() += 1;
                client.room().is_some().then(|| client.call(&Leave));
            }
        }
    }
}

impl Part for () {
    fn recipe() -> Option<Recipe> {
        None
    }

    fn frame(&mut self, _: Time, _: &[Event], _: &mut Client) -> Result<bool, Fault> {
        Ok(false)
    }
}

pub(super) struct Hero {
    play: HostedMatch<Arena>,
    bot: arena::Bot,
}

impl Hero {
    pub(super) fn new(seed: u64) -> Self {
        Self { play: HostedMatch::new(arena::build()), bot: arena::Bot::new(seed) }
    }
}

impl Part for Hero {
    fn recipe() -> Option<Recipe> {
        Some("arena".into())
    }

    fn frame(&mut self, now: Time, events: &[Event], client: &mut Client) -> Result<bool, Fault> {
        self.play.update(&|| now, events, client)?;
        let game = &mut self.play.game;
        let Some(seat) = game.world().and(client.seat()) else { return Ok(false) };
        let pad = crate::demo::hosted::play(game, &mut self.bot, Seat(seat));
        game.set_input(&pad)?;
        Ok(true)
    }
}

pub(super) struct Light {
    game: LightClient,
    script: Rc<[arena::Pad]>,
    place: usize,
}

impl Light {
    pub(super) fn new(script: Rc<[arena::Pad]>, seed: u64) -> Self {
        Self {
            game: LightClient::default(),
            place: fastrand::Rng::with_seed(seed).usize(..script.len()),
            script,
        }
    }

    /// What a bot holds in each tick of half a minute, with foes in sight.
    pub(super) fn record(seed: u64) -> Rc<[arena::Pad]> {
        let mut checker =
            sync::Checker::<Arena>::new(arena::header(seed)).expect("the arena's own header is sound");
        let mut bots =
            Vec::from_iter((0..arena::HEROES as u64).map(|seat| arena::Bot::new(seed.wrapping_add(seat))));
        let tick = |_| {
            let things = Vec::from_iter(checker.world().things());
            let pads = Vec::from_iter((0..).zip(&mut bots).map(|(seat, bot)| bot.play(Seat(seat), &things)));
            checker.step(&pads, &[]).expect("the arena's own tests check this");
            pads[0]
        };
        (0..900).map(tick).collect()
    }
}

impl Part for Light {
    fn recipe() -> Option<Recipe> {
        Hero::recipe()
    }

    fn frame(&mut self, now: Time, events: &[Event], client: &mut Client) -> Result<bool, Fault> {
        for event in events {
            match event {
                Event::Entered(_) => self.game = LightClient::default(),
                Event::Play { data, .. } => self.game.handle_message(now, data)?,
                _ => {}
            }
        }
        if client.seat().is_none() {
            return Ok(false);
        }
        self.place = (self.place + 1) % self.script.len();
        self.game.set_input(&self.script[self.place])?;
        Ok(self.game.update(now).map(|message| client.play(TICKS, message)).transpose()?.is_some())
    }
}

pub(super) struct Fighter {
    pub(super) play: RelayedMatch<Duel>,
    bot: duel::Bot,
    last_tick: Tick,
}

impl Fighter {
    pub(super) fn new(seed: u64, ticks: u64) -> Self {
        Self {
            play: RelayedMatch::new(duel::build(), Pacing::ROLLBACK),
            bot: duel::Bot::new(seed),
            last_tick: Tick(ticks),
        }
    }
}

impl Part for Fighter {
    fn recipe() -> Option<Recipe> {
        let setup = duel::header(0).to_bytes().expect("a header that is this small fits");
        Some(Recipe { kind: "rollback".into(), label: duel::build().name().into(), setup })
    }

    fn frame(&mut self, now: Time, events: &[Event], client: &mut Client) -> Result<bool, Fault> {
        let Self { play, bot, last_tick } = self;
        let pad = play.game.world().zip(client.seat()).map(|(duel, seat)| bot.play(duel, Seat(seat)));
        pad.map(|pad| play.game.set_input(&pad)).transpose()?;
        play.update(&|| now, events, client)?;
        if play.events().iter().any(|event| matches!(event, sync::Event::Desync(_))) {
            return Err("a desync".into());
        }
        // Both see the same checksum, so it serves as a coin.
        if let Some(checksum) = play.game.session.checksum_of(*last_tick) {
            play.report(*last_tick, ["0 by a toss", "1 by a toss"][checksum as usize % 2]);
        }
        Ok(client.seat().is_some() && play.game.session.stats().tick.0 > 0)
    }
}
