//! An order's states. Every word of every provider goes through [`Row::hear`], in one transaction with the grant.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tickwire_client::{Code, Failure};

use super::wallet::{Items, parse};
use super::{Payment, Product, Report, Shared};
use crate::Tx;
use crate::api::check_text;
use crate::store::days;

/// How long an order is asked after, and how long one that was never paid is then kept.
pub(super) const PATIENCE_SECONDS: u64 = days(30).as_secs();
const LEAST_PAUSE_SECONDS: u64 = 60;
const MOST_PAUSE_SECONDS: u64 = 6 * 3600;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum State {
    /// It waits for the money.
    Pending,
    /// It has been granted.
    Paid,
    /// It was not paid.
    Failed,
    /// The money has gone back, and so has any grant.
    Refunded,
    /// It was paid with the wrong amount, with test money or for a deleted account, and nothing is granted.
    Refused,
}

/// An order, or a receipt's purchase.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Order")]
pub(super) struct Row {
    pub(super) provider: String,
    pub(super) id: String,
    /// Empty if they are deleted, or not known.
    #[serde(skip_serializing)]
    #[schemars(skip)]
    pub(super) player: String,
    pub(super) product: String,
    pub(super) state: State,
    pub(super) price: Option<u32>,
    pub(super) currency: Option<String>,
    /// What it grants, as the product stood then.
    #[serde(skip_serializing)]
    #[schemars(skip)]
    items: String,
    #[serde(skip_serializing)]
    #[schemars(skip)]
    pub(super) reference: String,
    /// In seconds since 1970.
    pub(super) made_at: u64,
    /// When its provider is next asked after it, or told of its grant.
    #[serde(skip_serializing)]
    #[schemars(skip)]
    pub(super) check_at: Option<u64>,
}

pub(super) const SELECT: &str = "SELECT provider, id, player, product, state, price, currency, items, reference, made_at, check_at FROM orders";

impl Row {
    pub(super) fn new(
        now: u64,
        [provider, id, player]: [&str; 3],
        name: &str,
        items: &Items,
        reference: &str,
    ) -> Self {
        Self {
            provider: provider.into(),
            id: id.into(),
            player: player.into(),
            product: name.into(),
            state: State::Pending,
            price: None,
            currency: None,
            items: serde_json::json!(items).to_string(),
            reference: reference.into(),
            made_at: now,
            check_at: Some(now + LEAST_PAUSE_SECONDS),
        }
    }

    pub(super) fn get(tx: &mut Tx<'_>, provider: &str, id: &str) -> Result<Option<Self>, Failure> {
        tx.first(&format!("{SELECT} WHERE provider = ? AND id = ?"), (provider, id))
    }

    pub(super) fn store(&self, tx: &mut Tx<'_>) -> Result<(), Failure> {
        let Self {
            provider,
            id,
            player,
            product,
            state,
            price,
            currency,
            items,
            reference,
            made_at,
            check_at,
        } = self;
        check_text("a payment's id", id, 1..=128)?;
        // One that was paid stays, so that its receipt never counts again.
        let lapses_at = (*state == State::Failed).then(|| tx.now() + PATIENCE_SECONDS);
        let sql = "REPLACE INTO orders (provider, id, player, product, state, price, currency, items, reference, made_at, check_at, lapses_at)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
        tx.execute(
            sql,
            (
                provider, id, player, product, state, price, currency, items, reference, made_at, check_at,
                lapses_at,
            ),
        )
        .map(drop)
    }

    /// The older it is, the longer the pause.
    pub(super) fn put_off(&mut self, now: u64) {
        let age = now.saturating_sub(self.made_at);
        self.check_at =
            (age < PATIENCE_SECONDS).then(|| now + (age / 2).clamp(LEAST_PAUSE_SECONDS, MOST_PAUSE_SECONDS));
        self.state =
            if self.check_at.is_none() && self.state == State::Pending { State::Failed } else { self.state };
    }

    fn objection(&self, shared: &Shared, report: &Report) -> Option<&'static str> {
        let is_price = |(amount, currency): &(u64, String)| {
            self.price.map(u64::from) == Some(*amount)
                && self.currency.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(currency))
        };
        match &report.amount {
            _ if self.player.is_empty() => Some("player_deleted"),
            Some(amount) if self.price.is_some() && !is_price(amount) => Some("wrong_amount"),
            _ => (!shared.takes(report, &self.player)).then_some("test_money"),
        }
    }

    fn hear(mut self, tx: &mut Tx<'_>, shared: &Shared, report: &Report) -> Result<Self, Failure> {
        let objection = self.objection(shared, report);
        let (state, sign) = match (self.state, report.payment) {
            (State::Pending | State::Failed, Payment::Paid) if objection.is_some() => (State::Refused, 0),
            (State::Pending | State::Failed, Payment::Paid) => (State::Paid, 1),
            (State::Pending, Payment::Failed) => (State::Failed, 0),
            (State::Paid, Payment::Refunded) => (State::Refunded, -1),
            // Its payment's report may be still on the way.
            (State::Pending | State::Failed | State::Refused, Payment::Refunded) => (State::Refunded, 0),
            _ => return Ok(self),
        };
        (self.state, self.check_at) = (state, (state == State::Paid).then(|| tx.now()));
        let word = if sign > 0 { "paid" } else { "refunded" };
        if sign != 0 && !self.player.is_empty() {
            let items = parse(&self.items)?.into_iter().map(|(item, amount)| (item, amount * sign));
            tx.grant(
                &self.player,
                items,
                &format!("{word} {} by {} {}", self.product, self.provider, self.id),
            )?;
        }
        let (provider, id) = (self.provider.clone(), self.id.clone());
        tx.after_commit(move |hub| match objection.filter(|_| state == State::Refused) {
            Some(cause) => {
                hub.count("payments", cause, 1);
                tracing::warn!(provider, id, cause, "a payment is refused, and grants nothing");
            }
            None => hub.count("payments", if state == State::Failed { "failed" } else { word }, 1),
        });
        self.store(tx).map(|()| self)
    }
}

impl Shared {
    fn takes(&self, report: &Report, player: &str) -> bool {
        !report.is_test || self.testers.iter().any(|tester| tester == "*" || tester == player)
    }

    /// Takes a report that has come with no player.
    pub(super) async fn hear(self: &Arc<Self>, provider: &str, report: Report) -> Result<(), Failure> {
        let (shared, provider, key) =
            (self.clone(), provider.to_owned(), (provider.to_owned(), report.id.clone()));
        let known = self.store.read(move |tx| Row::get(tx, &key.0, &key.1)).await?;
        let heard = self.store.run(&known.map_or(String::new(), |row| row.player), move |tx| {
            match Row::get(tx, &provider, &report.id)? {
                Some(row) => row.hear(tx, &shared, &report).map(drop),
                // Its receipt may be presented yet.
                None if report.payment == Payment::Refunded => {
                    Row::new(tx.now(), [&provider, &report.id, ""], "", &Items::new(), "")
                        .hear(tx, &shared, &report)
                        .map(drop)
                }
                None => {
                    let is_paid = report.payment == Payment::Paid;
                    is_paid.then(|| {
                        tracing::warn!(
                            provider,
                            id = report.id,
                            "an order that is not in the database has been paid"
                        )
                    });
                    Ok(())
                }
            }
        });
        heard.await
    }

    /// Takes the report on a receipt that a player has presented.
    pub(super) fn redeem(
        &self,
        tx: &mut Tx<'_>,
        [provider, receipt, player]: [&str; 3],
        (name, product): (&str, &Product),
        report: &Report,
    ) -> Result<Row, Failure> {
        let refuse = |code, cause| Err(Failure::new(code, cause));
        let row = match Row::get(tx, provider, &report.id)? {
            Some(row) if row.state == State::Refunded && row.player.is_empty() => {
                return refuse(Code::FORBIDDEN, "that purchase has been refunded");
            }
            Some(row) if row.player != player => {
                return refuse(Code::CONFLICT, "that purchase is another account's");
            }
            Some(row) => row,
            None if report.player.as_ref().is_some_and(|buyer| !buyer.eq_ignore_ascii_case(player)) => {
                return refuse(Code::CONFLICT, "that purchase is another account's");
            }
            None if report.product.as_ref().is_some_and(|bought| bought != name) => {
                return refuse(Code::FORBIDDEN, "that receipt is for another product");
            }
            None if !self.takes(report, player) => {
                return refuse(
                    Code::FORBIDDEN,
                    "that is a test purchase, and the player is not among the testers",
                );
            }
            None if report.is_finished => {
                return refuse(Code::FORBIDDEN, "that purchase has been used already");
            }
            None => {
                let items = product
                    .grants
                    .iter()
                    .map(|(item, amount)| (item.clone(), amount.saturating_mul(report.quantity.into())));
                let row = Row::new(tx.now(), [provider, &report.id, player], name, &items.collect(), receipt);
                row.store(tx).map(|()| row)?
            }
        };
        row.hear(tx, self, report)
    }
}
