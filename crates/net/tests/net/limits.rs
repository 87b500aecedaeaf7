//! The figures of `docs/limits.md`, each at its edge and one past it.

use std::io::Write;
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::sync::{Arc, RwLock};

use tickwire_net::{Door, DoorError, DoorEvent, DoorOptions, Ending, NameService, Proxy, Rendezvous};

use super::*;

#[test]
fn the_defaults_are_as_stated() {
    let door = DoorOptions::default();
    assert_eq!((door.max_lines, door.max_message_len, door.backlog), (10_000, 256 << 10, 4 << 20));
    assert_eq!(
        [door.idle, door.lines.user_timeout, door.kcp.dead_after],
        [60, 15, 10].map(Duration::from_secs)
    );
    assert_eq!((Options::default().socket_buffer, Rendezvous::RELAY_RATE), (4 << 20, 250_000));
}

#[test]
fn a_doors_message_may_be_set_to_16_mebibytes() {
    let outcomes = [16 << 20, (16 << 20) + 1].map(|len| {
        let mut options = DoorOptions::default();
        options.max_message_len = len;
        Door::new(options).is_ok()
    });
    assert_eq!(outcomes, [true, false]);
}

#[test]
fn a_doors_longest_message_arrives_over_every_carrier() {
    for (listener, limit) in [262_144, 262_144, 262_144, 262_144, 174_752].into_iter().enumerate() {
        let mut doors = door::pair(DoorOptions::default());
        let [_, dialled] = door::opened(&mut doors, listener);
        let (server, client) = &mut doors;
        let outcomes = [limit, limit + 1].map(|len| client.send(dialled, &vec![7; len]));
        assert_eq!(outcomes, [Ok(()), Err(DoorError::TooLong(limit))]);
        let event = door::next(server, client, &mut Vec::new());
        assert!(matches!(event, DoorEvent::Message { data, .. } if data.len() == limit), "{listener}");
    }
}

#[test]
fn a_door_is_closed_on_one_byte_more_than_its_longest_message() {
    for listener in 0..5 {
        let mut options = DoorOptions::default();
        options.max_message_len = 5000;
        let server = door::pair(options.clone()).0;
        options.max_message_len = 5001;
        let mut doors = (server, door::pair(options).1);
        let [_, dialled] = door::opened(&mut doors, listener);
        let (server, client) = &mut doors;
        let events = [5000, 5001].map(|len| {
            client.send(dialled, &vec![7; len]).unwrap();
            door::next(server, client, &mut Vec::new())
        });
        assert!(matches!(
            events,
            [DoorEvent::Message { .. }, DoorEvent::Closed { why: Ending::Oversized, .. }]
        ));
    }
}

#[test]
fn a_packet_on_a_stream_has_1472_bytes() {
    let oversized = [1472u16, 1473].map(|len| {
        let server = Host::server("tcp://127.0.0.1:0", generate_key(), Options::default()).unwrap();
        let frame = [&len.to_be_bytes()[..], &vec![0x80; len.into()]].concat();
        TcpStream::connect(server.listening()[0].address).unwrap().write_all(&frame).unwrap();
        strangers::until(&server, |lines| lines.ended + lines.oversized > 0).oversized
    });
    assert_eq!(oversized, [0, 1]);
}

#[test]
fn a_name_at_a_rendezvous_has_128_bytes() {
    let (rendezvous, _stats) = p2p::rendezvous("127.0.0.1:0", 250_000);
    let [longest, past] = [128, 129].map(|len| format!("p2p://{rendezvous}/{}", "a".repeat(len)));
    join(&mut p2p::listed(&longest, Options::default()), longest, Options::default());
    let error = Host::server(past, generate_key(), Options::default()).unwrap_err();
    assert!(error.to_string().contains("1 to 128 bytes"), "{error}");
}

#[test]
fn stun_answers_20_bytes_with_44() {
    let mut options = Options::default();
    options.answers_stun = true;
    let server = Host::server("[::1]:0", generate_key(), options).unwrap();
    let socket = UdpSocket::bind("[::1]:0").unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.send_to(b"\0\x01\0\0\x21\x12\xa4\x42transaction!", server.local_addr()).unwrap();
    assert_eq!(socket.recv(&mut [0; 100]).unwrap(), 44);
}

#[test]
fn a_host_resolves_64_names_at_once() {
    let (gate, mut options) = (Arc::new(RwLock::new(())), options(Driver::Polled));
    let (_shut, waiting) = (gate.write().unwrap(), gate.clone());
    options.names = NameService::new(move |_| {
        drop(waiting.read());
        Ok(Vec::new())
    });
    let mut host = Host::unconnected(options).unwrap();
    let peers =
        Vec::from_iter((0..65).map(|nth| host.connect(format!("{nth}.test:1"), Trust::unpinned()).unwrap()));
    let event = host.wait_event(PATIENCE);
    assert!(
        matches!(event, Some(Event::Closed { peer, reason: Reason::Unreachable(_), .. }) if peer == peers[64])
    );
}

/// The most that a packet to this peer may have, and what one has once a transfer has probed up to `len`.
fn packet_lens(server: &mut Host, peer: PeerId, client: &mut Host, len: usize) -> [usize; 2] {
    let start = Instant::now();
    loop {
        server.send(peer, CHANNEL, &[7; 20_000]).unwrap();
        while !matches!(next(client, server), Event::Message { .. }) {}
        let packet_len = server.stats(peer).unwrap().packet_len;
        if packet_len >= len || start.elapsed() > PATIENCE {
            return [server.with_endpoint(|it| it.path(peer)).unwrap().max_len.into(), packet_len];
        }
    }
}

#[test]
fn a_packet_in_quic_has_1140_bytes() {
    for listen in ["quic://127.0.0.1:0", "https://127.0.0.1:0"] {
        let mut server = Host::server(listen, generate_key(), Options::default()).unwrap();
        let address = server.listening()[0];
        let (mut client, _, peer) = join(&mut server, address, Options::default());
        assert_eq!(packet_lens(&mut server, peer, &mut client, 1140), [1140; 2], "{listen}");
    }
}

#[test]
fn a_packet_through_a_relay_has_1000_bytes() {
    let (rendezvous, _stats) = p2p::rendezvous("127.0.0.1:0", u32::MAX);
    // It passes only what the rendezvous sends, so there is no direct path.
    let nat = Proxy::udp("127.0.0.1:0", rendezvous, Default::default(), 1).unwrap();
    let address = format!("p2p://{}/den", nat.local_addr());
    let mut server = p2p::listed(&address, Options::default());
    let (mut client, _, guest) = join(&mut server, address, Options::default());
    assert_eq!(packet_lens(&mut server, guest, &mut client, 1000), [1000; 2]);
}

#[test]
fn an_http_3_request_has_16_kibibytes() {
    let mut server = Host::server("https://127.0.0.1:0", generate_key(), Options::default()).unwrap();
    let host = server.listening()[0].address.to_string();
    // A request has 84 bytes beside its host and its path.
    let [longest, past] =
        [16_384, 16_385].map(|len| format!("https://{host}/{}", "a".repeat(len - 84 - host.len())));
    let _joined = join(&mut server, longest, Options::default());
    assert_eq!(server.socket_stats().lines.oversized, 0);
    let _refused = Host::client(past, Trust::unpinned(), Options::default()).unwrap();
    strangers::until(&server, |lines| lines.oversized > 0);
}

#[test]
fn a_door_queues_messages_until_over_4_mebibytes_wait() {
    let (server, mut client) = door::pair(DoorOptions::default());
    let line = client.dial(server.listening()[0]).unwrap();
    // Each takes a KiB with its length, and none leaves before a poll has found the line connected.
    let refusal = (0..5000).find_map(|nth| client.send(line, &[0; 1020]).err().zip(Some(nth)));
    assert_eq!(refusal, Some((DoorError::Full, 4096 + 1)));
}

#[test]
fn a_proxys_connection_holds_4096_reads_beside_the_one_that_each_of_its_threads_has() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy =
        Proxy::tcp("127.0.0.1:0", server.local_addr().unwrap(), "delay=1min".parse().unwrap(), 1).unwrap();
    let mut client = TcpStream::connect(proxy.local_addr()).unwrap();
    client.set_write_timeout(Some(Duration::from_millis(200))).unwrap();
    let start = Instant::now();
    while client.write(&[7; 1 << 16]).is_ok() || proxy.stats().up.datagrams < 4096 + 2 {
        assert!(start.elapsed() < PATIENCE, "{:?}", proxy.stats());
    }
    // The link counts its headers too.
    let read = proxy.stats().up;
    assert!(read.datagrams == 4096 + 2 && read.bytes <= read.datagrams * (1448 + 28), "{read:?}");
}

#[test]
#[ignore = "it waits for ten seconds"]
fn a_rendezvous_closes_a_visitor_that_asks_for_nothing_in_10_seconds() {
    let ((rendezvous, _stats), start) = (p2p::rendezvous("127.0.0.1:0", 0), Instant::now());
    let (mut visitor, _) = Host::client(rendezvous, Trust::unpinned(), Options::default()).unwrap();
    assert!(matches!(visitor.wait_event(PATIENCE), Some(Event::Connected { .. })));
    let event = visitor.wait_event(Duration::from_secs(15));
    assert!(matches!(event, Some(Event::Closed { reason: Reason::Kicked(_), .. })), "{event:?}");
    assert!(start.elapsed() >= Duration::from_secs(10));
}

#[test]
fn a_rendezvous_has_max_peers_visitors() {
    let mut options = Options::default();
    options.transport.max_peers = 2;
    let mut rendezvous = Rendezvous::new("127.0.0.1:0", generate_key(), options).unwrap();
    let (address, start) = (rendezvous.listening()[0], Instant::now());
    let visits = [(); 3].map(|()| {
        let (mut visitor, _) = Host::client(address, Trust::unpinned(), Options::default()).unwrap();
        loop {
            rendezvous.serve(Duration::from_millis(20));
            if let Some(event) = visitor.poll_event() {
                rendezvous.serve(Duration::from_millis(20));
                return (event, visitor);
            }
            assert!(start.elapsed() < PATIENCE);
        }
    });
    assert!(matches!(
        visits,
        [
            (Event::Connected { .. }, _),
            (Event::Connected { .. }, _),
            (Event::Closed { reason: Reason::Full, .. }, _)
        ]
    ));
}
