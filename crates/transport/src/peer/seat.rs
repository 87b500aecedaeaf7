use tickwire_wire::{Time, Transmit};

use crate::Claims;
use crate::connection::Connection;
use crate::handshake::{Cookie, SessionId, SmallDatagram};
use crate::packet::Header;

/// A connection that a server has agreed to. The session takes it only once a packet shows that the
/// client has, too, so an Init that was overtaken by events does no harm.
pub(crate) struct Offer {
    pub(crate) connection: Connection,
    /// To repeat if asked.
    pub(crate) verdict: SmallDatagram,
    pub(crate) until: Time,
}

/// What a server knows of a client's handshakes.
pub(crate) struct Seat {
    pub(crate) session: SessionId,
    /// When its first handshake came.
    pub(crate) since: Time,
    /// Of the newest Init.
    pub(crate) cookie: Option<Cookie>,
    pub(crate) serial: u64,
    pub(crate) offer: Option<Box<Offer>>,
    /// Until the game has been told.
    pub(crate) claims: Option<Box<Claims>>,
}

impl Seat {
    pub(crate) const fn new(session: SessionId, since: Time, claims: Option<Box<Claims>>) -> Self {
        Self { session, since, cookie: None, serial: 0, offer: None, claims }
    }

    /// The offered connection, if this packet is from it. Old and new have one id, so only the keys can tell.
    pub(super) fn take_offer_for(&mut self, header: &Header, datagram: &[u8]) -> Option<Connection> {
        let offer = self.offer.take_if(|offer| {
            let copy = &mut [0; Transmit::MAX_LEN][..datagram.len()];
            copy.copy_from_slice(datagram);
            offer.connection.unseal(header, copy).is_ok()
        })?;

        Some(offer.connection)
    }
}
