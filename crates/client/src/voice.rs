//! One speaker's frames, back in order and on the beat.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use tickwire_wire::Time;

/// In frames: the least and the most delay, and the most that wait.
const MIN_DELAY: u32 = 2;
const MAX_DELAY: u32 = 20;
const MAX_WAITING: usize = 32;
/// After so many frames with none late, the delay is one shorter.
const CALM: u32 = 250;

/// What to play next.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sound {
    /// A frame, as it was spoken.
    Frame(Bytes),
    /// One frame is lost, and the decoder should conceal it.
    Gap,
}

/// Delays one speaker by just enough to hide the network's jitter. A late frame lengthens the delay at once, and a calm shortens it
/// for the next burst of speech.
#[derive(Clone, Debug)]
pub struct JitterBuffer {
    frame: Duration,
    delay: u32,
    calm: u32,
    /// The number of the first of `waiting`.
    next: Option<u16>,
    waiting: VecDeque<Option<Bytes>>,
    /// When that is to be played, while the speaker speaks.
    due: Option<Time>,
}

impl JitterBuffer {
    /// For frames that each last this long, such as 20 ms.
    pub const fn new(frame: Duration) -> Self {
        Self { frame, delay: MIN_DELAY + 1, calm: 0, next: None, waiting: VecDeque::new(), due: None }
    }

    /// Takes what an [`Event::Voice`](crate::Event::Voice) has.
    pub fn insert(&mut self, now: Time, number: u16, frame: Bytes) {
        let ahead = number.wrapping_sub(*self.next.get_or_insert(number)).cast_signed();
        if usize::from(ahead.unsigned_abs()) >= MAX_WAITING {
            // A long cut, or a speaker who counts anew.
            *self = Self { delay: self.delay, next: Some(number), ..Self::new(self.frame) };
            return self.insert(now, number, frame);
        }
        let Ok(place) = usize::try_from(ahead) else {
            if self.delay < MAX_DELAY {
                (self.delay, self.calm, self.due) = (self.delay + 1, 0, self.due.map(|due| due + self.frame));
            }
            return;
        };
        self.waiting.resize(self.waiting.len().max(place + 1), None);
        self.waiting[place] = Some(frame);
        self.due.get_or_insert(now + self.frame * self.delay.saturating_sub(place as u32));
    }

    /// The next sound that is due. Call it until it returns `None`. A silent speaker has no gaps.
    pub fn poll(&mut self, now: Time) -> Option<Sound> {
        let due = self.due.take_if(|due| *due <= now)?;
        let sound = self.waiting.pop_front()?.map_or(Sound::Gap, Sound::Frame);
        (self.due, self.next) = (Some(due + self.frame), self.next.map(|next| next.wrapping_add(1)));
        self.calm = (self.calm + 1) % CALM;
        self.delay -= u32::from(self.calm == 0 && self.delay > MIN_DELAY);
        Some(sound)
    }

    /// How long the first frame of a burst waits.
    pub fn delay(&self) -> Duration {
        self.frame * self.delay
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each frame is its own number. Gives each sound with its millisecond.
    fn heard(buffer: &mut JitterBuffer, arrivals: &[(u64, u16)]) -> Vec<(u64, Option<u8>)> {
        let mut sounds = Vec::new();
        for ms in 0..2000 {
            let now = Time::from_micros(ms * 1000);
            for (_, number) in arrivals.iter().filter(|(at, _)| *at == ms) {
                buffer.insert(now, *number, vec![*number as u8].into());
            }
            sounds.extend(
                buffer.poll(now).map(|it| (ms, if let Sound::Frame(it) = it { Some(it[0]) } else { None })),
            );
        }
        sounds
    }

    #[test]
    fn frames_come_in_order_on_the_beat_with_losses_marked_and_silence_not() {
        let arrivals = [(0, 65534), (45, 0), (50, 65535), (81, 2), (1000, 3)];
        let sounds = heard(&mut JitterBuffer::new(Duration::from_millis(20)), &arrivals);
        assert_eq!(
            sounds,
            [(60, Some(254)), (80, Some(255)), (100, Some(0)), (120, None), (140, Some(2)), (1060, Some(3))]
        );
    }

    #[test]
    fn a_late_frame_lengthens_the_delay_and_a_jump_starts_afresh() {
        let mut buffer = JitterBuffer::new(Duration::from_millis(20));
        let sounds = heard(&mut buffer, &[(0, 0), (40, 2), (90, 1), (500, 200)]);
        assert_eq!(sounds, [(60, Some(0)), (80, None), (120, Some(2)), (580, Some(200))]);
        assert_eq!(buffer.delay(), Duration::from_millis(80));
    }
}
