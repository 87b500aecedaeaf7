//! An endpoint's peers, and which of them need attention. Work follows the busy ones, not their number.

use std::collections::VecDeque;

use tickwire_wire::{Path, Time};

use crate::PeerId;
use crate::dialer::Dialer;
use crate::peer::Peer;
use crate::timers::Timers;

pub(crate) enum State {
    Vacant,
    /// The deadline is set when the clock is first seen.
    Dialing {
        dialer: Box<Dialer>,
        until: Option<Time>,
    },
    Live(Box<Peer>),
    /// Another endpoint has it.
    Away {
        branch: u16,
        path: Option<Box<Path>>,
    },
    /// The game has yet to hear of it. Keeping the slot until then bounds the queue of events.
    Ended,
}

struct Slot {
    generation: u32,
    awake: bool,
    /// When it last asked to be polled.
    expected: Time,
    state: State,
}

pub(crate) struct Slots {
    limit: usize,
    slots: Vec<Slot>,
    /// Reused newest first, which keeps connection ids short.
    vacant: Vec<u32>,
    awake: VecDeque<u32>,
    timers: Timers,
}

impl Slots {
    pub(crate) fn new(limit: usize) -> Self {
        Self {
            limit,
            slots: Vec::new(),
            vacant: Vec::new(),
            awake: VecDeque::new(),
            timers: Timers::default(),
        }
    }

    /// The id that the next peer will get, unless all are taken.
    pub(crate) fn vacancy(&self) -> Option<PeerId> {
        match self.vacant.last() {
            Some(&index) => Some(PeerId { index, generation: self.slots[index as usize].generation }),
            None => (self.slots.len() < self.limit)
                .then_some(PeerId { index: self.slots.len() as u32, generation: 0 }),
        }
    }

    /// Fills the [`vacancy`](Self::vacancy), or replaces what a taken slot holds.
    pub(crate) fn occupy(&mut self, id: PeerId, state: State) {
        self.vacant.pop_if(|index| *index == id.index);
        match self.slots.get_mut(id.index()) {
            Some(slot) => slot.state = state,
            None => self.slots.push(Slot { generation: 0, awake: false, expected: Time::NEVER, state }),
        }
        self.wake(id.index);
    }

    /// Fills a slot whose id another endpoint has chosen.
    pub(crate) fn adopt(&mut self, id: PeerId, state: State) {
        let vacant = || Slot { generation: 0, awake: false, expected: Time::NEVER, state: State::Vacant };
        self.slots.resize_with(self.slots.len().max(id.index() + 1), vacant);
        (self.slots[id.index()].generation, self.slots[id.index()].state) = (id.generation, state);
        self.wake(id.index);
    }

    pub(crate) fn retire(&mut self, id: PeerId) -> State {
        self.timers.set(id.index, Time::NEVER);
        self.slots[id.index()].expected = Time::NEVER;
        std::mem::replace(&mut self.slots[id.index()].state, State::Ended)
    }

    pub(crate) fn vacate(&mut self, id: PeerId) {
        let slot = &mut self.slots[id.index()];
        // A branch may have adopted the next peer of this slot already. It gives out no ids itself.
        if slot.generation == id.generation {
            (slot.state, slot.generation) = (State::Vacant, slot.generation.wrapping_add(1));
            self.vacant.extend((self.limit > 0).then_some(id.index));
        }
    }

    pub(crate) fn at(&mut self, index: u32) -> Option<(PeerId, &mut State)> {
        let slot = self.slots.get_mut(index as usize)?;
        Some((PeerId { index, generation: slot.generation }, &mut slot.state))
    }

    pub(crate) fn get_mut(&mut self, id: PeerId) -> Option<&mut State> {
        self.at(id.index).filter(|(found, _)| *found == id).map(|(_, state)| state)
    }

    pub(crate) fn peer_mut(&mut self, id: PeerId) -> Option<&mut Peer> {
        if let State::Live(peer) = self.get_mut(id)? { Some(peer) } else { None }
    }

    pub(crate) fn peer(&self, id: PeerId) -> Option<&Peer> {
        let slot = self.slots.get(id.index()).filter(|slot| slot.generation == id.generation)?;
        if let State::Live(peer) = &slot.state { Some(peer) } else { None }
    }

    pub(crate) fn states(&self) -> impl Iterator<Item = &State> {
        self.slots.iter().map(|slot| &slot.state)
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = PeerId> {
        let taken = self
            .slots
            .iter()
            .zip(0..)
            .filter(|(slot, _)| matches!(slot.state, State::Dialing { .. } | State::Live(_)));
        taken.map(|(slot, index)| PeerId { index, generation: slot.generation })
    }

    pub(crate) fn wake(&mut self, index: u32) {
        if !std::mem::replace(&mut self.slots[index as usize].awake, true) {
            self.awake.push_back(index);
        }
    }

    /// How far past its deadline a slot is being polled.
    pub(crate) fn overslept_us(&self, index: u32, now: Time) -> u64 {
        now.micros_since(self.slots[index as usize].expected)
    }

    /// One that has more to do now goes to the back, so that its bulk does not hold up the others.
    /// All of a suspension counts as oversleeping.
    pub(crate) fn schedule(&mut self, index: u32, now: Time, deadline: Time, is_suspended: bool) {
        let expected = &mut self.slots[index as usize].expected;
        *expected = if is_suspended { now.min(*expected) } else { deadline.max(now) };
        if deadline <= now { self.wake(index) } else { self.timers.set(index, deadline) }
    }

    /// The next slot that was woken, or whose deadline has come.
    pub(crate) fn next_awake(&mut self, now: Time) -> Option<u32> {
        while let Some((_, index)) = self.timers.first().filter(|(due, _)| *due <= now && *due != Time::NEVER)
        {
            self.timers.set(index, Time::NEVER);
            self.wake(index);
        }
        let index = self.awake.pop_front()?;
        self.slots[index as usize].awake = false;
        Some(index)
    }

    pub(crate) fn deadline(&self) -> Time {
        if self.awake.is_empty() {
            self.timers.first().map_or(Time::NEVER, |(due, _)| due)
        } else {
            Time::ZERO
        }
    }
}
