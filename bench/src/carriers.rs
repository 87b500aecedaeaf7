//! Small messages there and back on loopback: a host on each carrier, beside a bare echo on the same library. Each side has a
//! thread, and writes each message by itself.

use std::io::{BufReader, Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::bail;
use tickwire::net::{Driver, Host, Options, generate_key};
use tickwire::transport::{Channel, Event, PeerId, Trust};
use tungstenite::{Message, WebSocket};

const LEN: usize = 32;
const SPAN: Duration = Duration::from_secs(1);
const ROUNDS: usize = 5;
const PATIENCE: Duration = Duration::from_secs(5);

type Bytes = [u8; LEN];

trait End: Send {
    fn send(&mut self, message: Bytes) -> anyhow::Result<()>;
    fn receive(&mut self) -> anyhow::Result<Bytes>;
}

impl End for UdpSocket {
    fn send(&mut self, message: Bytes) -> anyhow::Result<()> {
        Ok(Self::send(self, &message).map(drop)?)
    }

    fn receive(&mut self) -> anyhow::Result<Bytes> {
        let mut message = [0; LEN];
        Ok(self.recv(&mut message).map(|_| message)?)
    }
}

impl End for BufReader<TcpStream> {
    fn send(&mut self, message: Bytes) -> anyhow::Result<()> {
        Ok(self.get_mut().write_all(&message)?)
    }

    fn receive(&mut self) -> anyhow::Result<Bytes> {
        let mut message = [0; LEN];
        Ok(self.read_exact(&mut message).map(|()| message)?)
    }
}

impl End for WebSocket<TcpStream> {
    fn send(&mut self, message: Bytes) -> anyhow::Result<()> {
        Ok(Self::send(self, Message::binary(message.to_vec()))?)
    }

    fn receive(&mut self) -> anyhow::Result<Bytes> {
        Ok(self.read()?.into_data()[..].try_into()?)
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

fn hosts(carrier: &str) -> anyhow::Result<[Box<dyn End>; 2]> {
    let mut options = Options::default();
    options.driver = Driver::Polled;
    let mut server = Host::server(format!("{carrier}://127.0.0.1:0"), generate_key(), options.clone())?;
    let (mut client, start) =
        (Host::client(server.listening()[0], Trust::unpinned(), options)?, Instant::now());
    while start.elapsed() < PATIENCE {
        client.0.poll_event();
        if let Some(Event::Connected { peer, .. }) = server.wait_event(Duration::from_millis(1)) {
            return Ok([Box::new(client), Box::new((server, peer))]);
        }
    }
    bail!("no connection over {carrier}")
}

fn bare(carrier: &str) -> anyhow::Result<[Box<dyn End>; 2]> {
    if carrier == "udp" {
        let ends = [UdpSocket::bind("127.0.0.1:0")?, UdpSocket::bind("127.0.0.1:0")?];
        for side in 0..2 {
            ends[side].connect(ends[1 - side].local_addr()?)?;
            ends[side].set_read_timeout(Some(PATIENCE))?;
        }
        return Ok(ends.map(|end| Box::new(end) as _));
    }
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let ends = [TcpStream::connect(listener.local_addr()?)?, listener.accept()?.0];
    ends.iter().try_for_each(|end| end.set_nodelay(true))?;
    if carrier == "tcp" {
        return Ok(ends.map(|end| Box::new(BufReader::new(end)) as _));
    }
    // The default of 128 KiB is zeroed for each read, which would slow it.
    let (config, [client, server]) =
        (Some(tungstenite::protocol::WebSocketConfig::default().read_buffer_size(4096)), ends);
    let server = thread::spawn(move || tungstenite::accept_with_config(server, config));
    let (client, _) = tungstenite::client::client_with_config("ws://127.0.0.1/", client, config)?;
    Ok([Box::new(client), Box::new(server.join().expect("it does not panic")?)])
}

/// Echoes a second, with so many on their way.
fn rate([mut client, mut server]: [Box<dyn End>; 2], window: usize) -> anyhow::Result<f64> {
    let echo = thread::spawn(move || {
        while let message @ [1, ..] = server.receive()? {
            server.send(message)?;
        }
        anyhow::Ok(())
    });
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

pub fn run() -> anyhow::Result<()> {
    println!("| carrier | on their way | echoes a second | bare | ratio |\n|---|--:|--:|--:|--:|");
    for carrier in ["udp", "tcp", "ws"] {
        for window in [1, 32] {
            let mut rounds = [Vec::new(), Vec::new()];
            for _ in 0..ROUNDS {
                rounds[0].push(rate(hosts(carrier)?, window)?);
                rounds[1].push(rate(bare(carrier)?, window)?);
            }
            let [ours, bare] =
                rounds.map(|mut rates| *rates.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
            println!("| {carrier} | {window} | {ours:.0} | {bare:.0} | {:.2} |", ours / bare);
        }
    }
    Ok(())
}
