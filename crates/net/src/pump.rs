use std::io;
use std::net::UdpSocket;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tickwire_link::Pipe;
use tickwire_transport::Endpoint;
use tickwire_wire::{Node, Path, Time, Transmit};

use crate::SocketStats;
use crate::address::Route;
use crate::socket::{self, BATCH, Datagram};

/// The most batches read in one go, so that a flood cannot keep the host from sending.
const MAX_READS: usize = 512;
/// Stands for "no deadline", which an `Instant` cannot say.
pub(crate) const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

/// A modelled network between the endpoint and the socket.
pub(crate) struct Shaper {
    pub(crate) outgoing: Pipe<Path>,
    pub(crate) incoming: Pipe<Path>,
}

/// Moves datagrams and time between a socket and an endpoint. Both drivers work through it.
pub(crate) struct Pump {
    pub(crate) endpoint: Endpoint,
    pub(crate) stats: SocketStats,
    socket: Arc<UdpSocket>,
    shaper: Option<Shaper>,
    batch: Box<[Datagram]>,
    origin: Instant,
    /// When the socket was last found empty.
    drained_at: Time,
}

impl Pump {
    pub(crate) fn new(endpoint: Endpoint, socket: Arc<UdpSocket>, shaper: Option<Shaper>) -> Self {
        let (stats, batch) = (SocketStats::default(), Datagram::batch());
        Self { endpoint, stats, socket, shaper, batch, origin: Instant::now(), drained_at: Time::ZERO }
    }

    fn now(&self) -> Time {
        Time::ZERO + self.origin.elapsed()
    }

    pub(crate) fn receive(&mut self) {
        for _ in 0..MAX_READS {
            let received = socket::receive(&self.socket, &mut self.batch);
            let now = self.now();
            let count = received.unwrap_or_else(|error| {
                self.stats.receive_errors += u64::from(error.kind() != io::ErrorKind::WouldBlock);
                0
            });
            for Datagram { route, waited, len, buffer } in &mut self.batch[..count] {
                let (arrival, bytes) = (arrival(now, *waited, self.drained_at), &mut buffer[..*len]);
                match &mut self.shaper {
                    Some(shaper) => shaper.incoming.send(arrival, route.path(), bytes),
                    None => self.endpoint.handle_datagram(arrival, route.path(), bytes),
                }
            }
            if count < BATCH {
                self.drained_at = now;
                break;
            }
        }
        let now = self.now();
        while let Some(arrival) = self.shaper.as_mut().and_then(|shaper| shaper.incoming.poll(now)) {
            self.endpoint.handle_datagram(arrival.at, arrival.tag, &mut arrival.bytes);
        }
    }

    pub(crate) fn transmit(&mut self) {
        self.transmit_ahead(Duration::ZERO);
    }

    /// Sends also what the modelled network still holds, since nobody will be here to do it later.
    pub(crate) fn transmit_last(&mut self) {
        self.transmit_ahead(Duration::MAX);
    }

    fn transmit_ahead(&mut self, ahead: Duration) {
        loop {
            let now = self.now();
            let count = (0..BATCH).take_while(|&place| self.fill(place, now, now + ahead)).count();
            let mut unsent = &self.batch[..count];
            while !unsent.is_empty() {
                // A datagram that cannot be sent is skipped, so that it costs the others nothing.
                let sent = socket::send(&self.socket, unsent);
                self.stats.send_errors += u64::from(sent.is_err());
                unsent = &unsent[sent.unwrap_or(1)..];
            }
            if count < BATCH {
                return;
            }
        }
    }

    /// Puts the next datagram that is due into the batch, if there is one.
    fn fill(&mut self, place: usize, now: Time, horizon: Time) -> bool {
        let Datagram { route, len, buffer, .. } = &mut self.batch[place];
        let next = match &mut self.shaper {
            None => self.endpoint.poll_transmit(now, buffer),
            Some(shaper) => {
                while let Some(sent) = self.endpoint.poll_transmit(now, buffer) {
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
        let deadline = shaped.fold(self.endpoint.poll_deadline(), Time::min);
        self.origin + (deadline.min(self.now() + LONGEST_SLEEP) - Time::ZERO)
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
}
