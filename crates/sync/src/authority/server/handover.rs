//! A match as bytes, for another server to go on with. What each client holds is not among them: clients are welcomed anew.

use std::collections::VecDeque;

use tickwire_wire::{Append, DecodeError, EncodeError, Reader, Tick, Wire};

use super::{Server, ServerError, ServerOptions, vacant};
use crate::authority::Replicated;
use crate::{Header, Occupant, Seat};

const FORMAT: u8 = 1;

/// A seat that was being played, with the commands that were waiting for their ticks.
pub(super) struct Carried<G: Replicated>(VecDeque<(u64, G::Command)>);

impl<G: Replicated> Carried<G> {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<G: Replicated + Wire, P: Copy + Ord> Server<G, P> {
    /// The header, the world, the tick, and what the players hold and have commanded.
    pub fn save(&mut self) -> Result<Vec<u8>, EncodeError> {
        let mut out = vec![FORMAT, self.generation];
        out.varint(self.pace.next);
        out.blob(&self.header.to_bytes()?);
        out.blob(&self.world.to_bytes()?);
        for seat in Seat::all(self.seated.len()) {
            let own =
                self.seated[seat.index()].and_then(|peer| self.remotes.get(&peer)).map(|it| &it.commands);
            let commands =
                Vec::from_iter(self.carried.get(&seat).map(|it| &it.0).into_iter().chain(own).flatten());
            if self.table.inputs(None).occupant(seat) == Occupant::Player || !commands.is_empty() {
                out.varint(seat.0.into());
                out.blob(&self.table.held_mut(seat).to_bytes()?);
                out.varint(commands.len() as u64);
                for (tick, command) in commands {
                    out.varint(*tick);
                    out.blob(&command.to_bytes()?);
                }
            }
        }
        Ok(out)
    }

    /// Goes on from a [`save`](Self::save). Admit its peers again: their clients carry on if the other server's messages to them have all
    /// come first. A seat that was being played stays so for [`away_after`](crate::Rules::away_after).
    pub fn restore(saved: &[u8], mut options: ServerOptions) -> Result<Self, ServerError> {
        let mut reader = Reader::new(saved);
        let mut read_head = || match reader.byte()? {
            FORMAT => Ok((reader.byte()?, reader.varint()?, Header::from_bytes(reader.blob()?)?)),
            _ => Err(DecodeError::Invalid("format")),
        };
        let (generation, tick, header) = read_head().map_err(ServerError::Saved)?;
        options.first_tick = Tick(tick);
        let mut server = Self::new(header, options)?;
        server.generation = generation.wrapping_add(1) % 16;
        server.read_state(&mut reader).map_err(ServerError::Saved)?;
        // The game has been told of its seats already.
        server.table.start_tick(tick);
        Ok(server)
    }

    fn read_state(&mut self, reader: &mut Reader<'_>) -> Result<(), DecodeError> {
        self.world = G::from_bytes(reader.blob()?)?;
        while !reader.remaining().is_empty() {
            let seat = Some(Seat(reader.varint_as("seat")?)).filter(|seat| seat.index() < self.seated.len());
            let seat = seat.ok_or(DecodeError::Invalid("seat"))?;
            self.table.seat(seat, Occupant::Player);
            self.stage.chairs[seat.index()].is_playing = true;
            *self.table.held_mut(seat) = Wire::from_bytes(reader.blob()?)?;
            let commands =
                (0..reader.varint()?).map(|_| Ok((reader.varint()?, Wire::from_bytes(reader.blob()?)?)));
            self.carried.insert(seat, Carried(commands.collect::<Result<_, DecodeError>>()?));
        }
        Ok(())
    }
}

impl<G: Replicated, P: Copy + Ord> Server<G, P> {
    pub(super) fn gather_carried(&mut self, tick: u64, away_ticks: u64) {
        let is_over = tick > self.pace.first + away_ticks;
        self.carried.retain(|&seat, Carried(commands)| {
            while let Some((_, command)) = commands.pop_front_if(|(due, _)| *due <= tick || is_over) {
                self.table.command(seat, command);
            }
            if is_over && self.seated[seat.index()].is_none() {
                self.table.seat(seat, vacant(&self.header, seat));
                self.stage.chairs[seat.index()].is_playing = false;
            }
            !is_over
        });
    }
}
