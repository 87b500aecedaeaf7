//! Sockets and names that stop working.

use std::net::{SocketAddr, UdpSocket};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use tickwire_net::{Driver, Host, NameService, Options, generate_key, generate_signing_key, mint_token};
use tickwire_transport::{
    Absence, Claims, Destination, Event, PeerId, Reason, TokenError, TokenPolicy, Trust,
};

use super::{CHANNEL, PATIENCE, join, next, options};

/// A NAT in front of a server, which can forget a client's socket for good.
struct Nat {
    inside: UdpSocket,
    server: SocketAddr,
    mappings: Vec<(SocketAddr, Option<UdpSocket>)>,
}

fn open(address: &str) -> UdpSocket {
    let socket = UdpSocket::bind(address).unwrap();
    socket.set_nonblocking(true).unwrap();
    socket
}

impl Nat {
    fn new(address: &str, server: &Host) -> Self {
        Self { inside: open(address), server: server.local_addr(), mappings: Vec::new() }
    }

    fn forward(&mut self) {
        let mut buffer = [0; 1500];
        while let Ok((len, from)) = self.inside.recv_from(&mut buffer) {
            if self.mappings.iter().all(|(known, _)| *known != from) {
                self.mappings.push((from, Some(open("127.0.0.1:0"))));
            }
            let outside =
                self.mappings.iter().filter(|(known, _)| *known == from).flat_map(|(_, outside)| outside);
            outside.for_each(|outside| _ = outside.send_to(&buffer[..len], self.server));
        }
        for (client, outside) in &self.mappings {
            while let Some(len) = outside.as_ref().and_then(|outside| outside.recv(&mut buffer).ok()) {
                _ = self.inside.send_to(&buffer[..len], client);
            }
        }
    }
}

/// Runs both hosts and the NAT until a message has gone from the client to the server and back.
fn echo(client: &mut Host, peer: PeerId, server: &mut Host, nat: &mut Nat) {
    let (start, mut is_sent) = (Instant::now(), false);
    loop {
        is_sent = is_sent || client.send(peer, CHANNEL, b"there and back").is_ok();
        nat.forward();
        while let Some(event) = server.poll_event() {
            if let Event::Message { peer, data, .. } = event {
                server.send(peer, CHANNEL, &data).unwrap();
            }
        }
        match client.wait_event(Duration::from_millis(1)) {
            Some(Event::Message { data, .. }) => return assert_eq!(data, "there and back"),
            Some(Event::Closed { reason, .. }) => panic!("{reason}"),
            _ => assert!(start.elapsed() < PATIENCE),
        }
    }
}

fn server() -> Host {
    Host::server("127.0.0.1:0", generate_key(), Options::default()).unwrap()
}

#[test]
fn a_client_whose_socket_goes_dead_opens_another_and_closes_the_old() {
    for (driver, is_declared) in
        [(Driver::Background, false), (Driver::Polled, false), (Driver::Background, true)]
    {
        let mut server = server();
        let mut nat = Nat::new("127.0.0.1:0", &server);
        let (mut client, peer) =
            Host::client(nat.inside.local_addr().unwrap(), Trust::unpinned(), options(driver)).unwrap();
        echo(&mut client, peer, &mut server, &mut nat);
        let (old, start) = (client.local_addr(), Instant::now());
        if is_declared {
            client.suspend();
            nat.forward();
            assert!(client.next_wake() > start + Duration::from_secs(60));
            let told = std::iter::from_fn(|| server.wait_event(PATIENCE)).next();
            assert!(matches!(told, Some(Event::Interrupted { cause: Absence::Suspended, .. })));
        }
        nat.mappings[0].1 = None;
        if is_declared {
            client.resume();
        }
        while client.local_addr() == old {
            echo(&mut client, peer, &mut server, &mut nat);
            assert!(start.elapsed() < PATIENCE);
        }
        assert_eq!(server.with_endpoint(|endpoint| endpoint.peers().count()), 1);
    }
}

#[test]
fn a_name_is_resolved_without_blocking_and_again_on_a_network_with_only_ipv6() {
    let mut server = server();
    let [mut ipv4, mut ipv6] = ["127.0.0.1:0", "[::1]:0"].map(|address| Nat::new(address, &server));
    let (answer, (release, gate)) =
        (Arc::new(Mutex::new(ipv4.inside.local_addr().unwrap())), mpsc::channel::<()>());
    let (mut options, seen, gate) = (Options::default(), answer.clone(), Mutex::new(gate));
    options.names = NameService::new(move |name| {
        _ = gate.lock().unwrap().recv();
        Ok(Vec::from_iter((name == "game.test:7777").then_some(*seen.lock().unwrap())))
    });
    // The name service cannot answer before this has returned.
    let (mut client, peer) = Host::client("game.test:7777", Trust::unpinned(), options).unwrap();
    drop(release);
    echo(&mut client, peer, &mut server, &mut ipv4);
    *answer.lock().unwrap() = ipv6.inside.local_addr().unwrap();
    echo(&mut client, peer, &mut server, &mut ipv6);
    assert_eq!(client.peer_addr(peer), ipv6.inside.local_addr().ok());
}

#[test]
fn localhost_and_a_list_connect_and_an_address_with_no_port_is_reported() {
    let (mut server, silent) = (server(), open("127.0.0.1:0"));
    let port = server.local_addr().port();
    for address in
        [format!("localhost:{port}"), format!("{}, 127.0.0.1:{port}", silent.local_addr().unwrap())]
    {
        let (mut client, _) = Host::client(address, Trust::unpinned(), Options::default()).unwrap();
        assert!(matches!(next(&mut client, &mut server), Event::Connected { .. }));
    }
    let (mut client, _) = Host::client("localhost", Trust::unpinned(), Options::default()).unwrap();
    assert!(matches!(
        client.wait_event(PATIENCE),
        Some(Event::Closed { reason: Reason::Unreachable(_), .. })
    ));
}

#[test]
fn the_background_thread_keeps_a_blocked_game_connected() {
    let mut brisk = Options::default();
    let transport = &mut brisk.transport;
    (transport.heartbeat, transport.timeout, transport.grace) =
        (Duration::from_millis(100), Duration::from_secs(2), Duration::ZERO);
    let mut server = Host::server("127.0.0.1:0", generate_key(), brisk.clone()).unwrap();
    let address = server.local_addr();
    let (mut client, peer, _) = join(&mut server, address, brisk);
    std::thread::sleep(Duration::from_secs(3));
    client.send(peer, CHANNEL, b"loaded").unwrap();
    let mut events = std::iter::from_fn(|| server.wait_event(PATIENCE));
    assert!(events.any(|event| matches!(event, Event::Message { .. })));
}

#[test]
fn a_minted_token_opens_one_session_which_then_moves_to_another_host() {
    let (keys, signer, mut guarded) =
        ([generate_key(), generate_key()], generate_signing_key(), Options::default());
    guarded.transport.tokens = Some(TokenPolicy::new("game", signer.public_key()));
    let [mut first, mut second] =
        keys.clone().map(|key| Host::server("127.0.0.1:0", key, guarded.clone()).unwrap());
    let claims = Claims::new("game", "alice", keys[0].public_key());
    let token = mint_token(&signer, claims, Duration::from_secs(600)).unwrap();
    let address = first.local_addr();
    let dial = || Host::client(address, Trust::token(token.clone()), Options::default()).unwrap();

    let (mut client, to_server) = dial();
    let Event::Connected { peer, claims: Some(claims), .. } = next(&mut first, &mut client) else { panic!() };
    assert_eq!(claims.player, "alice");
    let refusal = dial().0.wait_event(PATIENCE);
    assert!(matches!(refusal, Some(Event::Closed { reason: Reason::Token(TokenError::Used), .. })));

    client.send(to_server, CHANNEL, b"to whoever has me").unwrap();
    let to = Destination::new(second.local_addr(), keys[1].public_key()).unwrap();
    let session = first.with_endpoint(|endpoint| endpoint.export(peer, to)).unwrap();
    second.with_endpoint(|endpoint| endpoint.import(&session)).unwrap();
    let mut events = std::iter::repeat_with(|| next(&mut second, &mut client));
    assert!(events.any(|event| matches!(event, Event::Message { .. })));
    while client.peer_addr(to_server) != Some(second.local_addr()) {
        assert!(!matches!(client.wait_event(Duration::from_millis(1)), Some(Event::Closed { .. })));
    }
}
