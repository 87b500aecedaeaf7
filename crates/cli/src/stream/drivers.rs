use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::OnceLock;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use cpu_time::ThreadTime;
use tickwire::link::Sim;
use tickwire::net::{Host, Options, Swarm};
use tickwire::transport::{Endpoint, Reason, Trust};
use tickwire::wire::Time;

use super::audience::Audience;
use super::server::{Server, Totals};
use super::{Show, Stream};
use crate::args::hang_up;
use crate::serving::Bulletin;
use crate::terminal::{GLANCE, interrupted, progress};

/// The server reads its socket this often, and not for each datagram: a wake-up costs more than a packet.
const POLL_GAP: Duration = Duration::from_millis(8);

/// The clients poll too. If they slept on their sockets, the server would pay for waking them, which it
/// does not when they are on other machines.
const CLIENT_POLL_GAP: Duration = Duration::from_micros(250);

fn server_options(args: &Stream, own: usize) -> Options {
    let mut options = args.network.options();
    // The link is each own client's if there are any, and otherwise the server's.
    options.link = options.link.filter(|_| own == 0);
    // They all come at once, before there is any play to protect.
    options.transport.handshakes_per_second += own;
    options
}

pub(super) fn on_virtual_time<'a>(
    args: &Stream,
    show: &'a Show,
    own: usize,
) -> anyhow::Result<(Totals, Audience<'a>)> {
    let (keys, config) = (args.identity.keys()?, server_options(args, own).transport);
    let trust = Trust::pin(keys[0].public_key());
    let mut sim = Sim::new(args.network.seed);
    let hub = sim.add(Endpoint::server(config.clone(), keys, [0; 32])?);
    let mut clients = Vec::new();
    for number in 0..own {
        let mut seed = [0; 32];
        fastrand::Rng::with_seed(number as u64).fill(&mut seed);
        let node = sim.add(Endpoint::client(config.clone(), seed)?);
        sim.link(node, hub, &args.network.link.clone().unwrap_or_default());
        sim[node].connect(&hub.name(), trust.clone())?;
        clients.push(node);
    }
    let (mut server, mut audience) = (Server::new(show, own)?, Audience::new(show, own));
    let bar = progress(Some(show.ticks()), "ticks");
    while audience.closed < own {
        let now = sim.now();
        while let Some(event) = sim[hub].poll_event() {
            server.handle(&event, &mut sim[hub]);
        }
        let next_tick = server.advance(now, &mut sim[hub])?;
        while server.publish_some(now, &mut sim[hub]) {}
        sim.step(next_tick.min(now + GLANCE));
        for (number, &node) in clients.iter().enumerate() {
            while let Some(event) = sim[node].poll_event() {
                audience.handle(number, &event, sim.now(), server.start);
            }
        }
        if let (None, Some(failure)) = (server.start, &audience.failure) {
            bail!("{failure}");
        }
        bar.set_position(server.totals.ticks);
    }
    Ok((server.totals, audience))
}

/// What the server's thread and the clients' thread know of each other.
struct Stage {
    origin: Instant,
    start: OnceLock<Time>,
    /// A client has failed to join, so the stream would never start.
    join_failure: OnceLock<String>,
    server_gone: OnceLock<()>,
}

impl Stage {
    fn now(&self) -> Time {
        Time::ZERO + self.origin.elapsed()
    }
}

pub(super) fn on_sockets<'a>(
    args: &Stream,
    show: &'a Show,
    own: usize,
) -> anyhow::Result<(Totals, Audience<'a>)> {
    let mut options = server_options(args, own);
    options.lines = args.web.options()?;
    let tls = options.lines.tls.clone();
    let mut host = match &args.listen[..] {
        [] => Host::server("127.0.0.1:0", args.identity.keys()?, options)?,
        addresses => args.identity.listen(addresses, options, Host::server, Host::listening)?,
    };
    let bulletin = Bulletin::new(&tls, host.listening());
    let outside = args.wait.unwrap_or((own == 0).into()) as usize;
    if outside > 0 {
        eprintln!("waiting for {outside} to join with `tickwire watch`");
    }
    let mut swarm = own_clients(args, &mut host, own)?;
    let stage = Stage {
        origin: Instant::now(),
        start: OnceLock::new(),
        join_failure: OnceLock::new(),
        server_gone: OnceLock::new(),
    };
    let mut audience = Audience::new(show, own);
    let server = Server::new(show, own + outside)?;
    let totals = thread::scope(|scope| {
        scope.spawn(|| attend(&mut swarm, &mut audience, own, &stage));
        let totals = serve(host, bulletin, server, show, &stage);
        stage.server_gone.get_or_init(|| ());
        totals
    })?;
    stage.join_failure.get().map_or(Ok((totals, audience)), |failure| bail!("{failure}"))
}

fn own_clients(args: &Stream, server: &mut Host, count: usize) -> anyhow::Result<Swarm> {
    // Each has a socket, or for a stream a poller too. If the limit cannot be raised, the error below says how far it got.
    _ = rlimit::increase_nofile_limit(5 * count as u64 + 64);
    let trust = Trust::pin(server.with_endpoint(|endpoint| endpoint.public_key()).expect("it is a server"));
    let mut address = server.listening()[0];
    match address.address {
        SocketAddr::V4(any) if any.ip().is_unspecified() => {
            address.address.set_ip(Ipv4Addr::LOCALHOST.into())
        }
        SocketAddr::V6(any) if any.ip().is_unspecified() => {
            address.address.set_ip(Ipv6Addr::LOCALHOST.into())
        }
        _ => {}
    }
    let (mut swarm, mut seeds) = (Swarm::new()?, fastrand::Rng::with_seed(args.network.seed));
    for number in 0..count {
        let mut options = args.network.options();
        options.link_seed = seeds.u64(..);
        let (host, _) = Host::client(address, trust.clone(), options)
            .with_context(|| format!("cannot start client {number}"))?;
        swarm.add(host)?;
    }
    Ok(swarm)
}

fn attend(swarm: &mut Swarm, audience: &mut Audience<'_>, count: usize, stage: &Stage) {
    while audience.closed < count && !(interrupted() && stage.server_gone.get().is_some()) {
        thread::sleep(CLIENT_POLL_GAP);
        swarm.serve(Duration::ZERO, |number, host| {
            while let Some(event) = host.poll_event() {
                audience.handle(number, &event, stage.now(), stage.start.get().copied());
            }
        });
        if let (None, Some(failure)) = (stage.start.get(), &audience.failure)
            && !interrupted()
        {
            stage.join_failure.get_or_init(|| failure.clone());
            return;
        }
    }
}

fn serve(
    mut host: Host,
    mut bulletin: Bulletin,
    mut server: Server<'_>,
    show: &Show,
    stage: &Stage,
) -> anyhow::Result<Totals> {
    let (bar, mut cpu_start) = (progress(Some(show.ticks()), "ticks"), None);
    while stage.join_failure.get().is_none() {
        if interrupted() {
            server.totals.interrupted = true;
            hang_up(&mut host, &Reason::ShuttingDown);
            break;
        }
        while let Some(event) = host.poll_event() {
            host.with_endpoint(|endpoint| server.handle(&event, endpoint));
        }
        let next_tick = host.with_endpoint(|endpoint| server.advance(stage.now(), endpoint))?;
        if let Some(start) = server.start {
            stage.start.get_or_init(|| start);
            cpu_start.get_or_insert_with(ThreadTime::now);
        }
        while host.with_endpoint(|endpoint| server.publish_some(stage.now(), endpoint)) {
            host.flush();
        }
        host.flush();
        if server.has_played_all() {
            server.totals.cpu = server.totals.cpu.or_else(|| cpu_start.as_ref().map(ThreadTime::elapsed));
            if host.with_endpoint(|endpoint| endpoint.peers().next().is_none()) {
                break;
            }
        }
        bar.set_position(server.totals.ticks);
        bulletin.update(Some(&host));
        thread::sleep((next_tick - stage.now()).min(POLL_GAP));
    }
    Ok(server.totals)
}
