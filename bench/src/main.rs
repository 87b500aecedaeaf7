//! Tickwire beside its peers, in one run. Each command prints Markdown for `docs/performance.md`.

mod arena;
#[cfg(target_os = "linux")]
mod bare_loop;
mod carriers;
#[path = "../../crates/cli/src/chart.rs"]
mod chart;
mod congestion;
mod contenders;
mod cpu;
mod cubes;
#[cfg(target_os = "linux")]
mod flood;
mod interest;
mod latency;
mod messages;
#[path = "../../crates/cli/src/plain_delta.rs"]
mod plain_delta;
mod play;
mod proxy;
mod snapshots;
#[cfg(target_os = "linux")]
mod sockets;

use clap::Parser;

#[derive(Parser)]
enum Command {
    /// Delay and bytes under loss, on virtual time
    Latency(latency::Latency),
    /// Goodput and delay at a bottleneck, on virtual time
    Congestion(congestion::Congestion),
    /// CPU for each message, with no sockets
    Cpu {
        /// Only the contenders whose names have this text, for profiling
        #[arg(long, default_value = "")]
        only: String,
    },
    /// Bytes and CPU of each format of message, and of each compression
    Messages,
    /// Bytes and CPU of snapshots, for real recordings
    Snapshots(snapshots::Snapshots),
    /// The bandwidth of 900 cubes under 3D physics, on virtual time
    Cubes,
    /// CPU, stalls and bytes of rollback beside GGRS, in real time
    Rollback(play::rollback::Rollback),
    /// Stalls, delay and bytes of ten players in lockstep, over our transport and KCP, on virtual time
    Lockstep(Box<play::lockstep::Lockstep>),
    /// The share of catching up that goes to the game's step
    CatchUp(play::Scripts),
    /// CPU of each index of interest
    Interest,
    /// Small messages a second over each carrier, beside a bare echo, on loopback
    Carriers {
        #[arg(long, value_delimiter = ',', default_value = "udp,tcp,ws,wss,quic,https,kcp")]
        carriers: Vec<String>,
        /// How many messages are on their way
        #[arg(long, value_delimiter = ',', default_value = "1,32")]
        windows: Vec<usize>,
    },
    /// The CPU of a KCP server beside kcp-go's, for the same clients, on loopback
    KcpCrowd(carriers::kcp_crowd::KcpCrowd),
    /// How much later than asked the proxy delivers, on loopback
    Proxy(proxy::Proxy),
    /// Connected players' delay under a flood of handshakes, on loopback
    #[cfg(target_os = "linux")]
    Flood(flood::Flood),
    /// The CPU of `tickwire stream`, beside a bare loop of system calls
    #[cfg(target_os = "linux")]
    Sockets(sockets::Sockets),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Latency(command) => command.run()?,
        Command::Congestion(command) => command.run()?,
        Command::Cpu { only } => cpu::run(&only),
        Command::Messages => messages::run(),
        Command::Snapshots(command) => command.run()?,
        Command::Cubes => cubes::run()?,
        Command::Interest => interest::run()?,
        Command::Carriers { carriers, windows } => carriers::run(&carriers, &windows)?,
        Command::KcpCrowd(command) => command.run()?,
        Command::Proxy(command) => command.run()?,
        Command::Rollback(command) => command.run()?,
        Command::Lockstep(command) => command.run()?,
        Command::CatchUp(scripts) => play::catch_up::run(&scripts.read()?)?,
        #[cfg(target_os = "linux")]
        Command::Flood(command) => command.run()?,
        #[cfg(target_os = "linux")]
        Command::Sockets(command) => command.run()?,
    }
    Ok(())
}
