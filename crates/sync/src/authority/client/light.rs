//! A client for load tests.

use std::fmt;

use tickwire_wire::{Reader, Tick, Time, Wire};

use super::timing::Timing;
use super::uplink::Uplink;
use crate::authority::STALE;
use crate::authority::messages::{LAG_STEPS, REFUSAL, Record, Status, WELCOME, Welcome};
use crate::link::read_door;
use crate::log::Held;
use crate::{InputError, Refusal};

/// It costs a [`Server`](crate::authority::Server) what a real client does, and its own machine far less: it keeps time, sends inputs and
/// acknowledges snapshots, but decodes none and runs no game.
#[derive(Default)]
pub struct LightClient {
    round: Option<(Uplink, Timing)>,
    /// The tick of its next input.
    next: u64,
    held: Option<Held>,
    bytes: Vec<u8>,
}

impl LightClient {
    /// Takes a message of the server's. After an error it is out of the match.
    pub fn handle_message(&mut self, now: Time, message: &[u8]) -> Result<(), Refusal> {
        let mut reader = Reader::new(message);
        match (reader.byte()?, &mut self.round) {
            (REFUSAL, _) => return Err(read_door(&mut reader)?),
            (WELCOME, _) => {
                let welcome: Welcome = read_door(&mut reader)?;
                self.next = welcome.tick.0.min(crate::log::FAR);
                self.round
                    .insert((Uplink::new(self.next, welcome.generation), Timing::new(&welcome)))
                    .0
                    .letters += 1;
            }
            (kind, Some((uplink, timing))) if kind % 2 == 0 => {
                let status = Status::read(&mut Reader::new(message))?;
                uplink.confirm(status.number);
                // The snapshot's tick is not read. The clock needs only one that grows and is near.
                timing.arrive(now, Tick(timing.newest.map_or(0, |(tick, _)| tick.0 + 1).max(self.next)));
                uplink.receive(now, status, timing);
            }
            (_, round) => round.iter_mut().for_each(|(uplink, _)| uplink.letters += 1),
        }
        Ok(())
    }

    /// Sets what the player holds.
    pub fn set_input(&mut self, input: &impl Wire) -> Result<(), InputError> {
        let bytes = crate::typed::encoded(input, &mut self.bytes)?;
        self.held = Some(Held::new(bytes).ok_or(InputError::TooLarge(bytes.len()))?);
        Ok(())
    }

    /// Stamps the inputs that are due, and gives the message to send on the first of the [`CHANNELS`](crate::CHANNELS), if there is one.
    pub fn update(&mut self, now: Time) -> Option<&[u8]> {
        let (uplink, timing) = self.round.as_mut()?;
        if !timing.advance(now) {
            uplink.forget_probes();
        }
        if timing.lead.is_running() {
            let (due, lag) = (
                timing.lead.position as u64,
                (uplink.round_trip.unwrap_or(0.0) * timing.hertz).round() + 2.0,
            );
            let record = Record { input: self.held.unwrap_or(Held::BLANK), lag: (lag * LAG_STEPS) as u16 };
            (self.next.max(due.saturating_sub(timing.ticks_in(STALE)))..=due)
                .for_each(|tick| uplink.push(tick, record, timing));
            self.next = self.next.max(due + 1);
        }
        self.bytes.clear();
        uplink.is_due(now, timing.hertz).then(|| {
            uplink.write(now, timing, true, &mut self.bytes);
            &self.bytes[..]
        })
    }
}

impl fmt::Debug for LightClient {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LightClient").field("next", &self.next).finish_non_exhaustive()
    }
}
