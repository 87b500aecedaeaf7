//! What to draw: own entities between their last two ticks, the others between two snapshots, and every jump eased out.

use tickwire_snapshot::{Replica, Sample};
use tickwire_wire::{Audience, EntityId, Shaped, Tick, Time};

use super::ClientOptions;
use super::predictor::{Predictor, find};

/// After so many half-lives nothing is left to see of a correction.
const EASED: f64 = 10.0;

/// Where a drawn state comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// This machine's own step, ahead of the server.
    Predicted,
    /// The server's snapshots.
    Interpolated,
    /// A guess past the last of them.
    Extrapolated,
}

/// An entity as it is drawn. It is for the eye alone: nothing of it may reach the game's step.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Drawn<E> {
    /// Its id.
    pub id: EntityId,
    /// Its state in this frame.
    pub entity: E,
    /// Where that comes from.
    pub source: Source,
    /// What should have been drawn, what was, and when.
    ease: Option<(E, E, Time)>,
}

/// All that one frame is drawn from.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Moment {
    pub(super) now: Time,
    pub(super) lead: f64,
    pub(super) view: f64,
    pub(super) answered: Tick,
    pub(super) corrections: u64,
}

pub(super) struct Sources<'a, E> {
    /// [`Replicated::carry`](crate::authority::Replicated::carry).
    pub(super) carry: &'a dyn Fn(&mut E) -> bool,
    pub(super) predictor: &'a Predictor<E>,
    pub(super) replica: &'a Replica<E>,
    pub(super) options: &'a ClientOptions,
}

impl<E: Shaped + Clone> Sources<'_, E> {
    /// The last tick that had run at this moment, and how far on the next was.
    fn tick(&self, moment: &Moment) -> (u64, f64) {
        match self.predictor.step_at(moment.lead as u64) {
            Some(_) => (moment.lead as u64, moment.lead.fract()),
            None => (self.predictor.next.saturating_sub(1), 1.0),
        }
    }

    fn predicted(&self, id: EntityId, moment: &Moment) -> Option<E> {
        let (tick, share) = self.tick(moment);
        let at = |tick| Some(&find(&self.predictor.step_at(tick)?.own, id)?.entity);
        let mut entity = at(tick)?.clone();
        if let Some((before, after)) = tick.checked_sub(1).and_then(at).zip(at(tick)) {
            entity.blend_as(self.replica.schema(), before, after, share - 1.0);
        }
        Some(entity)
    }

    fn told(&self, sample: &Sample<'_, E>) -> Option<E> {
        let (carry, reach) = (self.carry, self.predictor.reach);
        if sample.is_guess {
            let (mut from, ticks) = (sample.held.state().ok()?, sample.ticks.min(reach));
            let mut to = from.clone();
            if carry(&mut to) {
                for _ in 0..ticks as u64 {
                    from.clone_from(&to);
                    carry(&mut to);
                }
                from.blend_as(self.replica.schema(), &from.clone(), &to, ticks.fract());
                return Some(from);
            }
        }
        sample.state(reach).ok()
    }

    fn all(&self, moment: &Moment, out: &mut Vec<Drawn<E>>) {
        let step = self.predictor.step_at(self.tick(moment).0).filter(|_| self.options.predicts);
        let own = step.map_or(&[][..], |step| &step.own);
        let mut add = |id, entity: Option<_>, source| {
            out.extend(entity.map(|entity| Drawn { id, entity, source, ease: None }))
        };
        own.iter().for_each(|own| add(own.id, self.predicted(own.id, moment), Source::Predicted));
        for sample in self.replica.samples(moment.view) {
            // One of our own that is gone in the present does not come back from the past.
            let id = sample.held.id;
            let was_own = sample.held.audience() == Audience::Owner
                && self.replica.get(id).is_none_or(|newest| newest.audience() == Audience::Owner);
            if step.is_none() || !(was_own || find(own, id).is_some() || self.predictor.lent.contains(&id)) {
                let is_guess = sample.is_guess && sample.ticks > 0.0;
                add(
                    id,
                    self.told(&sample),
                    if is_guess { Source::Extrapolated } else { Source::Interpolated },
                );
            }
        }
        out.sort_unstable_by_key(|drawn| drawn.id);
    }
}

pub(super) struct Scene<E> {
    pub(super) drawn: Vec<Drawn<E>>,
    before: Vec<Drawn<E>>,
    moment: Moment,
}

impl<E: Shaped + Clone> Scene<E> {
    pub(super) fn new() -> Self {
        Self { drawn: Vec::new(), before: Vec::new(), moment: Moment::default() }
    }

    pub(super) fn draw(&mut self, sources: &Sources<'_, E>, moment: Moment) -> &[Drawn<E>] {
        let last = std::mem::replace(&mut self.moment, moment);
        std::mem::swap(&mut self.drawn, &mut self.before);
        self.drawn.clear();
        sources.all(&moment, &mut self.drawn);
        let mut olds = self.before.drain(..).peekable();
        for new in &mut self.drawn {
            while olds.next_if(|old| old.id < new.id).is_some() {}
            let Some(old) = olds.next_if(|old| old.id == new.id) else { continue };
            // If what the last frame was made from has been revised, that frame is made again to find the jump.
            let revised = match (old.source, new.source) {
                (Source::Predicted, Source::Predicted) if last.corrections == moment.corrections => None,
                (_, Source::Predicted) => sources.predicted(new.id, &last),
                (Source::Interpolated, _) => None,
                (Source::Extrapolated, _) if last.answered == moment.answered => None,
                _ => sources.replica.sample(new.id, last.view).and_then(|sample| sources.told(&sample)),
            };
            new.ease = revised.map(|right| (right, old.entity, last.now)).or(old.ease);
            let halvings = |since: Time| (moment.now - since).div_duration_f64(sources.options.half_life);
            new.ease = new.ease.take().filter(|(.., since)| halvings(*since) < EASED);
            if let Some((right, wrong, since)) = &new.ease {
                new.entity.blend_as(sources.replica.schema(), right, wrong, (-halvings(*since)).exp2());
            }
        }
        &self.drawn
    }
}
