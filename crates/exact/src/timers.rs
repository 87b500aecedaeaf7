use std::collections::VecDeque;

use tickwire_wire::{DecodeError, Decoder, EncodeError, Encoder, Field, Schema, Tick, Version, Wire};

/// A timer's slot is its tick modulo this. Saved timers go slot by slot, so it is part of their format.
const SLOTS: u64 = 64;
const MAX_TIMERS: u32 = 1 << 20;

/// Names a timer. No other of the same [`Timers`] ever has it, so it is safe to keep after the timer has gone.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[wire(crate = tickwire_wire)]
pub struct TimerId {
    due: Tick,
    #[wire(varint)]
    number: u64,
}

impl TimerId {
    /// The tick at which it fires.
    pub const fn due(self) -> Tick {
        self.due
    }

    /// That tick and its number, for another language.
    pub const fn to_bits(self) -> [u64; 2] {
        [self.due.0, self.number]
    }

    /// Undoes that.
    pub const fn from_bits([due, number]: [u64; 2]) -> Self {
        Self { due: Tick(due), number }
    }
}

/// A timer was not scheduled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at most {MAX_TIMERS} timers can wait at once")]
#[non_exhaustive]
pub struct TooManyTimers;

/// A wheel of timers that each hold a `T`. They fire in order of tick, and within a tick in the order of scheduling.
///
/// In each step, [`poll`](Self::poll) until there is no more. Timers may be scheduled and cancelled in
/// between, which is how one repeats. Once warm it allocates nothing, and nor does `clone_from`.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Timers<T> {
    /// Each is in the order of firing, so one that is laps away is never looked at.
    slots: [VecDeque<(TimerId, T)>; SLOTS as usize],
    /// No timer is due before this.
    hand: Tick,
    scheduled: u64,
    len: u32,
}

impl<T> Timers<T> {
    /// None yet.
    pub const fn new() -> Self {
        Self { slots: [const { VecDeque::new() }; _], hand: Tick(0), scheduled: 0, len: 0 }
    }

    /// How many are waiting.
    pub const fn len(&self) -> usize {
        self.len as usize
    }

    /// Whether none is.
    pub const fn is_empty(&self) -> bool {
        self.len == 0
    }

    const fn slot(&mut self, tick: Tick) -> &mut VecDeque<(TimerId, T)> {
        &mut self.slots[(tick.0 % SLOTS) as usize]
    }

    /// A tick that has passed counts as the one that is being polled.
    pub fn schedule(&mut self, due: Tick, value: T) -> Result<TimerId, TooManyTimers> {
        let next = self.scheduled.checked_add(1).filter(|_| self.len < MAX_TIMERS).ok_or(TooManyTimers)?;
        let id = TimerId { due: due.max(self.hand), number: self.scheduled };
        let slot = self.slot(id.due);
        slot.insert(slot.partition_point(|(other, _)| *other < id), (id, value));
        (self.scheduled, self.len) = (next, self.len + 1);
        Ok(id)
    }

    /// Returns its value, unless it has fired or was cancelled before.
    pub fn cancel(&mut self, id: TimerId) -> Option<T> {
        let slot = self.slot(id.due);
        let (_, value) = slot.remove(slot.binary_search_by_key(&id, |(id, _)| *id).ok()?)?;
        self.len -= 1;
        Some(value)
    }

    /// The value of the next timer that is due by `now`. Ticks may be skipped, and none is lost.
    pub fn poll(&mut self, now: Tick) -> Option<T> {
        while self.hand <= now {
            let hand = self.hand;
            if let Some((_, value)) = self.slot(hand).pop_front_if(|(id, _)| id.due == hand) {
                self.len -= 1;
                return Some(value);
            }
            self.hand = match now.0 - hand.0 {
                0 => break,
                1 => now,
                _ => self.slots.iter().filter_map(VecDeque::front).map(|(id, _)| id.due).fold(now, Tick::min),
            };
        }
        None
    }
}

impl<T> Default for Timers<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Clone> Clone for Timers<T> {
    fn clone(&self) -> Self {
        Self { slots: self.slots.clone(), ..*self }
    }

    fn clone_from(&mut self, source: &Self) {
        self.slots.clone_from(&source.slots);
        (self.hand, self.scheduled, self.len) = (source.hand, source.scheduled, source.len);
    }
}

impl<T: Wire> Wire for Timers<T> {
    const DEPTH: usize = tickwire_wire::codec::depth_around(&[TimerId::DEPTH + 2, T::DEPTH + 2]);

    fn write(&self, encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
        self.hand.write(encoder)?;
        self.scheduled.write(encoder)?;
        encoder.choice(self.len, MAX_TIMERS + 1);
        self.slots
            .iter()
            .flatten()
            .try_for_each(|(id, value)| id.write(encoder).and_then(|()| value.write(encoder)))
    }

    fn read(decoder: &mut Decoder<'_>) -> Result<Self, DecodeError> {
        let (hand, scheduled, len) =
            (Wire::read(decoder)?, Wire::read(decoder)?, decoder.choice(MAX_TIMERS + 1)?);
        let (mut timers, mut last) = (Self { hand, scheduled, len, ..Self::new() }, None);
        for _ in 0..len {
            let id = TimerId::read(decoder)?;
            let place = Some((id.due.0 % SLOTS, id));
            if std::mem::replace(&mut last, place) >= place || id.due < hand || id.number >= scheduled {
                return Err(DecodeError::Invalid("timer"));
            }
            timers.slot(id.due).push_back((id, T::read(decoder)?));
        }
        Ok(timers)
    }

    fn schema(version: Version) -> Schema {
        let timer = Schema::Struct(vec![
            Field::new("id", TimerId::schema(version)),
            Field::new("value", T::schema(version)),
        ]);
        Schema::Struct(vec![
            Field::new("hand", Tick::schema(version)),
            Field::new("scheduled", u64::schema(version)),
            Field::new("timers", Schema::List { max_len: MAX_TIMERS, element: timer.into() }),
        ])
    }
}

#[cfg(test)]
mod tests {
    use tickwire_wire::NEWEST;

    use super::*;
    use crate::Random;

    #[test]
    fn they_fire_as_a_sorted_list_would_through_cancels_skips_and_restores() {
        let (mut random, mut timers, mut ids, mut now) = (Random::new(1), Timers::new(), Vec::new(), Tick(0));
        let mut list: Vec<(Tick, u32)> = Vec::new();
        for value in 0..20_000 {
            let reach = 1 << random.below(10);
            let due = Tick(now.0 + random.below(reach)).back(2);
            ids.push(timers.schedule(due, value).unwrap());
            list.push((due.max(now), value));
            let victim = value.saturating_sub(random.below(200) as u32);
            assert_eq!(
                timers.cancel(ids[victim as usize]),
                list.extract_if(.., |it| it.1 == victim).next().map(|it| it.1)
            );
            now.0 += random.pick(&[0, 0, 0, 1, 1, 1, 1, 2, 70]).unwrap();
            list.sort();
            assert!(
                std::iter::from_fn(|| timers.poll(now))
                    .eq(list.extract_if(.., |it| it.0 <= now).map(|it| it.1))
            );

            let bytes = timers.to_bytes().unwrap();
            assert!(Timers::<u32>::schema(NEWEST).decode(&bytes).is_ok() && timers.len() == list.len());
            assert_eq!(Timers::from_bytes(&bytes).as_ref(), Ok(&timers));
        }
        let last = timers.schedule(Tick(u64::MAX), 7).unwrap();
        assert_eq!(std::iter::from_fn(|| timers.poll(last.due())).last(), Some(7));
    }

    #[test]
    fn a_timer_may_schedule_another_for_its_own_tick() {
        let (mut timers, mut fired) = (Timers::new(), String::new());
        [(5, 'a'), (6, 'd'), (5, 'b')]
            .into_iter()
            .for_each(|(due, name)| _ = timers.schedule(Tick(due), name));
        while let Some(name) = timers.poll(Tick(9)) {
            fired.push(name);
            (name == 'a').then(|| timers.schedule(Tick(0), 'c'));
        }
        assert_eq!(fired, "abcd");
    }

    #[test]
    fn a_warm_wheel_allocates_nothing_and_a_full_one_refuses() {
        let (mut timers, mut saved) = (Timers::new(), Timers::new());
        let mut play = |ticks: std::ops::Range<u64>| {
            for tick in ticks {
                timers.schedule(Tick(tick + tick % 4 * 50), ()).unwrap();
                while timers.poll(Tick(tick)).is_some() {}
                saved.clone_from(&timers);
            }
        };
        play(0..1000);
        assert_eq!(allocation_counter::measure(|| play(1000..2000)).count_total, 0);
        assert_eq!(
            (0..).take_while(|tick| timers.schedule(Tick(9999 + tick), ()).is_ok()).count() + saved.len(),
            1 << 20
        );
    }

    #[test]
    fn damaged_timers_are_refused_or_all_fire() {
        let (mut random, mut timers, mut refused) = (Random::new(1), Timers::new(), 0);
        (0..9).for_each(|value: u8| _ = timers.schedule(Tick(random.below(99)), value));
        timers.poll(Tick(20));
        for _ in 0..5000 {
            let mut bytes = timers.to_bytes().unwrap();
            let place = random.below(bytes.len() as u64) as usize;
            bytes[place] = random.next_u64() as u8;
            match Timers::<u8>::from_bytes(&bytes) {
                Ok(mut read) => {
                    assert_eq!(read.len(), std::iter::from_fn(|| read.poll(Tick(u64::MAX))).count())
                }
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 1000);
    }
}
