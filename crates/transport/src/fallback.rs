//! A client's choice between its paths of the best rank, such as UDP, and the others, such as TCP.
//!
//! A search lands on a worse path when nothing else answers. This tries the worst, which is a stream if there is one, when the
//! best is throttled, and finds the way back.

use tickwire_wire::{Path, Time, Transmit};

use crate::connection::Connection;
use crate::handshake::noise::Secrets;
use crate::handshake::{Body, Dial, Packet, VERSIONS};

const SECOND: u64 = 1_000_000;
/// How long a move may go unanswered.
const MOVE_US: u64 = 2 * SECOND;
/// Each kind's rate is measured for this long, and the stream's must be so many times the other's.
const TRIAL_US: u64 = 3 * SECOND;
const FAR_BETTER: f32 = 2.0;
/// The least stay on a stream: after a path has died, and after one was throttled, which a Hello does not show.
const FIRST_STAY_US: u64 = 5 * SECOND;
const THROTTLED_STAY_US: u64 = 60 * SECOND;
/// A return that lasts less than this doubles the next stay.
const SETTLED_US: u64 = 60 * SECOND;
/// The pause after a trial that showed nothing. It doubles too.
const FIRST_TRIAL_GAP_US: u64 = 30 * SECOND;
const LONGEST_US: u64 = 600 * SECOND;
/// A path is taken again once it has answered so many Hellos in a row. With no answer they thin out.
const ANSWERS: u8 = 3;
const HELLO_GAPS_US: [u64; 2] = [SECOND, 8 * SECOND];

/// The bytes that had come and gone at a time.
#[derive(Clone, Copy, Debug)]
struct Mark(Time, [u64; 2]);

impl Mark {
    fn rates_until(self, later: Self) -> [f32; 2] {
        [0, 1]
            .map(|way| later.1[way].saturating_sub(self.1[way]) as f32 / later.0.micros_since(self.0) as f32)
    }
}

#[derive(Clone, Copy, Debug)]
enum Stage {
    /// On a path of the best rank, which may have been throttled since a mark.
    Home(Option<Mark>),
    /// On the way to a stream, from a path that gave these rates.
    Leaving([f32; 2]),
    Trial {
        before: [f32; 2],
        start: Mark,
    },
    /// On a worse path. `turn` picks the path that is asked, and `attempt` is that of a Hello that has had no answer.
    Away {
        turn: usize,
        attempt: Option<u64>,
        answers: u8,
        gap_us: u64,
    },
}

const AWAY: Stage = Stage::Away { turn: 0, attempt: None, answers: 0, gap_us: HELLO_GAPS_US[0] };

#[derive(Debug)]
pub(crate) struct Fallback {
    stage: Stage,
    next_step: Time,
    hello: Option<(Path, u64)>,
    stay_us: u64,
    /// Until then, leaving again counts as flapping.
    unsettled_until: Time,
    next_trial: Time,
    trial_gap_us: u64,
}

impl Fallback {
    pub(crate) const fn new() -> Self {
        Self {
            stage: Stage::Home(None),
            next_step: Time::NEVER,
            hello: None,
            stay_us: 0,
            unsettled_until: Time::ZERO,
            next_trial: Time::ZERO,
            trial_gap_us: FIRST_TRIAL_GAP_US,
        }
    }

    pub(crate) const fn deadline(&self) -> Time {
        if self.hello.is_some() { Time::ZERO } else { self.next_step }
    }

    /// Puts off what is due, while the server is suspended.
    pub(crate) fn wait(&mut self, now: Time) {
        self.next_step = self.next_step.max(now.plus_micros(SECOND));
    }

    /// `paths` has several ranks, and `slot` leads an answer back here.
    pub(crate) fn steer(
        &mut self,
        now: Time,
        connection: &mut Connection,
        (paths, slot): (&[Path], u32),
        secrets: &mut Secrets,
    ) {
        let (mark, is_throttled) = (Mark(now, connection.bytes()), connection.is_throttled(now));
        let ranks = || paths.iter().map(|path| path.rank);
        let [best, worst] = [ranks().min(), ranks().max()].map(|rank| rank.unwrap_or(0));
        let of_rank = |rank| paths.iter().copied().filter(move |path| path.rank == rank);
        match (self.stage, connection.routes.current.rank <= best) {
            (Stage::Home(_), false) => self.stay(now, FIRST_STAY_US),
            (Stage::Leaving(before), false) => {
                self.enter(Stage::Trial { before, start: mark }, now, TRIAL_US)
            }
            (Stage::Trial { .. }, true) => self.come_home(),
            (Stage::Away { .. }, true) => {
                self.unsettled_until = now.plus_micros(SETTLED_US);
                self.come_home();
            }
            (Stage::Home(_), true) if !is_throttled || now < self.next_trial => self.come_home(),
            (Stage::Home(None), true) => self.enter(Stage::Home(Some(mark)), now, TRIAL_US),
            _ if now < self.next_step => {}
            (Stage::Home(Some(start)), true) => {
                connection.move_to(of_rank(worst));
                self.next_trial = now.plus_micros(self.trial_gap_us);
                self.trial_gap_us = (2 * self.trial_gap_us).min(LONGEST_US);
                self.enter(Stage::Leaving(start.rates_until(mark)), now, MOVE_US);
            }
            (Stage::Leaving(_), true) => {
                connection.move_to(std::iter::empty());
                self.come_home();
            }
            (Stage::Trial { before, start }, false) => {
                let after = start.rates_until(mark);
                let busier = usize::from(after[1] > after[0]);
                if connection.routes.is_trying() {
                    // The way back has not answered.
                    connection.move_to(std::iter::empty());
                    self.stay(now, FIRST_STAY_US);
                } else if after[busier] >= FAR_BETTER * before[busier] {
                    (self.next_trial, self.trial_gap_us) = (now, FIRST_TRIAL_GAP_US);
                    self.stay(now, THROTTLED_STAY_US);
                } else {
                    connection.move_to(of_rank(best));
                    self.next_step = now.plus_micros(MOVE_US);
                }
            }
            (Stage::Away { turn, answers: ANSWERS.., .. }, false) => {
                connection.move_to(of_rank(best).cycle().nth(turn).into_iter());
                self.enter(AWAY, now, MOVE_US);
            }
            (Stage::Away { turn, attempt, answers, gap_us }, false) => {
                connection.move_to(std::iter::empty());
                let (turn, answers, gap_us) = match attempt {
                    Some(_) => ((turn + 1) % of_rank(best).count(), 0, (2 * gap_us).min(HELLO_GAPS_US[1])),
                    None => (turn, answers, gap_us),
                };
                let attempt = Dial::new_attempt(slot, secrets);
                self.hello = of_rank(best).cycle().nth(turn).map(|path| (path, attempt));
                let wait_us = gap_us.max(2 * connection.answer_time_us());
                self.enter(Stage::Away { turn, attempt: Some(attempt), answers, gap_us }, now, wait_us);
            }
        }
    }

    const fn enter(&mut self, stage: Stage, now: Time, span_us: u64) {
        (self.stage, self.next_step) = (stage, now.plus_micros(span_us));
    }

    const fn come_home(&mut self) {
        (self.stage, self.next_step) = (Stage::Home(None), Time::NEVER);
    }

    fn stay(&mut self, now: Time, least_us: u64) {
        let doubled_us = if now < self.unsettled_until { 2 * self.stay_us } else { 0 };
        self.stay_us = doubled_us.clamp(least_us, LONGEST_US);
        self.enter(AWAY, now, self.stay_us);
    }

    /// A Hello costs the server no state, and does not move the session.
    pub(crate) fn poll_transmit(&mut self, buffer: &mut [u8]) -> Option<Transmit> {
        let (path, attempt) = self.hello.take()?;
        let hello = Packet { attempt, body: Body::Hello { offered: VERSIONS, resumes: true, route: 0 } };
        Some(Transmit { path, len: hello.write(buffer) })
    }

    /// Returns whether it answers the last Hello.
    pub(crate) fn handle_answer(&mut self, arrival: Time, answer: &Packet<'_>) -> bool {
        let Stage::Away { attempt, answers, gap_us, .. } = &mut self.stage else { return false };
        let is_awaited = matches!(answer.body, Body::Challenge { .. }) && *attempt == Some(answer.attempt);
        if is_awaited {
            (*attempt, *answers, *gap_us) = (None, *answers + 1, HELLO_GAPS_US[0]);
            self.next_step = self.next_step.min(arrival.plus_micros(*gap_us));
        }
        is_awaited
    }
}
