//! Work away from a caller: what blocks, and what comes round again.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::OptionFuture;
use tickwire_client::{Code, Failure};
use tickwire_server::{Hub, Role};
use tokio::sync::Semaphore;

/// Blocking jobs of one kind, of which so many run and so many more wait. So one slow service cannot take all the workers.
pub(crate) struct Turns {
    what: &'static str,
    running: Arc<Semaphore>,
    places: Semaphore,
}

impl Turns {
    pub(crate) fn new(what: &'static str, running: usize, waiting: usize) -> Self {
        Self { what, running: Semaphore::new(running).into(), places: Semaphore::new(running + waiting) }
    }

    pub(crate) async fn take<T: Send + 'static>(
        &self,
        hub: &Hub,
        job: impl FnOnce() -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let busy = |_| Failure::new(Code::BUSY, format!("too many calls are waiting for {}", self.what));
        let _place = self.places.try_acquire().map_err(busy)?;
        // The job has its turn to its end, even if its caller goes.
        let turn = self.running.clone().acquire_owned().await;
        hub.work(move || (job(), drop(turn)).0).await?
    }
}

/// Does a chore until the server stops, with this pause before each round. It logs a failure once, and not at each round.
pub(crate) fn every<F: Future<Output = Result<(), Failure>> + Send>(
    hub: &Hub,
    pause: Duration,
    chore: &'static str,
    round: impl Fn() -> F + Send + 'static,
) {
    hub.spawn(async move {
        let mut last = None;
        loop {
            tokio::time::sleep(pause).await;
            let failure = round().await.err();
            if let Some(failure) = failure.as_ref().filter(|_| failure != last) {
                tracing::warn!(chore, cause = failure.text, "a chore has failed, and will be tried again");
            }
            last = failure;
        }
    });
}

/// Whether this is the node for a chore that one is enough for. While nodes come and go, two may think so.
pub(crate) fn is_first(hub: &Hub, can: impl Fn(&Role) -> bool) -> bool {
    let nodes = hub.nodes();
    let first = nodes.iter().find(|node| !node.is_expelled && node.roles.iter().any(&can));
    first.is_some_and(|node| node.id == hub.node_id())
}

/// As [`every`], at one node of a cluster.
pub(crate) fn every_at_one<F: Future<Output = Result<(), Failure>> + Send>(
    hub: &Hub,
    pause: Duration,
    chore: &'static str,
    round: impl Fn() -> F + Send + 'static,
) {
    let own = hub.clone();
    every(hub, pause, chore, move || {
        let round = is_first(&own, |role| *role != Role::Gateway).then(&round);
        async { OptionFuture::from(round).await.unwrap_or(Ok(())) }
    });
}

/// The state of a module that must have been added.
pub(crate) fn kept<T: Send + Sync + 'static>(hub: &Hub, module: &str) -> Result<Arc<T>, Failure> {
    let missing =
        || Failure::new(Code::INTERNAL, format!("the server has no {module}; add it first, with App::with"));
    hub.kept().ok_or_else(missing)
}

/// Runs a long job on a thread of its own, which on Linux has only the time that the others leave. Elsewhere a priority is the whole process's.
pub(crate) fn gently<T: Send>(job: impl FnOnce() -> T + Send) -> T {
    let yielding = || {
        #[cfg(target_os = "linux")]
        rustix::process::setpriority_process(Some(rustix::thread::gettid()), 19).ok();
        job()
    };
    std::thread::scope(|scope| scope.spawn(yielding).join())
        .unwrap_or_else(|it| std::panic::resume_unwind(it))
}
