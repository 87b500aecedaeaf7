//! A cluster of real processes: what faults do to its players, and what it costs.

pub mod costs;
mod counted;
mod daemons;
pub mod faults;

use std::process::Command;

pub use self::counted::add_to;
use self::daemons::Nats;
use crate::process::Process;

/// The load of one machine that runs everything is no reason to keep players out.
const PATIENT: &str = "max_load_percent = 1000\nlate_ms = 60000\nshards = 1";

/// A node that is only a gateway, or only has games, on either core.
fn node(nats: &Nats, role: &str, more: &str) -> anyhow::Result<Process> {
    let settings = format!("{PATIENT}\nnats = '{}'\nroles = '{role}'\n{more}", nats.urls());
    let addresses = if role == "gateway" { 2 } else { 4 };
    Process::start(Command::new(std::env::current_exe()?).args(["serve", &settings]), addresses)
}
