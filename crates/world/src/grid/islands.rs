//! Which cells are connected. They are kept as runs along each row, of which there are far fewer.
//!
//! No step squeezes between two walls, so cells that are connected at all are so by straight steps.

use super::Cell;
use super::lanes::Lanes;
use crate::saving::clone_in_place;

#[derive(Clone, Copy, Debug)]
struct Run {
    first: u16,
    last: u16,
    /// The earliest run of its island. During a survey, any earlier one.
    island: u32,
}

#[derive(Debug, Default)]
pub(super) struct Islands {
    runs: Vec<Run>,
    /// Where each row's runs begin, and where the last one's end.
    rows: Vec<u32>,
}

clone_in_place!([] Islands: runs, rows);

impl Islands {
    pub(super) fn survey(&mut self, lanes: &Lanes, [width, height]: [i32; 2]) {
        self.runs.clear();
        self.rows.clear();
        for y in 0..height {
            let (mut above, row) = (self.rows.last().map_or(0, |it| *it as usize), self.runs.len());
            self.rows.push(row as u32);
            let mut x = lanes.next([0, y], true, width);
            while x < width {
                let (end, own) = (lanes.next([x, y], false, width), self.runs.len());
                self.runs.push(Run { first: x as u16, last: end as u16 - 1, island: own as u32 });
                above += self.runs[above..row].iter().take_while(|run| i32::from(run.last) < x).count();
                let touching =
                    self.runs[above..row].iter().take_while(|run| i32::from(run.first) < end).count();
                for other in above..above + touching {
                    let [one, two] = [own, other].map(|run| self.root(run));
                    self.runs[one.max(two)].island = one.min(two) as u32;
                }
                x = lanes.next([end, y], true, width);
            }
        }
        self.rows.push(self.runs.len() as u32);
        for run in 0..self.runs.len() {
            self.runs[run].island = self.runs[self.runs[run].island as usize].island;
        }
    }

    fn root(&mut self, mut run: usize) -> usize {
        while self.runs[run].island as usize != run {
            self.runs[run].island = self.runs[self.runs[run].island as usize].island;
            run = self.runs[run].island as usize;
        }
        run
    }

    fn row(&self, y: i32) -> Option<&[Run]> {
        let ends = self.rows.get(usize::try_from(y).ok()?..)?.first_chunk::<2>()?;
        Some(&self.runs[ends[0] as usize..ends[1] as usize])
    }

    pub(super) fn of(&self, [x, y]: Cell) -> Option<u32> {
        let row = self.row(y)?;
        let run = row.get(row.partition_point(|run| i32::from(run.last) < x))?;
        (i32::from(run.first) <= x).then_some(run.island)
    }

    /// The nearest cell of this island, or of any.
    pub(super) fn nearest(&self, [x, y]: Cell, island: Option<u32>) -> Option<Cell> {
        let square = |from: i32, to: i32| u64::from(from.abs_diff(to)).pow(2);
        let (height, mut best) = (self.rows.len() as i32 - 1, None::<(u64, Cell)>);
        let middle = y.clamp(0, height - 1);
        for (first, step) in [(middle, 1), (middle - 1, -1)] {
            for (row, runs) in
                (0..).map(|nth| first + nth * step).map_while(|row| Some((row, self.row(row)?)))
            {
                if best.is_some_and(|(least, _)| square(row, y) > least) {
                    break;
                }
                let runs = runs.iter().filter(|run| island.is_none_or(|island| island == run.island));
                let columns = runs.map(|run| x.clamp(run.first.into(), run.last.into()));
                best = columns
                    .map(|column| (square(column, x) + square(row, y), [column, row]))
                    .chain(best)
                    .min();
            }
        }
        best.map(|(_, cell)| cell)
    }

    pub(super) fn memory(&self) -> usize {
        size_of_val(&self.runs[..]) + size_of_val(&self.rows[..])
    }
}
