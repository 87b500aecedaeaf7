//! One connection.

use std::io;
use std::net::{IpAddr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use tickwire_wire::{Path, Time};

use super::LineOptions;
use crate::Carrier;
use crate::address::Route;
use crate::waiter::Watched;

/// The bytes that may wait for room in the system's buffer: on a line that has carried no session, and on one that has.
pub(super) const BACKLOGS: [usize; 2] = [16 << 10, 256 << 10];

/// Why a line is closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(
    not(all(feature = "tcp", feature = "websocket")),
    allow(dead_code, reason = "some are one carrier's")
)]
pub(super) enum Fault {
    Ended,
    Failed,
    Silent,
    NoSession,
    Abandoned,
    Oversized,
    WrongProtocol,
    Forbidden,
    CrowdedOut,
}

impl From<io::Error> for Fault {
    fn from(_: io::Error) -> Self {
        Self::Failed
    }
}

/// How packets travel in a stream of bytes. No call blocks.
pub(super) trait Framing: Send {
    /// Reads at most as much as `buffer` holds, and gives `take` each packet that is whole, with the client's address if a proxy told it.
    fn receive(
        &mut self,
        buffer: &mut [u8],
        take: &mut dyn FnMut(Option<IpAddr>, &mut [u8]),
    ) -> Result<(), Fault>;

    /// Returns whether it was taken, which it is not if over `most` bytes wait.
    fn queue(&mut self, packet: &[u8], most: usize) -> bool;

    /// Returns whether nothing waits for room any more.
    fn flush(&mut self) -> Result<bool, Fault>;
}

/// `place` is what a client dials.
#[allow(unused_variables, reason = "each carrier needs only some")]
fn framing(
    carrier: Carrier,
    stream: &Arc<TcpStream>,
    place: Option<&str>,
    options: &Arc<LineOptions>,
) -> io::Result<Box<dyn Framing>> {
    match carrier {
        #[cfg(feature = "tcp")]
        Carrier::Tcp => Ok(Box::new(super::framed::Framed::new(stream.clone()))),
        #[cfg(feature = "websocket")]
        Carrier::WebSocket => Ok(Box::new(super::websocket::Socket::new(stream.clone(), place, options))),
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}

pub(super) struct Line {
    pub(super) socket: Watched<Arc<TcpStream>>,
    framing: Box<dyn Framing>,
    route: Route,
    is_connecting: bool,
    is_blocked: bool,
    pub(super) is_unflushed: bool,
    has_spoken: bool,
    has_had_session: bool,
    /// When it was opened, or last seen to carry a session.
    useful_at: Time,
}

impl Line {
    pub(super) fn accept(
        stream: TcpStream,
        route: Route,
        options: &Arc<LineOptions>,
        now: Time,
    ) -> io::Result<Self> {
        options.prepare((&stream).into())?;
        Self::new(stream, route, None, options, now)
    }

    pub(super) fn dial(route: Route, place: &str, options: &Arc<LineOptions>, now: Time) -> io::Result<Self> {
        let mut line = Self::new(options.connect(route.remote)?, route, Some(place), options, now)?;
        line.is_connecting = true;
        line.socket.want(false, true).map(|()| line)
    }

    fn new(
        stream: TcpStream,
        route: Route,
        place: Option<&str>,
        options: &Arc<LineOptions>,
        now: Time,
    ) -> io::Result<Self> {
        let stream = Arc::new(stream);
        let (framing, socket) = (framing(route.carrier, &stream, place, options)?, Watched::new(stream));
        let [is_connecting, is_blocked, is_unflushed, has_spoken, has_had_session] = [false; _];
        Ok(Self {
            socket,
            framing,
            route,
            is_connecting,
            is_blocked,
            is_unflushed,
            has_spoken,
            has_had_session,
            useful_at: now,
        })
    }

    /// Call when its socket is ready.
    pub(super) fn serve(
        &mut self,
        buffer: &mut [u8],
        options: &LineOptions,
        take: &mut impl FnMut(Path, &mut [u8]),
    ) -> Result<(), Fault> {
        if std::mem::take(&mut self.is_connecting) && self.socket.take_error()?.is_some() {
            return Err(Fault::Failed);
        }
        let route = self.route;
        self.framing.receive(buffer, &mut |client, packet| {
            take(Route { remote: client.map_or(route.remote, |ip| (ip, 0).into()), ..route }.path(), packet);
        })?;
        self.has_spoken = true;
        options.hurry_acks(&self.socket);
        self.flush()
    }

    pub(super) fn queue(&mut self, packet: &[u8]) -> bool {
        // What is queued counts until it is written, so a burst must not wait for the flush.
        let most = BACKLOGS[usize::from(self.has_had_session)];
        self.framing.queue(packet, most)
            || !self.is_blocked && self.write().is_ok() && self.framing.queue(packet, most)
    }

    pub(super) fn flush(&mut self) -> Result<(), Fault> {
        self.is_unflushed = false;
        self.write()
    }

    fn write(&mut self) -> Result<(), Fault> {
        if !self.is_connecting {
            self.is_blocked = !self.framing.flush()?;
            self.socket.want(true, self.is_blocked)?;
        }
        Ok(())
    }

    pub(super) const fn note_session(&mut self, now: Time) {
        (self.has_had_session, self.useful_at) = (true, now);
    }

    /// Why it is of no use, if it has been for so long.
    pub(super) fn idleness(&self, now: Time, patience: Duration) -> Option<Fault> {
        (now >= self.useful_at + patience).then_some(match (self.has_had_session, self.has_spoken) {
            (true, _) => Fault::Abandoned,
            (false, true) => Fault::NoSession,
            (false, false) => Fault::Silent,
        })
    }
}
