//! The Google Play Developer API, by a service account. A receipt is a purchase token.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tickwire_client::{Code, Failure};

use super::{Payment, Product, Provider, Report};
use crate::secret::fingerprint;
use crate::store::internal;
use crate::web::{self, Body, form, segment};

const NAME: &str = "Google Play";
const SCOPE: &str = "https://www.googleapis.com/auth/androidpublisher";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Section {
    package: String,
    key_file: PathBuf,
    api: String,
}

impl Default for Section {
    fn default() -> Self {
        Self {
            package: String::new(),
            key_file: PathBuf::new(),
            api: "https://androidpublisher.googleapis.com".into(),
        }
    }
}

#[derive(Deserialize)]
struct ServiceAccount {
    client_email: String,
    private_key: String,
    token_uri: String,
}

impl Section {
    pub(super) fn open(self) -> Result<Option<Arc<dyn Provider>>, String> {
        match [self.package.is_empty(), self.key_file.as_os_str().is_empty()] {
            [true, true] => return Ok(None),
            [false, false] => web::check_address(&self.api)?,
            _ => return Err("it needs package and key_file".into()),
        }
        let path = self.key_file.display();
        let text = std::fs::read_to_string(&self.key_file).map_err(|error| format!("{path}: {error}"))?;
        let unfit = || format!("{path} is not a service account's key in JSON");
        let account: ServiceAccount =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|_| unfit())?;
        let key = EncodingKey::from_rsa_pem(account.private_key.as_bytes()).map_err(|_| unfit())?;
        web::check_address(&account.token_uri)?;
        let purchases = format!(
            "{}/androidpublisher/v3/applications/{}/purchases",
            self.api,
            segment(&self.package).map_err(|it| it.text)?
        );
        Ok(Some(Arc::new(GooglePlay { purchases, account, key, bearer: Mutex::default() })))
    }
}

struct GooglePlay {
    purchases: String,
    account: ServiceAccount,
    key: EncodingKey,
    /// With the date until which it is used.
    bearer: Mutex<(String, Duration)>,
}

#[derive(Deserialize)]
struct Access {
    access_token: String,
    expires_in: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Purchase {
    /// 0 is bought, 1 cancelled and 2 pending.
    purchase_state: u8,
    /// 0 is a licensed tester's.
    purchase_type: Option<u8>,
    #[serde(default)]
    consumption_state: u8,
    #[serde(default)]
    acknowledgement_state: u8,
    product_id: Option<String>,
    quantity: Option<u16>,
    obfuscated_external_account_id: Option<String>,
}

fn path(product: &str, token: &str) -> Result<String, Failure> {
    Ok(format!("products/{}/tokens/{}", segment(product)?, segment(token)?))
}

impl GooglePlay {
    fn bearer(&self, now: Duration) -> Result<String, Failure> {
        if let Some((bearer, _)) = Some(&*self.bearer.lock()).filter(|(_, until)| now < *until) {
            return Ok(bearer.clone());
        }
        let (ServiceAccount { client_email, token_uri, .. }, seconds) = (&self.account, now.as_secs());
        let claims = json!({ "iss": client_email, "scope": SCOPE, "aud": token_uri, "iat": seconds, "exp": seconds + 3000 });
        let assertion =
            jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &self.key).map_err(internal)?;
        let fields =
            form(&[("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"), ("assertion", &assertion)]);
        // Its 400 is about our key, and not about the player's receipt.
        let access = web::call("Google's sign-in", token_uri, "", Body::Form(fields))
            .map_err(|it| Failure::new(Code::UNAVAILABLE, it));
        let Access { access_token, expires_in } = access?;
        *self.bearer.lock() = (access_token.clone(), now + Duration::from_secs(expires_in.into()) / 2);
        Ok(access_token)
    }

    fn call<T: DeserializeOwned>(&self, path: &str, body: Body, now: Duration) -> Result<T, Failure> {
        web::call(NAME, &format!("{}/{path}", self.purchases), &self.bearer(now)?, body)
    }
}

impl Provider for GooglePlay {
    fn receipt(&self, product: &str, token: &str, now: Duration) -> Result<Report, Failure> {
        let bought: Purchase = self.call(&path(product, token)?, Body::None, now)?;
        let payment = [Payment::Paid, Payment::Failed]
            .get(usize::from(bought.purchase_state))
            .copied()
            .unwrap_or(Payment::Pending);
        Ok(Report {
            product: bought.product_id,
            player: bought.obfuscated_external_account_id,
            quantity: bought.quantity.unwrap_or(1),
            is_test: bought.purchase_type == Some(0),
            is_finished: bought.consumption_state == 1,
            // A purchase by a promotion's code has no order id.
            ..Report::new(fingerprint(token), payment)
        })
    }

    /// Google refunds what is not acknowledged within three days. Consuming acknowledges too, and lets it be bought again.
    fn finish(&self, name: &str, product: &Product, token: &str, now: Duration) -> Result<(), Failure> {
        let path = path(name, token)?;
        let bought: Purchase = self.call(&path, Body::None, now)?;
        let (is_done, act, body) = match product.permanent {
            true => (bought.acknowledgement_state == 1, "acknowledge", Body::Json(json!({}))),
            false => (bought.consumption_state == 1, "consume", Body::Form(String::new())),
        };
        if is_done { Ok(()) } else { self.call::<Value>(&format!("{path}:{act}"), body, now).map(drop) }
    }

    fn refunds(&self, since: Duration, now: Duration) -> Result<Vec<String>, Failure> {
        web::pages(|mark| {
            let since = since.as_millis().to_string();
            let query = form(&[mark.map_or(("startTime", &since), |mark| ("token", mark))]);
            let page: Value = self.call(&format!("voidedpurchases?{query}"), Body::None, now)?;
            let tokens = page["voidedPurchases"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|it| it["purchaseToken"].as_str());
            Ok((
                tokens.map(fingerprint).collect(),
                page["tokenPagination"]["nextPageToken"].as_str().map(Into::into),
            ))
        })
    }
}
