//! Frames over plain TCP.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;

use super::Ending;
use super::frames::Frames;
use super::stream::Framing;
use super::way::{Take, is_passing};

pub(super) struct Framed(pub(super) Arc<TcpStream>, pub(super) Frames);

impl Framing for Framed {
    fn receive(&mut self, buffer: &mut [u8], take: Take<'_>) -> Result<(), Ending> {
        match (&*self.0).read(buffer) {
            Ok(0) => Err(Ending::Ended),
            Err(error) if is_passing(&error) => Ok(()),
            len => self.1.read(&mut buffer[..len?], |cargo| take(None, cargo)),
        }
    }

    fn queue(&mut self, cargo: &[u8], most: usize) -> bool {
        self.1.queue(cargo, most)
    }

    fn flush(&mut self, is_closing: bool) -> Result<bool, Ending> {
        let Self(stream, frames) = self;
        if !frames.backlog.is_empty() {
            match (&**stream).write(&frames.backlog) {
                Err(error) if is_passing(&error) => {}
                written => frames.sent(written?),
            }
        }
        // Closing outright would reset the connection if more came, and the other side might lose the last messages.
        if is_closing && frames.backlog.is_empty() {
            _ = stream.shutdown(Shutdown::Write);
        }
        Ok(frames.backlog.is_empty())
    }
}
