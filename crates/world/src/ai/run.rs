//! One tick of one agent. It goes down only the nodes that are running, and learns what they wait for.
//!
//! To run a tree before that has come changes nothing. So what is waited for need not be saved, and a waiting agent can be left alone.

use tickwire_wire::{Tick, Wire};

use super::tree::{Branch, MAX_WHENS};
use super::{Amount, Kind, Side, Tree};

/// How a node stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub enum Status {
    Success,
    Failure,
    Running,
}

impl From<bool> for Status {
    fn from(has_succeeded: bool) -> Self {
        if has_succeeded { Self::Success } else { Self::Failure }
    }
}

/// All that one agent has of a tree. Make it a field of an entity, and it is sent as deltas, predicted and rolled back with the rest.
#[derive(Wire, Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[wire(crate = tickwire_wire)]
pub struct Mind<const KEYS: usize, const SLOTS: usize> {
    /// The blackboard, by key.
    pub board: [i32; KEYS],
    is_running: bool,
    /// A slot that is not in use is 0.
    slots: [u32; SLOTS],
}

impl<const KEYS: usize, const SLOTS: usize> Mind<KEYS, SLOTS> {
    /// One that has not begun.
    pub const fn new(board: [i32; KEYS]) -> Self {
        Self { board, is_running: false, slots: [0; SLOTS] }
    }
}

impl<const KEYS: usize, const SLOTS: usize> Default for Mind<KEYS, SLOTS> {
    fn default() -> Self {
        Self::new([0; KEYS])
    }
}

/// Why an action is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// It begins.
    Start,
    /// It was running in the tick before.
    Continue,
    /// It was running, and is given up. Its answer does not count.
    Abort,
}

/// A call to one of the game's actions.
#[derive(Debug)]
#[non_exhaustive]
pub struct Call<'a, A> {
    /// Which.
    pub action: A,
    /// The number after its name, or 0.
    pub amount: i32,
    /// Why.
    pub phase: Phase,
    /// What an action of a client's group writes here is not kept.
    pub board: &'a mut [i32],
}

/// How a tree stands after a tick. One that has ended starts again in the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ran {
    /// Its root's.
    pub status: Status,
    /// It has nothing to do until this tick, or until one of the keys changes that it watches.
    pub wake: Option<Tick>,
    /// A bit for each of those.
    pub watched: u64,
}

impl<A: Copy, const KEYS: usize, const SLOTS: usize> Tree<A, KEYS, SLOTS> {
    /// Runs a tick for one agent. The game's actions are done by `act`.
    pub fn run(
        &self,
        mind: &mut Mind<KEYS, SLOTS>,
        now: Tick,
        side: Side,
        mut act: impl FnMut(Call<'_, A>) -> Status,
    ) -> Ran {
        let mut run = Run {
            board: &mut mind.board,
            now: now.0 as u32,
            side,
            act: &mut act,
            pause: u32::MAX,
            watched: 0,
            written: 0,
        };
        let status = run.node(&self.0, &mut mind.slots, !mind.is_running);
        mind.is_running = status == Status::Running;
        let pause = if mind.is_running && run.watched & run.written == 0 { run.pause } else { 1 };
        Ran {
            status,
            wake: (pause < u32::MAX).then(|| Tick(now.0.saturating_add(pause.into()))),
            watched: run.watched,
        }
    }
}

struct Run<'a, A, const KEYS: usize> {
    board: &'a mut [i32; KEYS],
    now: u32,
    side: Side,
    act: &'a mut dyn FnMut(Call<'_, A>) -> Status,
    /// The ticks until a node needs to run.
    pause: u32,
    watched: u64,
    written: u64,
}

impl<A: Copy, const KEYS: usize> Run<'_, A, KEYS> {
    fn node(&mut self, node: &Branch<A>, slots: &mut [u32], starts: bool) -> Status {
        let (own, below) = slots.split_at_mut(node.own);
        let mut unused = 0;
        let own = own.first_mut().unwrap_or(&mut unused);
        let mut child = |run: &mut Self, may_go_on: bool| match may_go_on {
            true => run.node(&node.children[0], below, starts),
            false if starts => Status::Failure,
            false => run.abort(&node.children[0], below),
        };
        let status = match node.kind {
            Kind::Sequence => self.in_turn(node, own, below, starts, Status::Success),
            Kind::Selector => self.in_turn(node, own, below, starts, Status::Failure),
            Kind::Parallel | Kind::Race => self.together(node, own, below, starts),
            Kind::Invert | Kind::Succeed => match child(self, true) {
                Status::Running => Status::Running,
                ended => (ended == Status::Failure || matches!(node.kind, Kind::Succeed)).into(),
            },
            Kind::Repeat(_) | Kind::Forever => self.rounds(node, own, below),
            Kind::Timeout(ticks) => {
                let has_time = self.waits(own, ticks, starts);
                child(self, has_time)
            }
            Kind::Cooldown(key, ticks) => {
                let is_ready = !starts || self.board[key].wrapping_sub(self.now as i32) <= 0;
                if starts && is_ready {
                    self.write(key, (self.now as i32).wrapping_add(ticks.on(self.board)));
                }
                child(self, is_ready)
            }
            Kind::If(test) => child(self, !starts || test.holds(self.board)),
            Kind::While(test) | Kind::When(test) => {
                let status = child(self, test.holds(self.board));
                self.watched |= if status == Status::Running { test.keys() } else { 0 };
                status
            }
            Kind::Group(_) => child(self, true),
            Kind::Wait(ticks) => {
                if self.waits(own, ticks, starts) {
                    Status::Running
                } else {
                    Status::Success
                }
            }
            Kind::Until(test) if !test.holds(self.board) => {
                self.watched |= test.keys();
                Status::Running
            }
            Kind::Until(test) | Kind::Check(test) => test.holds(self.board).into(),
            Kind::Set(..) | Kind::Add(..) | Kind::Act(..)
                if ![node.side, Side::Both].contains(&self.side) && node.side != Side::Both =>
            {
                Status::Success
            }
            Kind::Set(key, amount) => self.write(key, amount.on(self.board)),
            Kind::Add(key, amount) => self.write(key, self.board[key].saturating_add(amount.on(self.board))),
            Kind::Act(action, amount) => {
                self.call(action, amount, node.side, if starts { Phase::Start } else { Phase::Continue })
            }
        };
        if status != Status::Running {
            *own = 0;
        }
        status
    }

    fn write(&mut self, key: usize, value: i32) -> Status {
        self.written |= u64::from(std::mem::replace(&mut self.board[key], value) != value) << key;
        Status::Success
    }

    fn call(&mut self, action: A, amount: Amount, side: Side, phase: Phase) -> Status {
        let mut board = *self.board;
        let status = (self.act)(Call { action, amount: amount.on(&board), phase, board: &mut board });
        if side != Side::Client && board != *self.board {
            (0..KEYS).for_each(|key| _ = self.write(key, board[key]));
        }
        // The other side never learns the answer, and must go the same way.
        let status = if side == Side::Both { status } else { Status::Success };
        if status == Status::Running && phase != Phase::Abort {
            self.pause = 1;
        }
        status
    }

    fn waits(&mut self, end: &mut u32, ticks: Amount, starts: bool) -> bool {
        if starts {
            *end = self.now.wrapping_add_signed(ticks.on(self.board).max(0));
        }
        let left = Some(end.wrapping_sub(self.now)).filter(|left| *left as i32 > 0);
        left.inspect(|left| self.pause = self.pause.min(*left)).is_some()
    }

    /// Its slot has the rounds that are done, above a bit for whether one is under way.
    fn rounds(&mut self, node: &Branch<A>, own: &mut u32, below: &mut [u32]) -> Status {
        match (self.node(&node.children[0], below, *own & 1 == 0), node.kind) {
            (Status::Running, _) => *own |= 1,
            (Status::Failure, Kind::Repeat(_)) => return Status::Failure,
            (_, Kind::Repeat(rounds)) if (*own >> 1) + 1 >= rounds.into() => return Status::Success,
            (_, Kind::Repeat(_)) => (*own, self.pause) = ((*own | 1) + 1, 1),
            _ => (*own, self.pause) = (0, 1),
        }
        Status::Running
    }

    /// Goes on to the next child for as long as they end with `onward`.
    fn in_turn(
        &mut self,
        node: &Branch<A>,
        own: &mut u32,
        below: &mut [u32],
        mut starts: bool,
        onward: Status,
    ) -> Status {
        let watchers =
            node.children.iter().take(if onward == Status::Failure { MAX_WHENS } else { 0 }).enumerate();
        let tests =
            watchers.filter_map(
                |(nth, child)| if let Kind::When(test) = &child.kind { Some((nth, test)) } else { None },
            );
        let holding_on = |board: &[i32]| {
            tests.clone().fold(0, |bits, (nth, test)| bits | u32::from(test.holds(board)) << nth)
        };
        let mut holding = holding_on(self.board);
        let (mut nth, before) = (usize::from(*own as u8), |nth: usize| (1 << nth.min(MAX_WHENS)) - 1);
        let risen = holding & !(*own >> 8) & before(nth);
        if let Some(running) = node.children.get(nth).filter(|_| risen != 0) {
            self.abort(running, below);
            (nth, starts) = (risen.trailing_zeros() as usize, true);
        }
        while let Some(child) = node.children.get(nth) {
            match self.node(child, below, starts) {
                status if status == onward => {
                    // A branch may have changed its own test, and only a rise after its turn counts.
                    if let (Kind::When(test), Status::Failure) = (&child.kind, onward) {
                        holding = holding & !(1 << nth) | u32::from(test.holds(self.board)) << nth;
                    }
                    (nth, starts) = (nth + 1, true);
                }
                status => {
                    *own = (holding & holding_on(self.board) & before(nth)) << 8 | nth as u32;
                    let earlier = tests.take_while(|test| test.0 < nth && status == Status::Running);
                    earlier.for_each(|(_, test)| self.watched |= test.keys());
                    return status;
                }
            }
        }
        onward
    }

    /// Its slot has a bit for each child that has succeeded.
    fn together(&mut self, node: &Branch<A>, done: &mut u32, below: &mut [u32], starts: bool) -> Status {
        let (mut offset, mut status) = (0, Status::Success);
        for (nth, child) in node.children.iter().enumerate() {
            if *done >> nth & 1 == 0 {
                match self.node(child, &mut below[offset..], starts) {
                    Status::Running => status = Status::Running,
                    Status::Success if matches!(node.kind, Kind::Parallel) => *done |= 1 << nth,
                    ended => {
                        self.abort_each(node, *done | if starts { u32::MAX << nth } else { 1 << nth }, below);
                        return ended;
                    }
                }
            }
            offset += child.width;
        }
        status
    }

    fn abort_each(&mut self, node: &Branch<A>, spared: u32, below: &mut [u32]) {
        node.children.iter().enumerate().fold(0, |offset, (nth, child)| {
            if spared >> nth & 1 == 0 {
                self.abort(child, &mut below[offset..]);
            }
            offset + child.width
        });
    }

    /// Tells the running actions beneath a running node, and clears its slots.
    fn abort(&mut self, node: &Branch<A>, slots: &mut [u32]) -> Status {
        let (own, below) = slots.split_at_mut(node.own);
        let own = own.first_mut().map_or(0, std::mem::take);
        match node.kind {
            Kind::Act(action, amount) if node.side == Side::Both => {
                _ = self.call(action, amount, node.side, Phase::Abort)
            }
            Kind::Parallel | Kind::Race => self.abort_each(node, own, below),
            Kind::Repeat(_) | Kind::Forever if own & 1 == 0 => {}
            Kind::Sequence | Kind::Selector => {
                _ = node.children.get(usize::from(own as u8)).map(|child| self.abort(child, below))
            }
            _ => _ = node.children.first().map(|child| self.abort(child, below)),
        }
        Status::Failure
    }
}
