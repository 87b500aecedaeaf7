//! A whole server and its clients, on one thread and on virtual time.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tickwire_client::protocol::transport_config;
use tickwire_client::{Answer, Call, Client, Event, Options, Request, Robot};
use tickwire_link::{LinkSpec, NodeId, Sim};
use tickwire_net::Carrier;
use tickwire_transport::{Endpoint, Reason, SecretKey, SigningKey, Token, Trust};
use tickwire_wire::{Lookup, Node, Path, Time, Transmit};
use tokio::runtime::{Builder, Runtime};
use tower::ServiceExt;

use crate::axum::ClientAddress;
use crate::hub::Ground;
use crate::shard::{Shard, Wires};
use crate::{App, Hub, Settings};

const KEY: SecretKey = SecretKey::from_bytes([1; 32]);
const SIGNING_KEY: SigningKey = SigningKey::from_bytes([2; 32]);
const STEP: Duration = Duration::from_millis(1);
/// A robot's frames come so many steps apart.
const FRAME_STEPS: u64 = 16;
/// The first of January 2026.
const DATE: Duration = Duration::from_secs(1_767_225_600);
/// How long a wait for the server goes on before it fails the test.
const PATIENCE: Duration = Duration::from_secs(120);

/// A client's one endpoint, or the server's trunk and its branches, each with the real time that it has taken.
struct Machine(Vec<(Endpoint, Duration)>);

fn timed<T>((endpoint, spent): &mut (Endpoint, Duration), work: impl FnOnce(&mut Endpoint) -> T) -> T {
    let (start, result) = (Instant::now(), work(endpoint));
    *spent += start.elapsed();
    result
}

impl Node for Machine {
    fn handle_datagram(&mut self, arrival: Time, path: Path, datagram: &mut [u8]) {
        timed(&mut self.0[0], |endpoint| endpoint.handle_datagram(arrival, path, datagram));
    }

    fn poll_transmit(&mut self, now: Time, buffer: &mut [u8; Transmit::MAX_LEN]) -> Option<Transmit> {
        let mut due = self.0.iter_mut().filter(|(endpoint, _)| endpoint.poll_deadline() <= now);
        due.find_map(|part| timed(part, |endpoint| endpoint.poll_transmit(now, buffer)))
    }

    fn poll_deadline(&self) -> Time {
        self.0.iter().map(|(endpoint, _)| endpoint.poll_deadline()).min().unwrap_or(Time::NEVER)
    }

    fn poll_lookup(&mut self) -> Option<Lookup> {
        self.0[0].0.poll_lookup()
    }

    fn handle_lookup(&mut self, lookup: &Lookup, paths: Result<&[Path], &str>) {
        self.0[0].0.handle_lookup(lookup, paths);
    }
}

/// All clients are behind one address.
fn far_end(path: &Path) -> (Carrier, SocketAddr) {
    (if path.loses { Carrier::Udp } else { Carrier::Tcp }, (Ipv4Addr::LOCALHOST, path.origin as u16).into())
}

/// A client of a [`TestServer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guest(usize);

struct Visit {
    node: NodeId,
    client: Client,
    events: Vec<Event>,
    robot: Option<Box<dyn Robot>>,
    reads: bool,
}

/// Your [`App`], with its handlers, actors and rooms, and clients that each have their own link to it.
///
/// Time passes in steps of a millisecond, and tokio's timers go by it. One seed gives one run, if the game's code goes by no other clock
/// and each `select!` is `biased`. It panics where a test should fail, and then prints the seed.
pub struct TestServer {
    /// How long each of a room's ticks keeps its shard busy. Default: no time.
    pub tick_cost: Duration,
    sim: Sim<Machine>,
    node: NodeId,
    hub: Hub,
    routes: [axum::Router; 2],
    /// Each with the time until which it is busy.
    shards: Vec<(Shard, Time)>,
    frozen_until: Time,
    visits: Vec<Visit>,
    rng: fastrand::Rng,
    seed: u64,
    runtime: Runtime,
}

impl TestServer {
    /// With two shards, and settings that are otherwise the default.
    #[track_caller]
    pub fn new(app: App, seed: u64) -> Self {
        Self::with_settings(app, Settings::default(), seed)
    }

    /// It listens on nothing, and writes replays and its database to disk only if `data` has been changed. For 0 `shards` it has two.
    #[track_caller]
    pub fn with_settings(app: App, mut settings: Settings, seed: u64) -> Self {
        let runtime = Builder::new_current_thread()
            .enable_time()
            .start_paused(true)
            .build()
            .expect("it needs nothing of the system");
        let (app, config) = match app
            .finish(&settings)
            .and_then(|app| Ok((app, settings.transport(SIGNING_KEY.public_key())?)))
        {
            Ok(both) => both,
            Err(error) => panic!("{error}"),
        };
        settings.replays &= settings.data != Settings::default().data;
        let (count, origin) = (
            if settings.shards == 0 { 2 } else { settings.shards },
            runtime.block_on(async { tokio::time::Instant::now() }),
        );
        let ground = Ground {
            runtime: runtime.handle().clone(),
            origin,
            seed: seed.to_le_bytes().into(),
            door_key: KEY,
            signing_key: SIGNING_KEY,
            public_key: KEY.public_key(),
            addresses: Vec::new(),
            tls: None,
            simulated_date: Some(DATE.into()),
        };
        let (hub, mut sim) = (Hub::start(app, settings, count, ground), Sim::new(seed));
        let mut trunk = Endpoint::server(config, KEY, [0; 32]).expect("the settings have been checked");
        trunk.set_wall_clock(Time::ZERO, DATE);
        hub.start_modules().unwrap_or_else(|error| panic!("{error}"));
        let branches = Vec::from_iter((1..count).map(|_| trunk.branch()));
        let node = sim.add(Machine(
            [trunk].into_iter().chain(branches).map(|endpoint| (endpoint, Duration::ZERO)).collect(),
        ));
        let shards = (0..count).map(|number| (Shard::new(&hub, number), Time::ZERO)).collect();
        let (rng, visits) = (fastrand::Rng::with_seed(seed), Vec::new());
        Self {
            tick_cost: Duration::ZERO,
            sim,
            node,
            routes: [false, true].map(|for_admins| hub.routes(for_admins)),
            hub,
            shards,
            frozen_until: Time::ZERO,
            visits,
            rng,
            seed,
            runtime,
        }
    }

    /// Starts a client behind a link such as `"4g"`: with a token for that player, or anonymous. It does not wait.
    #[track_caller]
    pub fn connect(&mut self, player: Option<&str>, link: &str, options: Options) -> Guest {
        let token = player.map(|player| {
            let _entered = self.runtime.enter();
            self.hub.token(player, &[], Duration::from_secs(600))
        });
        self.connect_with(token.map(|it| it.expect("a player's name is 1 to 128 bytes")), link, options)
    }

    /// The same with a token from elsewhere, such as a login.
    #[track_caller]
    pub fn connect_with(&mut self, token: Option<Token>, link: &str, options: Options) -> Guest {
        let number = self.visits.len();
        let trust = token.map_or(Trust::pin(KEY.public_key()), Trust::token);
        let mut endpoint = Endpoint::client(transport_config(), std::array::from_fn(|_| self.rng.u8(..)))
            .expect("that is the default");
        let client =
            Client::new(endpoint.connect(&self.node.name(), trust).expect("it has no other peer"), options);
        let node = self.sim.add(Machine(vec![(endpoint, Duration::ZERO)]));
        self.visits.push(Visit { node, client, events: Vec::new(), robot: None, reads: true });
        self.set_link(Guest(number), link);
        Guest(number)
    }

    /// Logs a player in, and runs until they are welcomed.
    #[track_caller]
    pub fn join(&mut self, player: &str, link: &str) -> Guest {
        let guest = self.connect(Some(player), link, Options::default());
        self.welcome(guest).unwrap_or_else(|reason| panic!("cannot join: {reason}"));
        guest
    }

    /// Runs until a client is welcomed, or gives the reason that it is not.
    #[track_caller]
    pub fn welcome(&mut self, guest: Guest) -> Result<(), Reason> {
        self.until(|test| match (test.client(guest).welcome(), test.visits[guest.0].events.last()) {
            (Some(_), _) => Some(Ok(())),
            (_, Some(Event::Closed(reason))) => Some(Err(reason.clone())),
            _ => None,
        })
    }

    /// Has a robot play a client from now on, and take its events, about 60 times a second.
    pub fn automate(&mut self, guest: Guest, robot: impl Robot + 'static) {
        self.visits[guest.0].robot = Some(Box::new(robot));
    }

    /// A client.
    pub fn client(&self, guest: Guest) -> &Client {
        &self.visits[guest.0].client
    }

    /// The same, to call and to play.
    pub fn client_mut(&mut self, guest: Guest) -> &mut Client {
        &mut self.visits[guest.0].client
    }

    /// Its endpoint, for its statistics, or to send what no client would.
    pub fn endpoint(&mut self, guest: Guest) -> &mut Endpoint {
        &mut self.sim[self.visits[guest.0].node].0[0].0
    }

    /// Takes all that has happened to a client since this was last asked.
    pub fn events(&mut self, guest: Guest) -> Vec<Event> {
        std::mem::take(&mut self.visits[guest.0].events)
    }

    /// Makes a call, and runs until it is answered.
    #[track_caller]
    pub fn call<R: Request>(&mut self, guest: Guest, request: &R) -> Answer<R> {
        let call = self.client_mut(guest).call(request);
        self.answer(&call)
    }

    /// Runs until a call is answered.
    #[track_caller]
    pub fn answer<R: Request>(&mut self, call: &Call<R>) -> Answer<R> {
        self.until(|_| call.answer())
    }

    /// Runs async code on the server, while time passes for all: `test.on_server(|hub| async move { hub.metrics() })`.
    #[track_caller]
    pub fn on_server<F: Future<Output: Send + 'static> + Send + 'static>(
        &mut self,
        task: impl FnOnce(Hub) -> F,
    ) -> F::Output {
        let mut task = self.runtime.spawn(task(self.hub.clone()));
        self.until(|_| (&mut task).now_or_never())
            .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }

    /// Makes a request of the players' side of HTTP, such as `"POST /v1/login"`, and runs until it is answered with a status and a body.
    /// It comes from loopback, or from the address in a header `x-forwarded-for`.
    #[track_caller]
    pub fn http(&mut self, line: &str, headers: &[(&str, &str)], body: &str) -> (u16, String) {
        self.request(0, line, headers, body)
    }

    /// The same of the operators' side.
    #[track_caller]
    pub fn admin_http(&mut self, line: &str, headers: &[(&str, &str)], body: &str) -> (u16, String) {
        self.request(1, line, headers, body)
    }

    #[track_caller]
    fn request(&mut self, side: usize, line: &str, headers: &[(&str, &str)], body: &str) -> (u16, String) {
        let (method, path) = line.split_once(' ').expect("a request is a method and a path");
        let from = headers.iter().find(|(name, _)| *name == "x-forwarded-for").map_or("127.0.0.1", |it| it.1);
        let from = ClientAddress(from.parse().expect("that is an address"));
        let request = axum::http::Request::builder().method(method).uri(path).extension(from);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let answer =
            self.routes[side].clone().oneshot(request.body(body.to_owned()).expect("that is a request"));
        self.on_server(async |_| {
            let Ok((head, body)) = answer.await.map(|answer| answer.into_parts());
            let body = axum::body::to_bytes(body, usize::MAX).await.expect("the body is whole");
            (head.status.as_u16(), String::from_utf8_lossy(&body).into())
        })
    }

    /// Puts the [date](Hub::date) forward, as if the server had stood still for so long. Timers take no notice.
    pub fn skip_dates(&mut self, span: Duration) {
        let mut date = self.hub.0.ground.simulated_date.as_ref().expect("it is simulated").lock();
        *date += span;
        self.sim[self.node].0[0].0.set_wall_clock(Time::ZERO, *date);
    }

    /// The server, to look at. What reads its clock belongs in [`on_server`](Self::on_server).
    pub const fn hub(&self) -> &Hub {
        &self.hub
    }

    /// The server's figures.
    pub fn metrics(&self) -> crate::Metrics {
        let _entered = self.runtime.enter();
        self.hub.metrics()
    }

    /// Begins what SIGTERM does: no new players or rooms, and after `patience` no rooms at all.
    pub fn drain(&self, patience: Duration) {
        let hub = self.hub.clone();
        self.hub.spawn(async move {
            hub.drain(patience).await;
            hub.close_rooms().await;
            hub.stop_actors().await;
        });
    }

    /// Changes a client's link from now on; `"loss=100%"` cuts it.
    #[track_caller]
    pub fn set_link(&mut self, guest: Guest, link: &str) {
        let link: LinkSpec = link.parse().unwrap_or_else(|error| panic!("bad link {error}"));
        self.sim.link(self.visits[guest.0].node, self.node, &link);
    }

    /// Gives a client a new address, as when a phone leaves Wi-Fi.
    pub fn change_address(&mut self, guest: Guest) {
        self.sim.change_address(self.visits[guest.0].node);
    }

    /// Has a client's game stop reading, while its connection lives on.
    pub fn stop_reading(&mut self, guest: Guest) {
        self.visits[guest.0].reads = false;
    }

    /// Keeps the shards from all work for so long. Messages pile up meanwhile.
    pub fn freeze(&mut self, span: Duration) {
        self.frozen_until = self.now() + span;
    }

    /// The real time that each shard's work has taken, with its packets, for benchmarks.
    pub fn shard_times(&self) -> Vec<Duration> {
        self.sim[self.node].0.iter().map(|(_, spent)| *spent).collect()
    }

    /// The virtual time.
    pub fn now(&self) -> Time {
        self.sim.now()
    }

    /// Lets time pass.
    pub fn run(&mut self, span: Duration) {
        let end = self.now() + span;
        while self.now() < end {
            self.step();
        }
    }

    /// Lets time pass until `look` finds something, for up to two minutes.
    #[track_caller]
    pub fn until<T>(&mut self, mut look: impl FnMut(&mut Self) -> Option<T>) -> T {
        let end = self.now() + PATIENCE;
        loop {
            if let Some(found) = look(self) {
                return found;
            }
            assert!(self.now() < end, "it has not happened within {PATIENCE:?}");
            self.step();
        }
    }

    fn step(&mut self) {
        let now = self.now();
        for (number, Visit { node, client, events, robot, reads }) in self.visits.iter_mut().enumerate() {
            let endpoint = &mut self.sim[*node].0[0].0;
            while let Some(event) = reads.then(|| endpoint.poll_event()).flatten() {
                client.handle_event(now, event);
            }
            events.extend(std::iter::from_fn(|| client.poll_event()));
            if let Some(robot) = robot
                .as_mut()
                .filter(|_| (now.as_micros() / 1000 + number as u64).is_multiple_of(FRAME_STEPS))
            {
                robot.frame(now, &std::mem::take(events), client);
            }
            client.update(now, endpoint);
        }
        let mut order = Vec::from_iter((0..self.shards.len()).filter(|_| now >= self.frozen_until));
        self.rng.shuffle(&mut order);
        order.into_iter().for_each(|number| self.serve(number, now));
        let end = now + STEP;
        self.runtime.block_on(async {
            tokio::time::sleep_until(self.hub.0.ground.origin + (end - Time::ZERO)).await
        });
        while self.sim.step(end) {}
    }

    fn serve(&mut self, number: usize, now: Time) {
        let ((shard, busy_until), _entered) = (&mut self.shards[number], self.runtime.enter());
        if *busy_until >= now + STEP {
            return;
        }
        *busy_until = now.max(*busy_until);
        timed(&mut self.sim[self.node].0[number], |endpoint| {
            let wires = &mut Wires { endpoint, door: None, far_end };
            shard.receive(now, wires);
            while let Some(mut stage) =
                (*busy_until < now + STEP).then(|| shard.next_turn(*busy_until, wires.endpoint)).flatten()
            {
                stage.run(*busy_until);
                let took = if stage.has_ticked { self.tick_cost } else { Duration::ZERO };
                shard.end_turn(stage, now, took, wires);
                shard.meter.busy += took;
                *busy_until += took;
            }
            shard.hand_on(now, wires);
            shard.cross(wires.endpoint);
        });
    }
}

impl Drop for TestServer {
    fn drop(&mut self) {
        self.hub.drop_kept();
        if std::thread::panicking() {
            let (seed, time) = (self.seed, self.now() - Time::ZERO);
            eprintln!(
                "the server had seed {seed}, and had run for {time:?}; TICKWIRE_SEED={seed} runs it alone"
            );
        }
    }
}

impl fmt::Debug for TestServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TestServer")
            .field("seed", &self.seed)
            .field("now", &self.now())
            .finish_non_exhaustive()
    }
}
