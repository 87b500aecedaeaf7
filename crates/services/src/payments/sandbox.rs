//! A pretend provider of both shapes, which believes anything.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use tickwire_client::Failure;

use super::{Checkout, Order, Payment, Product, Provider, Report};
use crate::api::{check_text, malformed};

pub(super) struct Sandbox;

/// For a server whose settings have none.
pub(super) fn products() -> BTreeMap<String, Product> {
    let some = |item: &str, amount| [(item.into(), amount)].into();
    let coins = Product {
        grants: some("coins", 100),
        price: Some(99),
        currency: Some("usd".into()),
        ..Product::default()
    };
    let sword = Product { grants: some("sword", 1), cost: some("coins", 10), ..Product::default() };
    [("coins".into(), coins), ("sword".into(), sword)].into()
}

#[derive(Deserialize)]
struct Word {
    id: String,
    state: String,
}

impl Provider for Sandbox {
    fn open(&self, _: &Order) -> Result<Checkout, Failure> {
        Ok(Checkout::new("/v1/webhooks/sandbox".into(), String::new()))
    }

    fn webhook(&self, _: &[(String, String)], body: &[u8], _: Duration) -> Result<Vec<Report>, Failure> {
        let Word { id, state } = serde_json::from_slice(body).map_err(malformed)?;
        let payment = match &*state {
            "paid" => Payment::Paid,
            "failed" => Payment::Failed,
            "refunded" => Payment::Refunded,
            _ => return Err(malformed("state is paid, failed or refunded")),
        };
        Ok(vec![Report::new(id, payment)])
    }

    fn receipt(&self, _: &str, receipt: &str, _: Duration) -> Result<Report, Failure> {
        check_text("a sandbox receipt", receipt, 1..=128).map(|()| Report::new(receipt, Payment::Paid))
    }

    fn look_up(&self, _: &str, _: &str, _: Duration) -> Result<Report, Failure> {
        Ok(Report::new("", Payment::Pending))
    }
}
