//! A host's sockets: the one that a server listens on, or those that a client opens to dial.

use std::io;
use std::net::{IpAddr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::{Duration, Instant};

use polling::{Event, PollMode, Poller};

use crate::address::{Route, local_for};
use crate::socket;

const LISTENER: u8 = 0;
const MAX_SOCKETS: usize = 32;
/// Peers that were cut off together share their new socket.
const STILL_NEW: Duration = Duration::from_millis(100);

pub(crate) struct Socket {
    pub(crate) number: u8,
    pub(crate) udp: UdpSocket,
    pub(crate) local: SocketAddr,
    opened: Instant,
}

pub(crate) struct Sockets {
    /// Oldest first.
    open: Vec<Socket>,
    last_number: u8,
    buffer_len: usize,
    /// Each poller that sleeps on them, with the key that it knows them by.
    watchers: Vec<(Arc<Poller>, usize)>,
}

#[allow(unsafe_code, reason = "sockets: the poller takes them by descriptor")]
fn watch(poller: &Poller, key: usize, socket: &Socket) -> io::Result<()> {
    // SAFETY: a socket is closed only by `retain`, which first takes it out of every poller.
    unsafe { poller.add_with_mode(&socket.udp, Event::readable(key), PollMode::Level) }
}

impl Sockets {
    pub(crate) const fn new(buffer_len: usize) -> Self {
        Self { open: Vec::new(), last_number: LISTENER, buffer_len, watchers: Vec::new() }
    }

    pub(crate) fn all(&self) -> &[Socket] {
        &self.open
    }

    pub(crate) fn get(&self, number: u8) -> Option<&Socket> {
        self.open.iter().find(|socket| socket.number == number)
    }

    pub(crate) fn listen(&mut self, address: SocketAddr) -> io::Result<()> {
        self.bind(LISTENER, address)
    }

    fn bind(&mut self, number: u8, address: SocketAddr) -> io::Result<()> {
        let udp = socket::bind(address, self.buffer_len)?;
        self.open.push(Socket { number, local: udp.local_addr()?, udp, opened: Instant::now() });
        let socket = self.open.last().expect("it has just been added");
        let watched = self.watchers.iter().try_for_each(|(poller, key)| watch(poller, *key, socket));
        watched.inspect_err(|_| self.retain(|other| other != number))
    }

    /// Makes `poller` report `key` whenever one of them can be read.
    pub(crate) fn report_to(&mut self, poller: Arc<Poller>, key: usize) -> io::Result<()> {
        self.watchers.push((poller.clone(), key));
        self.open.iter().try_for_each(|socket| watch(&poller, key, socket))
    }

    /// A server dials from where it listens, since any other socket of its would take clients too.
    fn route_from_listener(local: IpAddr, remote: SocketAddr) -> io::Result<Route> {
        let remote = match (remote.ip(), local) {
            (IpAddr::V4(ip), IpAddr::V6(Ipv6Addr::UNSPECIFIED)) => {
                (ip.to_ipv6_mapped(), remote.port()).into()
            }
            (theirs, ours) if theirs.is_ipv4() == ours.is_ipv4() => remote,
            _ => return Err(io::Error::other(format!("{remote} is not of the listening socket's family"))),
        };
        Ok(Route::to(remote))
    }

    /// `renew` asks a client for a socket that has not been tried yet.
    pub(crate) fn route(&mut self, mut remote: SocketAddr, renew: bool) -> io::Result<Route> {
        remote.set_ip(remote.ip().to_canonical());
        if let Some(listener) = self.get(LISTENER) {
            return Self::route_from_listener(listener.local.ip(), remote);
        }
        let local = local_for(remote);
        let newest = self.open.iter().rfind(|socket| socket.local.ip() == local);
        let newest = newest.map(|socket| (socket.number, socket.opened.elapsed()));
        let socket = match newest {
            Some((number, age)) if !renew || age < STILL_NEW || self.open.len() >= MAX_SOCKETS => number,
            // An old socket is better than none.
            _ => self.bind_next(local).or_else(|error| newest.map(|(number, _)| number).ok_or(error))?,
        };
        Ok(Route { socket, ..Route::to(remote) })
    }

    fn bind_next(&mut self, local: IpAddr) -> io::Result<u8> {
        let mut numbers = (1..=u8::MAX).map(|step| self.last_number.wrapping_add(step));
        let free = numbers.find(|number| *number != LISTENER && self.get(*number).is_none());
        self.last_number = free.expect("far fewer are open");
        self.bind(self.last_number, (local, 0).into()).map(|()| self.last_number)
    }

    /// Closes the sockets for dialling that are not wanted.
    pub(crate) fn keep_dialling(&mut self, is_wanted: impl Fn(u8) -> bool) {
        self.retain(|number| number == LISTENER || is_wanted(number));
    }

    fn retain(&mut self, is_wanted: impl Fn(u8) -> bool) {
        for socket in self.open.extract_if(.., |socket| !is_wanted(socket.number)) {
            self.watchers.iter().for_each(|(poller, _)| _ = poller.delete(&socket.udp));
        }
    }
}

impl Drop for Sockets {
    fn drop(&mut self) {
        self.retain(|_| false);
    }
}
