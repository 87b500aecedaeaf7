//! A program's log: to stderr, and in a cluster also to its stream.

use std::fmt::{self, Write as _};
use std::io;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use parking_lot::Mutex;
use tickwire_cluster::{LogLine, Spool};
use tracing::field::{Field, Visit};
use tracing::{Event, Subscriber};
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;

use super::StartError;
use crate::Settings;

/// More lines than this that wait for the log are lost, so that no tick waits for it.
const MAX_LINES: usize = 16_384;
const NATS: &str = "async_nats";

pub(crate) fn log_filter(text: &str) -> Result<Targets, String> {
    // A bare word that is no level would be taken for a target, and silence all else.
    let is_sound = |part: &str| part.contains('=') || part.parse::<LevelFilter>().is_ok();
    let targets = text.parse().ok().filter(|_| text.split(',').all(is_sound));
    // NATS's client tells of each try to reconnect, five times a second.
    let quieten = |targets: Targets| match targets.default_level().filter(|_| !text.contains(NATS)) {
        Some(level) => targets.with_target(NATS, level.min(LevelFilter::WARN)),
        None => targets,
    };
    targets
        .map(quieten)
        .ok_or_else(|| "log is error, warn, info, debug or trace, or a list such as warn,mygame=debug".into())
}

/// Held until the server has said where it listens, which scripts read as its first lines.
pub(super) static FIRST_WORDS: Mutex<()> = Mutex::new(());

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

struct Shipper(Arc<Spool>);

struct Fields(LogLine);

impl Visit for Fields {
    fn record_u64(&mut self, field: &Field, value: u64) {
        match field.name() {
            "room" => self.0.room = Some(value),
            _ => self.record_debug(field, &value),
        }
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "player" => self.0.player = Some(value.into()),
            _ => self.record_debug(field, &value),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        match field.name() {
            "message" => self.0.text.insert_str(0, &format!("{value:?}")),
            name => _ = write!(self.0.text, " {name}={value:?}"),
        }
    }
}

impl<S: Subscriber> Layer<S> for Shipper {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (mut fields, about) = (Fields(LogLine::default()), event.metadata());
        // Shipping what NATS's client says of each message would never end.
        if !about.target().starts_with(NATS) || *about.level() <= tracing::Level::INFO {
            event.record(&mut fields);
            (fields.0.at_ms, fields.0.level) = (
                UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64,
                about.level().as_str().to_lowercase(),
            );
            self.0.add(fields.0);
        }
    }
}

/// A program that has set its own subscriber keeps it.
pub(super) fn start_log(settings: &Settings, spool: &Arc<Spool>) -> Result<WorkerGuard, StartError> {
    let (writer, guard) =
        NonBlockingBuilder::default().buffered_lines_limit(MAX_LINES).lossy(true).finish(Stderr);
    let layer = tracing_subscriber::fmt::layer().with_writer(writer);
    let layer = if settings.log_json { layer.json().flatten_event(true).boxed() } else { layer.boxed() };
    let subscriber = tracing_subscriber::registry()
        .with(layer)
        .with((!settings.nats.0.is_empty()).then(|| Shipper(spool.clone())))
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
