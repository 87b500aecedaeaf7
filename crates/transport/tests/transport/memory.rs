//! What a rude or slow peer can make a server hold, and for how long.

use allocation_counter::measure;
use tickwire_link::Sim;
use tickwire_transport::{Channel, Config, Event, Reason};
use tickwire_wire::{Node, Time};

use crate::harness::*;
use crate::stranger::{Stranger, varint};

/// Keeps the connection alive, and gives the second at which the server closes it, with its reason.
pub(crate) fn outlast(stranger: &mut Stranger) -> Option<(u64, Reason)> {
    (0..2000).find_map(|tenth| {
        stranger.now += ms(100);
        stranger.keep_up();
        std::iter::from_fn(|| stranger.server.poll_event()).find_map(|event| match event {
            Event::Closed { reason, .. } => Some((tenth / 10, reason)),
            _ => None,
        })
    })
}

pub(crate) fn fragment(first_byte: u8, sequence: u64, len: usize) -> Vec<u8> {
    [vec![first_byte], varint(sequence), varint(65_000), vec![0], varint(len as u64), vec![0; len]].concat()
}

#[test]
fn a_peer_that_leaves_a_reliable_message_unfinished_is_closed() {
    for frames in [fragment(0x88, 0, 100), vec![0xa0, 1, 0]] {
        let mut stranger = Stranger::connect();
        stranger.send(&frames);
        assert!(matches!(outlast(&mut stranger), Some((60..=80, Reason::Stalled))));
        assert_eq!(stranger.server.memory_held(), 0);
    }
}

#[test]
fn a_peer_that_never_reads_is_closed() {
    let mut stranger = Stranger::connect();
    (0..3).for_each(|_| _ = stranger.server.send(stranger.peer, ORDERED, &[0; 1 << 20]).unwrap());
    assert!(matches!(outlast(&mut stranger), Some((60..=80, Reason::Stalled))));
}

#[test]
fn pausing_does_not_save_a_peer_that_never_reads() {
    for (awake, paused) in [(42_000, 8000), (1, 200_000)] {
        let mut pair = Pair::with("delay=20ms", 1, config(|config| config.max_message_from_server = 1024));
        pair.reading[CLIENT] = false;
        (0..1100).for_each(|_| _ = pair.send(SERVER, ORDERED, &[0; 1000]).unwrap());
        pair.run(ms(5000));
        for _ in 0..5 {
            pair.run(ms(awake));
            pair.end(CLIENT).suspend();
            pair.run(ms(paused));
            pair.end(CLIENT).resume();
        }
        pair.run(ms(100));
        assert_eq!(pair.closed(SERVER), Some((Reason::Stalled, false)));
    }
}

#[test]
fn a_sequence_number_reserves_no_memory() {
    let mut stranger = Stranger::connect();
    (1..34).for_each(|thousands| stranger.send(&[vec![0xa0], varint(1000 * thousands), vec![1, 7]].concat()));
    stranger.receive();
    assert!(stranger.server.memory_held() < 40_000);
}

#[test]
fn tiny_fragments_are_put_off_until_larger_ones_have_come() {
    let mut stranger = Stranger::connect();
    let piece = |offset, len| {
        [vec![0xa8, 0], varint(1000), varint(offset), varint(len), vec![7; len as usize]].concat()
    };
    (0..8).for_each(|place| stranger.send(&piece(2 * place, 1)));
    // Of packets 0 to 8, the ack stops at 5.
    assert_eq!(stranger.receive()[0][..2], [0xc0, 5]);
    [piece(1, 999), piece(0, 1)].iter().for_each(|frames| stranger.send(frames));
    assert!(
        matches!(stranger.server.poll_event(), Some(Event::Message { data, .. }) if data == [7; 1000][..])
    );
}

#[test]
fn a_slow_reader_and_a_long_cut_are_no_stall() {
    let patient = config(|config| (config.stall_timeout, config.receive_window) = (ms(5000), 16 << 10));
    let mut pair = Pair::with("4g", 1, patient);
    (0..1000).for_each(|_| _ = pair.send(CLIENT, ORDERED, &[0; 1000]).unwrap());
    for round in 0..30 {
        pair.set_link(if (5..10).contains(&round) { "loss=100%" } else { "4g" });
        for (reading, span) in [(false, 3000), (true, 20)] {
            pair.reading[SERVER] = reading;
            pair.run(ms(span));
        }
    }
    assert_eq!((pair.received(SERVER, ORDERED).len(), pair.closed(CLIENT)), (1000, None));
}

#[test]
fn fragments_take_the_memory_that_came_and_those_that_loss_may_leave_are_swept() {
    let mut stranger = Stranger::connect();
    let held = measure(|| (0..50).for_each(|sequence| stranger.send(&fragment(0x28, sequence, 1))));
    // They announced 3 MB.
    assert!(held.bytes_max < 30_000, "{held:?}");
    stranger.receive();
    assert!(stranger.server.memory_held() > 20_000);
    assert_eq!((outlast(&mut stranger), stranger.server.memory_held()), (None, 0));
}

#[test]
fn the_budget_sheds_the_worst_holders_first_and_they_are_told() {
    let mut sim = Sim::new(1);
    let server = sim.add(server(config(|config| config.memory_budget = 1_000_000)));
    let clients = sim.add(client(Config::default(), 2));
    sim.link(clients, server, &"delay=10ms".parse().unwrap());
    (0..10).for_each(|_| _ = sim[clients].connect(&server.name(), pinned()).unwrap());
    while sim.step(Time::ZERO + ms(100)) {}
    let (peers, to_server): (Vec<_>, Vec<_>) =
        (sim[server].peers().collect(), sim[clients].peers().collect());

    // The last client fills the server's inbox, and the others its queues, each more than the one before.
    (0..400).for_each(|_| _ = sim[clients].send(to_server[9], ORDERED, &[0; 1000]).unwrap());
    while sim.step(Time::ZERO + ms(1000)) {}
    let held = measure(|| {
        for _ in 0..25 {
            for (place, peer) in peers[..9].iter().enumerate() {
                (0..=place).for_each(|_| _ = sim[server].send(*peer, Channel::Reliable(0), &[0; 960]));
                assert!(sim[server].memory_held() <= 1_000_000);
            }
        }
    });
    assert!(held.bytes_max < 1_500_000, "{held:?}");
    while sim.step(Time::ZERO + ms(3000)) {}
    let mut shed = |node| -> Vec<usize> {
        let events = std::iter::from_fn(|| sim[node].poll_event());
        events
            .filter(|event| matches!(event, Event::Closed { reason: Reason::OverBudget, .. }))
            .map(|event| event.peer().index())
            .collect()
    };
    assert_eq!([shed(server), shed(clients)], [[8, 9], [8, 9]]);
}

#[test]
fn half_finished_handshakes_hold_flat_memory_and_keep_nobody_out() {
    let mut server = server(Config::default());
    let mut flood = |rounds: std::ops::Range<u64>| {
        measure(|| {
            for round in rounds {
                let (mut seed, now) = ([0; 32], Time::ZERO + ms(2 * round));
                seed[..8].copy_from_slice(&round.to_le_bytes());
                let mut client = tickwire_transport::Endpoint::client(Config::default(), seed).unwrap();
                client.connect_by(HERE, pinned()).unwrap();
                let mut hello = drain(&mut client, now).remove(0);
                server.handle_datagram(now, HERE, &mut hello);
                client.handle_datagram(now, HERE, &mut drain(&mut server, now)[0]);
                server.handle_datagram(now, HERE, &mut drain(&mut client, now)[0]);
                assert_eq!(drain(&mut server, now)[0][0], 0x44);
            }
        })
    };
    assert!(flood(0..2500).bytes_current < 16 << 20);
    assert!(flood(2500..4000).bytes_current < 50_000);
    assert_eq!((server.peers().count(), server.has_event()), (2048, false));
}
