//! What the game is told of a cut, and when.

use tickwire_transport::{Absence, Channel, Config, Event, Reason};
use tickwire_wire::{Node, Time};

use crate::harness::*;
use crate::stranger::Stranger;

const UNRELIABLE: Channel = Channel::Unreliable(0);

/// Cuts `4g` for 6 s while these sides send at 30 Hz. Gives the longest wait for each notice, in ms.
fn longest_waits(senders: &[usize]) -> [u128; 2] {
    let mut longest = [0, 0];
    for seed in 0..50 {
        let (mut pair, mut changes) = (Pair::with("4g", seed, Config::default()), Vec::new());
        for (link, ticks) in [("4g", 90 + seed), ("loss=100%", 180), ("4g", 90)] {
            pair.set_link(link);
            changes.push(pair.sim.now());
            for _ in 0..ticks {
                senders.iter().for_each(|side| _ = pair.send(*side, UNRELIABLE, &[0; 50]).unwrap());
                pair.run(ms(33));
            }
        }
        for side in [CLIENT, SERVER] {
            let [(cut, Some(Absence::Silent)), (back, None)] = pair.notices(side)[..] else {
                panic!("seed {seed}: {:?}", pair.notices(side))
            };
            assert!(cut > changes[1] && back > changes[2]);
            longest = [
                longest[0].max((cut - changes[1]).as_millis()),
                longest[1].max((back - changes[2]).as_millis()),
            ];
        }
    }
    longest
}

#[test]
fn a_cut_is_told_within_a_second_in_play_even_to_a_side_that_only_listens() {
    for senders in [&[CLIENT, SERVER][..], &[CLIENT], &[SERVER]] {
        let waits = longest_waits(senders);
        println!("senders {senders:?}: {waits:?} ms");
        assert!(waits[0] <= 1000 && waits[1] <= 1000, "{senders:?}: {waits:?}");
    }
}

#[test]
fn a_cut_is_told_within_five_seconds_when_idle() {
    let waits = longest_waits(&[]);
    println!("idle: {waits:?} ms");
    assert!(waits[0] <= 5000 && waits[1] <= 1000, "{waits:?}");
}

#[test]
fn an_idle_hour_on_4g_raises_no_alarm_and_sends_little_but_heartbeats() {
    for seed in 0..20 {
        let mut pair = Pair::with("4g", seed, Config::default());
        pair.run(ms(3_600_000));
        assert_eq!(pair.events.each_ref().map(Vec::len), [1, 1], "seed {seed}");
        // Each side's 1,800 heartbeats are acked, and a tenth of them must be asked about.
        let up = pair.sim.stats(pair.nodes[CLIENT], pair.nodes[SERVER]);

        assert!(up.datagrams < 4200, "{up:?}");
    }
}

#[test]
fn play_on_every_preset_raises_no_alarm() {
    for (link, _) in tickwire_link::PRESETS {
        let mut pair = Pair::new(link);
        pair.play(UNRELIABLE, 50, ms(600_000));
        assert_eq!([CLIENT, SERVER].map(|side| pair.notices(side)), [[], []], "{link}");
    }
}

#[test]
fn an_idle_client_sleeps_until_its_heartbeat_and_a_suspended_one_for_good() {
    let ([mut client, _], _) = wired();
    assert_eq!(client.poll_deadline(), Time::ZERO + ms(2000));
    client.suspend();
    assert_eq!((drain(&mut client, Time::ZERO).len(), client.poll_deadline()), (3, Time::NEVER));
}

#[test]
fn a_cut_is_not_taken_for_a_lossy_path() {
    let mut pair = Pair::new("delay=20ms");
    for (link, span) in [("delay=20ms", 2000), ("loss=100%", 3000), ("delay=20ms", 2000)] {
        pair.set_link(link);
        pair.play(UNRELIABLE, 50, ms(span));
    }
    assert!([CLIENT, SERVER].iter().all(|side| pair.stats(*side).loss < 0.01));
}

#[test]
fn clients_that_are_cut_off_together_try_less_and_less_often_and_not_in_step() {
    let (mut clients, mut server) = (client(Config::default(), 2), server(Config::default()));
    (0..16).for_each(|_| _ = clients.connect_by(HERE, pinned()).unwrap());
    (0..30).for_each(|millis| shuttle(&mut clients, &mut server, Time::ZERO + ms(millis)));
    let mut hellos = Vec::new();
    while let now = clients.poll_deadline()
        && now < Time::ZERO + ms(60_000)
    {
        hellos.extend(drain(&mut clients, now).iter().filter(|datagram| datagram[0] == 0x41).map(|_| now));
    }
    let within = |from, to| {
        hellos.iter().filter(|at| (Time::ZERO + ms(from)..Time::ZERO + ms(to)).contains(at)).count()
    };
    assert!(within(4000, 5000) > 4 * 16 && (8 * 16..12 * 16).contains(&within(50_000, 60_000)));
    assert!((5000..6000).all(|step| within(10 * step, 10 * step + 10) <= 3));
}

#[test]
fn a_peer_that_comes_and_goes_cannot_flood_a_game_that_is_not_reading() {
    let mut stranger = Stranger::connect();
    stranger.keep_up();
    for frames in [&[0x08][..], &[]].repeat(100) {
        stranger.send(frames);
        stranger.receive();
    }
    stranger.send(&[0x08]);
    let mut events = Vec::new();
    while let Some(event) = stranger.server.poll_event() {
        events.push(event);
        stranger.receive();
    }
    assert!(matches!(
        events[..],
        [_, _, _, Event::Restored { .. }, Event::Interrupted { cause: Absence::Suspended, .. }]
    ));
}

#[test]
fn a_loop_that_is_always_late_still_notices_a_dead_peer() {
    let ([_, mut server], [_, peer]) = wired();
    server.send(peer, ORDERED, b"anyone?").unwrap();
    let mut told = Vec::new();
    for second in 0..80 {
        drain(&mut server, Time::ZERO + ms(1000 * second));
        told.extend(std::iter::from_fn(|| server.poll_event()).map(|event| (second, event)));
    }
    assert!(matches!(
        told[..],
        [(..=2, Event::Interrupted { .. }), _, (75..=76, Event::Closed { reason: Reason::TimedOut, .. })]
    ));
}

#[test]
fn a_path_that_lets_only_handshakes_through_is_a_cut() {
    let (mut ends, _) = wired();
    let mut told = [Vec::new(), Vec::new()];
    for now in (1..8500).map(|step| Time::ZERO + ms(10 * step)) {
        for side in [CLIENT, SERVER] {
            for mut datagram in drain(&mut ends[side], now)
                .into_iter()
                .filter(|datagram| side == CLIENT || datagram[0] < 0x80)
            {
                ends[1 - side].handle_datagram(now, HERE, &mut datagram);
            }
            told[side].extend(ends[side].poll_event());
        }
    }
    assert!(
        told.iter().all(|told| matches!(told[..], [Event::Interrupted { .. }, Event::Closed { .. }])),
        "{told:?}"
    );
}
