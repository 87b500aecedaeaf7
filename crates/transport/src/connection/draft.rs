use tickwire_wire::Writer;

use super::Lane;
use super::flight::Flight;
use crate::cipher::TAG_LEN;
use crate::frame::Symbol;
use crate::packet::{MAX_HEADER_LEN, whole_message_len};
use crate::repair::Load;
use crate::session::Cargo;

/// A packet that a session is filling.
pub(crate) struct Draft<'a, 'f> {
    pub(crate) writer: Writer<'a>,
    /// The session says here what it has written, for repair to go by.
    pub(crate) load: Load,
    /// A longer message may be cut.
    pub(crate) whole_message_len: usize,
    /// What is written now is not rebuilt with the packet, though that is then acked. So it must be what awaits no ack.
    pub(crate) is_past_source: bool,
    /// The session says here whether it has such a message.
    pub(crate) has_follower: bool,
    /// The most bytes of frames whose symbol still fits a packet.
    max_len: usize,
    start: usize,
    flight: &'f mut Flight,
}

impl<'a, 'f> Draft<'a, 'f> {
    pub(super) fn new(writer: Writer<'a>, flight: &'f mut Flight, lane: Option<Lane>) -> Self {
        let load = Load { bulk: lane == Some(Lane::Bulk), ..Load::default() };
        let packet_len = flight.mtu.len;
        let max_len = packet_len - MAX_HEADER_LEN - TAG_LEN - Symbol::MAX_HEADER_LEN;
        let whole_message_len = whole_message_len(packet_len);
        Self {
            start: writer.written().len(),
            writer,
            load,
            whole_message_len,
            is_past_source: false,
            has_follower: false,
            max_len,
            flight,
        }
    }

    fn len(&self) -> usize {
        self.writer.written().len() - self.start
    }

    /// The bytes that still fit. One is kept to mark the packet as a source.
    pub(crate) fn room(&self) -> usize {
        self.writer.room().saturating_sub(1).min(self.max_len - self.len())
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
