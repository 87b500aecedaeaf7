//! The shooter over a bad link.

use std::time::Duration;

use shooter::{Bot, Motion, Part, Shooter};
use tickwire::authority::ServerOptions;
use tickwire::sync::{Outcome, Seat};
use tickwire::testing::Room;

#[test]
fn at_128_hz_on_4g_what_hits_a_hitbox_on_the_screen_hits_it_on_the_server() {
    let mut room = Room::<Shooter>::new(shooter::header(10), ServerOptions::default(), 1);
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
    let mut room = Room::<Shooter>::new(shooter::header(1), ServerOptions::default(), 1);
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
