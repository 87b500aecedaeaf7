//! Fans a match out to spectators, so that the players' relay sends it only once.

use std::time::Duration;

use tickwire_wire::{Reader, Time};

use crate::audience::{Audience, Role, Stage};
use crate::event::Events;
use crate::link::{Down, Feed, Hello, Kind, Piece, Post, Tag, Welcome, read_door};
use crate::log::Log;
use crate::{Build, Message, Refusal, RelayEvent};

/// A spectator of a [`Relay`](crate::Relay), or of another repeater, that is a relay to spectators of its own.
///
/// It runs no game. Its spectators join by the keyframes that it is sent, and their checksums are not compared.
#[derive(Debug)]
pub struct Repeater<P> {
    source: P,
    delay: Duration,
    post: Post,
    /// A round that waits for its first keyframe.
    welcome: Option<Welcome>,
    /// It sends nothing but acks.
    feed: Option<(u8, Feed)>,
    audience: Audience<P>,
    events: Events<RelayEvent<P>>,
}

impl<P: Copy + Ord> Repeater<P> {
    /// Follows `source`, which must admit it as a spectator, and adds `delay` to whatever that has.
    pub fn new(source: P, build: Build, delay: Duration) -> Self {
        let mut audience = Audience::new(build.clone(), false);
        audience.outbox.push_door(source, true, &Hello { is_repeater: true, ..Hello::new(build) });
        Self {
            source,
            delay,
            post: Post::default(),
            welcome: None,
            feed: None,
            audience,
            events: Events::new(),
        }
    }

    /// Lets a peer watch.
    pub fn admit_spectator(&mut self, peer: P) {
        self.audience.admit(peer, Role::Spectator);
    }

    /// Forgets a peer whose connection has closed.
    pub fn remove(&mut self, peer: P) {
        self.audience.viewers.remove(&peer);
    }

    /// Takes a message from its source or from a spectator.
    pub fn handle_message(&mut self, from: P, bytes: &[u8]) {
        if from != self.source {
            let fault = self.audience.read(from, bytes).err();
            self.audience.failed.extend(fault.map(|cause| (from, cause)));
            self.refuse_failed();
        } else if let Err(cause) = self.read_source(&mut Reader::new(bytes)) {
            self.feed = None;
            self.events.push(RelayEvent::Refused(from, cause));
        }
    }

    fn read_source(&mut self, reader: &mut Reader<'_>) -> Result<(), Refusal> {
        let tag = Tag::read(reader)?;
        match tag.kind {
            Kind::Door => return Err(read_door(reader)?),
            Kind::Play => {
                if let Some((_, feed)) = self.feed.as_mut().filter(|(epoch, _)| *epoch == tag.epoch) {
                    let piece = Piece::read(reader)?;
                    feed.receive(&piece)?;
                    self.audience.stage_mut().log.receive(piece.offset, piece.bytes, |_, _| {})?;
                }
            }
            Kind::Again => return Err(Refusal::RelayLost),
            Kind::Clock | Kind::Preview => {}
            kind => match self.post.receive(kind, reader.remaining(), true)? {
                Some(Down::Welcome(welcome)) => self.welcome = Some(welcome.checked()?),
                Some(Down::Keyframe(keyframe)) => {
                    if let Some(Welcome { epoch, round, header, .. }) = self.welcome.take() {
                        let log = Log::new(keyframe.bookmark.open(&header)?);
                        self.audience.push_stage(Stage::new(round, header, log, self.delay));
                        self.feed =
                            Some((epoch, Feed::new(Tag { kind: Kind::Play, is_up: true, epoch }, true, 0)));
                    }
                    if let Some((stage, state)) = self.audience.stages.back_mut().zip(keyframe.state) {
                        let cursor = keyframe.bookmark.open(&stage.header)?;
                        if cursor.offset >= stage.log.start.offset {
                            stage.add_keyframe(cursor, state);
                        }
                    }
                }
                _ => {}
            },
        }
        Ok(())
    }

    fn refuse_failed(&mut self) {
        while let Some((peer, cause)) = self.audience.failed.pop() {
            self.audience.refuse(peer, &cause);
            self.events.push(RelayEvent::Refused(peer, cause));
        }
    }

    /// Prepares what is due. Call it after messages have come, and at least every 20 ms.
    pub fn update(&mut self, now: Time) {
        let Audience { outbox, stages, .. } = &mut self.audience;
        self.post.send(true, outbox, self.source);
        if let Some(((_, feed), stage)) = self.feed.as_mut().zip(stages.back()) {
            let pace = (now, stage.log.tempo().hertz());
            feed.send(pace, (&Default::default(), 0), stage.log.tape.end(), (outbox, self.source), |_| {});
        }
        self.audience.send(now, None, |_| 0, |_, _, _| {});
        self.refuse_failed();
    }

    /// The next message to send.
    pub fn poll_message(&mut self) -> Option<Message<'_, P>> {
        self.audience.outbox.poll()
    }

    /// The next [`RelayEvent::Refused`]. One that names the source means that it has put this repeater out, or
    /// cannot be understood.
    pub fn poll_event(&mut self) -> Option<RelayEvent<P>> {
        self.events.poll()
    }
}
