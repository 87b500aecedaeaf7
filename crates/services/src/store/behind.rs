//! Records that are written a while later, and then only in their last state.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tickwire_client::{Code, Failure};

use super::Tx;
use super::records::Row;

const MAX_BYTES: usize = 256 << 20;
const MAX_EACH: usize = 4096;
/// Each counts as this much more.
const ROW_BYTES: usize = 256;

#[derive(Default)]
struct Waiting {
    /// By their place in the order of all calls.
    rows: BTreeMap<u64, Row>,
    /// The place of the player's last transaction. It must see the rows before it, so no later one may replace those.
    sealed: u64,
}

#[derive(Default)]
pub(super) struct Behind {
    players: BTreeMap<String, Waiting>,
    last_place: u64,
    bytes: usize,
}

impl Behind {
    pub(super) fn add(&mut self, player: &str, row: Row) -> Result<(), Failure> {
        let is_same = |old: &Row| (old.kind, &old.name) == (row.kind, &row.name);
        let is_full = |Waiting { rows, sealed }: &Waiting| {
            rows.len() >= MAX_EACH && !rows.range(*sealed..).any(|(_, old)| is_same(old))
        };
        if self.bytes >= MAX_BYTES || self.players.get(player).is_some_and(is_full) {
            return Err(Failure::new(Code::BUSY, "too much is waiting to be written"));
        }
        let Waiting { rows, sealed } = self.players.entry(player.into()).or_default();
        let replaced = rows.extract_if(*sealed.., |_, old| is_same(old)).next();
        self.bytes = self.bytes + ROW_BYTES + row.json.len()
            - replaced.map_or(0, |(_, old)| ROW_BYTES + old.json.len());
        self.last_place += 1;
        rows.insert(self.last_place, row);
        Ok(())
    }

    pub(super) fn len(&self) -> usize {
        self.players.values().map(|waiting| waiting.rows.len()).sum()
    }

    pub(super) fn players(&self) -> Vec<String> {
        self.players.keys().cloned().collect()
    }
}

/// The rows that one transaction writes before its own work.
pub(super) struct Due {
    behind: Arc<Mutex<Behind>>,
    player: String,
    before: u64,
    taken: BTreeMap<u64, Row>,
}

impl Due {
    /// `None` if nothing of the player's is waiting, or being written.
    pub(super) fn of(behind: &Arc<Mutex<Behind>>, player: &str) -> Option<Self> {
        let mut all = behind.lock();
        let before = all.last_place + 1;
        all.players.get_mut(player)?.sealed = before;
        Some(Self { behind: behind.clone(), player: player.into(), before, taken: BTreeMap::new() })
    }

    pub(super) fn write(&mut self, tx: &mut Tx<'_>) -> Result<(), Failure> {
        if let Some(waiting) = self.behind.lock().players.get_mut(&self.player) {
            self.taken.extend(waiting.rows.extract_if(..self.before, |_, _| true));
        }
        self.taken.values().try_for_each(|row| match tx.put_row(&self.player, row, None) {
            // It could never be stored, and would hold up all that follows.
            Err(Failure { code: Code::VERSION, text, .. }) => {
                tracing::error!(cause = text, "a record is not written");
                Ok(())
            }
            other => other.map(drop),
        })
    }

    /// What was not stored waits again.
    pub(super) fn settle(mut self, is_stored: bool) {
        let mut all = self.behind.lock();
        if !is_stored {
            all.players.entry(self.player).or_default().rows.append(&mut self.taken);
        } else if all.players.get(&self.player).is_some_and(|waiting| waiting.rows.is_empty()) {
            all.players.remove(&self.player);
        }
        all.bytes -= self.taken.values().map(|row| ROW_BYTES + row.json.len()).sum::<usize>();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(serde::Serialize, serde::Deserialize)]
    struct Level(u8);

    impl crate::Record for Level {
        const KIND: &'static str = "level";
    }

    #[test]
    fn only_so_many_bytes_wait_for_all_players() {
        let refusals = [(256 << 20) - 1, 256 << 20].map(|waiting: usize| {
            // A record counts as 256 bytes more than its JSON, which is one digit.
            let mut behind = Behind { bytes: waiting - 257, ..Behind::default() };
            ["ann", "bob"].map(|player| {
                behind.add(player, Row::new(player, "", &Level(1)).unwrap()).err().map(|why| why.code)
            })
        });
        assert_eq!(refusals, [[None, None], [None, Some(Code::BUSY)]]);
    }
}
