use tickwire::authority::{ServerEvent, Source};

use super::game::{PET, drawn};
use super::*;

fn lend(link: &str, run: i8) -> (TestAuthority<Field>, Player) {
    let (mut room, player) = room("60", link);
    let world = room.server.world_mut();
    (world.thing(PET.0).run, world.pet_is_lent) = (run, true);
    room.run(SECOND * 3, |_| {});
    (room, player)
}

#[test]
fn a_lent_entity_is_moved_by_its_borrower_alone_and_taken_back_when_they_leave() {
    let (mut room, player) = lend("4g", 1);
    let onlooker = room.play(Seat(1), "4g");
    for _ in 0..10 {
        // A correction of the borrower's own runner must not move it twice.
        room.server.world_mut().thing(0).x += 1.0;
        room.run(SECOND / 2, |_| {});
    }
    assert!(events(room.client(player)).contains(&ClientEvent::Lent(PET)) && room.events.is_empty());
    assert_eq!(room.client(player).scene()[2].source, Source::Predicted);
    let [own, seen] = [player, onlooker].map(|it| drawn(room.client(it), PET.0).unwrap().x);
    let x = room.server.world_mut().thing(PET.0).x;
    assert!(
        x > 40.0 && (0.0..1.5).contains(&(own - x)) && (0.0..1.5).contains(&(x - seen)),
        "{own} {x} {seen}"
    );

    room.crash(player);
    let moved = [1, 3, 3, 1].map(|seconds| {
        let before = room.server.world_mut().thing(PET.0).x;
        room.run(SECOND * seconds, |_| {});
        (room.server.world_mut().thing(PET.0).x - before).round()
    });
    assert_eq!([moved[1], moved[3]], [0.0, 6.0]);
}

#[test]
fn a_state_that_the_hook_refuses_changes_nothing_and_the_borrower_starts_again() {
    let (mut room, player) = lend(CLEAN, 2);
    let x = room.server.world_mut().thing(PET.0).x;
    assert!(x < 0.11 * 180.0 && drawn(room.client(player), PET.0).unwrap().x < x + 4.0);
    assert!(
        room.events.len() > 5
            && room.events.iter().all(|event| *event == ServerEvent::Rejected(player.id, PET))
    );
}

#[test]
fn a_loan_ends_when_the_game_says_so_or_the_entity_is_gone() {
    for removes in [false, true] {
        let (mut room, player) = lend(CLEAN, 1);
        match removes {
            true => _ = room.server.world_mut().things.remove(&PET),
            false => room.server.world_mut().pet_is_lent = false,
        }
        room.run(SECOND, |_| {});
        assert_eq!(events(room.client(player)).pop(), Some(ClientEvent::Recalled(PET)));
        assert_eq!(
            room.client(player).scene().get(2).map(|it| it.source),
            (!removes).then_some(Source::Interpolated)
        );
    }
}

#[test]
fn entities_take_turns_when_their_reports_are_too_many_for_a_tick() {
    let (mut room, _) = room("128", CLEAN);
    room.frames_per_second = 128;
    let (world, herd) = (room.server.world_mut(), 2..1000);
    herd.clone().for_each(|id| world.thing(id).run = 1);
    world.herd = herd.clone();
    room.run(SECOND, |_| {});
    let places = |room: &mut TestAuthority<Field>| {
        Vec::from_iter(herd.clone().map(|id| room.server.world_mut().thing(id).x))
    };
    let before = places(&mut room);
    room.run(SECOND, |_| {});
    let after = places(&mut room);
    assert!(before.iter().zip(&after).all(|(before, after)| (5.8..6.2).contains(&(after - before))));
    assert!(after.iter().any(|x| *x != after[0]) && room.events.is_empty());
}
