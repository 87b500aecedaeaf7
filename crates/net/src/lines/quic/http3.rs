//! As much of HTTP/3 (RFC 9114, 9220 and 9297) as one WebTransport session of datagrams needs.

use quinn_proto::coding::Codec;
use quinn_proto::{Connection, Dir, Side, StreamId, VarInt};

use super::link::read;
use super::qpack;
use crate::carrier::Address;
use crate::lines::{Ending, LineOptions};

const MAX_HEAD_LEN: usize = 16 << 10;
const CONTROL_STREAM: u8 = 0;
const HEADERS: u32 = 1;
const SETTINGS: u32 = 4;
/// Each is set to 1: extended CONNECT, datagrams, and WebTransport as drafts 2, 7 and 13 name it.
const WANTED: [u32; 5] = [0x08, 0x33, 0x2b60_3742, 0xc671_706a, 0x14e9_cd29];

pub(super) struct Session {
    /// A client's, until it is sent.
    request: Option<Vec<u8>>,
    has_sent_settings: bool,
    stream: Option<StreamId>,
    /// The peer's one-way streams, whose bytes we have no use for.
    others: Vec<StreamId>,
    head: Vec<u8>,
    is_open: bool,
}

fn frame(kind: u32, body: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    [kind, body.len() as u32].into_iter().for_each(|number| VarInt::from_u32(number).encode(&mut bytes));
    [&bytes, body].concat()
}

/// The body of the first frame of headers, if it is whole.
fn headers(mut bytes: &[u8]) -> Option<&[u8]> {
    loop {
        let (kind, len) = (VarInt::decode(&mut bytes).ok()?, VarInt::decode(&mut bytes).ok()?);
        let body = bytes.split_off(..usize::try_from(len.into_inner()).ok()?)?;
        if kind == HEADERS.into() {
            return Some(body);
        }
    }
}

/// Any peer that can do WebTransport has room for these few bytes.
fn write(connection: &mut Connection, id: StreamId, bytes: &[u8]) -> Result<(), Ending> {
    (connection.send_stream(id).write(bytes) == Ok(bytes.len())).then_some(()).ok_or(Ending::WrongProtocol)
}

impl Session {
    pub(super) fn new(dialled: Option<Address<'_>>) -> Self {
        let request = dialled.map(|to| {
            let fixed = [(":method", "CONNECT"), (":protocol", "webtransport"), (":scheme", "https")];
            let path = format!("/{}", to.path());
            frame(
                HEADERS,
                &qpack::encode(&[&fixed[..], &[(":authority", to.host), (":path", &path)]].concat()),
            )
        });
        Self {
            request,
            has_sent_settings: false,
            stream: None,
            others: Vec::new(),
            head: Vec::new(),
            is_open: false,
        }
    }

    /// A datagram starts with a quarter of its session's stream number, and we allow only stream 0.
    pub(super) const fn prefix(&self) -> Option<&'static [u8]> {
        if self.is_open { Some(&[0]) } else { None }
    }

    pub(super) fn advance(
        &mut self,
        connection: &mut Connection,
        options: &LineOptions,
    ) -> Result<(), Ending> {
        if !self.has_sent_settings {
            // There is no stream to be had before the peer's first flight.
            let Some(control) = connection.streams().open(Dir::Uni) else { return Ok(()) };
            let mut settings = Vec::new();
            WANTED
                .into_iter()
                .flat_map(|name| [name, 1])
                .for_each(|it| VarInt::from_u32(it).encode(&mut settings));
            write(connection, control, &[vec![CONTROL_STREAM], frame(SETTINGS, &settings)].concat())?;
            self.has_sent_settings = true;
        }
        if let Some(request) = self.request.take() {
            let stream = connection.streams().open(Dir::Bi).ok_or(Ending::WrongProtocol)?;
            write(connection, *self.stream.insert(stream), &request)?;
        }
        self.others.extend(std::iter::from_fn(|| connection.streams().accept(Dir::Uni)));
        self.others.retain(|id| read(connection, *id, |_| Ok(())).is_ok());
        self.stream = self.stream.or_else(|| connection.streams().accept(Dir::Bi));
        let Some(stream) = self.stream else { return Ok(()) };
        let fate = read(connection, stream, |bytes| {
            self.head.extend(bytes.iter().filter(|_| !self.is_open));
            if self.head.len() > MAX_HEAD_LEN { Err(Ending::Oversized) } else { Ok(()) }
        });
        if let Some(block) = headers(&self.head) {
            let fields = qpack::decode(block).ok_or(Ending::WrongProtocol)?;
            let verdict = judge(&fields, connection.side(), options);
            if connection.side() == Side::Server {
                let status = verdict
                    .map_or_else(|why| if why == Ending::Forbidden { "403" } else { "400" }, |()| "200");
                let answer =
                    qpack::encode(&[(":status", status), ("sec-webtransport-http3-draft", "draft02")]);
                write(connection, stream, &frame(HEADERS, &answer))?;
            }
            verdict?;
            (self.is_open, self.head) = (true, Vec::new());
        }
        fate
    }
}

/// Whether a request, or for a client the answer, opens the session.
fn judge(fields: &[qpack::Field], side: Side, options: &LineOptions) -> Result<(), Ending> {
    let has =
        |name: &str, value: &str| fields.iter().any(|it| it.0 == name.as_bytes() && it.1 == value.as_bytes());
    let (is_right, is_forbidden) = match side {
        Side::Client => (has(":status", "200"), has(":status", "403")),
        Side::Server => (
            has(":method", "CONNECT") && has(":protocol", "webtransport"),
            fields.iter().any(|(name, value)| name == b"origin" && !options.allows(value)),
        ),
    };
    match (is_right, is_forbidden) {
        (_, true) => Err(Ending::Forbidden),
        (false, _) => Err(Ending::WrongProtocol),
        _ => Ok(()),
    }
}
