//! What is for sale.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tickwire_client::{Code, Failure};
use tickwire_server::Hub;

use super::wallet::{Items, check_items};
use crate::api::{check_text, malformed};

/// Something that is sold: for what a wallet holds if it has a `cost`, and else for money.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Product {
    /// What the buyer gets.
    pub grants: Items,
    /// What is taken from their wallet.
    #[serde(default)]
    pub cost: Items,
    /// What an order asks, in the currency's smallest unit. An app store has its own price.
    pub price: Option<u32>,
    /// Such as `usd`.
    pub currency: Option<String>,
    /// What a checkout shows, in the place of its name.
    pub title: Option<String>,
    /// Whether Google Play is told to keep it as owned, and so sells it only once. The server itself counts no purchases.
    #[serde(default)]
    pub permanent: bool,
}

impl Product {
    pub(super) fn check(&self, name: &str) -> Result<(), Failure> {
        check_text("its name", name, 1..=64).and(check_items(&self.grants)).and(check_items(&self.cost))?;
        let is_currency =
            |code: &String| code.len() == 3 && code.bytes().all(|byte| byte.is_ascii_alphabetic());
        let mistake = match (self.price, &self.currency) {
            _ if self.grants.is_empty() => "it grants nothing",
            _ if self.grants.values().chain(self.cost.values()).any(|amount| *amount <= 0) => {
                "each amount must be over 0"
            }
            (Some(_), None) | (None, Some(_)) => "price and currency go together",
            (Some(_), _) if !self.cost.is_empty() => "it has a cost or a price, and not both",
            _ if self.permanent && !self.cost.is_empty() => "permanent is only for what an app store sells",
            (Some(0), _) => "its price must be over 0",
            (_, Some(currency)) if !is_currency(currency) => "a currency is three letters, such as usd",
            _ => return Ok(()),
        };
        Err(malformed(mistake))
    }

    /// What buying it from the wallet changes, for [`Tx::trade`](crate::Tx::trade). It fails for one that is sold for money.
    pub fn trade(&self) -> Result<Vec<(String, i64)>, Failure> {
        let taken = self.cost.iter().map(|(item, amount)| (item.clone(), -amount));
        match self.cost.is_empty() {
            true => Err(Failure::new(Code::FORBIDDEN, "that is sold for money, by an order or a receipt")),
            false => Ok(taken.chain(self.grants.clone()).collect()),
        }
    }
}

/// The product that the settings have under this name.
pub fn product(hub: &Hub, name: &str) -> Result<Product, Failure> {
    let products = &super::shared(hub)?.products;
    let hint = if products.is_empty() {
        ": the settings have none. --sandbox-payments adds some to try"
    } else {
        ""
    };
    products
        .get(name)
        .cloned()
        .ok_or_else(|| Failure::new(Code::NOT_FOUND, format!("there is no such product{hint}")))
}
