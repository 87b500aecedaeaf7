//! Where a session's messages go: to a relay elsewhere or to its own, and straight to other peers.
//!
//! A match among peers is the same as any other, with the relay on one player's machine. If that one leaves, the
//! next seat makes a new relay from its own log. Every copy is a beginning of the same log, so the longest holds.

use tickwire_wire::{Reader, Time};

use super::client::Client;
use crate::link::{Kind, Outbox, PLAY, Tag};
use crate::{Event, NoSuchSeat, Refusal, Relay, Seat};

enum Host<P> {
    Other(P),
    Own(Box<Own<P>>),
}

/// Its work is called through pointers, so that a program which never hosts is linked without a relay.
struct Own<P> {
    relay: Relay<Option<P>>,
    receive: Receive<Option<P>>,
    update: Update<Option<P>>,
}

type Update<P> = fn(&mut Relay<P>, Time, Option<P>);
type Receive<P> = fn(&mut Relay<P>, Time, P, &[u8]);

impl<P: Copy + Ord> Host<P> {
    fn own(relay: Relay<Option<P>>) -> Self {
        Self::Own(Own { relay, receive: Relay::handle_message, update: Relay::update_for }.into())
    }
}

struct Peer<P> {
    id: P,
    seat: Seat,
    /// One that came before we had noticed that the host was gone.
    hello: Option<Vec<u8>>,
}

pub(super) struct Peers<P> {
    host: Host<P>,
    peers: Vec<Peer<P>>,
    pub(super) outbox: Outbox<P>,
}

impl<P: Copy + Ord> Peers<P> {
    pub(super) const fn guest(relay: P) -> Self {
        Self { host: Host::Other(relay), peers: Vec::new(), outbox: Outbox::new() }
    }

    pub(super) fn host(relay: Relay<Option<P>>) -> Self {
        Self { host: Host::own(relay), peers: Vec::new(), outbox: Outbox::new() }
    }

    pub(super) fn relay(&mut self) -> Option<&mut Relay<Option<P>>> {
        if let Host::Own(own) = &mut self.host { Some(&mut own.relay) } else { None }
    }

    pub(super) fn add(&mut self, id: P, seat: Seat) -> Result<(), NoSuchSeat> {
        self.relay().map_or(Ok(()), |relay| relay.admit_player(Some(id), &[seat]))?;
        self.peers.retain(|peer| peer.id != id && peer.seat != seat);
        self.peers.push(Peer { id, seat, hello: None });
        Ok(())
    }

    pub(super) fn remove(&mut self, id: P, client: &mut Client) {
        let was_peer = self.peers.extract_if(.., |peer| peer.id == id).count() > 0;
        match &mut self.host {
            Host::Own(own) => own.relay.remove(Some(id)),
            Host::Other(host) if *host != id || client.is_closed => {}
            Host::Other(_) => match was_peer.then(|| self.replace_host(client)).flatten() {
                Some(seat) => client.events.push(Event::NewHost(seat)),
                None => client.close(Refusal::RelayLost),
            },
        }
    }

    fn replace_host(&mut self, client: &mut Client) -> Option<Seat> {
        let own = *client.welcome()?.seats.first()?;
        client.greet(None);
        if let Some(first) = self.peers.iter().min_by_key(|peer| peer.seat).filter(|peer| peer.seat < own) {
            self.host = Host::Other(first.id);
            return Some(first.seat);
        }
        let round = client.round.as_ref()?;
        let mut relay = Relay::succeed(round.welcome.round, round.welcome.header.clone(), round.log.clone());
        relay.admit_player(None, &round.welcome.seats).ok()?;
        for Peer { id, seat, hello } in &mut self.peers {
            if let (Ok(()), Some(hello)) = (relay.admit_player(Some(*id), &[*seat]), hello.take()) {
                relay.handle_message(client.now, Some(*id), &hello);
            }
        }
        self.host = Host::own(relay);
        Some(own)
    }

    #[inline]
    pub(super) fn receive(&mut self, now: Time, from: P, bytes: &[u8], client: &mut Client) {
        let mut reader = Reader::new(bytes);
        match (&mut self.host, Tag::read(&mut reader)) {
            (Host::Own(own), _) => (own.receive)(&mut own.relay, now, Some(from), bytes),
            (Host::Other(host), _) if *host == from => client.receive(now, bytes),
            (_, tag) => match (self.peers.iter_mut().find(|peer| peer.id == from), tag, &mut client.round) {
                (Some(peer), Ok(Tag { kind: Kind::Door, is_up: true, .. }), _) => {
                    peer.hello = Some(bytes.into())
                }
                (Some(peer), Ok(Tag { kind: Kind::Preview, epoch, .. }), Some(round))
                    if epoch == round.welcome.round as u8 % Tag::EPOCHS =>
                {
                    // It is only a hint, so one that cannot be read does no harm.
                    _ = round.read_previews(reader.remaining(), Some(peer.seat));
                }
                _ => {}
            },
        }
    }

    pub(super) fn update(&mut self, now: Time, client: &mut Client) {
        // Our own relay is heard first and told last, so that it adds no frame of delay either way.
        self.run_relay(now, Some(None), client);
        client.update(now);
        if self.outbox.is_full() {
            return;
        }
        client.send();
        while let Some(message) = client.outbox.poll() {
            match &mut self.host {
                Host::Own(own) => (own.receive)(&mut own.relay, now, None, message.bytes),
                Host::Other(host) => self.outbox.forward(*host, message.channel, message.bytes),
            }
        }
        if let (Host::Other(host), Some(round)) = (&self.host, &mut client.round)
            && std::mem::take(&mut round.has_new_inputs)
        {
            let tag =
                Tag { kind: Kind::Preview, is_up: true, epoch: round.welcome.round as u8 % Tag::EPOCHS };
            for peer in self.peers.iter().filter(|peer| peer.id != *host && round.rollback.is_some()) {
                self.outbox.push(peer.id, PLAY, tag, |out| round.write_preview(out));
            }
        }
        self.run_relay(now, None, client);
    }

    fn run_relay(&mut self, now: Time, only: Option<Option<P>>, client: &mut Client) {
        let Host::Own(own) = &mut self.host else { return };
        let Own { relay, update, .. } = &mut **own;
        relay.host = client.round.as_ref().map(|round| (None, round.clock.phase));
        update(relay, now, only);
        while let Some(message) = relay.poll_message() {
            match message.to {
                Some(peer) => self.outbox.forward(peer, message.channel, message.bytes),
                None => client.receive(now, message.bytes),
            }
        }
    }
}
