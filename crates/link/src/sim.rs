use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use fastrand::Rng;
use tickwire_wire::{Node, Path, Time, Transmit};

use crate::lane::Lane;
use crate::{Arrival, LinkSpec, PipeStats};

/// A node in a [`Sim`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u32);

impl NodeId {
    /// The path by which other nodes reach this one, until it [moves](Sim::change_address).
    pub fn path(self) -> Path {
        Address { node: self, moves: 0 }.path(false)
    }

    /// The name under which other nodes look this one up. Commas join several, and `tcp://` before one asks for its
    /// [stream](Sim::link_stream).
    pub fn name(self) -> String {
        format!("node{}", self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Address {
    node: NodeId,
    moves: u32,
}

impl Address {
    fn path(self, is_stream: bool) -> Path {
        let mut id = [0; Path::ID_LEN];
        id[..4].copy_from_slice(&self.node.0.to_le_bytes());
        id[4..8].copy_from_slice(&self.moves.to_le_bytes());
        let mut path = Path::new(id);
        (path.origin, path.loses, path.rank) = (self.node.0, !is_stream, 2 * u8::from(is_stream));
        path
    }

    fn of(path: Path) -> Self {
        let (words, _) = path.id.as_chunks();
        Self { node: NodeId(u32::from_le_bytes(words[0])), moves: u32::from_le_bytes(words[1]) }
    }
}

/// A node, with its address and its clock.
#[derive(Debug)]
struct Machine<N> {
    node: N,
    address: Address,
    asleep_since: Option<Time>,
    /// How far its clock is behind the simulator's.
    lag_us: u64,
}

/// Nodes joined by modelled links, on a clock that jumps from one event to the next.
///
/// Index it by a [`NodeId`] to reach a node. A datagram to a node with no link is lost.
#[derive(Debug)]
pub struct Sim<N> {
    now: Time,
    rng: Rng,
    machines: Vec<Machine<N>>,
    /// By their ends and whether they are streams. Each datagram is tagged with where it is from and where it goes.
    lanes: BTreeMap<(NodeId, NodeId, bool), Lane<[Address; 2]>>,
}

impl<N: Node> Sim<N> {
    /// An empty network at time zero.
    pub fn new(seed: u64) -> Self {
        Self { now: Time::ZERO, rng: Rng::with_seed(seed), machines: Vec::new(), lanes: BTreeMap::new() }
    }

    /// The virtual time.
    pub fn now(&self) -> Time {
        self.now
    }

    /// Adds a node, with no links yet.
    pub fn add(&mut self, node: N) -> NodeId {
        let address = Address { node: NodeId(self.machines.len() as u32), moves: 0 };
        self.machines.push(Machine { node, address, asleep_since: None, lag_us: 0 });
        address.node
    }

    /// Joins two nodes, or changes the link between them.
    pub fn link(&mut self, client: NodeId, server: NodeId, spec: &LinkSpec) {
        self.join([client, server], false, spec);
    }

    /// The same for a stream beside that link, as TCP would be. It keeps order, and a loss holds up all for a round trip.
    pub fn link_stream(&mut self, client: NodeId, server: NodeId, spec: &LinkSpec) {
        self.join([client, server], true, spec);
    }

    fn join(&mut self, [client, server]: [NodeId; 2], is_stream: bool, spec: &LinkSpec) {
        for (from, to, direction) in [(client, server, &spec.up), (server, client, &spec.down)] {
            let lane = self.lanes.entry((from, to, is_stream));
            lane.or_insert_with(|| Lane::new(is_stream, self.rng.u64(..))).set_spec(direction);
        }
    }

    /// Gives a node a new address, without telling it. What goes to the old one is lost.
    pub fn change_address(&mut self, node: NodeId) {
        self.machines[node.0 as usize].address.moves += 1;
    }

    /// Stops running a node. What arrives for it is lost.
    pub fn sleep(&mut self, node: NodeId) {
        self.machines[node.0 as usize].asleep_since.get_or_insert(self.now);
    }

    /// Runs it again. Some systems' clocks count a sleep, and others do not.
    pub fn wake(&mut self, node: NodeId, clock_ran: bool) {
        let machine = &mut self.machines[node.0 as usize];
        let stopped_at = machine.asleep_since.take().filter(|_| !clock_ran);
        machine.lag_us += self.now.micros_since(stopped_at.unwrap_or(self.now));
    }

    /// What was sent from one node to another, but for streams.
    pub fn stats(&self, from: NodeId, to: NodeId) -> PipeStats {
        self.lanes.get(&(from, to, false)).map(|lane| lane.pipe.stats()).unwrap_or_default()
    }

    /// Sends what the nodes have ready, moves the clock to the next arrival or deadline but not past
    /// `limit`, and hands over what arrives then. Returns `false` once nothing is left before `limit`.
    pub fn step(&mut self, limit: Time) -> bool {
        self.transmit();
        let awake = self.machines.iter().filter(|machine| machine.asleep_since.is_none());
        let deadlines = awake.map(|machine| machine.node.poll_deadline().plus_micros(machine.lag_us));
        let next = self.lanes.values().map(Lane::deadline).chain(deadlines).min().unwrap_or(Time::NEVER);
        // A last step at the limit lets the caller see what sending has just caused.
        let more = next <= limit && next != Time::NEVER || self.now < limit;
        self.now = self.now.max(next.min(limit));
        for (&(.., is_stream), lane) in &mut self.lanes {
            lane.feed(self.now);
            while let Some(Arrival { at, tag: [from, to], bytes }) = lane.pipe.poll(self.now) {
                let machine = &mut self.machines[to.node.0 as usize];
                if machine.address == *to && machine.asleep_since.is_none() {
                    machine.node.handle_datagram(
                        at.minus_micros(machine.lag_us),
                        from.path(is_stream),
                        bytes,
                    );
                }
            }
        }
        // Timers fire here, so that their events are seen at their own time.
        self.transmit();
        more
    }

    fn transmit(&mut self) {
        let mut buffer = [0; Transmit::MAX_LEN];
        for place in 0..self.machines.len() {
            while self.machines[place].asleep_since.is_none() {
                let Machine { node, address: from, lag_us, .. } = &mut self.machines[place];
                while let Some(sent) = node.poll_transmit(self.now.minus_micros(*lag_us), &mut buffer) {
                    let to = Address::of(sent.path);
                    if let Some(lane) = self.lanes.get_mut(&(from.node, to.node, !sent.path.loses)) {
                        lane.send(self.now, [*from, to], &buffer[..sent.len]);
                    }
                }
                let Some(lookup) = node.poll_lookup() else { break };
                let mut paths = Vec::from_iter(lookup.stale.first().copied());
                paths.extend(self.paths_to(&lookup.address));
                let answer = if paths.is_empty() { Err("no node has that name") } else { Ok(&paths[..]) };
                self.machines[place].node.handle_lookup(&lookup, answer);
            }
        }
    }

    fn paths_to(&self, names: &str) -> Vec<Path> {
        let find = |name: &str| {
            let node = name.strip_prefix("tcp://");
            let machine =
                self.machines.get(node.unwrap_or(name).strip_prefix("node")?.parse::<usize>().ok()?)?;
            Some(machine.address.path(node.is_some()))
        };
        names.split(',').map(str::trim).filter_map(find).collect()
    }
}

impl<N> Index<NodeId> for Sim<N> {
    type Output = N;

    fn index(&self, node: NodeId) -> &N {
        &self.machines[node.0 as usize].node
    }
}

impl<N> IndexMut<NodeId> for Sim<N> {
    fn index_mut(&mut self, node: NodeId) -> &mut N {
        &mut self.machines[node.0 as usize].node
    }
}
