//! NATS and MariaDB, on loopback.

use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use serde_json::Value;

use crate::process::{Process, http};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/cluster");

/// Gives how long it has taken.
pub fn until(what: &str, mut is_so: impl FnMut() -> bool) -> anyhow::Result<Duration> {
    let start = Instant::now();
    while !is_so() {
        ensure!(start.elapsed() < Duration::from_secs(60), "a minute has not been enough for this: {what}");
        sleep(Duration::from_millis(20));
    }
    Ok(start.elapsed())
}

fn free_port() -> anyhow::Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

fn spawn(words: &str) -> anyhow::Result<Process> {
    let (program, arguments) = words.split_once(' ').expect("it has some");
    let mut command = Command::new(program);
    command.args(arguments.split(' ')).current_dir(FOLDER).stdout(Stdio::null()).stderr(Stdio::null());
    let child = command.spawn().with_context(|| format!("cannot run {program}"))?;
    Ok(Process { child, addresses: Vec::new(), log: None })
}

pub struct Nats {
    /// Each server's for clients, for the others, and for its figures.
    ports: Vec<[u16; 3]>,
    servers: Vec<Option<Process>>,
}

impl Nats {
    pub fn start(count: usize) -> anyhow::Result<Self> {
        _ = std::fs::remove_dir_all(FOLDER);
        std::fs::create_dir_all(FOLDER)?;
        let ports = (0..count).map(|_| Ok([free_port()?, free_port()?, free_port()?]));
        let ports = ports.collect::<anyhow::Result<_>>()?;
        let mut nats = Self { ports, servers: (0..count).map(|_| None).collect() };
        nats.revive()?;
        until("NATS starts", || (0..count).all(|server| nats.ask(server, "healthz")["status"] == "ok"))?;
        Ok(nats)
    }

    fn list(&self, side: usize) -> String {
        Vec::from_iter(self.ports.iter().map(|ports| format!("nats://127.0.0.1:{}", ports[side]))).join(",")
    }

    pub fn urls(&self) -> String {
        self.list(0)
    }

    /// Starts those that are not running.
    pub fn revive(&mut self) -> anyhow::Result<()> {
        for (number, [port, route, figures]) in self.ports.iter().enumerate() {
            let mut words =
                format!("nats-server -a 127.0.0.1 -p {port} -m {figures} -js -sd {number} -n {number}");
            if self.ports.len() > 1 {
                words += &format!(
                    " --cluster_name all --cluster nats://127.0.0.1:{route} --routes {}",
                    self.list(1)
                );
            }
            if self.servers[number].is_none() {
                self.servers[number] = Some(spawn(&words)?);
            }
        }
        Ok(())
    }

    fn ask(&self, server: usize, path: &str) -> Value {
        let answer = http(&format!("127.0.0.1:{}", self.ports[server][2]), &format!("GET /{path}"), "");
        answer.ok().and_then(|text| text.parse().ok()).unwrap_or_default()
    }

    /// Kills the server that leads the stream with the leases.
    pub fn kill_leader(&mut self) -> anyhow::Result<()> {
        let about = self.ask(0, "jsz?accounts=true&streams=true");
        let mut streams = about["account_details"][0]["stream_detail"].as_array().into_iter().flatten();
        let state = streams.find(|stream| stream["name"] == "tickwire_state");
        let Some(leader) = state.and_then(|it| it["cluster"]["leader"].as_str()?.parse::<usize>().ok())
        else {
            bail!("NATS names no leader: {about}");
        };
        self.servers[leader] = None;
        Ok(())
    }

    pub fn kill_all(&mut self) {
        self.servers.fill_with(|| None);
    }

    /// The first server's messages so far and their bytes, both ways, by its own count; and its seconds of CPU.
    pub fn traffic(&self) -> [f64; 3] {
        let about = self.ask(0, "varz");
        let both = |unit| ["in", "out"].map(|way| about[format!("{way}_{unit}")].as_f64().expect("it runs"));
        let cpu = self.servers[0].as_ref().expect("it runs").cpu();
        [both("msgs").iter().sum(), both("bytes").iter().sum(), cpu.as_secs_f64()]
    }
}

pub struct MariaDb {
    port: u16,
    _server: Process,
}

impl MariaDb {
    pub fn start() -> anyhow::Result<Self> {
        let (usual, port) = ("--no-defaults --datadir=./mariadb --innodb-log-file-size=16M", free_port()?);
        let mut install =
            spawn(&format!("mariadb-install-db {usual} --auth-root-authentication-method=normal"))?;
        ensure!(install.child.wait()?.success(), "mariadb-install-db has failed");
        let own = format!("--user=root --bind-address=127.0.0.1 --port={port} --socket=socket");
        let database = Self { port, _server: spawn(&format!("/usr/sbin/mariadbd {usual} {own}"))? };
        until("MariaDB starts", || database.rows("CREATE DATABASE game").is_ok())?;
        Ok(database)
    }

    pub fn setting(&self) -> String {
        format!("storage.url = 'mysql://root@127.0.0.1:{}/game'", self.port)
    }

    pub fn rows(&self, sql: &str) -> anyhow::Result<Vec<String>> {
        let own = ["--no-defaults", "-h127.0.0.1", &format!("-P{}", self.port), "-uroot", "-NBe", sql];
        let output = Command::new("mariadb").args(own).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?.lines().map(Into::into).collect())
    }
}
