//! A host's session with a rendezvous, for one name.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use tickwire_transport::{PeerId, Reason};
use tickwire_wire::{Path, Time};

use crate::Carrier;
use crate::address::Route;
use crate::resolver::Question;

/// How a server stands at the rendezvous of a `p2p://` address.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Listing {
    /// There is no answer yet.
    Pending,
    /// Clients can find it. This is its address as the rendezvous sees it.
    Listed(SocketAddr),
    /// It was refused or cut off, and goes on trying.
    Failed(Reason),
}

pub(super) struct Meeting {
    pub(super) name: String,
    /// From the game's own socket, whose mapping in the NAT the other side is told.
    pub(super) rendezvous: Route,
    pub(super) local: SocketAddr,
    /// For a guest, the lookup's id of the session that it serves.
    pub(super) session: Option<u64>,
    /// What a guest will answer once it is introduced or refused.
    pub(super) question: Option<Question>,
    pub(super) peer: Option<PeerId>,
    pub(super) dialled_at: Time,
    pub(super) listing: Listing,
    /// By the guest's number, where the other side is.
    pub(super) others: BTreeMap<u32, [SocketAddr; 2]>,
}

impl Meeting {
    pub(super) fn new(name: String, rendezvous: Route, local: SocketAddr, session: Option<u64>) -> Self {
        let (listing, others) = (Listing::Pending, BTreeMap::new());
        Self {
            name,
            rendezvous,
            local,
            session,
            question: None,
            peer: None,
            dialled_at: Time::NEVER,
            listing,
            others,
        }
    }

    /// The relayed path of a guest. A host has it at the guest's address, and the guest where it dialled.
    pub(super) fn relay(&self, number: u32, guest: u32) -> Option<Path> {
        let [other, _] = *self.others.get(&guest)?;
        let remote = if self.session.is_some() { self.rendezvous.remote } else { other };
        Some(
            Route {
                carrier: Carrier::Relay,
                line: u64::from(number) << 32 | u64::from(guest),
                ..Route::to(remote)
            }
            .path(),
        )
    }

    /// The ways to the other side that pass no relay.
    pub(super) fn direct(&self, guest: u32) -> impl Iterator<Item = Route> {
        let (socket, is_mapped) = (self.rendezvous.socket, self.rendezvous.remote.is_ipv6());
        let mut addresses = self.others.get(&guest).map_or(Vec::new(), Vec::from);
        addresses.dedup();
        addresses.into_iter().map(move |remote| match remote {
            SocketAddr::V4(it) if is_mapped => {
                Route { socket, ..Route::to((it.ip().to_ipv6_mapped(), it.port()).into()) }
            }
            _ => Route { socket, ..Route::to(remote) },
        })
    }
}
