//! What a player owns, currencies and items alike, and the ledger of its changes.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use tickwire_client::protocol::{Amount, Granted, Seen};
use tickwire_client::{Code, Failure};
use tickwire_server::Caller;

use crate::api::{PAGE_LEN, check_text, malformed};
use crate::store::internal;
use crate::{Store, Tx};

/// JavaScript can hold twice this.
const MAX_AMOUNT: u64 = 1 << 52;
const MAX_ITEMS_IN_CHANGE: usize = 100;
/// The most grants that a login pushes. The rest come at the next.
const MAX_NEWS: usize = 1000;
const FOLD_LEN: usize = 200;

/// How much of each currency or item.
pub type Items = BTreeMap<String, i64>;

/// One change of a wallet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Entry {
    /// It rises with each of a player's, and is under 2^53.
    pub number: u64,
    /// What was added, or under 0 taken.
    pub items: Items,
    /// Why.
    pub cause: String,
    /// In seconds since 1970.
    pub made_at: u64,
}

impl From<Entry> for Granted {
    fn from(Entry { number, items, cause, .. }: Entry) -> Self {
        Self { number, cause, items: items.into_iter().map(|(item, count)| Amount { item, count }).collect() }
    }
}

pub(super) fn check_items(items: &Items) -> Result<(), Failure> {
    items.keys().try_for_each(|item| check_text("an item's name", item, 1..=64))?;
    let is_within = items.len() <= MAX_ITEMS_IN_CHANGE
        && items.values().all(|amount| amount.unsigned_abs() <= MAX_AMOUNT);
    is_within.then_some(()).ok_or_else(|| malformed("a change has up to 100 items, and up to 2^52 of each"))
}

pub(super) fn parse(items: &str) -> Result<Items, Failure> {
    serde_json::from_str(items).map_err(internal)
}

impl Tx<'_> {
    /// Changes a wallet by these amounts, with a row in the ledger. It is `TOO_POOR` unless the player has all that is taken. A server needs
    /// [`Payments`](super::Payments) for this.
    pub fn trade<K: AsRef<str>>(
        &mut self,
        player: &str,
        amounts: impl IntoIterator<Item = (K, i64)>,
        cause: &str,
    ) -> Result<Entry, Failure> {
        let (mut taken, mut net) = (Items::new(), Items::new());
        for (item, amount) in amounts {
            add(&mut taken, item.as_ref(), amount.min(0));
            add(&mut net, item.as_ref(), amount);
        }
        for (item, amount) in taken.iter().filter(|(_, amount)| **amount < 0) {
            let has = self.holding(player, item)?;
            if has.saturating_add(*amount) < 0 {
                return Err(Failure::new(
                    Code::TOO_POOR,
                    format!("that takes {} of {item}, and the player has {has}", amount.unsigned_abs()),
                ));
            }
        }
        self.enter(player, net, cause, false)
    }

    /// The same for a change that the player has not called for, such as a prize. They are pushed [`Granted`], now or at their next login. What
    /// is taken may leave a debt.
    pub fn grant<K: AsRef<str>>(
        &mut self,
        player: &str,
        amounts: impl IntoIterator<Item = (K, i64)>,
        cause: &str,
    ) -> Result<Entry, Failure> {
        let mut net = Items::new();
        amounts.into_iter().for_each(|(item, amount)| add(&mut net, item.as_ref(), amount));
        let entry = self.enter(player, net, cause, true)?;
        let (player, news) = (player.to_owned(), Granted::from(entry.clone()));
        self.after_commit(move |hub| drop(hub.tell(&player, &news)));
        Ok(entry)
    }

    fn enter(&mut self, player: &str, items: Items, cause: &str, is_news: bool) -> Result<Entry, Failure> {
        check_text("a player", player, 1..=128)
            .and(check_text("a cause", cause, 1..=255))
            .and(check_items(&items))?;
        let sums = items.iter().map(|(item, amount)| Ok((item, self.holding(player, item)? + amount)));
        let sums = sums.collect::<Result<Vec<_>, Failure>>()?;
        if sums.iter().any(|(_, sum)| sum.unsigned_abs() > MAX_AMOUNT) {
            return Err(Failure::new(Code::FULL, "a wallet holds up to 2^52 of each item"));
        }
        for (item, sum) in sums {
            if self.execute(
                "UPDATE holdings SET amount = ? WHERE player = ? AND item = ?",
                (sum, player, item),
            )? == 0
            {
                self.execute(
                    "INSERT INTO holdings (amount, player, item, folded) VALUES (?, ?, ?, 0)",
                    (sum, player, item),
                )?;
            }
        }
        let last = self.first::<(u64,)>(
            "SELECT number FROM ledger WHERE player = ? ORDER BY number DESC LIMIT 1",
            player,
        )?;
        let entry = Entry {
            number: self.next_number().max(last.map_or(0, |(last,)| last + 1)),
            items,
            cause: cause.into(),
            made_at: self.now(),
        };
        let sql =
            "INSERT INTO ledger (player, number, items, cause, made_at, is_news) VALUES (?, ?, ?, ?, ?, ?)";
        self.execute(sql, (player, entry.number, &entry.items, cause, entry.made_at, is_news)).map(|_| entry)
    }

    /// How much of one item a player has.
    pub fn holding(&mut self, player: &str, item: &str) -> Result<i64, Failure> {
        Ok(self
            .first("SELECT amount FROM holdings WHERE player = ? AND item = ?", (player, item))?
            .map_or(0, |(amount,)| amount))
    }

    /// All that they have, or owe.
    pub fn wallet(&mut self, player: &str) -> Result<Items, Failure> {
        Ok(self
            .query("SELECT item, amount FROM holdings WHERE player = ? AND amount != 0", player)?
            .into_iter()
            .collect())
    }

    /// Up to 100 changes of their wallet, oldest first, whose numbers are above `after`.
    pub fn ledger(&mut self, player: &str, after: u64) -> Result<Vec<Entry>, Failure> {
        self.entries("number > ?", (player, after, PAGE_LEN))
    }

    pub(super) fn news(&mut self, player: &str, most: usize) -> Result<Vec<Entry>, Failure> {
        self.entries("is_news = ?", (player, 1, most))
    }

    fn entries(&mut self, condition: &str, parameters: (&str, u64, usize)) -> Result<Vec<Entry>, Failure> {
        let sql = format!(
            "SELECT number, items, cause, made_at FROM ledger WHERE player = ? AND {condition} ORDER BY number LIMIT ?"
        );
        let entry = |(number, items, cause, made_at): (_, String, _, _)| {
            Ok(Entry { number, items: parse(&items)?, cause, made_at })
        };
        self.query(&sql, parameters)?.into_iter().map(entry).collect()
    }

    pub(super) fn see(&mut self, player: &str, number: u64) -> Result<(), Failure> {
        self.execute("UPDATE ledger SET is_news = 0 WHERE player = ? AND number = ?", (player, number))
            .map(drop)
    }
}

fn add(items: &mut Items, item: &str, amount: i64) {
    let sum = items.entry(item.into()).or_default();
    *sum = sum.saturating_add(amount);
}

pub(super) async fn push_news(Caller { player, hub, .. }: Caller) {
    let (Ok(store), Some(claims)) = (Store::of(&hub), player.claims().cloned()) else { return };
    for entry in store.read(move |tx| tx.news(&claims.player, MAX_NEWS)).await.unwrap_or_default() {
        _ = player.push(&Granted::from(entry));
    }
}

pub(super) async fn take_seen(
    Caller { player, hub, .. }: Caller,
    Seen { number }: Seen,
) -> Result<(), Failure> {
    Store::of(&hub)?.run(player.clone().id(), move |tx| tx.see(player.id(), number)).await
}

/// Deletes old rows, and keeps their sums beside the holdings, so that the books still add up.
pub(super) async fn fold(store: Store, age: Duration) -> Result<(), Failure> {
    let fold_some = move |tx: &mut Tx<'_>| {
        let sql = "SELECT player, number, items FROM ledger WHERE made_at < ? ORDER BY made_at LIMIT ?";
        let old =
            tx.query::<(String, u64, String)>(sql, (tx.now().saturating_sub(age.as_secs()), FOLD_LEN))?;
        for (player, number, items) in &old {
            for (item, amount) in parse(items)? {
                tx.execute(
                    "UPDATE holdings SET folded = folded + ? WHERE player = ? AND item = ?",
                    (amount, player, item),
                )?;
            }
            tx.execute("DELETE FROM ledger WHERE player = ? AND number = ?", (player, number))?;
        }
        Ok(old.len())
    };
    while store.run("ledger", fold_some).await? == FOLD_LEN {}
    Ok(())
}

/// Checks that each wallet is the sum of its ledger, and returns how many wallets there are. It reads all, so give it to [`Store::read`].
pub fn check_ledger(tx: &mut Tx<'_>) -> Result<u64, Failure> {
    let next = "SELECT MIN(player) FROM holdings WHERE player > ? UNION ALL SELECT MIN(player) FROM ledger WHERE player > ?";
    let (mut player, mut count) = (String::new(), 0);
    while let Some(following) =
        tx.query::<(Option<String>,)>(next, [&player; 2])?.into_iter().filter_map(|row| row.0).min()
    {
        (player, count) = (following, count + 1);
        let mut rest = Items::from_iter(
            tx.query("SELECT item, amount - folded FROM holdings WHERE player = ?", &player)?,
        );
        for (items,) in tx.query::<(String,)>("SELECT items FROM ledger WHERE player = ?", &player)? {
            parse(&items)?.iter().for_each(|(item, amount)| add(&mut rest, item, -amount));
        }
        if let Some((item, amount)) = rest.iter().find(|(_, amount)| **amount != 0) {
            return Err(Failure::new(
                Code::CONFLICT,
                format!("the wallet of {player:?} is {amount} of {item:?} off its ledger"),
            ));
        }
    }
    Ok(count)
}
