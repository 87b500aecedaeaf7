//! Rays and capsules against the triangles.

use parry3d::math::{Pose, Vector};
use parry3d::query::{Ray, RayCast, ShapeCastOptions, cast_shapes};
use parry3d::shape::{Capsule, TriMesh};

use crate::{Agent, Level};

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
        let half = (agent.height / 2.0 - agent.radius).max(0.0);
        let (middle, way) = (Vector::from(feet) + Vector::Y * (half + agent.radius), Vector::from(way));
        if !(middle + way).is_finite() || way == Vector::ZERO {
            return None;
        }
        let options = ShapeCastOptions {
            max_time_of_impact: 1.0,
            stop_at_penetration: false,
            ..ShapeCastOptions::default()
        };
        let (capsule, pose) = (Capsule::new_y(half, agent.radius), Pose::from_translation(middle));
        let hit = cast_shapes(&Pose::IDENTITY, Vector::ZERO, &self.0, &pose, way, &capsule, options)
            .expect("parry has this pair")?;
        Some(Hit { share: hit.time_of_impact, point: hit.witness1.into(), normal: hit.normal1.into() })
    }
}
