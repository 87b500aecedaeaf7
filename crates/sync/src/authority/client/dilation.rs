//! A clock that keeps to noisy readings by running a little faster or slower, and never goes back.
//!
//! Its speed changes in proportion to its error, so what is drawn by it moves evenly.

/// The seconds over which readings are averaged, and in which an error shrinks by a factor of e.
const MEMORY: f64 = 0.25;
const EASE: f64 = 0.35;
/// An error of more seconds than this is made up by a jump, or by standing still.
const JUMP: f64 = 0.15;
/// So many readings in a row must be that far off, so that one late packet moves nothing.
const DOUBTS: u32 = 3;

#[derive(Debug, Default)]
pub(super) struct Dilation {
    /// In ticks.
    pub(super) position: f64,
    /// Where it should be. With none it stands.
    goal: Option<f64>,
    readings: f64,
    doubts: u32,
    /// The seconds since the last reading.
    age: f64,
}

impl Dilation {
    pub(super) const fn is_running(&self) -> bool {
        self.goal.is_some()
    }

    pub(super) const fn stop(&mut self) {
        self.goal = None;
    }

    /// Lets time pass, and takes a reading of where it should be now if there is one.
    pub(super) fn advance(&mut self, seconds: f64, hertz: f64, reading: Option<f64>, limit: f64) {
        let run = seconds * hertz;
        (self.goal, self.age) = (self.goal.map(|goal| goal + run), self.age + seconds);
        reading.inspect(|reading| self.read(reading.min(limit), hertz));
        let Some(goal) = self.goal else { return };
        let error = goal - self.position - run;
        let nudge = if error.abs() > JUMP * hertz { error } else { error * (seconds / EASE).min(1.0) };
        self.position = (self.position + run + nudge).min(limit).max(self.position);
    }

    fn read(&mut self, reading: f64, hertz: f64) {
        let age = std::mem::take(&mut self.age);
        match self.goal {
            Some(goal) if (reading - goal).abs() <= JUMP * hertz => {
                (self.readings, self.doubts) = (self.readings + 1.0, 0);
                self.goal = Some(goal + (reading - goal) * (age / (age + MEMORY)).max(1.0 / self.readings));
            }
            Some(_) if self.doubts + 1 < DOUBTS => self.doubts += 1,
            Some(_) => (self.goal, self.readings, self.doubts) = (Some(reading), 1.0, 0),
            None => {
                (self.goal, self.readings, self.doubts) = (Some(reading), 1.0, 0);
                self.position = self.position.max(reading);
            }
        }
    }
}
