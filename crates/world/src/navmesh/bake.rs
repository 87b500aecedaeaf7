//! From a level to a mesh, by `rerecast`, a port of Recast: voxels, regions, contours, polygons and detail.

use rerecast::{
    Aabb3d, AreaType, BuildContoursFlags, DetailNavmesh, HeightfieldBuilder, PolygonNavmesh, TriMesh,
};
use tickwire_exact::{Fixed, Vec3};

use super::holes::bridge_holes;
use super::mesh::Face;
use super::{MeshError, Navmesh};
use crate::{Agent, Level};

/// Recast numbers its spans in 24 bits.
const MAX_COLUMNS: f32 = (1 << 24) as f32;
const MAX_SIDE: f32 = 16_384.0;
// In voxels, as in Recast's own tool.
const LEAST_REGION: u16 = 8 * 8;
const MERGED_REGION: u16 = 20 * 20;
const LONGEST_EDGE: u16 = 40;
const EDGE_ERROR: f32 = 1.3;
const DETAIL_SPACING: f32 = 6.0;
const MAX_SIDES: u16 = 6;

/// How a level is baked.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct BakeOptions {
    /// Who is to walk on it.
    pub agent: Agent,
    /// The width of a voxel. Default: half of the agent's radius. Less follows walls more closely, and takes longer.
    pub voxel: Option<f32>,
}

/// Why a level could not be baked.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each has its message")]
pub enum BakeError {
    #[error(
        "the agent's {0} is out of range: a size must be 0 to 100 voxels, its height 2 or more, and its slope under a right angle"
    )]
    Agent(&'static str),
    #[error("a voxel is {0} wide, and must be 0.001 or more")]
    Voxel(f32),
    #[error(
        "the level is {0:.0?} voxels large, and may be {MAX_SIDE} each way and {MAX_COLUMNS} on the ground; use larger voxels"
    )]
    TooLarge([f32; 3]),
    #[error(
        "the agent can stand nowhere; check that y is up, that floors face upward, and that the agent is in the level's units"
    )]
    NoGround,
    #[error("Recast failed: {0}")]
    Recast(String),
    #[error(transparent)]
    Mesh(#[from] MeshError),
}

impl BakeOptions {
    /// The width and height of a voxel. The width is rounded up to 8 bits, so that every vertex is exact and each polygon stays convex.
    pub fn voxel_size(&self) -> [f32; 2] {
        let width = self.voxel.unwrap_or(self.agent.radius / 2.0);
        let width = f32::from_bits(width.to_bits().saturating_add(0xffff) & !0xffff);
        [width, width * 2.0 / 3.0]
    }
}

impl Navmesh {
    /// Finds where an agent can stand and walk. This uses floats, so a lockstep game bakes once and ships the [file](Self::save).
    pub fn bake(level: &Level, options: &BakeOptions) -> Result<Self, BakeError> {
        let ([width, height], agent) = (options.voxel_size(), options.agent);
        if !(0.001..f32::INFINITY).contains(&width) {
            return Err(BakeError::Voxel(options.voxel.unwrap_or(agent.radius / 2.0)));
        }
        let checks = [
            ("radius", agent.radius / width, 0.0..=100.0),
            ("height", agent.height / width, 2.0..=100.0),
            ("step", agent.step / width, 0.0..=100.0),
            ("slope", agent.slope, 0.0..=1.57),
        ];
        if let Some((name, ..)) = checks.iter().find(|(_, value, range)| !range.contains(value)) {
            return Err(BakeError::Agent(name));
        }
        let vertices = level.triangles().iter().flatten().map(|vertex| glam::Vec3::from(*vertex));
        let (min, max) = vertices
            .clone()
            .fold((glam::Vec3::MAX, glam::Vec3::MIN), |(min, max), it| (min.min(it), max.max(it)));
        let voxels = (max - min) / glam::Vec3::new(width, height, width);
        if voxels.max_element() > MAX_SIDE || voxels.x * voxels.z > MAX_COLUMNS {
            return Err(BakeError::TooLarge(voxels.into()));
        }
        let count = level.triangles().len();
        let mut soup = TriMesh {
            vertices: vertices.map(|vertex| (vertex - min).into()).collect(),
            indices: (0..count as u32).map(|nth| glam::UVec3::new(0, 1, 2) + 3 * nth).collect(),
            area_types: vec![AreaType::NOT_WALKABLE; count],
        };
        soup.mark_walkable_triangles(agent.slope);
        let aabb = Aabb3d { min: glam::Vec3::ZERO, max: max - min };
        // The port keeps Recast's fixed buffers, and an odd level may overrun one.
        let baked = std::panic::catch_unwind(|| {
            recast(soup, HeightfieldBuilder { aabb, cell_size: width, cell_height: height }, agent)
        });
        let (polygons, detail) = baked
            .unwrap_or_else(|_| Err("it panicked".into()))
            .map_err(|error| BakeError::Recast(error.to_string()))?;

        let exact = |point: [f32; 3]| Vec3::from(point.map(|part| Fixed::from_f64(part.into())));
        let (origin, voxel) = (exact(min.into()), exact([width, height, width]));
        let faces = polygons.polygons().zip(&detail.meshes).filter_map(|(outline, part)| {
            let outline = Vec::from_iter(outline.map(|vertex| {
                let [x, y, z] = polygons.vertices[usize::from(vertex)].to_array().map(i32::from);
                origin + Vec3::new(voxel.x * x, voxel.y * y, voxel.z * z)
            }));
            let triangles =
                &detail.triangles[part.base_triangle_index as usize..][..part.triangle_count as usize];
            // Recast lifts the detail by a voxel.
            let vertex = |nth: u8| {
                detail.vertices[part.base_vertex_index as usize + usize::from(nth)] - glam::Vec3::Y * height
            };
            let ground = triangles
                .iter()
                .map(|triangle| triangle.map(|nth| origin + exact(vertex(nth).into())))
                .collect();
            // It also leaves a polygon with no area now and then.
            Self::new([Vec::from_iter(outline.iter().map(|point| <[Fixed; 3]>::from(*point)))])
                .is_ok()
                .then_some(Face { outline, ground })
        });
        let faces = Vec::from_iter(faces);
        if faces.is_empty() { Err(BakeError::NoGround) } else { Ok(Self::of(faces)?) }
    }
}

fn recast(
    soup: TriMesh,
    field: HeightfieldBuilder,
    agent: Agent,
) -> Result<(PolygonNavmesh, DetailNavmesh), Box<dyn std::error::Error>> {
    let (width, height) = (field.cell_size, field.cell_height);
    let (headroom, step) = ((agent.height / height).ceil() as u16, (agent.step / height) as u16);
    let mut field = field.build()?;
    field.populate_from_trimesh(soup, headroom, step)?;
    let mut field = field.into_compact(headroom, step)?;
    field.erode_walkable_area((agent.radius / width).ceil() as u16);
    field.build_distance_field();
    field.build_regions(0, LEAST_REGION, MERGED_REGION)?;
    let mut contours = field.build_contours(EDGE_ERROR, LONGEST_EDGE, BuildContoursFlags::default());
    bridge_holes(&mut contours.contours);
    let polygons = contours.into_polygon_mesh(MAX_SIDES)?;
    let detail = DetailNavmesh::new(&polygons, &field, DETAIL_SPACING * width, height)?;
    Ok((polygons, detail))
}
