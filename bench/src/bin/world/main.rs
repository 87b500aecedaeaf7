//! Paths, physics and behaviour trees beside their peers. Each command prints Markdown for `docs/performance.md`.

mod grids;
mod navmeshes;
mod pile;
mod trees;

use std::path::PathBuf;

use clap::Parser;

#[derive(Parser)]
enum Command {
    /// Each algorithm beside `pathfinding` and `grid_pathfinding`, on Moving AI maps that have their .scen files beside them
    Grids { maps: Vec<PathBuf> },
    /// Paths over OBJ levels beside Detour's. It needs a C++ compiler and Debian's librecast-dev
    Navmeshes { levels: Vec<PathBuf> },
    /// A pile of 1,000 bodies that are awake, beside rapier2d
    Pile,
    /// 10,000 agents, of which a share is active
    Trees,
}

/// The seconds that it takes, and its result.
fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = cpu_time::ThreadTime::now();
    let result = std::hint::black_box(work());
    (start.elapsed().as_secs_f64(), result)
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Grids { maps } => grids::run(&maps),
        Command::Navmeshes { levels } => navmeshes::run(&levels),
        Command::Pile => pile::run(),
        Command::Trees => trees::run(),
    }
}
