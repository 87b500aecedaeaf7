//! Rays and capsules against the triangles.

use parry3d::bounding_volume::Aabb;
use parry3d::math::{Pose, Vector};
use parry3d::query::details::closest_points_segment_segment_with_locations;
use parry3d::query::{PointQuery, Ray, RayCast};
use parry3d::shape::{Segment, TriMesh, Triangle};

use crate::{Agent, Level};

/// As a share of the radius.
const CLOSE_ENOUGH: f32 = 1e-4;
const MAX_ADVANCES: usize = 16;

/// Where something that moves first touches the level.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hit {
    /// How much of its way it had gone, from 0 to 1.
    pub share: f32,
    /// The point of the level that it touches.
    pub point: [f32; 3],
    /// The direction from there toward it.
    pub normal: [f32; 3],
}

/// A level's triangles, which are solid from both sides. It never changes, so share one between rooms and threads.
#[derive(Clone, Debug)]
pub struct Solid(TriMesh);

impl Solid {
    /// Sorts them into a tree of boxes.
    pub fn new(level: &Level) -> Self {
        let vertices = level.triangles().iter().flatten().copied().map(Vector::from).collect();
        let indices =
            (0..level.triangles().len() as u32).map(|nth| [0, 1, 2].map(|vertex| 3 * nth + vertex)).collect();
        Self(TriMesh::new(vertices, indices).expect("a level has a triangle"))
    }

    /// Where a ray that is as long as `way` first meets it.
    pub fn cast(&self, from: [f32; 3], way: [f32; 3]) -> Option<Hit> {
        let ray = Some(Ray::new(from.into(), way.into())).filter(|ray| (ray.origin + ray.dir).is_finite())?;
        let hit = self.0.cast_local_ray_and_get_normal(&ray, 1.0, false)?;
        Some(Hit {
            share: hit.time_of_impact,
            point: ray.point_at(hit.time_of_impact).into(),
            normal: hit.normal.into(),
        })
    }

    /// Where an upright capsule of an agent's size first touches it. One that overlaps it already hits at once, unless it is on its way out.
    pub fn sweep(&self, agent: &Agent, feet: [f32; 3], way: [f32; 3]) -> Option<Hit> {
        let (feet, way, radius) = (Vector::from(feet), Vector::from(way), agent.radius);
        let axis =
            Segment::new(feet + Vector::Y * radius, feet + Vector::Y * (agent.height - radius).max(radius));
        let ray = Some(Ray::new((axis.a + axis.b) / 2.0, way))
            .filter(|ray| (ray.origin + way).is_finite() && way != Vector::ZERO)?;
        let half = axis.b - ray.origin + Vector::splat(radius);
        let near = self
            .0
            .bvh()
            .leaves(|node| Aabb::new(node.mins() - half, node.maxs() + half).intersects_local_ray(&ray, 1.0));
        let hits = near.filter_map(|nth| first_touch(&self.0.triangle(nth), axis, radius, way));
        hits.min_by(|one, two| one.share.total_cmp(&two.share))
    }
}

/// Parry's own cast iterates on supports, and now and then misses a floor that is much larger than the capsule. This goes by exact distances.
fn first_touch(triangle: &Triangle, axis: Segment, radius: f32, way: Vector) -> Option<Hit> {
    let mut hit = Hit { share: 0.0, point: [0.0; 3], normal: [0.0; 3] };
    // The distance is convex in the share, so to go where its tangent meets 0 is never too far.
    for _ in 0..MAX_ADVANCES {
        let (point, out) =
            nearest(triangle, Segment::new(axis.a + way * hit.share, axis.b + way * hit.share));
        let (gap, normal) = (out.length() - radius, out.normalize_or(-way.normalize()));
        let closing = Some(-way.dot(normal)).filter(|closing| *closing > 0.0)?;
        (hit.point, hit.normal) = (point.into(), normal.into());
        if gap <= radius * CLOSE_ENOUGH {
            break;
        }
        hit.share =
            Some(hit.share + (gap - radius * CLOSE_ENOUGH / 2.0) / closing).filter(|share| *share <= 1.0)?;
    }
    Some(hit)
}

/// The point of a triangle that is nearest to a segment, and the way from there to the segment.
fn nearest(triangle: &Triangle, axis: Segment) -> (Vector, Vector) {
    let ray = Ray::new(axis.a, axis.b - axis.a);
    let pierced =
        triangle.cast_local_ray(&ray, 1.0, false).map(|share| (ray.point_at(share), ray.point_at(share)));
    let ends = [axis.a, axis.b].map(|end| (triangle.project_local_point(end, true).point, end));
    let edges = triangle.edges().map(|edge| {
        let (on_edge, on_axis) = closest_points_segment_segment_with_locations(&Pose::IDENTITY, &edge, &axis);
        (edge.point_at(&on_edge), axis.point_at(&on_axis))
    });
    let ways = ends.into_iter().chain(edges).chain(pierced).map(|(from, to)| (from, to - from));
    ways.min_by(|one, two| one.1.length_squared().total_cmp(&two.1.length_squared())).expect("there are five")
}
