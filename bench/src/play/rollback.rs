//! Two peers with rollback, ours and GGRS's. GGRS reads the real clock, so every match runs in real time, all at once.

use std::time::{Duration, Instant};

use duel::Pad;
use tickwire::link::{LinkSpec, Pipe};
use tickwire::wire::Time;

use super::{Script, Scripts, ggrs_peer, our_peer};

pub(super) const INPUT_DELAY: u8 = 2;
/// GGRS's default.
pub(super) const WINDOW: u8 = 8;
const NAMES: [&str; 3] = ["GGRS", "tickwire", "tickwire, checksums"];
const LINKS: [&str; 5] = ["fiber", "wifi", "4g", "burst", "awful"];
/// The frames after a peer's first tick that do not count.
const WARM_UP: usize = 120;

/// What a peer spent on one frame.
#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    /// With its transport and its serializer, and without encryption.
    pub(super) library: Duration,
    pub(super) transport: Duration,
    pub(super) encryption: Duration,
    /// UDP payload that it sent, less tags.
    pub(super) bytes: usize,
    /// Whether it stood still of its own accord, to keep pace with the other.
    pub(super) is_yielding: bool,
}

pub(super) trait Peer {
    /// The tick that it runs next.
    fn tick(&self) -> usize;
    /// Takes the datagrams that have come, each with when, and leaves those to send.
    fn frame(
        &mut self,
        now: Time,
        pad: Pad,
        inbox: &mut [(Time, Vec<u8>)],
        outbox: &mut Vec<Vec<u8>>,
    ) -> Cost;
}

#[derive(clap::Args)]
pub struct Rollback {
    #[command(flatten)]
    scripts: Scripts,
    #[arg(long, default_value_t = 150)]
    seconds: u64,
}

struct Match<'a> {
    peers: [Box<dyn Peer>; 2],
    pipes: [Pipe<()>; 2],
    script: &'a Script,
    played: [usize; 2],
    /// Each frame that counts, and whether it ran a new tick.
    frames: Vec<(Cost, bool)>,
}

impl Match<'_> {
    fn frame(&mut self, side: usize, now: Time) {
        let (mut inbox, mut outbox) = (Vec::new(), Vec::with_capacity(8));
        while let Some(arrival) = self.pipes[1 - side].poll(now) {
            inbox.push((arrival.at, arrival.bytes.to_vec()));
        }
        let peer = &mut self.peers[side];
        let before = peer.tick();
        let cost = peer.frame(now, self.script[before % self.script.len()][side], &mut inbox, &mut outbox);
        outbox.iter().for_each(|datagram| self.pipes[side].send(now, (), datagram));
        self.played[side] += usize::from(before > 0);
        if self.played[side] > WARM_UP {
            self.frames.push((cost, peer.tick() > before));
        }
    }
}

impl Rollback {
    pub fn run(self) -> anyhow::Result<()> {
        let (scripts, mut matches) = (self.scripts.read()?, Vec::new());
        for link in LINKS {
            let link: LinkSpec = link.parse()?;
            for (seed, script) in (1..).zip(&scripts) {
                for peers in [ggrs_peer::pair()?, our_peer::pair(u16::MAX)?, our_peer::pair(1)?] {
                    let pipes = [Pipe::new(link.up.clone(), seed), Pipe::new(link.down.clone(), !seed)];
                    matches.push(Match { peers, pipes, script, played: [0; 2], frames: Vec::new() });
                }
            }
        }
        // The two sides take turns, and each turn begins with another match, so that none always finds cold caches.
        let (start, mut order) = (Instant::now(), Vec::from_iter(0..matches.len()));
        let mut random = fastrand::Rng::with_seed(1);
        for turn in 0..self.seconds * 120 {
            let now = Duration::from_micros(turn * 1_000_000 / 120);
            std::thread::sleep(now.saturating_sub(start.elapsed()));
            random.shuffle(&mut order);
            order.iter().for_each(|place| matches[*place].frame(turn as usize % 2, Time::ZERO + now));
        }

        println!(
            "| link | library | CPU, µs a frame | of which transport | encryption, left out | stalled frames | yielded frames | payload, bytes a frame |"
        );
        println!("|---|---|--:|--:|--:|--:|--:|--:|");
        for (link, matches) in LINKS.iter().zip(matches.chunks(NAMES.len() * scripts.len())) {
            for (place, name) in NAMES.into_iter().enumerate() {
                let mut frames = Vec::from_iter(
                    matches.iter().skip(place).step_by(NAMES.len()).flat_map(|it| it.frames.iter().copied()),
                );
                let share = |count: usize| 100.0 * count as f64 / frames.len() as f64;
                let stalled = share(frames.iter().filter(|(cost, ran)| !ran && !cost.is_yielding).count());
                let yielded = share(frames.iter().filter(|(cost, _)| cost.is_yielding).count());
                let bytes =
                    frames.iter().map(|(cost, _)| cost.bytes).sum::<usize>() as f64 / frames.len() as f64;
                // The slowest hundredth is where the system took the core away.
                frames.sort_by_key(|(cost, _)| cost.library + cost.encryption);
                frames.truncate(frames.len() * 99 / 100);
                let micros = |part: fn(&Cost) -> Duration| {
                    frames.iter().map(|(cost, _)| part(cost)).sum::<Duration>().as_secs_f64() * 1e6
                        / frames.len() as f64
                };
                println!(
                    "| {link} | {name} | {:.2} | {:.2} | {:.2} | {stalled:.2}% | {yielded:.2}% | {bytes:.1} |",
                    micros(|cost| cost.library),
                    micros(|cost| cost.transport),
                    micros(|cost| cost.encryption),
                );
            }
        }
        Ok(())
    }
}
