//! The polygons, how they join, and the corners round which a path can bend.

use std::collections::BTreeMap;
use std::ops::Range;

use tickwire_exact::Vec3;
use tickwire_wire::Wire;

use super::lattice::{Flat, Lattice, Number, Spot, exact};
use super::locate::Boxes;

pub(super) const MAX_POLYGONS: usize = 1 << 20;
const MAX_SIDES: usize = 256;
pub(super) const NONE: u32 = u32::MAX;
/// A vertex may lie so many steps of the lattice outside an edge's line, as rounding leaves one that was on it.
const DENT: i64 = 4;

/// Why polygons make no mesh. They are counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each has its message")]
pub enum MeshError {
    #[error("a mesh has 1 to {MAX_POLYGONS} polygons, and this has {0}")]
    Count(usize),
    #[error("polygon {0} must have 3 to {MAX_SIDES} vertices, all finite")]
    Vertices(usize),
    #[error("polygon {0} is degenerate: seen from above it has no area, or two vertices in one place")]
    Degenerate(usize),
    #[error("polygon {0} is not convex")]
    Concave(usize),
}

/// A polygon as it is given and saved.
#[derive(Wire, Clone, Debug, PartialEq)]
#[wire(crate = tickwire_wire)]
pub(super) struct Face {
    #[wire(max_len = MAX_SIDES)]
    pub(super) outline: Vec<Vec3>,
    /// Triangles that follow the ground more closely. With none, the outline is taken for it.
    #[wire(max_len = MAX_SIDES)]
    pub(super) ground: Vec<[Vec3; 3]>,
}

#[derive(Clone, Debug)]
pub(super) struct Polygon {
    pub(super) edges: Range<usize>,
    pub(super) ground: Range<usize>,
    pub(super) island: u32,
    /// How many of its edges lead to another.
    pub(super) doors: u32,
}

/// Its polygon is on its left.
#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    pub(super) from: Flat,
    pub(super) to: Flat,
    pub(super) normal: Flat,
    /// The polygon across it, and that one's edge here.
    pub(super) beyond: u32,
    pub(super) twin: u32,
    /// The one at `from`.
    pub(super) corner: u32,
}

/// A vertex at which the ground spans more than half a turn.
#[derive(Clone, Debug)]
pub(super) struct Corner {
    pub(super) spot: Spot,
    /// The directions of its two walls. The ground goes leftward from the first to the second. Where it winds
    /// round more than once they are 0, and a path may bend either way.
    pub(super) walls: [Flat; 2],
    pub(super) fan: Range<usize>,
}

/// The ground on which an agent's middle can stand. It never changes, so share one between rooms and threads.
#[derive(Clone, Debug)]
pub struct Navmesh {
    pub(super) faces: Vec<Face>,
    pub(super) lattice: Lattice,
    pub(super) polygons: Vec<Polygon>,
    pub(super) edges: Vec<Edge>,
    pub(super) triangles: Vec<[Spot; 3]>,
    pub(super) corners: Vec<Corner>,
    /// The polygons round each corner.
    pub(super) fans: Vec<u32>,
    pub(super) boxes: Boxes,
}

impl Navmesh {
    /// From convex polygons, which may go round either way. Two are joined where they have an edge with both ends in common.
    pub fn new<N: Number>(
        polygons: impl IntoIterator<Item = impl AsRef<[[N; 3]]>>,
    ) -> Result<Self, MeshError> {
        let faces = polygons.into_iter().enumerate().map(|(number, points)| {
            let outline: Option<_> = points.as_ref().iter().copied().map(exact).collect();
            Ok(Face { outline: outline.ok_or(MeshError::Vertices(number))?, ground: Vec::new() })
        });
        Self::of(faces.collect::<Result<_, _>>()?)
    }

    /// The outline of each polygon, for drawing.
    pub fn polygons(&self) -> impl ExactSizeIterator<Item = &[Vec3]> {
        self.faces.iter().map(|face| &face.outline[..])
    }

    pub(super) fn of(faces: Vec<Face>) -> Result<Self, MeshError> {
        if !(1..=MAX_POLYGONS).contains(&faces.len()) {
            return Err(MeshError::Count(faces.len()));
        }
        let points = faces.iter().flat_map(|face| face.outline.iter().chain(face.ground.iter().flatten()));
        let lattice = Lattice::around(points.copied());
        let spot = |point: Vec3| lattice.spot(point).expect("the lattice spans every point");
        let (mut polygons, mut rims, mut triangles) = (Vec::new(), Vec::new(), Vec::new());
        for (number, face) in faces.iter().enumerate() {
            let outline = leftward(number, face.outline.iter().copied().map(spot).collect())?;
            let (first_edge, first_triangle) = (rims.len(), triangles.len());
            rims.extend(sides(&outline).map(|ends| (ends, number as u32)));
            triangles.extend(face.ground.iter().map(|triangle| triangle.map(spot)));
            if face.ground.is_empty() {
                triangles.extend(outline[1..].windows(2).map(|side| [outline[0], side[0], side[1]]));
            }
            let (edges, ground) = (first_edge..rims.len(), first_triangle..triangles.len());
            polygons.push(Polygon { edges, ground, island: NONE, doors: 0 });
        }
        let boxes = Boxes::new(polygons.iter().map(|polygon| {
            let outline = rims[polygon.edges.clone()].iter().map(|([from, _], _)| *from);
            outline.chain(triangles[polygon.ground.clone()].iter().flatten().copied())
        }));
        let mut mesh = Self {
            faces,
            lattice,
            polygons,
            edges: joined(&rims),
            triangles,
            corners: Vec::new(),
            fans: Vec::new(),
            boxes,
        };
        mesh.find_islands();
        (0..rims.len()).for_each(|edge| mesh.find_corner(edge, rims[edge].0[0], rims[edge].1));
        Ok(mesh)
    }

    #[inline]
    pub(super) fn edges_of(&self, polygon: u32) -> &[Edge] {
        &self.edges[self.polygons[polygon as usize].edges.clone()]
    }

    pub(super) fn covers(&self, polygon: u32, point: Flat) -> bool {
        self.edges_of(polygon).iter().all(|edge| (edge.to - edge.from).cross(point - edge.from) >= 0)
    }

    fn find_islands(&mut self) {
        let mut waiting = Vec::new();
        for island in 0..self.polygons.len() as u32 {
            waiting.push(island);
            while let Some(next) = waiting.pop() {
                let (polygon, before) = (&mut self.polygons[next as usize], waiting.len());
                if polygon.island == NONE {
                    waiting.extend(
                        self.edges[polygon.edges.clone()]
                            .iter()
                            .map(|edge| edge.beyond)
                            .filter(|it| *it != NONE),
                    );
                    (polygon.island, polygon.doors) = (island, (waiting.len() - before) as u32);
                }
            }
        }
    }

    /// If this edge is a wall, goes round its start to the other wall there.
    fn find_corner(&mut self, wall: usize, spot: Spot, mut polygon: u32) {
        if self.edges[wall].twin != NONE {
            return;
        }
        let first = self.edges[wall].to - spot.0;
        let (mut edge, mut around, mut is_wide, mut is_spiral) = (wall, Vec::new(), false, false);
        let last = loop {
            around.push((edge, polygon));
            let edges = &self.polygons[polygon as usize].edges;
            let before = self.edges[if edge == edges.start { edges.end } else { edge } - 1];
            let way = before.from - spot.0;
            is_spiral |= is_wide && first.cross(way) > 0;
            is_wide |= first.cross(way) < 0 || first.cross(way) == 0 && first.dot(way) > 0;
            if before.twin == NONE {
                break way;
            }
            (edge, polygon) = (before.twin as usize, before.beyond);
        };
        if is_wide {
            around.iter().for_each(|(edge, _)| self.edges[*edge].corner = self.corners.len() as u32);
            self.corners.push(Corner {
                spot,
                walls: if is_spiral { Default::default() } else { [first, last] },
                fan: self.fans.len()..self.fans.len() + around.len(),
            });
            self.fans.extend(around.iter().map(|(_, polygon)| polygon));
        }
    }
}

fn sides(outline: &[Spot]) -> impl Iterator<Item = [Spot; 2]> + Clone {
    outline.iter().zip(outline.iter().cycle().skip(1)).map(|(from, to)| [*from, *to])
}

/// Checks an outline, and has it go round to the left.
fn leftward(number: usize, mut outline: Vec<Spot>) -> Result<Vec<Spot>, MeshError> {
    if !(3..=MAX_SIDES).contains(&outline.len()) {
        return Err(MeshError::Vertices(number));
    }
    let area: i128 = sides(&outline).map(|[from, to]| i128::from(from.0.cross(to.0))).sum();
    let repeats = |(place, spot): (usize, &Spot)| outline[..place].iter().any(|earlier| earlier.0 == spot.0);
    if area == 0 || outline.iter().enumerate().any(repeats) {
        return Err(MeshError::Degenerate(number));
    } else if area < 0 {
        outline.reverse();
    }
    let is_convex = sides(&outline).all(|[(from, _), (to, _)]| {
        let (way, start) = (to - from, from);
        let slack = DENT * way.length();
        // The further along the line, the more that the rounding of this edge tilts it.
        outline
            .iter()
            .all(|(point, _)| way.cross(*point - start) >= -slack - DENT * (*point - start).length())
    });
    if is_convex { Ok(outline) } else { Err(MeshError::Concave(number)) }
}

/// Each edge, paired with the one that has the same ends the other way round.
fn joined(rims: &[([Spot; 2], u32)]) -> Vec<Edge> {
    let (mut edges, mut single) = (Vec::<Edge>::new(), BTreeMap::new());
    for (number, &([from, to], polygon)) in rims.iter().enumerate() {
        let (mut beyond, mut twin) = (NONE, NONE);
        if let Some(other) = single.remove(&[to, from]) {
            let (edge, (_, owner)): (&mut Edge, ([Spot; 2], u32)) = (&mut edges[other], rims[other]);
            (edge.beyond, edge.twin, beyond, twin) = (polygon, number as u32, owner, other as u32);
        } else {
            single.insert([from, to], number);
        }
        edges.push(Edge {
            from: from.0,
            to: to.0,
            normal: (to.0 - from.0).normal(),
            beyond,
            twin,
            corner: NONE,
        });
    }
    edges
}
