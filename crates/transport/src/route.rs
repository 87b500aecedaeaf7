//! Several servers behind one address. Each has a *route*, which every packet to it shows in the clear.

use crate::handshake::{Body, Packet, route_in};
use crate::packet::{Header, is_sealed};

/// The highest [route](crate::Config::route).
pub const MAX_ROUTE: u16 = (1 << (32 - SLOT_BITS)) - 1;
/// A route stands above so many bits of a connection id.
pub(crate) const SLOT_BITS: u32 = 20;

pub(crate) const fn of_connection(id: u32) -> u16 {
    (id >> SLOT_BITS) as u16
}

/// The route of the server that a client's datagram is for, or 0 if any will do. It takes no key. What no client sends has none.
pub fn route_of(datagram: &[u8]) -> Option<u16> {
    if is_sealed(datagram) {
        return Header::read(datagram).ok().map(|header| of_connection(header.connection));
    }
    match Packet::read(datagram).ok()?.body {
        Body::Hello { route, .. } => Some(route),
        Body::Init { echo, .. } => Some(route_in(&echo.cookie)),
        _ => None,
    }
}
