use tickwire_wire::Time;

/// One deadline for each peer's slot, in a heap that can change any of them in place.
#[derive(Debug, Default)]
pub(crate) struct Timers {
    heap: Vec<(Time, u32)>,
    place_of: Vec<u32>,
}

impl Timers {
    /// The earliest deadline, and its slot.
    pub(crate) fn first(&self) -> Option<(Time, u32)> {
        self.heap.first().copied()
    }

    pub(crate) fn set(&mut self, slot: u32, deadline: Time) {
        for new in self.place_of.len() as u32..=slot {
            self.place_of.push(new);
            self.heap.push((Time::NEVER, new));
        }
        let mut place = self.place_of[slot as usize] as usize;
        while place > 0 && deadline < self.heap[(place - 1) / 2].0 {
            self.put(place, self.heap[(place - 1) / 2]);
            place = (place - 1) / 2;
        }
        while let Some(child) = self.earlier_child(place).filter(|&child| self.heap[child].0 < deadline) {
            self.put(place, self.heap[child]);
            place = child;
        }
        self.put(place, (deadline, slot));
    }

    fn earlier_child(&self, place: usize) -> Option<usize> {
        let left = 2 * place + 1;
        let left_deadline = self.heap.get(left)?.0;
        Some(left + usize::from(self.heap.get(left + 1).is_some_and(|right| right.0 < left_deadline)))
    }

    fn put(&mut self, place: usize, entry: (Time, u32)) {
        self.heap[place] = entry;
        self.place_of[entry.1 as usize] = place as u32;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_is_always_the_earliest() {
        let (mut rng, mut timers, mut plain) =
            (fastrand::Rng::with_seed(1), Timers::default(), [Time::NEVER; 50]);
        for _ in 0..5000 {
            let (slot, deadline) = (rng.u32(..50), Time::from_micros(rng.u64(..1000)));
            timers.set(slot, deadline);
            plain[slot as usize] = deadline;
            let (first, slot) = timers.first().unwrap();
            assert_eq!((Some(&first), first), (plain.iter().min(), plain[slot as usize]));
        }
    }
}
