use std::ops::Range;

use super::{Bounds, Point, Search, points};
use crate::Place;

const LEAF_LEN: usize = 32;
/// Entities on one spot cannot be parted.
const MAX_DEPTH: usize = 24;

#[derive(Debug)]
struct Node {
    bounds: Bounds,
    points: Range<usize>,
    /// The first node that is not within this one.
    next: usize,
}

#[derive(Debug, Default)]
pub(super) struct Quadtree {
    points: Vec<Point>,
    /// Each is followed by those within it.
    nodes: Vec<Node>,
}

impl Quadtree {
    fn build(&mut self, range: Range<usize>, depth: usize) {
        let Some(first) = self.points[range.clone()].first() else { return };
        let bounds =
            self.points[range.clone()].iter().fold([first.place; 2], |[least, most], Point { place, .. }| {
                [
                    [0, 1].map(|axis| least[axis].min(place[axis])),
                    [0, 1].map(|axis| most[axis].max(place[axis])),
                ]
            });
        let node = self.nodes.len();
        self.nodes.push(Node { bounds, points: range.clone(), next: 0 });
        if range.len() > LEAF_LEN && depth < MAX_DEPTH {
            for half in self.split(range, bounds, 0) {
                self.split(half, bounds, 1).into_iter().for_each(|quarter| self.build(quarter, depth + 1));
            }
        }
        self.nodes[node].next = self.nodes.len();
    }

    fn split(&mut self, range: Range<usize>, [least, most]: Bounds, axis: usize) -> [Range<usize>; 2] {
        let (middle, mut border) = (least[axis].midpoint(most[axis]), range.start);
        for position in range.clone() {
            let is_before = self.points[position].place[axis] < middle;
            self.points.swap(position, border);
            border += usize::from(is_before);
        }
        [range.start..border, border..range.end]
    }
}

impl Search for Quadtree {
    fn refresh(&mut self, places: &[Option<Place>]) {
        self.points.clear();
        self.points.extend(points(places));
        self.nodes.clear();
        self.build(0..self.points.len(), 0);
    }

    fn runs(&self, [least, most]: Bounds, found: &mut dyn FnMut(&[Point])) {
        let mut position = 0;
        while let Some(Node { bounds, points, next }) = self.nodes.get(position) {
            let touches = (0..2).all(|axis| bounds[0][axis] <= most[axis] && least[axis] <= bounds[1][axis]);
            if touches && *next == position + 1 {
                found(&self.points[points.clone()]);
            }
            position = if touches { position + 1 } else { *next };
        }
    }
}
