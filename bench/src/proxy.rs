//! How much later than asked the proxy delivers. One thread sends and receives, and never sleeps, so its own delays are small.

use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use anyhow::ensure;
use socket2::SockRef;
use tickwire::net;

#[derive(clap::Args)]
pub struct Proxy {
    /// Datagrams a second, from all clients together
    #[arg(long, default_value_t = 20_000)]
    rate: u32,
    #[arg(long, default_value_t = 10)]
    seconds: u32,
}

impl Proxy {
    pub fn run(self) -> anyhow::Result<()> {
        println!("| clients | asked | us beyond that: p50 | p99 | p99.9 | lost |\n|--:|---|--:|--:|--:|--:|");
        for (clients, delay_ms) in [(1, None), (1, Some(0)), (1, Some(40)), (500, Some(40))] {
            let server = UdpSocket::bind("127.0.0.1:0")?;
            server.set_nonblocking(true)?;
            SockRef::from(&server).set_recv_buffer_size(4 << 20)?;
            let (address, link) = (server.local_addr()?, delay_ms.map(|ms| format!("delay={ms}ms")));
            let start =
                |link: &String| anyhow::Ok(net::Proxy::udp("127.0.0.1:0", address, link.parse()?, 1)?);
            let proxy = link.as_ref().map(start).transpose()?;
            let mut delays =
                self.play(clients, proxy.as_ref().map_or(address, net::Proxy::local_addr), &server)?;
            delays.sort_unstable();
            ensure!(!delays.is_empty(), "nothing arrived");
            let asked = Duration::from_millis(delay_ms.unwrap_or(0));
            let [p50, p99, p999] = [500, 990, 999]
                .map(|share| (delays[delays.len() * share / 1000].as_secs_f64() - asked.as_secs_f64()) * 1e6);
            let (lost, link) = ((self.rate * self.seconds) as usize - delays.len(), link.as_deref());
            println!(
                "| {clients} | {} | {p50:.0} | {p99:.0} | {p999:.0} | {lost} |",
                link.unwrap_or("no proxy")
            );
        }
        Ok(())
    }

    /// The time that each datagram of 200 bytes took.
    fn play(&self, clients: usize, to: SocketAddr, server: &UdpSocket) -> anyhow::Result<Vec<Duration>> {
        let sockets = (0..clients).map(|_| UdpSocket::bind("127.0.0.1:0")).collect::<Result<Vec<_>, _>>()?;
        let (count, start, mut bytes) = (self.rate * self.seconds, Instant::now(), [0; 200]);
        let (mut sent, mut delays) = (0, Vec::with_capacity(count as usize));
        while start.elapsed() < Duration::from_secs(u64::from(self.seconds) + 1) {
            if sent < count && start.elapsed() >= Duration::from_secs(sent.into()) / self.rate {
                bytes[..8].copy_from_slice(&(start.elapsed().as_nanos() as u64).to_le_bytes());
                sockets[sent as usize % clients].send_to(&bytes, to)?;
                sent += 1;
            }
            while server.recv(&mut bytes).is_ok() {
                let sent_at = u64::from_le_bytes(*bytes.first_chunk().expect("it is longer"));
                delays.push(start.elapsed() - Duration::from_nanos(sent_at));
            }
        }
        Ok(delays)
    }
}
