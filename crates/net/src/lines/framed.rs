//! Packets over plain TCP, each behind its length in two bytes, high one first.

use std::io::{self, Read, Write};
use std::net::{IpAddr, TcpStream};
use std::sync::Arc;

use tickwire_wire::Transmit;

use super::line::{BACKLOGS, Fault, Framing};

pub(super) struct Framed {
    stream: Arc<TcpStream>,
    /// The start of a frame.
    partial: Vec<u8>,
    backlog: Vec<u8>,
}

impl Framed {
    pub(super) const fn new(stream: Arc<TcpStream>) -> Self {
        Self { stream, partial: Vec::new(), backlog: Vec::new() }
    }
}

/// Gives `take` each whole packet, and returns what is left.
fn split<'a>(mut bytes: &'a mut [u8], mut take: impl FnMut(&mut [u8])) -> Result<&'a [u8], Fault> {
    while let Some(&head) = bytes.first_chunk() {
        let len = usize::from(u16::from_be_bytes(head));
        // An HTTP method, a TLS record, or a longer length.
        if head.iter().all(u8::is_ascii_uppercase) || head == [0x16, 3] || len == 0 {
            return Err(Fault::WrongProtocol);
        } else if len > Transmit::MAX_LEN {
            return Err(Fault::Oversized);
        } else if bytes.len() < 2 + len {
            break;
        }
        let (frame, rest) = bytes.split_at_mut(2 + len);
        take(&mut frame[2..]);
        bytes = rest;
    }
    Ok(bytes)
}

fn is_passing(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)
}

impl Framing for Framed {
    fn receive(
        &mut self,
        buffer: &mut [u8],
        take: &mut dyn FnMut(Option<IpAddr>, &mut [u8]),
    ) -> Result<(), Fault> {
        let kept = self.partial.len();
        let len = match (&*self.stream).read(&mut buffer[kept..]) {
            Ok(0) => return Err(Fault::Ended),
            Err(error) if is_passing(&error) => return Ok(()),
            read => read?,
        };
        buffer[..kept].copy_from_slice(&self.partial);
        split(&mut buffer[..kept + len], |packet| take(None, packet))?.clone_into(&mut self.partial);
        Ok(())
    }

    fn queue(&mut self, packet: &[u8], most: usize) -> bool {
        let fits = self.backlog.len() <= most;
        if fits {
            self.backlog.extend((packet.len() as u16).to_be_bytes());
            self.backlog.extend_from_slice(packet);
        }
        fits
    }

    fn flush(&mut self) -> Result<bool, Fault> {
        if !self.backlog.is_empty() {
            match (&*self.stream).write(&self.backlog) {
                Err(error) if is_passing(&error) => {}
                written => _ = self.backlog.drain(..written?),
            }
        }
        // Gives back the memory that a burst took.
        if self.backlog.is_empty() {
            self.backlog.shrink_to(2 * BACKLOGS[0]);
        }
        Ok(self.backlog.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_survive_any_split() {
        let packets =
            [1, 2, 255, 256, 1472, 1].map(|len: u16| Vec::from_iter((0..len).map(|byte| byte as u8)));
        let bytes = packets
            .clone()
            .map(|packet| [&(packet.len() as u16).to_be_bytes(), &packet[..]].concat())
            .concat();
        for piece_len in 1..=bytes.len() {
            let (mut partial, mut got) = (Vec::new(), Vec::new());
            for piece in bytes.chunks(piece_len) {
                partial.extend_from_slice(piece);
                partial = split(&mut partial, |packet| got.push(packet.to_vec())).unwrap().to_vec();
            }
            assert!(got == packets && partial.is_empty());
        }
    }
}
