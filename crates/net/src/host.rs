use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};
use std::{fmt, io};

use tickwire_link::LinkSpec;
use tickwire_transport::{
    Channel, ConfigError, ConnectError, Endpoint, Event, MessageId, PeerId, Reason, SecretKey, SendError,
    Stats, Trust,
};
use tickwire_wire::{Node, Time};

use crate::address::Route;
use crate::background::{Background, Shared};
use crate::carrier::Address;
use crate::p2p::Knocker;
use crate::pump::{LONGEST_SLEEP, Pump};
use crate::waiter::Waiter;
use crate::{AddressError, Carrier, Driver, Listing, LocalAddress, Options, SocketStats, random};

/// How long the background thread lets a game go on queueing, so that one tick's messages share packets.
const FLUSH_DELAY: Duration = Duration::from_millis(1);

/// Why a host, a door or a proxy could not be made, or could not dial.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum HostError {
    /// An address that was given leads nowhere.
    #[error("cannot resolve the address: {0}")]
    Resolve(io::Error),
    /// An address cannot be used as it is written.
    #[error(transparent)]
    Address(#[from] AddressError),
    /// The system does not take the settings of TCP.
    #[error("the settings of TCP cannot work here: {0}")]
    Lines(io::Error),
    /// The system refused this local address.
    #[error("cannot bind {0}: {1}")]
    Bind(SocketAddr, io::Error),

    /// The system has no thread or descriptor to spare.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The transport's settings cannot work.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// There is no room for another peer.
    #[error(transparent)]
    Connect(#[from] ConnectError),
}

/// An endpoint on real sockets: a server, a client, or both.
///
/// [`send`](Self::send) queues, and [`flush`](Self::flush) sends at once. What is not flushed leaves
/// when the game next runs out of events, and with the background driver within a millisecond.
/// Dropping a host tells its peers, once, that it is shutting down.
pub struct Host {
    pub(crate) shared: Arc<Shared>,

    listening: Vec<LocalAddress>,
    background: Option<Background>,
    /// Made when a polled host first waits.
    waiter: Option<Waiter>,
    /// A polled host is handing out the events of one read of the socket.
    in_batch: bool,
}

pub(crate) fn resolve(address: impl ToSocketAddrs) -> Result<SocketAddr, HostError> {
    // Servers listen on IPv4 more often, and `localhost` has both.
    let first = address.to_socket_addrs().map_err(HostError::Resolve)?.min_by_key(SocketAddr::is_ipv6);
    first.ok_or_else(|| HostError::Resolve(io::ErrorKind::NotFound.into()))
}

fn checked<'a>(list: &'a str, pump: &Pump) -> Result<Vec<Address<'a>>, HostError> {
    let addresses = Address::each(list).collect::<Result<Vec<_>, _>>()?;
    if let Some(address) = addresses.iter().find(|address| address.carrier == Carrier::Kcp) {
        return Err(address.refused("KCP carries plain messages, and so only a door has it").into());
    }
    if addresses.iter().any(|address| address.carrier.is_on_tcp()) {
        pump.dialled.lines.setup.options.check().map_err(HostError::Lines)?;
    }
    Ok(addresses)
}

impl Host {
    /// Accepts clients at `addresses`, under one to four keys. Each is `HOST:PORT`, for UDP or with another
    /// [carrier](Carrier) before it, and commas join them. Port 0 takes any free port; `[::]` takes IPv4 and IPv6.
    /// A `p2p://` address uses the UDP socket of one before it, or opens one, and that is what it is [listed](Self::listening) as.
    pub fn server(
        addresses: impl ToString,
        keys: impl Into<Vec<SecretKey>>,
        options: Options,
    ) -> Result<Self, HostError> {
        let (addresses, driver) = (addresses.to_string(), options.driver);
        let mut pump = Pump::new(Endpoint::server(options.transport.clone(), keys, random::seed())?, options);
        let addresses = checked(&addresses, &pump)?;
        let listen = |written: Address<'_>| {
            let address = resolve(written.host)?;
            pump.listen(written, address).map_err(|error| HostError::Bind(address, error))
        };
        let listening = addresses.into_iter().map(listen).collect::<Result<_, _>>()?;
        let mut host = Self::start(pump, driver)?;
        host.listening = listening;
        Ok(host)
    }

    /// A client with no connection yet.
    pub fn unconnected(options: Options) -> Result<Self, HostError> {
        let (endpoint, driver) =
            (Endpoint::client(options.transport.clone(), random::seed())?, options.driver);
        Self::start(Pump::new(endpoint, options), driver)
    }

    /// Starts to connect to `server`, as [`connect`](Self::connect) does.
    pub fn client(
        server: impl ToString,
        trust: Trust,
        options: Options,
    ) -> Result<(Self, PeerId), HostError> {
        let mut host = Self::unconnected(options)?;
        let peer = host.connect(server, trust)?;
        Ok((host, peer))
    }

    fn start(pump: Pump, driver: Driver) -> Result<Self, HostError> {
        let mut host = Self {
            shared: Shared::new(pump),
            listening: Vec::new(),
            background: None,
            waiter: None,
            in_batch: false,
        };
        if driver == Driver::Background {
            host.background = Some(Background::spawn(host.shared.clone(), host.new_waiter()?)?);
        }
        Ok(host)
    }

    fn new_waiter(&self) -> io::Result<Waiter> {
        let waiter = Waiter::new()?;
        self.shared.lock().pump.report_to(&waiter.poller, 0).map(|()| waiter)
    }

    /// Starts one more connection. `server` is `HOST:PORT`, for UDP or with another [carrier](Carrier) before it, or up
    /// to eight addresses of one server with commas between. They race, with a head start for UDP, and the session moves
    /// among them as they fail and mend. Names are resolved in the background, and again after each cut.
    pub fn connect(&mut self, server: impl ToString, trust: Trust) -> Result<PeerId, HostError> {
        let server = server.to_string();
        checked(&server, &self.shared.lock().pump)?;
        let peer = self.with_endpoint(|endpoint| endpoint.connect(&server, trust))?;
        self.flush();
        Ok(peer)
    }

    /// Lends the endpoint, for all else that it offers, or for many calls under one lock.
    pub fn with_endpoint<T>(&mut self, work: impl FnOnce(&mut Endpoint) -> T) -> T {
        let mut state = self.shared.lock();
        let result = work(&mut state.pump.endpoint);
        if let Some(background) =
            self.background.as_ref().filter(|_| state.pump.endpoint.poll_deadline() == Time::ZERO)
        {
            background.wake_by(&mut state, Instant::now() + FLUSH_DELAY);
        }
        result
    }

    /// Queues a message: [`Endpoint::send`].
    pub fn send(&mut self, peer: PeerId, channel: Channel, data: &[u8]) -> Result<MessageId, SendError> {
        self.with_endpoint(|endpoint| endpoint.send(peer, channel, data))
    }

    /// Queues a message and asks what becomes of it: [`Endpoint::send_with_receipt`].
    pub fn send_with_receipt(
        &mut self,
        peer: PeerId,
        channel: Channel,
        data: &[u8],
    ) -> Result<MessageId, SendError> {
        self.with_endpoint(|endpoint| endpoint.send_with_receipt(peer, channel, data))
    }

    /// Closes once what is queued has arrived: [`Endpoint::close`]. Keep the host until [`Event::Closed`].
    pub fn close(&mut self, peer: PeerId, reason: Reason) {
        self.with_endpoint(|endpoint| endpoint.close(peer, reason));
    }

    /// Sends what is queued, now, from the calling thread.
    pub fn flush(&mut self) {
        let mut state = self.shared.lock();
        state.pump.transmit();
        if let Some(background) = &self.background {
            let deadline = state.pump.deadline();
            background.wake_by(&mut state, deadline);
        }
    }

    /// Reads the sockets, for a polled host whose events are taken from the [endpoint](Self::with_endpoint) itself.
    pub fn receive(&mut self) {
        self.shared.lock().pump.receive();
    }

    /// When the endpoint's time was zero.
    pub fn origin(&self) -> Instant {
        self.shared.lock().pump.origin
    }

    /// The next event, if there is one. Call it until it returns `None`, at least once a frame.
    pub fn poll_event(&mut self) -> Option<Event> {
        // One read a round, so that a busy socket cannot keep the game in its event loop.
        if self.background.is_none() && !std::mem::replace(&mut self.in_batch, true) {
            self.receive();
        }
        self.with_endpoint(Endpoint::poll_event).or_else(|| {
            self.flush();
            let event = self.with_endpoint(Endpoint::poll_event);
            self.in_batch = event.is_some();
            event
        })
    }

    /// The next event, waiting up to `timeout` for one.
    pub fn wait_event(&mut self, timeout: Duration) -> Option<Event> {
        let start = Instant::now();
        loop {
            if let Some(event) = self.poll_event() {
                return Some(event);
            }
            let left = timeout.checked_sub(start.elapsed())?.min(LONGEST_SLEEP);
            let state = self.shared.lock();
            if self.background.is_some() {
                drop(
                    self.shared
                        .has_event
                        .wait_timeout_while(state, left, |state| !state.pump.endpoint.has_event()),
                );
                continue;
            }
            let until = state.pump.deadline().min(Instant::now() + left);
            drop(state);
            self.waiter = self.waiter.take().or_else(|| self.new_waiter().ok());
            match &mut self.waiter {
                Some(waiter) => drop(waiter.wait(until)),
                // With no descriptor to spare, look again shortly.
                None => std::thread::sleep(left.min(FLUSH_DELAY)),
            }
        }
    }

    /// The next event, for async code. It works with tokio and any other runtime, and loses nothing if it is cancelled, as in `select!`.
    /// A [polled](Driver::Polled) host gets a background thread at the first call, and fails only if the system has none to spare.
    pub async fn next_event(&mut self) -> Result<Event, HostError> {
        if self.background.is_none() {
            self.background = Some(Background::spawn(self.shared.clone(), self.new_waiter()?)?);
        }
        let poll = |context: &mut Context<'_>| {
            // Before looking, so that no event slips between the two.
            self.shared.lock().waker = Some(context.waker().clone());
            self.poll_event().map_or(Poll::Pending, Poll::Ready)
        };
        Ok(std::future::poll_fn(poll).await)
    }

    /// When there is next work, unless a datagram or the game makes some. A polled host can sleep until then.
    pub fn next_wake(&self) -> Instant {
        self.shared.lock().pump.deadline()
    }

    /// Sends what is queued, and then tells all peers that this side will be silent: [`Endpoint::suspend`].
    pub fn suspend(&mut self) {
        self.flush();
        self.with_endpoint(Endpoint::suspend);
        self.flush();
    }

    /// Ends a suspension: [`Endpoint::resume`].
    pub fn resume(&mut self) {
        self.with_endpoint(Endpoint::resume);
        self.flush();
    }

    /// Says that the system has another network: [`Endpoint::network_changed`].
    pub fn network_changed(&mut self) {
        self.with_endpoint(Endpoint::network_changed);
        self.flush();
    }

    /// Changes the [bad network](Options::link) in front of the socket from now on, or puts one there.
    pub fn set_link(&mut self, link: LinkSpec) {
        self.shared.lock().pump.set_link(link);
    }

    /// The statistics of a connected peer.
    pub fn stats(&self, peer: PeerId) -> Option<Stats> {
        self.shared.lock().pump.endpoint.stats(peer)
    }

    /// What has gone wrong at the sockets.
    pub fn socket_stats(&self) -> SocketStats {
        let pump = &self.shared.lock().pump;
        let lines = &pump.dialled.lines;
        SocketStats {
            lines: lines.stats(),
            send_errors: pump.stats.send_errors + lines.send_errors(),
            ..pump.stats
        }
    }

    /// Where a server listens, in the order in which it was told.
    pub fn listening(&self) -> &[LocalAddress] {
        &self.listening
    }

    /// The address of the first UDP socket: one that a server listens on, or a client's oldest. Port 0 while it has none.
    pub fn local_addr(&self) -> SocketAddr {
        let state = self.shared.lock();
        state.pump.sockets.all().first().map_or((Ipv4Addr::UNSPECIFIED, 0).into(), |socket| socket.local)
    }

    /// How a server stands at the rendezvous of each of its `p2p://` addresses.
    pub fn listings(&self) -> Vec<Listing> {
        self.shared.lock().pump.p2p.listings()
    }

    /// Asks a STUN server for the [public address](Self::public_addr) of the game's own UDP socket, six times in 3 s if need be.
    pub fn ask_stun(&mut self, server: impl ToSocketAddrs) -> Result<(), HostError> {
        self.knock(resolve(server)?, Knocker::ask)
    }

    /// The answer to the last [`ask_stun`](Self::ask_stun), once it has come.
    pub fn public_addr(&self) -> Option<SocketAddr> {
        self.shared.lock().pump.p2p.knocker.public
    }

    /// Opens the NAT before this host to a client that is about to dial its public address. It is for games that swap addresses by
    /// a service of their own: `p2p://` does all this itself.
    pub fn punch(&mut self, client: SocketAddr) -> Result<(), HostError> {
        self.knock(client, Knocker::punch)
    }

    fn knock(&mut self, remote: SocketAddr, start: fn(&mut Knocker, Route, Time)) -> Result<(), HostError> {
        let mut state = self.shared.lock();
        let (route, now) = (state.pump.sockets.route(remote, false)?, state.pump.now());
        start(&mut state.pump.p2p.knocker, route, now);
        drop(state);
        self.flush();
        Ok(())
    }

    /// What carries a peer's packets now, while it has a connection.
    pub fn carrier(&self, peer: PeerId) -> Option<Carrier> {
        self.shared.lock().pump.endpoint.path(peer).map(|path| Route::of(&path).carrier)
    }

    /// The address of a peer, while it has a connection. One that a trusted proxy has passed on has port 0.
    pub fn peer_addr(&self, peer: PeerId) -> Option<SocketAddr> {
        self.shared.lock().pump.endpoint.path(peer).map(|path| crate::far_end(&path).1)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if let Some(background) = self.background.take() {
            background.stop(&self.shared);
        }
        if self.shared.is_poisoned() {
            return;
        }
        let pump = &mut self.shared.lock().pump;
        pump.transmit();
        for peer in pump.endpoint.peers().collect::<Vec<_>>() {
            pump.endpoint.close_now(peer, Reason::ShuttingDown);
        }
        pump.transmit_last();
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").field("local_addr", &self.local_addr()).finish_non_exhaustive()
    }
}
