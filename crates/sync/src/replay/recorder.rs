//! Writes a replay as the match goes.

use std::collections::VecDeque;

use crc32fast::Hasher;
use tickwire_wire::{Append, Wire};

use super::{END, FORMAT, MAGIC, Opening, Section};
use crate::Header;
use crate::link::{Checks, encoded};
use crate::log::{Log, State};

/// Checksums are written this many at once. A crash loses the last few, and no tick.
const CHECKS_AT_ONCE: usize = 16;

/// The next part of a replay file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recorded {
    /// Each round has a file of its own. They count from 0.
    pub round: u32,
    /// Whether these are a file's first bytes.
    pub is_first: bool,
    /// To append to it.
    pub bytes: Vec<u8>,
}

#[derive(Debug)]
struct File {
    round: u32,
    /// Of all that has been written.
    crc: Hasher,
    every: u16,
    checks: Checks,
    /// The ticks of the last checksum, and of the last keyframe.
    checked: u64,
    keyframe_ticks: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Recorder {
    is_on: bool,
    file: Option<File>,
    parts: VecDeque<Recorded>,
}

impl Recorder {
    pub(crate) const fn is_on(&self) -> bool {
        self.is_on
    }

    /// Begins a file with all that the log has so far.
    pub(crate) fn start(&mut self, round: u32, header: &Header, log: &Log) {
        self.flush();
        let (mut cursor, bytes) = (log.start.clone(), [&MAGIC[..], &[FORMAT]].concat());
        let (mut crc, every, ticks) = (Hasher::new(), header.rules.checksum_ticks, cursor.ticks());
        crc.update(&bytes);
        self.parts.push_back(Recorded { round, is_first: true, bytes });
        self.file = Some(File {
            round,
            crc,
            every,
            checks: Checks::default(),
            checked: ticks,
            keyframe_ticks: ticks,
        });
        self.is_on = true;
        self.write_value(Section::Other, &Opening { header: header.clone(), bookmark: cursor.bookmark() });
        (ticks..log.ticks()).for_each(|_| self.frame(log.advance(&mut cursor)));
    }

    fn write_value(&mut self, section: Section, value: &impl Wire) {
        self.write(section, &encoded(value));
    }

    fn write(&mut self, section: Section, body: &[u8]) {
        let Some(file) = &mut self.file else { return };
        if self.parts.is_empty() {
            self.parts.push_back(Recorded { round: file.round, is_first: false, bytes: Vec::new() });
        }
        let bytes = &mut self.parts.back_mut().expect("there is one now").bytes;
        let start = bytes.len();
        bytes.varint((body.len() as u64) << 2 | section as u64);
        bytes.extend_from_slice(body);
        file.crc.update(&bytes[start..]);
        bytes.extend((file.crc.clone().finalize() as u16).to_le_bytes());
    }

    #[inline]
    pub(crate) fn frame(&mut self, body: &[u8]) {
        if self.file.is_some() {
            self.write(Section::Frame, body);
        }
    }

    /// A tick that is run again after a desync keeps its first checksum.
    #[inline]
    pub(crate) fn checksum(&mut self, ticks: u64, sum: u32) {
        let Some(file) = self.file.as_mut().filter(|file| ticks > file.checked) else { return };
        if file.checks.sums.len() < CHECKS_AT_ONCE && file.checks.push(ticks, sum, file.every) {
            file.checked = ticks;
        } else {
            self.flush();
            self.checksum(ticks, sum);
        }
    }

    pub(crate) fn flush(&mut self) {
        if let Some(checks) =
            self.file.as_mut().map(|file| std::mem::take(&mut file.checks)).filter(|it| !it.sums.is_empty())
        {
            self.write_value(Section::Checks, &checks);
        }
    }

    #[inline]
    pub(crate) fn is_keyframe_due(&self, ticks: u64, period: impl FnOnce() -> u64) -> bool {
        self.file.as_ref().is_some_and(|file| ticks >= file.keyframe_ticks + period())
    }

    pub(crate) fn keyframe(&mut self, state: &State) {
        if let Some(file) = &mut self.file {
            file.keyframe_ticks = file.keyframe_ticks.max(state.ticks);
            self.write_value(Section::Keyframe, state);
        }
    }

    pub(crate) fn finish(&mut self) {
        self.flush();
        if let Some(crc) = self.file.as_ref().map(|file| file.crc.clone().finalize()) {
            self.write(Section::Other, &[&crc.to_le_bytes()[..], END].concat());
            self.file = None;
        }
    }

    pub(crate) fn poll(&mut self) -> Option<Recorded> {
        self.parts.pop_front()
    }
}
