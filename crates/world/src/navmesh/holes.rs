//! A region that goes all round a pillar has a hole, and only an outline with none can be cut into polygons. Recast joins each hole
//! to its outline by a bridge of no width. `rerecast` lacks that step.

use glam::U16Vec3;
use rerecast::Contour;

use super::lattice::Flat;

type Vertex = (U16Vec3, u32);

fn flat((vertex, _): &Vertex) -> Flat {
    Flat(vertex.x.into(), vertex.z.into())
}

fn sides(ring: &[Vertex]) -> impl Iterator<Item = [Flat; 2]> {
    ring.iter().zip(ring.iter().cycle().skip(1)).map(|(from, to)| [flat(from), flat(to)])
}

/// Whether the way from a vertex to a point begins over the ground, which is on the right of every ring.
fn leads_in(ring: &[Vertex], nth: usize, point: Flat) -> bool {
    let [before, at, after] = [ring.len() - 1, 0, 1].map(|step| flat(&ring[(nth + step) % ring.len()]));
    let [is_right_of_before, is_right_of_after] =
        [at - before, after - at].map(|side| side.cross(point - at) < 0);
    match (at - before).cross(after - at) < 0 {
        true => is_right_of_before && is_right_of_after,
        false => is_right_of_before || is_right_of_after,
    }
}

pub(super) fn bridge_holes(contours: &mut Vec<Contour>) {
    let area = |contour: &Contour| sides(&contour.vertices).map(|[from, to]| to.cross(from)).sum::<i64>();
    // Each outline is followed by its holes. From left to right, no hole is hidden by those still to come.
    contours.sort_by_cached_key(|it| (it.region.bits(), area(it) <= 0, it.vertices.iter().map(flat).min()));
    for region in contours.chunk_by_mut(|one, two| one.region == two.region && area(two) <= 0) {
        let (outline, holes) = region.split_first_mut().expect("a chunk is not empty");
        for nth in 0..holes.len() {
            if let Some((from, to)) = bridge(&outline.vertices, &holes[nth..]) {
                let hole = std::mem::take(&mut holes[nth].vertices);
                let detour = hole[to..].iter().chain(&hole[..=to]).copied().chain([outline.vertices[from]]);
                outline.vertices.splice(from + 1..from + 1, Vec::from_iter(detour));
            }
        }
    }
    contours.retain(|contour| !contour.vertices.is_empty());
}

/// The nearest vertices of the outline and of the first hole that see each other.
fn bridge(outline: &[Vertex], holes: &[Contour]) -> Option<(usize, usize)> {
    let hole = &holes[0].vertices;
    let ends = |(from, to): (usize, usize)| [flat(&outline[from]), flat(&hole[to])];
    let mut bridges =
        Vec::from_iter((0..outline.len()).flat_map(|from| (0..hole.len()).map(move |to| (from, to))));
    bridges.sort_by_key(|bridge| (ends(*bridge)[1] - ends(*bridge)[0]).length());
    bridges.into_iter().find(|&(from, to)| {
        let [start, end] = ends((from, to));
        let mut walls = sides(outline).chain(holes.iter().flat_map(|hole| sides(&hole.vertices)));
        let is_in_the_way = |wall: [Flat; 2]| {
            !wall.contains(&start) && !wall.contains(&end) && Flat::meet(wall, [start, end])
        };
        start == end || leads_in(outline, from, end) && leads_in(hole, to, start) && !walls.any(is_in_the_way)
    })
}
