//! `tickwire path` and `tickwire navmesh`.

mod navmesh;
mod picture;
mod rows;
mod scenario;

use std::path::Path;

use anyhow::Context;

pub(crate) use self::navmesh::Command;
pub(crate) use self::scenario::Scenario;

/// Reads a file and makes something of it, and names it in any error.
fn open<T, E: Into<anyhow::Error>>(
    path: &Path,
    make: impl FnOnce(&[u8]) -> Result<T, E>,
) -> anyhow::Result<T> {
    let made =
        std::fs::read(path).map_err(anyhow::Error::from).and_then(|bytes| make(&bytes).map_err(Into::into));
    made.with_context(|| format!("cannot read {}", path.display()))
}

fn write(path: &Path, contents: impl AsRef<[u8]>) -> anyhow::Result<()> {
    std::fs::write(path, contents).with_context(|| format!("cannot write {}", path.display()))
}

/// As seen from above.
fn length(corners: &[[f64; 3]]) -> f64 {
    corners.windows(2).fold(0.0, |sum, leg| sum + (leg[1][0] - leg[0][0]).hypot(leg[1][2] - leg[0][2]))
}
