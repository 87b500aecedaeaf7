//! A session's side of the talk with a relay, wherever that is.

use std::time::Duration;

use tickwire_wire::{DecodeError, Reader, Tick, Time, Wire};

use super::clock::Pinger;
use super::round::{Predictor, Round};
use super::timeline::Step;
use crate::event::Events;
use crate::link::{
    Checks, Down, Hello, Keyframe, Kind, MAX_TAIL_LEN, Outbox, PLAY, Ping, Pong, Post, Tag, Up, Welcome,
};
use crate::link::{append, read_door};
use crate::log::{MAX_STATE_LEN, State};
use crate::replay::Recorder;
use crate::{Build, Event, Options, Pacing, Refusal, Request, VERSION};

/// How long checksums wait for company.
const CHECKS_EVERY: Duration = Duration::from_millis(250);
/// Longer than the relay takes over a verdict, with a round trip.
const EVIDENCE_SPAN: Duration = Duration::from_secs(4);

pub(super) struct Client {
    pub(super) build: Build,
    pub(super) options: Options,
    pub(super) now: Time,
    pub(super) post: Post,
    pub(super) outbox: Outbox<()>,
    pub(super) events: Events<Event>,
    pub(super) recorder: Recorder,
    pub(super) round: Option<Round>,
    /// The next round, and whether the game has been told of it.
    pub(super) coming: Option<(Welcome, bool)>,
    pub(super) is_loaded: bool,
    /// The latest, until it is used, and how many have come.
    keyframe: Option<Keyframe>,
    keyframes: u8,
    /// The state that the game is importing.
    imported: Vec<u8>,
    checks_at: Time,
    evidence_span: u64,
    pub(super) pinger: Pinger,
    pub(super) bot_capacity: u8,
    pub(super) schema: Vec<u8>,
    pub(super) predictor: Option<Predictor>,
    guessed: Vec<u8>,
    pub(super) is_closed: bool,
}

impl Client {
    pub(super) fn new(build: Build, options: Options) -> Self {
        let mut client = Self {
            build,
            options,
            now: Time::ZERO,
            post: Post::default(),
            outbox: Outbox::new(),
            events: Events::new(),
            recorder: Recorder::default(),
            round: None,
            coming: None,
            is_loaded: false,
            keyframe: None,
            keyframes: 0,
            imported: Vec::new(),
            checks_at: Time::ZERO,
            evidence_span: 0,
            pinger: Pinger::default(),
            bot_capacity: 0,
            schema: Vec::new(),
            predictor: None,
            guessed: Vec::new(),
            is_closed: false,
        };
        client.greet(None);
        client
    }

    /// Starts afresh with a relay, and offers to carry on with the round that it is in. `generation` is that of a relay which has asked.
    pub(super) fn greet(&mut self, generation: Option<u8>) {
        (self.post, self.outbox, self.pinger) = (Post::default(), Outbox::new(), Pinger::default());
        (self.coming, self.keyframe, self.keyframes) = (None, None, 0);
        let mut hello = Hello::new(self.build.clone());
        hello.predicts = matches!(self.options.pacing, Pacing::Rollback { .. });
        (hello.repeats, hello.from_start) = (self.options.carrier_loses, self.options.from_start);
        if let Some(round) = &mut self.round {
            round.disconnect();
            (hello.round, hello.log_end) = (Some(round.welcome.round), round.log.end.offset);
            hello.tail = round.log.tail(MAX_TAIL_LEN).into();
        }
        let epoch = self.round.as_ref().map_or(0, |round| round.welcome.epoch);
        match generation {
            Some(generation) => self.outbox.push_again((), (generation, epoch), &hello),
            None => self.outbox.push_door((), true, &hello),
        }
    }

    pub(super) fn close(&mut self, cause: Refusal) {
        if !std::mem::replace(&mut self.is_closed, true) {
            self.round.iter_mut().for_each(Round::disconnect);
            self.recorder.flush();
            self.events.push(Event::Closed(cause));
        }
    }

    /// The newest round that it knows of.
    pub(super) fn welcome(&self) -> Option<&Welcome> {
        let coming = self.coming.as_ref().filter(|(_, is_told)| *is_told).map(|(welcome, _)| welcome);
        coming.or(self.round.as_ref().map(|round| &round.welcome))
    }

    #[inline]
    pub(super) fn receive(&mut self, now: Time, bytes: &[u8]) {
        self.now = self.now.max(now);
        if let Some(Err(cause)) = (!self.is_closed).then(|| self.read(now, &mut Reader::new(bytes))) {
            self.close(cause);
        }
    }

    fn read(&mut self, now: Time, reader: &mut Reader<'_>) -> Result<(), Refusal> {
        let tag = Tag::read(reader)?;
        let round =
            self.round.as_mut().filter(|round| round.feed.is_some() && round.welcome.epoch == tag.epoch);
        match (tag.kind, round) {
            (Kind::Door, _) => return Err(read_door(reader)?),
            (Kind::Again, _) => self.greet(Some(reader.byte()?)),
            (Kind::Play, Some(round)) => round.receive(now, reader, &mut self.recorder, &mut self.events)?,
            (Kind::Clock, Some(round)) => {
                self.pinger.receive(now, &Pong::decode(VERSION, reader.remaining())?, &mut round.clock);
            }
            (Kind::Play | Kind::Clock | Kind::Preview, _) => {}
            (kind, _) => match self.post.receive(kind, reader.remaining(), true)? {
                Some(Down::Welcome(welcome)) => self.take_welcome(welcome.checked()?)?,
                Some(Down::Keyframe(keyframe)) => {
                    (self.keyframe, self.keyframes) = (Some(keyframe), self.keyframes.wrapping_add(1))
                }
                Some(Down::Fetch(_)) if self.post.is_overrun() => return Err(Refusal::Flood),
                Some(Down::Fetch(asked)) => self.answer_fetch(asked),
                Some(Down::Denied(denial)) => self.events.push(Event::Denied(denial)),
                Some(Down::Desync(report)) => self.events.push(Event::Desync(report.into())),
                None => {}
            },
        }
        Ok(())
    }

    fn take_welcome(&mut self, welcome: Welcome) -> Result<(), Refusal> {
        if welcome.header.build != self.build {
            return Err(Refusal::Build { needed: welcome.header.build, found: self.build.clone() });
        }
        match self.round.as_mut().filter(|round| round.feed.is_none() && round.welcome.round == welcome.round)
        {
            Some(round)
                if (&round.welcome.header, &round.welcome.seats) != (&welcome.header, &welcome.seats) =>
            {
                return Err(Refusal::RelayLost);
            }
            Some(round) => {
                round.welcome = welcome;
                round.connect(&self.options);
            }
            None => (self.coming, self.keyframe, self.is_loaded) = (Some((welcome, false)), None, false),
        }
        Ok(())
    }

    fn state(&self, ticks: Option<u64>) -> Option<State> {
        let (ticks, bytes) =
            self.round.as_ref()?.evidence.state(ticks).filter(|state| state.1.len() <= MAX_STATE_LEN)?;
        Some(State { ticks: *ticks, schema: self.schema.clone(), bytes: bytes.clone() })
    }

    fn answer_fetch(&mut self, asked: Option<u64>) {
        self.send_checks();
        let state = if self.post.is_busy() { None } else { self.state(asked) };
        let life = self.round.as_ref().map_or(0, |round| round.life);
        // The state in a dispute is kept, so that two players' replays can be told apart by field.
        state.iter().filter(|_| asked.is_some()).for_each(|state| self.recorder.keyframe(state));
        self.post.push_own(&Up::State { life, asked, state });
    }

    fn send_checks(&mut self) {
        self.checks_at = self.now + CHECKS_EVERY;
        if let Some(round) = self.round.as_mut().filter(|round| !round.evidence.checks.sums.is_empty()) {
            let letter = Up::Checks { life: round.life, checks: std::mem::take(&mut round.evidence.checks) };
            if round.feed.is_some() {
                self.post.push_own(&letter);
            }
            // Its list is used again.
            if let Up::Checks { mut checks, .. } = letter {
                checks.sums.clear();
                round.evidence.checks = checks;
            }
        }
    }

    /// Begins the next round, or restores this one, if all is there for it.
    fn take_keyframe(&mut self) -> Result<(), DecodeError> {
        let is_busy = self.round.as_ref().is_some_and(|round| round.log.has_ended() && !round.is_finished);
        if let Some((_, is_told)) = self.coming.as_mut().filter(|_| !is_busy) {
            if !std::mem::replace(is_told, true) {
                self.events.push(Event::Welcomed);
            }
            if let Some(keyframe) = self.keyframe.take_if(|_| self.is_loaded || !self.options.waits_to_load) {
                let (welcome, _) = self.coming.take().expect("it was just seen");
                let round = self.round.insert(Round::new(welcome, keyframe, self.keyframes, &self.options)?);
                if self.options.records {
                    self.recorder.start(round.welcome.round, &round.welcome.header, &round.log);
                    round.opening.iter().flatten().for_each(|state| self.recorder.keyframe(state));
                }
            }
        } else if let Some(round) = self.round.as_mut().filter(|_| self.coming.is_none())
            && let Some(keyframe) =
                self.keyframe.take_if(|keyframe| keyframe.bookmark.tempo.ticks <= round.log.ticks())
        {
            round.restore(keyframe.state.ok_or(DecodeError::Invalid("keyframe"))?, self.keyframes)?;
        }
        Ok(())
    }

    pub(super) fn update(&mut self, now: Time) {
        self.now = self.now.max(now);
        self.digest();
        if let Some(Err(error)) = (!self.is_closed && (self.coming.is_some() || self.keyframe.is_some()))
            .then(|| self.take_keyframe())
        {
            self.close(error.into());
        }
        if self.now >= self.checks_at {
            self.send_checks();
        }
        if let Some(round) = self.round.as_mut().filter(|round| round.is_started) {
            round.pace(self.now);
            self.evidence_span = round.log.tempo().ticks_in(EVIDENCE_SPAN)
                + 2 * u64::from(round.welcome.header.rules.checksum_ticks);
        }
    }

    /// Prepares what is due for the relay.
    pub(super) fn send(&mut self) {
        if self.is_closed {
            return;
        }
        self.post.send(true, &mut self.outbox, ());
        // The first message of play tells the relay that the game has loaded.
        let Some(round) = self.round.as_mut().filter(|round| round.is_started) else { return };
        let is_behind = round.is_behind(round.timeline.tick);
        let Some(feed) = &mut round.feed else { return };
        if !round.welcome.seats.is_empty() && !round.is_finished && self.pinger.is_due(self.now) {
            let round_trip_ms = (self.pinger.round_trip_us.unwrap_or(0.0) / 1000.0) as u32;
            let ping = Ping {
                sent_us: self.now.as_micros() as u32,
                round_trip_ms,
                capacity: if is_behind { 0 } else { self.bot_capacity },
            };
            self.outbox.push((), PLAY, Tag::new(Kind::Clock, true), |out| append(&ping, out));
        }
        let (pace, tape) = ((self.now, round.log.tempo().hertz()), (&round.controls.tape, round.released));
        feed.send(pace, tape, round.log.tape.end(), (&mut self.outbox, ()), |_| {});
    }

    /// Takes in the state that the game was last asked to export.
    #[inline]
    fn digest(&mut self) {
        let Some(round) = &mut self.round else { return };
        let Some((ticks, sum)) = round.evidence.digest(self.evidence_span, self.options.evidence_bytes)
        else {
            return;
        };
        let (rules, is_checked) = (&round.welcome.header.rules, round.welcome.is_checked);
        round.stats.checksum = Some((Tick(ticks - 1), sum));
        self.recorder.checksum(ticks, sum);
        let is_keyframe_due =
            self.recorder.is_keyframe_due(ticks, || round.log.tempo().ticks_in(rules.keyframe_every));
        if is_checked && !round.evidence.checks.push(ticks, sum, rules.checksum_ticks) {
            self.send_checks();
            self.round.iter_mut().for_each(|round| round.evidence.checks = Checks { ticks, sums: vec![sum] });
        }
        if let Some(state) = is_keyframe_due.then(|| self.state(None)).flatten() {
            self.recorder.keyframe(&state);
        }
    }

    #[inline]
    pub(super) fn poll_request(&mut self) -> Option<Request<'_>> {
        self.digest();
        let round = self.round.as_mut()?;
        if let Some(opening) = round.opening.take() {
            round.is_started = true;
            let (header, tick) =
                (&self.round.as_ref()?.welcome.header, opening.as_ref().map(|state| Tick(state.ticks)));
            self.imported = opening.map(|state| state.bytes).unwrap_or_default();
            return Some(tick.map_or(Request::Start(header), |tick| Request::Import {
                header,
                bytes: &self.imported,
                tick,
            }));
        }
        let step = loop {
            match round.next_step(&mut self.predictor, &mut self.guessed) {
                Some(Step::Confirmed(_)) if !round.wants_checksum(self.recorder.is_on()) => {}
                step => break step,
            }
        };
        let Some(step) = step else {
            if round.log.has_ended()
                && round.timeline.is_at_end_of(&round.log)
                && !std::mem::replace(&mut round.is_finished, true)
            {
                self.recorder.finish();
                self.events.push(Event::Finished);
                self.checks_at = Time::ZERO;
            }
            return None;
        };
        let Round { timeline, evidence, .. } = self.round.as_mut()?;
        Some(match step {
            Step::Save(slot) => Request::Save { slot },
            Step::Load(slot) => Request::Load { slot, tick: Tick(timeline.tick) },
            Step::Advance(slot) => {
                Request::Advance { frame: timeline.frame(slot), is_confirmed: slot.is_none() }
            }
            Step::Confirmed(slot) => {
                Request::Export { slot, bytes: evidence.begin(timeline.confirmed.ticks()) }
            }
        })
    }
}
