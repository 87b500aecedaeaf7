//! A node's gateway, and the addresses that a node tells others.

use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use tickwire_net::{Carrier, Gateway, GatewayStats, HostError, LocalAddress};
use tokio::time::timeout;

use super::{StartError, unworkable};
use crate::Hub;
use crate::cluster::Membership;

const COUNT_EVERY: Duration = Duration::from_secs(1);

/// It takes the first address for UDP. A game server in the same process is left any port beside it.
pub(super) fn bind(listen: &mut [String]) -> Result<Gateway, StartError> {
    let udp = listen.iter_mut().find(|address| !address.contains("://") || address.starts_with("udp://"));
    let udp = udp.ok_or_else(|| unworkable("a gateway needs an address for UDP in listen"))?;
    let found = udp
        .trim_start_matches("udp://")
        .to_socket_addrs()
        .map_err(HostError::Resolve)?
        .min_by_key(SocketAddr::is_ipv6);
    let address = found.ok_or_else(|| unworkable(format_args!("{udp} has no address")))?;
    *udp = SocketAddr::new(address.ip(), 0).to_string();
    Ok(Gateway::bind(address).map_err(|error| HostError::Bind(address, error))?)
}

/// Returns those at which clients dial the game server. For "any address", a node gives the one by which it reaches NATS.
pub(super) fn publish(
    cluster: Option<&Membership>,
    advertised: Vec<String>,
    gateway: Option<&Gateway>,
    game: &[LocalAddress],
) -> Vec<String> {
    let own_ip = cluster.and_then(|cluster| cluster.station.bus().own_ip());
    let routable = |address: SocketAddr| {
        own_ip.filter(|_| address.ip().is_unspecified()).map_or(address, |ip| (ip, address.port()).into())
    };
    let game =
        Vec::from_iter(game.iter().map(|place| LocalAddress::new(place.carrier, routable(place.address))));
    let (for_gateway, for_game): (Vec<_>, _) =
        advertised.into_iter().partition(|address| gateway.is_some() && !address.contains("://"));
    if let Some(mut own) = cluster.map(|cluster| cluster.own.lock()) {
        own.reach.udp = game.iter().find(|place| place.carrier == Carrier::Udp).map(|place| place.address);
        own.reach.is_public = for_game.iter().any(|address| !address.contains("://"));
        own.reach.gateways = match for_gateway {
            none if none.is_empty() => {
                gateway.iter().map(|gateway| routable(gateway.local_addr()).to_string()).collect()
            }
            given => given,
        };
    }
    if for_game.is_empty() { game.iter().map(ToString::to_string).collect() } else { for_game }
}

/// While NATS is away it forwards to the nodes that it knows.
pub(super) async fn steer(hub: Hub, gateway: Gateway) {
    let (mut changes, mut counted) =
        (hub.membership().expect("a gateway is a node").lease.changes(), GatewayStats::default());
    loop {
        gateway.set_backends(hub.backends());
        let stats = gateway.stats();
        hub.count("gateway_packets", "forwarded", stats.forwarded - counted.forwarded);
        hub.count("gateway_packets", "dropped", stats.dropped - counted.dropped);
        counted = stats;
        _ = timeout(COUNT_EVERY, changes.changed()).await;
    }
}
