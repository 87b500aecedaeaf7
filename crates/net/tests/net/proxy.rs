//! The proxy between plain sockets. Times are checked only from below, since a slow machine can only add to them.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream, UdpSocket};
use std::thread;
use std::time::{Duration, Instant};

use tickwire_net::{Proxy, ProxyStats};

use super::PATIENCE;

fn socket() -> UdpSocket {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket
}

fn until(proxy: &Proxy, is_met: impl Fn(ProxyStats) -> bool) -> ProxyStats {
    let start = Instant::now();
    while !is_met(proxy.stats()) {
        assert!(start.elapsed() < PATIENCE, "{:?}", proxy.stats());
        thread::sleep(Duration::from_millis(1));
    }
    proxy.stats()
}

#[test]
fn datagrams_of_any_size_reach_the_server_and_their_own_client_after_each_ways_delay() {
    let (server, clients, mut buffer) = (socket(), [socket(), socket()], vec![0; 70_000]);
    let link = "up.delay=20ms,down.delay=60ms".parse().unwrap();
    let proxy = Proxy::udp("127.0.0.1:0", server.local_addr().unwrap(), link, 1).unwrap();
    let ports = [(0, 0), (1, 9000), (0, 60_000)].map(|(client, len)| {
        let (start, bytes) = (Instant::now(), vec![client as u8; len]);
        clients[client].send_to(&bytes, proxy.local_addr()).unwrap();
        let (len, from) = server.recv_from(&mut buffer).unwrap();
        assert!(start.elapsed() >= Duration::from_millis(20));
        let start = Instant::now();
        server.send_to(&buffer[..len], from).unwrap();
        let len = clients[client].recv(&mut buffer).unwrap();
        assert!(buffer[..len] == bytes && start.elapsed() >= Duration::from_millis(60));
        from.port()
    });
    assert!(ports[0] == ports[2] && ports[0] != ports[1]);
    let ProxyStats { clients, up, down, .. } = proxy.stats();
    assert_eq!((clients, up.datagrams, up.bytes, down), (2, 3, 69_084, up));
}

#[test]
fn a_seed_loses_the_same_datagrams_and_a_new_link_holds_from_when_it_is_set() {
    let arrived = [1, 1, 2].map(|seed| {
        let (server, client) = (socket(), socket());
        let proxy =
            Proxy::udp("127.0.0.1:0", server.local_addr().unwrap(), "loss=30%".parse().unwrap(), seed)
                .unwrap();
        (0..100).for_each(|number| _ = client.send_to(&[number], proxy.local_addr()).unwrap());
        let lost = until(&proxy, |stats| stats.up.datagrams == 100).up.lost;
        proxy.set_link("outage=0s..10min".parse().unwrap());
        client.send_to(&[100], proxy.local_addr()).unwrap();
        until(&proxy, |stats| stats.up.lost == lost + 1);
        proxy.set_link("perfect".parse().unwrap());
        client.send_to(&[101], proxy.local_addr()).unwrap();
        let mut byte = [0];
        let numbers = (lost..=100).map(|_| server.recv(&mut byte).map(|_| byte[0]).unwrap());
        Vec::from_iter(numbers)
    });
    assert!(arrived[0] == arrived[1] && arrived[0] != arrived[2]);
    assert!(arrived.iter().all(|it| (55..85).contains(&it.len()) && it.is_sorted() && it.ends_with(&[101])));
}

#[test]
fn a_server_that_is_not_there_is_counted_and_the_proxy_is_not_its_own_server() {
    let (gone, client) = (socket().local_addr().unwrap(), socket());
    let proxy = Proxy::udp("127.0.0.1:0", gone, Default::default(), 1).unwrap();
    client.send_to(b"?", proxy.local_addr()).unwrap();
    until(&proxy, |stats| stats.errors == 1);
    let error = Proxy::udp(gone, gone, Default::default(), 1).unwrap_err();
    assert!(error.to_string().contains("is the proxy itself"), "{error}");

    let proxy = Proxy::tcp("127.0.0.1:0", gone, Default::default(), 1).unwrap();
    assert!(!matches!(TcpStream::connect(proxy.local_addr()).unwrap().read(&mut [0]), Ok(1)));
    until(&proxy, |stats| (stats.errors, stats.clients, stats.clients_ever) == (1, 0, 1));
}

fn connect(link: &str) -> (Proxy, TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = Proxy::tcp("127.0.0.1:0", listener.local_addr().unwrap(), link.parse().unwrap(), 1).unwrap();
    let ends = [TcpStream::connect(proxy.local_addr()).unwrap(), listener.accept().unwrap().0];
    ends.iter().for_each(|end| end.set_read_timeout(Some(PATIENCE)).unwrap());
    let [client, server] = ends;
    (proxy, client, server)
}

#[test]
fn a_stream_keeps_every_byte_at_its_rate_and_may_end_in_one_direction() {
    let (proxy, mut client, mut server) = connect("awful,corrupt=50%,reorder=50%,rate=16mbit,queue=20ms");
    let (start, bytes) = (Instant::now(), Vec::from_iter((0..1_000_000u32).map(|index| (index % 251) as u8)));
    thread::scope(|scope| {
        scope.spawn(|| client.write_all(&bytes).and_then(|()| client.shutdown(Shutdown::Write)).unwrap());
        let mut got = Vec::new();
        server.read_to_end(&mut got).unwrap();
        assert!(got == bytes && start.elapsed() >= Duration::from_millis(575));
    });
    server.write_all(b"thanks").unwrap();
    drop(server);
    assert_eq!(std::io::read_to_string(client).unwrap(), "thanks");
    assert_eq!(until(&proxy, |stats| stats.clients == 0).up.lost, 0);
}

#[test]
fn a_cut_holds_a_stream_back_until_it_ends_and_dropping_the_proxy_ends_its_connections() {
    let (proxy, mut client, mut server) = connect("loss=100%");
    client.write_all(b"!").unwrap();
    server.set_read_timeout(Some(Duration::from_millis(200))).unwrap();
    assert!(server.read(&mut [0]).is_err());
    server.set_read_timeout(Some(PATIENCE)).unwrap();
    proxy.set_link("perfect".parse().unwrap());
    assert_eq!(server.read(&mut [0; 2]).unwrap(), 1);
    let start = Instant::now();
    drop(proxy);
    assert!(
        [client, server].iter().all(|mut end| !matches!(end.read(&mut [0]), Ok(1)))
            && start.elapsed() < PATIENCE
    );
}
