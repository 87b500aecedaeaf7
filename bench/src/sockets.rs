//! The server's CPU for each client and tick: the real command, and the least that any server could spend.

use std::net::{SocketAddr, UdpSocket};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use anyhow::{Context, ensure};
use cpu_time::ThreadTime;
use polling::{Event, Events, PollMode, Poller};
use socket2::{SockAddr, SockRef};

const BATCH: usize = 32;
const TICK_RATE: u32 = 30;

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
            bare.push(self.bare_loop(snapshot_len as usize + 24)?);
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

    /// Once a tick, reads all that has come and sends each client a datagram. Each client answers each one.
    fn bare_loop(&self, len: usize) -> anyhow::Result<f64> {
        let server = UdpSocket::bind("127.0.0.1:0")?;
        server.set_nonblocking(true)?;
        SockRef::from(&server).set_recv_buffer_size(4 << 20)?;
        let clients =
            (0..self.clients).map(|_| UdpSocket::bind("127.0.0.1:0")).collect::<Result<Vec<_>, _>>()?;
        let addresses = clients
            .iter()
            .map(|client| client.local_addr().map(SockAddr::from))
            .collect::<Result<Vec<_>, _>>()?;
        let (ticks, target) = (self.seconds * TICK_RATE, server.local_addr()?);
        let answering = thread::spawn(move || answer(&clients, target));

        let (start, cpu, mut buffer, mut received) = (Instant::now(), ThreadTime::now(), [0; 1500], 0);
        for tick in 1..=ticks {
            addresses
                .chunks(BATCH)
                .for_each(|batch| assert_eq!(call(&server, &mut buffer[..len], Some(batch)), batch.len()));
            thread::sleep((Duration::from_secs(tick.into()) / TICK_RATE).saturating_sub(start.elapsed()));
            while let count @ 1.. = call(&server, &mut buffer, None) {
                received += count;
            }
        }
        let (cpu, sent) = (cpu.elapsed(), ticks as usize * self.clients);
        answering.join().expect("the clients do not panic")?;
        ensure!(
            received * 100 >= sent * 99,
            "only {received} of {sent} answers came; raise net.core.rmem_max"
        );
        Ok(cpu.as_secs_f64() * 1e6 / sent as f64)
    }
}

/// Answers each datagram, until none has come for a second. Like the command's clients, it looks a
/// few times a millisecond and is not woken for each.
fn answer(clients: &[UdpSocket], server: SocketAddr) -> anyhow::Result<()> {
    let (poller, mut events, mut last) = (Poller::new()?, Events::new(), Instant::now());
    for (number, client) in clients.iter().enumerate() {
        // SAFETY: the sockets outlive the poller.
        unsafe { poller.add_with_mode(client, Event::readable(number), PollMode::Level)? };
    }
    while last.elapsed() < Duration::from_secs(1) {
        thread::sleep(Duration::from_micros(250));
        events.clear();
        poller.wait(&mut events, Some(Duration::ZERO))?;
        for event in events.iter() {
            clients[event.key].recv(&mut [0; 1500])?;
            clients[event.key].send_to(&[0; 24], server)?;
            last = Instant::now();
        }
    }
    Ok(())
}

/// One `sendmmsg` to `recipients`, or one `recvmmsg`. Returns the number of datagrams.
fn call(socket: &UdpSocket, buffer: &mut [u8], recipients: Option<&[SockAddr]>) -> usize {
    let mut bytes = libc::iovec { iov_base: buffer.as_mut_ptr().cast(), iov_len: buffer.len() };
    // SAFETY: zero is valid for these C structs, and every pointer is to a live value of the stated length.
    let count = unsafe {
        let (mut headers, mut sender): ([libc::mmsghdr; BATCH], libc::sockaddr_in) = mem::zeroed();
        for (place, libc::mmsghdr { msg_hdr: header, .. }) in headers.iter_mut().enumerate() {
            let recipient = recipients.and_then(|recipients| recipients.get(place));
            header.msg_name =
                recipient.map_or((&raw mut sender).cast(), |address| address.as_ptr().cast_mut().cast());
            (header.msg_namelen, header.msg_iov, header.msg_iovlen) =
                (size_of_val(&sender) as _, &raw mut bytes, 1);
        }
        match recipients {
            Some(recipients) => {
                libc::sendmmsg(socket.as_raw_fd(), headers.as_mut_ptr(), recipients.len() as _, 0)
            }
            None => libc::recvmmsg(socket.as_raw_fd(), headers.as_mut_ptr(), BATCH as _, 0, ptr::null_mut()),
        }
    };
    count.max(0) as usize
}
