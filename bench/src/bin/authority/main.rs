//! What an authoritative server costs. Each command prints Markdown for `docs/performance.md`.

#[cfg(target_os = "linux")]
#[path = "../../bare_loop.rs"]
mod bare_loop;
mod hall;
#[cfg(target_os = "linux")]
#[path = "../../pads.rs"]
mod pads;
mod plains;
mod replicon;
#[cfg(target_os = "linux")]
mod rooms;
mod scale;
mod versus;

use clap::Parser;

use self::plains::Mover;
use self::versus::Peer;

#[derive(Parser)]
enum Command {
    /// Arena rooms of ten on one core, over real sockets, beside a bare loop of system calls
    #[cfg(target_os = "linux")]
    Rooms(rooms::Rooms),
    /// One room of the shooter at 128 Hz, on virtual links
    Shooter(scale::Shooter),
    /// One large world with a 100 m view, on virtual links
    World(scale::World),
    /// Bytes and CPU for a moving world, beside bevy_replicon
    Replicon,
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        #[cfg(target_os = "linux")]
        Command::Rooms(command) => command.run(),
        Command::Shooter(command) => command.run(),
        Command::World(command) => command.run(),
        Command::Replicon => versus::run(),
    }
}
