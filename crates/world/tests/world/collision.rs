use tickwire_world::collision::*;

use super::*;

fn point(random: &mut Random, size: f64) -> Vec2 {
    // Half are on whole numbers, where things line up.
    let [x, y] = [(); 2].map(|()| float(random, -size, size));
    if random.chance(1, 2) { at(x, y) } else { at(x.round(), y.round()) }
}

fn shape(random: &mut Random, spread: f64) -> Convex {
    let radius = random.fraction() * random.range(0..=1);
    let shape = match random.below(4) {
        0 => Circle::new(Vec2::ZERO, radius).into(),
        1 => Convex::capsule(point(random, 2.0), point(random, 2.0), radius),
        2 => Rect::new(point(random, 2.0), point(random, 2.0)).into(),
        _ => {
            let (count, turn) = (random.range(3..=8), Fixed::TAU * [-1, 1][random.below(2) as usize]);
            let vertices = Vec::from_iter((0..count).map(|nth| {
                Vec2::from_angle(turn * (Fixed::from_int(nth) + random.fraction() / 2) / count) * 2
            }));
            Convex::polygon(&vertices).unwrap().rounded(radius / 4)
        }
    };
    shape.placed(random.fraction() * 7 * random.range(0..=1), point(random, spread))
}

/// The widest gap between their shadows, over many directions.
fn by_shadows(first: &Convex, second: &Convex) -> f64 {
    let gap = |angle: f64| {
        let shadow = |shape: &Convex, sign: f64| {
            let heights = shape
                .points()
                .iter()
                .map(|it| sign * (it.x.to_f64() * angle.cos() + it.y.to_f64() * angle.sin()));
            heights.fold(f64::MIN, f64::max) + shape.radius().to_f64()
        };
        -shadow(first, 1.0) - shadow(second, -1.0)
    };
    (0..3600).map(|nth| gap(f64::from(nth).to_radians() / 10.0)).fold(f64::MIN, f64::max)
}

#[test]
fn the_gap_between_any_two_shapes_is_that_of_their_shadows() {
    let random = &mut Random::new(1);
    for _ in 0..3000 {
        let (first, second) = (shape(random, 3.0), shape(random, 3.0));
        let gap = first.gap(&second);
        assert!(
            (gap.distance.to_f64() - by_shadows(&first, &second)).abs() < 0.01,
            "{first:?} {second:?} {gap:?}"
        );
        let parted = second.moved(gap.normal * (Fixed::ONE - gap.distance));
        assert!((first.gap(&parted).distance.to_f64() - 1.0).abs() < 1e-4, "{first:?} {second:?} {gap:?}");
    }
}

#[test]
fn a_sweep_of_any_shape_stops_where_small_steps_first_touch() {
    let (random, mut hits) = (&mut Random::new(2), 0);
    for _ in 0..4000 {
        let (wall, mover, way) = (
            shape(random, 2.0),
            shape(random, 8.0),
            point(random, 14.0) * [1, 1000][random.below(2) as usize],
        );
        let (gap, hit) =
            (|share: Fixed| wall.gap(&mover.moved(way * share)).distance.to_f64(), wall.hit_by(&mover, way));
        if !wall.overlaps(&mover) {
            assert!((0..=100).all(|step| gap(hit.map_or(Fixed::ONE, |hit| hit.share) * step / 100) >= 0.0));
            assert!(hit.is_none_or(|hit| gap(hit.share) < 1e-4 && hit.normal.dot(way) < Fixed::ZERO));
            hits += usize::from(hit.is_some());
        }
    }
    assert!(hits > 300);
}

#[test]
fn a_space_answers_as_a_look_at_every_shape_does_however_it_came_to_be() {
    let (random, mut space, mut all, mut found, mut hits) =
        (&mut Random::new(3), Space::default(), [None; 200], Vec::new(), 0);
    for round in 0..4000 {
        let key = random.below(200) as u32;
        let old: Option<(Convex, u32)> = all[key as usize];
        all[key as usize] = match old {
            Some(_) if random.chance(1, 4) => None,
            Some((old, layers)) => Some((old.moved(point(random, 1.0) / 4), layers)),
            None => Some((shape(random, 30.0), random.below(4) as u32)),
        };
        match all[key as usize] {
            Some((shape, layers)) => space.set(key, shape, layers).unwrap(),
            None => assert_eq!(space.remove(key), old.map(|it| it.0)),
        }
        if round % 500 == 499 {
            space = restored(&space);
        }
        let (probe, way, mask) = (shape(random, 30.0), point(random, 40.0), random.range(1..=3) as u32);
        let wanted = || {
            (0..).zip(&all).filter_map(|(other, it)| {
                it.filter(|it| it.1 & mask != 0 && other != key).map(|it| (other, it.0))
            })
        };
        let first = |probe: Convex| {
            wanted()
                .filter_map(|(key, shape)| Some((key, shape.hit_by(&probe, way)?)))
                .min_by_key(|(key, hit)| (hit.share, *key))
        };
        let filter = Filter::layers(mask).except(key);
        space.overlaps(probe, filter, &mut found);
        assert_eq!(
            found,
            Vec::from_iter(wanted().filter(|(_, shape)| shape.overlaps(&probe)).map(|it| it.0))
        );
        assert_eq!(
            (space.sweep(probe, way, filter), space.cast(probe.points()[0], way, filter)),
            (first(probe), first(probe.points()[0].into()))
        );
        hits += found.len();
    }
    assert!(hits > 500 && space.set(1 << 18, Vec2::ZERO, 1).is_err());
}

#[test]
fn a_character_of_any_shape_slides_over_seams_and_never_into_a_wall() {
    let (random, mut tiles) = (&mut Random::new(4), Space::default());
    (0..200u32).for_each(|x| tiles.set(x, Rect::new(at(x, -1), at(x + 1, 0)), 1).unwrap());
    for body in
        [Rect::new(at(0, 0.01), at(1, 2)).into(), Convex::capsule(at(0.5, 0.51), at(0.5, 1), Fixed::HALF)]
    {
        let mut gone = Vec2::ZERO;
        for tick in 0..1000 {
            let slid = tiles.slide(body.moved(gone), at(0.173, -[0.02, 0.001, 1.0][tick % 3]), Filter::ALL);
            assert!(
                slid.normals().eq([at(0, 1)]) && (slid.way.x.to_f64() - 0.173).abs() < 1e-3,
                "{tick} {slid:?}"
            );
            gone += slid.way;
        }
    }
    for _ in 0..200 {
        let (mut space, mut body, mut found) =
            (Space::default(), shape(random, 1.0).moved(at(15, 0)), Vec::new());
        (0..8u32).for_each(|key| space.set(key, shape(random, 6.0), 1).unwrap());
        for _ in 0..40 {
            body = body.moved(space.slide(body, point(random, 6.0) - body.points()[0], Filter::ALL).way);
            space.overlaps(body, Filter::ALL, &mut found);
            assert!(found.is_empty());
        }
    }
}

#[test]
fn points_that_make_no_convex_polygon_are_an_error_with_the_vertex() {
    let error = |points: &[[i32; 2]]| {
        Convex::polygon(&Vec::from_iter(points.iter().map(|[x, y]| at(*x, *y)))).unwrap_err().to_string()
    };
    assert!(
        error(&[[0, 0], [1, 0], [2, 0], [1, 1]]).starts_with("the polygon is degenerate at vertex 1, [1, 0]")
    );
    assert!(error(&[[0, 0], [2, 0], [1, 1], [1, 1]]).contains("degenerate at vertex 2"));
    assert_eq!(error(&[[0, 0], [4, 0], [1, 1], [0, 4]]), "the polygon is not convex at vertex 2, [1, 1]");
    assert!(error(&[[0, 10], [6, -8], [-10, 3], [10, 3], [-6, -8]]).contains("not convex"));
    assert!(error(&[[0, 0], [1, 1]]).contains("this has 2"));
}
