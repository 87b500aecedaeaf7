//! Every library behind one interface: two connected ends of a reliable, ordered channel.

pub mod enet;
pub mod kcp;
pub mod quinn;
pub mod renet;
pub mod tickwire;

use ::tickwire::wire::Time;

pub type Sink<'a> = &'a mut dyn FnMut(&[u8]);
pub type Pair = [Box<dyn End>; 2];

pub trait End {
    /// Queues a message. Returns `false` if there is no room for it now.
    fn send(&mut self, now: Time, message: &[u8]) -> bool;
    /// `arrival` is for a library that can be told when a datagram came.
    fn input(&mut self, now: Time, arrival: Time, datagram: &mut [u8]);
    fn receive(&mut self, now: Time, messages: Sink<'_>);
    /// Runs timers, and hands over what is to be sent.
    fn flush(&mut self, now: Time, datagrams: Sink<'_>);
    fn is_connected(&mut self) -> bool {
        true
    }
}
