use std::net::UdpSocket;
use std::{fmt, io};

use tickwire_transport::Endpoint;
use tickwire_wire::{Node, Time};

use crate::Host;
use crate::address::Route;
use crate::socket::{self, BATCH, Datagram};

/// A server's UDP sockets, for a [branch](Endpoint::branch) on another thread to send by.
pub struct Outlet {
    sockets: Vec<(u8, UdpSocket)>,
    gateway_pass: Option<u64>,
    batch: Box<[Datagram]>,
}

impl Outlet {
    /// One for the sockets that this host listens on.
    pub fn of(host: &Host) -> io::Result<Self> {
        let state = host.shared.lock();
        let sockets = state.pump.sockets.all().iter().map(|it| Ok((it.number, it.udp.try_clone()?)));
        Ok(Self {
            sockets: sockets.collect::<io::Result<_>>()?,
            gateway_pass: state.pump.gateway_pass,
            batch: Datagram::batch(),
        })
    }

    /// Sends all that is due, and returns how many packets the system refused. `now` counts from the host's [origin](Host::origin).
    pub fn flush(&mut self, branch: &mut Endpoint, now: Time) -> u64 {
        let (mut failures, mut count) = (0, BATCH);
        while count == BATCH {
            let filled = self.batch.iter_mut().map_while(|Datagram { route, len, buffer, .. }| {
                branch
                    .poll_transmit(now, buffer)
                    .map(|sent| (*route, *len) = (Route::of(&sent.path), sent.len))
            });
            count = filled.count();
            self.batch[..count].iter_mut().for_each(|datagram| datagram.aim_at_gateway(self.gateway_pass));
            let find = |number| self.sockets.iter().find(|it| it.0 == number).map(|it| &it.1);
            failures += socket::send_each(&self.batch[..count], find);
        }
        failures
    }
}

impl fmt::Debug for Outlet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outlet").field("sockets", &self.sockets).finish_non_exhaustive()
    }
}
