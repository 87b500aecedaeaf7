use std::sync::Arc;

use crate::coding::{Ages, Model};

/// A search among more would cost what it saves.
const MAX_MESSAGES: usize = 64;

/// All that a message of the whole world depends on, within one tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Likeness {
    ages: Ages,
    model_slot: u64,
    model_address: usize,
}

impl Likeness {
    pub(crate) fn new(ages: Ages, model_slot: u64, model: &Arc<Model>) -> Self {
        Self { ages, model_slot, model_address: Arc::as_ptr(model).addr() }
    }
}

/// This tick's messages, for other viewers that hold the same. A thousand viewers need only a few.
#[derive(Debug, Default)]
pub(crate) struct SharedMessages {
    ends: Vec<(Likeness, usize)>,
    bytes: Vec<u8>,
}

impl SharedMessages {
    pub(crate) fn clear(&mut self) {
        self.ends.clear();
        self.bytes.clear();
    }

    pub(crate) fn get(&self, likeness: Likeness) -> Option<&[u8]> {
        let place = self.ends.iter().position(|(known, _)| *known == likeness)?;
        let start = place.checked_sub(1).map_or(0, |before| self.ends[before].1);
        Some(&self.bytes[start..self.ends[place].1])
    }

    pub(crate) fn add(&mut self, likeness: Likeness, message: &[u8]) {
        if self.ends.len() < MAX_MESSAGES {
            self.bytes.extend_from_slice(message);
            self.ends.push((likeness, self.bytes.len()));
        }
    }
}
