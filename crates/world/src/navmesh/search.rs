//! A* over cones of sight, after Polyanya (Cui, Harabor and Grastien, 2017).
//!
//! A shortest path bends only at corners. From its *root*, the start or the last such corner, a cone goes through polygon after
//! polygon, narrowed by each edge. A corner that it sees and could bend round becomes a root. Each side of a cone points at a
//! vertex, so every test is exact, and only the order of the search rests on rounded lengths.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::lattice::{Flat, Spot};
use super::mesh::{Edge, NONE};
use super::{Navmesh, PathError};

const NODE_BITS: u32 = 22;
pub(super) const MAX_NODES: usize = 1 << NODE_BITS;

/// The start or a corner, and the length of the way there.
#[derive(Clone, Copy, Debug)]
struct Root {
    corner: u32,
    at: Flat,
    cost: i64,
}

/// A cone that is about to cross an edge. With no edge, a root that was reached in the direction `right`.
#[derive(Clone, Copy, Debug)]
struct Node {
    root: Root,
    right: Flat,
    left: Flat,
    edge: u32,
}

#[derive(Debug, Default)]
pub(super) struct Search {
    nodes: Vec<Node>,
    /// An estimate of the whole length, and then the number of a node.
    queue: BinaryHeap<Reverse<u64>>,
    /// For each corner, the least length to it so far and the corner before.
    ways: Vec<(i64, u32)>,
    reached: Vec<u32>,
    path: Vec<Spot>,
}

const UNREACHED: (i64, u32) = (i64::MAX, NONE);

impl Search {
    /// The start comes with the polygons that it is in, and the goal with whether it is in each.
    pub(super) fn run(
        &mut self,
        mesh: &Navmesh,
        start: (Spot, &[u32]),
        goal: (Spot, &[bool]),
    ) -> Result<&[Spot], PathError> {
        self.nodes.clear();
        self.queue.clear();
        self.reached.drain(..).for_each(|corner| self.ways[corner as usize] = UNREACHED);
        self.ways.resize(self.ways.len().max(mesh.corners.len()), UNREACHED);
        let mut run = Run { search: self, mesh, goal: goal.0.0, has_goal: goal.1, best: UNREACHED };
        for polygon in start.1 {
            run.look_round(Root { corner: NONE, at: start.0.0, cost: 0 }, *polygon, |right, left| {
                Some([right, left])
            });
        }
        let mut corner = run.finish()?;
        self.path.clear();
        self.path.push(goal.0);
        loop {
            let spot = mesh.corners.get(corner as usize).map_or(start.0, |corner| corner.spot);
            match &mut self.path[..] {
                [.., after, last] if (after.0 - last.0).cross(spot.0 - last.0) == 0 => *last = spot,
                _ => self.path.push(spot),
            }
            let Some(way) = self.ways.get(corner as usize) else { break };
            corner = way.1;
        }
        self.path.reverse();
        Ok(&self.path)
    }
}

struct Run<'a> {
    search: &'a mut Search,
    mesh: &'a Navmesh,
    goal: Flat,
    has_goal: &'a [bool],
    /// The shortest way to the goal so far.
    best: (i64, u32),
}

impl Run<'_> {
    /// Gives the last corner of the path.
    fn finish(&mut self) -> Result<u32, PathError> {
        while let Some(Reverse(key)) =
            self.search.queue.pop().filter(|key| ((key.0 >> NODE_BITS) as i64) < self.best.0)
        {
            let node = self.search.nodes[key as usize % MAX_NODES];
            if self.search.nodes.len() >= MAX_NODES {
                return Err(PathError::TooLong);
            } else if self
                .search
                .ways
                .get(node.root.corner as usize)
                .is_some_and(|way| way.0 < node.root.cost)
            {
                continue;
            }
            if node.edge == NONE { self.bend(node.root, node.right) } else { self.cross(node) }
        }
        if self.best == UNREACHED { Err(PathError::Unreachable) } else { Ok(self.best.1) }
    }

    fn push(&mut self, node: Node, left_to_go: i64) {
        let total = node.root.cost + left_to_go;
        if total < self.best.0 && self.search.nodes.len() < MAX_NODES {
            let total = (total as u64).min(u64::MAX >> NODE_BITS);
            self.search.queue.push(Reverse(total << NODE_BITS | self.search.nodes.len() as u64));
            self.search.nodes.push(node);
        }
    }

    fn see_goal(&mut self, root: Root) {
        self.best = self.best.min((root.cost + (self.goal - root.at).length(), root.corner));
    }

    #[inline]
    fn see_corner(&mut self, root: Root, edge: &Edge) {
        let Some(corner) = self.mesh.corners.get(edge.corner as usize) else { return };
        let way = edge.from - root.at;
        // A path bends round a corner only if both of its walls are to one side.
        if way != Flat(0, 0) && way.cross(corner.walls[0]).signum() * way.cross(corner.walls[1]).signum() >= 0
        {
            let (cost, known) = (root.cost + way.length(), &mut self.search.ways[edge.corner as usize]);
            if cost < known.0 {
                *known = (cost, root.corner);
                self.search.reached.push(edge.corner);
                let root = Root { corner: edge.corner, at: edge.from, cost };
                self.push(Node { root, right: way, left: way, edge: NONE }, (self.goal - edge.from).length());
            }
        }
    }

    /// Whether a cone should cross an edge: it is no wall, and no dead end.
    #[inline]
    fn leads_on(&self, edge: &Edge) -> bool {
        self.mesh
            .polygons
            .get(edge.beyond as usize)
            .is_some_and(|it| it.doors > 1 || self.has_goal[edge.beyond as usize])
    }

    /// Queues a cone by the length of the shortest way through it to the goal, were there no more walls.
    fn queue(&mut self, node: Node) {
        let (edge, at) = (&self.mesh.edges[node.edge as usize], node.root.at);
        let goal = self.goal.behind(edge.from, edge.normal);
        let side = match () {
            () if node.right.cross(goal - at) < 0 => node.right,
            () if node.left.cross(goal - at) > 0 => node.left,
            () => return self.push(node, (goal - at).length()),
        };
        let through = match [(edge.from - at).cross(side), side.cross(edge.to - at)] {
            [0, _] => edge.from,
            [_, 0] => edge.to,
            [before, after] => edge.from.toward(edge.to, before, before + after),
        };
        self.push(node, (through - at).length() + (goal - through).length());
    }

    /// Looks out of a polygon that the root is in. `narrow` says what is wanted of the cone through each edge.
    fn look_round(&mut self, root: Root, polygon: u32, narrow: impl Fn(Flat, Flat) -> Option<[Flat; 2]>) {
        if self.has_goal[polygon as usize] {
            self.see_goal(root);
        }
        for number in self.mesh.polygons[polygon as usize].edges.clone() {
            let edge = &self.mesh.edges[number];
            let (from, to) = (edge.from - root.at, edge.to - root.at);
            self.see_corner(root, edge);
            if let Some([right, left]) =
                narrow(from, to).filter(|_| from.cross(to) > 0 && self.leads_on(edge))
            {
                self.queue(Node { root, right, left, edge: number as u32 });
            }
        }
    }

    /// Looks into what a corner hid: between straight on and its further wall.
    fn bend(&mut self, root: Root, way: Flat) {
        let corner = &self.mesh.corners[root.corner as usize];
        let [first, last] = corner.walls;
        let turns = way.cross(first).signum() + way.cross(last).signum();
        for polygon in &self.mesh.fans[corner.fan.clone()] {
            self.look_round(root, *polygon, |right, left| {
                let [on_right, on_left] = [way.cross(right), way.cross(left)];
                match turns {
                    0 => Some([right, left]),
                    ..0 => (on_right.min(on_left) < 0 && first.cross(right) >= 0)
                        .then_some([right, if on_left > 0 { way } else { left }]),
                    _ => (on_right.max(on_left) > 0 && left.cross(last) >= 0)
                        .then_some([if on_right < 0 { way } else { right }, left]),
                }
            });
        }
    }

    /// Carries a cone over its edge, to the other edges of the polygon beyond.
    fn cross(&mut self, Node { root, right, left, edge }: Node) {
        let Edge { beyond, twin, .. } = self.mesh.edges[edge as usize];
        let is_seen = |way: Flat| right.cross(way) >= 0 && left.cross(way) <= 0;
        if self.has_goal[beyond as usize] && is_seen(self.goal - root.at) {
            self.see_goal(root);
        }
        let (edges, twin) = (self.mesh.polygons[beyond as usize].edges.clone(), twin as usize);
        for (nth, number) in (twin + 1..edges.end).chain(edges.start..twin).enumerate() {
            let edge = &self.mesh.edges[number];
            let (from, to) = (edge.from - root.at, edge.to - root.at);
            // The first vertex is on the edge that was crossed, so it has been seen.
            if nth > 0 && is_seen(from) {
                self.see_corner(root, edge);
            }
            if right.cross(to) > 0 && left.cross(from) < 0 && from.cross(to) > 0 && self.leads_on(edge) {
                let right = if right.cross(from) > 0 { from } else { right };
                let left = if left.cross(to) < 0 { to } else { left };
                self.queue(Node { root, right, left, edge: number as u32 });
            }
        }
    }
}
