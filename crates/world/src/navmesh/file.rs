//! Our own file, and Polyanya's text.

use tickwire_wire::{DecodeError, Wire};

use super::mesh::{Face, MAX_POLYGONS};
use super::{MeshError, Navmesh};
use crate::TextError;
use crate::text::{lines, mistake, number};

const MAGIC: &[u8] = b"tickwire navmesh";
const VERSION: u8 = 1;

/// Why a file is no mesh.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each has its message")]
pub enum LoadError {
    #[error("this is neither a baked navmesh nor a Polyanya mesh")]
    Unknown,
    #[error("the navmesh has format {0}, and this release reads {VERSION}")]
    Version(u8),
    #[error("the navmesh is cut short or damaged")]
    Damaged,
    #[error(transparent)]
    Text(#[from] TextError),
    #[error(transparent)]
    Mesh(#[from] MeshError),
}

#[derive(Wire)]
#[wire(crate = tickwire_wire)]
struct Saved(#[wire(max_len = MAX_POLYGONS)] Vec<Face>);

impl Navmesh {
    /// A file that [`load`](Self::load) makes the very same mesh of, on any platform.
    pub fn save(&self) -> Vec<u8> {
        let body = Saved(self.faces.clone()).to_bytes().expect("a mesh is within the limits of its file");
        [MAGIC, &[VERSION], &body, &crc32fast::hash(&body).to_le_bytes()].concat()
    }

    /// Reads what [`save`](Self::save) wrote, or a flat mesh in version 2 or 3 of Polyanya's text.
    pub fn load(file: &[u8]) -> Result<Self, LoadError> {
        match file.strip_prefix(MAGIC).map(<[u8]>::split_first) {
            None => from_text(&String::from_utf8_lossy(file)),
            Some(None) => Err(LoadError::Damaged),
            Some(Some((&VERSION, rest))) => {
                let whole = rest
                    .split_last_chunk()
                    .filter(|(body, sum)| crc32fast::hash(body).to_le_bytes() == **sum);
                let saved = whole.ok_or(DecodeError::Truncated).and_then(|(body, _)| Saved::from_bytes(body));
                Ok(Self::of(saved.map_err(|_| LoadError::Damaged)?.0)?)
            }
            Some(Some((version, _))) => Err(LoadError::Version(*version)),
        }
    }
}

fn from_text(text: &str) -> Result<Navmesh, LoadError> {
    let (mut rows, mut last) = (lines(text, &['#']), 1);
    rows.next().filter(|(_, row)| row.trim().eq_ignore_ascii_case("mesh")).ok_or(LoadError::Unknown)?;
    let mut next = || {
        let (line, row) = rows.next().ok_or_else(|| mistake(last, "the mesh ends too soon"))?;
        last = line;
        Ok::<_, TextError>((line, row.split_whitespace()))
    };
    let (line, mut words) = next()?;
    // Version 3 counts from 1, and also lists the polygons that cannot be walked on.
    let first = match number(line, words.next(), "the version")? {
        version @ (2 | 3) => version - 2i64,
        other => return Err(mistake(line, format!("version {other} is not 2 or 3")).into()),
    };
    let (line, mut words) = next()?;
    let mut count = |what| number::<u32>(line, words.next(), what);
    let (vertex_count, polygon_count) = (count("the number of vertices")?, count("the number of polygons")?);
    let (mut vertices, mut outlines, mut places) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..vertex_count {
        let (line, mut words) = next()?;
        vertices.push([number::<f64>(line, words.next(), "x")?, 0.0, number(line, words.next(), "y")?]);
    }
    for _ in 0..polygon_count {
        let (line, mut words) = next()?;
        let mut whole = |what| number::<i64>(line, words.next(), what);
        if first == 0 || whole("whether it can be walked on")? != 0 {
            let outline = (0..whole("the number of sides")?).map(|_| {
                let vertex = whole("a vertex")?;
                let place = vertex.checked_sub(first).and_then(|place| usize::try_from(place).ok());
                place
                    .and_then(|it| vertices.get(it).copied())
                    .ok_or_else(|| mistake(line, format!("there is no vertex {vertex}")))
            });
            let outline = outline.collect::<Result<Vec<_>, _>>()?;
            let doors = outline.iter().map(|_| Ok(u32::from(whole("a neighbour")? >= first))).sum::<Result<
                u32,
                TextError,
            >>(
            )?;
            outlines.push(outline);
            places.push((line, doors));
        }
    }
    let mesh = Navmesh::new(outlines).map_err(|error| match error {
        MeshError::Vertices(nth) | MeshError::Degenerate(nth) | MeshError::Concave(nth) => {
            mistake(places[nth].0, error)
        }
        MeshError::Count(_) => mistake(line, error),
    })?;
    match places.iter().zip(&mesh.polygons).find(|((_, doors), polygon)| *doors != polygon.doors) {
        Some(((line, _), _)) => Err(mistake(
            *line,
            "its neighbours are not the polygons that share its edges; a wall must have a thickness",
        )
        .into()),
        None => Ok(mesh),
    }
}
