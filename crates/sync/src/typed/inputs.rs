//! A frame, in the game's own types.

use std::ops::Index;

use tickwire_wire::{Tick, TickRate, Wire};

use crate::log::Place;
use crate::{Frame, Header, Note, Occupant, Seat};

pub(crate) type InputsOf<G> = Inputs<<G as crate::Simulation>::Input, <G as crate::Simulation>::Command>;

/// All that one tick is run with. Index it by a [`Seat`] for what that holds.
///
/// An input that cannot be read, which only a cheat sends, is the default on every machine. Such a command is left out.
#[derive(Debug)]
pub struct Inputs<I, C = ()> {
    frame: Frame,
    held: Vec<I>,
    commands: Vec<(Seat, C)>,
}

impl<I: Wire + Clone + Default, C: Wire> Inputs<I, C> {
    pub(crate) fn new(header: &Header) -> Self {
        Self {
            frame: Frame::before_start(header),
            held: vec![Default::default(); header.seats.len()],
            commands: Vec::new(),
        }
    }

    /// Takes on a frame of the same match, and decodes only what differs from the last.
    #[inline]
    pub(crate) fn read(&mut self, frame: &Frame) -> &Self {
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
        self
    }

    /// What each seat holds that is not empty.
    pub fn iter(&self) -> impl Iterator<Item = (Seat, &I)> {
        let seats = Seat::all(self.held.len()).zip(&self.held);
        seats.filter(|(seat, _)| self.occupant(*seat) != Occupant::Empty)
    }

    /// Who fills a seat.
    pub fn occupant(&self, seat: Seat) -> Occupant {
        self.frame.places.get(seat.index()).map_or(Occupant::Empty, |Place { occupant, .. }| *occupant)
    }

    /// The commands that run now, in the same order everywhere.
    pub fn commands(&self) -> impl Iterator<Item = (Seat, &C)> {
        self.commands.iter().map(|(seat, command)| (*seat, command))
    }

    /// What the relay did at this tick, such as passing a seat to a bot.
    pub fn notes(&self) -> impl Iterator<Item = Note> {
        self.frame.notes()
    }

    /// Whether the game's clock stands. Take commands, and move nothing.
    pub fn is_soft_paused(&self) -> bool {
        self.frame.is_soft_paused()
    }

    /// The game's own clock, for its timers: the tick, less those that were soft paused.
    pub const fn game_tick(&self) -> Tick {
        self.frame.game_tick()
    }

    /// How much of the game's time this tick stands for.
    pub const fn rate(&self) -> TickRate {
        self.frame.rate()
    }
}

/// An empty seat holds the default. It panics for one that the match does not have.
impl<I, C> Index<Seat> for Inputs<I, C> {
    type Output = I;

    #[inline]
    fn index(&self, seat: Seat) -> &I {
        &self.held[seat.index()]
    }
}

#[inline]
pub(super) fn decode<I: Wire + Default>(bytes: &[u8]) -> I {
    I::from_bytes(bytes).unwrap_or_default()
}
