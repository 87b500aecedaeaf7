use tickwire_world::collision::{Circle, Convex, Filter, Rect};
use tickwire_world::physics::*;

use super::*;

fn block(x: f64, y: f64, [wide, high]: [f64; 2]) -> Convex {
    Rect::new(at(x - wide / 2.0, y - high / 2.0), at(x + wide / 2.0, y + high / 2.0)).into()
}

fn ball(x: f64, y: f64, radius: f64) -> Convex {
    Circle::new(at(x, y), Fixed::from_f64(radius)).into()
}

fn add(physics: &mut Physics, kind: Kind, shape: Convex, change: impl FnOnce(&mut Body)) -> BodyId {
    let mut body = Body::new(kind, shape);
    change(&mut body);
    physics.insert(body).unwrap()
}

fn ground() -> Physics {
    let mut physics = Physics::new(Settings::default()).unwrap();
    add(&mut physics, Kind::Static, block(0.0, -0.5, [200.0, 1.0]), |_| {});
    physics
}

fn weightless() -> Physics {
    let mut settings = Settings::default();
    settings.gravity = Vec2::ZERO;
    Physics::new(settings).unwrap()
}

fn run(physics: &mut Physics, ticks: usize) -> Vec<Event> {
    (0..ticks).flat_map(|_| physics.step().unwrap().to_vec()).collect()
}

fn place(physics: &Physics, id: BodyId) -> [f64; 2] {
    physics.get(id).unwrap().place.to_f64()
}

#[track_caller]
fn assert_near(value: f64, expected: f64, slack: f64) {
    assert!((value - expected).abs() <= slack, "{value} is not {expected}");
}

#[test]
fn a_stack_of_ten_boxes_stands_for_ten_thousand_ticks_awake() {
    let (mut physics, random) = (ground(), &mut Random::new(1));
    let starts = [0.0, 0.1]
        .map(|askew| {
            Vec::from_iter(
                (0..10).map(|nth| [askew * 50.0 + float(random, -askew, askew), 0.5 + f64::from(nth)]),
            )
        })
        .concat();
    let boxes =
        Vec::from_iter(starts.iter().map(|[x, y]| {
            add(&mut physics, Kind::Dynamic, block(*x, *y, [1.0; 2]), |it| it.may_sleep = false)
        }));
    run(&mut physics, 10_000);
    for (id, [x, y]) in boxes.into_iter().zip(starts) {
        assert_near(place(&physics, id)[0], x, 0.03);
        assert_near(place(&physics, id)[1], y, 0.05);
        assert!(physics.is_awake(id) && physics.get(id).unwrap().velocity.length() < Fixed::ratio(1, 1000));
    }
}

#[test]
fn bodies_fall_slide_roll_and_bounce_as_the_textbook_has_it() {
    let mut physics = ground();
    let faller =
        add(&mut physics, Kind::Dynamic, ball(-50.0, 100.0, 0.5), |it| it.gravity_scale = Fixed::HALF);
    let glider = add(&mut physics, Kind::Dynamic, ball(-60.0, 9.0, 0.5), |it| {
        (it.gravity_scale, it.damping, it.velocity) = (Fixed::ZERO, Fixed::ONE, at(0, 1))
    });
    let slider = add(&mut physics, Kind::Dynamic, block(-40.0, 0.25, [1.0, 0.5]), |it| {
        (it.velocity, it.friction) = (at(6, 0), Fixed::from_f64(0.15))
    });
    let roller = add(&mut physics, Kind::Dynamic, ball(0.0, 0.5, 0.5), |it| it.velocity = at(3, 0));
    let bouncers = [ball(20.0, 5.5, 0.5), block(30.0, 5.5, [1.0; 2])]
        .map(|shape| add(&mut physics, Kind::Dynamic, shape, |it| it.restitution = Fixed::from_f64(0.8)));
    run(&mut physics, 108);
    bouncers.iter().for_each(|id| assert_near(place(&physics, *id)[1], 0.5 + 5.0 * 0.64, 0.15));
    assert_near(physics.get(bouncers[1]).unwrap().angle.to_f64(), 0.0, 0.05);
    run(&mut physics, 72);
    assert_near(place(&physics, faller)[1], 100.0 - 2.5 * 9.0, 0.05);
    assert_near(physics.get(glider).unwrap().velocity.y.to_f64(), (-3f64).exp(), 0.001);
    assert_near(place(&physics, slider)[0], -40.0 + 36.0 / (2.0 * 0.3 * 10.0), 0.1);
    assert_near(physics.get(roller).unwrap().velocity.x.to_f64(), 2.0, 0.02);
    assert_near(physics.get(roller).unwrap().spin.to_f64(), -4.0, 0.05);
}

#[test]
fn a_collision_keeps_momentum_whatever_the_masses_and_sizes() {
    for (scale, heavy) in [(1.0, 1.0), (0.05, 3.0), (40.0, 100.0)] {
        let mut physics = weightless();
        let first = add(&mut physics, Kind::Dynamic, ball(-2.0 * scale, 0.3 * scale, scale / 2.0), |it| {
            (it.velocity, it.restitution) = (at(scale.max(2.0), 0), Fixed::ONE)
        });
        let mass = physics.get(first).unwrap().mass * Fixed::from_f64(heavy);
        add(&mut physics, Kind::Dynamic, block(0.0, 0.0, [scale, 2.0 * scale]), |it| it.mass = mass);
        run(&mut physics, 120);
        let [one, two] = [0, 1].map(|nth| *physics.bodies().nth(nth).unwrap().1);
        let momentum =
            (one.velocity + two.velocity * Fixed::from_f64(heavy)).to_f64().map(|part| part / scale.max(2.0));
        assert!(
            (momentum[0] - 1.0).abs() < 1e-3 && momentum[1].abs() < 1e-3 && two.spin < Fixed::ZERO,
            "{momentum:?}"
        );
    }
    let mut plank = Body::new(Kind::Dynamic, block(5.0, 5.0, [4.0, 2.0]));
    plank.strike(at(0, 8), at(7, 5));
    assert!(
        plank.velocity.distance(at(0, 1)) < Fixed::ratio(1, 1000) && (plank.spin.to_f64() - 1.2).abs() < 1e-3
    );
}

#[test]
fn a_pile_of_every_shape_comes_to_rest_with_little_overlap_and_falls_asleep() {
    let (mut physics, random) = (ground(), &mut Random::new(2));
    _ = [-5.5, 5.5].map(|x| add(&mut physics, Kind::Static, block(x, 20.0, [1.0, 40.0]), |_| {}));
    for nth in 0..120 {
        let triangle = Convex::polygon(&[at(-0.4, -0.3), at(0.4, -0.3), at(0, 0.4)]).unwrap();
        let shapes = [
            ball(0.0, 0.0, 0.4),
            block(0.0, 0.0, [0.8, 0.5]),
            Convex::capsule(at(-0.3, 0), at(0.3, 0), Fixed::ratio(1, 5)),
            triangle,
            block(0.0, 0.0, [0.4; 2]).rounded(Fixed::ratio(1, 10)),
        ];
        let shape = shapes[nth % 5]
            .placed(random.fraction() * 7, at((nth % 8) as f64 * 1.2 - 4.2, (nth / 8) as f64 * 1.2 + 1.0));
        add(&mut physics, Kind::Dynamic, shape, |it| it.damping = Fixed::ratio(1, 10));
    }
    run(&mut physics, 1500);
    let outlines = Vec::from_iter(physics.bodies().map(|(_, body)| body.outline()));
    for (nth, (id, body)) in physics.bodies().enumerate().skip(3) {
        assert!(!physics.is_awake(id) && body.place.x.abs() < 5.into() && body.place.y > Fixed::ZERO);
        let gap = outlines[..nth].iter().map(|other| other.gap(&outlines[nth]).distance).min().unwrap();
        assert!(gap > Fixed::ratio(-3, 100), "{gap}");
    }
}

#[test]
fn a_sleeping_stack_wakes_when_it_is_struck_lifted_or_loses_its_footing_and_its_neighbour_sleeps_on() {
    let wakers: [fn(&mut Physics, BodyId, BodyId); 5] = [
        |physics, _, _| _ = add(physics, Kind::Dynamic, ball(-1.2, 1.5, 0.5), |it| it.velocity = at(9, 0)),
        |physics, table, _| physics.edit(table, |it| it.velocity = at(0, 1)).unwrap(),
        |physics, table, _| _ = physics.remove(table),
        |physics, table, _| physics.edit(table, |it| it.layers = 0).unwrap(),
        |physics, _, lowest| physics.edit(lowest, |it| it.place = at(-9, 9)).unwrap(),
    ];
    for wake in wakers {
        let mut physics = ground();
        let table = add(&mut physics, Kind::Kinematic, block(0.0, 0.5, [3.0, 1.0]), |_| {});
        let boxes = [(0.0, 1.5), (0.0, 2.5), (0.0, 3.5), (9.0, 0.5)]
            .map(|(x, y)| add(&mut physics, Kind::Dynamic, block(x, y, [1.0; 2]), |_| {}));
        run(&mut physics, 90);
        assert!(physics.bodies().all(|(id, _)| !physics.is_awake(id)));
        let before = physics.get(boxes[2]).unwrap().place;
        physics = restored(&physics);
        wake(&mut physics, table, boxes[0]);
        run(&mut physics, 25);
        assert!(
            physics.is_awake(boxes[2])
                && !physics.is_awake(boxes[3])
                && physics.get(boxes[2]).unwrap().place.distance(before) > Fixed::ratio(1, 50)
        );
    }
}

#[test]
fn a_platform_carries_a_box_and_is_not_slowed_by_it() {
    let mut physics = ground();
    let platform =
        add(&mut physics, Kind::Kinematic, block(0.0, 2.0, [4.0, 1.0]), |it| it.velocity = at(1, 0.5));
    let load = add(&mut physics, Kind::Dynamic, block(0.0, 3.0, [1.0; 2]), |_| {});
    run(&mut physics, 600);
    assert!(physics.get(platform).unwrap().place.distance(at(10, 7)) < Fixed::ratio(1, 10_000));
    assert!(physics.get(load).unwrap().place.distance(at(10, 8)) < Fixed::ratio(1, 10));
}

#[test]
fn a_sensor_tells_who_comes_and_goes_and_stops_neither_them_nor_rays() {
    let mut physics = ground();
    let sensor = add(&mut physics, Kind::Static, block(0.0, 3.0, [4.0, 1.0]), |it| {
        (it.is_sensor, it.mask) = (true, 1)
    });
    let seen = add(&mut physics, Kind::Dynamic, ball(-1.0, 6.0, 0.5), |_| {});
    add(&mut physics, Kind::Dynamic, ball(1.0, 6.0, 0.5), |it| it.layers = 2);
    let events = run(&mut physics, 120);
    assert!(
        matches!(events[..], [Event::Met(Touch { bodies, point: None, .. }), Event::Parted(same), Event::Met(_), Event::Met(_)] if bodies == [sensor, seen] && same == bodies)
    );
    assert_eq!(physics.space().cast(at(-1, 9), at(0, -9), Filter::ALL).unwrap().0, seen);
    assert_eq!(
        physics.touches().filter(|touch| touch.normal == at(0, 1) && touch.point.is_some()).count(),
        2
    );

    physics.remove(seen);
    let heir = add(&mut physics, Kind::Dynamic, ball(-1.0, 0.5, 0.5), |_| {});
    assert!(
        matches!(run(&mut physics, 1)[..], [Event::Parted([_, old]), Event::Met(Touch { bodies: [_, new], .. })] if old == seen && new == heir)
    );
    assert_eq!(
        (physics.get(seen).copied(), physics.remove(seen), physics.edit(seen, |_| {})),
        (None, None, Err(PhysicsError::NoSuchBody))
    );
}

#[test]
fn nothing_fast_leaves_a_room_with_walls_of_no_thickness_and_no_bullet_passes_a_moving_plank() {
    let (mut physics, random) = (weightless(), &mut Random::new(3));
    let corners = [at(-4, -4), at(4, -4), at(4, 4), at(-4, 4), at(-4, -4)];
    corners.windows(2).for_each(|ends| {
        _ = add(&mut physics, Kind::Static, Convex::capsule(ends[0], ends[1], Fixed::ZERO), |_| {})
    });
    let shots = Vec::from_iter((0..30).map(|nth| {
        let shape = [ball(0.0, 0.0, 0.02), block(0.0, 0.0, [0.5, 0.05]), ball(0.0, 0.0, 0.4)][nth % 3]
            .moved(at(float(random, -3.0, 3.0), float(random, -3.0, 3.0)));
        add(&mut physics, Kind::Dynamic, shape, |it| {
            (it.is_bullet, it.restitution) = (nth % 2 == 0, Fixed::HALF)
        })
    }));
    for _ in 0..2000 {
        physics
            .edit(*random.pick(&shots).unwrap(), |it| {
                it.velocity = Vec2::from_angle(random.fraction() * 7) * 900
            })
            .unwrap();
        physics.step().unwrap();
        assert!(shots.iter().flat_map(|id| place(&physics, *id)).all(|part| part.abs() < 4.0));
    }

    for (speed, is_bullet) in (0..200).map(|nth| (100 + 4 * nth, nth % 10 != 0)) {
        let mut physics = weightless();
        let plank = add(&mut physics, Kind::Dynamic, block(20.0, 0.0, [0.05, 4.0]), |it| {
            it.velocity = at(speed % 7 * 15 - 60, 0)
        });
        let shot = add(&mut physics, Kind::Dynamic, ball(0.0, 0.0, 0.01), |it| {
            (it.velocity, it.is_bullet) = (at(speed, 0), is_bullet)
        });
        run(&mut physics, 30);
        assert!(!is_bullet || place(&physics, shot)[0] < place(&physics, plank)[0], "at {speed}");
    }
}

#[test]
fn a_character_slides_along_walls_and_sets_off_sensors() {
    let mut physics = ground();
    add(&mut physics, Kind::Static, block(5.5, 2.0, [1.0, 4.0]), |_| {});
    let gate = add(&mut physics, Kind::Static, block(2.0, 1.0, [0.2, 2.0]), |it| it.is_sensor = true);
    let hero = add(&mut physics, Kind::Kinematic, Convex::capsule(at(0, 1), at(0, 2), Fixed::HALF), |_| {});
    let events = Vec::from_iter(
        (0..90).flat_map(|_| physics.slide(hero, at(0.1, -0.1)).map(|_| run(&mut physics, 1)).unwrap()),
    );
    assert!(
        matches!(events[..], [Event::Met(Touch { bodies, .. }), Event::Parted(_)] if bodies == [gate, hero])
    );
    assert!(physics.get(hero).unwrap().place.distance(at(4.5, 1)) < Fixed::ratio(1, 100));
    assert!(physics.slide(hero, at(0.1, -0.1)).unwrap().normals().any(|normal| normal == at(0, 1)));
}

#[test]
fn a_body_out_of_range_is_refused_and_no_saved_world_panics() {
    let mut physics = ground();
    let error = physics
        .insert(Body::new(Kind::Dynamic, Convex::capsule(at(0, 0), at(1, 0), Fixed::ZERO)))
        .unwrap_err();
    assert_eq!(error.to_string(), "the mass is 0, and must be from 0.00001 to 10000000");
    let [id, ..] = [ball(0.0, 0.5, 0.5), block(0.9, 0.5, [1.0; 2]), block(0.5, 1.5, [1.0; 2])]
        .map(|shape| add(&mut physics, Kind::Dynamic, shape, |_| {}));
    assert!(
        physics.edit(id, |it| it.restitution = 2.into()).is_err()
            && physics.get(id).unwrap().restitution == Fixed::ZERO
    );
    run(&mut physics, 3);
    let read =
        damaged(&physics.to_bytes().unwrap(), 6000).filter_map(|bytes| Physics::from_bytes(&bytes).ok());
    assert!(
        read.filter_map(|mut physics| (0..4).try_for_each(|_| physics.step().map(|_| ())).ok()).count()
            > 1000
    );
    physics
        .edit(id, |it| {
            (it.place, it.velocity, it.spin) =
                (Vec2::new(Fixed::MAX, Fixed::MIN), Vec2::new(Fixed::MAX, Fixed::MAX), Fixed::MIN)
        })
        .unwrap();
    run(&mut physics, 3);
    assert_eq!(physics.get(id).unwrap().velocity.x, 1000.into());
}

#[test]
fn cover_stops_a_bullet_whatever_moves_behind_it() {
    let mut physics = weightless();
    add(&mut physics, Kind::Static, Rect::new(at(5, -5), at(5.2, 0.03)).into(), |_| {});
    add(&mut physics, Kind::Dynamic, block(6.5, 0.0, [1.0, 2.0]), |it| it.velocity = at(0, 10));
    let shot = add(&mut physics, Kind::Dynamic, ball(0.0, 0.0, 0.02), |it| {
        (it.velocity, it.is_bullet) = (at(900, 0), true)
    });
    run(&mut physics, 3);
    assert!(place(&physics, shot)[0] < 5.0);
}

#[test]
fn a_fast_body_meets_a_moving_wall_alike_in_a_restored_world() {
    let random = &mut Random::new(4);
    for round in 0..600 {
        let mut physics = weightless();
        let [far, wall_speed, speed] =
            [(1.0, 3.0), (-40.0, 0.0), (3.0, 40.0)].map(|(from, to)| float(random, from, to));
        let wall = add(&mut physics, Kind::Kinematic, block(far, 0.0, [0.05, 4.0]), |it| {
            (it.velocity, it.is_bullet) = (at(wall_speed, 0), round % 2 == 0)
        });
        let shot = add(&mut physics, Kind::Dynamic, ball(0.0, 0.0, 0.05), |it| {
            (it.velocity, it.is_bullet) = (at(speed, 0), round % 3 == 0)
        });
        for _ in 0..12 {
            let mut copy = restored(&physics);
            assert!(run(&mut physics, 1) == run(&mut copy, 1) && physics == copy);
        }
        assert!(place(&physics, shot)[0] < place(&physics, wall)[0], "{round}");
    }
}
