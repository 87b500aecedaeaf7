mod door;

use std::thread;
use std::time::{Duration, Instant};

use anyhow::ensure;
use clap::{Args, ValueEnum};
use serde_json::{Value, json};
use tickwire::net::{Door, Host, LineOptions, LineStats};
use tickwire::transport::{Channel, Event, Reason, SendError};

use crate::args::{Class, Mode, Network, addresses, hang_up, seconds};
use crate::report::Report;
use crate::serving::{Bulletin, Identity, Web, say_where};
use crate::terminal::{GLANCE, interrupted};

/// Send every message back, for `tickwire ping` or a client of the plain door, until Ctrl-C
#[derive(Args)]
#[command(after_help = "Examples:
  tickwire echo --listen 127.0.0.1:7777
  tickwire echo --listen kcp://7777 --kcp-fec 10+3")]
pub(crate) struct Echo {
    /// Where to listen: HOST:PORT, or a port on loopback, for UDP or after tcp://, ws://, wss://, quic://, https:// or kcp://, or
    /// p2p://RENDEZVOUS/NAME; port 0 takes any. It may be given more than once [default: 127.0.0.1:7777, or none with --door]
    #[arg(long, value_name = "ADDR", value_parser = addresses)]
    listen: Vec<String>,
    /// Where to take plain messages, with no sessions: after tcp://, ws://, wss://, quic:// or kcp://. It may be given more than once
    #[arg(long, value_name = "ADDR", value_parser = addresses)]
    door: Vec<String>,
    /// Stop after this long
    #[arg(long, value_name = "S", value_parser = seconds)]
    seconds: Option<Duration>,
    #[command(flatten)]
    identity: Identity,
    #[command(flatten)]
    network: Network,
    #[command(flatten)]
    web: Web,
    #[command(flatten)]
    kcp: door::Kcp,
}

#[derive(Default)]
struct Tally {
    clients: u64,
    echoed: u64,
    refused: u64,
    dropped: u64,
    lines: LineStats,
}

impl Echo {
    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let lines = self.web.options()?;
        let (mut host, mut door) = self.listen(&lines)?;
        let places = host.iter().flat_map(Host::listening).chain(door.iter().flat_map(Door::listening));
        let (mut bulletin, start) = (Bulletin::new(&lines.tls, places), Instant::now());
        let goes_on = || !interrupted() && self.seconds.is_none_or(|limit| start.elapsed() < limit);
        let [mut sessions, mut plain] = <[Tally; 2]>::default();
        thread::scope(|scope| {
            if let Some(door) = &mut door {
                scope.spawn(|| {
                    while goes_on() {
                        door.wait_event(GLANCE)
                            .into_iter()
                            .for_each(|event| door::answer(door, event, &mut plain));
                    }
                    plain.lines = door.stats();
                    plain.dropped = plain.lines.bad_datagrams;
                });
            }
            while goes_on() {
                bulletin.update(host.as_ref());
                match &mut host {
                    Some(host) => {
                        host.wait_event(GLANCE).into_iter().for_each(|it| answer(host, it, &mut sessions))
                    }
                    None => thread::sleep(GLANCE),
                }
            }
        });
        if let Some(host) = &mut host {
            hang_up(host, &Reason::ShuttingDown);
            sessions.dropped = host.with_endpoint(|endpoint| endpoint.dropped().total());
            sessions.lines = host.socket_stats().lines;
        }
        Ok(report(&[sessions, plain]))
    }

    fn listen(&self, lines: &LineOptions) -> anyhow::Result<(Option<Host>, Option<Door>)> {
        let each = self.listen.iter().flat_map(|list| list.split(',')).map(String::from);
        let (mut plain, mut own): (Vec<_>, Vec<_>) =
            each.partition(|it| it.to_lowercase().starts_with("kcp://"));
        plain.extend_from_slice(&self.door);
        own.extend((own.is_empty() && plain.is_empty()).then(|| "127.0.0.1:7777".into()));
        if !plain.is_empty() {
            ensure!(
                self.identity.signer.is_empty(),
                "plain messages have no tokens, so --signer cannot guard them"
            );
            ensure!(
                self.network.link.is_none(),
                "--link is not for plain messages; put `tickwire proxy` before them"
            );
        }
        let door = (!plain.is_empty()).then(|| self.kcp.open(&plain, lines.clone())).transpose()?;
        let mut options = self.network.options();
        options.lines = lines.clone();
        for class in Class::value_variants() {
            for mode in Mode::value_variants() {
                options.transport.channel(class.channel(*mode as u8)).repair = mode.repair();
            }
        }
        let host =
            (!own.is_empty()).then(|| self.identity.listen(&own, options, Host::server, Host::listening));
        let host = host.transpose()?;
        door.iter().for_each(|door| say_where(door.listening(), ""));
        Ok((host, door))
    }
}

fn answer(host: &mut Host, event: Event, tally: &mut Tally) {
    match event {
        Event::Connected { claims, .. } => {
            tally.clients += 1;
            if let Some(claims) = claims {
                eprintln!(
                    "player {:?} has joined, with data \"{}\"",
                    claims.player,
                    claims.data.escape_ascii()
                );
            }
        }
        Event::Message { peer, channel, data, .. } => match host.send(peer, channel, &data) {
            Ok(_) => tally.echoed += 1,
            Err(error) => {
                tally.refused += 1;
                // A gap would break the promise of these classes, so the client is told.
                if error != SendError::Full || matches!(channel, Channel::Ordered(_) | Channel::Reliable(_)) {
                    host.close(peer, Reason::Kicked(error.to_string()));
                }
            }
        },
        _ => {}
    }
}

fn report(tallies: &[Tally]) -> Report {
    let sum = |count: fn(&Tally) -> u64| tallies.iter().map(count).sum::<u64>();
    let (clients, echoed, refused) = (sum(|it| it.clients), sum(|it| it.echoed), sum(|it| it.refused));
    let (dropped, rebuilt) = (sum(|it| it.dropped), sum(|it| it.lines.rebuilt));
    let faults = [
        ("silent", sum(|it| it.lines.silent)),
        ("no_session", sum(|it| it.lines.no_session)),
        ("oversized", sum(|it| it.lines.oversized)),
        ("wrong_protocol", sum(|it| it.lines.wrong_protocol)),
        ("forbidden", sum(|it| it.lines.forbidden)),
        ("bad_certificate", sum(|it| it.lines.bad_certificate)),
        ("crowded_out", sum(|it| it.lines.crowded_out)),
        ("accept_pauses", sum(|it| it.lines.accept_pauses)),
    ];
    let mut text =
        format!("{clients} clients, {echoed} messages echoed, {refused} not echoed, {dropped} bad datagrams");
    text.extend((rebuilt > 0).then(|| format!(", {rebuilt} rebuilt by KCP's FEC")));
    text.extend(
        faults
            .iter()
            .filter(|(_, count)| *count > 0)
            .map(|(name, count)| format!("\nconnections, {name}: {count}")),
    );
    let json = json!({
        "clients": clients, "echoed": echoed, "not_echoed": refused, "bad_datagrams": dropped, "kcp_rebuilt": rebuilt,
        "connections": Value::from_iter(faults),
    });
    Report { text, json, failure: None }
}
