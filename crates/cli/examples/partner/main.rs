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

use anyhow::bail;
use tickwire::client::protocol::{Join, Recipe, transport_config};
use tickwire::client::{Connection, Event, Options};
use tickwire::server::App;
use tickwire::transport::Trust;

/// Joins through a bad link, and runs frames until one is the last.
fn play(
    address: &str,
    recipe: Recipe,
    mut frame: impl FnMut(&mut Connection, Vec<Event>) -> anyhow::Result<bool>,
) -> anyhow::Result<()> {
    let mut network = tickwire::net::Options::default();
    (network.transport, network.link) = (transport_config(), Some("4g".parse()?));
    let mut connection = Connection::open_with(address, Trust::unpinned(), Options::default(), network)?;
    connection.call(&Join::any(recipe))?;
    loop {
        let events = std::iter::from_fn(|| connection.poll_event()).collect();
        if frame(&mut connection, events)? {
            return Ok(());
        } else if let Some(reason) = connection.client.closed() {
            bail!("{reason}");
        }
        connection.flush();
        std::thread::sleep(Duration::from_millis(8));
    }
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
