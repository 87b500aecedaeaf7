//! A soldier as it is sent, and how the ECS is told in those terms.

use std::f32::consts::PI;

use glam::Vec3;
use tickwire::authority::{Entities, Listing, Replicated};
use tickwire::sync::Seat;
use tickwire::wire::{EntityId, Wire};

use crate::{Controls, Look, Motion, Part, Shooter, Vitals};

/// The entity. Its id is its seat.
#[derive(Wire, Clone, Copy, Debug, PartialEq)]
pub struct Soldier {
    /// Of its feet, in 13 bits each way. A float that is a hair off may round to the next step.
    #[wire(range = -64..=63.984375, precision = 1.0 / 64.0, tolerance = 1.0 / 64.0)]
    pub position: Vec3,
    /// In 9 bits.
    #[wire(angle, steps = 512)]
    pub yaw: f32,
    /// The same.
    #[wire(range = -PI / 2.0..=PI / 2.0, precision = PI / 510.0, clamp)]
    pub pitch: f32,
    /// In 16.
    pub vitals: Vitals,
    /// One who gets up is somewhere else.
    #[wire(teleports)]
    is_up: bool,
    /// For its own player.
    #[wire(seen_by = owner)]
    pub motion: Option<Motion>,
}

impl Soldier {
    pub(crate) const fn new(motion: &Motion, &Look { yaw, pitch }: &Look, &vitals: &Vitals) -> Self {
        let is_up = vitals.animation != Vitals::FALLEN;
        Self { position: motion.position, yaw, pitch, vitals, is_up, motion: Some(*motion) }
    }

    /// How far along a ray the first of its hitboxes is, and which. The head leans the way that it looks.
    pub fn cast(&self, eye: Vec3, direction: Vec3) -> Option<(f32, Part)> {
        let head = || Vec3::Y * 1.6 + Look { yaw: self.yaw, pitch: self.pitch }.direction() * 0.1;
        let to_chest = self.position + Vec3::Y - eye;
        if !self.is_up || to_chest.reject_from_normalized(direction).length_squared() > 1.0 {
            return None;
        }
        let boxes = [
            (Part::Head, head(), 0.17),
            (Part::Chest, Vec3::Y * 1.1, 0.36),
            (Part::Legs, Vec3::Y * 0.42, 0.4),
        ];
        let hits = boxes.into_iter().filter_map(|(part, centre, radius): (_, _, f32)| {
            let to_centre = self.position + centre - eye;
            let depth = radius.powi(2) - to_centre.reject_from_normalized(direction).length_squared();
            let distance = (depth >= 0.0).then(|| to_centre.dot(direction) - depth.sqrt())?;
            (distance >= 0.0).then_some((distance, part))
        });
        hits.min_by(|first, second| first.0.total_cmp(&second.0))
    }
}

impl Replicated for Shooter {
    type Entity = Soldier;

    fn publish(&self, entities: &mut Entities<Soldier>) {
        for (seat, motion, look, vitals) in &mut self.world.query::<(&Seat, &Motion, &Look, &Vitals)>() {
            entities.add(
                EntityId(seat.0.into()),
                &Soldier::new(motion, look, vitals),
                Listing::default().owned_by(*seat),
            );
        }
    }

    fn adopt(&mut self, id: EntityId, soldier: Option<&Soldier>) {
        let Some(slot) = self.soldiers.get_mut(id.0 as usize) else { return };
        let Some(&Soldier { position, yaw, pitch, vitals, motion, .. }) = soldier else {
            return slot.take().into_iter().for_each(|gone| _ = self.world.despawn(gone));
        };
        let components =
            (Seat(id.0 as u16), motion.unwrap_or(Motion::at(position)), Look { yaw, pitch }, vitals);
        let entity = *slot.get_or_insert_with(|| self.world.spawn(()));
        self.world.insert(entity, components).expect("it has been spawned");
    }

    fn buttons(controls: &Controls) -> u64 {
        u64::from(controls.jumps) | u64::from(controls.fires) << 1
    }
}
