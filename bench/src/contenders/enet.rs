use std::cell::Cell;
use std::convert::Infallible;
use std::rc::Rc;

use rusty_enet::{Event, Host, HostSettings, Packet, PeerID, ReadWrite};
use tickwire::wire::Time;

use super::{End, Pair, Sink};

struct Enet {
    host: Host<ReadWrite<(), Infallible>>,
    clock: Rc<Cell<Time>>,
    peer: Option<PeerID>,
    has_input: bool,
    received: Vec<Packet>,
}

/// Its throttle never slows down.
pub fn pair() -> Pair {
    [true, false].map(|dials| {
        let clock = Rc::new(Cell::new(Time::ZERO));
        let reader = clock.clone();
        // ENet takes a time of 0 for "never".
        let time = Box::new(move || reader.get().plus_micros(1000) - Time::ZERO);
        let settings =
            HostSettings { peer_limit: 1, channel_limit: 1, time, seed: Some(1), ..HostSettings::default() };
        let mut host = Host::new(ReadWrite::new(), settings).unwrap();
        if dials {
            host.connect((), 1, 0).unwrap();
        }
        Box::new(Enet { host, clock, peer: None, has_input: false, received: Vec::new() }) as _
    })
}

impl Enet {
    fn service(&mut self, now: Time) {
        self.clock.set(now);
        while let Some(event) = self.host.service().unwrap() {
            match event {
                Event::Connect { peer, .. } => {
                    peer.set_throttle(5000, 2, 0);
                    self.peer = Some(peer.id());
                }
                Event::Receive { packet, .. } => self.received.push(packet),
                Event::Disconnect { .. } => self.peer = None,
            }
        }
    }
}

impl End for Enet {
    fn send(&mut self, _: Time, message: &[u8]) -> bool {
        self.peer.is_some_and(|peer| self.host.peer_mut(peer).send(0, &Packet::reliable(message)).is_ok())
    }

    fn input(&mut self, _: Time, _: Time, datagram: &mut [u8]) {
        self.host.socket_mut().write((), datagram.to_vec());
        self.has_input = true;
    }

    fn receive(&mut self, now: Time, messages: Sink<'_>) {
        if std::mem::take(&mut self.has_input) {
            self.service(now);
        }
        self.received.drain(..).for_each(|packet| messages(packet.data()));
    }

    fn flush(&mut self, now: Time, datagrams: Sink<'_>) {
        self.service(now);
        while let Some(((), datagram)) = self.host.socket_mut().read() {
            datagrams(&datagram);
        }
    }

    fn is_connected(&mut self) -> bool {
        self.peer.is_some()
    }
}
