//! A connection with its queue. All that waits is committed at once, so that many writes share one wait for the disk.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};
use std::time::Duration;

use parking_lot::Mutex;
use tickwire_client::{Code, Failure};
use tickwire_server::Hub;
use tokio::sync::oneshot;

use super::behind::Due;
use super::driver::{Database, Driver, Role, Trouble};
use super::epoch;
use super::tx::{Deed, Tx, internal};

const MAX_QUEUE: usize = 8192;
const MAX_BATCH: usize = 256;
const MAX_TRIES: u32 = 30;
/// After a failure to connect, calls fail at once for so long.
const REST: Duration = Duration::from_millis(500);

pub(super) trait Job: Send {
    fn run(&mut self, hub: &Hub, tx: &mut Tx<'_>, is_alone: bool);
    fn settle(self: Box<Self>, hub: &Hub, committed: Result<(), Failure>);
}

struct Work<T, F> {
    due: Option<Due>,
    work: F,
    result: Option<Result<T, Failure>>,
    deeds: Vec<Deed>,
    reply: oneshot::Sender<Result<T, Failure>>,
}

impl<T: Send, F: FnMut(&mut Tx<'_>) -> Result<T, Failure> + Send> Job for Work<T, F> {
    fn run(&mut self, hub: &Hub, tx: &mut Tx<'_>, is_alone: bool) {
        if let Some(Err(failure)) = self.due.as_mut().map(|due| due.write(tx)) {
            tx.abandon(&failure);
        }
        // MySQL may store a commit and fail to say so. Those rows would then be written again, over what the work has made of them.
        if let Some(due) = self.due.take_if(|_| is_alone && tx.command("COMMIT").is_ok()) {
            due.settle(true);
            _ = tx.command("BEGIN");
            tx.check_epoch(hub);
        }
        let done = tx.command("SAVEPOINT job").and_then(|()| {
            catch_unwind(AssertUnwindSafe(|| (self.work)(tx)))
                .unwrap_or_else(|_| Err(internal("a transaction has panicked")))
        });
        self.deeds = std::mem::take(&mut tx.deeds);
        if done.is_err() {
            self.deeds.clear();
            _ = tx.command("ROLLBACK TO SAVEPOINT job");
        }
        // If either has failed, so will the commit.
        _ = tx.command("RELEASE SAVEPOINT job");
        self.result = Some(done);
    }

    fn settle(self: Box<Self>, hub: &Hub, committed: Result<(), Failure>) {
        let Self { due, deeds, result, reply, .. } = *self;
        due.into_iter().for_each(|due| due.settle(committed.is_ok()));
        for deed in deeds.into_iter().filter(|_| committed.is_ok()) {
            _ = catch_unwind(AssertUnwindSafe(|| deed(hub)));
        }
        _ = reply.send(committed.and_then(|()| result.expect("it ran before the commit")));
    }
}

struct Worker {
    hub: Hub,
    database: Database,
    role: Role,
    driver: Option<Box<dyn Driver>>,
    /// Why it has no connection, and the date of its last try.
    outage: Option<(Failure, Duration)>,
    last_number: u64,
}

impl Worker {
    fn serve(&mut self, mut jobs: Vec<Box<dyn Job>>) {
        let mut committed = self.commit(&mut jobs);
        for tries in 1..MAX_TRIES {
            let Err(Trouble::Deadlock) = committed else { break };
            self.hub.count("storage_deadlocks", "", 1);
            std::thread::sleep(Duration::from_micros(fastrand::u64(..200 << tries.min(8))));
            committed = self.commit(&mut jobs);
        }
        match &committed {
            Ok(()) => self.hub.count("storage_commits", "", 1),
            Err(_) => self.hub.count("storage_failures", "", jobs.len() as u64),
        }
        self.hub.count("storage_transactions", "", jobs.len() as u64);
        jobs.into_iter().for_each(|job| job.settle(&self.hub, committed.clone().map_err(Into::into)));
    }

    fn commit(&mut self, jobs: &mut [Box<dyn Job>]) -> Result<(), Trouble> {
        let (date, last_number, is_alone) = (self.hub.date(), self.last_number, self.database.is_mysql());
        let (hub, writes) = (self.hub.clone(), self.role == Role::Writer);
        let mut tx = Tx::new(self.begin()?, date);
        tx.last_number = last_number;
        writes.then(|| tx.check_epoch(&hub));
        jobs.iter_mut().for_each(|job| job.run(&hub, &mut tx, is_alone));
        _ = tx.command("COMMIT");
        let Tx { end, last_number, .. } = tx;
        self.last_number = last_number;
        let Some(trouble) = end else { return Ok(()) };
        if let Trouble::Fatal(failure) = &trouble {
            tracing::error!(cause = failure.text, "a transaction is lost");
        }
        // A database in memory would go with its last connection.
        if self.database.is_mysql() && matches!(trouble, Trouble::Fatal(_)) {
            self.driver = None;
        }
        self.driver.iter_mut().for_each(|driver| _ = driver.command("ROLLBACK"));
        Err(trouble)
    }

    /// MySQL may have closed an idle connection, so that alone fails no call.
    fn begin(&mut self) -> Result<&mut dyn Driver, Trouble> {
        if let Some((why, _)) = self.outage.as_ref().filter(|(_, at)| self.hub.date().abs_diff(*at) < REST) {
            return Err(Trouble::Fatal(why.clone()));
        }
        let begun = match self.driver.as_mut().map(|driver| driver.begin()) {
            Some(begun) if begun.is_ok() || !self.database.is_mysql() => begun,
            _ => {
                self.driver = None;
                epoch::connect(&self.hub, &self.database, self.role)
                    .and_then(|driver| self.driver.insert(driver).begin())
            }
        };
        match (begun.map_err(Failure::from), self.outage.take()) {
            (Ok(()), last) => {
                last.inspect(|_| tracing::info!("the database is back"));
                Ok(&mut **self.driver.as_mut().expect("it has begun"))
            }
            (Err(why), last) => {
                last.is_none().then(|| tracing::error!(cause = why.text, "the database is away"));
                self.outage = Some((why.clone(), self.hub.date()));
                Err(Trouble::Fatal(why))
            }
        }
    }
}

enum Way {
    Thread(SyncSender<Box<dyn Job>>),
    /// In a test, a job runs on its caller's thread, and so in a fixed order.
    Inline(Box<Mutex<Worker>>),
}

pub(super) struct Lane(Way);

impl Lane {
    pub(super) fn open(hub: &Hub, database: &Database, role: Role) -> Result<Self, Failure> {
        let driver = Some(epoch::connect(hub, database, role)?);
        let mut worker = Worker {
            hub: hub.clone(),
            database: database.clone(),
            role,
            driver,
            outage: None,
            last_number: 0,
        };
        if hub.is_simulated() {
            return Ok(Self(Way::Inline(Box::new(worker.into()))));
        }
        // MySQL groups its connections' commits itself, and a larger transaction would hold more locks.
        let others = if database.is_mysql() || role == Role::Reader { 0 } else { MAX_BATCH - 1 };
        let (sender, queue) = sync_channel(MAX_QUEUE);
        let serve = move || {
            queue.iter().for_each(|job| {
                worker.serve([job].into_iter().chain(queue.try_iter().take(others)).collect())
            })
        };
        std::thread::Builder::new().name("storage".into()).spawn(serve).map_err(internal)?;
        Ok(Self(Way::Thread(sender)))
    }

    pub(super) fn submit<T: Send + 'static, F>(
        &self,
        due: Option<Due>,
        work: F,
    ) -> impl Future<Output = Result<T, Failure>> + use<T, F>
    where
        F: FnMut(&mut Tx<'_>) -> Result<T, Failure> + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        let job = Box::new(Work { due, work, result: None, deeds: Vec::new(), reply });
        let queued = match &self.0 {
            Way::Thread(sender) => sender.try_send(job).map_err(|error| match error {
                TrySendError::Full(_) => {
                    Failure::new(Code::BUSY, "too many calls are waiting for the database")
                }
                TrySendError::Disconnected(_) => internal("the database's thread has ended"),
            }),
            Way::Inline(worker) => {
                worker.try_lock().map(|mut worker| worker.serve(vec![job])).ok_or_else(|| {
                    internal("a transaction cannot start another; from after_commit, spawn a task that does")
                })
            }
        };
        async move {
            queued?;
            answer.await.map_err(|_| internal("the database's thread has ended"))?
        }
    }
}
