//! Calls to other services, in JSON over HTTPS. They block.

use std::sync::LazyLock;
use std::time::Duration;

use serde::de::DeserializeOwned;
use tickwire_client::{Code, Failure};
use ureq::tls::TlsConfig;
use ureq::{Agent, http};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_PAGES: usize = 10_000;
const MAX_ANSWER_LEN: u64 = 8 << 20;

static AGENT: LazyLock<Agent> = LazyLock::new(|| {
    #[allow(
        deprecated,
        reason = "it has no post-quantum key exchange, and neither has the rest of the server"
    )]
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into());
    let config = Agent::config_builder().tls_config(tls.build()).timeout_global(Some(TIMEOUT));
    config.http_status_as_error(false).max_redirects(0).build().into()
});

pub(crate) enum Body {
    /// The request is a GET.
    None,
    Form(String),
    Json(serde_json::Value),
}

pub(crate) fn form(pairs: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

/// What may stand in a path as it is.
pub(crate) fn segment(text: &str) -> Result<&str, Failure> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte));
    match is_plain && !text.trim_matches('.').is_empty() {
        true => Ok(text),
        false => Err(Failure::new(
            Code::MALFORMED,
            "an id or a receipt has only letters, digits, dots, dashes and underscores",
        )),
    }
}

/// What is heard at such an address is believed, so it must be the one that was meant.
pub(crate) fn check_address(address: &str) -> Result<(), String> {
    let uri = address.parse::<http::Uri>().unwrap_or_default();
    match (uri.scheme_str(), uri.host()) {
        (Some("https"), Some(_)) | (Some("http"), Some("127.0.0.1" | "localhost" | "[::1]")) => Ok(()),
        _ => Err(format!("{address:?} must begin with https://")),
    }
}

/// Statuses 400, 404 and 410 are `NOT_FOUND`. An error has neither the address nor the service's words, which may both hold secrets.
pub(crate) fn call<T: DeserializeOwned>(
    service: &str,
    url: &str,
    bearer: &str,
    body: Body,
) -> Result<T, Failure> {
    let failed = |code, cause: &dyn std::fmt::Display| Failure::new(code, format!("{service} {cause}"));
    let mut request = http::Request::builder().uri(url);
    if !bearer.is_empty() {
        request = request.header("authorization", format!("Bearer {bearer}"));
    }
    let post = |request: http::request::Builder, kind, text: String| {
        AGENT.run(request.method("POST").header("content-type", kind).body(text)?)
    };
    let sent = match body {
        Body::None => request.body(()).map_err(Into::into).and_then(|request| AGENT.run(request)),
        Body::Form(text) => post(request, "application/x-www-form-urlencoded", text),
        Body::Json(value) => post(request, "application/json", value.to_string()),
    };
    let read = sent.and_then(|mut answer| {
        Ok((answer.status().as_u16(), answer.body_mut().with_config().limit(MAX_ANSWER_LEN).read_to_vec()?))
    });
    match read {
        Ok((200..300, bytes)) => serde_json::from_slice(if bytes.is_empty() { b"{}" } else { &bytes })
            .map_err(|error| {
                failed(
                    Code::UNAVAILABLE,
                    &format_args!("has answered in a form that is not known, at column {}", error.column()),
                )
            }),
        Ok((status @ (400 | 404 | 410), _)) => {
            Err(failed(Code::NOT_FOUND, &format_args!("does not know of that: status {status}")))
        }
        Ok((status @ (401 | 403), _)) => {
            Err(failed(Code::UNAVAILABLE, &format_args!("has refused the server's key: status {status}")))
        }
        Ok((status, _)) => Err(failed(Code::UNAVAILABLE, &format_args!("has answered with status {status}"))),
        Err(ureq::Error::Io(error)) => {
            Err(failed(Code::UNAVAILABLE, &format_args!("cannot be reached: {error}")))
        }
        Err(ureq::Error::Timeout(_)) => Err(failed(Code::UNAVAILABLE, &"has not answered within 10 s")),
        Err(_) => Err(failed(Code::UNAVAILABLE, &"cannot be reached")),
    }
}

/// All of a list. `page` is given the last page's mark, and returns its own items and, if there is more, its mark.
pub(crate) fn pages<T>(
    mut page: impl FnMut(Option<&str>) -> Result<(Vec<T>, Option<String>), Failure>,
) -> Result<Vec<T>, Failure> {
    let (mut all, mut mark) = (Vec::new(), None);
    for _ in 0..MAX_PAGES {
        let (items, next) = page(mark.as_deref())?;
        all.extend(items);
        mark = next.filter(|mark| !mark.is_empty());
        if mark.is_none() {
            return Ok(all);
        }
    }
    Err(Failure::new(Code::UNAVAILABLE, "a provider's list has over 10,000 pages"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_has_only_so_many_pages() {
        let read = |count: usize| {
            let all = pages(|mark| {
                let number = mark.map_or(1, |last| last.parse::<usize>().unwrap() + 1);
                Ok((vec![number], (number < count).then(|| number.to_string())))
            });
            all.map(|all| all.len()).map_err(|failure| failure.code)
        };
        assert_eq!([10_000, 10_001].map(read), [Ok(10_000), Err(Code::UNAVAILABLE)]);
    }
}
