//! A host's UDP sockets: those that a server listens on, or those that a client opens to dial.

use std::io;
use std::net::{IpAddr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::{Duration, Instant};

use polling::Poller;

use crate::address::{Route, local_for};
use crate::socket;
use crate::waiter::Watched;

const MAX_SOCKETS: usize = 32;
/// Peers that were cut off together share their new socket.
pub(crate) const STILL_NEW: Duration = Duration::from_millis(100);

pub(crate) struct Socket {
    pub(crate) number: u8,
    pub(crate) udp: Watched<UdpSocket>,
    pub(crate) local: SocketAddr,
    opened: Instant,
}

pub(crate) struct Sockets {
    /// Oldest first.
    open: Vec<Socket>,
    /// A server has only those that it listens on, since any other would take clients too.
    is_server: bool,
    last_number: u8,
    buffer_len: usize,
    /// Each poller that sleeps on them, with the key that it knows them by.
    watchers: Vec<(Arc<Poller>, usize)>,
}

impl Sockets {
    pub(crate) const fn new(is_server: bool, buffer_len: usize) -> Self {
        Self { open: Vec::new(), is_server, last_number: 0, buffer_len, watchers: Vec::new() }
    }

    pub(crate) fn all(&self) -> &[Socket] {
        &self.open
    }

    pub(crate) fn get(&self, number: u8) -> Option<&Socket> {
        self.open.iter().find(|socket| socket.number == number)
    }

    pub(crate) fn bind(&mut self, address: SocketAddr) -> io::Result<&Socket> {
        let mut numbers = (1..=u8::MAX).map(|step| self.last_number.wrapping_add(step));
        self.last_number =
            numbers.find(|number| self.get(*number).is_none()).ok_or(io::ErrorKind::QuotaExceeded)?;
        let mut udp = Watched::new(socket::bind(address, self.buffer_len, false)?);
        self.watchers.iter().try_for_each(|(poller, key)| udp.report_to(poller, *key))?;
        self.open.push(Socket {
            number: self.last_number,
            local: udp.local_addr()?,
            udp,
            opened: Instant::now(),
        });
        Ok(self.open.last().expect("it has just been added"))
    }

    /// Makes `poller` report `key` whenever one of them can be read.
    pub(crate) fn report_to(&mut self, poller: &Arc<Poller>, key: usize) -> io::Result<()> {
        self.watchers.push((poller.clone(), key));
        self.open.iter_mut().try_for_each(|socket| socket.udp.report_to(poller, key))
    }

    fn route_from_listener(listener: &Socket, remote: SocketAddr) -> Option<Route> {
        let remote = match (remote.ip(), listener.local.ip()) {
            (IpAddr::V4(ip), IpAddr::V6(Ipv6Addr::UNSPECIFIED)) => {
                (ip.to_ipv6_mapped(), remote.port()).into()
            }
            (theirs, ours) if ours.is_loopback() && !theirs.is_loopback() => return None,
            (theirs, ours) if theirs.is_ipv4() == ours.is_ipv4() => remote,
            _ => return None,
        };
        Some(Route { socket: listener.number, ..Route::to(remote) })
    }

    /// `renew` asks a client for a socket that has not been tried yet.
    pub(crate) fn route(&mut self, remote: SocketAddr, renew: bool) -> io::Result<Route> {
        if self.is_server {
            let route = self.open.iter().find_map(|listener| Self::route_from_listener(listener, remote));
            return route.ok_or_else(|| {
                io::Error::other(format!("{remote} cannot be reached from a listening socket"))
            });
        }
        let local = local_for(remote);
        let newest = self.open.iter().rfind(|socket| socket.local.ip() == local);
        let newest = newest.map(|socket| (socket.number, socket.opened.elapsed()));
        let socket = match newest {
            Some((number, age)) if !renew || age < STILL_NEW || self.open.len() >= MAX_SOCKETS => number,
            _ => match self.bind((local, 0).into()) {
                Ok(socket) => socket.number,
                // An old socket is better than none.
                Err(error) => newest.ok_or(error)?.0,
            },
        };
        Ok(Route { socket, ..Route::to(remote) })
    }

    /// The address of a route's socket, on the network that leads to its other end.
    pub(crate) fn local_end(&self, Route { remote, socket, .. }: Route) -> io::Result<SocketAddr> {
        let (remote, port) = (
            SocketAddr::new(remote.ip().to_canonical(), remote.port()),
            self.get(socket).map(|it| it.local.port()),
        );
        // This sends nothing.
        let probe = UdpSocket::bind((local_for(remote), 0))?;
        probe.connect(remote)?;
        Ok((probe.local_addr()?.ip(), port.unwrap_or(0)).into())
    }

    /// Closes the sockets for dialling that are not wanted.
    pub(crate) fn keep_dialling(&mut self, is_wanted: impl Fn(u8) -> bool) {
        self.open.retain(|socket| self.is_server || is_wanted(socket.number));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_opens_32_sockets_and_then_shares_the_newest() {
        let (mut sockets, remote) = (Sockets::new(false, 1 << 16), ([127, 0, 0, 1], 1).into());
        let numbers = (0..33).map(|_| {
            sockets.open.iter_mut().for_each(|socket| socket.opened -= STILL_NEW);
            sockets.route(remote, true).unwrap().socket
        });
        assert_eq!(Vec::from_iter(numbers), Vec::from_iter((1..=32).chain([32])));
    }
}
