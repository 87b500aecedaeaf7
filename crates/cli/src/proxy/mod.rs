mod console;

use std::fs::File;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Context;
use clap::Args;
use serde_json::{Value, json};
use tickwire::link::{Change, LinkSpec, PipeStats, SpecError, read_schedule};
use tickwire::net::{self, ProxyStats};

use self::console::Console;
use crate::args::{address, seconds};
use crate::report::Report;
use crate::terminal::{GLANCE, interrupted};

/// A link with its description.
#[derive(Clone)]
struct Named(String, LinkSpec);

fn named(text: &str) -> Result<Named, SpecError> {
    Ok(Named(text.into(), text.parse()?))
}

/// Put a bad network between any client and its server, until Ctrl-C
///
/// Each client has a link of its own. While it runs, type another link, `cut` or `mend`, and Enter.
#[derive(Args)]
#[command(after_help = "Example:\n  tickwire proxy --listen 7000 --to 7777 --link 4g,up.rate=500kbit")]
pub(crate) struct Proxy {
    /// Where clients dial: HOST:PORT, or a port on loopback; port 0 takes any
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: String,
    /// The server
    #[arg(long, value_name = "ADDR", value_parser = address)]
    to: String,
    /// fiber, wifi, 5g, 4g, burst, awful, satellite, or settings such as delay=40ms,up.loss=5%
    #[arg(long, value_parser = named, default_value = "perfect")]
    link: Named,
    /// Carry TCP instead of UDP: with the link's delay, rate and cuts, and no loss
    #[arg(long)]
    tcp: bool,
    /// Changes of the link, with a time and a link in each line: 10s 4g,rate=1mbit
    #[arg(long, value_name = "FILE")]
    schedule: Option<PathBuf>,
    /// The seed of the losses and delays
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Stop after this long
    #[arg(long, value_name = "S", value_parser = seconds)]
    seconds: Option<Duration>,
}

impl Proxy {
    fn changes(&self) -> anyhow::Result<Vec<Change>> {
        let Some(path) = &self.schedule else { return Ok(Vec::new()) };
        let read = || anyhow::Ok(read_schedule(File::open(path)?)?);
        read().with_context(|| format!("cannot use the schedule {path:?}"))
    }

    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let mut changes = self.changes()?.into_iter().peekable();
        let first = changes.next_if(|change| change.at.is_zero());
        let mut link = first.map_or_else(|| self.link.clone(), |change| Named(change.text, change.link));
        // Each client takes a descriptor or two. With too few, it is turned away and counted.
        _ = rlimit::increase_nofile_limit(8192);
        let start = if self.tcp { net::Proxy::tcp } else { net::Proxy::udp };
        let proxy = start(&self.listen, &self.to, link.1.clone(), self.seed)
            .with_context(|| format!("cannot stand between {:?} and {:?}", self.listen, self.to))?;
        let start = Instant::now();
        interrupted();
        eprintln!("listening on {}", proxy.local_addr());
        let mut console = Console::open()?;
        console.say(&self.describe(&link));

        let end = self.seconds.unwrap_or(Duration::MAX);
        while !interrupted() && start.elapsed() < end {
            let next = changes.peek().map_or(end, |change| change.at.min(end));
            let typed = console.wait(next.saturating_sub(start.elapsed()).min(GLANCE), &proxy.stats());
            let due = changes.next_if(|change| change.at <= start.elapsed());
            let due = due.map(|change| Ok((Named(change.text, change.link), true)));
            for order in due.into_iter().chain(typed.map(|typed| order(&typed, &link))) {
                match order {
                    Ok((new, is_kept)) => {
                        proxy.set_link(new.1.clone());
                        console.say(&self.describe(&new));
                        link = if is_kept { new } else { link };
                    }
                    Err(error) => console.say(&format!("not changed: {error}")),
                }
            }
        }
        Ok(report(&proxy.stats()))
    }

    fn describe(&self, Named(text, LinkSpec { up, down }): &Named) -> String {
        let is_whole = !self.tcp || [up, down].iter().all(|way| way.for_stream() == **way);
        let note = if is_whole { "" } else { " (over TCP: only its delay, jitter, rate and cuts)" };
        format!("link {}{note}", text.escape_debug())
    }
}

/// The link that a typed line asks for, and whether `mend` is to come back to it.
fn order(typed: &str, link: &Named) -> Result<(Named, bool), SpecError> {
    match typed.to_ascii_lowercase().as_str() {
        "cut" => Ok((Named("cut".into(), "loss=100%".parse()?), false)),
        "mend" => Ok((link.clone(), true)),
        _ => Ok((named(typed)?, true)),
    }
}

fn report(stats: &ProxyStats) -> Report {
    let ProxyStats { clients_ever, refused, errors, up, down, .. } = *stats;
    let line = |name: &str, PipeStats { datagrams, bytes, lost, overflowed, .. }| {
        format!(
            "{name}: {datagrams} packets, {bytes} bytes, {lost} lost, {overflowed} dropped by a full link"
        )
    };
    let object = |PipeStats { datagrams, bytes, lost, overflowed, .. }| -> Value {
        json!({ "packets": datagrams, "bytes": bytes, "lost": lost, "overflowed": overflowed })
    };
    Report {
        text: format!(
            "{clients_ever} clients, {refused} refusals, {errors} failures to reach the server or a client\n{}\n{}",
            line("up", up),
            line("down", down)
        ),
        json: json!({ "clients": clients_ever, "refused": refused, "errors": errors, "up": object(up), "down": object(down) }),
        failure: None,
    }
}
