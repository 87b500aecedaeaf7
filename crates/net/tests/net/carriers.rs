//! The same host over every carrier, and between them.

use std::time::{Duration, Instant};

use tickwire_net::{Carrier, Driver, Host, HostError, Options, Proxy, generate_key};
use tickwire_transport::{Channel, Event, PeerId, Reason, Trust};

use super::{CHANNEL, PATIENCE, join, next, options};

pub(super) const EVERY_CARRIER: &str = "127.0.0.1:0, TCP://127.0.0.1:0, ws://127.0.0.1:0, wss://127.0.0.1:0, quic://127.0.0.1:0, https://127.0.0.1:0";

/// A proxy before one of the server's listeners, and its address.
pub(super) fn front(server: &Host, listener: usize, link: &str) -> (Proxy, String) {
    let mut place = server.listening()[listener];
    let start = if place.carrier.loses() { Proxy::udp } else { Proxy::tcp };
    let proxy = start("127.0.0.1:0", place.address, link.parse().unwrap(), 1).unwrap();
    place.address = proxy.local_addr();
    (proxy, place.to_string())
}

fn numbered(number: u32) -> Vec<u8> {
    number.to_le_bytes().repeat([2, 100, 270, 5000][number as usize % 4])
}

pub(super) const ROUGH: &str = "delay=2ms,shuffle=3ms,loss=5%,duplicate=5%,rate=200mbit";

#[test]
fn every_class_keeps_its_promise_over_every_carrier() {
    for (driver, listener) in
        [Driver::Background, Driver::Polled].into_iter().flat_map(|it| (0..6).map(move |n| (it, n)))
    {
        let mut server = Host::server(EVERY_CARRIER, generate_key(), options(driver)).unwrap();
        let (_proxy, address) = front(&server, listener, ROUGH);
        let (mut client, to_server, to_client) = join(&mut server, address, options(driver));
        let carrier = server.listening()[listener].carrier;
        assert_eq!(client.carrier(to_server), Some(carrier));
        check_promises(carrier, (&mut server, to_client), &mut client);
    }
}

pub(super) fn check_promises(carrier: Carrier, (server, to_client): (&mut Host, PeerId), client: &mut Host) {
    let classes =
        [Channel::Unreliable, Channel::Latest, Channel::Timely, Channel::Reliable, Channel::Ordered];
    assert_eq!(server.carrier(to_client), Some(carrier));
    let (start, mut sent, mut got, mut receipts) = (Instant::now(), 0, [const { Vec::new() }; 5], Vec::new());
    while got[3].len() < 60
        || got[4].len() < 60
        || receipts.iter().filter(|(class, _)| *class >= 3).count() < 120
    {
        if sent < 60 {
            classes.iter().for_each(|class| {
                _ = server.send_with_receipt(to_client, class(0), &numbered(sent)).unwrap()
            });
            sent += 1;
        }
        let class_of = |channel| classes.iter().position(|class| class(0) == channel).unwrap();
        while let Some(event) = server.poll_event() {
            if let Event::Receipt { channel, id, .. } = event {
                receipts.push((class_of(channel), id.0 as u32));
            }
        }
        while let Some(event) = client.wait_event(Duration::from_millis(1)) {
            if let Event::Message { channel, data, .. } = event {
                let number = u32::from_le_bytes(data[..4].try_into().unwrap());
                assert!(data == numbered(number));
                got[class_of(channel)].push(number);
            }
        }
        assert!(start.elapsed() < PATIENCE, "{carrier:?}");
    }
    assert!(got[1].is_sorted() && got[4].is_sorted(), "{carrier:?}");
    got.iter_mut().for_each(|numbers| numbers.sort_unstable());
    assert!(
        got.iter().all(|numbers| !numbers.is_empty() && numbers.is_sorted_by(|a, b| a < b)),
        "{carrier:?}"
    );
    assert!(receipts.iter().all(|(class, number)| got[*class].contains(number)), "{carrier:?}");

    server.close(to_client, Reason::Kicked("bye".into()));
    let closed =
        std::iter::repeat_with(|| next(client, server)).find(|it| matches!(it, Event::Closed { .. }));
    assert!(matches!(closed, Some(Event::Closed { reason: Reason::Kicked(_), by_peer: true, .. })));
}

/// Sends numbers and checks their echoes, until the client is on this carrier and all have come back.
pub(super) fn play_until(
    on: Carrier,
    (client, peer): (&mut Host, PeerId),
    server: &mut Host,
    counts: &mut [u32; 2],
) {
    let (start, mut is_there) = (Instant::now(), false);
    while !is_there || counts[1] < counts[0] {
        if !is_there {
            is_there = client.carrier(peer) == Some(on);
            counts[0] += u32::from(client.send(peer, CHANNEL, &counts[0].to_le_bytes()).is_ok());
        }
        while let Some(event) = server.poll_event() {
            if let Event::Message { peer, data, .. } = event {
                server.send(peer, CHANNEL, &data).unwrap();
            }
        }
        std::thread::sleep(Duration::from_millis(10));
        while let Some(event) = client.poll_event() {
            if let Event::Message { data, .. } = event {
                assert_eq!(data, counts[1].to_le_bytes()[..]);
                counts[1] += 1;
            }
        }
        assert!(start.elapsed() < PATIENCE, "it did not get to {on}");
    }
}

#[test]
fn a_session_starts_on_a_stream_while_udp_is_blocked_and_follows_udp_as_it_comes_and_goes() {
    std::thread::scope(|scope| {
        for (listener, stream) in [(1, Carrier::Tcp), (2, Carrier::WebSocket), (4, Carrier::Quic)] {
            scope.spawn(move || {
                let mut server = Host::server(EVERY_CARRIER, generate_key(), Options::default()).unwrap();
                let (udp, address) = front(&server, 0, "loss=100%");
                let list = format!("{},{address}", server.listening()[listener]);
                let (mut client, peer, _) = join(&mut server, list, Options::default());
                let mut counts = [0; 2];
                for (link, carrier) in
                    [("loss=100%", stream), ("perfect", Carrier::Udp), ("down.loss=100%", stream)]
                {
                    udp.set_link(link.parse().unwrap());
                    play_until(carrier, (&mut client, peer), &mut server, &mut counts);
                }
            });
        }
    });
}

#[test]
fn a_session_outlives_its_connection() {
    for (listener, carrier) in [(1, Carrier::Tcp), (2, Carrier::WebSocket), (3, Carrier::SecureWebSocket)] {
        let mut server = Host::server(EVERY_CARRIER, generate_key(), Options::default()).unwrap();
        let (proxy, address) = front(&server, listener, "delay=20ms");
        let (mut client, peer, _) = join(&mut server, address, Options::default());
        let (mut counts, port) = ([1, 0], proxy.local_addr());
        client.send(peer, CHANNEL, &0u32.to_le_bytes()).unwrap();
        client.flush();
        drop(proxy);
        let _proxy = Proxy::tcp(port, server.listening()[listener].address, Default::default(), 1).unwrap();
        play_until(carrier, (&mut client, peer), &mut server, &mut counts);
    }
}

#[test]
fn a_large_message_waits_for_room_in_a_slow_stream() {
    for listener in 1..6 {
        let mut server = Host::server(EVERY_CARRIER, generate_key(), Options::default()).unwrap();
        let address = server.listening()[listener];
        let (mut client, _, peer) = join(&mut server, address, options(Driver::Polled));
        let large = Vec::from_iter((0..8_000_000u32).map(|index| (index % 251) as u8));
        server.send(peer, CHANNEL, &large).unwrap();
        let slowly = || {
            std::thread::sleep(Duration::from_millis(5));
            client.wait_event(Duration::ZERO)
        };
        let mut events = std::iter::repeat_with(slowly).take(6000).flatten();
        assert!(events.any(|event| matches!(event, Event::Message { data, .. } if data == large)));
    }
}

#[test]
fn an_address_or_a_setting_that_cannot_work_is_named() {
    for (address, words) in [
        ("sctp://127.0.0.1:1", "the carriers are udp://, tcp://, ws://, wss://, quic://"),
        ("kcp://127.0.0.1:1", "only a door has it"),
        ("p2p://127.0.0.1:1", "a name of 1 to 128 bytes must follow"),
        ("127.0.0.1:1,tcp://127.0.0.1:1/game", "\"tcp://127.0.0.1:1/game\": this carrier has no path"),
        ("ws://127.0.0.1:1/a\r\nb", "a path is ASCII with no spaces"),
    ] {
        let errors = [
            Host::server(address, generate_key(), Options::default()).unwrap_err(),
            Host::client(address, Trust::unpinned(), Options::default()).unwrap_err(),
        ];
        assert!(errors.iter().all(|error| error.to_string().contains(words)), "{errors:?}");
    }
    let server = Host::server("tcp://127.0.0.1:0", generate_key(), Options::default()).unwrap();
    assert!(matches!(
        Host::server(server.listening()[0], generate_key(), Options::default()),
        Err(HostError::Bind(..))
    ));

    let with = |algorithm: &str| {
        let mut options = Options::default();
        options.lines.congestion = Some(algorithm.into());
        Host::client(server.listening()[0], Trust::unpinned(), options)
    };
    assert!(matches!(with("reno").unwrap().0.wait_event(PATIENCE), Some(Event::Connected { .. })));
    if cfg!(target_os = "linux") {
        assert!(with("warp").unwrap_err().to_string().contains("\"warp\" is not in net.ipv4.tcp_allowed"));
    }
}

#[test]
fn quic_is_preferred_to_a_stream() {
    let mut server = Host::server(EVERY_CARRIER, generate_key(), Options::default()).unwrap();
    let (quic, address) = front(&server, 4, "perfect");
    let list = format!("{},{address}", server.listening()[1]);
    let (mut client, peer, _) = join(&mut server, list, Options::default());
    let mut counts = [0; 2];
    for (link, carrier) in [("perfect", Carrier::Quic), ("loss=100%", Carrier::Tcp)] {
        quic.set_link(link.parse().unwrap());
        play_until(carrier, (&mut client, peer), &mut server, &mut counts);
    }
}
