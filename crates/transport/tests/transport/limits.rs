//! The figures of `docs/limits.md`, each at its edge and one past it.

use tickwire_transport::*;
use tickwire_wire::{Node, Path, Time};

use crate::harness::*;
use crate::memory::{fragment, outlast};
use crate::stranger::{Stranger, varint};

const SIGNER: SigningKey = SigningKey::from_bytes([5; 32]);
// The first bytes of frames.
const TIMELY: u8 = 0x60;
const RELIABLE: u8 = 0x80;

fn events(end: &mut Endpoint) -> Vec<Event> {
    std::iter::from_fn(|| end.poll_event()).collect()
}

/// How many messages a server delivers of these packets, and how many it discards.
fn fate(packets: impl IntoIterator<Item = Vec<u8>>) -> (usize, u64) {
    let mut stranger = Stranger::connect();
    packets.into_iter().for_each(|frames| stranger.send(&frames));
    (events(&mut stranger.server).len(), stranger.server.stats(stranger.peer).unwrap().messages_discarded)
}

fn empty(class: u8, sequence: u64) -> Vec<u8> {
    [vec![class], varint(sequence), vec![0]].concat()
}

fn token(audience: usize, player: usize, data: usize, expires: u64) -> Result<Token, ConfigError> {
    let mut claims = Claims::new(&"a".repeat(audience), &"p".repeat(player), KEY.public_key());
    claims.data = vec![0; data];
    Token::new(&SIGNER, claims, expires, [1; 16])
}

fn guarded() -> Config {
    config(|config| config.tokens = Some(TokenPolicy::new("a", SIGNER.public_key())))
}

#[test]
fn the_defaults_are_as_stated() {
    let it = Config::default();
    assert_eq!((it.max_peers, it.handshakes_per_second, it.memory_budget), (16_384, 500, 1 << 30));
    assert_eq!(
        [it.heartbeat, it.timeout, it.grace, it.pause_timeout, it.stall_timeout, it.connect_timeout],
        [2, 15, 60, 300, 60, 10].map(|seconds| ms(1000 * seconds))
    );
}

#[test]
fn each_setting_has_its_range() {
    type Setter = fn(&mut Config, usize);
    let settings: [(usize, usize, Setter); 6] = [
        (1, 1 << 24, |config, value| config.max_peers = value),
        (1024, 1 << 30, |config, value| config.max_message_from_server = value),
        (1024, 1 << 30, |config, value| config.max_message_from_client = value),
        (16 << 10, 1 << 30, |config, value| config.receive_window = value),
        (1, 1_000_000, |config, value| config.handshakes_per_second = value),
        (1, 64, |config, count| {
            config.tokens = Some(TokenPolicy::new("a", vec![SIGNER.public_key(); count]))
        }),
    ];
    for (least, most, set) in settings {
        let outcomes = [least - 1, least, most, most + 1]
            .map(|value| Endpoint::client(config(|config| set(config, value)), [0; 32]).is_ok());
        assert_eq!(outcomes, [false, true, true, false], "{least} to {most}");
    }
}

#[test]
fn a_packet_has_1472_bytes() {
    let outcomes =
        [1472, 1473].map(|len| fate([[vec![0x20], varint(len - 23), vec![0; len as usize - 23]].concat()]));
    assert_eq!(outcomes, [(1, 0), (0, 0)]);
}

#[test]
fn a_message_of_1024_bytes_is_not_cut_and_one_of_a_packets_size_is() {
    let outcomes = [1024, 1100].map(|len| {
        let ([mut client, _], [peer, _]) = wired();
        assert_eq!(client.budget(peer, ORDERED, ms(16)).message_len, 1024);
        client.send(peer, ORDERED, &vec![0; len]).unwrap();
        // A longer one probes the path.
        drain(&mut client, Time::ZERO + ms(20)).iter().filter(|packet| packet.len() <= 1100).count()
    });
    assert_eq!(outcomes, [1, 2]);
}

#[test]
fn a_path_needs_an_mtu_of_576() {
    let outcomes = [576, 500].map(|mtu| {
        let mut pair = Pair::new(&format!("delay=10ms,mtu={mtu}"));
        pair.send(CLIENT, ORDERED, &[0; 5000]).unwrap();
        pair.run(ms(90_000));
        (pair.received(SERVER, ORDERED).len(), pair.closed(CLIENT).map(|(reason, _)| reason))
    });
    assert_eq!(outcomes, [(1, None), (0, Some(Reason::Stalled))]);
}

#[test]
fn a_handshake_needs_150_bytes_more_than_its_token() {
    let token = token(1, 128, 256, 30).unwrap();
    let len = (token.to_secret_text().len() - "tw1-token-".len()) / 2;
    // The figure allows for larger settings than these, which take a few bytes more.
    let outcomes = [150, 140].map(|more| {
        let mut pair =
            Pair::dialing(&format!("mtu={}", len + more), 1, guarded(), Trust::token(token.clone()));
        pair.run(ms(11_000));
        pair.closed(CLIENT)
    });
    assert_eq!(outcomes, [None, Some((Reason::NoAnswer, false))]);
}

#[test]
fn a_send_queue_takes_4_mebibytes_and_one_larger_message() {
    let ([_, mut server], [_, peer]) = wired();
    let mut send = |len| server.send(peer, ORDERED, &vec![0; len]).err();
    assert!((0..4095).all(|_| send(1024 - 64).is_none()));
    let full = Some(SendError::Full);
    assert_eq!([961, 960, 0, 4 << 20, 4 << 20].map(send), [full, None, full, None, full]);
}

#[test]
fn a_message_that_is_not_reliable_waits_250_ms() {
    let ([mut client, _], [peer, _]) = wired();
    // With no acks, most of these cannot leave.
    (0..200).for_each(|_| _ = client.send(peer, Channel::Unreliable(0), &[0; 1000]).unwrap());
    let outcomes = [0, 250_000, 250_001].map(|micros| {
        client.send(peer, Channel::Unreliable(0), b"").unwrap();
        drain(&mut client, Time::from_micros(micros));
        client.stats(peer).unwrap().messages_expired
    });
    assert!(matches!(outcomes, [0, 0, 100..=200]), "{outcomes:?}");
}

#[test]
fn unread_unreliable_messages_fill_a_mebibyte_and_one_largest_message() {
    let message = |len: usize| [vec![0x20], varint(len as u64), vec![0; len]].concat();
    // Each holds 32 bytes more while it waits, and needs 64 to get in.
    let outcomes =
        [960, 961].map(|last| fate([992].repeat(1024 + 64 - 1).into_iter().chain([last]).map(message)));
    assert_eq!(outcomes, [(1088, 0), (1087, 1)]);
}

#[test]
fn peers_hold_the_memory_budget_and_no_byte_more() {
    let outcomes = [0, 1].map(|more| {
        let mut pair = Pair::with("perfect", 1, config(|config| config.memory_budget = 65_536));
        pair.send(SERVER, ORDERED, &[0; 1000]).unwrap();
        let extra = pair.end(SERVER).memory_held() - 1000;
        pair.send(SERVER, ORDERED, &vec![0; 65_536 - 1000 - 2 * extra + more]).unwrap();
        let held = pair.end(SERVER).memory_held();
        pair.run(ms(1000));
        (held, pair.closed(SERVER))
    });
    assert_eq!(outcomes, [(65_536, None), (0, Some((Reason::OverBudget, false)))]);
}

#[test]
fn silence_ends_a_connection_after_15_seconds_and_its_session_60_later() {
    let ([_, mut server], [_, peer]) = wired();
    let mut state = |millis| {
        let end = Time::ZERO + ms(millis);
        while let now = server.poll_deadline()
            && now <= end
        {
            drain(&mut server, now);
        }
        let is_over =
            matches!(events(&mut server).last(), Some(Event::Closed { reason: Reason::TimedOut, .. }));
        (server.path(peer).is_some(), is_over)
    };
    assert_eq!(
        [14_999, 15_001, 74_999, 75_001].map(&mut state),
        [(true, false), (false, false), (false, false), (false, true)]
    );
}

#[test]
fn a_standstill_lasts_60_seconds_and_up_to_a_quarter_more() {
    for start in [0, 100, 7400] {
        let mut stranger = Stranger::connect();
        stranger.keep_up();
        stranger.now += ms(start);
        stranger.send(&empty(RELIABLE, 1));
        let outcome = outlast(&mut stranger);
        assert!(matches!(outcome, Some((60..=75, Reason::Stalled))), "{outcome:?}");
    }
}

#[test]
fn an_unfinished_unreliable_message_is_kept_for_one_to_two_stall_timeouts() {
    for start in [0, 30, 52, 53, 59] {
        let mut stranger = Stranger::connect();
        let holds_after = |stranger: &mut Stranger, seconds| {
            for _ in 0..10 * seconds {
                stranger.now += ms(100);
                stranger.keep_up();
            }
            stranger.server.memory_held() > 0
        };
        holds_after(&mut stranger, start);
        stranger.send(&fragment(0x28, 0, 100));
        assert_eq!([59, 62].map(|seconds| holds_after(&mut stranger, seconds)), [true, false], "{start}");
    }
}

#[test]
fn there_are_1024_places_for_missing_messages_and_each_that_comes_earns_one() {
    assert_eq!([1025, 1026].map(|sequence| fate([empty(RELIABLE, sequence)]).0), [1, 0]);
}

#[test]
fn eight_key_exchanges_run_at_once_four_from_one_address_and_then_one_in_2_ms() {
    for (spread, burst) in [(1, 8), (0, 4)] {
        let mut server = server(Config::default());
        let mut is_admitted = |seed: u8, micros| {
            let (mut client, mut from) = (client(Config::default(), seed), HERE);
            from.origin = (seed * spread).into();
            client.connect_by(HERE, pinned()).unwrap();
            let now = Time::from_micros(micros);
            for _ in 0..2 {
                server.handle_datagram(now, from, &mut drain(&mut client, now)[0]);
                client.handle_datagram(now, HERE, &mut drain(&mut server, now)[0]);
            }
            client.has_event()
        };
        assert_eq!((0..20).position(|seed| !is_admitted(seed, 0)), Some(burst));
        assert_eq!([(20, 2000), (21, 2000)].map(|(seed, micros)| is_admitted(seed, micros)), [true, false]);
    }
}

#[test]
fn a_server_queues_128_answers_to_handshakes() {
    let mut client = client(Config::default(), 2);
    client.connect_by(HERE, pinned()).unwrap();
    let hello = drain(&mut client, Time::ZERO).remove(0);
    let outcomes = [128, 129].map(|count| {
        let mut server = server(Config::default());
        (0..count).for_each(|_| server.handle_datagram(Time::ZERO, HERE, &mut hello.clone()));
        (drain(&mut server, Time::ZERO).len(), server.dropped().overload)
    });
    assert_eq!(outcomes, [(128, 0), (128, 1)]);
}

#[test]
fn a_server_has_4_keys() {
    let mut server = server(Config::default());
    assert_eq!([4, 5].map(|count| server.set_keys(vec![KEY; count]).is_ok()), [true, false]);
    let mut client = client(Config::default(), 2);
    client.connect_by(HERE, pinned()).unwrap();
    shuttle(&mut client, &mut server, Time::ZERO);
    assert!(matches!(client.poll_event(), Some(Event::Connected { .. })));
}

#[test]
fn a_client_tries_8_addresses() {
    let (mut client, paths) =
        (client(Config::default(), 2), Vec::from_iter((0..9).map(|n| Path::new([n; 40]))));
    client.connect("many", pinned()).unwrap();
    drain(&mut client, Time::ZERO);
    let lookup = client.poll_lookup().unwrap();
    client.handle_lookup(&lookup, Ok(&paths));
    let tried = Vec::from_iter(client.dialled_paths());
    assert!(paths[..8].iter().all(|path| tried.contains(path)) && !tried.contains(&paths[8]));
}

#[test]
fn a_token_lasts_an_hour_and_each_claim_has_its_length() {
    let redeem = |expires| server(guarded()).redeem(Time::ZERO, &token(1, 1, 0, expires).unwrap()).err();
    assert_eq!([3600, 3601].map(redeem), [None, Some(TokenError::TooLongLived)]);
    let lengths = [(64, 128, 256), (65, 128, 256), (64, 129, 256), (64, 128, 257)];
    let outcomes = lengths.map(|(audience, player, data)| token(audience, player, data, 30).is_ok());
    assert_eq!(outcomes, [true, false, false, false]);
}

#[test]
fn a_reason_and_a_destination_carry_200_bytes() {
    let told = |reason| {
        let ([mut client, mut server], [_, peer]) = wired();
        server.close(peer, reason);
        shuttle(&mut client, &mut server, Time::ZERO);
        match client.poll_event() {
            Some(Event::Closed { reason, .. }) => reason,
            other => panic!("{other:?}"),
        }
    };
    let kicked = |len, end| Reason::Kicked("a".repeat(len) + end);
    assert_eq!(
        [kicked(200, ""), kicked(201, ""), kicked(199, "é")].map(told),
        [kicked(200, ""), kicked(200, ""), kicked(199, "")]
    );
    let outcomes = [200, 201].map(|len| Destination::new("a".repeat(len), [KEY.public_key(); 4]).is_ok());
    assert_eq!(outcomes, [true, false]);
}

#[test]
fn packet_65_536_is_the_first_under_the_next_key() {
    let mut stranger = Stranger::connect();
    // Packets 30,000, 60,000, 65,535 and 65,536. A stranger works out their keys for itself.
    for gap in [29_999, 29_999, 5534, 0] {
        stranger.skip(gap);
        stranger.send(&[0x20, 0]);
    }
    assert_eq!(events(&mut stranger.server).len(), 4);
}

#[test]
fn a_packet_counts_while_it_is_among_the_newest_1024() {
    let outcomes = [1024, 1025].map(|place| {
        let mut stranger = Stranger::connect();
        stranger.skip(place - 1);
        stranger.send(&[]);
        stranger.go_back(place);
        stranger.send(&[0x20, 0]);
        (events(&mut stranger.server).len(), stranger.server.dropped().total())
    });
    assert_eq!(outcomes, [(1, 0), (0, 1)]);
}

#[test]
fn a_timely_message_may_be_4096_late_and_256_may_be_missing_in_a_row() {
    let late = |others: std::ops::RangeInclusive<u64>| fate(others.chain([0]).map(|it| empty(TIMELY, it)));
    assert_eq!([1..=4096, 1..=4097].map(late), [(4097, 0), (4097, 1)]);
    assert_eq!([256..=256, 257..=257].map(late), [(2, 0), (1, 1)]);
}

#[test]
fn a_fragmented_unreliable_or_latest_message_may_be_64_late() {
    for class in [0x28, 0x48] {
        let half = |(sequence, half): (u8, u64)| {
            [vec![class, sequence], varint(500), varint(250 * half), varint(250), vec![7; 250]].concat()
        };
        assert_eq!([64, 65].map(|newest| fate([(0, 0), (newest, 0), (0, 1)].map(half))), [(1, 0), (0, 1)]);
    }
}

#[test]
fn a_packet_has_8_repair_symbols() {
    let outcomes = [8, 9].map(|count| fate([[[0x04, 1, 0].repeat(count), vec![0x20, 0]].concat()]).0);
    assert_eq!(outcomes, [1, 0]);
}
