//! A host's lines. They only move packets, so a session outlives them.
//!
//! What a client dials is a path that stays: it connects when there is something to send, and again after it has failed. To the
//! server that is a client at a new address.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use tickwire_transport::Endpoint;
use tickwire_wire::Time;

use super::{Lines, SWEEP, Setup};
use crate::address::Route;
use crate::carrier::Address;
use crate::sockets::STILL_NEW;

/// The least time between two connects of one path.
const REDIAL: Duration = Duration::from_millis(250);
/// Paths are numbered from here, above all lines.
const FIRST_PATH: u64 = 1 << 32;

struct Dialled {
    route: Route,
    place: String,
    host_len: usize,
    made: Instant,
    /// The number of its last line, or 0.
    line: u64,
    redial_at: Time,
}

pub(crate) struct HostLines {
    pub(crate) lines: Lines,
    dialled: BTreeMap<u64, Dialled>,
    next_path: u64,
}

impl HostLines {
    pub(crate) fn new(setup: Setup) -> Self {
        Self { lines: Lines::new(setup), dialled: BTreeMap::new(), next_path: FIRST_PATH }
    }

    /// `renew` asks for a path that has not been tried yet. Peers that dial one server share a line.
    pub(crate) fn route(
        &mut self,
        Address { carrier, host, place }: Address<'_>,
        remote: SocketAddr,
        renew: bool,
    ) -> Route {
        let is_it =
            |it: &&Dialled| (it.route.carrier, it.route.remote, &*it.place) == (carrier, remote, place);
        let newest = self.dialled.values().rfind(is_it).filter(|it| !renew || it.made.elapsed() < STILL_NEW);
        newest.map(|dialled| dialled.route).unwrap_or_else(|| {
            let route = Route { carrier, line: self.next_path, ..Route::to(remote) };
            let (place, host_len, made) = (place.into(), host.len(), Instant::now());
            self.dialled
                .insert(route.line, Dialled { route, place, host_len, made, line: 0, redial_at: Time::ZERO });
            self.next_path += 1;
            route
        })
    }

    /// Queues a packet, and returns whether a line took it.
    pub(crate) fn send(
        &mut self,
        Route { carrier, remote, line, .. }: Route,
        packet: &[u8],
        now: Time,
    ) -> bool {
        let Some(dialled) = self.dialled.get_mut(&line) else { return self.lines.send(line, packet) };
        if !self.lines.is_open(dialled.line) && now >= dialled.redial_at {
            let address =
                Address { carrier, host: &dialled.place[..dialled.host_len], place: &dialled.place };
            dialled.line = self.lines.dial(address, remote, Some(line)).unwrap_or(0);
            dialled.redial_at = now + REDIAL;
            self.lines.turn.stats.failed += u64::from(dialled.line == 0);
        }
        self.lines.send(dialled.line, packet)
    }

    /// Closes the lines that have carried no session for too long, and forgets the paths that nobody dials.
    pub(crate) fn sweep(&mut self, now: Time, endpoint: &Endpoint) {
        if now < self.lines.sweep_at || self.lines.lines.is_empty() && self.dialled.is_empty() {
            return;
        }
        let paths = endpoint.peers().filter_map(|peer| endpoint.path(peer)).chain(endpoint.branch_paths());
        for route in paths.map(|path| Route::of(&path)) {
            if route.carrier != crate::Carrier::Relay {
                self.lines.note_use(self.dialled.get(&route.line).map_or(route.line, |it| it.line), now);
            }
        }
        let wanted = BTreeSet::from_iter(endpoint.dialled_paths().map(|path| Route::of(&path).line));
        // One that was just made may be on its way to the endpoint.
        self.dialled.retain(|number, dialled| wanted.contains(number) || dialled.made.elapsed() < SWEEP);
        self.lines.sweep(now);
    }
}
