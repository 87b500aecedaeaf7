//! Cargo over WebSocket, one piece in each message.

use std::io::Write;
use std::net::IpAddr;
use std::sync::{Arc, OnceLock};

use tungstenite::error::ProtocolError;
use tungstenite::handshake::server::{Callback, ErrorResponse, Request, Response};
use tungstenite::handshake::{HandshakeError, HandshakeRole, MidHandshake};
use tungstenite::http::StatusCode;
use tungstenite::protocol::WebSocketConfig;
use tungstenite::{ClientHandshake, Error, Message, ServerHandshake, WebSocket};

use super::Ending;
use super::metered::Metered;
use super::stream::Framing;
use super::way::{Cargo, STRANGERS_BACKLOG, Setup, Take, is_passing};
use crate::carrier::Address;

/// The longest header of a frame.
const HEADER_LEN: usize = 14;

/// Judges a client's request.
struct Gate {
    setup: Arc<Setup>,
    peer: Option<IpAddr>,
    client: Arc<OnceLock<IpAddr>>,
}

impl Callback for Gate {
    fn on_request(self, request: &Request, response: Response) -> Result<Response, ErrorResponse> {
        let mut origins = request.headers().get_all("origin").into_iter();
        if !origins.all(|origin| self.setup.options.allows(origin.as_bytes())) {
            let mut refusal = ErrorResponse::new(Some(
                "this page's origin is not among those that the server allows\n".into(),
            ));
            *refusal.status_mut() = StatusCode::FORBIDDEN;
            return Err(refusal);
        }
        let lists = request.headers().get_all("x-forwarded-for").into_iter().map(|list| list.as_bytes());
        let client = self.peer.and_then(|peer| self.setup.options.forwarded_for(peer, lists));
        client.inspect(|client| _ = self.client.set(*client));
        Ok(response)
    }
}

enum Stage {
    /// Not connected yet, to this URL.
    Dialling(Metered, String),
    Requesting(MidHandshake<ClientHandshake<Metered>>),
    Answering(MidHandshake<ServerHandshake<Metered, Gate>>),
    Open(WebSocket<Metered>),
    Closed,
}

pub(super) struct Socket {
    stage: Stage,
    setup: Arc<Setup>,
    client: Arc<OnceLock<IpAddr>>,
    /// What was queued before it was open, and its cost.
    early: (Vec<Vec<u8>>, usize),
    /// The last message that came was text.
    speaks_text: bool,
}

fn config(setup: &Setup) -> Option<WebSocketConfig> {
    let most = Some(setup.max_len);
    let config =
        WebSocketConfig::default().max_message_size(most).max_frame_size(most).read_buffer_size(4096);
    // The limit also bounds the answers to pings that are never read.
    let limit = 2 * STRANGERS_BACKLOG + setup.backlog + setup.max_len;
    Some(config.write_buffer_size(STRANGERS_BACKLOG).max_write_buffer_size(limit))
}

fn ending(error: Error) -> Ending {
    match error {
        Error::ConnectionClosed
        | Error::AlreadyClosed
        | Error::Protocol(ProtocolError::ResetWithoutClosingHandshake | ProtocolError::HandshakeIncomplete) => {
            Ending::Ended
        }
        Error::Io(error) => error.into(),
        Error::Capacity(_) | Error::AttackAttempt => Ending::Oversized,
        Error::Http(response) if response.status() == StatusCode::FORBIDDEN => Ending::Forbidden,
        _ => Ending::WrongProtocol,
    }
}

/// `None` if it would block.
fn unless_blocked<T>(result: Result<T, Error>) -> Result<Option<T>, Ending> {
    match result {
        Err(Error::Io(error)) if is_passing(&error) => Ok(None),
        result => result.map(Some).map_err(ending),
    }
}

fn next_stage<R: HandshakeRole>(
    result: Result<WebSocket<Metered>, HandshakeError<R>>,
    waiting: impl FnOnce(MidHandshake<R>) -> Stage,
) -> Result<Stage, Ending> {
    match result {
        Ok(socket) => Ok(Stage::Open(socket)),
        Err(HandshakeError::Interrupted(handshake)) => Ok(waiting(handshake)),
        Err(HandshakeError::Failure(error)) => Err(ending(error)),
    }
}

impl Socket {
    pub(super) fn new(stream: Metered, dialled: Option<Address<'_>>, setup: &Arc<Setup>) -> Self {
        let (peer, client) =
            (stream.tcp.stream.peer_addr().ok().map(|peer| peer.ip()), Arc::new(OnceLock::new()));
        let gate = Gate { setup: setup.clone(), peer, client: client.clone() };
        let stage = match dialled {
            Some(Address { place, .. }) => Stage::Dialling(stream, format!("ws://{place}")),
            None => Stage::Answering(ServerHandshake::start(stream, gate, config(setup))),
        };
        Self { stage, setup: setup.clone(), client, early: Default::default(), speaks_text: false }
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

    fn shake_hands(&mut self) -> Result<(), Ending> {
        self.stage = match std::mem::replace(&mut self.stage, Stage::Closed) {
            Stage::Dialling(stream, url) => {
                let result = tungstenite::client::client_with_config(url, stream, config(&self.setup));
                next_stage(result.map(|(socket, _)| socket), Stage::Requesting)?
            }
            Stage::Requesting(handshake) => {
                next_stage(handshake.handshake().map(|(socket, _)| socket), Stage::Requesting)?
            }
            Stage::Answering(handshake) => next_stage(handshake.handshake(), Stage::Answering)?,
            stage => stage,
        };
        if matches!(self.stage, Stage::Open(_)) {
            std::mem::take(&mut self.early).0.iter().for_each(|cargo| _ = self.queue(cargo, usize::MAX));
        }
        Ok(())
    }
}

impl Framing for Socket {
    fn receive(&mut self, buffer: &mut [u8], take: Take<'_>) -> Result<(), Ending> {
        self.stream().into_iter().for_each(|stream| stream.tcp.allowance = buffer.len());
        if !matches!(self.stage, Stage::Open(_)) {
            self.shake_hands()?;
        }
        let Stage::Open(socket) = &mut self.stage else { return Ok(()) };
        while let Some(message) = unless_blocked(socket.read())? {
            match message {
                Message::Text(_) if self.setup.cargo == Cargo::Packets => return Err(Ending::WrongProtocol),
                Message::Text(_) | Message::Binary(_) => {
                    self.speaks_text = message.is_text();
                    take(self.client.get().map(|ip| (*ip, 0).into()), &mut Vec::from(message.into_data()));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn queue(&mut self, cargo: &[u8], most: usize) -> bool {
        let Stage::Open(socket) = &mut self.stage else {
            // Early packets are Hellos or Challenges, of which one is enough.
            if self.setup.cargo == Cargo::Packets {
                self.early = Default::default();
            } else if self.early.1 > most {
                return false;
            }
            self.early.0.push(cargo.into());
            self.early.1 += HEADER_LEN + cargo.len();
            return true;
        };
        if socket.get_ref().backlog > most {
            return false;
        }
        socket.get_mut().backlog += HEADER_LEN + cargo.len();
        let text = self.speaks_text.then(|| str::from_utf8(cargo).ok()).flatten();
        // An error other than a full buffer shows again at the flush.
        unless_blocked(socket.write(text.map_or_else(|| Message::binary(cargo.to_vec()), Message::text)))
            .is_ok()
    }

    fn flush(&mut self, is_closing: bool) -> Result<bool, Ending> {
        match &mut self.stage {
            Stage::Open(socket) if is_closing && socket.can_write() => unless_blocked(socket.close(None))?,
            Stage::Open(socket) => unless_blocked(socket.flush())?,
            _ => self.stream().and_then(|stream| stream.flush().ok()),
        };
        Ok(self.stream().is_none_or(|stream| !stream.is_blocked()))
    }
}
