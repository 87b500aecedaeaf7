use std::time::Duration;

use tickwire_wire::{Columns, DecodeError, Reader, TickRate, Writer};

use crate::ReplicaError;

pub(crate) const FORMAT_VERSION: u8 = 1;

/// What a replica must know before its first message.
#[derive(Clone, Debug)]
pub(crate) struct Description {
    pub(crate) schema: Columns,
    pub(crate) rate: TickRate,
}

impl Description {
    /// How many ticks back a baseline may lie, and a receipt still counts: two seconds.
    pub(crate) fn horizon(&self) -> u64 {
        self.rate.ticks_in(Duration::from_secs(2)).clamp(8, 1024)
    }

    /// The low bits by which a tick is told: enough for eight horizons either way.
    pub(crate) fn short_tick_bits(&self) -> u8 {
        (self.horizon().next_power_of_two().ilog2() + 4) as u8
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let (mut head, (ticks, seconds)) = ([0; 11], self.rate.ratio());
        let mut writer = Writer::new(&mut head);
        writer.byte(FORMAT_VERSION);
        writer.varint(ticks.into());
        writer.varint(seconds.into());
        [writer.written(), &self.schema.encode()].concat()
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Self, ReplicaError> {
        let mut reader = Reader::new(bytes);
        let version = reader.byte()?;
        if version != FORMAT_VERSION {
            return Err(ReplicaError::Version(version));
        }
        let rate = TickRate::new(reader.varint_as("tick rate")?, reader.varint_as("tick rate")?);
        let rate = rate.map_err(|_| DecodeError::Invalid("tick rate"))?;
        Ok(Self { rate, schema: Columns::decode(&mut reader)? })
    }
}
