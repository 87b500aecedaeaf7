//! One budget for all that an endpoint's peers hold.

use std::cmp::Reverse;
use std::time::Duration;

use super::Endpoint;
use crate::peer::Peer;
use crate::{PeerId, Reason};

impl Peer {
    /// Brings `total` up to date. A peer that is closing will be gone in a moment, so it does not count.
    pub(super) fn account(&mut self, total: &mut usize) {
        let held = if self.is_running() { self.session.held() } else { 0 };
        *total = *total - std::mem::replace(&mut self.held, held) + held;
    }
}

impl Endpoint {
    /// What counts against the [memory budget](crate::Config::memory_budget), in bytes.
    pub const fn memory_held(&self) -> usize {
        self.held
    }

    pub(super) fn keep_to_budget(&mut self) {
        if self.held > self.shared.config.memory_budget {
            self.shed();
        }
    }

    /// Closes the worst holders. It frees a sixteenth more than it must, so that it need not sort them often.
    #[cold]
    fn shed(&mut self) {
        let mut holders: Vec<(Reverse<usize>, PeerId)> = Vec::new();
        for id in self.peers().collect::<Vec<_>>() {
            let Some(peer) = self.slots.peer_mut(id) else { continue };
            peer.account(&mut self.held);
            holders.push((Reverse(peer.held), id));
        }
        holders.sort_unstable();
        let budget = self.shared.config.memory_budget;
        for (_, id) in holders {
            let Some(peer) = self.slots.peer_mut(id).filter(|_| self.held > budget - budget / 16) else {
                break;
            };
            peer.close(Reason::OverBudget, Duration::ZERO);
            peer.session.abandon(&mut self.shared);
            peer.account(&mut self.held);
            self.slots.wake(id.index);
        }
    }
}
