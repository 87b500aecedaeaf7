//! A lockstep game that stirs its inputs into one number. The browser's tests have it in TypeScript.

use tickwire::sync::{Header, Inputs, Simulation};
use tickwire::wire::{DecodeError, Tick, Wire};

use crate::relayed::Relayed;

#[derive(Wire, Clone)]
pub(crate) struct Tally {
    /// The sum, the ticks that are left, and the ticks so far, each in four bytes.
    #[wire(max_len = 1 << 24)]
    numbers: Vec<u8>,
}

impl Tally {
    fn get(&self) -> [u32; 3] {
        std::array::from_fn(|place| {
            self.numbers.as_chunks().0.get(place).copied().map_or(0, u32::from_le_bytes)
        })
    }

    fn of(numbers: [u32; 3]) -> Self {
        Self { numbers: numbers.map(u32::to_le_bytes).concat() }
    }
}

impl Simulation for Tally {
    type Input = u8;
    type Command = ();
    type Effect = ();

    fn start(header: &Header) -> Result<Self, DecodeError> {
        Ok(Self::of([
            header.seed as u32,
            30 * u32::from(*header.setup.first().ok_or(DecodeError::Truncated)?),
            0,
        ]))
    }

    fn step(&mut self, _: Tick, inputs: &Inputs<u8>, _: &mut Vec<()>) {
        if let [sum, left @ (1..), ticks] = self.get() {
            let sum =
                inputs.iter().fold(sum, |sum, (_, input)| sum.wrapping_mul(31).wrapping_add((*input).into()));
            *self = Self::of([sum, left - 1, ticks + 1]);
        }
    }
}

impl Relayed for Tally {
    const BUILD: &str = "tally 1";

    fn input(tick: u64) -> u8 {
        (tick / 7) as u8
    }

    fn end(&self) -> Option<(u64, String)> {
        let [sum, left, ticks] = self.get();
        (left == 0).then(|| (u64::from(ticks).saturating_sub(1), sum.to_string()))
    }
}
