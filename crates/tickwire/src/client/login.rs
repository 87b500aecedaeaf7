//! Logging in, which is HTTP.

use std::fmt;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Account, Code, Failure};
use crate::net::{can_dial, generate_key};

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_ANSWER_LEN: u64 = 1 << 20;

/// Who logs in.
#[derive(Clone)]
pub struct Proof {
    route: &'static str,
    body: Value,
}

impl Proof {
    /// A guest whom no later login can be, but by the account's refresh token.
    pub fn new_guest() -> Self {
        Self::device(&generate_key().public_key().to_string())
    }

    /// The guest with this secret. Make it at random, and keep it.
    pub fn device(secret: &str) -> Self {
        Self { route: "login", body: json!({ "device": secret }) }
    }

    /// One who has registered.
    pub fn email(email: &str, password: &str) -> Self {
        Self { route: "login", body: json!({ "email": email, "password": password }) }
    }

    /// One whom an issuer in the server's settings vouches for.
    pub fn identity(issuer: &str, token: &str) -> Self {
        Self { route: "login", body: json!({ "issuer": issuer, "token": token }) }
    }

    /// One who has logged in before.
    pub fn refresh(refresh_token: &str) -> Self {
        Self { route: "refresh", body: json!({ "refresh_token": refresh_token }) }
    }
}

impl fmt::Debug for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proof").finish_non_exhaustive()
    }
}

/// Logs in at a server's HTTP side, such as `http://127.0.0.1:7778`. It waits for up to 15 s, so keep it off the thread that draws.
///
/// A refusal has the server's code, such as [`Code::BANNED`], and a server that cannot be reached is [`Code::UNAVAILABLE`].
pub fn log_in(url: &str, proof: &Proof) -> Result<Account, Failure> {
    let server = url.trim().trim_end_matches('/');
    let failed = |cause: &dyn fmt::Display| {
        Failure::new(Code::UNAVAILABLE, format!("cannot log in at {server}: {cause}"))
    };
    if !server.contains("://") {
        return Err(failed(&"it must begin with http:// or https://"));
    }
    let (status, json) = post(server, proof).map_err(|error| failed(&error))?;
    if let (Some(code), Some(text)) = (json["code"].as_str(), json["text"].as_str()) {
        return Err(Failure::new(Code::named(code).unwrap_or(Code::FORBIDDEN), text));
    }
    let account = Account::read(&json, ["access_token", "refresh_token", "connect_token"]);
    let account =
        account.ok_or_else(|| failed(&format!("it has answered {status}, and is no tickwire server")))?;
    let offered =
        Vec::from_iter(json["addresses"].as_array().into_iter().flatten().filter_map(Value::as_str));
    match Vec::from_iter(offered.iter().copied().filter(|address| can_dial(address))).join(",") {
        none if none.is_empty() => Err(failed(&format!("this build has no carrier for any of {offered:?}"))),
        addresses => Ok(Account { addresses, certificates: server.into(), ..account }),
    }
}

fn post(server: &str, Proof { route, body }: &Proof) -> Result<(u16, Value), ureq::Error> {
    #[allow(deprecated, reason = "it has no post-quantum key exchange, and neither has the server")]
    let tls = ureq::tls::TlsConfig::builder()
        .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    // A redirect would take the proof elsewhere.
    let config = ureq::Agent::config_builder().tls_config(tls.build()).max_redirects(0);
    let agent = config.http_status_as_error(false).timeout_global(Some(TIMEOUT)).build().new_agent();
    let mut answer = agent.post(format!("{server}/v1/{route}")).send(body.to_string())?;
    let bytes = answer.body_mut().with_config().limit(MAX_ANSWER_LEN).read_to_vec()?;
    Ok((answer.status().as_u16(), serde_json::from_slice(&bytes).unwrap_or_default()))
}
