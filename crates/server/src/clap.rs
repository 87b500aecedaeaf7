//! A server's flags, for a program that has a command line of its own.

use std::collections::BTreeSet;
use std::path::PathBuf;

use tickwire_cluster::Role;
use tickwire_net::whole_address;

use crate::settings::Leaf;
use crate::{Hidden, Settings, SettingsError};

/// Runs a game server. Each flag overrides the file and the environment
#[derive(::clap::Parser, Clone, Debug)]
pub struct Flags {
    /// A TOML file of settings. A variable such as TICKWIRE_SERVE_MAX_PLAYERS overrides its key
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Where clients connect: HOST:PORT for UDP, or after tcp://, ws://, wss://, quic:// or https://. It may be given more than once
    /// [default: 7777 and ws://7777, on loopback]
    #[arg(long, value_name = "ADDR", value_delimiter = ',', value_parser = whole_address)]
    listen: Vec<String>,
    /// An address that clients are told to dial, if it is not the one listened on. It may be given more than once
    #[arg(long, value_name = "ADDR", value_delimiter = ',', value_parser = whole_address)]
    advertise: Vec<String>,
    /// Where the plain door listens: after tcp://, ws://, wss://, quic:// or kcp://. It may be given more than once
    #[arg(long, value_name = "ADDR", value_delimiter = ',', value_parser = whole_address)]
    door: Vec<String>,
    /// The players' side of HTTP, or off [default: 7778, on loopback]
    #[arg(long, value_name = "ADDR")]
    http: Option<String>,
    /// Metrics and health, or off [default: 7779, on loopback]
    #[arg(long, value_name = "ADDR")]
    admin: Option<String>,
    /// The folder for keys, replays and the database [default: tickwire-data]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Add a pretend payment provider, from which anyone gets anything for nothing. It is for development
    #[arg(long)]
    sandbox_payments: bool,
    /// Be a node of the cluster on these NATS servers, with commas between. Give a password by TICKWIRE_SERVE_NATS instead
    #[arg(long, value_name = "URL")]
    nats: Option<String>,
    /// A node's jobs, with commas between: login, gateway, game, admin [default: login,game,admin]
    #[arg(long, value_name = "ROLES", value_delimiter = ',')]
    role: Vec<Role>,
    /// Where the node is. Rooms go to their players' region
    #[arg(long, value_name = "NAME")]
    region: Option<String>,
    /// The node's build. Rooms move only between nodes that have the same
    #[arg(long, value_name = "NAME")]
    game_version: Option<String>,
}

impl Flags {
    /// The [loaded](Settings::load) settings, under these flags.
    pub fn settings(self) -> Result<Settings, SettingsError> {
        let mut loaded = Settings::load(self.config.as_deref())?;
        if self.sandbox_payments {
            let path = ["payments", "sandbox"].map(Into::into).into();
            loaded.set(Leaf { path, value: true.into(), place: "--sandbox-payments".into() })?;
        }
        let or = |given: Vec<String>, loaded| if given.is_empty() { loaded } else { given };
        Ok(Settings {
            listen: or(self.listen, loaded.listen),
            advertise: or(self.advertise, loaded.advertise),
            door: or(self.door, loaded.door),
            http: self.http.unwrap_or(loaded.http),
            admin: self.admin.unwrap_or(loaded.admin),
            data: self.data.unwrap_or(loaded.data),
            nats: self.nats.map_or(loaded.nats, Hidden),
            roles: if self.role.is_empty() {
                loaded.roles
            } else {
                BTreeSet::from_iter(self.role).into_iter().collect()
            },
            region: self.region.unwrap_or(loaded.region),
            game_version: self.game_version.unwrap_or(loaded.game_version),
            ..loaded
        })
    }
}
