use std::time::Duration;

use tickwire_sync::*;

use crate::game::*;
use crate::table::*;

fn repeat(table: &mut Table, id: Id, source: Id, seconds: u64) {
    table.link(id, source, "wifi");
    table.repeaters.insert(id, Repeater::new(source, build(), Duration::from_secs(seconds)));
}

fn watch(table: &mut Table, id: Id, repeater: Id) {
    table.repeaters.get_mut(&repeater).unwrap().admit_spectator(id);
    table.join(id, repeater, "4g", with(Pacing::Adaptive, |it| it.records = true));
}

fn seconds_behind(table: &mut Table, id: Id) -> f64 {
    (table.relay().open_tick().0 - table.stats(id).tick.0) as f64 / 60.0
}

#[test]
fn a_broadcast_keeps_its_delay_through_a_chain_of_repeaters_and_for_latecomers() {
    let mut header = header(2);
    (header.rules.spectator_delay, header.rules.keyframe_every) =
        (Duration::from_secs(10), Duration::from_secs(4));
    let mut table = Table::new(header, "4g", Pacing::ROLLBACK, 1);
    table.step_us = 2000;
    table.relay().admit_spectator(60);
    repeat(&mut table, 60, RELAY, 0);
    watch(&mut table, 10, 60);
    table.run(30.0);
    table.repeaters.get_mut(&60).unwrap().admit_spectator(61);
    repeat(&mut table, 61, 60, 5);
    table.run(20.0);
    let sent = table.sent_len(RELAY, 60);
    (20..40).for_each(|id| watch(&mut table, id, 61));
    table.relay().admit_spectator(11);
    table.join(11, RELAY, "4g", Pacing::Immediate);
    for _ in 0..300 {
        table.run(0.01);
        assert!(
            seconds_behind(&mut table, 11) >= 9.9 && seconds_behind(&mut table, 39) >= 14.9,
            "nothing leaks"
        );
    }
    for (id, delay) in [(10, 10.0), (11, 10.0), (39, 15.0)] {
        assert!(seconds_behind(&mut table, id) < delay + 0.5, "{id}");
    }
    assert!(table.sent_len(RELAY, 60) - sent < 10_000, "the relay sends the match once");
    table.finish_clean();
    assert!(Replay::read(&table.machine(39).files[0]).unwrap().ticks().start.0 > 1500);
}

#[test]
fn a_delayed_spectator_sees_each_round_to_its_end_while_the_players_move_on() {
    let mut header = header(1);
    header.rules.spectator_delay = Duration::from_secs(7);
    let mut table = Table::new(header.clone(), "wifi", with(Pacing::Adaptive, |it| it.records = true), 2);
    table.relay().admit_spectator(60);
    repeat(&mut table, 60, RELAY, 0);
    watch(&mut table, 10, 60);
    for _ in 0..2 {
        table.run(3.0);
        header.seed += 1;
        table.relay().next_round(header.clone()).unwrap();
    }
    table.run(3.0);
    table.relay().finish();
    table.run(10.0);
    table.finish_clean();
    let [played, watched] = [0, 10]
        .map(|id| Vec::from_iter(table.machines[&id].files.iter().map(|file| Replay::read(file).unwrap())));
    assert_eq!(
        Vec::from_iter(played.iter().zip(&watched).map(|(played, watched)| played.diff(watched))),
        [None, None, None]
    );
}

#[test]
fn a_delayed_spectator_who_joins_late_is_not_catching_up_and_hears_effects() {
    let mut header = header(2);
    (header.rules.spectator_delay, header.rules.keyframe_every) =
        (Duration::from_secs(20), Duration::from_secs(2));
    let mut table = Table::new(header, "fiber", Pacing::Adaptive, 1);
    (table.is_busy, table.step_us) = (false, 4000);
    table.run(1.0);
    table.game(0).set_input(&BEAM).unwrap();
    table.run(30.0);
    table.relay().admit_spectator(9);
    table.join(9, RELAY, "fiber", Pacing::Adaptive);
    table.run(2.0);
    assert!(!table.game(9).session.is_catching_up() && !table.machine(9).effects.is_empty());
}
