use tickwire_transport::{Channel, Repair};

use crate::harness::*;

const STATE: Channel = Channel::Unreliable(0);

/// Sends a world of `len` bytes beside 60 Hz snapshots. Returns its seconds, and the snapshots' p99 in ms.
fn transfer(link: &str, len: usize) -> (f64, u128) {
    let mut pair = Pair::with(link, 1, config(|config| config.max_message_from_client = 1 << 30));
    pair.stream(STATE, 200, 60, ms(16));
    let start = pair.sim.now();
    pair.send(CLIENT, ORDERED, &vec![0; len]).unwrap();
    while pair.stats(CLIENT).bytes_queued > 1000 {
        pair.stream(STATE, 200, 1, ms(16));
    }
    let delays = pair.delays(STATE);
    ((pair.received(SERVER, ORDERED)[0].0 - start).as_secs_f64(), delays[delays.len() * 99 / 100].as_millis())
}

#[test]
fn a_world_is_sent_beside_snapshots_without_delaying_them() {
    let (seconds, p99_ms) = transfer("delay=40ms,rate=20mbit", 10_000_000);
    assert!(seconds < 8.0 && p99_ms < 40 + 30, "{seconds} s, {p99_ms} ms");
    let (seconds, p99_ms) = transfer("delay=40ms,rate=2mbit,queue=2s", 10_000_000);
    assert!(seconds < 52.0 && p99_ms < 40 + 120, "{seconds} s, {p99_ms} ms");
}

#[test]
fn a_transfer_fills_a_fast_path_and_is_not_slowed_by_radio_loss() {
    for (link, len, least_mbit) in [
        ("delay=20ms,rate=100mbit", 100_000_000, 85.0),
        ("delay=20ms,rate=10mbit,loss=5%", 10_000_000, 7.5),
        ("delay=20ms,rate=10mbit,loss=20%", 10_000_000, 6.0),
        ("delay=20ms,rate=10mbit,queue=8KB", 10_000_000, 6.5),
    ] {
        let mbit = len as f64 * 8e-6 / transfer(link, len).0;
        assert!(mbit > least_mbit, "{link}: {mbit}");
    }
}

#[test]
fn behind_a_policer_the_rate_is_found_in_three_seconds_and_loss_settles() {
    for (per_tick, kbit, repair) in
        [(1, 125, Repair::Lean), (1, 125, Repair::Fast), (8, 1000, Repair::Lean), (40, 5000, Repair::Off)]
    {
        for channel in [STATE, ORDERED] {
            let config = config(|config| {
                (config.channel_defaults.repair, config.channel_defaults.queue_bytes) = (repair, 1 << 30)
            });
            let mut pair = Pair::with(&format!("delay=20ms,police={kbit}kbit"), 1, config);
            let mut offer = |seconds: u32| {
                let before = pair.sim.stats(pair.nodes[CLIENT], pair.nodes[SERVER]);
                for _ in 0..seconds * 30 {
                    (0..per_tick).for_each(|_| _ = pair.send(CLIENT, channel, &[0; 1000]).unwrap());
                    pair.run(ms(33));
                }
                let after = pair.sim.stats(pair.nodes[CLIENT], pair.nodes[SERVER]);
                let loss = (after.overflowed - before.overflowed) as f64
                    / (after.datagrams - before.datagrams) as f64;
                ((after.bytes - before.bytes) as f64 * 0.008 / f64::from(seconds) / f64::from(kbit), loss)
            };
            offer(3);
            let ((found, _), (settled, loss)) = (offer(1), offer(40));
            let case = format!(
                "{kbit} kbit/s, {repair:?}, {channel:?}: {found:.2}, then {settled:.2} with loss {loss:.3}"
            );
            assert!((0.8..1.15).contains(&found) && (0.85..1.06).contains(&settled) && loss < 0.05, "{case}");
        }
    }
}

#[test]
fn the_rate_comes_back_when_the_policer_goes() {
    let mut pair = Pair::new("delay=20ms,police=125kbit");
    pair.stream(STATE, 1000, 300, ms(33));
    pair.set_link("delay=20ms");
    pair.stream(STATE, 1000, 300, ms(33));
    let expired = pair.stats(CLIENT).messages_expired;
    pair.stream(STATE, 1000, 100, ms(33));
    assert!(expired > 100 && pair.stats(CLIENT).messages_expired == expired);
}

#[test]
fn repair_gives_way_where_only_the_data_fits() {
    for limit in ["rate=400kbit,queue=2s", "police=400kbit"] {
        let config = config(|config| config.channel_defaults.repair = Repair::Fast);
        let mut pair = Pair::with(&format!("delay=20ms,loss=2%,{limit}"), 1, config);
        pair.stream(ORDERED, 1000, 2000, ms(33));
        let (delays, stats) = (pair.delays(ORDERED), pair.stats(CLIENT));
        assert!(
            delays[delays.len() * 9 / 10] < ms(250) && stats.loss < 0.1,
            "{limit}: {:?} {stats:?}",
            delays[delays.len() * 9 / 10]
        );
    }
}

#[test]
fn the_budget_follows_the_path_and_shrinks_by_what_is_sent() {
    let mut pair = Pair::new("delay=20ms");
    let peer = pair.peer(CLIENT);
    for kbit in [8000, 500, 3000] {
        pair.set_link(&format!("delay=20ms,rate={kbit}kbit,queue=1s"));
        let mut sent = Vec::new();
        for _ in 0..500 {
            let budget = |pair: &mut Pair| pair.end(CLIENT).budget(peer, STATE, ms(20)).bytes;
            let before = budget(&mut pair);
            sent.push(before.div_ceil(1000));
            (0..before.div_ceil(1000)).for_each(|_| _ = pair.send(CLIENT, STATE, &[0; 1000]).unwrap());
            assert_eq!(budget(&mut pair), 0);
            pair.run(ms(20));
        }
        let used = sent[250..].iter().sum::<usize>() as f64 * 8.0 / 5.0 / f64::from(kbit);
        assert!(
            (0.85..1.0).contains(&used) && pair.stats(CLIENT).round_trip < ms(70 + 120_000 / kbit as u64),
            "{kbit}: {used} {:?}",
            pair.stats(CLIENT)
        );
    }
}

#[test]
fn a_fade_that_passes_for_a_policer_is_soon_forgotten() {
    for fade_ticks in (20..80).step_by(5) {
        let mut pair = Pair::new("delay=20ms");
        pair.set_link("delay=20ms,up.loss=70%");
        pair.stream(STATE, 1000, fade_ticks, ms(33));
        pair.set_link("delay=20ms");
        pair.stream(STATE, 1000, 210, ms(33));
        assert!(pair.stats(CLIENT).rate_limit > 60_000, "after {fade_ticks} ticks: {:?}", pair.stats(CLIENT));
    }
}

#[test]
fn a_game_is_not_starved_by_a_queue_that_is_not_its_own() {
    let mut pair = Pair::new("delay=20ms");
    pair.stream(ORDERED, 1000, 100, ms(33));
    // To us, a download that fills the bottleneck's queue is a path that has grown longer.
    pair.set_link("delay=20ms,up.delay=800ms");
    pair.stream(ORDERED, 1000, 600, ms(33));
    pair.run(ms(1000));
    let delays = pair.delays(ORDERED);
    assert!(delays.len() == 700 && delays[699] < ms(850), "{:?}", delays.last());
}
