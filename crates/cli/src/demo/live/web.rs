//! Serves the page, and passes its requests for frames to the game's thread.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use axum::Router;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, HOST, ORIGIN};
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::serve::ListenerExt;
use serde_json::Value;
use tokio::sync::oneshot;

use super::Request;

macro_rules! files {
    ($($name:literal: $kind:literal,)*) => {
        [$(($name, concat!($kind, "; charset=utf-8"), include_str!(concat!("../../../page/", $name)))),*]
    };
}
const FILES: &[(&str, &str, &str)] = &files! {
    "index.html": "text/html",
    "style.css": "text/css",
    "main.js": "text/javascript",
    "source.js": "text/javascript",
    "keys.js": "text/javascript",
    "panel.js": "text/javascript",
    "graphs.js": "text/javascript",
    "draw/screen.js": "text/javascript",
    "draw/arena.js": "text/javascript",
    "draw/duel.js": "text/javascript",
    "draw/paint.js": "text/javascript",
};

/// Each page has one request on its way. One whose request finds so many waiting is hung up on.
const MAX_PAGES: usize = 16;
const MAX_REQUEST_LEN: usize = 16 << 10;

type Ask = (Request, oneshot::Sender<Value>);

/// Serves from a thread of its own, until the process ends. Each page is first sent `greeting`.
pub(super) fn serve(listener: std::net::TcpListener, greeting: Value) -> std::io::Result<Receiver<Ask>> {
    let (game, requests) = sync_channel(MAX_PAGES);
    let play = move |headers: HeaderMap, upgrade: WebSocketUpgrade| async move {
        // Any site that the user has open could otherwise dial this port.
        let [origin, host] =
            [ORIGIN, HOST].map(|name| headers.get(name).and_then(|value| value.to_str().ok()));
        if origin.is_some_and(|origin| origin.split_once("://").map(|(_, host)| host) != host) {
            return (StatusCode::FORBIDDEN, "only the demo's own page may play").into_response();
        }
        upgrade
            .max_message_size(MAX_REQUEST_LEN)
            .on_upgrade(async |socket| _ = relay(socket, greeting, game).await)
    };
    let mut router = Router::new().route("/play", get(play));
    for &(name, kind, text) in FILES {
        let path = format!("/{}", name.trim_end_matches("index.html"));
        router = router.route(&path, get(([(CONTENT_TYPE, kind), (CACHE_CONTROL, "no-cache")], text)));
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    listener.set_nonblocking(true)?;
    let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
    let served = axum::serve(listener.tap_io(|stream| _ = stream.set_nodelay(true)), router);
    std::thread::Builder::new().spawn(move || runtime.block_on(served.into_future()))?;
    Ok(requests)
}

/// Ends when the page closes, or sends what is no request.
async fn relay(mut socket: WebSocket, mut answer: Value, game: SyncSender<Ask>) -> Option<()> {
    loop {
        socket.send(Message::text(answer.to_string())).await.ok()?;
        let (request, (reply, frame)) = (socket.recv().await?.ok()?.into_data(), oneshot::channel());
        game.try_send((serde_json::from_slice(&request).ok()?, reply)).ok()?;
        answer = frame.await.ok()?;
    }
}
