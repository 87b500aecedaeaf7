//! A server's side of letting sessions in and out: handshakes, keys, tokens, export and import.

use std::time::Duration;

use tickwire_wire::{Path, Time};

use super::Endpoint;
use crate::connection::Connection;
use crate::handshake::{Body, Init, Packet, Request, SmallDatagram, Stub, Terms, Versions};
use crate::peer::{Offer, Peer, Role, Seat};
use crate::session::Session;
use crate::slots::State;
use crate::stats::DropCause;
use crate::{
    Claims, ConfigError, Destination, PeerId, Reason, SecretKey, Token, TokenError, TokenPolicy,
    TransferError,
};

/// The most clients that may be in their first handshake. Past it the oldest is forgotten.
const MAX_UNFINISHED: usize = 2048;

impl Endpoint {
    /// Changes the server's keys, one to four, or makes this a server. Connections are not disturbed,
    /// but a client can resume only while the server holds a key that it has pinned.
    pub fn set_keys(&mut self, keys: impl Into<Vec<SecretKey>>) -> Result<(), ConfigError> {
        self.listener.set_keys(keys.into())
    }

    /// Changes [`Config::tokens`](crate::Config::tokens), for clients that connect from now on.
    pub fn set_token_policy(&mut self, policy: Option<TokenPolicy>) -> Result<(), ConfigError> {
        policy.iter().try_for_each(TokenPolicy::check).map(|()| self.shared.config.tokens = policy)
    }

    /// For a driver: at `now` it is this long since 1970. Only tokens go by this clock. Until it is set,
    /// it reads the same as the driver's own.
    pub fn set_wall_clock(&mut self, now: Time, since_1970: Duration) {
        self.doorman.set_wall_clock(now, since_1970);
    }

    /// Judges and spends a token that has come some other way than in a handshake, by the same [policy](crate::Config::tokens).
    pub fn redeem(&mut self, now: Time, token: &Token) -> Result<Claims, TokenError> {
        let policy = self.shared.config.tokens.as_ref().ok_or(TokenError::UnknownSigner)?;
        let key = token.claims().server_keys.iter().find(|key| self.listener.holds(key));
        Ok(self.doorman.admit(now, token.bytes(), policy, *key.ok_or(TokenError::WrongServer)?)?.0)
    }

    /// Takes a client's session out, for the server at `to` to [import](Self::import), and tells the client
    /// to resume there. The peer's unread messages and receipts go with it, and here only
    /// [`Event::Closed`](crate::Event::Closed) follows.
    ///
    /// The bytes hold messages in the clear, but no keys.
    pub fn export(&mut self, peer: PeerId, to: Destination) -> Result<Vec<u8>, TransferError> {
        let bytes =
            self.slots.peer_mut(peer).ok_or(TransferError::NotAClient)?.export(to, &mut self.shared)?;
        self.slots.wake(peer.index);
        Ok(bytes)
    }

    /// Takes in an exported session, which can be sent to at once. It is
    /// [interrupted](crate::Event::Interrupted) until its client arrives.
    pub fn import(&mut self, bytes: &[u8]) -> Result<PeerId, TransferError> {
        if let (None, Some(&(_, oldest))) = (self.slots.vacancy(), self.register.unfinished.keys().next()) {
            self.forget(oldest);
        }
        let id =
            self.slots.vacancy().filter(|_| self.listener.is_listening()).ok_or(TransferError::NoRoom)?;
        let events = self.shared.events.len();
        let imported = Peer::import(id, bytes, &mut self.shared).and_then(|peer| {
            let Role::Server(Seat { session, .. }) = peer.role else {
                unreachable!("only seats are exported")
            };
            let twin = self.register.by_session.get(&session);
            twin.is_none_or(|twin| self.slots.peer(*twin).is_some_and(|twin| twin.closing_reason().is_some()))
                .then_some((session, peer))
                .ok_or(TransferError::Duplicate)
        });
        let (session, peer) = imported.inspect_err(|_| self.shared.events.truncate(events))?;
        self.register.enter(session, id);
        self.slots.occupy(id, State::Live(peer.into()));
        Ok(id)
    }

    pub(super) fn handle_hello(
        &mut self,
        arrival: Time,
        path: Path,
        attempt: u64,
        offered: Versions,
        resumes: bool,
    ) -> SmallDatagram {
        let body = if !self.listener.is_listening() {
            Body::Refuse(Reason::NotListening)
        } else if !resumes && self.find_room(arrival).is_none() && self.register.unfinished.is_empty() {
            Body::Refuse(Reason::Full)
        } else {
            self.listener.challenge(arrival, path, attempt, offered)
        };
        Packet { attempt, body }.encode()
    }

    /// A free slot. A client that is late with its first handshake gives way.
    fn find_room(&mut self, now: Time) -> Option<PeerId> {
        if let Some(&(since, oldest)) = self.register.unfinished.keys().next()
            && self.slots.vacancy().is_none()
            && now.micros_since(since) >= self.shared.patience.connect_us
        {
            self.forget(oldest);
        }
        self.slots.vacancy()
    }

    /// There is no answer from here to one that resumes at a branch.
    pub(super) fn handle_init(
        &mut self,
        arrival: Time,
        path: Path,
        init: &Init<'_>,
        datagram: &[u8],
    ) -> Result<Option<SmallDatagram>, DropCause> {
        let plain = |body| Ok(Some(Packet { attempt: init.attempt, body }.encode()));
        if !self.listener.recognises(arrival, path, init) {
            self.dropped.count(DropCause::Unauthentic);
            return plain(Body::Restart);
        }
        if let Some(&id) = self.register.by_cookie.get(&init.echo.cookie) {
            let offer = self.slots.peer_mut(id).and_then(Peer::seat).and_then(|seat| seat.offer.as_ref());
            return offer.map(|offer| Some(offer.verdict.clone())).ok_or(DropCause::Replayed);
        }
        if let Err(busy) = self.turns.take(arrival, path) {
            self.dropped.count(DropCause::Overload);
            return plain(busy);
        }
        let request = self.listener.open(init, &mut self.shared.secrets)?;
        match self.register.by_session.get(&request.ticket.session()).and_then(|id| self.slots.get_mut(*id)) {
            Some(State::Away { branch, .. }) => {
                self.tree.forward(*branch, arrival, path, datagram);
                return Ok(None);
            }
            None if self.tree.is_branch() => return Err(DropCause::Unknown),
            _ => {}
        }
        let id = match self.find_seat(arrival, &request) {
            Ok(id) => id,
            Err(reason) => return Ok(Some(request.refuse(&reason))),
        };
        let seat = self.slots.peer_mut(id).and_then(Peer::seat).expect("the register lists only seats");
        let serial = request.ticket.serial;
        if serial <= seat.serial {
            return Err(DropCause::Replayed);
        }
        seat.cookie.replace(init.echo.cookie).map(|old| self.register.by_cookie.remove(&old));
        self.register.by_cookie.insert(init.echo.cookie, id);
        let config = &self.shared.config;
        let terms = Terms::new(id, config.max_message_from_client, config);
        let (agreement, verdict) =
            request.admit(Terms { connection: id.index | config.route_bits(), ..terms });
        let (connection, until) =
            (Connection::new(arrival, path, agreement, &self.shared), arrival + config.connect_timeout);
        (seat.serial, seat.offer) =
            (serial, Some(Offer { connection, verdict: verdict.clone(), until }.into()));
        self.slots.wake(id.index);
        Ok(Some(verdict))
    }

    /// The peer that has the client's session, which is made if it asks for a new one.
    fn find_seat(&mut self, now: Time, request: &Request) -> Result<PeerId, Reason> {
        let (session, heard) = (request.ticket.session(), request.ticket.heard);
        if let Some(&id) = self.register.by_session.get(&session) {
            let peer = self.slots.peer_mut(id).expect("the register lists only live peers");
            return match peer.closing_reason().cloned() {
                Some(reason) => Err(reason),
                None if heard > peer.seat().map(|seat| seat.serial) => Err(Reason::SessionLost),
                None => Ok(id),
            };
        }
        if let Some(reason) =
            self.register.last_word(&session).cloned().or(heard.map(|_| Reason::SessionLost))
        {
            return Err(reason);
        }
        self.find_room(now).ok_or(Reason::Full)?;
        let (claims, stub) = self.spend_token(now, request).map_err(Reason::Token)?.unzip();
        if let Some(&(_, oldest)) = self
            .register
            .unfinished
            .keys()
            .next()
            .filter(|_| self.register.unfinished.len() == MAX_UNFINISHED)
        {
            self.forget(oldest);
        }
        let (id, config) = (self.slots.vacancy().expect("there was room"), &self.shared.config);
        let ours = Terms::new(id, config.max_message_from_client, config).limits;
        let peer = Peer::new(
            now,
            id,
            Session::new(id, ours, request.terms.limits),
            Role::Server(Seat::new(session, now, claims.map(Box::new))),
        );
        self.register.enter(session, id);
        self.register.unfinished.insert((now, id), stub);
        self.slots.occupy(id, State::Live(peer.into()));
        Ok(id)
    }

    /// An unfinished handshake with the same token gives way, since its client may never have had the answer.
    fn spend_token(&mut self, now: Time, request: &Request) -> Result<Option<(Claims, Stub)>, TokenError> {
        let policy =
            self.shared.config.tokens.as_ref().filter(|it| !(it.is_optional && request.token.is_empty()));
        let Some(policy) = policy else { return Ok(None) };
        match self.doorman.admit(now, &request.token, policy, request.server_key) {
            Err(TokenError::Used) => {
                let stub = Token::read(&request.token).ok().map(|token| (token.expires, token.nonce));
                let earlier = self.register.unfinished.iter().find(|(_, own)| **own == stub);
                self.forget(earlier.ok_or(TokenError::Used)?.0.1);
                self.spend_token(now, request)
            }
            admitted => admitted.map(Some),
        }
    }
}
