use std::sync::Arc;

use tickwire_wire::{Columns, EntityId, Tick, TickRate};

use crate::coding::{Encoder, Header, Layout, Model, Token, Trainer};
use crate::courier::Courier;
use crate::coverage::Span;
use crate::description::Description;
use crate::ghost::{Ghost, Pending};
use crate::shared_messages::SharedMessages;
use crate::timeline::{History, State, Timeline};
use crate::{Costs, MAX_ENTITIES};

/// The model is improved after a quarter of a horizon, and then at gaps that grow by half, up to this many horizons.
const LONGEST_EPOCH: u64 = 16;
/// Predictors are compared at every so many ticks. It is odd, since worlds that change every other tick are common.
const COMPARE_EVERY: u64 = 3;

/// One client of a [`Publisher`]. It may be given to another after [`remove_viewer`](Publisher::remove_viewer).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ViewerId(usize);

/// Why an entity's values were not taken. The world is as it was.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SetError {
    /// There is not one value for each field.
    #[error("the schema has {fields} fields, but {values} values were given")]
    Width {
        /// The schema's fields.
        fields: usize,
        /// The values given.
        values: usize,
    },
    /// A value lies outside its field's range.
    #[error("{value} is outside the range of field {field:?}")]
    OutOfRange {
        /// The field's name.
        field: String,
        /// The value given.
        value: i32,
    },
    /// The world has [`MAX_ENTITIES`].
    #[error("a world has at most {MAX_ENTITIES} entities")]
    TooManyEntities,
}

/// The server's side: the world, its recent past, and what each viewer holds of it.
///
/// In each tick, [`set`](Self::set) and [`remove`](Self::remove) what has changed, [`commit`](Self::commit),
/// then [`publish`](Self::publish) to each viewer. An entity that does not change costs no bytes and no time.
#[derive(Debug)]
pub struct Publisher {
    description: Description,
    layout: Layout,
    horizon: u64,
    timeline: Timeline,
    /// The tick that `set` and `remove` build.
    next_tick: Tick,
    committed: Option<Tick>,
    changed: Vec<EntityId>,
    viewers: Vec<Option<Ghost>>,
    vacant: Vec<ViewerId>,
    merged: Vec<Pending>,
    message: Vec<u8>,
    shared: SharedMessages,
    tokens: Vec<Token>,
    prior: Arc<Model>,
    model: Arc<Model>,
    trainer: Trainer,
    /// Whether this tick has taught the trainer. One viewer's messages are sample enough.
    has_learnt: bool,
    /// Ticks that have taught it since the model was last improved, and how many it takes.
    epoch: (u64, u64),
    costs: Option<Costs>,
}

impl Publisher {
    /// An empty world, whose first commit is tick 0.
    pub fn new(schema: Columns, rate: TickRate) -> Self {
        Self::starting_at(schema, rate, Tick(0))
    }

    /// An empty world, whose first commit is `tick`, which must be under 2^62.
    pub fn starting_at(schema: Columns, rate: TickRate, tick: Tick) -> Self {
        let (layout, timeline) = (Layout::new(&schema), Timeline::new(schema.fields().len()));
        let (fields, description) = (schema.fields().len(), Description { schema, rate });
        let prior = Arc::new(Model::prior(fields));
        Self {
            shared: SharedMessages::default(),
            tokens: Vec::new(),
            model: prior.clone(),
            prior,
            trainer: Trainer::new(fields),
            has_learnt: false,
            epoch: (0, description.horizon() / 4),
            costs: None,
            horizon: description.horizon(),
            description,
            layout,
            timeline,
            next_tick: tick,
            committed: None,
            changed: Vec::new(),
            viewers: Vec::new(),
            vacant: Vec::new(),
            merged: Vec::new(),
            message: Vec::new(),
        }
    }

    /// The bytes from which a client makes its [`Replica`](crate::Replica). They must arrive before any message.
    pub fn description(&self) -> Vec<u8> {
        self.description.encode()
    }

    /// Creates or changes an entity, as of the next commit. Setting the values that it has is no change.
    pub fn set(&mut self, id: EntityId, values: &[i32]) -> Result<(), SetError> {
        let fields = self.description.schema.fields();
        if values.len() != fields.len() {
            return Err(SetError::Width { fields: fields.len(), values: values.len() });
        }
        if let Some((field, &value)) =
            fields.iter().zip(values).find(|(field, value)| !field.range().contains(value))
        {
            return Err(SetError::OutOfRange { field: field.name().into(), value });
        }
        if self.timeline.len() >= MAX_ENTITIES && self.timeline.get(id).is_none() {
            return Err(SetError::TooManyEntities);
        }
        self.change(id, Some(values));
        Ok(())
    }

    /// Removes an entity, as of the next commit. It may come back under the same id.
    pub fn remove(&mut self, id: EntityId) {
        self.change(id, None);
    }

    fn change(&mut self, id: EntityId, state: State<'_>) {
        if self.timeline.get(id).and_then(History::newest) != state {
            self.timeline.insert(id, self.next_tick, state);
            self.changed.push(id);
        }
    }

    /// Ends a tick, and returns its number.
    pub fn commit(&mut self) -> Tick {
        let tick = self.next_tick;
        self.changed.sort_unstable();
        self.changed.dedup();
        for ghost in self.viewers.iter_mut().flatten() {
            ghost.on_commit(&self.changed, tick, tick.back(self.horizon), &mut self.merged);
        }
        self.changed.clear();
        self.shared.clear();
        self.epoch.0 += u64::from(std::mem::take(&mut self.has_learnt));
        if self.epoch.0 >= self.epoch.1 {
            self.epoch = (0, (self.epoch.1 * 3 / 2).min(LONGEST_EPOCH * self.horizon));
            self.model = self.trainer.improve(&self.model).map_or_else(|| self.model.clone(), Arc::new);
        }
        // As long as a replica does, so that it never has more entities than the limit allows here.
        self.timeline.forget_before(tick.back(2 * self.horizon));
        (self.committed, self.next_tick) = (Some(tick), Tick(tick.0 + 1));
        tick
    }

    /// Adds a client that holds nothing yet.
    pub fn add_viewer(&mut self) -> ViewerId {
        let tick = self.committed.unwrap_or_default();
        let existing = self.timeline.within(Span::ALL).filter(|(_, history)| history.at(tick).is_some());
        let ghost = Ghost::new(existing.map(|(id, _)| id), tick, Courier::new(self.prior.clone()));
        let viewer = self.vacant.pop().unwrap_or_else(|| {
            self.viewers.push(None);
            ViewerId(self.viewers.len() - 1)
        });
        self.viewers[viewer.0] = Some(ghost);
        viewer
    }

    /// Forgets a client.
    pub fn remove_viewer(&mut self, viewer: ViewerId) {
        if self.viewers.get_mut(viewer.0).and_then(Option::take).is_some() {
            self.vacant.push(viewer);
        }
    }

    /// Writes a viewer the last committed tick, in messages of at most `message_len` bytes, and `budget` in all.
    ///
    /// What does not fit goes first next time. So that every entity can pass, a message takes its first
    /// one whatever the limits; 1,200 bytes hold the largest. Now and then a few short messages
    /// more carry a better model. `send` returns a number that grows with each
    /// message, such as the transport's id for it, or `None` if it could not take the message.
    pub fn publish(
        &mut self,
        viewer: ViewerId,
        mut budget: usize,
        message_len: usize,
        mut send: impl FnMut(&[u8]) -> Option<u64>,
    ) {
        let (Some(Some(ghost)), Some(tick)) = (self.viewers.get_mut(viewer.0), self.committed) else {
            return;
        };
        if budget > 0 {
            let (count, len) =
                ghost.models.send(&self.model, (tick, self.horizon), (budget, message_len), &mut send);
            self.costs.iter_mut().for_each(|costs| costs.add_patches(count, len));
            // A snapshot still follows, so that a model can never hold up the world.
            budget = budget.saturating_sub(len).max(1);
        }
        // What was predicted in another way would mislead.
        let teaches = !self.has_learnt && Arc::ptr_eq(&ghost.models.held, &self.model);
        let compares = teaches && tick.0.is_multiple_of(COMPARE_EVERY);
        let likeness = ghost.likeness(tick, self.horizon).filter(|_| self.costs.is_none());
        if let Some(message) = likeness
            .and_then(|likeness| self.shared.get(likeness))
            .filter(|it| it.len() <= message_len.min(budget))
        {
            return send(message).into_iter().for_each(|number| ghost.on_sent(number, tick, Span::ALL));
        }
        // One lap: from the cursor to the last id, then from id 0 up to where it began.
        let (began, mut wrapped) = (ghost.cursor, false);
        while budget > 0 {
            let (first, model) = (ghost.cursor, &*ghost.models.held);
            let short_tick_bits =
                ghost.ages(first, tick, self.horizon).map(|_| self.description.short_tick_bits());
            let header = Header { tick, short_tick_bits, model_slot: ghost.models.slot(), first };
            let mut encoder = Encoder::new(&mut self.message, &mut self.tokens, &self.layout, model, header);
            let mut stop = wrapped.then_some(began);
            let start = ghost.pending.partition_point(|pending| pending.id < first);
            for &Pending { id, .. } in
                ghost.pending[start..].iter().take_while(|pending| !wrapped || pending.id < began)
            {
                let (history, ages) = (self.timeline.get(id), ghost.ages(id, tick, self.horizon));
                let state = history.and_then(|history| history.at(tick));
                let baselines = history.zip(ages).and_then(|(history, ages)| history.baselines(tick, ages));
                if !encoder.entry(id, state, ages.zip(baselines.as_ref()), message_len.min(budget)) {
                    stop = Some(id);
                    break;
                }
                if let Some(values) = state.filter(|_| compares) {
                    self.trainer.compare(&self.layout, values, baselines.as_ref());
                }
            }
            encoder.finish(stop);
            let Some(number) = send(&self.message) else { return };
            if let Some(likeness) = likeness.filter(|_| first == EntityId(0) && stop.is_none()) {
                self.shared.add(likeness, &self.message);
            }
            if teaches {
                self.trainer.count(&self.tokens);
                self.has_learnt = true;
            }
            self.costs
                .iter_mut()
                .for_each(|costs| costs.add_snapshot(self.message.len(), &self.tokens, model));
            budget = budget.saturating_sub(self.message.len());
            ghost.on_sent(
                number,
                tick,
                Span { first, last: EntityId(stop.map_or(u32::MAX, |stop| stop.0 - 1)) },
            );
            ghost.cursor = stop.unwrap_or_default();
            wrapped |= stop.is_none();
            if wrapped && ghost.cursor == began {
                // All was sent, so the next tick can be one message again.
                ghost.cursor = EntityId(0);
                return;
            }
        }
    }

    /// Notes that the message with this number has reached the viewer's replica. Losses need no call.
    pub fn confirm(&mut self, viewer: ViewerId, number: u64) {
        if let Some(Some(ghost)) = self.viewers.get_mut(viewer.0) {
            ghost.confirm(number);
        }
    }

    /// Starts to count where the bytes go, from zero. It makes publishing slower.
    pub fn count_costs(&mut self) {
        self.costs =
            Some(Costs { field_bits: vec![0.0; self.description.schema.fields().len()], ..Costs::default() });
    }

    /// What has been counted since [`count_costs`](Self::count_costs).
    pub const fn costs(&self) -> Option<&Costs> {
        self.costs.as_ref()
    }

    /// The tick at or after which the viewer has confirmed every entity.
    pub fn confirmed_tick(&self, viewer: ViewerId) -> Option<Tick> {
        self.viewers.get(viewer.0)?.as_ref()?.confirmed.oldest()
    }
}
