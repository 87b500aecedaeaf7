//! What a source of money must say.

use std::time::Duration;

use tickwire_client::{Code, Failure};

use super::Product;

/// An order that a player is about to pay.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Order {
    /// What its reports must name.
    pub id: String,
    /// The product's title, or else its name.
    pub title: String,
    /// In the currency's smallest unit.
    pub price: u32,
    /// In small letters, such as `usd`.
    pub currency: String,
}

/// Where an order is paid.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checkout {
    /// The page for the player.
    pub url: String,
    /// What [`Provider::look_up`] finds it by.
    pub reference: String,
}

impl Checkout {
    /// One with these fields.
    pub const fn new(url: String, reference: String) -> Self {
        Self { url, reference }
    }
}

/// How far a payment has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Payment {
    /// It may yet be paid.
    Pending,
    /// The money is there.
    Paid,
    /// It was given up.
    Failed,
    /// All the money has gone back.
    Refunded,
}

/// A provider's word on one payment. Reports may come any number of times, and in any order.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// An order's id, or what names a receipt's purchase for good: 1 to 128 bytes.
    pub id: String,
    /// Its state.
    pub payment: Payment,
    /// What was paid for an order, with the currency. Any other than its price grants nothing.
    pub amount: Option<(u64, String)>,
    /// The product that a receipt is for, if the provider says.
    pub product: Option<String>,
    /// The player that the purchase was made for, if the provider says. Else a receipt is its first presenter's.
    pub player: Option<String>,
    /// How many of it. Default 1.
    pub quantity: u16,
    /// Whether no real money was paid. It then counts only for the settings' `testers`.
    pub is_test: bool,
    /// Whether the provider has been told that it was delivered. Such a receipt grants nothing new.
    pub is_finished: bool,
}

impl Report {
    /// One that says no more than this.
    pub fn new(id: impl Into<String>, payment: Payment) -> Self {
        Self {
            id: id.into(),
            payment,
            amount: None,
            product: None,
            player: None,
            quantity: 1,
            is_test: false,
            is_finished: false,
        }
    }
}

fn lacks<T>(what: &str) -> Result<T, Failure> {
    Err(Failure::new(Code::NOT_FOUND, format!("that provider takes no {what}")))
}

/// A source of money, in one of two shapes.
///
/// One that takes *orders* has [`open`](Self::open), [`webhook`](Self::webhook) and [`look_up`](Self::look_up). One that takes *receipts* has
/// [`receipt`](Self::receipt). Each method runs on a worker and may block; `now` is the time since 1970. A failure that may pass is `UNAVAILABLE`.
#[allow(unused_variables, reason = "the names are the docs")]
pub trait Provider: Send + Sync + 'static {
    /// Starts a checkout.
    fn open(&self, order: &Order) -> Result<Checkout, Failure> {
        lacks("orders")
    }

    /// Checks the signature of a `POST /v1/webhooks/NAME`, and reads it. The headers' names are in small letters.
    fn webhook(
        &self,
        headers: &[(String, String)],
        body: &[u8],
        now: Duration,
    ) -> Result<Vec<Report>, Failure> {
        lacks("webhooks")
    }

    /// Asks whether a receipt that a player presents for a product is true. Both are the player's text.
    fn receipt(&self, product: &str, receipt: &str, now: Duration) -> Result<Report, Failure> {
        lacks("receipts")
    }

    /// Asks after a payment that is still pending, by its checkout's reference or its receipt.
    fn look_up(&self, product: &str, reference: &str, now: Duration) -> Result<Report, Failure> {
        self.receipt(product, reference, now)
    }

    /// Tells the provider that a payment has been granted. It is called until it succeeds, and may be again.
    fn finish(&self, name: &str, product: &Product, reference: &str, now: Duration) -> Result<(), Failure> {
        Ok(())
    }

    /// The ids of the payments that have been refunded since a time, which is under 29 days ago.
    fn refunds(&self, since: Duration, now: Duration) -> Result<Vec<String>, Failure> {
        Ok(Vec::new())
    }
}
