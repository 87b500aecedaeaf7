//! The least CPU that any server could spend on its sockets.

use std::net::{SocketAddr, UdpSocket};
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use anyhow::ensure;
use cpu_time::ThreadTime;
use polling::{Event, Events, PollMode, Poller};
use socket2::{SockAddr, SockRef};

const BATCH: usize = 32;
pub const TICK_RATE: u32 = 30;

/// Once a tick, reads all that has come and sends each client a datagram. Each client answers each one.
/// So many clients share `each` socket. Gives the CPU for a client and a tick.
pub fn micros(count: usize, each: usize, seconds: u32, [len, answer_len]: [usize; 2]) -> anyhow::Result<f64> {
    let server = UdpSocket::bind("127.0.0.1:0")?;
    server.set_nonblocking(true)?;
    SockRef::from(&server).set_recv_buffer_size(4 << 20)?;
    let clients = (0..count / each).map(|_| UdpSocket::bind("127.0.0.1:0")).collect::<Result<Vec<_>, _>>()?;
    let addresses = clients
        .iter()
        .flat_map(|client| std::iter::repeat_n(client, each))
        .map(|client| client.local_addr().map(SockAddr::from))
        .collect::<Result<Vec<_>, _>>()?;
    let (ticks, target) = (seconds * TICK_RATE, server.local_addr()?);
    let answering = thread::spawn(move || answer(&clients, target, answer_len));

    let (start, cpu, mut buffer, mut received) = (Instant::now(), ThreadTime::now(), [0; 1500], 0);
    for tick in 1..=ticks {
        addresses
            .chunks(BATCH)
            .for_each(|batch| assert_eq!(call(&server, &mut buffer[..len], Some(batch)), batch.len()));
        thread::sleep((Duration::from_secs(tick.into()) / TICK_RATE).saturating_sub(start.elapsed()));
        while let more @ 1.. = call(&server, &mut buffer, None) {
            received += more;
        }
    }
    let (cpu, sent) = (cpu.elapsed(), ticks as usize * count);
    answering.join().expect("the clients do not panic")?;
    ensure!(received * 100 >= sent * 99, "only {received} of {sent} answers came; raise net.core.rmem_max");
    Ok(cpu.as_secs_f64() * 1e6 / sent as f64)
}

/// Answers each datagram, until none has come for a second. Like the command's clients, it looks a
/// few times a millisecond and is not woken for each.
fn answer(clients: &[UdpSocket], server: SocketAddr, len: usize) -> anyhow::Result<()> {
    let (poller, mut events, mut last) = (Poller::new()?, Events::new(), Instant::now());
    let recipients = vec![SockAddr::from(server); BATCH];
    for (number, client) in clients.iter().enumerate() {
        client.set_nonblocking(true)?;
        // SAFETY: the sockets outlive the poller.
        unsafe { poller.add_with_mode(client, Event::readable(number), PollMode::Level)? };
    }
    while last.elapsed() < Duration::from_secs(1) {
        thread::sleep(Duration::from_micros(250));
        events.clear();
        poller.wait(&mut events, Some(Duration::ZERO))?;
        for event in events.iter() {
            let (client, mut buffer) = (&clients[event.key], [0; 1500]);
            let count = call(client, &mut buffer, None);
            call(client, &mut buffer[..len], Some(&recipients[..count]));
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
