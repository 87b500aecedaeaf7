//! The robots that play the bundled games.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::error::Error;
use std::rc::Rc;
use std::time::Duration;

use arena::Arena;
use duel::Duel;
use tickwire::authority::{self, ClientEvent, ClientOptions, LightClient};
use tickwire::client::protocol::{Join, Leave, Ping, Recipe, Report, TICKS};
use tickwire::client::{Call, Client, Event, Robot};
use tickwire::sync::{self, Game, Pacing, Seat, Session};
use tickwire::wire::{Time, Wire};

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

/// A robot's part in one match.
pub(super) trait Part: Sized {
    fn recipe() -> Option<Recipe>;

    /// For the next match.
    fn renew(&mut self);

    fn take(&mut self, now: Time, message: &[u8]) -> Result<(), Fault>;

    /// Returns whether it has played.
    fn frame(&mut self, now: Time, seat: Seat, client: &mut Client) -> Result<bool, Fault>;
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

    fn play(&mut self, now: Time, events: &[Event], client: &mut Client) -> Result<bool, Fault> {
        for event in events {
            match event {
                Event::Entered(_) => self.part.renew(),
                Event::Play { data, .. } => self.part.take(now, data)?,
                _ => {}
            }
        }
        client.seat().map_or(Ok(false), |seat| self.part.frame(now, Seat(seat), client))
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
        match self.play(now, events, client) {
            Ok(has_played) => self.tally.frames.update(|frames| frames + u64::from(has_played)),
            Err(fault) => {
                *self.tally.faults.borrow_mut().entry(format!("in its match: {fault}")).or_default() += 1;
                self.part.renew();
                client.call(&Leave);
            }
        }
    }
}

impl Part for () {
    fn recipe() -> Option<Recipe> {
        None
    }

    fn renew(&mut self) {}

    fn take(&mut self, _: Time, _: &[u8]) -> Result<(), Fault> {
        Ok(())
    }

    fn frame(&mut self, _: Time, _: Seat, _: &mut Client) -> Result<bool, Fault> {
        Ok(false)
    }
}

pub(super) struct Hero {
    game: authority::Client<Arena, ()>,
    bot: arena::Bot,
}

impl Hero {
    pub(super) fn new(seed: u64) -> Self {
        Self {
            game: authority::Client::new((), arena::build(), ClientOptions::default()),
            bot: arena::Bot::new(seed),
        }
    }
}

impl Part for Hero {
    fn recipe() -> Option<Recipe> {
        Some("arena".into())
    }

    fn renew(&mut self) {
        self.game = Self::new(0).game;
    }

    fn take(&mut self, now: Time, message: &[u8]) -> Result<(), Fault> {
        self.game.handle_message(now, message);
        Ok(())
    }

    fn frame(&mut self, now: Time, seat: Seat, client: &mut Client) -> Result<bool, Fault> {
        self.game.update(now);
        while let Some(message) = self.game.poll_message() {
            client.play(message.channel, message.bytes)?;
        }
        while let Some(event) = self.game.poll_event() {
            if let ClientEvent::Closed(refusal) = event {
                return Err(refusal.into());
            }
        }
        let pad = self
            .game
            .world()
            .is_some()
            .then(|| crate::demo::hosted::play(&mut self.game, &mut self.bot, seat));
        Ok(pad.map(|pad| self.game.set_input(&pad)).transpose()?.is_some())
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

    fn renew(&mut self) {
        self.game = LightClient::default();
    }

    fn take(&mut self, now: Time, message: &[u8]) -> Result<(), Fault> {
        Ok(self.game.handle_message(now, message)?)
    }

    fn frame(&mut self, now: Time, _: Seat, client: &mut Client) -> Result<bool, Fault> {
        self.place = (self.place + 1) % self.script.len();
        self.game.set_input(&self.script[self.place])?;
        Ok(self.game.update(now).map(|message| client.play(TICKS, message)).transpose()?.is_some())
    }
}

pub(super) struct Fighter {
    game: Game<Duel, ()>,
    bot: duel::Bot,
    ticks: u64,
    has_reported: bool,
}

impl Fighter {
    pub(super) fn new(seed: u64, ticks: u64) -> Self {
        Self {
            game: Game::new(Session::join((), duel::build(), Pacing::ROLLBACK)),
            bot: duel::Bot::new(seed),
            ticks,
            has_reported: false,
        }
    }
}

impl Part for Fighter {
    fn recipe() -> Option<Recipe> {
        let setup = duel::header(0).to_bytes().expect("a header that is this small fits");
        Some(Recipe { kind: "rollback".into(), label: duel::build().name().into(), setup })
    }

    fn renew(&mut self) {
        (self.game, self.has_reported) = (Self::new(0, 0).game, false);
    }

    fn take(&mut self, now: Time, message: &[u8]) -> Result<(), Fault> {
        self.game.session.handle_message(now, (), message);
        Ok(())
    }

    fn frame(&mut self, now: Time, seat: Seat, client: &mut Client) -> Result<bool, Fault> {
        let pad = self.game.world().map(|duel| self.bot.play(duel, seat));
        pad.map(|pad| self.game.set_input(&pad)).transpose()?;
        self.game.update(|| now)?;
        while let Some(message) = self.game.session.poll_message() {
            client.play(message.channel, message.bytes)?;
        }
        while let Some(event) = self.game.session.poll_event() {
            match event {
                sync::Event::Closed(refusal) => return Err(refusal.into()),
                sync::Event::Desync(_) => return Err("a desync".into()),
                _ => {}
            }
        }
        if let Some(checksum) =
            self.game.session.checksum_of(tickwire::wire::Tick(self.ticks)).filter(|_| !self.has_reported)
        {
            // Both see the same checksum, so it serves as a coin.
            client.call(&Report {
                tick: self.ticks,
                checksum,
                result: format!("{} by a toss", checksum % 2),
            });
            self.has_reported = true;
        }
        Ok(self.game.session.stats().tick.0 > 0)
    }
}
