//! A line that has a TCP connection of its own.

use std::io;
use std::net::TcpStream;
use std::sync::Arc;

use tickwire_wire::Time;

use super::Ending;
use super::way::{Setup, Take, Turn, Way};
use crate::Carrier;
use crate::carrier::Address;
use crate::waiter::Watched;

/// How cargo travels in a stream of bytes.
pub(super) trait Framing: Send {
    /// Reads about as much as `buffer` holds.
    fn receive(&mut self, buffer: &mut [u8], take: Take<'_>) -> Result<(), Ending>;

    fn queue(&mut self, cargo: &[u8], most: usize) -> bool;

    /// Returns whether nothing waits for room any more.
    fn flush(&mut self, is_closing: bool) -> Result<bool, Ending>;
}

#[allow(unused_variables, reason = "each carrier needs only some")]
fn framing(
    stream: Arc<TcpStream>,
    carrier: Carrier,
    dialled: Option<Address<'_>>,
    setup: &Arc<Setup>,
) -> io::Result<Box<dyn Framing>> {
    match carrier {
        #[cfg(feature = "tcp")]
        Carrier::Tcp => Ok(Box::new(super::framed::Framed(stream, super::frames::Frames::new(setup)))),
        #[cfg(feature = "websocket")]
        Carrier::WebSocket | Carrier::SecureWebSocket => {
            let wire = super::metered::Metered::new(stream, carrier, dialled, setup)?;
            Ok(Box::new(super::websocket::Socket::new(wire, dialled, setup)))
        }
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}

pub(super) struct Stream {
    pub(super) socket: Watched<Arc<TcpStream>>,
    framing: Box<dyn Framing>,
    setup: Arc<Setup>,
    is_connecting: bool,
    is_blocked: bool,
    /// Bytes have come, and none are queued that would carry TCP's ack.
    owes_ack: bool,
}

impl Stream {
    /// One that was `dialled` is still connecting.
    pub(super) fn new(
        stream: TcpStream,
        carrier: Carrier,
        dialled: Option<Address<'_>>,
        setup: &Arc<Setup>,
    ) -> io::Result<Self> {
        let (stream, is_connecting) = (Arc::new(stream), dialled.is_some());
        let (framing, mut socket) = (framing(stream.clone(), carrier, dialled, setup)?, Watched::new(stream));
        socket.want(!is_connecting, is_connecting)?;
        Ok(Self { socket, framing, setup: setup.clone(), is_connecting, is_blocked: false, owes_ack: false })
    }

    fn write(&mut self, is_closing: bool) -> Result<(), Ending> {
        if !self.is_connecting {
            self.is_blocked = !self.framing.flush(is_closing)?;
            self.socket.want(true, self.is_blocked)?;
        }
        Ok(())
    }
}

impl Way for Stream {
    fn receive(&mut self, turn: &mut Turn, take: Take<'_>) -> Result<(), Ending> {
        if std::mem::take(&mut self.is_connecting) && self.socket.take_error()?.is_some() {
            return Err(Ending::Failed);
        }
        self.owes_ack = true;
        self.framing.receive(&mut turn.buffer, take)
    }

    fn queue(&mut self, cargo: &[u8], most: usize) -> bool {
        self.owes_ack = false;
        // What is queued counts until it is written, so a burst must not wait for the flush.
        self.framing.queue(cargo, most)
            || !self.is_blocked && self.write(false).is_ok() && self.framing.queue(cargo, most)
    }

    fn flush(&mut self, _: &mut Turn, is_closing: bool) -> Result<Time, Ending> {
        if std::mem::take(&mut self.owes_ack) {
            self.setup.options.hurry_acks(&self.socket);
        }
        self.write(is_closing).map(|()| Time::NEVER)
    }
}
