//! Whole messages, for clients that do not embed the transport.

use std::io::{Read, Write};
use std::net::{TcpStream, UdpSocket};
use std::time::{Duration, Instant};

use tickwire_net::{
    Carrier, Door, DoorError, DoorEvent, DoorOptions, Ending, KcpFec, KcpOptions, KcpSeal, LineId, Proxy,
};

use super::PATIENCE;
use super::carriers::ROUGH;

const EVERY_CARRIER: &str =
    "tcp://127.0.0.1:0,ws://127.0.0.1:0,wss://127.0.0.1:0,quic://127.0.0.1:0,kcp://127.0.0.1:0";

pub(super) fn pair(mut options: DoorOptions) -> (Door, Door) {
    let server = Door::open(EVERY_CARRIER, options.clone()).unwrap();
    options.lines.tls = tickwire_net::Tls::default().pin(options.lines.tls.hashes());
    (server, Door::new(options).unwrap())
}

/// The next event of `door`, while `other` is kept going and keeps its events.
pub(super) fn next(door: &mut Door, other: &mut Door, kept: &mut Vec<DoorEvent>) -> DoorEvent {
    let start = Instant::now();
    loop {
        kept.extend(std::iter::from_fn(|| other.poll_event()));
        if let Some(event) = door.wait_event(Duration::from_millis(1)) {
            return event;
        }
        assert!(start.elapsed() < PATIENCE, "{:?} {:?}", door.stats(), other.stats());
    }
}

/// Sends messages of many sizes through a rough network. The server sends them back and closes.
fn echo((server, client): &mut (Door, Door), listener: usize) {
    let mut place = server.listening()[listener];
    let start = if matches!(place.carrier, Carrier::Quic | Carrier::Kcp) { Proxy::udp } else { Proxy::tcp };
    let proxy = start("127.0.0.1:0", place.address, ROUGH.parse().unwrap(), 1).unwrap();
    place.address = proxy.local_addr();
    let messages =
        Vec::from_iter((0..40).map(|number| vec![number as u8; [0, 1, 1376, 1377, 60_000][number % 5]]));
    let (dialled, mut echoes) = (client.dial(place).unwrap(), Vec::new());
    messages.iter().for_each(|message| client.send(dialled, message).unwrap());

    let DoorEvent::Opened { line, carrier, .. } = next(server, client, &mut echoes) else { panic!() };
    assert_eq!(carrier, place.carrier);
    for message in &messages {
        assert!(
            matches!(next(server, client, &mut echoes), DoorEvent::Message { data, .. } if data == message),
            "{carrier}"
        );
        server.send(line, message).unwrap();
    }
    server.close(line);
    assert_eq!(server.send(line, b"late"), Err(DoorError::Closed));
    let last = next(server, client, &mut echoes);
    assert!(matches!(last, DoorEvent::Closed { why: Ending::Ended, .. }), "{carrier}: {last:?}");
    while echoes.len() < messages.len() {
        echoes.push(next(client, server, &mut Vec::new()));
    }
    let is_echo = |(event, message)| matches!(event, &DoorEvent::Message { line, ref data, .. } if line == dialled && data == message);
    assert!(echoes.iter().zip(&messages).all(is_echo), "{carrier}");
}

#[test]
fn messages_come_whole_and_in_order_over_every_carrier_and_a_close_loses_none() {
    (0..5).for_each(|listener| echo(&mut pair(DoorOptions::default()), listener));
}

#[test]
fn kcp_works_in_each_mode_and_framing() {
    for (preset, stream, fec, seal) in [
        (KcpOptions::fast(), true, KcpFec::Off, KcpSeal::Crc),
        (KcpOptions::turbo(), false, KcpFec::Fixed(10, 3), KcpSeal::AesGcm(vec![7; 32])),
        (KcpOptions::turbo(), true, KcpFec::Auto, KcpSeal::AesGcm(vec![7; 16])),
    ] {
        let mut options = DoorOptions::default();
        options.kcp = preset;
        (options.kcp.stream, options.kcp.fec, options.kcp.seal) = (stream, fec, seal);
        let mut doors = pair(options);
        (0..2).for_each(|_| echo(&mut doors, 4));
        assert_eq!(doors.0.stats().rebuilt + doors.1.stats().rebuilt > 0, fec != KcpFec::Off, "{fec:?}");
    }
}

pub(super) fn opened((server, client): &mut (Door, Door), listener: usize) -> [LineId; 2] {
    let dialled = client.dial(server.listening()[listener]).unwrap();
    client.send(dialled, b"hello").unwrap();
    let [DoorEvent::Opened { line, .. }, _] = [(); 2].map(|()| next(server, client, &mut Vec::new())) else {
        panic!()
    };
    [line, dialled]
}

#[test]
fn each_carrier_has_its_limits() {
    let mut options = DoorOptions::default();
    (options.max_message_len, options.backlog, options.idle) = (5000, 50_000, Duration::from_secs(1));
    for listener in 0..5 {
        let (server, _) = pair(options.clone());
        let mut large = DoorOptions::default();
        large.lines.tls = large.lines.tls.pin(options.lines.tls.hashes());
        let mut doors = (server, Door::new(large).unwrap());
        let [line, _] = opened(&mut doors, listener);
        assert_eq!(doors.0.send(line, &[0; 5001]), Err(DoorError::TooLong(5000)));
        // The client reads nothing.
        assert_eq!((0..10_000).find_map(|_| doors.0.send(line, &[0; 5000]).err()), Some(DoorError::Full));

        let [_, dialled] = opened(&mut doors, listener);
        let (server, client) = &mut doors;
        client.send(dialled, &[0; 5001]).unwrap();
        let endings = [(); 2].map(|()| match next(server, client, &mut Vec::new()) {
            DoorEvent::Closed { why, .. } => why,
            event => panic!("{event:?}"),
        });
        assert!(
            endings.contains(&Ending::Oversized) && endings.contains(&Ending::Abandoned),
            "{listener}: {endings:?}"
        );
    }
}

#[test]
fn tcp_has_a_length_of_four_bytes_and_text_is_answered_with_text() {
    let mut door = Door::open(EVERY_CARRIER, DoorOptions::default()).unwrap();
    let upgrade = "GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
                   Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n";
    for (listener, head, frame, answer) in [
        (0, "", &b"\0\0\0\x02hi"[..], &b"\0\0\0\x02hi"[..]),
        (1, upgrade, b"\x81\x82\0\0\0\0hi", b"\r\n\x81\x02hi"),
    ] {
        let mut stream = TcpStream::connect(door.listening()[listener].address).unwrap();
        stream.write_all(head.as_bytes()).unwrap();
        while door.wait_event(Duration::from_millis(100)).is_some() {}
        stream.write_all(frame).unwrap();
        let [_, Some(DoorEvent::Message { line, data, .. })] = [(); 2].map(|()| door.wait_event(PATIENCE))
        else {
            panic!()
        };
        door.send(line, &data).unwrap();
        door.flush();
        let mut got = [0; 500];
        let len = stream.read(&mut got).unwrap();
        assert!(got[..len].ends_with(answer));
    }
}

fn segment(command: u8, stamp: &[u8], number: u32, data: &[u8]) -> Vec<u8> {
    [
        &[7, 0, 0, 0, command, 0, 128, 0],
        stamp,
        &number.to_le_bytes(),
        &[0; 4],
        &(data.len() as u32).to_le_bytes(),
        data,
    ]
    .concat()
}

#[test]
fn a_kcp_stranger_gets_no_more_than_it_sent_until_it_proves_its_address_and_a_dead_one_is_noticed() {
    let mut options = DoorOptions::default();
    options.kcp.dead_after = Duration::from_millis(300);
    let mut door = Door::open("kcp://127.0.0.1:0", options).unwrap();
    let [client, other] = [(); 2].map(|()| UdpSocket::bind("127.0.0.1:0").unwrap());
    [&client, &other].into_iter().for_each(|it| it.connect(door.listening()[0].address).unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    for len in 0..100 {
        other
            .send(&Vec::from_iter((0..len).map(|_| random.choice([0, 1, 81, 0xf1, 0xf2, 0xff]).unwrap())))
            .unwrap();
    }
    client.send(&segment(81, &[0; 4], 0, b"")).unwrap();
    assert!(door.wait_event(Duration::from_millis(500)).is_none() && door.stats().bad_datagrams > 50);
    let mut challenge = [0; 100];
    client.set_nonblocking(true).unwrap();
    assert_eq!((client.recv(&mut challenge).unwrap(), client.recv(&mut [0]).is_err()), (24, true));

    let proof = segment(82, &challenge[8..12], u32::MAX, b"");
    other.send(&proof).unwrap();
    client.send(&segment(82, &[1, 2, 3, 4], u32::MAX, b"")).unwrap();
    assert!(door.wait_event(Duration::from_millis(100)).is_none() && door.stats().open == 0);
    client.send(&proof).unwrap();
    let [_, Some(DoorEvent::Message { line, .. })] = [(); 2].map(|()| door.wait_event(PATIENCE)) else {
        panic!()
    };
    door.send(line, b"never acked").unwrap();
    assert!(matches!(door.wait_event(PATIENCE), Some(DoorEvent::Closed { why: Ending::Failed, .. })));
}

#[test]
fn at_the_limit_strangers_give_way_and_callers_do_not() {
    let mut options = DoorOptions::default();
    options.max_lines = 2;
    let mut doors = pair(options);
    let _strangers = [(); 5].map(|()| TcpStream::connect(doors.0.listening()[0].address).unwrap());
    let [first, _] = [0, 1].map(|listener| opened(&mut doors, listener)[0]);
    let (server, client) = &mut doors;
    client.dial(server.listening()[3]).unwrap();
    assert!(matches!(next(client, server, &mut Vec::new()), DoorEvent::Closed { .. }));
    assert_eq!((server.stats().crowded_out, server.send(first, b"still here")), (6, Ok(())));
}

#[test]
fn what_cannot_work_is_named() {
    let error = |address, change: fn(&mut KcpOptions)| {
        let mut options = DoorOptions::default();
        change(&mut options.kcp);
        Door::new(options).and_then(|mut door| door.dial(address)).unwrap_err().to_string()
    };
    assert!(error("127.0.0.1:1", |_| {}).contains("a door's carriers are"));
    assert!(error("quic://127.0.0.1:1", |_| {}).contains("pin the server's certificate"));
    assert!(error("kcp://127.0.0.1:1", |it| it.mtu = 9000).contains("KCP's mtu"));
    assert!(
        error("kcp://127.0.0.1:1", |it| it.fec = KcpFec::Fixed(200, 57))
            .contains("the sum of KCP's FEC counts")
    );
    assert!(
        error("kcp://127.0.0.1:1", |it| it.seal = KcpSeal::AesGcm(vec![0; 24])).contains("16 or 32 bytes")
    );
}

#[test]
fn a_quic_line_that_nobody_acknowledges_fails() {
    let (mut options, deaf) = (DoorOptions::default(), UdpSocket::bind("127.0.0.1:0").unwrap());
    options.lines.user_timeout = Duration::from_millis(300);
    let (_, mut client) = pair(options);
    let line = client.dial(format!("quic://{}", deaf.local_addr().unwrap())).unwrap();
    client.send(line, b"anyone?").unwrap();
    assert!(matches!(client.wait_event(PATIENCE), Some(DoorEvent::Closed { why: Ending::Failed, .. })));
}

#[test]
#[cfg(target_os = "linux")]
fn a_tcp_line_whose_peer_takes_nothing_fails() {
    let (mut options, deaf) = (DoorOptions::default(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    options.lines.user_timeout = Duration::from_millis(300);
    let (_, mut client) = pair(options);
    let line = client.dial(format!("tcp://{}", deaf.local_addr().unwrap())).unwrap();
    (0..10).for_each(|_| client.send(line, &vec![7; 200_000]).unwrap());
    let last =
        std::iter::from_fn(|| client.wait_event(PATIENCE)).find(|it| !matches!(it, DoorEvent::Opened { .. }));
    assert!(matches!(last, Some(DoorEvent::Closed { why: Ending::Failed, .. })), "{last:?}");
}
