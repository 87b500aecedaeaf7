use super::{Bounds, Cells, Point, Search};
use crate::Place;

#[derive(Debug)]
pub(super) struct Towers {
    cells: Cells,
    towers: Vec<Vec<Point>>,
    /// For each slot that is listed: its tower, and where in that list.
    entries: Vec<Option<(usize, usize)>>,
}

impl Towers {
    pub(super) fn new(width: f32) -> Self {
        Self { cells: Cells::new(width), towers: vec![Vec::new()], entries: Vec::new() }
    }
}

impl Search for Towers {
    fn refresh(&mut self, places: &[Option<Place>]) {
        let cells = self.cells.for_count(places.len());
        if cells != self.cells {
            *self = Self { cells, towers: vec![Vec::new(); cells.count()], entries: Vec::new() };
        }
        self.entries.resize(places.len(), None);
        for (slot, place) in places.iter().enumerate() {
            let wanted = place.map(|place| (cells.of(place), Point { place, slot: slot as u32 }));
            let has_left = |(tower, _): &mut (usize, usize)| wanted.is_none_or(|wanted| wanted.0 != *tower);
            if let Some((tower, position)) = self.entries[slot].take_if(has_left) {
                self.towers[tower].swap_remove(position);
                if let Some(moved) = self.towers[tower].get(position) {
                    self.entries[moved.slot as usize] = Some((tower, position));
                }
            }
            match (wanted, self.entries[slot]) {
                (Some((tower, point)), Some((_, position))) => self.towers[tower][position] = point,
                (Some((tower, point)), None) => {
                    self.entries[slot] = Some((tower, self.towers[tower].len()));
                    self.towers[tower].push(point);
                }
                (None, _) => {}
            }
        }
    }

    fn runs(&self, bounds: Bounds, found: &mut dyn FnMut(&[Point])) {
        self.cells.under(bounds, |tower| found(&self.towers[tower]));
    }
}
