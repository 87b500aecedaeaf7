//! KCP's core: numbers, acks, resends and windows. It does no I/O.

use std::collections::VecDeque;
use std::time::Duration;

use tickwire_wire::Time;

use super::KcpOptions;
use super::segment::{ACK, ASK_WINDOW, DATA, HEADER_LEN, Segment, TELL_WINDOW};
use crate::Ending;

const FIRST_RTO: Duration = Duration::from_millis(200);
const LONGEST_RTO: Duration = Duration::from_secs(60);
const WINDOW_PROBE: Duration = Duration::from_millis(500);
/// After so many sends of a segment, only the clock sends it again.
const MAX_FAST_SENDS: u32 = 5;

/// A part of a message, and how many follow it.
type Fragment = (Vec<u8>, u8);

struct Outgoing {
    fragment: Fragment,
    is_acked: bool,
    sends: u32,
    stamp: u32,
    /// How often one that was sent later has been acked.
    skips: u32,
    wait: Duration,
    resend_at: Time,
}

pub(super) struct Arq {
    pub(super) conversation: u32,
    /// From number `oldest` on. The first `in_flight` have been sent.
    outgoing: VecDeque<Outgoing>,
    oldest: u32,
    in_flight: usize,
    pub(super) backlog: usize,
    /// From number `expected` on.
    incoming: VecDeque<Option<Fragment>>,
    expected: u32,
    /// Numbers and stamps.
    acks: Vec<(u32, u32)>,
    ack_at: Time,
    owes_window: bool,
    peer_window: usize,
    probe_at: Time,
    /// Smoothed, and its deviation.
    rtt: Option<(Duration, Duration)>,
    congestion_window: f32,
    threshold: f32,
    /// Since when the peer has owed us an answer.
    waiting_since: Option<Time>,
}

/// Numbers and stamps wrap.
const fn is_before(a: u32, b: u32) -> bool {
    (a.wrapping_sub(b) as i32) < 0
}

const fn stamp(now: Time) -> u32 {
    (now.as_micros() / 1000) as u32
}

impl Arq {
    pub(super) const fn new(conversation: u32) -> Self {
        Self {
            conversation,
            outgoing: VecDeque::new(),
            oldest: 0,
            in_flight: 0,
            backlog: 0,
            incoming: VecDeque::new(),
            expected: 0,
            acks: Vec::new(),
            ack_at: Time::NEVER,
            owes_window: false,
            peer_window: 32,
            probe_at: Time::ZERO,
            rtt: None,
            congestion_window: 1.0,
            threshold: 2.0,
            waiting_since: None,
        }
    }

    pub(super) fn queue(&mut self, data: &[u8], options: &KcpOptions) {
        let mut pieces = data.chunks(options.room() - HEADER_LEN);
        // An empty message is a segment too.
        for following in (0..pieces.len().max(1)).rev() {
            let fragment = (
                pieces.next().unwrap_or_default().to_vec(),
                if options.stream { 0 } else { following as u8 },
            );
            self.backlog += HEADER_LEN + fragment.0.len();
            let (wait, resend_at) = (Duration::ZERO, Time::ZERO);
            self.outgoing.push_back(Outgoing {
                fragment,
                is_acked: false,
                sends: 0,
                stamp: 0,
                skips: 0,
                wait,
                resend_at,
            });
        }
    }

    /// Whether the peer has acked any data.
    pub(super) const fn has_delivered(&self) -> bool {
        self.oldest != 0
    }

    /// The next that has come in order.
    pub(super) fn poll(&mut self) -> Option<Fragment> {
        let fragment = self.incoming.front_mut()?.take()?;
        self.incoming.pop_front();
        self.expected = self.expected.wrapping_add(1);
        Some(fragment)
    }

    pub(super) fn input(&mut self, datagram: &[u8], now: Time, options: &KcpOptions) {
        let (conversation, mut newest) = (self.conversation, None);
        for segment in Segment::each(datagram).take_while(|segment| segment.conversation == conversation) {
            self.peer_window = segment.window.into();
            match segment.command {
                DATA => self.take_data(segment, now, options),
                ACK => {
                    let place = segment.number.wrapping_sub(self.oldest) as usize;
                    if place < self.in_flight {
                        self.outgoing[place].is_acked = true;
                        newest = Some(segment);
                    }
                    self.sample(Duration::from_millis(stamp(now).wrapping_sub(segment.stamp).into()));
                }
                _ => self.owes_window |= segment.command == ASK_WINDOW,
            }
            self.release(segment.expected);
        }
        if let Some(ack) = newest.filter(|ack| is_before(self.oldest, ack.number)) {
            let earlier = self.outgoing.iter_mut().take(ack.number.wrapping_sub(self.oldest) as usize);
            earlier
                .for_each(|it| it.skips = it.skips.saturating_add((!is_before(ack.stamp, it.stamp)).into()));
        }
        // A peer that says that it has no room is there.
        if self.peer_window == 0 {
            self.waiting_since = None;
        }
    }

    fn take_data(&mut self, segment: Segment<'_>, now: Time, options: &KcpOptions) {
        let (place, window) =
            (segment.number.wrapping_sub(self.expected) as usize, options.receive_window.into());
        if place < window {
            self.incoming.resize(self.incoming.len().max(place + 1), None);
            self.incoming[place].get_or_insert_with(|| (segment.data.into(), segment.following));
        } else if !is_before(segment.number, self.expected) {
            return;
        }
        self.acks.push((segment.number, segment.stamp));
        // A sender that has used half the window should not wait.
        self.ack_at =
            self.ack_at.min(if 2 * self.acks.len() >= window { now } else { now + options.interval });
    }

    /// Forgets what is acked from the front on, and all below `expected`.
    fn release(&mut self, expected: u32) {
        while self.in_flight > 0
            && let Some(done) =
                self.outgoing.pop_front_if(|it| it.is_acked || is_before(self.oldest, expected))
        {
            self.backlog -= HEADER_LEN + done.fragment.0.len();
            (self.oldest, self.in_flight, self.waiting_since) =
                (self.oldest.wrapping_add(1), self.in_flight - 1, None);
            let growth =
                if self.congestion_window < self.threshold { 1.0 } else { self.congestion_window.recip() };
            self.congestion_window = (self.congestion_window + growth).min(self.peer_window.max(1) as f32);
        }
    }

    fn sample(&mut self, rtt: Duration) {
        if rtt < LONGEST_RTO {
            let blend = |(mean, deviation): (Duration, Duration)| {
                ((7 * mean + rtt) / 8, (3 * deviation + mean.abs_diff(rtt)) / 4)
            };
            self.rtt = Some(self.rtt.map_or((rtt, rtt / 2), blend));
        }
    }

    fn rto(&self, options: &KcpOptions) -> Duration {
        let least = Duration::from_millis(if options.nodelay { 30 } else { 100 });
        self.rtt.map_or(FIRST_RTO, |(mean, deviation)| {
            (mean + options.interval.max(4 * deviation)).clamp(least, LONGEST_RTO)
        })
    }

    /// Gives `send` each segment that is due, and returns when the next is.
    pub(super) fn flush(
        &mut self,
        now: Time,
        options: &KcpOptions,
        mut send: impl FnMut(Segment<'_>),
    ) -> Result<Time, Ending> {
        // What is whole is handed on at once, so the whole window is always free.
        let (conversation, window, expected) = (self.conversation, options.receive_window, self.expected);
        let blank = Segment { conversation, window, expected, ..Segment::default() };
        let (mut has_sent, mut due) =
            self.send_data(now, options, |data| send(Segment { conversation, window, expected, ..data }));
        if self.peer_window == 0 && !self.outgoing.is_empty() {
            if now >= self.probe_at {
                send(Segment { command: ASK_WINDOW, ..blank });
                (has_sent, self.probe_at) = (true, now + WINDOW_PROBE);
            }
            due = due.min(self.probe_at);
        }
        if std::mem::take(&mut self.owes_window) {
            send(Segment { command: TELL_WINDOW, ..blank });
        }
        if has_sent || now >= self.ack_at {
            // `expected` covers those below it. The last is sent anyway, for its stamp.
            let last = self.acks.pop();
            let acks = self.acks.drain(..).filter(|(number, _)| !is_before(*number, expected)).chain(last);
            acks.for_each(|(number, stamp)| send(Segment { command: ACK, number, stamp, ..blank }));
            self.ack_at = Time::NEVER;
        }
        if !self.outgoing.is_empty() {
            let dead_at = *self.waiting_since.get_or_insert(now) + options.dead_after;
            due = Some(due.min(dead_at)).filter(|_| now < dead_at).ok_or(Ending::Failed)?;
        }
        Ok(due.min(self.ack_at))
    }

    /// Returns whether it sent any, and when it will next.
    fn send_data(
        &mut self,
        now: Time,
        options: &KcpOptions,
        mut send: impl FnMut(Segment<'_>),
    ) -> (bool, Time) {
        let congestion = if options.congestion_window { self.congestion_window as usize } else { usize::MAX };
        let window = congestion.min(self.peer_window).min(options.send_window.into());
        self.in_flight = self.in_flight.max(window.min(self.outgoing.len()));
        let (rto, half) = (self.rto(options), (self.in_flight as f32 / 2.0).max(2.0));
        let (mut has_sent, mut due) = (false, Time::NEVER);
        for (place, it) in
            self.outgoing.iter_mut().take(self.in_flight).enumerate().filter(|(_, it)| !it.is_acked)
        {
            if it.sends == 0 {
                it.wait = rto;
            } else if now >= it.resend_at {
                it.wait = (it.wait + if options.nodelay { it.wait / 2 } else { it.wait }).min(LONGEST_RTO);
                (self.threshold, self.congestion_window) = (half, 1.0);
            } else if (1..=it.skips).contains(&options.resend) && it.sends <= MAX_FAST_SENDS {
                (self.threshold, self.congestion_window) = (half, self.congestion_window.min(half));
            } else {
                due = due.min(it.resend_at);
                continue;
            }
            (it.sends, it.skips, it.stamp, it.resend_at) =
                (it.sends.saturating_add(1), 0, stamp(now), now + it.wait);
            let (number, (data, following)) = (self.oldest.wrapping_add(place as u32), &it.fragment);
            send(Segment {
                command: DATA,
                following: *following,
                stamp: it.stamp,
                number,
                data,
                ..Segment::default()
            });
            (has_sent, due) = (true, due.min(it.resend_at));
        }
        (has_sent, due)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends 300 messages one way, over a link of 20 ms that loses a fifth, and returns how long that took and the segments sent.
    fn transfer(options: &KcpOptions, first: u32, start: Time) -> (Duration, usize) {
        let mut ends = [(); 2].map(|()| Arq { oldest: first, expected: first, ..Arq::new(7) });
        let messages = Vec::from_iter((0..300).map(|number| vec![number as u8; number * 13]));
        messages.iter().for_each(|message| ends[0].queue(message, options));
        let (mut random, mut link, mut got, mut count) =
            (fastrand::Rng::with_seed(1), VecDeque::new(), vec![vec![]], 0);
        for now in (0..).map(|ms| start.plus_micros(ms * 1000)) {
            while let Some((_, to, datagram)) =
                link.pop_front_if(|it: &mut (Time, usize, Vec<u8>)| it.0 <= now)
            {
                ends[to].input(&datagram, now, options);
            }
            while let Some((data, following)) = ends[1].poll() {
                got.last_mut().unwrap().extend(data);
                got.extend((following == 0).then(Vec::new));
            }
            for (side, end) in ends.iter_mut().enumerate() {
                let due = end.flush(now, options, |segment| {
                    let mut datagram = Vec::new();
                    segment.write(&mut datagram);
                    count += usize::from(side == 0);
                    link.extend((random.u8(..5) > 0).then_some((
                        now.plus_micros(20_000),
                        1 - side,
                        datagram,
                    )));
                });
                assert!(due.unwrap() > now);
            }
            if ends[0].backlog == 0 {
                assert!(got[..300] == messages);
                return (now - start, count);
            }
        }
        unreachable!()
    }

    #[test]
    fn each_preset_delivers_under_loss_and_numbers_and_stamps_wrap() {
        let presets = [KcpOptions::normal(), KcpOptions::fast(), KcpOptions::turbo()];
        let results = presets.map(|preset| {
            let options = KcpOptions { dead_after: Duration::from_secs(600), ..preset };
            let result = transfer(&options, 0, Time::ZERO);
            assert_eq!(
                transfer(&options, u32::MAX - 99, Time::from_micros(u64::from(u32::MAX - 99) * 1000)),
                result
            );
            result
        });
        assert!(results.is_sorted_by(|a, b| a.0 > b.0), "{results:?}");
        // There are 582 segments.
        assert!(results.iter().all(|(_, sent)| (700..1000).contains(sent)), "{results:?}");
    }

    #[test]
    fn a_line_fails_once_a_segment_has_had_no_ack_for_10_seconds() {
        let (mut arq, options) = (Arq::new(0), KcpOptions::turbo());
        arq.queue(b"waits", &options);
        let fates =
            [0, 9_999_999, 10_000_000].map(|us| arq.flush(Time::from_micros(us), &options, |_| {}).err());
        assert_eq!(fates, [None, None, Some(Ending::Failed)]);
    }

    #[test]
    fn a_peer_with_no_room_is_asked_until_it_falls_silent() {
        let (mut arq, options, mut full) = (Arq::new(0), KcpOptions::turbo(), Vec::new());
        Segment { command: TELL_WINDOW, ..Segment::default() }.write(&mut full);
        arq.queue(b"waits", &options);
        let death = (0..100).find(|second| {
            let (now, mut commands) = (Time::from_micros(second * 1_000_000), Vec::new());
            if *second <= 30 {
                arq.input(&full, now, &options);
            }
            let fate = arq.flush(now, &options, |segment| commands.push(segment.command));
            assert_eq!(commands, [ASK_WINDOW]);
            fate == Err(Ending::Failed)
        });
        assert_eq!(death, Some(40));
    }
}
