//! The `tickwire` command.

mod args;
mod bots;
mod chart;
mod cluster;
mod completions;
mod database;
mod demo;
mod echo;
mod follower;
mod keygen;
mod lab;
mod measure;
mod new;
mod operator;
mod paths;
mod ping;
mod plain_delta;
mod proxy;
mod rendezvous;
mod replay;
mod report;
mod schema;
mod serve;
mod serving;
mod source;
mod stream;
mod stun;
mod tables;
mod terminal;
mod token;
mod watch;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Netcode for real-time multiplayer games: a server, and tools to play, stream, measure and secure.
#[derive(Parser)]
#[command(name = "tickwire", version, after_help = "Example:\n  tickwire demo")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the result as one JSON object
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::Demo),
    New(new::New),
    Serve(serve::Serve),
    Bots(bots::Bots),
    Cluster(cluster::Cluster),
    Config(cluster::Config),
    Logs(cluster::Logs),
    Doctor(serve::Doctor),
    Operator(operator::Operator),
    Tables(tables::Tables),
    Backup(database::Backup),
    Restore(database::Restore),
    Migrate(database::Migrate),
    Replay(replay::Command),
    Stream(stream::Stream),
    Watch(watch::Watch),
    Measure(measure::Measure),
    Echo(echo::Echo),
    Ping(ping::Ping),
    Proxy(proxy::Proxy),
    Rendezvous(rendezvous::Rendezvous),
    Stun(stun::Stun),
    Lab(lab::Lab),
    Path(paths::Scenario),
    Navmesh(paths::Command),
    Keygen(keygen::Keygen),
    Token(token::Token),
    Schema(schema::Schema),
    Completions(completions::Completions),
}

fn run(cli: Cli) -> anyhow::Result<()> {
    let report = match cli.command {
        Command::Demo(command) => command.run(),
        Command::New(command) => command.run(),
        Command::Serve(command) => command.run(),
        Command::Bots(command) => command.run(),
        Command::Cluster(command) => command.run(),
        Command::Config(command) => command.run(),
        Command::Logs(command) => command.run(cli.json),
        Command::Doctor(command) => command.run(),
        Command::Operator(command) => command.run(),
        Command::Tables(command) => command.run(),
        Command::Backup(command) => command.run(),
        Command::Restore(command) => command.run(),
        Command::Migrate(command) => command.run(),
        Command::Replay(command) => command.run(),
        Command::Stream(command) => command.run(),
        Command::Watch(command) => command.run(),
        Command::Measure(command) => command.run(),
        Command::Echo(command) => command.run(),
        Command::Ping(command) => command.run(),
        Command::Proxy(command) => command.run(),
        Command::Rendezvous(command) => command.run(),
        Command::Stun(command) => command.run(),
        Command::Lab(command) => command.run(),
        Command::Path(command) => command.run(),
        Command::Navmesh(command) => command.run(),
        Command::Keygen(command) => command.run(),
        Command::Token(command) => command.run(),
        Command::Schema(command) => command.run(),
        Command::Completions(command) => command.run(),
    }?;
    writeln!(std::io::stdout(), "{}", if cli.json { report.json.to_string() } else { report.text })?;
    report.failure.map_or(Ok(()), |cause| Err(anyhow::Error::msg(cause)))
}

/// A secret in the place of a file or a public key would be repeated by the error about it.
fn parse() -> anyhow::Result<Cli> {
    let is_secret = |word: &str| word.contains("tw1-secret-") || word.contains("tw1-signing-secret-");
    anyhow::ensure!(
        !std::env::args_os().any(|word| is_secret(&word.to_string_lossy().to_lowercase())),
        "a secret key was given as an argument; --key takes its file, and the other options take the public half"
    );
    Ok(Cli::parse())
}

fn main() -> ExitCode {
    parse().and_then(run).map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
