//! The shop, over HTTP.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tickwire_client::{Code, Failure};

use super::orders::{Row, SELECT};
use super::{Checkout, Entry, Items, Order, Product, product, shared};
use crate::accounts::Visit;
use crate::api::{Api, Call, Done, PAGE_LEN, check_text};

#[derive(Serialize, JsonSchema)]
struct Shop {
    /// By their names.
    products: BTreeMap<String, Product>,
    /// The names of those that take money.
    providers: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Wallet {
    /// What the player has. A refund may leave a debt, which is under 0.
    items: Items,
    /// The oldest 100 grants that have not been marked as seen.
    news: Vec<Entry>,
}

#[derive(Serialize, JsonSchema)]
struct Ledger {
    /// Up to 100, oldest first. The last one's number is the next page's `after`.
    entries: Vec<Entry>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Purchase {
    product: String,
    /// The client's name for this purchase, of 1 to 128 bytes. A retry with the same one buys nothing more, and gets the first answer.
    request_id: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Bought {
    /// Its number in the ledger.
    number: u64,
    /// How much the player then had of each item that it changed.
    items: Items,
}

async fn buy(visit: Visit, Purchase { product: name, request_id }: Purchase) -> Result<Bought, Failure> {
    check_text("request_id", &request_id, 1..=128)?;
    let product = product(&visit.call.hub, &name);
    let bought = visit.run(move |tx, player| {
        tx.once(player, &format!("purchase {request_id}"), name.as_bytes(), |tx| {
            let Entry { number, items, .. } =
                tx.trade(player, product.clone()?.trade()?, &format!("bought {name}"))?;
            let items = items.into_keys().map(|item| tx.holding(player, &item).map(|amount| (item, amount)));
            Ok(Bought { number, items: items.collect::<Result<_, _>>()? })
        })
    });
    bought.await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NewOrder {
    provider: String,
    product: String,
}

#[derive(Serialize, JsonSchema)]
struct Opened {
    #[serde(flatten)]
    order: Row,
    /// Where the player pays.
    url: String,
}

/// The player learns the page only once the order is stored, so nobody can pay for one that is not.
async fn open(visit: Visit, NewOrder { provider, product: name }: NewOrder) -> Result<Opened, Failure> {
    let (shared, _) = (shared(&visit.call.hub)?, visit.errand().await?);
    let Product { grants, price: Some(price), currency: Some(currency), title, .. } =
        product(&shared.hub, &name)?
    else {
        return Err(Failure::new(Code::FORBIDDEN, "that product has no price"));
    };
    let order = Order {
        id: shared.store.new_id(),
        title: title.filter(|title| !title.is_empty()).unwrap_or(name.clone()),
        price,
        currency: currency.to_lowercase(),
    };
    let id = order.id.clone();
    let Checkout { url, reference } = shared.ask(&provider, move |provider, _| provider.open(&order)).await?;
    let stored = visit.run(move |tx, player| {
        let mut row = Row::new(tx.now(), [&provider, &id, player], &name, &grants, &reference);
        (row.price, row.currency) = (Some(price), Some(currency.to_lowercase()));
        row.store(tx).map(|()| row)
    });
    Ok(Opened { order: stored.await?, url })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Receipt {
    provider: String,
    product: String,
    /// The App Store's transaction id, or Google Play's purchase token: up to 16 KiB.
    receipt: String,
}

async fn redeem(visit: Visit, Receipt { provider, product: name, receipt }: Receipt) -> Result<Row, Failure> {
    let (shared, _) = (shared(&visit.call.hub)?, visit.errand().await?);
    let product = product(&shared.hub, &name)?;
    check_text("a receipt", &receipt, 1..=16 << 10)?;
    if !product.cost.is_empty() {
        return Err(Failure::new(Code::FORBIDDEN, "that product is not sold for money"));
    }
    let shown = (name.clone(), receipt.clone());
    let report =
        shared.ask(&provider, move |provider, now| provider.receipt(&shown.0, &shown.1, now)).await?;
    visit
        .run(move |tx, player| shared.redeem(tx, [&provider, &receipt, player], (&name, &product), &report))
        .await
}

/// Any failure makes the provider send it again.
async fn webhook(call: Call, (): ()) -> Result<Done, Failure> {
    let (shared, name) = (shared(&call.hub)?, call.parameter("provider"));
    let headers = Vec::from_iter(
        call.headers.iter().filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.into()))),
    );
    for report in shared.ask(&name, move |provider, now| provider.webhook(&headers, &call.body, now)).await? {
        shared.hear(&name, report).await?;
    }
    Ok(Done {})
}

#[derive(Serialize, JsonSchema)]
struct Orders {
    /// The newest 100.
    orders: Vec<Row>,
}

pub(super) fn add(api: &Api) {
    api.add("GET /v1/products", "Lists what is for sale", async |call: Call, ()| {
        shared(&call.hub).map(|shared| Shop {
            products: shared.products.clone(),
            providers: shared.sources.keys().cloned().collect(),
        })
    });
    api.add("GET /v1/wallet", "Reads the wallet", async |visit: Visit, ()| {
        visit
            .run(|tx, player| Ok(Wallet { items: tx.wallet(player)?, news: tx.news(player, PAGE_LEN)? }))
            .await
    });
    api.add("DELETE /v1/wallet/news/{number}", "Marks a grant as seen", async |visit: Visit, ()| {
        let number = visit.call.number("number")?.unwrap_or_default();
        visit.run(move |tx, player| tx.see(player, number).map(|()| Done {})).await
    });
    api.add("GET /v1/ledger?after", "Reads a page of the wallet's changes", async |visit: Visit, ()| {
        let after = visit.call.number("after")?.unwrap_or_default();
        visit.run(move |tx, player| Ok(Ledger { entries: tx.ledger(player, after)? })).await
    });
    api.add("POST /v1/purchases", "Buys a product with what the wallet holds", buy);
    api.add("POST /v1/orders", "Starts paying for a product with money", open);
    api.add("GET /v1/orders", "Lists the player's orders and receipts", async |visit: Visit, ()| {
        let sql = format!("{SELECT} WHERE player = ? ORDER BY made_at DESC LIMIT {PAGE_LEN}");
        visit.run(move |tx, player| Ok(Orders { orders: tx.query(&sql, player)? })).await
    });
    api.add(
        "POST /v1/receipts",
        "Presents an app store's receipt. It grants once, however often it is presented",
        redeem,
    );
    api.add("POST /v1/webhooks/{provider}", "For a provider, which signs its own form of body", webhook);
}
