use tickwire_transport::{Channel, SendError};
use tickwire_wire::{Node, Time};

use crate::harness::*;

#[test]
fn empty_and_boundary_sizes_arrive_in_every_class() {
    let mut pair = Pair::new("delay=5ms");
    let sizes = [0, 1, 127, 128, 1023, 1024, 1025, 1070, 1080, 1100, 2200, 20_000];
    for channel in CLASSES.map(|class| class(3)) {
        for len in sizes {
            pair.send_with_receipt(CLIENT, channel, &vec![len as u8; len]);
            pair.run(ms(500));
        }
        let received: Vec<&[u8]> = pair.received(SERVER, channel).iter().map(|message| message.1).collect();
        assert_eq!(received, sizes.map(|len| vec![len as u8; len]));
        assert_eq!(pair.outcomes(CLIENT, channel).iter().filter(|outcome| outcome.2).count(), sizes.len());
    }
}

#[test]
fn the_largest_message_passes_without_stalling_other_channels() {
    let mut pair = Pair::new("delay=20ms,loss=1%");
    let world: Vec<u8> = (0..16 << 20).map(|index: u32| (index % 251) as u8).collect();
    pair.send(SERVER, Channel::Ordered(1), &world).unwrap();
    let mut sent_at = Vec::new();
    while pair.received(CLIENT, Channel::Ordered(1)).is_empty() {
        sent_at.push(pair.sim.now());
        pair.send(SERVER, ORDERED, b"play").unwrap();
        pair.run(ms(20));
    }
    assert!(pair.received(CLIENT, Channel::Ordered(1))[0].1 == world);
    let play = pair.received(CLIENT, ORDERED);
    let prompt = play.iter().zip(&sent_at).filter(|((at, _), sent)| *at - **sent < ms(70)).count();
    assert!(prompt * 10 > sent_at.len() * 9, "{prompt} of {}", sent_at.len());
}

#[test]
fn a_message_over_the_peers_limit_is_refused_with_that_limit() {
    let mut pair = Pair::new("perfect");
    for (side, limit) in [(CLIENT, 64 << 10), (SERVER, 16 << 20)] {
        let data = vec![0; limit + 1];
        assert_eq!(pair.send(side, ORDERED, &data), Err(SendError::TooLarge { len: limit + 1, limit }));
        assert!(pair.send(side, ORDERED, &data[1..]).is_ok());
    }
}

#[test]
fn a_side_can_send_on_64_channels() {
    let mut pair = Pair::new("perfect");
    (0..64).for_each(|number| assert!(pair.send(CLIENT, Channel::Reliable(number), b"").is_ok()));
    assert_eq!(pair.send(CLIENT, ORDERED, b""), Err(SendError::TooManyChannels));
    pair.run(ms(10));
    assert_eq!(pair.events[SERVER].len(), 1 + 64);
}

#[test]
fn a_higher_priority_goes_first_and_equals_take_turns() {
    let mut pair =
        Pair::with("delay=5ms", 1, config(|config| config.channel(Channel::Reliable(2)).priority = 1));
    for number in [0, 0, 0, 1, 1, 1, 2, 2, 2] {
        pair.send(CLIENT, Channel::Reliable(number), &[number; 1000]).unwrap();
    }
    pair.run(ms(500));
    let numbers = pair.events[SERVER].iter().filter_map(|(_, event)| match event {
        tickwire_transport::Event::Message { data, .. } => Some(data[0]),
        _ => None,
    });
    assert_eq!(numbers.collect::<Vec<_>>(), [2, 2, 2, 0, 1, 0, 1, 0, 1]);
}

#[test]
fn latest_replaces_what_has_not_left() {
    let (mut pair, pose) = (Pair::new("delay=5ms"), Channel::Latest(0));
    (0..3).for_each(|value| _ = pair.send_with_receipt(CLIENT, pose, &[value]));
    pair.run(ms(100));
    assert_eq!(pair.received(SERVER, pose).iter().map(|message| message.1).collect::<Vec<_>>(), [[2]]);
    let outcomes: Vec<_> = pair.outcomes(CLIENT, pose).iter().map(|outcome| (outcome.1, outcome.2)).collect();
    assert_eq!((outcomes, pair.stats(CLIENT).messages_expired), (vec![(0, false), (1, false), (2, true)], 2));
}

#[test]
fn timely_is_resent_until_its_deadline_and_then_given_up() {
    let (mut pair, voice) = (Pair::new("delay=10ms"), Channel::Timely(0));
    let peer = pair.peer(CLIENT);
    pair.end(CLIENT).channel(peer, voice).unwrap().deadline = ms(400);
    pair.run(ms(100));
    for (outage, data) in [(100, b"soon"), (600, b"late")] {
        pair.set_link("loss=100%");
        pair.send(CLIENT, voice, data).unwrap();
        pair.run(ms(outage));
        pair.set_link("delay=10ms");
        pair.run(ms(3000));
    }
    assert_eq!(pair.received(SERVER, voice).iter().map(|message| message.1).collect::<Vec<_>>(), [b"soon"]);
    assert!(matches!(pair.outcomes(CLIENT, voice)[..], [(_, 1, false)]));
}

#[test]
fn an_ordered_receipt_waits_until_the_message_is_handed_over() {
    let mut pair = Pair::new("delay=30ms");
    pair.set_link("delay=30ms,up.loss=100%");
    pair.send(CLIENT, ORDERED, &[0; 1000]).unwrap();
    pair.run(ms(5));
    pair.set_link("delay=30ms");
    pair.send_with_receipt(CLIENT, ORDERED, b"second");
    pair.run(ms(1000));
    assert!(pair.outcomes(CLIENT, ORDERED)[0].0 >= pair.received(SERVER, ORDERED)[1].0 + ms(30));
}

#[test]
fn a_game_that_does_not_read_slows_the_sender_and_loses_nothing() {
    let mut pair = Pair::new("delay=5ms");
    pair.reading[SERVER] = false;
    let mut accepted = 0;
    for _ in 0..30 {
        while pair.send(CLIENT, ORDERED, &[0; 936]).is_ok() {
            accepted += 1;
        }
        pair.run(ms(1000));
    }
    // The receive window and one largest message, then the send queue, at 1,000 bytes a message.
    assert_eq!(accepted, ((1 << 20) + (64 << 10)) / 1000 + (4 << 20) / 1000);
    pair.reading[SERVER] = true;
    pair.run(ms(5000));
    assert_eq!(pair.received(SERVER, ORDERED).len(), accepted);
}

#[test]
fn one_way_reliable_traffic_drains_through_loss_and_duplication() {
    let mut pair = Pair::new("delay=40ms,loss=10%,duplicate=2%");
    for number in 0..10_000u32 {
        pair.send(CLIENT, Channel::Reliable(0), &number.to_be_bytes()).unwrap();
        pair.run(ms(2));
    }
    pair.run(ms(2000));
    let mut received: Vec<&[u8]> = pair.received(SERVER, Channel::Reliable(0)).iter().map(|m| m.1).collect();
    received.sort_unstable();
    assert!(received.into_iter().eq((0..10_000u32).map(u32::to_be_bytes)));
    assert_eq!(pair.stats(CLIENT).bytes_queued, 0);
}

#[test]
fn statistics_describe_the_link() {
    let off = config(|config| config.channel_defaults.repair = tickwire_transport::Repair::Off);
    let mut pair = Pair::with("delay=40ms,jitter=20ms,up.loss=10%", 1, off);
    let mut loss = 0.0;
    for _ in 0..3000 {
        loss += pair.stats(CLIENT).loss / 3000.0;
        pair.send(CLIENT, Channel::Unreliable(0), &[0; 100]).unwrap();
        pair.run(ms(20));
    }
    let stats = pair.stats(CLIENT);
    assert!(
        (ms(90)..ms(115)).contains(&stats.round_trip) && (ms(2)..ms(15)).contains(&stats.jitter),
        "{stats:?}"
    );
    assert!((0.085..0.115).contains(&loss) && (260..350).contains(&stats.packets_lost), "{stats:?}");
    assert!((6000..6600).contains(&stats.send_rate) && pair.stats(SERVER).loss == 0.0, "{stats:?}");
}

#[test]
fn a_slow_game_loop_is_not_read_as_a_slow_network() {
    let ([mut client, mut server], [peer, _]) = wired();
    for frame in 1..100 {
        let now = Time::ZERO + ms(200 * frame);
        client.send(peer, Channel::Unreliable(0), b"input").unwrap();
        drain(&mut client, now).iter_mut().for_each(|sent| server.handle_datagram(now + ms(5), HERE, sent));
        let late = now + ms(150);
        drain(&mut server, late).iter_mut().for_each(|sent| client.handle_datagram(late + ms(5), HERE, sent));
    }
    assert_eq!(client.stats(peer).unwrap().round_trip.as_millis(), 10);
}

#[test]
fn frames_of_uneven_length_discard_no_update() {
    let (mut pair, mut rng) = (Pair::new("delay=1ms"), fastrand::Rng::with_seed(1));
    let (mut inboxes, mut frames, mut sent) = ([Vec::new(), Vec::new()], [Time::ZERO; 2], [0, 0]);
    let start = pair.sim.now();
    // Each end reads and sends only at its own frames, which the simulator's prompt driver would hide.
    while let Some(side) = [CLIENT, SERVER]
        .into_iter()
        .min_by_key(|side| frames[*side])
        .filter(|_| frames[0] < Time::ZERO + ms(600_000))
    {
        let (now, path) = (start + (frames[side] - Time::ZERO), pair.nodes[1 - side].path());
        for (arrival, mut datagram) in
            inboxes[side].extract_if(.., |(arrival, _): &mut (Time, Vec<u8>)| *arrival <= now)
        {
            pair.end(side).handle_datagram(arrival, path, &mut datagram);
        }
        while let Some(event) = pair.end(side).poll_event() {
            pair.events[side].push((now, event));
        }
        while sent[side] * 1_000_000 / 60 <= frames[side].as_micros() {
            pair.send(side, Channel::Unreliable(0), &[0; 100]).unwrap();
            sent[side] += 1;
        }
        inboxes[1 - side]
            .extend(drain(pair.end(side), now).into_iter().map(|datagram| (now + ms(1), datagram)));
        frames[side] += ms(rng.u64(8..=33));
    }
    for side in [CLIENT, SERVER] {
        assert_eq!((pair.stats(side).messages_expired, pair.notices(side)), (0, vec![]));
        assert!(pair.received(side, Channel::Unreliable(0)).len() > 35_990);
    }
}

#[test]
fn a_repeat_of_a_delivered_timely_message_is_confirmed() {
    let (mut pair, voice) = (Pair::new("delay=10ms"), Channel::Timely(0));
    pair.set_link("delay=10ms,down.loss=100%");
    pair.stream(voice, 300, 10, ms(10));
    pair.set_link("delay=10ms");
    pair.stream(voice, 300, 30, ms(10));
    pair.run(ms(1000));
    assert_eq!(pair.outcomes(CLIENT, voice).iter().filter(|outcome| outcome.2).count(), 40);
}

#[test]
fn timely_goes_on_after_thousands_are_given_up_even_with_the_least_window() {
    let least = config(|config| (config.receive_window, config.max_message_from_client) = (16 << 10, 1024));
    let (mut pair, voice) = (Pair::with("delay=10ms", 1, least), Channel::Timely(0));
    pair.set_link("loss=100%");
    pair.stream(voice, 8, 5000, ms(1));
    pair.run(ms(1000));
    pair.set_link("delay=10ms");
    pair.run(ms(3000));
    pair.stream(voice, 8, 20, ms(20));
    assert_eq!(pair.received(SERVER, voice).len(), 20);
}
