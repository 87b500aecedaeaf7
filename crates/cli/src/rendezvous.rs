use std::time::{Duration, Instant};

use clap::Args;
use serde_json::json;
use tickwire::net::{self, Driver, Options, RendezvousStats};

use crate::args::{addresses, seconds};
use crate::report::Report;
use crate::serving::Identity;
use crate::terminal::{GLANCE, interrupted};

/// Introduce peers that are behind NATs, relay for those that cannot get through, and answer STUN, until Ctrl-C
#[derive(Args)]
#[command(after_help = "Example:
  tickwire rendezvous --listen 3478
  tickwire echo --listen p2p://3478/den
  tickwire ping p2p://3478/den")]
pub(crate) struct Rendezvous {
    /// Where to listen for UDP: HOST:PORT, or a port on loopback; port 0 takes any. It may be given more than once
    #[arg(long, value_name = "ADDR", value_parser = addresses, default_value = "127.0.0.1:3478")]
    listen: Vec<String>,
    /// The bytes a second that are relayed for each guest, both ways together; 0 relays nothing
    #[arg(long, value_name = "BYTES", default_value_t = net::Rendezvous::RELAY_RATE)]
    relay_rate: u32,
    /// Stop after this long
    #[arg(long, value_name = "S", value_parser = seconds)]
    seconds: Option<Duration>,
    #[command(flatten)]
    identity: Identity,
}

impl Rendezvous {
    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let (mut options, start) = (Options::default(), Instant::now());
        options.driver = Driver::Polled;
        let mut server =
            self.identity.listen(&self.listen, options, net::Rendezvous::new, net::Rendezvous::listening)?;
        server.set_relay_rate(self.relay_rate);
        while !interrupted() && self.seconds.is_none_or(|limit| start.elapsed() < limit) {
            server.serve(GLANCE);
        }
        let RendezvousStats { introductions, relayed_bytes, throttled, .. } = server.stats();
        Ok(Report {
            text: format!(
                "{introductions} introductions, {relayed_bytes} bytes relayed, {throttled} packets over the rate"
            ),
            json: json!({ "introductions": introductions, "relayed_bytes": relayed_bytes, "throttled": throttled }),
            failure: None,
        })
    }
}
