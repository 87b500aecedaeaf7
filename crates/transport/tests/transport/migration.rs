//! A change of address.

use std::time::Duration;

use tickwire_transport::{Channel, Config, Event};
use tickwire_wire::{Node, Path, Time, Transmit};

use crate::harness::*;

const UNRELIABLE: Channel = Channel::Unreliable(0);

/// How long after the link's return each side has a message again, at a round trip of 100 ms.
fn recovery(channel: Channel, len: usize, cut: Duration, is_told: bool, seed: u64) -> [Duration; 2] {
    let mut pair = Pair::with("delay=50ms", seed, Config::default());
    pair.play(channel, len, ms(1000));
    pair.set_link("loss=100%");
    pair.play(channel, len, cut);
    // The link returns part of the way through a tick.
    let phase = ms(if cut.is_zero() { 0 } else { 1 + seed });
    [CLIENT, SERVER].into_iter().for_each(|side| _ = pair.send(side, channel, &vec![0; len]).unwrap());
    pair.run(phase);
    pair.change_address(CLIENT);
    pair.set_link("delay=50ms");
    let back = pair.sim.now();
    if is_told {
        pair.end(CLIENT).network_changed();
    }
    pair.run(ms(16) - phase);
    pair.play(channel, len, ms(1000));
    [CLIENT, SERVER].map(|side| pair.first_after(side, channel, back))
}

#[test]
fn messages_flow_within_two_round_trips_of_the_links_return() {
    for (channel, len, is_told) in [UNRELIABLE, ORDERED]
        .into_iter()
        .flat_map(|on| [(on, 60, false), (on, 60, true), (on, 1000, false), (on, 1000, true)])
    {
        let cuts = [0, 100, 500, 3000, 13_000]
            .into_iter()
            .flat_map(|cut| (0..10).map(move |seed| (cut + cut.min(100) * seed, seed)));
        let waits = cuts.map(|(cut, seed)| recovery(channel, len, ms(cut), is_told, seed));
        let [down, up] =
            waits.fold([Duration::ZERO; 2], |most, waits| [0, 1].map(|side| most[side].max(waits[side])));
        println!("{channel:?}, {len} B, told {is_told}: {down:?} down, {up:?} up");
        // A message longer than the client's probe must wait for the proof, which starts with the next probe.
        let probe_gap = ms(if len == 1000 && !is_told { 45 } else { 0 });
        assert!(down <= ms(200) + probe_gap && up <= ms(200));
    }
}

#[test]
fn a_thousand_messages_cross_a_cut_and_a_new_address_once_and_in_order() {
    for seed in 0..20 {
        let mut pair = Pair::with("4g", seed, Config::default());
        let mut back = Time::NEVER;
        for number in 0..1000u32 {
            match number {
                300 => pair.set_link("loss=100%"),
                600 => {
                    pair.change_address(CLIENT);
                    pair.set_link("4g");
                    back = pair.sim.now();
                }
                _ => {}
            }
            pair.send(CLIENT, ORDERED, &number.to_le_bytes()).unwrap();
            pair.run(ms(10));
        }
        pair.run(ms(2000));
        let numbers = pair
            .received(SERVER, ORDERED)
            .into_iter()
            .map(|(_, data)| u32::from_le_bytes(data.try_into().unwrap()));
        assert!(numbers.eq(0..1000) && pair.first_after(SERVER, ORDERED, back) < ms(1000));
        assert_eq!(
            pair.events[SERVER].iter().filter(|(_, event)| matches!(event, Event::Connected { .. })).count(),
            1
        );
    }
}

#[test]
fn what_was_known_of_the_old_path_is_forgotten_at_both_ends() {
    let mut pair = Pair::new("delay=200ms,loss=20%");
    pair.play(UNRELIABLE, 60, ms(10_000));
    let sent = pair.stats(SERVER).bytes_sent;
    pair.set_link("delay=5ms");
    pair.change_address(CLIENT);
    pair.play(UNRELIABLE, 60, ms(500));
    for stats in [CLIENT, SERVER].map(|side| pair.stats(side)) {
        assert!(stats.round_trip < ms(11) && stats.loss == 0.0, "{stats:?}");
    }
    assert!(pair.stats(SERVER).bytes_sent > sent);
}

#[test]
fn a_client_finds_its_server_at_the_address_that_its_name_now_has() {
    let mut pair = Pair::new("delay=20ms");
    pair.play(ORDERED, 60, ms(500));
    pair.change_address(SERVER);
    let moved = pair.sim.now();
    pair.play(ORDERED, 60, ms(1500));
    assert!(pair.first_after(SERVER, ORDERED, moved) < ms(700));
    assert!(pair.received(SERVER, ORDERED).len() > 120);
}

#[test]
fn a_copied_packet_from_a_false_address_moves_nothing_and_is_not_amplified() {
    let ([mut client, mut server], [to_server, to_client]) = wired();
    let (victim, mut buffer) = (Path::new([9; 40]), [0; Transmit::MAX_LEN]);
    let (mut from_victim, mut to_victim, mut delivered) = (0, 0, 0);
    for now in (1..300).map(|tick| Time::ZERO + ms(16 * tick)) {
        client.send(to_server, UNRELIABLE, &[0; 20]).unwrap();
        server.send(to_client, ORDERED, &[0; 1000]).unwrap();
        // The copy wins every race, and in the second half the true path carries nothing back.
        for mut datagram in drain(&mut client, now) {
            from_victim += datagram.len();
            server.handle_datagram(now, victim, &mut datagram);
        }
        while let Some(Transmit { path, len }) = server.poll_transmit(now, &mut buffer) {
            if path == victim {
                to_victim += len;
                assert!(to_victim <= from_victim);
            } else if now < Time::ZERO + ms(2400) {
                client.handle_datagram(now, HERE, &mut buffer[..len]);
            }
        }
        delivered += std::iter::from_fn(|| client.poll_event())
            .filter(|event| matches!(event, Event::Message { .. }))
            .count();
    }
    assert_eq!((server.path(to_client), delivered), (Some(HERE), 149));
}

#[test]
fn a_spare_socket_that_loses_the_race_holds_nothing_up() {
    let mut pair = Pair::new("delay=50ms");
    pair.play(ORDERED, 60, ms(1000));
    pair.set_link("loss=100%");
    pair.play(ORDERED, 60, ms(4000));
    pair.set_link("delay=50ms");
    pair.end(CLIENT).network_changed();
    let back = pair.sim.now();
    let mut stray = drain(pair.end(CLIENT), back).remove(0);
    pair.end(SERVER).handle_datagram(back, HERE, &mut stray);
    pair.play(ORDERED, 60, ms(1000));
    assert!(pair.first_after(CLIENT, ORDERED, back) <= ms(200));
}
