use std::io;
use std::net::UdpSocket;
use std::sync::Arc;
use std::time::Instant;

use polling::{Event, Events, Poller};

/// Sleeps until one of some sockets can be read, or a time comes, to within microseconds.
pub(crate) struct Waiter {
    pub(crate) poller: Arc<Poller>,
    sockets: Vec<Arc<UdpSocket>>,
    ready: Events,
}

impl Waiter {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self { poller: Arc::new(Poller::new()?), sockets: Vec::new(), ready: Events::new() })
    }

    #[allow(unsafe_code, reason = "sockets: the poller takes them by descriptor")]
    pub(crate) fn add(&mut self, socket: Arc<UdpSocket>) -> io::Result<()> {
        // SAFETY: `self.sockets` keeps the socket open until `drop` has taken it out of the poller.
        unsafe { self.poller.add(&*socket, Event::readable(self.sockets.len()))? };
        self.sockets.push(socket);
        Ok(())
    }

    /// Returns the places of the sockets that can be read. It may return early, with none.
    pub(crate) fn wait(&mut self, until: Instant) -> impl Iterator<Item = usize> {
        // Each report disarms its socket. Both calls fail only for a closed descriptor.
        for event in self.ready.iter() {
            self.poller
                .modify(&*self.sockets[event.key], Event::readable(event.key))
                .expect("the socket is open");
        }
        self.ready.clear();
        self.poller.wait_deadline(&mut self.ready, until).expect("the poller is open");
        self.ready.iter().map(|event| event.key)
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        self.sockets.iter().for_each(|socket| _ = self.poller.delete(&**socket));
    }
}
