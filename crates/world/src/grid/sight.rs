//! Straight lines between the middles of cells, and paths that are pulled tight along them.

use super::{Cell, Grid};

impl Grid {
    /// Whether the line between the middles of two cells touches no wall, not even at a corner.
    pub fn sees(&self, from: Cell, to: Cell) -> bool {
        self.cost(from) > 0 && self.contains(to) && self.is_clear(from, to, false, |_| true)
    }

    /// Whether the line meets no wall, and the cost of each cell that it enters is accepted.
    fn is_clear(
        &self,
        mut at: Cell,
        to: Cell,
        cuts_corners: bool,
        mut accepts: impl FnMut(u8) -> bool,
    ) -> bool {
        let [across, down] = [to[0] - at[0], to[1] - at[1]];
        // Above 0 if the line comes to the next column before the next row.
        let mut lead = across.abs() - down.abs();
        while at != to {
            let sides = [[at[0] + across.signum(), at[1]], [at[0], at[1] + down.signum()]];
            if lead == 0
                && sides.iter().filter(|side| self.is_open(**side)).count() < 2 - usize::from(cuts_corners)
            {
                return false;
            }
            let [goes_across, goes_down] = [lead >= 0, lead <= 0].map(i32::from);
            at = [at[0] + goes_across * across.signum(), at[1] + goes_down * down.signum()];
            lead += 2 * (goes_down * across.abs() - goes_across * down.abs());
            if !self.is_open(at) || !accepts(self.costs[self.index(at)]) {
                return false;
            }
        }
        true
    }

    /// Drops each corner that a straight line can do without. No short cut crosses ground dearer than any that it replaces.
    pub(super) fn smooth(&self, corners: &mut Vec<Cell>, cuts_corners: bool) {
        let cheapest = |from, to| {
            let mut least = u8::MAX;
            self.is_clear(from, to, true, |cost| {
                least = least.min(cost);
                true
            });
            least
        };
        let (mut kept, mut least) = (0, u8::MAX);
        for next in 1..corners.len() {
            let leg = cheapest(corners[next - 1], corners[next]);
            least = least.min(leg);
            if next == 1
                || !self.is_clear(corners[kept - 1], corners[next], cuts_corners, |cost| cost <= least)
            {
                (kept, least) = (kept + 1, leg);
            }
            corners[kept] = corners[next];
        }
        corners.truncate(kept + 1);
    }
}
