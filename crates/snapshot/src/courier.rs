//! Takes a world's models to a viewer, among its snapshots. A model is used only once every piece of it
//! is confirmed, so no loss can put the two ends out of step.

use std::sync::Arc;

use tickwire_wire::{Append, DecodeError, Reader, Tick};

use crate::coding::{MODEL_SLOTS, Model, PATCH};

/// The most that goes before a piece's patch.
const HEAD_LEN: usize = 12;
/// More than the largest model takes, in the shortest pieces.
const MAX_PIECES: usize = 1 << 15;

#[derive(Debug)]
struct Piece {
    message: Vec<u8>,
    /// Its last number, and when that left.
    sent: Option<(u64, Tick)>,
}

/// The server's end.
#[derive(Debug)]
pub(crate) struct Courier {
    pub(crate) held: Arc<Model>,
    /// How many models the viewer has been given.
    serial: u64,
    /// The next, and those of its pieces that are not confirmed.
    coming: Option<(Arc<Model>, Vec<Piece>)>,
}

impl Courier {
    pub(crate) const fn new(prior: Arc<Model>) -> Self {
        Self { held: prior, serial: 0, coming: None }
    }

    pub(crate) const fn slot(&self) -> u64 {
        self.serial % MODEL_SLOTS
    }

    /// Sends one piece of `newest`, if the viewer lacks one that has not left since `patience` ticks ago.
    /// Returns its length.
    pub(crate) fn send(
        &mut self,
        newest: &Arc<Model>,
        tick: Tick,
        patience: u64,
        message_len: usize,
        send: impl FnOnce(&[u8]) -> Option<u64>,
    ) -> usize {
        if self.coming.is_none() && !Arc::ptr_eq(&self.held, newest) {
            let patches = newest.patches_from(&self.held, message_len.saturating_sub(HEAD_LEN));
            let pieces = patches.iter().zip(0..).map(|(patch, place)| {
                let mut message = vec![PATCH];
                [self.serial + 1, patches.len() as u64, place]
                    .into_iter()
                    .for_each(|number| message.varint(number));
                message.extend(&patch.0);
                Piece { message, sent: None }
            });
            match patches.is_empty() {
                true => self.held = newest.clone(),
                false => self.coming = Some((newest.clone(), pieces.collect())),
            }
        }
        let mut pieces = self.coming.iter_mut().flat_map(|(_, pieces)| pieces);
        let Some(piece) = pieces.find(|piece| piece.sent.is_none_or(|(_, at)| at.0 + patience <= tick.0))
        else {
            return 0;
        };
        piece.sent = send(&piece.message).map(|number| (number, tick));
        piece.sent.map_or(0, |_| piece.message.len())
    }

    pub(crate) fn confirm(&mut self, number: u64) {
        let arrived = self.coming.take_if(|(_, pieces)| {
            pieces.retain(|piece| piece.sent.is_none_or(|(sent, _)| sent != number));
            pieces.is_empty()
        });
        if let Some((model, _)) = arrived {
            (self.held, self.serial) = (model, self.serial + 1);
        }
    }
}

/// The client's end.
#[derive(Debug)]
pub(crate) struct Shelf {
    /// By their slots.
    pub(crate) models: [Arc<Model>; MODEL_SLOTS as usize],
    serial: u64,
    /// The next so far, and which of its pieces have come.
    coming: Option<(Model, std::collections::BTreeSet<usize>)>,
}

impl Shelf {
    pub(crate) fn new(fields: usize) -> Self {
        let prior = Arc::new(Model::prior(fields));
        Self { models: std::array::from_fn(|_| prior.clone()), serial: 0, coming: None }
    }

    pub(crate) fn receive(&mut self, message: &[u8]) -> Result<(), DecodeError> {
        let mut reader = Reader::new(&message[1..]);
        let (serial, count, place): (_, usize, usize) =
            (reader.varint()?, reader.varint_as("model")?, reader.varint_as("model")?);
        if serial <= self.serial {
            return Ok(());
        }
        if serial > self.serial + 1 || place >= count || count > MAX_PIECES {
            return Err(DecodeError::Invalid("piece of a model"));
        }
        let mut model = self
            .coming
            .as_ref()
            .map_or(&*self.models[(self.serial % MODEL_SLOTS) as usize], |(model, _)| model)
            .clone();
        model.apply(reader.remaining())?;
        let mut places = self.coming.take().map(|(_, places)| places).unwrap_or_default();
        places.insert(place);
        if places.len() < count {
            self.coming = Some((model, places));
        } else {
            (self.models[(serial % MODEL_SLOTS) as usize], self.serial) = (model.into(), serial);
        }
        Ok(())
    }
}
