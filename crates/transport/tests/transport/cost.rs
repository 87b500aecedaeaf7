//! Bytes and memory.

use allocation_counter::measure;
use tickwire_link::Sim;
use tickwire_transport::{Channel, Config, Event, Repair};
use tickwire_wire::Time;

use crate::harness::*;

#[test]
fn a_small_message_pays_19_bytes_of_header_and_tag_and_2_of_frame() {
    let ([mut client, _], [peer, _]) = wired();
    client.channel(peer, Channel::Unreliable(0)).unwrap().repair = Repair::Off;
    client.send(peer, Channel::Unreliable(0), &[0; 32]).unwrap();
    assert_eq!(drain(&mut client, Time::ZERO + ms(1))[0].len(), 19 + 2 + 32);
}

#[test]
fn a_warm_endpoint_allocates_nothing_even_under_loss() {
    let mut sim = Sim::new(1);
    let fast = config(|config| config.channel_defaults.repair = Repair::Fast);
    let nodes = [sim.add(client(fast, 2)), sim.add(server(Config::default()))];
    sim[nodes[CLIENT]].connect(&nodes[SERVER].name(), pinned()).unwrap();
    let (mut peers, mut messages) = ([None; 2], 0);
    let mut play = |link: &str, ticks: u32| {
        sim.link(nodes[CLIENT], nodes[SERVER], &link.parse().unwrap());
        measure(|| {
            for _ in 0..ticks {
                let end = sim.now() + ms(16);
                while sim.step(end) {}
                for (node, known) in nodes.into_iter().zip(&mut peers) {
                    while let Some(event) = sim[node].poll_event() {
                        match event {
                            Event::Connected { peer, .. } => *known = Some(peer),
                            Event::Message { .. } => messages += 1,
                            _ => {}
                        }
                    }
                    for (peer, class) in known.iter().flat_map(|peer| CLASSES.map(|class| (*peer, class))) {
                        sim[node].send_with_receipt(peer, class(0), &[0; 60]).unwrap();
                    }
                }
            }
        })
    };
    // Queues grow to the worst that they have seen, so the warm-up is on the worse link.
    play("awful,shuffle=30ms", 6000);
    play("4g,shuffle=10ms", 1000);
    // That is 10,000 packets. Chance may still give some queue a new longest.
    assert!(play("4g,shuffle=10ms", 5000).count_total < 4);
    assert!(messages > 90_000);
}

#[test]
fn an_idle_connection_holds_under_8_kib_even_after_a_burst() {
    const CLIENTS: i64 = 200;
    let mut kept = None;
    let held = measure(|| {
        let (mut clients, mut server) =
            (client(Config::default(), 2), server(config(|config| config.handshakes_per_second = 1_000_000)));
        (0..CLIENTS).for_each(|_| _ = clients.connect_by(HERE, pinned()).unwrap());
        let mut now = Time::ZERO;
        while server.peers().count() < CLIENTS as usize {
            now += ms(10);
            shuttle(&mut clients, &mut server, now);
        }
        for peer in server.peers().collect::<Vec<_>>() {
            for channel in CLASSES.map(|class| class(0)).repeat(100) {
                server.send(peer, channel, &[0; 20]).unwrap();
            }
            for _ in 0..3 {
                now += ms(40);
                shuttle(&mut clients, &mut server, now);
            }
        }
        (0..10).for_each(|second| shuttle(&mut clients, &mut server, now + ms(1000 * second)));
        assert_eq!(std::iter::from_fn(|| server.poll_event()).count(), CLIENTS as usize);
        kept = Some(server);
    });
    assert!(held.bytes_current / CLIENTS < 8192, "{} bytes", held.bytes_current / CLIENTS);
}
