use tickwire_world::solid::{Solid, Walker};
use tickwire_world::{Agent, Level};

use super::*;

const AGENT: Agent = Agent::PERSON;
const TICK: f32 = 1.0 / 60.0;

#[derive(Default)]
pub(crate) struct Blocks(pub(crate) Vec<[[f32; 3]; 3]>);

impl Blocks {
    fn add(mut self, corner: impl Fn(usize) -> [f32; 3]) -> Self {
        for [a, b, c, d] in
            [[0, 1, 5, 4], [2, 6, 7, 3], [0, 2, 3, 1], [4, 5, 7, 6], [0, 4, 6, 2], [1, 3, 7, 5]]
        {
            self.0.extend([[a, b, c], [a, c, d]].map(|triangle| triangle.map(&corner)));
        }
        self
    }

    pub(crate) fn block(self, min: [f32; 3], max: [f32; 3]) -> Self {
        self.add(|nth| [0, 1, 2].map(|axis| [min, max][nth >> axis & 1][axis]))
    }

    /// It rises along x.
    pub(crate) fn ramp(self, min: [f32; 3], max: [f32; 3]) -> Self {
        self.add(|nth| [[min, max][nth & 1][0], [min, max][nth & nth >> 1 & 1][1], [min, max][nth >> 2][2]])
    }

    /// Blocks and ramps of all sizes, turned any way, on a floor.
    pub(crate) fn heap(random: &mut Random) -> Self {
        let mut heap = Self::default().block([-12.0, -1.0, -12.0], [12.0, 0.0, 12.0]);
        for _ in 0..14 {
            let [x, z, turn, wide, high, deep] =
                [(-9.0, 9.0), (-9.0, 9.0), (0.0, 7.0), (0.1, 5.0), (0.3, 1.7), (0.1, 5.0)]
                    .map(|(from, to)| float(random, from, to) as f32);
            let part = [Self::block, Self::ramp][random.below(2) as usize](
                Self::default(),
                [0.0; 3],
                [wide, high * high, deep],
            );
            let (sin, cos) = turn.sin_cos();
            heap.0.extend(
                part.0.iter().map(|triangle| {
                    triangle.map(|[u, y, w]| [x + u * cos - w * sin, y, z + u * sin + w * cos])
                }),
            );
        }
        heap
    }

    pub(crate) fn level(&self) -> Level {
        Level::new(self.0.clone()).unwrap()
    }
}

/// A floor, a ramp, and a gallery 3 m above the floor.
pub(crate) fn house() -> Blocks {
    let floor = Blocks::default().block([-10.0, -1.0, -10.0], [10.0, 0.0, 10.0]);
    floor.ramp([-5.0, 0.0, 0.0], [3.0, 3.0, 3.0]).block([3.0, 2.8, 0.0], [10.0, 3.0, 10.0])
}

fn floor() -> Blocks {
    Blocks::default().block([-100.0, -1.0, -100.0], [100.0, 0.0, 100.0])
}

/// Runs from the origin for two seconds, and jumps whenever it can if it is to. Gives each tick's state.
fn run(blocks: &Blocks, from: [f32; 3], [x, z]: [f32; 2], jump: f32) -> Vec<Walker> {
    let (solid, mut walker) = (Solid::new(&blocks.level()), Walker::at(from));
    (0..30).for_each(|_| solid.walk(&AGENT, &mut walker, 10.0, TICK));
    Vec::from_iter((0..120).map(|_| {
        walker.velocity = [x, if walker.is_grounded { jump } else { walker.velocity[1] }, z];
        solid.walk(&AGENT, &mut walker, 10.0, TICK);
        walker
    }))
}

fn is_near(feet: [f32; 3], expected: [f32; 3], slack: f32) -> bool {
    (0..3).all(|axis| (feet[axis] - expected[axis]).abs() <= slack)
}

#[test]
fn rays_and_capsules_stop_at_the_first_face() {
    let solid = Solid::new(&house().level());
    let down = solid.cast([7.0, 5.0, 6.0], [0.0, -10.0, 0.0]).unwrap();
    assert!(is_near(down.point, [7.0, 3.0, 6.0], 1e-4) && is_near(down.normal, [0.0, 1.0, 0.0], 1e-4));
    let up = solid.sweep(&AGENT, [7.0, 0.5, 6.0], [0.0, 1.0, 0.0]).unwrap();
    assert!((up.share - 0.5).abs() < 1e-3 && is_near(up.normal, [0.0, -1.0, 0.0], 1e-2));
    for way in [[0.0, 0.4, 0.0], [0.0; 3], [f32::NAN; 3]] {
        assert_eq!(
            (solid.sweep(&AGENT, [7.0, 0.5, 6.0], way), solid.cast([7.0, 2.0, 6.0], way)),
            (None, None)
        );
    }
}

#[test]
fn a_walker_goes_along_a_wall_at_its_pace_and_stops_in_a_corner() {
    let wall = floor().block([2.0, 0.0, -20.0], [2.1, 3.0, 20.0]);
    let ticks = run(&wall, [0.0, 0.1, 0.0], [4.0, 3.0], 0.0);
    assert!(
        is_near(ticks[119].feet, [1.6, 0.0, 6.0], 0.05) && ticks.iter().all(|it| it.is_grounded),
        "{:?}",
        ticks[119]
    );
    let ticks = run(&wall.block([-9.0, 0.0, 3.0], [9.0, 3.0, 3.1]), [0.0, 0.1, 0.0], [400.0, 300.0], 0.0);
    assert!(ticks[5..].iter().all(|it| is_near(it.feet, [1.6, 0.0, 2.6], 0.05)), "{:?}", ticks[119]);
}

#[test]
fn it_climbs_steps_and_slopes_within_its_limits_at_any_pace_and_jumps_onto_more() {
    let stairs = |rise: f32| {
        (1..=5).fold(floor(), |all, nth| {
            all.block([0.7 + 0.3 * nth as f32, 0.0, -9.0], [40.0, rise * nth as f32, 9.0])
        })
    };
    let ledge = |height| floor().block([1.0, 0.0, -9.0], [40.0, height, 9.0]);
    let slope = |degrees: f32| {
        floor()
            .ramp([1.0, 0.0, -9.0], [1.0 + 1.5 / degrees.to_radians().tan(), 1.5, 9.0])
            .block([1.0 + 1.5 / degrees.to_radians().tan(), 0.0, -9.0], [40.0, 1.5, 9.0])
    };
    let cases = [
        (stairs(0.2), 1.0),
        (ledge(0.1), 0.1),
        (ledge(0.42), 0.42),
        (ledge(0.48), 0.0),
        (slope(20.0), 1.5),
        (slope(43.0), 1.5),
        (slope(48.0), 0.0),
        (slope(75.0), 0.0),
    ];
    for (nth, (blocks, top)) in cases.iter().enumerate() {
        for pace in [3.0, 6.0, 15.0] {
            let up = run(blocks, [0.0, 0.1, 0.0], [pace, 0.5], 0.0);
            assert!(
                (up[119].feet[1] - top).abs() < 0.03 && up.iter().all(|it| it.is_grounded),
                "case {nth} at {pace}: {:?}",
                up[119]
            );
            let down = run(blocks, up[119].feet, [-pace, 0.0], 0.0);
            assert!(
                down.iter().all(|it| it.is_grounded) && down[119].feet[0] < 1.0,
                "case {nth} at {pace}: {:?}",
                down[119]
            );
        }
    }
    let highest = |blocks, pace| {
        run(&blocks, [0.0, 0.1, 0.0], [pace, 0.0], 5.0).iter().map(|it| it.feet[1]).fold(0.0, f32::max)
    };
    assert!(
        (highest(floor(), 1.0) - 1.22).abs() < 0.02
            && highest(ledge(1.0), 3.0) > 2.0
            && highest(ledge(2.0), 3.0) < 1.25
    );
    assert!((highest(floor().block([-9.0, 2.3, -9.0], [9.0, 3.0, 9.0]), 1.0) - 0.5).abs() < 0.03);
}

#[test]
fn jumping_gets_nobody_up_a_steep_slope() {
    for (length, pace) in [7.0, 5.0, 2.0].into_iter().flat_map(|length| [2.0, 6.0].map(|pace| (length, pace)))
    {
        let ticks =
            run(&floor().ramp([1.0, 0.0, -9.0], [1.0 + length, 8.0, 9.0]), [0.0, 0.1, 0.0], [pace, 0.0], 4.0);
        assert!(ticks.iter().all(|it| it.feet[1] < 1.0), "{length} {pace}");
    }
}

#[test]
fn it_stands_still_on_a_slope_slips_down_a_steep_one_and_falls_off_an_edge() {
    let ticks = run(&house(), [-1.0, 1.8, 1.5], [0.0, 0.0], 0.0);
    assert!(is_near(ticks[119].feet, ticks[0].feet, 2e-3) && ticks[0].feet[1] > 1.5);
    assert!(
        run(&floor().ramp([0.0, 0.0, -9.0], [3.0, 5.0, 9.0]), [2.0, 4.0, 0.0], [0.0, 0.0], 0.0)[119].feet[1]
            < 0.05
    );
    let ticks = run(&house(), [5.0, 3.1, 6.0], [-4.0, 0.0], 0.0);
    assert!(
        ticks.iter().filter(|it| !it.is_grounded).count() > 30
            && is_near(ticks[119].feet, [-3.0, 0.0, 6.0], 0.2),
        "{:?}",
        ticks[119]
    );
}

/// Gives the share of its ticks in which it was stuck in the air.
fn roam(solid: &Solid, start: [f32; 3], random: &mut Random) -> f32 {
    let (mut walker, mut wish, mut hung, mut thin) = (Walker::at(start), [0.0; 2], 0.0, AGENT);
    (thin.radius, thin.height) = (AGENT.radius - 0.02, AGENT.height - 0.04);
    for _ in 0..2000 {
        if random.chance(1, 40) {
            wish = [(); 2].map(|()| float(random, -7.0, 7.0) as f32);
        }
        walker.velocity = [
            wish[0],
            if walker.is_grounded && random.chance(1, 60) { 5.0 } else { walker.velocity[1] },
            wish[1],
        ];
        let before = walker.feet;
        solid.walk(&AGENT, &mut walker, 10.0, TICK);
        let [x, y, z] = walker.feet;
        // A body that is 2 cm thinner touches nothing, whichever way it stirs.
        for way in [
            [1e-3, 0.0, 0.0],
            [-1e-3, 0.0, 0.0],
            [0.0, 1e-3, 0.0],
            [0.0, -1e-3, 0.0],
            [0.0, 0.0, 1e-3],
            [0.0, 0.0, -1e-3],
        ] {
            assert_eq!(solid.sweep(&thin, [x, y + 0.02, z], way), None, "from {before:?} to {walker:?}");
        }
        hung += f32::from(!walker.is_grounded && is_near(before, walker.feet, 1e-5)) / 2000.0;
        if y < start[1] - 30.0 {
            walker = Walker::at(start);
        }
    }
    hung
}

#[test]
fn one_who_roams_over_a_heap_is_never_inside_it_nor_left_hanging() {
    let random = &mut Random::new(1);
    for _ in 0..20 {
        let hung = roam(&Solid::new(&Blocks::heap(random).level()), [0.0, 4.0, 0.0], random);
        assert!(hung < 0.02, "{hung}");
    }
}

#[test]
#[ignore = "needs real levels in $TICKWIRE_DATA; .ci/run runs it"]
fn nor_in_real_levels() {
    for name in ["dungeon", "nav_test"] {
        let (level, random) = (data(&format!("obj/{name}.obj")).parse().unwrap(), &mut Random::new(1));
        let (solid, mesh) = (
            Solid::new(&level),
            tickwire_world::navmesh::Navmesh::bake(&level, &Default::default()).unwrap(),
        );
        let middles = mesh.polygons().map(|it| {
            (it.iter().fold(tickwire_exact::Vec3::ZERO, |sum, it| sum + *it) / it.len() as i32).to_f64()
        });
        for [x, y, z] in middles.step_by(5).map(|point| point.map(|part| part as f32)) {
            let start = [x, mesh.height([x, y, z]).unwrap() + 0.3, z];
            assert!(roam(&solid, start, random) < 0.02, "{name} {start:?}");
        }
    }
}

#[test]
fn obj_is_read_as_tools_write_it_and_a_mistake_has_its_line() {
    let clean = "v 0 0 0\nv 0 0 4\nv 1 0 1\nv 4 0 0\nf 2 3 4 1\n";
    let exported = "\u{feff}# a dart\r\nmtllib a.mtl\r\nv 0 0 0 1\r\nv\t0 0 4e0\r\nvn 0 1 0\r\n\r\nv 1.0 0 1\r\nv 4 0 0\r\nf 2/1/1 3//1 -1 1/2\r\nf 1 1 2\r\n\r\n";
    let level: Level = clean.parse().unwrap();
    assert_eq!(exported.parse(), Ok(level.clone()));
    let covers = |x, z| Solid::new(&level).cast([x, 1.0, z], [0.0, -2.0, 0.0]).is_some();
    assert!(covers(0.2, 2.0) && covers(2.0, 0.2) && !covers(1.5, 1.5));
    for (from, to, words) in [
        ("4 1\n", "5 1\n", "line 5: there is no vertex 5"),
        ("1 0 1", "1,0 0 1", "line 3: expected x, and found \"1,0\""),
        ("1 0 1", "nan 0 1", "line 3: a vertex must be"),
        (" 4 1\n", "\n", "line 5: a face has 3"),
    ] {
        assert!(
            clean.replace(from, to).parse::<Level>().unwrap_err().to_string().starts_with(words),
            "{words}"
        );
    }
    assert!(
        damaged(exported.as_bytes(), 2000)
            .filter_map(|it| String::from_utf8_lossy(&it).parse().ok())
            .filter(|it| Solid::new(it).cast([0.2, 1.0, 2.0], [0.0, -2.0, 0.0]).is_some())
            .count()
            > 100
    );
}
