use std::io;
use std::sync::Arc;
use std::time::Instant;

use polling::{Events, Poller};

/// Sleeps until a socket that reports to it can be read, or a time comes, to within microseconds.
pub(crate) struct Waiter {
    pub(crate) poller: Arc<Poller>,
    ready: Events,
}

impl Waiter {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self { poller: Arc::new(Poller::new()?), ready: Events::new() })
    }

    /// Returns the keys of the sockets that can be read. It may return early, with none.
    pub(crate) fn wait(&mut self, until: Instant) -> impl Iterator<Item = usize> {
        self.ready.clear();
        self.poller.wait_deadline(&mut self.ready, until).expect("the poller is open");
        self.ready.iter().map(|event| event.key)
    }
}
