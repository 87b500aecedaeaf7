use tickwire_wire::Writer;

use super::Lane;
use super::flight::Flight;
use crate::cipher::TAG_LEN;
use crate::frame::Symbol;
use crate::packet::{MAX_HEADER_LEN, PACKET_LEN};
use crate::repair::Load;
use crate::session::Cargo;

/// The most bytes of frames whose symbol still fits a packet.
const MAX_SOURCE_LEN: usize = PACKET_LEN - MAX_HEADER_LEN - TAG_LEN - Symbol::MAX_HEADER_LEN;

/// A packet that a session is filling.
pub(crate) struct Draft<'a, 'f> {
    pub(crate) writer: Writer<'a>,
    /// The session says here what it has written, for repair to go by.
    pub(crate) load: Load,
    start: usize,
    flight: &'f mut Flight,
}

impl<'a, 'f> Draft<'a, 'f> {
    pub(super) fn new(writer: Writer<'a>, flight: &'f mut Flight, lane: Option<Lane>) -> Self {
        let load = Load { bulk: lane == Some(Lane::Bulk), ..Load::default() };
        Self { start: writer.written().len(), writer, load, flight }
    }

    fn len(&self) -> usize {
        self.writer.written().len() - self.start
    }

    /// The bytes that still fit. One is kept to mark the packet as a source.
    pub(crate) fn room(&self) -> usize {
        self.writer.room().saturating_sub(1).min(MAX_SOURCE_LEN - self.len())
    }

    /// Notes something in the packet whose fate the session must learn.
    pub(crate) fn carry(&mut self, cargo: Cargo, resendable: bool) {
        self.load.resendable |= resendable;
        self.flight.load(cargo);
    }

    pub(super) fn finish(self) -> (Writer<'a>, Load) {
        let load = Load { len: self.len(), ..self.load };
        (self.writer, load)
    }
}
