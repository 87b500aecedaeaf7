//! A body that goes along walls, up steps and slopes, and falls.

use parry3d::math::Vector;
use tickwire_wire::Wire;

use super::{Hit, Solid};
use crate::Agent;

/// It keeps this share of its radius from every surface, so that rounding never leaves it inside.
const SKIN: f32 = 1.0 / 40.0;
/// A floor and two walls, and one to spare.
const MAX_SLIDES: usize = 4;

/// All the state of someone who walks, so it is what prediction sends and rewinds.
#[derive(Wire, Clone, Copy, Debug, Default, PartialEq)]
#[wire(crate = tickwire_wire)]
#[non_exhaustive]
pub struct Walker {
    /// The lowest point of its capsule.
    pub feet: [f32; 3],
    /// Set x and z to run. To jump, set y above 0 while it is grounded.
    pub velocity: [f32; 3],
    /// Whether it stands on ground that is not too steep.
    pub is_grounded: bool,
}

impl Walker {
    /// One that is at rest, and has yet to find the ground.
    pub const fn at(feet: [f32; 3]) -> Self {
        Self { feet, velocity: [0.0; 3], is_grounded: false }
    }
}

impl Solid {
    /// Moves a walker on by one tick of so many seconds. What it runs into takes away that part of its velocity.
    pub fn walk(&self, agent: &Agent, walker: &mut Walker, gravity: f32, seconds: f32) {
        let (mover, feet, velocity) =
            (Mover { solid: self, agent }, Vector::from(walker.feet), Vector::from(walker.velocity));
        let moved = match walker.is_grounded && velocity.y <= 0.0 {
            true => mover.run(feet, velocity.with_y(0.0), seconds),
            false => mover.slide(feet, velocity - Vector::Y * gravity * seconds, seconds, false),
        };
        *walker = Walker {
            feet: moved.feet.into(),
            velocity: moved.velocity.into(),
            is_grounded: moved.is_grounded,
        };
    }
}

#[derive(Clone, Copy)]
struct Moved {
    feet: Vector,
    velocity: Vector,
    is_grounded: bool,
    met_wall: bool,
}

struct Mover<'a> {
    solid: &'a Solid,
    agent: &'a Agent,
}

impl Mover<'_> {
    /// Goes as far as it can, less its skin.
    fn advance(&self, feet: Vector, way: Vector) -> (Vector, Option<Hit>) {
        let (skin, Some(heading)) = (SKIN * self.agent.radius, way.try_normalize()) else {
            return (feet, None);
        };
        let ahead = way + heading * skin;
        let Some(hit) = self.solid.sweep(self.agent, feet.into(), ahead.into()) else {
            return (feet + way, None);
        };
        let short = skin / (-heading.dot(hit.normal.into())).max(0.1);
        (feet + heading * (ahead.length() * hit.share - short).max(0.0), Some(hit))
    }

    /// Whether it can stand on what it touches, having come from this height.
    fn is_ground(&self, hit: &Hit, from_height: f32) -> bool {
        let (is_gentle, skin) =
            (|hit: &Hit| hit.normal[1] >= self.agent.slope.cos() - 1e-3, SKIN * self.agent.radius);
        // On the edge of a step the normal leans, so the face just beyond the edge decides.
        let beyond =
            Vector::from(hit.point) - Vector::from(hit.normal).with_y(0.0).normalize_or_zero() * skin;
        let face = || self.solid.cast((beyond + Vector::Y * 2.0 * skin).into(), [0.0, -4.0 * skin, 0.0]);
        is_gentle(hit)
            || hit.normal[1] > 0.05
                && hit.point[1] - from_height <= self.agent.step
                && face().as_ref().is_some_and(is_gentle)
    }

    /// Goes along whatever it meets.
    fn slide(&self, feet: Vector, velocity: Vector, seconds: f32, is_running: bool) -> Moved {
        let mut moved = Moved { feet, velocity, is_grounded: false, met_wall: false };
        let (mut way, mut before) = (velocity * seconds, None);
        for _ in 0..MAX_SLIDES {
            let (end, hit) = self.advance(moved.feet, way);
            way -= end - std::mem::replace(&mut moved.feet, end);
            let Some(hit) = hit else { break };
            let mut normal = Vector::from(hit.normal);
            if (is_running || way.y <= 0.0) && self.is_ground(&hit, feet.y) {
                (moved.is_grounded, moved.velocity.y) = (true, 0.0);
                // Its pace over the ground plan stays, and it does not slip.
                way.y = -normal.dot(way.with_y(0.0)) / normal.y;
                way = way.clamp_length_max(2.0 * way.with_y(0.0).length());
            } else {
                // To run at what is too steep neither lifts nor holds anybody.
                if normal.y > 0.0 && way.with_y(0.0).dot(normal) < 0.0 {
                    normal = normal.with_y(0.0).normalize_or_zero();
                }
                // A fall goes on unbraked, or one who kept running at a steep face would only creep down it.
                let brake = if normal.y > 0.0 { normal.with_y(0.0).normalize_or_zero() } else { normal };
                moved.velocity -= brake * moved.velocity.dot(brake).min(0.0);
                moved.met_wall = true;
                way = way.reject_from_normalized(normal);
            }
            if let Some(other) =
                before.replace(normal).filter(|other| way.dot(*other) < 0.0 && other.dot(normal) < 0.99)
            {
                // It is wedged between two, and goes along their crease.
                way = way.project_onto_normalized(other.cross(normal).normalize());
            }
            way += normal * (way.length() * 0.01).min(SKIN * self.agent.radius);
        }
        // One who is held up between steep faces must be able to jump out.
        let fall = -velocity.y * seconds;
        if moved.met_wall && fall > SKIN * self.agent.radius && (feet.y - moved.feet.y).abs() < 0.1 * fall {
            (moved.is_grounded, moved.velocity.y) = (true, 0.0);
        }
        moved
    }

    /// Keeps to the ground, and tries a step up where a wall is in the way.
    fn run(&self, feet: Vector, velocity: Vector, seconds: f32) -> Moved {
        let land = |moved: Moved, drop: f32| {
            let (end, hit) = self.advance(moved.feet, Vector::NEG_Y * drop);
            let is_ground = hit.is_some_and(|hit| {
                self.is_ground(&hit, feet.y) && hit.point[1] - feet.y <= self.rise(velocity * seconds)
            });
            is_ground.then_some(Moved {
                feet: end,
                velocity: moved.velocity.with_y(0.0),
                is_grounded: true,
                ..moved
            })
        };
        let level = self.slide(feet, velocity, seconds, true);
        let stepped = level.met_wall.then(|| {
            let (lifted, _) = self.advance(feet, Vector::Y * self.agent.step);
            land(self.slide(lifted, velocity, seconds, true), lifted.y - feet.y + self.agent.step)
        });
        let gain = |moved: &Moved| (moved.feet - level.feet).dot(velocity);
        let drop = self.agent.step.max(velocity.length() * seconds * self.agent.slope.tan())
            + SKIN * self.agent.radius;
        let landed = stepped.flatten().filter(|stepped| gain(stepped) > 0.0).or_else(|| land(level, drop));
        // One who presses on into a corner of steep faces stands there.
        let is_wedged = level.met_wall && level.feet.distance(feet) < 0.1 * velocity.length() * seconds;
        landed.unwrap_or(Moved { is_grounded: is_wedged, ..level })
    }

    /// The highest that the ground under it can be after this way: up a step, or up a slope.
    fn rise(&self, way: Vector) -> f32 {
        self.agent
            .step
            .max(way.length() * self.agent.slope.tan() + self.agent.radius * (1.0 - self.agent.slope.cos()))
    }
}
