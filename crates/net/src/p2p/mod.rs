//! Peer to peer. Beside its own endpoint, and on the same sockets, a host has a second one for its sessions with a rendezvous.
//!
//! An introduction gives a client two kinds of path, direct and relayed, and the transport chooses between them as among any carriers.

mod knocker;
mod meeting;
mod notes;
mod rendezvous;
mod stun;

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::time::Duration;

use tickwire_transport::{Config, Endpoint, Event, Reason, Trust};
use tickwire_wire::{Node, Path, Time, Transmit};

pub(crate) use self::knocker::Knocker;
pub use self::meeting::Listing;
use self::meeting::Meeting;
use self::notes::{NOTES, Note, RELAYED};
pub use self::rendezvous::{Rendezvous, RendezvousStats};
use crate::address::Route;
use crate::resolver::Question;
use crate::{Carrier, Options, random};

/// Without the feature no address leads to a meeting, and saying so lets the linker drop them.
const IS_BUILT: bool = cfg!(feature = "p2p");

/// How often a host that is not listed tries again, and how often guests' meetings are looked over.
const RETRY: Duration = Duration::from_secs(1);
/// How long a guest's meeting may be of no use.
const PATIENCE: Duration = Duration::from_secs(20);
/// More than a rendezvous has visitors.
const MAX_GUESTS: usize = 1 << 16;

pub(crate) struct PeerToPeer {
    pub(crate) knocker: Knocker,
    /// The lookups that have a better answer now.
    pub(crate) reopened: Vec<Question>,
    trust: Trust,
    /// Made with the first meeting.
    visitor: Option<Box<Endpoint>>,
    meetings: BTreeMap<u32, Meeting>,
    last_number: u32,
    tend_at: Time,
}

impl PeerToPeer {
    pub(crate) fn new(options: &Options) -> Self {
        let (mut knocker, reopened, visitor, meetings) = <(Knocker, _, _, _)>::default();
        knocker.answers = options.answers_stun;
        let trust = options.rendezvous_trust.clone();
        Self { knocker, reopened, trust, visitor, meetings, last_number: 0, tend_at: Time::NEVER }
    }

    fn add(&mut self, meeting: Meeting) -> u32 {
        (self.last_number, self.tend_at) = (self.last_number.wrapping_add(1), Time::ZERO);
        self.meetings.insert(self.last_number, meeting);
        self.last_number
    }

    pub(crate) fn host(&mut self, name: &str, rendezvous: Route, local: SocketAddr) {
        self.add(Meeting::new(name.into(), rendezvous, local, None));
    }

    /// The paths to the host of a name. There are none until an introduction has come, and then the question is reopened.
    pub(crate) fn join(
        &mut self,
        name: &str,
        rendezvous: Route,
        local: SocketAddr,
        question: Question,
    ) -> Result<Vec<Path>, String> {
        let session = Some(question.lookup.id);
        let known = self
            .meetings
            .iter()
            .find(|(_, it)| (&*it.name, it.rendezvous, it.session) == (name, rendezvous, session));
        let number = known.map(|(number, _)| *number);
        let number =
            number.unwrap_or_else(|| self.add(Meeting::new(name.into(), rendezvous, local, session)));
        let meeting = self.meetings.get_mut(&number).expect("it was found or added");
        if let Listing::Failed(reason) = &meeting.listing {
            let cause = format!("at the rendezvous: {reason}");
            self.meetings.remove(&number);
            return Err(cause);
        }
        let Some(&guest) = meeting.others.keys().next() else {
            meeting.question = Some(question);
            return Ok(Vec::new());
        };
        Ok(meeting.direct(guest).map(Route::path).chain(meeting.relay(number, guest)).collect())
    }

    pub(crate) fn listings(&self) -> Vec<Listing> {
        self.meetings.values().filter(|it| it.session.is_none()).map(|it| it.listing.clone()).collect()
    }

    pub(crate) fn uses_socket(&self, socket: u8) -> bool {
        self.meetings.values().any(|meeting| meeting.rendezvous.socket == socket)
    }

    /// Gives a datagram to whom it is for.
    pub(crate) fn handle_datagram(
        &mut self,
        endpoint: &mut Endpoint,
        now: Time,
        path: Path,
        datagram: &mut [u8],
    ) {
        if Route::carrier_of(&path) == Carrier::Udp && self.knocker.handle(|| Route::of(&path), datagram) {
            return;
        }
        // The address that was called is not part of it, since the session was dialled without one.
        let sender =
            self.visitor.as_ref().map(|_| Route::of(&path)).map(|it| (it.carrier, it.remote, it.socket));
        let mut known = self.meetings.values().map(|meeting| meeting.rendezvous);
        match (known.find(|it| Some((it.carrier, it.remote, it.socket)) == sender), &mut self.visitor) {
            (Some(rendezvous), Some(visitor)) if IS_BUILT => {
                visitor.handle_datagram(now, rendezvous.path(), datagram);
                self.handle_events(endpoint, now);
            }
            _ => endpoint.handle_datagram(now, path, datagram),
        }
    }

    fn handle_events(&mut self, endpoint: &mut Endpoint, now: Time) {
        while let Some(visitor) = &mut self.visitor
            && let Some(event) = visitor.poll_event()
        {
            let (Event::Connected { peer, .. } | Event::Message { peer, .. } | Event::Closed { peer, .. }) =
                event
            else {
                continue;
            };
            let Some((&number, meeting)) = self.meetings.iter_mut().find(|(_, it)| it.peer == Some(peer))
            else {
                continue;
            };
            match event {
                Event::Connected { .. } => {
                    let note = if meeting.session.is_some() { Note::Join } else { Note::Host }(
                        &meeting.name,
                        meeting.local,
                    );
                    _ = visitor.send(peer, NOTES, note.to_string().as_bytes());
                }
                Event::Message { channel: RELAYED, data, .. } => {
                    if let Some((guest, packet)) = data.split_first_chunk()
                        && let Some(path) = meeting.relay(number, u32::from_le_bytes(*guest))
                    {
                        endpoint.handle_datagram(now, path, &mut packet.to_vec());
                    }
                }
                Event::Message { data, .. } => match Note::read(&data) {
                    Some(Note::Listed(public)) => meeting.listing = Listing::Listed(public),
                    Some(Note::Meet(guest, addresses)) if meeting.others.len() < MAX_GUESTS => {
                        meeting.others.insert(guest, addresses);
                        // A guest's Hellos open its own NAT.
                        let routes = meeting.direct(guest).filter(|_| meeting.session.is_none());
                        routes.for_each(|route| self.knocker.punch(route, now));
                        self.reopened.extend(meeting.question.take());
                    }
                    Some(Note::Left(guest)) => _ = meeting.others.remove(&guest),
                    _ => {}
                },
                Event::Closed { reason, .. } => {
                    (meeting.peer, meeting.listing, meeting.others) =
                        (None, Listing::Failed(reason), BTreeMap::new());
                    self.reopened.extend(meeting.question.take());
                }
                _ => {}
            }
        }
    }

    /// Dials for the meetings that need it, and ends those that no session needs.
    fn tend(&mut self, endpoint: &Endpoint, now: Time) {
        let visitor = self.visitor.get_or_insert_with(|| {
            let mut config = Config::default();
            notes::configure(&mut config);
            Endpoint::client(config, random::seed()).expect("the defaults work").into()
        });
        let relays = endpoint
            .dialled_paths()
            .map(|path| Route::of(&path))
            .filter(|route| route.carrier == Carrier::Relay);
        let wanted = BTreeSet::from_iter(relays.map(|route| (route.line >> 32) as u32));
        self.meetings.retain(|number, meeting| {
            let is_host = meeting.session.is_none();
            if meeting.peer.is_none() && (is_host || meeting.dialled_at == Time::NEVER) {
                (meeting.peer, meeting.dialled_at) =
                    (visitor.connect_by(meeting.rendezvous.path(), self.trust.clone()).ok(), now);
            }
            let stays = is_host || wanted.contains(number) || now - meeting.dialled_at < PATIENCE;
            meeting.peer.filter(|_| !stays).inspect(|peer| visitor.close(*peer, Reason::ShuttingDown));
            stays
        });
        self.tend_at = if self.meetings.is_empty() { Time::NEVER } else { now + RETRY };
    }

    /// The next packet of either endpoint. Relayed ones go from the one into the other.
    pub(crate) fn poll_transmit(
        &mut self,
        endpoint: &mut Endpoint,
        now: Time,
        buffer: &mut [u8; Transmit::MAX_LEN],
    ) -> Option<Transmit> {
        while let Some(sent) = endpoint.poll_transmit(now, buffer) {
            if Route::carrier_of(&sent.path) != Carrier::Relay {
                return Some(sent);
            }
            let line = Route::of(&sent.path).line;
            if let Some((visitor, peer)) =
                self.visitor.as_mut().zip(self.meetings.get(&((line >> 32) as u32)).and_then(|it| it.peer))
            {
                _ = visitor.send(
                    peer,
                    RELAYED,
                    &[&(line as u32).to_le_bytes(), &buffer[..sent.len]].concat(),
                );
            }
        }
        if !IS_BUILT {
            return self.knocker.poll_transmit(now, buffer);
        } else if now >= self.tend_at {
            self.tend(endpoint, now);
        }
        let sent = self
            .knocker
            .poll_transmit(now, buffer)
            .or_else(|| self.visitor.as_mut()?.poll_transmit(now, buffer));
        self.handle_events(endpoint, now);
        sent
    }

    /// Frees the names at once.
    pub(crate) fn leave(&mut self) {
        if let Some(visitor) = self.visitor.as_mut().filter(|_| IS_BUILT) {
            std::mem::take(&mut self.meetings)
                .values()
                .filter_map(|it| it.peer)
                .for_each(|peer| visitor.close_now(peer, Reason::ShuttingDown));
        }
    }

    pub(crate) fn deadline(&self) -> Time {
        let visitor = self.visitor.as_ref().map_or(Time::NEVER, |visitor| visitor.poll_deadline());
        visitor.min(self.tend_at).min(self.knocker.deadline())
    }
}
