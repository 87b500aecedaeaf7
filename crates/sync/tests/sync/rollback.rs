use tickwire_sync::*;
use tickwire_wire::Tick;

use crate::game::*;
use crate::table::*;

#[test]
fn own_inputs_count_after_their_delay_whatever_the_round_trip() {
    for input_delay in [0, 3] {
        let mut table = Table::new(header(2), "delay=30ms", Pacing::Rollback { input_delay, window: 12 }, 1);
        table.is_busy = false;
        table.run(3.0);
        let start = table.world(0).ticks;
        table.game(0).set_input(&5).unwrap();
        table.game(0).command(&order(9, 0)).unwrap();
        table.run_until(1.0, |table| table.world(0).units[0].held == 5);
        assert_eq!(table.world(0).ticks - start, u64::from(input_delay) + 1);
        let predicted = table.world(0).orders.clone();
        assert_eq!(predicted, [[start as u32 + u32::from(input_delay), 0, 9]]);
        table.run(1.0);
        assert_eq!((table.stats(0).rollbacks, table.stats(1).rollbacks > 0), (0, true));
        assert_eq!(table.finish_clean().orders, predicted);
    }
}

#[test]
fn the_game_waits_at_the_edge_of_its_window() {
    let mut table = Table::of_peers(header(2), 0, "wifi", Pacing::Rollback { input_delay: 0, window: 6 }, 2);
    table.run(2.0);
    table.cut(1, 0, true);
    table.run(1.0);
    assert_eq!(table.stats(0).predicted_ticks, 6);
    assert!(table.stats(0).stalled_ticks > 5);
    table.cut(1, 0, false);
    table.run(2.0);
    assert!(table.machines.values().flat_map(|machine| &machine.frames).all(|frame| frame.1 <= 6));
    table.finish_clean();
}

#[test]
fn a_better_predictor_saves_rollbacks_and_changes_nothing_else() {
    let play = |knows: bool| {
        let mut table = Table::new(header(2), "delay=40ms", Pacing::ROLLBACK, 3);
        table.is_busy = false;
        table.relay().finish_at(Tick(299));
        table.run_until(1.0, |table| table.machines[&1].game.world().is_some());
        (0..300).for_each(|tick| table.game(1).plan_input(Seat(1), Tick(tick), &(tick as u32)).unwrap());
        if knows {
            table.game(0).set_predictor(|_, last, age| last + age as u32);
        }
        table.run(7.0);
        (table.finish_clean(), table.stats(0).rollbacks)
    };
    let ((world, rollbacks), (same, fewer)) = (play(false), play(true));
    assert!(world == same && rollbacks > 200 && fewer < 5, "{rollbacks}, {fewer}");
}

#[test]
fn peers_that_start_apart_with_unequal_clocks_share_the_rollbacks() {
    for (seed, fast) in (0..8).zip([0, 1].into_iter().cycle()) {
        let mut table = Table::of_peers(
            header(2),
            0,
            "delay=60ms",
            Pacing::Rollback { input_delay: 0, window: 16 },
            seed,
        );
        table.machine(fast).clock.0 = 1.01;
        table.run_until(3.0, |table| table.stats(1).tick.0 > 0);
        table.machine(1).clock.1 += 6 * FRAME_US;
        table.run(0.05);
        assert!(table.stats(1).tick.0 >= table.stats(0).tick.0 + 5);
        table.machines.values_mut().for_each(|machine| machine.frames.clear());
        table.run(5.0);
        for _ in 0..10 {
            let depth = |id| {
                table.machines[&id].frames.iter().rev().take(60).map(|frame| frame.1).sum::<u64>() as f64
                    / 60.0
            };
            assert!((depth(0) - depth(1)).abs() <= 1.0, "{seed}: {} against {}", depth(0), depth(1));
            table.run(1.0);
        }
        for machine in table.machines.values() {
            assert!(machine.frames.windows(2).all(|pair| pair[0].0 + pair[1].0 > 0), "{seed}");
        }
        table.finish_clean();
    }
}

#[test]
fn frames_of_a_tick_each_run_one_tick_even_when_they_jitter() {
    for seed in 0..6 {
        let mut table = Table::of_peers(header(2), 0, "wifi", Pacing::ROLLBACK, seed);
        table.run(3.0);
        table.machine(1).frames.clear();
        table.run(20.0);
        assert!(table.machine(1).frames.iter().filter(|frame| frame.0 != 1).count() <= 4, "{seed}");
    }
}

#[test]
fn a_warm_match_allocates_only_for_its_checksums() {
    let mut host = Session::host(header(2), Seat(0), Pacing::ROLLBACK).unwrap();
    host.add_peer(1, Seat(1)).unwrap();
    let mut sessions = [host, Session::join(0, build(), Pacing::ROLLBACK)];
    let mut play = |frames: std::ops::Range<u64>| {
        for (frame, id) in frames.flat_map(|frame| [(frame, 0), (frame, 1)]) {
            let ([own, other], now) = (
                sessions.get_disjoint_mut([id, 1 - id]).unwrap(),
                tickwire_wire::Time::from_micros(frame * FRAME_US),
            );
            _ = own.set_input(Seat(id as u16), &[frame as u8]);
            own.update(now);
            while let Some(request) = own.poll_request() {
                if let Request::Export { bytes, .. } = request {
                    bytes.extend([7; 100]);
                }
            }
            while let Some(message) = own.poll_message() {
                other.handle_message(now, id, message.bytes);
            }
        }
        sessions[1].stats().confirmed.0
    };
    play(0..1000);
    let allocations = allocation_counter::measure(|| assert!(play(1000..1600) > 1500)).count_total;
    // Each of two sends a letter of them four times a second, and the seats are reviewed twice.
    assert!(allocations <= 10 * (2 * 4 * 4 + 2 * 2) + 10, "{allocations}");
}

#[test]
fn turns_that_are_longer_than_the_window_keep_time() {
    for (players, turn_ticks) in [(2, 32), (6, 32), (16, 16)] {
        let mut header = header(players);
        header.rules.turn_ticks = turn_ticks;
        let mut table = Table::new(header, "perfect", Pacing::ROLLBACK, 1);
        table.step_us = 4000;
        table.run(10.0);
        assert!(table.relay().open_tick() > Tick(540) && table.stats(0).stalled_ticks == 0, "{players}");
    }
}
