//! What a service needs to be part of a server: settings, a start and a stop, state, and a say in who comes in.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::error::Error;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tickwire_client::Failure;
use tickwire_client::protocol::Verdict;
use tickwire_transport::Claims;
use tickwire_wire::{Route, Version};

use crate::{App, Hub, Notes, Settings, StartError};

/// A part of a server that is added as a whole, such as accounts.
pub trait Module {
    /// Adds its handlers and hooks.
    fn add_to(self, app: App) -> App;
}

/// A client whose turn it is to log in.
#[derive(Debug)]
#[non_exhaustive]
pub struct Applicant<'a> {
    /// What its token says, unless it is anonymous.
    pub claims: Option<&'a Claims>,
    /// The version of the game's protocol that has been agreed.
    pub version: Version,
    /// Whether its player has a seat in a room, or has one held. In a cluster a check is run without that first, and again if it refuses.
    pub has_seat: bool,
}

type Cause = Box<dyn Error + Send + Sync>;
type Start = Box<dyn Fn(&Hub) -> Result<(), Cause> + Send + Sync>;
type Stop = Box<dyn Fn(Hub) -> BoxFuture<'static, ()> + Send + Sync>;
type Admit = Box<dyn Fn(&Hub, &Applicant<'_>) -> Result<(), Failure> + Send + Sync>;
type OnVerdict = Box<dyn Fn(Hub, Verdict, Notes) -> BoxFuture<'static, ()> + Send + Sync>;
type Expel = Box<dyn Fn(Hub, String) -> BoxFuture<'static, Result<(), Failure>> + Send + Sync>;
pub(crate) type Commit = Box<dyn FnOnce() + Send>;
type Prepare = Box<dyn Fn(&Hub, &Settings) -> Result<Commit, Cause> + Send + Sync>;
type Check = Box<dyn Fn(&Settings) -> Result<(), StartError> + Send + Sync>;
type Gauges = Box<dyn Fn(&Hub) -> Vec<(&'static str, f64)> + Send + Sync>;
pub(crate) type Routes = Box<dyn Fn(&Hub) -> axum::Router + Send + Sync>;
pub(crate) type Kept = HashMap<TypeId, Arc<dyn Any + Send + Sync>>;

#[derive(Default)]
pub(crate) struct Hooks {
    sections: Vec<(&'static str, Check)>,
    start: Vec<Start>,
    stop: Vec<Stop>,
    admit: Vec<Admit>,
    pub(crate) verdict: Vec<OnVerdict>,
    pub(crate) expel: Vec<Expel>,
    pub(crate) settings: Vec<(&'static str, Prepare)>,
    pub(crate) metrics: Vec<Gauges>,
    pub(crate) routes: Vec<Routes>,
    pub(crate) admin_routes: Vec<Routes>,
}

impl Hooks {
    pub(crate) fn check(&self, settings: &Settings) -> Result<(), StartError> {
        settings.sections.check_names(&Vec::from_iter(self.sections.iter().map(|(name, _)| *name)))?;
        self.sections.iter().try_for_each(|(_, check)| check(settings))
    }
}

impl App {
    /// Adds a module. They start in the order of their adding, and stop in the other.
    pub fn with(self, module: impl Module) -> Self {
        module.add_to(self)
    }

    /// Lets the settings have a [table](Settings::section) of this name and form. A mistake in it, or an error of `check`, stops the start,
    /// fails the [doctor](Self::doctor), and refuses a new version of a cluster's settings.
    pub fn section<T: Default + Serialize + DeserializeOwned + 'static>(
        mut self,
        name: &'static str,
        check: impl Fn(T) -> Result<(), Cause> + Send + Sync + 'static,
    ) -> Self {
        let check = move |settings: &Settings| check(settings.section(name)?).map_err(StartError::Module);
        self.hooks.sections.push((name, Box::new(check)));
        self
    }

    /// Lets a section change while a cluster's node runs; any other waits for its next start. `prepare` is given the new settings, may block,
    /// and may refuse them. What it returns is run if they are taken.
    pub fn on_settings<F: FnOnce() + Send + 'static>(
        mut self,
        section: &'static str,
        prepare: impl Fn(&Hub, &Settings) -> Result<F, Cause> + Send + Sync + 'static,
    ) -> Self {
        self.hooks
            .settings
            .push((section, Box::new(move |hub, settings| Ok(Box::new(prepare(hub, settings)?)))));
        self
    }

    /// Runs at one node, with the id of another whose lease has run out, to see to it that that one can write nothing more. Nothing of that
    /// node's is given away until this has succeeded, and it may be repeated.
    pub fn on_expel<F: Future<Output = Result<(), Failure>> + Send + 'static>(
        mut self,
        hook: impl Fn(Hub, String) -> F + Send + Sync + 'static,
    ) -> Self {
        self.hooks.expel.push(Box::new(move |hub, node| hook(hub, node).boxed()));
        self
    }

    /// Runs before any player is served, and may block. An error stops the start.
    pub fn on_start(mut self, hook: impl Fn(&Hub) -> Result<(), Cause> + Send + Sync + 'static) -> Self {
        self.hooks.start.push(Box::new(hook));
        self
    }

    /// Runs last of all, after rooms, sessions and actors have ended. Each has 10 s.
    pub fn on_stop<F: Future<Output = ()> + Send + 'static>(
        mut self,
        hook: impl Fn(Hub) -> F + Send + Sync + 'static,
    ) -> Self {
        self.hooks.stop.push(Box::new(move |hub| hook(hub).boxed()));
        self
    }

    /// Runs once for each match that has a result, or has been relayed, before its players are told, with its room's notes. A stop waits for it.
    pub fn on_verdict<F: Future<Output = ()> + Send + 'static>(
        mut self,
        hook: impl Fn(Hub, Verdict, Notes) -> F + Send + Sync + 'static,
    ) -> Self {
        self.hooks.verdict.push(Box::new(move |hub, verdict, notes| hook(hub, verdict, notes).boxed()));
        self
    }

    /// Adds metrics that are read when they are asked for, each as `tickwire_NAME`.
    pub fn gauges(mut self, read: impl Fn(&Hub) -> Vec<(&'static str, f64)> + Send + Sync + 'static) -> Self {
        self.hooks.metrics.push(Box::new(read));
        self
    }

    /// May refuse a player who could come in, at the moment of their login. It runs on a shard, so it must be quick.
    pub fn admit(
        mut self,
        check: impl Fn(&Hub, &Applicant<'_>) -> Result<(), Failure> + Send + Sync + 'static,
    ) -> Self {
        self.hooks.admit.push(Box::new(check));
        self
    }
}

impl Hub {
    /// Keeps a value until the server has stopped, in the place of any other of its type.
    pub fn keep<T: Send + Sync + 'static>(&self, value: T) -> Arc<T> {
        let value = Arc::new(value);
        self.0.kept.write().insert(TypeId::of::<T>(), value.clone());
        value
    }

    /// The value of this type that it [keeps](Self::keep).
    pub fn kept<T: Send + Sync + 'static>(&self) -> Option<Arc<T>> {
        self.0.kept.read().get(&TypeId::of::<T>())?.clone().downcast().ok()
    }

    /// The id and the name of each message that has a handler.
    pub fn handlers(&self) -> Vec<(Route, &'static str)> {
        self.0.app.routes.iter().map(|(route, entry)| (*route, entry.name)).collect()
    }

    /// The kinds of room that it has.
    pub fn kinds(&self) -> impl Iterator<Item = &str> {
        self.0.app.kinds.keys().map(String::as_str)
    }

    pub(crate) fn start_modules(&self) -> Result<(), StartError> {
        let _entered = self.0.ground.runtime.enter();
        let started = self.0.app.hooks.start.iter().try_for_each(|hook| hook(self));
        started.inspect_err(|_| self.drop_kept()).map_err(StartError::Module)
    }

    pub(crate) async fn stop_modules(&self) {
        for hook in self.0.app.hooks.stop.iter().rev() {
            if tokio::time::timeout(crate::drain::LAST_WORDS, hook(self.clone())).await.is_err() {
                tracing::warn!("stopping with a module's last work unfinished");
            }
        }
    }

    /// They may hold the hub, which would keep both alive.
    pub(crate) fn drop_kept(&self) {
        let kept = std::mem::take(&mut *self.0.kept.write());
        drop(kept);
    }

    pub(crate) fn admits(&self, applicant: &Applicant<'_>) -> Result<(), Failure> {
        self.0.app.hooks.admit.iter().try_for_each(|check| check(self, applicant))
    }
}
