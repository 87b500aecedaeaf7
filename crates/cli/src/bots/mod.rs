mod baseline;
mod journey;
mod players;

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Context;
use clap::{Args, ValueEnum};
use serde_json::{Map, json};
use tickwire::client::Robot;
use tickwire::link::LinkSpec;
use tickwire::net::mint_token;
use tickwire::robots::Fleet;
use tickwire::transport::{Claims, PublicKey, SigningKey, Trust};

use self::journey::{Seen, Traveller, Web, side_by_side};
use self::players::{DUEL_TICKS, Fighter, Hero, Light, Player, Tally};
use crate::args::{addresses, name_of, read_key, seconds};
use crate::report::{Report, kbit, rounded};
use crate::terminal::{interrupted, progress};

const LONGEST_JOURNEY_RAMP: Duration = Duration::from_secs(90);

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Game {
    /// Five against five, run by the server
    Arena,
    /// One against one, with rollback
    Duel,
    /// No room: they only stay logged in, and ping
    Idle,
}

/// Send robots to a server, which join rooms and really play. It fails if any is refused or cut off
#[derive(Args)]
#[command(
    after_help = "Example:\n  tickwire bots 7777 --count 200 --seconds 30 --link 4g --save base.json\n  \
    tickwire bots 7777 --count 200 --seconds 30 --link 4g --baseline base.json"
)]
pub(crate) struct Bots {
    /// The server, as HOST:PORT for UDP, or after tcp://, ws://, wss://, quic:// or https://. Several with commas between race. For --journey, its
    /// players' side of HTTP
    #[arg(value_name = "ADDR", value_parser = addresses)]
    address: String,
    /// How many robots
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    count: u32,
    /// As new players, log in, find a duel, play it for two seconds, buy something, and check what is stored. The server needs --sandbox-payments
    #[arg(long, conflicts_with_all = ["game", "light", "server_key"])]
    journey: bool,
    /// How long they play, after the ramp. Journeys end sooner if they can [default: 10, or 120 for journeys]
    #[arg(long, value_name = "S", value_parser = seconds, default_value = "10", default_value_if("journey", "true", "120"), hide_default_value = true)]
    seconds: Duration,
    /// The span over which they start [default: 400 a second, or 50 for journeys]
    #[arg(long, value_name = "S", value_parser = ramp)]
    ramp: Option<Duration>,
    /// What they play
    #[arg(long, default_value = "arena", ignore_case = true)]
    game: Game,
    /// In the arena, only acknowledge snapshots and send recorded inputs: for capacity runs
    #[arg(long)]
    light: bool,
    /// A bad network for each: fiber, wifi, 5g, 4g, burst, awful, satellite, or settings such as delay=40ms,loss=5%
    #[arg(long)]
    link: Option<LinkSpec>,
    /// The seed of those networks, and of the robots' habits
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Accept only the server that holds this public key [default: any]
    #[arg(long, value_name = "KEY")]
    server_key: Option<PublicKey>,
    /// Log in with tokens made from this file, such as the server's signing.key [default: anonymously]
    #[arg(long, value_name = "FILE", requires = "server_key")]
    signing_key: Option<PathBuf>,
    /// The audience of those tokens
    #[arg(long, value_name = "NAME", default_value = "tickwire")]
    audience: String,
    /// Write the result to this file, as a baseline
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Fail if latency, errors or bytes are worse than in this saved result
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// By how many percent they may be
    #[arg(long, value_name = "PERCENT", default_value_t = 25)]
    tolerance: u16,
}

fn ramp(text: &str) -> Result<Duration, &'static str> {
    let span = text.parse().ok().filter(|seconds| (0.0..=86_400.0).contains(seconds));
    span.map(Duration::from_secs_f64).ok_or("expected 0 to 86400 seconds")
}

impl Bots {
    fn fleet(&self) -> anyhow::Result<Fleet> {
        let mut fleet = Fleet::new(&self.address, self.count as usize);
        (fleet.span, fleet.ramp, fleet.seed) = (self.seconds, self.ramp.unwrap_or(fleet.ramp), self.seed);
        // Those who share a link would lose their packets together.
        (fleet.link, fleet.per_socket) =
            (self.link.clone(), if self.link.is_some() { 1 } else { fleet.per_socket });
        fleet.frames_per_second = match self.game {
            Game::Idle => 1,
            _ if self.light => 30,
            _ => 60,
        };
        fleet.options.label = Some("bots".into());
        let signer = self.signing_key.as_deref().map(read_key::<SigningKey>).transpose()?;
        if let Some(key) = self.server_key {
            let (audience, process) = (self.audience.clone(), std::process::id());
            let token = move |signer, number| {
                mint_token(
                    &signer,
                    Claims::new(&audience, &format!("bot-{process}-{number}"), key),
                    Duration::from_secs(600),
                )
            };
            signer.clone().map(|signer| token(signer, 0)).transpose()?;
            fleet.trust = Box::new(move |number| match signer.clone() {
                Some(signer) => Trust::token(token(signer, number).expect("the first could be made")),
                None => Trust::pin(key),
            });
        }
        Ok(fleet)
    }

    /// Logs all in, and has the fleet connect as they were told.
    fn set_out(&self, web: &Web, fleet: &mut Fleet) -> anyhow::Result<Vec<serde_json::Value>> {
        anyhow::ensure!(
            self.address.starts_with("http"),
            "--journey takes the players' side of HTTP, such as http://127.0.0.1:7778"
        );
        fleet.ramp = self.ramp.unwrap_or((Duration::from_millis(20) * self.count).min(LONGEST_JOURNEY_RAMP));
        anyhow::ensure!(
            fleet.ramp <= LONGEST_JOURNEY_RAMP,
            "a journey's ramp is up to 90 s, since a login's token lasts two minutes"
        );
        let (logins, tokens): (Vec<_>, Vec<_>) = web
            .log_in(fleet.count)
            .with_context(|| format!("cannot log in at {}", self.address))?
            .into_iter()
            .unzip();
        fleet.addresses = Vec::from_iter(
            logins[0]["addresses"].as_array().into_iter().flatten().filter_map(|it| it.as_str()),
        )
        .join(",");
        fleet.trust = Box::new(move |number| Trust::token(tokens[number].clone()));
        Ok(logins)
    }

    pub(crate) fn run(self) -> anyhow::Result<Report> {
        anyhow::ensure!(
            self.journey || !self.address.starts_with("http://"),
            "an address with http:// is for --journey"
        );
        anyhow::ensure!(!self.light || self.game == Game::Arena, "--light is for the arena");
        let scenario = json!({ "count": self.count, "game": if self.journey { "journey".into() } else { name_of(self.game) }, "light": self.light, "has_link": self.link.is_some(), "seconds": self.seconds.as_secs_f64() });
        let baseline = self.baseline.as_deref().map(|path| baseline::read(path, &scenario)).transpose()?;
        // Each robot with a link or a stream takes descriptors. With too few, connecting fails and says so.
        _ = rlimit::increase_nofile_limit(u64::from(self.count) * 4 + 1024);
        let (mut fleet, tally, script) =
            (self.fleet()?, Tally::default(), self.light.then(|| Light::record(self.seed)));
        let web = Web::new(&self.address);
        let logins = if self.journey { self.set_out(&web, &mut fleet)? } else { Vec::new() };
        let seen = Vec::from_iter(logins.iter().map(|_| Rc::<RefCell<Seen>>::default()));
        let bar = progress(Some(fleet.ramp.saturating_add(fleet.span).as_secs()), "s");
        let robot = |number: usize| {
            let seed = self.seed.wrapping_mul(1 << 20).wrapping_add(number as u64);
            let mut robot: Box<dyn Robot> = match (self.game, &script) {
                _ if self.journey => Box::new(Traveller::new(seed, &seen[number], &tally)),
                (_, Some(script)) => Box::new(Player::new(Light::new(script.clone(), seed), seed, &tally)),
                (Game::Arena, _) => Box::new(Player::new(Hero::new(seed), seed, &tally)),
                (Game::Duel, _) => Box::new(Player::new(Fighter::new(seed, DUEL_TICKS), seed, &tally)),
                (Game::Idle, _) => Box::new(Player::new((), seed, &tally)),
            };
            move |now, events: &[_], client: &mut _| robot.frame(now, events, client)
        };
        let watch = |report: &tickwire::robots::Report| {
            bar.set_position(report.elapsed.as_secs());
            bar.set_message(format!("s, {}", report.to_string().lines().next().unwrap_or_default()));
            !(interrupted() || self.journey && seen.iter().all(|seen| seen.borrow().is_over))
        };
        let report =
            fleet.run(robot, watch).with_context(|| format!("cannot send robots to {:?}", self.address))?;
        drop(bar);

        let latency = report.latency.iter().map(|(name, latency)| {
            let [p50, p99, max] =
                [0.5, 0.99, 1.0].map(|share| rounded(latency.quantile(share).as_secs_f64() * 1000.0));
            (name.to_string(), json!({ "calls": latency.count(), "p50": p50, "p99": p99, "max": max }))
        });
        let robot_seconds = report.connected.max(1) as f64
            * (report.elapsed - fleet.ramp.min(report.elapsed) / 2).as_secs_f64();
        let [up, down] =
            [report.bytes_sent, report.bytes_received].map(|bytes| kbit(bytes as f64, robot_seconds));
        let (frames, mut errors) = (tally.frames.get(), report.errors.clone());
        errors.extend(tally.faults.take());
        let travellers = Vec::from_iter(logins.iter().zip(seen.iter().map(|seen| seen.take())));
        let ends = if self.journey {
            side_by_side(&travellers, |(login, seen)| web.finish(login, seen))
        } else {
            Vec::new()
        };
        ends.iter()
            .filter_map(|end| end.as_ref().err())
            .for_each(|cause| *errors.entry(format!("on its journey: {cause:#}")).or_default() += 1);
        let journeys = ends.iter().flatten().count();
        let mut json = json!({
            "format": baseline::FORMAT, "scenario": scenario, "connected": report.connected, "failed": report.failed,
            "disconnected": report.disconnected, "queued": report.queued, "playing": report.playing, "frames_played": frames,
            "latency_ms": Map::from_iter(latency), "errors": errors, "bytes_sent": report.bytes_sent,
            "bytes_received": report.bytes_received, "kbit_up": up, "kbit_down": down,
        });
        self.journey.then(|| json["journeys"] = journeys.into());
        if let Some(path) = &self.save {
            std::fs::write(path, format!("{json:#}\n")).with_context(|| format!("cannot write {path:?}"))?;
        }
        let mut faults =
            baseline.map_or(Vec::new(), |baseline| baseline::regressions(&baseline, &json, self.tolerance));
        if report.failed + report.disconnected > 0 {
            faults.push(format!(
                "{} robots failed, and {} were disconnected",
                report.failed, report.disconnected
            ));
        } else if journeys < ends.len() {
            faults.push(format!("{} journeys were not finished", ends.len() - journeys));
        } else if frames == 0 && self.game != Game::Idle {
            faults.push("no robot got to play".into());
        }
        let own: String = errors
            .iter()
            .filter(|(cause, _)| !report.errors.contains_key(*cause))
            .map(|(cause, count)| format!("\n{count} times: {cause}"))
            .collect();
        let text = format!(
            "{report}{own}\n{frames} frames played; each robot sent {up:.1} kbit/s and received {down:.1}"
        );
        let text = if self.journey {
            format!("{text}\n{journeys} journeys finished, and agree with what is stored")
        } else {
            text
        };
        Ok(Report { text, json, failure: (!faults.is_empty()).then(|| faults.join("; ")) })
    }
}
