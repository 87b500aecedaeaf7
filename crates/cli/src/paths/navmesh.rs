use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde_json::json;
use tickwire::exact::Fixed;
use tickwire::world::navmesh::{BakeOptions, Finder, Navmesh};
use tickwire::world::{Agent, Level};

use super::{length, open, picture, write};
use crate::report::{Report, rounded};
use crate::terminal::spinner;

/// Bake a level into a navmesh, and find paths over one
#[derive(Args)]
#[command(
    after_help = "Example:\n  tickwire navmesh bake games/shooter/level.obj --out level.navmesh --plot level.svg"
)]
pub(crate) struct Command {
    #[command(subcommand)]
    act: Act,
    /// Draw it from above, as SVG
    #[arg(long, value_name = "FILE", global = true)]
    plot: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Act {
    Bake(Bake),
    Path(Path),
}

/// Find where an agent can walk in an OBJ level that has y up
#[derive(Args)]
#[command(
    after_help = "Example:\n  tickwire navmesh bake games/shooter/level.obj --out level.navmesh --radius 0.5"
)]
struct Bake {
    level: PathBuf,
    /// Where to save the mesh
    #[arg(long, short, value_name = "FILE")]
    out: PathBuf,
    /// The agent's, in the level's units
    #[arg(long, default_value_t = Agent::PERSON.radius)]
    radius: f32,
    /// The agent's
    #[arg(long, default_value_t = Agent::PERSON.height)]
    height: f32,
    /// The highest that it walks up
    #[arg(long, default_value_t = Agent::PERSON.step)]
    step: f32,
    /// The steepest ground that it stands on
    #[arg(long, value_name = "DEGREES", default_value_t = Agent::PERSON.slope.to_degrees())]
    slope: f32,
    /// The width of a voxel [default: half of the radius]
    #[arg(long)]
    voxel: Option<f32>,
}

/// Find the shortest path between two points
#[derive(Args)]
#[command(
    after_help = "Example:\n  tickwire navmesh path level.navmesh --from 0,1.2,0 --to -20,0,30 --plot path.svg"
)]
struct Path {
    /// A baked file, or a Polyanya mesh
    mesh: PathBuf,
    /// The start
    #[arg(long, value_name = "X,Y,Z", value_parser = point, allow_hyphen_values = true)]
    from: [f64; 3],
    /// The goal
    #[arg(long, value_name = "X,Y,Z", value_parser = point, allow_hyphen_values = true)]
    to: [f64; 3],
    /// How far from the mesh they may be
    #[arg(long, default_value_t = Finder::default().reach.to_f64())]
    reach: f64,
}

fn point(text: &str) -> Result<[f64; 3], &'static str> {
    let parts: Option<Vec<f64>> = text.split(',').map(|part| part.trim().parse().ok()).collect();
    parts.and_then(|parts| parts.try_into().ok()).ok_or("expected three numbers, such as 4,0,-2.5")
}

impl Command {
    pub(crate) fn run(self) -> anyhow::Result<Report> {
        let (mesh, corners, report) = match self.act {
            Act::Bake(bake) => bake.run(),
            Act::Path(path) => path.run(),
        }?;
        self.plot.map(|file| write(&file, picture::of_mesh(&mesh, &corners))).transpose()?;
        Ok(report)
    }
}

impl Bake {
    fn run(self) -> anyhow::Result<(Navmesh, Vec<[f64; 3]>, Report)> {
        let (_progress, mut options) = (spinner("baking"), BakeOptions::default());
        // The names in an OBJ file are in any encoding, and we read none of them.
        let level = open(&self.level, |bytes| String::from_utf8_lossy(bytes).parse::<Level>())?;
        let agent = &mut options.agent;
        (agent.radius, agent.height, agent.step, agent.slope) =
            (self.radius, self.height, self.step, self.slope.to_radians());
        options.voxel = self.voxel;
        let mesh = Navmesh::bake(&level, &options)?;
        let (file, triangles, polygons) = (mesh.save(), level.triangles().len(), mesh.polygons().len());
        write(&self.out, &file)?;
        let text = format!("{triangles} triangles gave {polygons} polygons, in {} bytes", file.len());
        let json = json!({ "triangles": triangles, "polygons": polygons, "bytes": file.len() });
        Ok((mesh, Vec::new(), Report { text, json, failure: None }))
    }
}

impl Path {
    fn run(self) -> anyhow::Result<(Navmesh, Vec<[f64; 3]>, Report)> {
        let (mesh, mut finder) = (open(&self.mesh, Navmesh::load)?, Finder::default());
        finder.reach = Fixed::from_f64(self.reach);
        let corners = Vec::from_iter(finder.find(&mesh, self.from, self.to)?);
        let lines = String::from_iter(corners.iter().map(|[x, y, z]| format!("{x:.3}, {y:.3}, {z:.3}\n")));
        let text = format!("{lines}{:.3} long, as seen from above", length(&corners));
        let json = json!({ "corners": Vec::from_iter(corners.iter().map(|it| it.map(rounded))), "length": rounded(length(&corners)) });
        Ok((mesh, corners, Report { text, json, failure: None }))
    }
}
