use std::collections::BTreeMap;

use tickwire::authority::ServerError;
use tickwire::snapshot::Priority;
use tickwire::sync::{Outcome, Refusal};
use tickwire::wire::{EntityId, Time};

use super::game::{DARTS, RUN, Sound, Stick, drawn};
use super::*;

const PRESS: Stick = Stick { run: 0, throws: true, serial: 0 };

#[test]
fn a_thousand_taps_of_5_ms_are_a_thousand_presses() {
    for (frames, link) in [30, 60, 240].into_iter().flat_map(|it| [(it, "4g"), (it, "burst")]) {
        let (mut room, player) = room("60", link);
        room.frames_per_second = frames;
        let (start, mut edges) =
            (room.network.now(), (0..1000u64).flat_map(|tap| [0, 5].map(|ms| tap * 200 + ms)).peekable());
        while room.network.now() < start + SECOND * 202 {
            // A frame is given each key event since the last.
            let ms = (room.network.now() - start).as_millis() as u64;
            room.frame(|client| {
                while let Some(edge) = edges.next_if(|edge| *edge <= ms) {
                    client.set_input(&Stick { throws: edge % 200 == 0, ..PRESS }).unwrap();
                }
            });
        }
        assert_eq!(room.server.world_mut().thing(0).count, 1000, "{frames} on {link}");
        assert!(link == "4g" || room.server.stats(player.id).unwrap().starved_inputs > 0);
    }
}

#[test]
fn a_button_that_is_held_through_an_outage_is_one_press() {
    let (mut room, player) = room("60", CLEAN);
    for link in [CLEAN, "loss=100%", CLEAN] {
        room.network.set_link(player, link);
        room.run(SECOND * 3, |client| client.set_input(&PRESS).unwrap());
    }
    assert!(room.server.stats(player.id).unwrap().starved_inputs > 150);
    assert_eq!(room.server.world_mut().thing(0).count, 1);
}

#[test]
fn of_500_predicted_shots_the_20_that_are_refused_vanish_and_no_sound_plays_twice() {
    let (mut room, player) = room("60", "delay=75ms");
    room.frames_per_second = 240;
    room.server.world_mut().refuses_every = 25;
    room.run(SECOND * 3, |_| {});
    let (mut frames, mut sounds) = (BTreeMap::<u32, Vec<u32>>::new(), BTreeMap::<u16, Vec<Outcome>>::new());
    for frame in 0..500 * 24 + 240 {
        room.frame(|client| {
            client.set_input(&Stick { throws: frame % 24 == 0 && frame < 500 * 24, ..RUN }).unwrap();
            client
                .scene()
                .iter()
                .filter(|it| it.id.0 > DARTS)
                .for_each(|it| frames.entry(it.id.0 - DARTS).or_default().push(frame));
            for effect in client.effects() {
                let Sound::Throw(_, count) = effect.value else { panic!() };
                sounds.entry(count).or_default().push(effect.outcome);
            }
        });
    }
    assert_eq!((frames.len(), sounds.len(), room.client(player).stats().corrections), (500, 500, 20));
    for (shot, frames) in frames {
        assert!(frames.windows(2).all(|pair| pair[1] == pair[0] + 1), "shot {shot} blinks");
        let (is_refused, ms) = (shot % 25 == 0, frames.len() * 1000 / 240);
        assert!(if is_refused { ms <= 150 + 34 } else { ms > 450 }, "shot {shot} is drawn for {ms} ms");
        assert_eq!(
            sounds[&(shot as u16)],
            [Outcome::Predicted, if is_refused { Outcome::Cancelled } else { Outcome::Confirmed }]
        );
    }
}

#[test]
fn a_command_runs_once_in_order_and_is_predicted() {
    for link in [CLEAN, "awful"] {
        let (mut room, player) = room("60", link);
        for metres in 0..100 {
            room.client(player).command(&metres).unwrap();
            room.run(SECOND / 20, |_| {});
        }
        room.run(SECOND * 5, |_| {});
        assert_eq!(room.server.world().commands, Vec::from_iter(0..100));
        assert_eq!(drawn(room.client(player), 0).unwrap().x, 4950.0);
        assert!(link != CLEAN || room.client(player).stats().corrections == 0);
    }
}

#[test]
fn a_shot_is_judged_where_the_shooter_saw_its_target_and_no_further_back_than_the_cap() {
    for (link, send_rate, is_capped) in
        [(CLEAN, "60", false), (CLEAN, "14", false), ("satellite", "60", true)]
    {
        let mut options = ServerOptions::default();
        options.send_rate = send_rate.parse().ok();
        let (mut room, player) = room_with("60", link, options);
        room.server.world_mut().thing(1).run = 1;
        room.run(SECOND * 2, |_| {});
        let seen = drawn(room.client(player), 1).unwrap().x;
        room.client(player).set_input(&PRESS).unwrap();
        while room.server.world().targets.is_empty() {
            room.frame(|_| {});
        }
        let (judged, present) = (room.server.world().targets[0], room.server.world_mut().thing(1).x);
        assert!(
            (judged - if is_capped { present - 0.4 * 6.0 } else { seen }).abs() < 0.003,
            "{judged} {seen} {present}"
        );
        assert!(present - judged > 0.6);
        assert_eq!(room.server.stats(player.id).unwrap().rewind > SECOND * 2 / 5, is_capped);
    }
}

#[test]
fn an_effect_comes_when_its_tick_is_drawn_and_one_who_comes_back_gets_no_backlog() {
    let (mut room, player) = room("60", CLEAN);
    room.server.world_mut().thing(1).run = 1;
    room.run(SECOND, |_| {});
    let (place, tick) = (room.server.world_mut().thing(1).x, room.server.tick());
    room.server.world_mut().bells.push(Some(EntityId(1)));
    let mut heard = Vec::new();
    room.run(SECOND, |client| {
        let x = drawn(client, 1).unwrap().x;
        heard.extend(
            client
                .effects()
                .iter()
                .map(|effect| (effect.tick, effect.outcome, (x - place - 0.15).abs() < 0.06)),
        );
    });
    assert_eq!(heard, [(tick, Outcome::Predicted, true), (tick, Outcome::Confirmed, true)]);

    room.network.set_link(player, "loss=100%");
    for _ in 0..100 {
        room.server.world_mut().bells.push(None);
        room.run(SECOND / 20, |_| {});
    }
    room.run(SECOND * 2, |_| {});
    room.network.set_link(player, CLEAN);
    room.run(SECOND * 5, |client| assert_eq!(client.effects(), []));
    assert_eq!(
        room.server.stats(player.id).unwrap().dropped_effects + room.client(player).stats().dropped_effects,
        100
    );
    assert!((drawn(room.client(player), 1).unwrap().x - room.server.world_mut().thing(1).x).abs() < 1.0);
}

#[test]
fn a_new_connection_takes_over_a_seat_and_is_sent_the_world_as_it_is() {
    let (mut room, old) = room("60", CLEAN);
    room.run(SECOND * 5, |client| client.set_input(&RUN).unwrap());
    let (new, spectator) = (room.play(Seat(0), "4g"), room.watch("4g"));
    room.run(SECOND * 3, |_| {});
    assert_eq!(events(room.client(old)).pop(), Some(ClientEvent::Closed(Refusal::Replaced)));
    let x = room.server.world_mut().thing(0).x;
    assert!(
        x > 29.0
            && [new, spectator].iter().all(|it| (drawn(room.client(*it), 0).unwrap().x - x).abs() < 0.01)
    );
    assert_eq!((room.server.free_seat(), room.client(spectator).seat()), (Some(Seat(1)), None));
}

#[test]
fn an_entity_that_is_out_of_range_is_named_and_the_game_goes_on() {
    let mut server =
        tickwire::authority::Server::<Field, ()>::new(header("60", 2), ServerOptions::default()).unwrap();
    server.world_mut().thing(1).x = 1e6;
    let error = server.update(|| Time::ZERO, |()| 0).unwrap_err();
    assert!(
        matches!(error, ServerError::Entity(EntityId(1), _))
            && error.to_string().contains("x: 1000000 is outside")
    );
    server.world_mut().thing(1).x = 1.0;
    assert_eq!(server.update(|| Time::ZERO + SECOND / 50, |()| 0), Ok(()));
    assert_eq!(server.tick().0, 2);
}

#[test]
fn an_own_entity_that_is_not_in_every_snapshot_is_still_corrected() {
    for delay in [50, 67, 84] {
        let (mut room, player) = room("60", &format!("delay={delay}ms"));
        (room.frames_per_second, room.server.world_mut().priority) = (20, Priority::default().every(3));
        room.run(SECOND * 3, |client| client.set_input(&RUN).unwrap());
        room.server.world_mut().thing(0).x += 100.0;
        room.run(SECOND * 2, |_| {});
        assert!(
            (0.0..2.0)
                .contains(&(drawn(room.client(player), 0).unwrap().x - room.server.world_mut().thing(0).x))
        );
    }
}

#[test]
fn a_tap_outlives_lost_packets_and_a_hitch_but_not_a_long_stall() {
    let (mut room, player) = room("60", CLEAN);
    let tap = |room: &mut TestAuthority<Field>| {
        [PRESS, Stick::default()].iter().for_each(|stick| room.client(player).set_input(stick).unwrap());
        room.run(SECOND / 30, |_| {});
    };
    room.network.set_link(player, "delay=50ms,up.loss=100%");
    tap(&mut room);
    room.stall(Some(player), SECOND / 5);
    room.network.set_link(player, CLEAN);
    room.run(SECOND, |_| {});
    assert_eq!(room.server.world_mut().thing(0).count, 1);

    room.stall(None, SECOND * 9);
    room.run(SECOND * 2, |_| {});
    (0..10).for_each(|_| tap(&mut room));
    room.run(SECOND * 9, |_| {});
    assert_eq!(room.server.world_mut().thing(0).count, 1);
}
