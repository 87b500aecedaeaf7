use tickwire_transport::{Config, Event, Reason, SendError};
use tickwire_wire::Time;

use crate::harness::*;

#[test]
fn a_close_delivers_what_is_queued_and_then_its_reason() {
    let reasons =
        [Reason::Finished, Reason::Kicked("cheating".into()), Reason::Game { code: 7, text: "战败".into() }];
    for (seed, reason) in (0..60).zip(reasons.iter().cycle()) {
        let mut pair = Pair::with("awful", seed, Config::default());
        (0..20).for_each(|_| _ = pair.send(SERVER, ORDERED, &[0; 500]).unwrap());
        let peer = pair.peer(SERVER);
        pair.end(SERVER).close(peer, reason.clone());
        assert_eq!(pair.send(SERVER, ORDERED, b"more"), Err(SendError::NotConnected));
        pair.run(ms(14_000));
        assert_eq!(pair.received(CLIENT, ORDERED).len(), 20);
        assert_eq!(
            [CLIENT, SERVER].map(|side| pair.closed(side)),
            [true, false].map(|by| Some((reason.clone(), by)))
        );
    }
}

#[test]
fn a_close_that_does_not_wait_names_what_it_cut_off() {
    let mut pair = Pair::new("delay=10ms");
    pair.send(SERVER, ORDERED, b"never sent").unwrap();
    let peer = pair.peer(SERVER);
    pair.end(SERVER).close_now(peer, Reason::Kicked("é".repeat(500)));
    pair.run(ms(100));
    assert_eq!(pair.closed(CLIENT), Some((Reason::Kicked("é".repeat(100)), true)));
    assert!(matches!(pair.outcomes(SERVER, ORDERED)[..], [(_, 0, false)]) && pair.closed(SERVER).is_some());
}

#[test]
fn heartbeats_keep_a_quiet_connection_and_silence_ends_it_on_time() {
    for (heartbeat, timeout, grace) in [(2000, 15_000, 60_000), (200, 3000, 0)] {
        let config = config(|config| {
            (config.heartbeat, config.timeout, config.grace) = (ms(heartbeat), ms(timeout), ms(grace))
        });
        let mut pair = Pair::with("4g", 1, config);
        pair.run(ms(600_000));
        assert!(pair.stats(CLIENT).packets_sent < 600_000 / heartbeat * 5 / 2);
        pair.set_link("loss=100%");
        let cut = pair.sim.now();
        pair.run(ms(timeout + grace + 100));
        for side in [CLIENT, SERVER] {
            assert_eq!(pair.closed(side), Some((Reason::TimedOut, false)));
            assert!(pair.events[side].last().unwrap().0 - cut > ms(timeout + grace - 2 * heartbeat));
        }
    }
}

#[test]
fn a_link_that_works_one_way_only_is_closed_at_both_ends() {
    for way in ["up", "down"] {
        let mut pair = Pair::new("delay=10ms");
        pair.set_link(&format!("delay=10ms,{way}.loss=100%"));
        pair.run(ms(77_200));
        assert_eq!(
            [CLIENT, SERVER].map(|side| pair.closed(side).unwrap().0),
            [Reason::TimedOut, Reason::TimedOut]
        );
    }
}

#[test]
fn the_id_of_a_closed_peer_never_reaches_its_successor() {
    let ([mut client, mut server], [old, _]) = wired();
    client.close(old, Reason::Finished);
    shuttle(&mut client, &mut server, Time::ZERO);
    assert!(matches!(client.poll_event(), Some(Event::Closed { .. })));
    let new = client.connect_by(HERE, pinned()).unwrap();
    shuttle(&mut client, &mut server, Time::ZERO);
    assert_eq!((new.index(), client.send(old, ORDERED, b"")), (old.index(), Err(SendError::NotConnected)));
    assert!(client.send(new, ORDERED, b"").is_ok());
}

#[test]
fn the_first_reason_stands_and_a_peer_in_its_handshake_can_be_closed() {
    let mut pair = Pair::new("delay=10ms");
    let peer = pair.peer(SERVER);
    pair.end(SERVER).close(peer, Reason::Kicked("first".into()));
    pair.end(SERVER).close_now(peer, Reason::ShuttingDown);
    pair.run(ms(100));
    assert_eq!(pair.closed(CLIENT), Some((Reason::Kicked("first".into()), true)));

    let mut pair = Pair::dialing("delay=10ms", 1, Config::default(), pinned());
    pair.run(ms(35));
    let peer = pair.end(SERVER).peers().next().unwrap();
    pair.end(SERVER).close(peer, Reason::ShuttingDown);
    pair.run(ms(100));
    assert_eq!(
        (pair.closed(CLIENT), pair.end(SERVER).peers().count()),
        (Some((Reason::ShuttingDown, true)), 0)
    );
}
