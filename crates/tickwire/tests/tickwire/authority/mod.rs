mod drawing;
mod engine;
pub(crate) mod game;
mod hostile;
mod lending;
mod prediction;
mod sight;
mod timing;

use std::time::Duration;

use tickwire::authority::{Client, ClientEvent, ServerOptions};
use tickwire::sync::{Build, Header, Seat};
use tickwire::testing::{Player, TestAuthority};
use tickwire::transport::PeerId;

use self::game::Field;

const SECOND: Duration = Duration::from_secs(1);
/// 100 ms there and back.
const CLEAN: &str = "delay=50ms";

fn header(rate: &str, seats: usize) -> Header {
    Header::new(Build::new("field", &[]), 1, rate.parse().unwrap(), seats)
}

/// Two seats, and a player who has settled in the first.
fn room_with(rate: &str, link: &str, options: ServerOptions) -> (TestAuthority<Field>, Player) {
    let mut room = TestAuthority::new(header(rate, 2), options, 1);
    let player = room.play(Seat(0), link);
    room.run(SECOND * 8, |_| {});
    (room, player)
}

fn room(rate: &str, link: &str) -> (TestAuthority<Field>, Player) {
    room_with(rate, link, ServerOptions::default())
}

/// How many ticks the client has run that the server has not.
fn lead(room: &mut TestAuthority<Field>, player: Player) -> i64 {
    room.client(player).stats().tick.0 as i64 - room.server.tick().0 as i64
}

fn events(client: &mut Client<Field, PeerId>) -> Vec<ClientEvent> {
    std::iter::from_fn(|| client.poll_event()).collect()
}
