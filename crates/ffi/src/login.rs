//! What a login says and hears. The HTTP between is the engine's, which knows the system's proxies and certificates.

use serde_json::{Map, Value};
use tickwire::net::can_dial;

use crate::handles::{TwHandle, object, open, wrong};
use crate::memory::{TwBuffer, TwBytes, foreign, growing, needed};
use crate::status::*;

/// Who logs in. Give `device`, `email` and `password`, `issuer` and `token`, or `refresh_token`.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct TwLogin {
    size: u32,
    /// It is 0.
    flags: u32,
    /// A guest's secret: make it at random, and keep it.
    device: TwBytes,
    email: TwBytes,
    password: TwBytes,
    issuer: TwBytes,
    token: TwBytes,
    refresh_token: TwBytes,
}

growing!(TwLogin);

struct Account(Value);

/// Makes the body to POST to a server's `/v1/login`, or with a `refresh_token` to its `/v1/refresh`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tw_login_body(login: *const TwLogin, body: Option<&mut TwBuffer>) -> TwStatus {
    run(|| {
        let (TwLogin { device, email, password, issuer, token, refresh_token, .. }, mut json) =
            (foreign!(login)?.read()?, Map::new());
        let names = ["device", "email", "password", "issuer", "token", "refresh_token"];
        for (name, proof) in names.into_iter().zip([device, email, password, issuer, token, refresh_token]) {
            json.extend(proof.parsed::<String>(name)?.map(|text| (name.into(), text.into())));
        }
        needed(body, "body")?.fill(Value::from(json).to_string().as_bytes())
    })
}

/// Opens the server's answer to that, whatever its status was. The cause of a `TW_ERROR_REFUSED` begins with its code, such as `BANNED`.
#[unsafe(no_mangle)]
pub extern "C" fn tw_account_open(answer: TwBytes, handle: Option<&mut TwHandle>) -> TwStatus {
    run(|| {
        let json = serde_json::from_slice(answer.get("answer")?).unwrap_or(Value::Null);
        open(handle, || match (json["code"].as_str(), json["text"].as_str()) {
            (Some(code), Some(text)) => Err(fault(TW_ERROR_REFUSED, format_args!("{code}: {text}"))),
            _ if json["connect_token"].is_string() => Ok(Account(json)),
            _ => Err(fault(TW_ERROR_SYSTEM, "the answer to the login is not a tickwire server's")),
        })
    })
}

/// Gives one of its fields as text, or `TW_NONE`: `player`, `access_token`, `refresh_token`, `room`, and for a
/// `TwConfig` the `connect_token` and those `addresses` that this library can dial.
#[unsafe(no_mangle)]
pub extern "C" fn tw_account_field(
    account: TwHandle,
    name: TwBytes,
    text: Option<&mut TwBuffer>,
) -> TwStatus {
    find(|| {
        let (out, object, name) = (needed(text, "text")?, object(account)?, name.text("name")?);
        let Account(json) = object.downcast_ref().ok_or_else(|| wrong(account, "an account"))?;
        let is_wanted = |item: &&str| name != "addresses" || can_dial(item);
        let text = match &json[name] {
            Value::Null => return Ok(None),
            Value::String(text) => text.clone(),
            Value::Array(items) => {
                Vec::from_iter(items.iter().filter_map(Value::as_str).filter(is_wanted)).join(",")
            }
            other => other.to_string(),
        };
        out.fill(text.as_bytes()).map(Some)
    })
}
