//! Two servers behind one address.

use tickwire_net::{Backend, Gateway};

use super::*;

#[test]
fn each_client_reaches_its_own_server_under_its_own_address_and_only_with_the_servers_pass() {
    let (gateway, key) = (Gateway::bind(([127, 0, 0, 1], 0).into()).unwrap(), generate_key());
    let mut servers = [1, 4095].map(|route| {
        let mut options = Options::default();
        (options.transport.route, options.gateway_pass) = (route, Some(route.into()));
        (route, Host::server("127.0.0.1:0", key.clone(), options).unwrap())
    });
    let backends =
        servers.each_ref().map(|(route, it)| (*route, Backend::new(it.local_addr(), (*route).into(), false)));
    let mut pairs = Vec::new();
    for (route, server) in &mut servers {
        gateway
            .set_backends(backends.map(|(own, it)| (own, Backend::new(it.address, it.pass, own == *route))));
        pairs.push(join(server, gateway.local_addr(), Options::default()));
    }
    gateway.set_backends(backends);
    let large = vec![7; 60_000];
    for ((_, server), (client, to_server, peer)) in servers.iter_mut().zip(&mut pairs) {
        assert_eq!(server.peer_addr(*peer).unwrap().port(), client.local_addr().port());
        client.send(*to_server, CHANNEL, &large).unwrap();
        assert!(matches!(server.wait_event(PATIENCE), Some(Event::Message { data, .. }) if data == large));
        server.send(*peer, CHANNEL, &large).unwrap();
        let mut events = std::iter::from_fn(|| client.wait_event(PATIENCE));
        assert!(events.any(|event| matches!(event, Event::Message { data, .. } if data == large)));
    }

    // What has the form of a server's datagram, without a pass, is not sent on to the address in it.
    let stranger = UdpSocket::bind("127.0.0.1:0").unwrap();
    let (ip, port) = (std::net::Ipv4Addr::LOCALHOST.to_ipv6_mapped(), stranger.local_addr().unwrap().port());
    for pass in [2u64, 1] {
        let wrapped =
            [&[0x48][..], &pass.to_le_bytes(), &ip.octets(), &port.to_le_bytes(), &[pass as u8]].concat();
        stranger.send_to(&wrapped, gateway.local_addr()).unwrap();
    }
    let mut buffer = [0; 64];
    stranger.set_read_timeout(Some(PATIENCE)).unwrap();
    assert_eq!((stranger.recv(&mut buffer).unwrap(), buffer[0]), (1, 1));
    assert!(gateway.stats().dropped >= 1 && gateway.stats().forwarded > 160);
}
