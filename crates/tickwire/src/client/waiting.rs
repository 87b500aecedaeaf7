//! What a tool can do, and a page cannot.

use std::time::Duration;

use super::{Answer, Client, Connection, Event, Request};
use crate::transport::Reason;

/// How long one wait for the network lasts, if nothing is due sooner.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

impl Connection {
    fn wait_until(&mut self, timeout: Duration, is_done: impl Fn(&Client) -> bool) {
        let end = self.now() + timeout;
        loop {
            self.flush();
            if is_done(&self.client) {
                return;
            }
            let now = self.now();
            match self.host.wait_event((self.client.poll_deadline().min(end) - now).min(LONGEST_WAIT)) {
                Some(event) => self.client.handle_event(self.now(), event),
                None if now >= end => return,
                None => {}
            }
        }
    }

    /// The next event, waiting up to `timeout` for one.
    pub fn wait_event(&mut self, timeout: Duration) -> Option<Event> {
        if !self.client.has_event() {
            self.wait_until(timeout, Client::has_event);
        }
        self.client.poll_event()
    }

    /// Waits until the player is let in, through any queue, or gives the reason that they are not. Events are left to be polled.
    pub fn log_in(&mut self) -> Result<(), Reason> {
        self.wait_until(Duration::MAX, |client| client.welcome().is_some() || client.closed().is_some());
        self.client.closed().cloned().map_or(Ok(()), Err)
    }

    /// Waits for that, makes a call, and waits for its answer. Events are left to be polled.
    pub fn call<R: Request>(&mut self, request: &R) -> Answer<R> {
        self.log_in().map_err(super::Failure::from)?;
        let call = self.client.call(request);
        self.wait_until(Duration::MAX, |_| call.is_answered());
        call.answer().expect("every call gets an answer")
    }
}
