#[cfg(target_os = "linux")]
mod epoll;

use std::io;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Instant;

use polling::{AsSource, Event, Events, PollMode, Poller};

/// How many sockets the system reports in one call. The next reports the others first.
const MAX_READY: usize = 256;

/// Sleeps until a socket that reports to it is ready, or a time comes, to within microseconds.
pub(crate) struct Waiter {
    pub(crate) poller: Arc<Poller>,
    events: Events,
    ready: Vec<usize>,
    #[cfg(target_os = "linux")]
    shortcut: epoll::Shortcut,
}

impl Waiter {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self {
            poller: Arc::new(Poller::new()?),
            events: Events::with_capacity(MAX_READY.try_into().expect("it is not 0")),
            ready: Vec::new(),
            #[cfg(target_os = "linux")]
            shortcut: epoll::Shortcut::default(),
        })
    }

    /// Has it report `key` whenever the socket can be read.
    pub(crate) fn watch<S: AsSource>(&self, socket: S, key: usize) -> io::Result<Watched<S>> {
        let mut socket = Watched::new(socket);
        socket.report_to(&self.poller, key).map(|()| socket)
    }

    /// Returns the keys of the sockets that are ready. It may return early, with none.
    pub(crate) fn wait(&mut self, until: Instant) -> impl Iterator<Item = usize> {
        self.ready.clear();
        let (mut until, mut known) = (until, 0);
        // A server that waits once a tick must hear of all. Two places may have gone to the poller's own events.
        while self.look(until) + 2 >= MAX_READY {
            self.ready.sort();
            self.ready.dedup();
            if std::mem::replace(&mut known, self.ready.len()) == self.ready.len() {
                break;
            }
            until = Instant::now();
        }
        self.ready.iter().copied()
    }

    /// Adds keys, and returns how many.
    fn look(&mut self, until: Instant) -> usize {
        let before = self.ready.len();
        #[cfg(target_os = "linux")]
        if self.shortcut.wait(&self.poller, until, &mut self.ready).is_some() {
            return self.ready.len() - before;
        }
        self.events.clear();
        self.poller.wait_deadline(&mut self.events, until).expect("the poller is open");
        self.ready.extend(self.events.iter().map(|event| event.key));
        self.ready.len() - before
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

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::net::UdpSocket;

    use super::*;

    #[test]
    fn one_wait_reports_all_that_are_ready_and_each_notification_ends_one() {
        let mut waiter = Waiter::new().unwrap();
        let far = Instant::now() + std::time::Duration::from_secs(3600);
        for _ in 0..3 {
            waiter.poller.notify().unwrap();
            assert_eq!(waiter.wait(far).count(), 0);
        }
        let sockets = Vec::from_iter(
            (0..600).map(|key| waiter.watch(UdpSocket::bind("127.0.0.1:0").unwrap(), key).unwrap()),
        );
        sockets.iter().for_each(|it| _ = it.send_to(b"a", it.local_addr().unwrap()).unwrap());
        assert_eq!(BTreeSet::from_iter(waiter.wait(far)).len(), 600);
    }
}
