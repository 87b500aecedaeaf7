//! Arena rooms of ten on one thread and one socket. The clients are on another thread, each behind a 4G link.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use arena::{Arena, Bot, HEROES, Pad};
use cpu_time::ThreadTime;
use tickwire::authority::{Client, ClientOptions, Server, ServerOptions};
use tickwire::net::{Driver, Host, Options, generate_key};
use tickwire::sync::{CHANNELS, Seat};
use tickwire::transport::{Event, PeerId, Trust};
use tickwire::wire::Time;

use crate::bare_loop;
use crate::hall::{Mind, config};
use crate::pads::{play, record};

/// So many clients share a socket, or their thread could not keep up.
const EACH: usize = 20;
const TICK: Duration = Duration::from_nanos(1_000_000_000 / bare_loop::TICK_RATE as u64);
/// The rooms' ticks are spread over so many turns of the loop. It reads the socket once in each.
const TURNS: u32 = 8;
const WARM_UP: Duration = Duration::from_secs(4);

#[derive(clap::Args)]
pub struct Rooms {
    /// A multiple of 20. The first 20 really play, and the rest ack and send recorded inputs
    #[arg(long, default_value_t = 2000)]
    players: usize,
    #[arg(long, default_value_t = 10)]
    seconds: u32,
    #[arg(long, default_value_t = 3)]
    rounds: usize,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    ticks: u64,
    starved: u64,
    bytes: u64,
}

fn options(players: usize) -> Options {
    let mut options = Options::default();
    (options.driver, options.transport) = (Driver::Polled, config(players));
    options
}

impl Rooms {
    pub fn run(self) -> anyhow::Result<()> {
        ensure!(
            self.players > 0 && self.players.is_multiple_of(EACH),
            "--players must be a multiple of {EACH}"
        );
        println!(
            "| us a player and tick | bare loop | ratio | share of a core | ticks a second | inputs missed |\n|--:|--:|--:|--:|--:|--:|"
        );
        let pads = record();
        for _ in 0..self.rounds {
            let key = generate_key();
            let (trust, host) =
                (Trust::pin(key.public_key()), Host::server("127.0.0.1:0", key, options(self.players))?);
            let (address, is_over) = (host.local_addr(), AtomicBool::new(false));
            let (cpu, Tally { ticks, starved, bytes }) = thread::scope(|scope| {
                let clients = scope.spawn(|| self.attend(address, &trust, &pads, &is_over));
                let served = self.serve(host, || clients.is_finished());
                is_over.store(true, Ordering::Relaxed);
                clients.join().expect("the clients do not panic").and(served)
            })?;
            let (micros, seconds) = (cpu.as_secs_f64() * 1e6 / ticks as f64, f64::from(self.seconds));
            let bare =
                bare_loop::micros(self.players, EACH, self.seconds, [(bytes / ticks) as usize + 24, 56])?;
            let (share, rate) = (cpu.as_secs_f64() / seconds, ticks as f64 / seconds / self.players as f64);
            let missed = starved as f64 * 100.0 / ticks as f64;
            println!(
                "| {micros:.1} | {bare:.1} | {:.2} | {share:.2} | {rate:.1} | {missed:.2}% |",
                micros / bare
            );
        }
        Ok(())
    }

    fn serve(&self, mut host: Host, has_failed: impl Fn() -> bool) -> anyhow::Result<(Duration, Tally)> {
        let room = |seed| Server::<Arena, PeerId>::new(arena::header(seed as u64), ServerOptions::default());
        let mut rooms = (0..self.players / HEROES).map(room).collect::<Result<Vec<_>, _>>()?;
        // A peer's index is the order in which it came.
        let (mut peers, origin) = (Vec::new(), Instant::now());
        let now = || Time::ZERO + origin.elapsed();
        let tally = |rooms: &[Server<Arena, PeerId>], peers: &[PeerId]| {
            let all = peers.iter().filter_map(|peer| rooms[peer.index() / HEROES].stats(*peer));
            all.fold(Tally::default(), |sum, it| Tally {
                ticks: sum.ticks + it.ticks,
                starved: sum.starved + it.starved_inputs,
                bytes: sum.bytes + it.payload_bytes,
            })
        };
        let (mut opened, mut counted, mut turn) = (None, None, 0);
        while !has_failed() {
            let arrival = now();
            while let Some(event) = host.poll_event() {
                let (peer, room) = (event.peer(), event.peer().index() / HEROES);
                match event {
                    Event::Connected { .. } => peers.push(peer),
                    Event::Message { data, .. } => rooms[room].handle_message(arrival, peer, &data),
                    Event::Closed { reason, .. } => bail!("a client was lost: {reason}"),
                    _ => {}
                }
            }
            if opened.is_none() && peers.len() == self.players {
                peers.iter().try_for_each(|it| {
                    rooms[it.index() / HEROES].admit_player(*it, Seat((it.index() % HEROES) as u16))
                })?;
                opened = Some(Instant::now());
            }
            let Some(opened) = opened else {
                thread::sleep(TICK / TURNS);
                continue;
            };
            // Each room starts in its own turn, and keeps that phase.
            let (started, due) = (rooms.len() * (turn + 1).min(TURNS) as usize / TURNS as usize, now());
            for some in rooms[..started]
                .chunks_mut(3)
                .filter(|some| some.iter().any(|room| room.poll_deadline() <= due))
            {
                host.with_endpoint(|endpoint| {
                    for room in some {
                        room.update(|| due, |peer| endpoint.budget(peer, CHANNELS[0], TICK).bytes)?;
                        while let Some(message) = room.poll_message() {
                            endpoint.send(message.to, message.channel, message.bytes)?;
                        }
                    }
                    anyhow::Ok(())
                })?;
                host.flush();
            }
            turn += 1;
            if opened.elapsed() >= WARM_UP {
                let (cpu, before) = counted.get_or_insert_with(|| (ThreadTime::now(), tally(&rooms, &peers)));
                if opened.elapsed() >= WARM_UP + Duration::from_secs(self.seconds.into()) {
                    let (cpu, Tally { ticks, starved, bytes }) = (cpu.elapsed(), tally(&rooms, &peers));
                    return Ok((
                        cpu,
                        Tally {
                            ticks: ticks - before.ticks,
                            starved: starved - before.starved,
                            bytes: bytes - before.bytes,
                        },
                    ));
                }
            }
            let next = rooms[..started].iter().map(Server::poll_deadline).min().filter(|_| turn >= TURNS);
            thread::sleep(next.unwrap_or(due + TICK / TURNS) - now());
        }
        bail!("the clients have stopped")
    }

    fn attend(
        &self,
        address: SocketAddr,
        trust: &Trust,
        pads: &[Vec<Pad>],
        is_over: &AtomicBool,
    ) -> anyhow::Result<()> {
        let (mut hosts, origin) = (Vec::new(), Instant::now());
        for number in 0..self.players / EACH {
            let mut options = options(0);
            (options.link, options.link_seed) = (Some("4g".parse()?), number as u64);
            let (mut host, first) = Host::client(address, trust.clone(), options)?;
            let peers = (1..EACH)
                .map(|_| host.connect(address, trust.clone()))
                .chain([Ok(first)])
                .collect::<Result<Vec<_>, _>>()?;
            let mind = |peer| match number {
                0 => Mind::<Arena>::Real(Client::new(peer, arena::build(), ClientOptions::default()).into()),
                _ => Mind::Robot(Box::default()),
            };
            let minds = peers.into_iter().map(|peer| (peer, (mind(peer), Bot::new(peer.index() as u64))));
            hosts.push((host, BTreeMap::from_iter(minds), 0));
        }
        let (count, start) = (hosts.len() as u32, origin.elapsed());
        while !is_over.load(Ordering::Relaxed) {
            for (number, (host, minds, ticks)) in (0..).zip(&mut hosts) {
                let now = Time::ZERO + origin.elapsed();
                let is_due = now >= Time::ZERO + start + TICK * *ticks + TICK * number / count;
                if !is_due && host.next_wake() + TICK / TURNS > Instant::now() {
                    continue;
                }
                while let Some(event) = host.poll_event() {
                    if let Event::Message { peer, data, .. } = event {
                        minds.get_mut(&peer).expect("it was dialled").0.receive(now, &data)?;
                    }
                }
                *ticks += u32::from(is_due);
                for (&peer, (mind, bot)) in minds.iter_mut().filter(|_| is_due) {
                    let pads = &pads[peer.index() % HEROES];
                    let pad = pads[(*ticks + 97 * number) as usize % pads.len()];
                    let played = host.with_endpoint(|it| {
                        mind.frame(now, (it, peer), |client| client.map_or(pad, |it| play(it, bot)))
                    });
                    ensure!(
                        played.is_ok() || is_over.load(Ordering::Relaxed),
                        "a client cannot send: {played:?}"
                    );
                }
                host.flush();
            }
            thread::sleep(Duration::from_micros(250));
        }
        Ok(())
    }
}
