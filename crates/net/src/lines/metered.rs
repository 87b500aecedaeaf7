//! The bytes beneath a WebSocket: TCP, or TLS on that.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use super::way::Setup;
use crate::Carrier;
use crate::carrier::Address;

/// A stream that reads only so much in one turn.
pub(super) struct Rationed {
    pub(super) stream: Arc<TcpStream>,
    pub(super) allowance: usize,
}

impl Read for Rationed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.allowance == 0 {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let len = (&*self.stream).read(buffer)?;
        // After a short read there is no more, and the system need not be asked.
        self.allowance = if len < buffer.len() { 0 } else { self.allowance.saturating_sub(len) };
        Ok(len)
    }
}

/// It counts what could not be written.
pub(super) struct Metered {
    pub(super) tcp: Rationed,
    #[cfg(feature = "tls")]
    tls: Option<Box<rustls::Connection>>,
    /// Roughly what the library above holds.
    pub(super) backlog: usize,
    is_blocked: bool,
}

impl Metered {
    #[cfg_attr(not(feature = "tls"), allow(unused_variables, reason = "they are for TLS"))]
    pub(super) fn new(
        stream: Arc<TcpStream>,
        carrier: Carrier,
        dialled: Option<Address<'_>>,
        setup: &Setup,
    ) -> io::Result<Self> {
        Ok(Self {
            tcp: Rationed { stream, allowance: 0 },
            #[cfg(feature = "tls")]
            tls: carrier.has_tls().then(|| setup.options.tls.start(dialled).map(Box::new)).transpose()?,
            backlog: 0,
            is_blocked: false,
        })
    }

    pub(super) fn is_blocked(&self) -> bool {
        #[cfg(feature = "tls")]
        if let Some(tls) = &self.tls {
            // What waits for the handshake does not wait for room.
            return tls.wants_write() || self.is_blocked && !tls.is_handshaking();
        }
        self.is_blocked
    }
}

impl Read for Metered {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(feature = "tls")]
        while let Some(tls) = &mut self.tls {
            match tls.reader().read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => _ = tls.read_tls(&mut self.tcp)?,
                read => return read,
            }
            if let Err(error) = tls.process_new_packets() {
                // The alert tells the other side why.
                _ = self.flush();
                return Err(io::Error::other(crate::tls::ending(&error)));
            }
        }
        self.tcp.read(buffer)
    }
}

impl Write for Metered {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.pass_on(bytes);
        self.backlog = bytes.len() - written.as_ref().unwrap_or(&0);
        self.is_blocked = self.backlog > 0;
        written
    }

    fn flush(&mut self) -> io::Result<()> {
        #[cfg(feature = "tls")]
        while let Some(tls) = self.tls.as_mut().filter(|tls| tls.wants_write()) {
            tls.write_tls(&mut &*self.tcp.stream)?;
        }
        Ok(())
    }
}

impl Metered {
    fn pass_on(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.flush()?;
        #[cfg(feature = "tls")]
        if let Some(tls) = &mut self.tls {
            return Some(tls.writer().write(bytes)?)
                .filter(|len| *len > 0)
                .ok_or(io::ErrorKind::WouldBlock.into());
        }
        (&*self.tcp.stream).write(bytes)
    }
}
