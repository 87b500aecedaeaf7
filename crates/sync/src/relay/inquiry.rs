//! Fetches whole states from peers: as keyframes for those who join, and as evidence of a desync.
//!
//! No state is used until its checksum is the agreed one.

use std::collections::BTreeMap;
use std::time::Duration;

use tickwire_wire::{Tick, Time};

use super::referee::Referee;
use crate::audience::Audience;
use crate::link::Down;
use crate::log::State;
use crate::replay::Recorder;
use crate::{Desync, Judge};

/// How long a peer has to send a state, before another is asked or the report goes without it.
const ANSWER_TIME: Duration = Duration::from_secs(5);
/// The least time between keyframes, so that no crowd of joiners keeps a player uploading.
const REST: Duration = Duration::from_millis(500);

#[derive(Debug)]
struct Dispute<P> {
    ticks: u64,
    since: Time,
    /// The odd peer and a trusted one, until each has answered.
    awaited: [Option<P>; 2],
    states: [Option<State>; 2],
    is_reported: bool,
}

#[derive(Debug)]
pub(super) struct Inquiry<P> {
    disputes: BTreeMap<P, Dispute<P>>,
    /// When each peer may next be restored, and how long the wait after that is.
    strikes: BTreeMap<P, (Time, Duration)>,
    /// States that wait for their verdict.
    offers: BTreeMap<P, State>,
    ask_at: Time,
    turn: usize,
}

impl<P: Copy + Ord> Inquiry<P> {
    pub(super) const fn new() -> Self {
        Self {
            disputes: BTreeMap::new(),
            strikes: BTreeMap::new(),
            offers: BTreeMap::new(),
            ask_at: Time::ZERO,
            turn: 0,
        }
    }

    pub(super) fn is_reporting(&self) -> bool {
        self.disputes.values().any(|dispute| !dispute.is_reported)
    }

    pub(super) fn forget(&mut self, peer: P) {
        self.strikes.remove(&peer);
    }

    /// The verifier, or else each player in turn, who has got this far and is not busy with another state.
    fn donor(&mut self, audience: &Audience<P>, referee: &Referee<P>, ticks: u64) -> Option<P> {
        let able = referee
            .witnesses
            .iter()
            .filter(|(_, witness)| witness.is_trusted() && witness.heard >= Some(ticks));
        let owed = |peer: &P| audience.viewers.get(peer).map_or(u8::MAX, |viewer| viewer.owed_states);
        let (count, turn) = (referee.witnesses.len(), self.turn);
        self.turn += 1;
        let best = able
            .enumerate()
            .min_by_key(|(place, (peer, it))| (!it.is_verifier, owed(peer), (place + turn) % count));
        best.map(|(_, (peer, _))| *peer).filter(|peer| owed(peer) < 4)
    }

    /// Starts to look into a peer whose checksum was wrong after so many ticks.
    pub(super) fn open(
        &mut self,
        now: Time,
        (peer, ticks): (P, u64),
        audience: &mut Audience<P>,
        referee: &Referee<P>,
    ) {
        // A spectator cannot make players upload.
        let is_player = referee.witnesses.get(&peer).is_some_and(|witness| witness.seat.is_some());
        let awaited = if is_player { [Some(peer), self.donor(audience, referee, ticks)] } else { [None; 2] };
        awaited.into_iter().flatten().for_each(|peer| audience.tell(peer, &Down::Fetch(Some(ticks))));
        self.disputes
            .insert(peer, Dispute { ticks, since: now, awaited, states: [None, None], is_reported: false });
    }

    pub(super) fn receive(&mut self, now: Time, from: P, asked: Option<u64>, state: Option<State>) {
        for dispute in self.disputes.values_mut().filter(|dispute| Some(dispute.ticks) == asked) {
            if let Some(side) = dispute.awaited.iter().position(|peer| *peer == Some(from)) {
                (dispute.awaited[side], dispute.states[side]) = (None, state.clone());
            }
        }
        self.offers.extend(state.map(|state| (from, state)));
        if asked.is_none() {
            self.ask_at = self.ask_at.min(now + REST);
        }
    }

    /// Turns what has come into keyframes, and asks for another if one is needed.
    pub(super) fn keep_keyframes(
        &mut self,
        now: Time,
        audience: &mut Audience<P>,
        referee: &Referee<P>,
        recorder: &mut Recorder,
    ) {
        let (sealed, judged) = (audience.stage().log.ticks(), referee.next());
        for (_, state) in self.offers.extract_if(.., |_, state| state.ticks < judged || state.ticks > sealed)
        {
            let stage = audience.stage_mut();
            let is_agreed = referee.verdict(state.ticks).is_some_and(|(sum, _)| sum == state.checksum());
            let near = stage.newest().unwrap_or(&stage.log.start);
            if let Some(cursor) = is_agreed.then(|| stage.log.seek(near, state.ticks)).flatten() {
                recorder.keyframe(&state);
                stage.add_keyframe(cursor, state);
            }
        }
        if now >= self.ask_at && self.offers.is_empty() && audience.lacks_keyframe(recorder.is_on()) {
            let donor = self.donor(
                audience,
                referee,
                judged.saturating_sub(audience.stage().header.rules.checksum_ticks.into()),
            );
            donor.inspect(|donor| audience.tell(*donor, &Down::Fetch(None)));
            self.ask_at = now + if donor.is_some() { ANSWER_TIME } else { REST };
        }
    }

    /// Calls `report` for each dispute that has its evidence, and then has the odd peer restored.
    pub(super) fn settle(
        &mut self,
        now: Time,
        audience: &mut Audience<P>,
        referee: &mut Referee<P>,
        mut report: impl FnMut(&mut Audience<P>, P, Desync),
    ) {
        self.disputes.retain(|&peer, dispute| {
            let (sum, judge) = referee.verdict(dispute.ticks).unwrap_or((0, Judge::Tie));
            let Some(witness) = referee.witnesses.get(&peer).filter(|witness| witness.is_odd) else {
                return false;
            };
            if !dispute.is_reported && (dispute.awaited == [None; 2] || now >= dispute.since + ANSWER_TIME) {
                let fields = match std::mem::take(&mut dispute.states) {
                    [Some(odd), Some(trusted)] if trusted.checksum() == sum => {
                        trusted.mismatches_in(&odd.bytes)
                    }
                    _ => Vec::new(),
                };
                report(
                    audience,
                    peer,
                    Desync { tick: Tick(dispute.ticks - 1), seat: witness.seat, judge, fields },
                );
                dispute.is_reported = true;
            }
            // A peer that keeps falling out of sync is restored ever more rarely, up to once a minute.
            let (restore_at, wait) = self.strikes.entry(peer).or_insert((now, REST));
            if !dispute.is_reported || now < *restore_at {
                return true;
            }
            (*restore_at, *wait) = (now + *wait, (*wait * 2).min(Duration::from_secs(60)));
            audience.restore(peer, dispute.ticks);
            false
        });
    }
}
