//! What one viewer holds of one entity.

use tickwire_wire::{Audience, Tick};

use crate::Priority;
use crate::coding::Ages;
use crate::world::{Key, Onlooker, World};

/// The two newest of some ticks. Each is kept as the tick after it, so that 0 is none.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Newest([u64; 2]);

impl Newest {
    #[inline]
    pub(crate) fn add(&mut self, tick: Tick) {
        self.add_all(Self([tick.0 + 1, 0]));
    }

    #[inline]
    fn add_all(&mut self, other: Self) {
        let ([newer, older], [other_newer, other_older]) = (self.0, other.0);
        let second = if newer == other_newer { 0 } else { newer.min(other_newer) };
        self.0 = [newer.max(other_newer), second.max(older).max(other_older)];
    }

    /// Whether the newer, and the older, is `tick` or later.
    #[inline]
    pub(crate) fn reach(self, tick: Tick) -> [bool; 2] {
        self.0.map(|end| end > tick.0)
    }

    /// Those of them that are from `floor` on.
    #[inline]
    fn ages(self, now: Tick, floor: Tick) -> Option<Ages> {
        let ([newer, older], [has_newer, has_older]) = (self.0, self.reach(floor));
        has_newer.then(|| Ages {
            newer: (now.0 + 1 - newer) as u32,
            gap: if has_older { (newer - older) as u32 } else { 0 },
        })
    }
}

/// What the game has asked for the entity's present life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Asked {
    Nothing,
    Show,
    Hide,
}

/// Why the entity's life must be read again, though it may not have changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Review {
    Needless,
    Needed,
    /// The game has just asked something for it.
    Asked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    /// The viewer has confirmed its newest state.
    Clean,
    /// It has not, but the entity is left out of this round.
    Deferred,
    /// It has not, and the entity is to be sent.
    Due,
}

/// What all of a viewer's tracks are refreshed against.
pub(crate) struct Occasion<'a> {
    pub(crate) world: &'a World,
    pub(crate) onlooker: Onlooker,
    pub(crate) sees_all: bool,
    /// Ticks at which the viewer is known to hold everything.
    pub(crate) whole: Newest,
    /// The tick after that of the last refresh.
    pub(crate) unseen_from: Tick,
    pub(crate) tick: Tick,
}

/// There is one for each viewer of each entity, so it keeps to one line of the cache.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Track {
    pub(crate) key: Key,
    asked: Asked,
    review: Review,
    priority: Priority,
    pub(crate) kind: u8,
    /// How the viewer sees it, if at all.
    pub(crate) audience: Option<Audience>,
    /// No earlier state can be built on.
    since: Tick,
    /// Ticks at which the viewer is known to hold what it should.
    held: Newest,
    /// The tick after the last at which it was clean, and that after the last at which it was sent.
    clean_before: Tick,
    sent_before: Tick,
    /// Whether the viewer may have it, and so must be told if it goes.
    may_hold: bool,
    pub(crate) standing: Standing,
    pub(crate) urgency: u32,
}

const _: () = assert!(size_of::<Track>() <= 64);

impl Track {
    /// For an entity that has been clean, to this audience, at the ticks of `held` and until `clean_before`.
    pub(crate) fn new(key: Key, audience: Option<Audience>, held: Newest, clean_before: Tick) -> Self {
        Self {
            key,
            asked: Asked::Nothing,
            review: Review::Needed,
            priority: Priority::REMOVAL,
            kind: 0,
            audience,
            since: Tick(0),
            held,
            clean_before,
            sent_before: Tick(0),
            may_hold: audience.is_some(),
            standing: Standing::Clean,
            urgency: 0,
        }
    }

    /// The viewer holds nothing any more.
    pub(crate) fn start_afresh(&mut self) {
        let Self { key, asked, review, priority, .. } = *self;
        *self = Self { asked, review, priority, ..Self::new(key, None, Newest::default(), Tick(0)) };
        self.review();
    }

    pub(crate) fn review(&mut self) {
        self.review = self.review.max(Review::Needed);
    }

    /// Its id may be in another slot now.
    #[inline]
    pub(crate) fn follow(&mut self, key: Key) {
        if self.key != key {
            self.key = key;
            self.review();
        }
    }

    /// Shows its present life with this priority, or hides it. Where hidden is the rule, that needs no track to remember it.
    pub(crate) fn wish(&mut self, shown: Option<Priority>, sees_all: bool) {
        let hidden = if sees_all { Asked::Hide } else { Asked::Nothing };
        (self.asked, self.priority) =
            shown.map_or((hidden, self.priority), |priority| (Asked::Show, priority));
        self.review = Review::Asked;
    }

    /// Reads the entity's life.
    #[cold]
    fn look(&mut self, &Occasion { world, onlooker, sees_all, unseen_from, tick, .. }: &Occasion<'_>) {
        let found = world.get(self.key);
        let is_same = found.is_some_and(|(entity, _)| entity.began < unseen_from);
        if std::mem::replace(&mut self.review, Review::Needless) != Review::Asked && !is_same {
            self.asked = Asked::Nothing;
        }
        let seen = found.filter(|_| self.asked == Asked::Show || self.asked == Asked::Nothing && sees_all);
        if self.asked != Asked::Show {
            self.priority = seen.map_or(Priority::REMOVAL, |(_, life)| life.priority);
        }
        let audience = seen.map(|(_, life)| life.face(onlooker).audience);
        if std::mem::replace(&mut self.audience, audience) != audience {
            self.since = tick;
        }
        if let Some((entity, life)) = seen {
            (self.since, self.kind) = (self.since.max(entity.since), life.kind);
        }
    }

    /// Brings it up to date, and returns whether it must be kept.
    #[inline]
    pub(crate) fn refresh(&mut self, occasion: &Occasion<'_>) -> bool {
        let &Occasion { world, unseen_from, tick, .. } = occasion;
        if self.review != Review::Needless || world.pulses[self.key.slot as usize].relived >= unseen_from {
            self.look(occasion);
        }
        self.held.add_all(occasion.whole);
        let changed = self.audience.map_or(Tick(0), |audience| world.changed(self.key.slot, audience));
        let [is_held, is_settled] = self.held.reach(changed.max(self.since));
        let rests = self.rests(tick);
        if is_held || self.audience.is_none() && !self.may_hold {
            (self.standing, self.clean_before, self.urgency) = (Standing::Clean, Tick(tick.0 + 1), 0);
            self.may_hold = self.audience.is_some();
            // Until both baselines are past its last change, the viewer's own might be wrong for it.
            return self.asked != Asked::Nothing || self.may_hold && (!is_settled || rests);
        }
        self.standing = if rests { Standing::Deferred } else { Standing::Due };
        self.urgency = self.urgency.saturating_add(self.priority.weight.into());
        true
    }

    /// Whether it was sent before this tick, and too lately to be sent again.
    #[inline]
    fn rests(&self, tick: Tick) -> bool {
        let has_waited =
            tick.0.wrapping_sub(self.sent_before.0) >= u64::from(self.priority.period.max(1) - 1);
        !has_waited & (self.sent_before.0 > 0) & self.held.reach(self.since)[0]
    }

    pub(crate) fn is_own(&self) -> bool {
        self.audience == Some(Audience::Owner)
    }

    /// The baselines that it can be sent against now, if any.
    #[inline]
    pub(crate) fn ages(&self, tick: Tick, horizon: u64) -> Option<Ages> {
        self.held.ages(tick, self.since.max(tick.back(horizon)))
    }

    pub(crate) const fn on_sent(&mut self, tick: Tick) {
        (self.urgency, self.sent_before, self.may_hold) = (0, Tick(tick.0 + 1), true);
    }

    /// A message of this tick has arrived, whose ids took this one in.
    #[inline]
    pub(crate) fn confirm(&mut self, tick: Tick, may_have_deferred_it: bool) {
        let was_clean = || tick < self.clean_before && self.held.0[0] <= tick.0 + 1;
        if !may_have_deferred_it || was_clean() {
            self.held.add(tick);
        }
    }
}
