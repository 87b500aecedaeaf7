//! Lines that share a UDP socket.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;

use super::way::{Setup, Turn, Way};
use crate::Carrier;
use crate::address::Route;
use crate::carrier::Address;
use crate::socket::{self, BATCH, Datagram};
use crate::waiter::Watched;

/// What a stranger's datagram finds.
#[derive(Clone, Copy)]
pub(super) struct Vacancy {
    /// For the line, if it opens one.
    pub(super) number: u64,
    /// Many lines are of no use yet, as when addresses are forged.
    pub(super) is_crowded: bool,
}

/// Sorts a socket's datagrams among its lines.
pub(super) trait Switch: Send {
    /// Returns the number of the line that now has work.
    fn handle(&mut self, from: Route, datagram: &mut [u8], vacancy: Vacancy, turn: &mut Turn) -> Option<u64>;

    fn dial(
        &mut self,
        number: u64,
        remote: SocketAddr,
        address: Address<'_>,
        turn: &mut Turn,
    ) -> io::Result<()>;

    fn way(&mut self, number: u64) -> Option<&mut dyn Way>;

    fn close(&mut self, number: u64, turn: &mut Turn);
}

#[allow(unused_variables, reason = "each carrier needs only some")]
fn switch(
    socket: Arc<UdpSocket>,
    carrier: Carrier,
    listens: bool,
    setup: &Arc<Setup>,
) -> io::Result<Box<dyn Switch>> {
    match carrier {
        #[cfg(feature = "quic")]
        Carrier::Quic | Carrier::WebTransport => {
            Ok(Box::new(super::quic::Quic::new(socket, carrier, listens, setup)?))
        }
        #[cfg(feature = "kcp")]
        Carrier::Kcp => Ok(Box::new(super::kcp::Kcp::new(socket, listens, setup)?)),
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}

pub(super) struct Hub {
    pub(super) carrier: Carrier,
    pub(super) socket: Watched<Arc<UdpSocket>>,
    pub(super) switch: Box<dyn Switch>,
}

impl Hub {
    pub(super) fn bind(
        carrier: Carrier,
        address: SocketAddr,
        listens: bool,
        setup: &Arc<Setup>,
    ) -> io::Result<Self> {
        // KCP has a fixed MTU, and its other implementations let the network cut what is too long.
        let socket = Arc::new(socket::bind(address, setup.socket_buffer, carrier == Carrier::Kcp)?);
        Ok(Self {
            carrier,
            switch: switch(socket.clone(), carrier, listens, setup)?,
            socket: Watched::new(socket),
        })
    }
}

/// Gathers datagrams, so that one call of the system sends many.
#[derive(Default)]
pub(super) struct Outbox {
    socket: Option<Arc<UdpSocket>>,
    batch: Box<[Datagram]>,
    len: usize,
    pub(super) failures: u64,
}

impl Outbox {
    pub(super) fn send(&mut self, socket: &Arc<UdpSocket>, route: Route, bytes: &[u8]) {
        if self.len == BATCH || self.socket.as_ref().is_none_or(|last| !Arc::ptr_eq(last, socket)) {
            self.flush();
            self.socket = Some(socket.clone());
        }
        if self.batch.is_empty() {
            self.batch = Datagram::batch();
        }
        let place = &mut self.batch[self.len];
        let Some(room) = place.buffer.get_mut(..bytes.len()) else { return self.failures += 1 };
        room.copy_from_slice(bytes);
        (place.route, place.len, self.len) = (route, bytes.len(), self.len + 1);
    }

    pub(super) fn flush(&mut self) {
        if let Some(socket) = self.socket.take() {
            self.failures += socket::send_all(&socket, &self.batch[..std::mem::take(&mut self.len)]);
        }
    }
}
