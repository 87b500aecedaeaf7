//! An HTTP API: the players', or the operators'. One table gives both its routes and its OpenAPI description, so they cannot differ.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Bytes, HttpBody, to_bytes};
use axum::extract::{FromRequestParts, RawPathParams, Request};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, routing};
use parking_lot::Mutex;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tickwire_client::{Code, Failure};
use tickwire_server::axum::ClientAddress;
use tickwire_server::{Hub, Limiter, Rate, network_of};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::store::internal;

const MAX_BODY_LEN: usize = 256 << 10;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
/// The most bytes of bodies each way. A request counts as this much more, and the answer to a write is small enough never to be refused.
const MAX_BODIES_LEN: usize = 256 << 20;
const REQUEST_BYTES: usize = 8 << 10;
const SMALL_ANSWER_LEN: usize = 32 << 10;
/// The most in one page of a list.
pub(crate) const PAGE_LEN: usize = 100;

/// A request, with its body read.
pub(crate) struct Call {
    pub(crate) hub: Hub,
    /// Its method and its path, as the table has them.
    pub(crate) route: Arc<str>,
    pub(crate) from: IpAddr,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
    /// From its path, and then from its query.
    parameters: Vec<(String, String)>,
}

impl Call {
    /// Empty if it was left out.
    pub(crate) fn parameter(&self, name: &str) -> String {
        self.parameters.iter().find(|(own, _)| own == name).map_or(String::new(), |(_, value)| value.clone())
    }

    pub(crate) fn bearer(&self) -> Result<&str, Failure> {
        let header =
            self.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let missing = || {
            Failure::new(Code::NOT_LOGGED_IN, "send a login's access_token as Authorization: Bearer TOKEN")
        };
        header
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, token)| token.trim())
            .ok_or_else(missing)
    }

    pub(crate) fn number(&self, name: &str) -> Result<Option<u64>, Failure> {
        let text = Some(self.parameter(name)).filter(|text| !text.is_empty());
        let number = text.map(|text| text.parse().ok().filter(|number| *number < 1 << 53));
        number
            .map(|it| it.ok_or_else(|| malformed(format_args!("{name} is not a number under 2^53"))))
            .transpose()
    }
}

/// Who may call a route.
pub(crate) trait Entrant: Sized {
    const NEEDS_TOKEN: bool;
    fn enter(call: Call) -> Result<Self, Failure>;
}

impl Entrant for Call {
    const NEEDS_TOKEN: bool = false;
    fn enter(call: Call) -> Result<Self, Failure> {
        Ok(call)
    }
}

/// An empty object.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Done {}

/// Why a request has failed.
#[derive(Serialize, JsonSchema)]
struct Problem {
    #[schemars(description = STATUSES.map(|(code, status)| format!("{} is {}", code.name(), status.as_u16())).join(", "))]
    code: &'static str,
    /// For people.
    text: String,
}

pub(crate) fn malformed(cause: impl std::fmt::Display) -> Failure {
    Failure::new(Code::MALFORMED, cause)
}

/// What can be a name or a key in any database, and stays one line in a log.
pub(crate) fn check_text(
    what: &str,
    text: &str,
    lengths: std::ops::RangeInclusive<usize>,
) -> Result<(), Failure> {
    match lengths.contains(&text.len()) && !text.contains(char::is_control) {
        true => Ok(()),
        false => Err(malformed(format_args!(
            "{what} must be {} to {} bytes, with no control characters",
            lengths.start(),
            lengths.end()
        ))),
    }
}

/// Any other code is 500.
const STATUSES: [(Code, StatusCode); 15] = [
    (Code::MALFORMED, StatusCode::BAD_REQUEST),
    (Code::NOT_LOGGED_IN, StatusCode::UNAUTHORIZED),
    (Code::TOO_POOR, StatusCode::PAYMENT_REQUIRED),
    (Code::FORBIDDEN, StatusCode::FORBIDDEN),
    (Code::BANNED, StatusCode::FORBIDDEN),
    (Code::NOT_FOUND, StatusCode::NOT_FOUND),
    (Code::UNKNOWN_ROUTE, StatusCode::NOT_FOUND),
    (Code::DEADLINE, StatusCode::REQUEST_TIMEOUT),
    (Code::CONFLICT, StatusCode::CONFLICT),
    (Code::FULL, StatusCode::PAYLOAD_TOO_LARGE),
    (Code::RATE_LIMITED, StatusCode::TOO_MANY_REQUESTS),
    (Code::INTERNAL, StatusCode::INTERNAL_SERVER_ERROR),
    (Code::BUSY, StatusCode::SERVICE_UNAVAILABLE),
    (Code::UNAVAILABLE, StatusCode::SERVICE_UNAVAILABLE),
    (Code::SWITCHED_OFF, StatusCode::SERVICE_UNAVAILABLE),
];

fn refusal(hub: &Hub, Failure { code, text, .. }: Failure) -> Response {
    hub.count("http_failures", code.name(), 1);
    let status =
        STATUSES.iter().find(|(own, _)| *own == code).map_or(StatusCode::INTERNAL_SERVER_ERROR, |it| it.1);
    let challenge = (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
    (status, challenge, Json(Problem { code: code.name(), text })).into_response()
}

struct Porter {
    hub: Hub,
    by_address: Limiter<IpAddr>,
    /// The bytes of requests that are being read or handled, and of large answers that are not yet sent.
    inward: Arc<Semaphore>,
    outward: Arc<Semaphore>,
}

fn reserve(space: &Arc<Semaphore>, bytes: usize) -> Result<OwnedSemaphorePermit, Failure> {
    let reserved = space.clone().try_acquire_many_owned(bytes.min(MAX_BODIES_LEN) as u32);
    reserved.map_err(|_| Failure::new(Code::BUSY, "too many requests are waiting"))
}

struct Answer {
    json: Vec<u8>,
    _space: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Answer {
    fn as_ref(&self) -> &[u8] {
        &self.json
    }
}

impl Porter {
    async fn serve<T: Serialize + Send + 'static, F: Future<Output = Result<T, Failure>> + Send + 'static>(
        &self,
        route: Arc<str>,
        request: Request,
        handle: impl FnOnce(Call) -> Result<F, Failure>,
    ) -> Result<Response, Failure> {
        let (mut head, body) = request.into_parts();
        let ClientAddress(address) = *head.extensions.get().expect("the server adds it");
        let from = network_of(address);
        self.by_address.take(self.hub.now(), from)?;
        let path = RawPathParams::from_request_parts(&mut head, &()).await.map_err(malformed)?;
        let query = form_urlencoded::parse(head.uri.query().unwrap_or("").as_bytes()).into_owned();
        let parameters = path.iter().map(|(name, value)| (name.into(), value.into())).chain(query).collect();

        let most = body.size_hint().upper().unwrap_or(u64::MAX).min(MAX_BODY_LEN as u64);
        let space = reserve(&self.inward, most as usize + REQUEST_BYTES)?;
        let too_long = || Failure::new(Code::FULL, "the body is over 256 KiB, or was cut off");
        let body = tokio::time::timeout(BODY_TIMEOUT, to_bytes(body, MAX_BODY_LEN)).await;
        let body = body
            .map_err(|_| Failure::new(Code::DEADLINE, "the body has taken over 10 s"))?
            .map_err(|_| too_long())?;
        let work =
            handle(Call { hub: self.hub.clone(), route, from, headers: head.headers, body, parameters })?;
        // A client that goes does not stop it half way.
        let done = tokio::spawn(async move { (work.await, drop(space)).0 }).await;
        let json =
            serde_json::to_vec(&done.map_err(|_| internal("a route has panicked"))??).map_err(internal)?;
        let _space = reserve(&self.outward, json.len().saturating_sub(SMALL_ANSWER_LEN))?;
        let headers = [(header::CONTENT_TYPE, "application/json"), (header::CACHE_CONTROL, "no-store")];
        Ok((headers, Bytes::from_owner(Answer { json, _space })).into_response())
    }
}

pub(crate) struct Api {
    title: &'static str,
    porter: Arc<Porter>,
    table: Mutex<(Router, Value, SchemaGenerator)>,
}

impl Api {
    pub(crate) fn new(hub: &Hub, title: &'static str, per_second: u32) -> Self {
        let by_address = Limiter::new(Rate::per_second(per_second).with_burst(per_second.saturating_mul(10)));
        let [inward, outward] = [(); 2].map(|()| Semaphore::new(MAX_BODIES_LEN).into());
        let settings =
            SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
        Self {
            title,
            porter: Porter { hub: hub.clone(), by_address, inward, outward }.into(),
            table: (Router::new(), json!({}), settings.into_generator()).into(),
        }
    }

    /// `line` is such as `GET /v1/saves?after`. A route whose `In` is `()` reads no JSON.
    pub(crate) fn add<
        E: Entrant,
        In: DeserializeOwned + JsonSchema,
        Out: Serialize + JsonSchema + Send + 'static,
        F,
    >(
        &self,
        line: &str,
        summary: &str,
        handler: impl Fn(E, In) -> F + Copy + Send + Sync + 'static,
    ) where
        F: Future<Output = Result<Out, Failure>> + Send + 'static,
    {
        let (method, target) = line.split_once(' ').expect("a line has both");
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let (router, paths, schemas) = &mut *self.table.lock();
        let content = |schema| json!({ "application/json": { "schema": schema } });
        let in_path = path
            .split('/')
            .filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'))
            .map(|name| (name, "path"));
        let parameters =
            in_path.chain(query.split_terminator('&').map(|name| (name, "query"))).map(|(name, place)| {
                let kind = if ["after", "number", "room", "skip", "version"].contains(&name) {
                    "integer"
                } else {
                    "string"
                };
                json!({ "name": name, "in": place, "required": place == "path", "schema": { "type": kind } })
            });
        let operation = &mut paths[path][method.to_lowercase()];
        *operation = json!({
            "operationId": line.to_lowercase().split('?').next().map(|it| it.replace(" /v1", "").replace('/', "_").replace(['{', '}'], "")),
            "summary": summary,
            "parameters": Value::from_iter(parameters),
            "security": if E::NEEDS_TOKEN { json!([{ "access_token": [] }]) } else { json!([]) },
            "responses": {
                "200": { "description": "It has worked, and any change is stored.", "content": content(schemas.subschema_for::<Out>()) },
                "default": { "description": "It has failed.", "content": content(schemas.subschema_for::<Problem>()) },
            },
        });
        let has_body = size_of::<In>() > 0;
        if has_body {
            operation["requestBody"] =
                json!({ "required": true, "content": content(schemas.subschema_for::<In>()) });
        }

        let (porter, name) = (self.porter.clone(), Arc::<str>::from(format!("{method} {path}")));
        let handle = move |call: Call| {
            crate::brakes::check_route(&call.hub, &call.route)?;
            let is_stray =
                !has_body && E::NEEDS_TOKEN && !matches!(call.body.trim_ascii(), b"" | b"{}" | b"null");
            let body = if has_body { call.body.clone() } else { "null".into() };
            let (entrant, text) =
                (E::enter(call)?, body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body));
            // A condition that is put there would be ignored.
            if is_stray {
                return Err(malformed("that route takes no body; a parameter goes after ? in its path"));
            }
            let unreadable =
                |error| malformed(format_args!("the body is not the JSON that is expected: {error}"));
            Ok(handler(entrant, serde_json::from_slice(text).map_err(unreadable)?))
        };
        let serve = async move |request: Request| {
            porter.serve(name, request, handle).await.unwrap_or_else(|failure| refusal(&porter.hub, failure))
        };
        let method = method
            .parse::<Method>()
            .ok()
            .and_then(|method| method.try_into().ok())
            .expect("that is a method");
        *router = std::mem::take(router).route(path, routing::on(method, serve));
    }

    pub(crate) fn has(&self, method: &str, path: &str) -> bool {
        self.table.lock().1[path].get(method.to_lowercase()).is_some()
    }

    pub(crate) fn router(&self) -> Router {
        let (router, paths, schemas) = &*self.table.lock();
        let description = Bytes::from(
            json!({
                "openapi": "3.1.0",
                "info": { "title": format!("tickwire: {}", self.title), "version": "1" },
                "paths": paths,
                "components": {
                    "schemas": schemas.definitions(),
                    "securitySchemes": { "access_token": { "type": "http", "scheme": "bearer" } },
                },
            })
            .to_string(),
        );
        let describe = async move || ([(header::CONTENT_TYPE, "application/json")], description);
        let hub = self.porter.hub.clone();
        let unknown = async move || {
            refusal(
                &hub,
                Failure::new(Code::UNKNOWN_ROUTE, "no such method and path; /v1/openapi.json lists all"),
            )
        };
        let router = router.clone().route("/v1/openapi.json", routing::get(describe));
        router.method_not_allowed_fallback(unknown.clone()).route("/v1/{*other}", routing::any(unknown))
    }
}
