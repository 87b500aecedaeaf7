//! Answers an endpoint's lookups. Names are resolved on threads of their own, since that blocks.

use std::collections::BTreeMap;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{fmt, io};

use tickwire_transport::Endpoint;
use tickwire_wire::{Lookup, Node, Path};

use crate::address::Route;
use crate::carrier::{Address, Carrier};
use crate::lines::HostLines;
use crate::p2p::PeerToPeer;
use crate::sockets::Sockets;

const MAX_THREADS: usize = 64;
/// An older query may be stuck on a network that is gone, so a new lookup does not join it.
const STILL_NEW: Duration = Duration::from_secs(1);

/// A place in a list of addresses, and where that leads.
type Found = (usize, SocketAddr);
type Ports<'a> = (&'a mut Sockets, &'a mut HostLines, &'a mut PeerToPeer);
type Resolve = dyn Fn(&str) -> io::Result<Vec<SocketAddr>> + Send + Sync;

/// What turns one `HOST:PORT` into addresses. The default asks the system.
#[derive(Clone)]
pub struct NameService(Arc<Resolve>);

impl NameService {
    /// One of the game's own, such as DNS over HTTPS. It may block.
    pub fn new(resolve: impl Fn(&str) -> io::Result<Vec<SocketAddr>> + Send + Sync + 'static) -> Self {
        Self(Arc::new(resolve))
    }

    /// It fails only if no part of the list leads anywhere.
    fn resolve_list(&self, list: &str) -> io::Result<Vec<Found>> {
        let (mut found, mut failure) = (Vec::new(), io::ErrorKind::NotFound.into());
        for (place, Address { host, .. }) in parts(list).enumerate() {
            match host.parse().map(|literal| vec![literal]).or_else(|_| self.0(host)) {
                Ok(addresses) => found.extend(addresses.into_iter().map(|address| (place, address))),
                Err(error) => failure = error,
            }
        }
        if found.is_empty() { Err(failure) } else { Ok(found) }
    }
}

impl Default for NameService {
    fn default() -> Self {
        Self::new(|name| name.to_socket_addrs().map(Vec::from_iter))
    }
}

impl fmt::Debug for NameService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("NameService")
    }
}

/// A server that sends us elsewhere may name carriers that this build lacks.
fn parts(list: &str) -> impl Iterator<Item = Address<'_>> {
    Address::each(list).flatten().filter(|address| address.carrier != Carrier::Kcp).take(Lookup::MAX_PATHS)
}

/// A lookup whose names are resolved, but which waits for a rendezvous.
pub(crate) struct Question {
    pub(crate) lookup: Lookup,
    found: Vec<Found>,
}

struct Query {
    address: String,
    started: Instant,
    thread: JoinHandle<io::Result<Vec<Found>>>,
    waiting: BTreeMap<u64, Lookup>,
}

pub(crate) struct Resolver {
    service: NameService,
    queries: Vec<Query>,
}

impl Resolver {
    pub(crate) const fn new(service: NameService) -> Self {
        Self { service, queries: Vec::new() }
    }

    pub(crate) const fn is_busy(&self) -> bool {
        !self.queries.is_empty()
    }

    /// Returns whether the endpoint was told anything.
    pub(crate) fn serve(&mut self, endpoint: &mut Endpoint, mut ports: Ports<'_>) -> bool {
        let mut has_answered = !ports.2.reopened.is_empty();
        while let Some(Question { lookup, found }) = ports.2.reopened.pop() {
            answer(&lookup, Ok(&found), false, endpoint, &mut ports);
        }
        while let Some(lookup) = endpoint.poll_lookup() {
            // What needs no name service is tried at once.
            let literals =
                || parts(&lookup.address).enumerate().map(|(place, it)| Some((place, it.host.parse().ok()?)));
            let stale = lookup.stale.iter().filter_map(|path| found_before(&lookup, path));
            let known: Vec<_> = literals().flatten().chain(stale).collect();
            let are_all_known = !known.is_empty() && literals().all(|literal| literal.is_some());
            let asked = if are_all_known { Ok(()) } else { self.ask(&lookup) };
            match (&known[..], &asked) {
                ([], Ok(())) => continue,
                ([], Err(error)) => answer(&lookup, Err(error), true, endpoint, &mut ports),
                (known, _) => answer(&lookup, Ok(known), true, endpoint, &mut ports),
            }
            has_answered = true;
        }
        for query in self.queries.extract_if(.., |query| query.thread.is_finished()) {
            let found =
                query.thread.join().unwrap_or_else(|_| Err(io::Error::other("the name service panicked")));
            query
                .waiting
                .values()
                .for_each(|lookup| answer(lookup, found.as_deref(), false, endpoint, &mut ports));
            has_answered = true;
        }
        has_answered
    }

    fn ask(&mut self, lookup: &Lookup) -> io::Result<()> {
        let is_same = |query: &Query| query.address == lookup.address && query.started.elapsed() < STILL_NEW;
        let place = self.queries.iter().position(is_same).unwrap_or(self.queries.len());
        if place == MAX_THREADS {
            return Err(io::Error::other(format!("{MAX_THREADS} names are being looked up already")));
        }
        if place == self.queries.len() {
            let (service, address) = (self.service.clone(), lookup.address.clone());
            let thread = thread::Builder::new()
                .name("tickwire-names".into())
                .spawn(move || service.resolve_list(&address))?;
            self.queries.push(Query {
                address: lookup.address.clone(),
                started: Instant::now(),
                thread,
                waiting: BTreeMap::new(),
            });
        }
        self.queries[place].waiting.insert(lookup.id, lookup.clone());
        Ok(())
    }
}

/// A path that was dialled before. It came from the address with its carrier and port, or if the name service chose
/// the port, from the first with its carrier.
fn found_before(lookup: &Lookup, path: &Path) -> Option<Found> {
    let Route { carrier, remote, .. } = Route::of(path);
    let alike = || parts(&lookup.address).enumerate().filter(|(_, address)| address.carrier == carrier);
    let port = format!(":{}", remote.port());
    alike()
        .find(|(_, address)| address.host.ends_with(&port))
        .or(alike().next())
        .map(|(place, _)| (place, remote))
}

/// The address that last worked stays first, whatever its name now stands for. Then each part of the list has one in turn, so
/// that a name with many addresses does not crowd out another carrier.
fn answer(
    lookup: &Lookup,
    found: Result<&[Found], &io::Error>,
    renew: bool,
    endpoint: &mut Endpoint,
    (sockets, lines, p2p): &mut Ports<'_>,
) {
    let (mut paths, mut failure) = (Vec::new(), found.err().map(io::Error::to_string));
    let last_good =
        lookup.stale.first().and_then(|path| found_before(lookup, path)).filter(|_| found.is_ok());
    let (addresses, mut turns) = (Vec::from_iter(parts(&lookup.address)), [0; Lookup::MAX_PATHS]);
    let all = found.unwrap_or_default();
    let mut found = Vec::from_iter(all.iter().map(|&(place, remote)| {
        turns[place] += 1;
        (turns[place], (place, remote))
    }));
    found.sort_by_key(|(turn, _)| *turn);
    found.retain(|(_, found)| Some(*found) != last_good);
    for (place, mut remote) in last_good.into_iter().chain(found.into_iter().map(|(_, found)| found)) {
        remote.set_ip(remote.ip().to_canonical());
        let renew = renew && !lookup.stale.is_empty();
        let no_socket = |error| format!("no socket for it: {error}");
        let more = match addresses[place].carrier {
            Carrier::Udp => sockets.route(remote, renew).map(|route| vec![route.path()]).map_err(no_socket),
            Carrier::Relay if cfg!(feature = "p2p") => {
                let ends =
                    sockets.route(remote, renew).and_then(|route| Ok((route, sockets.local_end(route)?)));
                let question = Question { lookup: lookup.clone(), found: all.into() };
                ends.map_err(no_socket)
                    .and_then(|(route, local)| p2p.join(addresses[place].path(), route, local, question))
            }
            _ => Ok(vec![lines.route(addresses[place], remote, renew).path()]),
        };
        for path in more.map_err(|cause| failure = Some(cause)).unwrap_or_default() {
            paths.extend((!paths.contains(&path)).then_some(path));
        }
    }
    endpoint.handle_lookup(lookup, failure.as_deref().filter(|_| paths.is_empty()).map_or(Ok(&paths), Err));
}
