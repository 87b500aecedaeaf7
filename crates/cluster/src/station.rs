//! One party's place on the bus: a node's, or a tool's.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tickwire_client::{Code, Failure};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout};

use crate::bus::MAX_WAITING;
use crate::{Bus, Inbox, MAX_RECORD_LEN, Record, Shelf, decode, encode};

/// Half of what NATS lets wait for one reader.
const MAX_LETTER_LEN: usize = 32 << 20;
/// The letters that may be half there, and for how long.
const MAX_UNFINISHED: usize = 64;
const UNFINISHED_PATIENCE: Duration = Duration::from_secs(30);

/// A kind of call between nodes, with what is asked and what is answered. Both go as MessagePack with their fields' names, so two versions of
/// a game understand each other if new fields have `#[serde(default)]`.
#[derive(Debug)]
pub struct Errand<Q, A>(&'static str, PhantomData<fn(Q) -> A>);

impl<Q, A> Errand<Q, A> {
    /// With a name that no other has.
    pub const fn new(name: &'static str) -> Self {
        Self(name, PhantomData)
    }

    /// That name.
    pub const fn name(&self) -> &'static str {
        self.0
    }
}

#[derive(Clone, Serialize, Deserialize)]
enum Purpose {
    Ask(String),
    Tell(String),
    Answer,
    Failure(u16),
}

#[derive(Serialize, Deserialize)]
struct Part {
    from: String,
    number: u64,
    purpose: Purpose,
    offset: usize,
    len: usize,
    bytes: Bytes,
}

/// An errand or a broadcast that has come.
#[derive(Debug)]
pub struct Letter {
    /// The errand's.
    pub name: String,
    /// What is asked.
    pub body: Bytes,
    /// Who waits for the answer, and under which number.
    pub asker: Option<(String, u64)>,
}

/// It is cheap to clone.
#[derive(Clone)]
pub struct Station(Arc<Shared>);

struct Shared {
    id: String,
    bus: Arc<dyn Bus>,
    last_number: AtomicU64,
    pending: Mutex<HashMap<u64, oneshot::Sender<Result<Bytes, Failure>>>>,
    /// Messages and their bytes, both ways.
    traffic: [AtomicU64; 2],
}

struct Pending<'a>(&'a Shared, u64);

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.0.pending.lock().remove(&self.1);
    }
}

impl Station {
    /// `id` is letters, digits and dashes. It needs a tokio runtime, and gives the letters that are for it.
    pub fn open(id: String, (bus, inbox): (Arc<dyn Bus>, Inbox)) -> (Self, mpsc::Receiver<Letter>) {
        bus.listen(format!("to.{id}"), true);
        let (last_number, pending, traffic) = Default::default();
        let (station, (sender, letters)) =
            (Self(Arc::new(Shared { id, bus, last_number, pending, traffic })), mpsc::channel(MAX_WAITING));
        tokio::spawn(station.clone().sort(inbox, sender));
        (station, letters)
    }

    /// Its name on the bus.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// What it is on.
    pub fn bus(&self) -> &dyn Bus {
        &*self.0.bus
    }

    /// How many messages it has sent and got, with the requests about records and their answers, and the bytes in those.
    pub fn traffic(&self) -> [u64; 2] {
        self.0.traffic.each_ref().map(|count| count.load(Ordering::Relaxed))
    }

    fn count(&self, messages: u64, bytes: usize) {
        self.0.traffic[0].fetch_add(messages, Ordering::Relaxed);
        self.0.traffic[1].fetch_add(bytes as u64, Ordering::Relaxed);
    }

    async fn sort(self, mut inbox: Inbox, letters: mpsc::Sender<Letter>) {
        let mut unfinished = HashMap::<_, (Instant, Vec<u8>)>::new();
        while let Some(message) = inbox.recv().await {
            self.count(1, message.len());
            let Ok(Part { from, number, purpose, offset, len, mut bytes }) = decode(&message) else {
                continue;
            };
            if bytes.len() < len {
                unfinished.retain(|_, (since, _)| since.elapsed() < UNFINISHED_PATIENCE);
                let key = (from.clone(), number, matches!(purpose, Purpose::Ask(_) | Purpose::Tell(_)));
                let (since, mut whole) = unfinished.remove(&key).unwrap_or((Instant::now(), Vec::new()));
                if whole.len() != offset || len > MAX_LETTER_LEN || unfinished.len() >= MAX_UNFINISHED {
                    continue;
                }
                whole.extend_from_slice(&bytes);
                if whole.len() < len {
                    unfinished.insert(key, (since, whole));
                    continue;
                }
                bytes = whole.into();
            }
            let settle = |answer| _ = self.0.pending.lock().remove(&number).map(|waiter| waiter.send(answer));
            match purpose {
                Purpose::Answer => settle(Ok(bytes)),
                Purpose::Failure(code) => {
                    settle(Err(Failure::new(Code(code), String::from_utf8_lossy(&bytes))))
                }
                Purpose::Ask(name) => {
                    _ = letters.try_send(Letter { name, body: bytes, asker: Some((from, number)) })
                }
                Purpose::Tell(name) => _ = letters.try_send(Letter { name, body: bytes, asker: None }),
            }
        }
    }

    fn post(&self, subject: &str, number: u64, purpose: &Purpose, body: &Bytes) -> Result<(), Failure> {
        let len = body.len();
        if len > MAX_LETTER_LEN {
            return Err(Failure::new(Code::FULL, "a message between nodes has up to 32 MiB"));
        }
        for offset in (0..len.max(1)).step_by(MAX_RECORD_LEN) {
            let bytes = body.slice(offset..len.min(offset + MAX_RECORD_LEN));
            let part = encode(&Part {
                from: self.0.id.clone(),
                number,
                purpose: purpose.clone(),
                offset,
                len,
                bytes,
            })?;
            self.count(1, part.len());
            self.0.bus.send(subject.into(), part);
        }
        Ok(())
    }

    fn next_number(&self) -> u64 {
        self.0.last_number.fetch_add(1, Ordering::Relaxed)
    }

    /// Has another station do an errand.
    pub async fn ask(&self, to: &str, name: &str, body: Bytes, deadline: Duration) -> Result<Bytes, Failure> {
        let (pending, (waiter, answer)) = (Pending(&self.0, self.next_number()), oneshot::channel());
        self.0.pending.lock().insert(pending.1, waiter);
        self.post(&format!("to.{to}"), pending.1, &Purpose::Ask(name.into()), &body)?;
        let late = || Failure::new(Code::DEADLINE, format!("the node {to} did not answer in {deadline:?}"));
        timeout(deadline, answer).await.ok().and_then(Result::ok).ok_or_else(late)?
    }

    /// Answers a letter's [asker](Letter::asker).
    pub fn answer(&self, (to, number): &(String, u64), answer: Result<Bytes, Failure>) {
        let subject = format!("to.{to}");
        if let Err(failure) = answer.and_then(|body| self.post(&subject, *number, &Purpose::Answer, &body)) {
            _ = self.post(&subject, *number, &Purpose::Failure(failure.code.0), &failure.text.into());
        }
    }

    /// Tells all who [listen](Self::listen) to a topic, this one too, at most once.
    pub fn tell<Q: Serialize>(&self, topic: &str, errand: &Errand<Q, ()>, news: &Q) -> Result<(), Failure> {
        self.post(topic, self.next_number(), &Purpose::Tell(errand.0.into()), &encode(news)?)
    }

    /// Starts or stops listening to a topic.
    pub fn listen(&self, topic: &str, is_on: bool) {
        self.0.bus.listen(topic.into(), is_on);
    }

    /// Writes a record, if its revision is any that is expected, and gives the new one.
    pub async fn put(
        &self,
        shelf: Shelf,
        key: &str,
        value: &impl Serialize,
        expected: Option<u64>,
    ) -> Result<Option<u64>, Failure> {
        let bytes = encode(value)?;
        if bytes.len() > MAX_RECORD_LEN {
            return Err(Failure::new(Code::FULL, "a record of the cluster has up to 900 KiB"));
        }
        self.count(2, key.len() + bytes.len());
        self.0.bus.put(shelf, key, bytes, expected).await
    }

    fn open_record<T: DeserializeOwned>(
        &self,
        asked: &str,
        record: Option<Record>,
    ) -> Result<Option<(u64, T)>, Failure> {
        self.count(2, asked.len() + record.as_ref().map_or(0, |it| it.bytes.len()));
        record.map(|record| Ok((record.revision, decode(&record.bytes)?))).transpose()
    }

    /// A key's revision and value.
    pub async fn get<T: DeserializeOwned>(
        &self,
        shelf: Shelf,
        key: &str,
    ) -> Result<Option<(u64, T)>, Failure> {
        self.open_record(key, self.0.bus.get(shelf, key).await?)
    }

    /// The first from a revision on whose key begins with these words.
    pub async fn next<T: DeserializeOwned>(
        &self,
        shelf: Shelf,
        prefix: &str,
        from: u64,
    ) -> Result<Option<(u64, T)>, Failure> {
        self.open_record(prefix, self.0.bus.next(shelf, prefix, from).await?)
    }

    /// All of those, oldest first. One that is written meanwhile may come twice.
    pub async fn all<T: DeserializeOwned>(
        &self,
        shelf: Shelf,
        prefix: &str,
    ) -> Result<Vec<(u64, T)>, Failure> {
        let mut all = Vec::<(u64, T)>::new();
        while let Some(found) = self.next(shelf, prefix, all.last().map_or(1, |last| last.0 + 1)).await? {
            all.push(found);
        }
        Ok(all)
    }

    /// Removes a record, unless it has been replaced.
    pub async fn remove(&self, shelf: Shelf, revision: u64) -> Result<(), Failure> {
        self.count(2, 0);
        self.0.bus.remove(shelf, revision).await
    }
}
