//! Tickwire beside its peers, in one run. Each command prints Markdown for `docs/performance.md`.

mod contenders;
mod cpu;
#[cfg(target_os = "linux")]
mod sockets;

use clap::Parser;

#[derive(Parser)]
enum Command {
    /// CPU for each message, with no sockets
    Cpu,
    /// The CPU of `tickwire stream`, beside a bare loop of system calls
    #[cfg(target_os = "linux")]
    Sockets(sockets::Sockets),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Cpu => cpu::run(),
        #[cfg(target_os = "linux")]
        Command::Sockets(command) => command.run()?,
    }
    Ok(())
}
