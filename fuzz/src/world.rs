//! Maps, levels, trees and saved state.

use tickwire::exact::{Fixed, Timers, Vec2};
use tickwire::wire::{Tick, Wire};
use tickwire::world::Level;
use tickwire::world::ai::{Crowd, Mind, Side, Status, Tree};
use tickwire::world::collision::{Circle, Filter, Rect, Space};
use tickwire::world::grid::{self, Grid, Query};
use tickwire::world::navmesh::{self, Navmesh};
use tickwire::world::physics::{Body, Kind, Physics, Settings};

use crate::wire::reread;
use crate::{Seeds, texts, with_crc};

const MAP: &str = "type octile\nheight 3\nwidth 4\nmap\n..@.\n.T..\n....\n";
const TREE: &str = "tree 1\nwhile hp > 0 # alive\n  parallel\n    forever\n      selector\n        if hp has 4\n          \
                    cooldown ready 45\n            timeout 6\n              hit hp\n        wait 2\n    repeat 3\n      \
                    sequence\n        add hp -1\n        server\n          until ready\n";

fn cross(grid: &Grid) {
    _ = grid::Finder::default().find(grid, Query::new([0, 0], grid.size().map(|len| len - 1)).or_nearest());
}

/// A grid's map, or a level in OBJ.
pub(crate) fn maps(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    _ = (text.parse::<Level>(), text.parse().map(|grid: Grid| cross(&grid.with_jumps())));
}

pub(crate) fn maps_seeds() -> Seeds {
    texts(&[MAP, "12\n#9", "v 0 0 0\nv 2 0 0\nv 1 0 1 # dent\nv 2 0 2.5\nv 0 1e0 2\nf 1/1 2//3 3 4 -1\n"])
}

pub(crate) fn navmesh(input: &[u8]) {
    let magic = b"tickwire navmesh";
    let file = if input.starts_with(magic) { with_crc(input, magic.len() + 1) } else { input.into() };
    let Ok(mesh) = Navmesh::load(&file) else { return };
    assert!(Navmesh::load(&mesh.save()).unwrap().polygons().eq(mesh.polygons()));
    let corners = Vec::from_iter(mesh.polygons().flatten().map(|corner| corner.to_f64()));
    let (mut finder, from, to) = (navmesh::Finder::default(), corners[0], corners[corners.len() - 2]);
    _ = finder.find(&mesh, from, to).map(Iterator::count);
    _ = (finder.cast(&mesh, from, to), mesh.nearest([1.0; 3], 5.0));
}

pub(crate) fn navmesh_seeds() -> Seeds {
    let text = b"mesh\n3\n6 2\n0 0\n2 0\n2 2\n0 2\n4 1\n4 3\n1 4 1 2 3 4 0 0 2 0\n1 4 2 5 6 3 1 0 0 0\n";
    vec![text.into(), Navmesh::load(text).unwrap().save()]
}

fn parse_tree(text: &str) -> Option<Tree<(), 2, 16>> {
    Tree::parse(text, ["hp", "ready"], &[("hit", ())]).ok()
}

fn think(tree: &Tree<(), 2, 16>, crowd: &mut Crowd<2, 16>) {
    for (tick, status) in
        [(0, Status::Running), (1, Status::Success), (50, Status::Failure), (51, Status::Running)]
    {
        crowd.run(tree, Tick(tick), Side::Both, |_, _| status);
    }
}

fn crowd() -> Crowd<2, 16> {
    let mut crowd = Crowd::default();
    crowd.put(1, Some(Mind::new([7, 0]))).unwrap();
    crowd
}

pub(crate) fn tree(input: &[u8]) {
    parse_tree(&String::from_utf8_lossy(input)).inspect(|tree| think(tree, &mut crowd()));
}

pub(crate) fn tree_seeds() -> Seeds {
    texts(&[
        TREE,
        "tree 1\nrace\n\twhen hp != ready\n\t\tinvert\n\t\t\tset hp 1\n\tsucceed\n\t\tcheck hp <= 2\n",
    ])
}

fn at(x: i32, y: i32) -> Vec2 {
    Vec2::new(x.into(), y.into())
}

/// The first byte says what was saved.
pub(crate) fn saved(input: &[u8]) {
    let Some((kind, bytes)) = input.split_first() else { return };
    match kind % 5 {
        0 => reread(bytes).map(|mut physics: Physics| (0..3).for_each(|_| _ = physics.step())),
        1 => reread(bytes).map(|space: Space| _ = space.cast(at(-9, 0), at(20, 1), Filter::layers(!0))),
        2 => reread(bytes).map(|grid| cross(&grid)),
        3 => reread(bytes).map(|mut crowd| think(&parse_tree(TREE).unwrap(), &mut crowd)),
        _ => reread(bytes).map(|mut timers: Timers<u8>| {
            _ = timers.schedule(Tick(5), 0).map(|id| assert_eq!(timers.cancel(id), Some(0)));
            while timers.poll(Tick(u64::MAX)).is_some() {}
        }),
    };
}

pub(crate) fn saved_seeds() -> Seeds {
    let (ball, floor) = (Circle::new(at(0, 1), Fixed::ONE), Rect::new(at(-5, -1), at(5, 0)));
    let mut physics = Physics::new(Settings::default()).unwrap();
    for body in [Body::new(Kind::Static, floor), Body::new(Kind::Dynamic, ball)] {
        physics.insert(body).unwrap();
    }
    physics.step().unwrap();
    let (mut space, mut crowd, mut timers) = (Space::<u32>::default(), crowd(), Timers::new());
    space.set(0, ball, 1).and(space.set(2, floor, 1)).unwrap();
    think(&parse_tree(TREE).unwrap(), &mut crowd);
    [3u8, 1, 3].into_iter().for_each(|due| _ = timers.schedule(Tick(due.into()), due));
    let grid = MAP.parse::<Grid>().unwrap().with_jumps();
    let all = [physics.to_bytes(), space.to_bytes(), grid.to_bytes(), crowd.to_bytes(), timers.to_bytes()];
    (0..).zip(all).map(|(kind, bytes)| [vec![kind], bytes.unwrap()].concat()).collect()
}
