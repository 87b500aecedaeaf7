//! What a message passes before its handler.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;

use parking_lot::Mutex;
use tickwire_client::{Code, Failure};
use tickwire_wire::Route;

use crate::rate::Bucket;
use crate::{Caller, Rate};

pub(crate) type Guard = Arc<dyn Fn(&Caller, Route) -> Result<(), Failure> + Send + Sync>;

/// The routes that a piece of middleware is for. A [`Route`] is one, as in `Buy::ROUTE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// Every route, the server's own too.
    All,
    /// Those whose id begins with this byte.
    Module(u8),
    /// With these two.
    Submodule(u8, u8),
    /// That one.
    Route(Route),
}

impl From<Route> for Scope {
    fn from(route: Route) -> Self {
        Self::Route(route)
    }
}

impl Scope {
    pub(crate) fn covers(self, route: Route) -> bool {
        let (module, submodule, _) = route.parts();
        [Self::All, Self::Module(module), Self::Submodule(module, submodule), Self::Route(route)]
            .contains(&self)
    }
}

/// Who shares one allowance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Per {
    /// Each player has one for the whole scope, which logging in again does not renew.
    Player,
    /// Each IPv4 address, and each IPv6 network of 64 bits. A phone network puts thousands of players behind one.
    Address,
    /// Each route has one, for all players.
    Route,
}

#[derive(PartialEq, Eq, Hash)]
enum Party {
    Player(Arc<str>),
    Address(IpAddr),
    Route(Route),
}

pub(crate) fn limit(per: Per, rate: Rate) -> Guard {
    // With the size at which whole allowances are next forgotten.
    let table = Mutex::new((HashMap::<Party, Bucket>::new(), 0));
    Arc::new(move |Caller { player, hub }, route| {
        let party = match (per, player.address().ip()) {
            (Per::Player, _) => Party::Player(player.0.id.clone()),
            (Per::Address, IpAddr::V6(ip)) => {
                Party::Address(Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into())
            }
            (Per::Address, ip) => Party::Address(ip),
            (Per::Route, _) => Party::Route(route),
        };
        let (now, (buckets, sweep_at)) = (hub.now(), &mut *table.lock());
        if buckets.len() >= *sweep_at {
            buckets.retain(|_, bucket| !bucket.is_whole(now));
            *sweep_at = buckets.len() * 2 + 256;
            buckets.shrink_to(*sweep_at);
        }
        match buckets.entry(party).or_default().take(now, rate, 1) {
            true => Ok(()),
            false => Err(Failure::new(Code::RATE_LIMITED, "that has been sent too often; try again later")),
        }
    })
}
