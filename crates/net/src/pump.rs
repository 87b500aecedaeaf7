use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use polling::Poller;
use tickwire_link::{LinkSpec, Pipe};
use tickwire_transport::Endpoint;
use tickwire_wire::{Node, Path, Time, Transmit};

use crate::address::{Route, local_for};
use crate::carrier::Address;
use crate::lines::{HostLines, Setup};
use crate::p2p::PeerToPeer;
use crate::random::since_1970;
use crate::resolver::Resolver;
use crate::socket::{self, BATCH, Datagram};
use crate::sockets::Sockets;
use crate::{Carrier, LocalAddress, Options, SocketStats};

/// If the wall clock gains this much on the monotonic one, the machine has probably been asleep.
const SLEEP_SIGN: Duration = Duration::from_secs(3);
/// How often to look whether a name is resolved, and whether a spare socket can be closed.
const NAME_CHECK: Duration = Duration::from_millis(5);
const SOCKET_CHECK: Duration = Duration::from_secs(1);
/// The most batches read in one go, so that a flood cannot keep the host from sending.
const MAX_READS: usize = 512;
/// Stands for "no deadline", which an `Instant` cannot say.
pub(crate) const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

/// A modelled network between the endpoint and the socket.
pub(crate) struct Shaper {
    pub(crate) outgoing: Pipe<Path>,
    pub(crate) incoming: Pipe<Path>,
}

/// Moves datagrams and time between sockets and an endpoint. Both drivers work through it.
pub(crate) struct Pump {
    pub(crate) endpoint: Endpoint,
    pub(crate) stats: SocketStats,
    pub(crate) sockets: Sockets,
    pub(crate) dialled: HostLines,
    pub(crate) p2p: PeerToPeer,
    pub(crate) gateway_pass: Option<u64>,
    resolver: Resolver,
    shaper: Option<Shaper>,
    link_seed: u64,
    flush_limit: Duration,
    batch: Box<[Datagram]>,
    pub(crate) origin: Instant,
    /// What the wall clock read at the origin, as last reckoned.
    wall_origin: Duration,
    /// When the sockets were last found empty.
    drained_at: Time,
    sockets_checked: Time,
}

impl Pump {
    pub(crate) fn new(endpoint: Endpoint, options: Options) -> Self {
        let p2p = PeerToPeer::new(&options);
        let setup = Setup::for_packets(options.lines, options.transport.max_peers, options.socket_buffer);
        let mut pump = Self {
            stats: SocketStats::default(),
            sockets: Sockets::new(endpoint.public_key().is_some(), options.socket_buffer),
            origin: setup.origin,
            dialled: HostLines::new(setup),
            endpoint,
            p2p,
            gateway_pass: options.gateway_pass,
            resolver: Resolver::new(options.names),
            shaper: None,
            link_seed: options.link_seed,
            flush_limit: options.flush_limit,
            batch: Datagram::batch(),
            wall_origin: since_1970(),
            drained_at: Time::ZERO,
            sockets_checked: Time::ZERO,
        };
        options.link.into_iter().for_each(|link| pump.set_link(link));
        pump
    }

    pub(crate) fn listen(&mut self, written: Address<'_>, address: SocketAddr) -> io::Result<LocalAddress> {
        let carrier = written.carrier;
        match carrier {
            Carrier::Relay if cfg!(feature = "p2p") => {
                if self.sockets.route(address, false).is_err() {
                    self.sockets.bind((local_for(address), 0).into())?;
                }
                let route = self.sockets.route(address, false)?;
                let local = self.sockets.local_end(route)?;
                self.p2p.host(written.path(), route, local);
                Ok(LocalAddress { carrier: Carrier::Udp, address: local })
            }
            Carrier::Udp => {
                self.sockets.bind(address).map(|socket| LocalAddress { carrier, address: socket.local })
            }
            _ => self.dialled.lines.listen(carrier, address),
        }
    }

    /// Makes `poller` report `key` whenever a socket has work.
    pub(crate) fn report_to(&mut self, poller: &Arc<Poller>, key: usize) -> io::Result<()> {
        self.sockets.report_to(poller, key).and_then(|()| self.dialled.lines.report_to(poller, key))
    }

    pub(crate) fn set_link(&mut self, LinkSpec { up, down }: LinkSpec) {
        let ways = [(up, self.link_seed), (down, !self.link_seed)];
        let [outgoing, incoming] = match ways {
            [up, down] if self.endpoint.public_key().is_some() => [down, up],
            ways => ways,
        };
        if let Some(shaper) = &mut self.shaper {
            shaper.outgoing.set_spec(outgoing.0);
            shaper.incoming.set_spec(incoming.0);
        } else {
            let [outgoing, incoming] = [outgoing, incoming].map(|(way, seed)| Pipe::new(way, seed));
            self.shaper = Some(Shaper { outgoing, incoming });
        }
    }

    pub(crate) fn now(&self) -> Time {
        Time::ZERO + self.origin.elapsed()
    }

    /// The monotonic clock of most phones stops while they sleep, so only the wall clock tells of it.
    fn watch_wall_clock(&mut self, now: Time, since_1970: Duration) {
        self.endpoint.set_wall_clock(now, since_1970);
        let wall_origin = since_1970.saturating_sub(now - Time::ZERO);
        if wall_origin >= std::mem::replace(&mut self.wall_origin, wall_origin) + SLEEP_SIGN {
            self.endpoint.network_changed();
        }
    }

    pub(crate) fn receive(&mut self) {
        let start = self.now();
        self.watch_wall_clock(start, since_1970());
        // Newest first, since reading may close one.
        if (0..self.sockets.all().len()).rev().filter(|place| !self.drain(*place)).count() == 0 {
            self.drained_at = start;
        }
        let now = self.now();
        self.dialled.lines.receive(self.origin, &mut |route, bytes| match &mut self.shaper {
            Some(shaper) => shaper.incoming.send(now, route.path(), bytes),
            None => self.endpoint.handle_datagram(now, route.path(), bytes),
        });
        while let Some(arrival) = self.shaper.as_mut().and_then(|shaper| shaper.incoming.poll(now)) {
            self.p2p.handle_datagram(&mut self.endpoint, arrival.at, arrival.tag, &mut arrival.bytes);
        }
    }

    /// Reads one socket, and returns whether to its end.
    fn drain(&mut self, place: usize) -> bool {
        for _ in 0..MAX_READS {
            let socket = &self.sockets.all()[place];
            let (number, received, now) =
                (socket.number, socket::receive(&socket.udp, &mut self.batch), self.now());
            let count = received.unwrap_or_else(|error| {
                if !matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) {
                    // A phone's system revokes sockets. The search that follows the silence opens another.
                    self.stats.receive_errors += 1;
                    self.sockets.keep_dialling(|other| other != number);
                }
                0
            });
            for datagram in &mut self.batch[..count] {
                datagram.look_behind_gateway(self.gateway_pass);
                let Datagram { route, waited, len, buffer } = datagram;
                let (arrival, bytes) = (arrival(now, *waited, self.drained_at), &mut buffer[..*len]);
                let path = Route { socket: number, ..*route }.path();
                match &mut self.shaper {
                    Some(shaper) => shaper.incoming.send(arrival, path, bytes),
                    None => self.p2p.handle_datagram(&mut self.endpoint, arrival, path, bytes),
                }
            }
            if count < BATCH {
                return true;
            }
        }
        false
    }

    pub(crate) fn transmit(&mut self) {
        let now = self.now();
        self.watch_wall_clock(now, since_1970());
        self.transmit_ahead(now, Duration::ZERO);
        while self.resolver.serve(&mut self.endpoint, (&mut self.sockets, &mut self.dialled, &mut self.p2p)) {
            self.transmit_ahead(self.now(), Duration::ZERO);
        }
        if self.sockets.all().len() > 1 && now >= self.sockets_checked + SOCKET_CHECK {
            self.sockets_checked = now;
            let routes = || self.endpoint.dialled_paths().map(|path| Route::of(&path));
            self.sockets.keep_dialling(|number| {
                self.p2p.uses_socket(number)
                    || routes().any(|it| (it.carrier, it.socket) == (Carrier::Udp, number))
            });
        }
        self.dialled.sweep(now, &self.endpoint);
    }

    /// Sends also what the modelled network still holds, since nobody will be here to do it later.
    pub(crate) fn transmit_last(&mut self) {
        self.transmit_ahead(self.now(), Duration::MAX);
        self.p2p.leave();
        self.transmit_ahead(self.now(), Duration::MAX);
    }

    fn transmit_ahead(&mut self, mut now: Time, ahead: Duration) {
        // A host that is behind must stop to read, or the probes of peers whose acks it has not read keep it sending for good.
        let end = now + self.flush_limit.max(ahead);
        loop {
            let count = (0..BATCH).take_while(|&place| self.fill(place, now, now + ahead)).count();
            let find = |number| self.sockets.get(number).map(|it| &*it.udp);
            self.stats.send_errors += socket::send_each(&self.batch[..count], find);
            if count < BATCH || now >= end {
                return self.dialled.lines.flush(now);
            }
            now = self.now();
        }
    }

    /// Puts the next datagram that is due into the batch, if there is one. Packets before it go to their lines.
    fn fill(&mut self, place: usize, now: Time, horizon: Time) -> bool {
        while self.take_due(place, now, horizon) {
            let Datagram { route, len, buffer, .. } = &self.batch[place];
            if route.carrier == Carrier::Udp {
                self.batch[place].aim_at_gateway(self.gateway_pass);
                return true;
            }
            self.stats.send_errors += u64::from(!self.dialled.send(*route, &buffer[..*len], now));
        }
        false
    }

    fn take_due(&mut self, place: usize, now: Time, horizon: Time) -> bool {
        let Datagram { route, len, buffer, .. } = &mut self.batch[place];
        let next = match &mut self.shaper {
            None => self.p2p.poll_transmit(&mut self.endpoint, now, buffer),
            Some(shaper) => {
                while let Some(sent) = self.p2p.poll_transmit(&mut self.endpoint, now, buffer) {
                    shaper.outgoing.send(now, sent.path, &buffer[..sent.len]);
                }
                shaper.outgoing.poll(horizon).map(|due| {
                    buffer[..due.bytes.len()].copy_from_slice(&due.bytes);
                    Transmit { path: due.tag, len: due.bytes.len() }
                })
            }
        };
        next.map(|next| (*route, *len) = (Route::of(&next.path), next.len)).is_some()
    }

    /// When there is next work, if no datagram comes first.
    pub(crate) fn deadline(&self) -> Instant {
        let shaped = self
            .shaper
            .iter()
            .flat_map(|shaper| [&shaper.outgoing, &shaper.incoming])
            .map(Pipe::next_arrival);
        let deadline = shaped.fold(
            self.endpoint.poll_deadline().min(self.dialled.lines.deadline()).min(self.p2p.deadline()),
            Time::min,
        );
        let longest = if self.resolver.is_busy() { NAME_CHECK } else { LONGEST_SLEEP };
        self.origin + (deadline.min(self.now() + longest) - Time::ZERO)
    }
}

/// The system stamps datagrams by the wall clock, which may jump, so a wait counts only as far back
/// as the socket was last seen empty.
fn arrival(now: Time, waited: Duration, drained_at: Time) -> Time {
    drained_at + (now - drained_at).saturating_sub(waited)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jump_of_the_wall_clock_cannot_move_an_arrival_out_of_its_poll() {
        let (drained_at, now) = (Time::from_micros(1000), Time::from_micros(9000));
        assert_eq!(arrival(now, Duration::from_micros(500), drained_at), Time::from_micros(8500));
        assert_eq!(arrival(now, Duration::from_secs(3600), drained_at), drained_at);
    }

    #[test]
    fn a_sleep_that_only_the_wall_clock_counted_starts_a_search_and_a_step_back_does_not() {
        let mut endpoint = Endpoint::client(Options::default().transport, [0; 32]).unwrap();
        endpoint.connect("127.0.0.1:1", tickwire_transport::Trust::unpinned()).unwrap();
        let mut pump = Pump::new(endpoint, Options::default());
        let noon = pump.wall_origin;
        let searches =
            [noon, noon + Duration::from_secs(1), noon + Duration::from_secs(60), noon].map(|clock| {
                pump.watch_wall_clock(Time::ZERO, clock);
                pump.endpoint.poll_transmit(Time::ZERO, &mut [0; _]);
                pump.endpoint.poll_lookup().is_some()
            });
        assert_eq!(searches, [true, false, true, false]);
    }
}
