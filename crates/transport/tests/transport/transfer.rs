//! Sessions that move between servers.

use tickwire_link::NodeId;
use tickwire_transport::{
    Absence, Channel, Config, Destination, Endpoint, Event, Reason, SecretKey, TransferError,
};
use tickwire_wire::Time;

use crate::harness::*;

const OTHER_KEY: SecretKey = SecretKey::from_bytes([8; 32]);

fn other_server() -> Endpoint {
    Endpoint::server(Config::default(), OTHER_KEY, [3; 32]).unwrap()
}

/// Exports the session to a new server, which has yet to import it.
fn export(pair: &mut Pair) -> (NodeId, Vec<u8>) {
    let (other, peer) = (pair.sim.add(other_server()), pair.peer(SERVER));
    pair.sim.link(pair.nodes[CLIENT], other, &"delay=20ms".parse().unwrap());
    let to = Destination::new(other.name(), OTHER_KEY.public_key()).unwrap();
    (other, pair.end(SERVER).export(peer, to).unwrap())
}

fn messages(endpoint: &mut Endpoint) -> Vec<Vec<u8>> {
    let data = |event| if let Event::Message { data, .. } = event { Some(data.to_vec()) } else { None };
    std::iter::from_fn(|| endpoint.poll_event()).filter_map(data).collect()
}

#[test]
fn a_client_follows_its_session_and_unread_messages_go_along() {
    for import_delay in [0, 3000] {
        let mut pair = Pair::new("delay=20ms");
        pair.reading[SERVER] = false;
        pair.send(CLIENT, ORDERED, b"unread").unwrap();
        pair.run(ms(100));
        pair.send(CLIENT, ORDERED, b"in flight").unwrap();
        pair.send(SERVER, ORDERED, b"unsent").unwrap();
        let (other, bytes) = export(&mut pair);
        pair.reading[SERVER] = true;
        pair.run(ms(import_delay));
        let peer = pair.sim[other].import(&bytes).unwrap();
        pair.sim[other].send(peer, ORDERED, b"welcome").unwrap();
        pair.run(ms(if import_delay == 0 { 160 } else { 1500 }));

        assert_eq!(messages(&mut pair.sim[other]), [&b"unread"[..], b"in flight"]);
        assert!(matches!(pair.received(CLIENT, ORDERED)[..], [(_, b"unsent"), (_, b"welcome")]));
        assert!(matches!(pair.notices(CLIENT)[..], [(_, Some(Absence::Moving)), (_, None)]));
        assert!(matches!(pair.events[SERVER][..], [_, (_, Event::Closed { reason: Reason::Moved(_), .. })]));
    }
}

#[test]
fn a_client_that_was_away_for_the_move_is_sent_on_when_it_returns() {
    let mut pair = Pair::new("delay=20ms");
    pair.end(CLIENT).suspend();
    pair.run(ms(100));
    pair.sim.sleep(pair.nodes[CLIENT]);
    let (other, bytes) = export(&mut pair);
    pair.sim[other].import(&bytes).unwrap();
    // Its pause has moved with it.
    pair.run(ms(200_000));
    pair.sim.wake(pair.nodes[CLIENT], false);
    pair.end(CLIENT).resume();
    pair.send(CLIENT, ORDERED, b"back").unwrap();
    pair.run(ms(500));
    assert_eq!(messages(&mut pair.sim[other]), [b"back"]);
}

#[test]
fn an_old_copy_of_a_session_is_not_resumed_and_one_that_never_arrives_is_lost() {
    let mut pair = Pair::new("delay=20ms");
    let (other, bytes) = export(&mut pair);
    pair.sim[other].import(&bytes).unwrap();
    assert_eq!(pair.sim[other].import(&bytes), Err(TransferError::Duplicate));
    pair.run(ms(500));
    pair.sim[other] = other_server();
    pair.sim[other].import(&bytes).unwrap();
    pair.run(ms(5000));
    assert_eq!(pair.closed(CLIENT), Some((Reason::SessionLost, true)));

    let mut pair = Pair::new("delay=20ms");
    export(&mut pair);
    pair.run(ms(12_000));
    assert_eq!(pair.closed(CLIENT), Some((Reason::SessionLost, true)));
}

#[test]
fn a_move_in_the_middle_of_a_resume_is_followed() {
    let mut pair = Pair::new("delay=20ms");
    pair.set_link("loss=100%");
    pair.run(ms(20_000));
    pair.set_link("delay=20ms");
    pair.end(CLIENT).network_changed();
    // The server has answered the Init, and the client has yet to hear.
    pair.run(ms(70));
    let (other, bytes) = export(&mut pair);
    pair.sim[other].import(&bytes).unwrap();
    pair.send(CLIENT, ORDERED, b"found you").unwrap();
    pair.run(ms(200));
    assert_eq!(messages(&mut pair.sim[other]), [b"found you"]);
}

#[test]
fn credit_that_only_the_old_server_heard_of_is_given_again() {
    let tight = config(|config| (config.max_message_from_server, config.receive_window) = (50_000, 16 << 10));
    let mut pair = Pair::with("delay=20ms", 1, tight);
    pair.reading[CLIENT] = false;
    (0..2).for_each(|_| _ = pair.send(SERVER, ORDERED, &[0; 50_000]).unwrap());
    pair.run(ms(1000));
    pair.set_link("loss=100%");
    let (other, bytes) = export(&mut pair);
    pair.sim[other].import(&bytes).unwrap();
    pair.run(ms(1));
    pair.set_link("delay=20ms");
    pair.reading[CLIENT] = true;
    pair.run(ms(2000));
    assert_eq!(pair.received(CLIENT, ORDERED).len(), 2);
}

/// An export with something in every part of the format.
fn busy_export() -> Vec<u8> {
    let mut pair = Pair::new("delay=20ms");
    pair.reading[SERVER] = false;
    pair.set_link("delay=20ms,loss=40%");
    for len in [0, 10, 3000, 20] {
        for (side, class) in [CLIENT, SERVER].into_iter().flat_map(|side| CLASSES.map(|class| (side, class)))
        {
            pair.send_with_receipt(side, class(0), &vec![7; len]);
        }
        pair.run(ms(30));
    }
    pair.send(SERVER, Channel::Reliable(0), b"unsent").unwrap();
    export(&mut pair).1
}

#[test]
fn a_damaged_export_is_refused_and_changes_nothing() {
    let (bytes, mut server) = (busy_export(), other_server());
    for len in 0..bytes.len() {
        assert_eq!(server.import(&bytes[..len]), Err(TransferError::Damaged));
    }
    assert_eq!(server.import(&[b"tws\x02", &bytes[4..]].concat()), Err(TransferError::Version(2)));
    assert_eq!(client(Config::default(), 1).import(&bytes), Err(TransferError::NoRoom));
    assert!(!server.has_event() && server.peers().count() == 0 && server.import(&bytes).is_ok());
}

#[test]
fn no_export_with_a_good_checksum_panics_a_server() {
    let (original, mut rng, mut taken) = (busy_export(), fastrand::Rng::with_seed(1), 0);
    let structure: Vec<usize> = (4..original.len() - 4).filter(|at| original[*at] != 7).collect();
    let mut server = other_server();
    for _ in 0..5000 {
        let mut bytes = original[..original.len() - 4].to_vec();
        (0..rng.u8(1..3))
            .for_each(|_| bytes[rng.choice(&structure).copied().unwrap()] = rng.u8(..) >> rng.u8(..8));
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        let Ok(peer) = server.import(&bytes) else {
            assert!(!server.has_event());
            continue;
        };
        taken += 1;
        CLASSES.iter().for_each(|class| _ = server.send(peer, class(0), b"more"));
        drain(&mut server, Time::ZERO);
        messages(&mut server);
        server.close_now(peer, Reason::Finished);
        drain(&mut server, Time::ZERO + ms(1000));
        messages(&mut server);
        assert_eq!(server.memory_held(), 0);
    }
    assert!((500..4500).contains(&taken), "{taken}");
}

#[test]
fn an_export_of_format_1_still_opens() {
    let bytes = "7477730100cb4411bf1eb23737b4e380cacd881e8101808004808040808080088080408080c008002001050001\
                 0090d0030000000000000040000000000000010004646f776e00000105000100000005000002757055c50315";
    let mut server = other_server();
    let peer = server.import(&hex::decode(bytes).unwrap()).unwrap();
    assert_eq!(messages(&mut server), [b"up"]);
    server.close_now(peer, Reason::Finished);
    drain(&mut server, Time::ZERO);
    assert!(
        std::iter::from_fn(|| server.poll_event())
            .any(|event| matches!(event, Event::Unconfirmed { data, .. } if data == "down"))
    );
}
