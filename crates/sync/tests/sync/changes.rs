use std::time::Duration;

use tickwire_sync::*;
use tickwire_wire::TickRate;

use crate::game::*;
use crate::table::*;

/// The ticks that a player runs in two seconds, once things have settled.
fn pace(table: &mut Table) -> u64 {
    table.run(1.5);
    let before = table.stats(0).tick.0;
    table.run(2.0);
    table.stats(0).tick.0 - before
}

fn answer(table: &mut Table, id: Id, change: Change) -> Option<Denial> {
    table.machine(id).events.clear();
    table.game(id).session.ask(change);
    table.run(0.5);
    table
        .machine(id)
        .events
        .iter()
        .find_map(|event| if let Event::Denied(denial) = event { Some(*denial) } else { None })
}

#[test]
fn pauses_rates_and_speeds_take_effect_everywhere_and_replays_keep_them() {
    for (mut header, pacing) in modes(&header(2)) {
        (header.rules.may_set_pace, header.rules.turn_ticks) = (Who::Only(Seat(1)), 2);
        let mut table = Table::new(header, "wifi", with(pacing, |it| it.records = true), 1);
        let rate = TickRate::hertz(20);
        table.run(1.0);
        for (change, ticks) in [
            (Change::Pause, 0),
            (Change::Resume, 120),
            (Change::Rate(rate), 40),
            (Change::Speed(400), 160),
            (Change::SoftPause, 160),
        ] {
            assert_eq!(answer(&mut table, 1, change), None);
            let found = pace(&mut table);
            assert!(found.abs_diff(ticks) <= ticks / 20, "{pacing:?}, {change:?}: {found}");
        }
        let stood = table.world(0).game_tick;
        table.game(0).command(&order(5, 0)).unwrap();
        table.run(1.0);
        assert_eq!((table.world(1).game_tick, table.world(1).orders_of(0)), (stood, vec![5]));
        table.relay().change(Change::Resume).unwrap();
        table.run(1.0);
        let world = table.finish_clean();
        assert!((60..100).contains(&(world.game_tick - stood)));

        let (replay, mut notes) = (Replay::read(&table.machine(0).files[0]).unwrap(), Vec::new());
        let mut playback = Playback::<Tally>::new(&replay, &build()).unwrap();
        while let Some(frame) = playback.step(&mut Vec::new()) {
            notes.extend(frame.notes());
        }
        use Note::{Ended, Paused, Rate, Resumed, SoftPaused, Speed};
        let [Paused(Some(Seat(1))), Resumed(paused), Rate(_), Speed(400), SoftPaused(_), Resumed(_), Ended] =
            notes[..]
        else {
            panic!("{notes:?}")
        };
        assert!((3.9..4.1).contains(&paused.as_secs_f64()) && *playback.world() == world);
    }
}

#[test]
fn the_rules_say_who_may_pause_how_often_and_for_how_long() {
    let mut header = header(2);
    (header.rules.pauses_each, header.rules.longest_pause) = (1, Duration::from_secs(8));
    let mut table = Table::new(header, "fiber", Pacing::Adaptive, 2);
    assert_eq!(table.relay().change(Change::Pause), Err(Denial::NotRunning));
    table.relay().admit_spectator(9);
    table.join(9, RELAY, "fiber", Pacing::Adaptive);
    table.run(1.0);
    for (id, change, denial) in [
        (9, Change::Pause, Some(Denial::NotAllowed)),
        (0, Change::Speed(200), Some(Denial::NotAllowed)),
        (0, Change::Resume, Some(Denial::NotPaused)),
        (0, Change::Pause, None),
        (1, Change::SoftPause, Some(Denial::Paused)),
        (1, Change::Resume, Some(Denial::NotAllowed)),
    ] {
        assert_eq!(answer(&mut table, id, change), denial, "{id} {change:?}");
    }
    assert_eq!((pace(&mut table), pace(&mut table) > 0), (0, true));
    assert_eq!(answer(&mut table, 0, Change::Pause), Some(Denial::NoPausesLeft));
    assert_eq!(table.relay().change(Change::Speed(0)), Err(Denial::BadPace));
    table.relay().change(Change::Pause).unwrap();
    table.run(20.0);
    assert_eq!(pace(&mut table), 0);
    assert_eq!(table.finish_clean().seatings, []);
}
