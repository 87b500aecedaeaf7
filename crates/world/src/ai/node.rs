//! What a behaviour tree is made of. A *key* is a place on an agent's blackboard, which holds whole numbers.

/// A number, or that under a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it")]
pub enum Amount {
    Number(i32),
    Key(usize),
}

impl From<i32> for Amount {
    fn from(number: i32) -> Self {
        Self::Number(number)
    }
}

impl Amount {
    #[inline]
    pub(super) const fn on(self, board: &[i32]) -> i32 {
        match self {
            Self::Number(number) => number,
            Self::Key(key) => board[key],
        }
    }

    pub(super) const fn key(self) -> Option<usize> {
        if let Self::Key(key) = self { Some(key) } else { None }
    }
}

/// How a key's number is held against an amount.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names say it")]
pub enum Comparison {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    /// They have a bit in common.
    Has,
}

/// A question about the blackboard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Test(pub(super) usize, Comparison, pub(super) Amount);

impl Test {
    /// Whether the number under a key compares so to an amount.
    pub fn new(key: usize, comparison: Comparison, amount: impl Into<Amount>) -> Self {
        Self(key, comparison, amount.into())
    }

    #[inline]
    pub(super) const fn holds(&self, board: &[i32]) -> bool {
        let (value, amount) = (board[self.0], self.2.on(board));
        match self.1 {
            Comparison::Equal => value == amount,
            Comparison::Unequal => value != amount,
            Comparison::Less => value < amount,
            Comparison::AtMost => value <= amount,
            Comparison::Greater => value > amount,
            Comparison::AtLeast => value >= amount,
            Comparison::Has => value & amount != 0,
        }
    }

    /// The keys that it reads, as bits.
    pub(super) fn keys(&self) -> u64 {
        1 << self.0 | self.2.key().map_or(0, |key| 1 << key)
    }
}

/// Which machine runs a tree, or which one a group of nodes is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The one that decides. In lockstep that is every machine.
    Server,
    /// One that predicts and shows.
    Client,
    /// One that does both.
    Both,
}

/// What a node does. `A` names the game's actions. A decorator with several children runs them as a sequence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind<A> {
    /// Runs its children in turn, until one fails.
    Sequence,
    /// Runs its children in turn, until one succeeds.
    Selector,
    /// Runs its children together, until all have succeeded or one fails.
    Parallel,
    /// Runs its children together, and ends as the first of them does.
    Race,

    /// Swaps its child's success and failure.
    Invert,
    /// Succeeds however its child ends.
    Succeed,
    /// Runs its child so many times, unless it fails. Each round begins in the tick after the last has ended.
    Repeat(u16),
    /// The same without end, and whether it fails or not.
    Forever,
    /// Aborts its child and fails after so many ticks.
    Timeout(Amount),
    /// Fails for so many ticks after it has started its child. The key holds the tick at which it is ready.
    Cooldown(usize, Amount),
    /// Fails unless the test holds as it starts.
    If(Test),
    /// Also aborts its child as soon as the test stops holding.
    While(Test),
    /// As a child of a selector, also aborts a later one as soon as the test comes to hold.
    When(Test),
    /// The actions and changes beneath it are made on one side only. Such an action takes no time and succeeds, whatever it answers.
    Group(Side),

    /// Succeeds after so many ticks.
    Wait(Amount),
    /// Succeeds as soon as the test holds.
    Until(Test),
    /// Succeeds or fails at once.
    Check(Test),
    /// Puts an amount under a key.
    Set(usize, Amount),
    /// Adds one to it.
    Add(usize, Amount),
    /// Calls the game with an amount, and again in each tick for as long as it answers that it is running.
    Act(A, Amount),
}

/// A node with its children, from which a [`Tree`](super::Tree) is made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node<A> {
    pub(super) kind: Kind<A>,
    pub(super) children: Vec<Self>,
}

impl<A> Kind<A> {
    /// A node of this kind, over these children.
    pub fn over(self, children: impl IntoIterator<Item = Node<A>>) -> Node<A> {
        Node { kind: self, children: Vec::from_iter(children) }
    }

    /// A node of this kind, with none.
    pub fn leaf(self) -> Node<A> {
        self.over([])
    }
}
