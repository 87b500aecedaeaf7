//! Turns inputs that come at any pace into one for each tick, and loses no press.
//!
//! A client passes each frame's input through this, and a server each one whose tick has come, late or not.

use std::collections::VecDeque;

/// The most that wait. A second of mashing makes fewer.
const MOST: usize = 64;

#[derive(Debug)]
pub(super) struct Taps<T> {
    /// Each with its buttons.
    waiting: VecDeque<(u64, T)>,
    held: u64,
}

impl<T> Taps<T> {
    pub(super) const fn new() -> Self {
        Self { waiting: VecDeque::new(), held: 0 }
    }

    pub(super) fn push(&mut self, buttons: u64, input: T) {
        let mut earlier = self.waiting.iter().rev().map(|(buttons, _)| *buttons).chain([self.held]);
        let repeats = earlier.next() == Some(buttons) && earlier.next() == Some(buttons);
        if repeats || self.waiting.len() == MOST {
            self.waiting.pop_back();
        }
        self.waiting.push_back((buttons, input));
    }

    /// Gives up those that have waited too long, but for the newest.
    pub(super) fn forget(&mut self, is_stale: impl Fn(&T) -> bool) {
        while self.waiting.len() > 1 && self.waiting.pop_front_if(|(_, input)| is_stale(input)).is_some() {}
    }

    /// The newest input that skips no change of a button. A press keeps the aim that it was made with.
    pub(super) fn pop(&mut self) -> Option<T> {
        let (before, mut input) = (self.held, None);
        while let Some((buttons, next)) = self.waiting.pop_front_if(|(buttons, _)| {
            let (changed, change) = (self.held ^ before, self.held ^ *buttons);
            change & changed == 0 && (change != 0 || changed & self.held == 0)
        }) {
            (self.held, input) = (buttons, Some(next));
        }
        input
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_change_of_a_button_gets_a_tick_and_a_stick_gets_none() {
        let mut taps = Taps::new();
        (0..).zip([0, 0, 1, 1, 1, 0, 2, 0, 0]).for_each(|(frame, buttons)| taps.push(buttons, frame));
        assert_eq!([(); 4].map(|()| taps.pop()), [Some(2), Some(6), Some(8), None]);
    }
}
