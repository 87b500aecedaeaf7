use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use fastrand::Rng;
use tickwire_wire::{Node, Path, Time, Transmit};

use crate::{Arrival, LinkSpec, Pipe, PipeStats};

/// A node in a [`Sim`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u32);

impl NodeId {
    /// The path by which other nodes reach this one, until it [moves](Sim::change_address).
    pub fn path(self) -> Path {
        Address { node: self, moves: 0 }.path()
    }

    /// The name under which other nodes look this one up. Commas join several.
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
    fn path(self) -> Path {
        let mut id = [0; Path::ID_LEN];
        id[..4].copy_from_slice(&self.node.0.to_le_bytes());
        id[4..8].copy_from_slice(&self.moves.to_le_bytes());
        let mut path = Path::new(id);
        path.origin = self.node.0;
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
    /// Each datagram is tagged with where it is from and where it goes.
    pipes: BTreeMap<(NodeId, NodeId), Pipe<[Address; 2]>>,
}

impl<N: Node> Sim<N> {
    /// An empty network at time zero.
    pub fn new(seed: u64) -> Self {
        Self { now: Time::ZERO, rng: Rng::with_seed(seed), machines: Vec::new(), pipes: BTreeMap::new() }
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
        for (ends, direction) in [((client, server), &spec.up), ((server, client), &spec.down)] {
            self.pipes
                .entry(ends)
                .and_modify(|pipe| pipe.set_spec(direction.clone()))
                .or_insert_with(|| Pipe::new(direction.clone(), self.rng.u64(..)));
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

    /// What was sent from one node to another.
    pub fn stats(&self, from: NodeId, to: NodeId) -> PipeStats {
        self.pipes.get(&(from, to)).map(Pipe::stats).unwrap_or_default()
    }

    /// Sends what the nodes have ready, moves the clock to the next arrival or deadline but not past
    /// `limit`, and hands over what arrives then. Returns `false` once nothing is left before `limit`.
    pub fn step(&mut self, limit: Time) -> bool {
        self.transmit();
        let awake = self.machines.iter().filter(|machine| machine.asleep_since.is_none());
        let deadlines = awake.map(|machine| machine.node.poll_deadline().plus_micros(machine.lag_us));
        let next = self.pipes.values().map(Pipe::next_arrival).chain(deadlines).min().unwrap_or(Time::NEVER);
        // A last step at the limit lets the caller see what sending has just caused.
        let more = next <= limit && next != Time::NEVER || self.now < limit;
        self.now = self.now.max(next.min(limit));
        for pipe in self.pipes.values_mut() {
            while let Some(Arrival { at, tag: [from, to], bytes }) = pipe.poll(self.now) {
                let machine = &mut self.machines[to.node.0 as usize];
                if machine.address == *to && machine.asleep_since.is_none() {
                    machine.node.handle_datagram(at.minus_micros(machine.lag_us), from.path(), bytes);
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
                    if let Some(pipe) = self.pipes.get_mut(&(from.node, to.node)) {
                        pipe.send(self.now, [*from, to], &buffer[..sent.len]);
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
        let find = |name: &str| self.machines.get(name.trim().strip_prefix("node")?.parse::<usize>().ok()?);
        names.split(',').filter_map(find).map(|machine| machine.address.path()).collect()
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
