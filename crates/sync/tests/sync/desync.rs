use tickwire_sync::*;
use tickwire_wire::{Mismatch, Tick};

use crate::game::*;
use crate::table::*;

/// Flips a bit in the world that a lockstep game is about to run, and returns that tick.
fn flip(table: &mut Table, id: Id) -> Tick {
    let world = table.game(id).world_mut().unwrap();
    world.units[0].gold ^= 4;
    Tick(world.ticks)
}

fn gold() -> Vec<Mismatch> {
    vec![Mismatch::new("units[0].gold".into(), ["4".into(), "0".into()])]
}

#[test]
fn a_long_match_with_deep_rollbacks_raises_no_alarm() {
    let mut table = Table::of_peers(
        header(3),
        0,
        "delay=150ms,loss=2%",
        Pacing::Rollback { input_delay: 0, window: 16 },
        1,
    );
    table.step_us = FRAME_US;
    table.run_until(1700.0, |table| table.stats(0).confirmed >= Tick(100_000));
    assert!(table.stats(2).replayed_ticks > 400_000 && table.stats(2).checksum.unwrap().0 > Tick(99_900));
    table.finish_clean();
}

#[test]
fn one_flipped_bit_is_named_by_tick_peer_and_field_and_the_peer_plays_on() {
    let mut table = Table::of_peers(
        header(3),
        0,
        "delay=150ms,loss=2%",
        Pacing::Rollback { input_delay: 0, window: 16 },
        2,
    );
    table.step_us = FRAME_US;
    table.run_until(90.0, |table| table.stats(2).tick >= Tick(4900));
    // It must outlast the rollbacks over its tick, as a real fault in one machine's step would.
    FAULT.set(Some((2, 5000)));
    table.run_until(5.0, |table| table.stats(2).confirmed > Tick(5000));
    FAULT.set(None);
    table.run(5.0);
    table.finish();
    let [(2, desync)] = table.desyncs()[..] else { panic!("{:?}", table.desyncs()) };
    assert_eq!(
        desync.to_string(),
        "after tick 5000, seat 2 differs from the majority: units[0].gold is 4 against 0"
    );
    assert!(table.machines.values().all(|machine| machine.events.contains(&Event::Desync(desync.clone()))));
}

#[test]
fn the_verifier_outranks_a_majority_of_cheats() {
    let mut table = Table::new(header(3), "4g", Pacing::Adaptive, 3);
    table.relay().admit_verifier(50);
    table.join(50, RELAY, "perfect", Pacing::Adaptive);
    table.run(3.0);
    let ticks = [flip(&mut table, 0), flip(&mut table, 1)];
    table.run(3.0);
    assert_eq!(table.finish().units[0].gold, 0);
    let mut found =
        Vec::from_iter(table.desyncs().iter().map(|(id, it)| (*id, it.tick, it.judge, it.fields.clone())));
    found.sort_by_key(|found| found.0);
    assert_eq!(found, [0, 1].map(|id| (id, ticks[usize::from(id)], Judge::Verifier, gold())));
}

#[test]
fn two_players_get_the_field_with_no_one_blamed_and_their_replays_show_it() {
    let mut table = Table::new(header(2), "4g", with(Pacing::Adaptive, |it| it.records = true), 4);
    table.relay().record();
    table.run(3.0);
    let tick = flip(&mut table, 0);
    table.run(3.0);
    table.finish();
    let [(1, Desync { judge: Judge::Tie, fields, .. })] = table.desyncs()[..] else {
        panic!("{:?}", table.desyncs())
    };
    assert_eq!(fields[0].to_string(), "units[0].gold is 0 against 4");
    let [odd, sound] = [0, 1].map(|id| Replay::read(&table.machines[&id].files[0]).unwrap());
    assert_eq!(odd.diff(&sound), Some(Divergence::State(tick, Some((tick, gold())))));
    // Run flat out after the match, the game shows that the relay's pick was the wrong one.
    let error = Replay::read(&table.relay_files[0]).unwrap().verify::<Tally>(&build()).unwrap_err();
    assert!(matches!(error, ReplayError::Differs { tick: at, seen: Some(_), .. } if at == tick), "{error}");
}

#[test]
fn a_spectator_that_falls_out_of_sync_is_restored_and_has_no_vote() {
    let mut table = Table::new(header(1), "wifi", Pacing::Adaptive, 5);
    for id in [8, 9] {
        table.relay().admit_spectator(id);
        table.join(id, RELAY, "wifi", Pacing::Adaptive);
    }
    table.run(3.0);
    let ticks = [flip(&mut table, 8), flip(&mut table, 9)];
    table.run(3.0);
    assert_eq!(table.finish().units[0].gold, 0);
    assert!(
        table.desyncs().len() == 2
            && table.desyncs().iter().all(|(_, it)| it.seat.is_none() && ticks.contains(&it.tick))
    );
}

#[test]
fn a_state_that_has_been_forgotten_costs_the_fields_and_not_the_repair() {
    let mut header = header(3);
    header.rules.checksum_ticks = 20;
    let mut table = Table::new(header, "delay=300ms", with(Pacing::Adaptive, |it| it.evidence_bytes = 0), 6);
    table.run(5.0);
    let tick = flip(&mut table, 2);
    table.run(6.0);
    table.finish();
    let [(2, desync)] = table.desyncs()[..] else { panic!("{:?}", table.desyncs()) };
    assert_eq!((desync.tick.0, &desync.fields[..]), (tick.0 / 20 * 20 + 19, &[][..]));
}

#[test]
fn a_peer_that_never_stays_in_sync_is_restored_ever_more_rarely() {
    let mut table = Table::new(header(3), "fiber", Pacing::Adaptive, 7);
    table.run(1.0);
    for _ in 0..600 {
        table.game(2).world_mut().unwrap().units[0].gold += 1;
        table.run(0.1);
    }
    assert!((5..10).contains(&table.desyncs().len()) && table.desyncs().iter().all(|(id, _)| *id == 2));
    assert!(table.stats(0).tick.0 > 3550);
}

#[test]
fn checksums_that_a_stalled_player_sends_for_the_last_round_are_not_judged_in_the_next() {
    for seed in 0..8 {
        let mut header = timed(header(3), 0);
        header.rules.load_deadline = std::time::Duration::from_secs(2);
        let mut table = Table::new(header.clone(), "4g", Pacing::Adaptive, seed);
        table.step_us = 2000;
        table.run(if seed % 2 == 0 { 20.0 } else { 3.0 });
        table.machine(2).is_frozen = true;
        table.run(0.2);
        header.seed += 1;
        table.relay().next_round(header).unwrap();
        table.run(15.0);
        table.machine(2).is_frozen = false;
        table.run(8.0);
        table.finish_clean();
    }
}

#[test]
fn a_verifier_that_comes_after_the_match_says_once_where_it_disagrees() {
    let mut table = Table::new(header(2), "fiber", Pacing::Adaptive, 1);
    table.run(3.0);
    table.finish_clean();
    FAULT.set(Some((9, 50)));
    table.relay().admit_verifier(9);
    table.join(9, RELAY, "fiber", Pacing::Immediate);
    table.run(3.0);
    assert!(table.relay_events.ends_with(&[RelayEvent::Finished, RelayEvent::Overruled(Tick(50))]));
}
