use tickwire::authority::Source;

use super::game::{RUN, SPEED, drawn};
use super::*;

/// How far an entity is drawn to move in each frame.
fn strides(room: &mut TestAuthority<Field>, player: Player, id: u32, span: Duration) -> Vec<f64> {
    let mut places = vec![drawn(room.client(player), id).unwrap().x];
    room.run(span, |client| places.push(drawn(client, id).unwrap().x));
    places.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

#[test]
fn a_steady_speed_is_drawn_within_a_twentieth_whatever_the_ticks_and_frames() {
    for (rate, frames) in ["10", "30", "60"].into_iter().flat_map(|rate| [(rate, 60), (rate, 144)]) {
        let (mut room, player) = room(rate, "delay=40ms,jitter=20ms");
        room.frames_per_second = frames;
        room.server.world_mut().thing(1).run = 1;
        room.run(SECOND * 2, |client| client.set_input(&RUN).unwrap());
        for id in [0, 1] {
            for stride in strides(&mut room, player, id, SECOND * 60) {
                let share = stride * f64::from(frames) / f64::from(SPEED);
                assert!(
                    (share - 1.0).abs() <= 0.05,
                    "{share} for entity {id} at {rate} Hz and {frames} frames"
                );
            }
        }
    }
}

#[test]
fn a_correction_is_eased_out_and_a_teleport_is_not() {
    for (id, jumps) in [(0, 0), (0, 1), (1, 1)] {
        let (mut room, player) = room("20", CLEAN);
        let thing = room.server.world_mut().thing(id);
        (thing.x, thing.jumps) = (2.0, jumps);
        let strides = strides(&mut room, player, id, SECOND);
        let longest = strides.iter().copied().fold(0.0, f64::max);
        assert!(
            (strides.iter().sum::<f64>() - 2.0).abs() < 1e-9 && strides.iter().all(|stride| *stride >= 0.0)
        );
        assert!(if jumps == 0 { longest < 0.4 } else { longest == 2.0 }, "{longest}");
    }
}

#[test]
fn one_who_sets_off_after_standing_long_is_not_drawn_to_creep_or_leap() {
    let (mut room, player) = room("30", CLEAN);
    room.run(SECOND, |client| client.set_input(&RUN).unwrap());
    room.server.world_mut().thing(1).run = 1;
    let strides = strides(&mut room, player, 1, SECOND);
    assert!(strides[..4] == [0.0; 4] && strides.iter().all(|stride| *stride < 0.105), "{strides:?}");
}

#[test]
fn through_a_gap_another_goes_on_for_a_bounded_time_and_is_eased_back() {
    let (mut room, player) = room("60", CLEAN);
    room.server.world_mut().thing(1).run = 1;
    room.run(SECOND, |_| {});
    room.network.set_link(player, "delay=50ms,down.loss=100%");
    let gap = strides(&mut room, player, 1, SECOND * 2 / 5);
    let told =
        room.client(player).replica().unwrap().get(tickwire::wire::EntityId(1)).unwrap().state().unwrap().x;
    assert!(
        (drawn(room.client(player), 1).unwrap().x - told - 0.2 * 6.0).abs() < 0.02
            && gap.last() == Some(&0.0)
    );
    assert_eq!(room.client(player).scene()[1].source, Source::Extrapolated);
    room.network.set_link(player, CLEAN);
    assert!(strides(&mut room, player, 1, SECOND).iter().all(|stride| (0.0..0.45).contains(stride)));
}

#[test]
fn a_stick_that_came_with_the_last_place_carries_a_mover_the_new_way() {
    let ends = [&b"carries"[..], b""].map(|setup| {
        let mut header = header("60", 2);
        header.setup = setup.into();
        let mut options = ServerOptions::default();
        options.send_rate = "10".parse().ok();
        let mut room = TestAuthority::<Field>::new(header, options, 1);
        let player = room.play(Seat(0), "delay=1ms");
        room.server.world_mut().thing(1).run = 1;
        while room.server.tick().0 < 300 {
            room.frame(|_| {});
        }
        // It turns in the last tick that gets through.
        room.server.world_mut().thing(1).run = -1;
        room.frame(|_| {});
        let turned_at = room.server.world_mut().thing(1).x;
        room.network.set_link(player, "loss=100%");
        room.run(SECOND, |client| _ = client.scene());
        drawn(room.client(player), 1).unwrap().x - turned_at
    });
    assert!((ends[0] + 1.2).abs() < 0.01 && ends[1] > 0.5, "{ends:?}");
}

#[test]
fn prediction_and_interpolation_can_be_switched_off() {
    let (mut room, player) = room("10", CLEAN);
    room.run(SECOND, |client| client.set_input(&RUN).unwrap());
    assert!(drawn(room.client(player), 0).unwrap().x > room.server.world_mut().thing(0).x - 0.1);
    let options = &mut room.client(player).options;
    (options.predicts, options.interpolates) = (false, false);
    room.run(SECOND, |client| _ = client.scene());
    assert!(drawn(room.client(player), 0).unwrap().x < room.server.world_mut().thing(0).x + 0.001);
    assert_eq!(strides(&mut room, player, 0, SECOND).iter().filter(|stride| **stride > 0.0).count(), 10);
}
