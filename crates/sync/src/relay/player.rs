//! What a relay has of one player: inputs that wait for their tick, and how punctual they are.

use std::collections::VecDeque;
use std::time::Duration;

use tickwire_wire::{DecodeError, Tick, Time};

use crate::link::{Piece, Ping};
use crate::log::{Frame, Lane, MAX_LEAD, Quota, Tape, extras, read_body, write_command};
use crate::{MAX_COMMAND_LEN, Occupant, Refusal, Seat};

/// The most that a player may have waiting, in bytes.
const MAX_BACKLOG: usize = 2 << 20;

#[derive(Debug)]
pub(super) struct Player<P> {
    pub(super) peer: P,
    pub(super) seats: Vec<Seat>,
    pub(super) tape: Tape,
    read: u64,
    /// The first tick for which it has sent nothing.
    pub(super) known: u64,
    /// For its own seats, and every bot that it has ever been dealt.
    pub(super) lanes: Vec<(Seat, Lane)>,
    commands: VecDeque<(u64, Seat, Vec<u8>)>,
    backlog: usize,
    /// Whether it fills its seats.
    pub(super) is_present: bool,
    /// Whether a strict turn waits for it.
    pub(super) is_awaited: bool,
    /// It has left, and stays only until what it sent has run.
    pub(super) is_gone: bool,
    pub(super) ping: Ping,
    /// When that came, if it is not answered yet.
    pub(super) pinged_at: Option<Time>,
    pub(super) told_hertz: f64,
}

impl<P> Player<P> {
    pub(super) fn new(peer: P, seats: Vec<Seat>) -> Self {
        Self {
            peer,
            lanes: seats.iter().map(|seat| (*seat, Lane::default())).collect(),
            seats,
            tape: Tape::default(),
            read: 0,
            known: 0,
            commands: VecDeque::new(),
            backlog: 0,
            is_present: false,
            is_awaited: false,
            is_gone: false,
            ping: Ping::default(),
            pinged_at: None,
            told_hertz: 0.0,
        }
    }

    pub(super) fn round_trip(&self) -> Duration {
        Duration::from_millis(self.ping.round_trip_ms.into())
    }

    /// Whether its inputs count for a seat in this frame.
    #[inline]
    pub(super) fn drives(&self, seat: Seat, frame: &Frame) -> bool {
        self.is_present && frame.is_driven_by(seat, &self.seats)
    }

    pub(super) fn deal(&mut self, bot: Seat, tick: Tick) {
        if self.lanes.iter().all(|(seat, _)| *seat != bot) {
            self.lanes.push((bot, Lane::default()));
        }
        let lanes = self.lanes.iter_mut().filter(|(seat, _)| *seat == bot && !self.seats.contains(seat));
        lanes.for_each(|(_, lane)| lane.dealt_at = tick.0);
    }

    pub(super) fn is_drained(&self, open: u64) -> bool {
        !self.is_present || (open >= self.known && self.commands.is_empty())
    }

    /// Reads its new records, while `open` is the first tick that is not sealed. Says whether there were any.
    pub(super) fn receive(&mut self, piece: &Piece<'_>, open: u64) -> Result<bool, Refusal> {
        self.tape.receive(piece.offset, piece.bytes);
        let start = self.read;
        while let Some(record) = self.tape.record(self.read, Quota::MAX_RECORD_LEN)? {
            (self.read, self.known) = (record.end, self.known + record.advance);
            let (tick, lanes) = (self.known.saturating_sub(1), &mut self.lanes);
            if tick > open + 2 * MAX_LEAD {
                return Err(Refusal::FarFuture(Tick(tick)));
            }
            let commands = read_body(record.body, |seat, bits| {
                let (_, lane) =
                    lanes.iter_mut().find(|(own, _)| *own == seat).ok_or(Refusal::NotItsSeat(seat))?;
                let mut held = *lane.newest();
                held.read_change(bits)?;
                lane.set(tick, held);
                lane.forget_before(open);
                Ok(())
            })?;
            for command in extras(commands) {
                let (seat, bytes) = command?;
                let seat = seat.ok_or(DecodeError::Invalid("command"))?;
                self.backlog += Quota::cost(bytes);
                match bytes.len() {
                    len if len > MAX_COMMAND_LEN => return Err(Refusal::TooLarge(len as u64)),
                    _ if lanes.iter().all(|(own, _)| *own != seat) => return Err(Refusal::NotItsSeat(seat)),
                    _ if self.backlog > MAX_BACKLOG => return Err(Refusal::Flood),
                    _ => self.commands.push_back((tick, seat, bytes.into())),
                }
            }
        }
        self.lanes.iter_mut().for_each(|(_, lane)| lane.known = self.known);
        self.tape.forget_before(self.read);
        Ok(self.read > start)
    }

    /// Puts its inputs into the frame that is being sealed.
    #[inline]
    pub(super) fn fill(&self, frame: &mut Frame) {
        let tick = frame.tick().0;
        for place in 0..self.lanes.len() {
            let (seat, lane) = &self.lanes[place];
            if let Some(held) = lane.at(tick).filter(|_| self.drives(*seat, frame)) {
                frame.places[seat.index()].held = *held;
            }
        }
    }

    /// The same for its commands that are due, however late. Says whether any still wait.
    #[inline]
    pub(super) fn add_commands(&mut self, now: Time, frame: &mut Frame, quota: &mut Quota) -> bool {
        let (tick, is_present) = (frame.tick().0, self.is_present);
        while let Some((due, seat, bytes)) = self
            .commands
            .pop_front_if(|(due, _, bytes)| is_present && *due <= tick && quota.spend(now, bytes))
        {
            self.backlog -= Quota::cost(&bytes);
            // A bot takes no orders from before it was last dealt.
            if self.drives(seat, frame)
                && self.lanes.iter().any(|(own, lane)| *own == seat && lane.dealt_at <= due)
            {
                write_command(seat, &bytes, &mut frame.extras);
            }
        }
        is_present && !self.commands.is_empty()
    }

    pub(super) fn bots<'a>(&'a self, frame: &'a Frame) -> impl Iterator<Item = Seat> {
        let seats = self.lanes.iter().map(|(seat, _)| *seat);
        seats.filter(|seat| frame.places[seat.index()].occupant == Occupant::Bot && self.drives(*seat, frame))
    }
}
