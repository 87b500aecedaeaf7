//! One round, as one machine plays it.

use std::time::Duration;

use tickwire_wire::{BitReader, BitWriter, DecodeError, Reader, Tick, Time};

use super::clock::Clock;
use super::controls::Controls;
use super::evidence::Evidence;
use super::playout::Playout;
use super::timeline::{Step, Timeline};
use crate::event::Events;
use crate::link::{Feed, Keyframe, Kind, Piece, Tag, Welcome};
use crate::log::{Held, Lane, Log, State};
use crate::replay::Recorder;
use crate::{Event, Occupant, Options, Pacing, Refusal, Seat, Stats};

/// Is given a seat, its last known input and how many ticks old that is, and appends a guess.
pub(super) type Predictor = Box<dyn FnMut(Seat, &[u8], u64, &mut Vec<u8>) + Send>;

#[derive(Debug)]
pub(super) struct Round {
    pub(super) welcome: Welcome,
    /// There is none between one host and the next.
    pub(super) feed: Option<Feed>,
    pub(super) log: Log,
    pub(super) lanes: Vec<Lane>,
    pub(super) controls: Controls,
    /// How much of our tape may be sent.
    pub(super) released: u64,
    pub(super) stamped_at: Time,
    pub(super) has_new_inputs: bool,
    /// The relay's.
    pub(super) clock: Clock,
    pub(super) playout: Option<Playout>,
    /// The input delay and the window.
    pub(super) rollback: Option<[u64; 2]>,
    pub(super) due: u64,
    pub(super) lag_limit: u64,
    pub(super) timeline: Timeline,
    /// What the game must start from, until it has been told. Tick 0 has no state.
    pub(super) opening: Option<Option<State>>,
    /// How many keyframes had come, with the one that it runs from.
    pub(super) life: u8,
    pub(super) evidence: Evidence,
    pub(super) stats: Stats,
    /// Whether the game has been given a world, and whether it has run the last tick.
    pub(super) is_started: bool,
    pub(super) is_finished: bool,
}

impl Round {
    pub(super) fn new(
        welcome: Welcome,
        keyframe: Keyframe,
        life: u8,
        options: &Options,
    ) -> Result<Self, DecodeError> {
        let (cursor, turn) = (keyframe.bookmark.open(&welcome.header)?, welcome.header.rules.turn_ticks);
        if keyframe.state.as_ref().map_or(0, |state| state.ticks) != cursor.ticks() {
            return Err(DecodeError::Invalid("keyframe"));
        }
        let (rollback, playout) = match options.pacing {
            _ if welcome.is_verifier => (None, None),
            Pacing::Rollback { input_delay, window } if !welcome.seats.is_empty() => {
                (Some([input_delay.min(64), window.clamp(1, 128)].map(u64::from)), None)
            }
            Pacing::Immediate => (None, None),
            Pacing::Buffered(buffer) => (None, Some(Playout::new(Some(buffer), turn))),
            _ => (None, Some(Playout::new(None, turn))),
        };
        // The log lags the others' inputs by up to as much again, and by a turn.
        let slots = rollback.map_or(1, |[_, window]| 2 * window as usize + 8 + usize::from(turn));
        let seats = welcome.header.seats.len();
        let mut round = Self {
            feed: None,
            lanes: vec![Lane::default(); seats],
            controls: Controls::new(seats),
            released: 0,
            stamped_at: Time::ZERO,
            has_new_inputs: false,
            clock: Clock::stopped(),
            playout,
            rollback,
            due: 0,
            lag_limit: 0,
            timeline: Timeline::new(cursor.clone(), slots),
            log: Log::new(cursor),
            opening: Some(keyframe.state),
            life,
            evidence: Evidence::default(),
            stats: Stats::default(),
            is_started: false,
            is_finished: false,
            welcome,
        };
        round.connect(options);
        Ok(round)
    }

    pub(super) fn connect(&mut self, options: &Options) {
        let tag = Tag { kind: Kind::Play, is_up: true, epoch: self.welcome.epoch };
        self.feed = Some(Feed::new(tag, options.carrier_loses, 0));
    }

    /// Forgets all that was not sealed, since the relay is gone.
    pub(super) fn disconnect(&mut self) {
        (self.feed, self.released, self.life, self.clock) = (None, 0, 0, Clock::stopped());
        self.lanes.fill(Lane::default());
        self.controls.restart(&self.welcome.seats);
        self.timeline.goal = self.timeline.goal.min(self.log.ticks());
    }

    /// Runs on from a trusted state. The log must have reached it.
    pub(super) fn restore(&mut self, state: State, life: u8) -> Result<(), DecodeError> {
        let cursor =
            self.log.seek(&self.timeline.confirmed, state.ticks).ok_or(DecodeError::Invalid("keyframe"))?;
        let goal = self.timeline.goal.max(state.ticks);
        self.timeline = Timeline::new(cursor, self.timeline.slots());
        (self.timeline.goal, self.opening, self.life, self.evidence) =
            (goal, Some(Some(state)), life, Evidence::default());
        Ok(())
    }

    pub(super) fn receive(
        &mut self,
        now: Time,
        reader: &mut Reader<'_>,
        recorder: &mut Recorder,
        events: &mut Events<Event>,
    ) -> Result<(), Refusal> {
        let Some(feed) = &mut self.feed else { return Ok(()) };
        let (piece, before) = (Piece::read(reader)?, self.log.ticks());
        feed.receive(&piece)?;
        self.controls.tape.forget_before(feed.acked);
        self.log.receive(piece.offset, piece.bytes, |frame, body| {
            recorder.frame(body);
            if !frame.extras.is_empty() {
                self.controls.observe(frame, &self.welcome.seats);
                frame.notes().for_each(|note| events.push(Event::Note(frame.tick(), note)));
            }
        })?;
        if self.log.ticks() > before {
            feed.has_news |= self.log.has_ended();
            self.lanes.iter_mut().for_each(|lane| lane.forget_before(self.log.ticks()));
            self.playout.iter_mut().for_each(|playout| playout.arrive(now, before, self.log.tempo()));
            self.timeline.doubt_guesses();
        }
        Ok(self.read_previews(reader.remaining(), None)?)
    }

    /// They come from the relay, or straight from the player in a seat.
    pub(super) fn read_previews(&mut self, bytes: &[u8], from: Option<Seat>) -> Result<(), DecodeError> {
        let (mut bits, frame, own) = (BitReader::new(bytes), &self.log.end.frame, &self.welcome.seats);
        while bits.bits_left() >= 8 && self.rollback.is_some() && self.feed.is_some() {
            let seat = Seat(bits.bits(8)? as u16);
            let lane = self.lanes.get_mut(seat.index()).ok_or(DecodeError::Invalid("seat"))?;
            let is_ours = own.contains(&seat) || frame.is_driven_by(seat, own);
            let is_believed = !is_ours && from.is_none_or(|from| frame.is_driven_by(seat, &[from]));
            let mut ignored = Lane::default();
            let lane = if is_believed { lane } else { &mut ignored };
            lane.read_preview(self.log.ticks(), &mut bits)?;
            self.timeline.doubt_guesses();
        }
        Ok(())
    }

    pub(super) fn write_preview(&self, out: &mut Vec<u8>) {
        let (mut bits, open) = (BitWriter::new(out), self.log.ticks());
        let own = self.welcome.seats.first().map(|seat| (*seat, &self.lanes[seat.index()]));
        own.filter(|(_, lane)| lane.known > open)
            .inspect(|(seat, lane)| lane.write_preview(*seat, open, &mut bits));
        bits.finish();
    }

    #[inline]
    pub(super) fn next_step(
        &mut self,
        predictor: &mut Option<Predictor>,
        guessed: &mut Vec<u8>,
    ) -> Option<Step> {
        let (log, open, from) = (&self.log, self.log.ticks(), self.timeline.tick);
        let step = self.timeline.next(log, |frame, before| {
            frame.follow(before);
            let (tick, seats) = (frame.tick().0, Seat::all(self.lanes.len()));
            for ((seat, place), lane) in seats.zip(&mut frame.places).zip(&self.lanes) {
                let known = lane.at(tick).filter(|_| lane.known > open && place.occupant != Occupant::Empty);
                place.held = *known.unwrap_or(&log.end.frame.places[seat.index()].held);
                let age = (tick + 1).saturating_sub(lane.known.max(open));
                if let Some(predict) =
                    predictor.as_mut().filter(|_| age > 0 && place.occupant != Occupant::Empty)
                {
                    guessed.clear();
                    predict(seat, place.held.bytes(), age, guessed);
                    place.held = Held::new(guessed).unwrap_or(place.held);
                }
            }
            self.controls.guess_commands(open, frame);
        });
        if let Some(Step::Load(_)) = step {
            self.stats.rollbacks += 1;
            self.stats.replayed_ticks += from - self.timeline.tick;
        }
        step
    }

    /// Whether the tick that has just been confirmed is one to hash. Catching up is left to the game's step.
    #[inline]
    pub(super) fn wants_checksum(&self, is_recorded: bool) -> bool {
        let (ticks, welcome) = (self.timeline.confirmed.ticks(), &self.welcome);
        (is_recorded || welcome.is_verifier || welcome.is_checked && !self.is_behind(ticks))
            && ticks % u64::from(welcome.header.rules.checksum_ticks) == 0
    }

    pub(super) fn stats(&self) -> Stats {
        Stats {
            tick: Tick(self.timeline.tick),
            confirmed: Tick(self.timeline.confirmed.ticks().min(self.timeline.tick)),
            predicted_ticks: self.timeline.tick.saturating_sub(self.heard()),
            buffer: self
                .playout
                .as_ref()
                .and_then(|it| Duration::try_from_secs_f64(it.buffer).ok())
                .unwrap_or_default(),
            ..self.stats
        }
    }
}
