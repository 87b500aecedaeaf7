//! One server and its clients over the real transport, on virtual 4G links. Only the server's work is timed, from
//! datagrams in to datagrams out.

use std::ops::Range;
use std::time::Duration;

use anyhow::ensure;
use cpu_time::ThreadTime;
use tickwire::authority::{Client, ClientOptions, LightClient, Replicated, Server};
use tickwire::link::{LinkSpec, Pipe};
use tickwire::sync::{CHANNELS, Seat};
use tickwire::transport::{Config, Endpoint, Event, PeerId, Repair, SecretKey, Trust};
use tickwire::wire::{Node, Path, Time};

pub enum Mind<G: Replicated> {
    Real(Box<Client<G, PeerId>>),
    Robot(Box<LightClient>),
}

pub struct Guest<G: Replicated> {
    pub mind: Mind<G>,
    server: PeerId,
    endpoint: Endpoint,
    pipes: [Pipe<()>; 2],
}

/// Each with its guest, its time, and where its bytes are.
type Datagrams = Vec<(usize, Time, Range<usize>)>;

/// The server's side.
pub struct House<G: Replicated> {
    pub server: Server<G, PeerId>,
    /// The most bytes of one snapshot.
    pub budget: usize,
    /// What it calls each guest that has connected.
    pub peers: Vec<Option<PeerId>>,
    endpoint: Endpoint,
    ticks: u64,
    is_open: bool,
}

pub struct Hall<G: Replicated> {
    pub house: House<G>,
    pub guests: Vec<Guest<G>>,
    /// If they are kept: what came to the server in each tick, and whether it was open then.
    pub arrivals: Option<Vec<(bool, Vec<u8>, Datagrams)>>,
}

const KEY: SecretKey = SecretKey::from_bytes([7; 32]);

impl<G: Replicated> House<G> {
    pub fn new(server: Server<G, PeerId>) -> anyhow::Result<Self> {
        let count = server.header().seats.len();
        let endpoint = Endpoint::server(config(count), KEY, [1; 32])?;
        Ok(Self { server, budget: usize::MAX, peers: vec![None; count], endpoint, ticks: 0, is_open: false })
    }

    fn now(&self) -> Time {
        Time::ZERO + self.server.header().rate.duration_of(self.ticks)
    }

    pub fn open(&mut self) -> anyhow::Result<()> {
        if !std::mem::replace(&mut self.is_open, true) {
            (0..)
                .zip(self.peers.iter().flatten())
                .try_for_each(|(seat, peer)| self.server.admit_player(*peer, Seat(seat)))?;
        }
        Ok(())
    }

    /// Takes the datagrams that have come, leaves those to send in their place, and gives the CPU that it took.
    pub fn tick(&mut self, bytes: &mut Vec<u8>, datagrams: &mut Datagrams) -> anyhow::Result<Duration> {
        let (now, mut buffer, start) = (self.now(), [0; _], ThreadTime::now());
        for (number, at, range) in datagrams.drain(..) {
            self.endpoint.handle_datagram(at, path(number), &mut bytes[range]);
            while let Some(event) = self.endpoint.poll_event() {
                match event {
                    Event::Connected { peer, .. } => self.peers[number] = Some(peer),
                    Event::Message { peer, data, .. } => self.server.handle_message(at, peer, &data),
                    Event::Closed { reason, .. } => anyhow::bail!("a client was lost: {reason}"),
                    _ => {}
                }
            }
        }
        if self.is_open {
            let interval = self.server.send_interval();
            let budget = |peer| self.endpoint.budget(peer, CHANNELS[0], interval).bytes.min(self.budget);
            // A microsecond late, since a tick's time is rounded up.
            let late = now.plus_micros(u64::from(self.server.tick().0 > 0));
            self.server.update(|| late, budget)?;
        }
        while let Some(message) = self.server.poll_message() {
            self.endpoint.send(message.to, message.channel, message.bytes)?;
        }
        bytes.clear();
        while let Some(sent) = self.endpoint.poll_transmit(now, &mut buffer) {
            datagrams.push((sent.path.origin as usize, now, bytes.len()..bytes.len() + sent.len));
            bytes.extend_from_slice(&buffer[..sent.len]);
        }
        self.ticks += 1;
        ensure!(self.server.poll_event().is_none(), "a client was refused");
        Ok(start.elapsed())
    }
}

fn path(guest: usize) -> Path {
    let mut path = Path::new([0; Path::ID_LEN]);
    path.id[..8].copy_from_slice(&guest.to_le_bytes());
    path.origin = guest as u32;
    path
}

pub fn config(players: usize) -> Config {
    let mut config = Config::default();
    config.channel(CHANNELS[0]).repair = Repair::Off;
    // They all come at once, before there is any play to protect.
    config.handshakes_per_second += players;
    config
}

impl<G: Replicated> Hall<G> {
    /// Every seat is filled, the first `real` by real clients.
    pub fn new(server: Server<G, PeerId>, real: usize, records: bool) -> anyhow::Result<Self> {
        let (count, link) = (server.header().seats.len(), "4g".parse::<LinkSpec>()?);
        let guest = |number: usize| {
            let mut endpoint =
                Endpoint::client(config(0), *path(number).id.first_chunk().expect("it is longer"))?;
            let peer = endpoint.connect_by(path(number), Trust::pin(KEY.public_key()))?;
            let mind = match number < real {
                true => Mind::Real(
                    Client::new(peer, server.header().build.clone(), ClientOptions::default()).into(),
                ),
                false => Mind::Robot(Box::default()),
            };
            let pipes =
                [Pipe::new(link.up.clone(), number as u64), Pipe::new(link.down.clone(), !number as u64)];
            anyhow::Ok(Guest { mind, server: peer, endpoint, pipes })
        };
        let guests = (0..count).map(guest).collect::<Result<_, _>>()?;
        let mut hall = Self { house: House::new(server)?, guests, arrivals: records.then(Vec::new) };
        while hall.house.peers.contains(&None) {
            hall.tick(|_, _| Default::default())?;
        }
        hall.house.open()?;
        Ok(hall)
    }

    /// One tick of the server, and one frame of each client. Gives the server's CPU.
    pub fn tick(
        &mut self,
        mut play: impl FnMut(Seat, Option<&mut Client<G, PeerId>>) -> G::Input,
    ) -> anyhow::Result<Duration> {
        let (now, mut buffer) = (self.house.now(), [0; _]);
        let (mut bytes, mut datagrams) = (Vec::new(), Vec::new());
        for (number, guest) in self.guests.iter_mut().enumerate() {
            while let Some(arrival) = guest.pipes[0].poll(now) {
                datagrams.push((number, arrival.at, bytes.len()..bytes.len() + arrival.bytes.len()));
                bytes.extend_from_slice(&arrival.bytes);
            }
        }

        self.arrivals
            .iter_mut()
            .for_each(|all| all.push((self.house.is_open, bytes.clone(), datagrams.clone())));
        let cpu = self.house.tick(&mut bytes, &mut datagrams)?;
        datagrams
            .into_iter()
            .for_each(|(number, _, range)| self.guests[number].pipes[1].send(now, (), &bytes[range]));
        // They dial four a tick, since a server puts off a burst of handshakes.
        for (number, guest) in self.guests.iter_mut().enumerate().take(4 * self.house.ticks as usize) {
            while let Some(arrival) = guest.pipes[1].poll(now) {
                guest.endpoint.handle_datagram(arrival.at, path(number), &mut arrival.bytes);
            }
            while let Some(event) = guest.endpoint.poll_event() {
                match event {
                    Event::Message { data, .. } => guest.mind.receive(now, &data)?,
                    Event::Closed { reason, .. } => anyhow::bail!("a client gave up: {reason}"),
                    _ => {}
                }
            }
            guest.mind.frame(now, (&mut guest.endpoint, guest.server), |client| {
                play(Seat(number as u16), client)
            })?;
            while let Some(sent) = guest.endpoint.poll_transmit(now, &mut buffer) {
                guest.pipes[0].send(now, (), &buffer[..sent.len]);
            }
        }
        Ok(cpu)
    }
}

impl<G: Replicated> Mind<G> {
    pub fn receive(&mut self, now: Time, message: &[u8]) -> anyhow::Result<()> {
        match self {
            Self::Real(client) => client.handle_message(now, message),
            Self::Robot(robot) => robot.handle_message(now, message)?,
        }
        Ok(())
    }

    pub fn frame(
        &mut self,
        now: Time,
        (endpoint, server): (&mut Endpoint, PeerId),
        play: impl FnOnce(Option<&mut Client<G, PeerId>>) -> G::Input,
    ) -> anyhow::Result<()> {
        match self {
            Self::Real(client) => {
                let input = play(Some(client));
                client.set_input(&input)?;
                client.update(now);
                while let Some(message) = client.poll_message() {
                    endpoint.send(server, message.channel, message.bytes)?;
                }
            }
            Self::Robot(robot) => {
                robot.set_input(&play(None))?;
                if let Some(message) = robot.update(now) {
                    endpoint.send(server, CHANNELS[0], message)?;
                }
            }
        }
        Ok(())
    }
}
