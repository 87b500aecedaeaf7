//! What a server does, said before it starts.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tickwire_client::{Answer, Code, Failure, Request};
use tickwire_wire::{Compression, Message, Packing, Protocol, ProtocolError, Route};

use crate::metrics::Timing;
use crate::module::Hooks;
use crate::room::Kind;
use crate::router::{Entry, Guard, Hook, limit};
use crate::{Caller, Context, MemberId, Per, Plan, Rate, Room, Scope, Settings, Setup, StartError};

/// The longest message from a client, once it is expanded.
pub(crate) const MAX_MESSAGE_LEN: usize = 64 << 10;

enum Middleware {
    Guard(Guard),
    Deadline(Duration),
    Log,
}

/// A server's handlers, rooms and middleware. A mistake, such as two handlers for one id, is reported when it starts.
#[must_use]
pub struct App {
    pub(crate) protocol: Protocol,
    pub(crate) routes: BTreeMap<Route, Entry>,
    pub(crate) kinds: BTreeMap<String, Arc<Kind>>,
    pub(crate) errands: BTreeMap<String, crate::cluster::Handler>,
    /// The first has no compression.
    pub(crate) packings: Vec<Arc<Packing>>,
    pub(crate) on_login: Vec<Hook>,
    pub(crate) on_logout: Vec<Hook>,
    pub(crate) on_move: Vec<crate::cluster::PackUp>,
    pub(crate) hooks: Hooks,
    middleware: Vec<(Scope, Middleware)>,
    messages: Vec<fn(Protocol) -> Result<Protocol, ProtocolError>>,
    mistake: Option<String>,
}

impl Default for App {
    fn default() -> Self {
        Self::new()
    }
}

impl App {
    /// One that speaks version 1, lets players make and join rooms, and has no kind of room yet.
    pub fn new() -> Self {
        let app = Self {
            protocol: Protocol::new(1..=1).expect("that is one version"),
            routes: BTreeMap::new(),
            kinds: BTreeMap::new(),
            errands: BTreeMap::new(),
            packings: Vec::new(),
            on_login: Vec::new(),
            on_logout: Vec::new(),
            on_move: Vec::new(),
            hooks: Hooks::default(),
            middleware: Vec::new(),
            messages: Vec::new(),
            mistake: None,
        };
        let compressions =
            [Compression::None, Compression::Deflate(1), Compression::Gzip(1), Compression::Snappy];
        let mut app = crate::cluster::add_to(crate::room::add_calls(
            compressions.into_iter().fold(app, Self::compression),
        ));
        // From here on, module 0 is taken.
        (app.messages, app.mistake) = (Vec::new(), None);
        app
    }

    /// Sets the versions of the game's messages that it speaks, and the advice for a client that has none of them.
    pub fn protocol(self, protocol: Protocol) -> Self {
        Self { protocol, ..self }
    }

    /// Offers clients one more compression, or another level of one. It has deflate, gzip and Snappy already.
    pub fn compression(mut self, compression: Compression) -> Self {
        let mut packing = Packing::default();
        packing.threshold =
            if matches!(compression, Compression::Huffman(_)) { 0 } else { packing.threshold };
        (packing.compression, packing.max_len) = (compression, MAX_MESSAGE_LEN);
        self.packings.push(packing.into());
        self
    }

    /// Answers a request. A handler must not block: for that it has [`Hub::work`](crate::Hub::work). It is dropped where it waits
    /// if its deadline passes or its caller cancels or goes, unless the request is [critical](Request::IS_CRITICAL).
    pub fn call<R: Request, F>(self, handler: impl Fn(Caller, R) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Answer<R>> + Send + 'static,
    {
        self.route::<R>(Entry::request(handler))
    }

    /// Takes a notification. A failure is pushed to its sender, as [`Refused`](tickwire_client::protocol::Refused).
    pub fn on<M: Message, F>(self, handler: impl Fn(Caller, M) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        self.route::<M>(Entry::notification(handler))
    }

    /// Has the caller's room answer a request, between two ticks. It fails if they are not in a room of that type.
    pub fn call_in_room<T: Room, R: Request>(
        self,
        handler: fn(&mut T, &mut Context, MemberId, R) -> Answer<R>,
    ) -> Self {
        self.call(move |Caller { player, hub, .. }, request: R| async move {
            let (room, member) = hub.0.directory.lock().place_of(&player)?;
            let handle = move |room: &mut T, context: &mut Context| match context.member(member) {
                Some(_) => handler(room, context, member, request),
                None => Err(Failure::new(Code::NOT_FOUND, "the player has left the room").into()),
            };
            hub.ask(room, handle).await?
        })
    }

    fn route<M: Message>(mut self, entry: Entry) -> Self {
        self.messages.push(|protocol| match protocol.name_of(M::ROUTE, *protocol.versions().end()) {
            Some(name) if name == M::NAME => Ok(protocol),
            _ => protocol.with::<M>(),
        });
        match self.routes.insert(M::ROUTE, entry) {
            // The rest of it is the services'.
            _ if matches!(M::ROUTE.parts(), (0, ..0x80, _)) => {
                self.note(format!("{} is in module 0, which is the server's own", M::NAME))
            }
            Some(first) => {
                self.note(format!("{} and {} both have a handler at {}", first.name, M::NAME, M::ROUTE))
            }
            None => self,
        }
    }

    pub(crate) fn note(mut self, mistake: String) -> Self {
        self.mistake.get_or_insert(mistake);
        self
    }

    /// Adds a kind of room, with a name of 1 to 64 bytes. `plan` makes each one from a client's set-up, or refuses it.
    pub fn room(
        self,
        kind: &str,
        plan: impl Fn(&Setup<'_>) -> Result<Plan, Failure> + Send + Sync + 'static,
    ) -> Self {
        self.kind(kind, |_| None, plan)
    }

    pub(crate) fn kind(
        mut self,
        kind: &str,
        essence: fn(&[u8]) -> Option<Vec<u8>>,
        plan: impl Fn(&Setup<'_>) -> Result<Plan, Failure> + Send + Sync + 'static,
    ) -> Self {
        let new = Kind { name: kind.into(), plan: Box::new(plan), essence, ticks: Timing::default() };
        match self.kinds.insert(kind.into(), new.into()).is_none() && (1..=64).contains(&kind.len()) {
            true => self,
            false => self
                .note(format!("the kind of room {kind:?} is there twice, or its name is not 1 to 64 bytes")),
        }
    }

    /// Runs when a player has logged in. It starts before their first call does.
    pub fn on_login<F: Future<Output = ()> + Send + 'static>(
        mut self,
        hook: impl Fn(Caller) -> F + Send + Sync + 'static,
    ) -> Self {
        self.on_login.push(Arc::new(move |caller| hook(caller).boxed()));
        self
    }

    /// Runs when a session has ended. That may be after the same player's next login.
    pub fn on_logout<F: Future<Output = ()> + Send + 'static>(
        mut self,
        hook: impl Fn(Caller) -> F + Send + Sync + 'static,
    ) -> Self {
        self.on_logout.push(Arc::new(move |caller| hook(caller).boxed()));
        self
    }

    /// Stores what only this node of a cluster knows of a player, within a second. It runs before their session moves, which is no logout here and
    /// no login there; again once it has left; and after their logout. While it fails they cannot move, or log in at another node.
    pub fn on_move<F: Future<Output = Result<(), Failure>> + Send + 'static>(
        mut self,
        hook: impl Fn(Caller) -> F + Send + Sync + 'static,
    ) -> Self {
        self.on_move.push(Box::new(move |caller| hook(caller).boxed()));
        self
    }

    pub(crate) fn packing(&self, compression: Option<&str>) -> Option<Arc<Packing>> {
        self.packings[1..].iter().rfind(|packing| Some(&*packing.compression.name()) == compression).cloned()
    }

    fn wrap(mut self, scope: impl Into<Scope>, middleware: Middleware) -> Self {
        self.middleware.push((scope.into(), middleware));
        self
    }

    /// Checks each message of a scope before it is read, and may refuse it. Checks run in the order of their adding.
    pub fn guard(
        self,
        scope: impl Into<Scope>,
        check: impl Fn(&Caller, Route) -> Result<(), Failure> + Send + Sync + 'static,
    ) -> Self {
        self.wrap(scope, Middleware::Guard(Arc::new(check)))
    }

    /// Keeps a scope to some players.
    pub fn permit(
        self,
        scope: impl Into<Scope>,
        may: impl Fn(&Caller) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.guard(scope, move |caller, route| {
            may(caller)
                .then_some(())
                .ok_or_else(|| Failure::new(Code::FORBIDDEN, format!("this player may not send {route}")))
        })
    }

    /// Refuses what comes faster than a rate.
    pub fn limit(self, scope: impl Into<Scope>, per: Per, rate: Rate) -> Self {
        self.wrap(scope, Middleware::Guard(limit(per, rate)))
    }

    /// Gives a scope's handlers another deadline than the [settings'](crate::Settings::deadline_seconds).
    pub fn deadline(self, scope: impl Into<Scope>, deadline: Duration) -> Self {
        self.wrap(scope, Middleware::Deadline(deadline))
    }

    /// Logs each call of a scope: its route, its player, its time and its failure.
    pub fn log(self, scope: impl Into<Scope>) -> Self {
        self.wrap(scope, Middleware::Log)
    }

    /// Gives each route its middleware, so that a message costs no search for it.
    pub(crate) fn finish(mut self, settings: &Settings) -> Result<Self, StartError> {
        self.hooks.check(settings)?;
        self.mistake.take().map_or(Ok(()), |mistake| Err(StartError::App(mistake)))?;
        let checked = self.messages.iter().try_fold(self.protocol.clone(), |protocol, add| add(protocol));
        checked.map_err(|error| StartError::App(error.to_string()))?;
        for (scope, middleware) in &self.middleware {
            if !self.routes.keys().any(|route| scope.covers(*route)) {
                return Err(StartError::App(format!(
                    "there is middleware for {scope:x?}, which has no handler"
                )));
            }
            for (_, entry) in self.routes.iter_mut().filter(|(route, _)| scope.covers(**route)) {
                match middleware {
                    Middleware::Guard(guard) => entry.guards.push(guard.clone()),
                    Middleware::Deadline(deadline) => entry.deadline = Some(*deadline),
                    Middleware::Log => entry.is_logged = true,
                }
            }
        }
        Ok(self)
    }
}

impl fmt::Debug for App {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("App")
            .field("routes", &self.routes.keys())
            .field("kinds", &self.kinds.keys())
            .finish_non_exhaustive()
    }
}
