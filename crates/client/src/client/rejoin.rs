//! Going on at another node, once the [scout](crate::scout) has been let in there.

use tickwire_transport::{self as transport, Endpoint, Reason};
use tickwire_wire::{Envelope, Kind, Time, Wire};

use super::{Client, HELLO};
use crate::protocol::{CALLS, Join, Left, WantRefuge, Welcome};
use crate::stay::Stay;
use crate::{Code, Event, Failure};

const MOST_ATTEMPTS: u8 = 4;

impl Client {
    pub(super) fn hear_scout(&mut self, event: transport::Event) {
        match event {
            transport::Event::Connected { .. } => self.scout.on_connected(),
            transport::Event::Interrupted { .. } => self.scout.on_silence(self.now, true),
            transport::Event::Restored { .. } => self.scout.on_silence(self.now, false),
            transport::Event::Closed { reason, .. } => {
                let is_lost = self.scout.on_refused(self.now, &reason.into());
                if is_lost {
                    self.ended = Some(Reason::SessionLost);
                    self.scout.spent.push(self.peer);
                }
            }
            transport::Event::Message { channel: CALLS, data, .. } if !self.is_leaving() => {
                let welcome = match self.packing.unpack(&data) {
                    Ok(Envelope { kind: Kind::Response(HELLO), body, .. }) => Welcome::decode(1, &body).ok(),
                    _ => None,
                };
                welcome.into_iter().for_each(|welcome| self.rejoin(welcome));
            }
            _ => {}
        }
    }

    pub(super) const fn is_leaving(&self) -> bool {
        self.closing.is_some() || self.ended.is_some()
    }

    fn rejoin(&mut self, welcome: Welcome) {
        self.peer = self.scout.swap(self.peer);
        self.move_is_late_at = Time::NEVER;
        self.fail_calls(&Reason::SessionLost);
        (self.stay, self.unsent, self.bytes) = (Stay::default(), Vec::new(), Vec::new());
        self.take_welcome(welcome, Event::Rejoined);
        self.ask_for_seat(1);
    }

    /// The room stays its own meanwhile, so that the game does not look for another.
    fn ask_for_seat(&mut self, attempt: u8) {
        let join =
            self.room.as_ref().map(|(room, seat)| Join { watches: seat.is_none(), ..Join::id(room.id) });
        self.returning = join.map(|join| (self.call(&join), attempt));
    }

    pub(super) fn tend_scout(&mut self, endpoint: &mut Endpoint) {
        if let Some((reason, _)) =
            self.scout.loss.take_if(|(_, until)| self.now >= *until || self.closing.is_some())
        {
            self.end(reason);
        }
        if self.is_leaving() {
            self.scout.recall();
        }
        self.scout.update(self.now, endpoint);
        if let Some(peer) = self.scout.take_greeting() {
            _ = self.hello().map(|hello| endpoint.send(peer, CALLS, &hello));
        }
        if self.scout.take_renewal(self.now) {
            _ = self.notify(&WantRefuge);
        }
        if let Some((call, attempt)) = self.returning.take_if(|(call, _)| call.is_answered())
            && let Some(Err(cause)) = call.answer()
        {
            if attempt < MOST_ATTEMPTS && cause.code().is_some_and(Code::is_transient) {
                return self.ask_for_seat(attempt + 1);
            }
            let why = Failure::new(Code::UNAVAILABLE, format!("the room's server has failed, and {cause}"));
            self.room = None;
            self.events.push_back(Event::Left(Left::Failed(why)));
        }
    }
}
