//! The carriers' framing and headers.

// These are compiled again here. Behind a socket, QPACK is inside TLS, and the others name addresses to send to.
#[allow(dead_code, reason = "only the parser is used")]
#[path = "../../crates/net/src/p2p/notes.rs"]
mod notes;
#[path = "../../crates/net/src/lines/quic/qpack.rs"]
mod qpack;
#[allow(dead_code, reason = "only the parser is used")]
#[path = "../../crates/net/src/p2p/stun.rs"]
mod stun;

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr, TcpStream, UdpSocket};
use std::time::Duration;

use tickwire::net::{Door, DoorEvent, DoorOptions, KcpFec, KcpOptions, LineOptions};

use self::notes::Note;
use crate::Seeds;
use crate::tape::{joined, messages};

const HERE: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

/// The first byte of an input picks them.
fn options(mode: u8) -> DoorOptions {
    let mut options = DoorOptions::default();
    (options.max_message_len, options.kcp) = (2000, KcpOptions::turbo());
    (options.kcp.stream, options.kcp.mtu) = (mode & 1 == 1, 200);
    options.kcp.fec = [KcpFec::Off, KcpFec::Fixed(2, 1), KcpFec::Auto][usize::from(mode / 2 % 3)];
    options.lines.trusted_proxies = vec![HERE.ip()];
    options
}

fn echo(door: &mut Door) {
    while let Some(event) = door.poll_event() {
        if let DoorEvent::Message { line, data, .. } = event {
            _ = door.send(line, &data);
        }
    }
}

/// Bytes for a TCP or WebSocket door, in pieces.
pub(crate) fn stream(input: &[u8]) {
    let Some((mode, input)) = input.split_first() else { return };
    let mut door =
        Door::open(format!("{}://{HERE}", ["tcp", "ws"][usize::from(mode & 1)]), options(0)).unwrap();
    let mut stream = TcpStream::connect(door.listening()[0].address).unwrap();
    // It ends with a reset, or the machine's ports would all be left waiting.
    socket2::SockRef::from(&stream).set_linger(Some(Duration::ZERO)).unwrap();
    stream.set_nodelay(true).and(stream.set_nonblocking(true)).unwrap();
    echo(&mut door);
    for piece in messages(input) {
        _ = stream.write(piece);
        echo(&mut door);
    }
}

pub(crate) fn stream_seeds() -> Seeds {
    let request = b"\x01GET /play HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\
        Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\nOrigin: http://localhost:1\r\n\
        X-Forwarded-For: 192.0.2.1, 127.0.0.1\r\n\r\n";
    vec![
        joined(&[&b"\0\0\0\0\x02hi\0\0"[..], b"\0\x03a", b"bc"]),
        joined(&[
            &request[..],
            b"\x02\x81\0\0\0\0h\x89\x80\0\0\0\0",
            b"\x80\x81\0\0\0\0i",
            b"\x88\x80\0\0\0\0",
        ]),
    ]
}

/// Datagrams for a KCP door, from a caller that answers its challenge.
pub(crate) fn kcp(input: &[u8]) {
    let Some((mode, input)) = input.split_first() else { return };
    let mut door = Door::open(format!("kcp://{HERE}"), options(*mode)).unwrap();
    let (socket, mut answer) = (UdpSocket::bind(HERE).unwrap(), [0; 24]);
    socket.connect(door.listening()[0].address).and(socket.set_nonblocking(true)).unwrap();
    for datagram in messages(input) {
        _ = socket.send(datagram);
        echo(&mut door);
        if socket.recv(&mut answer).is_ok() && answer[12..16] == [0xff; 4] {
            // The challenge is data of the last number, and the proof is its ack.
            answer[4] += 1;
            _ = socket.send(&answer);
            echo(&mut door);
        }
    }
}

pub(crate) fn kcp_seeds() -> Seeds {
    let seed = |mode| {
        let (socket, mut door) = (UdpSocket::bind(HERE).unwrap(), Door::new(options(mode)).unwrap());
        let line = door.dial(format!("kcp://{}", socket.local_addr().unwrap())).unwrap();
        [3, 400].into_iter().for_each(|len| door.send(line, &vec![7; len]).unwrap());
        door.wait_event(Duration::from_millis(20));
        socket.set_nonblocking(true).unwrap();
        let mut buffer = [0; 1500];
        let sent = Vec::from_iter(std::iter::from_fn(|| {
            socket.recv(&mut buffer).ok().map(|len| buffer[..len].to_vec())
        }));
        [vec![mode], joined(&sent)].concat()
    };
    (0..6).map(seed).collect()
}

/// STUN, HTTP/3's fields, a rendezvous's notes, origins and forwarded addresses.
pub(crate) fn headers(input: &[u8]) {
    if let Some(message) = stun::Message::read(input) {
        _ = (message.address(), stun::Message::read(&message.answer(HERE)).unwrap());
    }
    if let Some(note) = Note::read(input).map(|note| note.to_string()) {
        assert_eq!(Note::read(note.as_bytes()).unwrap().to_string(), note);
    }
    let options: LineOptions = options(0).lines;
    _ = (qpack::decode(input), options.allows(input), options.forwarded_for(HERE.ip(), [input].into_iter()));
}

pub(crate) fn headers_seeds() -> Seeds {
    let request = stun::write(stun::REQUEST, [1; 12], &[(0x8022, b"agent")]);
    let answer = stun::Message::read(&request).unwrap().answer(HERE);
    let notes =
        [Note::Host("ann", HERE), Note::Meet(1, [HERE; 2]), Note::Left(1)].map(|it| it.to_string().into());
    let fields = qpack::encode(&[(":method", "CONNECT"), ("origin", "http://localhost")]);
    let others = [request, answer, fields, b"https://[::1]:80".into(), b"192.0.2.1, ::1, 127.0.0.1".into()];
    notes.into_iter().chain(others).collect()
}
