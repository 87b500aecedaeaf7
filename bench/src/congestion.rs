//! Senders that take all that they are allowed, on paths with a bottleneck.

use std::path::PathBuf;

use tickwire::link::LinkSpec;
use tickwire::transport::Repair;

use crate::arena::{Arena, parallel, quantile_ms, stamp, stamp_of};
use crate::contenders::quinn::Tuning;
use crate::contenders::{Pair, quinn, tickwire as ours};

const MESSAGE_LEN: usize = 1000;

#[derive(clap::Args)]
pub struct Congestion {
    /// A folder of Mahimahi traces, named `.up` and `.down`
    traces: PathBuf,
}

/// Returns the goodput in Mbit/s and the p95 of the one-way delay in ms. With `tick_ms` the sender
/// fills its budget once a tick; without, it keeps its queue full. Delay is then that of
/// datagrams, which leaves out its own buffer and resends; for the former it is that of messages.
fn fill(ends: Pair, link: &LinkSpec, seconds: u64, tick_ms: Option<u64>) -> (f64, f64) {
    let (mut arena, mut message, mut delays_us) = (Arena::new(ends, link, 1), [0; MESSAGE_LEN], Vec::new());
    arena.datagram_delays_us = tick_ms.is_none().then(Vec::new);
    for step in 0..seconds * 1000 {
        arena.now = arena.now.plus_micros(1000);
        let now = arena.now;
        arena.poll(0, &mut |message| delays_us.push(now.micros_since(stamp_of(message))), |_| {});
        arena.poll(1, &mut |_| {}, |end| match tick_ms {
            Some(tick_ms) if step % tick_ms != 0 => {}
            Some(tick_ms) => {
                let count = end.budget(tick_ms * 1000).div_ceil(MESSAGE_LEN);
                (0..count).all(|_| end.send(now, stamp(&mut message, now)));
            }
            None => while end.send(now, stamp(&mut message, now)) {},
        });
    }
    let goodput = (delays_us.len() * MESSAGE_LEN * 8) as f64 / seconds as f64 / 1e6;
    let mut delays_us = arena.datagram_delays_us.unwrap_or(delays_us);
    delays_us.sort_unstable();
    (goodput, quantile_ms(&delays_us, 0.95))
}

impl Congestion {
    pub fn run(self) -> anyhow::Result<()> {
        let mut traces = Vec::new();
        for entry in self.traces.read_dir()? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "up" || extension == "down") {
                let link: LinkSpec = format!("delay=20ms,queue=1s,down.trace={}", path.display()).parse()?;
                traces.push((path.file_name().unwrap_or_default().to_string_lossy().into_owned(), link));
            }
        }
        traces.sort_by(|a, b| a.0.cmp(&b.0));
        println!("| trace | tickwire, Mbit/s / p95 ms | Cubic | goodput | delay |\n|---|--:|--:|--:|--:|");
        let rows = parallel(&traces, |(name, link)| {
            let (rate, delay) = fill(ours::pair(Repair::Lean), link, 120, Some(16));

            let (cubic_rate, cubic_delay) = fill(quinn::pair(Tuning::Cubic, MESSAGE_LEN), link, 120, None);
            let ratios = format!("{:.2} | {:.2}", rate / cubic_rate, delay / cubic_delay);
            format!("| {name} | {rate:.2} / {delay:.0} | {cubic_rate:.2} / {cubic_delay:.0} | {ratios} |")
        });
        println!("{}\n\n| 100 Mbit/s, 10 s | tickwire, Mbit/s | Cubic |\n|---|--:|--:|", rows.join("\n"));
        for delay_ms in [20, 40] {
            let link = format!("delay={delay_ms}ms,rate=100mbit").parse()?;
            let [ours, cubic] = [ours::pair(Repair::Lean), quinn::pair(Tuning::Cubic, MESSAGE_LEN)]
                .map(|ends| fill(ends, &link, 10, None).0);
            println!("| {delay_ms} ms each way | {ours:.1} | {cubic:.1} |");
        }
        self.beside_cubic()
    }

    /// A game and a Cubic download share one bottleneck.
    fn beside_cubic(&self) -> anyhow::Result<()> {
        println!(
            "\n| beside Cubic at 10 Mbit/s | queue | delivered | p99 ms | the queue's own p99 |\n|---|--:|--:|--:|--:|"
        );
        for ((name, len, gap_ms), queue) in [("input", 32, 16), ("state", 200, 33), ("heavy", 1000, 33)]
            .into_iter()
            .flat_map(|game| [(game, "200ms"), (game, "1s")])
        {
            let link: LinkSpec = format!("delay=20ms,down.rate=10mbit,queue={queue}").parse()?;
            let mut flows = [quinn::pair(Tuning::Cubic, MESSAGE_LEN), ours::pair(Repair::Lean)]
                .map(|ends| Arena::new(ends, &"delay=20ms".parse().unwrap(), 1));
            let mut shared = tickwire::link::Pipe::new(link.down, 1);
            let (mut message, mut sent, mut delays_us, mut queue_us) =
                (vec![0; len], 0, Vec::new(), Vec::new());
            for step in 1000..62_000 {
                let now = tickwire::wire::Time::from_micros(step * 1000);
                while let Some(arrival) = shared.poll(now) {
                    let (flow, sent_at): (usize, _) = arrival.tag;
                    queue_us.extend((flow == 1).then(|| now.micros_since(sent_at)));
                    flows[flow].ends[0].input(now, arrival.at, &mut arrival.bytes);
                }
                for (number, flow) in flows.iter_mut().enumerate() {
                    flow.now = now;
                    flow.poll(
                        0,
                        &mut |message| {
                            delays_us.extend((number == 1).then(|| now.micros_since(stamp_of(message))))
                        },
                        |_| {},
                    );
                    let server = &mut flow.ends[1];
                    while let Some(arrival) = flow.pipes[0].poll(now) {
                        server.input(now, arrival.at, &mut arrival.bytes);
                    }
                    server.receive(now, &mut |_| {});
                    while number == 0 && server.send(now, &[0; MESSAGE_LEN]) {}
                    sent += usize::from(
                        number == 1
                            && step < 60_000
                            && step % gap_ms == 0
                            && server.send(now, stamp(&mut message, now)),
                    );
                    server.flush(now, &mut |datagram| shared.send(now, (number, now), datagram));
                }
            }
            [&mut delays_us, &mut queue_us].into_iter().for_each(|delays| delays.sort_unstable());
            let (share, [ours, queue_ms]) = (
                100 * delays_us.len() / sent,
                [delays_us, queue_us].map(|delays| quantile_ms(&delays, 0.99)),
            );
            println!("| {name} | {queue} | {share}% | {ours:.0} | {queue_ms:.0} |");
        }
        Ok(())
    }
}
