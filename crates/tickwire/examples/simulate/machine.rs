//! A player's machine, from its start to its crash.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use tickwire::client::protocol::RoomId;
use tickwire::client::{Call, Event, Failure, Request};
use tickwire::sync::Seat;
use tickwire::testing::{Guest, TestServer};
use tickwire::wire::{Time, Wire};

use crate::games::{Serial, Subject};
use crate::modes::{Mode, Truth};

/// A number that the server must see once at most, and give back.
#[derive(Wire)]
#[wire(id = 0x01_00_0001)]
pub(crate) struct Nonce(pub(crate) u64);

impl Request for Nonce {
    type Response = u64;
    type Error = ();
}

/// What a player does with their hands.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Hands {
    Busy,
    Resting,
}

pub(crate) struct Machine<M> {
    pub(crate) guest: Guest,
    pub(crate) play: M,
    /// The last room that it has entered.
    pub(crate) place: Option<(RoomId, Seat)>,
    /// The last command that its game has taken.
    pub(crate) sent: Serial,
    /// When it made the last call that was answered.
    pub(crate) in_touch_at: Time,
    pub(crate) next_frame: Time,
    pub(crate) cut_since: Time,
    frame_span: Duration,
    /// How fast its game's clock runs.
    pace: f64,
    call: Option<(u64, Time, Call<Nonce>)>,
    open_effects: BTreeSet<u64>,
}

impl<M: Mode> Machine<M> {
    /// `sent` is that of the player's last machine.
    pub(crate) fn new(guest: Guest, play: M, sent: Serial, rng: &mut Rng) -> Self {
        Self {
            guest,
            play,
            place: None,
            sent,
            in_touch_at: Time::ZERO,
            next_frame: Time::ZERO,
            cut_since: Time::NEVER,
            frame_span: Duration::from_millis([8, 16, 16, 33, 50][rng.usize(..5)]),
            pace: 1.0 + (rng.f64() - 0.5) * [0.0, 0.0005, 0.02][rng.usize(..3)],
            call: None,
            open_effects: BTreeSet::new(),
        }
    }

    pub(crate) fn frame(
        &mut self,
        test: &mut TestServer,
        truth: &mut Truth,
        hands: Hands,
        rng: &mut Rng,
    ) -> Result<Vec<Event>, Failure> {
        let (now, events) = (test.now(), test.events(self.guest));
        let clock = Time::ZERO + (now - Time::ZERO).mul_f64(self.pace);
        self.next_frame = now + self.frame_span;
        for event in &events {
            match event {
                Event::Entered(entered) => {
                    self.place =
                        Some((entered.room.id, Seat(entered.seat.expect("it has asked for a seat"))));
                    self.sent = Serial { stay: self.sent.stay + 1, number: 0 };
                    self.open_effects.clear();
                }
                Event::Interrupted => self.cut_since = now,
                Event::Restored | Event::Rejoined(_) => self.cut_since = Time::NEVER,
                _ => {}
            }
        }
        let client = test.client_mut(self.guest);
        self.play.update(&|| clock, &events, client)?;
        if let Some((room, _)) = self.place {
            self.play.check(room, truth, &mut self.open_effects);
        }

        if let Some((nonce, made_at, call)) = self.call.take_if(|(.., call)| call.is_answered())
            && let Some(Ok(answer)) = call.answer()
        {
            assert_eq!(answer, nonce);
            self.in_touch_at = made_at;
        }
        if self.call.is_none() && client.welcome().is_some() && rng.u8(..20) == 0 {
            let nonce = rng.u64(..);
            self.call = Some((nonce, now, client.call(&Nonce(nonce))));
        }
        match (hands, rng.u8(..10)) {
            (Hands::Resting, _) => self.play.set_input(&Default::default()),
            (_, 0) => self.command(),
            (_, 1..4) => self.play.set_input(&M::Game::input(rng)),
            _ => {}
        }
        Ok(events)
    }

    fn command(&mut self) {
        let next = Serial { number: self.sent.number + 1, ..self.sent };
        if M::Game::command(next).is_some_and(|command| self.play.command(&command).is_ok()) {
            self.sent = next;
        }
    }
}
