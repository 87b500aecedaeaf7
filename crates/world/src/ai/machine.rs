//! Hierarchical state machines. The game's own enum is the whole state, so there is nothing more to save.

const MAX_DEPTH: usize = 32;

/// What a state makes of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reaction<S> {
    /// Its parent is asked.
    Pass,
    /// It is dealt with.
    Stay,
    /// States are left up to the one that holds both, and entered down to this. If the machine is in it already, it is left and entered anew.
    Go(S),
}

/// A state of a machine that acts on a `Context`. Write [`parent`](Self::parent) and [`react`](Self::react), and call
/// [`start`](Self::start) and [`send`](Self::send).
///
/// # Panics
///
/// If parents or first children go more than 32 deep, as they do in a circle.
pub trait State<Context: ?Sized>: Copy + PartialEq {
    /// What happens to it.
    type Event;

    /// The state that it is a part of.
    fn parent(self) -> Option<Self>;

    /// The part in which it begins, if it has parts.
    fn first_child(self) -> Option<Self> {
        None
    }

    /// It is asked first, and then each state that it is a part of.
    fn react(self, event: &Self::Event, context: &mut Context) -> Reaction<Self>;

    /// Runs after its parent's.
    fn enter(self, _context: &mut Context) {}

    /// Runs before its parent's.
    fn exit(self, _context: &mut Context) {}

    /// Enters this state from the top, and gives the one that the machine is then in.
    #[must_use]
    fn start(self, context: &mut Context) -> Self {
        descend(None, self, context)
    }

    /// Hands the machine an event, and says whether any state dealt with it.
    fn send(&mut self, event: &Self::Event, context: &mut Context) -> bool {
        let reaction = line(*self, Self::parent)
            .map(|state| state.react(event, context))
            .find(|it| *it != Reaction::Pass);
        if let Some(Reaction::Go(target)) = reaction {
            let shared = line(target, Self::parent).skip(1).find(|state| self.is_in(*state));
            line(*self, Self::parent)
                .take_while(|state| Some(*state) != shared)
                .for_each(|state| state.exit(context));
            *self = descend(shared, target, context);
        }
        reaction.is_some()
    }

    /// Whether it is that state, or a part of it.
    fn is_in(self, state: Self) -> bool {
        line(self, Self::parent).any(|it| it == state)
    }
}

fn line<S: Copy>(first: S, next: impl Fn(S) -> Option<S>) -> impl Iterator<Item = S> {
    std::iter::successors(Some(first), move |state| next(*state)).enumerate().map(|(depth, state)| {
        assert!(depth < MAX_DEPTH, "states go over {MAX_DEPTH} deep; do they make a circle?");
        state
    })
}

fn descend<S: State<Context>, Context: ?Sized>(from: Option<S>, target: S, context: &mut Context) -> S {
    let depth = line(target, S::parent).take_while(|state| Some(*state) != from).count();
    let above = (1..depth).rev().filter_map(|up| line(target, S::parent).nth(up));
    above.chain(line(target, S::first_child)).fold(target, |_, state| {
        state.enter(context);
        state
    })
}
