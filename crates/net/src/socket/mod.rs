//! A non-blocking UDP socket that moves datagrams in batches.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(test, not(target_os = "linux")))]
mod portable;

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::time::Duration;

use socket2::{Domain, Socket, Type};
use tickwire_wire::Transmit;

#[cfg(target_os = "linux")]
use self::linux as system;
#[cfg(not(target_os = "linux"))]
use self::portable as system;
pub(crate) use self::system::receive;
use crate::LineStats;
use crate::address::Route;

pub(crate) const BATCH: usize = 32;

/// What has gone wrong at a host's socket. The transport sees each as a lost packet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SocketStats {
    /// Packets that could not be sent: no route, no connection, or a full buffer.
    pub send_errors: u64,
    /// Failed reads.
    pub receive_errors: u64,
    /// Of every carrier but UDP.
    pub lines: LineStats,
}

/// One place in a batch.
#[derive(Clone)]
pub(crate) struct Datagram {
    pub(crate) route: Route,
    /// How long it waited in the system before it was read, where that is known.
    pub(crate) waited: Duration,
    pub(crate) len: usize,
    /// A longer datagram is cut, and then fails its seal.
    pub(crate) buffer: [u8; Transmit::MAX_LEN],
}

impl Datagram {
    pub(crate) fn batch() -> Box<[Self]> {
        let route = Route::to(([0; 4], 0).into());
        vec![Self { route, waited: Duration::ZERO, len: 0, buffer: [0; _] }; BATCH].into()
    }
}

/// Sends them all, and returns how many could not be sent. Those cost the others nothing.
pub(crate) fn send_all(socket: &UdpSocket, mut unsent: &[Datagram]) -> u64 {
    let mut failures = 0;
    while !unsent.is_empty() {
        let sent = system::send(socket, unsent).ok();
        failures += u64::from(sent.is_none());
        unsent = &unsent[sent.unwrap_or(1)..];
    }
    failures
}

/// The same, each by the socket that its route numbers.
pub(crate) fn send_each<'a>(batch: &[Datagram], find: impl Fn(u8) -> Option<&'a UdpSocket>) -> u64 {
    let runs = batch.chunk_by(|a, b| a.route.socket == b.route.socket);
    runs.map(|run| find(run[0].route.socket).map_or(run.len() as u64, |socket| send_all(socket, run))).sum()
}

/// One for [`receive`] and [`send_all`]. What finds the path's MTU itself must not let its probes pass in fragments.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables, reason = "only on Linux do we forbid them"))]
pub(crate) fn bind(address: SocketAddr, buffer_len: usize, may_fragment: bool) -> io::Result<UdpSocket> {
    let socket = bind_plain(address, buffer_len)?;
    #[cfg(target_os = "linux")]
    linux::prepare(&socket, address, may_fragment)?;
    Ok(socket)
}

/// One that does not block, and is otherwise as the system makes it.
pub(crate) fn bind_plain(address: SocketAddr, buffer_len: usize) -> io::Result<UdpSocket> {
    let socket = Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
    // Systems differ on what they allow of these three, and the socket works without them.
    if address.is_ipv6() {
        _ = socket.set_only_v6(false);
    }
    _ = socket.set_recv_buffer_size(buffer_len);
    _ = socket.set_send_buffer_size(buffer_len);
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    Ok(socket.into())
}
