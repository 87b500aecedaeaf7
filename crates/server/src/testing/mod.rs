//! A whole server and its clients, on one thread and on virtual time.

mod node;

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::FutureExt;
use tickwire_client::protocol::transport_config;
use tickwire_client::{Answer, Call, Client, Event, Failure, Match, Options, Request, Robot};
use tickwire_cluster::memory::Broker;
use tickwire_link::{LinkSpec, NodeId, Sim};
use tickwire_transport::{Endpoint, Reason, Token, Trust};
use tickwire_wire::Time;
use tower::ServiceExt;

use self::node::{Machine, TestNode};
use crate::axum::ClientAddress;
use crate::{App, Hidden, Hub, Settings};

const STEP: Duration = Duration::from_millis(1);
/// A robot's frames come so many steps apart.
const FRAME_STEPS: u64 = 16;
/// The first of January 2026.
const DATE: Duration = Duration::from_secs(1_767_225_600);
/// How long a wait for the server goes on before it fails the test.
const PATIENCE: Duration = Duration::from_secs(120);

/// A client of a [`TestServer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Guest(usize);

struct Visit {
    node: NodeId,
    client: Client,
    events: Vec<Event>,
    robot: Option<Box<dyn Robot>>,
    reads: bool,
    asleep_until: Option<Time>,
    link: LinkSpec,
}

/// Your [`App`], with its handlers, actors and rooms, and clients that each have their own link to it.
///
/// Time passes in steps of a millisecond, and tokio's timers go by it. One seed gives one run, if the game's code goes by no other clock
/// and each `select!` is `biased`. It panics where a test should fail, and then prints the seed.
pub struct TestServer {
    /// How long each of a room's ticks keeps its shard busy. Default: no time.
    pub tick_cost: Duration,
    /// Whether a test goes on past a desync, and past an entity or an effect that cannot be sent. Default: no.
    pub allows_mistakes: bool,
    sim: Sim<Machine>,
    nodes: Vec<TestNode>,
    /// The one that is being looked at.
    at: usize,
    pub(crate) broker: Broker,
    date: Duration,
    visits: Vec<Visit>,
    rng: fastrand::Rng,
    seed: u64,
}

impl TestServer {
    /// With two shards, and settings that are otherwise the default.
    #[track_caller]
    pub fn new(app: App, seed: u64) -> Self {
        Self::with_settings(app, Settings::default(), seed)
    }

    /// It listens on nothing, and writes replays and its database to disk only if `data` has been changed. For 0 `shards` it has two.
    /// With any `nats` it is the first node of a cluster, on a broker in memory and with no gateway.
    #[track_caller]
    pub fn with_settings(app: App, mut settings: Settings, seed: u64) -> Self {
        static CLUSTERS: AtomicUsize = AtomicUsize::new(0);
        if !settings.nats.0.is_empty() {
            settings.nats = Hidden(format!("memory-{}", CLUSTERS.fetch_add(1, Ordering::Relaxed)));
        }
        let (sim, rng, (nodes, broker, visits)) =
            (Sim::new(seed), fastrand::Rng::with_seed(seed), Default::default());
        let mut test = Self {
            tick_cost: Duration::ZERO,
            allows_mistakes: false,
            sim,
            nodes,
            at: 0,
            broker,
            date: DATE,
            visits,
            rng,
            seed,
        };
        test.start_node(app, settings, seed);
        test
    }

    /// Starts another node of the same cluster, and gives its number. The first has 0.
    #[track_caller]
    pub fn add_node(&mut self, app: App, settings: Settings) -> usize {
        let (nats, seed) = (self.hub().settings().nats.clone(), self.rng.u64(..));
        assert!(!nats.0.is_empty(), "a cluster's first node needs nats in its settings");
        self.start_node(app, Settings { nats, ..settings }, seed);
        self.nodes.len() - 1
    }

    #[track_caller]
    fn start_node(&mut self, app: App, settings: Settings, seed: u64) {
        let node = match TestNode::start(app, settings, &mut self.sim, &self.broker, self.date, seed) {
            Ok(node) => node,
            Err(error) => panic!("{error}"),
        };
        self.visits.iter().for_each(|visit| self.sim.link(visit.node, node.id, &visit.link));
        let is_node = node.hub.membership().is_some();
        self.nodes.push(node);
        self.run(if is_node { 10 * STEP } else { Duration::ZERO });
    }

    /// Has all that is said of "the server" go for this node, from now on: where clients connect, what is asked, and what fails.
    pub fn at(&mut self, node: usize) -> &mut Self {
        assert!(node < self.nodes.len(), "there is no such node");
        self.at = node;
        self
    }

    fn node(&self) -> &TestNode {
        &self.nodes[self.at]
    }

    /// Stops all of the server for so long, as a frozen machine is. With `Duration::MAX`, it is killed.
    pub fn stall(&mut self, span: Duration) {
        self.nodes[self.at].stalled_until = self.now() + span;
    }

    /// Cuts the node off from its broker, or mends that.
    pub fn cut_off(&mut self, is_cut: bool) {
        self.broker.cut(self.at, is_cut);
    }

    /// Whether the node has drained or been killed, and is gone.
    pub fn has_stopped(&self) -> bool {
        self.node().stalled_until == Time::NEVER
    }

    /// Starts a client behind a link such as `"4g"`: with a token for that player, or anonymous. It does not wait.
    #[track_caller]
    pub fn connect(&mut self, player: Option<&str>, link: &str, options: Options) -> Guest {
        let token = player.map(|player| {
            let _entered = self.node().runtime.enter();
            self.hub().token(player, &[], Duration::from_secs(600))
        });
        self.connect_with(token.map(|it| it.expect("a player's name is 1 to 128 bytes")), link, options)
    }

    /// The same with a token from elsewhere, such as a login.
    #[track_caller]
    pub fn connect_with(&mut self, token: Option<Token>, link: &str, options: Options) -> Guest {
        let number = self.visits.len();
        let trust = token.map_or(Trust::pin(self.hub().keys().public), Trust::token);
        let mut endpoint = Endpoint::client(transport_config(), std::array::from_fn(|_| self.rng.u8(..)))
            .expect("that is the default");
        let client = Client::new(
            endpoint.connect(&self.node().id.name(), trust).expect("it has no other peer"),
            options,
        );
        let node = self.sim.add(Machine(vec![(endpoint, Duration::ZERO)]));
        self.visits.push(Visit {
            node,
            client,
            events: Vec::new(),
            robot: None,
            reads: true,
            asleep_until: None,
            link: LinkSpec::default(),
        });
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

    /// Runs one frame of a client's match, as `Connection::update` does, and gives the frame's events. No time passes.
    pub fn update(&mut self, guest: Guest, game: &mut impl Match) -> Result<Vec<Event>, Failure> {
        let (now, events) = (self.now(), self.events(guest));
        game.update(&|| now, &events, self.client_mut(guest)).map(|()| events)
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
        let mut task = self.node().runtime.spawn(task(self.hub().clone()));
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
        let answer = self.node().routes[side]
            .clone()
            .oneshot(request.body(body.to_owned()).expect("that is a request"));
        self.on_server(async |_| {
            let Ok((head, body)) = answer.await.map(|answer| answer.into_parts());
            let body = axum::body::to_bytes(body, usize::MAX).await.expect("the body is whole");
            (head.status.as_u16(), String::from_utf8_lossy(&body).into())
        })
    }

    /// Puts the [date](Hub::date) forward, as if the server had stood still for so long. Timers take no notice.
    pub fn skip_dates(&mut self, span: Duration) {
        self.date += span;
        for node in &self.nodes {
            *node.hub.0.ground.simulated_date.as_ref().expect("it is simulated").lock() = self.date;
            self.sim[node.id].0[0].0.set_wall_clock(Time::ZERO, self.date);
        }
    }

    /// The server, to look at. What reads its clock belongs in [`on_server`](Self::on_server).
    pub fn hub(&self) -> &Hub {
        &self.node().hub
    }

    /// The server's figures.
    pub fn metrics(&self) -> crate::Metrics {
        let _entered = self.node().runtime.enter();
        self.hub().metrics()
    }

    /// Begins what SIGTERM does: no new players or rooms, and after `patience` no rooms at all.
    pub fn drain(&self, patience: Duration) {
        self.hub().spawn(self.node().stop(patience));
    }

    /// Changes a client's link from now on; `"loss=100%"` cuts it.
    #[track_caller]
    pub fn set_link(&mut self, guest: Guest, link: &str) {
        let link: LinkSpec = link.parse().unwrap_or_else(|error| panic!("bad link {error}"));
        self.nodes.iter().for_each(|node| self.sim.link(self.visits[guest.0].node, node.id, &link));
        self.visits[guest.0].link = link;
    }

    /// Gives a client a new address, as when a phone leaves Wi-Fi.
    pub fn change_address(&mut self, guest: Guest) {
        self.sim.change_address(self.visits[guest.0].node);
    }

    /// Stops all of a client for so long, as a phone's system does, and gives it a new address. With `Duration::MAX`, it is killed.
    pub fn sleep(&mut self, guest: Guest, span: Duration) {
        self.visits[guest.0].asleep_until = Some(self.now() + span);
        self.sim.sleep(self.visits[guest.0].node);
        self.change_address(guest);
    }

    /// Has a client's game stop reading, while its connection lives on.
    pub fn stop_reading(&mut self, guest: Guest) {
        self.visits[guest.0].reads = false;
    }

    /// Keeps the shards from all work for so long. Messages pile up meanwhile.
    pub fn freeze(&mut self, span: Duration) {
        self.nodes[self.at].frozen_until = self.now() + span;
    }

    /// The real time that each shard's work has taken, with its packets, for benchmarks.
    #[doc(hidden)]
    pub fn shard_times(&self) -> Vec<Duration> {
        self.sim[self.node().id].0.iter().map(|(_, spent)| *spent).collect()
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
        for (number, Visit { node, client, events, robot, reads, asleep_until, .. }) in
            self.visits.iter_mut().enumerate()
        {
            if asleep_until.is_some_and(|until| now < until) {
                continue;
            }
            asleep_until.take().inspect(|_| self.sim.wake(*node, true));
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
        self.nodes.iter_mut().for_each(|node| node.step(&mut self.sim, &mut self.rng, self.tick_cost));
        while self.sim.step(now + STEP) {}
        if let Some(mistake) = self.nodes.iter().find_map(|node| node.hub.0.mistake.lock().take()) {
            assert!(self.allows_mistakes, "a game has gone wrong: {mistake}");
        }
    }
}

impl Drop for TestServer {
    fn drop(&mut self) {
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
