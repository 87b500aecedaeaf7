//! Every row of each scenario. The contenders take turns by blocks of rows, so that a slow minute is slow for all.

use std::path::PathBuf;

use anyhow::ensure;
use grid_pathfinding::PathingGrid;
use grid_util::{Point, ValueGrid};
use tickwire::world::grid::{Algorithm, Cell, Finder, Grid, Query};

use crate::timed;

/// The coarsest costs that still give the published lengths in 32 bits.
const STRAIGHT: u32 = 5741;
const DIAGONAL: u32 = 8119;

/// As a careful user would write it: a node is an index, a wall goes all round, and no successor is allocated.
fn by_pathfinding(is_open: &[bool], width: i32, [from, to]: [Cell; 2]) -> f64 {
    let index = |[x, y]: Cell| (y + 1) * width + x + 1;
    let successors = |&at: &i32| {
        let is_open = move |step: i32| is_open[(at + step) as usize];
        let straight = [1, -1, width, -width].into_iter().filter(move |step| is_open(*step));
        let diagonal = [[1, width], [1, -width], [-1, width], [-1, -width]].into_iter();
        let diagonal = diagonal.filter(move |[x, y]| is_open(*x) && is_open(*y) && is_open(x + y));
        straight
            .map(move |step| (at + step, STRAIGHT))
            .chain(diagonal.map(move |[x, y]| (at + x + y, DIAGONAL)))
    };
    let left = |at: &i32| {
        let [across, down] = [(at % width - 1).abs_diff(to[0]), (at / width - 1).abs_diff(to[1])];
        across.max(down) * STRAIGHT + across.min(down) * (DIAGONAL - STRAIGHT)
    };
    let found = pathfinding::prelude::astar(&index(from), successors, left, |at| *at == index(to));
    found.map_or(f64::NAN, |(_, cost)| f64::from(cost) / f64::from(STRAIGHT))
}

pub(crate) fn run(maps: &[PathBuf]) -> anyhow::Result<()> {
    println!(
        "| map | `pathfinding` | `grid_pathfinding` | A* | JPS | JPS+ | ms to prepare | with jumps | KiB | with jumps |\n|---|{}",
        "--:|".repeat(9)
    );
    let mut totals = [0.0; 5];
    for map in maps {
        let read: Grid = std::fs::read_to_string(map)?.parse()?;
        let [width, height] = read.size();
        let (to_prepare, plain) =
            timed(|| Grid::new(width as usize, height as usize, |cell| read.cost(cell)));
        let plain = plain?;
        let (to_jump, jumps) = timed(|| plain.clone().with_jumps());
        let is_open = Vec::from_iter(
            (-1..=height).flat_map(|y| (-1..=width).map(move |x| [x, y])).map(|cell| read.cost(cell) > 0),
        );
        let mut peer = PathingGrid::new(width as usize, height as usize, false);
        read.cells().for_each(|[x, y]| peer.set(x, y, read.cost([x, y]) == 0));
        peer.generate_components();

        let rows = Vec::from_iter(
            std::fs::read_to_string(map.with_added_extension("scen"))?.lines().filter_map(|line| {
                let [x, y, u, v, length]: [f64; 5] =
                    Vec::from_iter(line.split_whitespace().skip(4).flat_map(str::parse)).try_into().ok()?;
                Some(([[x as i32, y as i32], [u as i32, v as i32]], length))
            }),
        );
        let (mut seconds, mut finder) = ([0.0; 5], Finder::default());
        for (block, contender) in rows.chunks(100).flat_map(|block| (0..5).map(move |it| (block, it))) {
            let mut ours = |grid, algorithm, [from, to]: [Cell; 2]| {
                finder
                    .find(grid, Query::new(from, to).by(algorithm))
                    .map_or(f64::NAN, |path| path.cost.to_f64())
            };
            let is_right = |&(ends, length): &([Cell; 2], f64)| match contender {
                0 => (by_pathfinding(&is_open, width + 2, ends) - length).abs() < 0.01,
                // It cuts corners, so its lengths are others.
                1 => peer
                    .get_waypoints_single_goal(
                        Point::new(ends[0][0], ends[0][1]),
                        Point::new(ends[1][0], ends[1][1]),
                        false,
                    )
                    .is_some(),
                2 => (ours(&plain, Algorithm::AStar, ends) - length).abs() < 0.01,
                3 => (ours(&plain, Algorithm::Jps, ends) - length).abs() < 0.01,
                _ => (ours(&jumps, Algorithm::JpsPlus, ends) - length).abs() < 0.01,
            };
            let (spent, are_right) = timed(|| block.iter().all(is_right));
            ensure!(are_right, "contender {contender} is wrong on {}", map.display());
            seconds[contender] += spent;
        }
        let means = seconds.map(|seconds| format!("{:.1}", seconds * 1e6 / rows.len() as f64)).join(" | ");
        let (name, [bare, full]) = (
            map.file_stem().unwrap_or_default().display(),
            [&plain, &jumps].map(|grid| grid.memory() / 1024),
        );
        println!(
            "| {name} | {means} | {:.1} | {:.1} | {bare} | {full} |",
            to_prepare * 1e3,
            (to_prepare + to_jump) * 1e3
        );
        totals = std::array::from_fn(|contender| totals[contender] + seconds[contender]);
    }
    println!(
        "| times as fast as `pathfinding`, in all | {} | | | | |",
        totals.map(|total| format!("{:.1}", totals[0] / total)).join(" | ")
    );
    Ok(())
}
