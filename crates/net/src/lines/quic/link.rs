//! One QUIC connection, and the cargo on it.

use std::net::UdpSocket;
use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use quinn_proto::{
    Connection, ConnectionError, Dir, Event, ReadError, Side, StreamEvent, StreamId, WriteError,
};
use tickwire_wire::Time;

use crate::Carrier;
use crate::carrier::Address;
use crate::lines::Ending;
use crate::lines::frames::Frames;
use crate::lines::way::{Cargo, Setup, Take, Turn, Way};

/// HTTP/3's code for a close with no error. The other protocols use it too.
const NO_ERROR: u32 = 0x100;

enum Mode {
    Datagrams,
    #[cfg(feature = "webtransport")]
    Web(super::http3::Session),
    /// The stream is there once the client has opened it.
    Stream(Frames, Option<StreamId>),
}

pub(super) struct Link {
    pub(super) connection: Connection,
    socket: Arc<UdpSocket>,
    setup: Arc<Setup>,
    mode: Mode,
    /// The newest packet from before any could be sent. Those are Hellos or Challenges, of which one is enough.
    early: Option<Vec<u8>>,
    datagram: Vec<u8>,
    /// The acks that had come and the frames that had gone at the last ack, and since when a later frame has waited for one.
    acked: ([u64; 2], Option<Time>),
}

pub(super) fn ending(error: &ConnectionError) -> Ending {
    let code = match error {
        ConnectionError::ApplicationClosed(_) | ConnectionError::LocallyClosed => return Ending::Ended,
        ConnectionError::VersionMismatch => return Ending::WrongProtocol,
        ConnectionError::TransportError(error) => error.code,
        ConnectionError::ConnectionClosed(close) => close.error_code,
        _ => return Ending::Failed,
    };
    match u64::from(code) {
        0 => Ending::Ended,
        alert @ 0x100..0x200 => crate::tls::alert_ending((alert as u8).into()),
        _ => Ending::Failed,
    }
}

/// Gives `take` what has come on a stream. The end of the stream is an error.
pub(super) fn read(
    connection: &mut Connection,
    id: StreamId,
    mut take: impl FnMut(Bytes) -> Result<(), Ending>,
) -> Result<(), Ending> {
    let mut stream = connection.recv_stream(id);
    let mut chunks = stream.read(true).map_err(|_| Ending::Ended)?;
    loop {
        match chunks.next(usize::MAX) {
            Ok(Some(chunk)) => take(chunk.bytes)?,
            Err(ReadError::Blocked) => return Ok(()),
            Ok(None) | Err(ReadError::Reset(_)) => return Err(Ending::Ended),
        }
    }
}

impl Link {
    #[cfg_attr(
        not(feature = "webtransport"),
        allow(unused_variables, reason = "only a request names its place")
    )]
    pub(super) fn new(
        connection: Connection,
        socket: &Arc<UdpSocket>,
        carrier: Carrier,
        dialled: Option<Address<'_>>,
        setup: &Arc<Setup>,
    ) -> Self {
        let mode = match (carrier, setup.cargo) {
            #[cfg(feature = "webtransport")]
            (Carrier::WebTransport, _) => Mode::Web(super::http3::Session::new(dialled)),
            (_, Cargo::Packets) => Mode::Datagrams,
            (_, Cargo::Messages) => Mode::Stream(Frames::new(setup), None),
        };
        Self {
            connection,
            socket: socket.clone(),
            setup: setup.clone(),
            mode,
            early: None,
            datagram: Vec::new(),
            acked: ([0; 2], None),
        }
    }

    fn instant(&self, now: Time) -> Instant {
        self.setup.origin + (now - Time::ZERO)
    }

    /// What goes before each packet, once packets can travel.
    const fn prefix(&self) -> Option<&'static [u8]> {
        match &self.mode {
            Mode::Datagrams => Some(&[]),
            #[cfg(feature = "webtransport")]
            Mode::Web(session) => session.prefix(),
            Mode::Stream(..) => None,
        }
    }

    fn handle_events(&mut self, turn: &mut Turn) -> Result<(), Ending> {
        while let Some(event) = self.connection.poll() {
            match (event, &self.mode) {
                (Event::Connected, _) => turn.stats.resumed += u64::from(self.connection.accepted_0rtt()),
                (Event::ConnectionLost { reason }, _) => return Err(ending(&reason)),
                (
                    Event::Stream(StreamEvent::Finished { .. } | StreamEvent::Stopped { .. }),
                    Mode::Stream(..),
                ) => {
                    return Err(Ending::Ended);
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// QUIC has no idle timeout here, and keeps each packet until some ack comes. So it gives up as TCP does.
    fn patience(&mut self, now: Time) -> Result<Time, Ending> {
        let (stats, ([acks, frames], since)) = (self.connection.stats(), &mut self.acked);
        let sent =
            stats.frame_tx.stream + stats.frame_tx.datagram + stats.frame_tx.crypto + stats.frame_tx.ping;
        if stats.frame_rx.acks > *acks {
            (*acks, *frames, *since) = (stats.frame_rx.acks, sent, None);
        }
        let end = if sent > *frames {
            *since.get_or_insert(now) + self.setup.options.user_timeout
        } else {
            Time::NEVER
        };
        if now < end { Ok(end) } else { Err(Ending::Failed) }
    }

    fn transmit(&mut self, turn: &mut Turn, copies: usize) {
        let now = self.instant(turn.now);
        while let Some(transmit) = self.connection.poll_transmit(now, 1, &mut self.datagram) {
            (0..copies).for_each(|_| super::send(&self.socket, &transmit, &self.datagram, turn));
            self.datagram.clear();
        }
    }

    pub(super) fn close(mut self, turn: &mut Turn) {
        // A refusal may be waiting.
        self.transmit(turn, 1);
        // Nothing stays to say it again, and a peer that misses it waits and then fails. A stranger is told once.
        let copies = if self.connection.is_handshaking() { 1 } else { 4 };
        self.connection.close(self.instant(turn.now), NO_ERROR.into(), Bytes::new());
        self.transmit(turn, copies);
    }
}

impl Way for Link {
    fn receive(&mut self, turn: &mut Turn, take: Take<'_>) -> Result<(), Ending> {
        // What came with the last word is still delivered.
        let (fate, sender) = (self.handle_events(turn), Some(self.connection.remote_address()));
        match &mut self.mode {
            Mode::Datagrams => {}
            #[cfg(feature = "webtransport")]
            Mode::Web(session) => session.advance(&mut self.connection, &self.setup.options)?,
            Mode::Stream(frames, id) => {
                *id = id.or_else(|| match self.connection.side() {
                    Side::Client => self.connection.streams().open(Dir::Bi),
                    Side::Server => self.connection.streams().accept(Dir::Bi),
                });
                if let Some(id) = *id {
                    read(&mut self.connection, id, |bytes| {
                        frames.read(&mut Vec::from(bytes), |it| take(sender, it))
                    })?;
                }
            }
        }
        while let Some(datagram) = self.connection.datagrams().recv() {
            if let Some(packet) = self.prefix().and_then(|prefix| datagram.strip_prefix(prefix)) {
                turn.buffer[..packet.len()].copy_from_slice(packet);
                take(sender, &mut turn.buffer[..packet.len()]);
            }
        }
        fate
    }

    fn queue(&mut self, cargo: &[u8], most: usize) -> bool {
        if let Mode::Stream(frames, _) = &mut self.mode {
            return frames.queue(cargo, most);
        }
        let Some(prefix) = self.prefix().filter(|_| self.connection.datagrams().max_size().is_some()) else {
            self.early = Some(cargo.into());
            return true;
        };
        self.connection.datagrams().send([prefix, cargo].concat().into(), true).is_ok()
    }

    fn flush(&mut self, turn: &mut Turn, is_closing: bool) -> Result<Time, Ending> {
        let now = self.instant(turn.now);
        if self.connection.poll_timeout().is_some_and(|due| due <= now) {
            self.connection.handle_timeout(now);
            self.handle_events(turn)?;
        }
        self.early.take().inspect(|packet| _ = self.queue(packet, 0));
        if let Mode::Stream(frames, Some(id)) = &mut self.mode {
            let mut stream = self.connection.send_stream(*id);
            if !frames.backlog.is_empty() {
                match stream.write(&frames.backlog) {
                    Err(WriteError::Blocked) => {}
                    written => frames.sent(written.map_err(|_| Ending::Ended)?),
                }
            }
            if is_closing && frames.backlog.is_empty() {
                _ = stream.finish();
            }
        }
        let patience = self.patience(turn.now)?;
        self.transmit(turn, 1);
        // Rounded up, so that it is due by then.
        let time =
            |due: Instant| (Time::ZERO + due.saturating_duration_since(self.setup.origin)).plus_micros(1);
        Ok(self.connection.poll_timeout().map_or(Time::NEVER, time).min(patience))
    }
}
