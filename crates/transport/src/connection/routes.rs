//! Which path a connection uses, and the proving of others by Challenge and Response.
//!
//! Only the client chooses. It challenges each path that it knows and takes the first that answers. The
//! server challenges any new address that the client is heard from, and follows when the Response comes
//! from there.

use tickwire_wire::{Lookup, Path, Time};

use crate::handshake::noise::Secrets;

/// What an authentic packet says of paths.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Signals {
    pub(crate) arrival: Time,
    pub(crate) path: Path,
    pub(crate) len: usize,
    pub(crate) is_newest: bool,
    pub(crate) challenge: Option<u64>,
    pub(crate) response: Option<u64>,
}

/// What that has led to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Proof {
    Nothing,
    /// The client is at the address that it had.
    Home,
    /// The client is at an address that is not proved.
    Stranger,
    /// One end has a new address.
    NewPath,
}

#[derive(Debug)]
pub(super) struct Candidate {
    pub(super) path: Path,
    /// Drawn when it is first sent.
    nonce: Option<u64>,
    /// What a server has received from there, less what it has sent, so that it amplifies nothing.
    pub(super) allowance: usize,
    /// The client's own Challenge from there.
    pub(super) echo: Option<u64>,
    pub(super) is_due: bool,
}

impl Candidate {
    const fn new(path: Path) -> Self {
        Self { path, nonce: None, allowance: 0, echo: None, is_due: true }
    }

    pub(super) fn nonce(&mut self, secrets: &mut Secrets) -> u64 {
        *self.nonce.get_or_insert_with(|| secrets.number())
    }
}

#[derive(Debug)]
pub(crate) struct Routes {
    pub(crate) current: Path,
    pub(super) is_client: bool,
    pub(super) candidates: Vec<Candidate>,
    /// A Challenge to answer on the current path.
    pub(super) echo: Option<u64>,
    last_challenge: Option<u64>,
    /// When a client next tries the paths other than its own.
    pub(super) next_round: Time,
}

impl Routes {
    pub(super) const fn new(current: Path, is_client: bool) -> Self {
        Self {
            current,
            is_client,
            candidates: Vec::new(),
            echo: None,
            last_challenge: None,
            next_round: Time::ZERO,
        }
    }

    /// Makes a client challenge the current path and these, until one answers.
    pub(crate) fn try_paths(&mut self, paths: &[Path]) {
        let current = self.current;
        self.candidates.retain(|candidate| candidate.path == current || paths.contains(&candidate.path));
        for &path in [current].iter().chain(paths) {
            if self.candidates.iter().all(|candidate| candidate.path != path) {
                self.candidates.push(Candidate::new(path));
            }
        }
    }

    pub(super) fn try_only(&mut self, paths: impl Iterator<Item = Path>) {
        self.candidates = paths.map(Candidate::new).collect();
    }

    pub(crate) fn is_trying(&self) -> bool {
        self.is_client && !self.candidates.is_empty()
    }

    #[inline]
    pub(super) fn handle(&mut self, signals: &Signals) -> Proof {
        match signals.challenge.or(signals.response) {
            None if self.is_client => Proof::Nothing,
            None if signals.path == self.current => Proof::Home,
            _ if self.is_client => self.handle_at_client(signals),
            _ => self.handle_at_server(signals),
        }
    }

    #[cold]
    fn handle_at_client(&mut self, signals: &Signals) -> Proof {
        let before = (self.current, self.last_challenge);
        if signals.response.is_some() {
            // A Challenge beside another Response is about a path that has lost the race.
            let Some(winner) = self.candidates.iter().find(|candidate| candidate.nonce == signals.response)
            else {
                return Proof::Nothing;
            };
            (self.current, self.candidates) = (winner.path, Vec::new());
        }
        if signals.challenge.is_some() {
            (self.echo, self.last_challenge) = (signals.challenge, signals.challenge);
        }
        if before == (self.current, self.last_challenge) { Proof::Nothing } else { Proof::NewPath }
    }

    #[cold]
    fn handle_at_server(&mut self, signals: &Signals) -> Proof {
        if signals.path == self.current {
            self.echo = signals.challenge.or(self.echo);
            return Proof::Home;
        }
        let known = self.candidates.iter().position(|candidate| candidate.path == signals.path);
        // An older packet may have been on its way when the client moved. A Challenge may only have taken a slower path.
        if known.is_none() && !signals.is_newest && signals.challenge.is_none() {
            return Proof::Nothing;
        }
        let place = known.unwrap_or_else(|| {
            self.candidates.drain(..usize::from(self.candidates.len() == Lookup::MAX_PATHS));
            self.candidates.push(Candidate::new(signals.path));
            self.candidates.len() - 1
        });
        let candidate = &mut self.candidates[place];
        if signals.response.is_some() && signals.response == candidate.nonce {
            *self = Self::new(signals.path, false);
            return Proof::NewPath;
        }
        candidate.allowance = candidate.allowance.saturating_add(signals.len);
        (candidate.echo, candidate.is_due) = (signals.challenge, true);
        Proof::Stranger
    }
}
