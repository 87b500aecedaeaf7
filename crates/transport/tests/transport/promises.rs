//! Random traffic through random faults: each class keeps its promise, and all drains once the link heals.

use std::collections::BTreeMap;

use fastrand::Rng;
use tickwire_transport::{Channel, Repair, SendError};

use crate::harness::*;

pub(crate) fn random_link(rng: &mut Rng) -> String {
    let faults = [
        format!("jitter={}ms", rng.u32(..40)),
        format!("shuffle={}ms", rng.u32(..60)),
        format!("loss={}%", rng.u32(..40)),
        format!("loss={}%,burst={}ms", rng.u32(1..40), rng.u32(..200)),
        format!("reorder={}%", rng.u32(..30)),
        format!("duplicate={}%", rng.u32(..20)),
        format!("corrupt={}%", rng.u32(..10)),
        format!("rate={}kbit", rng.u32(200..5000)),
        format!("police={}kbit", rng.u32(200..5000)),
        format!("mtu={}", rng.u32(576..1600)),
    ];
    let blackout = ["", "", "", "", "", "up.loss=100%", "down.loss=100%", "loss=100%"][rng.usize(..8)];
    let chosen: Vec<String> = faults.into_iter().filter(|_| rng.bool()).collect();
    format!("delay={}ms,{},{blackout}", rng.u32(..120), chosen.join(","))
}

/// A message that starts with its id, and whose every byte depends on that.
pub(crate) fn message(id: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    Rng::with_seed(id).fill(&mut bytes);
    bytes[..8].copy_from_slice(&id.to_le_bytes());
    bytes
}

/// With `names`, the client is given those of a stream, or of both kinds of path.
fn play(seed: u64, names: Option<&str>) {
    let mut rng = Rng::with_seed(seed).fork();
    let small = rng.bool();
    let config = config(|config| {
        config.timeout = ms(60_000);
        if small {
            (config.receive_window, config.max_message_from_server) = (16 << 10, 32 << 10);
            (config.max_message_from_client, config.channel_defaults.queue_bytes) = (32 << 10, 24 << 10);
        }
    });
    let mut pair = match names {
        Some(names) => crate::fallback::connected(names, ["4g"; 2], seed, config),
        None => Pair::with("4g", seed, config),
    };
    // For each side and channel, each message's length and whether it asked for a receipt.
    let mut sent: BTreeMap<(usize, Channel), Vec<(usize, bool)>> = BTreeMap::new();
    for step in 0..300 {
        if step % 50 == 0 {
            pair.set_link(&random_link(&mut rng));
            names.inspect(|_| pair.set_stream(&random_link(&mut rng)));
            pair.reading = [rng.u8(..4) > 0, rng.u8(..4) > 0];
        }
        for _ in 0..rng.usize(..5) {
            let (side, channel) = (rng.usize(..2), CLASSES[rng.usize(..5)]([0, 200][rng.usize(..2)]));
            let len = 8 + [rng.usize(..60), rng.usize(990..1100), rng.usize(..30_000)]
                [rng.usize(..40).saturating_sub(29).div_ceil(7)];
            let (log, peer, receipt) =
                (sent.entry((side, channel)).or_default(), pair.peer(side), rng.bool());
            let (data, end) = (message(log.len() as u64, len), pair.end(side));
            if rng.u8(..8) == 0 {
                end.channel(peer, channel).unwrap().repair =
                    [Repair::Off, Repair::Lean, Repair::Fast][rng.usize(..3)];
            }
            match if receipt {
                end.send_with_receipt(peer, channel, &data)
            } else {
                end.send(peer, channel, &data)
            } {
                Ok(id) => {
                    assert_eq!(id.0, log.len() as u64);
                    log.push((len, receipt));
                }
                Err(error) => assert_eq!(error, SendError::Full),
            }
        }
        pair.run(ms(rng.u64(..30)));
    }
    pair.set_link("delay=20ms");
    pair.set_stream("delay=20ms");
    pair.reading = [true; 2];
    pair.run(ms(30_000));
    for side in [CLIENT, SERVER] {
        assert_eq!((pair.closed(side), pair.stats(side).bytes_queued), (None, 0), "seed {seed}");
    }
    for ((side, channel), log) in sent {
        check(&pair, side, channel, &log, &format!("seed {seed}, side {side}, {channel:?}"));
    }
}

fn check(pair: &Pair, side: usize, channel: Channel, log: &[(usize, bool)], case: &str) {
    let mut ids = Vec::new();
    for (_, data) in pair.received(1 - side, channel) {
        let id = u64::from_le_bytes(data[..8].try_into().unwrap());
        assert!(data == message(id, log[id as usize].0), "{case}: message {id} is altered");
        ids.push(id);
    }
    if let Channel::Latest(_) | Channel::Ordered(_) = channel {
        assert!(ids.is_sorted(), "{case}: out of order");
    }
    ids.sort_unstable();
    assert!(ids.is_sorted_by(|a, b| a < b), "{case}: delivered twice");

    let outcomes = pair.outcomes(side, channel);
    for (id, &(_, wants_receipt)) in (0..).zip(log) {
        let told: Vec<bool> =
            outcomes.iter().filter(|outcome| outcome.1 == id).map(|outcome| outcome.2).collect();
        let arrived = ids.binary_search(&id).is_ok();
        let allowed: &[&[bool]] = match (channel, wants_receipt, arrived) {
            (Channel::Reliable(_) | Channel::Ordered(_), _, false) => &[],
            (Channel::Reliable(_) | Channel::Ordered(_), true, true) => &[&[true]],
            (_, true, true) => &[&[true], &[false]],
            (_, true, false) | (Channel::Timely(_), false, false) => &[&[false]],
            (Channel::Timely(_), false, true) => &[&[], &[false]],
            (_, false, _) => &[&[]],
        };
        assert!(allowed.contains(&&told[..]), "{case}: message {id}, arrived {arrived}, told {told:?}");
    }
}

/// `TICKWIRE_SEEDS=5000` makes it a soak.
fn seeds() -> u64 {
    std::env::var("TICKWIRE_SEEDS").map_or(150, |count| count.parse().unwrap())
}

#[test]
fn every_class_keeps_its_promise() {
    (0..seeds()).for_each(|seed| play(seed, None));
}

#[test]
fn so_it_does_on_a_stream_and_while_moving_between_the_two() {
    (0..seeds()).for_each(|seed| play(seed, Some(if seed % 3 == 0 { "tcp://@" } else { "@,tcp://@" })));
}
