//! Apple's App Store Server API. A receipt is a transaction's id, and all that is believed of it is fetched from Apple over TLS.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tickwire_client::{Code, Failure};

use super::{Payment, Provider, Report};
use crate::store::internal;
use crate::web::{self, Body, form, segment};

const NAME: &str = "the App Store";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Section {
    bundle_id: String,
    issuer_id: String,
    key_id: String,
    key_file: PathBuf,
    api: String,
    sandbox_api: String,
}

impl Default for Section {
    fn default() -> Self {
        let (bundle_id, issuer_id, key_id, key_file) = Default::default();
        let (api, sandbox_api) =
            ("https://api.storekit.apple.com".into(), "https://api.storekit-sandbox.apple.com".into());
        Self { bundle_id, issuer_id, key_id, key_file, api, sandbox_api }
    }
}

impl Section {
    pub(super) fn open(self) -> Result<Option<Arc<dyn Provider>>, String> {
        match [self.bundle_id.len(), self.issuer_id.len(), self.key_id.len(), self.key_file.as_os_str().len()]
        {
            [0, 0, 0, 0] => return Ok(None),
            lengths if lengths.contains(&0) => {
                return Err("it needs bundle_id, issuer_id, key_id and key_file".into());
            }
            _ => web::check_address(&self.api).and(web::check_address(&self.sandbox_api))?,
        }
        let path = self.key_file.display().to_string();
        let pem = std::fs::read(&self.key_file).map_err(|error| format!("{path}: {error}"))?;
        let store = EncodingKey::from_ec_pem(&pem)
            .ok()
            .map(|key| AppStore { section: self, key })
            .filter(|it| it.bearer(Duration::ZERO).is_ok());
        Ok(Some(Arc::new(store.ok_or(format!("{path} is not a .p8 key"))?)))
    }
}

struct AppStore {
    section: Section,
    key: EncodingKey,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Transaction {
    /// A purchase that is restored has a new id, and the same of these.
    original_transaction_id: String,
    bundle_id: String,
    product_id: String,
    #[serde(rename = "type")]
    kind: String,
    quantity: Option<u16>,
    app_account_token: Option<String>,
    revocation_date: Option<f64>,
    environment: String,
}

/// Its signature is not checked, so it must have come from Apple itself.
fn payload<T: DeserializeOwned>(signed: &Value) -> Result<T, Failure> {
    let bytes = signed.as_str().and_then(|text| URL_SAFE_NO_PAD.decode(text.split('.').nth(1)?).ok());
    let unknown =
        || Failure::new(Code::UNAVAILABLE, format!("{NAME} has answered in a form that is not known"));
    bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).ok_or_else(unknown)
}

impl AppStore {
    fn bearer(&self, now: Duration) -> Result<String, Failure> {
        let (Section { bundle_id, issuer_id, key_id, .. }, now) = (&self.section, now.as_secs());
        let claims = json!({ "iss": issuer_id, "iat": now, "exp": now + 1200, "aud": "appstoreconnect-v1", "bid": bundle_id });
        jsonwebtoken::encode(
            &Header { kid: Some(key_id.clone()), ..Header::new(Algorithm::ES256) },
            &claims,
            &self.key,
        )
        .map_err(internal)
    }
}

impl Provider for AppStore {
    fn receipt(&self, _: &str, id: &str, now: Duration) -> Result<Report, Failure> {
        let (id, bearer) = (segment(id)?, self.bearer(now)?);
        let get = |api| {
            web::call::<Value>(NAME, &format!("{api}/inApps/v1/transactions/{id}"), &bearer, Body::None)
        };
        // Until an app is released, production refuses its key. If the sandbox does not know the id either, the first failure stands.
        let found = get(&self.section.api).or_else(|failure| match get(&self.section.sandbox_api) {
            Err(second) if failure.code == Code::NOT_FOUND => Err(second),
            other => other.map_err(|_| failure),
        });
        let bought: Transaction = payload(&found?["signedTransactionInfo"])?;
        let objection = match &*bought.kind {
            _ if bought.bundle_id != self.section.bundle_id => "that purchase is of another app",
            // Anyone could guess its id.
            _ if bought.app_account_token.is_none() => {
                "that purchase was made without the player's id as its appAccountToken"
            }
            "Auto-Renewable Subscription" => "subscriptions that renew are not supported",
            _ => "",
        };
        let payment = if bought.revocation_date.is_some() { Payment::Refunded } else { Payment::Paid };
        let report = Report {
            product: Some(bought.product_id),
            player: bought.app_account_token,
            quantity: bought.quantity.unwrap_or(1),
            is_test: bought.environment != "Production",
            ..Report::new(bought.original_transaction_id, payment)
        };
        objection.is_empty().then_some(report).ok_or_else(|| Failure::new(Code::FORBIDDEN, objection))
    }

    fn refunds(&self, since: Duration, now: Duration) -> Result<Vec<String>, Failure> {
        let wanted = json!({ "startDate": since.as_millis() as u64, "endDate": now.as_millis() as u64, "notificationType": "REFUND" });
        web::pages(|mark| {
            let query = mark.map_or(String::new(), |mark| format!("?{}", form(&[("paginationToken", mark)])));
            let url = format!("{}/inApps/v1/notifications/history{query}", self.section.api);
            let page: Value = web::call(NAME, &url, &self.bearer(now)?, Body::Json(wanted.clone()))?;
            let id = |notice: &Value| {
                let notice: Value = payload(&notice["signedPayload"])?;
                Ok(payload::<Transaction>(&notice["data"]["signedTransactionInfo"])?.original_transaction_id)
            };
            let ids = page["notificationHistory"]
                .as_array()
                .into_iter()
                .flatten()
                .map(id)
                .collect::<Result<_, Failure>>()?;
            Ok((ids, page["paginationToken"].as_str().filter(|_| page["hasMore"] == true).map(Into::into)))
        })
    }
}
