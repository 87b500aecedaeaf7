use std::fmt;

use super::protocol::{Recipe, Report, Verdict};
use super::social::Search;
use super::usher::{Cue, Goal, Usher, send};
use super::{Client, Code, Event, Failure, Match};
use crate::sync::{self, Build, Game, Header, Refusal, Session, Simulation};
use crate::wire::{EncodeError, Tick, Time, Wire};

/// A player's part in lockstep or rollback, through a server that knows nothing of the game. It plays each room that its client enters.
///
/// In each frame: set the [`game`](Self::game)'s input, have a `Connection` or a `TestServer` [update](Match::update) it, and draw
/// the game's world. `docs/tutorial.md` builds one.
pub struct RelayedMatch<G: Simulation> {
    /// For inputs, the world, effects and statistics. It is new for each room.
    pub game: Game<G, ()>,
    /// The kind of room that is played so. Default: any, so give it if there is also a lobby.
    pub room_kind: Option<String>,
    build: Build,
    options: sync::Options,
    usher: Usher,
    events: Vec<sync::Event>,
    report: Option<Report>,
    has_reported: bool,
}

impl<G: Simulation + Wire + Clone> RelayedMatch<G> {
    /// One that is in no room yet. `options` may be just a [`Pacing`](sync::Pacing).
    pub fn new(build: Build, options: impl Into<sync::Options>) -> Self {
        let (options, (usher, events)) = (options.into(), Default::default());
        let game = Game::new(Session::join((), build.clone(), options.clone()));
        Self { game, room_kind: None, build, options, usher, events, report: None, has_reported: false }
    }

    /// Takes a seat beside others who have the same header, once the client is let in. One that is held for the player is taken again.
    pub fn join(&mut self, header: &Header) -> Result<(), EncodeError> {
        let (label, setup) = (header.build.name().into(), header.to_bytes()?);
        self.usher.seek(Goal::Room(Recipe { kind: "lockstep".into(), label, setup }));
        Ok(())
    }

    /// The same through matchmaking, in a mode such as `"duel"`. It accepts a match that is proposed.
    pub fn find_match(&mut self, search: impl Into<Search>) {
        self.usher.seek(Goal::Match(Search { build: self.build.name().into(), ..search.into() }));
    }

    /// Says that the game ended with a tick, and what came of it. Call it in each frame while the world says so: it is sent once, when
    /// that tick is final.
    pub fn report(&mut self, tick: Tick, result: &str) {
        if !self.has_reported && self.game.session.stats().confirmed > tick {
            let checksum = self.game.session.checksum_of(tick).unwrap_or(0);
            (self.report, self.has_reported) =
                (Some(Report { tick: tick.0, checksum, result: result.into() }), true);
        }
    }

    /// What the game's session has told in the last update, such as a desync.
    pub fn events(&self) -> &[sync::Event] {
        &self.events
    }

    /// The match's result, once the server has given one.
    pub const fn verdict(&self) -> Option<&Verdict> {
        self.usher.verdict.as_ref()
    }
}

impl<G: Simulation + Wire + Clone> Match for RelayedMatch<G> {
    fn update(
        &mut self,
        clock: &dyn Fn() -> Time,
        events: &[Event],
        client: &mut Client,
    ) -> Result<(), Failure> {
        let (game, usher, build, options, now) =
            (&mut self.game, &mut self.usher, &self.build, &self.options, clock());
        let mut is_new = false;
        self.events.clear();
        let ushered = usher.update(now, self.room_kind.as_deref(), events, client, |cue| match cue {
            Cue::Begin => {
                (*game, is_new) = (Game::new(Session::join((), build.clone(), options.clone())), true)
            }
            Cue::Message(message) => game.session.handle_message(now, (), message),
        });
        self.has_reported &= !is_new;
        if let Some(report) = self.report.take().filter(|_| !is_new && client.room().is_some()) {
            client.call(&report);
        }
        if ushered.is_err() || !usher.is_playing() {
            return ushered;
        }
        game.update(clock).map_err(|error| Failure::new(Code::MALFORMED, error))?;
        while let Some(message) = game.session.poll_message() {
            send(client, message)?;
        }
        while let Some(event) = game.session.poll_event() {
            match event {
                sync::Event::Closed(why @ Refusal::Malformed(_))
                    if client.room().is_some_and(|room| room.check_is_hosted().is_ok()) =>
                {
                    return Err(
                        usher.put_out(&format_args!("{why}; a room that runs the game takes a HostedMatch"))
                    );
                }
                sync::Event::Closed(why) => return Err(usher.put_out(&why)),
                event => self.events.push(event),
            }
        }
        Ok(())
    }
}

impl<G: Simulation> fmt::Debug for RelayedMatch<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RelayedMatch").field("game", &self.game).finish_non_exhaustive()
    }
}
