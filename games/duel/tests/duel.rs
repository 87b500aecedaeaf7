//! The tests that any game of this kind should have.

use std::time::Duration;

use duel::{Bot, Command, Duel, Effect, Pad};
use tickwire::sync::{Checker, Outcome, Pacing, Replay, Seat, Simulation};
use tickwire::testing::{TestRelay, seeds};

#[test]
fn the_step_is_repeatable_and_all_of_the_state_is_saved() {
    let (mut checker, mut bots) = (Checker::<Duel>::new(duel::header(1)).unwrap(), [1, 2].map(Bot::new));
    for _ in 0..5000 {
        let pads = [0, 1].map(|seat| bots[usize::from(seat)].play(checker.world(), Seat(seat)));
        checker.step(&pads, &[]).unwrap_or_else(|fault| panic!("{fault}"));
    }
    assert!(checker.world().fighters.iter().all(|fighter| fighter.wins > 0));
}

#[test]
fn both_players_see_the_same_match_on_a_bad_link() {
    for (seed, pacing) in seeds(4).zip([Pacing::ROLLBACK, Pacing::Adaptive].into_iter().cycle()) {
        let mut duel = TestRelay::<Duel>::new(duel::header(seed), seed);
        let players = [0, 1].map(|seat| duel.play(Seat(seat), "4g", pacing));
        let (mut bots, mut knock_outs) = ([1, 2].map(Bot::new), [0, 0]);
        duel.run(Duration::from_secs(2), |_| {});
        duel.game(players[1]).command(&Command::Yield).unwrap();
        duel.run(Duration::from_secs(30), |game| {
            let seat = game.session.seats()[0];
            game.set_input(&bots[seat.index()].play(game.world().unwrap(), seat)).unwrap();
            let confirmed = game.effects().iter().filter(|effect| effect.outcome == Outcome::Confirmed);
            knock_outs[seat.index()] +=
                confirmed.filter(|effect| effect.value == Effect::KnockOut(Seat(1))).count();
        });
        assert!(duel.finish().fighters[0].wins > 0 && knock_outs[0] > 0 && knock_outs[1] > 0);
    }
}

/// The file has format 1. If this fails, players' old replays no longer play.
#[test]
fn a_stored_replay_still_plays() {
    let replay = Replay::read(include_bytes!("duel-1.replay")).unwrap();
    assert_eq!(replay.verify::<Duel>(&duel::build()).unwrap().checksums, 1920);
}

#[test]
fn a_state_with_a_third_seat_in_it_is_refused() {
    let (header, mut checker) = (duel::header(1), Checker::<Duel>::new(duel::header(1)).unwrap());
    let throw = Pad { buttons: Pad::THROW, ..Pad::default() };
    (0..20).for_each(|_| checker.step(&[throw], &[(Seat(1), Command::Yield)]).unwrap());
    let mut duel = checker.world().clone();
    assert_eq!(duel.restored(&header), Ok(()));
    duel.fireballs[0].owner = Seat(2);
    assert!(duel.restored(&header).is_err());
}
