//! Impulses, in substeps: gravity, the last impulses again, a pass that pushes overlaps apart as springs would, a move, and a pass
//! that takes back the speed which that push left.
//!
//! Its numbers are narrower than `Fixed`, so that each product is one multiplication. Masses enter only as each body's share of a
//! contact, so an impulse is kept as the speed that it gives. The ranges of a body keep all within 64 bits; a damaged save may wrap.

use std::num::Wrapping;

use tickwire_exact::{Fixed, Vec2};

use super::Settings;
use super::bodies::Slot;
use super::body::{MAX_SPEED, MAX_SPIN};
use super::contacts::Contact;
use crate::collision::convex::along;

/// A speed has 24 bits after the point, and a factor has 20. A length is kept as the speed that covers it in a substep.
type Number = Wrapping<i64>;
const SPEED_BITS: usize = 24;
const FACTOR_BITS: usize = 20;
const ZERO: Number = Wrapping(0);
const ONE: Number = Wrapping(1 << FACTOR_BITS);

/// The spring of a contact, which is twice as quick against what does not give way. These are Box2D's.
const HERTZ: i32 = 30;
const DAMPING_RATIO: i32 = 10;
const MAX_PUSH: Number = Wrapping(3 << SPEED_BITS);
/// Slower than this, nothing bounces.
const LEAST_BOUNCE: Number = Wrapping(1 << SPEED_BITS);

#[inline]
fn narrow(value: Fixed, bits: usize) -> Number {
    (Wrapping(value.to_bits()) + Wrapping(1 << (31 - bits))) >> (32 - bits)
}

fn wide(speed: Number) -> Fixed {
    Fixed::from_bits((speed << (32 - SPEED_BITS)).0)
}

/// Takes the factor's scale out of a product.
#[inline]
fn scaled(product: Number) -> Number {
    (product + (ONE >> 1)) >> FACTOR_BITS
}

/// Along x, along y, and round.
type Speeds = [Number; 3];

#[derive(Clone, Copy, Debug, Default)]
struct Motion {
    speeds: Speeds,
    gone: Speeds,
}

/// How one point resists along one direction.
#[derive(Clone, Copy, Debug, Default)]
struct Row {
    arms: [Number; 2],
    /// The spin that each body gets of an impulse.
    turns: [Number; 2],
    /// The impulse that takes away a speed of 1.
    mass: Number,
    impulse: Number,
}

#[derive(Clone, Copy, Debug, Default)]
struct Point {
    /// Along the normal, and across it.
    rows: [Row; 2],
    /// As the step began, and after the last substep.
    first_gap: Number,
    gap: Number,
    /// The speed at which it is to part, if it bounces.
    bounce: Number,
}

#[derive(Clone, Copy, Debug)]
struct Constraint {
    contact: usize,
    bodies: [usize; 2],
    normal: [Number; 2],
    shares: [Number; 2],
    friction: Number,
    is_stiff: bool,
    count: usize,
    points: [Point; 2],
}

/// Two bodies as their contact sees them.
struct Pair {
    /// Of the second from the first, along the normal and across it.
    speeds: [Number; 2],
    spins: [Number; 2],
}

impl Pair {
    #[inline]
    fn of([first, second]: [Speeds; 2], [x, y]: [Number; 2]) -> Self {
        let apart = [second[0] - first[0], second[1] - first[1]];
        Self {
            speeds: [scaled(apart[0] * x + apart[1] * y), scaled(apart[1] * x - apart[0] * y)],
            spins: [first[2], second[2]],
        }
    }

    #[inline]
    fn speed(&self, axis: usize, row: &Row) -> Number {
        self.speeds[axis] + scaled(self.spins[1] * row.arms[1] - self.spins[0] * row.arms[0])
    }

    #[inline]
    fn strike(&mut self, axis: usize, row: &Row, impulse: Number) {
        self.speeds[axis] += impulse;
        self.spins =
            [self.spins[0] - scaled(impulse * row.turns[0]), self.spins[1] + scaled(impulse * row.turns[1])];
    }

    #[inline]
    fn raise(&mut self, axis: usize, row: &mut Row, total: Number) {
        self.strike(axis, row, total - row.impulse);
        row.impulse = total;
    }
}

/// The share of an overlap that it mends in a substep, and the share of its impulse that it lets go.
#[derive(Clone, Copy)]
struct Spring {
    mends: Number,
    yields: Number,
}

impl Spring {
    fn new(hertz: Fixed, substep: Fixed) -> Self {
        let angle = Fixed::TAU * hertz * substep;
        let sum = angle + (2 * DAMPING_RATIO).into();
        Self {
            mends: narrow(angle / sum, FACTOR_BITS),
            yields: narrow(Fixed::ONE / (Fixed::ONE + angle * sum), FACTOR_BITS),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Solver {
    /// By slot. Between steps all are 0.
    motions: Vec<Motion>,
    /// For each dynamic body that is awake: its slot, what gravity adds in a substep, and what damping leaves.
    falls: Vec<(usize, [Number; 2], Number)>,
    constraints: Vec<Constraint>,
}

impl Solver {
    /// Gives each body that is awake its new velocity. How far it has gone waits in `take_way`.
    pub(super) fn solve(
        &mut self,
        settings: &Settings,
        awake: &[u32],
        slots: &mut [Slot],
        contacts: &mut [Contact],
    ) {
        let substep = settings.tick / i32::from(settings.substeps);
        let hertz = Fixed::from_int(HERTZ).min(Fixed::ONE / (substep * 8));
        let springs = [hertz, hertz * 2].map(|hertz| Spring::new(hertz, substep));
        self.load_bodies(settings.gravity * substep, substep, awake, slots);
        self.load_contacts(Fixed::ONE / substep, slots, contacts);
        for _ in 0..settings.substeps {
            for (index, gravity, kept) in &self.falls {
                let [x, y, spin] = self.motions[*index].speeds;
                self.motions[*index].speeds =
                    [scaled(x * kept) + gravity[0], scaled(y * kept) + gravity[1], scaled(spin * kept)];
            }
            self.pass(|pair, constraint, _| {
                for point in &constraint.points[..constraint.count] {
                    point.rows.iter().enumerate().for_each(|(axis, row)| pair.strike(axis, row, row.impulse));
                }
            });
            self.pass(|pair, constraint, _| {
                push(pair, constraint, Some(springs[usize::from(constraint.is_stiff)]))
            });
            for index in awake {
                let Motion { speeds, gone } = &mut self.motions[*index as usize];
                for ((speed, gone), most) in speeds.iter_mut().zip(gone).zip([MAX_SPEED, MAX_SPEED, MAX_SPIN])
                {
                    *speed = Wrapping(
                        speed.0.clamp(-i64::from(most) << SPEED_BITS, i64::from(most) << SPEED_BITS),
                    );
                    *gone += *speed;
                }
            }
            self.pass(|pair, constraint, gone| {
                for point in &mut constraint.points[..constraint.count] {
                    point.gap = point.first_gap + gone.speed(0, &point.rows[0]);
                }
                push(pair, constraint, None);
                for Point { rows: [normal, row], .. } in &mut constraint.points[..constraint.count] {
                    let most = scaled(constraint.friction * normal.impulse);
                    pair.raise(
                        1,
                        row,
                        (row.impulse - scaled(row.mass * pair.speed(1, row))).min(most).max(-most),
                    );
                }
            });
        }
        for constraint in &self.constraints {
            for (kept, point) in
                contacts[constraint.contact].points.iter_mut().flatten().zip(&constraint.points)
            {
                kept.impulses = point.rows.map(|row| row.impulse.0);
            }
        }
        self.constraints.retain(|constraint| constraint.points.iter().any(|point| point.bounce > ZERO));
        // Two points need a few rounds to agree, or a box that lands flat would spin.
        (0..4).for_each(|_| self.pass(|pair, constraint, _| bounce(pair, constraint)));
        for (index, ..) in &self.falls {
            let ([x, y, spin], body) = (self.motions[*index].speeds.map(wide), slots[*index].body.as_mut());
            body.into_iter().for_each(|body| (body.velocity, body.spin) = (Vec2::new(x, y), spin));
        }
    }

    /// The way and the angle that a body has gone, over the length of a substep.
    pub(super) fn take_way(&mut self, index: u32) -> (Vec2, Fixed) {
        let [x, y, angle] = std::mem::take(&mut self.motions[index as usize]).gone.map(wide);
        (Vec2::new(x, y), angle)
    }

    fn load_bodies(&mut self, gravity: Vec2, substep: Fixed, awake: &[u32], slots: &[Slot]) {
        self.motions.resize(slots.len(), Motion::default());
        self.falls.clear();
        for (index, body) in
            awake.iter().filter_map(|index| Some((*index as usize, slots[*index as usize].body.as_ref()?)))
        {
            let speeds = [(body.velocity.x, MAX_SPEED), (body.velocity.y, MAX_SPEED), (body.spin, MAX_SPIN)];
            self.motions[index].speeds =
                speeds.map(|(speed, most)| narrow(speed.clamp((-most).into(), most.into()), SPEED_BITS));
            if body.is_dynamic() {
                let pull =
                    <[Fixed; 2]>::from(gravity * body.gravity_scale).map(|part| narrow(part, SPEED_BITS));
                self.falls.push((
                    index,
                    pull,
                    narrow(Fixed::ONE / (Fixed::ONE + body.damping * substep), FACTOR_BITS),
                ));
            }
        }
    }

    fn load_contacts(&mut self, substeps_a_second: Fixed, slots: &[Slot], contacts: &[Contact]) {
        self.constraints.clear();
        // Neighbours share a body, and each would wait for the last. Taken from four parts in turn, a processor overlaps them.
        let part = contacts.len().div_ceil(4);
        let mixed = (0..4 * part).map(|nth| nth % 4 * part + nth / 4);
        for (number, contact) in mixed.filter_map(|it| Some((it, contacts.get(it).filter(|it| it.pushes())?)))
        {
            let indexes = contact.pair().map(|index| index as usize);
            let [Some(first), Some(second)] = indexes.map(|index| slots[index].body.as_ref()) else {
                continue;
            };
            let share = match [(first, indexes[0]), (second, indexes[1])]
                .map(|(body, index)| body.is_dynamic() && slots[index].is_awake)
            {
                [false, false] => continue,
                [true, true] => narrow(second.mass / (first.mass + second.mass), FACTOR_BITS),
                [gives, _] => {
                    if gives {
                        ONE
                    } else {
                        ZERO
                    }
                }
            };
            let (bodies, shares) = ([first, second], [share, ONE - share]);
            let agilities = [0, 1].map(|it| {
                if bodies[it].turns {
                    scaled(shares[it] * narrow(bodies[it].agility, FACTOR_BITS))
                } else {
                    ZERO
                }
            });
            let friction = if first.friction == second.friction {
                first.friction
            } else {
                (first.friction * second.friction).sqrt()
            };
            let normal = [contact.normal.x, contact.normal.y].map(|part| narrow(part, FACTOR_BITS));
            let (pair, restitution) = (
                Pair::of(indexes.map(|it| self.motions[it].speeds), normal),
                first.restitution.max(second.restitution),
            );
            let (mut points, mut count) = ([Point::default(); 2], 0);
            for point in contact.points.iter().flatten() {
                let (offsets, own) =
                    ([point.place - first.place, point.place - second.place], &mut points[count]);
                for (axis, across) in [-contact.normal.perp(), contact.normal].into_iter().enumerate() {
                    let arms = offsets.map(|offset| narrow(along(across, offset), FACTOR_BITS));
                    let turns = [scaled(agilities[0] * arms[0]), scaled(agilities[1] * arms[1])];
                    let give = ONE + scaled(turns[0] * arms[0] + turns[1] * arms[1]);
                    own.rows[axis] = Row {
                        arms,
                        turns,
                        mass: ONE * ONE / give.max(ONE),
                        impulse: Wrapping(point.impulses[axis]),
                    };
                }
                own.first_gap = narrow(point.gap * substeps_a_second, SPEED_BITS);
                (own.gap, count) = (own.first_gap, count + 1);
                if restitution > Fixed::ZERO && -pair.speed(0, &own.rows[0]) > LEAST_BOUNCE {
                    own.bounce = scaled(-pair.speed(0, &own.rows[0]) * narrow(restitution, FACTOR_BITS));
                }
            }
            let (friction, is_stiff) =
                (narrow(friction, FACTOR_BITS), !(first.is_dynamic() && second.is_dynamic()));
            self.constraints.push(Constraint {
                contact: number,
                bodies: indexes,
                normal,
                shares,
                friction,
                is_stiff,
                count,
                points,
            });
        }
    }

    /// Has `act` change each pair in turn, and hands the change on to its bodies. It is also told how far they have gone.
    #[inline]
    fn pass(&mut self, act: impl Fn(&mut Pair, &mut Constraint, &Pair)) {
        for constraint in &mut self.constraints {
            let ([first, second], [x, y], shares) = (constraint.bodies, constraint.normal, constraint.shares);
            let (one, two) = (self.motions[first], self.motions[second]);
            let mut pair = Pair::of([one.speeds, two.speeds], [x, y]);
            let before = pair.speeds;
            act(&mut pair, constraint, &Pair::of([one.gone, two.gone], [x, y]));
            let [out, across] = [pair.speeds[0] - before[0], pair.speeds[1] - before[1]];
            let change = [scaled(out * x - across * y), scaled(out * y + across * x)];
            let part = |body: usize, axis: usize| scaled(change[axis] * shares[body]);
            self.motions[first].speeds =
                [one.speeds[0] - part(0, 0), one.speeds[1] - part(0, 1), pair.spins[0]];
            self.motions[second].speeds =
                [two.speeds[0] + part(1, 0), two.speeds[1] + part(1, 1), pair.spins[1]];
        }
    }
}

/// Lets a gap close and no more, and with a spring also opens an overlap.
#[inline]
fn push(pair: &mut Pair, constraint: &mut Constraint, spring: Option<Spring>) {
    for Point { rows: [row, _], gap, .. } in &mut constraint.points[..constraint.count] {
        let gap = *gap;
        let (allowed, kept) = match spring {
            Some(spring) if gap <= ZERO => (scaled(gap * spring.mends).max(-MAX_PUSH), ONE - spring.yields),
            _ => (gap.max(ZERO), ONE),
        };
        let total = row.impulse - scaled(row.mass * (pair.speed(0, row) + allowed));
        pair.raise(0, row, scaled(total * kept).max(ZERO));
    }
}

fn bounce(pair: &mut Pair, constraint: &mut Constraint) {
    for Point { rows: [row, _], bounce, gap, .. } in &mut constraint.points[..constraint.count] {
        // One that is still on its way in bounces in the next step.
        if *bounce > ZERO && (pair.speed(0, row) > -LEAST_BOUNCE || *gap <= ZERO) {
            pair.raise(0, row, (row.impulse - scaled(row.mass * (pair.speed(0, row) - *bounce))).max(ZERO));
        }
    }
}
