//! What to draw while the logic waits, or has just been corrected.

use std::time::Duration;

use tickwire_wire::Time;

/// Turns a pose that comes in fits into one that moves smoothly. It is for the eye alone: nothing of it may reach the
/// game's step.
///
/// While no tick comes, the pose goes on at its last velocity for a while. When one does, the jump is eased out.
/// A pose is any `N` numbers; give an angle without wrapping it, or as a direction.
#[derive(Clone, Debug, PartialEq)]
pub struct Smoother<const N: usize> {
    /// The time in which half of a jump is made up. Default 50 ms.
    pub half_life: Duration,
    /// The longest that it predicts. Default 200 ms.
    pub reach: Duration,
    /// A jump further than this is shown at once. Default: none is.
    pub teleport: f32,
    at: Option<Time>,
    pose: [f32; N],
    velocity: [f32; N],
    /// From that pose to what was drawn when it came.
    offset: [f32; N],
}

impl<const N: usize> Default for Smoother<N> {
    fn default() -> Self {
        let (half_life, reach) = (Duration::from_millis(50), Duration::from_millis(200));
        Self {
            half_life,
            reach,
            teleport: f32::INFINITY,
            at: None,
            pose: [0.0; N],
            velocity: [0.0; N],
            offset: [0.0; N],
        }
    }
}

impl<const N: usize> Smoother<N> {
    /// Gives it the pose after the latest tick, and how much that changes in a second. Call it when a tick has run.
    pub fn set(&mut self, now: Time, pose: [f32; N], velocity: [f32; N]) {
        let drawn = self.get(now);
        let offset: [f32; N] = std::array::from_fn(|part| drawn[part] - pose[part]);
        let is_near =
            self.at.is_some() && offset.iter().map(|part| part * part).sum::<f32>().sqrt() <= self.teleport;
        (self.at, self.pose, self.velocity, self.offset) =
            (Some(now), pose, velocity, if is_near { offset } else { [0.0; N] });
    }

    /// The pose to draw.
    pub fn get(&self, now: Time) -> [f32; N] {
        let age = now - self.at.unwrap_or(now);
        let left = (-age.as_secs_f32() / self.half_life.as_secs_f32().max(1e-9)).exp2();
        let ahead = age.min(self.reach).as_secs_f32();
        std::array::from_fn(|part| self.pose[part] + self.velocity[part] * ahead + self.offset[part] * left)
    }
}
