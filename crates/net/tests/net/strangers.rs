//! What else comes to a port that is open to the world.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream, UdpSocket};
use std::time::{Duration, Instant};

use tickwire_net::{Host, LineStats, Options, generate_key};
use tickwire_transport::{Event, Trust};

use super::carriers::EVERY_CARRIER;
use super::{CHANNEL, PATIENCE, join, next};

fn call(server: &Host, listener: usize, bytes: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(server.listening()[listener].address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(bytes).unwrap();
    stream
}

pub(super) fn until(server: &Host, is_met: impl Fn(LineStats) -> bool) -> LineStats {
    let start = Instant::now();
    while !is_met(server.socket_stats().lines) {
        assert!(start.elapsed() < PATIENCE, "{:?}", server.socket_stats());
        std::thread::sleep(Duration::from_millis(5));
    }
    server.socket_stats().lines
}

fn upgrade(headers: &str) -> Vec<u8> {
    let fixed = "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==";
    format!("GET /any HTTP/1.1\r\nHost: game\r\n{fixed}\r\n{headers}\r\n").into()
}

/// The status of the answer, and the connection after its head.
fn open(server: &Host, headers: &str) -> (String, TcpStream) {
    let stream = call(server, 2, &upgrade(headers));
    let head = Vec::from_iter(
        BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()),
    );
    (head[0][9..12].into(), stream)
}

#[test]
fn another_protocol_or_an_oversized_frame_is_closed_at_once_and_counted() {
    let server = Host::server(EVERY_CARRIER, generate_key(), Options::default()).unwrap();
    let (http, tls) = (b"GET / HTTP/1.1\r\nHost: game\r\n\r\n", [0x16, 3, 1, 2, 0, 1]);
    let _calls =
        [call(&server, 1, http), call(&server, 1, &tls), call(&server, 2, http), call(&server, 2, &tls)];
    let mut text = open(&server, "").1;
    text.write_all(&[0x81, 0x81, 0, 0, 0, 0, b'a']).unwrap();
    let (_secure, mut quic) = (call(&server, 3, http), server.listening()[4]);
    assert_eq!(until(&server, |it| it.wrong_protocol == 6).open, 0);
    quic.carrier = tickwire_net::Carrier::WebTransport;
    let client = Host::client(quic, Trust::unpinned(), Options::default()).unwrap();
    until(&client.0, |it| it.wrong_protocol > 0);
    drop(client);
    assert_eq!(until(&server, |it| it.wrong_protocol > 6).open, 0);

    let (_tcp, mut large) = (call(&server, 1, &1473u16.to_be_bytes()), open(&server, "").1);
    large.write_all(&[0x82, 0xff, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0]).unwrap();
    let mut endless = call(&server, 2, b"GET / HTTP/1.1\r\nCookie: ");
    _ = endless.write_all(&[b'a'; 100_000]);
    assert_eq!(until(&server, |it| it.oversized == 3).open, 0);
    assert_eq!(large.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_connection_that_carries_no_session_is_closed_after_ten_seconds_and_one_that_does_is_not() {
    let mut options = Options::default();
    options.transport.timeout = Duration::from_secs(60);
    let mut server = Host::server(EVERY_CARRIER, generate_key(), options.clone()).unwrap();
    let address = server.listening()[1];
    let (mut client, peer, _) = join(&mut server, address, options);
    let start = Instant::now();
    let _silent = [call(&server, 1, b""), call(&server, 2, b"")];
    let mut slow = [call(&server, 1, &[5, 0]), call(&server, 2, b"GET /"), open(&server, "").1];
    while server.socket_stats().lines.open != 1 || start.elapsed() < Duration::from_secs(1) {
        slow[..2].iter_mut().for_each(|stream| _ = stream.write(b"a"));
        std::thread::sleep(Duration::from_millis(500));
        assert!(start.elapsed() < PATIENCE);
    }
    let LineStats { silent, no_session, abandoned, .. } = server.socket_stats().lines;
    assert!((silent, no_session, abandoned) == (2, 3, 0) && start.elapsed() >= Duration::from_secs(10));
    client.send(peer, CHANNEL, b"still here").unwrap();
    assert!(matches!(next(&mut server, &mut client), Event::Message { .. }));
    assert_eq!(client.socket_stats().lines.ended, 0);
}

#[test]
fn a_page_is_let_in_only_from_an_origin_that_is_allowed() {
    let origins = [
        "http://localhost:5173",
        "https://game.example",
        "https://game.example.evil",
        "null",
        "http://localhost.evil",
    ];
    for (allowed, statuses) in [
        (&[][..], ["101", "403", "403", "403", "403"]),
        (&["https://Game.example/"], ["403", "101", "403", "403", "403"]),
        (&["*"], ["101"; 5]),
    ] {
        let mut options = Options::default();
        options.lines.origins = allowed.iter().map(ToString::to_string).collect();
        let server = Host::server(EVERY_CARRIER, generate_key(), options).unwrap();
        assert_eq!(origins.map(|origin| open(&server, &format!("Origin: {origin}\r\n")).0), statuses);
        until(&server, |it| {
            it.forbidden == statuses.iter().filter(|status| **status == "403").count() as u64
        });
    }
}

/// The address that the server has for a client whose packets come over a WebSocket with these headers.
fn address_behind(headers: &str, trusted: &[&str]) -> SocketAddr {
    let mut options = Options::default();
    options.lines.trusted_proxies = trusted.iter().map(|ip| ip.parse().unwrap()).collect();
    let mut server = Host::server(EVERY_CARRIER, generate_key(), options).unwrap();
    let (mut stream, relay) = (open(&server, headers).1, UdpSocket::bind("127.0.0.1:0").unwrap());
    let _client = Host::client(relay.local_addr().unwrap(), Trust::unpinned(), Options::default()).unwrap();
    stream.set_read_timeout(Some(Duration::from_millis(50))).unwrap();
    let (mut packet, start) = ([0; 1500], Instant::now());
    loop {
        let (len, client) = relay.recv_from(&mut packet).unwrap();
        let head = [&[0x82, 0xfe][..], &(len as u16).to_be_bytes(), &[0; 4]].concat();
        stream.write_all(&[&head, &packet[..len]].concat()).unwrap();
        while stream.read_exact(&mut packet[..2]).is_ok() {
            let len = usize::from(packet[1]);
            stream.read_exact(&mut packet[..len]).unwrap();
            relay.send_to(&packet[..len], client).unwrap();
        }
        if let Some(Event::Connected { peer, .. }) = server.poll_event() {
            return server.peer_addr(peer).unwrap();
        }
        assert!(start.elapsed() < PATIENCE);
    }
}

#[test]
fn only_a_trusted_proxy_can_name_the_clients_address() {
    let chain = "X-Forwarded-For: 192.0.2.66, 2001:db8::7\r\nX-Forwarded-For: 10.0.0.2\r\n";
    for (headers, trusted, expected) in [
        (chain, &[][..], "127.0.0.1"),
        (chain, &["127.0.0.1"], "10.0.0.2"),
        (chain, &["127.0.0.1", "10.0.0.2"], "2001:db8::7"),
        ("X-Forwarded-For: 192.0.2.66, unknown\r\n", &["127.0.0.1"], "127.0.0.1"),
    ] {
        assert_eq!(address_behind(headers, trusted).ip().to_string(), expected);
    }
}
