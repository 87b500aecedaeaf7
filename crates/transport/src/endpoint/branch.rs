//! One server on several threads. The *trunk* has the sockets and admits clients; a *branch* takes peers over, keys and all.

use std::collections::VecDeque;
use std::fmt;

use tickwire_wire::{Node, Path, Time, Transmit};

use super::Endpoint;
use crate::handshake::SessionId;
use crate::peer::Peer;
use crate::slots::{Slots, State};
use crate::{Event, PeerId, Reason};

const TRUNK: u16 = 0;

/// Sealed packets and peers, on their way between a trunk and a [branch](Endpoint::branch). None may be lost, and those
/// from one endpoint to another must keep their order.
#[derive(Default)]
pub struct Crossing {
    items: Vec<Item>,
    /// Those of the packets, end to end.
    bytes: Vec<u8>,
}

enum Item {
    In { arrival: Time, path: Path, len: usize },
    Out { index: Option<u32>, path: Path, len: usize },
    Peer { id: PeerId, to: u16, peer: Box<Peer>, events: Vec<Event> },
    Ended { id: PeerId, session: SessionId, last_word: Option<Reason> },
}

impl Crossing {
    /// About how much memory its packets take.
    pub const fn size(&self) -> usize {
        self.bytes.len() + self.items.len() * size_of::<Item>()
    }

    /// Loses the packets and keeps the rest, for a queue that is full. Returns how many were lost.
    pub fn shed(&mut self) -> usize {
        let before = self.items.len();
        self.items.retain(|item| !matches!(item, Item::In { .. } | Item::Out { .. }));
        self.items.shrink_to_fit();
        self.bytes = Vec::new();
        before - self.items.len()
    }

    /// Whether nothing is left in it.
    pub const fn is_empty(&self) -> bool {
        self.items.is_empty()
    }
}

impl fmt::Debug for Crossing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Crossing").field("items", &self.items.len()).finish_non_exhaustive()
    }
}

#[derive(Default)]
pub(super) struct Tree {
    own: u16,
    branches: u16,
    outgoing: Vec<(u16, Crossing)>,
    /// What branches have the trunk send.
    pub(super) passing: VecDeque<(Path, Vec<u8>)>,
}

impl Tree {
    pub(super) const fn is_branch(&self) -> bool {
        self.own != TRUNK
    }

    /// All goes by way of the trunk, so that it knows where each peer is.
    fn add(&mut self, to: u16, item: Item, bytes: &[u8]) {
        let to = if self.is_branch() { TRUNK } else { to };
        let place = self.outgoing.iter().position(|(branch, _)| *branch == to).unwrap_or_else(|| {
            self.outgoing.push((to, Crossing::default()));
            self.outgoing.len() - 1
        });
        let crossing = &mut self.outgoing[place].1;
        crossing.items.push(item);
        crossing.bytes.extend_from_slice(bytes);
    }

    pub(super) fn forward(&mut self, to: u16, arrival: Time, path: Path, datagram: &[u8]) {
        self.add(to, Item::In { arrival, path, len: datagram.len() }, datagram);
    }

    /// Gives the packet back if the driver can send it from here.
    pub(super) fn divert(&mut self, index: Option<u32>, sent: Transmit, buffer: &[u8]) -> Option<Transmit> {
        if !self.is_branch() || sent.path.rank == 0 {
            return Some(sent);
        }
        self.add(TRUNK, Item::Out { index, path: sent.path, len: sent.len }, &buffer[..sent.len]);
        None
    }

    pub(super) fn tell_end(&mut self, id: PeerId, session: SessionId, last_word: Option<Reason>) {
        self.add(TRUNK, Item::Ended { id, session, last_word }, &[]);
    }
}

impl Endpoint {
    /// Makes an endpoint for another thread, to which clients can be [handed over](Self::hand_over). This one is number 0,
    /// and its branches count from 1. Each has the settings and keys that this has now, and needs the same clock.
    ///
    /// Give all datagrams to this one. A branch's driver only sends, and only on paths of [rank](Path::rank) 0.
    #[doc(hidden)]
    pub fn branch(&mut self) -> Self {
        assert!(!self.tree.is_branch(), "a branch has no branches");
        self.tree.branches += 1;
        let mut branch = Self::client(self.shared.config.clone(), self.shared.secrets.bytes())
            .expect("this one has the same settings");
        (branch.slots, branch.listener) = (Slots::new(0), self.listener.clone());
        (branch.tree.own, branch.tree.branches) = (self.tree.branches, u16::MAX);
        branch
    }

    /// Moves a client to the trunk or to another branch, with its unread events. It keeps its id and notices nothing.
    /// [`Event::Arrived`] follows there, and nothing more here. Returns `false` if it is no client that is open here.
    #[doc(hidden)]
    pub fn hand_over(&mut self, id: PeerId, to: u16) -> bool {
        assert!(to <= self.tree.branches, "there is no such branch");
        let Some(seat) = self.slots.peer_mut(id).filter(|peer| peer.is_open()).and_then(Peer::seat) else {
            return false;
        };
        seat.cookie.map(|cookie| self.register.by_cookie.remove(&cookie));
        let session = seat.session;
        let State::Live(mut peer) = self.slots.retire(id) else { unreachable!("it was just found") };
        self.held -= std::mem::take(&mut peer.held);
        if self.tree.is_branch() {
            self.register.leave(session, id, None);
            self.slots.vacate(id);
        }
        let events = self.shared.events.iter().filter(|event| event.peer() == id).cloned().collect();
        self.shared.events.retain(|event| event.peer() != id);
        self.take_in(id, to, peer, events);
        true
    }

    fn take_in(&mut self, id: PeerId, to: u16, mut peer: Box<Peer>, events: Vec<Event>) {
        if to != self.tree.own {
            if !self.tree.is_branch() {
                self.slots.adopt(id, State::Away { branch: to, path: peer.path().map(Box::new) });
            }
            return self.tree.add(to, Item::Peer { id, to, peer, events }, &[]);
        }
        let seat = peer.seat().expect("only clients are handed over");
        self.register.enter(seat.session, id);
        self.register.by_cookie.extend(seat.cookie.map(|cookie| (cookie, id)));
        self.slots.adopt(id, State::Live(peer));
        self.shared.events.push_back(Event::Arrived { peer: id });
        self.shared.events.extend(events);
    }

    /// What is to be given to the endpoint with this number. Ask after each round of sending.
    #[doc(hidden)]
    pub fn poll_crossing(&mut self) -> Option<(u16, Crossing)> {
        self.tree.outgoing.pop()
    }

    /// Takes what another endpoint of the same trunk has for this one.
    #[doc(hidden)]
    pub fn handle_crossing(&mut self, Crossing { items, mut bytes }: Crossing) {
        let mut rest = &mut bytes[..];
        let mut next = |len| rest.split_off_mut(..len).expect("each packet's bytes were added with it");
        for item in items {
            match item {
                Item::In { arrival, path, len } => self.handle_datagram(arrival, path, next(len)),
                Item::Out { index, path, len } => {
                    if let Some((_, State::Away { path: last, .. })) = index.and_then(|it| self.slots.at(it))
                    {
                        **last.get_or_insert_with(|| path.into()) = path;
                    }
                    self.tree.passing.push_back((path, self.shared.pool.copy_of(next(len))));
                }
                Item::Peer { id, to, peer, events } => self.take_in(id, to, peer, events),
                Item::Ended { id, session, last_word } => {
                    self.register.leave(session, id, last_word);
                    self.slots.vacate(id);
                }
            }
        }
    }

    /// The paths on which this endpoint last sent for each peer that is at a branch. A driver should keep them open.
    #[doc(hidden)]
    pub fn branch_paths(&self) -> impl Iterator<Item = Path> {
        self.slots.states().filter_map(|state| match state {
            State::Away { path, .. } => path.as_deref().copied(),
            _ => None,
        })
    }
}
