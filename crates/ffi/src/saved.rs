use std::any::Any;

use tickwire::wire::{DecodeError, Decoder, EncodeError, Encoder, NEWEST, Schema, Wire};

/// `Wire` and `Clone`, for a value whose type is not known.
pub(crate) trait Saved: Any + Send {
    fn write(&self, encoder: &mut Encoder<'_>) -> Result<(), EncodeError>;
    fn read(&mut self, decoder: &mut Decoder<'_>) -> Result<(), DecodeError>;
    fn schema(&self) -> Schema;
    #[cfg_attr(target_family = "wasm", allow(dead_code, reason = "only the kit is copied"))]
    fn copy(&self) -> Box<dyn Saved>;
    /// It does nothing for another type.
    #[cfg_attr(target_family = "wasm", allow(dead_code, reason = "only the kit is copied"))]
    fn copy_from(&mut self, other: &dyn Any) -> Option<()>;
}

impl<T: Wire + Clone + Any + Send> Saved for T {
    fn write(&self, encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
        Wire::write(self, encoder)
    }

    fn read(&mut self, decoder: &mut Decoder<'_>) -> Result<(), DecodeError> {
        <T as Wire>::read(decoder).map(|value| *self = value)
    }

    fn schema(&self) -> Schema {
        <T as Wire>::schema(NEWEST)
    }

    fn copy(&self) -> Box<dyn Saved> {
        Box::new(self.clone())
    }

    fn copy_from(&mut self, other: &dyn Any) -> Option<()> {
        other.downcast_ref().map(|other| self.clone_from(other))
    }
}
