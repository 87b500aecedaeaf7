//! Paths and rays between two points.

use tickwire_exact::{Fixed, Vec3};

use super::Navmesh;
use super::lattice::{Flat, Number, Spot, exact};
use super::mesh::NONE;
use super::search::{MAX_NODES, Search};

/// Why there is no path or ray. A point is given as floats, whatever it came as.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each has its message")]
pub enum PathError {
    #[error("the start {0:.3?} is not on the mesh, nor within reach of it")]
    Start([f64; 3]),
    #[error("the goal {0:.3?} is not on the mesh, nor within reach of it")]
    Goal([f64; 3]),
    #[error("the goal cannot be reached from the start")]
    Unreachable,
    #[error("the search was given up after {MAX_NODES} nodes")]
    TooLong,
}

/// Where a walk in a straight line meets the edge of the mesh.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hit<N> {
    /// How much of its way it had gone, from 0 to 1.
    pub share: N,
    /// On the ground.
    pub point: [N; 3],
    /// The level direction away from that edge.
    pub normal: [N; 3],
}

/// The workspace of searches. Keep one for each thread, outside the game's state: no answer depends on what it did before.
#[derive(Debug)]
pub struct Finder {
    /// How far a start or a goal may be from the mesh, as [`Navmesh::nearest`] counts it. Default: 1.
    pub reach: Fixed,
    search: Search,
    starts: Vec<u32>,
    /// The polygons of the last flood, and whether each of the mesh's is one.
    flooded: Vec<u32>,
    is_flooded: Vec<bool>,
}

impl Default for Finder {
    fn default() -> Self {
        Self {
            reach: Fixed::ONE,
            search: Search::default(),
            starts: Vec::new(),
            flooded: Vec::new(),
            is_flooded: Vec::new(),
        }
    }
}

fn shown<N: Number>(point: [N; 3]) -> [f64; 3] {
    point.map(|part| part.to_fixed().map_or(f64::NAN, Fixed::to_f64))
}

impl Finder {
    /// The start, each corner and the goal of the path that is shortest as seen from above. Between two of them the ground may rise
    /// and fall, and [`Navmesh::height`] follows it.
    pub fn find<'a, N: Number>(
        &'a mut self,
        mesh: &'a Navmesh,
        from: [N; 3],
        to: [N; 3],
    ) -> Result<impl ExactSizeIterator<Item = [N; 3]> + use<'a, N>, PathError> {
        let (first, start) = self.place(mesh, from).ok_or_else(|| PathError::Start(shown(from)))?;
        let (last, goal) = self.place(mesh, to).ok_or_else(|| PathError::Goal(shown(to)))?;
        if mesh.polygons[first as usize].island != mesh.polygons[last as usize].island {
            return Err(PathError::Unreachable);
        }
        // A point on an edge or a vertex is in several polygons.
        self.flood(mesh, first, start.0, start.0);
        self.starts.clone_from(&self.flooded);
        self.flood(mesh, last, goal.0, goal.0);
        let spots = self.search.run(mesh, (start, &self.starts), (goal, &self.is_flooded))?;
        Ok(spots.iter().map(|spot| mesh.lattice.point(*spot)))
    }

    /// Walks over the mesh straight toward a point, whose height does not matter. It gives `None` if it gets there.
    pub fn cast<N: Number>(
        &mut self,
        mesh: &Navmesh,
        from: [N; 3],
        to: [N; 3],
    ) -> Result<Option<Hit<N>>, PathError> {
        let (first, (start, _)) = self.place(mesh, from).ok_or_else(|| PathError::Start(shown(from)))?;
        let (end, _) =
            exact(to).and_then(|to| mesh.lattice.spot(to)).ok_or_else(|| PathError::Goal(shown(to)))?;
        self.flood(mesh, first, start, end);
        if self.flooded.iter().any(|polygon| mesh.covers(*polygon, end)) {
            return Ok(None);
        }
        // It may have grazed corners on its way, so the wall that stops it is the furthest.
        let edges = self
            .flooded
            .iter()
            .flat_map(|polygon| mesh.edges_of(*polygon).iter().map(move |edge| (*polygon, edge)));
        let exits = edges.filter(|(_, edge)| Flat::meet([edge.from, edge.to], [start, end])).filter_map(
            |(polygon, edge)| {
                let [before, after] =
                    [start, end].map(|point| (edge.to - edge.from).cross(point - edge.from));
                (after < 0).then(|| {
                    ((Fixed::ratio(before, before - after), edge.twin == NONE), polygon, edge.normal)
                })
            },
        );
        let ((share, _), polygon, normal) = exits.max().unwrap_or(((Fixed::ZERO, true), first, start - end));
        let point = start.toward(end, share.to_bits(), Fixed::ONE.to_bits());
        let point = if mesh.covers(polygon, point) { point } else { mesh.onto(polygon, point) };
        let normal = Vec3::new(normal.0.into(), Fixed::ZERO, normal.1.into()).normalized();
        Ok(Some(Hit {
            share: N::from_fixed(share),
            point: mesh.lattice.point((point, mesh.height_in(polygon, point))),
            normal: <[Fixed; 3]>::from(normal).map(N::from_fixed),
        }))
    }

    fn place<N: Number>(&self, mesh: &Navmesh, point: [N; 3]) -> Option<(u32, Spot)> {
        mesh.locate(mesh.lattice.spot(exact(point)?)?, self.reach, true)
    }

    /// Finds the polygons that a segment touches, going from one to the next.
    fn flood(&mut self, mesh: &Navmesh, first: u32, from: Flat, to: Flat) {
        self.flooded.drain(..).for_each(|polygon| self.is_flooded[polygon as usize] = false);
        self.is_flooded.resize(self.is_flooded.len().max(mesh.polygons.len()), false);
        self.flooded.push(first);
        self.is_flooded[first as usize] = true;
        let mut next = 0;
        while let Some(&polygon) = self.flooded.get(next) {
            for edge in mesh
                .edges_of(polygon)
                .iter()
                .filter(|edge| edge.twin != NONE && Flat::meet([edge.from, edge.to], [from, to]))
            {
                if !std::mem::replace(&mut self.is_flooded[edge.beyond as usize], true) {
                    self.flooded.push(edge.beyond);
                }
            }
            next += 1;
        }
    }
}
