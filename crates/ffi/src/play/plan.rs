//! How a match is to be played.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tickwire::authority::{self, ClientOptions};
use tickwire::client::protocol::RoomInfo;
use tickwire::sync::{Build, Header, Pacing, Replay, Session};
use tickwire::wire::{Schema, TickRate, Wire};

use super::hosted::Hosted;
use super::relayed::{Relayed, Source};
use super::{Match, Mode};
use crate::client::with_client;
use crate::handles::{TwHandle, open};
use crate::memory::{TwBuffer, TwBytes, foreign, growing, needed};
use crate::schema::schema_of;
use crate::status::{Outcome, TW_ERROR_NOT_NOW, TwStatus, fault, invalid, run};

/// Only inputs travel, and a tick runs when all of its have come.
pub const TW_MODE_LOCKSTEP: u32 = 1;
/// The same, but the game runs on time with a guess, and again if that was wrong.
pub const TW_MODE_ROLLBACK: u32 = 2;
/// The server runs the game, and this machine predicts the player's own entities.
pub const TW_MODE_AUTHORITATIVE: u32 = 3;
/// The server runs the game, and this machine only draws it.
pub const TW_MODE_UNPREDICTED: u32 = 4;

/// The settings of a match.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct TwMatchConfig {
    size: u32,
    /// A `TW_MODE_`.
    mode: u32,
    /// The game and its version, such as `sumo 1`. All machines of a match need the same.
    build: TwBytes,
    /// And the same of this, which is whatever else decides how the game runs, such as its map.
    content: TwBytes,
    /// The form that an authoritative server's entities must have. Default: any.
    entities: TwHandle,
    /// For lockstep: how far it runs behind. Default: as far as the network needs.
    buffer_ms: u32,
    /// For rollback: how many ticks later the player's own input counts, and how many of another's may be guessed. With no `window`, 2 and 10.
    input_delay: u32,
    window: u32,
    /// The kind of room that is played so. Default: any, so give it if there is also a lobby.
    kind: TwBytes,
}

growing!(TwMatchConfig);

pub(crate) enum Plan {
    Relayed(Build, Pacing),
    Hosted(Build, Option<Schema>, ClientOptions),
}

impl TwMatchConfig {
    fn build(&self) -> Outcome<Build> {
        let content = Some(self.content.get("content")?).filter(|content| !content.is_empty());
        Ok(Build::new(self.build.text("build")?, content.as_slice()))
    }

    fn plan(&self) -> Outcome<Plan> {
        let pacing = match (self.mode, self.input_delay, self.window) {
            (TW_MODE_LOCKSTEP, ..) if self.buffer_ms == 0 => Pacing::Adaptive,
            (TW_MODE_LOCKSTEP, ..) => Pacing::Buffered(Duration::from_millis(self.buffer_ms.into())),
            (TW_MODE_ROLLBACK, _, 0) => Pacing::ROLLBACK,
            (TW_MODE_ROLLBACK, delay @ ..=64, window @ ..=128) => {
                Pacing::Rollback { input_delay: delay as u8, window: window as u8 }
            }
            (TW_MODE_ROLLBACK, ..) => return Err(invalid("`input_delay` is at most 64, and `window` 128")),
            (TW_MODE_AUTHORITATIVE | TW_MODE_UNPREDICTED, ..) => {
                let (schema, mut options) =
                    ((self.entities != 0).then(|| schema_of(self.entities)), ClientOptions::default());
                options.predicts = self.mode == TW_MODE_AUTHORITATIVE;
                return Ok(Plan::Hosted(
                    self.build()?,
                    schema.transpose()?.map(Arc::unwrap_or_clone),
                    options,
                ));
            }
            (other, ..) => return Err(invalid(format_args!("{other} is no mode, such as TW_MODE_LOCKSTEP"))),
        };
        Ok(Plan::Relayed(self.build()?, pacing))
    }
}

/// With the kind of room that it is for, unless that is any.
pub(crate) type Planned = Option<(Option<String>, Plan)>;

pub(crate) fn plan_for<'a>(planned: &'a Planned, room: &RoomInfo) -> Option<&'a Plan> {
    planned
        .as_ref()
        .filter(|(kind, _)| kind.as_ref().is_none_or(|kind| *kind == room.kind))
        .map(|(_, plan)| plan)
}

impl Plan {
    pub(crate) fn start(&self) -> Match {
        Match::new(match self {
            Self::Relayed(build, pacing) => Mode::Relayed(
                Relayed::new(Source::Live(Session::join((), build.clone(), *pacing).into())).into(),
            ),
            Self::Hosted(build, schema, options) => Mode::Hosted(
                Hosted::new(authority::Session::new((), build.clone(), schema.clone(), options.clone()))
                    .into(),
            ),
        })
    }
}

/// Has each room that a client enters from now on played as a match. A relayed one can also begin in the room that it is in.
/// With a null `config`, their play comes as messages again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_client_set_match(client: TwHandle, config: *const TwMatchConfig) -> TwStatus {
    run(|| {
        let config: Option<TwMatchConfig> =
            (!config.is_null()).then(|| foreign!(config)?.read()).transpose()?;
        let plan =
            config.map(|it| it.kind.parsed("kind").and_then(|kind| Ok((kind, it.plan()?)))).transpose()?;
        with_client(client, |client| {
            let here = client.connection.client.room().and_then(|room| plan_for(&plan, room));
            if let Some(Plan::Hosted(..)) = here {
                return Err(fault(
                    TW_ERROR_NOT_NOW,
                    "a server's match begins as its room is entered, so make it before joining",
                ));
            }
            (client.game, client.plan) = (here.map(Plan::start), plan);
            client.is_in_match = client.game.is_some();
            Ok(())
        })
    })
}

/// Makes the `Header` of a match with the default rules, which is the set-up of a `lockstep` or a `rollback` room.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_match_header(
    config: *const TwMatchConfig,
    hertz: u32,
    players: u32,
    setup: TwBytes,
    header: Option<&mut TwBuffer>,
) -> TwStatus {
    run(|| {
        let mut made = Header::new(
            foreign!(config)?.read()?.build()?,
            0,
            TickRate::new(hertz, 1).map_err(invalid)?,
            players as usize,
        );
        made.setup = setup.get("setup")?.into();
        needed(header, "header")?.fill(&made.to_bytes().map_err(invalid)?)
    })
}

/// Opens a replay file of the config's build as a match, whose requests run it flat out and compare its checksums.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_replay_open(
    config: *const TwMatchConfig,
    file: TwBytes,
    handle: Option<&mut TwHandle>,
) -> TwStatus {
    run(|| {
        let (running, replay) =
            (foreign!(config)?.read()?.build()?, Replay::read(file.get("file")?).map_err(invalid)?);
        replay.check_build(&running).map_err(invalid)?;
        open(handle, || Ok(Mutex::new(Match::new(Mode::Relayed(Relayed::of_replay(&replay).into())))))
    })
}
