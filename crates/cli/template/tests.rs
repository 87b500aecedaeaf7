use std::time::Duration;

use game::rules::{Coins, chase, header};
use game::{player, server};
use tickwire::sync::Checker;
use tickwire::testing::{TestServer, seeds};

#[test]
fn the_step_is_repeatable_and_bots_finish_a_game() {
    let mut local = Checker::<Coins>::new(header(1)).unwrap();
    for _ in 0..1000 {
        let ways = [0, 1].map(|seat| chase(&local.world().board, seat));
        local.step(&ways, &[]).unwrap();
    }
    assert!(local.world().end.is_some());
}

#[test]
fn two_players_on_bad_links_find_each_other_and_get_one_result() {
    for seed in seeds(3) {
        let mut test = TestServer::new(server::app(), seed);
        let guests = [test.join("ann", "4g"), test.join("bob", "awful")];
        let mut players = [player::new(), player::new()];
        let [first, second] = test.until(|test| {
            for (guest, player) in guests.into_iter().zip(&mut players) {
                test.update(guest, player).unwrap();
                if let Some((board, seat)) = player::board(player).zip(test.client(guest).seat()) {
                    player.game.set_input(&chase(&board, seat)).unwrap();
                }
            }
            test.run(Duration::from_millis(15));
            Some([players[0].verdict()?.clone(), players[1].verdict()?.clone()])
        });
        assert_eq!(first, second);
        assert!(first.result.is_some() && !first.is_disputed);
    }
}
