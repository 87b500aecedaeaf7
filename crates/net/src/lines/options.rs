//! The settings of every carrier but UDP.

use std::io;
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use socket2::{Domain, SockRef, Socket, TcpKeepalive, Type};

/// The settings of TCP, and of the carriers of the web. TCP never holds small packets back to send them together.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LineOptions {
    /// On Linux, whether the system acks at once what is not answered at once, so that the other side finds a loss sooner. Default true.
    pub quick_ack: bool,
    /// After this much silence the system asks whether the other side is there. Default 30 s.
    pub keepalive: Duration,
    /// How long QUIC, and on Linux TCP, may go unacknowledged before the connection is given up. The session goes on over a new one. Default 15 s.
    pub user_timeout: Duration,
    /// On Linux, an algorithm such as `bbr`. One that the system does not allow is an error. Default: the system's.
    pub congestion: Option<String>,
    /// The pages that may open a WebSocket or a WebTransport, such as `https://game.example`, or `*` for any. Default: only those on the player's
    /// own machine. A client that is no browser names no page, and is let in.
    pub origins: Vec<String>,
    /// The proxies, such as nginx, whose `X-Forwarded-For` is believed for a WebSocket client's address. Default: none.
    pub trusted_proxies: Vec<IpAddr>,
    /// The certificate that a server shows, and those that a client accepts.
    #[cfg(feature = "tls")]
    pub tls: crate::Tls,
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
            #[cfg(feature = "tls")]
            tls: crate::Tls::default(),
        }
    }
}

impl LineOptions {
    /// How many connections a listener asks the system to keep waiting.
    #[doc(hidden)]
    pub const BACKLOG: u16 = 1024;

    /// Whether a page with this `Origin` may connect. Only browsers send one, and only they need to be kept from acting for a page that
    /// their user did not choose.
    #[doc(hidden)]
    pub fn allows(&self, origin: &[u8]) -> bool {
        let origin = String::from_utf8_lossy(origin);
        let host = origin.split_once("://").map_or("", |(_, host)| host);
        let host =
            host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |it| it.0);
        let is_it =
            |allowed: &String| allowed == "*" || allowed.trim_end_matches('/').eq_ignore_ascii_case(&origin);
        match &self.origins[..] {
            [] => matches!(host, "localhost" | "127.0.0.1" | "[::1]"),
            origins => origins.iter().any(is_it),
        }
    }

    /// The client for whom `peer` speaks, if that is a trusted proxy, from the values of a request's `X-Forwarded-For`. Each proxy appends
    /// the address that it heard from, so only what a trusted one has appended counts.
    #[doc(hidden)]
    pub fn forwarded_for<'a>(
        &self,
        peer: IpAddr,
        lists: impl DoubleEndedIterator<Item = &'a [u8]>,
    ) -> Option<IpAddr> {
        let is_trusted = |ip: &IpAddr| self.trusted_proxies.contains(&ip.to_canonical());
        let hops = lists.flat_map(|list| str::from_utf8(list).unwrap_or("").split(','));
        let client = hops.rev().map_while(|hop| hop.trim().parse().ok()).find(|hop| !is_trusted(hop));
        client.filter(|_| is_trusted(&peer))
    }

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

    /// The system forgets this as it goes, so it is said again after each read that gets no answer.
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
        socket.listen(Self::BACKLOG.into())?;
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
