//! The two lists are arrays, not linked nodes, so that a walk reads memory in order and a teleport needs no long search.

use super::{Bounds, Point, Search, points};
use crate::Place;

#[derive(Debug, Default)]
pub(super) struct CrossLists {
    /// In order along each axis.
    lists: [Vec<Point>; 2],
}

impl Search for CrossLists {
    fn refresh(&mut self, places: &[Option<Place>]) {
        for (axis, list) in self.lists.iter_mut().enumerate() {
            list.clear();
            list.extend(points(places));
            list.sort_unstable_by(|a, b| a.place[axis].total_cmp(&b.place[axis]));
        }
    }

    fn runs(&self, [least, most]: Bounds, found: &mut dyn FnMut(&[Point])) {
        let [across, along] = [0, 1].map(|axis| {
            let list = &self.lists[axis];
            let rest = &list[list.partition_point(|point| point.place[axis] < least[axis])..];
            &rest[..rest.partition_point(|point| point.place[axis] <= most[axis])]
        });
        found(if across.len() < along.len() { across } else { along });
    }
}
