use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Instant;
use std::{fmt, io};

use polling::Poller;

use crate::waiter::Waiter;
use crate::{Door, Host};

/// Lets one thread sleep on several [polled](crate::Driver::Polled) hosts and doors, and others wake it.
pub struct Watch(Waiter);

struct Bell(Arc<Poller>);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.0.notify().expect("the poller is open");
    }
}

impl Watch {
    /// One that watches nothing yet.
    pub fn new() -> io::Result<Self> {
        Waiter::new().map(Self)
    }

    /// Has it report `key`, which is under 2^32, whenever the host has something to read.
    pub fn add_host(&mut self, host: &Host, key: usize) -> io::Result<()> {
        host.shared.lock().pump.report_to(&self.0.poller, key)
    }

    /// The same for a door.
    pub fn add_door(&mut self, door: &mut Door, key: usize) -> io::Result<()> {
        door.lines.report_to(&self.0.poller, key)
    }

    /// What ends the wait that is going on, or else the next.
    pub fn waker(&self) -> Waker {
        Arc::new(Bell(self.0.poller.clone())).into()
    }

    /// Sleeps until something is ready or the time comes, and gives the keys of what is. It may return early, with none.
    pub fn wait(&mut self, until: Instant) -> impl Iterator<Item = usize> {
        self.0.wait(until)
    }
}

impl fmt::Debug for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watch").finish_non_exhaustive()
    }
}
