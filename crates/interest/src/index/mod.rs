//! Finds the entities in a circle. Each kind narrows the search to a few runs of points, which are then measured.

mod cross_lists;
mod grid;
mod quadtree;
mod towers;

use std::fmt::Debug;

use crate::{Config, Index, Place};

const BATCH_LEN: usize = 32;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Point {
    pub(crate) place: Place,
    pub(crate) slot: u32,
}

/// The least and the greatest corner of a box.
type Bounds = [Place; 2];

pub(crate) trait Search: Debug + Send + Sync {
    /// Takes the place of each slot. The list never gets shorter.
    fn refresh(&mut self, places: &[Option<Place>]);
    /// Gives every point in a box once, and maybe others.
    fn runs(&self, bounds: Bounds, found: &mut dyn FnMut(&[Point]));
}

pub(crate) fn new(config: &Config) -> Box<dyn Search> {
    let width = config.cell_width().unwrap_or_default();
    match config.index {
        Index::Grid => Box::new(grid::Grid::new(width)),
        Index::Towers => Box::new(towers::Towers::new(width)),
        Index::Quadtree => Box::<quadtree::Quadtree>::default(),
        Index::CrossLists => Box::<cross_lists::CrossLists>::default(),
    }
}

impl dyn Search {
    /// Gives each point within a radius, with the square of its distance.
    #[inline]
    pub(crate) fn within(&self, centre: Place, radius: f32, mut found: impl FnMut(Point, f32)) {
        // A little wider, so that rounding cannot leave out a point on the edge.
        let bounds =
            [-1.0, 1.0].map(|side| centre.map(|part| part + side * (radius + (radius + part.abs()) * 1e-6)));
        // Those inside are gathered with no branch, since which they are cannot be predicted.
        let (mut inside, mut len) = ([(Point::default(), 0.0); 2 * BATCH_LEN], 0);
        self.runs(bounds, &mut |run| {
            for batch in run.chunks(BATCH_LEN) {
                for point in batch {
                    let square = distance_squared(point.place, centre);
                    inside[len] = (*point, square);
                    len += usize::from(square <= radius * radius);
                }
                if len >= BATCH_LEN {
                    inside[..std::mem::take(&mut len)]
                        .iter()
                        .for_each(|(point, square)| found(*point, *square));
                }
            }
        });
        inside[..len].iter().for_each(|(point, square)| found(*point, *square));
    }
}

#[inline]
pub(crate) fn distance_squared([x, y]: Place, [other_x, other_y]: Place) -> f32 {
    (x - other_x) * (x - other_x) + (y - other_y) * (y - other_y)
}

fn points(places: &[Option<Place>]) -> impl Iterator<Item = Point> {
    (0..).zip(places).filter_map(|(slot, place)| place.map(|place| Point { place, slot }))
}

/// Square cells that wrap around, so that a world needs no bounds. Their number grows with the entities, so few share one.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Cells {
    per_unit: f64,
    /// A power of two.
    side: usize,
}

impl Cells {
    fn new(width: f32) -> Self {
        Self { per_unit: 1.0 / f64::from(width), side: 1 }
    }

    fn for_count(self, entities: usize) -> Self {
        Self { side: (entities / 8).isqrt().next_power_of_two().max(4), ..self }
    }

    const fn count(self) -> usize {
        self.side * self.side
    }

    /// Counted from far to the left, since a cast rounds toward zero.
    #[inline]
    fn line(self, part: f32) -> usize {
        (f64::from(part) * self.per_unit + f64::from(1 << 30)) as u32 as usize
    }

    #[inline]
    fn at(self, column: usize, row: usize) -> usize {
        (row & (self.side - 1)) * self.side + (column & (self.side - 1))
    }

    #[inline]
    fn of(self, [x, y]: Place) -> usize {
        self.at(self.line(x), self.line(y))
    }

    /// Each cell that a box touches, once.
    #[inline]
    fn under(self, [least, most]: Bounds, mut found: impl FnMut(usize)) {
        let lines = |axis: usize| (self.line(least[axis])..=self.line(most[axis])).take(self.side);
        lines(1).for_each(|row| lines(0).for_each(|column| found(self.at(column, row))));
    }
}
