//! What the commands that listen have in common.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Context;
use clap::Args;
use tickwire::net::{Host, LineOptions, Listing, LocalAddress, Options, Tls, generate_key};
use tickwire::transport::{SecretKey, TokenPolicy, VerifyingKey};

use crate::args::read_key;
use crate::terminal::interrupted;

#[derive(Args)]
pub(crate) struct Identity {
    /// The server's key file, from `tickwire keygen --out`. Give up to four while keys are changed
    /// [default: a new key for this run]
    #[arg(long, value_name = "FILE")]
    key: Vec<PathBuf>,
    /// Admit only clients with a token signed by this public key. It may be given more than once
    #[arg(long, value_name = "KEY", requires = "audience")]
    pub(crate) signer: Vec<VerifyingKey>,
    /// The audience that those tokens must name
    #[arg(long, value_name = "NAME", requires = "signer")]
    audience: Option<String>,
}

impl Identity {
    pub(crate) fn keys(&self) -> anyhow::Result<Vec<SecretKey>> {
        if self.key.is_empty() {
            Ok(generate_key().into())
        } else {
            self.key.iter().map(|path| read_key(path)).collect()
        }
    }

    /// Has `bind` make a server, and says where it listens and as whom.
    pub(crate) fn listen<S>(
        &self,
        addresses: &[String],
        mut options: Options,
        bind: fn(String, Vec<SecretKey>, Options) -> Result<S, tickwire::net::HostError>,
        listening: fn(&S) -> &[LocalAddress],
    ) -> anyhow::Result<S> {
        let (keys, list) = (self.keys()?, addresses.join(","));
        let public: String = keys.iter().map(|key| format!("\nserver key {}", key.public_key())).collect();
        options.transport.tokens =
            self.audience.as_ref().map(|audience| TokenPolicy::new(audience, self.signer.clone()));
        let server =
            bind(list.clone(), keys, options).with_context(|| format!("cannot listen on {list:?}"))?;
        say_where(listening(&server), &public);
        Ok(server)
    }
}

pub(crate) fn say_where(places: &[LocalAddress], more: &str) {
    // Each client of a stream takes a descriptor. With too few, accepting pauses.
    _ = rlimit::increase_nofile_limit(1 << 16);
    // From here on a signal must find the handler in place.
    interrupted();
    eprintln!(
        "{}{more}",
        Vec::from_iter(places.iter().map(|place| format!("listening on {place}"))).join("\n")
    );
}

#[derive(Args)]
#[command(next_help_heading = "For wss://, ws://, quic:// and https://")]
pub(crate) struct Web {
    /// The certificate and its chain, in PEM. It is read again when it changes [default: a self-made one, whose hash is printed]
    #[arg(long, value_name = "FILE", requires = "cert_key")]
    cert: Option<PathBuf>,
    /// That certificate's key, in PEM
    #[arg(long, value_name = "FILE", requires = "cert")]
    cert_key: Option<PathBuf>,
    /// A page that may connect, such as `https://game.example`, or * for any. It may be given more than once
    /// [default: pages on the player's own machine]
    #[arg(long, value_name = "ORIGIN")]
    allow_origin: Vec<String>,
    /// Believe this proxy's X-Forwarded-For for a WebSocket client's address. It may be given more than once
    #[arg(long, value_name = "IP")]
    trust_proxy: Vec<IpAddr>,
}

impl Web {
    pub(crate) fn options(&self) -> anyhow::Result<LineOptions> {
        let mut options = LineOptions::default();
        (options.origins, options.trusted_proxies) = (self.allow_origin.clone(), self.trust_proxy.clone());
        if let Some((chain, key)) = self.cert.as_ref().zip(self.cert_key.as_ref()) {
            options.tls = Tls::from_files(chain, key)?;
        }
        Ok(options)
    }
}

/// Logs what changes while a server runs: its certificate, and how it stands at each rendezvous.
pub(crate) struct Bulletin {
    /// If a listener shows it.
    tls: Option<Tls>,
    told: Vec<String>,
    look_at: Instant,
}

impl Bulletin {
    pub(crate) fn new<'a>(tls: &Tls, places: impl IntoIterator<Item = &'a LocalAddress>) -> Self {
        let tls = places.into_iter().any(|place| place.carrier.has_tls()).then(|| tls.clone());
        Self { tls, told: Vec::new(), look_at: Instant::now() }
    }

    pub(crate) fn update(&mut self, host: Option<&Host>) {
        if Instant::now() < self.look_at {
            return;
        }
        let listings = host.into_iter().flat_map(Host::listings).filter_map(|listing| match listing {
            Listing::Listed(address) => {
                Some(format!("listed at the rendezvous, which sees this server at {address}"))
            }
            Listing::Failed(reason) => Some(format!("not listed at the rendezvous: {reason}; trying again")),
            _ => None,
        });
        let mut news = Vec::from_iter(listings);
        if let Some(tls) = &self.tls {
            let hashes = ["certificate", "next certificate"].into_iter().zip(tls.hashes());
            news.extend(hashes.map(|(which, hash)| format!("{which} sha-256 {hash}")));
            news.extend(tls.reload_error().map(|error| format!("keeping the last certificate: {error}")));
        }
        news.iter().filter(|line| !self.told.contains(line)).for_each(|line| eprintln!("{line}"));
        (self.told, self.look_at) = (news, Instant::now() + Duration::from_millis(50));
    }
}
