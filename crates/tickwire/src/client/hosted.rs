use std::fmt;

use super::protocol::{Recipe, RoomInfo, Verdict};
use super::social::Search;
use super::usher::{Cue, Goal, Usher, send};
use super::{Client, Event, Failure, Match};
use crate::authority::{self, ClientEvent, ClientOptions, Replicated};
use crate::sync::Build;
use crate::wire::Time;

/// A player's part in a game that a server's room runs. It plays each room that its client enters.
///
/// In each frame: set the [`game`](Self::game)'s input, have a `Connection` or a `TestServer` [update](Match::update) it, and draw
/// the game's scene. `docs/tutorial.md` builds one.
pub struct HostedMatch<G: Replicated> {
    /// For inputs, the scene, effects and statistics. It is new for each room, but for its options.
    pub game: authority::Client<G, ()>,
    /// The kind of room that is played so. Default: any, so give it if there is also a lobby.
    pub room_kind: Option<String>,
    build: Build,
    usher: Usher,
    events: Vec<ClientEvent>,
}

impl<G: Replicated> HostedMatch<G> {
    /// One that is in no room yet. It refuses a server with another build.
    pub fn new(build: Build) -> Self {
        let game = authority::Client::new((), build.clone(), ClientOptions::default());
        Self { game, room_kind: None, build, usher: Usher::default(), events: Vec::new() }
    }

    /// Takes a seat in any room of a kind, such as `"arena"`, or of a [`Recipe`], once the client is let in. One that is held for the
    /// player there is taken again.
    pub fn join(&mut self, recipe: impl Into<Recipe>) {
        self.usher.seek(Goal::Room(recipe.into()));
    }

    /// The same through matchmaking, in a mode such as `"duel"`. It accepts a match that is proposed.
    pub fn find_match(&mut self, search: impl Into<Search>) {
        self.usher.seek(Goal::Match(Search { build: self.build.name().into(), ..search.into() }));
    }

    /// What the game has told in the last update.
    pub fn events(&self) -> &[ClientEvent] {
        &self.events
    }

    /// The match's result, once the server has given one.
    pub const fn verdict(&self) -> Option<&Verdict> {
        self.usher.verdict.as_ref()
    }
}

impl<G: Replicated> Match for HostedMatch<G> {
    fn update(
        &mut self,
        clock: &dyn Fn() -> Time,
        events: &[Event],
        client: &mut Client,
    ) -> Result<(), Failure> {
        let (Self { game, room_kind, build, usher, events: told }, now) = (self, clock());
        told.clear();
        usher.update(now, room_kind.as_deref(), events, client, |cue| match cue {
            Cue::Begin => *game = authority::Client::new((), build.clone(), game.options.clone()),
            Cue::Message(message) => game.handle_message(now, message),
        })?;
        if !usher.is_playing() {
            return Ok(());
        } else if let Some(Err(why)) = client.room().map(RoomInfo::check_is_hosted) {
            return Err(usher.put_out(&why));
        }
        game.update(now);
        while let Some(message) = game.poll_message() {
            send(client, message)?;
        }
        while let Some(event) = game.poll_event() {
            match event {
                ClientEvent::Closed(why) => return Err(usher.put_out(&why)),
                event => told.push(event),
            }
        }
        Ok(())
    }
}

impl<G: Replicated> fmt::Debug for HostedMatch<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostedMatch").field("game", &self.game).finish_non_exhaustive()
    }
}
