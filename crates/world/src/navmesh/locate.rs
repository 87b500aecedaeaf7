//! From a point in space to a place on the mesh.

use tickwire_exact::Fixed;

use super::Navmesh;
use super::lattice::{Flat, Number, Spot, exact};

type Bounds = [[i32; 3]; 2];

/// A tree of boxes over the polygons. A node is followed by its first half, and then by its second.
#[derive(Clone, Debug)]
pub(super) struct Boxes(Vec<(Bounds, u32)>);

fn bounds_of(points: impl Iterator<Item = [i32; 3]>) -> Bounds {
    points.fold([[i32::MAX; 3], [i32::MIN; 3]], |[min, max], point| {
        [[0, 1, 2].map(|axis| min[axis].min(point[axis])), [0, 1, 2].map(|axis| max[axis].max(point[axis]))]
    })
}

impl Boxes {
    pub(super) fn new(polygons: impl Iterator<Item = impl Iterator<Item = Spot>>) -> Self {
        let bounds = polygons.map(|spots| bounds_of(spots.map(|(Flat(x, z), y)| [x, y, z])));
        let mut boxes = Self(Vec::new());
        boxes.split(&mut Vec::from_iter(bounds.zip(0..)));
        boxes
    }

    fn split(&mut self, leaves: &mut [(Bounds, u32)]) {
        let [min, max] = bounds_of(leaves.iter().flat_map(|leaf| leaf.0));
        self.0.push(([min, max], leaves[0].1));
        if leaves.len() > 1 {
            let axis = if max[0] - min[0] > max[2] - min[2] { 0 } else { 2 };
            leaves.sort_unstable_by_key(|([min, max], polygon)| (min[axis] + max[axis], *polygon));
            let (first, second) = leaves.split_at_mut(leaves.len() / 2);
            self.split(first);
            self.split(second);
        }
    }

    /// Offers each polygon that may be within `reach`, the likeliest first. An offer may shorten the reach.
    fn search(
        nodes: &[(Bounds, u32)],
        gap_to: &impl Fn(&Bounds) -> Option<i64>,
        reach: &mut i64,
        offer: &mut impl FnMut(u32, &mut i64),
    ) {
        if let [(_, polygon)] = nodes {
            return offer(*polygon, reach);
        }
        let (first, second) = nodes[1..].split_at(nodes.len().div_ceil(2) / 2 * 2 - 1);
        let [first, second] = [first, second].map(|half| (gap_to(&half[0].0), half));
        for (gap, half) in if first.0 <= second.0 { [first, second] } else { [second, first] } {
            if gap.is_some_and(|gap| gap <= *reach) {
                Self::search(half, gap_to, reach, offer);
            }
        }
    }
}

impl Navmesh {
    /// The nearest point of the mesh, if one is within `reach`. A difference in height counts half, so that a point over a slope
    /// goes straight down.
    pub fn nearest<N: Number>(&self, point: [N; 3], reach: N) -> Option<[N; 3]> {
        let (_, spot) = self.locate(self.lattice.spot(exact(point)?)?, reach.to_fixed()?, true)?;
        Some(self.lattice.point(spot))
    }

    /// The height of the ground straight below or above a point. Of several floors, the nearest.
    pub fn height<N: Number>(&self, point: [N; 3]) -> Option<N> {
        let (_, spot) = self.locate(self.lattice.spot(exact(point)?)?, Fixed::MAX, false)?;
        Some(self.lattice.point(spot)[1])
    }

    pub(super) fn locate(&self, (point, height): Spot, reach: Fixed, may_shift: bool) -> Option<(u32, Spot)> {
        let (mut best, parts) = (None, [point.0, height, point.1]);
        let gap_to = |[min, max]: &Bounds| {
            let [x, y, z] = [0, 1, 2]
                .map(|axis| i64::from((min[axis] - parts[axis]).max(parts[axis] - max[axis]).max(0)));
            (may_shift || x.max(z) == 0).then_some(x.max(z) + y / 2)
        };
        Boxes::search(&self.boxes.0, &gap_to, &mut self.lattice.steps(reach), &mut |polygon, reach| {
            let is_covered = self.covers(polygon, point);
            if is_covered || may_shift {
                let near = if is_covered { point } else { self.onto(polygon, point) };
                let ground = self.height_in(polygon, near);
                let gap = (near - point).length() + i64::from((ground - height).abs()) / 2;
                if gap <= *reach {
                    (*reach, best) = (gap - 1, Some((polygon, (near, ground))));
                }
            }
        });
        best
    }

    /// The point of a polygon that is nearest to one outside it. It is never rounded to the outside, from where corners would be hidden.
    pub(super) fn onto(&self, polygon: u32, point: Flat) -> Flat {
        let feet = self.edges_of(polygon).iter().map(|edge| {
            let way = edge.to - edge.from;
            (edge.from.toward(edge.to, way.dot(point - edge.from), way.dot(way)), edge.from)
        });
        let (foot, vertex) =
            feet.min_by_key(|(foot, _)| (*foot - point).dot(*foot - point)).expect("it has three edges");
        let beside = [0, 1, -1].into_iter().flat_map(|x| [0, 1, -1].map(|z| foot - Flat(x, z)));
        // In a sharp tip there may be no room beside it, so it backs out toward the middle.
        let edges = self.edges_of(polygon);
        let mean = |part: fn(Flat) -> i32| {
            (edges.iter().map(|edge| i64::from(part(edge.from))).sum::<i64>() / edges.len() as i64) as i32
        };
        let inward =
            (0..24).map(|power| foot.toward(Flat(mean(|it| it.0), mean(|it| it.1)), 2 << power, 1 << 24));
        beside.chain(inward).find(|near| self.covers(polygon, *near)).unwrap_or(vertex)
    }

    pub(super) fn height_in(&self, polygon: u32, point: Flat) -> i32 {
        let mut best = ([1, 0, 0], i64::MIN, &self.triangles[self.polygons[polygon as usize].ground.start]);
        for triangle in &self.triangles[self.polygons[polygon as usize].ground.clone()] {
            let [a, b, c] = triangle.map(|(vertex, _)| vertex - point);
            let weights = [b.cross(c), c.cross(a), a.cross(b)];
            let sign = weights.iter().sum::<i64>().signum();
            let weights = weights.map(|weight| weight * sign);
            // Rounding may leave the point in none, and then the one that it is least outside will do.
            let least = weights[0].min(weights[1]).min(weights[2]);
            if sign != 0 && least > best.1 {
                best = (weights.map(|weight| weight.max(0)), least, triangle);
                if least >= 0 {
                    break;
                }
            }
        }
        let (weights, _, triangle) = best;
        let sum: i128 = weights
            .iter()
            .zip(triangle)
            .map(|(weight, (_, height))| i128::from(*weight) * i128::from(*height))
            .sum();
        (sum / i128::from(weights.iter().sum::<i64>())) as i32
    }
}
