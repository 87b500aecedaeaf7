//! Messages here are written by hand, from `docs/protocol.md`.

use tickwire_sync::*;
use tickwire_wire::{Append, BitWriter, Tick, Wire};

use crate::game::*;
use crate::table::*;

/// Plays a while with player 1 silent, sends these records as its first, and gives what it was refused for.
pub(crate) fn refusal_of(records: &[u8]) -> Option<Refusal> {
    let mut table = Table::new(timed(header(2), 0), "perfect", Pacing::Immediate, 1);
    table.run_until(1.0, |table| table.relay_events.contains(&RelayEvent::Started));
    table.machine(1).is_frozen = true;
    table.run(1.0);
    for (place, piece) in records.chunks(30_000).enumerate() {
        let (mut message, now) = (vec![0x18, 0], table.now);
        message.varint(piece.len() as u64 + 1);
        message.varint(place as u64 * 30_000);
        message.extend(piece);
        table.relay().handle_message(now, 1, &message);
    }
    table.run(1.0);
    let refusal = table.refusals().pop().map(|(id, refusal)| (id == 1).then_some(refusal).unwrap());
    if let Some(refusal) = refusal.clone() {
        table.machine(1).is_frozen = false;
        table.run(0.1);
        assert_eq!(table.machines.remove(&1).unwrap().events.last(), Some(&Event::Closed(refusal)));
        assert_eq!(table.finish().occupants_of(1), [Occupant::Empty]);
    } else {
        assert_eq!(
            table.world(0).units[1].held + table.world(0).orders.len() as u32,
            0,
            "what cannot be read does nothing"
        );
    }
    refusal
}

pub(crate) fn record(advance: u64, body: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    bytes.varint((body.len() as u64) << 1 | 1);
    bytes.varint(advance);
    [&bytes, body].concat()
}

/// Makes a seat hold one byte.
fn input(seat: u32) -> Vec<u8> {
    let mut body = Vec::new();
    let mut bits = BitWriter::new(&mut body);
    bits.bit(true);
    bits.varint(seat);
    [(1, 1), (1, 6), (1, 1), (9, 8), (0, 1)].into_iter().for_each(|(value, count)| bits.bits(value, count));
    bits.finish();
    body
}

pub(crate) fn command(seat: u64, len: usize) -> Vec<u8> {
    let mut body = vec![0];
    body.varint(seat + 1);
    body.blob(&vec![0xff; len]);
    body
}

#[test]
fn inputs_for_another_player_for_the_far_future_or_over_the_limit_are_refused_and_named() {
    assert_eq!(refusal_of(&[record(1, &input(1)), record(1, &command(1, MAX_COMMAND_LEN))].concat()), None);
    assert_eq!(refusal_of(&record(1, &input(0))), Some(Refusal::NotItsSeat(Seat(0))));
    assert_eq!(refusal_of(&record(1, &command(0, 1))), Some(Refusal::NotItsSeat(Seat(0))));
    assert_eq!(refusal_of(&record(1, &input(200))), Some(Refusal::NotItsSeat(Seat(200))));
    assert_eq!(refusal_of(&record(5001, &[])), Some(Refusal::FarFuture(Tick(5000))));
    assert_eq!(refusal_of(&record(1, &command(1, MAX_COMMAND_LEN + 1))), Some(Refusal::TooLarge(16_385)));
    assert_eq!(refusal_of(&record(1, &[0; 200_000])[..9]), Some(Refusal::TooLarge(200_000)));
    assert_eq!(refusal_of(&record(0, &command(1, 10_000)).repeat(300)), Some(Refusal::Flood));
    assert!(
        matches!(refusal_of(&record(1, &[0, 0, 1, 7])), Some(Refusal::Malformed(_))),
        "only the relay makes notes"
    );
}

#[test]
fn an_honest_player_is_told_of_each_limit_before_it_sends() {
    let mut table = Table::new(header(1), "fiber", Pacing::Adaptive, 2);
    assert_eq!(table.game(0).command(&order(0, 0)), Err(InputError::NotPlaying));
    table.run(1.0);
    assert_eq!(table.game(0).session.set_input(Seat(0), &[0; 64]), Err(InputError::TooLarge(64)));
    assert_eq!(table.game(0).session.set_input(Seat(9), &[0]), Err(InputError::NotOurs(Seat(9))));
    assert!(matches!(table.game(0).command(&order(0, 17_000)), Err(InputError::TooLarge(_))));
    let (mut taken, mut errors) = (0, Vec::new());
    table.cut(0, RELAY, true);
    for _ in 0..300 {
        match table.game(0).command(&order(taken, 8000)) {
            Ok(()) => taken += 1,
            Err(error) => errors.push(error),
        }
        table.run(0.1);
    }
    errors.dedup();
    assert_eq!(errors, [InputError::TooFast, InputError::Full]);
    table.cut(0, RELAY, false);
    table.run(20.0);
    assert_eq!(table.finish_clean().orders_of(0), Vec::from_iter(0..taken));
}

#[test]
fn a_fast_clock_does_not_speed_the_match() {
    let mut table = Table::new(header(1), "fiber", Pacing::ROLLBACK, 3);
    table.machine(0).clock.0 = 3.0;
    table.run(10.0);
    assert!(table.relay().open_tick() < Tick(600));
}

#[test]
fn no_damaged_message_panics_anyone() {
    IS_FUZZED.set(true);
    for seed in 0..160 {
        let (mut header, pacing) = modes(&header(3))[seed as usize % 4].clone();
        (header.seats[2].occupant, header.rules.bots_take_over) = (Occupant::Bot, true);
        let mut table = Table::new(header, "wifi", with(pacing, |it| it.records = true), seed);
        table.step_us = 4000;
        let (mut rng, liar, odds) =
            (table.rng.fork(), [1, RELAY][seed as usize / 4 % 2], [3, 30, 300][seed as usize % 3]);
        table.tamper = Some(Box::new(move |from, bytes| {
            if from == liar && rng.u32(..odds) == 0 {
                let place = rng.usize(..bytes.len());
                match rng.u8(..4) {
                    0 => bytes.truncate(place),
                    1 => bytes[place..].iter_mut().take(9).for_each(|byte| *byte = 0xff),
                    _ => bytes[place] ^= 1 << rng.u8(..8),
                }
            }
        }));
        for round in 0..12 {
            table.game(1).session.set_bot_capacity(1);
            _ = table.game(1).command(&order(round, 5));
            table.game(1).session.ask([Change::SoftPause, Change::Resume][round as usize % 2]);
            table.run(0.4);
            if matches!(table.machine(1).events.last(), Some(Event::Closed(_))) {
                table.seat(1, 1, "wifi", pacing);
            }
        }
        assert!(liar == RELAY || table.refusals().iter().all(|(id, _)| *id == 1), "{seed}");
    }
}

#[test]
fn a_new_connection_does_not_renew_a_players_patience() {
    let mut table = Table::new(header(2), "fiber", Pacing::Adaptive, 1);
    table.step_us = 2000;
    table.run(2.0);
    for id in 1..21 {
        table.machines.remove(&id);
        table.run(2.9);
        table.seat(id + 1, 1, "fiber", Pacing::Adaptive);
        table.run(0.3);
    }
    assert!(table.relay().open_tick() > Tick(66 * 60 * 8 / 10));
}

#[test]
fn a_new_connection_does_not_renew_a_players_quota_of_commands() {
    let mut table = Table::new(timed(header(2), 0), "perfect", Pacing::Immediate, 1);
    table.run(1.0);
    for id in 2..27 {
        table.seat(id, 1, "perfect", Pacing::Immediate);
        table.run(0.15);
        (0..4).for_each(|number| table.game(id).command(&order(number, 15_000)).unwrap());
        table.run(0.05);
    }
    assert!((10..=(64 + 5 * 32) * 1024 / 15_000).contains(&table.world(0).orders.len()));
}

#[test]
fn a_second_hello_is_refused_unless_the_peer_was_admitted_again() {
    let mut table = Table::new(header(3), "fiber", Pacing::Adaptive, 1);
    table.run(1.0);
    table.seat(1, 1, "fiber", Pacing::Adaptive);
    table.join(2, RELAY, "fiber", Pacing::Adaptive);
    table.run(3.0);
    assert_eq!(table.refusals(), [(2, Refusal::NotAdmitted)]);
    assert!(table.stats(1).tick > table.relay().open_tick().back(10));
}

#[test]
fn a_host_that_asks_for_state_after_state_cannot_fill_a_guests_memory() {
    const FETCH: [u8; 2] = [4, 2];
    let mut header = header(2);
    (header.setup, header.rules.checksum_ticks) = (200_000u32.to_bytes().unwrap(), 30);
    let mut table = Table::new(header, "perfect", Pacing::Immediate, 1);
    table.run(1.5);
    let (now, session) = (table.now, &mut table.game(1).session);
    let memory =
        allocation_counter::measure(|| (0..1500).for_each(|_| session.handle_message(now, RELAY, &FETCH)));
    assert!((200_000..3 << 20).contains(&memory.bytes_current), "{memory:?}");
    assert_eq!(session.poll_event(), Some(Event::Closed(Refusal::Flood)));
}
