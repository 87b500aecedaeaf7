use std::time::{Duration, Instant};
use std::{fmt, io};

use crate::pump::LONGEST_SLEEP;
use crate::{Host, Watch};

/// Many [polled](crate::Driver::Polled) hosts on one thread, each with its own socket: for load tests.
pub struct Swarm {
    hosts: Vec<Host>,
    deadlines: Vec<Instant>,
    watch: Watch,
}

impl Swarm {
    /// An empty swarm.
    pub fn new() -> io::Result<Self> {
        Ok(Self { hosts: Vec::new(), deadlines: Vec::new(), watch: Watch::new()? })
    }

    /// Adds a host. Hosts are numbered from 0, in the order of adding.
    pub fn add(&mut self, host: Host) -> io::Result<()> {
        self.watch.add_host(&host, self.hosts.len())?;
        self.hosts.push(host);
        self.deadlines.push(Instant::now());
        Ok(())
    }

    /// Waits up to `timeout`, then calls `serve` for each host that has work. It should poll all events.
    pub fn serve(&mut self, timeout: Duration, mut serve: impl FnMut(usize, &mut Host)) {
        let start = Instant::now();
        let until = self.deadlines.iter().copied().fold(start + timeout.min(LONGEST_SLEEP), Instant::min);
        self.watch.wait(until).for_each(|number| self.deadlines[number] = start);
        let now = Instant::now();
        for (number, (host, deadline)) in self.hosts.iter_mut().zip(&mut self.deadlines).enumerate() {
            if *deadline <= now {
                serve(number, host);
                *deadline = host.next_wake();
            }
        }
    }
}

impl fmt::Debug for Swarm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Swarm").field("hosts", &self.hosts.len()).finish_non_exhaustive()
    }
}
