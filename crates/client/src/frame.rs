//! What takes a client's events in each frame.

use tickwire_wire::Time;

use crate::{Client, Event, Failure};

/// A player that a program plays, in a load test or on a simulated network.
pub trait Robot {
    /// Runs one frame: takes the client's events, and makes its calls and its play.
    fn frame(&mut self, now: Time, events: &[Event], client: &mut Client);
}

impl<F: FnMut(Time, &[Event], &mut Client)> Robot for F {
    fn frame(&mut self, now: Time, events: &[Event], client: &mut Client) {
        self(now, events, client);
    }
}

/// A game that rides on a client: a `HostedMatch` or a `RelayedMatch`. Give it to a `Connection` or a `TestServer` in each frame.
pub trait Match {
    /// Takes all of the client's events since the last update, runs the ticks that are due, and queues what is to be sent.
    ///
    /// It fails if there is no way into the match, if this machine is put out of it, or if the session is lost.
    fn update(
        &mut self,
        clock: &dyn Fn() -> Time,
        events: &[Event],
        client: &mut Client,
    ) -> Result<(), Failure>;
}
