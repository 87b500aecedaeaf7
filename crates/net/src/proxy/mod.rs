//! A bad network between any two programs.

mod tcp;
mod udp;

use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::Instant;
use std::{fmt, io};

use polling::Poller;
use tickwire_link::{Direction, LinkSpec, Pipe, PipeStats};
use tickwire_wire::Time;

use crate::HostError;
use crate::host::resolve;
use crate::waiter::Waiter;

/// What a [`Proxy`] has done, for all its clients together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProxyStats {
    /// How many clients it has now, and how many it has had.
    pub clients: u64,
    /// See `clients`.
    pub clients_ever: u64,
    /// How often a new client was turned away, since there were too many or the system had no socket for it.
    pub refused: u64,
    /// How often the server, or a client, could not be reached.
    pub errors: u64,
    /// From clients to the server. A stream counts as datagrams of up to 1,448 bytes.
    pub up: PipeStats,
    /// The other way.
    pub down: PipeStats,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Up,
    Down,
}

struct State {
    link: LinkSpec,
    /// How often the link has been set.
    version: u64,
    stats: ProxyStats,
    is_stopping: bool,
}

struct Shared {
    state: Mutex<State>,
    server: SocketAddr,
    seed: u64,
    origin: Instant,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("the proxy is unusable after a panic inside it")
    }

    fn now(&self) -> Time {
        Time::ZERO + self.origin.elapsed()
    }

    /// Counts a new client, and makes its two directions.
    fn welcome(&self, state: &mut State) -> [Way; 2] {
        let seed = self.seed.wrapping_add(state.stats.clients_ever);
        (state.stats.clients, state.stats.clients_ever) =
            (state.stats.clients + 1, state.stats.clients_ever + 1);
        [(Side::Up, seed), (Side::Down, !seed)].map(|(side, seed)| Way {
            side,
            pipe: Pipe::new(Direction::default(), seed),
            version: 0,
        })
    }
}

/// One direction of one client's link.
struct Way {
    side: Side,
    pipe: Pipe,
    version: u64,
}

impl Way {
    /// Puts bytes in, and returns whether they were taken. A stream offers them again if not, so only then are they counted.
    fn offer(&mut self, now: Time, bytes: &[u8], state: &mut State, is_stream: bool) -> bool {
        let (spec, total) = match self.side {
            Side::Up => (&state.link.up, &mut state.stats.up),
            Side::Down => (&state.link.down, &mut state.stats.down),
        };
        if std::mem::replace(&mut self.version, state.version) != state.version {
            self.pipe.set_spec(if is_stream { spec.for_stream() } else { spec.clone() });
        }
        let before = self.pipe.stats();
        self.pipe.send(now, (), bytes);
        let after = self.pipe.stats();
        let (lost, overflowed) = (after.lost - before.lost, after.overflowed - before.overflowed);
        if lost + overflowed == 0 || !is_stream {
            (total.datagrams, total.bytes) = (total.datagrams + 1, total.bytes + after.bytes - before.bytes);
            (total.lost, total.overflowed) = (total.lost + lost, total.overflowed + overflowed);
        }
        lost + overflowed == 0
    }
}

/// Stands between any clients and their server, and gives each client a bad link of its own. It runs until it is dropped.
///
/// ```
/// use std::net::UdpSocket;
/// use tickwire_net::Proxy;
///
/// let [client, server] = [UdpSocket::bind("127.0.0.1:0")?, UdpSocket::bind("127.0.0.1:0")?];
/// let proxy = Proxy::udp("127.0.0.1:0", server.local_addr()?, "delay=40ms".parse()?, 1)?;
/// client.send_to(b"hello", proxy.local_addr())?;
/// assert_eq!(server.recv(&mut [0; 100])?, 5);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Proxy {
    shared: Arc<Shared>,
    local: SocketAddr,
    poller: Arc<Poller>,
    thread: Option<JoinHandle<()>>,
}

/// The loop of a proxy's thread.
type Run = Box<dyn FnOnce(Arc<Shared>, Waiter) + Send>;

impl Proxy {
    /// For datagrams of any size. The server sees each client at a port of its own.
    pub fn udp(
        listen: impl ToSocketAddrs,
        server: impl ToSocketAddrs,
        link: LinkSpec,
        seed: u64,
    ) -> Result<Self, HostError> {
        Self::start(udp::bind, [resolve(listen)?, resolve(server)?], link, seed)
    }

    /// For connections, over [what a link does to a stream](Direction::for_stream). Nothing is lost: in a cut, or
    /// behind a full queue, the sender waits.
    pub fn tcp(
        listen: impl ToSocketAddrs,
        server: impl ToSocketAddrs,
        link: LinkSpec,
        seed: u64,
    ) -> Result<Self, HostError> {
        Self::start(tcp::bind, [resolve(listen)?, resolve(server)?], link, seed)
    }

    fn start(
        bind: fn(SocketAddr, &Waiter) -> io::Result<(SocketAddr, Run)>,
        [listen, server]: [SocketAddr; 2],
        link: LinkSpec,
        seed: u64,
    ) -> Result<Self, HostError> {
        let waiter = Waiter::new()?;
        let (local, run) = bind(listen, &waiter).map_err(|error| HostError::Bind(listen, error))?;
        let is_here = server.ip() == local.ip()
            || server.ip().is_unspecified()
            || server.ip().is_loopback() && local.ip().is_unspecified();
        if is_here && server.port() == local.port() {
            return Err(io::Error::other(format!("{server} is the proxy itself")).into());
        }
        let state = Mutex::new(State { link, version: 1, stats: ProxyStats::default(), is_stopping: false });
        let (shared, poller) =
            (Arc::new(Shared { state, server, seed, origin: Instant::now() }), waiter.poller.clone());
        let theirs = shared.clone();
        let thread =
            thread::Builder::new().name("tickwire-proxy".into()).spawn(move || run(theirs, waiter))?;
        Ok(Self { shared, local, poller, thread: Some(thread) })
    }

    /// The address for clients to dial.
    pub const fn local_addr(&self) -> SocketAddr {
        self.local
    }

    /// Changes every client's link. Its outages count from now. What is under way arrives as it would have.
    pub fn set_link(&self, mut link: LinkSpec) {
        let elapsed = self.shared.origin.elapsed();
        for outage in link.up.outages.iter_mut().chain(&mut link.down.outages) {
            *outage = outage.start.saturating_add(elapsed)..outage.end.saturating_add(elapsed);
        }
        let mut state = self.shared.lock();
        (state.link, state.version) = (link, state.version + 1);
    }

    /// The counts so far.
    pub fn stats(&self) -> ProxyStats {
        self.shared.lock().stats
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        if let Ok(mut state) = self.shared.state.lock() {
            state.is_stopping = true;
        }
        _ = self.poller.notify();
        // Its panic, if it had one, has been printed.
        _ = self.thread.take().map(JoinHandle::join);
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxy").field("local_addr", &self.local).finish_non_exhaustive()
    }
}
