//! While its server is out of reach, a client of a cluster also waits at another node's door. Whichever answers first has it.

use std::time::Duration;

use tickwire_transport::{Endpoint, PeerId, Reason, Trust};
use tickwire_wire::Time;

use crate::protocol::Refuge;
use crate::{Code, Failure};

/// Most interruptions are over sooner.
const PATIENCE: Duration = Duration::from_secs(2);
const RETRY_AFTER: Duration = Duration::from_millis(500);
/// How long the node's answer to a greeting is waited for, once the old session is back or has been replaced.
const LAST_WORD: Duration = Duration::from_secs(3);
/// How long it waits at a door that has fallen silent.
const DOOR_PATIENCE: Duration = Duration::from_secs(5);
/// Its addresses follow the cluster's changes, and its token the keys'.
const RENEW_EVERY: Duration = Duration::from_secs(60);
/// How long it goes on trying, once the session is known to be lost.
const LAST_TRY: Duration = Duration::from_secs(30);

/// The node at which it waits.
struct Door {
    peer: PeerId,
    owes_greeting: bool,
    /// From then on that node may end the old session at any moment.
    has_greeted: bool,
    /// When it gives up a silent node for the next.
    leave_at: Time,
}

pub(crate) struct Scout {
    refuge: Option<Refuge>,
    renew_at: Time,
    door: Option<Door>,
    recall_at: Time,
    has_left: bool,
    dial_at: Time,
    tries: usize,
    /// Why the session has ended, and when that is told if no other has begun.
    pub(crate) loss: Option<(Reason, Time)>,
    /// Peers to close.
    pub(crate) spent: Vec<PeerId>,
}

impl Scout {
    pub(crate) const fn new() -> Self {
        Self {
            refuge: None,
            renew_at: Time::NEVER,
            door: None,
            recall_at: Time::NEVER,
            has_left: false,
            dial_at: Time::NEVER,
            tries: 0,
            loss: None,
            spent: Vec::new(),
        }
    }

    pub(crate) fn peer(&self) -> Option<PeerId> {
        self.door.as_ref().map(|door| door.peer)
    }

    fn has_greeted(&self) -> bool {
        self.door.as_ref().is_some_and(|door| door.has_greeted)
    }

    pub(crate) fn on_connected(&mut self) {
        self.door.iter_mut().for_each(|door| door.owes_greeting = true);
    }

    /// The peer that is to be greeted now.
    pub(crate) fn take_greeting(&mut self) -> Option<PeerId> {
        let door = self.door.as_mut().filter(|door| door.owes_greeting)?;
        (door.owes_greeting, door.has_greeted) = (false, true);
        Some(door.peer)
    }

    /// It has been let in: gives the new session's peer for the old one's.
    pub(crate) fn swap(&mut self, old: PeerId) -> PeerId {
        let door = self.door.as_mut().expect("it has just spoken");
        let new = std::mem::replace(&mut door.peer, old);
        self.recall();
        new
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
        self.recall_at = Time::NEVER;
    }

    /// The session may have moved, and the token may have been spent.
    pub(crate) fn on_restored(&mut self, now: Time) {
        self.renew_at = self.refuge.as_ref().map_or(Time::NEVER, |_| Time::ZERO);
        match self.has_greeted() {
            true => (self.dial_at, self.recall_at) = (Time::NEVER, now + LAST_WORD),
            false => self.recall(),
        }
    }

    /// Its node may have failed too, and a session would wait long for it. The refuge's last address is the old node's own.
    pub(crate) fn on_silence(&mut self, now: Time, is_silent: bool) {
        let has_a_choice =
            self.refuge.as_ref().is_some_and(|it| self.tries + 1 < it.addresses.split(',').count());
        let leave_at = if is_silent && has_a_choice { now + DOOR_PATIENCE } else { Time::NEVER };
        self.door.iter_mut().for_each(|door| door.leave_at = leave_at);
    }

    fn give_up_door(&mut self, now: Time) {
        self.door = None;
        self.dial_at = if self.recall_at == Time::NEVER { now + RETRY_AFTER } else { Time::NEVER };
    }

    pub(crate) fn recall(&mut self) {
        self.spent.extend(self.door.take().map(|door| door.peer));
        (self.dial_at, self.recall_at) = (Time::NEVER, Time::NEVER);
        (self.loss, self.tries, self.has_left) = (None, 0, false);
    }

    /// Returns whether the old session is lost with no word of it, since a node that was given up has ended it.
    pub(crate) fn on_refused(&mut self, now: Time, why: &Failure) -> bool {
        self.give_up_door(now);
        if [Code::FORBIDDEN, Code::BANNED].contains(&why.code) {
            (self.refuge, self.dial_at) = (None, Time::NEVER);
            self.loss.iter_mut().for_each(|(_, until)| *until = now);
        }
        self.refuge.is_none() && self.has_left && self.loss.is_none()
    }

    /// Returns whether a session that has ended so is worth a new one.
    pub(crate) fn on_closed(&mut self, now: Time, reason: &Reason) -> bool {
        let code = Failure::from(reason.clone()).code;
        self.recall_at = Time::NEVER;
        if self.refuge.is_some() && (*reason == Reason::SessionLost || code == Code::UNAVAILABLE) {
            (self.loss, self.dial_at) = (Some((reason.clone(), now + LAST_TRY)), now);
        } else if self.has_greeted() && code == Code::REPLACED {
            self.loss = Some((reason.clone(), now + LAST_WORD));
        } else {
            self.recall();
        }
        self.loss.is_some()
    }

    pub(crate) fn update(&mut self, now: Time, endpoint: &mut Endpoint) {
        if now >= self.recall_at {
            self.recall();
        } else if let Some(door) = self.door.as_ref().filter(|door| now >= door.leave_at) {
            self.spent.push(door.peer);
            self.has_left = true;
            self.give_up_door(now);
        }
        self.spent.drain(..).for_each(|peer| endpoint.close_now(peer, Reason::Finished));
        if let Some(refuge) = self.refuge.as_ref().filter(|_| now >= self.dial_at && self.door.is_none()) {
            // A node takes a token once, so each try begins with another.
            let mut addresses = Vec::from_iter(refuge.addresses.split(','));
            let turn = self.tries % addresses.len();
            addresses.rotate_left(turn);
            let trust = refuge.token.parse().ok().map(Trust::token);
            let peer = trust.and_then(|trust| endpoint.connect(&addresses.join(","), trust).ok());
            self.door = peer.map(|peer| Door {
                peer,
                owes_greeting: false,
                has_greeted: false,
                leave_at: Time::NEVER,
            });
            (self.dial_at, self.tries) = (now + RETRY_AFTER, self.tries + 1);
        }
    }

    pub(crate) fn deadline(&self) -> Time {
        let next_step = match &self.door {
            _ if !self.spent.is_empty() => Time::ZERO,
            Some(door) if door.owes_greeting => Time::ZERO,
            Some(door) => door.leave_at,
            None => self.dial_at,
        };
        let loss_at = self.loss.as_ref().map_or(Time::NEVER, |(_, at)| *at);
        next_step.min(self.recall_at).min(self.renew_at).min(loss_at)
    }
}
