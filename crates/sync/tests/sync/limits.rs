//! The figures of `docs/limits.md`, each at its edge and one past it.

#[cfg(feature = "authority")]
mod authority;

use std::time::Duration;

use tickwire_sync::*;
use tickwire_wire::{Append, BitWriter, NEWEST, Schema, Tick, TickRate, Time, Wire};

use crate::game::*;
use crate::hostile::{command, record, refusal_of};
use crate::table::*;

const SEAT: Seat = Seat(0);

fn playing(header: Header, pacing: Pacing) -> Table {
    let mut table = Table::new(header, "perfect", pacing, 1);
    table.is_busy = false;
    table.run(1.0);
    table
}

#[test]
fn a_header_at_each_limit_is_played_and_one_past_it_is_refused() {
    type Setter = fn(&mut Header, usize);
    let limits: [(usize, Setter); 5] = [
        (256, |header, seats| header.seats.resize(seats, SeatSetup::default())),
        (65_536, |header, len| header.setup = vec![0; len]),
        (32, |header, ticks| header.rules.turn_ticks = ticks as u8),
        (1000, |header, hertz| header.rate = TickRate::new(hertz as u32, 1).unwrap()),
        (3_600_000, |header, millis| header.rules.spectator_delay = Duration::from_millis(millis as u64)),
    ];
    for (limit, set) in limits {
        let [fits, past] = [limit, limit + 1].map(|value| {
            let mut header = header(1);
            set(&mut header, value);
            header
        });
        assert!(Relay::<u8>::new(past).is_err(), "{limit}");
        let (mut relay, mut session) =
            (Relay::new(fits.clone()).unwrap(), Session::join(0, build(), Pacing::Adaptive));
        relay.admit_player(1, &[Seat(fits.seats.len() as u16 - 1)]).unwrap();
        for now in (0..5).map(Time::from_micros) {
            session.update(now);
            while let Some(message) = session.poll_message() {
                relay.handle_message(now, 1, message.bytes);
            }
            relay.update(now);
            while let Some(message) = relay.poll_message() {
                session.handle_message(now, 0, message.bytes);
            }
        }
        assert!(session.header() == Some(&fits), "{limit}");
    }
}

#[test]
fn a_builds_name_is_cut_to_64_bytes() {
    assert_eq!([64, 65].map(|len| Build::new(&"a".repeat(len), &[]).name().len()), [64, 64]);
}

#[test]
fn the_pace_is_from_10_to_1000_percent_and_up_to_1000_ticks_a_second() {
    let (rate, speed) = (|hertz| Change::Rate(TickRate::new(hertz, 1).unwrap()), Change::Speed);
    for edge in [[speed(10), speed(9)], [speed(1000), speed(1001)], [rate(1000), rate(1001)]] {
        let mut table = playing(header(1), Pacing::Adaptive);
        assert_eq!(edge.map(|change| table.relay().change(change)), [Ok(()), Err(Denial::BadPace)]);
        table.run(1.0);
        table.finish_clean();
    }
}

#[test]
fn sixteen_changes_wait_for_one_tick() {
    let mut table = playing(header(1), Pacing::Adaptive);
    let denial = (0..17).find_map(|nth| table.relay().change(Change::Speed(100 + nth)).err().zip(Some(nth)));
    assert_eq!(denial, Some((Denial::TooMany, 16)));
}

#[test]
fn an_input_has_63_bytes_and_a_command_16_kibibytes() {
    let mut table = playing(header(2), Pacing::Adaptive);
    let session = &mut table.game(0).session;
    assert_eq!(
        [63, 64].map(|len| session.set_input(SEAT, &vec![7; len])),
        [Ok(()), Err(InputError::TooLarge(64))]
    );
    let outcomes = [16_384, 16_385].map(|len| session.command(SEAT, &vec![7; len]));
    assert_eq!(outcomes, [Ok(()), Err(InputError::TooLarge(16_385))]);
    table.run(1.0);
    table.finish_clean();
}

#[test]
fn commands_take_64_kibibytes_at_once_and_32_a_second_until_512_wait() {
    let mut table = playing(header(1), Pacing::Adaptive);
    let start = table.now;
    let mut send = |millis, costs: &[usize]| {
        let session = &mut table.game(0).session;
        session.update(start + Duration::from_millis(millis));
        Vec::from_iter(costs.iter().map(|cost| session.command(SEAT, &vec![0; cost - 16]).err()))
    };
    let (fast, full) = (Some(InputError::TooFast), Some(InputError::Full));
    assert_eq!(send(0, &[16_384; 2]), [None, None]);
    for second in 0..14 {
        let outcomes = send(1000 * second, &[16_384, 16_385, 16_384, 16]);
        assert_eq!(outcomes, [None, fast.clone(), None, fast.clone()]);
    }
    assert_eq!(send(20_000, &[16_384, 16_385, 16_384, 16]), [None, full.clone(), None, full]);
}

#[test]
fn a_relay_holds_2_mebibytes_of_a_players_commands() {
    let full = record(0, &command(1, 16_384 - 16));
    let outcomes = [16_384, 16_385]
        .map(|cost| refusal_of(&[full.repeat(127), record(0, &command(1, cost - 16))].concat()));
    assert_eq!(outcomes, [None, Some(Refusal::Flood)]);
}

#[test]
fn a_session_plans_65_536_inputs() {
    let mut table = playing(header(1), Pacing::Adaptive);
    let session = &mut table.game(0).session;
    let refusal =
        (0..=65_536).find_map(|nth| session.plan_input(SEAT, Tick(100 + nth), &[]).err().zip(Some(nth)));
    assert_eq!(refusal, Some((InputError::Full, 65_536)));
}

#[test]
fn a_relay_takes_inputs_1024_ticks_ahead() {
    for lead in [1024, 1025] {
        let mut table = Table::new(timed(header(2), 0), "perfect", Pacing::Immediate, 1);
        table.run_until(1.0, |table| table.relay_events.contains(&RelayEvent::Started));
        let (tick, now, mut message) = (table.relay().open_tick().0 + lead, table.now, vec![0x18, 0]);
        let record = record(tick + 1, &[]);
        [record.len() as u64 + 1, 0].into_iter().for_each(|number| message.varint(number));
        table.relay().handle_message(now, 1, &[message, record].concat());
        table.machine(1).is_frozen = true;
        table.step();
        assert_eq!(table.refusals().pop(), (lead > 1024).then_some((1, Refusal::FarFuture(Tick(tick)))));
    }
}

#[test]
fn an_input_delay_is_cut_to_64_ticks_and_a_window_to_128() {
    let delays = [63, 64, 65].map(|input_delay| {
        let mut table = playing(header(1), Pacing::Rollback { input_delay, window: 10 });
        let before = table.world(0).ticks;
        table.game(0).set_input(&7).unwrap();
        table.run_until(2.0, |table| table.world(0).units[0].held == 7);
        table.world(0).ticks - 1 - before
    });
    let windows = [127, 128, 129].map(|window| {
        let mut table = playing(header(2), Pacing::Rollback { input_delay: 0, window });
        table.cut(RELAY, 0, true);
        table.run(2.8);
        table.stats(0).predicted_ticks
    });
    assert_eq!((delays, windows), ([63, 64, 64], [127, 128, 128]));
}

#[test]
fn a_report_names_8_fields() {
    let named = [7, 8, 9].map(|count| {
        let mut table = playing(header(9), Pacing::Adaptive);
        table.game(2).world_mut().unwrap().units[..count].iter_mut().for_each(|unit| unit.gold += 1);
        table.run_until(5.0, |table| !table.desyncs().is_empty());
        table.desyncs()[0].1.fields.len()
    });
    assert_eq!((named, Options::default().evidence_bytes), ([7, 8, 8], 32 << 20));
}

#[test]
fn a_schema_of_a_mebibyte_names_fields_which_are_cut_to_200_bytes() {
    let padded = |padding: usize| {
        let Schema::Struct(mut fields) = Tally::schema(NEWEST) else { panic!("it is a struct") };
        // The name of the units makes 201 bytes with `[0].gold`.
        (fields[3].name, fields[6].name) = ("u".repeat(193), "b".repeat(padding));
        Schema::Struct(fields)
    };
    let mut description = Vec::new();
    padded(20_000).describe(&mut description);
    let named = [1_048_576, 1_048_577].map(|len| {
        let schema = padded(len - (description.len() - 20_000));
        let mut table = playing(header(3), Pacing::Adaptive);
        (0..3).for_each(|id| table.game(id).session.set_schema(&schema));
        table.game(2).world_mut().unwrap().units[0].gold += 1;
        table.run(3.0);
        table.machine(2).events.iter().find_map(|event| match event {
            Event::Desync(desync) => Some(Vec::from_iter(desync.fields.iter().map(|it| it.field.len()))),
            _ => None,
        })
    });
    assert_eq!(named, [Some(vec![200]), Some(vec![])]);
}

#[test]
fn the_newest_4096_events_are_kept() {
    let outcomes = [4096, 4097].map(|count| {
        let mut relay = Relay::new(header(1)).unwrap();
        for peer in 0..count {
            relay.admit_spectator(peer);
            relay.handle_message(Time::ZERO, peer, &[]);
        }
        let events = Vec::from_iter(std::iter::from_fn(|| relay.poll_event()));
        (events.len(), matches!(events[0], RelayEvent::Refused(0, _)))
    });
    assert_eq!(outcomes, [(4096, true), (4096, false)]);
}

#[test]
fn a_session_stamps_inputs_512_ticks_past_its_log_and_then_waits() {
    let (mut header, minute) = (header(1), Duration::from_secs(60));
    (header.rules.sealing, header.rules.away_after) = (Sealing::Strict { patience: minute }, minute);
    let mut table = playing(header, Pacing::Immediate);
    table.cut(RELAY, 0, true);
    table.run(12.0);
    assert_eq!(table.relay().open_tick().0 - table.stats(0).tick.0, 512);
}

/// A match in which a state has a little over this many bytes.
fn weighted(len: u32) -> Header {
    let mut header = header(1);
    header.setup = len.to_bytes().unwrap();
    header
}

/// Asks for the state after so many ticks, as a relay does.
fn fetch(ticks: Option<u64>) -> Vec<u8> {
    let mut message = vec![4];
    let mut bits = BitWriter::new(&mut message);
    bits.bits(2, 3);
    bits.bit(ticks.is_some());
    ticks.iter().flat_map(|ticks| [*ticks as u32, 0]).for_each(|half| bits.bits(half, 32));
    bits.finish();
    message
}

/// How many states of over 1,000 bytes a session has to send.
fn states_sent(session: &mut Session<Id>, now: Time) -> usize {
    session.update(now);
    std::iter::from_fn(|| session.poll_message().map(|it| it.bytes.len())).filter(|len| *len > 1000).count()
}

#[test]
fn states_are_kept_as_evidence_for_4_seconds_and_two_checksums_within_evidence_bytes() {
    let len = Tally::start(&weighted(1000)).unwrap().to_bytes().unwrap().len();
    for (evidence_bytes, oldest) in [(32 << 20, 4 * 60 + 2), (10 * len, 9), (10 * len - 1, 8)] {
        let options = with(Pacing::Immediate, |it| it.evidence_bytes = evidence_bytes);
        let mut table = Table::new(weighted(1000), "perfect", options, 1);
        table.run(6.0);
        let (now, newest) = (table.now, table.stats(0).checksum.unwrap().0.0 + 1);
        let session = &mut table.game(0).session;
        let sent = [oldest, oldest + 1].map(|age| {
            session.handle_message(now, RELAY, &fetch(Some(newest - age)));
            states_sent(session, now)
        });
        assert_eq!(sent, [1, 0], "{evidence_bytes}");
    }
}

#[test]
fn the_wait_between_restores_doubles_from_half_a_second_to_a_minute() {
    let mut table = playing(header(3), Pacing::Immediate);
    table.step_us = FRAME_US;
    let restored = [(); 10].map(|()| {
        table.game(2).world_mut().unwrap().units[0].gold = 1;
        table.run_until(70.0, |table| table.world(2).units[0].gold == 0)
    });
    let waits = restored.map(|seconds| (2.0 * seconds).round() / 2.0);
    assert_eq!(waits[1..], [0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 60.0, 60.0], "{restored:?}");
}

#[test]
fn a_session_adds_no_state_to_over_8_letters_and_closes_when_over_1024_wait() {
    let outcomes = [8, 9, 10, 1025, 1026].map(|count| {
        let mut table = playing(weighted(1000), Pacing::Immediate);
        let (now, session) = (table.now, &mut table.game(0).session);
        // The first answer takes the checksums that wait along.
        session.handle_message(now, RELAY, &fetch(None));
        assert_eq!(states_sent(session, now), 1);
        (0..count).for_each(|_| session.handle_message(now, RELAY, &fetch(None)));
        (states_sent(session, now), session.poll_event())
    });
    assert_eq!(
        outcomes,
        [(8, None), (9, None), (9, None), (9, None), (0, Some(Event::Closed(Refusal::Flood)))]
    );
}

#[test]
fn a_peer_is_put_out_when_over_1024_letters_wait_for_it() {
    let mut header = weighted(600_000);
    header.rules.checksum_ticks = 120;
    let mut table = playing(header, Pacing::Immediate);
    table.run(12.0);
    // The first letter that waits is its keyframe, which is too large to go with no answer.
    table.relay().admit_spectator(9);
    table.join(9, RELAY, "perfect", Pacing::Immediate);
    table.cut(RELAY, 9, true);
    table.run_until(10.0, |table| table.sent_len(RELAY, 9) > 500_000);
    let refusals = [1023, 1].map(|denials| {
        (0..denials).for_each(|_| table.game(9).session.ask(Change::Speed(100)));
        table.run(0.1);
        table.refusals().pop()
    });
    assert_eq!(refusals, [None, Some((9, Refusal::TooSlow))]);
}

#[test]
fn a_spectator_sees_each_of_64_rounds_and_skips_to_the_newest_of_65() {
    let welcomes = [64, 65].map(|rounds| {
        let mut table = playing(header(1), Pacing::Immediate);
        table.step_us = 8000;
        table.relay().admit_spectator(9);
        table.join(9, RELAY, "perfect", Pacing::Immediate);
        table.run(1.0);
        table.machine(9).is_frozen = true;
        for _ in 1..rounds {
            table.relay().next_round(header(1)).unwrap();
            table.run(0.3);
        }
        table.machine(9).is_frozen = false;
        table.run(20.0);
        table.machine(9).events.iter().filter(|event| **event == Event::Welcomed).count()
    });
    assert_eq!(welcomes, [64, 2]);
}
