//! One client of a server: what it sends, and how it is written to.

use std::collections::VecDeque;

use tickwire_snapshot::{Publisher, ViewerId};
use tickwire_wire::{Append, DecodeError, EntityId, Reader, Time, Wire};

use super::PeerStats;
use super::buffer::Buffer;
use super::pace::Pace;
use crate::authority::messages::{COMMAND, COMPLAINT, EFFECTS, INPUTS, NUMBERS, REPORT, Status, read_tick};
use crate::authority::{MAX_LEAD, Replicated};
use crate::link::{MAIL, Outbox, PLAY};
use crate::log::Quota;
use crate::{MAX_COMMAND_LEN, Refusal, Seat};

/// Under the least packet of any carrier.
const MESSAGE_LEN: usize = 1000;
/// The most that one snapshot takes, so that a client's acks cover several.
const MAX_BUDGET: usize = 8 * MESSAGE_LEN;
/// The messages that a client may send at once, and in a second beside four for each tick.
const BURST: f64 = 8192.0;
const SPARE_RATE: f64 = 2048.0;
/// The most bytes of reports that wait for their ticks.
const MAX_REPORTED: usize = 1 << 20;

/// What a client has made of an entity that is lent to it.
pub(super) struct Report<E> {
    pub(super) tick: u64,
    /// How many letters it had read.
    pub(super) letters: u64,
    pub(super) id: EntityId,
    pub(super) entity: Option<E>,
    cost: usize,
}

pub(super) struct Remote<G: Replicated> {
    pub(super) seat: Option<Seat>,
    /// From its first message on, which shows that it has the description.
    pub(super) viewer: Option<ViewerId>,
    pub(super) buffer: Buffer<G>,
    pub(super) commands: VecDeque<(u64, G::Command)>,
    quota: Quota,
    reports: VecDeque<Report<G::Entity>>,
    reported: usize,
    /// When it will have earned back every message that it has sent, in seconds.
    quiet_at: f64,
    /// How many snapshots it has been sent, and which are confirmed: the newest, and a bit for each back from that.
    snapshots: u64,
    confirmed: (u64, u32),
    /// Those of the bits that the publisher has yet to hear of. It hears just before it writes, when it needs the same memory.
    receipts: u32,
    /// What the statuses took in the last tick that was sent, and so are expected to in the next.
    status_bytes: usize,
    pub(super) letters: u64,
    letters_read: u64,
    /// The tick of its last letter of effects.
    told_tick: u64,
    pub(super) heard_at: Time,
    pub(super) stats: PeerStats,
}

impl<G: Replicated> Remote<G> {
    pub(super) fn new(seat: Option<Seat>, pace: &Pace) -> Self {
        Self {
            seat,
            viewer: None,
            buffer: Buffer::new(pace.hertz),
            commands: VecDeque::new(),
            quota: Quota::new(),
            reports: VecDeque::new(),
            reported: 0,
            quiet_at: 0.0,
            snapshots: 0,
            confirmed: (0, 0),
            receipts: 0,
            status_bytes: 0,
            letters: 0,
            letters_read: 0,
            told_tick: pace.next,
            heard_at: Time::ZERO,
            stats: PeerStats::default(),
        }
    }

    /// Returns whether it was a message of inputs.
    pub(super) fn receive(
        &mut self,
        now: Time,
        (message, generation): (&[u8], u8),
        pace: &mut Pace,
        publisher: &mut Publisher<G::Entity>,
    ) -> Result<bool, Refusal> {
        let (seconds, cost) = (now.as_micros() as f64 * 1e-6, 1.0 / (4.0 * pace.hertz + SPARE_RATE));
        (self.quiet_at, self.heard_at) = (self.quiet_at.max(seconds) + cost, now);
        // The half is for what rounding adds.
        if self.quiet_at - seconds > (BURST + 0.5) * cost {
            return Err(Refusal::Flood);
        }
        let (mut reader, latest) =
            (Reader::new(message), pace.next + (MAX_LEAD.as_secs_f64() * pace.hertz) as u64);
        let first = reader.byte()?;
        match first & 15 {
            INPUTS | REPORT | COMPLAINT if first >> 4 != generation => {}
            INPUTS => {
                let cover = self.buffer.receive(&mut reader, pace.position(now), self.seat.is_some())?;
                self.letters_read = self.letters_read.max(cover.letters.min(self.letters));
                self.confirm(cover.ack);
                return Ok(true);
            }
            COMMAND if self.seat.is_some() => {
                let (tick, command) = (read_tick(&mut reader)?, reader.remaining());
                if command.len() > MAX_COMMAND_LEN {
                    return Err(Refusal::TooLarge(command.len() as u64));
                } else if !self.quota.spend_arrived(now, command) {
                    return Err(Refusal::Flood);
                }
                // Each waits a bounded time, so the quota bounds the queue.
                self.commands
                    .extend(Wire::from_bytes(command).ok().map(|command| (tick.min(latest), command)));
            }
            REPORT if self.seat.is_some() => self.read_reports(&mut reader, latest)?,
            COMPLAINT => {
                self.viewer.into_iter().for_each(|it| publisher.handle_complaint(it, reader.remaining()))
            }
            _ => return Err(DecodeError::Invalid("kind").into()),
        }
        Ok(false)
    }

    fn confirm(&mut self, (low, mask): (u16, u32)) {
        let back = self.snapshots.wrapping_sub(1).wrapping_sub(low.into()) % NUMBERS;
        let Some(newest) = self.snapshots.checked_sub(back + 1) else { return };
        let Some(ahead) = newest.checked_sub(self.confirmed.0) else { return };
        let [known, waiting] =
            [self.confirmed.1, self.receipts].map(|bits| bits.checked_shl(ahead.min(32) as u32).unwrap_or(0));
        (self.confirmed, self.receipts) = ((newest, mask | known), waiting | mask & !known);
    }

    fn read_reports(&mut self, reader: &mut Reader<'_>, latest: u64) -> Result<(), Refusal> {
        let (tick, letters) = (read_tick(reader)?, reader.varint()?);
        while tick <= latest && !reader.remaining().is_empty() {
            let (id, bytes) = (EntityId(reader.varint_as("id")?), reader.blob()?);
            let report =
                Report { tick, letters, id, entity: Wire::from_bytes(bytes)?, cost: bytes.len() + 16 };
            self.reported += report.cost;
            self.reports.push_back(report);
        }
        // Newer ones make up for those that are given up.
        while self.reported > MAX_REPORTED {
            self.take_report(u64::MAX);
        }
        Ok(())
    }

    /// A report waits for its tick, so a client gains nothing by running fast.
    pub(super) fn take_report(&mut self, tick: u64) -> Option<Report<G::Entity>> {
        self.reports.pop_front_if(|report| report.tick <= tick).inspect(|report| self.reported -= report.cost)
    }

    pub(super) fn mail<P: Copy>(
        &mut self,
        (outbox, to): (&mut Outbox<P>, P),
        write: impl FnOnce(&mut Vec<u8>),
    ) {
        self.letters += 1;
        self.stats.payload_bytes += outbox.write(to, MAIL, write) as u64;
    }

    pub(super) fn send_effects<P: Copy>(&mut self, to: (&mut Outbox<P>, P), tick: u64, effects: &[u8]) {
        let ticks = tick - std::mem::replace(&mut self.told_tick, tick);
        self.mail(to, |out| {
            out.push(EFFECTS);
            out.varint(ticks);
            out.extend_from_slice(effects);
        });
    }

    pub(super) fn send_snapshot<P: Copy>(
        &mut self,
        (outbox, to): (&mut Outbox<P>, P),
        publisher: &mut Publisher<G::Entity>,
        budget: usize,
        percent: u8,
    ) {
        let Some(viewer) = self.viewer else { return };
        while let Some(oldest) = self.receipts.checked_ilog2() {
            self.confirmed.0.checked_sub(oldest.into()).inspect(|number| publisher.confirm(viewer, *number));
            self.receipts ^= 1 << oldest;
        }
        let (echo, advice, is_told) =
            (self.buffer.echo(), self.buffer.advice, self.letters_read == self.letters);
        // Some room is always left, so that the player's own entities and the steering get through.
        let budget = budget.min(MAX_BUDGET).saturating_sub(std::mem::take(&mut self.status_bytes)).max(1);
        publisher.publish(viewer, budget, MESSAGE_LEN - Status::MAX_LEN, |snapshot| {
            let status = Status { number: (self.snapshots % NUMBERS) as u16, echo, advice, is_told, percent };
            let len = outbox.write(to, PLAY, |out| {
                status.write(out);
                out.extend_from_slice(snapshot);
            });
            self.stats.payload_bytes += len as u64;
            self.status_bytes += len.saturating_sub(snapshot.len());
            self.snapshots += 1;
            Some(self.snapshots - 1)
        });
    }
}
