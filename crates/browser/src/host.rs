use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use tickwire_transport::{
    Channel, Config, ConfigError, ConnectError, Endpoint, Event, MessageId, PeerId, Reason, SendError, Stats,
    Trust,
};
use tickwire_wire::Time;

use crate::Carrier;
use crate::line::{Line, dialable};
use crate::page::{self, Instant};
use crate::pump::Pump;

/// The settings of a [`Host`]. Start from the default and change fields.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The transport's settings.
    pub transport: Config,
    /// For WebTransport to a server that has made its own certificate: the address of its HTTP side, which is asked for the
    /// current hashes at each dial, or the hashes themselves in hex, with commas between. Default: none.
    pub certificates: String,
}

/// Why a host could not be made, or could not dial.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum HostError {
    /// None of the addresses is for a browser.
    #[error("a browser needs an address with ws://, wss:// or https://, and has only {0:?}")]
    Address(String),
    /// The transport's settings cannot work.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// There is no room for another peer.
    #[error(transparent)]
    Connect(#[from] ConnectError),
}

static PUMPS: Mutex<Vec<Weak<Mutex<Pump>>>> = Mutex::new(Vec::new());

/// A page has one thread, and a panic ends its module.
fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn wake_all() {
    lock(&PUMPS).retain(|pump| pump.upgrade().map(|pump| lock(&pump).wake()).is_some());
}

/// A client's endpoint on a page's lines. Acks and heartbeats go on between the game's calls.
///
/// One that is not polled for 3 s, as in a hidden tab, suspends itself until it is polled again.
pub struct Host(Arc<Mutex<Pump>>);

impl Host {
    /// A client with no connection yet.
    pub fn unconnected(Options { transport, certificates }: Options) -> Result<Self, HostError> {
        let (endpoint, origin) = (Endpoint::client(transport, page::seed())?, Instant::now());
        let pump = Pump {
            endpoint,
            lines: Vec::new(),
            origin,
            certificates,
            suspend_at: Time::NEVER,
            is_unattended: false,
        };
        let host = Self(Arc::new(pump.into()));
        lock(&PUMPS).push(Arc::downgrade(&host.0));
        Ok(host)
    }

    /// Starts to connect to `server`, as [`connect`](Self::connect) does.
    pub fn client(
        server: impl ToString,
        trust: Trust,
        options: Options,
    ) -> Result<(Self, PeerId), HostError> {
        let mut host = Self::unconnected(options)?;
        host.connect(server, trust).map(|peer| (host, peer))
    }

    /// Starts one more connection, to up to eight addresses of one server with commas between. They race, with a head start for
    /// WebTransport. Those that a browser cannot dial, such as UDP's, are passed over.
    pub fn connect(&mut self, server: impl ToString, trust: Trust) -> Result<PeerId, HostError> {
        let server = server.to_string();
        if dialable(&server).next().is_none() {
            return Err(HostError::Address(server));
        }
        let peer = self.with_endpoint(|endpoint| endpoint.connect(&server, trust))?;
        self.flush();
        Ok(peer)
    }

    /// Lends the endpoint, for all else that it offers.
    pub fn with_endpoint<T>(&mut self, work: impl FnOnce(&mut Endpoint) -> T) -> T {
        work(&mut lock(&self.0).endpoint)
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

    /// Closes once what is queued has arrived: [`Endpoint::close`].
    pub fn close(&mut self, peer: PeerId, reason: Reason) {
        self.with_endpoint(|endpoint| endpoint.close(peer, reason));
    }

    /// Sends what is queued, now.
    pub fn flush(&mut self) {
        lock(&self.0).transmit();
    }

    /// When the endpoint's time was zero.
    pub fn origin(&self) -> Instant {
        lock(&self.0).origin
    }

    /// The next event, if there is one. Call it until it returns `None`, at least once a frame.
    pub fn poll_event(&mut self) -> Option<Event> {
        let pump = &mut *lock(&self.0);
        if !pump.endpoint.has_event() {
            pump.attend();
            pump.transmit();
        }
        let mut event = pump.endpoint.poll_event()?;
        if let Event::Closed { reason: reason @ Reason::NoAnswer, .. } = &mut event {
            let mut causes = Vec::from_iter(pump.lines.iter().filter_map(|line| page::cause(line.number)));
            causes.dedup();
            *reason =
                if causes.is_empty() { Reason::NoAnswer } else { Reason::Unreachable(causes.join("; ")) };
        }
        Some(event)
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

    /// The statistics of a connected peer.
    pub fn stats(&self, peer: PeerId) -> Option<Stats> {
        lock(&self.0).endpoint.stats(peer)
    }

    /// What carries a peer's packets now, while it has a connection.
    pub fn carrier(&self, peer: PeerId) -> Option<Carrier> {
        let pump = lock(&self.0);
        let number = Line::number_of(&pump.endpoint.path(peer)?);
        pump.lines.iter().find(|line| line.number == number).map(|line| line.carrier)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        let pump = &mut *lock(&self.0);
        pump.transmit();
        for peer in Vec::from_iter(pump.endpoint.peers()) {
            pump.endpoint.close_now(peer, Reason::ShuttingDown);
        }
        pump.transmit();
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").finish_non_exhaustive()
    }
}
