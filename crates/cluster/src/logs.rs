//! The cluster's log. Each node ships batches of lines to one stream, and readers filter.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tickwire_client::Failure;

use crate::{Shelf, Station};

const KEY: &str = "lines.all";
const SHIP_EVERY: Duration = Duration::from_millis(250);
/// The most that waits while NATS is away, and the most in one batch. Each line counts as 128 bytes more than its text.
const MAX_WAITING_BYTES: usize = 8 << 20;
const MAX_BATCH_BYTES: usize = 256 << 10;
const MAX_TEXT_LEN: usize = 8 << 10;
/// The most batches that are read for one page, and at once.
const PAGE_BATCHES: u64 = 512;
const READS_AT_ONCE: usize = 16;

/// One line of the log, or one event of the game.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct LogLine {
    /// Milliseconds since 1970, by its node's clock.
    pub at_ms: u64,
    /// That node's id.
    pub node: String,
    /// Such as `info`; or `event`.
    pub level: String,
    /// Whom it is about.
    pub player: Option<String>,
    /// Which room.
    pub room: Option<u64>,
    /// Its message and its other fields, in up to 8 KiB.
    pub text: String,
}

impl LogLine {
    fn size(&self) -> usize {
        128 + self.text.len() + self.player.as_ref().map_or(0, String::len)
    }
}

/// Which lines are wanted: those that have all that is set.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LogFilter {
    /// The id, or its beginning, of the node that a line is from or about.
    pub node: Option<String>,
    /// A player's.
    pub player: Option<String>,
    /// A room's.
    pub room: Option<u64>,
}

impl LogFilter {
    fn takes(&self, line: &LogLine) -> bool {
        self.node
            .as_ref()
            .is_none_or(|node| line.node.starts_with(node) || line.text.contains(&format!(" node=\"{node}")))
            && (self.player.is_none() || self.player == line.player)
            && (self.room.is_none() || self.room == line.room)
    }
}

/// Some of the log.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LogPage {
    /// Oldest first.
    pub lines: Vec<LogLine>,
    /// The place before which older lines are, if any are kept.
    pub older: Option<u64>,
    /// The place from which newer ones will be.
    pub newer: u64,
}

/// A node's lines that have not been shipped. When it is full, new ones are dropped and counted.
#[derive(Debug, Default)]
pub struct Spool {
    waiting: Mutex<(VecDeque<LogLine>, usize)>,
    dropped: AtomicU64,
    /// Those of them that the log itself has told of.
    told: AtomicU64,
    turn: tokio::sync::Mutex<()>,
}

impl Spool {
    /// It never waits.
    pub fn add(&self, mut line: LogLine) {
        line.text.truncate(line.text.floor_char_boundary(MAX_TEXT_LEN));
        line.player.iter_mut().for_each(|player| player.truncate(player.floor_char_boundary(128)));
        let (lines, bytes) = &mut *self.waiting.lock();
        if *bytes + line.size() > MAX_WAITING_BYTES {
            self.dropped.fetch_add(1, Ordering::Relaxed);
        } else {
            *bytes += line.size();
            lines.push_back(line);
        }
    }

    /// How many have been dropped.
    pub fn dropped(&self) -> u64 {
        self.dropped.load(Ordering::Relaxed)
    }

    /// Ships them, four times a second, for good.
    pub async fn keep_shipping(self: Arc<Self>, station: Station) {
        loop {
            tokio::time::sleep(SHIP_EVERY).await;
            _ = self.ship(&station).await;
        }
    }

    /// Ships all that waits.
    pub async fn ship(&self, station: &Station) -> Result<(), Failure> {
        let _turn = self.turn.lock().await;
        loop {
            let mut bytes = 0;
            let fits = |line: &&LogLine| (bytes < MAX_BATCH_BYTES).then(|| bytes += line.size()).is_some();
            let mut batch = Vec::from_iter(self.waiting.lock().0.iter().take_while(fits).cloned());
            let (count, dropped) = (batch.len(), self.dropped());
            let Some(at_ms) = batch.last().map(|line| line.at_ms) else { return Ok(()) };
            if let lost @ 1.. = dropped - self.told.load(Ordering::Relaxed) {
                batch.push(LogLine {
                    at_ms,
                    level: "warn".into(),
                    text: format!("{lost} lines have been dropped"),
                    ..LogLine::default()
                });
            }
            station.put(Shelf::Logs, KEY, &(station.id(), batch), None).await?;
            self.told.store(dropped, Ordering::Relaxed);
            let (lines, waiting) = &mut *self.waiting.lock();
            lines.drain(..count);
            *waiting -= bytes;
        }
    }
}

type Batch = (String, Vec<LogLine>);

fn wanted((node, lines): Batch, filter: &LogFilter) -> impl DoubleEndedIterator<Item = LogLine> {
    lines
        .into_iter()
        .map(move |line| LogLine { node: node.clone(), ..line })
        .filter(|line| filter.takes(line))
}

impl Station {
    /// The newest lines before a place, or of all. It stops once it has `count` or more, or has looked through 512 batches.
    pub async fn log_before(
        &self,
        place: Option<u64>,
        filter: &LogFilter,
        count: usize,
    ) -> Result<LogPage, Failure> {
        let newer = match place {
            Some(place) => place,
            None => self.get::<Batch>(Shelf::Logs, KEY).await?.map_or(1, |(last, _)| last + 1),
        };
        let places = (newer.saturating_sub(PAGE_BATCHES).max(1)..newer).rev();
        let reads = stream::iter(places).map(|place| async move {
            self.next::<Batch>(Shelf::Logs, "lines", place).await.map(|it| (place, it))
        });
        let (mut reads, mut page) =
            (std::pin::pin!(reads.buffered(READS_AT_ONCE)), LogPage { newer, ..LogPage::default() });
        while let Some((place, found)) = reads.try_next().await? {
            // A later one stands in for one that has expired.
            let batch = found.filter(|(own, _)| *own == place).map(|(_, batch)| batch);
            page.older = (batch.is_some() && place > 1).then_some(place);
            page.lines.extend(batch.into_iter().flat_map(|batch| wanted(batch, filter).rev()));
            if page.older.is_none() || page.lines.len() >= count {
                break;
            }
        }
        page.lines.reverse();
        Ok(page)
    }

    /// Those from a place on, in up to 512 batches.
    pub async fn log_from(&self, place: u64, filter: &LogFilter) -> Result<LogPage, Failure> {
        let mut page = LogPage { lines: Vec::new(), older: Some(place), newer: place };
        while page.newer - place < PAGE_BATCHES
            && let Some((own, batch)) = self.next::<Batch>(Shelf::Logs, "lines", page.newer).await?
        {
            page.lines.extend(wanted(batch, filter));
            page.newer = own + 1;
        }
        Ok(page)
    }
}
