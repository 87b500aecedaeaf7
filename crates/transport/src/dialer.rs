//! A client's search for its server: at first, and whenever the way to it is lost.

use tickwire_wire::{Lookup, Path, Time, Transmit};

use crate::connection::Connection;
use crate::fallback::Fallback;
use crate::handshake::{Agreement, Credentials, Dial, Packet, Progress, Terms, Ticket};
use crate::shared::Shared;
use crate::stats::DropCause;
use crate::{Destination, PeerId, PublicKey, Reason, Trust};

const FIRST_LOOKUP_GAP_US: u64 = 2_000_000;
const LONGEST_LOOKUP_GAP_US: u64 = 16_000_000;
/// How long other paths have to do better, once one has refused a new session.
const SECOND_OPINION_US: u64 = 1_000_000;
/// The pause before following a session that had moved on, so that two servers cannot juggle a client.
const HOP_US: u64 = 100_000;

/// What a search has come to.
pub(crate) enum Outcome {
    Searching,
    Agreed {
        agreement: Box<Agreement>,
        path: Path,
        server_key: PublicKey,
    },
    /// The session is at another server, where the search goes on.
    Moved,
    Failed {
        reason: Reason,
        by_peer: bool,
    },
}

struct Search {
    dial: Dial,
    next_lookup: Time,
    lookup_gap_us: u64,
    /// The latest refusal that was not the last word, and when the first one came.
    refusal: Option<(Reason, Time)>,
}

pub(crate) struct Dialer {
    id: PeerId,
    /// `None` if the game gave a path.
    address: Option<String>,
    /// The last one that worked is first.
    paths: Vec<Path>,
    credentials: Credentials,
    /// The serial of the Init that made the current connection.
    serial: u64,
    /// That of the server which has the session.
    route: u16,
    search: Option<Search>,
    fallback: Fallback,
    /// The session may not have reached its new server yet.
    is_moving: bool,
}

impl Dialer {
    pub(crate) fn new(
        id: PeerId,
        address: Option<String>,
        paths: Vec<Path>,
        trust: Trust,
        shared: &mut Shared,
    ) -> Self {
        let terms = Terms::new(id, shared.config.max_message_from_server, &shared.config);
        let ticket = Ticket { secret: shared.secrets.bytes(), serial: 0, heard: None };
        let credentials = Credentials { trust, terms, ticket };
        Self {
            id,
            address,
            paths,
            credentials,
            serial: 0,
            route: 0,
            search: None,
            fallback: Fallback::new(),
            is_moving: false,
        }
    }

    pub(crate) fn paths(&self) -> &[Path] {
        &self.paths
    }

    /// Every path on which an answer may come.
    pub(crate) fn paths_in_use(&self) -> impl Iterator<Item = Path> {
        let tried = self.search.iter().flat_map(|search| search.dial.paths());
        self.paths.iter().copied().take(if self.has_a_choice() { usize::MAX } else { 1 }).chain(tried)
    }

    /// Whether it knows paths of more than one rank.
    pub(crate) fn has_a_choice(&self) -> bool {
        self.paths.iter().any(|path| path.rank != self.paths[0].rank)
    }

    /// Chooses between those, unless a search is doing so.
    pub(crate) fn steer(
        &mut self,
        now: Time,
        connection: &mut Connection,
        is_paused: bool,
        shared: &mut Shared,
    ) {
        if is_paused || self.is_searching() || !self.has_a_choice() {
            self.fallback.wait(now);
        } else {
            self.fallback.steer(now, connection, (&self.paths, self.id.index), &mut shared.secrets);
        }
    }

    pub(crate) const fn is_searching(&self) -> bool {
        self.search.is_some()
    }

    const fn resumes(&self) -> bool {
        self.credentials.ticket.heard.is_some()
    }

    /// Starts to search at `start`, afresh.
    pub(crate) fn search(&mut self, start: Time, shared: &mut Shared) {
        let mut dial = Dial::new(start);
        dial.aim(&self.paths, self.id.index, &mut shared.secrets);
        let next_lookup = if self.address.is_none() { Time::NEVER } else { start };
        self.search = Some(Search { dial, next_lookup, lookup_gap_us: FIRST_LOOKUP_GAP_US, refusal: None });
    }

    /// Ends the search, since the server has answered on this path.
    pub(crate) fn found(&mut self, path: Path) {
        self.paths.retain(|other| *other != path);
        self.paths.insert(0, path);
        self.paths.truncate(Lookup::MAX_PATHS);
        (self.search, self.is_moving) = (None, false);
    }

    pub(crate) fn follow(&mut self, to: Destination, start: Time, shared: &mut Shared) {
        (self.address, self.credentials.trust, self.is_moving) =
            (Some(to.address), Trust::pin(to.keys), true);
        self.route = to.route;
        self.paths.clear();
        self.search(start, shared);
    }

    pub(crate) fn on_heard(&mut self) {
        self.credentials.ticket.heard = Some(self.serial);
    }

    pub(crate) fn lookup(&self) -> Lookup {
        Lookup::new(self.id.to_bits(), self.address.clone().unwrap_or_default(), self.paths.clone())
    }

    pub(crate) fn handle_lookup(
        &mut self,
        address: &str,
        paths: Result<&[Path], &str>,
        shared: &mut Shared,
    ) -> Outcome {
        let is_first = !self.resumes() && self.paths.is_empty();
        match (paths, self.search.as_mut()) {
            _ if Some(address) != self.address.as_deref() => Outcome::Searching,
            // A slow name or rendezvous has lost the race, but may lead to a better path.
            (Ok(paths), None) => {
                let new = Vec::from_iter(
                    paths.iter().filter(|path| self.paths.iter().all(|known| known.rank != path.rank)),
                );
                self.paths.extend(new.into_iter().take(Lookup::MAX_PATHS - self.paths.len()));
                Outcome::Searching
            }
            (Ok(paths @ [_, ..]), Some(search)) => {
                self.paths = paths[..paths.len().min(Lookup::MAX_PATHS)].into();
                search.dial.aim(&self.paths, self.id.index, &mut shared.secrets);
                Outcome::Searching
            }
            (Err(cause), Some(_)) if is_first => {
                Outcome::Failed { reason: Reason::Unreachable(cause.into()), by_peer: false }
            }
            // While the network is down, so is its name service.
            _ => Outcome::Searching,
        }
    }

    pub(crate) fn handle_answer(
        &mut self,
        arrival: Time,
        answer: Packet<'_>,
        shared: &mut Shared,
    ) -> Result<Outcome, DropCause> {
        if self.fallback.handle_answer(arrival, &answer) {
            return Ok(Outcome::Searching);
        }
        let search = self.search.as_mut().ok_or(DropCause::Unknown)?;
        Ok(match search.dial.handle(arrival, answer, &mut self.credentials, &mut shared.secrets)? {
            Progress::Waiting => Outcome::Searching,
            Progress::Agreed { agreement, path, server_key } => {
                let Credentials { trust, ticket, .. } = &mut self.credentials;
                // The secret must never be shown to another server than the one that has the session.
                trust.pinned.get_or_insert_with(|| vec![server_key]);
                (trust.token, self.serial) = (None, ticket.serial);
                ticket.heard.get_or_insert(0);
                self.route = crate::route::of_connection(agreement.theirs.connection);
                self.found(path);
                Outcome::Agreed { agreement, path, server_key }
            }
            Progress::Refused { reason, path, is_sealed } => {
                self.handle_refusal(arrival, reason, path, is_sealed, shared)
            }
        })
    }

    /// One path's refusal need not be the last word: another may lead to the server that we want. For a
    /// session, only the path that last led to it is believed.
    fn handle_refusal(
        &mut self,
        arrival: Time,
        reason: Reason,
        path: Path,
        is_sealed: bool,
        shared: &mut Shared,
    ) -> Outcome {
        let resumes = self.resumes();
        let search = self.search.as_mut().expect("it has just been answered");
        match reason {
            Reason::Moved(to) if is_sealed && resumes => {
                self.follow(*to, arrival.plus_micros(HOP_US), shared);
                return Outcome::Moved;
            }
            Reason::SessionLost | Reason::Full => {}
            _ if is_sealed => return Self::refused(reason),
            _ => {}
        }
        let since = search.refusal.as_ref().map_or(arrival, |(_, since)| *since);
        // A session is worth more than a forgeable word, or that of a server that has yet to import it.
        let is_firm = !resumes || is_sealed && !self.is_moving;
        if is_firm {
            search.dial.rule_out(path);
        }
        let is_last_word = match resumes {
            true => {
                self.paths.first() == Some(&path)
                    && (is_firm || arrival.micros_since(since) >= shared.patience.connect_us)
            }
            false => search.dial.paths().next().is_none(),
        };
        if is_last_word {
            return Self::refused(reason);
        }
        search.refusal = Some((reason, since));
        Outcome::Searching
    }

    /// When a new session stops waiting for other paths to do better than one that has refused.
    fn refused_at(&self) -> Time {
        let refusal =
            self.search.as_ref().and_then(|search| search.refusal.as_ref()).filter(|_| !self.resumes());
        refusal.map_or(Time::NEVER, |(_, since)| since.plus_micros(SECOND_OPINION_US))
    }

    fn refused(reason: Reason) -> Outcome {
        Outcome::Failed { by_peer: !matches!(reason, Reason::WrongKey(_)), reason }
    }

    /// Runs the timers. `is_over` says that the caller will wait no longer.
    pub(crate) fn handle_time(&mut self, now: Time, is_over: bool, shared: &mut Shared) -> Option<Outcome> {
        let (resumes, refused_at) = (self.resumes(), self.refused_at());
        let search = self.search.as_mut()?;
        if let Some((reason, _)) = search.refusal.take_if(|_| is_over || now >= refused_at) {
            return Some(Self::refused(reason));
        }
        if is_over && !resumes {
            let by_peer = search.dial.was_put_off;
            return Some(Outcome::Failed {
                reason: if by_peer { Reason::Busy } else { Reason::NoAnswer },
                by_peer,
            });
        }
        if now >= search.next_lookup {
            shared.lookups.insert(self.id);
            search.next_lookup = now.plus_micros(shared.secrets.jittered(search.lookup_gap_us));
            search.lookup_gap_us = (search.lookup_gap_us * 2).min(LONGEST_LOOKUP_GAP_US);
        }
        None
    }

    pub(crate) fn poll_transmit(
        &mut self,
        now: Time,
        buffer: &mut [u8],
        shared: &mut Shared,
    ) -> Option<Transmit> {
        let resumes = self.resumes();
        let Some(search) = &mut self.search else { return self.fallback.poll_transmit(buffer) };
        search.dial.poll_transmit(now, buffer, (resumes, self.route), &mut shared.secrets)
    }

    pub(crate) fn deadline(&self) -> Time {
        let Some(Search { dial, next_lookup, .. }) = &self.search else {
            return if self.has_a_choice() { self.fallback.deadline() } else { Time::NEVER };
        };
        dial.deadline().min(*next_lookup).min(self.refused_at())
    }
}
