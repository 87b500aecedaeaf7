//! How lines come to be: by listening and accepting, and by dialling.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use polling::{AsSource, Poller};
use tickwire_wire::Time;

use super::hub::{Hub, Vacancy};
use super::line::{Line, Socket};
use super::stream::Stream;
use super::{Ending, Lines};
use crate::address::{Route, local_for};
use crate::carrier::{Address, Carrier, LocalAddress};
use crate::socket::{self, BATCH, Datagram};
use crate::waiter::{Waiter, Watched};

const FAIR_TIME: Duration = Duration::from_secs(2);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// The most connections and batches that are taken in one go, so that a flood cannot keep the host from its players.
const MAX_ACCEPTS: usize = 64;
const MAX_READS: usize = 64;
/// With so many strangers, a new one must first prove its address.
const CROWD: usize = 256;

impl Lines {
    /// Makes `poller` report `key` whenever there is work.
    pub(crate) fn report_to(&mut self, poller: &Arc<Poller>, key: usize) -> io::Result<()> {
        self.watchers.push((poller.clone(), key));
        self.listeners.values_mut().try_for_each(|(_, listener)| listener.report_to(poller, key))?;
        self.hubs.values_mut().try_for_each(|hub| hub.socket.report_to(poller, key))?;
        self.lines.values_mut().try_for_each(|line| match &mut line.socket {
            Socket::Own(stream) => stream.socket.report_to(poller, key),
            Socket::Shared(_) => Ok(()),
        })
    }

    fn watch<S: AsSource>(&mut self, socket: &mut Watched<S>, number: u64) -> io::Result<()> {
        let waiter = self.waiter.take().map_or_else(Waiter::new, Ok)?;
        socket.report_to(&self.waiter.insert(waiter).poller, number as usize)?;
        self.watchers.iter().try_for_each(|(poller, key)| socket.report_to(poller, *key))
    }

    /// A poller's key has 32 bits on some systems, and must not be the largest.
    fn new_number(&mut self) -> u64 {
        loop {
            self.last_number = self.last_number % (u64::from(u32::MAX) - 1) + 1;
            let number = &self.last_number;
            if !(self.is_open(*number)
                || self.hubs.contains_key(number)
                || self.listeners.contains_key(number))
            {
                return *number;
            }
        }
    }

    pub(crate) fn listen(&mut self, carrier: Carrier, mut address: SocketAddr) -> io::Result<LocalAddress> {
        let number = self.new_number();
        if carrier.is_on_tcp() {
            let mut listener = Watched::new(self.setup.options.listen(address)?);
            self.watch(&mut listener, number)?;
            address = listener.local_addr()?;
            self.listeners.insert(number, (carrier, listener));
        } else {
            let mut hub = Hub::bind(carrier, address, true, &self.setup)?;
            self.watch(&mut hub.socket, number)?;
            address = hub.socket.local_addr()?;
            self.hubs.insert(number, hub);
        }
        Ok(LocalAddress { carrier, address })
    }

    /// Starts to connect, and returns the line's number. Its route shows `alias` for that, if there is one.
    pub(crate) fn dial(
        &mut self,
        address: Address<'_>,
        remote: SocketAddr,
        alias: Option<u64>,
    ) -> io::Result<u64> {
        let (carrier, number) = (address.carrier, self.new_number());
        self.turn.now = self.now();
        let socket = if carrier.is_on_tcp() {
            let mut stream =
                Stream::new(self.setup.options.connect(remote)?, carrier, Some(address), &self.setup)?;
            self.watch(&mut stream.socket, number)?;
            Socket::Own(stream)
        } else {
            let mut hub = Hub::bind(carrier, (local_for(remote), 0).into(), false, &self.setup)?;
            self.watch(&mut hub.socket, number)?;
            hub.switch.dial(number, remote, address, &mut self.turn)?;
            self.hubs.insert(number, hub);
            Socket::Shared(number)
        };
        let route = Route { carrier, line: alias.unwrap_or(number), ..Route::to(remote) };
        self.lines.insert(number, Line::new(socket, route, self.turn.now));
        self.flush_later(number);
        Ok(number)
    }

    /// A listener that cannot accept stays readable, so it is not watched until `resume_at`.
    pub(super) fn set_accepting(&mut self, resume_at: Time) {
        self.accept_at = resume_at;
        self.listeners
            .values_mut()
            .for_each(|(_, listener)| _ = listener.want(resume_at == Time::NEVER, false));
    }

    pub(super) fn accept(&mut self, listener: u64) {
        for _ in 0..MAX_ACCEPTS {
            let (carrier, listener) = &self.listeners[&listener];
            let (carrier, (stream, remote)) = match listener.accept().map_err(|error| error.kind()) {
                Ok(accepted) => (*carrier, accepted),
                Err(io::ErrorKind::WouldBlock) => return,
                Err(io::ErrorKind::ConnectionAborted | io::ErrorKind::Interrupted) => continue,
                Err(_) if self.free_a_descriptor() => continue,
                Err(_) => {
                    self.turn.stats.accept_pauses += 1;
                    return self.set_accepting(self.turn.now + ACCEPT_PAUSE);
                }
            };
            let route = Route { carrier, line: self.new_number(), ..Route::to(remote) };
            let prepared = self.setup.options.prepare((&stream).into());
            let stream = prepared.and_then(|()| Stream::new(stream, carrier, None, &self.setup));
            match stream.and_then(|mut stream| self.watch(&mut stream.socket, route.line).map(|()| stream)) {
                Ok(stream) => self.admit(Socket::Own(stream), route),
                Err(_) => self.turn.stats.failed += 1,
            }
        }
    }

    /// The oldest stranger on TCP gives way, if it has had a fair time to speak.
    fn free_a_descriptor(&mut self) -> bool {
        let oldest = self.strangers.iter().find(|number| self.lines[number].route.carrier.is_on_tcp());
        let idle = oldest.copied().filter(|number| self.turn.now - self.lines[number].useful_at > FAIR_TIME);
        idle.map(|number| self.close(number, Ending::CrowdedOut)).is_some()
    }

    /// When there are too many, the oldest stranger goes, which may be this one.
    fn admit(&mut self, socket: Socket, route: Route) {
        self.lines.insert(route.line, Line::new(socket, route, self.turn.now));
        self.strangers.insert(route.line);
        if let Some(&oldest) = self.strangers.first().filter(|_| self.lines.len() > self.setup.max_lines) {
            self.close(oldest, Ending::CrowdedOut);
        }
    }

    /// Reads a hub's socket.
    pub(super) fn drain(&mut self, number: u64, take: &mut impl FnMut(Route, &mut [u8])) {
        let mut batch =
            Some(std::mem::take(&mut self.batch)).filter(|it| !it.is_empty()).unwrap_or_else(Datagram::batch);
        let mut vacant = self.new_number();
        for _ in 0..MAX_READS {
            let count =
                self.hubs.get(&number).map_or(0, |hub| socket::receive(&hub.socket, &mut batch).unwrap_or(0));
            for Datagram { route, len, buffer, .. } in &mut batch[..count] {
                let Some(hub) = self.hubs.get_mut(&number) else { break };
                let vacancy = Vacancy { number: vacant, is_crowded: self.strangers.len() >= CROWD };
                let Some(line) = hub.switch.handle(*route, &mut buffer[..*len], vacancy, &mut self.turn)
                else {
                    continue;
                };
                if line == vacant {
                    let route = Route { carrier: hub.carrier, line, ..Route::to(route.remote) };
                    self.admit(Socket::Shared(number), route);
                    vacant = self.new_number();
                }
                self.serve(line, take);
            }
            if count < BATCH {
                break;
            }
        }
        // So that numbers are not used up by traffic.
        (self.batch, self.last_number) = (batch, vacant - 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lines::Setup;

    fn lines() -> Lines {
        Lines::new(Setup::for_packets(Default::default(), 3, 1 << 16))
    }

    /// Adds lines that hold no socket.
    fn add_strangers(lines: &mut Lines, count: u64) {
        for line in 1000..1000 + count {
            let route = Route { carrier: Carrier::Tcp, line, ..Route::to(([127, 0, 0, 1], 1).into()) };
            lines.admit(Socket::Shared(0), route);
        }
    }

    #[test]
    fn a_host_has_1024_lines_and_two_for_each_peer_and_then_the_oldest_stranger_goes() {
        let outcomes = [1024 + 2 * 3, 1024 + 2 * 3 + 1].map(|count| {
            let mut lines = lines();
            add_strangers(&mut lines, count);
            (lines.stats().crowded_out, lines.is_open(1000))
        });
        assert_eq!(outcomes, [(0, true), (1, false)]);
    }

    #[test]
    fn a_stranger_of_over_2_seconds_gives_up_its_descriptor() {
        let mut lines = lines();
        add_strangers(&mut lines, 1);
        let outcomes = [2_000_000, 2_000_001].map(|micros| {
            lines.turn.now = Time::from_micros(micros);
            (lines.free_a_descriptor(), lines.stats().crowded_out)
        });
        assert_eq!(outcomes, [(false, 0), (true, 1)]);
    }

    #[cfg(feature = "quic")]
    #[test]
    fn with_256_new_lines_a_first_quic_packet_opens_no_other() {
        let opened = [255, 256].map(|count| {
            let (mut server, mut client) = (lines(), lines());
            let place = server.listen(Carrier::Quic, ([127, 0, 0, 1], 0).into()).unwrap();
            add_strangers(&mut server, count);
            client.dial(Address::parse(&place.to_string()).unwrap(), place.address, None).unwrap();
            client.flush(client.now());
            server.receive(std::time::Instant::now() + Duration::from_secs(30), &mut |_, _| {});
            server.stats().open - count
        });
        assert_eq!(opened, [1, 0]);
    }
}
