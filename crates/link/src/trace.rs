use std::io::{self, Read};

use tickwire_wire::Time;

/// The bytes that may pass at each of a trace's moments.
pub(crate) const SLOT_BYTES: u64 = 1500;
const MAX_FILE_LEN: u64 = 256 << 20;

/// The capacity of a real link over time, in Mahimahi's format.
///
/// Each line is a millisecond at which 1,500 bytes may pass. The trace repeats after its last line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trace {
    slots_ms: Vec<u32>,
}

/// Why a trace cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TraceError {
    /// The file cannot be read as text.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file is over 256 MiB.
    #[error("the trace is larger than the limit of 256 MiB")]
    TooLarge,
    /// This line is no whole number.
    #[error("line {0}: expected a whole number of milliseconds")]
    NotANumber(usize),
    /// This line lies before the one above it.
    #[error("line {0}: the time goes backwards")]
    Backwards(usize),
    /// No line lies after time 0.
    #[error("the trace must last at least 1 ms")]
    Empty,
}

impl Trace {
    /// Reads a trace of at most 256 MiB.
    pub fn read(source: impl Read) -> Result<Self, TraceError> {
        let text = io::read_to_string(source.take(MAX_FILE_LEN + 1))?;
        if text.len() as u64 > MAX_FILE_LEN {
            return Err(TraceError::TooLarge);
        }
        let mut slots_ms: Vec<u32> = Vec::new();
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
        for (line, number) in lines.filter(|(line, _)| !line.is_empty()) {
            let ms = line.parse().map_err(|_| TraceError::NotANumber(number))?;
            if slots_ms.last().is_some_and(|last| ms < *last) {
                return Err(TraceError::Backwards(number));
            }
            slots_ms.push(ms);
        }
        if slots_ms.last().is_none_or(|last| *last == 0) {
            return Err(TraceError::Empty);
        }
        Ok(Self { slots_ms })
    }

    /// The capacity over one whole turn of the trace.
    pub fn mean_bits_per_second(&self) -> u64 {
        self.slots_ms.len() as u64 * SLOT_BYTES * 8 * 1000 / self.period_ms()
    }

    fn period_ms(&self) -> u64 {
        self.slots_ms[self.slots_ms.len() - 1].into()
    }

    /// The number of the first slot at or after `time`, counting through all turns.
    pub(crate) fn slot_from(&self, time: Time) -> u64 {
        let ms = time.as_micros().div_ceil(1000);
        let turn = ms.saturating_sub(1) / self.period_ms();
        let within = self.slots_ms.partition_point(|&slot| u64::from(slot) < ms - turn * self.period_ms());
        turn * self.slots_ms.len() as u64 + within as u64
    }

    pub(crate) fn time_of(&self, slot: u64) -> Time {
        let len = self.slots_ms.len() as u64;
        let ms = slot / len * self.period_ms() + u64::from(self.slots_ms[(slot % len) as usize]);
        Time::from_micros(ms * 1000)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trace_saved_on_windows_reads_like_the_clean_one() {
        let saved = Trace::read("\u{feff}1 \r\n\r\n5\r\n5\r\n\r\n".as_bytes()).unwrap();
        assert_eq!(saved, Trace::read("1\n5\n5".as_bytes()).unwrap());
    }

    #[test]
    fn a_bad_trace_gives_its_line() {
        let error = |text: &str| Trace::read(text.as_bytes()).unwrap_err().to_string();
        assert_eq!(error("1\n\nx"), "line 3: expected a whole number of milliseconds");
        assert_eq!(error("4\n3"), "line 2: the time goes backwards");
        assert_eq!(error("0\n"), "the trace must last at least 1 ms");
    }
}
