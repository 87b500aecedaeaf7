mod export;

use std::collections::VecDeque;

use rangemap::RangeSet;
use tickwire_wire::{Time, Transmit};

use super::flow::{Credit, SMALL_LEN, cost};
use super::{Cargo, Fate};
use crate::connection::{Draft, Lane, PLAY_BURST};
use crate::frame::Message;
use crate::shared::Shared;
use crate::{Channel, ChannelOptions, Event, MessageId, PeerId, Repair, SendError};

/// A fragment smaller than this is not worth its header.
const MIN_FRAGMENT_LEN: usize = 64;

/// A range of one message's bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Piece {
    sequence: u64,
    offset: u32,
    len: u32,
}

#[derive(Debug)]
struct Outgoing {
    data: Vec<u8>,
    /// The bytes that have left once.
    sent: u32,
    /// Kept only for a message that travels in fragments.
    acked: Option<Box<RangeSet<u32>>>,
    expires: Time,
    wants_receipt: bool,
    /// Acked whole, or given up.
    done: bool,
}

/// The sending end of one channel.
#[derive(Debug)]
pub(super) struct Outbox {
    pub(super) channel: Channel,
    pub(super) options: ChannelOptions,
    /// The session's turn at which this channel last sent.
    pub(super) last_turn: u64,
    peer: PeerId,
    /// Its place in the session, which its cargo names.
    place: u8,
    /// The sequence of `messages[0]`.
    first: u64,
    messages: VecDeque<Outgoing>,
    /// The first message that has not left whole.
    next_unsent: u64,
    /// The first message whose deadline has not been set: `push` does not know the time.
    next_undated: u64,
    /// The messages below this were queued behind a backlog.
    bulk_end: u64,
    resends: VecDeque<Piece>,
    /// The cost of all in `messages`, but for an oversized one.
    queued: usize,
    oversized: Option<u64>,
    pub(super) queued_bytes: usize,
    pub(super) unsent_bytes: usize,
    pub(super) resent_bytes: u64,
    pub(super) expired: u64,
    /// How many pieces have been acked.
    pub(super) landings: u64,
}

impl Outbox {
    pub(super) fn new(peer: PeerId, place: u8, channel: Channel, options: ChannelOptions) -> Self {
        Self {
            channel,
            options,
            last_turn: 0,
            peer,
            place,
            first: 0,
            messages: VecDeque::new(),
            next_unsent: 0,
            next_undated: 0,
            bulk_end: 0,
            resends: VecDeque::new(),
            queued: 0,
            oversized: None,
            queued_bytes: 0,
            unsent_bytes: 0,
            resent_bytes: 0,
            expired: 0,
            landings: 0,
        }
    }

    const fn is_ordered(&self) -> bool {
        matches!(self.channel, Channel::Ordered(_))
    }

    fn end(&self) -> u64 {
        self.first + self.messages.len() as u64
    }

    /// The message, unless it is done.
    fn live(&mut self, sequence: u64) -> Option<&mut Outgoing> {
        self.messages.get_mut(sequence.checked_sub(self.first)? as usize).filter(|message| !message.done)
    }

    /// The bytes of packet-sized messages that the queue still takes.
    pub(super) fn room(&self) -> usize {
        (self.options.queue_bytes.saturating_sub(self.queued) / cost(SMALL_LEN))
            .saturating_mul(SMALL_LEN * 15 / 16)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    pub(super) fn push(
        &mut self,
        data: &[u8],
        wants_receipt: bool,
        shared: &mut Shared,
    ) -> Result<MessageId, SendError> {
        let (sequence, cost) = (self.end(), cost(data.len()));
        if !self.takes_as_oversized(cost) && self.queued + cost > self.options.queue_bytes {
            return Err(SendError::Full);
        }
        let predecessor_waits =
            self.next_unsent < sequence && self.messages.back().is_some_and(|last| last.sent == 0);
        self.append(data, wants_receipt, shared);
        if predecessor_waits && matches!(self.channel, Channel::Latest(_)) {
            self.finish(sequence - 1, false, shared);
        }
        Ok(MessageId(sequence))
    }

    fn takes_as_oversized(&self, cost: usize) -> bool {
        cost > self.options.queue_bytes && self.oversized.is_none()
    }

    fn append(&mut self, data: &[u8], wants_receipt: bool, shared: &mut Shared) {
        if self.takes_as_oversized(cost(data.len())) {
            self.oversized = Some(self.end());
        } else {
            self.queued += cost(data.len());
        }
        self.queued_bytes += data.len();
        self.unsent_bytes += data.len();
        let data = shared.pool.copy_of(data);
        self.messages.push_back(Outgoing {
            data,
            sent: 0,
            acked: None,
            expires: Time::NEVER,
            wants_receipt,
            done: false,
        });
        if self.channel.is_guaranteed() && self.unsent_bytes > PLAY_BURST {
            self.bulk_end = self.end();
        }
    }

    /// The memory that it takes, near enough.
    pub(super) fn held(&self) -> usize {
        self.queued_bytes + self.messages.len() * cost(0)
    }

    /// Gives up what has waited past its deadline, and what has had `answer_us` more to be acked.
    pub(super) fn expire(&mut self, now: Time, answer_us: u64, shared: &mut Shared) {
        if self.channel.is_guaranteed() {
            return;
        }
        let undated = self.next_undated.saturating_sub(self.first) as usize;
        self.messages.range_mut(undated..).for_each(|message| message.expires = now + self.options.deadline);
        self.next_undated = self.end();
        while !self.is_empty() && now >= self.deadline(answer_us) {
            self.finish(self.first, false, shared);
        }
        while self.live(self.next_unsent).is_some_and(|message| message.sent == 0 && now > message.expires) {
            self.finish(self.next_unsent, false, shared);
        }
    }

    pub(super) fn deadline(&self, answer_us: u64) -> Time {
        self.messages.front().map_or(Time::NEVER, |oldest| oldest.expires.plus_micros(answer_us))
    }

    /// The part of the next message that has never left, if there is credit for it.
    fn fresh(&self, credit: &Credit) -> Option<Piece> {
        let Outgoing { data, sent, .. } = self.messages.get((self.next_unsent - self.first) as usize)?;
        let paid = *sent > 0 || !self.channel.is_guaranteed() || credit.covers(data.len());
        paid.then_some(Piece { sequence: self.next_unsent, offset: *sent, len: data.len() as u32 - sent })
    }

    pub(super) fn lane(&self) -> Lane {
        if self.next_unsent < self.bulk_end { Lane::Bulk } else { Lane::Play }
    }

    pub(super) fn is_ready(&self, credit: &Credit) -> bool {
        !self.resends.is_empty() || self.fresh(credit).is_some()
    }

    /// What is unsent or to be resent. Many resends are not counted, and stand for more than a packet.
    pub(super) fn waiting_bytes(&self) -> usize {
        let resends = match self.resends.len() {
            ..=4 => self.resends.iter().map(|piece| piece.len as usize).sum(),
            _ => Transmit::MAX_LEN,
        };
        self.unsent_bytes + resends
    }

    /// Whether its next message has no repair, and awaits no ack.
    pub(super) fn can_follow_source(&self) -> bool {
        self.options.repair == Repair::Off
            && !self.channel.resends()
            && self.messages.get((self.next_unsent - self.first) as usize).is_some_and(|it| !it.wants_receipt)
    }

    /// Writes what fits: resends first.
    pub(super) fn write(
        &mut self,
        now: Time,
        draft: &mut Draft<'_, '_>,
        credit: &mut Credit,
        shared: &mut Shared,
    ) {
        while let Some(&piece) = self.resends.front() {
            if self.live(piece.sequence).is_none_or(|message| now > message.expires) {
                self.resends.pop_front();
                self.finish(piece.sequence, false, shared);
                continue;
            }
            let Some(len) = self.write_piece(piece, draft) else { return };
            self.resent_bytes += u64::from(len);
            draft.load.has_resend = true;
            self.resends.pop_front();
            if len < piece.len {
                self.resends.push_front(Piece { offset: piece.offset + len, len: piece.len - len, ..piece });
            }
        }
        while let Some(piece) = self.fresh(credit) {
            let Some(len) = self.write_piece(piece, draft) else { return };
            let message = &mut self.messages[(piece.sequence - self.first) as usize];
            if piece.offset == 0 && self.channel.is_guaranteed() {
                credit.spend(message.data.len());
            }
            message.sent += len;
            self.unsent_bytes -= len as usize;
            if len == piece.len {
                self.next_unsent += 1;
                if !message.wants_receipt && !self.channel.resends() {
                    self.finish(piece.sequence, true, shared);
                }
                self.skip_done();
            }
        }
    }

    /// Writes the piece, or the start of it, and returns how much of it that was.
    fn write_piece(&self, piece: Piece, draft: &mut Draft<'_, '_>) -> Option<u32> {
        let message = &self.messages[(piece.sequence - self.first) as usize];
        let mut frame = Message {
            channel: self.channel,
            watched: message.wants_receipt || matches!(self.channel, Channel::Timely(_)),
            sequence: piece.sequence,
            total_len: message.data.len(),
            offset: piece.offset as usize,
            data: &message.data[piece.offset as usize..][..piece.len as usize],
        };
        let (room, resends) = (draft.room(), self.channel.resends());
        let awaits_ack = resends || frame.watched;
        if awaits_ack && draft.is_past_source {
            return None;
        } else if frame.header_len() + frame.data.len() > room {
            if frame.total_len <= draft.whole_message_len {
                return None;
            }
            frame.data = &frame.data[..room.min(frame.data.len() - 1)];
            let len = room.checked_sub(frame.header_len()).filter(|len| *len >= MIN_FRAGMENT_LEN)?;
            frame.data = &frame.data[..len.min(frame.data.len())];
        }
        frame.write(&mut draft.writer);
        let piece = Piece { len: frame.data.len() as u32, ..piece };
        draft.load.messages += usize::from(!matches!(self.channel, Channel::Latest(_)));
        if awaits_ack {
            draft.carry(Cargo::Message { outbox: self.place, piece }, resends);
        }
        Some(piece.len)
    }

    pub(super) fn settle(&mut self, piece: Piece, fate: Fate, shared: &mut Shared) {
        let resends = self.channel.resends();
        self.landings += u64::from(fate == Fate::Acked);
        let Some(message) = self.live(piece.sequence) else { return };
        let (whole, range) = (0..message.data.len() as u32, piece.offset..piece.offset + piece.len);
        match fate {
            Fate::Acked if range == whole => self.finish(piece.sequence, true, shared),
            Fate::Acked => {
                let acked = message.acked.get_or_insert_default();
                acked.insert(range);
                if acked.first() == Some(&whole) {
                    self.finish(piece.sequence, true, shared);
                }
            }
            _ if resends => {
                if message.acked.as_ref().is_none_or(|acked| acked.gaps(&range).next().is_some()) {
                    self.resends.push_back(piece);
                }
            }
            Fate::Lost => self.finish(piece.sequence, false, shared),
            Fate::Overdue => {}
        }
    }

    /// Ends a message's life, if it still has one, and tells the game what it should know.
    fn finish(&mut self, sequence: u64, arrived: bool, shared: &mut Shared) {
        let (peer, channel, id) = (self.peer, self.channel, MessageId(sequence));
        let Some(message) = self.live(sequence) else { return };
        message.done = true;
        let (wants_receipt, sent, len) = (message.wants_receipt, message.sent as usize, message.data.len());
        self.expired += u64::from(sent == 0 && sequence >= self.next_unsent);
        self.unsent_bytes -= len - sent;
        self.skip_done();
        // An ordered message is handed over only when all before it are, so it is unconfirmed until then.
        if !self.is_ordered() {
            let data = self.take_data(sequence);
            if !arrived && (wants_receipt || channel.resends()) {
                let data = shared.arena.adopt(data, &mut shared.pool);
                shared.events.push_back(Event::Unconfirmed { peer, channel, id, data });
            } else {
                if wants_receipt {
                    shared.events.push_back(Event::Receipt { peer, channel, id });
                }
                shared.pool.recycle(data);
            }
        }
        while let Some(oldest) = self.messages.front().filter(|oldest| oldest.done) {
            if self.is_ordered() {
                if oldest.wants_receipt {
                    shared.events.push_back(Event::Receipt { peer, channel, id: MessageId(self.first) });
                }
                shared.pool.recycle(self.take_data(self.first));
            }
            self.messages.pop_front();
            self.first += 1;
            self.queued -= cost(0);
        }
        while self.resends.pop_front_if(|piece| piece.sequence < self.first).is_some() {}
    }

    fn take_data(&mut self, sequence: u64) -> Vec<u8> {
        let data = std::mem::take(&mut self.messages[(sequence - self.first) as usize].data);
        self.queued_bytes -= data.len();
        if self.oversized == Some(sequence) {
            (self.oversized, self.queued) = (None, self.queued + cost(0));
        } else {
            self.queued -= data.len();
        }
        data
    }

    fn skip_done(&mut self) {
        while self.messages.get((self.next_unsent - self.first) as usize).is_some_and(|message| message.done)
        {
            self.next_unsent += 1;
        }
    }

    /// Hands back all that a close cuts off.
    pub(super) fn abandon(self, shared: &mut Shared) {
        let (peer, channel) = (self.peer, self.channel);
        for (message, id) in self.messages.into_iter().zip((self.first..).map(MessageId)) {
            let pending = !message.done || matches!(channel, Channel::Ordered(_));
            if pending && (message.wants_receipt || channel.resends()) {
                shared.events.push_back(Event::Unconfirmed { peer, channel, id, data: message.data.into() });
            }
        }
    }

    pub(super) fn shrink(&mut self) {
        self.messages.shrink_to_fit();
        self.resends.shrink_to_fit();
    }
}
