//! A server with accounts and matchmaking, which runs the game.

use tickwire::server::{App, Hosted};
use tickwire::services::{Accounts, Matchmaking, Results, Storage, matchmaking::Mode};

use crate::rules::{Coins, header};

pub fn app() -> App {
    let app = App::new().room("coins", |setup| {
        let room = Hosted::<Coins>::new(header(setup.seed), Default::default())?;
        let result = |coins: &Coins| coins.end.map(|(_, seat)| format!("{seat} wins"));
        Ok(room.when_full().until(result).plan())
    });
    let queue = Matchmaking::new().mode("coins", Mode::hosted("coins", &header(0)));
    app.with(Storage).with(Accounts).with(Results).with(queue)
}
