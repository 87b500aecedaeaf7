//! A server as a whole program: its first words and its signals.

use std::io;
use std::process::ExitCode;
use std::time::Duration;

use futures_util::future::select;
use tickwire_client::{Code, Failure};

use super::log::{FIRST_WORDS, start_log};
use super::{Server, StartError, doctor};
use crate::clap::Flags;
use crate::{App, Metrics, Settings};

#[cfg(unix)]
fn signals() -> io::Result<impl AsyncFnMut()> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move || drop(select(Box::pin(terminate.recv()), Box::pin(interrupt.recv())).await))
}

#[cfg(not(unix))]
fn signals() -> io::Result<impl AsyncFnMut()> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move || _ = interrupt.recv().await)
}

impl Server {
    fn announce(&self) {
        let scheme = if self.hub.settings().cert.as_os_str().is_empty() { "http" } else { "https" };
        let lines = (self.listening.iter().map(|place| format!("listening on {place}")))
            .chain(self.door.iter().map(|place| format!("door listening on {place}")))
            .chain(self.http.map(|address| format!("http listening on {scheme}://{address}")))
            .chain(self.admin.map(|address| format!("admin listening on http://{address}")))
            .chain(
                (!self.hub.settings().is_only_gateway()).then(|| format!("server key {}", self.public_key())),
            )
            .chain(self.hub.membership().map(|_| format!("node {}", self.hub.node_id())));
        eprintln!("{}", Vec::from_iter(lines).join("\n"));
    }
}

impl App {
    /// All of a program's `main`: it takes the [flags](Flags) of `tickwire serve`, and [runs](Self::run).
    pub fn main(self) -> ExitCode {
        let ran = <Flags as clap::Parser>::parse()
            .settings()
            .map_err(Into::into)
            .and_then(|settings| self.run(settings));
        ran.inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |_| ExitCode::SUCCESS)
    }

    /// Logs to stderr, and serves until SIGTERM, Ctrl-C or its cluster's word. Then it drains, until a second signal at most, and returns its last figures.
    pub fn run(self, settings: Settings) -> Result<Metrics, StartError> {
        let spool = std::sync::Arc::default();
        let _log = start_log(&settings, &spool)?;
        let (first_words, server) = (FIRST_WORDS.lock(), self.start_with(settings, spool)?);
        let (hub, mut signal) = (server.hub.clone(), server.block_on(async { signals() })?);
        server.announce();
        drop(first_words);
        for check in doctor::grants(&hub.settings())?.iter().filter(|check| check.remedy.is_some()) {
            tracing::warn!("{check}");
        }
        server.block_on(async {
            select(Box::pin(signal()), Box::pin(hub.dismissal())).await;
            let seconds = hub.settings().drain_seconds;
            tracing::info!(
                seconds,
                rooms = hub.0.directory.lock().len(),
                "draining; a second signal ends the matches now"
            );
            select(Box::pin(hub.drain(Duration::from_secs(seconds.into()))), Box::pin(signal())).await;
        });
        let is_expelled = hub.is_expelled();
        drop(server);
        tracing::info!("stopped");
        match is_expelled {
            true => Err(Failure::new(
                Code::UNAVAILABLE,
                "this node's lease has run out, and others have taken over; start it again",
            )
            .into()),
            false => Ok(hub.metrics()),
        }
    }
}
