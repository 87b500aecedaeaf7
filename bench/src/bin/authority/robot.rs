//! A client that decodes nothing. It acks snapshots, follows the server's steering, and sends inputs as a real one does.

use std::collections::VecDeque;

use tickwire::wire::{Append, BitWriter, Reader, unzigzag};

/// About what is unacknowledged on 4G at 30 Hz, and how many ticks old a view is there.
const REPEATED: usize = 5;
const LAG_TICKS: u32 = 9;

#[derive(Default)]
pub struct Robot {
    number: u16,
    ack: (u16, u32),
    letters: u64,
    end: u64,
    /// Advice about messages before this one has been taken already.
    steered: u16,
    inputs: VecDeque<Vec<u8>>,
}

impl Robot {
    pub fn receive(&mut self, message: &[u8]) -> anyhow::Result<()> {
        if message[0] % 2 == 1 {
            self.letters += 1;
            return Ok(());
        }
        let mut reader = Reader::new(message);
        let (word, advice) = (reader.uint(3)?, unzigzag(reader.varint()? as u32) / 16);
        let (number, echo) = ((word >> 3) as u16 % 2048, (word >> 14) as u16);
        self.ack = (
            number,
            self.ack.1.checked_shl((number.wrapping_sub(self.ack.0) % 2048).into()).unwrap_or(0) | 1,
        );
        if echo.wrapping_sub(self.steered) % 1024 < 512 {
            self.steered = if advice == 0 { echo } else { self.number };
            self.end = self.end.saturating_add_signed(advice.into());
        }
        Ok(())
    }

    /// The message of its next tick, once it has been welcomed.
    pub fn write(&mut self, input: &[u8], out: &mut Vec<u8>) -> bool {
        out.clear();
        if self.letters == 0 {
            return false;
        }
        let mut newest =
            self.inputs.drain(..(self.inputs.len() + 1).saturating_sub(REPEATED)).next().unwrap_or_default();
        input.clone_into(&mut newest);
        self.inputs.push_back(newest);
        self.end = (self.end + 1).max(REPEATED as u64);
        out.push(0);
        out.extend([self.number, self.ack.0].map(u16::to_le_bytes).as_flattened());
        [(!self.ack.1).into(), self.letters, self.end].into_iter().for_each(|number| out.varint(number));
        out.push(0);
        self.number = self.number.wrapping_add(1);
        let (mut bits, mut last) = (BitWriter::new(out), None::<&Vec<u8>>);
        bits.varint(self.inputs.len() as u32);
        for input in &self.inputs {
            if last.is_some() {
                bits.bit(false)
            } else {
                bits.bits((input.len() as u32) << 1 | 1, 7)
            }
            for (place, &byte) in input.iter().enumerate() {
                if last.is_some_and(|last| last[place] == byte) {
                    bits.bit(false)
                } else {
                    bits.bits(u32::from(byte) << 1 | 1, 9)
                }
            }
            if last.replace(input).is_some() {
                bits.bit(false)
            } else {
                bits.bits((LAG_TICKS * 64) << 1 | 1, 17)
            }
        }
        bits.finish();
        true
    }
}
