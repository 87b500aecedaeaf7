use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};

use tickwire_world::grid::*;

use super::*;

const ALGORITHMS: [Algorithm; 3] = [Algorithm::AStar, Algorithm::Jps, Algorithm::JpsPlus];

/// Scattered walls or blocks of them, at widths on both sides of a word's.
fn map(random: &mut Random, dearest: i32) -> Grid {
    let (size, walls, block) =
        ([random.range(1..=130), random.range(1..=24)], random.below(45) as u32, random.range(1..=4));
    let ([width, height], seed) =
        (if random.chance(1, 2) { size } else { [size[1], size[0]] }, random.next_u64() >> 1);
    let cost = |[x, y]: Cell| {
        let mut random = Random::new(seed + (x / block * 999 + y / block) as u64);
        if random.chance(walls, 100) { 0 } else { random.range(1..=dearest) as u8 }
    };
    Grid::new(width as usize, height as usize, cost).unwrap()
}

fn cell(random: &mut Random, grid: &Grid) -> Cell {
    grid.size().map(|side| random.range(0..=side - 1))
}

fn price(grid: &Grid, [x, y]: Cell, [across, down]: Cell, cuts: bool) -> Option<f64> {
    let walls = [[x + across, y], [x, y + down]].iter().filter(|side| grid.cost(**side) == 0).count();
    let cost = f64::from(grid.cost([x + across, y + down]));
    (cost > 0.0 && walls <= usize::from(cuts)).then(|| cost * f64::from(across).hypot(down.into()))
}

fn turn(before: Cell, after: Cell) -> f64 {
    let [one, two] = [before, after].map(|[x, y]| f64::from(y).atan2(x.into()));
    if before == [0, 0] { 0.0 } else { ((one - two).cos().acos() / std::f64::consts::FRAC_PI_4).round() }
}

fn dijkstra(grid: &Grid, from: Cell, to: Cell, cuts: bool, turn_cost: f64) -> Option<f64> {
    let (mut queue, mut done) = (BinaryHeap::from([Reverse((0, from, [0, 0]))]), HashSet::new());
    while let Some(Reverse((cost, at, heading))) = queue.pop() {
        if at == to {
            return Some(f64::from_bits(cost));
        } else if done.insert((at, if turn_cost > 0.0 { heading } else { [0, 0] })) {
            for step in (0..9).filter(|it| *it != 4).map(|it| [it % 3 - 1, it / 3 - 1]) {
                let cost = price(grid, at, step, cuts)
                    .map(|price| f64::from_bits(cost) + price + turn_cost * turn(heading, step));
                queue.extend(
                    cost.map(|cost| Reverse((cost.to_bits(), [at[0] + step[0], at[1] + step[1]], step))),
                );
            }
        }
    }
    None
}

/// Walks it cell by cell.
fn cost_of(grid: &Grid, path: Path, [from, to]: [Cell; 2], cuts: bool, turn_cost: f64) -> f64 {
    let (cells, mut heading) = (Vec::from_iter(path.cells()), [0, 0]);
    assert_eq!([cells[0], cells[cells.len() - 1]], [from, to]);
    let steps = cells.windows(2).map(|pair| {
        let step = [pair[1][0] - pair[0][0], pair[1][1] - pair[0][1]];
        price(grid, pair[0], step, cuts).unwrap()
            + turn_cost * turn(std::mem::replace(&mut heading, step), step)
    });
    let cost = steps.sum::<f64>();
    assert!((cost - path.cost.to_f64()).abs() < 1e-3);
    cost
}

fn agree(found: Option<f64>, best: Option<f64>) -> bool {
    found.is_some() == best.is_some() && (found.unwrap_or(0.0) - best.unwrap_or(0.0)).abs() < 1e-3
}

#[test]
fn each_algorithm_finds_a_shortest_path_while_walls_come_and_go() {
    let (random, finder, mut found) = (&mut Random::new(1), &mut Finder::default(), 0);
    for _ in 0..300 {
        let mut grid = map(random, 1).with_jumps();
        for _ in 0..20 {
            let [from, to] = [(); 2].map(|()| cell(random, &grid));
            let changes = [(); 3].map(|()| (cell(random, &grid), random.below(2) as u8));
            grid.set(changes.into_iter().chain([(from, 1)])).unwrap();
            let best = dijkstra(&grid, from, to, false, 0.0);
            assert_eq!(grid.connects(from, to), best.is_some());
            for algorithm in ALGORITHMS {
                let path = finder.find(&grid, Query::new(from, to).by(algorithm)).ok();
                assert!(
                    agree(path.map(|path| cost_of(&grid, path, [from, to], false, 0.0)), best),
                    "{algorithm:?}"
                );
            }
            found += usize::from(best.is_some());
        }
        // Its jumps are mended and the copy's are new, and both expand the very same cells.
        let (copy, query) =
            (restored(&grid), Query::new(grid.nearest_open([0, 0]).unwrap(), [200, 200]).or_nearest());
        let [mended, new] = [&grid, &copy].map(|grid| {
            (finder.find(grid, query).unwrap().corners.to_vec(), Vec::from_iter(finder.searched(grid)))
        });
        assert_eq!(mended, new);
    }
    assert!(found > 2000);
}

#[test]
fn a_star_counts_rough_ground_turns_and_cut_corners() {
    let (random, finder) = (&mut Random::new(2), &mut Finder::default());
    for round in 0..600 {
        let (mut grid, cuts, turn_cost) =
            (map(random, [1, 9, 255][round % 3]), random.chance(1, 2), [0.0, 0.25, 3.0][round / 3 % 3]);
        let [from, to] = [(); 2].map(|()| cell(random, &grid));
        grid.set([(from, 1)]).unwrap();
        let query = Query::new(from, to).turn_cost(Fixed::from_f64(turn_cost));
        let path = finder.find(&grid, if cuts { query.cut_corners() } else { query }).ok();
        let cost = path.map(|path| cost_of(&grid, path, [from, to], cuts, turn_cost));
        assert!(agree(cost, dijkstra(&grid, from, to, cuts, turn_cost)), "{round}");
    }
}

#[test]
fn costs_are_fine_enough_to_tell_long_ways_apart() {
    // 2,378 diagonal steps are 0.00015 shorter than 3,363 straight ones.
    let grid = Grid::new(2379, 2379, |_| 1).unwrap();
    let cost =
        Finder::default().find(&grid, Query::new([0, 0], [2378, 2378]).by(Algorithm::AStar)).unwrap().cost;
    assert!((cost.to_f64() - 2378.0 * 2f64.sqrt()).abs() < 1e-7 && cost < 3363.into());
    let turning = Query::new([0, 0], [9, 9]).turn_cost(Fixed::ONE);
    assert_eq!(Finder::default().find(&grid, turning), Err(PathError::TooLargeToTurn));
}

#[test]
fn a_goal_that_cannot_be_reached_is_refused_with_no_search_or_gives_way_to_the_nearest() {
    let (random, finder) = (&mut Random::new(3), &mut Finder::default());
    for _ in 0..500 {
        let (grid, to) = (map(random, 1), [random.range(-9..=140), random.range(-9..=40)]);
        let Some(from) = grid.nearest_open(cell(random, &grid)).filter(|from| !grid.connects(*from, to))
        else {
            continue;
        };
        assert_eq!(finder.advance(&grid, &mut Query::new(from, to), 0), Err(PathError::Unreachable(to)));
        let square = |cell: Cell| (cell[0] - to[0]).pow(2) + (cell[1] - to[1]).pow(2);
        let end = *finder.find(&grid, Query::new(from, to).or_nearest()).unwrap().corners.last().unwrap();
        assert_eq!(
            Some(square(end)),
            grid.cells().filter(|cell| grid.connects(from, *cell)).map(square).min()
        );
    }
    let grid: Grid = "..".parse().unwrap();
    assert_eq!([i32::MIN, i32::MAX].map(|far| grid.nearest_open([far; 2])), [Some([0, 0]), Some([1, 0])]);
}

#[test]
fn a_smoothed_path_is_no_longer_touches_no_wall_and_keeps_off_rough_ground() {
    let (random, finder, mut shorter) = (&mut Random::new(4), &mut Finder::default(), 0);
    for _ in 0..500 {
        let grid = map(random, 1);
        let query = Query::new(cell(random, &grid), cell(random, &grid));
        let Ok(plain) = finder.find(&grid, query).map(|path| path.length()) else { continue };
        let path = finder.find(&grid, query.smoothed()).unwrap();
        assert!(path.length() <= plain + Fixed::ratio(1, 1000));
        shorter += usize::from(path.length() < plain - Fixed::HALF);
        for (leg, step) in
            path.corners.windows(2).flat_map(|leg| (0..=840).map(move |step| (leg, f64::from(step) / 840.0)))
        {
            let [x, y] =
                [0, 1].map(|axis| f64::from(leg[0][axis]) + f64::from(leg[1][axis] - leg[0][axis]) * step);
            let near = [[1e-6, 1e-6], [1e-6, -1e-6], [-1e-6, 1e-6], [-1e-6, -1e-6]];
            assert!(
                grid.sees(leg[0], leg[1])
                    && near
                        .iter()
                        .all(|[u, v]| grid.cost([(x + u).round() as i32, (y + v).round() as i32]) > 0)
            );
        }
    }
    assert!(shorter > 100);
    let swamp: Grid = "..999..\n..999..\n.......".parse().unwrap();
    assert!(
        finder
            .find(&swamp, Query::new([0, 0], [6, 0]).smoothed())
            .unwrap()
            .cells()
            .all(|cell| swamp.cost(cell) == 1)
    );
}

#[test]
fn a_search_that_is_spread_over_ticks_ends_in_the_same_tick_whatever_its_finder_did_between() {
    let (random, [calm, busy]) = (&mut Random::new(5), &mut [(); 2].map(|()| Finder::default()));
    for algorithm in ALGORITHMS {
        let grid =
            Grid::new(60, 60, |cell| u8::from(cell == [0, 0] || random.chance(4, 5))).unwrap().with_jumps();
        let whole = Query::new([0, 0], [59, 59]).or_nearest().by(algorithm);
        let (mut first, mut second, path) = (whole, whole, busy.find(&grid, whole).unwrap().corners.to_vec());
        let ticks = (1..).find(|tick| {
            _ = busy.find(&grid, Query::new(cell(random, &grid), [0, 0]));
            second = restored(&second);
            let found = calm.advance(&grid, &mut first, 7).unwrap().map(|path| path.corners.to_vec());
            assert_eq!(
                found.as_deref(),
                busy.advance(&grid, &mut second, 7).unwrap().map(|path| path.corners)
            );
            assert!(found.is_some() || calm.searched(&grid).count() == tick * 7);
            found.inspect(|found| assert_eq!(*found, path)).is_some()
        });
        assert!(ticks > Some(5));
    }
}

#[test]
fn a_wall_that_is_built_during_a_search_is_not_walked_through() {
    let (mut grid, mut query, mut finder) = (
        Grid::new(30, 3, |_| 1).unwrap(),
        Query::new([0, 0], [29, 0]).by(Algorithm::AStar),
        Finder::default(),
    );
    assert_eq!(finder.advance(&grid, &mut query, 10), Ok(None));
    grid.set([([3, 0], 0)]).unwrap();
    assert!(finder.advance(&grid, &mut query, 999).unwrap().unwrap().cells().all(|cell| cell != [3, 0]));
}

#[test]
fn what_cannot_be_asked_or_read_is_an_error_with_its_place() {
    let (mut grid, mut finder) = (".@\n.2".parse::<Grid>().unwrap(), Finder::default());
    let mut error = |grid: &Grid, query| finder.find(grid, query).unwrap_err().to_string();
    assert_eq!(error(&grid, Query::new([1, 0], [0, 0])), "the start [1, 0] is inside a wall");
    assert_eq!(
        error(&grid, Query::new([i32::MIN, 2], [0, 0])),
        "the start [-2147483648, 2] is outside the grid"
    );
    assert!(error(&grid, Query::new([0, 0], [0, 1]).by(Algorithm::Jps)).contains("use A*"));
    assert!(error(&grid, Query::new([0, 0], [0, 1]).turn_cost(-Fixed::ONE)).contains("turn cost is -1"));
    assert_eq!(
        (grid.set([([1, 1], 1), ([2, 0], 1)]), grid.cost([1, 1])),
        (Err(GridError::Outside([2, 0])), 2)
    );
    grid.set([([1, 1], 1)]).unwrap();
    assert!(error(&grid, Query::new([0, 0], [0, 1]).by(Algorithm::JpsPlus)).contains("with_jumps"));

    let clean = "type octile\nheight 2\nwidth 3\nmap\n.@T\nGS.\n";
    let saved =
        ["\u{feff}TYPE octile\r\nWidth\t3\r\nHeight 2\r\n\r\nMap\r\n.@t  \r\ngs.\r\n\r\n\r\n", ".##\r..."];
    assert!(saved.iter().all(|text| text.parse::<Grid>() == clean.parse()));
    for (text, words) in [
        (clean.replace("GS.", "GS"), "line 6: this row has 2 cells, and the map is 3 wide"),
        (clean.replace("GS.", "G?."), "line 6: column 2 has '?'"),
        (clean.replace("GS.", ""), "line 5: the map is 2 high, and ends after 1 rows"),
        (format!("{clean}..."), "line 7: the map is 2 high, and this is one row more"),
        (clean.replace('3', "x"), "line 3: expected the width, and found \"x\""),
        (String::new(), "1 to 4096 cells each way"),
    ] {
        assert!(text.parse::<Grid>().unwrap_err().to_string().contains(words), "{words}");
    }
    let from_text =
        damaged(clean.as_bytes(), 2000).filter_map(|bytes| String::from_utf8_lossy(&bytes).parse().ok());
    let read = from_text
        .chain(damaged(&grid.to_bytes().unwrap(), 2000).filter_map(|bytes| Grid::from_bytes(&bytes).ok()));
    assert!(
        read.filter(|grid| finder.find(grid, Query::new([0, 0], [9, 9]).or_nearest()).is_ok()).count() > 100
    );
}
