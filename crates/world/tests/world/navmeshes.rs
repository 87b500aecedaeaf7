use tickwire_world::grid::Grid;
use tickwire_world::navmesh::*;
use tickwire_world::{Agent, Level};

use super::solids::{Blocks, house};
use super::*;

type Point = [f64; 3];

fn square(x: f64, z: f64, side: f64) -> Vec<Point> {
    vec![[x, 0.0, z], [x + side, 0.0, z], [x + side, 0.0, z + side], [x, 0.0, z + side]]
}

fn length(path: &[Point]) -> f64 {
    path.windows(2).map(|leg| (leg[1][0] - leg[0][0]).hypot(leg[1][2] - leg[0][2])).sum()
}

fn path(mesh: &Navmesh, from: Point, to: Point) -> Result<Vec<Point>, PathError> {
    Finder::default().find(mesh, from, to).map(Vec::from_iter)
}

#[test]
fn a_path_through_a_point_where_four_polygons_meet_is_straight_5_km_from_the_origin_as_at_it() {
    let paths = [0.0, 5000.0].map(|far: f32| {
        let corners = [[0.0, 0.0], [0.3, 0.0], [0.0, 0.3], [0.3, 0.3]];
        let squares = corners.map(|[x, z]| {
            square(x, z, 0.3)
                .into_iter()
                .map(|it| it.map(|part| (part * 64.0).round() as f32 / 64.0 + far))
                .collect::<Vec<_>>()
        });
        let (mesh, mut finder) = (Navmesh::new(squares).unwrap(), Finder::default());
        [[3.0, 3.0, 35.0, 35.0], [3.0, 35.0, 35.0, 3.0], [19.0, 0.0, 19.0, 38.0], [11.0, 3.0, 27.0, 35.0]]
            .map(|ends| {
                let [x, z, u, w] = ends.map(|part| part / 64.0 + far);
                Vec::from_iter(
                    finder
                        .find(&mesh, [x, far, z], [u, far, w])
                        .unwrap()
                        .map(|point| point.map(|part| part - far)),
                )
            })
    });
    assert!(paths[0] == paths[1] && paths[0].iter().all(|path| path.len() == 2), "{paths:?}");
}

/// Whether a segment keeps to the open cells, whose edges count as open.
fn is_clear(grid: &Grid, from: Point, to: Point) -> bool {
    grid.cells().filter(|cell| grid.cost(*cell) == 0).all(|[x, z]| {
        // A wall is shrunk by a hair, but not where it joins another.
        let side = |across: i32, down: i32| if grid.cost([x + across, z + down]) > 0 { 1e-7 } else { -1e-9 };
        [[1.0, 0.0], [0.0, 1.0]].iter().all(|[wide, tall]| {
            let inset = |across, down, grows: f64| if grows > 0.0 { side(across, down) } else { 1e-7 };
            let bounds = [
                (0, x, inset(-1, 0, *wide), inset(1, 0, *wide)),
                (2, z, inset(0, -1, *tall), inset(0, 1, *tall)),
            ];
            let spans = bounds.map(|(axis, cell, low, high)| {
                [f64::from(cell) + low, f64::from(cell) + 1.0 - high]
                    .map(|it| (it - from[axis]) / (to[axis] - from[axis]))
            });
            spans.iter().map(|[a, b]| a.min(*b)).fold(0.0, f64::max)
                > spans.iter().map(|[a, b]| a.max(*b)).fold(1.0, f64::min)
        })
    })
}

#[test]
fn paths_and_rays_agree_with_a_graph_of_all_that_sees_each_other_where_everything_is_in_line() {
    let (random, finder, mut bent) = (&mut Random::new(1), &mut Finder::default(), 0);
    for _ in 0..150 {
        let mut grid = Grid::new(10, 10, |cell| {
            u8::from(cell.iter().all(|it| (1..9).contains(it)) && random.chance(4, 5))
        })
        .unwrap();
        // The graph would slip between two walls that meet at a point.
        let is_pinched = |grid: &Grid, [x, z]: [i32; 2]| {
            matches!(
                [[x, z], [x + 1, z + 1], [x + 1, z], [x, z + 1]].map(|it| grid.cost(it)),
                [0, 0, 1, 1] | [1, 1, 0, 0]
            )
        };
        while let Some([x, z]) = grid.cells().find(|cell| is_pinched(&grid, *cell)) {
            grid.set([([x, z], 1), ([x + 1, z], 1)]).unwrap();
        }
        let open = Vec::from_iter(
            grid.cells().filter(|cell| grid.cost(*cell) > 0).map(|[x, z]| square(x.into(), z.into(), 1.0)),
        );
        let polygons = open.iter().flat_map(|it| match random.below(3) {
            0 => vec![vec![it[0], it[1], it[2]], vec![it[3], it[2], it[0]]],
            _ => vec![it.clone()],
        });
        let mesh = Navmesh::new(Vec::from_iter(polygons)).unwrap();
        let ends = (0..8).map(|_| {
            let [x, _, z] = random.pick(&open).unwrap()[0];
            [x + random.below(3) as f64 / 2.0, 0.0, z + random.below(3) as f64 / 2.0]
        });
        let is_corner = |[x, z]: &[i32; 2]| {
            [[0, 0], [1, 0], [0, 1], [1, 1]].map(|[u, w]| grid.cost([x - u, z - w])).iter().sum::<u8>() == 3
        };
        let points = Vec::from_iter(
            ends.chain(grid.cells().filter(is_corner).map(|[x, z]| [x.into(), 0.0, z.into()])),
        );
        let direct = |from: &Point, to: &Point| {
            if is_clear(&grid, *from, *to) { length(&[*from, *to]) } else { f64::INFINITY }
        };
        let mut best = Vec::from_iter(
            points.iter().map(|from| Vec::from_iter(points.iter().map(|to| direct(from, to)))),
        );
        let count = points.len();
        for (via, from, to) in
            (0..count.pow(3)).map(|it| (it / count / count, it / count % count, it % count))
        {
            best[from][to] = best[from][to].min(best[from][via] + best[via][to]);
        }
        for (best, from, to) in (0..64).map(|it| (best[it / 8][it % 8], points[it / 8], points[it % 8])) {
            let hit = finder.cast(&mesh, from, to).unwrap();
            assert_eq!(hit.is_none(), is_clear(&grid, from, to), "{from:?} {to:?}");
            if let Some(Hit { share, normal, point, .. }) = hit {
                let at = |share: f64| [0, 1, 2].map(|axis| from[axis] + (to[axis] - from[axis]) * share);
                assert!(
                    is_clear(&grid, from, at((share - 1e-4).max(0.0)))
                        && !is_clear(&grid, from, at(share + 1e-3))
                );
                assert!(
                    length(&[point, at(share)]) < 1e-4
                        && normal[0] * (to[0] - from[0]) + normal[2] * (to[2] - from[2]) < 0.0
                );
            }
            match finder.find(&mesh, from, to).map(Vec::from_iter) {
                Ok(path) => {
                    assert!((length(&path) - best).abs() < 1e-4, "{path:?} is not {best}");
                    assert!(path.windows(2).all(|leg| is_clear(&grid, leg[0], leg[1])));
                    bent += usize::from(path.len() > 2);
                }
                Err(error) => {
                    assert_eq!((error, best), (PathError::Unreachable, f64::INFINITY), "{from:?} {to:?}")
                }
            }
        }
    }
    assert!(bent > 3000);
}

fn bake(level: &Level, change: impl FnOnce(&mut Agent)) -> Result<Navmesh, BakeError> {
    let mut options = BakeOptions::default();
    change(&mut options.agent);
    Navmesh::bake(level, &options)
}

#[test]
fn a_baked_house_has_two_floors_and_the_way_between_them_is_the_ramp() {
    for far in [0.0, 5000f64] {
        let level = Level::new(Vec::from_iter(
            house().0.iter().map(|triangle| triangle.map(|[x, y, z]| [x + far as f32, y, z])),
        ))
        .unwrap();
        let mesh = bake(&level, |_| {}).unwrap();
        let (below, above) = ([far + 7.0, 0.0, 6.0], [far + 7.0, 3.0, 6.0]);
        assert!(
            [below, above]
                .iter()
                .all(|point| (mesh.height([point[0], point[1] + 0.7, point[2]]).unwrap() - point[1]).abs()
                    < 0.2)
        );
        assert!(
            (mesh.height([far - 1.0, 2.0, 1.5]).unwrap() - 1.5).abs() < 0.3
                && mesh.height([far + 11.0, 0.0, 0.0]).is_none()
        );
        let way = path(&mesh, below, above).unwrap();
        assert!(
            way.iter().any(|point| point[0] < far - 2.5) && (20.0..28.0).contains(&length(&way)),
            "{way:?}"
        );
        let edge = mesh.nearest([far + 12.0, 0.0, -5.0], 5.0).unwrap();
        assert!(
            (9.2..=9.6).contains(&(edge[0] - far)) && mesh.nearest([far + 12.0, 0.0, -5.0], 1.0).is_none(),
            "{edge:?}"
        );
        let [lower, upper] =
            [below, above].map(|from| Finder::default().cast(&mesh, from, [far, 0.0, 6.0]).unwrap());
        assert!(lower.is_none() && upper.is_some_and(|hit| hit.point[1] > 2.9 && hit.normal[0] > 0.9));

        let loaded = Navmesh::load(&mesh.save()).unwrap();
        let exact = Vec::from_iter(
            Finder::default().find(&loaded, below.map(Fixed::from_f64), above.map(Fixed::from_f64)).unwrap(),
        );
        assert_eq!(Vec::from_iter(exact.iter().map(|point| point.map(Fixed::to_f64))), way);
    }
}

#[test]
fn an_agent_goes_only_where_its_radius_height_step_and_slope_allow() {
    let floor = || Blocks::default().block([-10.0, -1.0, -3.0], [10.0, 0.0, 3.0]);
    let gate = floor().block([0.0, 0.0, -3.0], [1.0, 4.0, -0.75]).block([0.0, 0.0, 0.75], [1.0, 4.0, 3.0]);
    type Change = fn(&mut Agent);
    let cases: [(Blocks, f64, Change); 4] = [
        (gate, 0.0, |agent| agent.radius = 0.9),
        (floor().block([0.0, 2.2, -3.0], [1.0, 4.0, 3.0]), 0.0, |agent| agent.height = 2.5),
        (floor().block([0.0, 0.0, -3.0], [10.0, 0.35, 3.0]), 0.35, |agent| agent.step = 0.2),
        (
            floor().ramp([-2.0, 0.0, -3.0], [2.0, 2.5, 3.0]).block([2.0, 0.0, -3.0], [10.0, 2.5, 3.0]),
            2.5,
            |agent| agent.slope = 0.4,
        ),
    ];
    for (blocks, height, change) in cases {
        let ways = [|_: &mut Agent| {}, change].map(|change| {
            path(&bake(&blocks.level(), change).unwrap(), [-6.0, 0.0, 0.0], [6.0, height, 0.0])
        });
        assert!(matches!(ways, [Ok(_), Err(PathError::Unreachable)]), "{ways:?}");
    }
}

#[test]
fn a_mesh_or_a_level_that_is_no_good_is_an_error_with_its_place() {
    let error = |bad: &[[f64; 2]]| {
        Navmesh::new([square(0.0, 0.0, 1.0), bad.iter().map(|[x, z]| [*x, 0.0, *z]).collect()]).unwrap_err()
    };
    assert_eq!(error(&[[0.0, 0.0], [1.0, 1.0], [2.0, 2.0]]), MeshError::Degenerate(1));
    assert_eq!(error(&[[0.0, 0.0], [1.0, 0.0], [1.0, 0.0], [0.0, 1.0]]), MeshError::Degenerate(1));
    assert_eq!(error(&[[0.0, 0.0], [4.0, 0.0], [1.0, 1.0], [0.0, 4.0]]), MeshError::Concave(1));
    assert_eq!(error(&[[0.0, 0.0], [4.0, 0.0], [f64::NAN, 1.0]]), MeshError::Vertices(1));

    let text = "mesh\r\n3\r\n4 2\r\n0 0\r\n4 0\r\n4 4\r\n0 4\r\n1 3 1 2 3 2 0 0\r\n1 3 1 3 4 0 1 0\r\n\r\n";
    let mesh = Navmesh::load(text.as_bytes()).unwrap();
    assert_eq!(
        path(&mesh, [9.0, 0.0, 1.0], [1.0; 3]).unwrap_err().to_string(),
        "the start [9.000, 0.000, 1.000] is not on the mesh, nor within reach of it"
    );
    assert!(
        [f64::NAN, 1e300]
            .iter()
            .all(|far| matches!(path(&mesh, [1.0; 3], [*far; 3]), Err(PathError::Goal(_))))
    );
    for (from, to, words) in [
        ("1 3 4", "1 3 5", "line 9: there is no vertex 5"),
        ("\n0 4", "\n2 2", "line 9: polygon 1 is degenerate"),
        ("3 2 0", "3 -2 0", "line 8: its neighbours"),
    ] {
        assert!(
            Navmesh::load(text.replace(from, to).as_bytes()).unwrap_err().to_string().starts_with(words),
            "{words}"
        );
    }
    let mut file = mesh.save();
    assert!((0..file.len()).all(|end| Navmesh::load(&file[..end]).is_err()));
    let resealed = damaged(&file[17..file.len() - 4], 3000)
        .map(|body| [&file[..17], &body, &crc32fast::hash(&body).to_le_bytes()].concat());
    let read = resealed.chain(damaged(text.as_bytes(), 3000)).filter_map(|file| Navmesh::load(&file).ok());
    let mut finder = Finder::default();
    finder.reach = Fixed::MAX;
    assert!(
        read.filter(|mesh| finder.find(mesh, [3.0, 0.0, 1.0], [0.0, 1.0, 9.0]).map(drop).is_ok()
            && finder.cast(mesh, [1.0; 3], [9.0; 3]).is_ok())
            .count()
            > 100
    );
    file[16] = 2;
    assert_eq!(Navmesh::load(&file).unwrap_err(), LoadError::Version(2));

    let level = house().level();
    assert_eq!(bake(&level, |agent| agent.slope = 2.0).unwrap_err(), BakeError::Agent("slope"));
    assert_eq!(bake(&level, |agent| agent.radius = 0.0).unwrap_err(), BakeError::Voxel(0.0));
    assert!(matches!(
        bake(&level, |agent| (agent.radius, agent.height, agent.step) = (0.004, 0.02, 0.0)),
        Err(BakeError::TooLarge(_))
    ));
    assert_eq!(
        bake(&level, |agent| (agent.radius, agent.height) = (40.0, 180.0)).unwrap_err(),
        BakeError::NoGround
    );
}

#[test]
fn a_file_of_the_first_format_opens() {
    let mesh = Navmesh::load(include_bytes!("ramp-1.navmesh")).unwrap();
    assert_eq!(
        path(&mesh, [1.0, 0.0, 3.0], [5.0, 1.0, 6.0]).unwrap(),
        [[1.0, 0.0, 3.0], [4.0, 0.0, 4.0], [5.0, 1.0, 6.0]]
    );
}

#[test]
fn any_heap_of_blocks_bakes_and_every_path_over_it_can_be_walked() {
    let (random, finder, mut walked) = (&mut Random::new(2), &mut Finder::default(), 0);
    for _ in 0..25 {
        let mesh = bake(&Blocks::heap(random).level(), |_| {}).unwrap();
        walked += walk_paths(&mesh, finder, random, 100);
    }
    assert!(walked > 1000);
}

/// Checks that each path is as long as the way back, and that its legs are clear. Gives how many there were.
fn walk_paths(mesh: &Navmesh, finder: &mut Finder, random: &mut Random, count: usize) -> usize {
    let polygons = Vec::from_iter(mesh.polygons());
    let mut point = || {
        let outline = random.pick(&polygons).unwrap();
        outline[0]
            .lerp(outline[1], random.fraction())
            .lerp(outline[2], random.fraction() * random.range(0..=1))
            .to_f64()
    };
    let found = (0..count).map(|_| [point(), point()]).filter(|[from, to]| {
        let [there, back] =
            [[from, to], [to, from]].map(|[from, to]| finder.find(mesh, *from, *to).map(Vec::from_iter).ok());
        assert!(
            (there.as_deref().map_or(-1.0, length) - back.as_deref().map_or(-1.0, length)).abs() < 1e-3,
            "{there:?} {back:?}"
        );
        assert!(
            there
                .iter()
                .flat_map(|path| path.windows(2))
                .all(|leg| finder.cast(mesh, leg[0], leg[1]) == Ok(None)),
            "{there:?}"
        );
        there.is_some()
    });
    found.count()
}

#[test]
#[ignore = "needs real levels in $TICKWIRE_DATA; .ci/run runs it"]
fn real_levels_bake_and_real_meshes_load() {
    let baked = ["dungeon", "nav_test"]
        .map(|name| bake(&data(&format!("obj/{name}.obj")).parse().unwrap(), |_| {}).unwrap());
    let loaded = ["arena-merged", "aurora-merged"]
        .map(|name| Navmesh::load(data(&format!("navmesh/{name}.mesh")).as_bytes()).unwrap());
    for mesh in baked.iter().chain(&loaded) {
        assert!(walk_paths(mesh, &mut Finder::default(), &mut Random::new(1), 300) > 50);
    }
}

#[test]
fn any_room_with_pillars_bakes_with_ground_all_round_them_and_none_in_them() {
    let (random, finder) = (&mut Random::new(3), &mut Finder::default());
    for _ in 0..200 {
        let side = random.range(7..=22);
        let pillars = Vec::from_iter((0..random.range(1..=9)).map(|_| {
            [random.range(2..=2 * side - 2) * 5, random.range(2..=2 * side - 2) * 5, random.range(1..=5)]
                .map(|tenths| tenths as f32 / 10.0)
        }));
        let floor = Blocks::default().block([0.0, -1.0, 0.0], [side as f32, 0.0, side as f32]);
        let room = pillars.iter().fold(floor, |room, [x, z, half]| {
            room.block([x - half, 0.0, z - half], [x + half, 1.0, z + half])
        });
        let mesh = bake(&room.level(), |_| {}).unwrap();
        for point in (0..side * side).map(|nth| [nth / side, 0, nth % side].map(|it| it as f32)) {
            let gaps =
                pillars.iter().map(|[x, z, half]| (point[0] - x).abs().max((point[2] - z).abs()) - half);
            let gap = gaps.fold(f32::MAX, f32::min);
            let has_ground = mesh.height(point).is_some_and(|height| height < 0.5);
            assert!(
                if has_ground {
                    gap > 0.0
                } else {
                    gap < 2.0 || [point[0], point[2]].iter().any(|it| !(2.0..side as f32 - 2.0).contains(it))
                },
                "{side} {pillars:?} {point:?}"
            );
        }
        walk_paths(&mesh, finder, random, 10);
    }
}

#[test]
fn a_path_winds_up_a_spiral_stair() {
    let rim = |nth: usize| [[9.0, 0.0, -9.0, 0.0][nth % 4], nth as f64, [0.0, 9.0, 0.0, -9.0][nth % 4]];
    let mesh = Navmesh::new((0..6).map(|nth| [[0.0; 3], rim(nth), rim(nth + 1)])).unwrap();
    for (from, to) in [([4.0, 0.4, 4.0], [4.0, 3.1, -4.0]), ([4.0, 0.4, 4.0], [-4.0, 4.9, 4.0])] {
        assert!(
            [path(&mesh, from, to), path(&mesh, to, from)]
                .iter()
                .all(|path| path.as_ref().unwrap()[1] == [0.0; 3])
        );
    }
}
