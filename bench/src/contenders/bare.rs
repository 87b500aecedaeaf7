//! The link alone: each message is one datagram, and a lost one is gone.

use tickwire::wire::Time;

use super::{End, Pair, Sink};

#[derive(Default)]
struct Bare {
    outgoing: Vec<Vec<u8>>,
    incoming: Vec<Vec<u8>>,
}

pub fn pair() -> Pair {
    [(); 2].map(|()| Box::new(Bare::default()) as _)
}

impl End for Bare {
    fn send(&mut self, _: Time, message: &[u8]) -> bool {
        self.outgoing.push(message.to_vec());
        true
    }

    fn input(&mut self, _: Time, _: Time, datagram: &mut [u8]) {
        self.incoming.push(datagram.to_vec());
    }

    fn receive(&mut self, _: Time, messages: Sink<'_>) {
        self.incoming.drain(..).for_each(|message| messages(&message));
    }

    fn flush(&mut self, _: Time, datagrams: Sink<'_>) {
        self.outgoing.drain(..).for_each(|message| datagrams(&message));
    }

    fn is_reliable(&self) -> bool {
        false
    }
}
