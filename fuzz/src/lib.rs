//! A fuzz target for each of tickwire's parsers. `fuzz/run` says how to use them.
//!
//! An input never picks a file to open or an address to reach: the only sockets are a target's own, on loopback.

mod net;
mod play;
mod server;
mod tape;
mod text;
mod transport;
mod wire;
mod world;

use tape::Tape;

/// A parser, and what uses its result.
#[derive(Debug)]
pub struct Target {
    /// Also that of its folder in `findings`.
    pub name: &'static str,
    /// No input may make it panic, hang or take unbounded memory.
    pub run: fn(&[u8]),
    /// Valid inputs to start from.
    pub seeds: fn() -> Seeds,
}

type Seeds = Vec<Vec<u8>>;

const fn target(name: &'static str, run: fn(&[u8]), seeds: fn() -> Seeds) -> Target {
    Target { name, run, seeds }
}

/// A target whose input is what one side of a conversation hears. Its seed is what an honest peer says.
macro_rules! taped {
    ($name:literal, $talk:path, $side:expr) => {
        target(
            $name,
            |input| _ = $talk(&mut Tape::playing(input), $side),
            || {
                let mut tape = Tape::recording();
                $talk(&mut tape, $side);
                vec![tape.recorded()]
            },
        )
    };
}

/// Every target.
pub static TARGETS: &[Target] = &[
    target("typed", wire::typed, wire::typed_seeds),
    target("schema", wire::schema, wire::schema_seeds),
    target("envelope", wire::envelope, wire::envelope_seeds),
    target("protocol-file", wire::protocol_file, wire::protocol_file_seeds),
    target("words", text::words, text::words_seeds),
    target("link", text::link, text::link_seeds),
    target("recording", text::recording, text::recording_seeds),
    target("settings", text::settings, text::settings_seeds),
    target("tables", text::tables, text::tables_seeds),
    taped!("handshake-server", transport::handshake, Side::Server),
    taped!("handshake-client", transport::handshake, Side::Client),
    taped!("sealed-server", transport::sealed, Side::Server),
    taped!("sealed-client", transport::sealed, Side::Client),
    target("export", transport::export, transport::export_seeds),
    taped!("snapshot-server", play::snapshot, Side::Server),
    taped!("snapshot-client", play::snapshot, Side::Client),
    taped!("relay-server", play::relay, Side::Server),
    taped!("relay-client", play::relay, Side::Client),
    taped!("authority-server", play::authority, Side::Server),
    taped!("authority-client", play::authority, Side::Client),
    target("replay", play::replay, play::replay_seeds),
    target("handover", play::handover, play::handover_seeds),
    target("maps", world::maps, world::maps_seeds),
    target("navmesh", world::navmesh, world::navmesh_seeds),
    target("tree", world::tree, world::tree_seeds),
    target("saved", world::saved, world::saved_seeds),
    target("stream", net::stream, net::stream_seeds),
    target("kcp", net::kcp, net::kcp_seeds),
    target("headers", net::headers, net::headers_seeds),
    target("cluster", server::cluster, server::cluster_seeds),
    target("server", server::server, server::server_seeds),
    target("client", server::client, server::client_seeds),
];

/// Who hears the input.
#[derive(Clone, Copy, PartialEq)]
enum Side {
    Client,
    Server,
}

fn texts(seeds: &[&str]) -> Seeds {
    seeds.iter().map(|seed| seed.as_bytes().into()).collect()
}

/// Makes the last four bytes the CRC of those between `start` and them.
fn with_crc(bytes: &[u8], start: usize) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    if let Some((body, crc)) = bytes.get_mut(start..).and_then(<[u8]>::split_last_chunk_mut) {
        *crc = crc32fast::hash(body).to_le_bytes();
    }
    bytes
}
