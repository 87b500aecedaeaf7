//! The server's CPU for each client and tick: the real command, and the least that any server could spend.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, ensure};

use crate::bare_loop::{self, TICK_RATE};

#[derive(clap::Args)]
pub struct Sockets {
    /// A recording at 30 Hz
    file: PathBuf,
    #[arg(long, default_value_t = 1000)]
    clients: usize,
    #[arg(long, default_value_t = 10)]
    seconds: u32,
}

impl Sockets {
    pub fn run(self) -> anyhow::Result<()> {
        rlimit::increase_nofile_limit(self.clients as u64 + 64)?;
        let (mut ours, mut bare) = (Vec::new(), Vec::new());
        for _ in 0..3 {
            let (micros, snapshot_len) = self.stream()?;
            ours.push(micros);
            bare.push(bare_loop::micros(self.clients, 1, self.seconds, [snapshot_len as usize + 24, 24])?);
        }
        let [ours, bare] = [ours, bare].map(|mut runs| *runs.select_nth_unstable_by(1, f64::total_cmp).1);
        println!("| server CPU | us a client and tick |\n|---|--:|");
        println!(
            "| `tickwire stream` | {ours:.2} |\n| bare loop | {bare:.2} |\n| ratio | {:.2} |",
            ours / bare
        );
        Ok(())
    }

    fn stream(&self) -> anyhow::Result<(f64, f64)> {
        let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/../Cargo.toml");
        let options = format!(
            "--tick-rate {TICK_RATE} --clients {} --seconds {} --link 4g --json",
            self.clients, self.seconds
        );
        let mut command = Command::new(env!("CARGO"));
        command
            .args(["run", "--quiet", "--release", "--manifest-path", manifest, "--", "stream"])
            .arg(&self.file);
        let output = command.args(options.split(' ')).stderr(Stdio::inherit()).output()?;
        ensure!(output.status.success(), "`tickwire stream` failed");
        let result: serde_json::Value = serde_json::from_slice(&output.stdout)?;
        let figures =
            result["server_cpu"]["us_per_client_tick"].as_f64().zip(result["bytes_per_tick"].as_f64());
        figures.context("`tickwire stream` gave no figures")
    }
}
