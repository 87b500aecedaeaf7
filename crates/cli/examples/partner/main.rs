//! The Rust side of the bindings' tests: a server, and a player of each of its games.
//!
//! `partner schema` prints its protocol, `partner GAME ADDRESS SECONDS` plays `rovers`, `sumo` or `tally`, and all else is the flags of a server.

mod calls;
mod relayed;
mod rovers;
mod sumo;
mod tally;

use std::process::ExitCode;
use std::time::Duration;

use tickwire::client::{Connection, Match, Options};
use tickwire::server::App;
use tickwire::transport::Trust;

/// Plays through a bad link, and runs frames until one is the last.
fn play<M: Match>(
    address: &str,
    mut game: M,
    mut frame: impl FnMut(&mut M, &mut Connection) -> anyhow::Result<bool>,
) -> anyhow::Result<()> {
    let mut network = tickwire::net::Options::default();
    network.link = Some("4g".parse()?);
    let mut connection = Connection::open_with(address, Trust::unpinned(), Options::default(), network)?;
    while !frame(&mut game, &mut connection)? {
        std::thread::sleep(Duration::from_millis(8));
        connection.update(&mut game)?;
    }
    Ok(())
}

fn main() -> anyhow::Result<ExitCode> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["schema"] => print!("{}", calls::protocol()?.schema_file()),
        ["rovers", address, seconds] => rovers::play(address, seconds.parse()?)?,
        ["sumo", address, seconds] => relayed::play::<sumo::Sumo>(address, seconds.parse()?)?,
        ["tally", address, seconds] => relayed::play::<tally::Tally>(address, seconds.parse()?)?,
        _ => {
            return Ok(rovers::add_to(calls::add_to(App::new().protocol(calls::protocol()?).relays())).main());
        }
    }
    Ok(ExitCode::SUCCESS)
}
