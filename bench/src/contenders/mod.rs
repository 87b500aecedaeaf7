//! Every library behind one interface: two connected ends of a reliable, ordered channel.

pub mod bare;
pub mod enet;
pub mod fec;
pub mod kcp;
pub mod quinn;
pub mod renet;
pub mod tickwire;

use ::tickwire::wire::{Channel, Time};

pub type Sink<'a> = &'a mut dyn FnMut(&[u8]);
pub type Pair = [Box<dyn End>; 2];

/// Makes a pair for messages of this length.
pub type Make = fn(usize) -> Pair;

pub trait End {
    /// Queues a message. Returns `false` if there is no room for it now.
    fn send(&mut self, now: Time, message: &[u8]) -> bool;
    /// The same, for a library that has such a channel. Any other sends it in order with the rest.
    fn send_on(&mut self, now: Time, _channel: Channel, message: &[u8]) -> bool {
        self.send(now, message)
    }
    /// `arrival` is for a library that can be told when a datagram came.
    fn input(&mut self, now: Time, arrival: Time, datagram: &mut [u8]);
    fn receive(&mut self, now: Time, messages: Sink<'_>);
    /// Runs timers, and hands over what is to be sent.
    fn flush(&mut self, now: Time, datagrams: Sink<'_>);
    /// When `flush` next has work, for a library that can tell.
    fn deadline(&self) -> Time {
        Time::NEVER
    }
    /// The bytes to send in a tick of this length, for a library that can tell.
    fn budget(&self, _tick_us: u64) -> usize {
        0
    }
    fn is_reliable(&self) -> bool {
        true
    }
    fn is_connected(&mut self) -> bool {
        true
    }
}
