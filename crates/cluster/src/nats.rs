//! The bus on NATS. Each shelf is a stream of JetStream, used bare: its key-value store would keep a marker of every removed key for good.

use std::collections::HashMap;
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_nats::connection::State;
use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::message::{PublishMessage, StreamMessage};
use async_nats::jetstream::response::Response;
use async_nats::jetstream::stream::{Config, RawMessageError, RawMessageErrorKind, Stream};
use async_nats::jetstream::{self, ErrorCode};
use async_nats::{Client, ConnectOptions, ServerAddr};
use bytes::Bytes;
use futures_util::StreamExt;
use percent_encoding::percent_decode_str;
use tickwire_client::{Code, Failure};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use crate::bus::{MAX_WAITING, Reply, unavailable};
use crate::{Bus, Inbox, Record, Retention, Shelf};

const TIMEOUT: Duration = Duration::from_secs(2);
/// Well under a lease, so that all nodes are back before any is missed.
const REDIAL_AFTER: Duration = Duration::from_millis(200);
/// Servers that have just started take some seconds to choose their leaders.
const START_PATIENCE: Duration = Duration::from_secs(30);
/// Past this the oldest go. One takes about 120 bytes.
const MAX_HINTS: i64 = 30_000_000;
const SHELVES: [(Shelf, &str); 5] = [
    (Shelf::State, "state"),
    (Shelf::Hints, "hints"),
    (Shelf::Replays, "replays"),
    (Shelf::Evidence, "evidence"),
    (Shelf::Logs, "logs"),
];

/// How to reach NATS.
#[derive(Clone, Default)]
pub struct NatsOptions {
    /// Its servers, with commas between. The first may have a user and a password, or a token. With three or more, each stream has three copies.
    pub urls: String,
    /// The authority of its certificates, in PEM, unless that is the system's.
    pub ca: Option<PathBuf>,
    /// Our own certificate and key.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// Whether the streams are made if they are not there.
    pub makes_streams: bool,
}

enum Command {
    Send(String, Bytes),
    Listen(String, bool),
}

struct Nats {
    client: Client,
    context: jetstream::Context,
    streams: Vec<Stream<()>>,
    commands: mpsc::UnboundedSender<(Command, Option<tokio::sync::OwnedSemaphorePermit>)>,
    places: Arc<tokio::sync::Semaphore>,
}

fn stream_name(shelf: Shelf) -> String {
    format!("tickwire_{}", SHELVES[shelf as usize].1)
}

fn subject(shelf: Shelf, key: &str) -> String {
    format!("tickwire.{}.{key}", SHELVES[shelf as usize].1)
}

/// No error repeats a URL, which may hold a password.
async fn dial(options: &NatsOptions) -> Result<(Client, usize), Failure> {
    let urls = options.urls.split(',').map(|url| url.trim().parse()).collect::<Result<Vec<ServerAddr>, _>>();
    let urls = urls.map_err(|_| {
        Failure::new(
            Code::MALFORMED,
            "nats is nats://HOST:PORT or tls://HOST:PORT, or several with commas between",
        )
    })?;
    let plain = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut connect = match (urls[0].username().map(plain), urls[0].password().map(plain)) {
        (Some(user), Some(password)) => ConnectOptions::with_user_and_password(user, password),
        (Some(token), None) => ConnectOptions::with_token(token),
        _ => ConnectOptions::new(),
    };
    for path in
        options.ca.iter().chain(options.identity.iter().flat_map(|(certificate, key)| [certificate, key]))
    {
        path.metadata()
            .map_err(|error| unavailable(format_args!("cannot read {path:?} for TLS: {error}")))?;
    }
    if let Some(ca) = options.ca.clone() {
        connect = connect.add_root_certificates(ca).require_tls(true);
    }
    if let Some((certificate, key)) = options.identity.clone() {
        connect = connect.add_client_certificate(certificate, key).require_tls(true);
    }
    let connect = connect.name("tickwire").connection_timeout(TIMEOUT).ping_interval(Duration::from_secs(1));
    let connect =
        connect.reconnect_delay_callback(|tries| if tries > 1 { REDIAL_AFTER } else { Duration::ZERO });
    let places = Vec::from_iter(urls.iter().map(|url| format!("{}:{}", url.host(), url.port()))).join(", ");
    let client = connect
        .connect(&urls)
        .await
        .map_err(|error| unavailable(format_args!("cannot connect to {places}: {error}")))?;
    Ok((client, if urls.len() >= 3 { 3 } else { 1 }))
}

fn stream_config(shelf: Shelf, num_replicas: usize) -> Config {
    let max_age = match shelf {
        Shelf::Hints => Duration::from_hours(1),
        Shelf::Evidence => Duration::from_hours(24 * 365),
        _ => Duration::ZERO,
    };
    let (name, subjects, max_messages_per_subject) =
        (stream_name(shelf), vec![subject(shelf, ">")], if shelf == Shelf::Logs { -1 } else { 1 });
    Config {
        name,
        subjects,
        max_age,
        max_bytes: -1,
        max_messages: if shelf == Shelf::Hints { MAX_HINTS } else { -1 },
        max_messages_per_subject,
        num_replicas,
        ..Config::default()
    }
}

/// Connects, and goes on reconnecting for good. It needs a tokio runtime.
pub async fn connect(options: &NatsOptions) -> Result<(Arc<dyn Bus>, Inbox), Failure> {
    let (client, copies) = dial(options).await?;
    if !client.server_info().jetstream {
        return Err(unavailable("the server has no JetStream; start it with --jetstream"));
    }
    let (mut context, mut streams, end) =
        (jetstream::new(client.clone()), Vec::new(), Instant::now() + START_PATIENCE);
    context.set_timeout(TIMEOUT);
    for (shelf, _) in SHELVES {
        while options.makes_streams
            && let Err(error) = context.get_or_create_stream(stream_config(shelf, copies)).await
        {
            if Instant::now() >= end {
                return Err(unavailable(format_args!(
                    "cannot make the stream {}: {error}",
                    stream_name(shelf)
                )));
            }
            sleep(REDIAL_AFTER).await;
        }
        streams.push(context.get_stream_no_info(stream_name(shelf)).await.map_err(unavailable)?);
    }
    let ((commands, queue), (sender, inbox)) = (mpsc::unbounded_channel(), mpsc::channel(MAX_WAITING));
    tokio::spawn(obey(client.clone(), queue, sender));
    let places = tokio::sync::Semaphore::new(MAX_WAITING).into();
    Ok((Arc::new(Nats { client, context, streams, commands, places }), inbox))
}

/// One task, so that messages leave in order, and after the subscriptions that were asked for before them.
async fn obey<T>(
    client: Client,
    mut queue: mpsc::UnboundedReceiver<(Command, T)>,
    inbox: mpsc::Sender<Bytes>,
) {
    let mut listeners = HashMap::new();
    while let Some((command, _place)) = queue.recv().await {
        match command {
            // It would wait in the library, and come long after its deadline.
            Command::Send(..) if client.connection_state() != State::Connected => {}
            Command::Send(subject, bytes) => {
                _ = client.publish(format!("tickwire.post.{subject}"), bytes).await
            }
            Command::Listen(subject, true) if !listeners.contains_key(&subject) => {
                let Ok(mut messages) = client.subscribe(format!("tickwire.post.{subject}")).await else {
                    continue;
                };
                let inbox = inbox.clone();
                let pass_on = async move {
                    while let Some(message) = messages.next().await {
                        _ = inbox.send(message.payload).await;
                    }
                };
                listeners.insert(subject, tokio::spawn(pass_on));
            }
            Command::Listen(_, true) => {}
            Command::Listen(subject, false) => {
                listeners.remove(&subject).iter().for_each(|task| task.abort())
            }
        }
    }
}

impl Nats {
    fn check(&self) -> Result<(), Failure> {
        (self.client.connection_state() == State::Connected)
            .then_some(())
            .ok_or_else(|| unavailable("it is out of reach"))
    }
}

fn record(shelf: Shelf, found: Result<StreamMessage, RawMessageError>) -> Result<Option<Record>, Failure> {
    match found {
        Ok(message) => {
            let key = message.subject.strip_prefix(&subject(shelf, "")).unwrap_or_default().into();
            Ok(Some(Record { key, revision: message.sequence, bytes: message.payload }))
        }
        Err(error) => match error.kind() {
            RawMessageErrorKind::NoMessageFound => Ok(None),
            RawMessageErrorKind::JetStream(cause) if cause.error_code() == ErrorCode::STREAM_NOT_FOUND => {
                Err(unavailable("it has no cluster yet; start a node first"))
            }
            _ => Err(unavailable(error)),
        },
    }
}

impl Bus for Nats {
    fn own_ip(&self) -> Option<IpAddr> {
        self.client.server_info().client_ip.parse().ok()
    }

    fn retain(&self, keep: Retention) -> Reply<'_, ()> {
        Box::pin(async move {
            let limits =
                [(Shelf::Replays, keep.replays, -1), (Shelf::Logs, keep.logs, keep.log_bytes as i64)];
            for (shelf, max_age, max_bytes) in limits {
                let found = self.streams[shelf as usize].get_info().await.map_err(unavailable)?.config;
                if (found.max_age, found.max_bytes) != (max_age, max_bytes) {
                    self.context
                        .update_stream(Config { max_age, max_bytes, ..found })
                        .await
                        .map_err(unavailable)?;
                }
            }
            Ok(())
        })
    }

    fn send(&self, subject: String, bytes: Bytes) {
        if let Ok(place) = self.places.clone().try_acquire_owned() {
            _ = self.commands.send((Command::Send(subject, bytes), Some(place)));
        }
    }

    fn listen(&self, subject: String, is_on: bool) {
        _ = self.commands.send((Command::Listen(subject, is_on), None));
    }

    fn put<'a>(
        &'a self,
        shelf: Shelf,
        key: &'a str,
        bytes: Bytes,
        expected: Option<u64>,
    ) -> Reply<'a, Option<u64>> {
        Box::pin(async move {
            self.check()?;
            let message = expected
                .into_iter()
                .fold(PublishMessage::build().payload(bytes), PublishMessage::expected_last_subject_sequence);
            match self.context.send_publish(subject(shelf, key), message).await.map_err(unavailable)?.await {
                Ok(ack) => Ok(Some(ack.sequence)),
                Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => Ok(None),
                Err(error) => Err(unavailable(error)),
            }
        })
    }

    fn get<'a>(&'a self, shelf: Shelf, key: &'a str) -> Reply<'a, Option<Record>> {
        Box::pin(async move {
            self.check()?;
            record(
                shelf,
                self.streams[shelf as usize].get_last_raw_message_by_subject(&subject(shelf, key)).await,
            )
        })
    }

    fn next<'a>(&'a self, shelf: Shelf, prefix: &'a str, from: u64) -> Reply<'a, Option<Record>> {
        Box::pin(async move {
            self.check()?;
            let pattern = subject(shelf, &format!("{prefix}.>"));
            record(shelf, self.streams[shelf as usize].get_first_raw_message_by_subject(pattern, from).await)
        })
    }

    fn remove(&self, shelf: Shelf, revision: u64) -> Reply<'_, ()> {
        Box::pin(async move {
            self.check()?;
            // The library's own call has the server overwrite the bytes on its disk.
            let (api, request) = (
                format!("STREAM.MSG.DELETE.{}", stream_name(shelf)),
                serde_json::json!({ "seq": revision, "no_erase": true }),
            );
            let is_gone = [ErrorCode::SEQUENCE_NOT_FOUND, ErrorCode::STREAM_MESSAGE_DELETE_FAILED];
            match self.context.request(api, &request).await.map_err(unavailable)? {
                Response::<serde::de::IgnoredAny>::Err { error }
                    if !is_gone.contains(&error.error_code()) =>
                {
                    Err(unavailable(error))
                }
                _ => Ok(()),
            }
        })
    }
}
