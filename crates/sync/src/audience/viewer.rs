//! One peer's way through a round: welcomed, given a keyframe, and then fed the log.

use std::time::Duration;

use tickwire_wire::Time;

use super::stage::{Mark, Stage};
use crate::link::{Down, Feed, Hello, Kind, Post, Tag, Welcome};
use crate::{Refusal, Seat};

/// A latecomer takes a keyframe of up to this age, and waits this long for one if there is none.
const FRESH: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Player(Vec<Seat>),
    Spectator,
    Verifier,
}

/// A keyframe that is waited for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Want {
    pub(super) min_ticks: u64,
    /// When an older one will do.
    pub(super) until: Time,
}

#[derive(Debug)]
pub(crate) struct Viewer {
    pub(crate) role: Role,
    pub(crate) hello: Option<Hello>,
    /// A hello starts it afresh, so it has one for each time that it is admitted.
    pub(super) may_greet: bool,
    /// The generation that its next hello must name. All before that was meant for an earlier relay.
    pub(super) asked: Option<u8>,
    pub(crate) post: Post,
    /// The round that it has been welcomed to.
    pub(crate) round: Option<u32>,
    pub(super) epoch: u8,
    /// How many keyframes it has been sent.
    pub(crate) life: u8,
    pub(super) want: Option<Want>,
    keyframe_ticks: u64,
    pub(crate) feed: Option<Feed>,
    /// Whether it has loaded, which its first message of play says.
    pub(crate) is_following: bool,
    /// The fetches that it has not answered.
    pub(crate) owed_states: u8,
}

impl Viewer {
    pub(super) fn new(role: Role, epoch: u8) -> Self {
        Self {
            role,
            hello: None,
            may_greet: false,
            asked: None,
            post: Post::default(),
            round: None,
            epoch,
            life: 0,
            want: None,
            keyframe_ticks: 0,
            feed: None,
            is_following: false,
            owed_states: 0,
        }
    }

    pub(crate) fn seats(&self) -> &[Seat] {
        if let Role::Player(seats) = &self.role { seats } else { &[] }
    }

    pub(super) fn is_repeater(&self) -> bool {
        self.role == Role::Spectator && self.hello.as_ref().is_some_and(|hello| hello.is_repeater)
    }

    /// Where the log ends for it.
    #[inline]
    pub(super) fn end_of(&self, stage: &Stage) -> Mark {
        if self.role == Role::Spectator { stage.public } else { Mark::at(&stage.log.end) }
    }

    /// Whether it has all of a round that is over, or has nothing to finish there.
    pub(super) fn is_done_with(&self, stage: &Stage) -> bool {
        let has_all = self.feed.as_ref().is_some_and(|feed| feed.has_reached(stage.log.end.offset));
        has_all || !stage.log.has_ended() || !self.is_following && self.role != Role::Spectator
    }

    pub(super) fn welcome(&mut self, now: Time, stage: &Stage, is_checked: bool) -> Result<(), Refusal> {
        let Some(hello) = &mut self.hello else { return Ok(()) };
        let (log, is_verifier) = (&stage.log, self.role == Role::Verifier);
        let (tail, log_end) = (std::mem::take(&mut hello.tail), hello.log_end);
        let carries_on = hello.round.take() == Some(stage.round);
        if carries_on && !log.has_tail(log_end, &tail) {
            return Err(Refusal::RelayLost);
        }
        let is_live = self.role != Role::Spectator || stage.delay.is_zero();
        let min_ticks = if is_live && !hello.from_start {
            log.ticks().saturating_sub(log.tempo().ticks_in(FRESH))
        } else {
            0
        };
        self.want = (!carries_on).then_some(Want { min_ticks, until: now + FRESH });
        (self.round, self.epoch) = (Some(stage.round), (self.epoch + 1) % Tag::EPOCHS);
        (self.feed, self.is_following, self.keyframe_ticks) = (None, false, 0);
        if carries_on {
            self.start_feed(log_end);
        }
        self.post.push_own(&Down::Welcome(Welcome {
            epoch: self.epoch,
            round: stage.round,
            header: stage.header.clone(),
            seats: self.seats().into(),
            is_checked,
            is_verifier,
            sealed: self.end_of(stage).ticks,
        }));
        Ok(())
    }

    fn start_feed(&mut self, offset: u64) {
        let repeats = self.hello.as_ref().is_some_and(|hello| hello.repeats);
        let tag = Tag { kind: Kind::Play, is_up: false, epoch: self.epoch };
        self.feed.get_or_insert(Feed::new(tag, repeats, offset));
    }

    /// Sends the keyframe that it waits for, if there is one by now.
    #[inline]
    pub(super) fn send_keyframe(&mut self, now: Time, stage: &Stage) {
        let next = || Want { min_ticks: self.keyframe_ticks + 1, until: Time::NEVER };
        let Some(want) = self.want.or_else(|| (self.is_following && self.is_repeater()).then(next)) else {
            return;
        };
        // A verifier trusts no state but its own.
        let from_start =
            self.role == Role::Verifier || self.hello.as_ref().is_some_and(|hello| hello.from_start);
        let opening = stage.opening.as_ref().filter(|_| from_start && self.feed.is_none());
        let newest = stage.entry(self.end_of(stage).offset);
        let newest = newest.filter(|entry| entry.cursor.ticks() >= want.min_ticks || now >= want.until);
        if let Some(entry) = opening.or(newest) {
            self.post.push(entry.letter.clone());
            (self.want, self.life, self.keyframe_ticks) =
                (None, self.life.wrapping_add(1), entry.cursor.ticks());
            self.start_feed(entry.cursor.offset);
        }
    }
}
