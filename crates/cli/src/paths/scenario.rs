use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use clap::{Args, ValueEnum};
use serde_json::json;
use tickwire::exact::Fixed;
use tickwire::world::grid::{self, Algorithm, Grid, Query};
use tickwire::world::navmesh::{self, LoadError, Navmesh};

use super::rows::{self, Row};
use super::{length, open, picture, write};
use crate::report::{Report, rounded};
use crate::terminal::{interrupted, progress};

const TOLERANCE: f64 = 0.01;
/// Of the rows that differ or cannot be run, so many are printed.
const SHOWN: usize = 20;

/// Find the path for each row of a Moving AI scenario file, and compare its length with the file's
#[derive(Args)]
#[command(
    after_help = "Example:\n  tickwire path samples/keep.map samples/keep.scen --algo astar --plot keep.svg"
)]
pub(crate) struct Scenario {
    /// A Moving AI map, or a navmesh
    map: PathBuf,
    #[arg(value_name = "SCEN")]
    scenario: PathBuf,
    /// For a grid [default: the fastest that suits the map]
    #[arg(long)]
    algo: Option<Algo>,
    /// Draw one row's path and the cells that were searched, as SVG
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// The row to draw, from 1 [default: that with the longest path]
    #[arg(long, requires = "plot")]
    row: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Algo {
    Astar,
    Jps,
    #[value(name = "jps+")]
    JpsPlus,
}

#[allow(clippy::large_enum_variant, reason = "there is only one")]
enum Map {
    Grid(Grid, grid::Finder, Option<Algorithm>),
    Mesh(Navmesh, navmesh::Finder),
}

impl Map {
    /// Fills in the corners, of which there are none if there is no path. It gives what is wrong with the row, and fails if no row can be run.
    fn find(&mut self, row: &Row, corners: &mut Vec<[f64; 3]>) -> anyhow::Result<Option<String>> {
        corners.clear();
        match self {
            Self::Grid(..) if [row.from, row.to].as_flattened().iter().any(|part| part.fract() != 0.0) => {
                return Ok(Some("a cell's x and y are whole numbers".into()));
            }
            Self::Grid(grid, finder, algorithm) => {
                let query = Query::new(row.from.map(|part| part as i32), row.to.map(|part| part as i32));
                match finder.find(grid, algorithm.map_or(query, |algorithm| query.by(algorithm))) {
                    Ok(path) => corners.extend(path.corners.iter().map(|[x, y]| [*x, 0, *y].map(f64::from))),
                    Err(grid::PathError::Unreachable(_)) => {}
                    Err(grid::PathError::NeedsAStar) => {
                        bail!("the map has rough ground, which only --algo astar can weigh")
                    }
                    Err(error) => return Ok(Some(error.to_string())),
                }
            }
            Self::Mesh(mesh, finder) => {
                let [from, to] =
                    [row.from, row.to].map(|[x, z]| [x, mesh.height([x, 0.0, z]).unwrap_or(0.0), z]);
                match finder.find(mesh, from, to) {
                    Ok(path) => corners.extend(path),
                    Err(navmesh::PathError::Unreachable | navmesh::PathError::Goal(_)) => {}
                    Err(error) => return Ok(Some(error.to_string())),
                }
            }
        }
        Ok(None)
    }
}

impl Scenario {
    fn open_map(&self, bytes: &[u8]) -> anyhow::Result<Map> {
        match Navmesh::load(bytes) {
            Err(LoadError::Unknown) => {
                let grid: Grid = str::from_utf8(bytes)?.parse()?;
                let grid =
                    if self.algo.is_none_or(|algo| algo == Algo::JpsPlus) { grid.with_jumps() } else { grid };
                let algorithm = self
                    .algo
                    .map(|algo| [Algorithm::AStar, Algorithm::Jps, Algorithm::JpsPlus][algo as usize]);
                Ok(Map::Grid(grid, grid::Finder::default(), algorithm))
            }
            mesh => {
                let mut finder = navmesh::Finder::default();
                finder.reach = Fixed::from_f64(TOLERANCE);
                Ok(Map::Mesh(mesh?, finder))
            }
        }
    }

    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let (mut map, rows) =
            (open(&self.map, |bytes| self.open_map(bytes))?, open(&self.scenario, rows::read)?);
        let (mut lengths, mut errors, mut corners, mut spent) =
            (Vec::new(), Vec::new(), Vec::new(), Duration::ZERO);
        for row in progress(Some(rows.len() as u64), "rows").wrap_iter(rows.iter()) {
            ensure!(!interrupted(), "stopped by a signal");
            let start = Instant::now();
            let error = map.find(row, &mut corners)?;
            spent += start.elapsed();
            errors.extend(
                error.map(|error| format!("{}, line {}: {error}", self.scenario.display(), row.line)),
            );
            lengths.push((!corners.is_empty()).then(|| length(&corners)));
        }
        if let Some(file) = &self.plot {
            let longest = (1..)
                .zip(&lengths)
                .max_by(|one, two| one.1.unwrap_or(-1.0).total_cmp(&two.1.unwrap_or(-1.0)));
            let row = self.row.or(longest.map(|(row, _)| row)).and_then(|row| rows.get(row.checked_sub(1)?));
            map.find(row.with_context(|| format!("--row must be from 1 to {}", rows.len()))?, &mut corners)?;
            let picture = match &map {
                Map::Grid(grid, finder, _) => {
                    picture::of_grid(grid, finder.searched(grid).filter(|_| !corners.is_empty()), &corners)
                }
                Map::Mesh(mesh, _) => picture::of_mesh(mesh, &corners),
            };
            write(file, picture)?;
        }
        Ok(report(&rows, &lengths, errors, spent))
    }
}

fn report(rows: &[Row], lengths: &[Option<f64>], errors: Vec<String>, spent: Duration) -> Report {
    let differs = |(_, (row, found)): &(usize, (&Row, &Option<f64>))| {
        found.is_none_or(|found| (found - row.length).abs() > TOLERANCE)
    };
    let differing = Vec::from_iter((1..).zip(rows.iter().zip(lengths)).filter(differs));
    let lines = String::from_iter(differing.iter().take(SHOWN).map(|(_, (row, found))| {
        let found = found.map_or("no path".into(), |found| format!("{found:.3}"));
        format!("line {}: the file has {}, and we found {found}\n", row.line, row.length)
    }));
    let mean = rounded(spent.as_secs_f64() * 1e6 / rows.len() as f64);
    let text = format!(
        "{lines}{} rows, of which {} differ from the file's lengths; {mean:.1} us a query",
        rows.len(),
        differing.len()
    );
    let differing = differing.iter().map(
        |(nth, (row, found))| json!({ "row": nth, "line": row.line, "expected": row.length, "found": found }),
    );
    let failure = (!errors.is_empty()).then(|| errors[..errors.len().min(SHOWN)].join("\n"));
    Report {
        text,
        json: json!({ "lengths": lengths, "mean_query_us": mean, "differing": Vec::from_iter(differing), "errors": errors }),
        failure,
    }
}
