//! The little that is asked of a broker.

use std::net::IpAddr;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tickwire_client::{Code, Failure};

/// The most bytes in a record or a message. NATS takes 1 MiB by default.
pub const MAX_RECORD_LEN: usize = 900 << 10;
/// The most messages that wait to be read, and to be sent. More are lost, and their errands time out.
pub(crate) const MAX_WAITING: usize = 1 << 16;

/// The messages on all subjects that are listened to.
pub type Inbox = tokio::sync::mpsc::Receiver<Bytes>;

/// Records that are kept equally long.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shelf {
    /// Leases, claims, checkpoints, settings and keys, until they are removed.
    State,
    /// What can be lost with no harm, for an hour.
    Hints,
    /// Replays.
    Replays,
    /// Those of matches that have been reported, for a year.
    Evidence,
    /// Here a record does not replace the last of its key.
    Logs,
}

/// How much is kept. A span of zero is for ever.
#[derive(Clone, Copy, Debug)]
pub struct Retention {
    /// Of replays.
    pub replays: Duration,
    /// Of the log.
    pub logs: Duration,
    /// Its most bytes.
    pub log_bytes: u64,
}

/// A key's value.
#[derive(Clone, Debug)]
pub struct Record {
    /// Words with dots between.
    pub key: String,
    /// Each write to a shelf has a higher one.
    pub revision: u64,
    /// The value.
    pub bytes: Bytes,
}

pub(crate) type Reply<'a, T> = BoxFuture<'a, Result<T, Failure>>;

/// A connection to a broker. A write that fails may still have been made.
pub trait Bus: Send + Sync {
    /// This machine's address, as the broker sees it.
    fn own_ip(&self) -> Option<IpAddr>;
    /// Sets how much is kept, for all.
    fn retain(&self, keep: Retention) -> Reply<'_, ()>;
    /// At most once, and in order.
    fn send(&self, subject: String, bytes: Bytes);
    /// Starts or stops listening.
    fn listen(&self, subject: String, is_on: bool);
    /// Gives the new revision, or `None` if the key's is not the one expected. A key that is not there has revision 0.
    fn put<'a>(
        &'a self,
        shelf: Shelf,
        key: &'a str,
        bytes: Bytes,
        expected: Option<u64>,
    ) -> Reply<'a, Option<u64>>;
    /// A key's newest.
    fn get<'a>(&'a self, shelf: Shelf, key: &'a str) -> Reply<'a, Option<Record>>;
    /// The first from a revision on whose key has this first word or words.
    fn next<'a>(&'a self, shelf: Shelf, prefix: &'a str, from: u64) -> Reply<'a, Option<Record>>;
    /// Nothing happens if that revision has been replaced.
    fn remove(&self, shelf: Shelf, revision: u64) -> Reply<'_, ()>;
}

pub(crate) fn unavailable(cause: impl std::fmt::Display) -> Failure {
    Failure::new(Code::UNAVAILABLE, format!("NATS: {cause}"))
}
