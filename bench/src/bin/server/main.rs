//! What the game server costs, on Linux. Each command runs it as a process on one core and its clients on another, and prints Markdown
//! for `docs/performance.md`.

mod capacity;
mod cluster;
mod live;
mod memory;
#[path = "../../pads.rs"]
mod pads;
mod process;
mod storage;
mod versus;

use clap::Parser;

#[derive(Parser)]
enum Command {
    /// Small requests over WebSocket, beside Colyseus
    Requests,
    /// Rooms of ten that pass messages on at 20 Hz, beside Colyseus
    Relay {
        /// Twice as many play where messages are gathered
        #[arg(long, default_value_t = 300)]
        players: usize,
    },
    /// Arena players at 30 Hz, beside the bare sync layer
    Arena {
        #[arg(long, default_value_t = 1000)]
        players: usize,
    },
    /// What two shards carry beside one, on virtual links
    Shards,
    /// More arena players than fit come at once, and each plays a short match
    Overload {
        #[arg(long, default_value_t = 3000)]
        players: usize,
        #[arg(long, default_value_t = 10)]
        match_seconds: u64,
    },
    /// The memory of idle players, whose clients take what they need of both cores
    Idle {
        #[arg(long, default_value_t = 50_000)]
        udp: usize,
        #[arg(long, default_value_t = 15_000)]
        websocket: usize,
    },
    /// Memory after 100,000 players have logged in, joined a room and gone
    Churn,
    /// Durable logins of new devices, and saves, over HTTP, beside a bare loop on the same database
    Storage {
        /// How many players the database has at first, each with a session and a save
        #[arg(long, default_value_t = 10_000)]
        players: u64,
        /// How many requests are on the way
        #[arg(long, default_value_t = 128)]
        connections: usize,
    },
    /// The time of a matchmaking pass, alone and in a server; and waiting and spread for two populations
    Matchmaking,
    /// A player's rank, and an operator's search for them, among a million
    Lookups,
    /// Missed ticks while a table of 100,000 rows is loaded again and again
    Tables {
        #[arg(long, default_value_t = 500)]
        players: usize,
    },
    /// Three NATS servers, MariaDB, two gateways and three game nodes are replaced, killed and frozen under players, on both cores
    Faults {
        #[arg(long, default_value_t = 500)]
        players: usize,
        #[arg(long, default_value = "wifi")]
        link: String,
        #[arg(long, default_value_t = 1)]
        seed: u64,
    },
    /// The CPU that an arena player costs a node of a cluster, beside a server that is alone
    Node {
        #[arg(long, default_value_t = 500)]
        players: usize,
        #[arg(long, default_value_t = 5)]
        rounds: usize,
    },
    /// What goes through NATS for each player, with 2, 4 and 8 game nodes, on both cores
    Control {
        /// For each node
        #[arg(long, default_value_t = 100)]
        players: usize,
    },
    #[command(hide = true)]
    Serve { settings: String },
    #[command(hide = true)]
    Idlers { address: String, count: usize, per_socket: usize },
}

fn main() -> anyhow::Result<()> {
    let command = Command::parse();
    rlimit::increase_nofile_limit(1 << 20)?;
    let has_both_cores =
        matches!(command, Command::Idle { .. } | Command::Faults { .. } | Command::Control { .. });
    if !has_both_cores && !matches!(command, Command::Serve { .. } | Command::Idlers { .. }) {
        process::take_core("1")?;
    }
    match command {
        Command::Requests => versus::requests(),
        Command::Relay { players } => versus::relay(players),
        Command::Arena { players } => capacity::arena(players),
        Command::Shards => capacity::shards(),
        Command::Overload { players, match_seconds } => capacity::overload(players, match_seconds),
        Command::Idle { udp, websocket } => memory::idle(udp, websocket),
        Command::Churn => memory::churn(),
        Command::Storage { players, connections } => storage::run(players, connections),
        Command::Matchmaking => live::matchmaking(),
        Command::Lookups => live::lookups(),
        Command::Tables { players } => live::tables(players),
        Command::Faults { players, link, seed } => cluster::faults::run(players, link.parse()?, seed),
        Command::Node { players, rounds } => cluster::costs::cpu(players, rounds),
        Command::Control { players } => cluster::costs::control(players),
        Command::Serve { settings } => process::serve(&settings),
        Command::Idlers { address, count, per_socket } => memory::idlers(&address, count, per_socket),
    }
}
