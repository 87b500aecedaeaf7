use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use clap::Args;
use serde_json::json;
use tickwire::net::{Host, Options};

use crate::args::address;
use crate::report::Report;

/// A second more than a host goes on asking.
const PATIENCE: Duration = Duration::from_secs(4);

/// Ask STUN servers for this machine's public address. Two of them also tell whether its NAT can be punched
#[derive(Args)]
#[command(after_help = "Example:\n  tickwire stun 127.0.0.1:3478")]
pub(crate) struct Stun {
    /// Each as HOST:PORT, such as that of a `tickwire rendezvous`
    #[arg(value_name = "ADDR", value_parser = address, required = true)]
    servers: Vec<String>,
}

fn ask(host: &mut Host, server: &str) -> anyhow::Result<SocketAddr> {
    host.ask_stun(server)?;
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        host.wait_event(Duration::from_millis(5));
        if let Some(public) = host.public_addr() {
            return Ok(public);
        }
    }
    bail!("no answer in {PATIENCE:?}")
}

impl Stun {
    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let mut host = Host::unconnected(Options::default())?;
        let ask = |server: &String| ask(&mut host, server).with_context(|| format!("cannot ask {server:?}"));
        let seen = self.servers.iter().map(ask).collect::<anyhow::Result<Vec<_>>>()?;
        let local_port = host.local_addr().port();
        // IPv4 and IPv6 have a socket each.
        let comparable = Vec::from_iter(seen.iter().filter(|it| it.is_ipv4() == seen[0].is_ipv4()));
        let is_symmetric = (comparable.len() > 1).then(|| comparable.iter().any(|it| **it != seen[0]));
        let mut text = format!("local port {local_port}");
        text.extend(
            self.servers.iter().zip(&seen).map(|(server, public)| format!("\n{server} sees {public}")),
        );
        text += match is_symmetric {
            Some(true) => "\nthe NAT is symmetric, so most peers will need the relay",
            Some(false) => "\nall see the same address, so punching should work",
            None => "",
        };
        Ok(Report {
            text,
            json: json!({ "local_port": local_port, "public": seen, "symmetric": is_symmetric }),
            failure: None,
        })
    }
}
