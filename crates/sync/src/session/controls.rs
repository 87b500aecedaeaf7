//! This machine's inputs and commands, on their way into the log.

use std::collections::VecDeque;

use tickwire_wire::{EncodeError, Time};

use crate::log::{Frame, Held, Lane, Quota, Tape, write_body, write_command};
use crate::{MAX_COMMAND_LEN, MAX_INPUT_LEN, Occupant, Seat};

/// The most bytes of commands that may be on their way, and of records that may be unacknowledged.
const MAX_BACKLOG: usize = 512 << 10;
const MAX_PLANNED: usize = 1 << 16;
/// A longer gap is passed in one record.
const MAX_GAP: u64 = 64;

/// Why an input or a command was not taken.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each has its message")]
pub enum InputError {
    #[error("this session is not playing in a round")]
    NotPlaying,
    #[error("{0} is neither this player's nor a bot that it has been dealt")]
    NotOurs(Seat),
    #[error("it has {0} bytes; an input may have {MAX_INPUT_LEN}, and a command {MAX_COMMAND_LEN}")]
    TooLarge(usize),
    #[error("commands are limited to 32 KiB a second; try again later")]
    TooFast,
    #[error("too much is waiting to be sent; try again later")]
    Full,
    #[error("the request that is being served does not take that")]
    NotAsked,
    #[error(transparent)]
    Encode(#[from] EncodeError),
}

#[derive(Debug)]
pub(super) struct Controls {
    pub(super) tape: Tape,
    /// The first tick that has no record.
    pub(super) known: u64,
    /// For each seat: as the tape has it, and as it is now.
    held: Vec<[Held; 2]>,
    pub(super) is_changed: bool,
    planned: VecDeque<(u64, Seat, Held)>,
    waiting: VecDeque<(Seat, Vec<u8>)>,
    /// Our own seats' commands that the log has not shown yet, with the tick that each was meant for.
    issued: VecDeque<(u64, Seat, Vec<u8>)>,
    backlog: usize,
    quota: Quota,
    body: Vec<u8>,
    extras: Vec<u8>,
}

impl Controls {
    pub(super) fn new(seats: usize) -> Self {
        Self {
            tape: Tape::default(),
            known: 0,
            held: vec![[Held::BLANK; 2]; seats],
            is_changed: false,
            planned: VecDeque::new(),
            waiting: VecDeque::new(),
            issued: VecDeque::new(),
            backlog: 0,
            quota: Quota::new(),
            body: Vec::new(),
            extras: Vec::new(),
        }
    }

    /// Begins a new tape, for a new relay, which deals the bots afresh.
    pub(super) fn restart(&mut self, own: &[Seat]) {
        (self.tape, self.known) = (Tape::default(), 0);
        for (seat, [sent, now]) in Seat::all(self.held.len()).zip(&mut self.held) {
            (*sent, *now) = (Held::BLANK, if own.contains(&seat) { *now } else { Held::BLANK });
        }
        self.planned.retain(|(_, seat, _)| own.contains(seat));
        self.waiting.retain(|(seat, _)| own.contains(seat));
        let commands = self.waiting.iter().map(|it| &it.1).chain(self.issued.iter().map(|it| &it.2));
        self.backlog = commands.map(|command| Quota::cost(command)).sum();
    }

    #[inline]
    pub(super) fn set(&mut self, seat: Seat, tick: Option<u64>, input: &[u8]) -> Result<(), InputError> {
        let held = Held::new(input).ok_or(InputError::TooLarge(input.len()))?;
        match tick {
            Some(_) if self.planned.len() >= MAX_PLANNED => return Err(InputError::Full),
            Some(tick) => {
                self.planned.insert(self.planned.partition_point(|it| it.0 <= tick), (tick, seat, held))
            }
            None => self.is_changed |= std::mem::replace(&mut self.held[seat.index()][1], held) != held,
        }
        Ok(())
    }

    pub(super) fn command(&mut self, now: Time, seat: Seat, command: &[u8]) -> Result<(), InputError> {
        match command.len() {
            len if len > MAX_COMMAND_LEN => return Err(InputError::TooLarge(len)),
            _ if self.backlog + Quota::cost(command) > MAX_BACKLOG => return Err(InputError::Full),
            _ if !self.quota.spend(now, command) => return Err(InputError::TooFast),
            _ => self.waiting.push_back((seat, command.into())),
        }
        (self.backlog, self.is_changed) = (self.backlog + Quota::cost(command), true);
        Ok(())
    }

    pub(super) fn is_clogged(&self, acked: u64) -> bool {
        self.tape.end() - acked > MAX_BACKLOG as u64
    }

    /// Stamps the inputs as they are now with every tick before `end`. If there is none, they join the last.
    /// Says whether anything changed.
    #[inline]
    pub(super) fn record(&mut self, end: u64, own: &[Seat], lanes: &mut [Lane]) -> bool {
        if self.known == 0 {
            // What an earlier relay did not seal is issued again.
            while let Some((_, seat, command)) = self.issued.pop_back() {
                self.waiting.push_front((seat, command));
            }
        }
        let mut has_changes = false;
        loop {
            let gap = end.saturating_sub(self.known);
            has_changes |= self.record_one(if gap > MAX_GAP { gap } else { gap.min(1) }, own, lanes);
            if self.known >= end {
                return has_changes;
            }
        }
    }

    fn record_one(&mut self, advance: u64, own: &[Seat], lanes: &mut [Lane]) -> bool {
        self.known += advance;
        let tick = self.known.saturating_sub(1);
        while let Some((_, seat, held)) = self.planned.pop_front_if(|planned| planned.0 <= tick) {
            self.held[seat.index()][1] = held;
        }
        self.extras.clear();
        while let Some((seat, command)) = self
            .waiting
            .pop_front_if(|(_, command)| self.extras.len() + command.len() < Quota::RECORD_COMMANDS_LEN)
        {
            write_command(seat, &command, &mut self.extras);
            match own.contains(&seat) {
                true => self.issued.push_back((tick, seat, command)),
                false => self.backlog -= Quota::cost(&command),
            }
        }
        self.body.clear();
        let seats = Seat::all(self.held.len());
        write_body(
            seats.clone().zip(&self.held).map(|(seat, [old, new])| (seat, old, new)),
            &self.extras,
            &mut self.body,
        );
        self.tape.push(advance, &self.body);
        for (seat, [sent, now]) in seats.zip(&mut self.held) {
            if *now != Held::BLANK || own.contains(&seat) {
                lanes[seat.index()].set(tick, *now);
            }
            *sent = *now;
        }
        self.is_changed = !self.waiting.is_empty();
        !self.body.is_empty()
    }

    /// Forgets a bot that has been dealt to another, and the commands that a sealed frame has.
    #[inline]
    pub(super) fn observe(&mut self, frame: &Frame, own: &[Seat]) {
        for (seat, [_, now]) in Seat::all(self.held.len()).zip(&mut self.held) {
            if !own.contains(&seat) && !frame.is_driven_by(seat, own) {
                *now = Held::BLANK;
            }
        }
        for (seat, command) in
            frame.commands().filter(|(seat, _)| frame.places[seat.index()].occupant == Occupant::Player)
        {
            if self.issued.pop_front_if(|issued| (issued.1, &issued.2[..]) == (seat, command)).is_some() {
                self.backlog -= Quota::cost(command);
            }
        }
    }

    /// Adds our commands to a guessed frame. Those that are late are expected in the tick `open`.
    #[inline]
    pub(super) fn guess_commands(&self, open: u64, frame: &mut Frame) {
        let tick = frame.tick().0;
        for (_, seat, command) in self.issued.iter().filter(|issued| issued.0.max(open) == tick) {
            write_command(*seat, command, &mut frame.extras);
        }
    }
}
