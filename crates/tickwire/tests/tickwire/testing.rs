//! `tickwire::testing`, as a user's tests meet it.

use std::process::Command;
use std::time::Duration;

use tickwire::testing::{Network, seeds};
use tickwire::transport::{Channel, Config, Event, Reason};

#[test]
fn a_seed_gives_one_run() {
    let play = |seed| {
        let mut net = Network::new(seed);
        let players = ["4g", "awful"].map(|link| net.join(link));
        for _ in 0..100 {
            players
                .iter()
                .for_each(|player| _ = net.server().send(player.id, Channel::Ordered(0), b"tick").unwrap());
            net.run(Duration::from_millis(16));
        }
        players.map(|player| net.traffic(player))
    };
    assert!(play(1) == play(1) && play(1) != play(2));
}

#[test]
fn a_silent_client_fills_its_own_queue_and_costs_the_other_99_nothing() {
    let mut config = Config::default();
    (config.timeout, config.channel_defaults.queue_bytes) = (Duration::from_secs(10), 1_000_000);
    config.grace = Duration::ZERO;
    let mut net = Network::with_config(1, config);
    let players: Vec<_> = (0..100).map(|_| net.join("delay=5ms")).collect();
    net.set_link(players[0], "loss=100%");
    let mut full = 0;
    for _ in 0..110 {
        full += (0..100)
            .filter(|_| net.server().send(players[0].id, Channel::Ordered(0), &[0; 1000]).is_err())
            .count();
        players[1..]
            .iter()
            .for_each(|player| _ = net.server().send(player.id, Channel::Unreliable(0), b"tick").unwrap());
        net.run(Duration::from_millis(100));
    }
    assert!(full > 10_000 && net.server().stats(players[0].id).is_none() && net.server().memory_held() == 0);
    let closed = std::iter::from_fn(|| net.server().poll_event())
        .filter(|event| matches!(event, Event::Closed { .. }));
    assert!(matches!(closed.collect::<Vec<_>>()[..], [Event::Closed { reason: Reason::TimedOut, .. }]));
    assert!(
        players[1..]
            .iter()
            .all(|player| std::iter::from_fn(|| net.client(*player).poll_event()).count() == 1 + 110)
    );
}

#[test]
fn a_failure_prints_its_seed_and_that_seed_runs_alone() {
    if std::env::var_os("FAIL_ON_PURPOSE").is_some() {
        return seeds(3).for_each(|seed| _ = Network::new(seed).join("loss=100%"));
    }
    let mut itself = Command::new(std::env::current_exe().unwrap());
    itself.args(["a_failure_prints", "--nocapture"]).env("FAIL_ON_PURPOSE", "1").env("TICKWIRE_SEED", "77");
    let printed = String::from_utf8(itself.output().unwrap().stderr).unwrap();
    assert!(printed.contains("seed 77, and had run for 10s; TICKWIRE_SEED=77"), "{printed}");
}
