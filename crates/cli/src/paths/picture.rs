//! Maps and paths from above, as SVG.

use tickwire::world::grid::{Cell, Grid};
use tickwire::world::navmesh::Navmesh;

const PIXELS: f64 = 900.0;

/// Over a background, a path with a green start and a red end.
fn svg([left, top, width, height]: [f64; 4], background: &str, path: &[[f64; 3]]) -> String {
    let pixel = width.max(height) / PIXELS;
    let points = String::from_iter(path.iter().map(|[x, _, z]| format!("{x},{z} ")));
    let ends =
        [(path.first(), "#009e73"), (path.last(), "#d50000")].into_iter().filter_map(|(end, colour)| {
            end.map(|[x, _, z]| {
                format!("<circle cx='{x}' cy='{z}' r='{}' fill='{colour}' stroke='#fff'/>\n", 7.0 * pixel)
            })
        });
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{:.0}' height='{:.0}' viewBox='{left} {top} {width} {height}' stroke-width='{pixel}'>\n\
         <rect x='{left}' y='{top}' width='{width}' height='{height}' fill='#30343f'/>\n{background}\
         <polyline points='{points}' fill='none' stroke='#d55e00' stroke-width='{}' stroke-linejoin='round'/>\n{}</svg>\n",
        width / pixel,
        height / pixel,
        3.0 * pixel,
        String::from_iter(ends)
    )
}

/// The cells come row by row, and each run of them is one rectangle.
fn cells(cells: impl Iterator<Item = Cell>, colour: &str) -> String {
    let cells = Vec::from_iter(cells);
    let runs = cells.chunk_by(|one, two| [one[0] + 1, one[1]] == *two);
    let outline =
        String::from_iter(runs.map(|run| format!("M{} {}h{}v1H{0}z", run[0][0], run[0][1], run.len())));
    format!("<path d='{outline}' fill='{colour}' shape-rendering='crispEdges'/>\n")
}

/// Rough ground is brown, and the cells that were searched are blue.
pub(super) fn of_grid(grid: &Grid, searched: impl Iterator<Item = Cell>, path: &[[f64; 3]]) -> String {
    let ground = [(0, "#f4f1ea"), (1, "#c9b28a")]
        .map(|(least, colour)| cells(grid.cells().filter(|cell| grid.cost(*cell) > least), colour));
    let path = Vec::from_iter(path.iter().map(|point| point.map(|part| part + 0.5)));
    let [width, height] = grid.size().map(f64::from);
    svg([0.0, 0.0, width, height], &(ground.concat() + &cells(searched, "#56b4e9")), &path)
}

/// The lowest ground is blue and the highest yellow, and an upper floor lets the one beneath show through.
pub(super) fn of_mesh(mesh: &Navmesh, path: &[[f64; 3]]) -> String {
    let mut polygons = Vec::from_iter(
        mesh.polygons().map(|outline| Vec::from_iter(outline.iter().map(|point| point.to_f64()))),
    );
    let height =
        |outline: &[[f64; 3]]| outline.iter().map(|point| point[1]).sum::<f64>() / outline.len() as f64;
    polygons.sort_by(|one, two| height(one).total_cmp(&height(two)));
    let [[left, wide], [low, high], [top, deep]] = [0, 1, 2].map(|axis| {
        let parts = || polygons.iter().flatten().map(|point| point[axis]);
        let least = parts().fold(f64::MAX, f64::min);
        [least, parts().fold(least, f64::max) - least]
    });
    let background = String::from_iter(polygons.iter().map(|outline| {
        let points = String::from_iter(outline.iter().map(|[x, _, z]| format!("{x:.4},{z:.4} ")));
        let hue = 210.0 - 160.0 * (height(outline) - low) / high.max(1.0);
        format!("<polygon points='{points}' fill='hsl({hue:.0},70%,75%)' fill-opacity='0.8' stroke='#30343f' stroke-opacity='0.4'/>\n")
    }));
    let margin = wide.max(deep) / 50.0;
    svg([left - margin, top - margin, wide + 2.0 * margin, deep + 2.0 * margin], &background, path)
}
