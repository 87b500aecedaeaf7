//! One body, and what follows from its shape.

use tickwire_exact::{Fixed, Vec2};
use tickwire_wire::Wire;

use super::PhysicsError;
use crate::collision::Convex;

pub(super) const MAX_SPEED: i32 = 1000;
pub(super) const MAX_SPIN: i32 = 200;

/// What moves a body.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
pub enum Kind {
    /// Nothing.
    Static,
    /// Its velocity alone. It pushes dynamic bodies, and nothing pushes it.
    Kinematic,
    /// Gravity and contacts.
    Dynamic,
}

/// A shape with a mass. Make one, set its fields, and [insert](super::Physics::insert) it.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq)]
#[wire(crate = tickwire_wire)]
pub struct Body {
    /// What moves it.
    pub kind: Kind,
    /// Of its centre of mass.
    pub place: Vec2,
    /// How far it has turned since it was made.
    pub angle: Fixed,
    /// It is kept to 1,000 on each axis.
    pub velocity: Vec2,
    /// Its angular velocity, which is kept to 200.
    pub spin: Fixed,
    /// Default: its area.
    pub mass: Fixed,
    /// A contact takes the geometric mean of both bodies'. Default: 0.6.
    pub friction: Fixed,
    /// The share of its speed with which it bounces. A contact takes the greater. Default: 0.
    pub restitution: Fixed,
    /// The rate at which its velocity and spin die away, per second. Default: 0.
    pub damping: Fixed,
    /// Default: 1.
    pub gravity_scale: Fixed,
    /// The layers that it is on, as bits. Default: the first.
    pub layers: u32,
    /// Two bodies meet if each is on a layer of the other's mask. Default: all.
    pub mask: u32,
    /// Whether contacts can turn it. Default: true.
    pub turns: bool,
    /// Default: true.
    pub may_sleep: bool,
    /// It pushes nothing, and tells of the moving bodies that overlap it.
    pub is_sensor: bool,
    /// However fast, it does not pass through dynamic bodies either, unless they too are bullets.
    pub is_bullet: bool,
    /// About its centre of mass.
    shape: Convex,
    /// Its mass over its moment of inertia.
    pub(super) agility: Fixed,
    /// From its centre to the nearest and the furthest of its outline.
    pub(super) girth: Fixed,
    pub(super) reach: Fixed,
}

impl Body {
    /// One at rest, where its shape is.
    pub fn new(kind: Kind, shape: impl Into<Convex>) -> Self {
        let shape = shape.into();
        let (mass, place, agility) = weigh(&shape);
        let shape = shape.moved(-place);
        Self {
            kind,
            place,
            angle: Fixed::ZERO,
            velocity: Vec2::ZERO,
            spin: Fixed::ZERO,
            mass,
            friction: Fixed::ratio(3, 5),
            restitution: Fixed::ZERO,
            damping: Fixed::ZERO,
            gravity_scale: Fixed::ONE,
            layers: 1,
            mask: u32::MAX,
            turns: true,
            may_sleep: true,
            is_sensor: false,
            is_bullet: false,
            shape,
            agility,
            girth: -shape.gap(&Vec2::ZERO.into()).distance,
            reach: shape.points().iter().map(|point| point.length()).max().unwrap_or_default()
                + shape.radius(),
        }
    }

    /// Its shape, where it is now.
    pub fn outline(&self) -> Convex {
        if self.shape.points() == [Vec2::ZERO] {
            self.shape.moved(self.place)
        } else {
            self.shape.placed(self.angle, self.place)
        }
    }

    /// Strikes it at a point of the world. For a steady force, strike it in each tick with the force times the tick's length.
    pub fn strike(&mut self, impulse: Vec2, at: Vec2) {
        let change = impulse / self.mass;
        self.velocity += change;
        if self.turns {
            self.spin += (at - self.place).perp_dot(change) * self.agility;
        }
    }

    pub(super) fn is_dynamic(&self) -> bool {
        self.kind == Kind::Dynamic
    }

    pub(super) fn meets(&self, other: &Self) -> bool {
        let kinds_meet = match (self.is_sensor, other.is_sensor) {
            (false, false) => self.is_dynamic() || other.is_dynamic(),
            (true, false) => other.kind != Kind::Static,
            (false, true) => self.kind != Kind::Static,
            (true, true) => false,
        };
        kinds_meet && self.layers & other.mask != 0 && other.layers & self.mask != 0
    }

    /// Holds it to the ranges in which the solver's numbers are right.
    pub(super) fn check(&self) -> Result<(), PhysicsError> {
        let (moves, is_dynamic) = (self.kind != Kind::Static, self.is_dynamic());
        let limits = [
            ("friction", true, self.friction, [0.0, 100.0]),
            ("restitution", true, self.restitution, [0.0, 1.0]),
            ("damping", true, self.damping, [0.0, 1000.0]),
            ("gravity scale", true, self.gravity_scale, [-100.0, 100.0]),
            ("mass", is_dynamic, self.mass, [1e-5, 1e7]),
            ("reach from the centre", moves, self.reach, [0.0, 200.0]),
            ("least reach from the centre", is_dynamic, self.girth, [0.002, 200.0]),
        ];
        limits
            .into_iter()
            .filter(|limit| limit.1)
            .try_for_each(|(what, _, value, range)| PhysicsError::unless_within(what, value, range))
    }
}

/// The area, the centre, and the area over the polar moment. A round outline is taken as a polygon of many sides.
fn weigh(shape: &Convex) -> (Fixed, Vec2, Fixed) {
    const SIDES: usize = 64;
    let bounds = shape.bounds();
    // It is scaled to about 1, or the fourth powers of a small one would be lost.
    let (middle, scale) = ((bounds.min + bounds.max) / 2, (bounds.max - bounds.min).length());
    let count = if shape.radius() > Fixed::ZERO { SIDES } else { shape.points().len() };
    let vertex = |nth: usize| {
        let point = if shape.radius() > Fixed::ZERO {
            let out = Vec2::from_angle(Fixed::TAU * nth as i32 / SIDES as i32 + Fixed::PI / SIDES as i32);
            shape.points().iter().copied().max_by_key(|point| (*point - middle).dot(out)).unwrap_or_default()
                + out * shape.radius()
        } else {
            shape.points()[nth]
        };
        (point - middle) / scale
    };
    let (mut twice_area, mut centre, mut moment, mut from) =
        (Fixed::ZERO, Vec2::ZERO, Fixed::ZERO, vertex(count - 1));
    for to in (0..count).map(vertex) {
        let cross = from.perp_dot(to);
        (twice_area, centre) = (twice_area + cross, centre + (from + to) * cross);
        (moment, from) = (moment + (from.dot(from) + from.dot(to) + to.dot(to)) * cross, to);
    }
    // So that a circle or a box is centred exactly.
    let centre = Some(centre / (twice_area * 3))
        .filter(|it| it.length() > Fixed::ratio(1, 1 << 20))
        .unwrap_or_default();
    let spread = moment / (twice_area * 6) - centre.dot(centre);
    (twice_area * scale * scale / 2, middle + centre * scale, Fixed::ONE / (spread * scale * scale))
}
