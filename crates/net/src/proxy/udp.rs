//! Datagrams, on one thread. Each client has a socket toward the server, as behind a NAT.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use tickwire_wire::Time;

use super::{Run, Shared, Side, State, Way};
use crate::address::local_for;
use crate::socket::{self, BATCH};
use crate::waiter::{Waiter, Watched};

const MAX_CLIENTS: usize = 4096;
/// A client is forgotten after this long with no datagram either way.
const IDLE: Duration = Duration::from_secs(120);
/// A core that has gone to sleep can take milliseconds to wake, on a virtual machine above all. So the thread stays awake
/// this long after a datagram, and before one is due.
const VIGIL: Duration = Duration::from_micros(200);
const SOCKET_BUFFER: usize = 4 << 20;
/// The poller's key for the socket that clients dial. Each client's is its number.
const FRONT: usize = 0;

struct Client {
    address: SocketAddr,
    socket: Watched<UdpSocket>,
    ways: [Way; 2],
    idle_at: Time,
    /// Its time among the alarms.
    alarm: Time,
}

struct Relay {
    front: Watched<UdpSocket>,
    numbers: BTreeMap<SocketAddr, usize>,
    clients: BTreeMap<usize, Client>,
    alarms: BTreeSet<(Time, usize)>,
    buffer: Vec<u8>,
}

pub(super) fn bind(address: SocketAddr, waiter: &Waiter) -> io::Result<(SocketAddr, Run)> {
    let front = waiter.watch(socket::bind_plain(address, SOCKET_BUFFER)?, FRONT)?;
    // Linux stops a process for milliseconds each time that its table of descriptors doubles, so that is done before the clients come.
    #[cfg(target_os = "linux")]
    [2 * MAX_CLIENTS as i32 - 1, 1023]
        .into_iter()
        .any(|number| rustix::io::fcntl_dupfd_cloexec(&*front, number).is_ok());
    let (local, (numbers, clients, alarms)) = (front.local_addr()?, Default::default());
    let relay = Relay { front, numbers, clients, alarms, buffer: vec![0; 1 << 16] };
    Ok((local, Box::new(|shared, waiter| relay.run(&shared, waiter))))
}

impl Relay {
    fn run(mut self, shared: &Shared, mut waiter: Waiter) {
        let (mut ready, mut awake_until) = (Vec::new(), Instant::now());
        loop {
            let alarm = self.alarms.first().map_or(shared.now() + IDLE, |(alarm, _)| *alarm);
            let (now, wake_at) = (Instant::now(), shared.origin + (alarm - Time::ZERO).saturating_sub(VIGIL));
            ready.extend(waiter.wait(if now < awake_until { now } else { wake_at }));
            if ready.is_empty() {
                std::thread::yield_now();
            } else {
                awake_until = Instant::now() + VIGIL;
            }
            let state = &mut *shared.lock();
            if state.is_stopping {
                return;
            }
            self.deliver(shared.now(), state);
            // A batch at most from each, so that a flood holds up neither the others nor what is due.
            for key in ready.drain(..) {
                _ = (0..BATCH).try_for_each(|_| self.read(key, shared, state, &waiter));
            }
        }
    }

    /// Gives `None` once the socket is empty.
    fn read(&mut self, key: usize, shared: &Shared, state: &mut State, waiter: &Waiter) -> Option<()> {
        let socket = if key == FRONT { &self.front } else { &self.clients.get(&key)?.socket };
        let (len, from) = socket
            .recv_from(&mut self.buffer)
            .inspect_err(|error| state.stats.errors += u64::from(error.kind() != io::ErrorKind::WouldBlock))
            .ok()?;
        let (now, side) = (shared.now(), if key == FRONT { Side::Up } else { Side::Down });
        let known = if key == FRONT { self.numbers.get(&from).copied() } else { Some(key) };
        let Some(number) = known.or_else(|| self.admit(from, shared, state, waiter)) else {
            state.stats.refused += 1;
            return Some(());
        };
        let client = self.clients.get_mut(&number).expect("it has a number");
        client.ways[side as usize].offer(now, &self.buffer[..len], state, false);
        client.idle_at = now + IDLE;
        client.set_alarm(number, &mut self.alarms);
        Some(())
    }

    fn admit(
        &mut self,
        address: SocketAddr,
        shared: &Shared,
        state: &mut State,
        waiter: &Waiter,
    ) -> Option<usize> {
        if self.clients.len() == MAX_CLIENTS {
            return None;
        }
        let number = state.stats.clients_ever as usize + 1;
        let socket = socket::bind_plain((local_for(shared.server), 0).into(), SOCKET_BUFFER).ok()?;
        let socket = socket.connect(shared.server).and_then(|()| waiter.watch(socket, number)).ok()?;
        let client =
            Client { address, socket, ways: shared.welcome(state), idle_at: Time::NEVER, alarm: Time::NEVER };
        self.numbers.insert(address, number);
        self.clients.insert(number, client);
        Some(number)
    }

    fn deliver(&mut self, now: Time, state: &mut State) {
        while let Some(&(_, number)) = self.alarms.first().filter(|(alarm, _)| *alarm <= now) {
            let client = self.clients.get_mut(&number).expect("it has an alarm");
            for Way { side, pipe, .. } in &mut client.ways {
                while let Some(arrival) = pipe.poll(now) {
                    let sent = match side {
                        Side::Up => client.socket.send(&arrival.bytes),
                        Side::Down => self.front.send_to(&arrival.bytes, client.address),
                    };
                    (state.stats.errors, client.idle_at) =
                        (state.stats.errors + u64::from(sent.is_err()), now + IDLE);
                }
            }
            client.set_alarm(number, &mut self.alarms);
            if client.alarm <= now {
                self.alarms.remove(&(client.alarm, number));
                self.numbers.remove(&client.address);
                self.clients.remove(&number);
                state.stats.clients -= 1;
            }
        }
    }
}

impl Client {
    /// For its next arrival, or with nothing under way for when it is forgotten.
    fn set_alarm(&mut self, number: usize, alarms: &mut BTreeSet<(Time, usize)>) {
        let arrival = self.ways[0].pipe.next_arrival().min(self.ways[1].pipe.next_arrival());
        let alarm = if arrival == Time::NEVER { self.idle_at } else { arrival };
        if alarm != self.alarm {
            alarms.remove(&(std::mem::replace(&mut self.alarm, alarm), number));
            alarms.insert((alarm, number));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    #[test]
    fn a_client_is_forgotten_once_it_is_idle_and_not_while_a_datagram_is_under_way() {
        let [client, server, front] = [(); 3].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
        let (link, stats) = ("delay=200s".parse().unwrap(), Default::default());
        let state = Mutex::new(State { link, version: 1, stats, is_stopping: false });
        let shared = Shared { state, server: server.local_addr().unwrap(), seed: 1, origin: Instant::now() };
        let (waiter, state) = (Waiter::new().unwrap(), &mut *shared.lock());
        client.send_to(b"a", front.local_addr().unwrap()).unwrap();
        let (front, (numbers, clients, alarms)) = (waiter.watch(front, FRONT).unwrap(), Default::default());
        let mut relay = Relay { front, numbers, clients, alarms, buffer: vec![0; 10] };
        relay.read(FRONT, &shared, state, &waiter).unwrap();
        let counts = [150, 250, 369, 371].map(|seconds| {
            relay.deliver(Time::ZERO + Duration::from_secs(seconds), state);
            state.stats.clients
        });
        assert_eq!((counts, server.recv(&mut [0; 10]).unwrap()), ([1, 1, 1, 0], 1));
        assert!(relay.numbers.is_empty() && relay.clients.is_empty() && relay.alarms.is_empty());
    }
}
