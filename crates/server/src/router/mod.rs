//! From a message's id to its handler, and back with the answer.

mod critical;
mod guards;

use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tickwire_client::protocol::{Cancel, version_of};
use tickwire_client::{Answer, CallError, Code, Failure, Request};
use tickwire_wire::{Envelope, Kind, Message, Route, Time, Version};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::timeout;

pub use self::critical::CallKey;
pub(crate) use self::critical::{Ledger, Signer};
pub(crate) use self::guards::{Guard, limit};
pub use self::guards::{Per, Scope};
use crate::dialect::malformed;
use crate::metrics::Timing;
use crate::{Hub, Player};

/// The most bytes that may wait for handlers or be in them: of one player, and of all. Each message counts this much more.
const OWED_EACH: usize = 1 << 20;
const OWED_IN_ALL: usize = 256 << 20;
const MESSAGE_BYTES: usize = 1024;

/// Who has sent a message, and the server that it has come to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Caller {
    /// Who.
    pub player: Player,
    /// For all else.
    pub hub: Hub,
    /// That of a critical request.
    pub key: Option<CallKey>,
}

impl Caller {
    pub(crate) fn new(hub: &Hub, player: &Player) -> Self {
        Self { player: player.clone(), hub: hub.clone(), key: None }
    }
}

/// A handler's answer, in its caller's format.
#[derive(Clone)]
pub(crate) struct Reply {
    is_error: bool,
    body: Vec<u8>,
}

type Outcome = Result<Reply, Failure>;
type Handler = Box<dyn Fn(Caller, &[u8]) -> Result<BoxFuture<'static, Outcome>, Failure> + Send + Sync>;

pub(crate) struct Entry {
    pub(crate) name: &'static str,
    versions: RangeInclusive<Version>,
    is_request: bool,
    is_critical: bool,
    handler: Handler,
    pub(crate) guards: Vec<Guard>,
    pub(crate) deadline: Option<Duration>,
    pub(crate) is_logged: bool,
    pub(crate) timing: Timing,
}

impl Entry {
    fn new<M: Message>(
        handler: impl Fn(Caller, M) -> BoxFuture<'static, Outcome> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: M::NAME,
            versions: M::VERSIONS,
            is_request: false,
            is_critical: false,
            handler: Box::new(move |caller, body| {
                caller.player.0.dialect.decode(body).map(|it| handler(caller, it))
            }),
            guards: Vec::new(),
            deadline: None,
            is_logged: false,
            timing: Timing::default(),
        }
    }

    pub(crate) fn request<R: Request, F>(handler: impl Fn(Caller, R) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Answer<R>> + Send + 'static,
    {
        let entry = Self::new(move |caller: Caller, request: R| {
            let player = caller.player.clone();
            let encode = move |answer: Answer<R>| match answer {
                Ok(response) => {
                    player.0.dialect.encode(R::ROUTE, &response).map(|body| Reply { is_error: false, body })
                }
                Err(CallError::Failed(failure)) => Err(failure),
                Err(own) => {
                    player.0.dialect.encode(R::ROUTE, &own).map(|body| Reply { is_error: true, body })
                }
            };
            handler(caller, request).map(encode).boxed()
        });
        Self { is_request: true, is_critical: R::IS_CRITICAL, ..entry }
    }

    pub(crate) fn notification<M: Message, F>(
        handler: impl Fn(Caller, M) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        let reply = |()| Reply { is_error: false, body: Vec::new() };
        Self::new(move |caller, message| handler(caller, message).map(move |done| done.map(reply)).boxed())
    }
}

/// What a shard leaves to a dispatcher. One player's jobs all go to the same one, in order.
pub(crate) enum Job {
    Message(Debt, Time, Bytes),
    Login(Player),
    Logout(Player),
}

/// Counts a message against its player and the server until it is answered.
pub(crate) struct Debt {
    caller: Caller,
    bytes: usize,
    /// Whether it began within the limits.
    pub(crate) is_allowed: bool,
}

pub(crate) fn busy() -> Failure {
    Failure::new(Code::BUSY, "too many calls are waiting for their answers")
}

impl Debt {
    pub(crate) fn new(hub: &Hub, player: &Player, len: usize) -> Self {
        let mut debt = Self { caller: Caller::new(hub, player), bytes: 0, is_allowed: true };
        debt.add(len + MESSAGE_BYTES);
        debt
    }

    fn add(&mut self, bytes: usize) {
        let Caller { player, hub, .. } = &self.caller;
        let [own, all] = [&player.0.owed, &hub.0.owed].map(|owed| owed.fetch_add(bytes, Ordering::Relaxed));
        (self.bytes, self.is_allowed) = (self.bytes + bytes, own < OWED_EACH && all < OWED_IN_ALL);
    }
}

impl Drop for Debt {
    fn drop(&mut self) {
        self.caller.player.0.owed.fetch_sub(self.bytes, Ordering::Relaxed);
        self.caller.hub.0.owed.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

pub(crate) fn panicked<T>(_: T) -> Failure {
    Failure::new(Code::INTERNAL, "the server's code has panicked")
}

/// Each handler is polled once here. So a player's messages start in their order, and one that never waits costs no task.
pub(crate) async fn dispatch(hub: Hub, mut queue: UnboundedReceiver<Vec<Job>>) {
    while let Some(jobs) = queue.recv().await {
        for job in jobs {
            let (hooks, player, login) = match job {
                Job::Message(debt, at, data) => {
                    receive(&hub, debt, at, &data);
                    continue;
                }
                Job::Login(player) => (&hub.0.app.on_login, player, None),
                Job::Logout(player) => {
                    std::mem::take(&mut *player.0.calls.lock()).values().for_each(|call| call.abort());
                    let login = { player.0.login.lock().take() }.map(|login| hub.release(&player, login));
                    (&hub.0.app.on_logout, player, login)
                }
            };
            for hook in hooks {
                let (hook, caller, login, patience) =
                    (hook.clone(), Caller::new(&hub, &player), login.clone(), hub.patience());
                hub.begin_chore(async move {
                    let mut task = pin!(AssertUnwindSafe(async move { hook(caller).await }).catch_unwind());
                    // The player's next login at another node waits for it, but not for good.
                    if login.is_none() || timeout(patience, &mut task).await.is_err() {
                        drop(login);
                        _ = task.await;
                    }
                });
            }
        }
    }
}

fn receive(hub: &Hub, mut debt: Debt, at: Time, data: &[u8]) {
    let Envelope { kind, route, body, .. } = match debt.caller.player.0.dialect.packing.unpack(data) {
        Ok(envelope) => envelope,
        Err(error) => return debt.caller.player.kick(malformed(error)),
    };
    // A compressed message costs what it expands to.
    if let growth @ 1024.. = body.len().saturating_sub(data.len()) {
        debt.add(growth);
        match debt.caller.player.spend(hub, at, growth / 1024) {
            Err(why) => return debt.caller.player.kick(why),
            Ok(()) if !debt.is_allowed => return refuse(&debt.caller.player, kind, route, &busy()),
            Ok(()) => {}
        }
    }
    let player = &debt.caller.player;
    if route == Cancel::ROUTE && kind == Kind::Notification {
        match player.0.dialect.decode(&body) {
            Ok(Cancel { call }) => player.0.calls.lock().remove(&call).iter().for_each(|call| call.abort()),
            Err(failure) => refuse(player, kind, route, &failure),
        }
        return;
    }
    let version = version_of(route, player.version());
    let Some(entry) = hub.0.app.routes.get(&route).filter(|entry| entry.versions.contains(&version)) else {
        return refuse(player, kind, route, &unhandled(route));
    };
    let started = catch_unwind(AssertUnwindSafe(|| {
        let mut work = start(entry, &debt.caller, kind, route, &body)?;
        (&mut work).now_or_never().map_or(Ok(Err(work)), |outcome| outcome.map(Ok))
    }));
    let call = Running { kind, route, at, len: data.len(), debt };
    match started.unwrap_or_else(|panic| Err(panicked(panic))) {
        Ok(Ok(reply)) => call.finish(Ok(reply)),
        Ok(Err(work)) => call.go_on(entry, work),
        Err(failure) => call.finish(Err(failure)),
    }
}

/// Answers a message that has reached no handler.
pub(crate) fn refuse(player: &Player, kind: Kind, route: Route, failure: &Failure) {
    player.0.meters.count("failures", failure.code.name(), 1);
    _ = player.send(player.0.dialect.refusal(kind, route, failure));
}

fn start(
    entry: &Entry,
    caller: &Caller,
    kind: Kind,
    route: Route,
    body: &[u8],
) -> Result<BoxFuture<'static, Outcome>, Failure> {
    match (kind, entry.is_request) {
        (Kind::Request(_), true) | (Kind::Notification, false) => {}
        (_, true) => return Err(malformed(format_args!("{} is a request", entry.name))),
        (_, false) => return Err(malformed(format_args!("{} is a notification", entry.name))),
    }
    entry.guards.iter().try_for_each(|guard| guard(caller, route))?;
    match entry.is_critical {
        true => critical::start(caller, route, body, &entry.handler),
        false => (entry.handler)(caller.clone(), body),
    }
}

struct Running {
    kind: Kind,
    route: Route,
    at: Time,
    len: usize,
    debt: Debt,
}

impl Running {
    fn go_on(self, entry: &Entry, work: BoxFuture<'static, Outcome>) {
        let (Caller { player, hub, .. }, kind) = (self.debt.caller.clone(), self.kind);
        let deadline = entry.deadline.unwrap_or(hub.settings().deadline());
        // Held until the handle is in, so that the task cannot look for it sooner.
        let mut calls = player.0.calls.lock();
        let task = tokio::spawn(async move {
            let outcome = match timeout(deadline, AssertUnwindSafe(work).catch_unwind()).await {
                Ok(done) => done.unwrap_or_else(|panic| Err(panicked(panic))),
                Err(_) => Err(Failure::new(Code::DEADLINE, format!("the handler took over {deadline:?}"))),
            };
            if let Kind::Request(call) = kind {
                self.debt.caller.player.0.calls.lock().remove(&call);
            }
            self.finish(outcome);
        });
        if let Kind::Request(call) = kind {
            calls.insert(call, task.abort_handle());
        }
    }

    fn finish(self, outcome: Outcome) {
        let (Caller { player, hub, .. }, route) = (&self.debt.caller, self.route);
        let (entry, dialect, took) = (&hub.0.app.routes[&route], &player.0.dialect, hub.now() - self.at);
        let envelope = match (&outcome, self.kind) {
            (Ok(Reply { is_error: false, body }), Kind::Request(call)) => {
                Some(dialect.pack(Kind::Response(call), route, body))
            }
            (Ok(Reply { body, .. }), Kind::Request(call)) => {
                Some(dialect.pack(Kind::Error(call), route, body))
            }
            (Ok(_), _) => None,
            (Err(failure), kind) => Some(dialect.refusal(kind, route, failure)),
        };
        let failure = outcome.err().map(|failure| failure.code.name());
        entry.timing.record(self.at, took);
        hub.0.meters.count_bytes(route, entry.name, [self.len, envelope.as_ref().map_or(0, Bytes::len)]);
        failure.inspect(|code| hub.count("failures", code, 1));
        if entry.is_logged {
            tracing::info!(
                route = entry.name,
                player = player.id(),
                micros = took.as_micros() as u64,
                failure,
                "call"
            );
        }
        envelope.map(|envelope| player.send(envelope));
    }
}

pub(crate) type Hook = Arc<dyn Fn(Caller) -> BoxFuture<'static, ()> + Send + Sync>;

fn unhandled(route: Route) -> Failure {
    let lack = match route.0 >> 16 {
        0x80 => "; the server has no Payments",
        0x81 | 0x82 => "; the server has no Matchmaking",
        0x83 => "; the server has no Chat",
        _ => "",
    };
    Failure::new(Code::UNKNOWN_ROUTE, format!("there is no handler for {route}{lack}"))
}
