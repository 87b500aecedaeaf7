//! How much later than asked the proxy delivers. One thread sends and receives, and never sleeps.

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

fn micros(mut delays: Vec<Duration>, less: Duration) -> [f64; 3] {
    delays.sort_unstable();
    [500, 990, 999]
        .map(|share| (delays[delays.len() * share / 1000].as_secs_f64() - less.as_secs_f64()) * 1e6)
}

impl Proxy {
    pub fn run(self) -> anyhow::Result<()> {
        println!(
            "| clients | asked | us beyond that: p50 | p99 | p99.9 | the sender's own lateness, p99 | lost |"
        );
        println!("|--:|---|--:|--:|--:|--:|--:|");
        for (clients, delay_ms) in [(1, 0), (1, 40), (500, 40)] {
            let server = UdpSocket::bind("127.0.0.1:0")?;
            server.set_nonblocking(true)?;
            SockRef::from(&server).set_recv_buffer_size(4 << 20)?;
            let link = format!("delay={delay_ms}ms");
            let proxy = net::Proxy::udp("127.0.0.1:0", server.local_addr()?, link.parse()?, 1)?;
            let [delays, lateness] = self.play(clients, proxy.local_addr(), &server)?;
            ensure!(!delays.is_empty(), "nothing arrived");
            let lost = lateness.len() - delays.len();
            let ([p50, p99, p999], [_, own, _]) =
                (micros(delays, Duration::from_millis(delay_ms)), micros(lateness, Duration::ZERO));
            println!("| {clients} | `{link}` | {p50:.0} | {p99:.0} | {p999:.0} | {own:.0} | {lost} |");
        }
        Ok(())
    }

    /// The time that each datagram of 200 bytes took, and how late it was sent, which shows how often the machine stalls.
    fn play(&self, clients: usize, to: SocketAddr, server: &UdpSocket) -> anyhow::Result<[Vec<Duration>; 2]> {
        let sockets = (0..clients).map(|_| UdpSocket::bind("127.0.0.1:0")).collect::<Result<Vec<_>, _>>()?;
        let count = (self.rate * self.seconds) as usize;
        // Filled once, so that the system has given their pages before the clock starts.
        let [mut delays, mut lateness] = [(); 2].map(|()| vec![Duration::MAX; count]);
        [&mut delays, &mut lateness].into_iter().for_each(Vec::clear);
        let (start, mut bytes) = (Instant::now(), [0; 200]);
        while start.elapsed() < Duration::from_secs(u64::from(self.seconds) + 1) {
            let (now, due) = (start.elapsed(), Duration::from_secs(lateness.len() as u64) / self.rate);
            if lateness.len() < count && now >= due {
                bytes[..8].copy_from_slice(&(now.as_nanos() as u64).to_le_bytes());
                sockets[lateness.len() % clients].send_to(&bytes, to)?;
                lateness.push(now - due);
            }
            while server.recv(&mut bytes).is_ok() {
                let sent_at = u64::from_le_bytes(*bytes.first_chunk().expect("it is longer"));
                delays.push(start.elapsed() - Duration::from_nanos(sent_at));
            }
        }
        Ok([delays, lateness])
    }
}
