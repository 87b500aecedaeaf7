use super::{Bounds, Cells, Point, Search, points};
use crate::Place;

#[derive(Debug)]
pub(super) struct Grid {
    cells: Cells,
    /// In order of cell.
    points: Vec<Point>,
    /// Where each cell's points begin, and where the last one's end.
    starts: Vec<u32>,
}

impl Grid {
    pub(super) fn new(width: f32) -> Self {
        Self { cells: Cells::new(width), points: Vec::new(), starts: vec![0; 2] }
    }
}

impl Search for Grid {
    fn refresh(&mut self, places: &[Option<Place>]) {
        self.cells = self.cells.for_count(places.len());
        self.starts.clear();
        self.starts.resize(self.cells.count() + 1, 0);
        points(places).for_each(|point| self.starts[self.cells.of(point.place)] += 1);
        let mut end = 0;
        for count in &mut self.starts {
            end += *count;
            *count = end;
        }
        // Each cell is filled from its end, which leaves its start.
        self.points.resize(end as usize, Point::default());
        for point in points(places) {
            let start = &mut self.starts[self.cells.of(point.place)];
            *start -= 1;
            self.points[*start as usize] = point;
        }
    }

    fn runs(&self, bounds: Bounds, found: &mut dyn FnMut(&[Point])) {
        self.cells.under(bounds, |cell| {
            found(&self.points[self.starts[cell] as usize..self.starts[cell + 1] as usize])
        });
    }
}
