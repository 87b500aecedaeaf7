//! Players who search together. Any change of a party stops its search.

use std::collections::BTreeMap;

use tickwire_client::social::{Invited, MAX_PARTY_LEN, Party, PartyMember};
use tickwire_client::{Code, Failure};
use tickwire_server::{Hub, Player};

use super::queue::Queue;

const CHANGED: &str = "the party has changed";

#[derive(Default)]
pub(super) struct Lobby {
    pub(super) queue: Queue,
    /// The members by their party's code, with the leader first.
    parties: BTreeMap<String, Vec<String>>,
    codes: BTreeMap<String, String>,
}

impl Lobby {
    fn party(&self, player: &str) -> Result<Party, Failure> {
        let code = self
            .codes
            .get(player)
            .ok_or_else(|| Failure::new(Code::NOT_FOUND, "the player is in no party"))?;
        Ok(Party {
            code: code.clone(),
            members: self.parties[code].iter().cloned().map(PartyMember).collect(),
        })
    }

    pub(super) fn members(&self, hub: &Hub, player: &str) -> Result<Vec<Player>, Failure> {
        Ok(self.party(player)?.members.iter().filter_map(|member| hub.player(&member.0)).collect())
    }

    fn led_by(&self, player: &str) -> Result<Party, Failure> {
        Some(self.party(player)?)
            .filter(|party| party.members[0].0 == player)
            .ok_or_else(|| Failure::new(Code::FORBIDDEN, "only the party's leader may do that"))
    }

    /// Those for whom a player searches.
    pub(super) fn company(&self, hub: &Hub, player: &Player) -> Result<Vec<Player>, Failure> {
        match self.codes.contains_key(player.id()) {
            true => self.led_by(player.id()).and_then(|_| self.members(hub, player.id())),
            false => Ok(vec![player.clone()]),
        }
    }

    /// Tells the party of one of its members how it stands.
    pub(super) fn announce(&self, hub: &Hub, member: &str) -> Result<Party, Failure> {
        let party = self.party(member)?;
        hub.broadcast(&self.members(hub, member)?, &party).map(|_| party)
    }

    fn found(&mut self, hub: &Hub, members: Vec<String>) -> Result<Party, Failure> {
        let code = std::iter::repeat_with(|| hub.random_code(8))
            .find(|code| !self.parties.contains_key(code))
            .expect("there is no end");
        self.codes.extend(members.iter().map(|member| (member.clone(), code.clone())));
        let leader = self.parties.entry(code).or_insert(members)[0].clone();
        self.announce(hub, &leader)
    }

    pub(super) fn make(&mut self, hub: &Hub, player: &str) -> Result<Party, Failure> {
        self.leave(hub, player, CHANGED);
        self.found(hub, vec![player.into()])
    }

    pub(super) fn invite(&self, hub: &Hub, player: &str, guest: &str) -> Result<(), Failure> {
        let (code, away) =
            (self.party(player)?.code, || Failure::new(Code::NOT_FOUND, "that player is not online"));
        hub.player(guest).ok_or_else(away)?.push(&Invited { by: player.into(), code })
    }

    pub(super) fn join(&mut self, hub: &Hub, player: &str, code: &str) -> Result<Party, Failure> {
        let code = code.trim().to_ascii_uppercase();
        let leader = match self.parties.get(&code) {
            None => return Err(Failure::new(Code::NOT_FOUND, "there is no such party")),
            Some(members) if members.iter().any(|member| member == player) => return self.party(player),
            Some(members) if members.len() == MAX_PARTY_LEN => {
                return Err(Failure::new(Code::FULL, "the party has 16 players"));
            }
            Some(members) => members[0].clone(),
        };
        self.leave(hub, player, CHANGED);
        _ = self.queue.stop(&leader, CHANGED);
        self.parties.entry(code.clone()).or_default().push(player.into());
        self.codes.insert(player.into(), code);
        self.announce(hub, player)
    }

    pub(super) fn leave(&mut self, hub: &Hub, player: &str, why: &str) {
        _ = self.queue.stop(player, why);
        let Some(code) = self.codes.remove(player) else { return };
        hub.player(player).map(|player| player.push(&Party::default()));
        let members = self.parties.entry(code.clone()).or_default();
        members.retain(|member| member != player);
        match members.first().cloned() {
            Some(leader) => _ = self.announce(hub, &leader),
            None => _ = self.parties.remove(&code),
        }
    }

    pub(super) fn expel(&mut self, hub: &Hub, leader: &str, member: &str) -> Result<(), Failure> {
        let code = self.led_by(leader)?.code;
        if member == leader || self.codes.get(member) != Some(&code) {
            return Err(Failure::new(Code::NOT_FOUND, "the party has no such member"));
        }
        self.leave(hub, member, CHANGED);
        let rest = self.parties.remove(&code).expect("its leader is in it");
        self.found(hub, rest).map(drop)
    }
}
