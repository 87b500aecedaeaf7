//! A server's settings, from a TOML file and the environment.

mod cluster;
mod reading;
mod sections;

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tickwire_cluster::Role;
use tickwire_net::{Carrier, KcpFec, whole_address};
use tickwire_transport::VerifyingKey;

pub use self::cluster::Hidden;
pub(crate) use self::sections::Leaf;
use self::sections::Sections;

const VERSION: u32 = 1;

/// Who may come in with no token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Anonymous {
    /// Nobody.
    Nobody,
    /// Clients on the server's own machine.
    Loopback,
    /// Anyone.
    Anyone,
}

impl Anonymous {
    pub(crate) fn allows(self, (carrier, address): (Carrier, SocketAddr)) -> bool {
        // A relayed client has the address of the rendezvous.
        self == Self::Anyone
            || self == Self::Loopback && address.ip().is_loopback() && carrier != Carrier::Relay
    }
}

/// Each field is a key of the file, and in capitals after `TICKWIRE_SERVE_` a variable that overrides it. Services have [sections](Self::section).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// That of the file's format: 1.
    pub version: u32,
    /// Where clients connect, on any carriers. A bare port is on loopback. Default: UDP and WebSocket at port 7777.
    pub listen: Vec<String>,
    /// The addresses that clients are told to dial. Default: those that it listens on.
    pub advertise: Vec<String>,
    /// Where the plain door listens. Default: nowhere.
    pub door: Vec<String>,
    /// The players' side of HTTP, or `off`. Default: port 7778 on loopback, or any free one if the first of `listen` has port 0.
    pub http: String,
    /// Metrics and health, or `off`. Default: port 7779 on loopback, or any free one likewise.
    pub admin: String,
    /// The folder for keys, replays and the database. Default `tickwire-data`.
    pub data: PathBuf,
    /// The threads that run rooms, up to 256. Default 0, for one on each core.
    pub shards: u16,
    /// Default: on loopback.
    pub anonymous: Anonymous,
    /// The audience that tokens must name. Default `tickwire`.
    pub audience: String,
    /// The public keys that may sign tokens, beside the server's own `signing.key`.
    pub signers: Vec<String>,
    /// More wait in the queue. Default 100,000.
    pub max_players: u32,
    /// More are refused. Default 50,000.
    pub max_queue: u32,
    /// Default 20,000.
    pub max_rooms: u32,
    /// Players are let in until the shards are this busy. Far over 100, load keeps nobody out. Default 70.
    pub max_load_percent: u32,
    /// A tick that begins this long after its time is late. While a quarter are, nobody is let in. Default 5.
    pub late_ms: u32,
    /// The most that a client may send, with each full KiB counted as one more. Ten seconds' worth may come at once. Default 1,000.
    pub messages_per_second: u32,
    /// The most key exchanges. Default 500, which takes about a sixth of a core.
    pub handshakes_per_second: u32,
    /// How long a session waits for its client, after 15 s of silence. Default 60.
    pub resume_seconds: u32,
    /// How long a seat is held after its player's session is lost. Default 60.
    pub seat_seconds: u32,
    /// How long a handler may take. Default 10.
    pub deadline_seconds: u32,
    /// A room whose turn takes this long is given up. Default 2,000.
    pub stuck_ms: u32,
    /// How long matches may go on after a signal to stop. Default 300.
    pub drain_seconds: u32,
    /// The certificate and its chain, in PEM, for `http` and the carriers that have TLS.
    pub cert: PathBuf,
    /// Its key, in PEM.
    pub cert_key: PathBuf,
    /// The pages that may connect and call `http`, or `*`. Default: those on the player's own machine.
    pub origins: Vec<String>,
    /// The proxies that may pass on a client's address, and may reach `http` without TLS.
    pub trusted_proxies: Vec<IpAddr>,
    /// The door's parity for KCP: `off`, `auto`, or such as `10+3`. Default `off`.
    pub kcp_fec: String,
    /// The clients' labels that metrics tell apart. All others count as `other`.
    pub labels: Vec<String>,
    /// Whether lockstep and rollback matches are saved, with their verdicts. Default true.
    pub replays: bool,
    /// For how long, or 0 for ever. Default 30.
    pub replay_days: u32,
    /// A program and its first arguments. It is given a replay's path, and prints the match's result.
    pub verifier: Vec<String>,
    /// `error`, `warn`, `info`, `debug`, or a list such as `warn,mygame=debug`. Default `info`.
    pub log: String,
    /// Whether each line of the log is JSON. Default false.
    pub log_json: bool,
    /// The NATS servers of the cluster that this is a node of, with commas between. Default: none, for a server that is alone.
    pub nats: Hidden,
    /// The authority of their certificates, in PEM. With it, TLS is required.
    pub nats_ca: PathBuf,
    /// This node's certificate for them, in PEM.
    pub nats_cert: PathBuf,
    /// Its key, in PEM.
    pub nats_key: PathBuf,
    /// A node's jobs. Default: all but the gateway's.
    pub roles: Vec<Role>,
    /// Where it is, in up to 64 bytes. Rooms go to their players' region if it has room.
    pub region: String,
    /// Its build, in up to 64 bytes. Rooms move only between nodes that have the same.
    pub game_version: String,
    /// How long a node may be silent before the others take over. Default 5.
    pub lease_seconds: u32,
    /// The `game_version` that is being rolled out. Default: none, and all versions get rooms alike.
    pub new_version: String,
    /// Its share of new rooms. Default 0.
    pub new_percent: u32,
    /// How long a cluster keeps its log, or 0 for ever. Default 7.
    pub log_days: u32,
    /// How much of it. Default 1,024.
    pub log_mib: u32,
    #[serde(skip)]
    pub(crate) sections: Sections,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            version: VERSION,
            listen: vec!["7777".into(), "ws://7777".into()],
            advertise: Vec::new(),
            door: Vec::new(),
            http: String::new(),
            admin: String::new(),
            data: "tickwire-data".into(),
            shards: 0,
            anonymous: Anonymous::Loopback,
            audience: "tickwire".into(),
            signers: Vec::new(),
            max_players: 100_000,
            max_queue: 50_000,
            max_rooms: 20_000,
            max_load_percent: 70,
            late_ms: 5,
            messages_per_second: 1000,
            handshakes_per_second: 500,
            resume_seconds: 60,
            seat_seconds: 60,
            deadline_seconds: 10,
            stuck_ms: 2000,
            drain_seconds: 300,
            cert: PathBuf::new(),
            cert_key: PathBuf::new(),
            origins: Vec::new(),
            trusted_proxies: Vec::new(),
            kcp_fec: "off".into(),
            labels: Vec::new(),
            replays: true,
            replay_days: 30,
            verifier: Vec::new(),
            log: "info".into(),
            log_json: false,
            nats: Hidden::default(),
            nats_ca: PathBuf::new(),
            nats_cert: PathBuf::new(),
            nats_key: PathBuf::new(),
            roles: vec![Role::Login, Role::Game, Role::Admin],
            region: String::new(),
            game_version: String::new(),
            lease_seconds: 5,
            new_version: String::new(),
            new_percent: 0,
            log_days: 7,
            log_mib: 1024,
            sections: Sections::default(),
        }
    }
}

/// A mistake in the settings, with where it is.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct SettingsError {
    place: String,
    cause: String,
}

impl SettingsError {
    fn new(place: impl ToString, cause: impl ToString) -> Self {
        Self { place: place.to_string(), cause: cause.to_string() }
    }
}

impl Settings {
    pub(crate) fn check(&self) -> Result<(), String> {
        if self.version != VERSION {
            return Err(format!(
                "this server reads version {VERSION} of the settings, and not {}",
                self.version
            ));
        }
        let ranges = [
            ("shards", self.shards.into(), 0..=256),
            ("max_players", self.max_players, 1..=8_000_000),
            ("max_queue", self.max_queue, 0..=8_000_000),
            ("max_load_percent", self.max_load_percent, 1..=1000),
            ("messages_per_second", self.messages_per_second, 10..=10_000_000),
            ("handshakes_per_second", self.handshakes_per_second, 1..=1_000_000),
            ("deadline_seconds", self.deadline_seconds, 1..=86_400),
            ("stuck_ms", self.stuck_ms, 10..=u32::MAX),
            ("lease_seconds", self.lease_seconds, 2..=600),
            ("new_percent", self.new_percent, 0..=100),
            ("log_days", self.log_days, 0..=36_500),
            ("log_mib", self.log_mib, 1..=u32::MAX),
            ("the length of roles", self.roles.len() as u32, 1..=4),
            ("the length of region", self.region.len() as u32, 0..=64),
            ("the length of game_version", self.game_version.len() as u32, 0..=64),
            ("the length of signers", self.signers.len() as u32, 0..=60),
            ("the length of listen", self.listen.len() as u32, 1..=64),
            ("the length of audience", self.audience.len() as u32, 1..=64),
        ];
        if let Some((key, _, range)) = ranges.iter().find(|(_, value, range)| !range.contains(value)) {
            return Err(format!("{key} must be from {} to {}", range.start(), range.end()));
        }
        let own = ["", "udp", "tcp", "ws", "wss", "quic", "https", "p2p"];
        let sides = Vec::from_iter(
            [&self.http, &self.admin]
                .into_iter()
                .filter(|it| !["", "off"].contains(&&*it.to_lowercase()))
                .cloned(),
        );
        let lists = [
            (&self.listen, &own[..]),
            (&self.advertise, &own),
            (&self.door, &["tcp", "ws", "wss", "quic", "kcp"]),
            (&sides, &[""]),
        ];
        for (address, carriers) in
            lists.into_iter().flat_map(|(list, carriers)| list.iter().map(move |it| (it, carriers)))
        {
            whole_address(address).map_err(|cause| format!("{address:?}: {cause}"))?;
            let carrier =
                address.trim().split_once("://").map_or(String::new(), |(carrier, _)| carrier.to_lowercase());
            match carriers {
                _ if carriers.contains(&&*carrier) => {}
                [""] => return Err(format!("{address:?}: http and admin are HOST:PORT, a port, or off")),
                _ => {
                    return Err(format!(
                        "{address:?}: the carriers here are {}://",
                        carriers.join("://, ").trim_start_matches("://, ")
                    ));
                }
            }
        }
        if let Some(origin) = self.origins.iter().find(|origin| *origin != "*" && !origin.contains("://")) {
            return Err(format!("{origin:?}: an origin is * or has its scheme, as in https://game.example"));
        }
        self.signers()?;
        self.kcp_fec.parse::<KcpFec>().map_err(|cause| format!("kcp_fec: {cause}"))?;
        crate::run::log_filter(&self.log).map(drop)
    }

    pub(crate) fn signers(&self) -> Result<Vec<VerifyingKey>, String> {
        self.signers.iter().map(|key| key.parse().map_err(|error| format!("signers: {error}"))).collect()
    }

    pub(crate) fn deadline(&self) -> Duration {
        Duration::from_secs(self.deadline_seconds.into())
    }

    pub(crate) fn max_load(&self) -> f64 {
        f64::from(self.max_load_percent) / 100.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn by_default_only_the_servers_own_machine_needs_no_token() {
        let allows = |carrier, address: &str| {
            Settings::default().anonymous.allows((carrier, address.parse().unwrap()))
        };
        assert!(allows(Carrier::Udp, "127.0.0.1:1") && allows(Carrier::WebSocket, "[::1]:1"));
        assert!(!allows(Carrier::Udp, "192.0.2.1:1") && !allows(Carrier::Relay, "127.0.0.1:1"));
    }
}
