//! How much parity a loss calls for.

/// The counts of data and parity in a group, and the loss above which that is not enough.
pub(super) const GRADES: [((u8, u8), f32); 5] =
    [((1, 0), 0.005), ((8, 1), 0.03), ((6, 2), 0.09), ((3, 2), 0.22), ((1, 1), 2.0)];
/// The loss is measured over so many datagrams, and each measure has this weight.
const SPAN: u16 = 64;
const WEIGHT: f32 = 0.15;
/// A grade is left for a lower one only at this share of the loss that called for it, so that it does not flap.
const RELIEF: f32 = 0.7;

/// Measures the loss of what comes.
#[derive(Default)]
pub(super) struct Gauge {
    /// The first number of this span, and how many have come since.
    start: Option<u16>,
    count: u16,
    loss: f32,
    grade: usize,
}

impl Gauge {
    pub(super) fn note(&mut self, number: u16) {
        let span = number.wrapping_sub(*self.start.get_or_insert(number));
        // Above that it is a late one of the last span.
        if (SPAN..u16::MAX / 2).contains(&span) {
            self.loss += WEIGHT * (1.0 - f32::from(self.count) / f32::from(span) - self.loss);
            (self.start, self.count, self.loss) = (Some(number), 0, self.loss.max(0.0));
            if self.loss > GRADES[self.grade].1 {
                self.grade += 1;
            } else if self.grade > 0 && self.loss < RELIEF * GRADES[self.grade - 1].1 {
                self.grade -= 1;
            }
        }
        self.count = self.count.saturating_add(1);
    }

    /// The grade to ask the sender for.
    pub(super) const fn wanted(&self) -> u8 {
        self.grade as u8
    }
}
