use std::time::{Duration, Instant};

use super::protocol::transport_config;
use super::{Answer, Client, Event, Options, Request};
use crate::net::{self, Host, HostError};
use crate::transport::{Reason, Trust};
use crate::wire::Time;

/// How long one wait for the network lasts, if nothing is due sooner.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// A [`Client`] on real sockets. A game [polls](Self::poll_event) it in each frame, and a tool [waits](Self::call) for it.
#[derive(Debug)]
pub struct Connection {
    /// For calls that do not wait, for play, and for all else.
    pub client: Client,
    /// For the carrier in use, statistics, and word of a sleep or a new network.
    pub host: Host,
    origin: Instant,
}

impl Connection {
    /// Starts to connect to one or more addresses, which [race](Host::connect), and to log in.
    pub fn open(addresses: impl ToString, trust: Trust, options: Options) -> Result<Self, HostError> {
        let mut network = net::Options::default();
        network.transport = transport_config();
        Self::open_with(addresses, trust, options, network)
    }

    /// The same with the network's settings. Start theirs for the transport from [`transport_config`].
    pub fn open_with(
        addresses: impl ToString,
        trust: Trust,
        options: Options,
        network: net::Options,
    ) -> Result<Self, HostError> {
        let (host, peer) = Host::client(addresses, trust, network)?;
        Ok(Self { client: Client::new(peer, options), origin: host.origin(), host })
    }

    /// Its clock, for a match's own client.
    pub fn now(&self) -> Time {
        Time::ZERO + self.origin.elapsed()
    }

    /// Sends what the client has been given, now.
    pub fn flush(&mut self) {
        let now = self.now();
        self.host.with_endpoint(|endpoint| self.client.update(now, endpoint));
        self.host.flush();
    }

    fn wait_until(&mut self, timeout: Duration, is_done: impl Fn(&Client) -> bool) {
        let end = self.now() + timeout;
        loop {
            self.flush();
            if is_done(&self.client) {
                return;
            }
            let now = self.now();
            match self.host.wait_event((self.client.poll_deadline().min(end) - now).min(LONGEST_WAIT)) {
                Some(event) => self.client.handle_event(self.now(), event),
                None if now >= end => return,
                None => {}
            }
        }
    }

    /// The next event, if there is one. Call it until it returns `None`, at least once a frame.
    pub fn poll_event(&mut self) -> Option<Event> {
        self.wait_event(Duration::ZERO)
    }

    /// The next event, waiting up to `timeout` for one.
    pub fn wait_event(&mut self, timeout: Duration) -> Option<Event> {
        if !self.client.has_event() {
            self.wait_until(timeout, Client::has_event);
        }
        self.client.poll_event()
    }

    /// Waits until the player is let in, through any queue, or gives the reason that they are not. Events are left to be polled.
    pub fn log_in(&mut self) -> Result<(), Reason> {
        self.wait_until(Duration::MAX, |client| client.welcome().is_some() || client.closed().is_some());
        self.client.closed().cloned().map_or(Ok(()), Err)
    }

    /// Waits for that, makes a call, and waits for its answer. Events are left to be polled.
    pub fn call<R: Request>(&mut self, request: &R) -> Answer<R> {
        self.log_in().map_err(super::Failure::from)?;
        let call = self.client.call(request);
        self.wait_until(Duration::MAX, |_| call.is_answered());
        call.answer().expect("every call gets an answer")
    }
}
