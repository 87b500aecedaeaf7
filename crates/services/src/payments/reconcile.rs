//! Asks providers for what they have not said: orders whose webhook never came, and refunds.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tickwire_client::Failure;

use super::orders::{Row, SELECT, State};
use super::{Payment, Report, Shared};
use crate::chores::every_at_one;
use crate::store::days;

const ORDERS_EVERY: Duration = Duration::from_secs(5);
const ORDERS_LEN: usize = 32;
const REFUNDS_EVERY: Duration = Duration::from_mins(10);
/// A provider may list a refund a while after its time. Google and Stripe go back 30 days.
const REFUNDS_OVERLAP: Duration = Duration::from_hours(1);
const REFUNDS_REACH: Duration = days(28);

/// Each provider has its own rounds, so one that hangs holds up no other.
pub(super) fn start(shared: &Arc<Shared>) {
    for name in shared.sources.keys() {
        let [(a, first), (b, second)] = [(); 2].map(|()| (shared.clone(), name.clone()));
        every_at_one(&shared.hub, ORDERS_EVERY, "asking after orders", move || {
            check_orders(a.clone(), first.clone())
        });
        every_at_one(&shared.hub, Duration::from_mins(1), "asking for refunds", move || {
            check_refunds(b.clone(), second.clone())
        });
    }
}

async fn check_orders(shared: Arc<Shared>, name: String) -> Result<(), Failure> {
    loop {
        let (sql, name) = (
            format!("{SELECT} WHERE provider = ? AND check_at <= ? ORDER BY check_at LIMIT {ORDERS_LEN}"),
            name.clone(),
        );
        let due = shared.store.read(move |tx| tx.query::<Row>(&sql, (&name, tx.now()))).await?;
        if join_all(due.into_iter().map(|row| check(&shared, row)))
            .await
            .into_iter()
            .collect::<Result<Vec<()>, _>>()?
            .len()
            < ORDERS_LEN
        {
            return Ok(());
        }
    }
}

async fn check(shared: &Arc<Shared>, row: Row) -> Result<(), Failure> {
    let Row { provider, id, player, product: name, reference, state, .. } = row;
    let product = shared.products.get(&name).cloned().unwrap_or_default();
    let done = match state {
        State::Paid => {
            shared.ask(&provider, move |it, now| it.finish(&name, &product, &reference, now)).await
        }
        _ => match shared.ask(&provider, move |it, now| it.look_up(&name, &reference, now)).await {
            Ok(report) => shared.hear(&provider, Report { id: id.clone(), ..report }).await,
            Err(failure) => Err(failure),
        },
    };
    if let Err(failure) = &done {
        shared.hub.count("payments", "check_failed", 1);
        tracing::warn!(
            provider,
            id,
            cause = failure.text,
            "an order could not be checked, and will be again"
        );
    }
    let noted = shared.store.run(&player, move |tx| {
        match Row::get(tx, &provider, &id)?.filter(|row| row.state == state) {
            Some(mut row) => {
                if state == State::Paid && done.is_ok() {
                    row.check_at = None
                } else {
                    row.put_off(tx.now())
                }
                row.store(tx)
            }
            None => Ok(()),
        }
    });
    noted.await
}

async fn check_refunds(shared: Arc<Shared>, name: String) -> Result<(), Failure> {
    let (own, now) = (name.clone(), shared.hub.date());
    let last = shared
        .store
        .read(move |tx| tx.first("SELECT checked_at FROM refund_checks WHERE provider = ?", &own))
        .await?;
    let last = last.map_or(Duration::ZERO, |(seconds,)| Duration::from_secs(seconds));
    if now.abs_diff(last) < REFUNDS_EVERY {
        return Ok(());
    }
    let since = last.min(now).saturating_sub(REFUNDS_OVERLAP).max(now.saturating_sub(REFUNDS_REACH));
    for id in shared.ask(&name, move |provider, now| provider.refunds(since, now)).await? {
        shared.hear(&name, Report::new(id, Payment::Refunded)).await?;
    }
    let sql = "REPLACE INTO refund_checks (provider, checked_at) VALUES (?, ?)";
    shared.store.run("", move |tx| tx.execute(sql, (&name, now.as_secs())).map(drop)).await
}
