//! Who is logged in, and in which groups.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tickwire_client::{Code, Failure};

use crate::Player;
use crate::player::gone;

const MAX_GROUPS_EACH: usize = 256;
const MAX_NAME_LEN: usize = 128;

#[derive(Default)]
pub(crate) struct Roster {
    pub(crate) players: BTreeMap<Arc<str>, Player>,
    /// The members by their serials.
    groups: BTreeMap<Arc<str>, BTreeMap<u64, Player>>,
    memberships: BTreeMap<u64, BTreeSet<Arc<str>>>,
}

impl Roster {
    pub(crate) fn remove(&mut self, player: &Player) {
        if self.players.get(player.id()).is_some_and(|known| known.0.serial == player.0.serial) {
            self.players.remove(player.id());
        }
        for group in self.memberships.remove(&player.0.serial).unwrap_or_default() {
            self.leave(&group, player);
        }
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
        self.groups.entry(name).or_default().insert(player.0.serial, player.clone());
        Ok(())
    }

    pub(crate) fn leave(&mut self, group: &str, player: &Player) {
        self.memberships.get_mut(&player.0.serial).map(|groups| groups.remove(group));
        let Some(members) = self.groups.get_mut(group) else { return };
        members.remove(&player.0.serial);
        if members.is_empty() {
            self.groups.remove(group);
        }
    }

    pub(crate) fn members(&self, group: &str) -> Vec<Player> {
        self.groups.get(group).into_iter().flat_map(BTreeMap::values).cloned().collect()
    }
}
