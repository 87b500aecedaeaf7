//! One system call a datagram. The system chooses the source address, and gives no arrival time.

use std::io;
use std::net::UdpSocket;

use super::Datagram;
use crate::address::Route;

/// Fills the front of `batch`, and returns how far. An error means that nothing was read.
pub(crate) fn receive(socket: &UdpSocket, batch: &mut [Datagram]) -> io::Result<usize> {
    let (mut count, mut errors) = (0, 0);
    while let Some(datagram) = batch.get_mut(count) {
        match socket.recv_from(&mut datagram.buffer) {
            Ok((len, remote)) => {
                (datagram.route, datagram.len) = (Route::to(remote), len);
                count += 1;
            }
            // Windows reports here that an earlier send bounced, or that a datagram was too long.
            Err(error) if error.kind() != io::ErrorKind::WouldBlock && errors < batch.len() => errors += 1,
            Err(error) if count == 0 => return Err(error),
            Err(_) => break,
        }
    }
    Ok(count)
}

/// Sends from the front of `batch`, and returns how many. An error concerns the first alone.
pub(crate) fn send(socket: &UdpSocket, batch: &[Datagram]) -> io::Result<usize> {
    socket.send_to(&batch[0].buffer[..batch[0].len], batch[0].route.remote).map(|_| 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_calls_move_a_batch() {
        let [a, b] =
            [(); 2].map(|()| super::super::bind(([127, 0, 0, 1], 0).into(), 1 << 16, false).unwrap());
        let mut batch = Datagram::batch();
        assert_eq!(receive(&b, &mut batch).unwrap_err().kind(), io::ErrorKind::WouldBlock);
        for len in [3, 5] {
            (batch[0].route, batch[0].len) = (Route::to(b.local_addr().unwrap()), len);
            assert_eq!(send(&a, &batch[..1]).unwrap(), 1);
        }
        b.set_nonblocking(false).unwrap();
        assert_eq!(receive(&b, &mut batch[..2]).unwrap(), 2);
        assert_eq!((batch[0].len, batch[1].len, batch[1].route.remote), (3, 5, a.local_addr().unwrap()));
    }
}
