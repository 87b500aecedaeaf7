use std::fmt::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::{Args, ValueEnum};
use serde_json::{Value, json};
use tickwire::link::LinkSpec;
use tickwire::testing::{Network, Player};
use tickwire::transport::{Channel, Config, Endpoint, Event, PeerId, Trust};
use tickwire::wire::{TickRate, Time};

use crate::args::{Class, Mode, name_of};
use crate::chart::{self, Curve};
use crate::report::{Delays, Report, rounded};
use crate::terminal::progress;

/// How long stragglers are waited for once nothing is queued and nothing arrives.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Workload {
    /// 32 B at 60 Hz, both ways
    Input,
    /// 200 B at 30 Hz, both ways
    State,
    /// 1,000 B at 30 Hz, both ways
    Heavy,
    /// At 60 Hz the server sends as many messages of 1,000 B as its budget allows
    Fill,
}

/// Measure delay and bytes for any link, workload and repair mode, on virtual time
#[derive(Args)]
#[command(after_help = "Example:\n  tickwire lab --link 4g --workload input --plot latency.svg")]
pub(crate) struct Lab {
    /// A preset, or settings such as delay=40ms,jitter=20ms,loss=5%
    #[arg(long, default_value = "4g")]
    link: LinkSpec,
    /// What is sent
    #[arg(long, default_value = "input", ignore_case = true)]
    workload: Workload,
    /// Bytes in each message, from 8 to 65536, in place of the workload's
    #[arg(long, value_name = "BYTES", value_parser = clap::value_parser!(u32).range(8..=65_536))]
    size: Option<u32>,
    /// Ticks a second, in place of the workload's
    #[arg(long, value_name = "HZ")]
    rate: Option<TickRate>,
    /// Messages from each sender
    #[arg(long, value_name = "N", default_value_t = 20_000, value_parser = clap::value_parser!(u64).range(1..=100_000_000))]
    count: u64,
    /// The delivery class
    #[arg(long, default_value = "ordered", ignore_case = true)]
    class: Class,
    /// The repair modes to compare
    #[arg(
        long,
        value_name = "MODE",
        value_delimiter = ',',
        default_value = "off,lean,fast",
        ignore_case = true
    )]
    repair: Vec<Mode>,
    /// Have the server echo the client's messages, and measure round trips as `tickwire ping` does
    #[arg(long)]
    echo: bool,
    /// Draw the distributions into this SVG file
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// The seed of the link's losses and delays
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

/// One mode's run. Side 0 is the client, and side 1 the server.
struct Trial {
    net: Network,
    player: Player,
    echo: bool,
    delays: Delays,
    received: u64,
    last_arrival: Time,
    closed: Option<String>,
}

impl Trial {
    fn side(&mut self, side: usize) -> (&mut Endpoint, PeerId) {
        if side == 0 {
            (self.net.client(self.player), self.player.server)
        } else {
            (self.net.server(), self.player.id)
        }
    }

    fn run_until(&mut self, limit: Time) {
        while self.net.step(limit) {
            let (now, echo) = (self.net.now(), self.echo);
            for side in 0..2 {
                while let Some(event) = self.side(side).0.poll_event() {
                    match event {
                        // An echo that finds no room shows as one that was not received.
                        Event::Message { peer, channel, data, .. } if echo && side == 1 => {
                            _ = self.net.server().send(peer, channel, &data)
                        }
                        Event::Message { data, .. } => {
                            let sent_at = data.first_chunk().map_or(0, |stamp| u64::from_le_bytes(*stamp));
                            self.delays.record(now - Time::from_micros(sent_at));
                            (self.received, self.last_arrival) = (self.received + 1, now);
                        }
                        Event::Closed { reason, .. } => {
                            self.closed = Some(format!("the connection ended: {reason}"))
                        }
                        _ => {}
                    }
                }
            }
        }
    }

    fn wire_bytes(&self) -> u64 {
        self.net.traffic(self.player).iter().map(|way| way.bytes).sum()
    }
}

impl Lab {
    fn size_and_rate(&self) -> (usize, TickRate) {
        let (size, hertz) = match self.workload {
            Workload::Input => (32, 60),
            Workload::State => (200, 30),
            Workload::Heavy => (1000, 30),
            Workload::Fill => (1000, 60),
        };
        (self.size.unwrap_or(size) as usize, self.rate.unwrap_or(TickRate::hertz(hertz)))
    }

    /// Sends until each sender has sent its count. Returns the messages sent, and those refused for a full queue.
    fn drive(&self, trial: &mut Trial, channel: Channel) -> (u64, u64) {
        let ((size, rate), fills, start) =
            (self.size_and_rate(), self.workload == Workload::Fill, trial.net.now());
        let senders = if self.echo { 0..1 } else { usize::from(fills)..2 };
        let (mut message, mut ticks, mut offered, mut refused) = (vec![0; size], [0; 2], [0; 2], 0);
        let bar = progress(Some(self.count), "messages");
        // The server's clock is 0.1% slow, so that every phase between the two occurs.
        let due =
            |side: usize, ticks: u64| start + rate.duration_of(ticks).mul_f64(1.0 + side as f64 / 1000.0);
        while let Some(side) = senders
            .clone()
            .filter(|side| offered[*side] < self.count)
            .min_by_key(|side| due(*side, ticks[*side]))
            && trial.closed.is_none()
        {
            trial.run_until(due(side, ticks[side]));
            message[..8].copy_from_slice(&trial.net.now().as_micros().to_le_bytes());
            let (endpoint, peer) = trial.side(side);
            let count = if fills {
                endpoint.budget(peer, channel, rate.duration_of(1)).bytes.div_ceil(size) as u64
            } else {
                1
            };
            for _ in 0..count.min(self.count - offered[side]) {
                offered[side] += 1;
                refused += u64::from(endpoint.send(peer, channel, &message).is_err());
            }
            ticks[side] += 1;
            bar.set_position(offered[side]);
        }
        (offered[0] + offered[1] - refused, refused)
    }

    fn measure(&self, mode: Mode) -> anyhow::Result<(Trial, Value)> {
        let mut config = Config::default();
        config.channel_defaults.repair = mode.repair();
        let mut net = Network::with_config(self.seed, config);
        let player = net
            .try_join(&self.link, Trust::unpinned())
            .context("no connection can be made over this link")?;
        let mut trial = Trial {
            net,
            player,
            echo: self.echo,
            delays: Delays::new(),
            received: 0,
            last_arrival: Time::ZERO,
            closed: None,
        };
        let (start, bytes_before) = (trial.net.now(), trial.wire_bytes());

        let (sent, refused) = self.drive(&mut trial, self.class.channel(0));
        let end = trial.net.now();
        loop {
            trial.run_until(trial.net.now() + Duration::from_millis(5));
            let stats = [0, 1].map(|side| {
                let (endpoint, peer) = trial.side(side);
                endpoint.stats(peer).unwrap_or_default()
            });
            let settled = stats.iter().all(|stats| stats.bytes_queued == 0)
                && trial.net.now() > trial.last_arrival.max(end) + PATIENCE;
            if trial.received == sent || settled {
                break;
            }
        }
        let bytes = trial.wire_bytes() - bytes_before;
        let seconds =
            (trial.last_arrival.max(end) - start).max(self.size_and_rate().1.duration_of(1)).as_secs_f64();
        let bytes_per_message = rounded(bytes as f64 / (sent * (1 + u64::from(self.echo))).max(1) as f64);
        let json = json!({
            "sent": sent, "received": trial.received, "queue_full": refused, "latency_ms": trial.delays.json(),
            "bytes_per_message": bytes_per_message,
            "goodput_kbit": rounded((trial.received * self.size_and_rate().0 as u64) as f64 * 0.008 / seconds),
        });
        Ok((trial, json))
    }

    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let ((size, rate), kind) =
            (self.size_and_rate(), if self.echo { "round trip" } else { "one-way delay" });
        let mut text = format!(
            "{size} B at {rate}; {kind} in ms; bytes for each message count IP, UDP and encryption;\n\
             goodput is kbit/s of messages, of all senders together\n\
             repair  received     p50     p90     p99   p99.9     max   bytes   goodput"
        );
        let (mut json, mut curves, mut failure) = (json!({}), Vec::new(), None);
        for mode in &self.repair {
            let (trial, result) = self.measure(*mode)?;
            let figure = |key: &str| result[key].as_f64().unwrap_or_default();
            let (bytes, share) = (figure("bytes_per_message"), 100.0 * figure("received") / figure("sent"));
            write!(text, "\n{:6} {share:8.2}%", name_of(*mode))?;
            [0.5, 0.9, 0.99, 0.999, 1.0].iter().try_for_each(|share| {
                if trial.received == 0 {
                    write!(text, " {:>7}", "-")
                } else {
                    write!(text, " {:7.1}", trial.delays.quantile_ms(*share))
                }
            })?;
            write!(text, " {bytes:7.1}  {:9.1}", figure("goodput_kbit"))?;
            if figure("queue_full") > 0.0 {
                write!(text, "  ({} more found the queue full)", result["queue_full"])?;
            }
            let points = chart::sample(|share| trial.delays.quantile_ms(share));
            curves.push(Curve { label: format!("{}: {bytes:.0} B", name_of(*mode)), points });
            (json[name_of(*mode)], failure) = (result, failure.or(trial.closed));
        }
        if let Some(path) = &self.plot {
            let svg = chart::draw(&format!("Messages of {size} B at {rate}"), kind, &curves)?;
            std::fs::write(path, svg).with_context(|| format!("cannot write {path:?}"))?;
        }
        Ok(Report { text, json, failure })
    }
}
