//! What goes wrong.

use std::time::Duration;

use fastrand::Rng;

const LINKS: [&str; 10] = [
    "perfect",
    "fiber",
    "wifi",
    "4g",
    "burst",
    "awful",
    "satellite",
    "4g,duplicate=5%,corrupt=2%,reorder=5%",
    "wifi,shuffle=60ms,mtu=700",
    "4g,rate=300kbit",
];

pub(crate) fn link(rng: &mut Rng) -> &'static str {
    LINKS[rng.usize(..LINKS.len())]
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Fault {
    /// These settings, on top of the player's link, for so long.
    Outage(&'static str, Duration),
    NewLink(&'static str),
    NewAddress,
    /// The game draws no frame, and its session lives on.
    Hitch(Duration),
    /// The whole machine stands still, and wakes at a new address.
    Sleep(Duration),
    /// The game is killed and started again.
    Restart,
    /// The shards of a node do nothing.
    ServerHitch(Duration),
    /// Nor does the rest of it.
    ServerStall(Duration),
    /// The node loses its broker.
    BrokerOutage(Duration),
    /// A node is started, and one drains.
    NodeReplaced,
    NodeKilled,
}

impl Fault {
    pub(crate) fn pick(rng: &mut Rng, is_cluster: bool) -> Self {
        // Most are brief. Some outlast a strict match's patience, and a few the connection.
        let most = [300, 300, 300, 1000, 1000, 2000, 2000, 7000, 7000, 20_000][rng.usize(..10)];
        let (span, brief) =
            (Duration::from_millis(rng.u64(20..most)), Duration::from_millis(rng.u64(20..1500)));
        match rng.u8(..if is_cluster { 14 } else { 10 }) {
            0..3 => Self::Outage(
                ["loss=100%", "up.loss=100%", "down.loss=100%", "loss=60%"][rng.usize(..4)],
                span,
            ),
            3 => Self::NewLink(link(rng)),
            4 => Self::NewAddress,
            5 => Self::Hitch(span),
            6 => Self::Sleep(span),
            7 => Self::Restart,
            8 => Self::ServerHitch(brief),
            9 => Self::ServerStall(if is_cluster { brief } else { span }),
            10 => Self::BrokerOutage(brief),
            11 | 12 => Self::NodeReplaced,
            _ => Self::NodeKilled,
        }
    }
}
