//! Cargo in a stream of bytes, each piece behind its length, high byte first: two bytes for a packet, four for a message.

use bytes::{BufMut, BytesMut};

use super::Ending;
use super::way::{Cargo, STRANGERS_BACKLOG, Setup};

pub(super) struct Frames {
    head_len: usize,
    max_len: usize,
    /// The start of a frame.
    partial: Vec<u8>,
    /// What is not sent yet.
    pub(super) backlog: BytesMut,
}

impl Frames {
    pub(super) fn new(setup: &Setup) -> Self {
        let head_len = if setup.cargo == Cargo::Packets { 2 } else { 4 };
        Self { head_len, max_len: setup.max_len, partial: Vec::new(), backlog: BytesMut::new() }
    }

    /// Takes the stream's next bytes, and gives `take` each piece that is whole.
    pub(super) fn read(&mut self, bytes: &mut [u8], take: impl FnMut(&mut [u8])) -> Result<(), Ending> {
        let mut partial = std::mem::take(&mut self.partial);
        if partial.is_empty() {
            let used = self.split(bytes, take)?;
            partial.extend_from_slice(&bytes[used..]);
        } else {
            partial.extend_from_slice(bytes);
            let used = self.split(&mut partial, take)?;
            partial.drain(..used);
        }
        if !partial.is_empty() {
            self.partial = partial;
        }
        Ok(())
    }

    /// Returns the length of the frames that are whole.
    fn split(&self, bytes: &mut [u8], mut take: impl FnMut(&mut [u8])) -> Result<usize, Ending> {
        let mut used = 0;
        while let Some((head, rest)) = bytes[used..].split_at_mut_checked(self.head_len) {
            let len = head.iter().fold(0, |len, byte| len << 8 | usize::from(*byte));
            // An HTTP method, a TLS record, or a message where a packet belongs.
            if head[..2].iter().all(u8::is_ascii_uppercase) || head[..2] == [0x16, 3] || *head == [0, 0] {
                return Err(Ending::WrongProtocol);
            } else if len > self.max_len {
                return Err(Ending::Oversized);
            }
            let Some(cargo) = rest.get_mut(..len) else { break };
            take(cargo);
            used += self.head_len + len;
        }
        Ok(used)
    }

    pub(super) fn queue(&mut self, cargo: &[u8], most: usize) -> bool {
        let fits = self.backlog.len() <= most;
        if fits {
            self.backlog.put_uint(cargo.len() as u64, self.head_len);
            self.backlog.extend_from_slice(cargo);
        }
        fits
    }

    /// Drops what has been sent, and gives back the memory that a burst took.
    pub(super) fn sent(&mut self, len: usize) {
        bytes::Buf::advance(&mut self.backlog, len);
        if self.backlog.is_empty() && self.backlog.try_reclaim(4 * STRANGERS_BACKLOG) {
            self.backlog = BytesMut::new();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_survive_any_split() {
        for (cargo, least) in [(Cargo::Packets, 1), (Cargo::Messages, 0)] {
            let mut frames = Frames::new(&Setup { cargo, ..Setup::for_packets(Default::default(), 1, 0) });
            let sent =
                [least, 2, 255, 256, 1472, least].map(|len: u16| Vec::from_iter((0..len).map(|it| it as u8)));
            assert!(sent.iter().all(|piece| frames.queue(piece, 9999)));
            let mut bytes = frames.backlog.split();
            for step in 1..=bytes.len() {
                let mut got = Vec::new();
                bytes
                    .chunks_mut(step)
                    .for_each(|bytes| frames.read(bytes, |it| got.push(it.to_vec())).unwrap());
                assert!(got == sent && frames.partial.is_empty());
            }
        }
    }
}
