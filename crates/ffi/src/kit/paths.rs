//! Grids and navmeshes.

use std::cell::RefCell;
use std::sync::Arc;

use tickwire::exact::{Fixed, Vec3};
use tickwire::wire::{DecodeError, Decoder, EncodeError, Encoder, Schema, Version, Wire};
use tickwire::world::grid::{self, Grid, PathError, Query};
use tickwire::world::navmesh::{self, Navmesh};

use super::{TwFixed, TwVec3, fixed::fixed, open_kit, with_kit};
use crate::handles::TwHandle;
use crate::memory::{TwBuffer, TwBytes, foreign, growing, needed, plain};
use crate::status::{Outcome, TwStatus, find, invalid, run};

/// A diagonal step may brush one wall.
pub const TW_CUT_CORNERS: u32 = 1;
/// If the goal cannot be reached, the path ends at the nearest cell that can.
pub const TW_OR_NEAREST: u32 = 2;
/// Corners that a straight line can do without are dropped.
pub const TW_SMOOTHED: u32 = 4;

/// A column and a row, from 0.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct TwCell {
    x: i32,
    y: i32,
}

/// A search of a grid.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct TwQuery {
    size: u32,
    /// `TW_CUT_CORNERS`, `TW_OR_NEAREST` and `TW_SMOOTHED`.
    flags: u32,
    from: TwCell,
    to: TwCell,
    /// What a turn of 45 degrees costs, in cells.
    turn_cost: TwFixed,
}

plain!(TwCell);
growing!(TwQuery);

#[derive(Clone)]
struct Ground(Grid);

#[derive(Clone)]
struct Mesh(Arc<Navmesh>);

/// Either of them, as it is saved. A navmesh has no width.
#[derive(Wire)]
struct Stored {
    width: u32,
    #[wire(max_len = 1 << 30)]
    bytes: Vec<u8>,
}

macro_rules! stored {
    ($Type:ty, $store:expr, $load:expr) => {
        impl Wire for $Type {
            const DEPTH: usize = Stored::DEPTH;

            fn write(&self, encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
                Stored::write(&$store(self), encoder)
            }

            fn read(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
                let Stored { width, bytes } = Wire::read(decoder)?;
                $load(width, &bytes[..]).map_err(|_| DecodeError::Invalid("grid or navmesh"))
            }

            fn schema(version: Version) -> Schema {
                Stored::schema(version)
            }
        }
    };
}

stored!(
    Ground,
    |Ground(grid): &Ground| Stored {
        width: grid.size()[0] as u32,
        bytes: grid.cells().map(|cell| grid.cost(cell)).collect()
    },
    Ground::new
);
stored!(Mesh, |Mesh(mesh): &Mesh| Stored { width: 0, bytes: mesh.save() }, |_, file| Mesh::load(file));

impl Ground {
    fn new(width: u32, costs: &[u8]) -> Outcome<Self> {
        let width = Some(width as usize).filter(|width| *width > 0 && costs.len().is_multiple_of(*width));
        let width = width.ok_or_else(|| invalid("the costs are not whole rows of that width"))?;
        Grid::new(width, costs.len() / width, |[x, y]| costs[y as usize * width + x as usize])
            .map(Self)
            .map_err(invalid)
    }
}

impl Mesh {
    fn load(file: &[u8]) -> Outcome<Self> {
        Navmesh::load(file).map(|mesh| Self(mesh.into())).map_err(invalid)
    }
}

thread_local! {
    static GRID_FINDER: RefCell<grid::Finder> = RefCell::default();
    static MESH_FINDER: RefCell<navmesh::Finder> = RefCell::default();
}

fn with_grid<R>(grid: TwHandle, work: impl FnOnce(&mut Grid) -> Outcome<R>) -> Outcome<R> {
    with_kit(grid, "a grid", |Ground(grid)| work(grid))
}

fn with_mesh(mesh: TwHandle, work: impl FnOnce(&Navmesh) -> Outcome<Option<()>>) -> TwStatus {
    find(|| with_kit(mesh, "a navmesh", |Mesh(mesh)| work(mesh)))
}

/// Opens a grid, from a byte for each cell, row by row: 0 for a wall, 1 for open ground, and more for ground that is so much slower.
#[unsafe(no_mangle)]
pub extern "C" fn tw_grid_open(width: u32, costs: TwBytes, handle: Option<&mut TwHandle>) -> TwStatus {
    open_kit(handle, || Ground::new(width, costs.get("costs")?))
}

/// Gives a box of cells a new cost, from one corner to the other. A change of walls surveys the whole grid.
#[unsafe(no_mangle)]
pub extern "C" fn tw_grid_set(grid: TwHandle, from: TwCell, to: TwCell, cost: u8) -> TwStatus {
    let [xs, ys] = [(from.x, to.x), (from.y, to.y)].map(|(a, b)| a.min(b)..=a.max(b));
    run(|| {
        with_grid(grid, |grid| {
            grid.set(ys.flat_map(|y| xs.clone().map(move |x| ([x, y], cost)))).map_err(invalid)
        })
    })
}

/// Gives a cell's cost, which is 0 outside the grid.
#[unsafe(no_mangle)]
pub extern "C" fn tw_grid_cost(grid: TwHandle, cell: TwCell, cost: Option<&mut u8>) -> TwStatus {
    run(|| with_grid(grid, |grid| needed(cost, "cost").map(|cost| *cost = grid.cost([cell.x, cell.y]))))
}

/// Gives a shortest path as `TwCell`s: the start, each corner and the end. It is `TW_NONE` if walls leave none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_grid_find(
    grid: TwHandle,
    query: *const TwQuery,
    corners: Option<&mut TwBuffer>,
) -> TwStatus {
    find(|| {
        let (TwQuery { flags, from, to, turn_cost, .. }, corners) =
            (foreign!(query)?.read()?, needed(corners, "corners")?);
        let ways = [
            (TW_CUT_CORNERS, Query::cut_corners as fn(_) -> _),
            (TW_OR_NEAREST, Query::or_nearest),
            (TW_SMOOTHED, Query::smoothed),
        ];
        let query = Query::new([from.x, from.y], [to.x, to.y]).turn_cost(fixed(turn_cost));
        let query =
            ways.iter().filter(|(flag, _)| flags & flag != 0).fold(query, |query, (_, way)| way(query));
        with_grid(grid, |grid| {
            GRID_FINDER.with_borrow_mut(|finder| match finder.find(grid, query) {
                Ok(path) => corners.fill_with(path.corners.iter().map(|&[x, y]| TwCell { x, y })).map(Some),
                Err(PathError::Unreachable(_) | PathError::StartInWall(_)) => Ok(None),
                Err(error) => Err(invalid(error)),
            })
        })
    })
}

/// Opens a navmesh, from the bytes of a file that `tickwire navmesh bake` has made.
#[unsafe(no_mangle)]
pub extern "C" fn tw_navmesh_open(file: TwBytes, handle: Option<&mut TwHandle>) -> TwStatus {
    open_kit(handle, || Mesh::load(file.get("file")?))
}

fn parts(point: TwVec3) -> [Fixed; 3] {
    Vec3::from(point).into()
}

/// Gives a shortest path as `TwVec3`s, in the same way. It is `TW_NONE` if there is none, or an end is over 1 from the mesh.
#[unsafe(no_mangle)]
pub extern "C" fn tw_navmesh_find(
    mesh: TwHandle,
    from: TwVec3,
    to: TwVec3,
    corners: Option<&mut TwBuffer>,
) -> TwStatus {
    with_mesh(mesh, |mesh| {
        let corners = needed(corners, "corners")?;
        MESH_FINDER.with_borrow_mut(|finder| {
            let path = finder.find(mesh, parts(from), parts(to)).ok();
            path.map(|path| corners.fill_with(path.map(|point| TwVec3::from(Vec3::from(point))))).transpose()
        })
    })
}

/// Gives the point of the mesh that is nearest to one. It is `TW_NONE` if none is within `reach`.
#[unsafe(no_mangle)]
pub extern "C" fn tw_navmesh_nearest(
    mesh: TwHandle,
    point: TwVec3,
    reach: TwFixed,
    nearest: Option<&mut TwVec3>,
) -> TwStatus {
    with_mesh(mesh, |mesh| {
        needed(nearest, "nearest")
            .map(|out| mesh.nearest(parts(point), fixed(reach)).map(|found| *out = Vec3::from(found).into()))
    })
}
