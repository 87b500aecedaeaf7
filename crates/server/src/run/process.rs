//! A server as a whole program: its log, its first words, and its signals.

use std::io;
use std::process::ExitCode;
use std::time::Duration;

use futures_util::future::select;
use parking_lot::Mutex;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use super::{Server, StartError, doctor};
use crate::clap::Flags;
use crate::{App, Metrics, Settings};

/// More lines than this that wait for the log are lost, so that no tick waits for it.
const MAX_LINES: usize = 16_384;

pub(crate) fn log_filter(text: &str) -> Result<Targets, String> {
    // A bare word that is no level would be taken for a target, and silence all else.
    let is_sound = |part: &str| part.contains('=') || part.parse::<LevelFilter>().is_ok();
    let targets = text.parse().ok().filter(|_| text.split(',').all(is_sound));
    targets
        .ok_or_else(|| "log is error, warn, info, debug or trace, or a list such as warn,mygame=debug".into())
}

/// Held until the server has said where it listens, which scripts read as its first lines.
static FIRST_WORDS: Mutex<()> = Mutex::new(());

struct Stderr;

impl io::Write for Stderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        drop(FIRST_WORDS.lock());
        io::stderr().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A program that has set its own subscriber keeps it.
fn start_log(settings: &Settings) -> Result<WorkerGuard, StartError> {
    let (writer, guard) =
        NonBlockingBuilder::default().buffered_lines_limit(MAX_LINES).lossy(true).finish(Stderr);
    let layer = tracing_subscriber::fmt::layer().with_writer(writer);
    let layer = if settings.log_json { layer.json().flatten_event(true).boxed() } else { layer.boxed() };
    let subscriber = tracing_subscriber::registry()
        .with(layer)
        .with(log_filter(&settings.log).map_err(super::unworkable)?);
    if tracing::subscriber::set_global_default(subscriber).is_ok() {
        // The usual hook writes at once, on the shard's thread.
        std::panic::set_hook(Box::new(|panic| {
            tracing::error!(
                cause = panic.payload_as_str(),
                at = panic.location().map(ToString::to_string),
                "panic"
            );
        }));
    }
    Ok(guard)
}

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
            .chain(self.admin.map(|address| format!("admin listening on http://{address}")));
        eprintln!("{}\nserver key {}", Vec::from_iter(lines).join("\n"), self.public_key());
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

    /// Logs to stderr, and serves until SIGTERM or Ctrl-C. Then it drains, until a second signal at most, and returns its last figures.
    pub fn run(self, settings: Settings) -> Result<Metrics, StartError> {
        let _log = start_log(&settings)?;
        let (first_words, server) = (FIRST_WORDS.lock(), self.start(settings)?);
        let (hub, mut signal) = (server.hub.clone(), server.block_on(async { signals() })?);
        server.announce();
        drop(first_words);
        for check in doctor::grants(hub.settings())?.iter().filter(|check| check.remedy.is_some()) {
            tracing::warn!("{check}");
        }
        server.block_on(async {
            signal().await;
            let seconds = hub.settings().drain_seconds;
            tracing::info!(
                seconds,
                rooms = hub.0.directory.lock().len(),
                "draining; a second signal ends the matches now"
            );
            select(Box::pin(hub.drain(Duration::from_secs(seconds.into()))), Box::pin(signal())).await;
        });
        drop(server);
        tracing::info!("stopped");
        Ok(hub.metrics())
    }
}
