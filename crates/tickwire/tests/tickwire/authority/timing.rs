use tickwire::wire::{Tick, TickRate};

use super::game::{RUN, Stick};
use super::*;

#[test]
fn with_16_ms_ticks_and_a_128_ms_round_trip_the_answer_to_tick_100_comes_at_109() {
    let mut room = TestAuthority::<Field>::new(header("62.5", 1), ServerOptions::default(), 1);
    room.frames_per_second = 1000;
    let player = room.play(Seat(0), "delay=64ms");
    // Counted from a tick at which the buffer has narrowed to this clean link.
    let base = 1000;
    while room.server.tick() < Tick(base + 100) {
        room.frame(|_| {});
    }
    room.server.world_mut().thing(0).x += 1.0;
    while room.server.tick() == Tick(base + 100) {
        room.frame(|_| {});
    }
    assert_eq!(room.server.stats(player.id).unwrap().buffer, Duration::from_millis(16));
    assert_eq!(lead(&mut room, player), 5);
    room.run(SECOND, |_| {});
    let [ClientEvent::Welcomed, ClientEvent::Corrected(correction)] = &events(room.client(player))[..] else {
        panic!()
    };
    assert_eq!(
        (correction.tick, correction.replayed.clone()),
        (Tick(base + 100), Tick(base + 101)..Tick(base + 110))
    );
    assert_eq!(correction.to_string(), "after tick 1100, in entity 0, x is 0.0 against 1.0 on the server");
    let stats = room.client(player).stats();
    assert!(stats.lead.abs_diff(Duration::from_millis(80)) < Duration::from_millis(10), "{stats:?}");
}

#[test]
fn the_buffer_widens_under_loss_and_narrows_after() {
    let (mut room, player) = room("60", CLEAN);
    let ticks = [CLEAN, "delay=50ms,loss=15%", CLEAN].map(|link| {
        room.network.set_link(player, link);
        room.run(SECOND * 30, |_| {});
        (
            (room.server.stats(player.id).unwrap().buffer.as_secs_f64() * 60.0).round() as i64,
            lead(&mut room, player),
        )
    });
    assert!(
        ticks[0].0 == 1 && ticks[1].0 >= 3 && ticks[1].1 >= ticks[0].1 + 2 && ticks[2] == ticks[0],
        "{ticks:?}"
    );
}

#[test]
fn after_each_stall_of_either_side_the_lead_is_back_within_two_seconds() {
    for stalls_server in [true, false] {
        let (mut room, player) = room("60", CLEAN);
        let (usual, mut serial) = (lead(&mut room, player), 0);
        let mut play = |client: &mut Client<Field, PeerId>| {
            serial += 1;
            client.set_input(&Stick { serial, throws: serial % 20 < 10, run: 0 }).unwrap();
        };
        // Every 1,000 ticks, for 30 minutes.
        for _ in 0..108 {
            room.stall((!stalls_server).then_some(player), SECOND * 2);
            room.run(SECOND * 4, &mut play);
            assert!((lead(&mut room, player) - usual).abs() <= 1, "{} for {usual}", lead(&mut room, player));
            room.run(SECOND * 38 / 3, &mut play);
        }
        // An input may stand in for a missing one, but never comes back after another, and none is a press twice.
        let inputs = &room.server.world().inputs;
        assert!(
            inputs
                .windows(2)
                .all(|pair| pair[1].0.0 == pair[0].0.0 + 1 && pair[1].1.serial >= pair[0].1.serial)
        );
        assert!(u32::from(room.server.world_mut().thing(0).count) <= serial / 20 + 1);
    }
}

#[test]
fn an_overloaded_server_slows_the_game_and_its_client_follows() {
    let (mut room, player) = room("60", CLEAN);
    let usual = lead(&mut room, player);
    room.tick_cost = SECOND / 45;
    let mut ticks = Vec::new();
    for frame in 0..20 * 60 {
        room.frame(|_| {});
        assert!(room.server.stats(player.id).unwrap().queued_inputs < 10);
        ticks.extend((frame % 60 == 0).then(|| room.client(player).stats().tick.0));
    }
    assert!(ticks[2..].windows(2).all(|pair| (pair[1] - pair[0]).abs_diff(45) <= 1), "{ticks:?}");
    assert_eq!([room.server.speed_percent(), room.client(player).stats().speed_percent], [75; 2]);
    room.tick_cost = Duration::ZERO;
    room.run(SECOND * 2, |_| {});
    assert!((lead(&mut room, player) - usual).abs() <= 1);
}

#[test]
fn ticks_and_sends_keep_their_rates() {
    for (rate, send_rate) in [(10, 10), (30, 30), (60, 20), (128, 128), (128, 30), (500, 60)] {
        let mut options = ServerOptions::default();
        options.send_rate = TickRate::new(send_rate, 1).ok();
        let (mut room, player) = room_with(&rate.to_string(), CLEAN, options);
        room.frames_per_second = 250;
        room.run(SECOND, |_| {});
        let (before, mut sends) = ([room.server.tick(), room.client(player).stats().tick], Vec::new());
        let starved = room.server.stats(player.id).unwrap().starved_inputs;
        room.run(SECOND * 60, |client| sends.push(client.stats().answered));
        sends.dedup();
        assert_eq!(room.server.tick().0 - before[0].0, 60 * rate);
        assert!((room.client(player).stats().tick.0 - before[1].0).abs_diff(60 * rate) <= 1 + rate / 60);
        assert!(sends.len().abs_diff(60 * send_rate as usize) <= 3, "{} at {send_rate}", sends.len());
        assert_eq!(room.server.stats(player.id).unwrap().starved_inputs, starved);
    }
}

#[test]
fn an_old_clock_and_a_large_tick_change_nothing() {
    let play = |(age, first_tick): (Duration, u64)| {
        let mut options = ServerOptions::default();
        options.first_tick = Tick(first_tick);
        let mut room = TestAuthority::<Field>::new(header("60", 2), options, 1);
        room.network.run(age);
        let player = room.play(Seat(0), CLEAN);
        room.server.world_mut().thing(1).run = 1;
        let (mut sends, mut places) = (Vec::new(), Vec::new());
        for _ in 0..12 {
            room.run(SECOND * 5, |client| {
                client.set_input(&RUN).unwrap();
                sends.push(client.stats().answered);
                places.extend(game::drawn(client, 1).map(|thing| thing.x));
            });
            room.server.world_mut().thing(0).x += 1.0;
        }
        sends.dedup();
        (sends.len(), room.client(player).stats().corrections, places)
    };
    let fresh = play((Duration::ZERO, 0));
    assert_eq!(fresh.1, 11);
    let before_wrap = SECOND * (u32::MAX / 1000 - 10);
    for start in [
        (SECOND * 30 * 86_400, 0),
        (before_wrap, 0),
        (Duration::ZERO, (1 << 32) - 600),
        (Duration::ZERO, (1 << 40) - 1),
    ] {
        let old = play(start);
        assert_eq!((old.0, old.1, old.2.len()), (fresh.0, fresh.1, fresh.2.len()), "{start:?}");
        assert!(old.2.iter().zip(&fresh.2).all(|(old, fresh)| (old - fresh).abs() < 0.005), "{start:?}");
    }
}

#[test]
fn a_setting_that_cannot_work_is_named() {
    let error = |change: fn(&mut ServerOptions)| {
        let mut options = ServerOptions::default();
        change(&mut options);
        tickwire::authority::Server::<Field, ()>::new(header("60", 1), options).unwrap_err().to_string()
    };
    assert!(error(|options| options.send_rate = "61".parse().ok()).contains("send_rate must not be above"));
    assert!(error(|options| options.max_rewind = SECOND * 2).contains("max_rewind"));
    assert!(error(|options| options.sight = Some(tickwire::authority::Sight::new(&[]))).contains("layers"));
}

#[test]
fn when_both_sides_pause_together_the_lead_is_back_within_two_seconds() {
    for (server_first, seconds) in [(false, 2), (false, 10), (true, 12)] {
        let (mut room, player) = room("60", CLEAN);
        let usual = lead(&mut room, player);
        room.stall(None, SECOND * seconds);
        room.run(SECOND * server_first.into(), |_| {});
        room.stall(Some(player), SECOND * seconds);
        room.run(SECOND * (seconds + 2), |_| {});
        assert!((lead(&mut room, player) - usual).abs() <= 1, "{} for {usual}", lead(&mut room, player));
    }
}
