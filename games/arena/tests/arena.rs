//! The tests that any game of this kind should have.

use std::time::Duration;

use arena::{Action, Arena, Bot, Effect, HEROES, Pad, Thing};
use tickwire::authority::{Client, ClientEvent, ServerOptions};
use tickwire::exact::{Fixed, Random, Vec2};
use tickwire::sync::{Checker, Outcome, Pacing, Seat};
use tickwire::testing::{TestAuthority, TestRelay};
use tickwire::transport::PeerId;
use tickwire::wire::EntityId;

fn bots() -> Vec<Bot> {
    (0..HEROES as u64).map(Bot::new).collect()
}

fn drawn(client: &mut Client<Arena, PeerId>) -> Vec<(EntityId, Thing)> {
    client.scene().iter().map(|drawn| (drawn.id, drawn.entity)).collect()
}

#[test]
fn the_step_is_repeatable_and_all_of_the_state_is_saved() {
    let (mut checker, mut bots) = (Checker::<Arena>::new(arena::header(1)).unwrap(), bots());
    for _ in 0..1500 {
        let things = Vec::from_iter(checker.world().things());
        let pads = Vec::from_iter((0..).zip(&mut bots).map(|(seat, bot)| bot.play(Seat(seat), &things)));
        checker.step(&pads, &[]).unwrap_or_else(|fault| panic!("{fault}"));
    }
    assert!(checker.world().score.iter().all(|score| *score > 0));
}

#[test]
fn ten_players_see_the_same_match_in_lockstep_and_with_rollback() {
    for pacing in [Pacing::Adaptive, Pacing::ROLLBACK] {
        let (mut play, mut bots) = (TestRelay::<Arena>::new(arena::header(1), 1), bots());
        (0..HEROES as u16).for_each(|seat| _ = play.play(Seat(seat), "4g", pacing));
        play.run(Duration::from_secs(20), |game| {
            let (seat, things) = (game.session.seats()[0], Vec::from_iter(game.world().unwrap().things()));
            game.set_input(&bots[seat.index()].play(seat, &things)).unwrap();
        });
        assert_ne!(play.finish().score, [0, 0]);
    }
}

/// The share of the hits on a shooter's screen that the server confirms, and the room.
fn fight(seconds: u64, max_rewind: Duration) -> (f64, Vec<tickwire::authority::PeerStats>) {
    let mut options = ServerOptions::default();
    options.max_rewind = max_rewind;
    let (mut room, mut bots) = (TestAuthority::<Arena>::new(arena::header(1), options, 1), bots());
    let players = Vec::from_iter((0..HEROES as u16).map(|seat| room.play(Seat(seat), "4g")));
    let (mut shown, mut cancelled) = (0, 0);
    room.run(Duration::from_secs(seconds), |client| {
        let seat = client.seat().unwrap();
        for effect in
            client.effects().iter().filter(|it| matches!(it.value, Effect::Hit { by, .. } if by == seat))
        {
            shown += u32::from(effect.outcome == Outcome::Predicted);
            cancelled += u32::from(effect.outcome == Outcome::Cancelled);
        }
        let pad = bots[seat.index()].play(seat, &drawn(client));
        client.set_input(&pad).unwrap();
    });
    assert!(shown > 2 * seconds as u32, "{shown}");
    (
        1.0 - f64::from(cancelled) / f64::from(shown),
        players.iter().map(|it| room.server.stats(it.id).unwrap()).collect(),
    )
}

#[test]
fn on_4g_inputs_are_in_time_and_what_hits_on_the_screen_hits_on_the_server() {
    let (hits, stats) = fight(180, ServerOptions::default().max_rewind);
    let [ticks, starved] =
        stats.iter().fold([0, 0], |[ticks, starved], it| [ticks + it.ticks, starved + it.starved_inputs]);
    assert!(hits >= 0.99 && starved * 1000 < ticks, "{hits}, {starved} of {ticks}");
    assert!(stats.iter().map(|it| it.mean_buffer).sum::<Duration>() / 10 < Duration::from_millis(100));
}

#[test]
fn without_lag_compensation_many_of_them_miss() {
    let (hits, _) = fight(30, Duration::ZERO);
    assert!(hits < 0.9, "{hits}");
}

#[test]
fn a_hero_who_touches_nobody_is_corrected_only_after_a_missed_input() {
    let mut header = arena::header(1);
    header.setup = vec![0];
    let (mut room, mut random) =
        (TestAuthority::<Arena>::new(header, ServerOptions::default(), 1), Random::new(1));
    let player = room.play(Seat(0), "4g");
    let (mut missed, mut corrections, mut pad) = (Vec::new(), 0, Pad::default());
    for frame in 0..60 * 240 {
        if frame == 60 * 200 {
            room.network.set_link(player, "burst");
        }
        room.frame(|client| {
            if random.chance(1, 5) {
                // It keeps to its own half, and fires at the wall behind it.
                let lean = if client.world().unwrap().heroes[0].body.place.x > (-8).into() { -80 } else { 0 };
                let stick = [lean + random.range(-47..=47), random.range(-80..=80)].map(|axis| axis as i8);
                pad = Pad { stick, aim: random.between(2.into(), 4.into()), buttons: random.below(8) as u8 };
            }
            client.set_input(&pad).unwrap();
            while let Some(event) = client.poll_event() {
                if let ClientEvent::Corrected(correction) = event {
                    assert!(missed.last().is_some_and(|tick| correction.tick.0 < tick + 10), "{correction}");
                    corrections += 1;
                }
            }
        });
        missed.resize(room.server.stats(player.id).unwrap().starved_inputs as usize, room.server.tick().0);
    }
    assert!(corrections > 0);
}

#[test]
fn skills_are_predicted_and_rolled_back_and_each_side_runs_only_its_own_nodes() {
    let mut room = TestAuthority::<Arena>::new(arena::header(1), ServerOptions::default(), 1);
    let [player, onlooker] = [0, 1].map(|seat| room.play(Seat(seat), "4g"));
    let waits = |arena: &Arena| arena.heroes[0].waits(arena.clock);
    let hold = |room: &mut TestAuthority<Arena>, buttons, ms| {
        let pad = Pad { buttons, ..Pad::default() };
        room.run(Duration::from_millis(ms), |client| client.set_input(&pad).unwrap());
    };
    hold(&mut room, 0, 2000);
    hold(&mut room, Pad::DASH | Pad::BEAM, 50);
    assert_eq!(waits(room.client(player).world().unwrap()).map(i32::signum), [1, 0, 1]);
    assert_eq!(waits(room.server.world()), [0; 3]);
    hold(&mut room, 0, 700);
    let truth = room.server.world().heroes[0];
    assert_eq!(room.client(player).world().unwrap().heroes[0], truth);
    assert!(room.client(player).world().unwrap().jolt.is_some() && room.server.world().jolt.is_none());
    assert!(waits(room.server.world())[2] > 0 && waits(room.client(onlooker).world().unwrap()) == [0; 3]);

    // The server knows that the hero is down, and its player does not yet.
    hold(&mut room, 0, 2000);
    let body = &mut room.server.world_mut().heroes[0].body;
    (body.health, body.action) = (0, Action::Down);
    hold(&mut room, Pad::DASH, 50);
    assert_eq!(room.client(player).world().unwrap().heroes[0].body.action, Action::Dash);
    hold(&mut room, 0, 500);
    assert_eq!(waits(room.client(player).world().unwrap()), [0; 3]);
}

#[test]
fn a_minion_finds_its_way_round_the_walls_and_fights_what_it_meets() {
    let mut header = arena::header(1);
    header.setup = vec![1];
    // Behind the middle of a wall, where one that only slid would stay for good.
    let mut room = TestAuthority::<Arena>::new(header, ServerOptions::default(), 1);
    room.server.world_mut().minions[0].place = Vec2::new(14.into(), Fixed::ratio(-1, 2));
    room.run(Duration::from_millis(500), |_| {});
    assert!(room.server.world().routes().any(|(_, route)| route.len() > 2));
    room.run(Duration::from_secs(6), |_| {});
    let arena = room.server.world();
    assert!(
        arena.minions[0].action == Action::Strike && arena.heroes.iter().any(|hero| hero.body.health < 100)
    );
}
