//! A rendezvous, and STUN. Real NATs are in the command's tests.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tickwire_net::{
    Carrier, Driver, Host, Listing, Options, Proxy, Rendezvous, RendezvousStats, generate_key,
};
use tickwire_transport::{Event, Reason, Trust};

use super::carriers::{ROUGH, check_promises, play_until};
use super::{PATIENCE, join, options};

/// It runs for as long as its statistics are held.
pub(super) fn rendezvous(address: &str, relay_rate: u32) -> (SocketAddr, Arc<Mutex<RendezvousStats>>) {
    let mut rendezvous = Rendezvous::new(address, generate_key(), Options::default()).unwrap();
    rendezvous.set_relay_rate(relay_rate);
    let (address, stats) = (rendezvous.listening()[0].address, Arc::default());
    let shared = Arc::<Mutex<_>>::downgrade(&stats);
    std::thread::spawn(move || {
        while shared.upgrade().map(|stats| *stats.lock().unwrap() = rendezvous.stats()).is_some() {
            rendezvous.serve(Duration::from_millis(5));
        }
    });
    (address, stats)
}

fn until<T>(host: &mut Host, look: impl Fn(&Host) -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        host.wait_event(Duration::from_millis(5));
        if let Some(seen) = look(host) {
            return seen;
        }
        assert!(start.elapsed() < PATIENCE);
    }
}

fn is_listed(host: &Host) -> Option<()> {
    matches!(host.listings()[..], [Listing::Listed(_)]).then_some(())
}

pub(super) fn listed(address: &str, options: Options) -> Host {
    let mut host = Host::server(address, generate_key(), options).unwrap();
    until(&mut host, is_listed);
    host
}

#[test]
fn peers_that_can_reach_each_other_go_direct_and_need_the_rendezvous_no_more() {
    for listen in ["127.0.0.1:0", "[::1]:0"] {
        let (at, stats) = rendezvous(listen, 0);
        let address = format!("p2p://{at}/den");
        let mut server = listed(&address, Options::default());
        assert_eq!(server.listings(), [Listing::Listed(server.local_addr())]);
        let (mut client, peer, guest) = join(&mut server, &address, Options::default());
        assert_eq!(server.peer_addr(guest), Some(client.local_addr()));
        drop(stats);
        until(&mut server, |it| matches!(it.listings()[0], Listing::Failed(_)).then_some(()));
        play_until(Carrier::Udp, (&mut client, peer), &mut server, &mut [0; 2]);
        let _again = rendezvous(&at.to_string(), 0);
        until(&mut server, is_listed);
    }
}

/// A proxy's port passes only what the server sends, as a symmetric NAT's does.
#[test]
fn every_class_keeps_its_promise_over_the_relay() {
    for driver in [Driver::Background, Driver::Polled] {
        let (at, stats) = rendezvous("127.0.0.1:0", u32::MAX);
        let nat = Proxy::udp("127.0.0.1:0", at, ROUGH.parse().unwrap(), 1).unwrap();
        let mut server = listed(&format!("p2p://{}/den", nat.local_addr()), options(driver));
        let (mut client, _, guest) =
            join(&mut server, format!("p2p://{}/den", nat.local_addr()), options(driver));
        check_promises(Carrier::Relay, (&mut server, guest), &mut client);
        assert!(stats.lock().unwrap().relayed_bytes > 600_000);
    }
}

#[test]
fn the_relay_keeps_to_its_rate() {
    let ((at, stats), start) = (rendezvous("127.0.0.1:0", 20_000), Instant::now());
    let nat = Proxy::udp("127.0.0.1:0", at, Default::default(), 1).unwrap();
    let address = format!("p2p://{}/den", nat.local_addr());
    let mut server = listed(&address, Options::default());
    let (_client, _, guest) = join(&mut server, address, Options::default());
    server.send(guest, super::CHANNEL, &[0; 500_000]).unwrap();
    until(&mut server, |_| (stats.lock().unwrap().throttled > 5).then_some(()));
    assert!((stats.lock().unwrap().relayed_bytes as f32) < 20_000.0 * (1.0 + start.elapsed().as_secs_f32()));
}

#[test]
fn a_name_that_is_unknown_or_taken_is_said_to_be_and_one_that_is_left_is_free() {
    let (at, _stats) = rendezvous("127.0.0.1:0", 0);
    let address = format!("p2p://{at}/den");
    let (mut client, _) = Host::client(&address, Trust::unpinned(), Options::default()).unwrap();
    let event = client.wait_event(PATIENCE);
    assert!(
        matches!(&event, Some(Event::Closed { reason: Reason::Unreachable(it), .. }) if it.contains("nobody hosts")),
        "{event:?}"
    );
    let first = listed(&address, Options::default());
    let mut second = Host::server(&address, generate_key(), Options::default()).unwrap();
    until(&mut second, |it| {
        (it.listings() == [Listing::Failed(Reason::Kicked("this name is taken".into()))]).then_some(())
    });
    drop(first);
    until(&mut second, is_listed);
}

#[test]
fn stun_tells_the_games_own_socket_its_address_and_a_punch_is_no_bad_datagram() {
    let (at, _stats) = rendezvous("127.0.0.1:0", 0);
    let mut server = Host::server("127.0.0.1:0", generate_key(), Options::default()).unwrap();
    let mut client = Host::unconnected(options(Driver::Polled)).unwrap();
    for host in [&mut server, &mut client] {
        host.ask_stun(at).unwrap();
        assert_eq!(until(host, Host::public_addr), host.local_addr());
    }
    let public = client.local_addr();
    server.punch(public).unwrap();
    // A game's server tells nobody, unless it is set to.
    client.ask_stun(server.local_addr()).unwrap();
    client.connect(server.local_addr(), Trust::unpinned()).unwrap();
    let Event::Connected { peer, .. } = super::next(&mut server, &mut client) else { panic!() };
    assert_eq!((server.peer_addr(peer), client.public_addr()), (Some(public), None));
    assert_eq!(client.with_endpoint(|endpoint| endpoint.dropped().total()), 0);
}
