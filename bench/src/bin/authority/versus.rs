//! The same moving world on tickwire and on bevy_replicon, over 4G. Every client sees all of it. Neither has a transport, so
//! bytes are payload and CPU is replication alone.

use std::time::Duration;

use anyhow::ensure;
use cpu_time::ThreadTime;
use tickwire::authority::{Client, ClientOptions, Server, ServerOptions};
use tickwire::link::{LinkSpec, Pipe};
use tickwire::sync::Seat;
use tickwire::wire::{EntityId, Time};

use crate::plains::{self, Mover, Plains};
use crate::replicon::Replicon;

const WARM_UP: usize = 60;
const TICKS: usize = 300;
const ROUNDS: usize = 3;

/// Each message starts with a byte for the peer's own use, which is not counted.
pub trait Peer {
    /// Takes the world, and gives `send` each message with its client and whether it is reliable.
    fn tick(&mut self, world: &[Mover], send: &mut dyn FnMut(usize, bool, &[u8]));

    fn receive_up(&mut self, client: usize, bytes: &[u8]);

    fn client_frame(&mut self, client: usize, arrived: &[Vec<u8>], send: &mut dyn FnMut(bool, &[u8]));

    fn seen(&mut self, client: usize, entity: usize) -> Option<Mover>;
}

/// Its clients are players, so it also does what the other does not: take inputs, and steer clocks.
struct Tickwire {
    server: Server<Copied, usize>,
    clients: Vec<Client<Copied, ()>>,
    now: Time,
    framed: Vec<u8>,
}

/// A world that is set from outside.
struct Copied(Vec<Mover>);

impl tickwire::sync::Simulation for Copied {
    type Input = u8;
    type Command = ();
    type Effect = ();

    fn start(_: &tickwire::sync::Header) -> Result<Self, tickwire::wire::DecodeError> {
        Ok(Self(Vec::new()))
    }

    fn step(&mut self, _: tickwire::wire::Tick, _: &tickwire::sync::Inputs<u8>, _: &mut Vec<()>) {}
}

impl tickwire::authority::Replicated for Copied {
    type Entity = Mover;

    fn publish(&self, entities: &mut tickwire::authority::Entities<Mover>) {
        (0..).zip(&self.0).for_each(|(id, mover)| entities.add(EntityId(id), mover, Default::default()));
    }

    /// What a client holds is read from its replica.
    fn adopt(&mut self, _: EntityId, _: Option<&Mover>) {}

    fn buttons(_: &u8) -> u64 {
        0
    }
}

impl Tickwire {
    fn new(clients: usize) -> anyhow::Result<Self> {
        let mut server = Server::new(plains::header(clients, 0, 0), ServerOptions::default())?;
        (0..clients).try_for_each(|client| server.admit_player(client, Seat(client as u16)))?;
        let clients = (0..clients)
            .map(|_| Client::new((), server.header().build.clone(), ClientOptions::default()))
            .collect();
        Ok(Self { server, clients, now: Time::ZERO, framed: Vec::new() })
    }
}

impl Peer for Tickwire {
    fn tick(&mut self, world: &[Mover], send: &mut dyn FnMut(usize, bool, &[u8])) {
        world.clone_into(&mut self.server.world_mut().0);
        self.now = self.server.poll_deadline();
        self.server.update(|| self.now, |_| usize::MAX).expect("every mover is in range");
        while let Some(message) = self.server.poll_message() {
            self.framed.clear();
            self.framed.push(0);
            self.framed.extend_from_slice(message.bytes);
            send(message.to, message.channel.is_guaranteed(), &self.framed);
        }
    }

    fn receive_up(&mut self, client: usize, bytes: &[u8]) {
        self.server.handle_message(self.server.poll_deadline(), client, &bytes[1..]);
    }

    fn client_frame(&mut self, client: usize, arrived: &[Vec<u8>], send: &mut dyn FnMut(bool, &[u8])) {
        let client = &mut self.clients[client];
        arrived.iter().for_each(|bytes| client.handle_message(self.now, &bytes[1..]));
        client.update(self.now);
        while let Some(message) = client.poll_message() {
            send(message.channel.is_guaranteed(), &[&[0], message.bytes].concat());
        }
    }

    fn seen(&mut self, client: usize, entity: usize) -> Option<Mover> {
        self.clients[client].replica()?.get(EntityId(entity as u32))?.state().ok()
    }
}

/// The world after each tick.
fn record(movers: usize) -> anyhow::Result<Vec<Vec<Mover>>> {
    let mut server =
        Server::<Plains, ()>::new(plains::header(1, movers as u32 - 1, 4000), ServerOptions::default())?;
    let tick = |_| {
        let now = server.poll_deadline();
        server.update(|| now, |()| 0)?;
        Ok(server.world().movers.iter().flatten().map(|(mover, _)| *mover).collect())
    };
    (0..WARM_UP + TICKS).map(tick).collect()
}

/// Bytes down and up for a client and a tick, and the server's microseconds a tick.
fn play(peer: &mut dyn Peer, clients: usize, worlds: &[Vec<Mover>]) -> anyhow::Result<[f64; 3]> {
    let ways = ["4g".parse::<LinkSpec>()?.up, "4g,loss=0%".parse::<LinkSpec>()?.up];
    // For each client and direction, a link that loses and one that does not.
    let pipes =
        |seed: usize| [0, 1].map(|up| ways.clone().map(|way| Pipe::<()>::new(way, 2 * seed as u64 + up)));
    let (mut pipes, mut bytes, mut cpu) = (Vec::from_iter((0..clients).map(pipes)), [0; 2], Duration::ZERO);
    let arrived = |pipes: &mut [Pipe<()>; 2], now| {
        Vec::from_iter(
            pipes
                .iter_mut()
                .rev()
                .flat_map(|pipe| std::iter::from_fn(move || Some(pipe.poll(now)?.bytes.to_vec()))),
        )
    };
    let last = worlds.last().expect("there are ticks");
    // It ends with two still seconds, after which every client must be exact.
    for (tick, world) in worlds.iter().chain([last; 60]).enumerate() {
        let (now, counts) =
            (Time::from_micros(tick as u64 * 100_000 / 3), (WARM_UP..worlds.len()).contains(&tick));
        let answers = Vec::from_iter(pipes.iter_mut().map(|pipes| arrived(&mut pipes[1], now)));
        let (mut sent, mut ends) = (Vec::with_capacity(1 << 20), Vec::with_capacity(1024));
        let start = ThreadTime::now();
        answers
            .iter()
            .enumerate()
            .for_each(|(client, all)| all.iter().for_each(|bytes| peer.receive_up(client, bytes)));
        peer.tick(world, &mut |client, is_reliable, message| {
            ends.push((client, is_reliable, sent.len()..sent.len() + message.len()));
            sent.extend_from_slice(message);
        });
        cpu += start.elapsed() * u32::from(counts);
        for (client, is_reliable, range) in ends {
            bytes[0] += (range.len() - 1) * usize::from(counts);
            pipes[client][0][usize::from(is_reliable)].send(now, (), &sent[range]);
        }
        for (client, [down, up]) in pipes.iter_mut().enumerate() {
            peer.client_frame(client, &arrived(down, now), &mut |is_reliable, message| {
                bytes[1] += (message.len() - 1) * usize::from(counts);
                up[usize::from(is_reliable)].send(now, (), message);
            });
        }
    }
    let mut all =
        (0..clients).flat_map(|client| last.iter().enumerate().map(move |(id, mover)| (client, id, *mover)));
    ensure!(
        all.all(|(client, id, mover)| peer.seen(client, id) == Some(mover)),
        "a client ended with another world"
    );
    let [down, up] = bytes.map(|bytes| bytes as f64 / (clients * TICKS) as f64);
    Ok([down, up, cpu.as_secs_f64() * 1e6 / TICKS as f64])
}

pub fn run() -> anyhow::Result<()> {
    println!("| clients, movers | | bytes down | bytes up | server us a tick |\n|---|---|--:|--:|--:|");
    for (clients, movers) in [(10, 30), (20, 100), (50, 500)] {
        let (worlds, mut rounds) = (record(movers)?, [Vec::new(), Vec::new()]);
        for _ in 0..ROUNDS {
            rounds[0].push(play(&mut Tickwire::new(clients)?, clients, &worlds)?);
            rounds[1].push(play(&mut Replicon::new(clients, &worlds[0]), clients, &worlds)?);
        }
        let [ours, theirs] =
            rounds.map(|mut runs| *runs.select_nth_unstable_by(ROUNDS / 2, |a, b| a[2].total_cmp(&b[2])).1);
        for (name, [down, up, micros]) in [("tickwire", ours), ("bevy_replicon", theirs)] {
            println!("| {clients}, {movers} | {name} | {down:.1} | {up:.1} | {micros:.0} |");
        }
        println!("| | ratio | {:.2} | | {:.2} |", ours[0] / theirs[0], ours[2] / theirs[2]);
    }
    Ok(())
}
