//! One simulated server: its shards, and a runtime with a clock of its own, so that it can stand still while others run.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use tickwire_cluster::memory::Broker;
use tickwire_link::{NodeId, Sim};
use tickwire_net::Carrier;
use tickwire_transport::{Endpoint, SecretKey, SigningKey};
use tickwire_wire::{Lookup, Node, Path, Time, Transmit};
use tokio::runtime::{Builder, Runtime};

use super::STEP;
use crate::cluster::{Membership, Newcomer};
use crate::hub::Ground;
use crate::keys::Keys;
use crate::shard::{Shard, Wires};
use crate::{App, Hub, Role, Settings, StartError};

const KEY: SecretKey = SecretKey::from_bytes([1; 32]);
const SIGNING_KEY: SigningKey = SigningKey::from_bytes([2; 32]);

/// A client's one endpoint, or the server's trunk and its branches, each with the real time that it has taken.
pub(super) struct Machine(pub(super) Vec<(Endpoint, Duration)>);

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

pub(super) struct TestNode {
    pub(super) id: NodeId,
    pub(super) hub: Hub,
    pub(super) routes: [axum::Router; 2],
    /// Each with the time until which it is busy.
    shards: Vec<(Shard, Time)>,
    /// Until when its shards do nothing, and until when nothing of it does.
    pub(super) frozen_until: Time,
    pub(super) stalled_until: Time,
    /// Whether its sessions are being closed, and whether it has done all else.
    stages: Arc<[AtomicBool; 2]>,
    pub(super) runtime: Runtime,
}

impl TestNode {
    /// `date` is that at time zero.
    pub(super) fn start(
        app: App,
        mut settings: Settings,
        sim: &mut Sim<Machine>,
        broker: &Broker,
        date: Duration,
        seed: u64,
    ) -> Result<Self, StartError> {
        let runtime = Builder::new_current_thread().enable_time().start_paused(true).build()?;
        let (app, mut keys, mut rng) =
            (app.finish(&settings)?, Keys::new(KEY, SIGNING_KEY, KEY), fastrand::Rng::with_seed(seed));
        settings.transport(&keys, 0)?;
        let is_node = !settings.nats.0.is_empty();
        let newcomer = Newcomer {
            app: &app,
            settings: &mut settings,
            keys: &mut keys,
            spool: Arc::default(),
            random: &mut || std::array::from_fn(|_| rng.u8(..)),
        };
        let membership =
            is_node.then(|| runtime.block_on(Membership::join(broker.connect(), newcomer))).transpose()?;
        settings.replays &= settings.data != Settings::default().data;

        let config = settings
            .transport(&keys, membership.as_ref().map_or(0, |cluster| cluster.own.lock().reach.route))?;
        let secret = if is_node { std::array::from_fn(|_| rng.u8(..)) } else { [0; 32] };
        let mut trunk =
            Endpoint::server(config, keys.server.clone(), secret).expect("the settings have been checked");
        trunk.set_wall_clock(Time::ZERO, date);
        let count = if settings.roles.contains(&Role::Game) {
            Some(settings.shards).filter(|it| *it > 0).unwrap_or(2)
        } else {
            0
        };
        let branches = Vec::from_iter((1..count).map(|_| trunk.branch()));
        let id = sim.add(Machine(
            [trunk].into_iter().chain(branches).map(|endpoint| (endpoint, Duration::ZERO)).collect(),
        ));
        let now = runtime.block_on(async { tokio::time::Instant::now() });
        let ground = Ground {
            runtime: runtime.handle().clone(),
            origin: now - (sim.now() - Time::ZERO),
            seed: seed.to_le_bytes().into(),
            membership,
            addresses: Vec::from_iter(is_node.then(|| id.name())),
            tls: None,
            simulated_date: Some(date.into()),
        };
        let hub = Hub::start(app, settings, keys, count, ground);
        hub.start_modules()?;
        let (shards, routes) = (
            (0..count).map(|number| (Shard::new(&hub, number), Time::ZERO)).collect(),
            [false, true].map(|it| hub.routes(it)),
        );
        let node = Self {
            id,
            hub,
            routes,
            shards,
            frozen_until: Time::ZERO,
            stalled_until: Time::ZERO,
            stages: Arc::default(),
            runtime,
        };
        let (hub, stop) =
            (node.hub.clone(), node.stop(Duration::from_secs(node.hub.settings().drain_seconds.into())));
        node.hub.spawn(async move {
            hub.enter_cluster().await;
            hub.dismissal().await;
            if !hub.is_draining() || hub.is_expelled() {
                stop.await;
            }
        });
        Ok(node)
    }

    /// A server that is alone keeps its sessions, so that a test can go on asking it.
    pub(super) fn stop(&self, patience: Duration) -> impl Future<Output = ()> + use<> {
        let (hub, stages) = (self.hub.clone(), self.stages.clone());
        async move {
            hub.drain(patience).await;
            hub.close_rooms().await;
            if hub.membership().is_some() {
                stages[0].store(true, Ordering::SeqCst);
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
            hub.stop_actors().await;
            stages[1].store(hub.membership().is_some(), Ordering::SeqCst);
        }
    }

    pub(super) fn step(&mut self, sim: &mut Sim<Machine>, rng: &mut fastrand::Rng, tick_cost: Duration) {
        let now = sim.now();
        self.stalled_until =
            if self.stages[1].load(Ordering::SeqCst) { Time::NEVER } else { self.stalled_until };
        if now < self.stalled_until {
            return sim.sleep(self.id);
        }
        sim.wake(self.id, true);
        let at = |time: Time| self.hub.0.ground.origin + (time - Time::ZERO);
        let (begin, end) = (at(now), at(now + STEP));
        // After a stall its clock jumps, so that no timer runs at the time that it has missed.
        self.runtime.block_on(async {
            if let Some(gap) =
                begin.checked_duration_since(tokio::time::Instant::now()).filter(|gap| !gap.is_zero())
            {
                tokio::time::advance(gap).await;
            }
        });
        let mut order = Vec::from_iter((0..self.shards.len()).filter(|_| now >= self.frozen_until));
        rng.shuffle(&mut order);
        order.into_iter().for_each(|number| self.serve(&mut sim[self.id].0[number], number, now, tick_cost));
        self.runtime.block_on(async { tokio::time::sleep_until(end).await });
    }

    fn serve(&mut self, part: &mut (Endpoint, Duration), number: usize, now: Time, tick_cost: Duration) {
        let ((shard, busy_until), _entered) = (&mut self.shards[number], self.runtime.enter());
        if *busy_until >= now + STEP {
            return;
        }
        *busy_until = now.max(*busy_until);
        timed(part, |endpoint| {
            let wires = &mut Wires { endpoint, door: None, far_end };
            shard.receive(now, wires);
            self.stages[0].load(Ordering::SeqCst).then(|| shard.shut(wires));
            while let Some(mut stage) =
                (*busy_until < now + STEP).then(|| shard.next_turn(*busy_until, wires.endpoint)).flatten()
            {
                stage.run(*busy_until);
                let took = if stage.has_ticked { tick_cost } else { Duration::ZERO };
                shard.end_turn(stage, now, took, wires);
                shard.meter.busy += took;
                *busy_until += took;
            }
            shard.hand_on(now, wires);
            shard.cross(wires.endpoint);
        });
    }
}

impl Drop for TestNode {
    fn drop(&mut self) {
        self.hub.drop_kept();
    }
}
