//! Which node is to have something, and how a client gets there.

use std::sync::Arc;

use tickwire_client::{Code, Failure};
use tickwire_cluster::{Node, Role};
use tickwire_net::Backend;
use tickwire_transport::Destination;
use tickwire_wire::Version;

use crate::Hub;

/// The longest list of addresses that a session can be sent to.
const MAX_ADDRESS_LEN: usize = 200;

#[derive(Clone, Copy, Default)]
pub(crate) struct Need<'a> {
    pub(crate) kind: Option<&'a str>,
    /// That of the players' messages.
    pub(crate) protocol: Option<Version>,
    /// Where it should be, if not in this node's region.
    pub(crate) region: Option<&'a str>,
    /// The node that has it now. The next must have the same version of the game.
    pub(crate) heir_to: Option<&'a Node>,
    /// A node that will not do.
    pub(crate) not: Option<&'a str>,
}

pub(crate) fn speaks(node: &Node, version: Version) -> bool {
    (node.reach.protocol[0]..=node.reach.protocol[1]).contains(&version)
}

impl Need<'_> {
    fn is_met_by(&self, node: &Node) -> bool {
        node.serves(Role::Game)
            && self.not != Some(&node.id)
            && self.kind.is_none_or(|kind| node.reach.kinds.iter().any(|own| own == kind))
            && self.protocol.is_none_or(|version| speaks(node, version))
            && self.heir_to.is_none_or(|old| old.id != node.id && old.version == node.version)
    }
}

/// Those of the best rank.
fn best<R: Ord>(nodes: impl Iterator<Item = Arc<Node>>, rank: impl Fn(&Node) -> R) -> Vec<Arc<Node>> {
    let mut nodes = Vec::from_iter(nodes);
    let least = nodes.iter().map(|node| rank(node)).min();
    nodes.retain(|node| Some(rank(node)) == least);
    nodes
}

impl Hub {
    /// Among equals it draws lots by the time that each has to spare, since all nodes choose at once and know of load only late.
    pub(crate) fn place(&self, need: &Need<'_>) -> Result<Arc<Node>, Failure> {
        let Some(cluster) = self.membership() else { return Ok(self.report().into()) };
        let (settings, lot) = (self.settings(), self.random());
        let (region, wants_new) =
            (need.region.unwrap_or(&settings.region), (lot >> 32) % 100 < settings.new_percent.into());
        let rank = |node: &Node| {
            let is_other_version =
                !settings.new_version.is_empty() && (node.version == settings.new_version) != wants_new;
            (cluster.lease.doubts(&node.id), !node.has_room, node.region != region, is_other_version)
        };
        let nodes = best(cluster.lease.nodes().into_iter().filter(|node| need.is_met_by(node)), rank);
        let spare = |node: &Node| settings.max_load_percent.min(100).saturating_sub(node.load_percent).max(1);
        let mut lot = (lot as u32).checked_rem(nodes.iter().map(|node| spare(node)).sum());
        let drawn = nodes.into_iter().find(|node| {
            lot = lot.and_then(|lot| lot.checked_sub(spare(node)));
            lot.is_none()
        });
        drawn.ok_or_else(|| match need.kind {
            Some(kind) if !self.0.app.kinds.contains_key(kind) => self.unknown_kind(kind),
            _ => Failure::new(Code::UNAVAILABLE, "no game node of the right version is running"),
        })
    }

    /// Whether it is draining, and another can take its place.
    pub(crate) fn gives_way(&self) -> bool {
        let need = Need { not: Some(self.node_id()), ..Need::default() };
        self.is_draining()
            && self
                .membership()
                .is_some_and(|cluster| cluster.lease.nodes().iter().any(|node| need.is_met_by(node)))
    }

    /// Its own if it is public, or else those of the nearest gateways, in any order, and its own that no gateway forwards.
    pub(crate) fn addresses_of(&self, node: &Node) -> Vec<String> {
        let gateways = self
            .nodes()
            .into_iter()
            .filter(|it| it.serves(Role::Gateway) && !node.reach.is_public && node.reach.udp.is_some());
        let mut all = Vec::from_iter(
            best(gateways, |it| it.region != node.region).iter().flat_map(|it| it.reach.gateways.clone()),
        );
        let first = (self.random() as usize).checked_rem(all.len());
        all.rotate_left(first.unwrap_or(0));
        all.truncate(4);
        all.extend(
            node.reach.addresses.iter().filter(|address| first.is_none() || address.contains("://")).cloned(),
        );
        all
    }

    pub(crate) fn destination(&self, node: &Node) -> Result<Destination, Failure> {
        let mut addresses = self.addresses_of(node);
        while addresses.join(",").len() > MAX_ADDRESS_LEN {
            addresses.pop();
        }
        let destination = Destination::new(addresses.join(","), self.keys().public);
        Ok(destination.map_err(|error| Failure::new(Code::INTERNAL, error))?.with_route(node.reach.route))
    }

    /// Up to so many nodes at which to log in.
    pub(crate) fn entrances(&self, count: usize, need: &Need<'_>) -> Vec<Arc<Node>> {
        let mut nodes = Vec::<Arc<Node>>::new();
        for node in (0..4 * count).map_while(|_| self.place(need).ok()) {
            if nodes.len() < count && nodes.iter().all(|known| known.id != node.id) {
                nodes.push(node);
            }
        }
        nodes
    }

    /// What this node's gateway forwards to.
    pub(crate) fn backends(&self) -> Vec<(u16, Backend)> {
        let (nodes, settings) = (self.nodes(), self.settings());
        let open = best(nodes.iter().filter(|node| node.serves(Role::Game)).cloned(), |node| {
            (!node.has_room, node.region != settings.region, node.reach.is_held_back)
        });
        let backend = |node: &Arc<Node>| {
            Some((node.reach.route, Backend::new(node.reach.udp?, node.reach.pass, open.contains(node))))
        };
        nodes.iter().filter(|node| !node.is_expelled).filter_map(backend).collect()
    }
}
