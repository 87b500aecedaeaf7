use tickwire_link::Sim;
use tickwire_transport::{
    Cipher, Config, ConfigError, ConnectError, Endpoint, Event, Reason, SecretKey, Trust,
};
use tickwire_wire::{Node, Path, Time};

use crate::harness::*;

#[test]
fn both_ciphers_connect_in_two_round_trips_and_hide_the_text() {
    for cipher in [Cipher::Aes128Gcm, Cipher::ChaCha20Poly1305] {
        let mut pair = Pair::with("delay=20ms", 1, config(|config| config.cipher = cipher));
        assert_eq!(pair.events[CLIENT][0].0, Time::ZERO + ms(80));
        pair.send(CLIENT, ORDERED, b"a secret").unwrap();
        let now = pair.sim.now();
        let mut sealed = drain(pair.end(CLIENT), now).pop().unwrap();
        assert!(!sealed.windows(6).any(|text| text == b"secret"));
        pair.end(SERVER).handle_datagram(now, HERE, &mut sealed);
        pair.run(ms(1));
        assert_eq!(pair.received(SERVER, ORDERED)[0].1, b"a secret");
    }
}

#[test]
fn another_key_than_the_pinned_one_is_refused_and_an_unpinned_client_learns_it() {
    let other = Trust::pin(SecretKey::from_bytes([8; 32]).public_key());
    let mut pair = Pair::dialing("4g", 1, Config::default(), other);
    pair.run(ms(2000));
    assert_eq!(
        (pair.closed(CLIENT), pair.events[SERVER].len()),
        (Some((Reason::WrongKey(KEY.public_key()), false)), 0)
    );

    let mut pair = Pair::dialing("4g", 1, Config::default(), Trust::unpinned());
    pair.run(ms(2000));
    assert!(
        matches!(pair.events[CLIENT][..], [(_, Event::Connected { server_key, .. })] if server_key == Some(KEY.public_key()))
    );
}

#[test]
fn a_handshake_survives_loss_damage_and_duplicates_and_makes_one_peer() {
    for seed in 0..100 {
        let mut pair = Pair::with("awful,corrupt=20%,duplicate=30%,shuffle=100ms", seed, Config::default());
        pair.run(ms(1000));
        assert_eq!((pair.events.each_ref().map(Vec::len), pair.end(SERVER).peers().count()), ([1, 1], 1));
    }
}

#[test]
fn a_fifth_client_hears_that_four_seats_are_full_within_a_second() {
    let told = (0..100).filter(|&seed| {
        let mut sim = Sim::new(seed);
        let server = sim.add(server(config(|config| config.max_peers = 4)));
        let mut last = server;
        for number in 0..5 {
            last = sim.add(client(Config::default(), number));
            sim.link(
                last,
                server,
                &if number < 4 { "perfect" } else { "delay=50ms,loss=10%" }.parse().unwrap(),
            );
            sim[last].connect(&server.name(), pinned()).unwrap();
        }
        while sim.step(Time::ZERO + ms(1000)) {}
        matches!(sim[last].poll_event(), Some(Event::Closed { reason: Reason::Full, by_peer: true, .. }))
    });
    assert!(told.count() >= 99);
}

#[test]
fn silence_and_a_client_at_the_address_each_have_their_reason() {
    let mut pair = Pair::dialing("loss=100%", 1, Config::default(), pinned());
    pair.run(ms(20_000));
    assert_eq!(
        (pair.closed(CLIENT), pair.events[CLIENT][0].0),
        (Some((Reason::NoAnswer, false)), Time::ZERO + ms(10_000))
    );

    let (mut a, mut b) = (client(Config::default(), 1), client(Config::default(), 2));
    a.connect_by(HERE, pinned()).unwrap();
    shuttle(&mut a, &mut b, Time::ZERO);
    assert!(matches!(a.poll_event(), Some(Event::Closed { reason: Reason::NotListening, .. })));
}

#[test]
fn a_cookie_is_good_only_from_its_address_and_for_a_while() {
    for (from, delay, peers) in [(HERE, 0, 1), (Path::new([2; 40]), 0, 0), (HERE, 22_000, 0)] {
        let (mut client, mut server) = (client(Config::default(), 2), server(Config::default()));
        client.connect_by(HERE, pinned()).unwrap();
        let mut hello = drain(&mut client, Time::ZERO).remove(0);
        server.handle_datagram(Time::ZERO, HERE, &mut hello);
        let mut challenge = drain(&mut server, Time::ZERO).remove(0);
        assert!(challenge.len() <= hello.len() && server.peers().count() == 0);
        client.handle_datagram(Time::ZERO, HERE, &mut challenge);
        server.handle_datagram(Time::ZERO + ms(delay), from, &mut drain(&mut client, Time::ZERO)[0]);
        assert_eq!(server.peers().count(), peers);

        // A client whose cookie was turned down starts again by itself.
        shuttle(&mut client, &mut server, Time::ZERO + ms(200));
        shuttle(&mut client, &mut server, Time::ZERO + ms(400));
        assert!(matches!(server.poll_event(), Some(Event::Connected { .. })));
    }
}

#[test]
fn a_client_that_never_finishes_gives_way_to_the_next_unseen() {
    for (wait, is_admitted) in [(5000, false), (11_000, true)] {
        let one_seat = config(|config| config.max_peers = 1);
        let mut pair = Pair::dialing("delay=10ms,up.outage=35ms..100s", 1, one_seat, pinned());
        pair.run(ms(wait));
        let (next, server) = (pair.sim.add(client(Config::default(), 3)), pair.nodes[SERVER]);
        pair.sim.link(next, server, &"perfect".parse().unwrap());
        pair.sim[next].connect(&server.name(), pinned()).unwrap();
        pair.run(ms(100));
        assert_eq!(matches!(pair.sim[next].poll_event().unwrap(), Event::Connected { .. }), is_admitted);
        assert_eq!(pair.events[SERVER].len(), usize::from(is_admitted));
    }
}

#[test]
fn the_first_of_several_addresses_to_take_us_wins_and_an_unknown_name_is_reported() {
    let mut sim = Sim::new(1);
    let other_key = Endpoint::server(Config::default(), SecretKey::from_bytes([8; 32]), [1; 32]).unwrap();
    let [dead, wrong, right] =
        [server(Config::default()), other_key, server(Config::default())].map(|end| sim.add(end));
    let player = sim.add(client(Config::default(), 2));
    sim.link(player, wrong, &"delay=1ms".parse().unwrap());
    sim.link(player, right, &"delay=50ms".parse().unwrap());
    let mut dial = |names: &[String]| {
        sim[player].connect(&names.join(","), pinned()).unwrap();
        let start = sim.now();
        while !sim[player].has_event() {
            sim.step(Time::NEVER);
        }
        let reason = if let Some(Event::Closed { reason, .. }) = sim[player].poll_event() {
            Some(reason)
        } else {
            None
        };
        (reason, (sim.now() - start).as_millis())
    };
    assert_eq!(dial(&[dead.name(), wrong.name(), right.name()]), (None, 200));
    assert!(matches!(dial(&[dead.name(), wrong.name()]), (Some(Reason::WrongKey(_)), 1002)));
    assert_eq!(dial(&["nowhere".into()]).0, Some(Reason::Unreachable("no node has that name".into())));
}

#[test]
fn a_crowd_is_admitted_at_the_budgeted_rate_by_coming_back_when_told() {
    let mut sim = Sim::new(1);
    let server = sim.add(server(config(|config| config.handshakes_per_second = 100)));
    let crowd = sim.add(client(Config::default(), 2));
    sim.link(crowd, server, &"delay=10ms".parse().unwrap());
    (0..128).for_each(|_| _ = sim[crowd].connect(&server.name(), pinned()).unwrap());
    let admitted = [1000, 3000].map(|millis| {
        while sim.step(Time::ZERO + ms(millis)) {}
        sim[server].peers().count()
    });
    assert!(matches!(admitted, [70..=108, 128]), "{admitted:?}");
    // Repeating on their own timers they would have been put off some 400 times.
    assert!(sim[server].dropped().overload < 160, "{:?}", sim[server].dropped());
}

#[test]
fn one_address_that_spends_the_whole_budget_keeps_no_other_waiting() {
    let (mut server, mut rude) = (server(Config::default()), client(Config::default(), 99));
    rude.connect_by(HERE, pinned()).unwrap();
    server.handle_datagram(Time::ZERO, HERE, &mut drain(&mut rude, Time::ZERO)[0]);
    rude.handle_datagram(Time::ZERO, HERE, &mut drain(&mut server, Time::ZERO)[0]);
    let mut false_init = drain(&mut rude, Time::ZERO)[0][..33].to_vec();
    false_init.extend(crc32fast::hash(&false_init).to_le_bytes());
    let admitted = (1..50).filter(|&seed| {
        let (mut player, mut home, now) =
            (client(Config::default(), seed), HERE, Time::ZERO + ms(3 * u64::from(seed)));
        home.origin = seed.into();
        (0..20).for_each(|_| server.handle_datagram(now, HERE, &mut false_init.clone()));
        drain(&mut server, now);
        player.connect_by(HERE, pinned()).unwrap();
        for _ in 0..2 {
            server.handle_datagram(now, home, &mut drain(&mut player, now)[0]);
            player.handle_datagram(now, HERE, &mut drain(&mut server, now)[0]);
        }
        player.has_event()
    });
    // One may share a bucket with another.
    assert!(admitted.count() >= 47);
}

#[test]
fn a_client_that_is_put_off_for_too_long_is_told_that_the_server_is_busy() {
    let mut pair =
        Pair::dialing("delay=10ms", 1, config(|config| config.handshakes_per_second = 1), pinned());
    let server = pair.nodes[SERVER].name();
    (0..40).for_each(|_| _ = pair.end(CLIENT).connect(&server, pinned()).unwrap());
    pair.run(ms(10_100));
    assert_eq!(pair.closed(CLIENT), Some((Reason::Busy, true)));
}

#[test]
fn one_endpoint_dials_and_accepts() {
    let mut ends = [1, 2].map(|seed| Endpoint::server(Config::default(), KEY, [seed; 32]).unwrap());
    ends.iter_mut().for_each(|end| _ = end.connect_by(HERE, pinned()).unwrap());
    let [a, b] = &mut ends;
    shuttle(a, b, Time::ZERO);
    for end in &mut ends {
        assert_eq!(
            std::iter::from_fn(|| end.poll_event()).filter(|e| matches!(e, Event::Connected { .. })).count(),
            2
        );
    }
}

#[test]
fn settings_that_cannot_work_are_named() {
    let error = |change: fn(&mut Config)| Endpoint::client(config(change), [0; 32]).unwrap_err();
    assert_eq!(error(|config| config.timeout = ms(1000)), ConfigError::Heartbeat);
    assert_eq!(
        error(|config| config.receive_window = 1).to_string(),
        "receive_window must be from 16384 to 1073741824"
    );
    let mut single = client(config(|config| config.max_peers = 1), 1);
    assert_eq!(
        [(); 2].map(|()| single.connect_by(HERE, pinned()).err()),
        [None, Some(ConnectError::TooManyPeers)]
    );
}
