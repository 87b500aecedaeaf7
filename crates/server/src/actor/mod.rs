//! State with one owner, such as a guild or a world boss.

mod address;

use std::any::{Any, TypeId, type_name};
use std::collections::BTreeMap;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tickwire_client::{Answer, Code, Failure, Request};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout_at};

pub use self::address::Address;
use crate::Hub;
use crate::cluster::Tenure;

const MAX_TIMERS: usize = 1024;

/// It owns its state, and [handles](Handles) one request at a time, which may wait. There is at most one of each type and name, in a whole cluster.
///
/// It starts at its first request. One that panics is dropped without a [`stop`](Self::stop), and the next request starts a new one.
pub trait Actor: Send + Sized + 'static {
    /// With no request and no timer for this long, it stops.
    const IDLE: Duration = Duration::from_secs(60);

    /// Makes its state, or loads it. A failure answers the request that it was started for.
    fn start(context: &mut ActorContext<Self>) -> impl Future<Output = Result<Self, Failure>> + Send;

    /// Saves what should last. Requests that come meanwhile wait, and go to a new one.
    fn stop(self, context: &mut ActorContext<Self>) -> impl Future<Output = ()> + Send {
        _ = context;
        async {}
    }
}

/// A request that an actor takes, once that is [declared](crate::App::actor).
pub trait Handles<R: Request>: Actor {
    /// Answers it. No other request or timer of this actor runs until then.
    fn handle(
        &mut self,
        context: &mut ActorContext<Self>,
        request: R,
    ) -> impl Future<Output = Answer<R>> + Send;
}

/// It is given the actor, or why there is none.
type Letter<A> =
    Box<dyn for<'a> FnOnce(Result<&'a mut A, Failure>, &'a mut ActorContext<A>) -> BoxFuture<'a, ()> + Send>;

fn letter<A: Handles<R>, R: Request>(request: R, reply: Option<oneshot::Sender<Answer<R>>>) -> Letter<A> {
    Box::new(move |actor, context| {
        Box::pin(async move {
            let answer = match actor {
                // Its caller has given up.
                _ if reply.as_ref().is_some_and(oneshot::Sender::is_closed) => return,
                Ok(actor) => actor.handle(context, request).await,
                Err(failure) => Err(failure.into()),
            };
            reply.map(|reply| reply.send(answer));
        })
    })
}

/// What an actor has beside its state.
pub struct ActorContext<A> {
    hub: Hub,
    name: Arc<str>,
    timers: BTreeMap<(Instant, u64), Letter<A>>,
    timer_was_last: bool,
    is_stopping: bool,
}

impl<A: Actor> ActorContext<A> {
    /// The server.
    pub const fn hub(&self) -> &Hub {
        &self.hub
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Has it handle a request later, unless it has stopped by then. Up to 1,024 may wait.
    pub fn after<R: Request>(&mut self, delay: Duration, request: R) -> Result<(), Failure>
    where
        A: Handles<R>,
    {
        let due = Instant::now().checked_add(delay).filter(|_| self.timers.len() < MAX_TIMERS);
        let due = due
            .ok_or_else(|| Failure::new(Code::BUSY, "the actor has 1,024 timers, or the delay has no end"))?;
        self.timers.insert((due, self.hub.serial()), letter(request, None));
        Ok(())
    }

    /// Has it stop after this request.
    pub const fn stop(&mut self) {
        self.is_stopping = true;
    }

    /// The next thing to do, or `None` when it is time to stop.
    async fn next(&mut self, mail: &mut Mail<A>) -> Option<Letter<A>> {
        let (now, due) = (Instant::now(), self.timers.first_key_value().map(|((due, _), _)| *due));
        if self.is_stopping {
            return None;
        }
        // Mail and timers take turns, so that neither starves the other.
        let letter = match (due, std::mem::take(&mut self.timer_was_last)) {
            (Some(due), true) if due <= now => mail.try_recv().ok(),
            (Some(due), false) if due <= now => None,
            _ => {
                let until = due.unwrap_or_else(|| now + A::IDLE.min(Duration::from_secs(1 << 32)));
                timeout_at(until, mail.recv()).await.ok().flatten()
            }
        };
        if let Some(letter) = letter {
            return letter;
        }
        self.timer_was_last = true;
        tokio::task::yield_now().await;
        self.timers.pop_first().map(|(_, letter)| letter)
    }
}

impl<A> fmt::Debug for ActorContext<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ActorContext").field("name", &self.name).finish_non_exhaustive()
    }
}

type Key = (TypeId, Arc<str>);

/// `None` tells the actor to stop.
type Mail<A> = mpsc::Receiver<Option<Letter<A>>>;

trait Inbox: Any + Send {
    fn waiting(&self) -> usize;

    fn dismiss(&self);
}

impl<T: Send + 'static> Inbox for mpsc::Sender<Option<T>> {
    fn waiting(&self) -> usize {
        self.max_capacity() - self.capacity()
    }

    fn dismiss(&self) {
        (self.waiting() == 0).then(|| self.try_send(None));
    }
}

/// Mail is sent, and an actor is struck off, only under this one's lock. So none is lost between an actor and its successor.
#[derive(Default)]
pub(crate) struct Registry {
    inboxes: BTreeMap<Key, Box<dyn Inbox>>,
}

impl Registry {
    /// Returns how many have yet to stop. One that another calls as it stops is started again, so this must be repeated.
    pub(crate) fn stop_all(&self) -> usize {
        self.inboxes.values().for_each(|inbox| inbox.dismiss());
        self.inboxes.len()
    }

    /// How many actors there are, and how many requests wait for them.
    pub(crate) fn census(&self) -> [usize; 2] {
        [self.inboxes.len(), self.inboxes.values().map(|inbox| inbox.waiting()).sum()]
    }
}

async fn live<A: Actor>(hub: Hub, name: Arc<str>, mut mail: Mail<A>, _tenure: Option<Arc<Tenure>>) {
    loop {
        // Taken first, so that a start which always panics uses its requests up.
        let first = {
            let mut registry = hub.0.actors.lock();
            let Some(first) = std::iter::from_fn(|| mail.try_recv().ok()).flatten().next() else {
                registry.inboxes.remove(&(TypeId::of::<A>(), name));
                return;
            };
            first
        };
        let (hub, timers) = (hub.clone(), BTreeMap::new());
        let mut context =
            ActorContext { hub, name: name.clone(), timers, timer_was_last: false, is_stopping: false };
        let life = async {
            let mut actor = match A::start(&mut context).await {
                Ok(actor) => actor,
                Err(failure) => return first(Err(failure), &mut context).await,
            };
            first(Ok(&mut actor), &mut context).await;
            while let Some(letter) = context.next(&mut mail).await {
                letter(Ok(&mut actor), &mut context).await;
            }
            actor.stop(&mut context).await;
        };
        if AssertUnwindSafe(life).catch_unwind().await.is_err() {
            tracing::error!(actor = type_name::<A>(), name = &*name, "an actor has panicked");
        }
    }
}
