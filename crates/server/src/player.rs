//! A player who is logged in, as any thread sees them.

use std::collections::BTreeMap;
use std::fmt;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use parking_lot::Mutex;
use tickwire_client::protocol::Left;
use tickwire_client::{Code, Failure};
use tickwire_net::Carrier;
use tickwire_transport::{Claims, Destination};
use tickwire_wire::{Channel, Kind, Message, Time, Version};
use tokio::sync::oneshot;
use tokio::task::AbortHandle;

use crate::cluster::{Deed, Login};
use crate::dialect::{Dialect, cut};
use crate::mailbox::{Mailbox, Owner, Undelivered};
use crate::metrics::Meters;
use crate::rate::Bucket;
use crate::room::Handle;
use crate::router::Signer;
use crate::shard::{Link, Traveller};
use crate::{Hub, MemberId, Notes, Rate, Wired};

/// A client may send so many seconds' worth at once, as after a tunnel.
const BURST_SECONDS: u32 = 10;

/// What a session is to do. All from a room names the player's stay there, and is dropped once that is over.
pub(crate) enum ToPlayer {
    Envelope(Bytes),
    Enter(MemberId, Arc<Handle>, Bytes),
    FromRoom(MemberId, Channel, Bytes),
    Leave(MemberId, Left),
    Close(Failure),
    /// Unless they are in a room.
    Depart(Box<(Destination, oneshot::Sender<Traveller>)>),
}

/// One session of a player. It is cheap to clone, and harmless to keep after they have gone.
#[derive(Clone)]
pub struct Player(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    pub(crate) serial: u64,
    pub(crate) link: Link,
    pub(crate) id: Arc<str>,
    pub(crate) claims: Option<Box<Claims>>,
    pub(crate) dialect: Dialect,
    /// Its place among the settings' labels.
    pub(crate) label: Option<usize>,
    pub(crate) signer: Option<Box<Signer>>,
    pub(crate) origin: Mutex<(Carrier, SocketAddr)>,
    pub(crate) mailbox: Mailbox<ToPlayer>,
    pub(crate) meters: Arc<Meters>,
    /// The bytes of its messages that wait for handlers, or are being handled.
    pub(crate) owed: AtomicUsize,
    pub(crate) flood: Mutex<Bucket>,
    pub(crate) openings: Mutex<Bucket>,
    pub(crate) calls: Mutex<BTreeMap<u32, AbortHandle>>,
    pub(crate) is_gone: AtomicBool,
    /// As in its welcome.
    pub(crate) session: u64,
    pub(crate) notes: Notes,
    pub(crate) login: Mutex<Option<Login>>,
    /// Whether its own refuge has taken its place.
    pub(crate) is_superseded: AtomicBool,
    /// It has moved here, and its client has not come yet.
    pub(crate) is_awaited: AtomicBool,
    /// This node, once it has moved on.
    pub(crate) moved_from: OnceLock<Hub>,
}

impl Inner {
    pub(crate) fn new(
        hub: &Hub,
        link: Link,
        id: &str,
        dialect: Dialect,
        origin: (Carrier, SocketAddr),
    ) -> Self {
        Self {
            serial: hub.serial(),
            link,
            id: id.into(),
            claims: None,
            dialect,
            label: None,
            signer: None,
            origin: origin.into(),
            mailbox: Mailbox::new(Owner::Player(link), &hub.0.posts, 0),
            meters: hub.0.meters.clone(),
            owed: 0.into(),
            flood: Mutex::default(),
            openings: Mutex::default(),
            calls: Mutex::default(),
            is_gone: false.into(),
            session: hub.random() >> 11,
            notes: Notes::default(),
            login: None.into(),
            is_superseded: false.into(),
            is_awaited: false.into(),
            moved_from: OnceLock::new(),
        }
    }
}

impl Player {
    /// What is kept with this session, and goes with it to other nodes.
    pub fn notes(&self) -> &Notes {
        &self.0.notes
    }

    /// Who the token says they are. An anonymous player's is `~` and a random number.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// All that the token says, unless they are anonymous.
    pub fn claims(&self) -> Option<&Claims> {
        self.0.claims.as_deref()
    }

    /// The version of the game's protocol that was agreed with them.
    pub fn version(&self) -> Version {
        self.0.dialect.version
    }

    /// What has lately carried their messages.
    pub fn carrier(&self) -> Carrier {
        self.0.origin.lock().0
    }

    /// Where those have lately come from.
    pub fn address(&self) -> SocketAddr {
        self.0.origin.lock().1
    }

    /// Whether this session has ended, or has moved to another node. In that case pushes, kicks and joins still follow it.
    pub fn is_gone(&self) -> bool {
        self.0.is_gone.load(Ordering::SeqCst)
    }

    /// Sends a message, in order with the answers to their calls. A player who is 4 MiB behind is closed.
    pub fn push<M: Message>(&self, message: &M) -> Result<(), Failure> {
        let envelope = self.0.dialect.envelope(Kind::Notification, message)?;
        self.0.meters.count_bytes(M::ROUTE, M::NAME, [0, envelope.len()]);
        self.send(envelope)
    }

    /// Ends the session, once what has been pushed has arrived.
    pub fn kick(&self, why: Failure) {
        if !self.0.is_gone.swap(true, Ordering::SeqCst) {
            self.0.mailbox.insist(ToPlayer::Close(why));
        } else {
            self.forward(|| Deed::Kick(Wired(cut(&why))));
        }
    }

    /// Counts so many messages against the settings' rate.
    pub(crate) fn spend(&self, hub: &Hub, now: Time, messages: usize) -> Result<(), Failure> {
        let per_second = hub.0.settings.load().messages_per_second;
        let rate = Rate::per_second(per_second).with_burst(per_second * BURST_SECONDS);
        match self.0.flood.lock().take(now, rate, messages) {
            true => Ok(()),
            false => Err(Failure::new(Code::RATE_LIMITED, "the client sends more than the server allows")),
        }
    }

    pub(crate) fn send(&self, envelope: Bytes) -> Result<(), Failure> {
        let sent = self.offer(envelope.len(), ToPlayer::Envelope(envelope.clone()));
        sent.or_else(|why| self.forward(|| Deed::Send(envelope)).then_some(()).ok_or(why))
    }

    pub(crate) fn offer(&self, len: usize, item: ToPlayer) -> Result<(), Failure> {
        self.0.mailbox.offer(item, len, true).map_err(|cause| {
            if cause == Undelivered::Full {
                self.kick(Failure::new(Code::TOO_SLOW, "4 MiB are waiting to be sent to this player"));
            }
            gone()
        })
    }
}

pub(crate) fn gone() -> Failure {
    Failure::new(Code::CLOSED, "the player's session has ended")
}

impl fmt::Debug for Player {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Player").field(&self.id()).finish()
    }
}

/// Encodes a broadcast once for each dialect, and gives it to each recipient whose version has it. Returns how many those were.
pub(crate) fn fan_out<'a, M: Message, T>(
    message: &M,
    recipients: impl Iterator<Item = (&'a Player, T)>,
    mut give: impl FnMut(&Player, T, Bytes),
) -> Result<usize, Failure> {
    let mut envelopes = Vec::<(&Dialect, Bytes)>::new();
    let mut letters = Vec::new();
    // Nothing is given until all is encoded, so that an error leaves nobody told.
    for (player, tag) in recipients.filter(|(player, _)| player.0.dialect.has::<M>()) {
        let dialect = &player.0.dialect;
        let place = envelopes.iter().position(|(known, _)| *known == dialect).unwrap_or(envelopes.len());
        if place == envelopes.len() {
            envelopes.push((dialect, dialect.envelope(Kind::Broadcast, message)?));
        }
        letters.push((player, tag, envelopes[place].1.clone()));
    }
    let (count, bytes) = (letters.len(), letters.iter().map(|(.., envelope)| envelope.len()).sum());
    letters.first().inspect(|(player, ..)| player.0.meters.count_bytes(M::ROUTE, M::NAME, [0, bytes]));
    letters.into_iter().for_each(|(player, tag, envelope)| give(player, tag, envelope));
    Ok(count)
}
