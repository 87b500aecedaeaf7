//! A server on real sockets and threads.

mod doctor;
mod gateway;
mod http;
mod log;
mod process;
mod threads;

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use tickwire_client::Failure;
use tickwire_cluster::{Lease, Role, Spool};
use tickwire_net::{
    Carrier, Door, DoorOptions, Driver, Host, HostError, LineOptions, LocalAddress, Options, Tls,
    generate_key, generate_signing_key, whole_address,
};
use tickwire_transport::{Config, ConfigError, PublicKey, Token, TokenPolicy};
use tokio::runtime::{Builder, Handle, Runtime};

pub use self::doctor::Check;
pub(crate) use self::log::log_filter;
use self::threads::Threads;
use crate::app::MAX_MESSAGE_LEN;
use crate::cluster::{Membership, Newcomer};
use crate::hub::Ground;
use crate::keys::Keys;
use crate::{App, Hub, Settings, SettingsError};

/// Why a server could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// The handlers, rooms or middleware have this mistake.
    #[error("the server's code has a mistake: {0}")]
    App(String),
    /// The file or the environment has a mistake.
    #[error(transparent)]
    Settings(#[from] SettingsError),
    /// The settings cannot work, for this reason.
    #[error("the settings cannot work: {0}")]
    Unworkable(String),
    /// A key or the folder of data cannot be read or made.
    #[error("cannot use {0:?}: {1}")]
    File(PathBuf, io::Error),
    /// It cannot listen, or the system has no thread or descriptor to spare.
    #[error(transparent)]
    Host(#[from] HostError),
    /// It cannot join its cluster, or has been put out of it.
    #[error(transparent)]
    Cluster(#[from] Failure),
    /// A module cannot start, for this reason.
    #[error(transparent)]
    Module(Box<dyn std::error::Error + Send + Sync>),
}

impl From<io::Error> for StartError {
    fn from(error: io::Error) -> Self {
        Self::Host(error.into())
    }
}

fn unworkable(cause: impl ToString) -> StartError {
    StartError::Unworkable(cause.to_string())
}

impl Settings {
    pub(crate) fn transport(&self, keys: &Keys, route: u16) -> Result<Config, StartError> {
        self.check().map_err(unworkable)?;
        let mut tokens = TokenPolicy::new(
            &self.audience,
            [keys.signers.clone(), self.signers().map_err(unworkable)?].concat(),
        );
        tokens.is_optional = self.anonymous != crate::Anonymous::Nobody;
        let mut config = tickwire_client::protocol::transport_config();
        (config.tokens, config.grace) = (Some(tokens), Duration::from_secs(self.resume_seconds.into()));
        // Clients keep their paths open with their own, so the server's only add to what an idle crowd costs.
        config.heartbeat = config.timeout / 3;
        (config.max_peers, config.handshakes_per_second) =
            (self.max_connections(), self.handshakes_per_second as usize);
        (config.route, config.max_peers) =
            (route, config.max_peers.min(if route == 0 { usize::MAX } else { 1 << 20 }));
        Ok(config)
    }

    /// With room for those who are logging in, being refused, or coming back.
    fn max_connections(&self) -> usize {
        (self.max_players + self.max_queue) as usize + 4096
    }

    /// It also finds what no single key shows to be wrong.
    pub(crate) fn lines(&self) -> Result<LineOptions, StartError> {
        let mut lines = LineOptions::default();
        // An answer comes a round after its request, so a quick ack would be one more packet for each.
        lines.quick_ack = false;
        (lines.origins, lines.trusted_proxies) = (self.origins.clone(), self.trusted_proxies.clone());
        match [&self.cert, &self.cert_key].map(|path| path.as_os_str().is_empty()) {
            [true, true] => {}
            [false, false] => lines.tls = Tls::from_files(&self.cert, &self.cert_key).map_err(unworkable)?,
            _ => return Err(unworkable("cert and cert_key go together")),
        }
        let is_near = |address: String| {
            address.starts_with("localhost:")
                || address.parse().is_ok_and(|it: SocketAddr| it.ip().is_loopback())
        };
        if !whole_address(&self.http).map_or(true, is_near)
            && self.cert.as_os_str().is_empty()
            && self.trusted_proxies.is_empty()
        {
            return Err(unworkable(
                "http is open to other machines, and so needs cert and cert_key, or trusted_proxies",
            ));
        } else if let Some(program) =
            self.verifier.first().filter(|it| it.contains('/') && !std::path::Path::new(it).is_file())
        {
            return Err(unworkable(format_args!("the verifier {program:?} is no file")));
        } else if self.nats.0.is_empty()
            && BTreeSet::from_iter(&self.roles) != BTreeSet::from_iter(&Self::default().roles)
        {
            return Err(unworkable("roles are for the nodes of a cluster, and so need nats"));
        } else if self.nats_cert.as_os_str().is_empty() != self.nats_key.as_os_str().is_empty() {
            return Err(unworkable("nats_cert and nats_key go together"));
        } else if !self.replays && !self.verifier.is_empty() {
            return Err(unworkable("a verifier needs replays"));
        }
        Ok(lines)
    }
}

fn whole(addresses: &[String]) -> Result<Vec<String>, StartError> {
    addresses.iter().map(|address| whole_address(address).map_err(unworkable)).collect()
}

/// A server that is running on threads of its own. Dropping it [stops](Self::stop) it with no wait for matches. Do neither in async code.
pub struct Server {
    hub: Hub,
    listening: Vec<LocalAddress>,
    door: Vec<LocalAddress>,
    http: Option<SocketAddr>,
    admin: Option<SocketAddr>,
    threads: Option<Arc<Threads>>,
    runtime: Option<Runtime>,
}

impl App {
    /// Starts a server, and returns. It leaves logs and signals to the program, which [`main`](Self::main) does not.
    pub fn start(self, settings: Settings) -> Result<Server, StartError> {
        self.start_with(settings, Arc::default())
    }

    fn start_with(self, mut settings: Settings, spool: Arc<Spool>) -> Result<Server, StartError> {
        settings.check().map_err(unworkable)?;
        let (app, mut keys) = match (self.finish(&settings)?, settings.lines()?) {
            // It runs nothing of the game's, and these keys open nothing.
            _ if settings.is_only_gateway() => {
                (Self::new(), Keys::new(generate_key(), generate_signing_key(), generate_key()))
            }
            (app, _) => (app, Keys::open(&settings.data)?),
        };
        // What the system has granted instead is for the doctor to say.
        _ = rlimit::increase_nofile_limit(doctor::descriptors_wanted(&settings));
        let cores = std::thread::available_parallelism()?.get().min(256);
        let runtime = Builder::new_multi_thread()
            .worker_threads(cores)
            .max_blocking_threads(64)
            .thread_name("handlers")
            .enable_all()
            .build()?;
        let is_node = !settings.nats.0.is_empty();
        let join = async {
            let line = tickwire_cluster::connect(&settings.nats_options(true)).await?;
            Membership::join(
                line,
                Newcomer {
                    app: &app,
                    settings: &mut settings,
                    keys: &mut keys,
                    spool,
                    random: &mut random_bytes,
                },
            )
            .await
        };
        let membership = is_node.then(|| runtime.block_on(join)).transpose()?;
        let mut departure =
            Departure(membership.as_ref().map(|cluster| cluster.lease.clone()), runtime.handle().clone());
        (is_node && !settings.is_only_gateway()).then(|| keys.save(&settings.data)).transpose()?;

        let (lines, mut listen) = (settings.lines()?, whole(&settings.listen)?);
        let gateway =
            settings.roles.contains(&Role::Gateway).then(|| gateway::bind(&mut listen)).transpose()?;
        let sockets = settings
            .roles
            .contains(&Role::Game)
            .then(|| listen_for_play(&settings, &listen, &lines, &keys, membership.as_ref()))
            .transpose()?;
        let (host, door) = sockets.as_ref().map(|(host, door)| (host, door)).unzip();
        let (mut listening, door) =
            (Vec::from_iter(host.into_iter().flat_map(Host::listening).copied()), door.into_iter().flatten());
        let door = door.flat_map(Door::listening).copied().collect();
        let addresses =
            gateway::publish(membership.as_ref(), whole(&settings.advertise)?, gateway.as_ref(), &listening);
        listening
            .splice(..0, gateway.iter().map(|gateway| LocalAddress::new(Carrier::Udp, gateway.local_addr())));

        let shards = host.map_or(0, |_| if settings.shards == 0 { cores as u16 } else { settings.shards });
        let ground = Ground {
            runtime: runtime.handle().clone(),
            origin: host.map_or_else(std::time::Instant::now, Host::origin).into(),
            seed: random_bytes().into(),
            membership,
            addresses,
            tls: Some(lines.tls.clone()),
            simulated_date: None,
        };
        let hub = Hub::start(app, settings, keys, shards, ground);
        hub.start_modules().map_err(|error| match hub.report().config {
            0 => error,
            number => StartError::Module(format!("{error}; version {number} of the cluster's settings applies, which tickwire config rollback undoes").into()),
        })?;
        let threads = sockets.map(|(host, door)| Threads::start(&hub, host, door)).transpose()?;
        gateway.into_iter().for_each(|gateway| hub.spawn(gateway::steer(hub.clone(), gateway)));
        departure.0 = None;
        let mut server =
            Server { hub, listening, door, http: None, admin: None, threads, runtime: Some(runtime) };
        (server.http, server.admin) = (http::for_players(&server, lines)?, http::for_admins(&server)?);
        server.block_on(server.hub.enter_cluster());
        Ok(server)
    }
}

/// Gives a lease up if the start fails, so that no other node has to expel this one.
struct Departure(Option<Arc<Lease>>, Handle);

impl Drop for Departure {
    fn drop(&mut self) {
        self.0.iter().for_each(|lease| self.1.block_on(lease.leave()));
    }
}

fn random_bytes() -> [u8; 32] {
    ring::rand::generate(&ring::rand::SystemRandom::new()).expect("the system has random numbers").expose()
}

fn listen_for_play(
    settings: &Settings,
    listen: &[String],
    lines: &LineOptions,
    keys: &Keys,
    cluster: Option<&Membership>,
) -> Result<(Host, Option<Door>), StartError> {
    let (mut options, mut own) = (Options::default(), cluster.map(|cluster| cluster.own.lock()));
    (options.driver, options.lines) = (Driver::Polled, lines.clone());
    // So that no tick waits longer for a burst of packets.
    options.flush_limit = Duration::from_millis(2);
    options.transport = settings.transport(keys, own.as_ref().map_or(0, |own| own.reach.route))?;
    options.gateway_pass = own.as_mut().map(|own| {
        own.reach.pass = u64::from_le_bytes(*random_bytes().first_chunk().expect("it has 32"));
        own.reach.pass
    });
    let host = Host::server(listen.join(","), keys.server.clone(), options)?;

    let mut options = DoorOptions::default();
    (options.lines, options.max_lines, options.max_message_len) =
        (lines.clone(), settings.max_connections(), 16 * MAX_MESSAGE_LEN);
    options.kcp.fec = settings.kcp_fec.parse().map_err(unworkable)?;
    let door = (!settings.door.is_empty())
        .then(|| Ok::<_, StartError>(Door::open(whole(&settings.door)?.join(","), options)?));
    Ok((host, door.transpose()?))
}

impl Server {
    /// For its players, rooms, actors and metrics.
    pub const fn hub(&self) -> &Hub {
        &self.hub
    }

    /// What clients pin.
    pub fn public_key(&self) -> PublicKey {
        self.hub.keys().public
    }

    /// A token with which this player can log in here once, within `lifetime`.
    pub fn token(&self, player: &str, lifetime: Duration) -> Result<Token, ConfigError> {
        self.hub.token(player, &[], lifetime)
    }

    /// Where clients connect, in the order of the settings.
    pub fn listening(&self) -> &[LocalAddress] {
        &self.listening
    }

    /// Where the plain door listens.
    pub fn door(&self) -> &[LocalAddress] {
        &self.door
    }

    /// Where the players' side of HTTP listens.
    pub const fn http(&self) -> Option<SocketAddr> {
        self.http
    }

    /// Where metrics and health are served.
    pub const fn admin(&self) -> Option<SocketAddr> {
        self.admin
    }

    /// Runs async code on the server's runtime, and waits for it: a call to an actor, say.
    pub fn block_on<T>(&self, task: impl Future<Output = T>) -> T {
        self.hub.0.ground.runtime.block_on(task)
    }

    /// Takes no new players or rooms, moves what it can to other nodes, and lets matches go on for up to `patience`. Then it closes all, and waits for what is being saved.
    pub fn stop(self, patience: Duration) {
        self.block_on(self.hub.drain(patience));
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.block_on(async {
            self.hub.close_rooms().await;
            self.threads.iter().for_each(|threads| threads.stop());
            self.hub.stop_actors().await;
        });
        self.runtime
            .take()
            .into_iter()
            .for_each(|runtime| runtime.shutdown_timeout(Duration::from_millis(100)));
        self.hub.drop_kept();
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("listening", &self.listening).finish_non_exhaustive()
    }
}
