use std::collections::BTreeMap;

use tickwire_wire::Time;

use crate::handshake::{Cookie, SessionId, Stub};
use crate::{PeerId, Reason};

/// The most last words kept. Past it a client that comes back is told only that its session is lost.
const MAX_LAST_WORDS: usize = 16_384;

/// How a server finds the client that a handshake is about.
#[derive(Default)]
pub(super) struct Register {
    pub(super) by_session: BTreeMap<SessionId, PeerId>,
    /// So that a repeated Init costs no second key exchange.
    pub(super) by_cookie: BTreeMap<Cookie, PeerId>,
    /// Clients that have not finished their first handshake, oldest first, and the tokens that they have spent.
    pub(super) unfinished: BTreeMap<(Time, PeerId), Option<Stub>>,
    /// Why sessions ended here, for clients that were away at the time. The number is a place in `ages`.
    last_words: BTreeMap<SessionId, (u64, Reason)>,
    ages: BTreeMap<u64, SessionId>,
}

impl Register {
    pub(super) fn enter(&mut self, session: SessionId, id: PeerId) {
        self.by_session.insert(session, id);
        self.last_words.remove(&session).map(|(age, _)| self.ages.remove(&age));
    }

    pub(super) fn leave(&mut self, session: SessionId, id: PeerId, last_word: Option<Reason>) {
        // The session may have been exported and imported again since, under another id.
        if self.by_session.get(&session) != Some(&id) {
            return;
        }
        self.by_session.remove(&session);
        let Some(reason) = last_word else { return };
        let age = self.ages.last_key_value().map_or(0, |(newest, _)| newest + 1);
        self.ages.insert(age, session);
        self.last_words.insert(session, (age, reason));
        if self.ages.len() > MAX_LAST_WORDS {
            self.ages.pop_first().map(|(_, oldest)| self.last_words.remove(&oldest));
        }
    }

    pub(super) fn last_word(&self, session: &SessionId) -> Option<&Reason> {
        self.last_words.get(session).map(|(_, reason)| reason)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reasons_of_the_last_16_384_sessions_are_kept() {
        let (mut register, id) = (Register::default(), PeerId::from_bits(0));
        let outcomes = [0..16_384, 16_384..16_385].map(|sessions| {
            for session in sessions.map(u128::to_le_bytes) {
                register.enter(session, id);
                register.leave(session, id, Some(Reason::ShuttingDown));
            }
            [0, 1].map(|session| register.last_word(&u128::to_le_bytes(session)).is_some())
        });
        assert_eq!(outcomes, [[true, true], [false, true]]);
    }
}
