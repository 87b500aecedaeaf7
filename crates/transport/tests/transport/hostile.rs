//! Datagrams that are not what they should be.

use allocation_counter::measure;
use fastrand::Rng;
use tickwire_transport::{Config, Event, Reason};
use tickwire_wire::{Node, Path, Time};

use crate::harness::*;
use crate::stranger::{Stranger, varint};

#[test]
fn random_cut_altered_and_replayed_datagrams_are_counted_and_change_nothing() {
    let mut rng = Rng::with_seed(1);
    let mut ends = [client(Config::default(), 2), server(Config::default())];
    ends[CLIENT].connect_by(HERE, pinned()).unwrap();
    let (mut junk, mut messages) = (0, 0);
    for turn in 0..200 {
        let (from, now) = (turn % 2, Time::ZERO + ms(turn as u64));
        for peer in ends[from].peers().collect::<Vec<_>>() {
            messages += usize::from(ends[from].send(peer, ORDERED, &[7; 20]).is_ok());
        }
        for real in drain(&mut ends[from], now) {
            let mut fakes: Vec<Vec<u8>> = (0..real.len()).map(|len| real[..len].to_vec()).collect();
            fakes.extend(
                (0..real.len())
                    .map(|at| [&real[..at], &[real[at] ^ 1 << rng.u8(..8)], &real[at + 1..]].concat()),
            );
            fakes.extend((0..20).map(|_| (0..rng.usize(..2000)).map(|_| rng.u8(..)).collect()));
            let replay = (real[0] >= 0x80).then(|| real.clone());
            junk += fakes.len() + replay.iter().len();
            for mut datagram in fakes.into_iter().chain([real]).chain(replay) {
                ends[1 - from].handle_datagram(now, HERE, &mut datagram);
            }
        }
    }
    assert_eq!(ends.iter().map(|end| end.dropped().total()).sum::<u64>(), junk as u64);
    assert!(ends[SERVER].dropped().replayed >= 98);
    let events = ends.iter_mut().flat_map(|end| std::iter::from_fn(|| end.poll_event())).count();
    assert!(events == 2 + messages && messages > 190);
}

fn verdict(packets: impl IntoIterator<Item = Vec<u8>>) -> String {
    let mut stranger = Stranger::connect();
    packets.into_iter().for_each(|frames| stranger.send(&frames));
    let close = stranger.receive().pop().unwrap();
    stranger.send(&[0x02, 0, 0, 0]);
    stranger.receive();
    match std::iter::from_fn(|| stranger.server.poll_event()).last() {
        Some(Event::Closed { reason: Reason::Protocol(what), .. }) if close.ends_with(what.as_bytes()) => {
            what
        }
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_peer_with_keys_that_breaks_a_rule_is_closed_and_told_which() {
    let fragment = |total, offset| [vec![0xa8, 0], varint(total), varint(offset), vec![1, 0]].concat();
    assert_eq!(verdict([vec![0xc0, 9, 0, 0]]), "ack of a packet that was never sent");
    for symbols in [vec![0x04, 0b10, 0], [0x04, 1, 0].repeat(9)] {
        assert!(verdict([symbols]).starts_with("too many repair symbols, or"));
    }
    assert_eq!(verdict([vec![0x1f]]), "malformed frame");
    assert_eq!(verdict([fragment(65_537, 0)]), "a message over the agreed size");
    assert_eq!(
        verdict([fragment(2000, 0), fragment(2001, 1)]),
        "fragments of one message disagree on its length"
    );

    assert_eq!(verdict((0..65).map(|n| vec![0x27, n, 0])), "too many channels");
    assert_eq!(
        verdict([[vec![0xa0], varint(1 << 62), vec![0]].concat()]),
        "messages beyond the credit given"
    );
    let whole = |n| [vec![0x80], varint(n), varint(1000), vec![0; 1000]].concat();
    assert_eq!(verdict((0..1200).map(whole)), "messages beyond the credit given");
}

#[test]
fn unfinished_fragments_hold_no_more_than_three_windows() {
    let mut stranger = Stranger::connect();
    let held = measure(|| {
        for sequence in 0..20_000 {
            let channel = [0x2f, 0x4f, 0x6f][sequence as usize % 3];
            let head = [vec![channel, (sequence % 20) as u8], varint(sequence / 60), varint(65_000), vec![0]];
            stranger.send(&[&head.concat()[..], &varint(1000), &[0; 1000]].concat());
            stranger.keep_up();
        }
    });
    assert!(held.bytes_max < 3 << 20 && stranger.server.poll_event().is_none(), "{held:?}");
}

#[test]
fn random_frames_under_valid_keys_never_panic() {
    let (mut rng, mut delivered) = (Rng::with_seed(1), 0);
    for _ in 0..300 {
        let mut stranger = Stranger::connect();
        for _ in 0..200 {
            // Frames that are nearly right go deeper than noise does.
            let (parts, class) = (rng.u64(2..4), rng.u8(1..6) << 5 | rng.u8(..2) << 4);
            let (offset, sequence) =
                (varint(rng.u64(..parts) * 600), varint(rng.u64(..8) << [0, 0, 0, 11][rng.usize(..4)]));
            let mut frames = match rng.u8(..6) {
                5 => {
                    stranger.path = Path::new([rng.u8(..12); 40]);
                    [vec![rng.u8(6..8)], vec![rng.u8(..); 8], vec![0x08; rng.usize(..2)]].concat()
                }
                4 => {
                    stranger.skip(3);
                    vec![rng.u8(4..6), rng.u8(..8), 3, if rng.u8(..30) == 0 { rng.u8(..) } else { 0 }, 0, 0]
                }
                0 => [&[class.max(0x40) | 1], &sequence[..], &[1, 7]].concat(),
                1 => vec![0xc0, rng.u8(..1), rng.u8(..128), 0, 0x01, rng.u8(..128)],
                _ => [
                    vec![class | 8 | parts as u8],
                    sequence,
                    varint(parts * 600),
                    offset,
                    varint(600),
                    vec![0; 600],
                ]
                .concat(),
            };
            if frames[0] < 0xc0 && rng.bool() {
                frames.push(0x03);
            }
            if rng.u8(..100) == 0 {
                frames[rng.usize(..4)] = rng.u8(..);
            }
            stranger.server.send_with_receipt(stranger.peer, CLASSES[rng.usize(..5)](0), b"out").ok();
            stranger.receive();
            stranger.send(&frames);
            stranger.now += ms(rng.u64(..20));
            delivered += std::iter::from_fn(|| stranger.server.poll_event())
                .filter(|e| matches!(e, Event::Message { .. }))
                .count();
        }
    }
    assert!(delivered > 500, "{delivered}");
}

#[test]
fn sequences_that_leap_hold_little() {
    let mut stranger = Stranger::connect();
    let held = measure(|| {
        for leap in 1..40 {
            let frames = (0..64).flat_map(|number| {
                [vec![0x67, number], varint(leap * [250, 5000][number as usize % 2]), vec![0]]
            });
            stranger.send(&frames.flatten().collect::<Vec<u8>>());
            stranger.keep_up();
        }
    });
    assert!(held.bytes_max < 3 << 20, "{held:?}");
}
