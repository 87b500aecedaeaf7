//! The settings of TCP and WebSocket, and their counters.

use std::io;
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use socket2::{Domain, SockRef, Socket, TcpKeepalive, Type};

use super::line::Fault;

const BACKLOG: i32 = 1024;

/// The settings of a host's TCP connections, WebSocket's too. Small packets are never held back to be sent together.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LineOptions {
    /// On Linux, whether the system acks at once, so that the other side finds a loss sooner. Default true.
    pub quick_ack: bool,
    /// After this much silence the system asks whether the other side is there. Default 30 s.
    pub keepalive: Duration,
    /// On Linux, how long the system may resend before it gives up a connection. The session goes on over a new one. Default 15 s.
    pub user_timeout: Duration,
    /// On Linux, an algorithm such as `bbr`. One that the system does not allow is an error. Default: the system's.
    pub congestion: Option<String>,
    /// The pages that may open a WebSocket, such as `https://game.example`, or `*` for any. Default: only those on the player's
    /// own machine. A client that is no browser names no page, and is let in.
    pub origins: Vec<String>,
    /// The proxies, such as nginx, whose `X-Forwarded-For` is believed for a WebSocket client's address. Default: none.
    pub trusted_proxies: Vec<IpAddr>,
}

impl Default for LineOptions {
    fn default() -> Self {
        Self {
            quick_ack: true,
            keepalive: Duration::from_secs(30),
            user_timeout: Duration::from_secs(15),
            congestion: None,
            origins: Vec::new(),
            trusted_proxies: Vec::new(),
        }
    }
}

impl LineOptions {
    /// Tries them on a socket, so that a mistake shows before a client needs one.
    pub(crate) fn check(&self) -> io::Result<()> {
        self.prepare((&Socket::new(Domain::IPV4, Type::STREAM, None)?).into())
    }

    pub(super) fn prepare(&self, socket: SockRef<'_>) -> io::Result<()> {
        let named =
            |name: String| move |error: io::Error| io::Error::new(error.kind(), format!("{name}: {error}"));
        socket.set_nonblocking(true)?;
        socket.set_tcp_nodelay(true)?;
        socket
            .set_tcp_keepalive(&TcpKeepalive::new().with_time(self.keepalive))
            .map_err(named(format!("a keepalive of {:?}", self.keepalive)))?;
        #[cfg(target_os = "linux")]
        {
            socket.set_tcp_user_timeout(Some(self.user_timeout))?;
            if let Some(name) = &self.congestion {
                socket
                    .set_tcp_congestion(name.as_bytes())
                    .map_err(named(format!("{name:?} is not in net.ipv4.tcp_allowed_congestion_control")))?;
            }
        }
        Ok(())
    }

    /// The system forgets this as it goes, so it is said again after each read.
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables, reason = "only Linux has it"))]
    pub(super) fn hurry_acks(&self, stream: &TcpStream) {
        #[cfg(target_os = "linux")]
        if self.quick_ack {
            _ = SockRef::from(stream).set_tcp_quickack(true);
        }
    }

    pub(super) fn listen(&self, address: SocketAddr) -> io::Result<TcpListener> {
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        if address.is_ipv6() {
            _ = socket.set_only_v6(false);
        }
        // So that a server can restart at once. On Windows it would let another take the port.
        socket.set_reuse_address(cfg!(unix))?;
        socket.set_nonblocking(true)?;
        socket.bind(&address.into())?;
        socket.listen(BACKLOG)?;
        Ok(socket.into())
    }

    /// Starts to connect. The socket can be written once that has worked or failed.
    pub(super) fn connect(&self, remote: SocketAddr) -> io::Result<TcpStream> {
        let socket = Socket::new(Domain::for_address(remote), Type::STREAM, None)?;
        self.prepare((&socket).into())?;
        match socket.connect(&remote.into()) {
            #[cfg(unix)]
            Err(error) if error.raw_os_error() == Some(libc::EINPROGRESS) => {}
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            connected => connected?,
        }
        Ok(socket.into())
    }
}

/// A host's TCP and WebSocket connections: how many are open, and why the others were closed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LineStats {
    /// Now.
    pub open: u64,
    /// The other side closed it.
    pub ended: u64,
    /// It could not be made, was reset, or the system gave it up.
    pub failed: u64,
    /// Nothing came in 10 s.
    pub silent: u64,
    /// Bytes came, but in 10 s they led to no session.
    pub no_session: u64,
    /// Its session has ended, timed out or moved, 10 s ago.
    pub abandoned: u64,
    /// A frame or a request was over the limit.
    pub oversized: u64,
    /// It spoke something else, such as HTTP to a TCP listener.
    pub wrong_protocol: u64,
    /// A page of an [origin](LineOptions::origins) that is not allowed.
    pub forbidden: u64,
    /// There were too many, and it was the oldest with no session.
    pub crowded_out: u64,
    /// How often accepting paused for 100 ms, since the system had no descriptor or memory to spare.
    pub accept_pauses: u64,
}

impl LineStats {
    pub(super) fn count(&mut self, fault: Fault) {
        *match fault {
            Fault::Ended => &mut self.ended,
            Fault::Failed => &mut self.failed,
            Fault::Silent => &mut self.silent,
            Fault::NoSession => &mut self.no_session,
            Fault::Abandoned => &mut self.abandoned,
            Fault::Oversized => &mut self.oversized,
            Fault::WrongProtocol => &mut self.wrong_protocol,
            Fault::Forbidden => &mut self.forbidden,
            Fault::CrowdedOut => &mut self.crowded_out,
        } += 1;
    }
}
