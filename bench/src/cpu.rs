//! CPU for each message, when both ends send one ordered message a tick at 60 Hz.

use std::hint::black_box;

use cpu_time::ThreadTime;
use tickwire::transport::Repair;
use tickwire::wire::Time;

use crate::arena::Arena;
use crate::contenders::quinn::Tuning;
use crate::contenders::{Make, Pair, bare, enet, kcp, quinn, renet, tickwire as ours};

const TICKS: u64 = 100_000;
const ROUNDS: usize = 7;

const CONTENDERS: [(&str, Make); 5] = [
    ("tickwire, encrypted", |_| ours::pair(Repair::Lean)),
    ("KCP", |_| kcp::pair(1)),
    ("ENet", |_| enet::pair()),
    ("renet", |_| renet::pair(100)),
    ("quinn-proto, encrypted", |len| quinn::pair(Tuning::Throughput, len)),
];

const UNDER_LOSS: [(&str, Make); 3] = [
    ("tickwire, fast", |_| ours::pair(Repair::Fast)),
    ("the modelled link alone", |_| bare::pair()),
    ("quinn-proto", |len| quinn::pair(Tuning::Throughput, len)),
];

/// Through the `4g` link. Each end runs at its ticks, at arrivals and at the deadlines that it asks for.
fn nanos_under_loss(ends: Pair, len: usize) -> f64 {
    let (mut arena, message, mut received) = (Arena::new(ends, &"4g".parse().unwrap(), 1), vec![7; len], 0);
    let (mut next_tick, start) = ([arena.now, arena.now.plus_micros(7_000)], ThreadTime::now());
    while received < TICKS {
        let due = |side: usize| {
            next_tick[side].min(arena.pipes[1 - side].next_arrival()).min(arena.ends[side].deadline())
        };
        let (time, side) = (due(0), 0).min((due(1), 1));
        arena.now = arena.now.max(time);
        let now = arena.now;
        arena.poll(side, &mut |_| received += 1, |end| {
            if now >= next_tick[side] {
                assert!(end.send(now, &message));
                next_tick[side] = now.plus_micros(16_667);
            }
        });
    }
    start.elapsed().as_nanos() as f64 / received as f64
}

/// Datagrams pass straight across, and each end runs once a tick.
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

pub fn run(only: &str) {
    table("clean link", &CONTENDERS, only, nanos_per_message);
    println!();
    table("4g", &UNDER_LOSS, only, nanos_under_loss);
}

/// The first contender is tickwire, and the last is quinn.
fn table(title: &str, contenders: &[(&str, Make)], only: &str, measure: fn(Pair, usize) -> f64) {
    let chosen = contenders.iter().filter(|(name, _)| name.contains(only));
    let mut rows: Vec<_> = chosen.map(|(name, make)| (name, make, [f64::INFINITY; 2])).collect();
    // The libraries take turns, so that a slow spell of the machine falls on all alike.
    for _ in 0..ROUNDS {
        for (_, make, best) in &mut rows {
            for (len, best) in [32, 1000].into_iter().zip(best) {
                *best = best.min(measure(make(len), len));
            }
        }
    }
    println!("| ns a message, {title} | 32 B | 1,000 B |\n|---|--:|--:|");
    rows.iter().for_each(|(name, _, [small, large])| println!("| {name} | {small:.0} | {large:.0} |"));
    if let ([(.., ours), .., (.., quinn)], "") = (&rows[..], only) {
        println!("| tickwire / quinn-proto | {:.2} | {:.2} |", ours[0] / quinn[0], ours[1] / quinn[1]);
    }
}
