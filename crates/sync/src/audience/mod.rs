//! Everyone who is sent the log. A relay and a repeater each have one, and differ only in where the log comes from.

mod stage;
mod viewer;

use std::collections::{BTreeMap, VecDeque};

use tickwire_wire::{Reader, Time, Wire};

pub(crate) use self::stage::Stage;
use self::viewer::Want;
pub(crate) use self::viewer::{Role, Viewer};
use crate::link::{Down, Hello, Kind, MAIL, Outbox, PLAY, Piece, Ping, Pong, Tag, Up, append, read_door};
use crate::{Build, Refusal, VERSION};

/// The most rounds that are kept for viewers who have not seen them to the end.
const MAX_STAGES: usize = 64;

/// What a message holds for the audience's owner.
pub(crate) enum Heard<'a> {
    Nothing,
    Hello,
    Play(Piece<'a>),
    Ping(Ping),
    Letter(Up),
}

#[derive(Debug)]
pub(crate) struct Audience<P> {
    build: Build,
    /// Oldest first.
    pub(crate) stages: VecDeque<Stage>,
    pub(crate) viewers: BTreeMap<P, Viewer>,
    pub(crate) outbox: Outbox<P>,
    /// Whether viewers should report their checksums.
    is_checked: bool,
    /// Those to be put out, which the owner takes.
    pub(crate) failed: Vec<(P, Refusal)>,
}

impl<P: Copy + Ord> Audience<P> {
    pub(crate) fn new(build: Build, is_checked: bool) -> Self {
        let (stages, viewers, outbox) = (VecDeque::new(), BTreeMap::new(), Outbox::new());
        Self { build, stages, viewers, outbox, is_checked, failed: Vec::new() }
    }

    /// The newest round. A relay always has one.
    #[inline]
    pub(crate) fn stage(&self) -> &Stage {
        self.stages.back().expect("there is a round")
    }

    #[inline]
    pub(crate) fn stage_mut(&mut self) -> &mut Stage {
        self.stages.back_mut().expect("there is a round")
    }

    pub(crate) fn push_stage(&mut self, stage: Stage) {
        if self.stages.len() == MAX_STAGES {
            self.stages.pop_front();
        }
        self.stages.push_back(stage);
    }

    /// Admits a peer. One that is here already in another role is welcomed again. Says whether anything changed.
    pub(crate) fn admit(&mut self, peer: P, role: Role) -> bool {
        let is_new = self.viewers.get(&peer).is_none_or(|viewer| viewer.role != role);
        let viewer = self.viewers.entry(peer).or_insert_with(|| Viewer::new(role.clone(), 0));
        viewer.may_greet = true;
        if is_new {
            (viewer.role, viewer.round, viewer.feed, viewer.is_following) = (role, None, None, false);
        }
        is_new
    }

    pub(crate) fn ask_for_hello(&mut self, peer: P, generation: u8) {
        if let Some(viewer) = self.viewers.get_mut(&peer) {
            viewer.asked = Some(generation);
            self.outbox.push(peer, MAIL, Tag::new(Kind::Again, false), |out| out.push(generation));
        }
    }

    pub(crate) fn refuse(&mut self, peer: P, cause: &Refusal) {
        self.viewers.remove(&peer);
        self.outbox.push_door(peer, false, cause);
    }

    pub(crate) fn tell(&mut self, peer: P, message: &Down) {
        if let Some(viewer) = self.viewers.get_mut(&peer) {
            viewer.owed_states = viewer.owed_states.saturating_add(matches!(message, Down::Fetch(_)).into());
            viewer.post.push_own(message);
        }
    }

    /// Tells a peer the time, unless it is still in an earlier round.
    pub(crate) fn send_pong(&mut self, peer: P, pong: &Pong) {
        if let Some(viewer) =
            self.viewers.get(&peer).filter(|viewer| viewer.round == Some(self.stage().round))
        {
            let tag = Tag { kind: Kind::Clock, is_up: false, epoch: viewer.epoch };
            self.outbox.push(peer, PLAY, tag, |out| append(pong, out));
        }
    }

    /// Has a message of play sent to a peer at once, if it has a use for previews.
    #[inline]
    pub(crate) fn announce_preview(&mut self, peer: P) {
        if let Some(Viewer { feed: Some(feed), hello: Some(hello), .. }) = self.viewers.get_mut(&peer) {
            feed.has_news |= hello.predicts;
        }
    }

    /// Sends a peer the first keyframe from this many ticks on.
    pub(crate) fn restore(&mut self, peer: P, min_ticks: u64) {
        if let Some(viewer) = self.viewers.get_mut(&peer) {
            viewer.want = Some(Want { min_ticks, until: Time::NEVER });
        }
    }

    /// Whether someone waits for a newer keyframe than there is.
    pub(crate) fn lacks_keyframe(&self, is_recorded: bool) -> bool {
        let stage = self.stage();
        let newest = stage.newest().map(|cursor| cursor.ticks());
        let period = stage.log.tempo().ticks_in(stage.header.rules.keyframe_every);
        let is_old = newest.is_none_or(|ticks| ticks + period <= stage.log.ticks());
        let mut viewers = self.viewers.values().filter(|viewer| viewer.round == Some(stage.round));
        is_old && (is_recorded || !stage.delay.is_zero())
            || viewers.any(|it| {
                it.want.is_some_and(|want| newest < Some(want.min_ticks)) || is_old && it.is_repeater()
            })
    }

    pub(crate) fn read<'a>(&mut self, from: P, bytes: &'a [u8]) -> Result<Heard<'a>, Refusal> {
        let mut reader = Reader::new(bytes);
        let (tag, viewer) = match (Tag::read(&mut reader), self.viewers.get_mut(&from)) {
            (Ok(Tag { kind: Kind::Door, is_up: true, .. }), None) => return Err(Refusal::NotAdmitted),
            // Whoever was put out may still have messages on their way.
            (_, None) => return Ok(Heard::Nothing),
            (tag, Some(viewer)) => (tag?, viewer),
        };
        let is_current = viewer.round == self.stages.back().map(|stage| stage.round);
        if let Some(generation) = viewer.asked {
            if tag.kind != Kind::Again || reader.byte()? != generation {
                return Ok(Heard::Nothing);
            }
            viewer.epoch = tag.epoch;
        }
        Ok(match tag.kind {
            _ if !tag.is_up => return Err(Refusal::Malformed("it speaks as a relay".into())),
            Kind::Door | Kind::Again if !viewer.may_greet => return Err(Refusal::NotAdmitted),
            Kind::Door | Kind::Again => {
                let hello: Hello = read_door(&mut reader)?;
                if hello.build != self.build {
                    return Err(Refusal::Build { needed: self.build.clone(), found: hello.build });
                }
                *viewer = Viewer::new(viewer.role.clone(), viewer.epoch);
                viewer.hello = Some(hello);
                Heard::Hello
            }
            Kind::Play => {
                let Some(feed) = viewer.feed.as_mut().filter(|_| tag.epoch == viewer.epoch) else {
                    return Ok(Heard::Nothing);
                };
                let piece = Piece::read(&mut reader)?;
                feed.receive(&piece)?;
                viewer.is_following = true;
                if is_current { Heard::Play(piece) } else { Heard::Nothing }
            }
            Kind::Clock => Heard::Ping(Ping::decode(VERSION, reader.remaining())?),
            Kind::Preview => Heard::Nothing,
            kind => match viewer.post.receive(kind, reader.remaining(), viewer.owed_states > 0)? {
                Some(Up::State { .. }) if viewer.owed_states == 0 => Heard::Nothing,
                Some(letter) => {
                    viewer.owed_states -= u8::from(matches!(letter, Up::State { .. }));
                    let is_stale = matches!(letter, Up::State { life, .. } | Up::Checks { life, .. } if life != viewer.life || viewer.feed.is_none());
                    if is_current && !is_stale { Heard::Letter(letter) } else { Heard::Nothing }
                }
                None => Heard::Nothing,
            },
        })
    }

    /// Sends what is due to everyone, or to `only` one. For a viewer of the newest round, `own` gives the ack of its
    /// inputs, and `trailer` appends previews.
    pub(crate) fn send(
        &mut self,
        now: Time,
        only: Option<P>,
        own: impl Fn(P) -> u64,
        trailer: impl Fn(P, &Stage, &mut Vec<u8>),
    ) {
        self.stages.iter_mut().for_each(|stage| stage.release(now));
        let Some(newest) = self.stages.back().filter(|_| !self.outbox.is_full()) else { return };
        let viewers = self.viewers.iter_mut().filter(|(peer, _)| only.is_none_or(|only| only == **peer));
        for (&peer, viewer) in viewers.filter(|(_, viewer)| viewer.hello.is_some()) {
            let mut place = self.stages.iter().rposition(|stage| Some(stage.round) == viewer.round);
            if place
                .is_none_or(|place| place + 1 < self.stages.len() && viewer.is_done_with(&self.stages[place]))
            {
                // Only a spectator that was watching sits through the rounds in between.
                let next = place.filter(|_| viewer.role == Role::Spectator).map(|place| place + 1);
                place = next.or(Some(self.stages.len() - 1));
                if let Some(Err(cause)) =
                    place.map(|place| viewer.welcome(now, &self.stages[place], self.is_checked))
                {
                    self.failed.push((peer, cause));
                    continue;
                }
            }
            let stage = place.map_or(newest, |place| &self.stages[place]);
            viewer.send_keyframe(now, stage);
            viewer.post.send(false, &mut self.outbox, peer);
            if viewer.post.is_overrun() {
                self.failed.push((peer, Refusal::TooSlow));
            }
            let (end, is_current) = (viewer.end_of(stage).offset, stage.round == newest.round);
            let predicts = is_current && viewer.hello.as_ref().is_some_and(|hello| hello.predicts);
            if let Some(feed) = viewer.feed.as_mut().filter(|_| viewer.is_following) {
                let (pace, ack) = ((now, stage.log.tempo().hertz()), if is_current { own(peer) } else { 0 });
                feed.send(pace, (&stage.log.tape, end), ack, (&mut self.outbox, peer), |out| {
                    if predicts {
                        trailer(peer, stage, out);
                    }
                });
            }
        }
        let is_past = |round| self.viewers.values().all(|viewer| viewer.round.is_none_or(|own| own > round));
        while self.stages.len() > 1 && is_past(self.stages[0].round) {
            self.stages.pop_front();
        }
    }
}
