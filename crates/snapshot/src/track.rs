//! What one viewer holds of one entity.

use tickwire_wire::{Audience, Tick};

use crate::Priority;
use crate::coding::{Ages, Entry, Face};
use crate::world::{Key, Life, Onlooker, World};

/// The two newest of some ticks. Each is kept as the tick after it, so that 0 is none.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Newest([u64; 2]);

impl Newest {
    #[inline]
    pub(crate) fn add(&mut self, tick: Tick) {
        let ([newer, older], end) = (self.0, tick.0 + 1);
        if end != newer {
            self.0 = [newer.max(end), older.max(newer.min(end))];
        }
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

/// What the game has asked for one life of the entity: that it is shown with this priority, or hidden.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wish {
    pub(crate) born: Tick,
    pub(crate) shown: Option<Priority>,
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

#[derive(Clone, Copy, Debug)]
pub(crate) struct Track {
    pub(crate) key: Key,
    pub(crate) wish: Option<Wish>,
    /// How the viewer sees it, if at all, and since when.
    pub(crate) face: Option<Face>,
    face_since: Tick,
    /// Ticks at which the viewer is known to hold what it should.
    held: Newest,
    /// The tick after the last at which it was clean.
    clean_before: Tick,
    /// Whether the viewer may have it, and so must be told if it goes.
    may_hold: bool,
    pub(crate) standing: Standing,
    pub(crate) urgency: u32,
    last_sent: Option<Tick>,
}

impl Track {
    /// For an entity that has been clean, with this face, at the ticks of `held` and until `clean_before`.
    pub(crate) fn new(
        key: Key,
        wish: Option<Wish>,
        face: Option<Face>,
        held: Newest,
        clean_before: Tick,
    ) -> Self {
        let (may_hold, standing) = (face.is_some(), Standing::Clean);
        Self {
            key,
            wish,
            face,
            face_since: Tick(0),
            held,
            clean_before,
            may_hold,
            standing,
            urgency: 0,
            last_sent: None,
        }
    }

    /// Brings it up to `tick`, and returns whether it must be kept.
    #[inline]
    pub(crate) fn refresh(&mut self, world: &World, onlooker: Onlooker, sees_all: bool, tick: Tick) -> bool {
        // Most of a large view is far away and waits for its turn, which needs no look at the entity.
        if let Some(priority) = self.wish.and_then(|wish| wish.shown)
            && self.standing != Standing::Clean
            && self.rests(priority, tick)
            && Some(world.relived[self.key.slot as usize]) <= self.last_sent
        {
            (self.standing, self.urgency) =
                (Standing::Deferred, self.urgency.saturating_add(priority.weight.into()));
            return true;
        }
        let found = world.get(self.key);
        self.wish = self.wish.filter(|wish| found.is_some_and(|(_, life)| life.born == wish.born));
        let priority = |life: &Life| self.wish.map_or(sees_all.then_some(life.priority), |wish| wish.shown);
        let seen = found.and_then(|(entity, life)| Some((entity, life.face(onlooker), priority(life)?)));
        let face = seen.map(|(_, face, _)| face);
        if face != self.face {
            (self.face, self.face_since, self.last_sent) = (face, tick, None);
        }
        self.face_since = self.face_since.max(seen.map_or(Tick(0), |(entity, ..)| entity.since));
        let changed = seen.map_or(Tick(0), |(entity, face, _)| entity.changed[face.audience as usize]);
        let [is_held, is_settled] = self.held.reach(changed.max(self.face_since));
        let priority = seen.map_or(Priority::REMOVAL, |(.., priority)| priority);
        let rests = self.rests(priority, tick);
        if is_held || face.is_none() && !self.may_hold {
            (self.standing, self.clean_before, self.urgency) = (Standing::Clean, Tick(tick.0 + 1), 0);
            self.may_hold = face.is_some();
            // Until both baselines are past its last change, the viewer's own might be wrong for it.
            return self.wish.is_some() || self.may_hold && (!is_settled || rests);
        }
        self.standing = if rests { Standing::Deferred } else { Standing::Due };
        self.urgency = self.urgency.saturating_add(priority.weight.into());
        true
    }

    #[inline]
    fn rests(&self, priority: Priority, tick: Tick) -> bool {
        self.last_sent.is_some_and(|sent| sent < tick && tick.0 < sent.0 + u64::from(priority.period))
            && self.held.reach(self.face_since)[0]
    }

    pub(crate) const fn baseline(&self) -> Tick {
        Tick(self.held.0[0]).back(1)
    }

    pub(crate) fn is_own(&self) -> bool {
        self.face.is_some_and(|face| face.audience == Audience::Owner)
    }

    /// How it would be sent now.
    #[inline]
    pub(crate) fn entry(&self, tick: Tick, horizon: u64) -> Entry {
        let Some(face) = self.face else { return Entry::Removed };
        self.held.ages(tick, self.face_since.max(tick.back(horizon))).map_or(Entry::Full(face), Entry::Delta)
    }

    pub(crate) const fn on_sent(&mut self, tick: Tick) {
        (self.urgency, self.last_sent, self.may_hold) = (0, Some(tick), true);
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
