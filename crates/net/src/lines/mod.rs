//! Packets over connections: TCP, and what runs on it. One connection is a *line*.
//!
//! A line only moves packets, so a session outlives it. One that a client dials is a path that stays: it connects when there is
//! something to send, and again after it has failed. To the server that is a client at a new address.

#[cfg(feature = "tcp")]
mod framed;
mod line;
mod options;
#[cfg(feature = "websocket")]
mod websocket;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::{Duration, Instant};

use polling::Poller;
use tickwire_transport::Endpoint;
use tickwire_wire::{Path, Time};

use self::line::{Fault, Line};
pub use self::options::{LineOptions, LineStats};
use crate::address::Route;
use crate::carrier::{Address, Carrier, LocalAddress};
use crate::sockets::STILL_NEW;
use crate::waiter::{Waiter, Watched};

/// How long a line may carry no session, and how often that is looked at.
const PATIENCE: Duration = Duration::from_secs(10);
const SWEEP: Duration = Duration::from_secs(1);
/// The least time between two connects of one path, and the pause after a failure to accept.
const REDIAL: Duration = Duration::from_millis(250);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// The most that are accepted in one go, so that a flood cannot keep the host from its players.
const MAX_ACCEPTS: usize = 64;
/// Beside two for each peer.
const SPARE_LINES: usize = 1024;

/// A path that this host dials.
struct Dialled {
    route: Route,
    place: String,
    made: Instant,
    redial_at: Time,
}

/// Listeners, lines and dialled paths are known by numbers. A dialled line has that of its path.
pub(crate) struct Lines {
    options: Arc<LineOptions>,
    most: usize,
    pub(crate) stats: LineStats,
    /// It tells which sockets are ready. Most hosts never need it.
    waiter: Option<Waiter>,
    watchers: Vec<(Arc<Poller>, usize)>,
    last_number: u64,
    listeners: BTreeMap<u64, (LocalAddress, Watched<TcpListener>)>,
    dialled: BTreeMap<u64, Dialled>,
    lines: BTreeMap<u64, Line>,
    /// The accepted lines that have not been seen to carry a session.
    strangers: BTreeSet<u64>,
    ready: Vec<u64>,
    unflushed: Vec<u64>,
    buffer: Vec<u8>,
    accept_at: Time,
    sweep_at: Time,
}

impl Lines {
    pub(crate) fn new(options: LineOptions, max_peers: usize) -> Self {
        let (stats, waiter, watchers, listeners, dialled, lines, strangers, ready, unflushed, buffer) =
            Default::default();
        Self {
            options: options.into(),
            most: 2 * max_peers + SPARE_LINES,
            stats,
            waiter,
            watchers,
            last_number: 0,
            listeners,
            dialled,
            lines,
            strangers,
            ready,
            unflushed,
            buffer,
            accept_at: Time::NEVER,
            sweep_at: Time::ZERO,
        }
    }

    pub(crate) fn options(&self) -> &LineOptions {
        &self.options
    }

    /// Makes `poller` report `key` whenever there is work.
    pub(crate) fn report_to(&mut self, poller: &Arc<Poller>, key: usize) -> io::Result<()> {
        self.watchers.push((poller.clone(), key));
        self.listeners.values_mut().try_for_each(|(_, listener)| listener.report_to(poller, key))?;
        self.lines.values_mut().try_for_each(|line| line.socket.report_to(poller, key))
    }

    fn watch<S: polling::AsSource>(&mut self, socket: &mut Watched<S>, number: u64) -> io::Result<()> {
        let waiter = self.waiter.take().map_or_else(Waiter::new, Ok)?;
        socket.report_to(&self.waiter.insert(waiter).poller, number as usize)?;
        self.watchers.iter().try_for_each(|(poller, key)| socket.report_to(poller, *key))
    }

    /// A poller's key has 32 bits on some systems, and must not be the largest.
    fn new_number(&mut self) -> u64 {
        loop {
            self.last_number = self.last_number % (u64::from(u32::MAX) - 1) + 1;
            let number = &self.last_number;
            if !(self.lines.contains_key(number)
                || self.dialled.contains_key(number)
                || self.listeners.contains_key(number))
            {
                return *number;
            }
        }
    }

    pub(crate) fn listen(&mut self, carrier: Carrier, address: SocketAddr) -> io::Result<LocalAddress> {
        let (mut listener, number) = (Watched::new(self.options.listen(address)?), self.new_number());
        self.watch(&mut listener, number)?;
        let local = LocalAddress { carrier, address: listener.local_addr()? };
        self.listeners.insert(number, (local, listener));
        Ok(local)
    }

    /// `renew` asks for a path that has not been tried yet. Peers that dial one server share a line.
    pub(crate) fn route(&mut self, address: Address<'_>, remote: SocketAddr, renew: bool) -> Route {
        let is_it = |it: &&Dialled| {
            (it.route.carrier, it.route.remote, &*it.place) == (address.carrier, remote, address.place)
        };
        let newest = self.dialled.values().rfind(is_it).filter(|it| !renew || it.made.elapsed() < STILL_NEW);
        newest.map(|dialled| dialled.route).unwrap_or_else(|| {
            let route = Route { carrier: address.carrier, line: self.new_number(), ..Route::to(remote) };
            let (place, made) = (address.place.into(), Instant::now());
            self.dialled.insert(route.line, Dialled { route, place, made, redial_at: Time::ZERO });
            route
        })
    }

    /// Accepts, writes what could not be written, and gives `take` the packets that have come.
    pub(crate) fn receive(&mut self, now: Time, mut take: impl FnMut(Path, &mut [u8])) {
        if now >= self.accept_at {
            self.set_accepting(Time::NEVER);
        }
        let Some(waiter) =
            self.waiter.as_mut().filter(|_| !self.lines.is_empty() || !self.listeners.is_empty())
        else {
            return;
        };
        self.ready.extend(waiter.wait(Instant::now()).map(|key| key as u64));
        self.buffer.resize(1 << 16, 0);
        while let Some(number) = self.ready.pop() {
            match self
                .lines
                .get_mut(&number)
                .map(|line| line.serve(&mut self.buffer, &self.options, &mut take))
            {
                Some(Ok(())) => {}
                Some(Err(fault)) => self.close(number, fault),
                None => _ = (0..MAX_ACCEPTS).try_for_each(|_| self.accept(number, now)),
            }
        }
    }

    /// A listener that cannot accept stays readable, so it is not watched until `resume_at`.
    fn set_accepting(&mut self, resume_at: Time) {
        self.accept_at = resume_at;
        self.listeners
            .values_mut()
            .for_each(|(_, listener)| _ = listener.want(resume_at == Time::NEVER, false));
    }

    /// Gives `None` once there is nothing to accept.
    fn accept(&mut self, listener: u64, now: Time) -> Option<()> {
        let (LocalAddress { carrier, .. }, listener) = self.listeners.get(&listener)?;
        let (carrier, (stream, remote)) = match listener.accept().map_err(|error| error.kind()) {
            Ok(accepted) => (*carrier, accepted),
            Err(io::ErrorKind::WouldBlock) => return None,
            Err(io::ErrorKind::ConnectionAborted | io::ErrorKind::Interrupted) => return Some(()),
            Err(_) => {
                self.stats.accept_pauses += 1;
                self.set_accepting(now + ACCEPT_PAUSE);
                return None;
            }
        };
        if self.lines.len() >= self.most {
            let Some(&oldest) = self.strangers.first() else {
                self.stats.crowded_out += 1;
                return Some(());
            };
            self.close(oldest, Fault::CrowdedOut);
        }
        let route = Route { carrier, line: self.new_number(), ..Route::to(remote) };
        self.strangers.insert(route.line);
        self.open(route.line, Line::accept(stream, route, &self.options, now));
        Some(())
    }

    fn open(&mut self, number: u64, line: io::Result<Line>) {
        match line.and_then(|mut line| self.watch(&mut line.socket, number).map(|()| line)) {
            Ok(line) => {
                self.lines.insert(number, line);
                self.stats.open += 1;
            }
            Err(error) => self.close(number, error.into()),
        }
    }

    fn close(&mut self, number: u64, fault: Fault) {
        self.stats.open -= u64::from(self.lines.remove(&number).is_some());
        self.strangers.remove(&number);
        self.stats.count(fault);
    }

    /// Queues a packet, and returns whether a line took it.
    pub(crate) fn send(&mut self, number: u64, packet: &[u8], now: Time) -> bool {
        if !self.lines.contains_key(&number)
            && let Some(dialled) = self.dialled.get_mut(&number).filter(|dialled| now >= dialled.redial_at)
        {
            dialled.redial_at = now + REDIAL;
            let line = Line::dial(dialled.route, &dialled.place, &self.options, now);
            self.open(number, line);
        }
        let Some(line) = self.lines.get_mut(&number) else { return false };
        self.unflushed.extend((!std::mem::replace(&mut line.is_unflushed, true)).then_some(number));
        line.queue(packet)
    }

    /// Writes what is queued, with one call of the system for each line.
    pub(crate) fn flush(&mut self) {
        while let Some(number) = self.unflushed.pop() {
            if let Some(Err(fault)) = self.lines.get_mut(&number).map(Line::flush) {
                self.close(number, fault);
            }
        }
    }

    /// Closes the lines that have carried no session for too long, and forgets the paths that nobody dials.
    pub(crate) fn sweep(&mut self, now: Time, endpoint: &Endpoint) {
        if now < self.sweep_at || self.lines.is_empty() && self.dialled.is_empty() {
            return;
        }
        self.sweep_at = now + SWEEP;
        for path in endpoint.peers().filter_map(|peer| endpoint.path(peer)).filter(|path| !path.loses) {
            let number = Route::of(&path).line;
            self.lines.get_mut(&number).into_iter().for_each(|line| line.note_session(now));
            self.strangers.remove(&number);
        }
        let wanted = BTreeSet::from_iter(endpoint.dialled_paths().map(|path| Route::of(&path).line));
        // One that was just made may be on its way to the endpoint.
        self.dialled.retain(|number, dialled| wanted.contains(number) || dialled.made.elapsed() < SWEEP);
        let idle =
            self.lines.iter().filter_map(|(number, line)| Some((*number, line.idleness(now, PATIENCE)?)));
        Vec::from_iter(idle).into_iter().for_each(|(number, fault)| self.close(number, fault));
    }

    pub(crate) fn deadline(&self) -> Time {
        self.accept_at.min(if self.lines.is_empty() { Time::NEVER } else { self.sweep_at })
    }
}
