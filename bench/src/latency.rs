//! One-way delay and bytes of ordered messages, both ways at once, for every contender on every link.

use std::fmt::Write;
use std::path::PathBuf;

use tickwire::transport::Repair;
use tickwire::wire::Time;

use crate::arena::{Arena, parallel, quantile_ms, stamp, stamp_of};
use crate::chart::{self, Curve};
use crate::contenders::quinn::Tuning;
use crate::contenders::{Make, bare, enet, fec, kcp, quinn, renet, tickwire as ours};

const CONTENDERS: [(&str, Make); 12] = [
    ("the link alone", |_| bare::pair()),
    ("tickwire, off", |_| ours::pair(Repair::Off)),
    ("tickwire, lean", |_| ours::pair(Repair::Lean)),
    ("tickwire, fast", |_| ours::pair(Repair::Fast)),
    ("KCP", |_| kcp::pair(1)),
    ("KCP, FEC 10+3", |_| fec::pair(kcp::pair(2), 10, 3)),
    ("KCP, FEC 3+2", |_| fec::pair(kcp::pair(2), 3, 2)),
    ("KCP, FEC 2+2", |_| fec::pair(kcp::pair(2), 2, 2)),
    ("ENet", |_| enet::pair()),
    ("renet, 100 ms", |_| renet::pair(100)),
    ("renet, 30 ms", |_| renet::pair(30)),
    ("quinn", |len| quinn::pair(Tuning::Latency, len)),
];
const CHARTED: [usize; 7] = [0, 2, 3, 4, 8, 9, 11];
/// Name, bytes, and messages a second.
const WORKLOADS: [(&str, usize, u64); 3] = [("input", 32, 60), ("state", 200, 30), ("heavy", 1000, 30)];
const LINKS: [(&str, &str); 6] = [
    ("fiber", "fiber"),
    ("wifi", "wifi"),
    ("4g", "4g"),
    ("fades", "4g,burst=8ms"),
    ("burst", "burst"),
    ("awful", "awful"),
];
/// Title, whether the ends are polled once a frame, and whether jitter reorders.
const VARIANTS: [(&str, bool, bool); 3] = [
    ("Polled every millisecond", false, false),
    ("Polled at 60 Hz", true, false),
    ("Jitter that reorders", false, true),
];
/// A contender that is this far behind has collapsed, and is not waited for.
const COLLAPSE_US: u64 = 30_000_000;

#[derive(clap::Args)]
pub struct Latency {
    /// Messages in each run, half of them each way
    #[arg(long, default_value_t = 100_000)]
    messages: u64,
    #[arg(long, default_value_t = 3)]
    seeds: u64,
    /// Only the contenders whose names have this text
    #[arg(long, default_value = "")]
    only: String,
    /// Write latency.md and latency.svg into this folder, and print nothing
    #[arg(long, value_name = "FOLDER")]
    write: Option<PathBuf>,
}

struct Cell {
    make: Make,
    len: usize,
    hertz: u64,
    link: &'static str,
    framed: bool,
    reorders: bool,
}

struct Outcome {
    p99_ms: f64,
    bytes: f64,
    curve: Vec<(f64, f64)>,
}

impl Cell {
    /// Adds each message's delay, and returns the bytes on the wire, or `None` on a collapse.
    fn play(&self, messages: u64, seed: u64, delays_us: &mut Vec<u64>) -> Option<u64> {
        let mut link: tickwire::link::LinkSpec = self.link.parse().unwrap();
        for direction in [&mut link.up, &mut link.down].into_iter().filter(|_| self.reorders) {
            direction.shuffle = std::mem::take(&mut direction.jitter);
        }
        let mut arena = Arena::new((self.make)(self.len), &link, seed);
        let wire_bytes = |arena: &Arena| arena.pipes.iter().map(|pipe| pipe.stats().bytes).sum::<u64>();
        let (start, before, each_way) = (arena.now, wire_bytes(&arena), messages / 2);
        // One side's clock is 0.1% slow, so that every phase between the two occurs.
        let due = |side: usize, count: u64, hertz: u64| {
            start.plus_micros(count * (1_000_000 + 1000 * side as u64) / hertz)
        };
        let (mut message, mut sent, mut received, mut frames) = (vec![0; self.len], [0; 2], [0; 2], [0; 2]);
        let (mut newest, reliable) = ([Time::ZERO; 2], arena.ends[0].is_reliable());
        while received != [each_way; 2] && (reliable || arena.now < due(1, each_way + self.hertz, self.hertz))
        {
            arena.now = arena.now.plus_micros(1000);
            let now = arena.now;
            for side in 0..2 {
                if self.framed && now < due(side, frames[side], 60) {
                    continue;
                }
                frames[side] += 1;
                let on_message = &mut |message: &[u8]| {
                    let sent_at = stamp_of(message);
                    assert!(message.len() == self.len && (sent_at > newest[side] || !reliable));
                    (newest[side], received[side]) = (sent_at, received[side] + 1);
                    delays_us.push(now.micros_since(sent_at));
                };
                arena.poll(side, on_message, |end| {
                    // A message that has to wait for room counts from when it was due.
                    let mut next = due(side, sent[side], self.hertz);
                    while sent[side] < each_way && now >= next {
                        let step = Time::from_micros(
                            next.as_micros().max(start.as_micros() + 1).next_multiple_of(1000),
                        );
                        if !end.send(now, stamp(&mut message, step)) {
                            break;
                        }
                        sent[side] += 1;
                        next = due(side, sent[side], self.hertz);
                    }
                });
                if reliable
                    && received[side] < each_way
                    && now.micros_since(due(1 - side, received[side], self.hertz)) > COLLAPSE_US
                {
                    return None;
                }
            }
        }
        Some(wire_bytes(&arena) - before)
    }

    fn measure(&self, messages: u64, seeds: u64) -> Option<Outcome> {
        let mut delays_us = Vec::new();
        let bytes: u64 =
            (1..=seeds).map(|seed| self.play(messages, seed, &mut delays_us)).sum::<Option<u64>>()?;
        delays_us.sort_unstable();
        let curve = chart::sample(|share| quantile_ms(&delays_us, share));
        Some(Outcome {
            p99_ms: quantile_ms(&delays_us, 0.99),
            bytes: bytes as f64 / (messages * seeds) as f64,
            curve,
        })
    }
}

impl Latency {
    pub fn run(self) -> anyhow::Result<()> {
        let contenders: Vec<_> =
            CONTENDERS.into_iter().filter(|(name, _)| name.contains(&self.only)).collect();
        let mut page = format!(
            "# Latency and bytes, cell by cell\n\nEach cell is the one-way p99 in ms / bytes on the wire for each message, over {} \
             seeds of {} messages.\nThe benchmark writes this page; [Performance](performance.md) has the method.\n",
            self.seeds, self.messages
        );
        let mut curves = Vec::new();
        for (title, framed, reorders) in VARIANTS {
            write!(page, "\n## {title}\n")?;
            for (workload, len, hertz) in WORKLOADS {
                let row = |make| LINKS.map(|(_, link)| Cell { make, len, hertz, link, framed, reorders });
                let cells: Vec<Cell> = contenders.iter().flat_map(|(_, make)| row(*make)).collect();
                let outcomes = parallel(&cells, |cell| cell.measure(self.messages, self.seeds));
                write!(
                    page,
                    "\n| {workload} | {} |\n|---|{}\n",
                    LINKS.map(|link| link.0).join(" | "),
                    "--:|".repeat(LINKS.len())
                )?;
                for (place, ((name, _), row)) in
                    contenders.iter().zip(outcomes.chunks(LINKS.len())).enumerate()
                {
                    let text = |cell: &Option<Outcome>| {
                        cell.as_ref().map_or("collapses".into(), |cell| {
                            format!("{:.0} / {:.0}", cell.p99_ms, cell.bytes)
                        })
                    };
                    writeln!(
                        page,
                        "| {name} | {} |",
                        row.iter().map(text).collect::<Vec<String>>().join(" | ")
                    )?;
                    if let (Some(on_4g), "input", false, false, true) =
                        (&row[2], workload, framed, reorders, CHARTED.contains(&place))
                    {
                        curves.push(Curve {
                            label: format!("{name}: {:.0} B", on_4g.bytes),
                            points: on_4g.curve.clone(),
                        });
                    }
                }
            }
        }
        let Some(folder) = self.write else {
            print!("{page}");
            return Ok(());
        };
        std::fs::write(
            folder.join("latency.svg"),
            chart::draw("Ordered 32-byte messages at 60 Hz on the 4g link", "one-way delay", &curves)?,
        )?;
        Ok(std::fs::write(folder.join("latency.md"), page)?)
    }
}
