use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use fastrand::Rng;
use tickwire_wire::{Node, Path, Time, Transmit};

use crate::{LinkSpec, Pipe, PipeStats};

/// A node in a [`Sim`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u32);

impl NodeId {
    /// The path by which other nodes reach this one.
    pub fn path(self) -> Path {
        let mut id = [0; Path::ID_LEN];
        id[..4].copy_from_slice(&self.0.to_le_bytes());
        Path::new(id)
    }

    fn from_path(Path { id, .. }: Path) -> Self {
        Self(u32::from_le_bytes([id[0], id[1], id[2], id[3]]))
    }
}

/// Nodes joined by modelled links, on a clock that jumps from one event to the next.
///
/// Index it by a [`NodeId`] to reach a node. A datagram to a node with no link is lost.
#[derive(Debug)]
pub struct Sim<N> {
    now: Time,
    rng: Rng,
    nodes: Vec<N>,
    pipes: BTreeMap<(NodeId, NodeId), Pipe>,
}

impl<N: Node> Sim<N> {
    /// An empty network at time zero.
    pub fn new(seed: u64) -> Self {
        Self { now: Time::ZERO, rng: Rng::with_seed(seed), nodes: Vec::new(), pipes: BTreeMap::new() }
    }

    /// The virtual time.
    pub fn now(&self) -> Time {
        self.now
    }

    /// Adds a node, with no links yet.
    pub fn add(&mut self, node: N) -> NodeId {
        self.nodes.push(node);
        NodeId(self.nodes.len() as u32 - 1)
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

    /// What was sent from one node to another.
    pub fn stats(&self, from: NodeId, to: NodeId) -> PipeStats {
        self.pipes.get(&(from, to)).map(Pipe::stats).unwrap_or_default()
    }

    /// Sends what the nodes have ready, moves the clock to the next arrival or deadline but not past
    /// `limit`, and hands over what arrives then. Returns `false` once nothing is left before `limit`.
    pub fn step(&mut self, limit: Time) -> bool {
        self.transmit();
        let arrivals = self.pipes.values().map(Pipe::next_arrival);
        let next = arrivals.chain(self.nodes.iter().map(N::poll_deadline)).min().unwrap_or(Time::NEVER);
        // A last step at the limit lets the caller see what sending has just caused.
        let more = next <= limit && next != Time::NEVER || self.now < limit;
        self.now = self.now.max(next.min(limit));
        for (&(from, to), pipe) in &mut self.pipes {
            while let Some(arrival) = pipe.poll(self.now) {
                self.nodes[to.0 as usize].handle_datagram(arrival.at, from.path(), &mut arrival.bytes);
            }
        }
        // Timers fire here, so that their events are seen at their own time.
        self.transmit();
        more
    }

    fn transmit(&mut self) {
        let mut buffer = [0; Transmit::MAX_LEN];
        for (node, from) in self.nodes.iter_mut().zip((0..).map(NodeId)) {
            while let Some(Transmit { path, len }) = node.poll_transmit(self.now, &mut buffer) {
                if let Some(pipe) = self.pipes.get_mut(&(from, NodeId::from_path(path))) {
                    pipe.send(self.now, (), &buffer[..len]);
                }
            }
        }
    }
}

impl<N> Index<NodeId> for Sim<N> {
    type Output = N;

    fn index(&self, node: NodeId) -> &N {
        &self.nodes[node.0 as usize]
    }
}

impl<N> IndexMut<NodeId> for Sim<N> {
    fn index_mut(&mut self, node: NodeId) -> &mut N {
        &mut self.nodes[node.0 as usize]
    }
}
