//! Players who search together. Any change of a party stops its search.

use std::collections::BTreeMap;

use tickwire_client::social::{MAX_PARTY_LEN, Party, PartyMember};
use tickwire_client::{Code, Failure};
use tickwire_server::{Hub, Wired};
use tickwire_wire::Version;

use super::desk::{News, send};
use super::queue::Queue;

pub(super) const CHANGED: &str = "the party has changed";
pub(super) const GONE: &str = "a player has gone";

pub(super) struct Lobby {
    pub(super) queue: Queue,
    /// The members by their party's code, with the leader first.
    parties: BTreeMap<String, Vec<(String, Version)>>,
    pub(super) codes: BTreeMap<String, String>,
}

impl Lobby {
    pub(super) fn new(hub: &Hub, term: u64) -> Self {
        Self { queue: Queue::new(hub, term), parties: BTreeMap::new(), codes: BTreeMap::new() }
    }

    pub(super) fn party(&self, player: &str) -> Result<Party, Failure> {
        let code = self
            .codes
            .get(player)
            .ok_or_else(|| Failure::new(Code::NOT_FOUND, "the player is in no party"))?;
        Ok(Party {
            code: code.clone(),
            members: self.parties[code].iter().map(|(member, _)| PartyMember(member.clone())).collect(),
        })
    }

    fn led_by(&self, player: &str) -> Result<Party, Failure> {
        Some(self.party(player)?)
            .filter(|party| party.members[0].0 == player)
            .ok_or_else(|| Failure::new(Code::FORBIDDEN, "only the party's leader may do that"))
    }

    /// Those for whom a player searches.
    pub(super) fn company(&self, player: &str, version: Version) -> Result<Vec<(String, Version)>, Failure> {
        let others = self
            .codes
            .contains_key(player)
            .then(|| self.led_by(player).map(|party| self.parties[&party.code][1..].to_vec()));
        Ok([vec![(player.into(), version)], others.transpose()?.unwrap_or_default()].concat())
    }

    pub(super) fn tell_party(&self, member: &str, news: &News) -> Result<(), Failure> {
        self.party(member).map(|party| {
            party.members.iter().for_each(|member| drop(send(&self.queue.hub, &member.0, news.clone())))
        })
    }

    /// Tells the party of one of its members how it stands.
    fn announce(&self, member: &str) -> Result<Party, Failure> {
        let party = self.party(member)?;
        self.tell_party(member, &News::Party(self.queue.term, Wired(party.clone()))).map(|()| party)
    }

    fn found(&mut self, members: Vec<(String, Version)>) -> Result<Party, Failure> {
        let code = std::iter::repeat_with(|| self.queue.hub.random_code(8))
            .find(|code| !self.parties.contains_key(code))
            .expect("there is no end");
        self.codes.extend(members.iter().map(|(member, _)| (member.clone(), code.clone())));
        let leader = self.parties.entry(code).or_insert(members)[0].0.clone();
        self.announce(&leader)
    }

    pub(super) fn make(&mut self, player: &str, version: Version) -> Result<Party, Failure> {
        self.withdraw(player, CHANGED);
        self.found(vec![(player.into(), version)])
    }

    pub(super) fn join(&mut self, player: &str, version: Version, code: &str) -> Result<Party, Failure> {
        let code = code.trim().to_ascii_uppercase();
        let leader = match self.parties.get(&code) {
            None => return Err(Failure::new(Code::NOT_FOUND, "there is no such party")),
            Some(members) if members.iter().any(|(member, _)| member == player) => {
                return self.announce(player);
            }
            Some(members) if members.len() >= MAX_PARTY_LEN => {
                return Err(Failure::new(Code::FULL, "the party has 16 players"));
            }
            Some(members) => members[0].0.clone(),
        };
        self.withdraw(player, CHANGED);
        _ = self.queue.stop(&leader, CHANGED);
        self.parties.entry(code.clone()).or_default().push((player.into(), version));
        self.codes.insert(player.into(), code);
        self.announce(player)
    }

    /// Puts one member back into the place that an earlier keeper had told them of.
    pub(super) fn restore(&mut self, player: &str, version: Version, party: &Party) {
        if !self.codes.contains_key(player)
            && self.parties.get(&party.code).is_none_or(|members| members.len() < MAX_PARTY_LEN)
        {
            let members = self.parties.entry(party.code.clone()).or_default();
            members.push((player.into(), version));
            members.sort_by_key(|(member, _)| {
                party.members.iter().position(|own| own.0 == *member).unwrap_or(usize::MAX)
            });
            self.codes.insert(player.into(), party.code.clone());
        }
    }

    /// The others are told, and they are not.
    pub(super) fn withdraw(&mut self, player: &str, why: &str) {
        _ = self.queue.stop(player, why);
        let Some(code) = self.codes.remove(player) else { return };
        let members = self.parties.entry(code.clone()).or_default();
        members.retain(|(member, _)| member != player);
        match members.first().cloned() {
            Some((leader, _)) => _ = self.announce(&leader),
            None => _ = self.parties.remove(&code),
        }
    }

    pub(super) fn leave(&mut self, player: &str, why: &str) {
        self.withdraw(player, why);
        drop(send(&self.queue.hub, player, News::Party(self.queue.term, Wired(Party::default()))));
    }

    /// One who has logged in again stays in their party, though the old session's search ends.
    pub(super) fn part(&mut self, player: &str, search: Option<u64>, is_back: bool) {
        if !is_back {
            self.withdraw(player, GONE);
        } else if self.queue.search_of(player) == search {
            _ = self.queue.stop(player, GONE);
        }
        _ = self.announce(player);
    }

    pub(super) fn expel(&mut self, leader: &str, member: &str) -> Result<(), Failure> {
        let code = self.led_by(leader)?.code;
        if member == leader || self.codes.get(member) != Some(&code) {
            return Err(Failure::new(Code::NOT_FOUND, "the party has no such member"));
        }
        self.leave(member, CHANGED);
        let rest = self.parties.remove(&code).expect("its leader is in it");
        self.found(rest).map(drop)
    }
}
