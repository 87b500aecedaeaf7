//! What a soldier is made of. Units are metres, seconds and radians, and y is up.

use std::f32::consts::FRAC_PI_2;

use glam::{Quat, Vec3};
use tickwire::sync::Seat;
use tickwire::wire::Wire;
use tickwire::world::Agent;
use tickwire::world::solid::Walker;

use crate::LEVEL;

const TICK: f32 = 1.0 / crate::HERTZ as f32;
const SPEED: f32 = 6.0;
/// The most that a soldier's speed changes in a tick.
const GRIP: f32 = 40.0 * TICK;
const JUMP_SPEED: f32 = 5.0;
const GRAVITY: f32 = 15.0;
const RELOAD_TICKS: u8 = 24;
/// A soldier who is beaten can fire for so many ticks more, since their player does not know yet, and starts again after so many.
const LAST_STAND_TICKS: u16 = 32;
const RESPAWN_TICKS: u16 = 256;

/// Where a soldier looks.
#[derive(Wire, Clone, Copy, Debug, Default, PartialEq)]
pub struct Look {
    /// Round the y axis, from -z.
    #[wire(angle, steps = 8192)]
    pub yaw: f32,
    /// Up from level.
    #[wire(range = -FRAC_PI_2..=FRAC_PI_2, precision = 0.001, clamp)]
    pub pitch: f32,
}

impl Look {
    pub(crate) fn direction(self) -> Vec3 {
        Quat::from_rotation_y(self.yaw) * Quat::from_rotation_x(self.pitch) * Vec3::NEG_Z
    }
}

/// What a player holds.
#[derive(Wire, Clone, Copy, Debug, Default, PartialEq)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Controls {
    /// To the right, and forward.
    #[wire(range = -1..=1)]
    pub keys: [i8; 2],
    pub look: Look,
    pub jumps: bool,
    pub fires: bool,
}

/// All that moves a soldier. Its owner is sent this to the last bit, and is corrected only when it is off by more than floats explain.
#[derive(Wire, Clone, Copy, Debug, PartialEq)]
pub struct Motion {
    /// Of its feet.
    #[wire(tolerance = 0.005)]
    pub position: Vec3,
    #[wire(tolerance = 0.05)]
    velocity: Vec3,
    is_grounded: bool,
    #[wire(range = 0..=RELOAD_TICKS)]
    reload: u8,
    #[wire(range = 0..=RESPAWN_TICKS)]
    fallen: u16,
}

impl Motion {
    pub(crate) const fn at(position: Vec3) -> Self {
        Self { position, velocity: Vec3::ZERO, is_grounded: false, reload: 0, fallen: 0 }
    }

    pub(crate) fn at_spawn(seat: Seat) -> Self {
        let seat = f32::from(seat.0);
        Self::at(Quat::from_rotation_y(seat * 2.4) * Vec3::X * 4.0 * (seat + 4.0).sqrt() + Vec3::Y * 0.02)
    }

    pub(crate) fn eye(&self) -> Vec3 {
        self.position + Vec3::Y * 1.65
    }

    pub(crate) fn run(&mut self, controls: &Controls) {
        let is_up = self.fallen < LAST_STAND_TICKS;
        let [right, forward] = controls.keys.map(|key| if is_up { f32::from(key) } else { 0.0 });
        if self.is_grounded {
            let wish = Quat::from_rotation_y(controls.look.yaw)
                * Vec3::new(right, 0.0, -forward).normalize_or_zero();
            self.velocity = self.velocity.with_y(0.0).move_towards(wish * SPEED, GRIP);
            self.velocity.y = if controls.jumps && is_up { JUMP_SPEED } else { 0.0 };
        }
        let mut walker = Walker::at(self.position.into());
        (walker.velocity, walker.is_grounded) = (self.velocity.into(), self.is_grounded);
        LEVEL.walk(&Agent::PERSON, &mut walker, GRAVITY, TICK);
        (self.position, self.velocity, self.is_grounded) =
            (walker.feet.into(), walker.velocity.into(), walker.is_grounded);
    }

    /// Says whether a shot is fired.
    pub(crate) fn pull_trigger(&mut self, controls: &Controls) -> bool {
        let fires = controls.fires && self.reload <= 1 && self.fallen < LAST_STAND_TICKS;
        self.reload = if fires { RELOAD_TICKS } else { self.reload.saturating_sub(1) };
        fires
    }
}

/// How a soldier is.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vitals {
    /// From 100 down.
    #[wire(range = 0..=127)]
    pub health: u8,
    /// What it is using: a bit each for its weapon and its jump.
    #[wire(range = 0..=15)]
    pub ability: u8,
    /// Standing, running in one of eight directions, in the air, or fallen.
    #[wire(range = 0..=31)]
    pub animation: u8,
}

impl Vitals {
    pub(crate) const FRESH: Self = Self { health: 100, ability: 0, animation: 0 };
    pub(crate) const FALLEN: u8 = 10;

    /// Follows a tick's motion, and starts a soldier again who has lain long enough.
    pub(crate) fn follow(&mut self, seat: Seat, motion: &mut Motion) {
        motion.fallen = if self.health == 0 { motion.fallen + 1 } else { 0 };
        if motion.fallen >= RESPAWN_TICKS {
            (*self, *motion) = (Self::FRESH, Motion::at_spawn(seat));
        }
        let Vec3 { x, z, .. } = motion.velocity;
        self.ability = u8::from(motion.reload > 0) | u8::from(!motion.is_grounded) << 1;
        self.animation = match () {
            () if motion.fallen >= LAST_STAND_TICKS => Self::FALLEN,
            () if !motion.is_grounded => 9,
            () if x.hypot(z) < 0.5 => 0,
            () => 1 + (z.atan2(x) / FRAC_PI_2 * 2.0 + 8.5) as u8 % 8,
        };
    }
}

/// A hitbox.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Part {
    Head,
    Chest,
    Legs,
}

impl Part {
    pub(crate) const fn damage(self) -> u8 {
        [30, 12, 8][self as usize]
    }
}
