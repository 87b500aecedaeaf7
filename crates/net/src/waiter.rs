use std::io;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Instant;

use polling::{AsSource, Event, Events, PollMode, Poller};

/// Sleeps until a socket that reports to it can be read, or a time comes, to within microseconds.
pub(crate) struct Waiter {
    pub(crate) poller: Arc<Poller>,
    ready: Events,
}

impl Waiter {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self { poller: Arc::new(Poller::new()?), ready: Events::new() })
    }

    /// Has it report `key` whenever the socket can be read.
    #[allow(unsafe_code, reason = "sockets: the poller takes them by descriptor")]
    pub(crate) fn watch<S: AsSource>(&self, socket: S, key: usize) -> io::Result<Watched<S>> {
        // SAFETY: `Watched` owns the socket, and takes it out of the poller before it is closed.
        unsafe { self.poller.add_with_mode(&socket.source(), Event::readable(key), PollMode::Level)? };
        Ok(Watched { socket, poller: self.poller.clone() })
    }

    /// Returns the keys of the sockets that can be read. It may return early, with none.
    pub(crate) fn wait(&mut self, until: Instant) -> impl Iterator<Item = usize> {
        self.ready.clear();
        self.poller.wait_deadline(&mut self.ready, until).expect("the poller is open");
        self.ready.iter().map(|event| event.key)
    }
}

/// A socket that reports to one waiter for as long as it lives.
pub(crate) struct Watched<S: AsSource> {
    socket: S,
    poller: Arc<Poller>,
}

impl<S: AsSource> Deref for Watched<S> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.socket
    }
}

impl<S: AsSource> Drop for Watched<S> {
    fn drop(&mut self) {
        _ = self.poller.delete(self.socket.source());
    }
}
