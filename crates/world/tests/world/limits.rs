//! The figures of `docs/limits.md`, each at its edge and one past it.

use tickwire_wire::Tick;
use tickwire_world::collision::{Circle, Convex, Rect, ShapeError, Space};
use tickwire_world::grid::{self, Grid, GridError, Query};
use tickwire_world::navmesh::{self, BakeError, BakeOptions, MeshError, Navmesh};
use tickwire_world::physics::{Body, Kind, Physics, PhysicsError, Settings};
use tickwire_world::{Level, LevelError, ai};

use super::*;

fn ring(count: usize) -> impl Iterator<Item = [f64; 2]> {
    let angles = (0..count).map(move |nth| std::f64::consts::TAU * nth as f64 / count as f64);
    angles.map(|angle| [100.0 * angle.cos(), 100.0 * angle.sin()])
}

#[test]
fn a_grid_has_4096_cells_each_way_which_cost_255_and_a_turn_costs_1000() {
    let mut finder = grid::Finder::default();
    for [width, height] in [[4096, 2], [2, 4096]] {
        let grid = Grid::new(width, height, |_| 255).unwrap();
        let query = Query::new([0, 0], grid.size().map(|side| side - 1));
        let cost = finder.find(&grid, query.turn_cost(1000.into())).unwrap().cost.to_f64();
        assert!((cost - (255.0 * (4094.0 + 2f64.sqrt()) + 1000.0)).abs() < 1.0, "{cost}");
        let past = Fixed::from(1000) + Fixed::STEP;
        assert_eq!(finder.find(&grid, query.turn_cost(past)), Err(grid::PathError::TurnCost(past)));
        assert_eq!(
            Grid::new(width + 1, height + 1, |_| 1).err(),
            Some(GridError::Size(width + 1, height + 1))
        );
    }
}

#[test]
fn a_turn_cost_needs_a_grid_of_4_194_304_cells_at_most() {
    // All is wall, which is checked next, so that no search takes its half a gigabyte.
    let outcomes = [(4096, 1024), (1985, 2113)].map(|(width, height)| {
        let query = Query::new([0, 0], [1, 1]).turn_cost(Fixed::ONE);
        grid::Finder::default().find(&Grid::new(width, height, |_| 0).unwrap(), query).unwrap_err()
    });
    assert_eq!(outcomes, [grid::PathError::StartInWall([0, 0]), grid::PathError::TooLargeToTurn]);
}

#[test]
fn a_navmesh_has_1_048_576_polygons_of_256_vertices() {
    // Their number is checked first, and so many real ones would take seconds.
    let outcomes = [1_048_576, 1_048_577].map(|count| Navmesh::new(vec![[[0f32; 3]; 0]; count]).err());
    assert_eq!(outcomes, [Some(MeshError::Vertices(0)), Some(MeshError::Count(1_048_577))]);
    let outcomes = [256, 257].map(|count| {
        let mesh = Navmesh::new([Vec::from_iter(ring(count).map(|[x, z]| [x, 0.0, z]))]);
        mesh.map(|mesh| Navmesh::load(&mesh.save()).is_ok())
    });
    assert_eq!(outcomes, [Ok(true), Err(MeshError::Vertices(0))]);
}

#[test]
fn a_navmesh_is_exact_to_4_millionths_and_is_asked_about_points_under_4096_units_away() {
    let mesh = Navmesh::new([[[0.0; 3], [1023.9, 0.0, 0.0], [0.0, 0.0, 1023.9]]]).unwrap();
    for x in (0..100).map(|nth| 1000.0 + f64::from(nth) * 1e-6) {
        assert!((mesh.nearest([x, 0.0, 1.0], 1.0).unwrap()[0] - x).abs() < 4e-6);
    }
    let mut finder = navmesh::Finder::default();
    for [x, z] in [[1.0, 1.0], [-1.0, 1.0], [1.0, -1.0], [-1.0, -1.0]] {
        let outcomes =
            [4095.999, 4096.0].map(|far| finder.cast(&mesh, [1000.0, 0.0, 1.0], [x * far, 0.0, z * far]));
        assert!(matches!(outcomes, [Ok(Some(_)), Err(navmesh::PathError::Goal(_))]), "{outcomes:?}");
    }
}

#[test]
fn a_level_has_4_194_304_triangles_within_10_million_units_and_faces_of_256_vertices() {
    let triangle = |far| [[0.0; 3], [0.0, 0.0, 1.0], [far, 0.0, 0.0]];
    let outcomes = [4_194_304, 4_194_305].map(|count| Level::new(vec![triangle(1.0); count]).err());
    assert_eq!(outcomes, [None, Some(LevelError::Count)]);
    let outcomes = [10_000_000.0, 10_000_001.0].map(|far| Level::new(vec![triangle(far)]).err());
    assert_eq!(outcomes, [None, Some(LevelError::Vertex(0))]);
    let outcomes = [256, 257].map(|count| {
        let vertices = String::from_iter(ring(count).map(|[x, z]| format!("v {x} 0 {z}\n")));
        let face = String::from_iter((1..=count).map(|nth| format!(" {nth}")));
        format!("{vertices}f{face}").parse().map(|level: Level| level.triangles().len()).ok()
    });
    assert_eq!(outcomes, [Some(254), None]);
}

/// Bakes a floor, in voxels of one unit, for an agent of this radius, height and step.
fn bake([x, z]: [f32; 2], sizes: [f32; 3]) -> Option<BakeError> {
    let floor = vec![[[0.0; 3], [0.0, 0.0, z], [x, 0.0, z]], [[0.0; 3], [x, 0.0, z], [x, 0.0, 0.0]]];
    let mut options = BakeOptions::default();
    options.voxel = Some(1.0);
    [options.agent.radius, options.agent.height, options.agent.step] = sizes;
    Navmesh::bake(&Level::new(floor).unwrap(), &options).err()
}

#[test]
fn a_bake_has_16_384_voxels_each_way_and_100_for_the_agents_sizes() {
    let small = [1.0, 2.0, 1.0];
    assert_eq!([[16_384.0, 8.0], [8.0, 16_384.0]].map(|floor| bake(floor, small)), [None, None]);
    for floor in [[16_385.0, 8.0], [8.0, 16_385.0], [4096.0, 4097.0]] {
        assert!(matches!(bake(floor, small), Some(BakeError::TooLarge(_))));
    }
    assert_eq!(bake([230.0; 2], [100.0; 3]), None);
    for (place, name) in ["radius", "height", "step"].into_iter().enumerate() {
        let mut sizes = [100.0; 3];
        sizes[place] = 100f32.next_up();
        assert_eq!(bake([230.0; 2], sizes), Some(BakeError::Agent(name)));
    }
}

fn ball(radius: f64) -> Body {
    Body::new(Kind::Dynamic, Circle::new(Vec2::ZERO, Fixed::from_f64(radius)))
}

#[test]
fn there_are_262_144_shapes_or_bodies_and_a_polygon_has_8_vertices() {
    let mut space = Space::default();
    let outcomes = [262_143u32, 262_144].map(|key| space.set(key, ball(1.0).outline(), 1).is_ok());
    assert_eq!(outcomes, [true, false]);
    drop(space);

    let (mut physics, mut post) = (Physics::new(Settings::default()).unwrap(), ball(0.1));
    post.kind = Kind::Static;
    let refusal = (0..=262_144).find_map(|nth| {
        post.place = at(nth % 512, nth / 512);
        physics.insert(post).err().map(|error| (nth, error))
    });
    assert_eq!(refusal, Some((262_144, PhysicsError::TooManyBodies)));

    let outcomes =
        [8, 9].map(|count| Convex::polygon(&Vec::from_iter(ring(count).map(|[x, y]| at(x, y)))).err());
    assert_eq!(outcomes, [None, Some(ShapeError::Count(9))]);
}

/// Stands a body on the ground, which must hold it up. It gives what is out of range, if anything is.
fn out_of_range(settings: Settings, mut body: Body) -> Option<&'static str> {
    let mut stand = || {
        let mut physics = Physics::new(settings)?;
        physics.insert(Body::new(Kind::Static, Rect::new(at(-500, -10), at(500, 0))))?;
        body.place.y = -body.outline().bounds().min.y;
        let id = physics.insert(body)?;
        (0..20).try_for_each(|_| physics.step().map(drop))?;
        assert!((physics.get(id).unwrap().place.y - body.place.y).abs() < Fixed::ratio(1, 10));
        Ok(())
    };
    stand().err().map(|error| match error {
        PhysicsError::Range { what, .. } => what,
        other => panic!("{other}"),
    })
}

#[test]
fn a_body_stands_at_each_end_of_each_range_and_is_refused_past_it() {
    type Setter = fn(&mut Settings, &mut Body, Fixed);
    let resize: Setter = |_, body, radius| {
        *body = ball(radius.to_f64());
        body.mass = Fixed::ONE;
    };
    let ranges: [(&str, [f64; 2], Setter); 8] = [
        ("reach", [0.002, 200.0], resize),
        ("mass", [1e-5, 1e7], |_, body, value| body.mass = value),
        ("friction", [0.0, 100.0], |_, body, value| body.friction = value),
        ("restitution", [0.0, 1.0], |_, body, value| body.restitution = value),
        ("damping", [0.0, 1000.0], |_, body, value| body.damping = value),
        ("gravity scale", [-100.0, 100.0], |settings, body, value| {
            (settings.gravity, body.gravity_scale) = (at(0, -0.001), value)
        }),
        ("gravity", [-1000.0, 1000.0], |settings, body, value| {
            (settings.gravity.y, body.gravity_scale) = (value, Fixed::ZERO)
        }),
        ("tick", [0.0005, 0.25], |settings, _, value| settings.tick = value),
    ];
    for (name, range, set) in ranges {
        let [least, most] = range.map(Fixed::from_f64);
        let outcomes = [least - Fixed::STEP, least, most, most + Fixed::STEP].map(|value| {
            let (mut settings, mut body) = (Settings::default(), ball(0.5));
            set(&mut settings, &mut body, value);
            out_of_range(settings, body).map(|what| what.contains(name))
        });
        assert_eq!(outcomes, [Some(true), None, None, Some(true)], "{name}");
    }
    let outcomes = [32, 33].map(|substeps| {
        let mut settings = Settings::default();
        settings.substeps = substeps;
        out_of_range(settings, ball(0.5))
    });
    assert_eq!(outcomes, [None, Some("number of substeps")]);
}

#[test]
fn a_body_is_held_to_1000_metres_and_200_radians_a_second() {
    for (speed, spin) in [(1000, 200), (1001, 201)] {
        let (mut physics, mut body) = (Physics::new(Settings::default()).unwrap(), ball(0.5));
        (body.velocity, body.spin, body.gravity_scale) = (at(speed, -speed), spin.into(), Fixed::ZERO);
        let id = physics.insert(body).unwrap();
        physics.step().unwrap();
        let body = physics.get(id).unwrap();
        assert_eq!((body.velocity, body.spin), (at(1000, -1000), 200.into()));
    }
}

type Node = ai::Node<()>;
type Tree = ai::Tree<(), 64, 64>;

fn run(tree: &Tree, mind: &mut ai::Mind<64, 64>, tick: u64) -> ai::Status {
    tree.run(mind, Tick(tick), ai::Side::Server, |_| ai::Status::Success).status
}

#[test]
fn the_last_node_of_the_deepest_and_widest_trees_runs_and_sets_the_64th_key() {
    use ai::Kind::*;
    fn mark() -> Node {
        Set(63, 1.into()).leaf()
    }
    fn ending(count: usize, filler: Node, last: Node) -> Vec<Node> {
        [vec![filler; count - 1], vec![last]].concat()
    }
    fn key_is(value: i32) -> ai::Test {
        ai::Test::new(0, ai::Comparison::Equal, value)
    }
    type Shape = fn(usize) -> Node;
    let shapes: [(usize, Shape); 7] = [
        (64, |depth| (1..depth).fold(mark(), |inner, _| Succeed.over([inner]))),
        (64, |keys| Set(keys - 1, 1.into()).leaf()),
        (255, |count| Sequence.over(ending(count, Check(key_is(0)).leaf(), mark()))),
        (255, |count| Selector.over(ending(count, Check(key_is(1)).leaf(), mark()))),
        (32, |count| Parallel.over(ending(count, Wait(1.into()).leaf(), mark()))),
        (32, |count| Race.over(ending(count, Wait(1.into()).leaf(), mark()))),
        (24, |place| Selector.over(ending(place, Check(key_is(1)).leaf(), When(key_is(0)).over([mark()])))),
    ];
    for (limit, shape) in shapes {
        let (tree, mut mind) = (Tree::new(&shape(limit)).unwrap(), ai::Mind::new([0; 64]));
        assert!((0..2).any(|tick| run(&tree, &mut mind, tick) == ai::Status::Success) && mind.board[63] == 1);
        assert!(Tree::new(&shape(limit + 1)).is_err(), "{limit}");
    }
}

#[test]
fn a_wait_and_a_cooldown_reach_2_to_the_31_ticks() {
    use ai::Status::*;
    let (wait, mut mind) =
        (Tree::new(&ai::Kind::Wait(i32::MAX.into()).leaf()).unwrap(), ai::Mind::new([0; 64]));
    assert_eq!(
        [1, (1 << 31) - 1, 1 << 31].map(|tick| run(&wait, &mut mind, tick)),
        [Running, Running, Success]
    );
    let cooldown =
        Tree::new(&ai::Kind::Cooldown(0, 5.into()).over([ai::Kind::Wait(0.into()).leaf()])).unwrap();
    let outcomes =
        [1 << 31, (1 << 31) + 1, 1 << 32].map(|tick| run(&cooldown, &mut ai::Mind::new([0; 64]), tick));
    assert_eq!(outcomes, [Success, Failure, Success]);
}

#[test]
fn a_crowd_has_1_048_576_agents() {
    let mut crowd = ai::Crowd::<1, 1>::default();
    let outcomes = [1_048_575, 1_048_576].map(|agent| crowd.put(agent, Some(ai::Mind::new([7]))).is_ok());
    assert_eq!(outcomes, [true, false]);
    assert_eq!(restored(&crowd).get(1_048_575).map(|mind| mind.board), Some([7]));
}

#[derive(Clone, Copy, PartialEq)]
struct Nested(u32);

impl ai::State<()> for Nested {
    type Event = ();

    fn parent(self) -> Option<Self> {
        (self.0 > 1).then(|| Self(self.0 - 1))
    }

    fn react(self, (): &(), (): &mut ()) -> ai::Reaction<Self> {
        ai::Reaction::Pass
    }
}

#[test]
fn a_state_machine_goes_32_deep() {
    let starts = |depth| std::panic::catch_unwind(|| ai::State::start(Nested(depth), &mut ())).is_ok();
    assert_eq!([32, 33].map(starts), [true, false]);
}

#[test]
fn a_finder_takes_16_bytes_a_cell_and_128_with_a_turn_cost() {
    let grid = Grid::new(1024, 1024, |_| 2).unwrap();
    let query = Query::new([0, 0], [9, 9]).by(grid::Algorithm::AStar);
    let bytes = [query, query.turn_cost(Fixed::ONE)].map(|query| {
        let search = || _ = grid::Finder::default().find(&grid, query).unwrap();
        allocation_counter::measure(search).bytes_max / (1024 * 1024)
    });
    assert_eq!(bytes, [16, 128]);
}
