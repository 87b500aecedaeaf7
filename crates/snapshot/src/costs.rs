use crate::coding::{FIELD_ROWS, Model, Token};

/// Where the bytes of a [`Publisher`](crate::Publisher)'s messages have gone, over all its viewers.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Costs {
    /// How many messages.
    pub messages: u64,
    /// All their bytes.
    pub bytes: u64,
    /// Those of them that carried models.
    pub model_bytes: u64,
    /// The bits that named entities.
    pub id_bits: f64,
    /// The bits of each field, in the order of the columns. The rest went on ticks, baselines and whole bytes.
    pub field_bits: Vec<f64>,
}

impl Costs {
    pub(crate) fn add_patches(&mut self, count: usize, len: usize) {
        self.messages += count as u64;
        self.bytes += len as u64;
        self.model_bytes += len as u64;
    }

    pub(crate) fn add_snapshot(&mut self, len: usize, tokens: &[Token], model: &Model) {
        (self.messages, self.bytes) = (self.messages + 1, self.bytes + len as u64);
        for token in tokens {
            let bits = f64::from(model.cost_in_bits(token));
            match usize::from(token.row).checked_sub(FIELD_ROWS) {
                Some(field) => self.field_bits[field] += bits,
                None if token.names_an_entity() => self.id_bits += bits,
                None => {}
            }
        }
    }
}
