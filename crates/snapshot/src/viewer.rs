//! One client of a publisher, and what it is sent in a tick.

use tickwire_wire::{EntityId, Tick};

use crate::Costs;
use crate::cadence::Cadence;
use crate::coding::{Header, Stamp, Trainer};
use crate::composer::{Composer, Pace, Round};
use crate::coverage::Span;
use crate::ghost::Ghost;
use crate::overdraft::Overdraft;
use crate::selection::Source;
use crate::track::Track;
use crate::world::World;

/// One client of a [`Publisher`](crate::Publisher). Once removed it stands for nobody, and owns nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ViewerId {
    pub(crate) place: u32,
    pub(crate) generation: u32,
}

/// Which entities a viewer sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum View {
    /// All but those that are [hidden](crate::Publisher::hide) from it.
    All,
    /// Only those that are [shown](crate::Publisher::show) to it.
    Shown,
}

/// What all the viewers of a publisher use.
#[derive(Debug)]
pub(crate) struct Stage {
    pub(crate) world: World,
    pub(crate) trainer: Trainer,
    pub(crate) composer: Composer,
    pub(crate) scratch: Vec<Track>,
    pub(crate) costs: Option<Costs>,
    pub(crate) fresh_starts: u64,
    pub(crate) tells_idle_ticks: bool,
}

#[derive(Debug)]
pub(crate) struct Viewer {
    pub(crate) ghost: Ghost,
    cadence: Cadence,
    pace: Pace,
    overdraft: Overdraft,
}

pub(crate) type Send<'a> = &'a mut dyn FnMut(&[u8]) -> Option<u64>;

impl Viewer {
    pub(crate) fn new(ghost: Ghost) -> Self {
        Self { ghost, cadence: Cadence::default(), pace: Pace::START, overdraft: Overdraft::default() }
    }

    fn header(&self, world: &World, tick: Tick) -> Header {
        let (description, models) = (&world.description, &self.ghost.models);
        let stamp = match self.ghost.confirmed.reach(tick.back(description.horizon)) {
            [true, _] => Stamp::Short(description.short_tick_bits()),
            _ => Stamp::Whole { era: models.era },
        };
        Header {
            tick,
            stamp,
            model_slot: models.slot(),
            first: EntityId(0),
            has_hash: false,
            is_partial: false,
            quiet: 0,
        }
    }

    /// Brings the ghost up to `tick`, and tells the composer what is due.
    pub(crate) fn catch_up(&mut self, stage: &mut Stage, tick: Tick) {
        let was_asked = self.ghost.requests.fresh_start.is_some();
        if self.ghost.heed(&stage.world, tick, &mut stage.scratch) {
            (self.cadence, stage.fresh_starts) =
                (Cadence::default(), stage.fresh_starts + u64::from(was_asked));
        }
        self.ghost.forget_before(tick.back(stage.world.description.horizon));
        let selection = &mut stage.composer.selection;
        selection.resting = self.ghost.refresh(&stage.world, tick, &mut selection.due);
    }

    pub(crate) fn publish(
        &mut self,
        stage: &mut Stage,
        tick: Tick,
        budget: usize,
        message_len: usize,
        send: Send<'_>,
    ) {
        let is_repeat = self.ghost.tick == Some(tick);
        self.catch_up(stage, tick);
        stage.costs.iter_mut().for_each(|costs| costs.ticks += 1);
        if budget > 0 {
            let mut spent = 0;
            let mut counted = |message: &[u8]| send(message).inspect(|_| spent += message.len());
            let (allowed, may_overdraw) = self.overdraft.allow(budget, tick, is_repeat);
            let header = self.header(&stage.world, tick);
            self.tell(
                stage,
                Round { header, budget: allowed, message_len, may_overdraw },
                is_repeat,
                &mut counted,
            );
            self.overdraft.settle(budget, spent, (tick, stage.world.description.horizon));
        }
    }

    fn tell(&mut self, stage: &mut Stage, round: Round, is_repeat: bool, send: Send<'_>) {
        let Round { mut header, mut budget, message_len, .. } = round;
        let (tick, horizon) = (header.tick, stage.world.description.horizon);
        // The replica learns from a snapshot which models the pieces build on.
        if matches!(header.stamp, Stamp::Short(_)) {
            let (count, len) = self.ghost.models.send(
                &stage.trainer.model,
                (tick, horizon),
                (budget, message_len),
                &mut *send,
            );
            stage.costs.iter_mut().for_each(|costs| costs.add_patches(count, len));
            // A snapshot still follows, so that a model can never hold up the world.
            budget = budget.saturating_sub(len);
        }
        let selection = &stage.composer.selection;
        let (has_news, waits) = (!selection.due.is_empty(), selection.resting > 0);
        if !has_news && !waits {
            self.cadence.note_quiet(tick);
        } else {
            self.cadence.note_news(tick, horizon);
        }
        if !(has_news || is_repeat || stage.tells_idle_ticks || self.cadence.is_due(tick)) {
            return;
        }
        match self.cadence.take_quiet(tick, horizon) {
            Some((last, quiet)) if last == tick && !has_news && !waits => header.quiet = quiet,
            Some((last, quiet)) => budget = budget.saturating_sub(self.end_quiet(stage, last, quiet, send)),
            None => {}
        }
        header.has_hash = self.cadence.hashes(tick);
        let round = Round { header, budget, ..round };
        let mut source = Source { world: &mut stage.world, trainer: &mut stage.trainer, tick };
        stage.composer.compose(&mut source, &mut self.ghost, round, &mut self.pace);
        stage.note_round(&self.ghost);
        let defers = stage.composer.selection.deferred() > 0;
        for (message, span) in stage.composer.messages() {
            let places = stage.composer.sent_within(span);
            let Some(number) = send(message) else {
                // The entity of a message over the limit has had its turn, or it would keep the first place for ever.
                if message.len() > message_len {
                    places.for_each(|place| self.ghost.tracks[place].urgency = 0);
                }
                continue;
            };
            self.ghost.on_sent((number, tick, span), places, defers);
            self.cadence.on_sent(number, tick, header.has_hash, horizon);
        }
    }

    /// Tells of the quiet ticks before a change, so that a client knows when a still entity set off. Returns the bytes.
    fn end_quiet(&mut self, stage: &mut Stage, last: Tick, quiet: u32, send: Send<'_>) -> usize {
        stage.composer.compose_empty(&self.ghost, Header { quiet, ..self.header(&stage.world, last) });
        stage.note_round(&self.ghost);
        let (message, _) = stage.composer.messages().next().expect("it was just written");
        send(message)
            .inspect(|number| self.ghost.on_sent((*number, last, Span::ALL), std::iter::empty(), false));
        message.len()
    }

    pub(crate) fn confirm(&mut self, number: u64, floor: Tick) {
        self.ghost.forget_before(floor);
        if let Some(tick) = self.ghost.confirm(number) {
            self.cadence.confirm(tick, |number| self.ghost.is_in_flight(number));
        }
    }
}

impl Stage {
    fn note_round(&mut self, ghost: &Ghost) {
        if self.trainer.is_learning_from(&ghost.models.held) {
            self.trainer.count_frame(&self.composer.frame);
        }
        if let Some(costs) = &mut self.costs {
            self.composer.messages().for_each(|(message, _)| costs.add_snapshot(message.len()));
            self.composer.frame.iter().chain(self.composer.values()).for_each(|token| costs.add_token(token));
        }
    }
}
