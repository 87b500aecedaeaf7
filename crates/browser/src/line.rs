//! One address that is dialled.

use std::fmt;

use tickwire_wire::{Path, Time};

use crate::page;

/// What carries a session's packets. The numbers are those of the native ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Carrier {
    /// `ws://`
    WebSocket = 2,
    /// `wss://`
    SecureWebSocket = 3,
    /// `https://`
    WebTransport = 5,
}

const PREFIXES: [(Carrier, &str); 3] =
    [(Carrier::WebSocket, "ws"), (Carrier::SecureWebSocket, "wss"), (Carrier::WebTransport, "https")];

impl fmt::Display for Carrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(PREFIXES.iter().find(|(carrier, _)| carrier == self).map_or("", |(_, prefix)| prefix))
    }
}

/// Whether a browser has the carrier of an address that a server has offered.
pub fn can_dial(address: &str) -> bool {
    dialable(address).next().is_some()
}

/// Those of a list that a browser can dial.
pub(crate) fn dialable(list: &str) -> impl Iterator<Item = (Carrier, &str)> {
    list.split(',').map(str::trim).filter_map(|address| {
        let (given, _) = address.split_once("://")?;
        PREFIXES
            .iter()
            .find(|(_, prefix)| prefix.eq_ignore_ascii_case(given))
            .map(|(carrier, _)| (*carrier, address))
    })
}

pub(crate) struct Line {
    pub(crate) number: u32,
    pub(crate) carrier: Carrier,
    pub(crate) address: String,
    pub(crate) made: Time,
}

impl Line {
    pub(crate) fn number_of(path: &Path) -> u32 {
        u32::from_le_bytes(*path.id.first_chunk().expect("an id is longer"))
    }

    pub(crate) fn path(&self) -> Path {
        let mut path = Path::new([0; _]);
        path.id[..4].copy_from_slice(&self.number.to_le_bytes());
        // A datagram must fit inside the 1,200 bytes that QUIC promises.
        (path.rank, path.max_len, path.loses) =
            if self.carrier == Carrier::WebTransport { (1, 1140, true) } else { (2, 1452, false) };
        path
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        page::hang_up(self.number);
    }
}
