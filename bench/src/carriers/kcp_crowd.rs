//! The CPU of a KCP echo server, ours and kcp-go's, for the same crowd of kcp-go clients.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, ensure};
use cpu_time::ProcessTime;
use tickwire::net::{Door, DoorEvent, DoorOptions, KcpFec};

const KCP_GO: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/peers/kcp_go");

#[derive(clap::Args)]
pub struct KcpCrowd {
    #[arg(long, default_value_t = 1000)]
    clients: u32,
    /// Messages of 64 bytes a second, from each
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    rate: u32,
    #[arg(long, default_value_t = 15)]
    seconds: u32,
}

fn kcp_go(words: &str) -> anyhow::Result<Child> {
    let child = Command::new(KCP_GO)
        .args(words.split_whitespace())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn();
    child.context("cannot run kcp-go; crates/cli/tests/peers/build builds it")
}

impl KcpCrowd {
    pub fn run(self) -> anyhow::Result<()> {
        println!("| FEC | us of CPU an echo: tickwire | kcp-go | ratio |\n|---|--:|--:|--:|");
        for (name, flags) in [("off", ""), ("10+3", "-data 10 -parity 3")] {
            let fec = name.parse().map_err(anyhow::Error::msg)?;
            let [ours, theirs] = [self.ours(fec, flags)?, self.theirs(flags)?]
                .map(|cpu| cpu.as_secs_f64() * 1e6 / f64::from(self.clients * self.rate * self.seconds));
            println!("| {name} | {ours:.1} | {theirs:.1} | {:.2} |", ours / theirs);
        }
        Ok(())
    }

    fn crowd(&self, flags: &str, address: &str) -> anyhow::Result<Child> {
        let (clients, count, gap) = (self.clients, self.rate * self.seconds, 1_000_000 / self.rate);
        kcp_go(&format!("{flags} -clients {clients} -count {count} -gap {gap}us -size 64 call {address}"))
    }

    fn ours(&self, fec: KcpFec, flags: &str) -> anyhow::Result<Duration> {
        let (mut options, start) = (DoorOptions::default(), ProcessTime::now());
        options.kcp.fec = fec;
        let mut door = Door::open("kcp://127.0.0.1:0", options)?;
        let mut crowd = self.crowd(flags, &door.listening()[0].address.to_string())?;
        let waiting = std::thread::spawn(move || crowd.wait());
        while !waiting.is_finished() {
            if let Some(DoorEvent::Message { line, data, .. }) = door.wait_event(Duration::from_millis(100)) {
                door.send(line, &data)?;
            }
        }
        ensure!(waiting.join().expect("it does not panic")?.success(), "an echo was wrong or late");
        Ok(start.elapsed())
    }

    fn theirs(&self, flags: &str) -> anyhow::Result<Duration> {
        let mut server = kcp_go(&format!("{flags} serve"))?;
        let mut said = BufReader::new(server.stdout.take().expect("it is piped")).lines();
        let mut last_word =
            || anyhow::Ok(said.next().context("kcp-go has failed")??.rsplit(' ').take(1).collect::<String>());
        ensure!(self.crowd(flags, &last_word()?)?.wait()?.success(), "an echo was wrong or late");
        server.wait()?;
        Ok(Duration::from_micros(last_word()?.parse()?))
    }
}
