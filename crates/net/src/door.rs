//! Whole messages, for clients that do not embed the transport.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use bytes::Bytes;
use tickwire_transport::ConfigError;
use tickwire_wire::Time;

use crate::carrier::Address;
use crate::host::resolve;
use crate::lines::{Cargo, Lines, Setup};
use crate::pump::LONGEST_SLEEP;
use crate::{Carrier, Ending, HostError, LineOptions, LineStats, LocalAddress};

/// The settings of a [`Door`]. Start from the default and change fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DoorOptions {
    /// The longest message, either way. A longer one that comes closes its line. Default 256 KiB, and at most 16 MiB.
    pub max_message_len: usize,
    /// With this many bytes waiting to be sent on a line, it takes no more. Default 4 MiB.
    pub backlog: usize,
    /// A line that has brought no message for this long is closed. For one that was dialled, sending counts too. Default 60 s.
    pub idle: Duration,
    /// The most lines at once. At the limit, those that have brought no message give way first. Default 10,000.
    pub max_lines: usize,
    /// Those of TCP, WebSocket and TLS.
    pub lines: LineOptions,
    /// Those of KCP.
    #[cfg(feature = "kcp")]
    pub kcp: crate::KcpOptions,
}

impl Default for DoorOptions {
    fn default() -> Self {
        Self {
            max_message_len: 256 << 10,
            backlog: 4 << 20,
            idle: Duration::from_secs(60),
            max_lines: 10_000,
            lines: LineOptions::default(),
            #[cfg(feature = "kcp")]
            kcp: crate::KcpOptions::default(),
        }
    }
}

/// One connection of a [`Door`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LineId(u64);

/// What has happened at a [`Door`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are named for what they hold")]
pub enum DoorEvent {
    /// A client has sent its first message, which comes next. An address that a trusted proxy has passed on has port 0.
    #[non_exhaustive]
    Opened { line: LineId, carrier: Carrier, address: SocketAddr },
    /// Those of a line come whole, once, and in order.
    #[non_exhaustive]
    Message { line: LineId, data: Bytes },
    /// The last event of each line that was opened or dialled.
    #[non_exhaustive]
    Closed { line: LineId, why: Ending },
}

/// Why a [`Door`] did not take a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each says what it is")]
pub enum DoorError {
    #[error("the line is closed")]
    Closed,
    #[error("the message is longer than the {0} bytes that this line carries")]
    TooLong(usize),
    #[error("too much is waiting to be sent on this line")]
    Full,
}

struct Caller {
    max_len: usize,
    is_dialled: bool,
    is_closing: bool,
}

/// Whole messages over TCP, WebSocket, a QUIC stream or KCP, with none of the transport's sessions, classes or encryption.
///
/// It has no thread: call [`wait_event`](Self::wait_event), or [`poll_event`](Self::poll_event) every few milliseconds.
/// What is [sent](Self::send) leaves when the events next run out, or at a [`flush`](Self::flush).
pub struct Door {
    pub(crate) lines: Lines,
    listening: Vec<LocalAddress>,
    callers: BTreeMap<u64, Caller>,
    events: VecDeque<DoorEvent>,
    /// It is handing out the events of one read of the sockets.
    in_batch: bool,
}

impl Caller {
    #[cfg_attr(not(feature = "kcp"), allow(unused_variables, reason = "only KCP has a limit of its own"))]
    fn new(carrier: Carrier, is_dialled: bool, setup: &Setup) -> Self {
        let max_len = match carrier {
            #[cfg(feature = "kcp")]
            Carrier::Kcp => setup.kcp.max_message_len().min(setup.max_len),
            _ => setup.max_len,
        };
        Self { max_len, is_dialled, is_closing: false }
    }
}

impl Door {
    /// One that only dials.
    pub fn new(options: DoorOptions) -> Result<Self, HostError> {
        let max = 16 << 20;
        if !(1..=max).contains(&options.max_message_len) {
            return Err(ConfigError::OutOfRange { field: "max_message_len", min: 1, max }.into());
        }
        #[cfg(feature = "kcp")]
        options.kcp.check()?;
        let lines = Lines::new(Setup {
            cargo: Cargo::Messages,
            max_len: options.max_message_len,
            max_lines: options.max_lines,
            backlog: options.backlog.min(usize::MAX / 2),
            idle: options.idle,
            #[cfg(feature = "kcp")]
            kcp: options.kcp,
            ..Setup::for_packets(options.lines, 0, crate::Options::default().socket_buffer)
        });
        Ok(Self {
            lines,
            listening: Vec::new(),
            callers: BTreeMap::new(),
            events: VecDeque::new(),
            in_batch: false,
        })
    }

    /// Accepts clients at `addresses`, with commas between. Each is `HOST:PORT` after `tcp://`, `ws://`, `wss://`, `quic://` or `kcp://`.
    pub fn open(addresses: impl ToString, options: DoorOptions) -> Result<Self, HostError> {
        let mut door = Self::new(options)?;
        for address in Address::each(&addresses.to_string()) {
            let address = address?;
            let local = door.resolve(address)?;
            let listening =
                door.lines.listen(address.carrier, local).map_err(|error| HostError::Bind(local, error))?;
            door.listening.push(listening);
        }
        Ok(door)
    }

    fn resolve(&self, address: Address<'_>) -> Result<SocketAddr, HostError> {
        if matches!(address.carrier, Carrier::Udp | Carrier::WebTransport | Carrier::Relay) {
            return Err(address
                .refused("a door's carriers are tcp://, ws://, wss://, quic:// and kcp://")
                .into());
        } else if address.carrier.is_on_tcp() {
            self.lines.setup.options.check().map_err(HostError::Lines)?;
        }
        resolve(address.host)
    }

    /// Starts to connect, and takes messages at once. It blocks while a name is resolved. A failure comes as [`DoorEvent::Closed`].
    pub fn dial(&mut self, address: impl ToString) -> Result<LineId, HostError> {
        let address = address.to_string();
        let address = Address::parse(address.trim())?;
        let remote = self.resolve(address)?;
        #[cfg(feature = "tls")]
        if address.carrier.has_tls() && !self.lines.setup.options.tls.is_pinned() {
            return Err(address.refused("pin the server's certificate in `options.lines.tls` first").into());
        }
        let line = self.lines.dial(address, remote, None)?;
        self.lines.note_use(line, self.lines.now());
        self.callers.insert(line, Caller::new(address.carrier, true, &self.lines.setup));
        Ok(LineId(line))
    }

    /// Queues a message. To a WebSocket whose last message was text, one that is UTF-8 goes as text.
    pub fn send(&mut self, LineId(line): LineId, message: &[u8]) -> Result<(), DoorError> {
        let caller = self.callers.get(&line).filter(|it| !it.is_closing && self.lines.is_open(line));
        let &Caller { max_len, is_dialled, .. } = caller.ok_or(DoorError::Closed)?;
        if message.len() > max_len {
            return Err(DoorError::TooLong(max_len));
        } else if !self.lines.send(line, message) {
            return Err(DoorError::Full);
        } else if is_dialled {
            self.lines.note_use(line, self.lines.now());
        }
        Ok(())
    }

    /// Closes a line once what is queued has arrived, or after the [idle](DoorOptions::idle) time. KCP cannot tell the other side.
    pub fn close(&mut self, LineId(line): LineId) {
        self.callers.entry(line).and_modify(|caller| caller.is_closing = true);
        self.lines.finish(line);
    }

    /// Sends what is queued, now.
    pub fn flush(&mut self) {
        let now = self.lines.now();
        self.lines.flush(now);
        self.lines.sweep(now);
        self.note_closed();
    }

    fn note_closed(&mut self) {
        let known = self.lines.closed.drain(..).filter(|(line, _)| self.callers.remove(line).is_some());
        self.events.extend(known.map(|(line, why)| DoorEvent::Closed { line: LineId(line), why }));
    }

    fn receive(&mut self, until: Instant) {
        let setup = self.lines.setup.clone();
        self.lines.receive(until, &mut |route, message| {
            let (line, carrier) = (LineId(route.line), route.carrier);
            let caller = self.callers.entry(route.line).or_insert_with(|| {
                let address = (route.remote.ip().to_canonical(), route.remote.port()).into();
                self.events.push_back(DoorEvent::Opened { line, carrier, address });
                Caller::new(carrier, false, &setup)
            });
            if !caller.is_closing {
                self.events.push_back(DoorEvent::Message { line, data: Bytes::copy_from_slice(message) });
            }
        });
        self.note_closed();
    }

    /// The next event, if there is one. Call it until it returns `None`.
    pub fn poll_event(&mut self) -> Option<DoorEvent> {
        // One read a round, so that busy sockets cannot keep the game in its event loop.
        if !self.in_batch && self.events.is_empty() {
            self.receive(self.lines.setup.origin);
        }
        if self.events.is_empty() {
            self.flush();
        }
        self.in_batch = !self.events.is_empty();
        self.events.pop_front()
    }

    /// The next event, waiting up to `timeout` for one.
    pub fn wait_event(&mut self, timeout: Duration) -> Option<DoorEvent> {
        let mut end = None;
        while self.events.is_empty() {
            self.flush();
            let now = self.lines.now();
            if !self.events.is_empty() || end.is_some_and(|end| now >= end) {
                break;
            }
            let until = self.lines.deadline().min(*end.get_or_insert(now + timeout)).min(now + LONGEST_SLEEP);
            self.receive(self.lines.setup.origin + (until - Time::ZERO));
        }
        self.events.pop_front()
    }

    /// When there is next work, unless a socket or the game makes some.
    pub fn next_wake(&self) -> Instant {
        let due = if self.events.is_empty() { self.lines.deadline() } else { Time::ZERO };
        self.lines.setup.origin + (due.min(self.lines.now() + LONGEST_SLEEP) - Time::ZERO)
    }

    /// Where it listens, in the order in which it was told.
    pub fn listening(&self) -> &[LocalAddress] {
        &self.listening
    }

    /// How many lines are open, and why the others were closed.
    pub fn stats(&self) -> LineStats {
        self.lines.stats()
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        self.flush();
    }
}

impl fmt::Debug for Door {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Door").field("listening", &self.listening).finish_non_exhaustive()
    }
}
