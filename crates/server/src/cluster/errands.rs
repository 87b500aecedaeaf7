//! Calls between nodes. On a server that is alone they are calls to itself, so code that uses them runs either way.

use std::collections::{HashMap, VecDeque};
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Either, join_all, select};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tickwire_client::protocol::RoomId;
use tickwire_client::{Code, Failure};
use tickwire_cluster::{Errand, Letter, Role, decode, encode};
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout};

use super::{Membership, Need, name_for};
use crate::router::panicked;
use crate::{App, Hub};

/// What a node answers when it does not have what an errand is for. It never leaves this module.
pub(crate) const ELSEWHERE: Code = Code(u16::MAX);
const RETRY_AFTER: [Duration; 2] = [Duration::from_millis(2), Duration::from_millis(100)];
const ROLL_CALL: Duration = Duration::from_secs(1);
const MAX_RUNNING: usize = 1 << 16;
const MAX_IN_LINE: usize = 4096;
const MAX_KNOWN_HOLDERS: usize = 1 << 16;

pub(crate) type Handler = Box<dyn Fn(Hub, Bytes) -> BoxFuture<'static, Result<Bytes, Failure>> + Send + Sync>;
pub(crate) type Lines = HashMap<String, VecDeque<BoxFuture<'static, ()>>>;

pub(crate) fn elsewhere() -> Failure {
    Failure::new(ELSEWHERE, "another node has that")
}

/// The node that an errand is for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Whom {
    /// The one with this id.
    Node(String),
    /// The one that has this player's session.
    Player(String),
    /// The one that has the room with this id.
    Room(u64),
    /// The one game node that keeps whatever has this name. If none does, one begins to, with a new [term](Hub::term_as_keeper).
    Keeper(String),
}

impl Whom {
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Node(id) => id.clone(),
            Self::Player(id) => name_for("player", id),
            Self::Room(id) => format!("room.{}", crate::room::code_of(RoomId(*id))),
            Self::Keeper(name) => name_for("keeper", name),
        }
    }

    fn missing(&self) -> Failure {
        match self {
            Self::Room(_) => crate::room::no_room(),
            Self::Player(_) => Failure::new(Code::NOT_FOUND, "that player is not online"),
            _ => Failure::new(Code::NOT_FOUND, "there is no such node"),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Order {
    #[serde(skip)]
    pub(crate) errand: String,
    pub(crate) whom: Option<Whom>,
    pub(crate) body: Bytes,
}

impl Order {
    pub(crate) fn new<Q: Serialize, A>(
        errand: &Errand<Q, A>,
        whom: Option<Whom>,
        question: &Q,
    ) -> Result<Self, Failure> {
        Ok(Self { errand: errand.name().into(), whom, body: encode(question)? })
    }
}

impl App {
    /// Does an errand that this or another node [asks for](Hub::errand).
    pub fn errand<Q: DeserializeOwned, A: Serialize, F>(
        self,
        errand: &Errand<Q, A>,
        handler: impl Fn(Hub, Q) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<A, Failure>> + Send + 'static,
    {
        let handler = move |hub, body: Bytes| {
            let work = decode(&body).map(|question| handler(hub, question));
            async move { encode(&work?.await?) }.boxed()
        };
        self.add_errand(errand.name().into(), Box::new(handler))
    }

    pub(crate) fn add_errand(mut self, name: String, handler: Handler) -> Self {
        match self.errands.insert(name.clone(), handler) {
            Some(_) => self.note(format!("the errand {name:?} has two handlers")),
            None => self,
        }
    }
}

impl Hub {
    /// Has a node do an errand, and waits up to half of a handler's [deadline](crate::Settings::deadline_seconds). It follows a player or a
    /// room that is moving, and is done at most once.
    pub async fn errand<Q: Serialize, A: DeserializeOwned>(
        &self,
        whom: Whom,
        errand: &Errand<Q, A>,
        question: &Q,
    ) -> Result<A, Failure> {
        decode(&self.deliver(Order::new(errand, Some(whom), question)?).await?)
    }

    /// The same after those for the same `whom` that this node has sent in this way, of which 4,096 may wait. It is done whether or not it is awaited.
    pub fn errand_in_line<Q: Serialize, A: DeserializeOwned>(
        &self,
        whom: Whom,
        errand: &Errand<Q, A>,
        question: &Q,
    ) -> impl Future<Output = Result<A, Failure>> + use<Q, A> {
        let (hub, line, (reply, answer)) = (self.clone(), whom.name(), oneshot::channel());
        let order = Order::new(errand, Some(whom), question);
        let queued = order.and_then(|order| {
            self.line_up(line, async move { _ = reply.send(hub.deliver(order).await) }.boxed())
        });
        async move {
            queued?;
            decode(&answer.await.map_err(panicked)??)
        }
    }

    /// Has each game node do an errand, and gives the ids and the answers of those that have answered within a second.
    pub async fn errand_everywhere<Q: Serialize, A: DeserializeOwned>(
        &self,
        errand: &Errand<Q, A>,
        question: &Q,
    ) -> Result<Vec<(String, A)>, Failure> {
        let (order, nodes) = (Order::new(errand, None, question)?, self.nodes());
        let ask = async |node: &tickwire_cluster::Node| {
            let answer = self.ask_node(&node.id, order.clone(), ROLL_CALL).await.ok()?;
            Some((node.id.clone(), decode(&answer).ok()?))
        };
        let answers = join_all(Vec::from_iter(
            nodes.iter().filter(|node| node.roles.contains(&Role::Game)).map(|node| ask(node)),
        ));
        Ok(answers.await.into_iter().flatten().collect())
    }

    /// While this node is a name's [keeper](Whom::Keeper), a number that no other time as its keeper has. State from another term is stale.
    pub fn term_as_keeper(&self, name: &str) -> Option<u64> {
        let Some(cluster) = self.membership() else { return Some(1) };
        cluster
            .keeperships
            .lock()
            .get(name)
            .filter(|_| cluster.lease.check().is_ok() && !self.gives_way())
            .map(|(term, _)| *term)
    }

    /// Runs a job after the others of its line. One that never waits is done when this returns.
    pub(crate) fn line_up(&self, line: String, job: BoxFuture<'static, ()>) -> Result<(), Failure> {
        let mut lines = self.0.lines.lock();
        match lines.get_mut(&line) {
            Some(jobs) if jobs.len() >= MAX_IN_LINE => {
                return Err(Failure::new(Code::BUSY, "4,096 errands are waiting for the same node"));
            }
            Some(jobs) => {
                jobs.push_back(job);
                return Ok(());
            }
            None => lines.insert(line.clone(), VecDeque::new()),
        };
        drop(lines);
        let (hub, mut next) = (self.clone(), Some(job));
        self.begin_chore(async move {
            while let Some(job) = next {
                job.await;
                let mut lines = hub.0.lines.lock();
                next = lines.get_mut(&line).and_then(VecDeque::pop_front);
                next.is_none().then(|| lines.remove(&line));
            }
        });
        Ok(())
    }

    pub(crate) fn patience(&self) -> Duration {
        self.settings().deadline() / 2
    }

    async fn deliver(&self, order: Order) -> Result<Bytes, Failure> {
        let whom = order.whom.clone().expect("it is for somebody");
        let answer = match (&whom, self.membership()) {
            (_, None) => self.do_errand(order).await,
            (Whom::Node(node), _) => self.ask_node(node, order, self.patience()).await,
            (Whom::Keeper(_), _) => {
                self.ask_holder(&whom.name(), order, self.patience(), || self.volunteer()).await
            }
            _ => self.ask_holder(&whom.name(), order, self.patience(), || Err(whom.missing())).await,
        };
        answer.map_err(|failure| if failure.code == ELSEWHERE { whom.missing() } else { failure })
    }

    /// The node that is to take what nobody has.
    pub(crate) fn volunteer(&self) -> Result<String, Failure> {
        match self.settings().roles.contains(&Role::Game) && !self.gives_way() {
            true => Ok(self.node_id().into()),
            false => self.place(&Need::default()).map(|node| node.id.clone()),
        }
    }

    pub(crate) async fn ask_holder(
        &self,
        name: &str,
        order: Order,
        patience: Duration,
        volunteer: impl Fn() -> Result<String, Failure>,
    ) -> Result<Bytes, Failure> {
        let (end, mut pause) = (Instant::now() + patience, RETRY_AFTER[0]);
        loop {
            let holder = match self.membership() {
                Some(cluster) => cluster.holder(name).await?,
                None => Some(String::new()),
            };
            let (node, left) =
                (holder.map_or_else(&volunteer, Ok)?, end.saturating_duration_since(Instant::now()));
            let answer = self.ask_node(&node, order.clone(), left).await;
            answer.as_ref().err().and(self.membership()).map(|cluster| cluster.holders.lock().remove(name));
            match answer {
                Err(Failure { code: ELSEWHERE, .. }) if Instant::now() + 2 * pause < end => {
                    sleep(pause).await
                }
                Err(Failure { code: ELSEWHERE, .. }) => {
                    return Err(Failure::new(Code::BUSY, "it is closing or changing nodes; try again"));
                }
                answer => return answer,
            }
            pause = (2 * pause).min(RETRY_AFTER[1]);
        }
    }

    pub(crate) async fn ask_node(
        &self,
        node: &str,
        order: Order,
        patience: Duration,
    ) -> Result<Bytes, Failure> {
        let Some(cluster) = self.membership() else { return self.do_errand(order).await };
        if node == cluster.station.id() {
            // As at another node, it is not stopped half way.
            let (hub, (reply, answer)) = (self.clone(), oneshot::channel());
            self.begin_chore(async move { _ = reply.send(hub.do_errand(order).await) });
            let late = |_| Failure::new(Code::DEADLINE, format!("an errand took over {patience:?}"));
            return timeout(patience, answer).await.map_err(late)?.map_err(panicked)?;
        }
        let (mut changes, is_there) =
            (cluster.lease.changes(), || cluster.lease.node(node).is_some_and(|it| !it.is_expelled));
        is_there().then_some(()).ok_or_else(elsewhere)?;
        let departure = async {
            while is_there() && changes.changed().await.is_ok() {}
            // Its last answers may come after the news.
            sleep(RETRY_AFTER[1]).await;
        };
        match select(
            pin!(cluster.station.ask(node, &order.errand, encode(&order)?, patience)),
            pin!(departure),
        )
        .await
        {
            Either::Left((Err(late @ Failure { code: Code::DEADLINE, .. }), _)) => {
                cluster.lease.doubt(node);
                Err(late)
            }
            Either::Left((answer, _)) => answer,
            Either::Right(_) => Err(Failure::new(Code::UNAVAILABLE, format!("the node {node} has gone"))),
        }
    }

    fn has(&self, whom: &Whom) -> bool {
        match whom {
            Whom::Player(id) => self.player(id).is_some(),
            Whom::Room(id) => self.0.directory.lock().by_code(&crate::room::code_of(RoomId(*id))).is_ok(),
            Whom::Keeper(_) | Whom::Node(_) => true,
        }
    }

    async fn do_errand(&self, Order { errand, whom, body }: Order) -> Result<Bytes, Failure> {
        let unknown = || Failure::new(Code::UNKNOWN_ROUTE, format!("the node has no handler for {errand:?}"));
        let (handler, is_here) =
            (self.0.app.errands.get(&errand).ok_or_else(unknown)?, || whom.iter().all(|whom| self.has(whom)));
        if let (Some(keeper @ Whom::Keeper(name)), Some(cluster)) = (&whom, self.membership()) {
            cluster.lease.check()?;
            if self.gives_way() {
                return Err(elsewhere());
            } else if !cluster.keeperships.lock().contains_key(name) {
                let turn = cluster.hold(&keeper.name()).await?;
                cluster.keeperships.lock().entry(name.clone()).or_insert((self.random() >> 1, turn.tenure));
            }
        }
        is_here().then_some(()).ok_or_else(elsewhere)?;
        let mut work = pin!(AssertUnwindSafe(async { handler(self.clone(), body).await }).catch_unwind());
        let done = match work.as_mut().now_or_never() {
            // What it is for has left between the look above and the handler's own.
            Some(Ok(Err(Failure { code: Code::NOT_FOUND, .. }))) if !is_here() => return Err(elsewhere()),
            Some(done) => done,
            None => work.await,
        };
        done.map_err(panicked)?
    }

    /// Each is begun here, so those from one node begin in their order.
    pub(super) async fn read_letters(self, mut letters: mpsc::Receiver<Letter>) {
        let places = std::sync::Arc::new(Semaphore::new(MAX_RUNNING));
        while let Some((letter, cluster)) = letters.recv().await.zip(self.membership()) {
            if cluster.lease.hear(&letter) {
                continue;
            }
            let (hub, station, place) =
                (self.clone(), cluster.station.clone(), places.clone().try_acquire_owned());
            let Letter { name: errand, body, asker } = letter;
            let order = if asker.is_some() {
                decode(&body)
            } else {
                Ok(Order { errand: String::new(), whom: None, body })
            };
            self.begin_chore(async move {
                let answer = match (&place, order) {
                    (Ok(_), Ok(order)) => hub.do_errand(Order { errand, ..order }).await,
                    (Err(_), _) => Err(Failure::new(Code::BUSY, "the node has 65,536 errands under way")),
                    (_, Err(failure)) => Err(failure),
                };
                asker.inspect(|asker| station.answer(asker, answer));
            });
        }
    }
}

impl Membership {
    /// It may be out of date, which the node that it names will say.
    async fn holder(&self, name: &str) -> Result<Option<String>, Failure> {
        let known = self.holders.lock().get(name).cloned().filter(|node| self.lease.node(node).is_some());
        if let Some(node) = self.holds(name).then(|| self.station.id().into()).or(known) {
            return Ok(Some(node));
        }
        let (node, mut holders) =
            (self.lease.holder(name).await?.map(|holder| holder.node), self.holders.lock());
        (holders.len() >= MAX_KNOWN_HOLDERS).then(|| holders.clear());
        holders.extend(node.clone().map(|node| (name.into(), node)));
        Ok(node)
    }
}
