//! The way into a match's room and out of it, which is the same in every mode.

use std::fmt::Display;
use std::time::Duration;

use super::protocol::{Join, Left, Recipe, RoomId, RoomInfo, Verdict};
use super::social::{Accept, Search, Searching};
use super::{Call, CallError, Client, Code, Event, Failure};
use crate::sync::Message;
use crate::transport::Reason;
use crate::wire::Time;

const MOST_RETURNS: u8 = 4;
/// A verifier may take a minute.
const VERDICT_PATIENCE: Duration = Duration::from_secs(90);

#[derive(Debug)]
pub(super) enum Goal {
    Room(Recipe),
    Match(Search),
}

#[derive(Debug, Default)]
enum Step {
    #[default]
    Unasked,
    /// To the seat that is held from an earlier session.
    Returning(Call<Join>),
    Joining(Call<Join>),
    Searching(Call<Search>),
}

/// What an event means for the game.
pub(super) enum Cue<'a> {
    Begin,
    Message(&'a [u8]),
}

#[derive(Debug, Default)]
pub(super) struct Usher {
    goal: Option<Goal>,
    step: Step,
    /// How often it has asked for the seat that is held.
    returns: u8,
    /// The last that was entered, if it is the game's.
    room: Option<RoomId>,
    /// When that closed, while its verdict is waited for.
    closed_at: Option<Time>,
    pub(super) verdict: Option<Verdict>,
}

impl Usher {
    pub(super) fn seek(&mut self, goal: Goal) {
        (self.goal, self.step, self.closed_at) = (Some(goal), Step::Unasked, None);
    }

    pub(super) const fn is_playing(&self) -> bool {
        self.room.is_some()
    }

    fn is_wanted(&self, room: &RoomInfo) -> bool {
        match (&self.goal, &self.step) {
            (Some(Goal::Room(recipe)), Step::Returning(_)) => {
                (&recipe.kind, &recipe.label) == (&room.kind, &room.label)
            }
            _ => true,
        }
    }

    /// Takes all of a frame's events, and gives the first failure among them.
    pub(super) fn update(
        &mut self,
        now: Time,
        room_kind: Option<&str>,
        events: &[Event],
        client: &mut Client,
        mut cue: impl FnMut(Cue<'_>),
    ) -> Result<(), Failure> {
        let mut failure = None;
        for event in events {
            match event {
                Event::Entered(entered) => {
                    let is_its_kind = room_kind.is_none_or(|kind| kind == entered.room.kind);
                    self.room = (is_its_kind && self.is_wanted(&entered.room)).then_some(entered.room.id);
                    if self.is_playing() {
                        (self.goal, self.step, self.verdict) = (None, Step::Unasked, None);
                        (self.returns, self.closed_at) = (MOST_RETURNS, None);
                        cue(Cue::Begin);
                    }
                }
                Event::Play { data, .. } if self.is_playing() => cue(Cue::Message(data)),
                // What was asked of the failed node is lost with it.
                Event::Rejoined(_) => (self.step, self.returns) = (Step::Unasked, 0),
                Event::Left(Left::Closed) if self.is_playing() && self.goal.is_none() => {
                    self.closed_at = Some(now)
                }
                other => failure = failure.or(self.hear(other, client).err()),
            }
        }
        if self.closed_at.take_if(|at| now - *at > VERDICT_PATIENCE).is_some() && self.verdict.is_none() {
            failure = Some(Failure::new(Code::DEADLINE, "the room has closed, and no result has come"));
        }
        let result = failure.map_or_else(|| self.ask(client), Err);
        result.inspect_err(|_| (self.goal, self.step) = (None, Step::Unasked))
    }

    fn hear(&mut self, event: &Event, client: &mut Client) -> Result<(), Failure> {
        match event {
            Event::Push(push) => match (push.read(), push.read(), &self.step) {
                (Some(Ok(verdict @ Verdict { room, .. })), ..) if self.room == Some(room) => {
                    self.verdict = Some(verdict)
                }
                (_, Some(Ok(Searching::Proposed { .. })), Step::Searching(_)) => _ = client.call(&Accept),
                (_, Some(Ok(Searching::Ended(why))), Step::Searching(_)) => return Err(why),
                _ => {}
            },
            Event::Left(Left::Failed(why)) if self.is_playing() => return Err(why.clone()),
            Event::Closed(reason) if *reason != Reason::Finished => return Err(reason.clone().into()),
            _ => {}
        }
        Ok(())
    }

    fn ask(&mut self, client: &mut Client) -> Result<(), Failure> {
        let (Some(goal), Some(held)) = (&self.goal, client.welcome().map(|welcome| welcome.held)) else {
            return Ok(());
        };
        let refusal = match &self.step {
            Step::Joining(call) => call.answer().and_then(Result::err),
            Step::Searching(call) => call.answer().and_then(Result::err),
            Step::Returning(call) if !call.is_answered() => None,
            Step::Returning(_) | Step::Unasked => {
                // Another room would cost the player their seat, so a failure that may pass is no refusal.
                let returns = match &self.step {
                    Step::Returning(call) => {
                        call.answer().and_then(|it| it.err()?.code()).is_some_and(Code::is_transient)
                            && self.returns < MOST_RETURNS
                    }
                    _ => self.returns == 0,
                };
                self.returns = if returns { self.returns + 1 } else { MOST_RETURNS };
                self.step = match (held.filter(|_| returns), goal) {
                    (Some(room), _) => Step::Returning(client.call(&Join::id(room))),
                    (_, Goal::Room(recipe)) => Step::Joining(client.call(&Join::any(recipe.clone()))),
                    (_, Goal::Match(search)) => Step::Searching(client.call(search)),
                };
                None
            }
        };
        match refusal {
            Some(CallError::Failed(failure)) => Err(failure),
            _ => Ok(()),
        }
    }

    pub(super) fn put_out(&mut self, why: &dyn Display) -> Failure {
        self.room = None;
        Failure::new(Code::FORBIDDEN, format!("this machine is out of the match: {why}"))
    }
}

/// A game may still speak after its room has closed, and is then not heard.
pub(super) fn send(client: &mut Client, message: Message<'_, ()>) -> Result<(), Failure> {
    let is_heard = client.room().is_some();
    let sent = client.play(message.channel, message.bytes);
    sent.or_else(|failure| if is_heard && failure.code != Code::CLOSED { Err(failure) } else { Ok(()) })
}
