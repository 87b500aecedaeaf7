//! Acting on the frames of an authentic packet.

use tickwire_wire::Reader;

use crate::Reason;
use crate::connection::{Connection, Signals};
use crate::error::Violation;
use crate::frame::Frame;
use crate::session::Session;
use crate::shared::Shared;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Arrived,
    Rebuilt,
    /// It has arrived after being rebuilt.
    Late,
}

/// One packet on its way in. What concerns the peer as a whole is noted here, for afterwards.
pub(super) struct Intake<'a> {
    pub(super) connection: &'a mut Connection,
    pub(super) session: &'a mut Session,
    pub(super) shared: &'a mut Shared,
    pub(super) takes_messages: bool,
    pub(super) signals: Signals,
    pub(super) close: Option<Reason>,
    pub(super) pauses: bool,
    pub(super) has_messages: bool,
}

impl Intake<'_> {
    /// Acknowledges packet `number` too, unless that would be a false receipt.
    pub(super) fn handle(&mut self, number: u64, frames: &[u8], origin: Origin) -> Result<(), Violation> {
        let (mut reader, mut acknowledge) = (Reader::new(frames), origin != Origin::Late);
        let (mut source, mut symbols, arrival) = (frames, 0, self.signals.arrival);
        let mut is_past_source = false;
        while !reader.remaining().is_empty() {
            match Frame::read(&mut reader)? {
                ref frame if is_past_source && !matches!(frame, Frame::Message(_)) => {
                    return Err(Violation("frames after a source"));
                }
                Frame::Padding if reader.remaining().iter().all(|byte| *byte == 0) => break,
                Frame::Padding => return Err(Violation("frames after the padding")),
                Frame::Ack(_) | Frame::Symbol(_) | Frame::Source if origin == Origin::Rebuilt => {
                    return Err(Violation("repair symbols that do not fit their sources"));
                }
                Frame::Ack(ack) => {
                    self.connection.handle_ack(&ack, arrival, &mut self.session.settler(self.shared))?;
                    source = reader.remaining();
                }
                Frame::Symbol(symbol) => {
                    self.connection.handle_symbol(
                        number,
                        symbols,
                        &symbol,
                        arrival,
                        &mut self.shared.pool,
                    )?;
                    self.handle_rebuilt()?;
                    (source, symbols) = (reader.remaining(), symbols + 1);
                }
                Frame::Source if origin == Origin::Late => is_past_source = true,
                _ if origin == Origin::Late && !is_past_source => {}
                Frame::Source => {
                    let source = &source[..source.len() - reader.remaining().len() - 1];
                    is_past_source = true;
                    self.connection.handle_source(number, source, arrival, &mut self.shared.pool);
                    self.handle_rebuilt()?;
                }
                Frame::Credit(limit) => self.session.handle_credit(limit),
                Frame::Message(message) if self.takes_messages => {
                    self.has_messages = true;
                    acknowledge &= self.session.handle_message(&message, self.shared)?;
                }
                Frame::Message(_) => acknowledge = false,
                Frame::Close(reason) => self.close = Some(reason),
                Frame::Challenge(nonce) => self.signals.challenge = Some(nonce),
                Frame::Response(nonce) => self.signals.response = Some(nonce),
                Frame::Pause => self.pauses = true,
                Frame::Throttled => self.connection.handle_throttled(arrival),
            }
        }
        if acknowledge {
            self.connection.acknowledge(number, arrival);
        }
        Ok(())
    }

    fn handle_rebuilt(&mut self) -> Result<(), Violation> {
        while let Some((number, frames)) =
            self.connection.next_rebuilt(self.signals.arrival, &mut self.shared.pool)
        {
            self.handle(number, &frames, Origin::Rebuilt)?;
            self.shared.pool.recycle(frames);
        }
        Ok(())
    }
}
