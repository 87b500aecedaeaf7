//! The shooter over a bad link.

use std::time::Duration;

use shooter::{Bot, Controls, Motion, Part, Shooter};
use tickwire::authority::ServerOptions;
use tickwire::sync::{Outcome, Seat};
use tickwire::testing::TestAuthority;

#[test]
fn at_128_hz_on_4g_what_hits_a_hitbox_on_the_screen_hits_it_on_the_server() {
    let mut room = TestAuthority::<Shooter>::new(shooter::header(10), ServerOptions::default(), 1);
    room.frames_per_second = 144;
    let players = Vec::from_iter((0..10).map(|seat| room.play(Seat(seat), "4g")));
    let (mut bots, mut shown, mut cancelled) = (Vec::from_iter((0..10).map(Bot::new)), Vec::new(), 0);
    room.run(Duration::from_secs(60), |client| {
        let seat = client.seat().unwrap();
        for effect in client.effects().iter().filter(|effect| effect.value.by == seat) {
            shown.extend((effect.outcome == Outcome::Predicted).then_some(effect.value.part));
            cancelled += usize::from(effect.outcome == Outcome::Cancelled);
        }
        let controls = bots[seat.index()].play(seat, client.scene());
        client.set_input(&controls).unwrap();
    });
    let stats = players.iter().map(|player| room.server.stats(player.id).unwrap());
    let [ticks, starved, bytes] = stats
        .fold([0; 3], |sum, it| [sum[0] + it.ticks, sum[1] + it.starved_inputs, sum[2] + it.payload_bytes]);
    assert!([Part::Head, Part::Chest, Part::Legs].iter().all(|part| shown.contains(part)));
    assert!(shown.len() > 300 && cancelled * 100 <= shown.len(), "{cancelled} of {}", shown.len());
    assert!(starved * 1000 < ticks && bytes < 60 * ticks, "{starved} and {bytes} in {ticks}");
}

#[test]
fn floats_that_differ_within_their_tolerance_are_not_corrected() {
    let mut room = TestAuthority::<Shooter>::new(shooter::header(1), ServerOptions::default(), 1);
    let player = room.play(Seat(0), "fiber");
    let corrections = [0.0, 0.004, 0.004, 0.0].map(|nudge| {
        room.server
            .world_mut()
            .world
            .query_mut::<&mut Motion>()
            .into_iter()
            .for_each(|it| it.position.x += nudge);
        room.run(Duration::from_secs(1), |_| {});
        room.client(player).stats().corrections
    });
    assert_eq!(corrections, [0, 0, 1, 1]);
}

#[test]
fn a_wall_stops_shots_and_soldiers_and_stairs_lead_onto_the_deck() {
    // The first looks toward -z and holds these keys. Gives its place and the health of the second, after a second.
    let play = |places: [[f32; 3]; 2], keys| {
        let mut room = TestAuthority::<Shooter>::new(shooter::header(2), ServerOptions::default(), 1);
        let player = room.play(Seat(0), "fiber");
        for (seat, motion) in room.server.world_mut().world.query_mut::<(&Seat, &mut Motion)>() {
            motion.position = places[seat.index()].into();
        }
        room.run(Duration::from_millis(500), |_| {});
        let controls = Controls { keys, fires: true, ..Controls::default() };
        room.run(Duration::from_millis(1000), |client| client.set_input(&controls).unwrap());
        let scene = room.client(player).scene();
        (scene[0].entity.position, scene[1].entity.vitals.health)
    };
    assert!(play([[-8.0, 0.1, 12.0], [-8.0, 0.1, 2.0]], [0, 0]).1 < 100);
    let (place, health) = play([[-7.0, 0.1, 12.0], [-7.0, 0.1, 2.0]], [0, 1]);
    assert!(health == 100 && (place.z - 9.91).abs() < 0.05, "{place}");
    let (place, _) = play([[6.0, 0.1, 0.0], [30.0, 0.1, 30.0]], [-1, 0]);
    assert!((place.y - 1.2).abs() < 0.05, "{place}");
}
