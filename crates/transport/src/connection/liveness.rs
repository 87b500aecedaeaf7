use tickwire_wire::Time;

/// The silence that makes a cut, in play and when idle. With the wait for the first unanswered packet,
/// a game hears of one within 1 s and 5 s.
const CUT_IN_PLAY_US: u64 = 650_000;
const CUT_WHEN_IDLE_US: u64 = 2_500_000;
/// Messages that come closer together than this are a stream, and a longer gap is worth a probe.
const STREAM_GAP_US: u64 = 230_000;
const SHORTEST_PROBE_GAP_US: u64 = 25_000;
const LONGEST_PROBE_GAP_US: u64 = 500_000;

/// Whether the peer is there. Silence counts from a packet that it has not answered.
#[derive(Debug)]
pub(crate) struct Liveness {
    last_heard: Time,
    /// When the last packet that asks for an ack was sent.
    pub(super) last_asked: Time,
    /// When the oldest such packet since the last news of an ack was sent.
    unanswered_since: Time,
    /// Some of those carry messages, or ask why the peer's have stopped.
    in_play: bool,
    answer_us: u64,
    /// Until the round trip is known, a slow path cannot be told from a cut one.
    is_measured: bool,
    last_message: Time,
    pub(super) stream_missed_at: Time,
    pub(super) next_probe: Time,
}

impl Liveness {
    pub(super) const fn new(now: Time) -> Self {
        Self {
            last_heard: now,
            last_asked: now,
            unanswered_since: Time::NEVER,
            in_play: false,
            answer_us: 200_000,
            is_measured: false,
            last_message: Time::ZERO,
            stream_missed_at: Time::NEVER,
            next_probe: Time::ZERO,
        }
    }

    pub(super) fn set_answer_time(&mut self, answer_us: u64, is_measured: bool) {
        (self.answer_us, self.is_measured) = (answer_us, is_measured);
    }

    pub(super) fn on_heard(&mut self, arrival: Time) {
        self.last_heard = self.last_heard.max(arrival);
    }

    /// A side that only listens has nothing unanswered, so it goes by the peer's messages instead.
    pub(crate) fn on_message(&mut self, arrival: Time) {
        let is_stream =
            arrival.micros_since(std::mem::replace(&mut self.last_message, arrival)) < STREAM_GAP_US;
        self.stream_missed_at = if is_stream { arrival.plus_micros(STREAM_GAP_US) } else { Time::NEVER };
    }

    /// Returns whether a probe must ask why a stream has stopped.
    pub(super) fn take_missed_stream(&mut self, now: Time) -> bool {
        if now < self.stream_missed_at {
            return false;
        }
        (self.stream_missed_at, self.in_play) = (Time::NEVER, true);
        self.unanswered_since == Time::NEVER
    }

    pub(super) fn on_asked(&mut self, now: Time, has_messages: bool) {
        (self.last_asked, self.unanswered_since) = (now, self.unanswered_since.min(now));
        self.in_play |= has_messages;
    }

    pub(super) fn on_answer(&mut self, arrival: Time, awaits_more: bool) {
        self.unanswered_since = if awaits_more { arrival } else { Time::NEVER };
        self.in_play &= awaits_more;
    }

    /// Time in which this side was not running is not the peer's silence.
    pub(crate) fn forgive(&mut self, now: Time, span_us: u64) {
        self.last_heard = self.last_heard.plus_micros(span_us).min(now);
        if self.unanswered_since != Time::NEVER {
            self.unanswered_since = self.unanswered_since.plus_micros(span_us).min(now);
        }
    }

    /// A peer is silent when it is not heard, and also when it is heard but does not hear us.
    pub(crate) fn silent_since(&self) -> Time {
        self.last_heard.min(self.unanswered_since)
    }

    /// When an answer is late enough to ask again. In play, the next packet's ack usually makes up for it.
    pub(crate) fn overdue_at(&self) -> Time {
        self.unanswered_since.plus_micros(self.answer_us << u32::from(self.in_play))
    }

    fn cut_us(&self) -> u64 {
        (if self.in_play && self.is_measured { CUT_IN_PLAY_US } else { CUT_WHEN_IDLE_US })
            .max(self.answer_us * 3)
    }

    /// When a client starts to look for another way: a little before its game is told.
    pub(crate) fn search_at(&self) -> Time {
        self.unanswered_since.plus_micros(self.cut_us() / 4 * 3)
    }

    pub(crate) fn cut_at(&self) -> Time {
        self.cut_at_from(self.unanswered_since)
    }

    pub(crate) fn cut_at_from(&self, silent_since: Time) -> Time {
        silent_since.plus_micros(self.cut_us())
    }

    /// Probes start close together, so that loss is not taken for a cut, and thin out as one lasts. Those
    /// that a game `waits_for` in play keep near its own rate.
    pub(super) fn probe_gap_us(&self, now: Time, waits_for: bool) -> u64 {
        let first_us = if self.in_play { self.answer_us / 4 } else { self.answer_us };
        let thinning = if self.in_play && waits_for { 512 } else { 16 };
        first_us
            .max(now.micros_since(self.unanswered_since) / thinning)
            .clamp(SHORTEST_PROBE_GAP_US, LONGEST_PROBE_GAP_US)
    }
}
