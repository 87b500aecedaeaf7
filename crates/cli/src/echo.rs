use std::time::{Duration, Instant};

use clap::{Args, ValueEnum};
use serde_json::{Value, json};
use tickwire::transport::{Channel, Event, Reason, SendError};

use crate::args::{Class, Identity, Mode, Network, addresses, hang_up, seconds};
use crate::report::Report;
use crate::terminal::{GLANCE, interrupted};

/// Send every message back on its channel, for `tickwire ping`, until Ctrl-C
#[derive(Args)]
#[command(after_help = "Example:\n  tickwire echo --listen 127.0.0.1:7777")]
pub(crate) struct Echo {
    /// Where to listen: HOST:PORT, or a port on loopback, for UDP or after tcp:// or ws://; port 0 takes any. It may be
    /// given more than once
    #[arg(long, value_name = "ADDR", value_parser = addresses, default_value = "127.0.0.1:7777")]
    listen: Vec<String>,
    /// Stop after this long
    #[arg(long, value_name = "S", value_parser = seconds)]
    seconds: Option<Duration>,
    #[command(flatten)]
    identity: Identity,
    #[command(flatten)]
    network: Network,
}

impl Echo {
    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let mut options = self.network.options();
        for (class, mode) in Class::value_variants()
            .iter()
            .flat_map(|class| Mode::value_variants().iter().map(move |mode| (class, mode)))
        {
            options.transport.channel(class.channel(*mode as u8)).repair = mode.repair();
        }
        let mut host = self.identity.listen(&self.listen, options)?;
        let (start, mut clients, mut echoed, mut refused) = (Instant::now(), 0u64, 0u64, 0u64);
        while !interrupted() && self.seconds.is_none_or(|limit| start.elapsed() < limit) {
            match host.wait_event(GLANCE) {
                Some(Event::Connected { claims, .. }) => {
                    clients += 1;
                    claims.inspect(|claims| {
                        eprintln!(
                            "player {:?} has joined, with data \"{}\"",
                            claims.player,
                            claims.data.escape_ascii()
                        )
                    });
                }
                Some(Event::Message { peer, channel, data, .. }) => match host.send(peer, channel, &data) {
                    Ok(_) => echoed += 1,
                    Err(error) => {
                        refused += 1;
                        // A gap would break the promise of these classes, so the client is told.
                        if error != SendError::Full
                            || matches!(channel, Channel::Ordered(_) | Channel::Reliable(_))
                        {
                            host.close(peer, Reason::Kicked(error.to_string()));
                        }
                    }
                },
                _ => {}
            }
        }
        hang_up(&mut host, &Reason::ShuttingDown);
        let dropped = host.with_endpoint(|endpoint| endpoint.dropped().total());
        let lines = host.socket_stats().lines;
        let faults = [
            ("silent", lines.silent),
            ("no_session", lines.no_session),
            ("oversized", lines.oversized),
            ("wrong_protocol", lines.wrong_protocol),
            ("forbidden", lines.forbidden),
            ("crowded_out", lines.crowded_out),
            ("accept_pauses", lines.accept_pauses),
        ];
        let notes = faults
            .iter()
            .filter(|(_, count)| *count > 0)
            .map(|(name, count)| format!("\nconnections, {name}: {count}"));
        Ok(Report {
            text: format!(
                "{clients} clients, {echoed} messages echoed, {refused} not echoed, {dropped} bad datagrams{}",
                String::from_iter(notes)
            ),
            json: json!({ "clients": clients, "echoed": echoed, "not_echoed": refused, "bad_datagrams": dropped,
 "connections": Value::from_iter(faults) }),
            failure: None,
        })
    }
}
