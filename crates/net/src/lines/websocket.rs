//! Packets over WebSocket, one in each binary message.

use std::io::{self, Read, Write};
use std::net::{IpAddr, TcpStream};
use std::sync::{Arc, OnceLock};

use tickwire_wire::Transmit;
use tungstenite::error::ProtocolError;
use tungstenite::handshake::server::{Callback, ErrorResponse, Request, Response};
use tungstenite::handshake::{HandshakeError, HandshakeRole, MidHandshake};
use tungstenite::http::{StatusCode, Uri};
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{ClientHandshake, Error, Message, ServerHandshake, WebSocket};

use super::LineOptions;
use super::line::{BACKLOGS, Fault, Framing};

/// The longest header of a frame of our size.
const HEADER_LEN: usize = 8;

/// A stream that reads only so much in one turn, and counts what it writes.
struct Metered {
    stream: Arc<TcpStream>,
    allowance: usize,
    /// Roughly what the library holds that is not written.
    backlog: usize,
    is_blocked: bool,
}

impl Read for Metered {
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

impl Write for Metered {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = (&*self.stream).write(bytes);
        self.backlog = bytes.len() - written.as_ref().unwrap_or(&0);
        self.is_blocked = self.backlog > 0;
        written
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Judges a client's request.
struct Door {
    options: Arc<LineOptions>,
    peer: Option<IpAddr>,
    client: Arc<OnceLock<IpAddr>>,
}

impl Door {
    /// Only browsers send an origin, and only they need to be kept from acting for a page that their user did not choose.
    fn allows(&self, origin: &str) -> bool {
        let is_listed =
            |allowed: &String| allowed == "*" || allowed.trim_end_matches('/').eq_ignore_ascii_case(origin);
        match &self.options.origins[..] {
            [] => origin
                .parse::<Uri>()
                .is_ok_and(|uri| matches!(uri.host(), Some("localhost" | "127.0.0.1" | "[::1]"))),
            origins => origins.iter().any(is_listed),
        }
    }

    /// Each proxy appends the address that it heard from, so only what a trusted one has appended counts.
    fn forwarded_for(&self, request: &Request) -> Option<IpAddr> {
        let is_trusted = |ip: &IpAddr| self.options.trusted_proxies.contains(&ip.to_canonical());
        self.peer.filter(is_trusted)?;
        let lists =
            request.headers().get_all("x-forwarded-for").into_iter().map(|list| list.to_str().unwrap_or(""));
        let mut hops = lists.flat_map(|list| list.split(',')).rev().map_while(|hop| hop.trim().parse().ok());
        hops.find(|hop| !is_trusted(hop))
    }
}

impl Callback for Door {
    fn on_request(self, request: &Request, response: Response) -> Result<Response, ErrorResponse> {
        let mut origins = request.headers().get_all("origin").into_iter();
        if !origins.all(|origin| origin.to_str().is_ok_and(|origin| self.allows(origin))) {
            let mut refusal = ErrorResponse::new(Some(
                "this page's origin is not among those that the server allows\n".into(),
            ));
            *refusal.status_mut() = StatusCode::FORBIDDEN;
            return Err(refusal);
        }
        self.forwarded_for(request).inspect(|client| _ = self.client.set(*client));
        Ok(response)
    }
}

enum Stage {
    /// Not connected yet, to this URL.
    Dialling(Metered, String),
    Requesting(MidHandshake<ClientHandshake<Metered>>),
    Answering(MidHandshake<ServerHandshake<Metered, Door>>),
    Open(WebSocket<Metered>),
    Closed,
}

pub(super) struct Socket {
    stage: Stage,
    client: Arc<OnceLock<IpAddr>>,
    /// The newest packet from before it was open. Those are Hellos or Challenges, of which one is enough.
    early: Option<Vec<u8>>,
}

fn config() -> Option<WebSocketConfig> {
    let most = Some(Transmit::MAX_LEN);
    let config =
        WebSocketConfig::default().max_message_size(most).max_frame_size(most).read_buffer_size(4096);
    // The limit also bounds the answers to pings that are never read.
    Some(config.write_buffer_size(BACKLOGS[0]).max_write_buffer_size(2 * BACKLOGS[1]))
}

fn fault(error: Error) -> Fault {
    match error {
        Error::ConnectionClosed
        | Error::AlreadyClosed
        | Error::Protocol(ProtocolError::ResetWithoutClosingHandshake | ProtocolError::HandshakeIncomplete) => {
            Fault::Ended
        }
        Error::Io(_) => Fault::Failed,
        Error::Capacity(_) | Error::AttackAttempt => Fault::Oversized,
        Error::Http(response) if response.status() == StatusCode::FORBIDDEN => Fault::Forbidden,
        _ => Fault::WrongProtocol,
    }
}

/// `None` if it would block.
fn unless_blocked<T>(result: Result<T, Error>) -> Result<Option<T>, Fault> {
    match result {
        Err(Error::Io(error))
            if matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted) =>
        {
            Ok(None)
        }
        result => result.map(Some).map_err(fault),
    }
}

fn next_stage<R: HandshakeRole>(
    result: Result<WebSocket<Metered>, HandshakeError<R>>,
    waiting: impl FnOnce(MidHandshake<R>) -> Stage,
) -> Result<Stage, Fault> {
    match result {
        Ok(socket) => Ok(Stage::Open(socket)),
        Err(HandshakeError::Interrupted(handshake)) => Ok(waiting(handshake)),
        Err(HandshakeError::Failure(error)) => Err(fault(error)),
    }
}

impl Socket {
    pub(super) fn new(stream: Arc<TcpStream>, place: Option<&str>, options: &Arc<LineOptions>) -> Self {
        let (peer, client) = (stream.peer_addr().ok().map(|peer| peer.ip()), Arc::new(OnceLock::new()));
        let stream = Metered { stream, allowance: 0, backlog: 0, is_blocked: false };
        let door = Door { options: options.clone(), peer, client: client.clone() };
        let stage = match place {
            Some(place) => Stage::Dialling(stream, format!("ws://{place}")),
            None => Stage::Answering(ServerHandshake::start(stream, door, config())),
        };
        Self { stage, client, early: None }
    }

    fn stream(&mut self) -> Option<&mut Metered> {
        match &mut self.stage {
            Stage::Dialling(stream, _) => Some(stream),
            Stage::Requesting(handshake) => Some(handshake.get_mut().get_mut()),
            Stage::Answering(handshake) => Some(handshake.get_mut().get_mut()),
            Stage::Open(socket) => Some(socket.get_mut()),
            Stage::Closed => None,
        }
    }

    fn shake_hands(&mut self) -> Result<(), Fault> {
        self.stage = match std::mem::replace(&mut self.stage, Stage::Closed) {
            Stage::Dialling(stream, url) => {
                let result = tungstenite::client::client_with_config(url, stream, config());
                next_stage(result.map(|(socket, _)| socket), Stage::Requesting)?
            }
            Stage::Requesting(handshake) => {
                next_stage(handshake.handshake().map(|(socket, _)| socket), Stage::Requesting)?
            }
            Stage::Answering(handshake) => next_stage(handshake.handshake(), Stage::Answering)?,
            stage => stage,
        };
        self.early.take().inspect(|packet| _ = self.queue(packet, BACKLOGS[0]));
        Ok(())
    }
}

impl Framing for Socket {
    fn receive(
        &mut self,
        buffer: &mut [u8],
        take: &mut dyn FnMut(Option<IpAddr>, &mut [u8]),
    ) -> Result<(), Fault> {
        self.stream().into_iter().for_each(|stream| stream.allowance = buffer.len());
        if !matches!(self.stage, Stage::Open(_)) {
            self.shake_hands()?;
        }
        let Stage::Open(socket) = &mut self.stage else { return Ok(()) };
        while let Some(message) = unless_blocked(socket.read())? {
            match message {
                Message::Binary(packet) => {
                    buffer[..packet.len()].copy_from_slice(&packet);
                    take(self.client.get().copied(), &mut buffer[..packet.len()]);
                }
                Message::Text(_) => return Err(Fault::WrongProtocol),
                _ => {}
            }
        }
        Ok(())
    }

    fn queue(&mut self, packet: &[u8], most: usize) -> bool {
        let Stage::Open(socket) = &mut self.stage else {
            self.early = Some(packet.into());
            return true;
        };
        if socket.get_ref().backlog > most {
            return false;
        }
        socket.get_mut().backlog += HEADER_LEN + packet.len();
        // An error other than a full buffer shows again at the flush.
        unless_blocked(socket.write(Message::binary(packet.to_vec()))).is_ok()
    }

    fn flush(&mut self) -> Result<bool, Fault> {
        if let Stage::Open(socket) = &mut self.stage {
            unless_blocked(socket.flush())?;
        }
        Ok(self.stream().is_none_or(|stream| !stream.is_blocked))
    }
}
