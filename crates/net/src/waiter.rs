use std::io;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Instant;

use polling::{AsSource, Event, Events, PollMode, Poller};

/// Sleeps until a socket that reports to it is ready, or a time comes, to within microseconds.
pub(crate) struct Waiter {
    pub(crate) poller: Arc<Poller>,
    ready: Events,
}

impl Waiter {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self { poller: Arc::new(Poller::new()?), ready: Events::new() })
    }

    /// Has it report `key` whenever the socket can be read.
    pub(crate) fn watch<S: AsSource>(&self, socket: S, key: usize) -> io::Result<Watched<S>> {
        let mut socket = Watched::new(socket);
        socket.report_to(&self.poller, key).map(|()| socket)
    }

    /// Returns the keys of the sockets that are ready. It may return early, with none.
    pub(crate) fn wait(&mut self, until: Instant) -> impl Iterator<Item = usize> {
        self.ready.clear();
        self.poller.wait_deadline(&mut self.ready, until).expect("the poller is open");
        self.ready.iter().map(|event| event.key)
    }
}

/// A socket that reports to some pollers for as long as it lives.
pub(crate) struct Watched<S: AsSource> {
    socket: S,
    /// Each with the key that it knows the socket by.
    pollers: Vec<(Arc<Poller>, usize)>,
    /// Whether it reports that it can be read, and that it can be written.
    wants: (bool, bool),
}

impl<S: AsSource> Watched<S> {
    pub(crate) const fn new(socket: S) -> Self {
        Self { socket, pollers: Vec::new(), wants: (true, false) }
    }

    #[allow(unsafe_code, reason = "sockets: the poller takes them by descriptor")]
    pub(crate) fn report_to(&mut self, poller: &Arc<Poller>, key: usize) -> io::Result<()> {
        let event = Event::new(key, self.wants.0, self.wants.1);
        // SAFETY: this owns the socket, and takes it out of every poller before it is closed.
        unsafe { poller.add_with_mode(&self.socket.source(), event, PollMode::Level)? };
        self.pollers.push((poller.clone(), key));
        Ok(())
    }

    pub(crate) fn want(&mut self, reads: bool, writes: bool) -> io::Result<()> {
        if std::mem::replace(&mut self.wants, (reads, writes)) == (reads, writes) {
            return Ok(());
        }
        self.pollers.iter().try_for_each(|(poller, key)| {
            poller.modify_with_mode(self.socket.source(), Event::new(*key, reads, writes), PollMode::Level)
        })
    }
}

impl<S: AsSource> Deref for Watched<S> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.socket
    }
}

impl<S: AsSource> Drop for Watched<S> {
    fn drop(&mut self) {
        self.pollers.iter().for_each(|(poller, _)| _ = poller.delete(self.socket.source()));
    }
}
