//! A client that can reach its server by datagrams and by a stream.

use std::time::Duration;

use tickwire_link::Sim;
use tickwire_transport::{Channel, Config, Repair};
use tickwire_wire::{Node, Time};

use crate::harness::*;

const BLOCKED: &str = "loss=100%";

/// `names` says which of the two it is given.
fn dialing(names: &str, [datagrams, stream]: [&str; 2], seed: u64, config: Config) -> Pair {
    let mut sim = Sim::new(seed);
    let nodes = [sim.add(client(config.clone(), 2)), sim.add(server(config))];
    sim[nodes[CLIENT]].connect(&names.replace('@', &nodes[SERVER].name()), pinned()).unwrap();
    let mut pair = Pair { sim, nodes, events: Default::default(), reading: [true; 2] };
    pair.set_link(datagrams);
    pair.set_stream(stream);
    pair
}

pub(crate) fn connected(names: &str, links: [&str; 2], seed: u64, config: Config) -> Pair {
    let mut pair = dialing(names, links, seed, config);
    while pair.events[SERVER].is_empty() {
        assert!(pair.sim.now() < Time::ZERO + ms(10_000), "no connection with seed {seed}");
        pair.run(ms(10));
    }
    pair
}

fn both(links: [&str; 2], seed: u64) -> Pair {
    connected("tcp://@,@", links, seed, Config::default())
}

fn is_on_stream(pair: &mut Pair) -> bool {
    let peer = pair.peer(CLIENT);
    !pair.end(CLIENT).path(peer).unwrap().loses
}

/// Plays for so many seconds, and gives those in which the kind of path changed. `each` is called every 16 ms.
fn moves(pair: &mut Pair, seconds: u64, mut each: impl FnMut(&mut Pair, u64)) -> Vec<u64> {
    let (mut was, mut moves) = (is_on_stream(pair), Vec::new());
    for step in 0..seconds * 125 / 2 {
        each(pair, step * 2 / 125);
        pair.play(ORDERED, 32, ms(16));
        let is = is_on_stream(pair);
        moves.extend((std::mem::replace(&mut was, is) != is).then_some(step * 2 / 125));
    }
    moves
}

/// The longest that a side went without a message of `play`. It checks that each came once, in order.
fn longest_gap(pair: &mut Pair) -> Duration {
    pair.run(ms(3000));
    let gaps = [CLIENT, SERVER].map(|side| {
        let received = pair.received(side, ORDERED);
        let sent_at = |data: &[u8]| u64::from_le_bytes(data[..8].try_into().unwrap());
        assert!(received.windows(2).all(|two| sent_at(two[1].1) == sent_at(two[0].1) + 16_000));
        assert!(sent_at(received.last().unwrap().1) + 3_016_000 == pair.sim.now().as_micros());
        received.windows(2).map(|two| two[1].0 - two[0].0).max().unwrap()
    });
    gaps[0].max(gaps[1])
}

#[test]
fn datagrams_win_the_race_when_they_work_and_a_stream_plays_within_a_second_when_they_do_not() {
    for link in ["fiber", "4g", "delay=280ms"] {
        let on_streams = (0..100).filter(|seed| is_on_stream(&mut both([link; 2], *seed))).count();
        assert!(on_streams <= 4, "{link}: {on_streams}");
    }
    for seed in 0..100 {
        let mut pair = both([BLOCKED, "4g"], seed);
        assert!(is_on_stream(&mut pair) && pair.sim.now() <= Time::ZERO + ms(1000), "{seed}");
    }
}

#[test]
fn a_path_that_passes_only_hellos_does_not_keep_a_client_from_the_stream() {
    let mut pair = dialing("@,tcp://@", ["delay=10ms", "delay=50ms"], 1, Config::default());
    for _ in 0..3000 {
        // Each Init is lost, since it follows a Challenge at once.
        let challenges = pair.sim.stats(pair.nodes[SERVER], pair.nodes[CLIENT]).datagrams;
        pair.run(ms(1));
        if pair.sim.stats(pair.nodes[SERVER], pair.nodes[CLIENT]).datagrams > challenges {
            pair.set_link("delay=10ms,up.loss=100%");
            pair.run(ms(1500));
            pair.set_link("delay=10ms");
        }
        if !pair.events[SERVER].is_empty() {
            break;
        }
    }
    assert!(is_on_stream(&mut pair) && pair.sim.now() < Time::ZERO + ms(3000));
}

#[test]
fn a_match_moves_to_the_stream_when_datagrams_die_and_back_when_they_work() {
    for (seed, death) in (0..12).zip(["loss=100%", "4g,up.loss=100%", "4g,down.loss=100%"].iter().cycle()) {
        let mut pair = both(["delay=40ms", "4g"], seed);
        let moves = moves(&mut pair, 70, |pair, second| {
            pair.set_link(if (5..20).contains(&second) { death } else { "4g" })
        });
        assert!(matches!(moves[..], [5 | 6, 20..50]), "{seed}: {moves:?}");
        assert!(longest_gap(&mut pair) < ms(1500), "{seed}");
    }
}

#[test]
fn datagrams_that_keep_dying_are_trusted_less_each_time() {
    let mut pair = both(["wifi"; 2], 1);
    let moves =
        moves(&mut pair, 600, |pair, second| pair.set_link(if second % 12 < 9 { "wifi" } else { BLOCKED }));
    let stays = Vec::from_iter(moves.chunks_exact(2).map(|two| two[1] - two[0]));
    assert!(moves.len() <= 14 && stays[stays.len() - 1] > 150, "{moves:?}");
    assert!(longest_gap(&mut pair) < ms(1500));
}

/// One side offers 2 Mbit/s.
fn flood(side: usize) -> impl FnMut(&mut Pair, u64) {
    move |pair, _| (0..4).for_each(|_| _ = pair.send(side, Channel::Unreliable(0), &[0; 1000]))
}

#[test]
fn a_match_moves_to_the_stream_when_datagrams_are_throttled_far_below_it() {
    for side in [CLIENT, SERVER] {
        for throttle in ["4g,police=300kbit", "4g,rate=300kbit,queue=1s", "wifi,rate=300kbit"] {
            let mut pair = both([throttle, "delay=40ms,rate=10mbit"], 1);
            let moves = moves(&mut pair, 240, flood(side));
            // It looks back after a minute, and after two more.
            let at_home: u64 = moves[1..].chunks_exact(2).map(|two| two[1] - two[0]).sum();
            assert!(moves.len() == 5 && moves[0] < 15 && at_home < 30, "{side} {throttle}: {moves:?}");
            longest_gap(&mut pair);
        }
    }
}

#[test]
fn a_stream_that_is_no_better_is_tried_briefly_and_ever_more_seldom_and_a_good_path_is_never_left() {
    let mut pair = both(["wifi,police=300kbit"; 2], 1);
    let tried = moves(&mut pair, 300, flood(SERVER));
    assert!(
        (2..=8).contains(&tried.len()) && tried.chunks_exact(2).all(|two| two[1] - two[0] <= 4),
        "{tried:?}"
    );

    let mut pair = both(["4g,police=300kbit", BLOCKED], 1);
    assert_eq!(moves(&mut pair, 60, flood(SERVER)), [0u64; 0]);
    for link in ["4g", "awful", "satellite"] {
        let mut pair = both([link, BLOCKED], 1);
        pair.set_stream("fiber");
        assert_eq!(moves(&mut pair, 120, flood(SERVER)), [0u64; 0], "{link}");
    }
}

#[test]
fn nothing_is_resent_or_repaired_on_a_stream_however_it_stalls() {
    let config = config(|config| config.channel_defaults.repair = Repair::Fast);
    let mut pair = connected("tcp://@", [BLOCKED, "4g"], 1, config);
    moves(&mut pair, 30, |pair, second| pair.set_stream(if second % 10 == 5 { "4g,loss=60%" } else { "4g" }));
    longest_gap(&mut pair);
    assert!(
        [CLIENT, SERVER]
            .iter()
            .all(|side| pair.stats(*side).bytes_resent + pair.stats(*side).bytes_repair == 0)
    );
}

#[test]
fn stale_state_is_replaced_before_it_enters_a_slow_stream() {
    let (mut pair, channel) =
        (connected("tcp://@", [BLOCKED, "delay=20ms,rate=1mbit"], 1, Config::default()), Channel::Latest(0));
    pair.stream(channel, 1000, 10_000, ms(1));
    let delays = pair.delays(channel);
    assert!(
        delays.len() > 1000 && delays[delays.len() * 9 / 10] < ms(150),
        "{:?}",
        delays[delays.len() * 9 / 10]
    );
}

#[test]
fn an_idle_or_suspended_pair_on_a_stream_seldom_wakes() {
    let mut pair = both([BLOCKED, "fiber"], 1);
    for is_suspended in [false, true] {
        if is_suspended {
            pair.end(SERVER).suspend();
        }
        pair.run(ms(30_000));
        let (end, before) =
            (pair.sim.now() + ms(80_000), pair.sim.stats(pair.nodes[CLIENT], pair.nodes[SERVER]).datagrams);
        let steps = std::iter::from_fn(|| pair.sim.step(end).then_some(())).take(10_000).count();
        let hellos = pair.sim.stats(pair.nodes[CLIENT], pair.nodes[SERVER]).datagrams - before;
        assert!(steps < 600 && hellos == if is_suspended { 0 } else { 10 }, "{steps} {hellos}");
        assert!(pair.end(CLIENT).poll_deadline() > end);
    }
}

#[test]
fn a_name_that_is_resolved_after_a_stream_has_won_still_leads_to_udp() {
    let mut pair = connected("tcp://@", ["wifi", "wifi"], 1, Config::default());
    let server = pair.nodes[SERVER];
    let late = tickwire_wire::Lookup::new(0, format!("tcp://{}", server.name()), Vec::new());
    pair.end(CLIENT).handle_lookup(&late, Ok(&[server.path()]));
    assert!(is_on_stream(&mut pair));
    pair.run(ms(12_000));
    assert!(!is_on_stream(&mut pair));
}
