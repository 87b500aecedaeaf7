//! A match, in which the game keeps its own world and answers requests. Each function takes the client that is in it, or a replay.

mod hosted;
mod info;
mod plan;
mod relayed;
mod request;
mod serving;
mod state;

use std::sync::Mutex;

use tickwire::client::protocol::Report;
use tickwire::sync::{InputError, Message, Session};
use tickwire::wire::{Tick, Time, Wire};

use self::hosted::Hosted;
pub use self::info::*;
pub use self::plan::*;
use self::relayed::Relayed;
pub use self::request::*;
pub use self::serving::*;
use crate::client::{Client, with_client};
use crate::event::{TW_EVENT_PUT_OUT, event};
use crate::handles::{TwHandle, lock, object, wrong};
use crate::memory::{Foreign, TwBuffer, TwBytes, foreign, needed};
use crate::status::*;

enum Mode {
    Relayed(Box<Relayed>),
    Hosted(Box<Hosted>),
}

pub(crate) struct Match {
    mode: Mode,
    /// Whether the game is going through this frame's requests.
    is_updating: bool,
    /// One that its buffer was too short for, and the data of the last.
    undelivered: Option<TwRequest>,
    data: Vec<u8>,
    scene: Vec<u8>,
}

impl From<InputError> for Fault {
    fn from(error: InputError) -> Self {
        let status = match error {
            InputError::Full | InputError::TooFast => TW_ERROR_FULL,
            InputError::NotPlaying | InputError::NotAsked => TW_ERROR_NOT_NOW,
            _ => TW_ERROR_INVALID,
        };
        fault(status, error)
    }
}

impl Match {
    const fn new(mode: Mode) -> Self {
        Self { mode, is_updating: false, undelivered: None, data: Vec::new(), scene: Vec::new() }
    }

    fn live(&mut self) -> Option<&mut Session<()>> {
        if let Mode::Relayed(relayed) = &mut self.mode { relayed.live() } else { None }
    }

    pub(crate) fn handle_message(&mut self, now: Time, message: &[u8]) {
        match &mut self.mode {
            Mode::Relayed(relayed) => {
                relayed.session().into_iter().for_each(|it| it.handle_message(now, (), message))
            }
            Mode::Hosted(hosted) => hosted.session.handle_message(now, message),
        }
    }

    fn update(&mut self, now: Time) {
        match &mut self.mode {
            Mode::Relayed(relayed) => relayed.session().into_iter().for_each(|it| it.update(now)),
            Mode::Hosted(hosted) => {
                hosted.session.update(now);
                hosted.owes_effects = true;
            }
        }
    }

    fn hand_out(&mut self, request: &Foreign<TwRequest>, data: &mut TwBuffer) -> Outcome<Option<()>> {
        if self.undelivered.is_none() {
            self.data.clear();
            self.undelivered = match &mut self.mode {
                Mode::Relayed(relayed) => relayed.poll(&mut self.data)?,
                Mode::Hosted(hosted) => hosted.poll(&mut self.data),
            };
        }
        self.undelivered.map(|_| data.fill(&self.data)).transpose()?;
        Ok(self.undelivered.take().map(|next| request.write(next)))
    }
}

impl Client {
    /// A relayed match still has its last ticks to run.
    pub(crate) fn leave_match(&mut self) {
        self.game.take_if(|game| matches!(game.mode, Mode::Hosted(_)));
    }

    fn hand_out(&mut self, request: &Foreign<TwRequest>, data: &mut TwBuffer) -> Outcome<Option<()>> {
        let Some(game) = &mut self.game else { return Ok(None) };
        let next = game.hand_out(request, data);
        match &next {
            Ok(None) if std::mem::take(&mut game.is_updating) => self.empty_match(),
            Err(Fault(TW_ERROR_INVALID, cause)) => {
                self.game = None;
                self.events.push(event(TW_EVENT_PUT_OUT), cause.clone());
            }
            _ => {}
        }
        next
    }

    /// Sends the match's messages, and passes its events on.
    fn empty_match(&mut self) {
        let Self { game: Some(game), connection, events, .. } = self else { return };
        // One that is not taken is for a room that has been left.
        let mut send = |message: Message<'_, ()>| _ = connection.client.play(message.channel, message.bytes);
        if let Some(session) = game.live() {
            while session.poll_message().map(&mut send).is_some() {}
            relayed::tell(session, events);
        } else if let Mode::Hosted(hosted) = &mut game.mode {
            while hosted.session.poll_message().map(&mut send).is_some() {}
            hosted.tell(events);
        }
        connection.flush();
    }
}

/// It is none for a client that is in no match.
fn with_match<R>(
    handle: TwHandle,
    work: impl FnOnce(&mut Match) -> Outcome<Option<R>>,
) -> Outcome<Option<R>> {
    let object = object(handle)?;
    match (object.downcast_ref::<Mutex<Client>>(), object.downcast_ref::<Mutex<Match>>()) {
        (Some(client), _) => lock(client)?.game.as_mut().map_or(Ok(None), work),
        (_, Some(replay)) => work(&mut *lock(replay)?),
        _ => Err(wrong(handle, "a client or a replay")),
    }
}

/// Fails unless there is a match of the kind that `work` takes.
fn in_match(handle: TwHandle, kind: &str, work: impl FnOnce(&mut Match) -> Outcome<Option<()>>) -> TwStatus {
    run(|| {
        with_match(handle, work)?
            .ok_or_else(|| fault(TW_ERROR_NOT_NOW, format_args!("this player is not in {kind}")))
    })
}

/// Begins a frame: takes the input, and settles which ticks are due. Call it after `tw_poll`, and then `tw_match_poll`.
#[unsafe(no_mangle)]
pub extern "C" fn tw_match_update(client: TwHandle) -> TwStatus {
    run(|| {
        with_client(client, |client| {
            // The game may have run out of time before the last frame's end.
            if client.game.as_ref().is_some_and(|game| game.is_updating) {
                client.empty_match();
            }
            if let Some(game) = &mut client.game {
                game.update(client.connection.now());
                game.is_updating = true;
            }
            Ok(())
        })
    })
}

/// The next request, with its data. A save or a load that was left half done is an error, and `TW_EVENT_PUT_OUT` follows.
/// At `TW_NONE` the frame's messages have left. A game that is catching up may stop
/// before that, once it has served a `TW_ADVANCE` that is `TW_CONFIRMED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_match_poll(
    game: TwHandle,
    request: *mut TwRequest,
    data: Option<&mut TwBuffer>,
) -> TwStatus {
    find(|| {
        let (request, data, object) = (foreign!(request)?, needed(data, "data")?, object(game)?);
        match object.downcast_ref::<Mutex<Client>>() {
            Some(client) => lock(client)?.hand_out(&request, data),
            None => with_match(game, |replay| replay.hand_out(&request, data)),
        }
    })
}

/// Sets what the player holds, in up to 63 bytes. It is `TW_NONE` while they are not playing. For an authoritative
/// server, `buttons` has a bit for each that is down, so that no tap is lost.
#[unsafe(no_mangle)]
pub extern "C" fn tw_match_input(client: TwHandle, input: TwBytes, buttons: u64) -> TwStatus {
    find(|| {
        let input = input.get("input")?;
        with_match(client, |game| {
            let set = match &mut game.mode {
                Mode::Hosted(hosted) => Some(hosted.session.set_input(input, buttons)),
                Mode::Relayed(_) => {
                    game.live().and_then(|it| Some(it.set_input(*it.seats().first()?, input)))
                }
            };
            Ok(set.filter(|set| !matches!(set, Err(InputError::NotPlaying))).transpose()?)
        })
    })
}

/// Has a command of up to 16 KiB run exactly once.
#[unsafe(no_mangle)]
pub extern "C" fn tw_match_command(client: TwHandle, command: TwBytes) -> TwStatus {
    if let Ok(false) = with_client(client, |client| Ok(client.connection.client.room().is_some())) {
        return run(|| Err(fault(TW_ERROR_NOT_NOW, "the player is in no room")));
    }
    in_match(client, "a seat of a match", |game| {
        let command = command.get("command")?;
        let sent = match &mut game.mode {
            Mode::Hosted(hosted) => Some(hosted.session.command(command)),
            Mode::Relayed(_) => game.live().and_then(|it| Some(it.command(*it.seats().first()?, command))),
        };
        Ok(sent.transpose()?)
    })
}

/// Asks the relay for a `Change`, such as a pause. `TW_EVENT_NOTE` or `TW_EVENT_DENIED` follows.
#[unsafe(no_mangle)]
pub extern "C" fn tw_match_ask(client: TwHandle, change: TwBytes) -> TwStatus {
    in_match(client, "a relayed match", |game| {
        let change = Wire::from_bytes(change.get("change")?).map_err(invalid)?;
        Ok(game.live().map(|session| session.ask(change)))
    })
}

/// Calls `Report`: the game ended with `tick`, and this came of it. It is `TW_NONE` until that tick is final, so call it in each frame until it is not.
#[unsafe(no_mangle)]
pub extern "C" fn tw_match_report(
    client: TwHandle,
    tick: u64,
    result: TwBytes,
    id: Option<&mut u64>,
) -> TwStatus {
    find(|| {
        let result = result.text("result")?;
        with_client(client, |client| {
            let session =
                client.game.as_mut().and_then(Match::live).filter(|it| it.stats().confirmed.0 > tick);
            let checksum = session.map(|session| session.checksum_of(Tick(tick)).unwrap_or(0));
            checksum
                .map(|checksum| client.ask(&Report { tick, checksum, result: result.into() }, id))
                .transpose()
        })
    })
}
