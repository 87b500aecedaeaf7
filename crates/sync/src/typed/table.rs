//! A frame, in the game's own types.

use tickwire_wire::Wire;

use super::inputs::{Inputs, Side};
use crate::{Frame, Header, Seat};

pub(crate) type TableOf<G> = Table<<G as crate::Simulation>::Input, <G as crate::Simulation>::Command>;

#[derive(Debug)]
pub(crate) struct Table<I, C> {
    frame: Frame,
    held: Vec<I>,
    commands: Vec<(Seat, C)>,
}

impl<I: Wire + Clone + Default, C: Wire> Table<I, C> {
    pub(crate) fn new(header: &Header) -> Self {
        Self {
            frame: Frame::before_start(header),
            held: vec![Default::default(); header.seats.len()],
            commands: Vec::new(),
        }
    }

    /// Takes on a frame of the same match, and decodes only what differs from the last.
    #[inline]
    pub(crate) fn read(&mut self, frame: &Frame) -> Inputs<'_, I, C> {
        for ((old, new), held) in self.frame.places.iter_mut().zip(&frame.places).zip(&mut self.held) {
            if old.held != new.held {
                *held = decode(new.held.bytes());
            }
            *old = *new;
        }
        self.frame.tempo = frame.tempo;
        if !(frame.extras.is_empty() && self.frame.extras.is_empty()) {
            self.frame.extras.clone_from(&frame.extras);
            self.commands.clear();
            self.commands.extend(
                frame.commands().filter_map(|(seat, bytes)| Some((seat, Wire::from_bytes(bytes).ok()?))),
            );
        }
        self.inputs(None)
    }

    pub(crate) fn inputs<'a>(&'a self, side: Option<&'a dyn Side>) -> Inputs<'a, I, C> {
        Inputs { frame: &self.frame, held: &self.held, commands: &self.commands, side }
    }
}

/// Where there is no log, the frame is filled in by hand.
#[cfg(feature = "authority")]
impl<I: Default, C> Table<I, C> {
    pub(crate) fn start_tick(&mut self, tick: u64) {
        self.frame.tempo.ticks = tick + 1;
        self.frame.extras.clear();
        self.commands.clear();
    }

    pub(crate) fn seat(&mut self, seat: Seat, occupant: crate::Occupant) {
        if self.frame.places[seat.index()].occupant != occupant {
            self.frame.add_note(crate::Note::Seat(seat, occupant));
        }
        if occupant != crate::Occupant::Player {
            self.held[seat.index()] = I::default();
        }
    }

    pub(crate) fn held_mut(&mut self, seat: Seat) -> &mut I {
        &mut self.held[seat.index()]
    }

    pub(crate) fn command(&mut self, seat: Seat, command: C) {
        self.commands.push((seat, command));
    }
}

#[inline]
pub(crate) fn decode<I: Wire + Default>(bytes: &[u8]) -> I {
    I::from_bytes(bytes).unwrap_or_default()
}
