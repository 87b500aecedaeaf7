//! Real sockets, on loopback. Nothing here depends on how fast the machine is.

mod carriers;
mod certificates;
mod door;
mod gateway;
mod limits;
mod p2p;
mod phones;
mod proxy;
mod strangers;

use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use tickwire_net::{Driver, Host, HostError, Options, generate_key};
use tickwire_transport::{Channel, Event, PeerId, Reason, Trust};

const PATIENCE: Duration = Duration::from_secs(30);
const CHANNEL: Channel = Channel::Ordered(0);

fn options(driver: Driver) -> Options {
    let mut options = Options::default();
    options.driver = driver;
    options
}

/// The next event of `host`, while `other` is kept going and its events are dropped.
fn next(host: &mut Host, other: &mut Host) -> Event {
    let start = Instant::now();
    loop {
        while other.poll_event().is_some() {}
        if let Some(event) = host.wait_event(Duration::from_millis(1)) {
            return event;
        }
        assert!(start.elapsed() < PATIENCE);
    }
}

/// Connects, and returns the client with each side's id for the other.
fn join(server: &mut Host, address: impl ToString, options: Options) -> (Host, PeerId, PeerId) {
    let (mut client, to_server) = Host::client(address, Trust::unpinned(), options).unwrap();
    let Event::Connected { peer, .. } = next(server, &mut client) else { panic!() };
    (client, to_server, peer)
}

#[test]
fn both_drivers_carry_a_large_message_and_a_close_over_both_families() {
    let large: Vec<u8> = (0..300_000u32).map(|index| (index % 251) as u8).collect();
    for driver in [Driver::Background, Driver::Polled] {
        for (listen, call) in [("127.0.0.1:0", "127.0.0.1"), ("[::1]:0", "::1")] {
            let mut server = Host::server(listen, generate_key(), options(driver)).unwrap();
            let address = SocketAddr::new(call.parse().unwrap(), server.local_addr().port());
            let (mut client, _, peer) = join(&mut server, address, options(driver));
            assert_eq!(server.peer_addr(peer), Some(client.local_addr()));
            server.send(peer, CHANNEL, &large).unwrap();
            server.close(peer, Reason::Kicked("bye".into()));
            let mut next = || next(&mut client, &mut server);
            let message =
                std::iter::repeat_with(&mut next).find(|event| !matches!(event, Event::Connected { .. }));
            assert!(matches!(message, Some(Event::Message { data, .. }) if data == large));
            assert!(matches!(next(), Event::Closed { reason: Reason::Kicked(_), by_peer: true, .. }));
        }
    }
}

#[test]
fn a_flush_stops_at_its_limit_and_the_next_is_due_at_once() {
    let mut server = Host::server("127.0.0.1:0", generate_key(), options(Driver::Polled)).unwrap();
    let mut hasty = options(Driver::Polled);
    hasty.flush_limit = Duration::ZERO;
    let address = server.local_addr();
    let (mut client, first, _) = join(&mut server, address, hasty);
    let peers =
        Vec::from_iter((0..99).map(|_| client.connect(address, Trust::unpinned()).unwrap()).chain([first]));
    while !peers.iter().all(|peer| client.stats(*peer).is_some()) {
        assert!(matches!(next(&mut client, &mut server), Event::Connected { .. }));
    }
    let sent =
        |client: &Host| Vec::from_iter(peers.iter().map(|peer| client.stats(*peer).unwrap().bytes_sent));
    let before = sent(&client);
    peers.iter().for_each(|peer| _ = client.send(*peer, CHANNEL, b"hello").unwrap());
    client.flush();
    assert!(
        (1..=32)
            .contains(&sent(&client).iter().zip(&before).filter(|(after, before)| after > before).count())
    );
    assert!(client.next_wake() <= Instant::now());
    let events = std::iter::repeat_with(|| next(&mut server, &mut client));
    assert_eq!(events.filter(|event| matches!(event, Event::Message { .. })).take(100).count(), 100);
}

#[test]
fn the_background_thread_sends_and_resends_with_no_call_from_the_game() {
    let mut server = Host::server("127.0.0.1:0", generate_key(), Options::default()).unwrap();
    let mut lossy = Options::default();
    lossy.link = Some("delay=2ms,loss=30%".parse().unwrap());
    let address = server.local_addr();
    let (mut client, peer, _) = join(&mut server, address, lossy);
    (0..20).for_each(|number| _ = client.send(peer, CHANNEL, &[number; 1000]).unwrap());
    for number in 0..20 {
        assert!(
            matches!(server.wait_event(PATIENCE), Some(Event::Message { data, .. }) if data[0] == number)
        );
    }
    assert!(client.stats(peer).unwrap().round_trip >= Duration::from_millis(4));
}

#[cfg(target_os = "linux")]
#[test]
fn a_server_on_every_address_answers_from_the_one_that_was_called() {
    let catcher = UdpSocket::bind("127.0.0.1:0").unwrap();
    catcher.set_read_timeout(Some(PATIENCE)).unwrap();
    let _client = Host::client(catcher.local_addr().unwrap(), Trust::unpinned(), Options::default()).unwrap();
    let mut hello = [0; 192];
    catcher.recv(&mut hello).unwrap();
    // The one test that must leave loopback-only binding: it is about wildcard addresses.
    for listen in ["0.0.0.0:0", "[::]:0"] {
        let server = Host::server(listen, generate_key(), Options::default()).unwrap();
        let (caller, called) = (
            UdpSocket::bind("127.0.0.1:0").unwrap(),
            SocketAddr::from(([127, 0, 0, 9], server.local_addr().port())),
        );
        caller.set_read_timeout(Some(PATIENCE)).unwrap();
        caller.send_to(&hello, called).unwrap();
        assert_eq!(caller.recv_from(&mut [0; 200]).unwrap().1, called);
    }
}

#[test]
fn junk_a_closed_port_and_an_unsendable_address_disturb_nobody() {
    let mut server = Host::server("127.0.0.1:0", generate_key(), options(Driver::Polled)).unwrap();
    let address = server.local_addr();
    let (mut client, _, peer) = join(&mut server, address, Options::default());
    let junk = UdpSocket::bind("127.0.0.1:0").unwrap();
    [0, 1, 1500, 9000].into_iter().for_each(|len| _ = junk.send_to(&vec![0x80; len], address).unwrap());
    let closed_port = junk.local_addr().unwrap();
    drop(junk);
    for dead in [closed_port, ([127, 0, 0, 1], 0).into()] {
        server.connect(dead, Trust::unpinned()).unwrap();
    }
    for round in 0..3 {
        server.send(peer, Channel::Unreliable(0), &[round]).unwrap();
        let mut events = std::iter::repeat_with(|| next(&mut client, &mut server));
        assert!(events.any(|event| matches!(event, Event::Message { data, .. } if data == [round][..])));
    }
    assert!(
        server.socket_stats().send_errors > 0
            && server.with_endpoint(|endpoint| endpoint.dropped().total()) >= 3
    );
}

#[test]
fn a_dropped_host_tells_its_peers_and_frees_its_port() {
    let mut server = Host::server("127.0.0.1:0", generate_key(), Options::default()).unwrap();
    let address = server.local_addr();
    assert!(matches!(Host::server(address, generate_key(), Options::default()), Err(HostError::Bind(..))));
    let (mut client, ..) = join(&mut server, address, Options::default());
    drop(server);
    let closed = std::iter::from_fn(|| client.wait_event(PATIENCE))
        .find(|event| matches!(event, Event::Closed { .. }));
    assert!(matches!(closed, Some(Event::Closed { reason: Reason::ShuttingDown, by_peer: true, .. })));
    UdpSocket::bind(address).unwrap();
}

#[cfg(target_os = "linux")]
#[test]
fn a_warm_polled_host_allocates_nothing() {
    let mut server = Host::server("127.0.0.1:0", generate_key(), options(Driver::Polled)).unwrap();
    let address = server.local_addr();
    let (mut client, peer, _) = join(&mut server, address, options(Driver::Polled));
    let mut play = |rounds| {
        for _ in 0..rounds {
            client.send(peer, CHANNEL, &[0; 100]).unwrap();
            client.flush();
            let Some(Event::Message { peer, data, .. }) = server.wait_event(PATIENCE) else { panic!() };
            server.send(peer, CHANNEL, &data).unwrap();
            server.flush();
            while !matches!(client.wait_event(PATIENCE).unwrap(), Event::Message { .. }) {}
        }
    };
    play(2000);
    // A stall of the machine may still grow a queue once.
    assert!(allocation_counter::measure(|| play(2000)).count_total < 10);
}

#[tokio::test]
async fn an_async_task_gets_every_event_though_it_is_cancelled_again_and_again() {
    let mut server = Host::server("127.0.0.1:0", generate_key(), options(Driver::Polled)).unwrap();
    let (mut client, peer) =
        Host::client(server.local_addr(), Trust::unpinned(), Options::default()).unwrap();
    tokio::spawn(async move {
        while let Ok(event) = server.next_event().await {
            if let Event::Message { peer, channel, data, .. } = event {
                server.send(peer, channel, &data).unwrap();
            }
        }
    });
    let play = async {
        assert!(matches!(client.next_event().await, Ok(Event::Connected { .. })));
        let (mut beat, mut sent, mut got) = (tokio::time::interval(Duration::from_millis(1)), 0, 0);
        while got < 100 {
            tokio::select! {
                _ = beat.tick(), if sent < 100 => {
                    client.send(peer, CHANNEL, &[sent]).unwrap();
                    sent += 1;
                }
                event = client.next_event() => if let Ok(Event::Message { data, .. }) = event {
                    assert_eq!(data[0], got);
                    got += 1;
                }
            }
        }
    };
    tokio::time::timeout(PATIENCE, play).await.unwrap();
}
