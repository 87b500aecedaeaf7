use allocation_counter::measure;
use fastrand::Rng;
use tickwire_transport::{Channel, Repair, Stats};
use tickwire_wire::{Node, Time};

use crate::harness::*;
use crate::stranger::{Stranger, varint};

const BARE: Channel = Channel::Unreliable(1);

fn pair(link: &str, repair: Repair) -> Pair {
    Pair::with(link, 1, config(|config| config.channel_defaults.repair = repair))
}

#[test]
fn nine_in_ten_lost_messages_are_repaired_before_a_resend_could_arrive() {
    for repair in [Repair::Lean, Repair::Fast] {
        let mut pair = pair("delay=75ms,loss=5%", repair);
        // Every fifth message is the last before a pause.
        for _ in 0..1500 {
            pair.stream(Channel::Reliable(0), 60, 5, ms(50));
            pair.run(ms(1000));
        }
        let delays = pair.delays(Channel::Reliable(0));
        let count = |over| delays.iter().filter(|delay| **delay > ms(over)).count();
        assert!(
            count(75) > 300 && count(75 + 60) * 10 <= count(75),
            "{repair:?}: {} of {}",
            count(135),
            count(75)
        );
        assert!(pair.stats(CLIENT).bytes_repair > 7500 * 60);
    }
}

#[test]
fn every_class_can_be_repaired_and_a_rebuilt_message_gets_its_receipt() {
    for (channel, len) in CLASSES.map(|class| class(0)).into_iter().zip([20, 300, 1024, 3000, 500]) {
        let mut pair = pair("delay=50ms,loss=10%", Repair::Fast);
        pair.stream(channel, len, 1000, ms(30));
        pair.run(ms(2000));
        let prompt = pair.delays(channel).iter().filter(|delay| **delay < ms(70)).count();
        let receipts = pair.outcomes(CLIENT, channel).iter().filter(|outcome| outcome.2).count();
        assert!(
            prompt > 970 && receipts > 970 && pair.stats(CLIENT).packets_rebuilt > 70,
            "{channel:?}: {prompt}, {receipts}"
        );
    }
}

#[test]
fn repair_winds_down_on_a_clean_link_and_comes_back_with_the_loss() {
    for repair in [Repair::Lean, Repair::Fast] {
        let mut pair = pair("delay=10ms", repair);
        let mut spent = |link, count| {
            let before = pair.stats(CLIENT).bytes_repair;
            pair.set_link(link);
            pair.stream(ORDERED, 32, count, ms(16));
            pair.stats(CLIENT).bytes_repair - before
        };
        spent("delay=10ms", 1000);
        assert_eq!(spent("delay=10ms", 1000), 0);
        assert!(spent("delay=10ms,loss=5%", 300) > 150 * 32);
    }
}

#[test]
fn the_mode_is_each_channels_own_and_can_change_while_connected() {
    let mut pair = pair("4g", Repair::Off);
    let peer = pair.peer(CLIENT);
    for (repair, least, most) in [(Repair::Off, 0, 0), (Repair::Fast, 60, 110), (Repair::Lean, 35, 55)] {
        let before = pair.stats(CLIENT).bytes_repair;
        pair.end(CLIENT).channel(peer, ORDERED).unwrap().repair = repair;
        for _ in 0..1000 {
            pair.send(CLIENT, Channel::Unreliable(0), &[0; 500]).unwrap();
            pair.stream(ORDERED, 32, 1, ms(16));
        }
        let each = (pair.stats(CLIENT).bytes_repair - before) / 1000;
        assert!((least..=most).contains(&each), "{repair:?}: {each}");
    }
}

/// In each tick one message is repaired, and one is not.
fn mixed(link: &str, wants_receipts: bool) -> Pair {
    let mut pair = Pair::with(link, 1, config(|config| config.channel(BARE).repair = Repair::Off));
    for number in 0..1000u64 {
        let bare = [&number.to_le_bytes()[..], &[7; 200]].concat();
        match wants_receipts {
            true => _ = pair.send_with_receipt(CLIENT, BARE, &bare),
            false => _ = pair.send(CLIENT, BARE, &bare).unwrap(),
        }
        pair.stream(ORDERED, 8, 1, ms(30));
    }
    pair.run(ms(2000));
    pair
}

#[test]
fn a_message_with_no_repair_rides_behind_a_source_and_is_no_part_of_it() {
    for (link, least) in [("delay=50ms", 1000), ("delay=50ms,loss=10%", 860)] {
        let pair = mixed(link, false);
        let Stats { packets_sent, bytes_repair, .. } = pair.stats(CLIENT);
        assert!(packets_sent < 1300 && bytes_repair < 1000 * 30, "{link}: {packets_sent}, {bytes_repair}");
        assert!(pair.received(SERVER, BARE).len() >= least);
        assert!(pair.delays(ORDERED)[950] <= ms(50 + 30));
    }
}

#[test]
fn a_packet_that_comes_after_it_was_rebuilt_still_brings_what_rode_behind_its_source_once() {
    let pair = mixed("delay=50ms,shuffle=45ms,loss=1%,duplicate=20%", false);
    let mut numbers = Vec::from_iter(pair.received(SERVER, BARE).iter().map(|(_, data)| &data[..8]));
    let count = numbers.len();
    numbers.sort_unstable();
    numbers.dedup();
    assert!(count == numbers.len() && count > 975, "{count}, {}", numbers.len());
}

#[test]
fn a_message_with_no_repair_keeps_its_priority_over_a_backlog_of_resends() {
    let ([mut client, mut server], peers) = wired();
    let options = client.channel(peers[CLIENT], BARE).unwrap();
    (options.repair, options.priority) = (Repair::Off, 1);
    // Of six full packets only the last arrives, and its ack shows that the others are lost.
    (0..6).for_each(|_| _ = client.send(peers[CLIENT], ORDERED, &[0; 1000]).unwrap());
    let mut sent = Vec::from_iter((1..20).flat_map(|at| drain(&mut client, Time::ZERO + ms(at))));
    let last = sent.iter_mut().rfind(|packet| (1000..1100).contains(&packet.len())).unwrap();
    let now = Time::ZERO + ms(20);
    server.handle_datagram(now, HERE, last);
    for mut ack in drain(&mut server, now + ms(40)) {
        client.handle_datagram(now + ms(40), HERE, &mut ack);
    }
    client.send(peers[CLIENT], BARE, &[1; 300]).unwrap();
    let lens = Vec::from_iter(drain(&mut client, now + ms(40)).iter().map(Vec::len));
    let first_of = |range: std::ops::Range<usize>| lens.iter().position(|len| range.contains(len)).unwrap();
    assert!(first_of(300..400) < first_of(1000..1100), "{lens:?}");
}

#[test]
fn a_message_that_wants_a_receipt_gets_none_for_the_rebuilding_of_another() {
    let pair = mixed("delay=50ms,loss=10%", true);
    let receipts = pair.outcomes(CLIENT, BARE).iter().filter(|outcome| outcome.2).count();
    assert!(pair.stats(CLIENT).packets_rebuilt > 50 && receipts == pair.received(SERVER, BARE).len());
}

#[test]
fn a_symbol_that_overtakes_its_source_is_not_taken_for_a_loss() {
    let mut pair = pair("delay=40ms,shuffle=20ms,loss=1%", Repair::Fast);
    pair.stream(ORDERED, 200, 3000, ms(33));
    assert!(pair.stats(CLIENT).loss < 0.03, "{:?}", pair.stats(CLIENT));
}

#[test]
fn the_burst_length_is_reported() {
    let mut pair = pair("burst", Repair::Fast);
    pair.stream(ORDERED, 32, 5000, ms(16));
    assert!((ms(25)..ms(90)).contains(&pair.stats(CLIENT).burst), "{:?}", pair.stats(CLIENT));
}

#[test]
fn useless_contradictory_and_endless_symbols_hold_bounded_memory() {
    let (mut stranger, mut rng) = (Stranger::connect(), Rng::with_seed(1));
    stranger.skip(100);
    let held = measure(|| {
        for _ in 0..5000 {
            // More unknowns than symbols, so nothing is ever solved; the repeats contradict each other.
            stranger.skip(20);
            let mut symbol = || {
                [vec![0x05], varint(u64::MAX >> 1), varint(300), (0..300).map(|_| rng.u8(..)).collect()]
                    .concat()
            };
            stranger.send(&[symbol(), symbol(), symbol(), vec![0x04, 0, 0]].concat());
            stranger.keep_up();
        }
    });
    assert!(held.bytes_max < 100_000 && stranger.server.poll_event().is_none(), "{held:?}");
}
