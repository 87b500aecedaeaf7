//! Small messages there and back on loopback: a host on each carrier, beside a bare echo on the same library. Each side has a
//! thread, and writes each message by itself.

mod bare;
pub mod kcp_crowd;

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use tickwire::net::{Door, DoorEvent, DoorOptions, Driver, Host, LineId, Options, generate_key};
use tickwire::transport::{Channel, Event, PeerId, Trust};

const LEN: usize = 32;
const SPAN: Duration = Duration::from_secs(1);
const ROUNDS: usize = 5;
const PATIENCE: Duration = Duration::from_secs(5);

type Bytes = [u8; LEN];

trait End {
    fn send(&mut self, message: Bytes) -> anyhow::Result<()>;
    fn receive(&mut self) -> anyhow::Result<Bytes>;
}

/// An end is made on its own thread, since not every library's can move.
type Make = Box<dyn FnOnce() -> Box<dyn End> + Send>;

fn ready(end: impl End + Send + 'static) -> Make {
    Box::new(|| Box::new(end))
}

/// A server's learns its line from the first message.
impl End for (Door, Option<LineId>) {
    fn send(&mut self, message: Bytes) -> anyhow::Result<()> {
        self.0.send(self.1.context("nobody has called")?, &message)?;
        self.0.flush();
        Ok(())
    }

    fn receive(&mut self) -> anyhow::Result<Bytes> {
        loop {
            match self.0.wait_event(PATIENCE) {
                Some(DoorEvent::Message { data, .. }) => return Ok(data[..].try_into()?),
                Some(DoorEvent::Opened { line, .. }) => self.1 = Some(line),
                _ => bail!("the other side has gone"),
            }
        }
    }
}

impl End for (Host, PeerId) {
    fn send(&mut self, message: Bytes) -> anyhow::Result<()> {
        self.0.send(self.1, Channel::Ordered(0), &message)?;
        self.0.flush();
        Ok(())
    }

    fn receive(&mut self) -> anyhow::Result<Bytes> {
        loop {
            match self.0.wait_event(PATIENCE) {
                Some(Event::Message { data, .. }) => return Ok(data[..].try_into()?),
                None | Some(Event::Closed { .. }) => bail!("the other side has gone"),
                Some(_) => {}
            }
        }
    }
}

fn ours(carrier: &str) -> anyhow::Result<[Make; 2]> {
    if carrier == "kcp" {
        let (server, mut client) =
            (Door::open("kcp://127.0.0.1:0", DoorOptions::default())?, Door::new(DoorOptions::default())?);
        let line = client.dial(server.listening()[0])?;
        return Ok([(client, Some(line)), (server, None)].map(ready));
    }
    let mut options = Options::default();
    options.driver = Driver::Polled;
    let mut server = Host::server(format!("{carrier}://127.0.0.1:0"), generate_key(), options.clone())?;
    let (mut client, start) =
        (Host::client(server.listening()[0], Trust::unpinned(), options)?, Instant::now());
    while start.elapsed() < PATIENCE {
        client.0.poll_event();
        if let Some(Event::Connected { peer, .. }) = server.wait_event(Duration::from_millis(1)) {
            return Ok([client, (server, peer)].map(ready));
        }
    }
    bail!("no connection over {carrier}")
}

/// Echoes a second, with so many on their way.
fn rate([client, server]: [Make; 2], window: usize) -> anyhow::Result<f64> {
    let echo = thread::spawn(move || {
        let mut server = server();
        while let message @ [1, ..] = server.receive()? {
            server.send(message)?;
        }
        anyhow::Ok(())
    });
    let mut client = client();
    (0..window).try_for_each(|_| client.send([1; LEN]))?;
    let (start, mut count) = (Instant::now(), 0);
    while start.elapsed() < SPAN {
        client.receive().and_then(|message| client.send(message))?;
        count += 1;
    }
    let rate = f64::from(count) / start.elapsed().as_secs_f64();
    (0..window).try_for_each(|_| client.receive().map(drop))?;
    client.send([0; LEN])?;
    echo.join().expect("it does not panic").map(|()| rate)
}

pub fn run(carriers: &[String], windows: &[usize]) -> anyhow::Result<()> {
    println!("| carrier | on their way | echoes a second | bare | ratio |\n|---|--:|--:|--:|--:|");
    for carrier in carriers {
        for &window in windows {
            let mut rounds = [Vec::new(), Vec::new()];
            for _ in 0..ROUNDS {
                rounds[0].push(rate(ours(carrier)?, window)?);
                rounds[1].push(rate(bare::pair(carrier)?, window)?);
            }
            let [ours, bare] =
                rounds.map(|mut rates| *rates.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
            println!("| {carrier} | {window} | {ours:.0} | {bare:.0} | {:.2} |", ours / bare);
        }
    }
    Ok(())
}
