//! NATS and some nodes, as processes on this machine.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::thread::{sleep, spawn};

use anyhow::{Context, bail, ensure};
use clap::Args;
use serde_json::json;
use tickwire::net::whole_address;

use super::Broker;
use crate::report::Report;
use crate::terminal::{GLANCE, interrupted};

const GAME: [&str; 6] = ["--role", "game", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"];

/// Start nats-server from the PATH, a gateway, game nodes, and a node for logins and the admin page, until Ctrl-C. If it is given a NATS, it starts none
#[derive(Args)]
#[command(after_help = "Example:\n  tickwire cluster up\n  tickwire bots 7777 --count 50")]
pub(super) struct Up {
    /// How many game nodes
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u8).range(1..=16))]
    games: u8,
    /// The gateway's address, for UDP. With port 0, all other ports are any free ones too
    #[arg(long, value_name = "ADDR", default_value = "7777", value_parser = whole_address)]
    listen: String,
    /// The players' side of HTTP [default: 7778, on loopback]
    #[arg(long, value_name = "ADDR")]
    http: Option<String>,
    /// The admin page [default: 7779, on loopback]
    #[arg(long, value_name = "ADDR")]
    admin: Option<String>,
    /// The folder that all share
    #[arg(long, value_name = "DIR", default_value = "tickwire-data")]
    data: PathBuf,
    /// Add a pretend payment provider, from which anyone gets anything for nothing
    #[arg(long)]
    sandbox_payments: bool,
}

/// Each leads a group of its own, so that Ctrl-C does not end NATS before the nodes, and nodes that it has started end with it.
struct Processes(Vec<Child>);

impl Processes {
    /// Returns the lines that it has written up to the one with these words. Later ones are passed on if it is a node.
    fn start(
        &mut self,
        command: &mut Command,
        last_words: &str,
        is_node: bool,
    ) -> anyhow::Result<Vec<String>> {
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(command, 0);
        let started = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn();
        let mut child = started.with_context(|| {
            format!("cannot run {:?}; is it installed, and on the PATH?", command.get_program())
        })?;
        let (mut log, mut lines) = (
            BufReader::new(child.stderr.take().expect("it is piped")).lines().map_while(Result::ok),
            Vec::new(),
        );
        self.0.push(child);
        while !lines.last().is_some_and(|line: &String| {
            if is_node { line.starts_with(last_words) } else { line.contains(last_words) }
        }) {
            let Some(line) = log.next() else {
                bail!("{:?} has ended: {}", command.get_program(), lines.last().map_or("", String::as_str))
            };
            lines.push(line);
        }
        let node = lines.last().and_then(|line| line.strip_prefix("node ")).unwrap_or_default().to_owned();
        spawn(move || log.filter(|_| is_node).for_each(|line| eprintln!("{node} {line}")));
        Ok(lines)
    }
}

fn ask_to_end(child: &mut Child) {
    #[cfg(unix)]
    let _ended = nix::sys::signal::killpg(
        nix::unistd::Pid::from_raw(child.id().cast_signed()),
        nix::sys::signal::SIGTERM,
    );
    #[cfg(not(unix))]
    let _ended = child.kill();
}

impl Drop for Processes {
    /// At a second signal a node waits for no match.
    fn drop(&mut self) {
        for _ in 0..2 {
            self.0.iter_mut().for_each(ask_to_end);
            sleep(2 * GLANCE);
        }
        self.0.iter_mut().for_each(|child| _ = child.wait());
    }
}

impl Up {
    fn start_nats(&self, processes: &mut Processes, is_any_port: bool) -> anyhow::Result<String> {
        let mut command = Command::new("nats-server");
        command
            .args([
                "--addr",
                "127.0.0.1",
                "--port",
                if is_any_port { "-1" } else { "4222" },
                "--jetstream",
                "--store_dir",
            ])
            .arg(self.data.join("nats"));
        let lines = processes.start(&mut command, "Server is ready", false)?;
        let address = lines.iter().find_map(|line| line.split_once("Listening for client connections on "));
        Ok(format!("nats://{}", address.context("nats-server has not said where it listens")?.1))
    }

    pub(super) fn run(self, broker: Broker) -> anyhow::Result<Report> {
        interrupted();
        // The nodes' logs wait until it has said where it listens, which scripts read as its first lines.
        let first_words = std::io::stderr().lock();
        let given = Some(broker.settings()?.nats.0).filter(|url| !url.is_empty());
        // The nodes are dropped first.
        let (mut nats, is_any_port) = (Processes(Vec::new()), self.listen.ends_with(":0"));
        let (mut nodes, url) = (
            Processes(Vec::new()),
            given.clone().map_or_else(|| self.start_nats(&mut nats, is_any_port), Ok)?,
        );
        let mut serve = vec![
            std::env::current_exe()?.display().to_string(),
            "serve".into(),
            "--data".into(),
            self.data.display().to_string(),
        ];
        serve.extend(broker.config.iter().flat_map(|file| ["--config".into(), file.display().to_string()]));
        serve.extend(self.sandbox_payments.then(|| "--sandbox-payments".into()));
        let mut start = |own: &[&str]| {
            let mut command = Command::new(&serve[0]);
            command.args(&serve[1..]).args(own).env("TICKWIRE_SERVE_NATS", &url);
            command.env("TICKWIRE_SERVE_SCALING__COMMAND", format!("{},{}", serve.join(","), GAME.join(",")));
            nodes.start(&mut command, "node ", true)
        };
        let side = |flag: &Option<String>, usual: &str| {
            flag.clone().unwrap_or(if is_any_port { "0" } else { usual }.into())
        };
        let front = start(&[
            "--role",
            "login,admin",
            "--http",
            &side(&self.http, "7778"),
            "--admin",
            &side(&self.admin, "7779"),
        ])?;
        (0..self.games).try_for_each(|_| start(&GAME).map(drop))?;
        let gateway = start(&["--role", "gateway", "--listen", &self.listen, "--admin", "off"])?;
        let shown = given.is_none().then(|| format!("nats listening on {url}"));
        eprintln!(
            "{}",
            Vec::from_iter([&gateway[0]].into_iter().chain(&front[..front.len() - 1]).chain(&shown).cloned())
                .join("\n")
        );
        drop(first_words);
        while !interrupted() {
            sleep(GLANCE);
            let runs = |child: &mut Child| child.try_wait().is_ok_and(|status| status.is_none());
            nats.0.retain_mut(runs);
            nodes.0.retain_mut(runs);
            ensure!(
                !nodes.0.is_empty() && nats.0.len() == usize::from(given.is_none()),
                "NATS, or every node, has ended"
            );
        }
        Ok(Report {
            text: "the cluster has stopped".into(),
            json: json!({ "stopped": nodes.0.len() }),
            failure: None,
        })
    }
}
