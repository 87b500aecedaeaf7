//! `tickwire stream`. The server and the checking clients do no I/O, so they run on sockets and on virtual time.

mod audience;
mod drivers;
mod server;

use std::time::Duration;

use anyhow::ensure;
use clap::Args;
use serde_json::json;
use tickwire::snapshot::recording::Recording;
use tickwire::wire::{Tick, TickRate, Time};

use self::audience::Audience;
use self::server::Totals;
use crate::args::{Network, addresses, seconds};
use crate::report::{Report, kbit, rounded};
use crate::serving::{Identity, Web};
use crate::source::Source;

/// Serve a recording to clients, and check every value that its own clients decode
#[derive(Args)]
#[command(after_help = "Examples:
  tickwire stream samples/chase.csv --tick-rate 30 --clients 50 --link 4g
  tickwire stream samples/chase.csv --tick-rate 30 --listen 127.0.0.1:7777 --wait 1")]
pub(crate) struct Stream {
    #[command(flatten)]
    source: Source,
    /// Run this many clients of its own, each through its own --link [default: 1, or 0 with --listen]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=16_000))]
    clients: Option<u32>,
    /// Take outside clients here: HOST:PORT, or a port on loopback, for UDP or after tcp://, ws://, wss://, quic:// or https://,
    /// or p2p://RENDEZVOUS/NAME; port 0 takes any. It may be given more than once
    #[arg(long, value_name = "ADDR", value_parser = addresses)]
    listen: Vec<String>,
    /// Start when this many outside clients have joined [default: 1, or 0 with --clients]
    #[arg(long, value_name = "N", requires = "listen", value_parser = clap::value_parser!(u32).range(..=16_000))]
    wait: Option<u32>,
    /// Stop after this much of the recording
    #[arg(long, value_name = "S", value_parser = seconds)]
    seconds: Option<Duration>,
    /// Run on virtual time with no sockets: as fast as the CPU allows, and the same every time
    #[arg(long, conflicts_with_all = ["listen", "wait"])]
    simulate: bool,
    #[command(flatten)]
    identity: Identity,
    #[command(flatten)]
    network: Network,
    #[command(flatten)]
    web: Web,
}

/// What is to be streamed.
struct Show {
    recording: Recording,
    rate: TickRate,
    last_tick: Tick,
}

impl Show {
    fn ticks(&self) -> u64 {
        self.last_tick.0 - self.recording.first_tick().0 + 1
    }

    /// When a tick is due, in a stream that began at `start`.
    fn time_of(&self, tick: Tick, start: Time) -> Time {
        start + self.rate.duration_of(tick.0.saturating_sub(self.recording.first_tick().0))
    }
}

impl Stream {
    pub(crate) fn run(self) -> anyhow::Result<Report> {
        ensure!(
            self.identity.signer.is_empty() || !self.listen.is_empty() && self.clients.is_none(),
            "the stream's own clients have no tokens; with --signer, give --listen and no --clients"
        );
        let (recording, rate) = (self.source.open()?, self.source.tick_rate);
        let most = self.seconds.map_or(u64::MAX, |limit| rate.ticks_in(limit).saturating_sub(1));
        let last_tick = recording.last_tick().min(Tick(recording.first_tick().0.saturating_add(most)));
        let show = Show { recording, rate, last_tick };
        let own = self.clients.unwrap_or(self.listen.is_empty().into()) as usize;
        let (totals, audience) = match self.simulate {
            true => drivers::on_virtual_time(&self, &show, own)?,
            false => drivers::on_sockets(&self, &show, own)?,
        };
        Ok(report(&show, &totals, &audience))
    }
}

fn report(show: &Show, totals: &Totals, audience: &Audience<'_>) -> Report {
    let Totals { ticks, clients, .. } = *totals;
    let seconds = show.rate.duration_of(ticks).as_secs_f64();
    let client_seconds = totals.client_time.as_secs_f64();
    let [down, up] = totals.wire_bytes.map(|bytes| kbit(bytes as f64, client_seconds));
    let per_tick = |amount: f64| rounded(amount / totals.client_ticks as f64);
    let payload = per_tick(totals.payload_bytes as f64);

    let mut text =
        format!("streamed         {ticks} ticks at {} ({seconds:.1} s) to {clients} clients", show.rate);
    let mut json = json!({ "ticks": ticks, "seconds": rounded(seconds), "clients": clients, "fresh_starts": totals.fresh_starts });
    if totals.fresh_starts > 0 {
        text += &format!("\nfresh starts     {}, for clients that were wrong", totals.fresh_starts);
    }
    if client_seconds > 0.0 {
        text += &format!(
            "\neach client      {down:.1} kbit/s sent to it, {up:.1} back, with all headers; {payload:.1} B of snapshot a tick"
        );
        (json["kbit_per_client"], json["kbit_per_client_up"], json["bytes_per_tick"]) =
            (down.into(), up.into(), payload.into());
    }
    if let Some(cpu) = totals.cpu.filter(|_| totals.client_ticks > 0) {
        let (percent, micros) =
            (rounded(cpu.as_secs_f64() * 100.0 / seconds), per_tick(cpu.as_secs_f64() * 1e6));
        text +=
            &format!("\nserver CPU       {percent:.1}% of a core, {micros:.1} us for each client and tick");
        json["server_cpu"] = json!({ "percent": percent, "us_per_client_tick": micros });
    }
    let mut report = Report { text, json, failure: totals.interrupted.then(|| "stopped by a signal".into()) };
    audience.add_to(&mut report, ticks);
    report
}
