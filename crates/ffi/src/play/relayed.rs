//! Lockstep, rollback and replays. Exports and imports become saves and loads, so a game has only those to answer.

use std::collections::VecDeque;

use tickwire::sync::{Event, Frames, Header, Replay, Request, Session};

use super::request::*;
use super::state::{SCRATCH, State};
use crate::client::encoded;
use crate::event::*;
use crate::status::{Fault, Outcome};

enum Action {
    Start(Box<Header>),
    Save(usize),
    Load(u64),
    /// Each of these has the scratch to work on.
    Export,
    Import(Vec<u8>),
    Check(u64, u32),
}

pub(super) enum Source {
    Live(Box<Session<()>>),
    /// With the checksums that are still to come.
    Replay(Box<Frames<'static>>, VecDeque<(u64, u32)>),
}

pub(super) struct Relayed {
    pub(super) source: Source,
    pub(super) state: State,
    /// That of the world which the game has.
    pub(super) header: Option<Header>,
    actions: VecDeque<Action>,
    failure: Option<Fault>,
    /// Of a replay: how many checksums were compared, and the first tick whose was wrong.
    pub(super) checked: (u64, Option<u64>),
}

fn import(
    header: &Header,
    bytes: &[u8],
    tick: u64,
    known: Option<&Header>,
) -> impl Iterator<Item = Action> + use<> {
    let start = (known != Some(header)).then(|| Action::Start(header.clone().into()));
    start.into_iter().chain([Action::Save(SCRATCH), Action::Import(bytes.into()), Action::Load(tick)])
}

impl Relayed {
    pub(super) fn new(source: Source) -> Self {
        Self {
            source,
            state: State::default(),
            header: None,
            actions: VecDeque::new(),
            failure: None,
            checked: (0, None),
        }
    }

    pub(super) fn of_replay(replay: &Replay) -> Self {
        let (state, frames) = replay.seek(replay.ticks().start);
        let first = frames.tick().0;
        let sums = replay.checksums().map(|(tick, sum)| (tick.0, sum)).filter(|(tick, _)| *tick >= first);
        let mut relayed = Self::new(Source::Replay(frames.into_owned().into(), sums.collect()));
        match state {
            Some(bytes) => relayed.actions.extend(import(replay.header(), bytes, first, None)),
            None => relayed.actions.push_back(Action::Start(replay.header().clone().into())),
        }
        relayed
    }

    /// The session, once it has the export that it may be waiting for.
    pub(super) fn session(&mut self) -> Option<&mut Session<()>> {
        self.failure = self.failure.take().or_else(|| self.conclude().err());
        self.live()
    }

    /// The same for what can be done in the middle of a request.
    pub(super) fn live(&mut self) -> Option<&mut Session<()>> {
        match &mut self.source {
            Source::Live(session) if self.failure.is_none() => Some(session),
            _ => None,
        }
    }

    fn conclude(&mut self) -> Outcome {
        let schema = self.state.end()?;
        if let Source::Live(session) = &mut self.source {
            schema.inspect(|schema| session.set_schema(schema));
            if self.actions.pop_front_if(|action| matches!(action, Action::Export)).is_some() {
                self.state
                    .export(SCRATCH, session.exporting().expect("nothing has been called since it asked"))?;
            }
        }
        Ok(())
    }

    /// After an error it does nothing but return that again.
    pub(super) fn poll(&mut self, data: &mut Vec<u8>) -> Outcome<Option<TwRequest>> {
        let next = self.failure.clone().map_or_else(|| self.conclude().and_then(|()| self.next(data)), Err);
        next.inspect_err(|fault| self.failure = Some(fault.clone()))
    }

    fn next(&mut self, data: &mut Vec<u8>) -> Outcome<Option<TwRequest>> {
        loop {
            match self.actions.pop_front() {
                Some(Action::Start(header)) => {
                    self.state = State::default();
                    return Ok(Some(start(self.header.insert(*header), data)));
                }
                Some(Action::Save(slot)) => {
                    self.state.begin(slot, true);
                    return Ok(Some(request(TW_SAVE)));
                }
                Some(Action::Load(tick)) => return Ok(Some(self.load(SCRATCH, tick))),
                Some(Action::Import(bytes)) => self.state.import(&bytes)?,
                Some(Action::Check(tick, sum)) => {
                    self.state.export(SCRATCH, data)?;
                    self.checked = (
                        self.checked.0 + 1,
                        self.checked.1.or((crc32fast::hash(data) != sum).then_some(tick)),
                    );
                    data.clear();
                }
                Some(Action::Export) => unreachable!("it is done as its save ends"),
                None => match self.ask_source(data)? {
                    None if !self.actions.is_empty() => {}
                    next => return Ok(next),
                },
            }
        }
    }

    fn load(&mut self, slot: usize, tick: u64) -> TwRequest {
        self.state.begin(slot, false);
        TwRequest { tick, ..request(TW_LOAD) }
    }

    /// Gives a request, or adds actions, or does neither if there is nothing to do.
    fn ask_source(&mut self, data: &mut Vec<u8>) -> Outcome<Option<TwRequest>> {
        let session = match &mut self.source {
            Source::Live(session) => session,
            Source::Replay(frames, sums) => {
                let next = frames.next_frame().map(|frame| advance(frame, TW_CONFIRMED, data));
                let sum = sums.pop_front_if(|(tick, _)| next.is_some_and(|next| next.tick == *tick));
                self.actions.extend(
                    sum.into_iter().flat_map(|(tick, sum)| [Action::Save(SCRATCH), Action::Check(tick, sum)]),
                );
                return Ok(next);
            }
        };
        while self.actions.is_empty() {
            let muted = if session.is_replaying() || session.is_catching_up() { TW_REPLAYING } else { 0 };
            match session.poll_request() {
                None => break,
                Some(Request::Advance { frame, is_confirmed, .. }) => {
                    return Ok(Some(advance(
                        frame,
                        muted | if is_confirmed { TW_CONFIRMED } else { TW_PREDICTED },
                        data,
                    )));
                }
                Some(Request::Load { slot, tick, .. }) => return Ok(Some(self.load(slot + 1, tick.0))),
                Some(Request::Save { slot, .. }) => self.actions.push_back(Action::Save(slot + 1)),
                Some(Request::Start(header)) => self.actions.push_back(Action::Start(header.clone().into())),
                Some(Request::Import { header, bytes, tick, .. }) => {
                    self.actions.extend(import(header, bytes, tick.0, self.header.as_ref()))
                }
                Some(Request::Export { slot: Some(slot), bytes, .. }) => {
                    self.state.export(slot + 1, bytes)?
                }
                Some(Request::Export { slot: None, .. }) => {
                    self.actions.extend([Action::Save(SCRATCH), Action::Export])
                }
                Some(other) => unreachable!("{other:?} is newer than this crate"),
            }
        }
        Ok(None)
    }
}

pub(super) fn tell(session: &mut Session<()>, events: &mut Events) {
    while let Some(news) = session.poll_event() {
        match news {
            Event::Note(tick, note) => {
                events.push(TwEvent { tick: tick.0, ..event(TW_EVENT_NOTE) }, encoded(&note))
            }
            Event::Denied(denial) => events.push(event(TW_EVENT_DENIED), denial.to_string()),
            Event::Desync(desync) => {
                let seat = desync.seat.map_or(-1, |seat| seat.0.into());
                events.push(
                    TwEvent { tick: desync.tick.0, seat, ..event(TW_EVENT_DESYNC) },
                    desync.to_string(),
                );
            }
            Event::Finished => events.push(event(TW_EVENT_FINISHED), ""),
            Event::Closed(refusal) => events.push(event(TW_EVENT_PUT_OUT), refusal.to_string()),
            _ => {}
        }
    }
}
