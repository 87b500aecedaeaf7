//! Sessions that outlive their connections.

use std::time::Duration;

use tickwire_transport::{Absence, Channel, Config, Endpoint, Event, Reason, SecretKey, Trust};
use tickwire_wire::Time;

use crate::harness::*;

/// The client is stopped for a minute, and wakes with a new socket. Gives how long each side then waits.
fn after_a_minute(seed: u64, is_declared: bool, clock_ran: bool) -> [Duration; 2] {
    let mut pair = Pair::with("4g", seed, Config::default());
    pair.play(ORDERED, 60, ms(1000));
    if is_declared {
        pair.end(CLIENT).suspend();
        pair.run(ms(1));
    }
    pair.sim.sleep(pair.nodes[CLIENT]);
    pair.send(SERVER, ORDERED, b"while you were away").unwrap();
    pair.run(ms(60_000));
    pair.change_address(CLIENT);
    pair.sim.wake(pair.nodes[CLIENT], clock_ran);
    let woke = pair.sim.now();
    if is_declared {
        pair.end(CLIENT).resume();
    }
    pair.play(ORDERED, 60, ms(3000));
    pair.run(ms(3000));
    assert_eq!([CLIENT, SERVER].map(|side| pair.received(side, ORDERED).len()), [62 + 1 + 187, 62 + 187]);
    let cause = if is_declared { Absence::Suspended } else { Absence::Silent };
    assert!(
        matches!(pair.notices(SERVER)[..], [(_, Some(told)), (_, None)] if told == cause),
        "{:?}",
        pair.notices(SERVER)
    );
    [CLIENT, SERVER].map(|side| pair.first_after(side, ORDERED, woke))
}

#[test]
fn a_minute_asleep_is_over_within_a_second_whether_or_not_the_clock_ran() {
    for (is_declared, clock_ran) in [(true, true), (true, false), (false, true), (false, false)] {
        let waits =
            (0..100).map(|seed| after_a_minute(seed, is_declared, clock_ran).into_iter().max().unwrap());
        let mut waits: Vec<Duration> = waits.collect();
        waits.sort_unstable();
        println!(
            "declared {is_declared}, clock ran {clock_ran}: median {:?}, longest {:?}",
            waits[49], waits[99]
        );
        // With no sign at all of the sleep, half a second goes on noticing, and then a few losses cost the rest.
        assert!(waits[if is_declared || clock_ran { 99 } else { 94 }] < ms(1000));
    }
}

#[test]
fn a_game_that_blocks_for_a_level_stays_and_a_killed_one_is_noticed_on_time() {
    let strict = config(|config| (config.timeout, config.grace) = (ms(10_000), ms(0)));
    let mut pair = Pair::with("4g", 1, strict);
    for side in [SERVER, CLIENT] {
        pair.end(side).suspend();
        pair.run(ms(1));
        pair.sim.sleep(pair.nodes[side]);
        pair.run(ms(15_000));
        pair.sim.wake(pair.nodes[side], true);
        pair.end(side).resume();
        pair.play(ORDERED, 60, ms(1000));
        assert!(matches!(pair.notices(1 - side)[..], [(_, Some(Absence::Suspended)), (_, None)]));
    }
    pair.sim.sleep(pair.nodes[CLIENT]);
    pair.run(ms(9800));
    assert_eq!(pair.closed(SERVER), None);
    pair.run(ms(300));
    assert_eq!(pair.closed(SERVER), Some((Reason::TimedOut, false)));
}

#[test]
fn a_server_that_blocks_without_saying_so_blames_nobody_and_is_resumed() {
    let mut pair = Pair::new("4g");
    pair.play(ORDERED, 60, ms(1000));
    pair.sim.sleep(pair.nodes[SERVER]);
    pair.run(ms(30_000));
    pair.sim.wake(pair.nodes[SERVER], true);
    pair.play(ORDERED, 60, ms(4000));
    pair.run(ms(2000));
    assert_eq!([CLIENT, SERVER].map(|side| pair.received(side, ORDERED).len()), [62 + 250; 2]);
}

#[test]
fn a_pause_has_a_limit_and_two_at_once_both_end() {
    let mut pair = Pair::new("delay=20ms");
    // Neither saying it again nor the other side's change of network moves the limit.
    for _ in 0..2 {
        pair.end(SERVER).suspend();
        pair.run(ms(100_000));
        pair.end(CLIENT).network_changed();
        pair.run(ms(49_500));
    }
    assert_eq!((pair.notices(CLIENT).len(), pair.closed(CLIENT)), (1, None));
    pair.run(ms(2000));
    assert_eq!(pair.closed(CLIENT), Some((Reason::TimedOut, false)));

    for first in [CLIENT, SERVER] {
        let mut pair = Pair::new("delay=20ms");
        [CLIENT, SERVER].into_iter().for_each(|side| pair.end(side).suspend());
        pair.run(ms(1000));
        pair.sim.sleep(pair.nodes[1 - first]);
        pair.end(first).resume();
        pair.run(ms(20_000));
        pair.sim.wake(pair.nodes[1 - first], true);
        pair.end(1 - first).resume();
        pair.play(ORDERED, 60, ms(3000));
        assert!([CLIENT, SERVER].iter().all(|side| pair.received(*side, ORDERED).len() > 180));
    }
}

#[test]
fn an_idle_client_resumes_even_if_its_timeout_is_shorter_than_a_cut_takes_to_notice() {
    let hasty = config(|config| (config.heartbeat, config.timeout) = (ms(200), ms(400)));
    let mut pair = Pair::with("delay=20ms,outage=1s..2s", 1, hasty);
    pair.run(ms(4000));
    assert!(matches!(pair.notices(CLIENT)[..], [_, (_, None)]));
}

#[test]
fn a_resume_needs_no_free_seat_and_keeps_the_counts() {
    let mut pair = Pair::with("delay=20ms", 1, config(|config| config.max_peers = 1));
    pair.play(ORDERED, 60, ms(1000));
    pair.set_link("loss=100%");
    pair.run(ms(20_000));
    let (peer, before) = (pair.peer(SERVER), pair.stats(SERVER));
    assert_eq!(
        (pair.end(SERVER).path(peer), pair.end(SERVER).budget(peer, ORDERED, ms(16)).bytes),
        (None, 0)
    );
    pair.set_link("delay=20ms");
    pair.run(ms(2000));
    assert!(matches!(pair.notices(SERVER)[..], [_, (_, None)]));
    assert!(before.packets_sent > 62 && pair.stats(SERVER).packets_sent > before.packets_sent);
}

#[test]
fn a_session_that_is_gone_hands_back_what_was_never_confirmed() {
    let mut pair = Pair::new("delay=20ms");
    pair.send(CLIENT, ORDERED, b"arrives").unwrap();
    pair.run(ms(200));
    // The third arrives, but waits behind the second for ever.
    pair.set_link("delay=20ms,up.mtu=300");
    let unconfirmed = [(ORDERED, vec![1; 400]), (ORDERED, vec![2]), (Channel::Reliable(0), vec![3; 5000])];
    for (channel, data) in &unconfirmed {
        pair.send(CLIENT, *channel, data).unwrap();
        pair.run(ms(60));
    }
    *pair.end(SERVER) = server(Config::default());
    pair.set_link("delay=20ms");
    pair.run(ms(3000));
    let handed_back = pair.events[CLIENT].iter().filter_map(|(_, event)| match event {
        Event::Unconfirmed { channel, data, .. } => Some((*channel, data.to_vec())),
        _ => None,
    });
    assert!(handed_back.eq(unconfirmed));
    assert_eq!(pair.closed(CLIENT), Some((Reason::SessionLost, true)));
}

#[test]
fn a_client_that_was_closed_while_away_learns_why_on_its_return() {
    let mut pair = Pair::new("delay=20ms");
    pair.set_link("loss=100%");
    let peer = pair.peer(SERVER);
    pair.end(SERVER).close_now(peer, Reason::Kicked("idle".into()));
    pair.run(ms(30_000));
    pair.set_link("delay=20ms");
    pair.run(ms(2000));
    assert_eq!(pair.closed(CLIENT), Some((Reason::Kicked("idle".into()), true)));
}

#[test]
fn an_unpinned_client_resumes_only_with_the_server_that_it_met() {
    let mut pair = Pair::dialing("delay=20ms", 1, Config::default(), Trust::unpinned());
    pair.run(ms(500));
    let other = SecretKey::from_bytes([8; 32]);
    let impostor = Endpoint::server(Config::default(), other.clone(), [1; 32]).unwrap();
    let true_server = std::mem::replace(pair.end(SERVER), impostor);
    pair.run(ms(9000));
    let impostor = std::mem::replace(pair.end(SERVER), true_server);
    pair.run(ms(2000));
    assert!(matches!(pair.notices(CLIENT)[..], [_, (_, None)]));

    *pair.end(SERVER) = impostor;
    pair.run(ms(17_000));
    assert_eq!(pair.closed(CLIENT), Some((Reason::WrongKey(other.public_key()), false)));
}

#[test]
fn a_sibling_of_the_server_cannot_declare_the_session_lost() {
    let mut sim = tickwire_link::Sim::new(1);
    let [home, sibling, player] =
        [server(Config::default()), server(Config::default()), client(Config::default(), 2)]
            .map(|end| sim.add(end));
    sim.link(player, home, &"delay=10ms,outage=1s..40s".parse().unwrap());
    sim.link(player, sibling, &"delay=20ms".parse().unwrap());
    sim[player].connect(&format!("{},{}", sibling.name(), home.name()), pinned()).unwrap();
    while sim.step(Time::ZERO + ms(45_000)) {}
    let told: Vec<Event> = std::iter::from_fn(|| sim[player].poll_event()).collect();
    assert!(matches!(told[..], [_, Event::Interrupted { .. }, Event::Restored { .. }]));
}

#[test]
fn traffic_crosses_key_updates_through_reordering() {
    let mut pair = Pair::new("delay=5ms,shuffle=5ms");
    for _ in 0..7000 {
        (0..10).for_each(|_| _ = pair.send(CLIENT, ORDERED, &[0; 1000]).unwrap());
        pair.run(ms(5));
        pair.events[SERVER].truncate(1);
    }
    assert!(pair.stats(SERVER).packets_received > 66_000);
    assert_eq!((pair.end(SERVER).dropped().total(), pair.notices(CLIENT)), (0, vec![]));
}
