//! Which checksum is right for each tick, and who has another.

use std::collections::{BTreeMap, VecDeque};

use tickwire_wire::DecodeError;

use crate::link::Checks;
use crate::{Judge, Seat};

/// The most checksums of one peer that wait for a verifier which is behind. Past it the oldest go unjudged.
const MAX_WAITING: usize = 1 << 16;

#[derive(Debug)]
pub(super) struct Witness {
    /// Only a player has one, and a vote.
    pub(super) seat: Option<Seat>,
    pub(super) is_verifier: bool,
    /// Each is the ticks that had run, and the checksum.
    reports: VecDeque<(u64, u32)>,
    /// The ticks of its last report. A latecomer is not waited for until it has made one.
    pub(super) heard: Option<u64>,
    /// It was found out of sync, and has not been restored yet.
    pub(super) is_odd: bool,
    /// It is a verifier that came late, and has found a verdict wrong.
    has_overruled: bool,
    /// Which keyframe its reports follow from.
    life: u8,
}

impl Witness {
    pub(super) fn is_trusted(&self) -> bool {
        !self.is_odd && self.heard.is_some() && (self.seat.is_some() || self.is_verifier)
    }

    fn report_of(&self, ticks: u64) -> Option<u32> {
        self.reports.front().filter(|report| report.0 == ticks).map(|report| report.1)
    }
}

#[derive(Debug)]
pub(super) struct Referee<P> {
    every: u16,
    /// The ticks of the first verdict.
    first: u64,
    /// There is none for a tick that nobody reported.
    verdicts: Vec<Option<(u32, Judge)>>,
    pub(super) witnesses: BTreeMap<P, Witness>,
    votes: Vec<(u32, Seat)>,
}

impl<P: Copy + Ord> Referee<P> {
    /// It judges the ticks after the first `sealed`.
    pub(super) fn new(every: u16, sealed: u64) -> Self {
        let first = (sealed + 1).next_multiple_of(every.into());
        Self { every, first, verdicts: Vec::new(), witnesses: BTreeMap::new(), votes: Vec::new() }
    }

    pub(super) fn add(&mut self, peer: P, seat: Option<Seat>, is_verifier: bool) {
        self.witnesses.insert(
            peer,
            Witness {
                seat,
                is_verifier,
                reports: VecDeque::new(),
                heard: None,
                is_odd: false,
                has_overruled: false,
                life: 0,
            },
        );
    }

    /// The ticks of the first checksum that has no verdict yet.
    pub(super) fn next(&self) -> u64 {
        self.first + self.verdicts.len() as u64 * u64::from(self.every)
    }

    pub(super) fn verdict(&self, ticks: u64) -> Option<(u32, Judge)> {
        let since = ticks.checked_sub(self.first).filter(|since| since % u64::from(self.every) == 0)?;
        *self.verdicts.get(usize::try_from(since / u64::from(self.every)).ok()?)?
    }

    pub(super) fn report(
        &mut self,
        peer: P,
        life: u8,
        checks: &Checks,
        sealed: u64,
    ) -> Result<(), DecodeError> {
        let Some(witness) = self.witnesses.get_mut(&peer) else { return Ok(()) };
        witness.is_odd &= std::mem::replace(&mut witness.life, life) == life;
        for (ticks, sum) in checks.each(self.every).filter(|_| !witness.is_odd) {
            if ticks > sealed || ticks % u64::from(self.every) != 0 {
                return Err(DecodeError::Invalid("tick of a checksum"));
            }
            if Some(ticks) > witness.heard {
                witness.heard = Some(ticks);
                witness.reports.push_back((ticks, sum));
            }
        }
        witness.reports.drain(..witness.reports.len().saturating_sub(MAX_WAITING));
        Ok(())
    }

    /// Gives what verdicts it can, up to `sealed`. Those up to `overdue` wait for no player. Calls `agreed` with
    /// each, and `odd` with each peer that differs, at the first ticks where it does.
    pub(super) fn judge(
        &mut self,
        (sealed, overdue): (u64, u64),
        mut agreed: impl FnMut(u64, u32),
        mut odd: impl FnMut(P, u64),
    ) {
        loop {
            let next = self.next();
            let mut witnesses = std::mem::take(&mut self.witnesses);
            for (peer, witness) in &mut witnesses {
                while let Some((ticks, sum)) = witness.reports.pop_front_if(|report| report.0 < next) {
                    if witness.has_overruled || self.verdict(ticks).is_none_or(|verdict| verdict.0 == sum) {
                        continue;
                    }
                    odd(*peer, ticks);
                    witness.has_overruled = witness.is_verifier;
                    if !witness.is_verifier {
                        (witness.is_odd, witness.heard) = (true, None);
                        witness.reports.clear();
                    }
                }
            }
            self.witnesses = witnesses;
            let Some(verdict) = (next <= sealed).then(|| self.decide(next, next <= overdue)).flatten() else {
                return;
            };
            verdict.inspect(|(sum, _)| agreed(next, *sum));
            self.verdicts.push(verdict);
        }
    }

    /// Gives nothing while it must wait.
    fn decide(&mut self, ticks: u64, is_overdue: bool) -> Option<Option<(u32, Judge)>> {
        if let Some(verifier) = self.witnesses.values().find(|witness| witness.is_verifier) {
            return (verifier.heard >= Some(ticks))
                .then(|| verifier.report_of(ticks).map(|sum| (sum, Judge::Verifier)));
        }
        let voters = || self.witnesses.values().filter(|witness| witness.is_trusted());
        self.votes.clear();
        self.votes.extend(voters().filter_map(|voter| voter.report_of(ticks).zip(voter.seat)));
        self.votes.sort_unstable();
        let parties = self.votes.chunk_by(|a, b| a.0 == b.0);
        let largest = parties.max_by_key(|party| (party.len(), std::cmp::Reverse(party[0].1)));
        let silent = voters().filter(|voter| voter.heard < Some(ticks)).count();
        match largest {
            Some(party) if party.len() > 1 && party.len() * 2 > self.votes.len() + silent => {
                Some(Some((party[0].0, Judge::Majority)))
            }
            _ if silent > 0 && !is_overdue => None,
            party => Some(party.map(|party| (party[0].0, Judge::Tie))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_65_536_checksums_that_wait_for_a_verifier_the_oldest_go_unjudged() {
        let first_odd = [65_536, 65_537].map(|count| {
            let (mut referee, sealed, mut first_odd) = (Referee::new(1, 0), count as u64, None);
            referee.add(0, Some(Seat(0)), false);
            referee.add(1, None, true);
            referee.report(0, 0, &Checks { ticks: 1, sums: vec![7; count] }, sealed).unwrap();
            referee.report(1, 0, &Checks { ticks: 1, sums: vec![8; 2] }, sealed).unwrap();
            referee.judge((sealed, sealed), |_, _| {}, |peer, ticks| first_odd = Some((peer, ticks)));
            first_odd
        });
        assert_eq!(first_odd, [Some((0, 1)), Some((0, 2))]);
    }
}
