use std::time::Duration;

use tickwire_sync::*;
use tickwire_wire::{Tick, TickRate, Time};

use crate::game::*;
use crate::table::*;

#[test]
fn every_mode_keeps_time_and_agrees_on_every_link() {
    for (seed, link) in (0..).zip(["perfect", "wifi", "4g", "burst", "4g,shuffle=30ms,duplicate=5%"]) {
        for (mut header, pacing) in modes(&header(3)) {
            header.rules.turn_ticks = [1, 3][seed as usize % 2];
            let mut table = Table::new(header.clone(), link, pacing, seed);
            table.run(20.0);
            let ticks = table.finish_clean().ticks;
            assert!((1080..1200).contains(&ticks), "{link} {pacing:?} {:?}: {ticks}", header.rules.sealing);
        }
    }
}

#[test]
fn a_script_gives_the_same_match_whatever_the_link_and_the_pacing() {
    let play = |link, pacing| {
        let mut table = Table::new(header(2), link, pacing, 1);
        table.is_busy = false;
        table.relay().finish_at(Tick(599));
        for id in 0..2 {
            table.run_until(5.0, |table| table.machines[&id].game.world().is_some());
            (0..600).for_each(|tick| {
                table.game(id).plan_input(Seat(id.into()), Tick(tick), &(tick as u32 / 3)).unwrap()
            });
        }
        table.run_until(60.0, |table| table.relay_events.contains(&RelayEvent::Finished));
        table.finish_clean()
    };
    let expected = play("perfect", Pacing::Immediate);
    assert_eq!((expected.ticks, expected.units[1].held), (600, 199));
    assert_eq!(play("4g", Pacing::Adaptive), expected);
    assert_eq!(play("awful", Pacing::ROLLBACK), expected);
}

#[test]
fn commands_of_any_size_run_exactly_once_and_in_order_however_late() {
    for (header, pacing) in modes(&header(2)) {
        let mut table = Table::new(header, "awful,duplicate=10%", pacing, 2);
        table.run(2.0);
        for number in 0..200 {
            let len = if number % 50 == 7 { MAX_COMMAND_LEN - 8 } else { table.rng.usize(..40) };
            table.game(1).command(&order(number, len)).unwrap();
            table.cut(1, RELAY, (60..130).contains(&number));
            table.run(0.1);
        }
        table.run(3.0);
        assert_eq!(table.finish_clean().orders_of(1), Vec::from_iter(0..200), "{pacing:?}");
    }
}

#[test]
fn a_strict_turn_waits_for_a_player_but_not_for_ever() {
    let mut table = Table::new(header(3), "wifi", Pacing::Adaptive, 3);
    table.run(3.0);
    table.cut(2, RELAY, true);
    table.run(0.3);
    let held = table.relay().open_tick();
    table.run(2.5);
    assert_eq!(table.relay().open_tick(), held);
    table.run(1.5);
    assert!((55..90).contains(&(table.relay().open_tick().0 - held.0)), "it goes on, and does not race");
    table.cut(2, RELAY, false);
    table.run(2.0);
    assert_eq!(table.finish_clean().seatings, []);
}

#[test]
fn holding_each_turn_a_little_costs_the_match_a_tenth_at_most() {
    let mut table = Table::new(header(2), "fiber", Pacing::Adaptive, 4);
    table.run(1.0);
    for second in 0..120 {
        table.cut(1, RELAY, second % 3 != 0);
        table.run(1.0);
    }
    assert!(table.relay().open_tick().0 as f64 > (120.0 * 0.9 - 3.0) * 60.0);
}

#[test]
fn on_the_clock_a_late_player_delays_nobody() {
    let mut table = Table::new(timed(header(3), 0), "fiber", Pacing::Buffered(Duration::from_millis(50)), 5);
    table.link(2, RELAY, "satellite");
    table.run(4.0);
    let start = table.stats(0).tick.0;
    table.machine(2).is_frozen = true;
    table.run(3.0);
    table.machine(2).is_frozen = false;
    table.run(3.0);
    assert!((table.stats(0).tick.0 - start).abs_diff(360) <= 1);
    assert_eq!(table.stats(0).stalled_ticks, 0);
    assert_eq!(table.finish_clean().seatings, []);
}

#[test]
fn an_adaptive_buffer_grows_with_jitter_and_shrinks_after() {
    let mut table = Table::new(timed(header(2), 0), "delay=30ms,jitter=80ms,loss=5%", Pacing::Adaptive, 6);
    table.run(10.0);
    let (rough, frames) = (table.stats(0), table.machine(0).frames.len());
    table.run(30.0);
    let uneven = table.machine(0).frames[frames..].iter().filter(|frame| frame.0 != 1).count();
    assert!(rough.buffer > Duration::from_millis(70) && uneven < 40, "{:?}, {uneven}", rough.buffer);
    table.link(0, RELAY, "fiber");
    table.run(60.0);
    assert!(table.stats(0).buffer < Duration::from_millis(40), "{:?}", table.stats(0).buffer);
}

#[test]
fn a_held_input_costs_about_its_bits_and_an_idle_tick_a_byte() {
    let log_len = |is_busy: bool| {
        let mut table = Table::new(
            timed(header(10), 0),
            "perfect",
            with(Pacing::Immediate, |it| it.carrier_loses = false),
            7,
        );
        table.is_busy = false;
        table.run(1.0);
        let (bytes, ticks) = (table.sent_len(RELAY, 0), table.relay().open_tick().0);
        for _ in 0..600 {
            for id in (0..10).filter(|_| is_busy) {
                let input = table.rng.u32(..1 << 31);
                table.game(id).set_input(&input).unwrap();
            }
            table.run(1.0 / 60.0);
        }
        (table.sent_len(RELAY, 0) - bytes) as f64 / (table.relay().open_tick().0 - ticks) as f64
    };
    let (idle, busy) = (log_len(false), log_len(true));
    assert!(idle < 10.0, "with its message's header and the clock: {idle}");
    assert!((busy - idle) * 8.0 / 10.0 < 41.0, "{busy}");
}

#[test]
fn catching_up_keeps_to_its_budget_and_gets_there() {
    let mut table = Table::new(timed(header(2), 0), "fiber", Pacing::Immediate, 8);
    table.run(2.0);
    table.machine(0).is_frozen = true;
    table.run(3.0);
    let (mut now, mut machine) = (table.now, table.machines.remove(&0).unwrap());
    for (from, bytes) in table.take_mail(0) {
        machine.game.session.handle_message(now, from, &bytes);
    }
    let before = machine.game.session.stats().tick.0;
    // Each look at the clock finds that a millisecond has passed.
    let clock = || {
        now += Duration::from_millis(1);
        now
    };
    machine.game.update(clock).unwrap();
    assert!((4..=10).contains(&(machine.game.session.stats().tick.0 - before)));
    assert!(machine.game.session.is_catching_up());
    machine.is_frozen = false;
    table.machines.insert(0, machine);
    table.run(1.0);
    table.finish_clean();
}

#[test]
fn slow_and_fast_tick_rates_keep_time() {
    for (hertz, pacing) in [(2, Pacing::Adaptive), (10, Pacing::ROLLBACK), (240, Pacing::Adaptive)] {
        let mut header = header(2);
        header.rate = TickRate::new(hertz, 1).unwrap();
        let mut table = Table::new(header, "wifi", pacing, 9);
        table.run(31.0);
        let seconds = table.finish_clean().ticks as f64 / f64::from(hertz);
        assert!((29.5..31.5).contains(&seconds), "{hertz}: {seconds}");
    }
}

#[test]
fn a_smoother_hides_a_stall_and_shows_a_teleport() {
    let (mut smoother, mut last) = (Smoother::<1>::default(), 0.0);
    smoother.teleport = 50.0;
    // It moves a unit a tick, and ticks 30 to 37 all come late.
    for tick in 0..90 {
        let now = Time::from_micros(tick * FRAME_US);
        if !(30..38).contains(&tick) {
            smoother.set(now, [tick as f32], [60.0]);
        }
        let [drawn] = smoother.get(now);
        assert!(tick == 0 || (drawn - last - 1.0).abs() < 0.01, "{tick}");
        last = drawn;
    }
    let now = Time::from_micros(90 * FRAME_US);
    smoother.set(now, [80.0], [0.0]);
    assert!((smoother.get(now)[0] - 90.0).abs() < 0.01);
    assert!((smoother.get(now + Duration::from_millis(50))[0] - 85.0).abs() < 0.01);
    smoother.set(now, [500.0], [10.0]);
    assert_eq!([smoother.get(now), smoother.get(now + Duration::from_secs(9))], [[500.0], [502.0]]);
}
