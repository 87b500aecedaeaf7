//! The two sides of HTTP: the players', and the operators'.

use std::net::{IpAddr, SocketAddr, TcpListener, ToSocketAddrs};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::extract::Request;
use axum::http::header::CONTENT_TYPE;
use axum::http::{Method, StatusCode};
use axum::routing::get;
use axum::{Json, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use serde_json::json;
use tickwire_net::{HostError, LineOptions, whole_address};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tower::ServiceExt;
use tower::util::MapRequestLayer;
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use super::{Server, StartError, doctor, unworkable};
use crate::axum::ClientAddress;
use crate::{Contact, Hub, Role};

const MAX_CONNECTIONS: usize = 4096;
/// For the handshake of TLS, and for each request's head.
const PATIENCE: Duration = Duration::from_secs(10);
/// After this a connection takes no more requests, and has a while to finish the last.
const MAX_LIFETIME: Duration = Duration::from_secs(300);
const LAST_REQUEST: Duration = Duration::from_secs(60);
/// A shard reports ten times a second. Past so many lost threads, those that spin leave the rest no time.
const MAX_SILENCE: Duration = Duration::from_secs(5);
const MAX_LOST_THREADS: usize = 3;

fn resolve(server: &Server, address: &str, usual_port: u16) -> Result<Option<SocketAddr>, StartError> {
    let is_any_port =
        whole_address(&server.hub.settings().listen[0]).is_ok_and(|first| first.ends_with(":0"));
    let address = match &*address.to_lowercase() {
        "off" => return Ok(None),
        "" => format!("127.0.0.1:{}", if is_any_port { 0 } else { usual_port }),
        address => whole_address(address).map_err(unworkable)?,
    };
    let found = address.to_socket_addrs().map_err(HostError::Resolve)?.min_by_key(SocketAddr::is_ipv6);
    found.map(Some).ok_or_else(|| unworkable(format_args!("{address} has no address")))
}

pub(super) fn for_players(server: &Server, lines: LineOptions) -> Result<Option<SocketAddr>, StartError> {
    let settings = server.hub.settings();
    let Some(address) =
        resolve(server, &settings.http, 7778)?.filter(|_| settings.roles.contains(&Role::Login))
    else {
        return Ok(None);
    };
    let has_cert = !settings.cert.as_os_str().is_empty();
    let (versions, kinds) =
        (server.hub.0.app.protocol.versions(), Vec::from_iter(server.hub.0.app.kinds.keys()));
    let mut about = json!({ "key": "", "versions": [versions.start(), versions.end()], "kinds": kinds });
    let acceptor = has_cert
        .then(|| TlsAcceptor::from(Arc::new(tickwire_net::rustls::server_config(&lines.tls, "http/1.1"))));
    let (hub, proxied) = (server.hub.clone(), lines.clone());
    let describe = async move || {
        let Contact { addresses, key, certificates } = hub.contact();
        (about["addresses"], about["key"], about["certificates"]) =
            (addresses.into(), key.to_string().into(), certificates.into());
        Json(about)
    };
    let look_behind_proxies = move |mut request: Request| {
        let lists = request.headers().get_all("x-forwarded-for").into_iter().map(|list| list.as_bytes());
        let client =
            request.extensions().get().and_then(|ClientAddress(peer)| proxied.forwarded_for(*peer, lists));
        client.map(|client| request.extensions_mut().insert(ClientAddress(client)));
        request
    };
    let origins = AllowOrigin::predicate(move |origin, _| lines.allows(origin.as_bytes()));
    let cors = CorsLayer::new()
        .allow_origin(origins)
        .allow_methods([Method::GET, Method::POST, Method::PUT, Method::DELETE])
        .allow_headers(AllowHeaders::mirror_request());
    let routes = server.hub.routes(false).route("/v1/server", get(describe));
    let (routes, proxies) = (
        routes.layer(MapRequestLayer::new(look_behind_proxies)).layer(cors),
        settings.trusted_proxies.clone(),
    );
    serve(&server.hub, address, routes, acceptor, move |from| {
        has_cert || from.is_loopback() || proxies.contains(&from)
    })
}

pub(super) fn for_admins(server: &Server) -> Result<Option<SocketAddr>, StartError> {
    let Some(address) = resolve(server, &server.hub.settings().admin, 7779)? else { return Ok(None) };
    let ports = Vec::from_iter(server.listening.iter().chain(&server.door).map(|place| place.address.port()));
    let [hub, healthy, ready] = [(); 3].map(|()| server.hub.clone());
    let metrics = async move || {
        let shared = hub.clone();
        let text = hub.work(move || {
            let mut metrics = shared.metrics();
            doctor::kernel_drops(&ports)
                .inspect(|drops| metrics.add("kernel_drops_total", &[], *drops as f64));
            metrics.to_string()
        });
        text.await
            .map(|text| ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
            .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)
    };
    let answer = |trouble: Option<String>| {
        trouble.map_or(Ok("ok\n"), |cause| Err((StatusCode::SERVICE_UNAVAILABLE, cause + "\n")))
    };
    let routes = server
        .hub
        .routes(true)
        .route("/metrics", get(metrics))
        .route("/healthz", get(async move || answer(sickness(&healthy))))
        .route(
            "/readyz",
            get(async move || {
                answer(sickness(&ready).or(ready.refuse_if_draining().err().map(|why| why.text)))
            }),
        );
    serve(&server.hub, address, routes, None, |_| true)
}

fn sickness(hub: &Hub) -> Option<String> {
    let silence = MAX_SILENCE + Duration::from_millis(hub.settings().stuck_ms.into());
    let silent = hub.0.gauges.iter().position(|gauge| hub.now() > gauge.lock().at + silence);
    let lost = hub.0.lost_threads.load(Ordering::SeqCst);
    silent
        .map(|shard| format!("shard {shard} stands still"))
        .or((lost > MAX_LOST_THREADS).then(|| format!("{lost} rooms have never returned")))
        .or(hub.is_expelled().then(|| "this node is out of its cluster".into()))
}

fn serve(
    hub: &Hub,
    address: SocketAddr,
    routes: Router,
    acceptor: Option<TlsAcceptor>,
    admits: impl Fn(IpAddr) -> bool + Send + 'static,
) -> Result<Option<SocketAddr>, StartError> {
    let listener = TcpListener::bind(address).map_err(|error| HostError::Bind(address, error))?;
    listener.set_nonblocking(true)?;
    let (address, _entered) = (listener.local_addr()?, hub.0.ground.runtime.enter());
    let (listener, places) =
        (tokio::net::TcpListener::from_std(listener)?, Arc::new(Semaphore::new(MAX_CONNECTIONS)));
    hub.spawn(async move {
        while let Ok(place) = places.clone().acquire_owned().await {
            let (stream, from) = match listener.accept().await {
                Ok((stream, from)) if admits(from.ip().to_canonical()) => (stream, from.ip().to_canonical()),
                Ok(_) => continue,
                // Descriptors have run out.
                Err(_) => {
                    sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            let (routes, acceptor) = (routes.clone(), acceptor.clone());
            tokio::spawn(async move {
                let _place = place;
                stream.set_nodelay(true).ok()?;
                match acceptor {
                    Some(acceptor) => {
                        converse(timeout(PATIENCE, acceptor.accept(stream)).await.ok()?.ok()?, from, routes)
                            .await
                    }
                    None => converse(stream, from, routes).await,
                }
            });
        }
    });
    Ok(Some(address))
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, from: IpAddr, routes: Router) -> Option<()> {
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(32 << 10);
    let service = routes.map_request(move |mut request: Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(ClientAddress(from));
        request
    });
    let mut talk = pin!(builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(service)));
    timeout(MAX_LIFETIME, &mut talk).await.err()?;
    talk.as_mut().graceful_shutdown();
    timeout(LAST_REQUEST, talk).await.ok()?.ok()
}

#[cfg(all(test, feature = "testing"))]
mod tests;
