//! Each side bakes the level by itself, with the same settings. A query finds both ends on the mesh, and then the corners between them.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use tickwire::exact::{Random, Vec3};
use tickwire::world::Level;
use tickwire::world::navmesh::{BakeOptions, Finder, Navmesh};

use crate::{median, timed};

const PAIRS: usize = 5000;
type Point = [f32; 3];

/// As seen from above.
fn length(corners: &[Point]) -> f32 {
    corners.windows(2).map(|leg| (leg[1][0] - leg[0][0]).hypot(leg[1][2] - leg[0][2])).sum()
}

/// Points within polygons, which have a path between them.
fn pairs(mesh: &Navmesh) -> Vec<[Point; 2]> {
    let (polygons, mut random, mut finder) =
        (Vec::from_iter(mesh.polygons()), Random::new(1), Finder::default());
    let mut point = || {
        let outline = random.pick(&polygons).expect("a mesh has one");
        let middle = outline.iter().fold(Vec3::ZERO, |sum, it| sum + *it) / outline.len() as i32;
        let [x, y, z] = middle
            .lerp(outline[random.below(outline.len() as u64) as usize], random.fraction())
            .to_f64()
            .map(|it| it as f32);
        [x, mesh.height([x, y, z]).unwrap_or(y), z]
    };
    std::iter::repeat_with(|| [point(), point()])
        .filter(|[from, to]| finder.find(mesh, *from, *to).is_ok())
        .take(PAIRS)
        .collect()
}

pub(crate) fn run(levels: &[PathBuf]) -> anyhow::Result<()> {
    let (peer, source) = (
        std::env::current_exe()?.with_file_name("detour-peer"),
        concat!(env!("CARGO_MANIFEST_DIR"), "/detour/peer.cpp"),
    );
    let flags =
        ["-O2", "-std=c++17", "-I/usr/include/recastnavigation", source, "-lRecast", "-lDetour", "-o"];
    ensure!(
        Command::new("c++").args(flags).arg(&peer).status()?.success(),
        "cannot build the peer; is librecast-dev installed?"
    );
    println!(
        "| level | radius | ms to bake | polygons | Detour's | us a path | Detour's | mean length over Detour's | shorter | longer | longer on its polygons |\n|---|{}",
        "--:|".repeat(10)
    );
    for level in levels {
        let mut options = BakeOptions::default();
        compare(&peer, level, &options)?;
        (options.agent.radius, options.agent.height, options.agent.step) = (0.6, 2.0, 0.9);
        compare(&peer, level, &options)?;
    }
    Ok(())
}

fn compare(peer: &Path, file: &Path, options: &BakeOptions) -> anyhow::Result<()> {
    let (level, agent, [wide, high]) =
        (std::fs::read_to_string(file)?.parse::<Level>()?, options.agent, options.voxel_size());
    let (to_bake, mesh) = timed(|| Navmesh::bake(&level, options));
    let (mesh, mut finder) = (mesh?, Finder::default());
    let pairs = pairs(&mesh);
    let mut peer = Command::new(peer).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut input, mut output) = (
        peer.stdin.take().context("no pipe")?,
        BufReader::new(peer.stdout.take().context("no pipe")?).lines(),
    );
    let words = |points: &[Point]| String::from_iter(points.iter().flatten().map(|part| format!("{part} ")));
    writeln!(
        input,
        "{} {} {} {} {wide} {high}",
        agent.radius,
        agent.height,
        agent.step,
        agent.slope.to_degrees()
    )?;
    writeln!(
        input,
        "{} {}{PAIRS} {}",
        level.triangles().len(),
        words(level.triangles().as_flattened()),
        words(pairs.as_flattened())
    )?;
    let mut read = || {
        anyhow::Ok(
            output
                .next()
                .context("the peer has stopped")??
                .split_whitespace()
                .map(str::parse)
                .collect::<Result<Vec<f32>, _>>()?,
        )
    };

    let corner = [0, 1, 2]
        .map(|axis| level.triangles().as_flattened().iter().map(|it| it[axis]).fold(f32::MAX, f32::min));
    let place = |voxels: &Point| {
        [0, 1, 2].map(|axis| {
            f64::from(corner[axis]) + f64::from(voxels[axis]) * f64::from([wide, high, wide][axis])
        })
    };
    let outlines =
        (0..read()?[0] as usize).map(|_| Ok(Vec::from_iter(read()?.as_chunks().0.iter().map(place))));
    let its_mesh = Navmesh::new(outlines.collect::<anyhow::Result<Vec<_>>>()?)?;
    let (polygons, mut ratios, mut counts) = (its_mesh.polygons().len(), Vec::new(), [0; 3]);
    let on_ground = |&[x, y, z]: &Point| {
        [x, its_mesh.height([x, y, z]).filter(|it| (it - y).abs() < 1.0).unwrap_or(y), z]
    };
    for [from, to] in &pairs {
        if let theirs @ [first, .., last] = read()?.as_chunks().0 {
            let (theirs, ours) = (length(theirs), length(&Vec::from_iter(finder.find(&mesh, *from, *to)?)));
            let on_its_mesh =
                length(&Vec::from_iter(finder.find(&its_mesh, on_ground(first), on_ground(last))?));
            ratios.push(ours / theirs);
            let differences = [theirs - ours, ours - theirs, on_its_mesh - theirs];
            counts
                .iter_mut()
                .zip(differences)
                .for_each(|(count, difference)| *count += u32::from(difference > 0.01));
        }
    }
    let mut rounds = [Vec::new(), Vec::new()];
    for _ in 0..11 {
        rounds[0].push(
            timed(|| {
                pairs
                    .iter()
                    .flat_map(|[from, to]| finder.find(&mesh, *from, *to).map(Iterator::last))
                    .flatten()
                    .map(|it| it[0])
                    .sum::<f32>()
            })
            .0,
        );
        writeln!(input, "round")?;
        rounds[1].push(read()?[0].into());
    }
    drop(input);
    peer.wait()?;
    let ([ours, theirs], [shorter, longer, on_its_mesh]) =
        (rounds.map(|it| median(it) * 1e6 / PAIRS as f64), counts);
    println!(
        "| {} | {} | {:.0} | {} | {polygons} | {ours:.1} | {theirs:.1} | {:.3} | {shorter} of {} | {longer} | {on_its_mesh} |",
        file.file_stem().unwrap_or_default().display(),
        agent.radius,
        to_bake * 1e3,
        mesh.polygons().len(),
        ratios.iter().sum::<f32>() / ratios.len() as f32,
        ratios.len(),
    );
    Ok(())
}
