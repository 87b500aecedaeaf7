//! A server and its clients on a simulated network, for your own tests.
//!
//! Time is virtual, so minutes of play take milliseconds, and the same seed gives the same run. When a
//! test fails, the seed is printed.
//!
//! ```
//! use std::time::Duration;
//! use tickwire::testing::{Network, seeds};
//! use tickwire::transport::{Channel, Event};
//!
//! for seed in seeds(20) {
//!     let mut net = Network::new(seed);
//!     let player = net.join("awful");
//!     net.client(player).send(player.server, Channel::Ordered(0), b"jump").unwrap();
//!     net.run(Duration::from_secs(5));
//!     let mut events = std::iter::from_fn(|| net.server().poll_event());
//!     assert!(events.any(|event| matches!(event, Event::Message { data, .. } if data == "jump")));
//! }
//! ```

#[cfg(feature = "authority")]
mod authority;
#[cfg(feature = "sync")]
mod relay;

use std::time::Duration;

#[cfg(feature = "server-testing")]
pub use tickwire_server::testing::{Guest, TestServer};

#[cfg(feature = "authority")]
pub use self::authority::TestAuthority;
#[cfg(feature = "sync")]
pub use self::relay::TestRelay;
use crate::link::{LinkSpec, NodeId, PipeStats, Sim};
use crate::transport::{Config, Endpoint, Event, PeerId, Reason, SecretKey, Trust};
use crate::wire::Time;

const SEED_VARIABLE: &str = "TICKWIRE_SEED";
const KEY: SecretKey = SecretKey::from_bytes([1; 32]);

/// The seeds from 0 to `count - 1`, or only the one in the environment variable `TICKWIRE_SEED`.
pub fn seeds(count: u64) -> impl Iterator<Item = u64> {
    let chosen =
        std::env::var(SEED_VARIABLE).ok().map(|seed| seed.parse().expect("TICKWIRE_SEED is a whole number"));
    chosen.into_iter().chain(0..if chosen.is_some() { 0 } else { count })
}

/// A client in a [`Network`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Player {
    /// What the server calls this client.
    pub id: PeerId,
    /// What this client calls the server.
    pub server: PeerId,
    node: NodeId,
}

/// One server, and clients that each have their own link to it.
#[derive(Debug)]
pub struct Network {
    sim: Sim<Endpoint>,
    server: NodeId,
    config: Config,
    seed: u64,
    clients: u64,
}

impl Network {
    /// A server with the default settings, and no clients yet.
    pub fn new(seed: u64) -> Self {
        Self::with_config(seed, Config::default())
    }

    /// The same, with these settings for the server and each client. It panics if they cannot work.
    pub fn with_config(seed: u64, config: Config) -> Self {
        let mut sim = Sim::new(seed);
        let server = sim.add(Endpoint::server(config.clone(), KEY, [0; 32]).expect("the config is valid"));
        Self { sim, server, config, seed, clients: 0 }
    }

    /// Adds a client behind a link such as `"4g"`, and runs until it is connected. Both sides' events are
    /// left for you to poll. It panics if the link is not valid or the client cannot join.
    #[track_caller]
    pub fn join(&mut self, link: &str) -> Player {
        self.try_join(&parse(link), trust()).unwrap_or_else(|reason| panic!("cannot join: {reason}"))
    }

    /// The same with other keys or a token, giving the reason if the client is refused or gets no answer.
    /// The server's wall clock reads [`now`](Self::now), as if the network had started in 1970.
    pub fn try_join(&mut self, link: &LinkSpec, trust: Trust) -> Result<Player, Reason> {
        let dialed = self.dial(link, trust);
        loop {
            self.sim.step(Time::NEVER);
            if let Some(answer) = self.answer(dialed) {
                return answer;
            }
        }
    }

    /// Adds a client, and gives what it calls the server.
    fn dial(&mut self, link: &LinkSpec, trust: Trust) -> (NodeId, PeerId) {
        self.clients += 1;
        let mut secret = [0; 32];
        secret[..8].copy_from_slice(&self.clients.to_le_bytes());
        let node = self
            .sim
            .add(Endpoint::client(self.config.clone(), secret).expect("the server took the same config"));
        self.sim.link(node, self.server, link);
        (node, self.sim[node].connect(&self.server.name(), trust).expect("it has no other peer"))
    }

    /// How that has ended, if it has.
    fn answer(&mut self, (node, server): (NodeId, PeerId)) -> Option<Result<Player, Reason>> {
        let hub = &self.sim[self.server];
        if let Some(id) = hub.peers().find(|id| hub.path(*id) == Some(node.path())) {
            return Some(Ok(Player { id, server, node }));
        }
        let has_failed = self.sim[node].peers().next().is_none();
        has_failed.then(|| match std::iter::from_fn(|| self.sim[node].poll_event()).last() {
            Some(Event::Closed { reason, .. }) => Err(reason),
            _ => unreachable!("that is a peer's last event"),
        })
    }

    /// Changes a client's link from now on; `"loss=100%"` cuts it.
    #[track_caller]
    pub fn set_link(&mut self, player: Player, link: &str) {
        self.sim.link(player.node, self.server, &parse(link));
    }

    /// Gives a client a new address, as when a phone leaves Wi-Fi. Neither side is told.
    pub fn change_address(&mut self, player: Player) {
        self.sim.change_address(player.node);
    }

    /// Stops a client and its clock and destroys its socket, as a phone's system does, while `span` passes.
    pub fn sleep(&mut self, player: Player, span: Duration) {
        self.sim.sleep(player.node);
        self.run(span);
        self.sim.change_address(player.node);
        self.sim.wake(player.node, false);
    }

    /// The server.
    pub fn server(&mut self) -> &mut Endpoint {
        &mut self.sim[self.server]
    }

    /// A client.
    pub fn client(&mut self, player: Player) -> &mut Endpoint {
        &mut self.sim[player.node]
    }

    /// What has crossed a client's link: up, then down.
    pub fn traffic(&self, player: Player) -> [PipeStats; 2] {
        [self.sim.stats(player.node, self.server), self.sim.stats(self.server, player.node)]
    }

    /// The virtual time.
    pub fn now(&self) -> Time {
        self.sim.now()
    }

    /// Lets time pass, such as one tick. Events wait to be polled.
    pub fn run(&mut self, span: Duration) {
        let end = self.now() + span;
        while self.step(end) {}
    }

    /// Moves on to the next thing that happens, for a test that times events. Returns `false` at `limit`.
    pub fn step(&mut self, limit: Time) -> bool {
        self.sim.step(limit)
    }
}

/// A network for a match, whose inputs repeat themselves and need no repair.
#[cfg(feature = "sync")]
fn for_play(seed: u64) -> Network {
    let mut config = Config::default();
    config.channel(crate::sync::CHANNELS[0]).repair = crate::transport::Repair::Off;
    Network::with_config(seed, config)
}

/// When the frame after the one at `now` begins.
#[cfg(feature = "sync")]
fn next_frame(now: Time, per_second: u64) -> Time {
    Time::from_micros(((now.as_micros() * per_second / 1_000_000 + 1) * 1_000_000).div_ceil(per_second))
}

fn trust() -> Trust {
    Trust::pin(KEY.public_key())
}

#[track_caller]
fn parse(link: &str) -> LinkSpec {
    match link.parse() {
        Ok(link) => link,
        Err(error) => panic!("bad link {error}"),
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let (seed, time) = (self.seed, self.now() - Time::ZERO);
            eprintln!(
                "the network had seed {seed}, and had run for {time:?}; {SEED_VARIABLE}={seed} runs it alone"
            );
        }
    }
}
