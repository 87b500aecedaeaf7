//! A server as a process of its own, on the first core.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, ensure};
use arena::Arena;
use tickwire::authority::ServerOptions;
use tickwire::client::Request;
use tickwire::server::{App, Hosted, Settings};
use tickwire::services::{Accounts, Admin, Matchmaking, Payments, Results, Storage, Tables};
use tickwire::wire::Wire;

/// What Linux counts a process's CPU in.
const JIFFY: Duration = Duration::from_millis(10);

#[derive(Wire, serde::Serialize)]
#[wire(id = 0x01_00_0001)]
pub struct Echo {
    pub number: u32,
    #[wire(max_len = 64)]
    pub text: String,
}

impl Request for Echo {
    type Response = Self;
    type Error = ();
}

pub fn app() -> App {
    let app = App::new().relays().call(async |_, echo: Echo| Ok(echo));
    app.room("arena", |setup| {
        Ok(Hosted::<Arena>::new(arena::header(setup.seed), ServerOptions::default())?.plan())
    })
}

pub fn serve(settings: &str) -> anyhow::Result<()> {
    let has_tables = settings.contains("tables.");
    let log = std::env::var("TICKWIRE_SERVE_LOG").unwrap_or("error".into());
    let mut settings: Settings =
        format!("listen = '0, ws://0'\ndoor = 'ws://0'\nlog = '{log}'\n{settings}").parse()?;
    let folder = if settings.nats.0.is_empty() { "server-data" } else { "cluster/data" };
    settings.data = format!("{}/target/{folder}", env!("CARGO_MANIFEST_DIR")).into();
    let app = app().with(Storage).with(Accounts).with(Payments::new()).with(Results).with(Matchmaking::new());
    let tables = if has_tables { Tables::new().table::<crate::live::Item>() } else { Tables::new() };
    let app = if settings.nats.0.is_empty() { app } else { crate::cluster::add_to(app) };
    app.with(tables).with(Admin::new()).run(settings)?;
    Ok(())
}

pub fn take_core(number: &str) -> anyhow::Result<()> {
    let taken = Command::new("taskset")
        .args(["-pc", number, &std::process::id().to_string()])
        .output()
        .context("cannot run taskset")?;
    ensure!(taken.status.success(), "this needs two cores");
    Ok(())
}

pub fn http(address: &str, line: &str, body: &str) -> anyhow::Result<String> {
    http_as("", address, line, body)
}

pub fn http_as(token: &str, address: &str, line: &str, body: &str) -> anyhow::Result<String> {
    let (mut stream, mut answer) = (TcpStream::connect(address)?, String::new());
    let request = format!(
        "{line} HTTP/1.0\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(request.as_bytes())?;
    stream.read_to_string(&mut answer)?;
    Ok(answer.split_once("\r\n\r\n").context("that is not HTTP")?.1.into())
}

/// It is killed when dropped.
pub struct Process {
    pub child: Child,
    /// In the order in which it names them: ours has UDP, WebSocket, the door, HTTP and the admin's.
    pub addresses: Vec<String>,
    /// It ends with the process, and gives the lines that it has passed on.
    pub log: Option<std::thread::JoinHandle<Vec<String>>>,
}

impl Process {
    pub fn ours(settings: &str) -> anyhow::Result<Self> {
        Self::start(
            Command::new("taskset").args(["-c", "0"]).arg(std::env::current_exe()?).args(["serve", settings]),
            5,
        )
    }

    pub fn colyseus() -> anyhow::Result<Self> {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/colyseus/server.js");
        let started = Self::start(
            Command::new("taskset").args(["-c", "0", "node", script]).env("NODE_ENV", "production"),
            1,
        );
        started.context("Colyseus needs Node 22 or later, and `npm install --prefix bench/colyseus`")
    }

    pub fn start(command: &mut Command, addresses: usize) -> anyhow::Result<Self> {
        let mut process =
            Self { child: command.stderr(Stdio::piped()).spawn()?, addresses: Vec::new(), log: None };
        let mut log = BufReader::new(process.child.stderr.take().expect("it is piped"));
        for line in (&mut log).lines().take(addresses) {
            let line = line?;
            process.addresses.push(line.split_once("listening on ").with_context(|| line.clone())?.1.into());
        }
        ensure!(process.addresses.len() == addresses, "the server has ended");
        process.log = Some(std::thread::spawn(move || {
            log.lines()
                .map_while(Result::ok)
                .filter(|line| !line.starts_with("server key") && !line.starts_with("node "))
                .inspect(|line| eprintln!("{line}"))
                .collect()
        }));
        Ok(process)
    }

    fn file(&self, name: &str) -> String {
        let read = || io::read_to_string(std::fs::File::open(format!("/proc/{}/{name}", self.child.id()))?);
        read().expect("it has not been waited for")
    }

    /// In the kernel too, by all its threads.
    pub fn cpu(&self) -> Duration {
        let stat = self.file("stat");
        JIFFY
            * stat
                .rsplit(')')
                .next()
                .unwrap_or_default()
                .split_whitespace()
                .skip(11)
                .take(2)
                .filter_map(|it| it.parse::<u32>().ok())
                .sum()
    }

    pub fn resident_mib(&self) -> f64 {
        let kib = self
            .file("status")
            .lines()
            .find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next()?.parse::<f64>().ok());
        kib.expect("a live process has it") / 1024.0
    }

    /// A reader of its metrics, which sums the series that begin with some text.
    pub fn metrics(&self) -> impl Fn(&str) -> f64 + use<> {
        let text =
            http(self.addresses[self.addresses.len() - 1].trim_start_matches("http://"), "GET /metrics", "")
                .expect("the server answers");
        move |name| {
            let named = text
                .lines()
                .filter(|line| line.strip_prefix("tickwire_").is_some_and(|line| line.starts_with(name)));
            named
                .filter_map(|line| line.rsplit(' ').next()?.parse::<f64>().ok())
                .fold(0.0, |sum, value| sum + value)
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
