//! While its server is out of reach, a client of a cluster also waits at another node's door. Whichever answers first has it.

use std::time::Duration;

use tickwire_transport::{Endpoint, PeerId, Reason, Trust};
use tickwire_wire::Time;

use crate::protocol::Refuge;
use crate::{Code, Failure};

/// Most interruptions are over sooner.
const PATIENCE: Duration = Duration::from_secs(2);
const RETRY_AFTER: Duration = Duration::from_millis(500);
/// Its addresses follow the cluster's changes, and its token the keys'.
const RENEW_EVERY: Duration = Duration::from_secs(60);
/// How long it goes on trying, once the session is known to be lost.
const LAST_TRY: Duration = Duration::from_secs(30);

pub(crate) struct Scout {
    refuge: Option<Refuge>,
    renew_at: Time,
    pub(crate) peer: Option<PeerId>,
    pub(crate) is_connected: bool,
    dial_at: Time,
    tries: usize,
    /// Why the session has ended, and when that is told if no other has begun.
    pub(crate) loss: Option<(Reason, Time)>,
    /// Peers to close.
    pub(crate) spent: Vec<PeerId>,
}

impl Scout {
    pub(crate) const fn new() -> Self {
        let (renew_at, dial_at) = (Time::NEVER, Time::NEVER);
        Self {
            refuge: None,
            renew_at,
            peer: None,
            is_connected: false,
            dial_at,
            tries: 0,
            loss: None,
            spent: Vec::new(),
        }
    }

    pub(crate) fn learn(&mut self, now: Time, refuge: Refuge) {
        (self.refuge, self.renew_at) = (Some(refuge), now + RENEW_EVERY);
    }

    /// Whether to ask for a new refuge now.
    pub(crate) fn take_renewal(&mut self, now: Time) -> bool {
        let is_due = now >= self.renew_at;
        self.renew_at = if is_due { now + RENEW_EVERY } else { self.renew_at };
        is_due
    }

    pub(crate) fn on_interrupted(&mut self, now: Time) {
        self.dial_at = self.refuge.as_ref().map_or(Time::NEVER, |_| now + PATIENCE);
    }

    /// The session may have moved, and the token may have been spent.
    pub(crate) fn on_restored(&mut self) {
        self.renew_at = self.refuge.as_ref().map_or(Time::NEVER, |_| Time::ZERO);
        self.recall();
    }

    pub(crate) fn recall(&mut self) {
        self.spent.extend(self.peer.take());
        (self.dial_at, self.is_connected, self.loss) = (Time::NEVER, false, None);
    }

    pub(crate) fn on_refused(&mut self, now: Time, why: &Failure) {
        (self.peer, self.is_connected, self.dial_at) = (None, false, now + RETRY_AFTER);
        if [Code::FORBIDDEN, Code::BANNED].contains(&why.code) {
            (self.refuge, self.dial_at) = (None, Time::NEVER);
            self.loss.iter_mut().for_each(|(_, until)| *until = now);
        }
    }

    /// Returns whether a session that has ended so is worth a new one.
    pub(crate) fn on_closed(&mut self, now: Time, reason: &Reason) -> bool {
        let is_failure =
            *reason == Reason::SessionLost || Failure::from(reason.clone()).code == Code::UNAVAILABLE;
        match self.refuge.is_some() && is_failure {
            true => (self.loss, self.dial_at) = (Some((reason.clone(), now + LAST_TRY)), now),
            false => self.recall(),
        }
        self.loss.is_some()
    }

    pub(crate) fn update(&mut self, now: Time, endpoint: &mut Endpoint) {
        self.spent.drain(..).for_each(|peer| endpoint.close_now(peer, Reason::Finished));
        if let Some(refuge) = self.refuge.as_ref().filter(|_| now >= self.dial_at && self.peer.is_none()) {
            // A node takes a token once, so each try begins with another.
            let mut addresses = Vec::from_iter(refuge.addresses.split(','));
            let turn = self.tries % addresses.len();
            addresses.rotate_left(turn);
            let trust = refuge.token.parse().ok().map(Trust::token);
            self.peer = trust.and_then(|trust| endpoint.connect(&addresses.join(","), trust).ok());
            (self.dial_at, self.tries) = (now + RETRY_AFTER, self.tries + 1);
        }
    }

    pub(crate) fn deadline(&self) -> Time {
        let dial_at = if self.peer.is_none() { self.dial_at } else { Time::NEVER };
        let later = dial_at.min(self.renew_at).min(self.loss.as_ref().map_or(Time::NEVER, |loss| loss.1));
        if self.spent.is_empty() && !self.is_connected { later } else { Time::ZERO }
    }
}
