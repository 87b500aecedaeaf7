#[cfg(not(target_family = "wasm"))]
use std::time::Instant;

use super::protocol::TICKS;
use super::{Client, Event, Failure, Match, Options};
#[cfg(target_family = "wasm")]
use crate::net::Instant;
use crate::net::{self, Host, HostError};
use crate::transport::{Repair, Trust};
use crate::wire::Time;

/// A [`Client`] on real sockets, or on a page's lines. A game [polls](Self::poll_event) it in each frame, and a native tool can wait for a `call`.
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
        Self::open_with(addresses, trust, options, net::Options::default())
    }

    /// The same with the network's settings.
    pub fn open_with(
        addresses: impl ToString,
        trust: Trust,
        options: Options,
        mut network: net::Options,
    ) -> Result<Self, HostError> {
        network.transport.channel(TICKS).repair = Repair::Off;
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

    /// Runs one frame of a match: takes all that has come, runs the ticks that are due, and sends. It gives the frame's events.
    pub fn update(&mut self, game: &mut impl Match) -> Result<Vec<Event>, Failure> {
        let (events, origin) = (Vec::from_iter(std::iter::from_fn(|| self.poll_event())), self.origin);
        let updated = game.update(&|| Time::ZERO + origin.elapsed(), &events, &mut self.client);
        self.flush();
        updated.map(|()| events)
    }

    /// The next event, if there is one. Call it until it returns `None`, at least once a frame.
    pub fn poll_event(&mut self) -> Option<Event> {
        loop {
            if !self.client.has_event() {
                self.flush();
            }
            if let Some(event) = self.client.poll_event() {
                return Some(event);
            }
            let event = self.host.poll_event()?;
            self.client.handle_event(self.now(), event);
        }
    }
}
