//! What passes between a server and a client. `docs/protocol.md` has the bytes.

use tickwire_wire::{
    Append, BitReader, BitWriter, DecodeError, Reader, Tick, TickRate, Wire, unzigzag, zigzag,
};

use crate::log::{FAR, Held};
use crate::{Header, Seat};

// The first byte of a client's message. All but a command has its welcome's generation in the high four bits.
pub(super) const INPUTS: u8 = 0;
pub(super) const COMMAND: u8 = 1;
pub(super) const REPORT: u8 = 2;
pub(super) const COMPLAINT: u8 = 3;

// The first byte of a server's message. That of a snapshot is even.
pub(super) const WELCOME: u8 = 1;
pub(super) const REFUSAL: u8 = 3;
pub(super) const EFFECTS: u8 = 5;
pub(super) const LOAN: u8 = 7;

/// The parts of a tick in which clocks are told, and in which the age of a view is.
pub(super) const CLOCK_STEPS: f64 = 16.0;
pub(super) const LAG_STEPS: f64 = 64.0;
/// Snapshots and messages of inputs are told apart among so many.
pub(super) const NUMBERS: u64 = 1 << 11;
pub(super) const ECHOES: u16 = 1 << 10;
/// The most inputs in one message.
pub(super) const MAX_RECORDS: u32 = 1024;

#[derive(Wire, Debug)]
#[wire(crate = tickwire_wire)]
pub(super) struct Welcome {
    pub(super) header: Header,
    pub(super) seat: Option<Seat>,
    pub(super) send_rate: TickRate,
    pub(super) tick: Tick,
    /// Counts the servers that the match has had.
    #[wire(range = 0..=15)]
    pub(super) generation: u8,
    #[wire(max_len = 1 << 20)]
    pub(super) description: Vec<u8>,
}

/// What goes before each snapshot.
#[derive(Clone, Copy, Debug)]
pub(super) struct Status {
    pub(super) number: u16,
    /// The newest message of inputs that has come, and by how many steps the client's clock should have been further then.
    pub(super) echo: u16,
    pub(super) advice: i32,
    /// Whether the client has confirmed every letter.
    pub(super) is_told: bool,
    /// Of the server's clock.
    pub(super) percent: u8,
}

impl Status {
    pub(super) const MAX_LEN: usize = 9;

    pub(super) fn write(self, out: &mut Vec<u8>) {
        let flags = u32::from(self.is_told) << 1 | u32::from(self.percent != 100) << 2;
        let word = flags | u32::from(self.number) << 3 | u32::from(self.echo % ECHOES) << 14;
        out.extend_from_slice(&word.to_le_bytes()[..3]);
        out.varint(zigzag(self.advice).into());
        out.extend((self.percent != 100).then_some(self.percent));
    }

    pub(super) fn read(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let word = reader.uint(3)?;
        Ok(Self {
            number: (word >> 3) as u16 % NUMBERS as u16,
            echo: (word >> 14) as u16,
            advice: unzigzag(reader.varint_as("advice")?),
            is_told: word & 2 != 0,
            percent: if word & 4 == 0 { 100 } else { reader.byte()?.clamp(1, 100) },
        })
    }
}

/// What goes before a client's inputs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cover {
    pub(super) number: u16,
    /// The newest snapshot, and a bit for it and each of the 31 before it that has come.
    pub(super) ack: (u16, u32),
    /// How many letters it has read.
    pub(super) letters: u64,
    /// The tick after its last input, and how many steps its clock is past that input's.
    pub(super) end: u64,
    pub(super) phase: u8,
}

impl Cover {
    pub(super) fn clock(&self) -> f64 {
        self.end as f64 - 1.0 + f64::from(self.phase) / CLOCK_STEPS
    }

    pub(super) fn write<'a>(
        &self,
        generation: u8,
        records: impl ExactSizeIterator<Item = &'a Record>,
        out: &mut Vec<u8>,
    ) {
        out.push(INPUTS | generation << 4);
        out.extend([self.number, self.ack.0].map(u16::to_le_bytes).as_flattened());
        [(!self.ack.1).into(), self.letters, self.end].into_iter().for_each(|number| out.varint(number));
        out.push(self.phase);
        let (mut bits, mut last) = (BitWriter::new(out), &Record::BLANK);
        bits.varint(records.len() as u32);
        for record in records {
            record.input.write_change(&last.input, &mut bits);
            bits.bit(record.lag != last.lag);
            if record.lag != last.lag {
                bits.bits(record.lag.into(), 16);
            }
            last = record;
        }
        bits.finish();
    }

    /// Reads what follows the first byte, and gives `each` the inputs with their ticks.
    pub(super) fn read(
        reader: &mut Reader<'_>,
        mut each: impl FnMut(u64, &Record),
    ) -> Result<Self, DecodeError> {
        let cover = Self {
            number: reader.uint(2)? as u16,
            ack: (reader.uint(2)? as u16, !reader.varint_as::<u32>("ack")?),
            letters: reader.varint()?,
            end: read_tick(reader)?,
            phase: reader.byte()?,
        };
        let (mut bits, mut record) = (BitReader::new(reader.remaining()), Record::BLANK);
        let count = Some(bits.varint()?).filter(|count| *count <= MAX_RECORDS);
        let first = count.and_then(|count| cover.end.checked_sub(count.into()));
        for tick in first.ok_or(DecodeError::Invalid("number of inputs"))?..cover.end {
            record.input.read_change(&mut bits)?;
            if bits.bit()? {
                record.lag = bits.bits(16)? as u16;
            }
            each(tick, &record);
        }
        Ok(cover)
    }
}

/// One tick's input.
#[derive(Clone, Copy, Debug)]
pub(super) struct Record {
    pub(super) input: Held,
    /// How many steps before that tick the world was that the player saw.
    pub(super) lag: u16,
}

impl Record {
    const BLANK: Self = Self { input: Held::BLANK, lag: 0 };

    pub(super) fn view(&self, tick: u64) -> f64 {
        tick as f64 - f64::from(self.lag) / LAG_STEPS
    }
}

pub(super) fn read_tick(reader: &mut Reader<'_>) -> Result<u64, DecodeError> {
    Some(reader.varint()?).filter(|tick| *tick <= FAR).ok_or(DecodeError::Invalid("tick"))
}
