//! What a message passes before its handler.

use std::net::IpAddr;
use std::sync::Arc;

use tickwire_client::Failure;
use tickwire_wire::Route;

use crate::{Caller, Limiter, Rate, network_of};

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
    let limiter = Limiter::new(rate);
    Arc::new(move |Caller { player, hub, .. }, route| {
        let party = match per {
            Per::Player => Party::Player(player.0.id.clone()),
            Per::Address => Party::Address(network_of(player.address().ip())),
            Per::Route => Party::Route(route),
        };
        limiter.take(hub.now(), party)
    })
}
