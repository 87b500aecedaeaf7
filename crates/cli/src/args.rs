//! Arguments that several commands share.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context, bail};
use clap::{Args, ValueEnum};
use tickwire::link::LinkSpec;
pub(crate) use tickwire::net::whole_address as address;
use tickwire::net::{Driver, Host, LineStats, Options};
use tickwire::transport::{
    Absence, Channel, Event, KeyError, PeerId, PublicKey, Reason, Repair, Token, Trust,
};

use crate::terminal::{GLANCE, interrupted};

pub(crate) fn seconds(text: &str) -> Result<Duration, &'static str> {
    let span = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    span.filter(|span| !span.is_zero()).ok_or("expected a positive number of seconds")
}

/// Several addresses, with commas between.
pub(crate) fn addresses(text: &str) -> Result<String, &'static str> {
    text.split(',').map(address).collect::<Result<Vec<_>, _>>().map(|list| list.join(","))
}

pub(crate) fn read_key<K: FromStr<Err = KeyError>>(path: &Path) -> anyhow::Result<K> {
    let read = || anyhow::Ok(io::read_to_string(File::open(path)?.take(4096))?.parse()?);
    read().with_context(|| format!("cannot use the key file {path:?}"))
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Class {
    Ordered,
    Reliable,
    Timely,
    Latest,
    Unreliable,
}

impl Class {
    pub(crate) const fn channel(self, number: u8) -> Channel {
        match self {
            Self::Ordered => Channel::Ordered(number),
            Self::Reliable => Channel::Reliable(number),
            Self::Timely => Channel::Timely(number),
            Self::Latest => Channel::Latest(number),
            Self::Unreliable => Channel::Unreliable(number),
        }
    }
}

/// A repair mode. Its number is how a client asks a server for it.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Mode {
    /// Lost messages are only sent again
    Off = 1,
    /// About 50 more bytes a packet, for a much shorter tail
    Lean = 2,
    /// Twice the bytes or more, for the link's own latency
    Fast = 3,
}

impl Mode {
    pub(crate) const fn repair(self) -> Repair {
        match self {
            Self::Off => Repair::Off,
            Self::Lean => Repair::Lean,
            Self::Fast => Repair::Fast,
        }
    }
}

/// A choice as it is typed.
pub(crate) fn name_of(choice: impl ValueEnum) -> String {
    choice.to_possible_value().expect("none is skipped").get_name().into()
}

#[derive(Args)]
pub(crate) struct Network {
    /// A bad network to go through: fiber, wifi, 5g, 4g, burst, awful, satellite, or settings such as
    /// delay=40ms,jitter=20ms,loss=5%
    #[arg(long)]
    pub(crate) link: Option<LinkSpec>,
    /// The seed of that network's losses and delays
    #[arg(long, default_value_t = 1)]
    pub(crate) seed: u64,
    /// How much to spend on hiding loss. A client's choice holds in both directions [default: lean]
    #[arg(long, value_name = "MODE", ignore_case = true)]
    pub(crate) repair: Option<Mode>,
}

impl Network {
    /// Each command is one loop that does nothing else, so it needs no background thread.
    pub(crate) fn options(&self) -> Options {
        let mut options = Options::default();
        (options.driver, options.link, options.link_seed) = (Driver::Polled, self.link.clone(), self.seed);
        options.transport.channel_defaults.repair = self.repair.map(Mode::repair).unwrap_or_default();
        options
    }
}

#[derive(Args)]
pub(crate) struct Remote {
    /// The server, as HOST:PORT for UDP, or after tcp://, ws://, wss://, quic:// or https://, or as p2p://RENDEZVOUS/NAME.
    /// Several with commas between race, UDP first
    #[arg(value_name = "ADDR", value_parser = addresses)]
    address: String,
    /// Accept only the server that holds this public key, or one of several [default: any, and print its key]
    #[arg(long, value_name = "KEY")]
    server_key: Vec<PublicKey>,
    /// A token from `tickwire token`, which also pins the keys that it names
    #[arg(long, conflicts_with = "server_key")]
    token: Option<Token>,
    /// How many seconds to go on trying to resume, after 15 s of silence
    #[arg(long, value_name = "S", default_value_t = 0)]
    grace: u32,
}

impl Remote {
    pub(crate) fn connect(&self, mut options: Options) -> anyhow::Result<(Host, PeerId)> {
        let context = || format!("cannot connect to {:?}", self.address);
        let pinned = (!self.server_key.is_empty()).then(|| Trust::pin(self.server_key.clone()));
        let trust = self.token.clone().map(Trust::token).or(pinned);
        let is_pinned = trust.is_some();
        options.transport.grace = Duration::from_secs(self.grace.into());
        let (mut host, peer) =
            Host::client(&self.address, trust.unwrap_or(Trust::unpinned()), options).with_context(context)?;
        while !interrupted() {
            match host.wait_event(GLANCE) {
                Some(Event::Connected { server_key, .. }) => {
                    if let (false, Some(key)) = (is_pinned, server_key) {
                        eprintln!(
                            "server key fingerprint {key} (not checked; pass it as --server-key to pin it)"
                        );
                    }
                    return Ok((host, peer));
                }
                Some(Event::Closed { reason, .. }) => {
                    bail!("{}: {reason}{}", context(), hint(host.socket_stats().lines))
                }
                _ => {}
            }
        }
        bail!("stopped by a signal")
    }
}

/// What a client's connections add to the reason why it has none.
const fn hint(lines: LineStats) -> &'static str {
    match lines {
        LineStats { forbidden: 1.., .. } => " (the server, or a proxy before it, forbids the connection)",
        _ if lines.wrong_protocol + lines.oversized > 0 => " (something answers there, in another protocol)",
        LineStats { ended: 1.., .. } => " (the other side hangs up; does it listen for that carrier?)",
        LineStats { failed: 1.., .. } => " (the connection is refused, or reset)",
        _ => "",
    }
}

/// Tells a client's user why nothing is moving, and when it moves again.
pub(crate) fn announce(event: &Event) {
    match event {
        Event::Interrupted { cause: Absence::Moving, .. } => {
            eprintln!("interrupted: moving to another server")
        }
        Event::Interrupted { cause: Absence::Suspended, .. } => {
            eprintln!("interrupted: the server is suspended")
        }
        Event::Interrupted { .. } => eprintln!("interrupted: the server does not answer; trying to reach it"),
        Event::Restored { .. } => eprintln!("restored"),
        _ => {}
    }
}

/// Tells every peer why, and waits until each has heard or has been told often enough.
pub(crate) fn hang_up(host: &mut Host, reason: &Reason) {
    let peers: Vec<PeerId> = host.with_endpoint(|endpoint| endpoint.peers().collect());
    host.with_endpoint(|endpoint| peers.iter().for_each(|peer| endpoint.close_now(*peer, reason.clone())));
    while host.with_endpoint(|endpoint| endpoint.peers().any(|peer| peers.binary_search(&peer).is_ok())) {
        host.wait_event(GLANCE);
    }
}
