use std::collections::BTreeMap;

use crc32fast::Hasher;
use tickwire_wire::{DecodeError, Reader, Tick, Wire};

use super::{END, FORMAT, MAGIC, Opening, Replay, ReplayError, Section};
use crate::VERSION;
use crate::link::Checks;
use crate::log::{Log, State};

/// In bytes of the log. A mark takes about as many, at the most seats.
const MARK_EVERY: u64 = 16 << 10;
const BAD: DecodeError = DecodeError::Invalid("replay");

impl Replay {
    /// Reads a file's bytes, and checks them all. One that was cut short is read to its last whole tick.
    pub fn read(bytes: &[u8]) -> Result<Self, ReplayError> {
        let mut reader = Reader::new(bytes.strip_prefix(MAGIC).ok_or(ReplayError::NotAReplay)?);
        match reader.byte() {
            Ok(FORMAT) => {}
            other => return Err(other.map_or(ReplayError::Empty, ReplayError::Format)),
        }
        let (mut crc, mut replay) = (Hasher::new(), None::<Self>);
        crc.update(&bytes[..=MAGIC.len()]);
        let has_end = bytes[..bytes.len() - 2].ends_with(END);
        // A crash can leave zeros where the system had not yet written.
        let zeros = bytes.iter().rev().take_while(|byte| **byte == 0).count();
        while !reader.remaining().is_empty() {
            let offset = bytes.len() - reader.remaining().len();
            let (tick, before) =
                (Tick(replay.as_ref().map_or(0, |replay| replay.log.ticks())), crc.clone().finalize());
            let taken = match (section(&mut reader, &mut crc), &mut replay) {
                (Err(error), replay)
                    if (error == DecodeError::Truncated || reader.remaining().len() < zeros)
                        && !has_end
                        && replay.as_ref().is_none_or(|it| !it.is_complete) =>
                {
                    break;
                }
                (Ok((Section::Other, body)), None) => Self::open(body).map(|opened| replay = Some(opened)),
                (Ok((section, body)), Some(replay)) if !replay.is_complete => {
                    replay.take(section, body, before)
                }
                _ => Err(BAD),
            };
            taken.map_err(|_| ReplayError::Damaged { offset, tick })?;
        }
        let replay = replay.ok_or(ReplayError::Empty)?;
        let start = replay.log.start.ticks();
        if start == 0 || replay.keyframes.contains_key(&start) { Ok(replay) } else { Err(ReplayError::Empty) }
    }

    fn open(body: &[u8]) -> Result<Self, DecodeError> {
        let Opening { header, bookmark } = Opening::decode(VERSION, body)?;
        header.check().map_err(|_| BAD)?;
        let log = Log::new(bookmark.open(&header)?);
        Ok(Self {
            header,
            log,
            checksums: Vec::new(),
            keyframes: BTreeMap::new(),
            marks: Vec::new(),
            is_complete: false,
        })
    }

    /// `crc` is that of all before this section.
    fn take(&mut self, section: Section, body: &[u8], crc: u32) -> Result<(), DecodeError> {
        let (start, end) = (self.log.start.ticks(), self.log.ticks());
        match section {
            Section::Frame => {
                self.log.push(body).ok().filter(|()| self.log.ticks() > end).ok_or(BAD)?;
                if self.log.end.offset >= self.marks.last().unwrap_or(&self.log.start).offset + MARK_EVERY {
                    self.marks.push(self.log.end.clone());
                }
            }
            Section::Checks => {
                for (ticks, sum) in Checks::decode(VERSION, body)?.each(self.header.rules.checksum_ticks) {
                    let last = self.checksums.last().map_or(start, |last| last.0);
                    self.checksums.push((last < ticks && ticks <= end).then_some((ticks, sum)).ok_or(BAD)?);
                }
            }
            Section::Keyframe => {
                let state = State::decode(VERSION, body)?;
                let ticks = (start.max(1)..=end).contains(&state.ticks).then_some(state.ticks).ok_or(BAD)?;
                self.keyframes.entry(ticks).or_insert(state);
            }
            Section::Other => {
                self.is_complete =
                    (body == [&crc.to_le_bytes()[..], END].concat()).then_some(true).ok_or(BAD)?
            }
        }
        Ok(())
    }
}

/// Each ends with 16 bits of the CRC of all so far, so damage that one misses is caught by the next.
fn section<'a>(reader: &mut Reader<'a>, crc: &mut Hasher) -> Result<(Section, &'a [u8]), DecodeError> {
    let start = reader.remaining();
    let head = reader.varint()?;
    let body = reader.bytes(usize::try_from(head >> 2).map_err(|_| BAD)?)?;
    crc.update(&start[..start.len() - reader.remaining().len()]);
    let section = [Section::Frame, Section::Checks, Section::Keyframe, Section::Other][(head & 3) as usize];
    (u16::from_le_bytes(reader.array()?) == crc.clone().finalize() as u16)
        .then_some((section, body))
        .ok_or(BAD)
}
