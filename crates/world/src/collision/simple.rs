//! Circles and boxes, and rays and moving circles against them.
//!
//! Distances are squared, so keep what meets within 30,000 units of each other.

use tickwire_exact::{Fixed, Vec2};

/// Where something that moves first touches a shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hit {
    /// How much of its way it had gone, from 0 to 1.
    pub share: Fixed,
    /// The direction out of the shape there.
    pub normal: Vec2,
}

/// Something solid.
pub trait Shape {
    /// The point of it that is nearest to this one, which is that point if it is inside.
    fn nearest(&self, point: Vec2) -> Vec2;

    /// Where a circle that moves by `way` first touches it. One that overlaps it already hits at once, unless it is on its way out.
    fn sweep(&self, circle: Circle, way: Vec2) -> Option<Hit>;

    /// The same for a ray that is as long as `way`.
    fn cast(&self, from: Vec2, way: Vec2) -> Option<Hit> {
        self.sweep(Circle::new(from, Fixed::ZERO), way)
    }

    /// Whether a circle touches it.
    fn touches(&self, circle: Circle) -> bool {
        let gap = self.nearest(circle.centre) - circle.centre;
        gap.dot(gap) <= circle.radius * circle.radius
    }
}

/// A disc.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Circle {
    pub centre: Vec2,
    pub radius: Fixed,
}

impl Circle {
    /// The one with this centre and radius.
    pub const fn new(centre: Vec2, radius: Fixed) -> Self {
        Self { centre, radius }
    }
}

impl Shape for Circle {
    fn nearest(&self, point: Vec2) -> Vec2 {
        let out = point - self.centre;
        if out.dot(out) <= self.radius * self.radius {
            point
        } else {
            self.centre + out.normalized() * self.radius
        }
    }

    fn touches(&self, circle: Circle) -> bool {
        let (gap, reach) = (circle.centre - self.centre, self.radius + circle.radius);
        gap.dot(gap) <= reach * reach
    }

    fn sweep(&self, circle: Circle, way: Vec2) -> Option<Hit> {
        let (out, radius) = (circle.centre - self.centre, self.radius + circle.radius);
        let reach = way.x.abs() + way.y.abs() + radius;
        if out.dot(way) >= Fixed::ZERO || out.x.abs() > reach || out.y.abs() > reach {
            return None;
        }
        // Measured along the way, so that no fourth power is needed.
        let length = way.length();
        let (along, aside) = (-out.dot(way) / length, out.perp_dot(way) / length);
        let distance = (aside.abs() <= radius).then(|| along - (radius * radius - aside * aside).sqrt())?;
        let share = distance.max(Fixed::ZERO) / length;
        (share <= Fixed::ONE).then(|| Hit { share, normal: (out + way * share).normalized() })
    }
}

/// A box whose sides lie along the axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rect {
    /// The corner that is least on both axes.
    pub min: Vec2,
    /// The opposite one.
    pub max: Vec2,
}

impl Rect {
    /// The one between these corners.
    pub const fn new(min: Vec2, max: Vec2) -> Self {
        Self { min, max }
    }

    /// Whether they share a point.
    #[inline]
    pub fn overlaps(&self, other: &Self) -> bool {
        self.min.x <= other.max.x
            && other.min.x <= self.max.x
            && self.min.y <= other.max.y
            && other.min.y <= self.max.y
    }

    #[inline]
    pub(crate) fn grown(&self, by: Fixed) -> Self {
        Self::new(self.min - Vec2::new(by, by), self.max + Vec2::new(by, by))
    }

    #[inline]
    pub(crate) fn joined(&self, other: &Self) -> Self {
        let min = Vec2::new(self.min.x.min(other.min.x), self.min.y.min(other.min.y));
        Self::new(min, Vec2::new(self.max.x.max(other.max.x), self.max.y.max(other.max.y)))
    }

    /// The direction to its nearest side, from within.
    fn way_out(&self, point: Vec2) -> Vec2 {
        let (x, y) = (Vec2::new(Fixed::ONE, Fixed::ZERO), Vec2::new(Fixed::ZERO, Fixed::ONE));
        let (low, high) = (point - self.min, self.max - point);
        let sides = [(low.x, -x), (high.x, x), (low.y, -y), (high.y, y)];
        sides.into_iter().min_by_key(|(depth, _)| *depth).map_or(x, |(_, normal)| normal)
    }

    /// Where a ray is first within it.
    fn entry(&self, from: Vec2, way: Vec2) -> Option<Hit> {
        let (mut enters, mut leaves, mut normal) = (Fixed::ZERO, Fixed::ONE, None);
        for axis in [Vec2::new(Fixed::ONE, Fixed::ZERO), Vec2::new(Fixed::ZERO, Fixed::ONE)] {
            let [from, way, min, max] =
                [from, way, self.min, self.max].map(|it| if axis.y == Fixed::ZERO { it.x } else { it.y });
            if from.max(from + way) < min || from.min(from + way) > max {
                return None;
            } else if way != Fixed::ZERO {
                let [near, far] =
                    if way > Fixed::ZERO { [min, max] } else { [max, min] }.map(|side| (side - from) / way);
                if near >= enters {
                    (enters, normal) = (near, Some(axis * -way.signum()));
                }
                leaves = leaves.min(far);
            }
        }
        (enters <= leaves)
            .then(|| Hit { share: enters, normal: normal.unwrap_or_else(|| self.way_out(from)) })
    }
}

impl Shape for Rect {
    fn nearest(&self, point: Vec2) -> Vec2 {
        Vec2::new(point.x.min(self.max.x).max(self.min.x), point.y.min(self.max.y).max(self.min.y))
    }

    #[inline]
    fn sweep(&self, circle: Circle, way: Vec2) -> Option<Hit> {
        let from = circle.centre;
        // A loop over many walls works this out once, and most of them end here.
        if !self.overlaps(&Self::new(from, from).grown(way.x.abs().max(way.y.abs()) + circle.radius)) {
            return None;
        }
        let hit = self.grown(circle.radius).entry(from, way)?;
        let (point, nearest) = (from + way * hit.share, self.nearest(from + way * hit.share));
        // The grown box has square corners, where the true outline is round.
        if point.x != nearest.x && point.y != nearest.y && circle.radius > Fixed::ZERO {
            return Circle::new(nearest, Fixed::ZERO).sweep(circle, way);
        }
        (hit.normal.dot(way) < Fixed::ZERO).then_some(hit)
    }
}

/// The first of these shapes that a moving circle touches, and where.
pub fn first_hit<S: Shape>(circle: Circle, way: Vec2, shapes: &[S]) -> Option<(usize, Hit)> {
    let hits =
        shapes.iter().enumerate().filter_map(|(place, shape)| Some((place, shape.sweep(circle, way)?)));
    hits.min_by_key(|(_, hit)| hit.share)
}

#[cfg(test)]
mod tests {
    use tickwire_exact::Random;

    use super::*;
    use crate::collision::{Convex, slide};

    const SLACK: Fixed = Fixed::ratio(1, 10_000);

    fn point(random: &mut Random, size: i32) -> Vec2 {
        [(); 2].map(|()| random.between((-size).into(), size.into())).into()
    }

    fn rect(random: &mut Random) -> Rect {
        let (centre, half) = (point(random, 5), Vec2::new(random.fraction(), random.fraction()) * 2);
        Rect::new(centre - half, centre + half)
    }

    fn check(shape: &impl Shape, random: &mut Random) -> bool {
        let radius = if random.chance(1, 4) { Fixed::ZERO } else { random.fraction() };
        let (from, way) = (point(random, 8), point(random, 12));
        let gap = |share: Fixed| shape.nearest(from + way * share).distance(from + way * share) - radius;
        if shape.touches(Circle::new(from, radius)) {
            return false;
        }
        let hit = shape.sweep(Circle::new(from, radius), way);
        let end = hit.map_or(Fixed::ONE, |hit| hit.share);
        assert!(
            (0..200)
                .all(|step| gap(end * step / 200) > if radius == Fixed::ZERO { Fixed::ZERO } else { -SLACK })
        );
        assert!(hit.is_none_or(|hit| gap(hit.share).abs() < SLACK && hit.normal.dot(way) < Fixed::ZERO));
        hit.is_some()
    }

    #[test]
    fn a_sweep_stops_where_small_steps_first_touch() {
        let random = &mut Random::new(1);
        let boxes = (0..4000).filter(|_| check(&rect(random), random)).count();
        let discs = (0..4000)
            .filter(|_| check(&Circle::new(point(random, 5), random.fraction() * 3), random))
            .count();
        let capsule =
            |random: &mut Random| Convex::capsule(point(random, 5), point(random, 5), random.fraction());
        let triangle = |random: &mut Random| Convex::polygon(&[(); 3].map(|()| point(random, 5))).unwrap();
        let capsules = (0..2000).filter(|_| check(&capsule(random), random)).count();
        let triangles = (0..2000).filter(|_| check(&triangle(random), random)).count();
        assert!([boxes, discs, capsules, triangles].iter().all(|hits| *hits > 200));
    }

    #[test]
    fn a_body_that_slides_at_any_speed_never_ends_inside_a_wall() {
        let random = &mut Random::new(2);
        for _ in 0..300 {
            let (walls, mut body) =
                ([(); 6].map(|()| rect(random)), Circle::new(Vec2::new(9.into(), 0.into()), Fixed::HALF));
            for _ in 0..50 {
                body.centre = slide(body, point(random, 6) - body.centre, &walls);
                assert!(
                    !walls.iter().any(|wall| wall.touches(Circle::new(body.centre, body.radius - SLACK)))
                );
            }
        }
    }

    #[test]
    fn a_ray_passes_neither_along_a_seam_nor_through_a_wall_of_no_thickness() {
        let at = |x: i32, y: i32| Vec2::new(x.into(), y.into());
        for walls in [
            &[Rect::new(at(-1, 1), at(0, 2)), Rect::new(at(0, 1), at(1, 2))][..],
            &[Rect::new(at(-1, 1), at(1, 1))],
        ] {
            for y in [-5, 5] {
                assert!(first_hit(Circle::new(at(0, y), Fixed::ZERO), at(0, -2 * y), walls).is_some());
            }
        }
    }

    #[test]
    fn a_body_that_overlaps_a_wall_can_leave_and_cannot_go_deeper() {
        let (wall, right) =
            (Rect::new(Vec2::ZERO, Vec2::new(4.into(), 4.into())), Vec2::new(Fixed::ONE, Fixed::ZERO));
        let body = Circle::new(Vec2::new(Fixed::ratio(17, 4), 2.into()), Fixed::HALF);
        assert_eq!(wall.sweep(body, right), None);
        assert_eq!(wall.sweep(body, -right), Some(Hit { share: Fixed::ZERO, normal: right }));
    }
}
