//! A server with accounts and matchmaking, which only passes inputs on.

use tickwire::server::App;
use tickwire::services::{Accounts, Matchmaking, Results, Storage, matchmaking::Mode};

use crate::rules::header;

pub fn app() -> App {
    let app = App::new().relays();
    let queue = Matchmaking::new().mode("coins", Mode::relayed(&header(0)));
    app.with(Storage).with(Accounts).with(Results).with(queue)
}
