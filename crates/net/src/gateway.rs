//! One UDP address in front of many servers. It holds no key, and nothing about any client.
//!
//! Between it and a server each datagram has a wrapper: a mark, that server's pass, and the client's address.

use std::collections::BTreeMap;
use std::net::{Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{io, thread};

use tickwire_transport::route_of;
use tickwire_wire::{Reader, Transmit, Writer};

use crate::address::{Route, widened};
use crate::socket::{self, Datagram};
use crate::waiter::{Waiter, Watched};

/// No packet begins with this.
const MARK: u8 = 0x48;
const WRAPPER_LEN: usize = 1 + 8 + 16 + 2;
/// The largest packet that fits an Ethernet frame with its wrapper.
pub(crate) const MAX_WRAPPED_LEN: u16 = 1452 - WRAPPER_LEN as u16;
const SOCKET_BUFFER: usize = 4 << 20;
const LOOK_EVERY: Duration = Duration::from_millis(100);

impl Datagram {
    /// Returns whether it fits.
    fn wrap(&mut self, pass: u64, client: SocketAddr) -> bool {
        let fits = self.len + WRAPPER_LEN <= Transmit::MAX_LEN;
        if fits {
            self.buffer.copy_within(..self.len, WRAPPER_LEN);
            self.len += WRAPPER_LEN;
            let mut writer = Writer::new(&mut self.buffer);
            writer.byte(MARK);
            writer.uint(pass, 8);
            writer.bytes(&widened(client.ip()).octets());
            writer.uint(client.port().into(), 2);
        }
        fits
    }

    /// Takes off a wrapper whose pass is known, and gives the client.
    fn unwrap(&mut self, is_known: impl Fn(u64) -> bool) -> Option<SocketAddr> {
        let mut reader = Reader::new(self.buffer[..self.len].strip_prefix(&[MARK])?);
        reader.uint(8).ok().filter(|pass| is_known(*pass))?;
        let client = (Ipv6Addr::from(reader.array::<16>().ok()?).to_canonical(), reader.uint(2).ok()? as u16);
        self.buffer.copy_within(WRAPPER_LEN..self.len, 0);
        self.len -= WRAPPER_LEN;
        Some(client.into())
    }

    /// At a server, as it has come.
    pub(crate) fn look_behind_gateway(&mut self, pass: Option<u64>) {
        let gateway = self.route.remote;
        self.route = match self.unwrap(|own| Some(own) == pass) {
            Some(client) => Route { gateway: Some(gateway), ..Route::to(client) },
            None => Route { local: self.route.local, ..Route::to(gateway) },
        };
    }

    /// At a server, before it goes.
    pub(crate) fn aim_at_gateway(&mut self, pass: Option<u64>) {
        if let Some((gateway, pass)) = self.route.gateway.zip(pass) {
            self.wrap(pass, self.route.remote);
            self.route = Route { socket: self.route.socket, ..Route::to(gateway) };
        }
    }
}

/// A server behind a [`Gateway`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Backend {
    /// Where it listens for UDP.
    pub address: SocketAddr,
    /// Its [`gateway_pass`](crate::Options::gateway_pass).
    pub pass: u64,
    /// Whether clients that have no session yet are sent to it.
    pub takes_newcomers: bool,
}

impl Backend {
    /// One with these fields.
    pub const fn new(address: SocketAddr, pass: u64, takes_newcomers: bool) -> Self {
        Self { address, pass, takes_newcomers }
    }
}

/// A gateway's datagrams so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GatewayStats {
    /// Passed on, either way.
    pub forwarded: u64,
    /// For no server that it knows, too large, or refused by the system.
    pub dropped: u64,
}

#[derive(Debug, Default)]
struct Table {
    by_route: BTreeMap<u16, Backend>,
    passes: Vec<u64>,
    /// Newcomers go to each of these in turn.
    open: Vec<u16>,
    turn: usize,
    stats: GatewayStats,
}

impl Table {
    /// Makes it what is to be sent, and returns where to.
    fn forward(&mut self, datagram: &mut Datagram) -> Option<SocketAddr> {
        datagram.unwrap(|pass| self.passes.binary_search(&pass).is_ok()).or_else(|| {
            let route = match route_of(&datagram.buffer[..datagram.len])? {
                0 => {
                    self.turn = self.turn.wrapping_add(1);
                    self.open[self.turn.checked_rem(self.open.len())?]
                }
                route => route,
            };
            let backend = self.by_route.get(&route)?;
            datagram.wrap(backend.pass, datagram.route.remote).then_some(backend.address)
        })
    }
}

/// Forwards sealed packets by the [route](tickwire_transport::Config::route) in their connection ids, on a thread that ends when this is dropped.
#[derive(Debug)]
pub struct Gateway {
    address: SocketAddr,
    table: Arc<Mutex<Table>>,
}

fn lock(table: &Mutex<Table>) -> MutexGuard<'_, Table> {
    table.lock().expect("nothing panics while it is held")
}

impl Gateway {
    /// Clients and servers both reach it at this address.
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let waiter = Waiter::new()?;
        let udp = waiter.watch(socket::bind(address, SOCKET_BUFFER, false)?, 0)?;
        let (address, table) = (udp.local_addr()?, Arc::<Mutex<Table>>::default());
        let shared = table.clone();
        thread::Builder::new().name("gateway".into()).spawn(move || run(&shared, &udp, address, waiter))?;
        Ok(Self { address, table })
    }

    /// Where it listens.
    pub const fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// Replaces its servers, each by its route.
    pub fn set_backends(&self, backends: impl IntoIterator<Item = (u16, Backend)>) {
        let by_route = BTreeMap::from_iter(backends);
        let mut passes = Vec::from_iter(by_route.values().map(|it| it.pass));
        passes.sort_unstable();
        let open = by_route.iter().filter(|(_, it)| it.takes_newcomers).map(|(route, _)| *route).collect();
        let mut table = lock(&self.table);
        (table.by_route, table.passes, table.open) = (by_route, passes, open);
    }

    /// Its figures.
    pub fn stats(&self) -> GatewayStats {
        lock(&self.table).stats
    }
}

fn run(table: &Arc<Mutex<Table>>, udp: &Watched<UdpSocket>, local: SocketAddr, mut waiter: Waiter) {
    let mut batch = Datagram::batch();
    while Arc::strong_count(table) > 1 {
        let Ok(count @ 1..) = socket::receive(udp, &mut batch) else {
            drop(waiter.wait(Instant::now() + LOOK_EVERY));
            continue;
        };
        let (mut table, mut kept) = (lock(table), 0);
        for place in 0..count {
            if let Some(to) = table.forward(&mut batch[place]) {
                let to = if local.is_ipv6() { (widened(to.ip()), to.port()).into() } else { to };
                batch[place].route = Route::to(to);
                (place != kept).then(|| batch.swap(place, kept));
                kept += 1;
            }
        }
        let sent = kept as u64 - socket::send_all(udp, &batch[..kept]);
        table.stats.forwarded += sent;
        table.stats.dropped += count as u64 - sent;
    }
}
