//! Identities that another service vouches for with a JWT, such as Google's or Apple's.

use std::time::Duration;

use jsonwebtoken::jwk::{AlgorithmParameters, Jwk};
use jsonwebtoken::{DecodingKey, Validation};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tickwire_client::{Code, Failure};
use tickwire_server::Hub;

use super::identities::{DEVICE, EMAIL};
use crate::api::check_text;
use crate::web::{self, Body};

/// Keys are fetched again when they are this old. A key that is not known brings that forward, but to no sooner than the second.
const FRESH: Duration = Duration::from_hours(1);
const LEAST_PAUSE: Duration = Duration::from_secs(10);
const LEEWAY_SECONDS: f64 = 60.0;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Section {
    jwks: String,
    issuer: Names,
    audience: Names,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected text, or a list of texts")]
enum Names {
    One(String),
    Several(Vec<String>),
}

impl Names {
    fn all(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::Several(names) => names,
        }
    }
}

#[derive(Deserialize)]
struct KeySet {
    keys: Vec<Value>,
}

#[derive(Deserialize)]
struct Claims {
    sub: String,
    exp: f64,
    nbf: Option<f64>,
}

pub(super) struct Issuer {
    section: Section,
    /// With the date of their fetching.
    keys: Mutex<(Vec<Jwk>, Duration)>,
    /// The date of the last try, and its failure. It is held during a fetch.
    fetch: tokio::sync::Mutex<(Duration, Option<Failure>)>,
}

fn refused(cause: impl std::fmt::Display) -> Failure {
    Failure::new(Code::NOT_LOGGED_IN, format!("the issuer's token does not hold: {cause}"))
}

impl Issuer {
    pub(super) fn new(name: &str, section: &Section) -> Result<Self, String> {
        if [DEVICE, EMAIL].contains(&name) || check_text("", name, 1..=32).is_err() {
            return Err("an issuer's name is 1 to 32 bytes, and not device or email".into());
        }
        web::check_address(&section.jwks)
            .map_err(|cause| format!("accounts.issuers.{name}.jwks: {cause}"))?;
        Ok(Self { section: section.clone(), keys: Mutex::default(), fetch: Default::default() })
    }

    /// While the issuer is away, the keys that it last gave still serve.
    async fn key(&self, hub: &Hub, id: Option<&String>) -> Result<Jwk, Failure> {
        let known = || {
            let (keys, at) = &*self.keys.lock();
            let key = keys.iter().find(|key| id.is_none_or(|id| key.common.key_id.as_ref() == Some(id)));
            key.map(|key| (key.clone(), hub.date().abs_diff(*at) < FRESH))
        };
        let (tried_at, failure) = &mut *match (known(), self.fetch.try_lock()) {
            (Some((key, true)), _) | (Some((key, false)), Err(_)) => return Ok(key),
            (_, Ok(fetch)) => fetch,
            (None, Err(_)) => self.fetch.lock().await,
        };
        if hub.date().abs_diff(*tried_at) >= LEAST_PAUSE {
            let address = self.section.jwks.clone();
            *tried_at = hub.date();
            let fetched =
                hub.work(move || web::call::<KeySet>("the issuer", &address, "", Body::None)).await?;
            (*tried_at, *failure) =
                (hub.date(), fetched.as_ref().err().map(|it| Failure::new(Code::UNAVAILABLE, it)));
            if let Ok(KeySet { keys }) = fetched {
                // A shared secret in a public set would let anyone sign.
                let keys = keys.into_iter().filter_map(|key| serde_json::from_value::<Jwk>(key).ok());
                *self.keys.lock() = (
                    keys.filter(|key| !matches!(key.algorithm, AlgorithmParameters::OctetKey(_))).collect(),
                    hub.date(),
                );
            }
        }
        known()
            .map(|(key, _)| key)
            .ok_or_else(|| failure.clone().unwrap_or_else(|| refused("its key is not among the issuer's")))
    }

    pub(super) async fn subject_of(&self, hub: &Hub, token: &str) -> Result<String, Failure> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| refused("it is not a signed JWT"))?;
        let key = DecodingKey::from_jwk(&self.key(hub, header.kid.as_ref()).await?).map_err(refused)?;
        // The library refuses an algorithm of another family than the key's.
        let mut rules = Validation::new(header.alg);
        rules.set_issuer(self.section.issuer.all());
        rules.set_audience(self.section.audience.all());
        rules.set_required_spec_claims(&["iss", "aud"]);
        // It would read the system's clock, and not the hub's.
        rules.validate_exp = false;
        let Claims { sub, exp, nbf } = jsonwebtoken::decode(token, &key, &rules).map_err(refused)?.claims;
        if !(nbf.unwrap_or(0.0) - LEEWAY_SECONDS..exp + LEEWAY_SECONDS).contains(&hub.date().as_secs_f64()) {
            return Err(refused("it has ended, or has not begun"));
        }
        check_text("its subject", &sub, 1..=255).map(|()| sub).map_err(refused)
    }
}
