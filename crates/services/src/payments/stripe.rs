//! Stripe Checkout: an order is a session, which names it in its metadata. A buyer can set `client_reference_id` on a payment link, so that is not used.

use std::sync::Arc;
use std::time::Duration;

use ring::hmac;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tickwire_client::{Code, Failure};

use super::{Checkout, Order, Payment, Provider, Report};
use crate::api::malformed;
use crate::secret::Secret;
use crate::web::{self, Body, form, segment};

/// That of Stripe's own libraries. Each retry is signed anew.
const TOLERANCE_SECONDS: u64 = 300;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Stripe {
    key: Secret,
    webhook_secret: Secret,
    success_url: String,
    api: String,
}

impl Default for Stripe {
    fn default() -> Self {
        let (key, webhook_secret, success_url) = Default::default();
        Self { key, webhook_secret, success_url, api: "https://api.stripe.com".into() }
    }
}

#[derive(Deserialize)]
struct Session {
    id: String,
    url: Option<String>,
    #[serde(default)]
    metadata: Value,
    status: Option<String>,
    payment_status: String,
    amount_total: Option<u64>,
    currency: Option<String>,
    /// Before 2025, the two above were in the buyer's currency where this is set.
    currency_conversion: Option<Conversion>,
    livemode: bool,
}

#[derive(Deserialize)]
struct Conversion {
    amount_total: u64,
    source_currency: String,
}

#[derive(Deserialize)]
struct Event {
    id: String,
    #[serde(rename = "type")]
    kind: String,
    data: Value,
}

#[derive(Deserialize)]
struct List<T> {
    data: Vec<T>,
    has_more: bool,
}

impl Session {
    /// `None` for one that another of the studio's shops has made.
    fn report(self) -> Option<Report> {
        let payment = match (&*self.payment_status, self.status.as_deref()) {
            ("paid", _) => Payment::Paid,
            (_, Some("expired")) => Payment::Failed,
            _ => Payment::Pending,
        };
        let own = (self.amount_total.unwrap_or_default(), self.currency.unwrap_or_default());
        let amount = Some(self.currency_conversion.map_or(own, |it| (it.amount_total, it.source_currency)));
        let id = self.metadata["tickwire_order"].as_str()?;
        Some(Report { amount, is_test: !self.livemode, ..Report::new(id, payment) })
    }
}

impl Stripe {
    pub(super) fn open(self) -> Result<Option<Arc<dyn Provider>>, String> {
        match [&self.key.0, &self.webhook_secret.0, &self.success_url].map(String::is_empty) {
            [true, true, true] => Ok(None),
            [false, false, false] => web::check_address(&self.api).map(|()| Some(Arc::new(self) as _)),
            _ => Err("it needs key, webhook_secret and success_url".into()),
        }
    }

    fn call<T: DeserializeOwned>(&self, path: &str, body: Body) -> Result<T, Failure> {
        web::call("Stripe", &format!("{}/v1/{path}", self.api), &self.key.0, body)
    }

    /// The order whose money an event says has all gone back. A charge or a dispute names only the session's payment intent.
    fn refunded(&self, Event { kind, data, .. }: &Event) -> Result<Option<String>, Failure> {
        let object = &data["object"];
        let is_gone = kind == "charge.refunded" && object["refunded"] == true
            || kind == "charge.dispute.closed" && object["status"] == "lost";
        let Some(intent) = object["payment_intent"].as_str().filter(|_| is_gone) else { return Ok(None) };
        let sessions: List<Session> =
            self.call(&format!("checkout/sessions?{}", form(&[("payment_intent", intent)])), Body::None)?;
        Ok(sessions.data.into_iter().find_map(Session::report).map(|report| report.id))
    }

    fn check_signature(&self, header: &str, body: &[u8], now: Duration) -> Option<()> {
        let values = |name| header.split(',').filter_map(move |pair| pair.trim().strip_prefix(name));
        let time = values("t=").next().filter(|time| {
            time.parse().is_ok_and(|time: u64| time.abs_diff(now.as_secs()) <= TOLERANCE_SECONDS)
        })?;
        let (key, signed) = (
            hmac::Key::new(hmac::HMAC_SHA256, self.webhook_secret.0.as_bytes()),
            [time.as_bytes(), b".", body].concat(),
        );
        // There are several while a secret is being rolled.
        values("v1=")
            .take(8)
            .find_map(|signature| hmac::verify(&key, &signed, &hex::decode(signature).ok()?).ok())
    }
}

impl Provider for Stripe {
    fn open(&self, order: &Order) -> Result<Checkout, Failure> {
        let fields = form(&[
            ("mode", "payment"),
            ("metadata[tickwire_order]", &order.id),
            ("success_url", &self.success_url),
            ("line_items[0][quantity]", "1"),
            ("line_items[0][price_data][currency]", &order.currency),
            ("line_items[0][price_data][unit_amount]", &order.price.to_string()),
            ("line_items[0][price_data][product_data][name]", &order.title),
        ]);
        let session: Session =
            self.call("checkout/sessions", Body::Form(fields)).map_err(|failure| match failure.code {
                Code::NOT_FOUND => Failure::new(
                    Code::UNAVAILABLE,
                    "Stripe has refused the order; the log of its dashboard says why",
                ),
                _ => failure,
            })?;
        Ok(Checkout::new(session.url.unwrap_or_default(), session.id))
    }

    fn webhook(
        &self,
        headers: &[(String, String)],
        body: &[u8],
        now: Duration,
    ) -> Result<Vec<Report>, Failure> {
        let header = headers.iter().find(|(name, _)| name == "stripe-signature");
        let unsigned = || Failure::new(Code::FORBIDDEN, "the signature is wrong, or over five minutes old");
        header.and_then(|(_, header)| self.check_signature(header, body, now)).ok_or_else(unsigned)?;
        let mut event: Event = serde_json::from_slice(body).map_err(malformed)?;
        let Some(step) = event.kind.strip_prefix("checkout.session.") else {
            return Ok(Vec::from_iter(self.refunded(&event)?.map(|id| Report::new(id, Payment::Refunded))));
        };
        let object = event.data.get_mut("object").map(Value::take).unwrap_or_default();
        let mut report = serde_json::from_value::<Session>(object).map_err(malformed)?.report();
        report
            .iter_mut()
            .filter(|_| step == "async_payment_failed")
            .for_each(|report| report.payment = Payment::Failed);
        Ok(Vec::from_iter(report))
    }

    fn look_up(&self, _: &str, session: &str, _: Duration) -> Result<Report, Failure> {
        let session: Session = self.call(&format!("checkout/sessions/{}", segment(session)?), Body::None)?;
        session.report().ok_or_else(|| Failure::new(Code::NOT_FOUND, "that session names no order"))
    }

    fn refunds(&self, since: Duration, _: Duration) -> Result<Vec<String>, Failure> {
        let since = since.as_secs().to_string();
        let query = form(&[
            ("types[]", "charge.refunded"),
            ("types[]", "charge.dispute.closed"),
            ("created[gte]", &since),
            ("limit", "100"),
        ]);
        web::pages(|after| {
            let after = after.map_or(String::new(), |id| format!("&{}", form(&[("starting_after", id)])));
            let List::<Event> { data, has_more } =
                self.call(&format!("events?{query}{after}"), Body::None)?;
            let ids =
                data.iter().filter_map(|event| self.refunded(event).transpose()).collect::<Result<_, _>>()?;
            Ok((ids, data.last().filter(|_| has_more).map(|event| event.id.clone())))
        })
    }
}
