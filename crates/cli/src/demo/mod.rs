mod script;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use clap::{Args, ValueEnum};
use duel::{Bot, Duel};
use serde_json::json;
use tickwire::link::LinkSpec;
use tickwire::sync::{Event, Note, Occupant, Pacing, RelayEvent, Sealing, Seat};
use tickwire::testing::Match;
use tickwire::wire::Tick;

use crate::args::{name_of, seconds};
use crate::report::{Report, kbit};
use crate::terminal::{interrupted, progress};

const MAX_SECONDS: u64 = 86_400;
/// How many ticks of a script wait in each session.
const PLAN_AHEAD: u64 = 600;

#[derive(Clone, Copy, ValueEnum)]
enum Game {
    /// A fighter for two
    Duel,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Mode {
    /// A tick runs when both inputs are in, behind an adaptive buffer
    Lockstep,
    /// A tick runs on time, with a guess at the other's input, and again if that was wrong
    Rollback,
}

/// Play a bundled game with bots, through a relay and a bad network, on virtual time
#[derive(Args)]
#[command(
    after_help = "Example:\n  tickwire demo --game duel --mode rollback --link 4g --headless --record duel.replay"
)]
pub(crate) struct Demo {
    #[arg(long, value_enum, ignore_case = true, default_value_t = Game::Duel)]
    game: Game,
    #[arg(long, value_enum, ignore_case = true, default_value_t = Mode::Rollback)]
    mode: Mode,
    /// Each player's link to the relay: fiber, wifi, 5g, 4g, burst, awful, satellite, or settings such as
    /// delay=40ms,jitter=20ms,loss=5%
    #[arg(long, default_value = "4g")]
    link: LinkSpec,
    /// Draw nothing, and run as fast as possible. The duel has no screen, so it needs this
    #[arg(long, required = true)]
    headless: bool,
    /// How much of the game's time to play [default: 60, or all of --inputs]
    #[arg(long, value_name = "S", value_parser = seconds)]
    seconds: Option<Duration>,
    /// Play these controllers instead of bots, again and again if they are too short. A CSV file, which may be
    /// gzipped, with the columns tick, player, stick_x, stick_y, cstick_x, cstick_y, trigger, buttons
    #[arg(long, value_name = "FILE")]
    inputs: Option<PathBuf>,
    /// Write the relay's replay here, as the match goes
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// The seed of the game, the bots and the network
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

/// When a seat was left, unless it has been taken again.
fn left_at(play: &Match<Duel>, seat: usize) -> Option<Tick> {
    let last = play.events.iter().rev().find_map(|event| match event {
        RelayEvent::Note(tick, Note::Seat(it, occupant)) if it.index() == seat => Some((*tick, *occupant)),
        _ => None,
    });
    last.filter(|(_, occupant)| *occupant != Occupant::Player).map(|(tick, _)| tick)
}

impl Demo {
    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let (mut header, script) =
            (duel::header(self.seed), self.inputs.as_deref().map(script::read).transpose()?);
        ensure!(
            self.seconds <= Some(Duration::from_secs(MAX_SECONDS)),
            "--seconds is over the limit of {MAX_SECONDS}"
        );
        if let Some(inputs) = &self.inputs {
            let is_inputs = |path: &PathBuf| {
                path.canonicalize().ok().is_some_and(|path| inputs.canonicalize().ok() == Some(path))
            };
            ensure!(!self.record.as_ref().is_some_and(is_inputs), "--record would overwrite --inputs");
            // So that no row is moved to a later tick, however slow the link.
            header.rules.sealing = Sealing::Strict { patience: Duration::from_secs(MAX_SECONDS) };
        }
        let asked =
            self.seconds.map(|span| header.rate.ticks_in(span + header.rate.duration_of(1) / 2).max(1));
        let ticks = asked.or(script.as_ref().map(|script| script.len() as u64)).unwrap_or(3600);
        let pacing = if self.mode == Mode::Rollback { Pacing::ROLLBACK } else { Pacing::Adaptive };

        let mut play = Match::<Duel>::new(header, self.seed);
        play.relay.finish_at(Tick(ticks - 1));
        let mut join = |seat| {
            play.try_join(Some(Seat(seat)), &self.link, pacing)
                .map_err(|reason| anyhow!("cannot connect over this link: {reason}"))
        };
        let players = [join(0)?, join(1)?];
        let cannot_write = || format!("cannot write {:?}", self.record.as_deref().unwrap_or("".as_ref()));
        let mut file = self.record.as_ref().map(File::create).transpose().with_context(cannot_write)?;
        if file.is_some() {
            play.relay.record();
        }

        let (mut bots, mut planned) = ([1, 2].map(|seat| Bot::new(self.seed.wrapping_add(seat))), [0; 2]);
        let bar = progress(Some(ticks), "ticks");
        while !play.is_finished() {
            let ahead = (play.relay.open_tick().0 + PLAN_AHEAD).min(ticks);
            play.frame(|game| {
                let seat = game.session.seats()[0];
                // They fail only once the round is over.
                if let Some(script) = &script {
                    for tick in std::mem::replace(&mut planned[seat.index()], ahead)..ahead {
                        _ = game.plan_input(
                            seat,
                            Tick(tick),
                            &script[tick as usize % script.len()][seat.index()],
                        );
                    }
                } else if let Some(duel) = game.world() {
                    _ = game.set_input(&bots[seat.index()].play(duel, seat));
                }
            });
            while let Some((file, part)) = file.as_mut().zip(play.relay.poll_recording()) {
                file.write_all(&part.bytes).with_context(cannot_write)?;
            }
            for (seat, player) in players.into_iter().enumerate() {
                while let Some(event) = play.game(player).session.poll_event() {
                    if let Event::Closed(cause) = event {
                        let tick = left_at(&play, seat).unwrap_or(play.relay.open_tick());
                        anyhow::bail!("player {seat} dropped out at tick {tick}: {cause}");
                    }
                }
            }
            if interrupted() {
                play.relay.finish();
            }
            bar.set_position(play.relay.open_tick().0);
        }

        if let Some((seat, tick)) = (0..2).find_map(|seat| Some((seat, left_at(&play, seat)?))) {
            anyhow::bail!("player {seat} dropped out at tick {tick}, and did not come back");
        }
        let desyncs = play.events.iter().filter_map(|event| {
            if let RelayEvent::Desync(_, it) = event { Some(it.to_string()) } else { None }
        });
        let desyncs: Vec<String> = desyncs.collect();
        let stats = players.map(|player| play.game(player).session.stats());
        let wins = play
            .game(players[0])
            .world()
            .context("the match has no world")?
            .fighters
            .map(|fighter| fighter.wins);
        let (ticks, checksum) =
            (stats[0].tick.0, format!("{:08x}", stats[0].checksum.context("the match has no checksum")?.1));
        let [rollbacks, replayed, stalled] = [
            stats.map(|it| it.rollbacks),
            stats.map(|it| it.replayed_ticks),
            stats.map(|it| it.stalled_ticks),
        ]
        .map(|[a, b]| a + b);
        let bytes: u64 =
            players.iter().flat_map(|player| play.network.traffic(*player)).map(|way| way.bytes).sum();
        let kbit = kbit(bytes as f64 / 4.0, play.network.now().as_micros() as f64 / 1e6);
        let (game, mode) = (name_of(self.game), name_of(self.mode));
        Ok(Report {
            text: format!(
                "{game} with {mode}: {ticks} ticks, {} bouts to {}\n\
                 desyncs        {}\nrollbacks      {rollbacks}, which ran {replayed} ticks again\nstalled ticks  {stalled}\n\
                 on the wire    {kbit:.1} kbit/s each way for each player\nchecksum       {checksum}",
                wins[0],
                wins[1],
                desyncs.len(),
            ),
            json: json!({
                "game": game, "mode": mode, "ticks": ticks, "desyncs": desyncs.len(), "rollbacks": rollbacks,
                "replayed_ticks": replayed, "stalled_ticks": stalled, "checksum": checksum, "wins": wins, "wire_kbit": kbit,
            }),
            failure: desyncs.into_iter().next(),
        })
    }
}
