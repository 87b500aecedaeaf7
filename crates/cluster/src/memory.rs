//! A broker in memory, for tests on virtual time. Nothing in it expires.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::time::sleep;

use crate::bus::{MAX_WAITING, Reply, unavailable};
use crate::{Bus, Inbox, MAX_RECORD_LEN, Record, Retention, Shelf};

/// Each way, so that other nodes can come between a read and a write.
const DELAY: Duration = Duration::from_millis(1);

/// Each connection has a number, from 0.
#[derive(Clone, Default)]
pub struct Broker(Arc<Mutex<Held>>);

#[derive(Default)]
struct Held {
    /// Each with whether it is cut.
    lines: Vec<(mpsc::Sender<Bytes>, bool)>,
    listeners: BTreeMap<String, Vec<usize>>,
    records: BTreeMap<(Shelf, u64), Record>,
    newest: BTreeMap<(Shelf, String), u64>,
    revisions: BTreeMap<Shelf, u64>,
}

impl Held {
    fn remove(&mut self, shelf: Shelf, revision: u64) {
        self.records.remove(&(shelf, revision)).map(|record| self.newest.remove(&(shelf, record.key)));
    }
}

struct Line(Broker, usize);

impl Broker {
    /// The next connection.
    pub fn connect(&self) -> (Arc<dyn Bus>, Inbox) {
        let ((sender, inbox), mut held) = (mpsc::channel(MAX_WAITING), self.0.lock());
        held.lines.push((sender, false));
        (Arc::new(Line(self.clone(), held.lines.len() - 1)), inbox)
    }

    /// Cuts one, or mends it.
    pub fn cut(&self, line: usize, is_cut: bool) {
        self.0.lock().lines[line].1 = is_cut;
    }

    /// All keys of a shelf.
    pub fn keys(&self, shelf: Shelf) -> Vec<String> {
        self.0.lock().newest.keys().filter(|(own, _)| *own == shelf).map(|(_, key)| key.clone()).collect()
    }
}

impl Line {
    fn ask<'a, T: Send>(&'a self, work: impl FnOnce(&mut Held) -> T + Send + 'a) -> Reply<'a, T> {
        let check =
            |held: &Held| if held.lines[self.1].1 { Err(unavailable("it is out of reach")) } else { Ok(()) };
        Box::pin(async move {
            sleep(DELAY).await;
            check(&self.0.0.lock())?;
            let answer = work(&mut self.0.0.lock());
            sleep(DELAY).await;
            check(&self.0.0.lock()).map(|()| answer)
        })
    }
}

impl Bus for Line {
    fn own_ip(&self) -> Option<std::net::IpAddr> {
        None
    }

    fn retain(&self, _: Retention) -> Reply<'_, ()> {
        self.ask(|_| ())
    }

    fn send(&self, subject: String, bytes: Bytes) {
        assert!(bytes.len() <= 1 << 20, "NATS would close the connection");
        let held = self.0.0.lock();
        let lines = held.listeners.get(&subject).into_iter().flatten().map(|line| &held.lines[*line]);
        lines
            .filter(|(_, is_cut)| !is_cut && !held.lines[self.1].1)
            .for_each(|(inbox, _)| _ = inbox.try_send(bytes.clone()));
    }

    fn listen(&self, subject: String, is_on: bool) {
        let mut held = self.0.0.lock();
        let listeners = held.listeners.entry(subject).or_default();
        listeners.retain(|line| *line != self.1);
        listeners.extend(is_on.then_some(self.1));
    }

    fn put<'a>(
        &'a self,
        shelf: Shelf,
        key: &'a str,
        bytes: Bytes,
        expected: Option<u64>,
    ) -> Reply<'a, Option<u64>> {
        assert!(bytes.len() <= MAX_RECORD_LEN, "NATS would refuse it");
        self.ask(move |held| {
            let old = held.newest.get(&(shelf, key.into())).copied().unwrap_or(0);
            expected.is_none_or(|expected| expected == old).then(|| {
                (shelf != Shelf::Logs).then(|| held.remove(shelf, old));
                let revision = *held.revisions.entry(shelf).and_modify(|last| *last += 1).or_insert(1);
                held.newest.insert((shelf, key.into()), revision);
                held.records.insert((shelf, revision), Record { key: key.into(), revision, bytes });
                revision
            })
        })
    }

    fn get<'a>(&'a self, shelf: Shelf, key: &'a str) -> Reply<'a, Option<Record>> {
        self.ask(move |held| {
            held.newest.get(&(shelf, key.into())).map(|revision| held.records[&(shelf, *revision)].clone())
        })
    }

    fn next<'a>(&'a self, shelf: Shelf, prefix: &'a str, from: u64) -> Reply<'a, Option<Record>> {
        self.ask(move |held| {
            let (mut later, prefix) =
                (held.records.range((shelf, from)..=(shelf, u64::MAX)), format!("{prefix}."));
            later.find(|(_, record)| record.key.starts_with(&prefix)).map(|(_, record)| record.clone())
        })
    }

    fn remove(&self, shelf: Shelf, revision: u64) -> Reply<'_, ()> {
        self.ask(move |held| held.remove(shelf, revision))
    }
}
