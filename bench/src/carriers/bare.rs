//! Each carrier's library by itself, on blocking sockets.

use std::collections::VecDeque;
use std::io::{BufReader, Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::sync::Arc;
use std::time::Instant;

use quinn_proto::rustls::pki_types::PrivatePkcs8KeyDer;
use quinn_proto::rustls::{
    self, ClientConfig, ClientConnection, ServerConfig, ServerConnection, StreamOwned,
};
use tickwire::wire::Time;
use tungstenite::protocol::{Role, WebSocketConfig};
use tungstenite::{Message, WebSocket};

use super::{Bytes, End, LEN, Make, PATIENCE, ready};
use crate::contenders::{self, kcp, quinn};

impl End for UdpSocket {
    fn send(&mut self, message: Bytes) -> anyhow::Result<()> {
        Ok(Self::send(self, &message).map(drop)?)
    }

    fn receive(&mut self) -> anyhow::Result<Bytes> {
        let mut message = [0; LEN];
        Ok(self.recv(&mut message).map(|_| message)?)
    }
}

impl End for BufReader<TcpStream> {
    fn send(&mut self, message: Bytes) -> anyhow::Result<()> {
        Ok(self.get_mut().write_all(&message)?)
    }

    fn receive(&mut self) -> anyhow::Result<Bytes> {
        let mut message = [0; LEN];
        Ok(self.read_exact(&mut message).map(|()| message)?)
    }
}

impl<S: Read + Write> End for WebSocket<S> {
    fn send(&mut self, message: Bytes) -> anyhow::Result<()> {
        Ok(Self::send(self, Message::binary(message.to_vec()))?)
    }

    fn receive(&mut self) -> anyhow::Result<Bytes> {
        Ok(self.read()?.into_data()[..].try_into()?)
    }
}

/// A library that does no I/O, on a socket.
struct Driven {
    core: Box<dyn contenders::End>,
    socket: UdpSocket,
    origin: Instant,
    inbox: VecDeque<Bytes>,
}

impl Driven {
    fn on(core: Box<dyn contenders::End>, socket: UdpSocket) -> Box<dyn End> {
        Box::new(Self { core, socket, origin: Instant::now(), inbox: VecDeque::new() })
    }

    fn now(&self) -> Time {
        Time::ZERO + self.origin.elapsed()
    }

    fn flush(&mut self) {
        self.core.flush(self.now(), &mut |datagram| _ = self.socket.send(datagram));
    }

    fn read(&mut self) -> anyhow::Result<()> {
        self.flush();
        let mut datagram = [0; 1500];
        let (len, now) = (self.socket.recv(&mut datagram)?, self.now());
        self.core.input(now, now, &mut datagram[..len]);
        self.core.receive(now, &mut |message| self.inbox.extend(Bytes::try_from(message)));
        Ok(())
    }
}

impl End for Driven {
    fn send(&mut self, message: Bytes) -> anyhow::Result<()> {
        while !self.core.is_connected() {
            self.read()?;
        }
        anyhow::ensure!(self.core.send(self.now(), &message), "it is full");
        self.flush();
        Ok(())
    }

    fn receive(&mut self) -> anyhow::Result<Bytes> {
        loop {
            match self.inbox.pop_front() {
                Some(message) => return Ok(message),
                None => self.read()?,
            }
        }
    }
}

fn udp() -> anyhow::Result<[UdpSocket; 2]> {
    let ends = [UdpSocket::bind("127.0.0.1:0")?, UdpSocket::bind("127.0.0.1:0")?];
    for side in 0..2 {
        ends[side].connect(ends[1 - side].local_addr()?)?;
        ends[side].set_read_timeout(Some(PATIENCE))?;
    }
    Ok(ends)
}

fn tcp() -> anyhow::Result<[TcpStream; 2]> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let ends = [TcpStream::connect(listener.local_addr()?)?, listener.accept()?.0];
    ends.iter().try_for_each(|end| end.set_nodelay(true))?;
    Ok(ends)
}

fn websocket(stream: impl Read + Write + Send + 'static, role: Role) -> Make {
    // The default of 128 KiB is zeroed for each read, which would slow it.
    ready(WebSocket::from_raw_socket(stream, role, Some(WebSocketConfig::default().read_buffer_size(4096))))
}

#[allow(deprecated, reason = "ring is the one provider here, as it is in ours")]
fn secure_websockets([client, server]: [TcpStream; 2]) -> anyhow::Result<[Make; 2]> {
    let (made, mut roots) =
        (rcgen::generate_simple_self_signed(["localhost".into()])?, rustls::RootCertStore::empty());
    roots.add(made.cert.der().clone())?;
    let (chain, key) =
        (vec![made.cert.der().clone()], PrivatePkcs8KeyDer::from(made.signing_key.serialize_der()));
    let serving = ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key.into())?;
    let calling = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    let calling = ClientConnection::new(Arc::new(calling), "localhost".try_into()?)?;
    Ok([
        websocket(StreamOwned::new(calling, client), Role::Client),
        websocket(StreamOwned::new(ServerConnection::new(Arc::new(serving))?, server), Role::Server),
    ])
}

pub(super) fn pair(carrier: &str) -> anyhow::Result<[Make; 2]> {
    Ok(match carrier {
        "udp" => udp()?.map(ready),
        "tcp" => tcp()?.map(BufReader::new).map(ready),
        "ws" => tcp()
            .map(|[client, server]| [websocket(client, Role::Client), websocket(server, Role::Server)])?,
        "wss" => secure_websockets(tcp()?)?,
        "kcp" => udp()?.map(|socket| Box::new(|| Driven::on(kcp::end(2), socket)) as _),
        _ => {
            let ([client, server], [near, far]) = (quinn::ends(quinn::Tuning::Throughput, LEN), udp()?);
            [(client, near), (server, far)].map(|(core, socket)| Box::new(|| Driven::on(core, socket)) as _)
        }
    })
}
