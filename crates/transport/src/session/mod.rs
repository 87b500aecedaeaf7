//! The channels between two peers and the messages on them. A session knows nothing of keys or packets'
//! numbers: it fills the packets that a connection offers, and is told what became of them.

mod export;
mod flow;
mod inbox;
mod outbox;
mod reassembly;
mod stall;

use std::cmp::Reverse;

use tickwire_wire::Time;

use self::flow::{Credit, OVERHEAD, Window};
use self::inbox::{Inbox, Intake};
use self::outbox::{Outbox, Piece};
use self::stall::Stall;
use crate::channel::MAX_CHANNELS;
use crate::connection::{Draft, Lane, Settle};
use crate::error::Violation;
use crate::frame::{self, Message};
use crate::handshake::Limits;
use crate::shared::Shared;
use crate::{Channel, ChannelOptions, Config, MessageId, PeerId, Repair, SendError, Stats};

/// Something in a packet whose fate the session must learn.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Cargo {
    Message { outbox: u8, piece: Piece },
    Credit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Acked,
    /// An ack may still follow.
    Lost,
    /// Not known to be lost, but worth sending again.
    Overdue,
}

#[derive(Debug)]
pub(crate) struct Session {
    peer: PeerId,
    outboxes: Vec<Outbox>,
    inboxes: Vec<Inbox>,
    turn: u64,
    credit: Credit,
    /// For `Reliable` and `Ordered` messages, which the peer must keep within it.
    guaranteed: Window,
    /// For the other classes, which are discarded when it is full.
    best_effort: Window,
    ours: Limits,
    theirs: Limits,
    stall: Stall,
    discarded: u64,
}

impl Session {
    pub(crate) fn new(peer: PeerId, ours: Limits, theirs: Limits) -> Self {
        Self {
            peer,
            outboxes: Vec::new(),
            inboxes: Vec::new(),
            turn: 0,
            credit: Credit::new(&theirs),
            guaranteed: Window::new(&ours),
            best_effort: Window::new(&ours),
            ours,
            theirs,
            stall: Stall::default(),
            discarded: 0,
        }
    }

    fn outbox(&mut self, channel: Channel, config: &Config) -> Result<&mut Outbox, SendError> {
        let place =
            self.outboxes.iter().position(|outbox| outbox.channel == channel).unwrap_or(self.outboxes.len());
        if place == MAX_CHANNELS {
            return Err(SendError::TooManyChannels);
        }
        if place == self.outboxes.len() {
            self.outboxes.reserve_exact(1);
            self.outboxes.push(Outbox::new(self.peer, place as u8, channel, config.options_of(channel)));
        }
        Ok(&mut self.outboxes[place])
    }

    pub(crate) fn options(
        &mut self,
        channel: Channel,
        config: &Config,
    ) -> Result<&mut ChannelOptions, SendError> {
        Ok(&mut self.outbox(channel, config)?.options)
    }

    pub(crate) fn send(
        &mut self,
        channel: Channel,
        data: &[u8],
        wants_receipt: bool,
        shared: &mut Shared,
    ) -> Result<MessageId, SendError> {
        if data.len() > self.theirs.max_message {
            return Err(SendError::TooLarge { len: data.len(), limit: self.theirs.max_message });
        }
        self.outbox(channel, &shared.config)?.push(data, wants_receipt, shared)
    }

    pub(crate) fn expire(&mut self, now: Time, answer_us: u64, shared: &mut Shared) {
        self.outboxes.iter_mut().for_each(|outbox| outbox.expire(now, answer_us, shared));
    }

    pub(crate) fn deadline(&self, answer_us: u64) -> Time {
        self.outboxes.iter().map(|outbox| outbox.deadline(answer_us)).min().unwrap_or(Time::NEVER)
    }

    pub(crate) fn is_ready(&self, lane: Lane) -> bool {
        lane == Lane::Play && self.guaranteed.has_news()
            || self.outboxes.iter().any(|outbox| outbox.lane() == lane && outbox.is_ready(&self.credit))
    }

    /// Whether all that was sent is confirmed or given up.
    pub(crate) fn is_drained(&self) -> bool {
        self.outboxes.iter().all(Outbox::is_empty)
    }

    /// What a channel can still take, given what the path takes of a lane and a repair mode.
    pub(crate) fn budget(
        &self,
        channel: Channel,
        config: &Config,
        path: impl Fn(Lane, Repair) -> usize,
    ) -> usize {
        let unused;
        let own = match self.outboxes.iter().find(|outbox| outbox.channel == channel) {
            Some(own) => own,
            None => {
                unused = Outbox::new(self.peer, 0, channel, config.options_of(channel));
                &unused
            }
        };
        let ahead =
            self.outboxes.iter().filter(|outbox| outbox.channel == channel || outbox.lane() == Lane::Play);
        path(own.lane(), own.options.repair)
            .saturating_sub(ahead.map(|outbox| outbox.unsent_bytes).sum())
            .min(own.room())
    }

    /// Fills a packet, by priority; among equals, the channel that has waited longest goes first. A source
    /// is repaired as a whole, so channels share one only if they share a mode. Those with no repair may follow it.
    pub(crate) fn write(&mut self, now: Time, lane: Lane, draft: &mut Draft<'_, '_>, shared: &mut Shared) {
        if self.guaranteed.has_news() && !draft.is_past_source && draft.room() >= frame::SIGNAL_LEN {
            frame::write_credit(&mut draft.writer, self.guaranteed.announce());
            draft.carry(Cargo::Credit, true);
        }
        // Where all fits, the order is free, and one packet does for two if what can follow a source goes last.
        draft.has_follower = self.outboxes.iter().any(Outbox::can_follow_source);
        let all_fits = draft.has_follower
            && self.outboxes.iter().map(Outbox::waiting_bytes).sum::<usize>() <= draft.room() / 2;
        let goes_last = |outbox: &Outbox| all_fits && outbox.can_follow_source();
        let (mut tried, mut mode) = (0u64, draft.is_past_source.then_some(Repair::Off));
        while let Some((place, outbox)) = (self.outboxes.iter_mut().enumerate())
            .filter(|(place, outbox)| {
                tried >> place & 1 == 0 && outbox.lane() == lane && outbox.is_ready(&self.credit)
            })
            .filter(|(_, outbox)| mode.is_none_or(|mode| mode == outbox.options.repair))
            .min_by_key(|(_, outbox)| (goes_last(outbox), Reverse(outbox.options.priority), outbox.last_turn))
        {
            tried |= 1 << place;
            let room = draft.room();
            outbox.write(now, draft, &mut self.credit, shared);
            if draft.room() < room {
                self.turn += 1;
                (outbox.last_turn, mode) = (self.turn, Some(outbox.options.repair));
            }
        }
        draft.load.mode = mode.unwrap_or(Repair::Off);
    }

    /// What a connection tells of its cargo.
    pub(crate) fn settler(&mut self, shared: &mut Shared) -> impl Settle {
        |cargo, fate| self.settle(cargo, fate, shared)
    }

    fn settle(&mut self, cargo: Cargo, fate: Fate, shared: &mut Shared) {
        match cargo {
            Cargo::Message { outbox, piece } => {
                // A session that is abandoned or exported has none.
                if let Some(outbox) = self.outboxes.get_mut(usize::from(outbox)) {
                    outbox.settle(piece, fate, shared);
                }
            }
            Cargo::Credit if fate != Fate::Acked => self.guaranteed.announce_again(),
            Cargo::Credit => {}
        }
    }

    pub(crate) fn announce_credit(&mut self) {
        self.guaranteed.announce_again();
    }

    pub(crate) fn handle_credit(&mut self, limit: u64) {
        self.credit.raise(limit);
    }

    /// Returns whether the packet may be acknowledged: not if that would pass for a false receipt.
    pub(crate) fn handle_message(
        &mut self,
        frame: &Message<'_>,
        shared: &mut Shared,
    ) -> Result<bool, Violation> {
        if frame.total_len > self.ours.max_message {
            return Err(Violation("a message over the agreed size"));
        }
        let place = self
            .inboxes
            .iter()
            .position(|inbox| inbox.channel == frame.channel)
            .unwrap_or(self.inboxes.len());
        if place == MAX_CHANNELS {
            return Err(Violation("too many channels"));
        }
        if place == self.inboxes.len() {
            self.inboxes.push(Inbox::new(self.peer, frame.channel));
        }
        if frame.channel.is_guaranteed() {
            return match self.inboxes[place].handle(frame, &mut self.guaranteed, shared)? {
                Intake::NoRoom => Err(Violation("messages beyond the credit given")),
                intake => Ok(intake != Intake::TooFar),
            };
        }
        let mut intake = self.inboxes[place].handle(frame, &mut self.best_effort, shared)?;
        if intake == Intake::NoRoom {
            for inbox in self.inboxes.iter_mut().filter(|inbox| !inbox.channel.is_guaranteed()) {
                let keep = (inbox.channel == frame.channel).then_some(frame.sequence);
                inbox.give_up_fragments(keep, &mut self.best_effort);
            }
            intake = self.inboxes[place].handle(frame, &mut self.best_effort, shared)?;
        }
        self.discarded += u64::from(intake != Intake::Taken);
        Ok(intake == Intake::Taken || !frame.watched)
    }

    fn window_of(&mut self, channel: Channel) -> &mut Window {
        if channel.is_guaranteed() { &mut self.guaranteed } else { &mut self.best_effort }
    }

    /// The game has read a message. Returns whether there is now credit to announce.
    pub(crate) fn on_read(&mut self, channel: Channel, len: usize) -> bool {
        self.window_of(channel).release(len + OVERHEAD);
        self.guaranteed.has_news()
    }

    /// Frees its messages, and hands the game those that were never confirmed.
    pub(crate) fn abandon(&mut self, shared: &mut Shared) {
        self.inboxes = Vec::new();
        std::mem::take(&mut self.outboxes).into_iter().for_each(|outbox| outbox.abandon(shared));
    }

    /// The memory that its messages take, near enough.
    pub(crate) fn held(&self) -> usize {
        (self.guaranteed.held + self.best_effort.held) as usize
            + self.outboxes.iter().map(Outbox::held).sum::<usize>()
    }

    /// Gives back the memory that a burst took.
    pub(crate) fn shrink(&mut self) {
        self.outboxes.iter_mut().for_each(Outbox::shrink);
        self.inboxes.iter_mut().for_each(Inbox::shrink);
    }

    pub(crate) fn add_stats(&self, stats: &mut Stats) {
        stats.messages_discarded = self.discarded;
        for outbox in &self.outboxes {
            stats.bytes_queued += outbox.queued_bytes as u64;
            stats.bytes_resent += outbox.resent_bytes;
            stats.messages_expired += outbox.expired;
        }
    }
}
