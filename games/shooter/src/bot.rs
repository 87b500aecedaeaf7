use std::f32::consts::{PI, TAU};

use glam::Vec3;
use tickwire::authority::Drawn;
use tickwire::sync::Seat;

use crate::{Controls, Soldier};

/// Always on the move, it turns toward the nearest soldier on its screen. Its aim wanders over and past the whole body.
#[derive(Clone, Debug)]
pub struct Bot {
    random: fastrand::Rng,
    controls: Controls,
    /// From the target's feet to where it aims.
    offset: Vec3,
}

impl Bot {
    /// Each seed has its own habits.
    pub fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), controls: Controls::default(), offset: Vec3::Y }
    }

    /// What it holds in this frame, of about 144 a second.
    pub fn play(&mut self, seat: Seat, scene: &[Drawn<Soldier>]) -> Controls {
        let is_own = |drawn: &&Drawn<Soldier>| drawn.id.0 == u32::from(seat.0);
        let Some(own) = scene.iter().find(is_own).and_then(|own| own.entity.motion) else {
            return self.controls;
        };
        if self.random.u8(..60) == 0 {
            let [x, y, z] = [(); 3].map(|()| self.random.f32() - 0.5);
            self.offset = Vec3::new(x, 1.0 + 2.0 * y, z);
            self.controls.keys =
                [[1, 0], [-1, 0], [1, 1], [-1, 1], [0, 1], [1, -1], [-1, -1]][self.random.usize(..7)];
            (self.controls.fires, self.controls.jumps) = (self.random.bool(), self.random.u8(..12) == 0);
        }
        let others = scene.iter().filter(|drawn| !is_own(drawn) && drawn.entity.vitals.health > 0);
        let ways = others.map(|drawn| drawn.entity.position + self.offset - own.eye());
        let way =
            ways.min_by(|a, b| a.length_squared().total_cmp(&b.length_squared())).unwrap_or(-own.position);
        let look = &mut self.controls.look;
        look.yaw += (((-way.x).atan2(-way.z) - look.yaw + PI).rem_euclid(TAU) - PI) * 0.15;
        look.pitch += (way.y.atan2(way.x.hypot(way.z)) - look.pitch) * 0.15;
        self.controls
    }
}
