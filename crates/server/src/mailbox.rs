//! How other threads reach a shard, and the players and rooms on it.

use std::sync::{Arc, OnceLock};
use std::task::Waker;

use parking_lot::Mutex;
use tickwire_client::protocol::RoomId;
use tickwire_transport::Crossing;

use crate::cluster::{Leave, Login};
use crate::room::Stage;
use crate::shard::{Link, Session, Traveller};

/// The most that waits for one player or one room, counting this much for each item beside its bytes.
const MAILBOX_BYTES: usize = 4 << 20;
const ITEM_BYTES: usize = 64;
/// The most that waits for a shard in packets. More are lost, as at a socket.
const CROSSING_BYTES: usize = 16 << 20;

#[derive(Clone, Copy)]
pub(crate) enum Owner {
    Player(Link),
    Room(RoomId),
}

pub(crate) enum Mail {
    /// Its mailbox is no longer empty.
    For(Owner),
    Crossing(Crossing),
    Session(Link, Box<Session>),
    Stage(Box<Stage>),
    /// The cluster's word on a visitor's login.
    Leave(Link, Box<Leave>),
    /// Sessions from another node, with any room that they have come in.
    Arrivals(Vec<(Traveller, Login)>, Option<Box<Stage>>),
    /// The keys, or the settings about tokens, have changed.
    Keys,
}

/// A shard's queue. But for packets it has at most a few items for each player and room.
#[derive(Default)]
pub(crate) struct Post {
    tray: Mutex<Tray>,
    pub(crate) waker: OnceLock<Waker>,
}

#[derive(Default)]
struct Tray {
    mail: Vec<Mail>,
    crossing_bytes: usize,
    is_asleep: bool,
}

impl Post {
    pub(crate) fn send(&self, mail: Mail) {
        let mut tray = self.tray.lock();
        tray.mail.push(mail);
        let waker = self.waker.get().filter(|_| std::mem::take(&mut tray.is_asleep));
        drop(tray);
        waker.inspect(|waker| waker.wake_by_ref());
    }

    /// Returns how many packets were lost.
    pub(crate) fn send_crossing(&self, mut crossing: Crossing) -> usize {
        let mut tray = self.tray.lock();
        let lost = if tray.crossing_bytes > CROSSING_BYTES { crossing.shed() } else { 0 };
        tray.crossing_bytes += crossing.size();
        drop(tray);
        if !crossing.is_empty() {
            self.send(Mail::Crossing(crossing));
        }
        lost
    }

    /// `mail` must be empty.
    pub(crate) fn take(&self, mail: &mut Vec<Mail>) {
        let mut tray = self.tray.lock();
        (tray.crossing_bytes, tray.is_asleep) = (0, false);
        std::mem::swap(&mut tray.mail, mail);
    }

    /// Whether the shard may sleep, in which case the next mail wakes it.
    pub(crate) fn doze(&self) -> bool {
        let mut tray = self.tray.lock();
        tray.is_asleep = tray.mail.is_empty();
        tray.is_asleep
    }

    pub(crate) fn len(&self) -> usize {
        self.tray.lock().mail.len()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Undelivered {
    Full,
    Closed,
}

/// It stays put while its owner moves from shard to shard, so order is kept.
pub(crate) struct Mailbox<T> {
    owner: Owner,
    posts: Arc<[Post]>,
    state: Mutex<State<T>>,
}

struct State<T> {
    items: Vec<T>,
    bytes: usize,
    shard: u16,
    is_announced: bool,
    is_closed: bool,
}

impl<T> Mailbox<T> {
    pub(crate) fn new(owner: Owner, posts: &Arc<[Post]>, shard: u16) -> Self {
        let state = State { items: Vec::new(), bytes: 0, shard, is_announced: false, is_closed: false };
        Self { owner, posts: posts.clone(), state: state.into() }
    }

    /// Adds an item that holds `len` bytes. One that is not urgent waits until the owner looks, or much has piled up.
    pub(crate) fn offer(&self, item: T, len: usize, is_urgent: bool) -> Result<(), Undelivered> {
        self.add(item, Some(len), is_urgent)
    }

    /// Adds an item even if it is full. The number of those must be bounded some other way.
    pub(crate) fn insist(&self, item: T) {
        _ = self.add(item, None, true);
    }

    fn add(&self, item: T, len: Option<usize>, is_urgent: bool) -> Result<(), Undelivered> {
        let mut state = self.state.lock();
        if state.is_closed {
            return Err(Undelivered::Closed);
        } else if len.is_some() && state.bytes > MAILBOX_BYTES {
            return Err(Undelivered::Full);
        }
        state.bytes += len.unwrap_or(0) + ITEM_BYTES;
        state.items.push(item);
        if (is_urgent || state.bytes > MAILBOX_BYTES / 8) && !std::mem::replace(&mut state.is_announced, true)
        {
            let post = &self.posts[usize::from(state.shard)];
            drop(state);
            post.send(Mail::For(self.owner));
        }
        Ok(())
    }

    pub(crate) fn take(&self, items: &mut Vec<T>) {
        let mut state = self.state.lock();
        (state.bytes, state.is_announced) = (0, false);
        items.append(&mut state.items);
        // One burst must not cost an idle player memory for good.
        state.items.shrink_to(32);
    }

    /// The owner must look once it is there.
    pub(crate) fn move_to(&self, shard: u16) {
        self.state.lock().shard = shard;
    }

    /// Returns what was left in it.
    pub(crate) fn close(&self) -> Vec<T> {
        let mut state = self.state.lock();
        state.is_closed = true;
        std::mem::take(&mut state.items)
    }

    pub(crate) fn len(&self) -> usize {
        self.state.lock().items.len()
    }
}

#[cfg(all(test, feature = "testing"))]
mod tests {
    use std::time::Duration;

    use tickwire_client::protocol::{Create, Join, Ping};

    use crate::App;
    use crate::testing::TestServer;

    #[test]
    fn packets_for_a_shard_at_which_too_many_wait_are_dropped_and_counted() {
        let has_dropped = |waiting: usize| {
            let mut test = TestServer::new(App::new().relays(), 1);
            // Their rooms take them to both shards.
            let guests = ["a", "b", "c", "d"].map(|name| test.join(name, "fiber"));
            for guest in guests {
                let room = test.call(guest, &Create { recipe: "messages".into(), is_private: true }).unwrap();
                test.call(guest, &Join::id(room.id)).unwrap();
            }
            for guest in guests.repeat(50) {
                test.hub().0.posts.iter().for_each(|post| post.tray.lock().crossing_bytes = waiting);
                test.client_mut(guest).call(&Ping);
                test.run(Duration::from_millis(1));
            }
            test.metrics().get("dropped_total", &[("cause", "between_shards")]) > 0.0
        };
        assert_eq!([16 << 20, (16 << 20) + 1].map(has_dropped), [false, true]);
    }
}
