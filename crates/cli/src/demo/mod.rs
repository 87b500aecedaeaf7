mod games;
pub(crate) mod hosted;
mod live;
mod relayed;
mod script;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use arena::Arena;
use clap::{Args, ValueEnum};
use duel::Duel;
use serde::{Deserialize, Serialize};
use tickwire::link::LinkSpec;
use tickwire::sync::Pacing;
use tickwire::transport::Reason;
use tickwire::wire::TickRate;

use self::games::Script;
use crate::args::{address, seconds};
use crate::report::Report;

const MAX_SECONDS: u64 = 86_400;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Game {
    /// Five against five, with minions
    Arena,
    /// A fighter for two
    Duel,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Mode {
    /// A server runs the game, and each player predicts their own part
    Authoritative,
    /// A tick runs when all inputs are in, behind an adaptive buffer
    Lockstep,
    /// A tick runs on time, with a guess at the others' inputs, and again if that was wrong
    Rollback,
}

impl Mode {
    /// For a match through a relay.
    fn pacing(self) -> Pacing {
        if self == Self::Rollback { Pacing::ROLLBACK } else { Pacing::Adaptive }
    }
}

/// Play a bundled game against bots through a bad network, and see what the netcode does
#[derive(Args)]
#[command(
    after_help = "Example:\n  tickwire demo\n  tickwire demo --game arena --mode authoritative --headless --seconds 60 --link 4g"
)]
pub(crate) struct Demo {
    #[arg(long, value_enum, ignore_case = true, default_value_t = Game::Arena)]
    game: Game,
    /// [default: authoritative, or rollback for the duel]
    #[arg(long, value_enum, ignore_case = true)]
    mode: Option<Mode>,
    /// Each player's link: perfect, fiber, wifi, 5g, 4g, burst, awful, satellite, or settings such as
    /// delay=40ms,jitter=20ms or 4g,loss=20%
    #[arg(long, default_value = "4g")]
    link: LinkSpec,
    /// Where to serve the page. With this the browser is not opened [default: a free port on loopback]
    #[arg(long, value_name = "ADDR", value_parser = address, conflicts_with = "headless")]
    listen: Option<String>,
    /// Serve no page: bots play every seat on virtual time, as fast as they can
    #[arg(long)]
    headless: bool,
    /// How long to play [default: until Ctrl-C; with --headless 60, or all of --inputs]
    #[arg(long, value_name = "S", value_parser = seconds)]
    seconds: Option<Duration>,
    /// Play two controllers at 60 Hz instead of bots, again and again if they are too short. A CSV file, which may be
    /// gzipped, with the columns tick, player, stick_x, stick_y, cstick_x, cstick_y, trigger, buttons
    #[arg(long, value_name = "FILE", requires = "headless")]
    inputs: Option<PathBuf>,
    /// In lockstep or with rollback, write the relay's replay here as the match goes
    #[arg(long, value_name = "FILE", requires = "headless")]
    record: Option<PathBuf>,
    /// The seed of the game, the bots and the network
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn cannot_connect(reason: Reason) -> anyhow::Error {
    anyhow!("cannot connect: the handshake does not get through this link ({reason})")
}

impl Demo {
    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let mode =
            self.mode.unwrap_or(if self.game == Game::Duel { Mode::Rollback } else { Mode::Authoritative });
        if mode == Mode::Authoritative {
            ensure!(self.game == Game::Arena, "the duel runs only in lockstep or with rollback");
            ensure!(
                self.record.is_none(),
                "a replay is a log of inputs, so --record needs --mode lockstep or rollback"
            );
        }
        ensure!(
            self.seconds <= Some(Duration::from_secs(MAX_SECONDS)),
            "--seconds is over the limit of {MAX_SECONDS}"
        );
        let script = self.inputs.as_deref().map(script::read).transpose()?.map(Script);
        let [inputs, record] = [&self.inputs, &self.record].map(|path| path.as_ref()?.canonicalize().ok());
        ensure!(inputs.is_none() || inputs != record, "--record would overwrite --inputs");
        match (self.game, mode) {
            _ if !self.headless => live::run(&self, mode),
            (_, Mode::Authoritative) => hosted::run(&self, script.as_ref()),
            (Game::Arena, _) => relayed::run::<Arena>(&self, mode, script.as_ref()),
            (Game::Duel, _) => relayed::run::<Duel>(&self, mode, script.as_ref()),
        }
    }

    /// How many ticks a headless match has.
    fn ticks(&self, rate: TickRate, script: Option<&Script>) -> u64 {
        let span = self.seconds.or(script.map(Script::length)).unwrap_or(Duration::from_secs(60));
        rate.ticks_in(span + rate.duration_of(1) / 2).max(1)
    }
}
