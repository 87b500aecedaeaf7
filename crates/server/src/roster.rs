//! Who is logged in, and in which groups.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tickwire_client::{Code, Failure};
use tickwire_cluster::Station;

use crate::Player;
use crate::cluster::topic_of;
use crate::player::gone;

const MAX_GROUPS_EACH: usize = 256;
const MAX_NAME_LEN: usize = 128;

#[derive(Default)]
pub(crate) struct Roster {
    /// It listens to each group that has a member here.
    station: Option<Station>,
    pub(crate) players: BTreeMap<Arc<str>, Player>,
    /// The members by their serials.
    groups: BTreeMap<Arc<str>, BTreeMap<u64, Player>>,
    memberships: BTreeMap<u64, BTreeSet<Arc<str>>>,
}

impl Roster {
    pub(crate) fn new(station: Option<Station>) -> Self {
        Self { station, ..Self::default() }
    }

    /// Returns the groups that they were in.
    pub(crate) fn remove(&mut self, player: &Player) -> BTreeSet<Arc<str>> {
        if self.players.get(player.id()).is_some_and(|known| known.0.serial == player.0.serial) {
            self.players.remove(player.id());
        }
        let groups = self.memberships.remove(&player.0.serial).unwrap_or_default();
        groups.iter().for_each(|group| self.leave(group, player));
        groups
    }

    pub(crate) fn join(&mut self, group: &str, player: &Player) -> Result<(), Failure> {
        if player.is_gone() {
            return Err(gone());
        } else if group.len() > MAX_NAME_LEN {
            return Err(Failure::new(Code::MALFORMED, "a group's name is over 128 bytes"));
        }
        let (groups, name) = (self.memberships.entry(player.0.serial).or_default(), Arc::<str>::from(group));
        if groups.len() == MAX_GROUPS_EACH && !groups.contains(group) {
            return Err(Failure::new(Code::FULL, "the player is in 256 groups already"));
        }
        groups.insert(name.clone());
        self.station
            .iter()
            .filter(|_| !self.groups.contains_key(group))
            .for_each(|it| it.listen(&topic_of(group), true));
        self.groups.entry(name).or_default().insert(player.0.serial, player.clone());
        Ok(())
    }

    pub(crate) fn leave(&mut self, group: &str, player: &Player) {
        self.memberships.get_mut(&player.0.serial).map(|groups| groups.remove(group));
        let Some(members) = self.groups.get_mut(group) else { return };
        members.remove(&player.0.serial);
        if members.is_empty() {
            self.groups.remove(group);
            self.station.iter().for_each(|station| station.listen(&topic_of(group), false));
        }
    }

    pub(crate) fn members(&self, group: &str) -> Vec<Player> {
        self.groups.get(group).into_iter().flat_map(BTreeMap::values).cloned().collect()
    }
}
