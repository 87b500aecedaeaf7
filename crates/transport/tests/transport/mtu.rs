use tickwire_transport::{Channel, Config};

use crate::harness::*;
use crate::promises::message;

#[test]
fn a_transfer_finds_the_largest_size_that_the_path_carries() {
    for (mtu, packet_len) in [(1500, 1472), (1400, 1352), (1280, 1232), (1200, 1100), (1000, 800), (576, 548)]
    {
        let mut pair = Pair::new(&format!("4g,mtu={mtu}"));
        pair.send(SERVER, ORDERED, &message(1, 2_000_000)).unwrap();
        pair.run(ms(5000));
        assert_eq!((pair.received(CLIENT, ORDERED).len(), pair.stats(SERVER).packet_len), (1, packet_len));
        // The client has sent nothing large, so it has not probed.
        assert_eq!(pair.stats(CLIENT).packet_len, 1100);
    }
}

#[test]
fn a_path_that_narrows_in_the_middle_of_a_message_delays_it_little_and_is_used_again_once_it_widens() {
    for (side, mtu, seed) in
        [CLIENT, SERVER].into_iter().flat_map(|side| (0..10).map(move |seed| (side, 576 + 90 * seed, seed)))
    {
        let mut pair =
            Pair::with("4g,rate=8mbit", seed, config(|config| config.max_message_from_client = 1 << 21));
        let data = message(seed, 2_000_000);
        pair.send(side, ORDERED, &data).unwrap();
        while pair.stats(side).packet_len < 1472 {
            pair.run(ms(10));
        }
        pair.set_link(&format!("4g,rate=8mbit,mtu={mtu}"));
        let narrowed = pair.sim.now();
        assert!(pair.received(1 - side, ORDERED).is_empty());
        while pair.stats(side).packet_len == 1472 {
            pair.run(ms(10));
        }
        assert!(pair.sim.now() - narrowed < ms(2500));

        pair.run(ms(6000));
        assert!(matches!(pair.received(1 - side, ORDERED)[..], [(_, arrived)] if arrived == data));

        pair.set_link("4g");
        pair.play(ORDERED, 3000, ms(32_000));
        assert_eq!(pair.stats(side).packet_len, 1472);
    }
}

#[test]
fn snapshots_that_keep_to_the_budget_follow_the_path_down() {
    let (mut pair, state) = (Pair::new("4g"), Channel::Unreliable(0));
    for (link, message_len) in [("4g", 1396), ("4g,mtu=900", 724)] {
        pair.set_link(link);
        let (peer, before) = (pair.peer(SERVER), pair.received(CLIENT, state).len());
        for _ in 0..300 {
            let len = pair.end(SERVER).budget(peer, state, ms(33)).message_len;
            pair.send(SERVER, state, &vec![0; len]).unwrap();
            pair.run(ms(33));
        }
        assert_eq!(pair.end(SERVER).budget(peer, state, ms(33)).message_len, message_len);
        assert!(pair.received(CLIENT, state).len() - before > 240);
    }
}

#[test]
fn heavy_loss_is_not_taken_for_a_narrow_path() {
    let mut pair = Pair::with("awful", 1, Config::default());
    let narrow = (0..600).filter(|_| {
        pair.play(Channel::Unreliable(0), 1000, ms(100));
        pair.stats(SERVER).packet_len < 1100
    });
    assert_eq!(narrow.count(), 0);
}
