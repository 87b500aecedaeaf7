//! Both ends send one ordered message a tick at 60 Hz, and datagrams pass straight across.

use std::hint::black_box;

use cpu_time::ThreadTime;
use tickwire::transport::Config;
use tickwire::wire::Time;

use crate::contenders::quinn::Tuning;
use crate::contenders::{Pair, enet, kcp, quinn, renet, tickwire as ours};

const TICKS: u64 = 100_000;
const ROUNDS: usize = 7;

type Make = fn(usize) -> Pair;

const CONTENDERS: [(&str, Make); 5] = [
    ("tickwire, encrypted", |_| ours::pair(Config::default())),
    ("KCP", |_| kcp::pair(1)),
    ("ENet", |_| enet::pair()),
    ("renet", |_| renet::pair(100)),
    ("quinn-proto, encrypted", |len| quinn::pair(Tuning::Throughput, len)),
];

fn nanos_per_message(mut ends: Pair, len: usize) -> f64 {
    let (message, mut wire, mut now, mut received) = (vec![7; len], [0; 1500], Time::ZERO, 0);
    let mut tick = |ends: &mut Pair, sends: bool| {
        now = now.plus_micros(16_667);
        for _ in 0..2 {
            let [from, to] = ends;
            assert!(!sends || from.send(now, &message));
            from.flush(now, &mut |datagram| {
                wire[..datagram.len()].copy_from_slice(datagram);
                to.input(now, now, &mut wire[..datagram.len()]);
            });
            to.receive(now, &mut |message| received += black_box(message).len());
            ends.reverse();
        }
    };
    while !ends.iter_mut().all(|end| end.is_connected()) {
        tick(&mut ends, false);
    }
    let start = ThreadTime::now();
    (0..TICKS).for_each(|_| tick(&mut ends, true));
    let elapsed = start.elapsed();
    (0..10).for_each(|_| tick(&mut ends, false));
    assert_eq!(received, 2 * TICKS as usize * len);
    elapsed.as_nanos() as f64 / (2 * TICKS) as f64
}

pub fn run() {
    // The libraries take turns, so that a slow spell of the machine falls on all alike.
    let mut best = [[f64::INFINITY; 2]; CONTENDERS.len()];
    for _ in 0..ROUNDS {
        for ((_, make), best) in CONTENDERS.iter().zip(&mut best) {
            for (len, best) in [32, 1000].into_iter().zip(best) {
                *best = best.min(nanos_per_message(make(len), len));
            }
        }
    }
    println!("| ns a message | 32 B | 1,000 B |\n|---|--:|--:|");
    for ((name, _), [small, large]) in CONTENDERS.iter().zip(best) {
        println!("| {name} | {small:.0} | {large:.0} |");
    }
    let [ours, .., quinn] = best;
    println!("| tickwire / quinn-proto | {:.2} | {:.2} |", ours[0] / quinn[0], ours[1] / quinn[1]);
}
