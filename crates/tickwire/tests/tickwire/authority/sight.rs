use std::collections::BTreeSet;

use tickwire::authority::{ServerEvent, Sight};
use tickwire::snapshot::Priority;
use tickwire::sync::Outcome;
use tickwire::wire::EntityId;

use super::game::{DARTS, RUN, Sound, Stick, Thing, drawn};
use super::*;

fn sighted(link: &str, radius: f32) -> (TestAuthority<Field>, Player) {
    let mut options = ServerOptions::default();
    options.sight =
        Some(Sight::new(&[(radius / 4.0, Priority::default()), (radius, Priority::new(25).every(3))]));
    room_with("60", link, options)
}

#[test]
fn a_still_entity_that_comes_into_view_100_times_is_current_each_time_and_is_then_drawn_smoothly() {
    let (mut room, player) = sighted("delay=50ms,loss=10%", 100.0);
    let patience = SECOND / 5 + SECOND / 30;
    *room.server.world_mut().thing(7) = Thing { x: 20.0, plan: Some(1), ..Thing::default() };
    for round in 0..100 {
        room.server.world_mut().fogged = Some(EntityId(7));
        room.run(SECOND / 2, |_| {});
        assert_eq!(drawn(room.client(player), 7), None);
        let world = room.server.world_mut();
        (world.fogged, world.thing(7).x) = (None, f64::from(round % 20));
        room.run(patience, |client| {
            assert!(drawn(client, 7).is_none_or(|it| it.x == f64::from(round % 20) && it.plan.is_none()))
        });
        assert!(drawn(room.client(player), 7).is_some());
    }
    let thing = room.server.world_mut().thing(7);
    (thing.plan, thing.run) = (Some(4), -1);
    room.run(patience, |_| {});
    let mut last = drawn(room.client(player), 7).unwrap();
    assert_eq!(last.plan, Some(4));
    room.run(SECOND * 3, |client| {
        let now = drawn(client, 7).unwrap();
        assert!((0.08..0.12).contains(&(std::mem::replace(&mut last, now).x - now.x)));
    });
}

#[test]
fn sight_follows_the_player_and_limits_effects_but_never_hides_their_own() {
    let (mut room, player) = sighted(CLEAN, 4.0);
    let spectator = room.watch(CLEAN);
    room.server.world_mut().thing(7).x = 12.0;
    let (mut heard, mut furthest) = ([Vec::new(), Vec::new()], 0.0);
    for second in 0..3 {
        room.server.world_mut().bells = vec![Some(EntityId(7)), None];
        room.run(SECOND, |client| {
            client.set_input(&Stick { throws: second == 0, ..RUN }).unwrap();
            let bells = client.effects().iter().filter(|it| it.outcome == Outcome::Confirmed);
            let bells = bells.filter_map(|it| {
                if let Sound::Bell(at) = it.value { Some((second, at.is_some())) } else { None }
            });
            heard[usize::from(client.seat().is_none())].extend(bells);
            furthest = drawn(client, DARTS + 1).map_or(furthest, |dart| dart.x);
        });
        assert_eq!(drawn(room.client(player), 7).is_some(), second == 1);
    }
    assert_eq!(heard[0], [(0, false), (1, false), (2, true), (2, false)]);
    assert!(heard[1].len() >= 4 && drawn(room.client(spectator), 7).is_some());
    assert!(furthest > 8.0 && room.client(player).stats().corrections == 0);
}

#[test]
fn in_a_crowd_the_budget_holds_nothing_starves_and_prediction_stays_right() {
    let (mut room, player) = sighted("4g", 1000.0);
    (2..400).for_each(|id| {
        *room.server.world_mut().thing(id) =
            Thing { x: id.into(), run: id as i8 % 2 * 2 - 1, ..Thing::default() }
    });
    room.budget = 60;
    room.run(SECOND * 5, |_| {});
    let (before, mut frame) = (room.server.stats(player.id).unwrap(), 0);
    room.run(SECOND * 10, |client| {
        frame += 1;
        client.set_input(&Stick { throws: frame % 60 == 0, ..RUN }).unwrap();
    });
    let (after, oldest) = (room.server.stats(player.id).unwrap(), room.server.tick().back(300));
    assert!(after.payload_bytes - before.payload_bytes <= 61 * 600, "{before:?} {after:?}");
    let replica = room.client(player).replica().unwrap();
    assert!(
        replica.entities().count() >= 400
            && replica.entities().skip(2).all(|entity| entity.exact_at > oldest)
    );
    assert!(room.client(player).stats().corrections <= after.starved_inputs);
}

#[test]
fn a_player_with_no_eye_sees_only_their_own_and_an_effect_about_nothing_is_named() {
    let mut options = ServerOptions::default();
    options.sight = Some(Sight::new(&[(100.0, Priority::default())]));
    let mut room = TestAuthority::<Field>::new(header("60", 2), options, 1);
    room.server.world_mut().is_blind = true;
    let player = room.play(Seat(0), CLEAN);
    room.server.world_mut().bells.push(Some(EntityId(77)));
    for (is_blind, seen) in [(true, 1), (false, 2)] {
        room.server.world_mut().is_blind = is_blind;
        room.run(SECOND, |_| {});
        assert_eq!(room.client(player).scene().len(), seen);
    }
    assert_eq!(room.events, [ServerEvent::NoSubject(EntityId(77))]);
}

#[test]
fn what_nobody_sees_is_not_encoded_until_someone_does() {
    let (mut room, player) = sighted(CLEAN, 100.0);
    room.server.world_mut().thing(7).x = 500.0;
    room.run(SECOND, |_| {});
    // Encoding this would fail, and the room would panic.
    room.server.world_mut().thing(7).x = 1e6;
    room.run(SECOND, |_| {});
    room.server.world_mut().thing(7).x = 50.0;
    room.run(SECOND, |client| assert!(drawn(client, 7).is_none_or(|thing| thing.x == 50.0)));
    assert!(drawn(room.client(player), 7).is_some());
}

#[test]
fn a_change_of_priority_or_of_having_a_place_reaches_those_who_see_the_entity_already() {
    let (mut room, _) = sighted(CLEAN, 1000.0);
    room.server.world_mut().thing(7).run = 1;
    let (slow, quick) = (Priority::default().every(20), Priority::default());
    for (priority, is_placeless, own, other) in [
        (quick, true, 60, 60),
        (slow, true, 3, 3),
        (slow, false, 3, 60),
        (slow, true, 3, 3),
        (quick, true, 60, 60),
    ] {
        let world = room.server.world_mut();
        (world.priority, world.placeless) = (priority, is_placeless.then_some(EntityId(7)));
        room.run(SECOND, |client| client.set_input(&RUN).unwrap());
        let mut ticks = [BTreeSet::new(), BTreeSet::new()];
        room.run(SECOND, |client| {
            for (id, ticks) in [0, 7].into_iter().zip(&mut ticks) {
                ticks.insert(client.replica().unwrap().get(EntityId(id)).unwrap().exact_at);
            }
        });
        assert!(ticks[0].len().abs_diff(own) <= 1 && ticks[1].len().abs_diff(other) <= 1, "{ticks:?}");
    }
}
