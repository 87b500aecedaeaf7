//! What one viewer is known to hold.

use std::collections::VecDeque;
use std::ops::Range;

use tickwire_wire::{EntityId, Tick};

use crate::courier::Courier;
use crate::coverage::Span;
use crate::track::{Newest, Occasion, Standing, Track};
use crate::world::{Key, Life, Onlooker, World};
use crate::{Priority, View};

/// The most messages that wait for their receipts. Older ones are taken for lost.
const MAX_IN_FLIGHT: usize = 1 << 16;
/// A viewer that confirms nothing is started afresh once it has this many more tracks than twice the
/// world's entities, since most are then removals that it may never confirm.
const SPARE_TRACKS: usize = 256;

#[derive(Clone, Debug)]
struct InFlight {
    number: u64,
    tick: Tick,
    span: Span,
    /// If it deferred any entity, where those that it sent are among the ghost's.
    sent: Option<Range<u64>>,
}

/// That one life of an entity is shown with this priority, or hidden.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wish {
    pub(crate) key: Key,
    pub(crate) born: Tick,
    pub(crate) shown: Option<Priority>,
    /// A tick by which that life has been committed.
    pub(crate) ripe: Tick,
}

/// What the game has asked for, which takes effect with the next tick that the viewer is sent.
#[derive(Debug, Default)]
pub(crate) struct Requests {
    pub(crate) wishes: Vec<Wish>,
    pub(crate) team: Option<u32>,
    /// With the era that the viewer is in.
    pub(crate) fresh_start: Option<u32>,
}

/// A viewer of the whole world has tracks only for what has lately changed. So its size, and the work
/// on it, follow what changes. Any other has one for each entity in view.
#[derive(Debug)]
pub(crate) struct Ghost {
    pub(crate) onlooker: Onlooker,
    sees_all: bool,
    /// In order of id.
    pub(crate) tracks: Vec<Track>,
    /// The newest ticks of which any message has arrived. An entity without a track is right at both.
    pub(crate) confirmed: Newest,
    /// Those of which a message has arrived that told all. The tracks hear of them when they are next refreshed.
    pub(crate) whole: Newest,
    /// The last tick that it was brought up to.
    pub(crate) tick: Option<Tick>,
    in_flight: VecDeque<InFlight>,
    /// The entities of messages in flight, and how many have gone before them.
    sent: (VecDeque<EntityId>, u64),
    pub(crate) models: Courier,
    pub(crate) requests: Requests,
    /// When it was last started afresh.
    restarted: Option<Tick>,
}

impl Ghost {
    /// A viewer that holds nothing.
    pub(crate) fn new(
        onlooker: Onlooker,
        view: View,
        models: Courier,
        world: &World,
        scratch: &mut Vec<Track>,
    ) -> Self {
        let mut ghost = Self {
            onlooker,
            sees_all: view == View::All,
            tracks: Vec::new(),
            confirmed: Newest::default(),
            whole: Newest::default(),
            tick: None,
            in_flight: VecDeque::new(),
            sent: (VecDeque::new(), 0),
            models,
            requests: Requests::default(),
            restarted: None,
        };
        ghost.notice(world.lives().map(|(key, _)| (key, None)), scratch);
        ghost
    }

    /// Makes tracks for the entities, in order of id, that it sees without a wish. They had these lives until now.
    #[inline]
    pub(crate) fn notice(
        &mut self,
        changes: impl Iterator<Item = (Key, Option<Life>)>,
        scratch: &mut Vec<Track>,
    ) {
        if self.sees_all {
            self.merge(changes.map(|(key, before)| (key, before, None)), scratch);
        }
    }

    fn merge(
        &mut self,
        news: impl Iterator<Item = (Key, Option<Life>, Option<Option<Priority>>)>,
        added: &mut Vec<Track>,
    ) {
        let (clean_before, mut place) = (self.unseen_from(), 0);
        added.clear();
        for (key, before, shown) in news {
            while self.tracks.get(place).is_some_and(|track| track.key.id < key.id) {
                place += 1;
            }
            let track = match self.tracks.get_mut(place).filter(|track| track.key.id == key.id) {
                Some(track) => track,
                None => {
                    if added.last().is_none_or(|track| track.key.id != key.id) {
                        let audience =
                            before.filter(|_| self.sees_all).map(|it| it.face(self.onlooker).audience);
                        added.push(Track::new(key, audience, self.confirmed, clean_before));
                    }
                    added.last_mut().expect("there is one now")
                }
            };
            track.follow(key);
            shown.inspect(|shown| track.wish(*shown, self.sees_all));
        }
        // From the back, so that each track moves once.
        let mut unmoved = self.tracks.len();
        self.tracks.extend_from_slice(added);
        for (before, track) in added.iter().enumerate().rev() {
            let place = self.tracks[..unmoved].partition_point(|other| other.key.id < track.key.id);
            self.tracks.copy_within(place..unmoved, place + before + 1);
            (self.tracks[place + before], unmoved) = (*track, place);
        }
    }

    /// Takes up what was asked for, if `tick` is new to it. Returns whether it has started afresh.
    pub(crate) fn heed(&mut self, world: &World, tick: Tick, scratch: &mut Vec<Track>) -> bool {
        if self.tick == Some(tick) {
            return false;
        }
        if !self.requests.wishes.is_empty() {
            let mut wishes = std::mem::take(&mut self.requests.wishes);
            wishes.sort_by_key(|wish| wish.key.id);
            // One for an entity that is yet to be committed waits for it, and one for a life that is over is void.
            let ripe = wishes.extract_if(.., |wish| wish.ripe <= tick).filter_map(|wish| {
                let (_, life) = world.get(wish.key).filter(|(_, life)| life.born == wish.born)?;
                Some((wish.key, Some(*life), Some(wish.shown)))
            });
            self.merge(ripe, scratch);
            self.requests.wishes = wishes;
        }
        let horizon = world.description.horizon;
        let [is_heard, _] = self.confirmed.reach(tick.back(horizon));
        let is_swamped = !is_heard && self.tracks.len() > 2 * world.len() + SPARE_TRACKS;
        let restarts = (is_swamped || self.requests.fresh_start.is_some())
            && !self.has_restarted_within(horizon / 4, tick);
        if restarts || self.onlooker.team != self.requests.team {
            self.notice(world.lives().map(|(key, life)| (key, Some(*life))), scratch);
            self.onlooker.team = self.requests.team;
            self.tracks.iter_mut().for_each(Track::review);
        }
        if restarts {
            (self.confirmed, self.whole, self.restarted) = (Newest::default(), Newest::default(), Some(tick));
            self.tracks.iter_mut().for_each(Track::start_afresh);
            self.in_flight.clear();
            self.models.start_afresh(self.requests.fresh_start.take().unwrap_or(0));
        }
        restarts
    }

    fn has_restarted_within(&self, ticks: u64, now: Tick) -> bool {
        self.restarted.is_some_and(|last| now.0 < last.0 + ticks)
    }

    /// One that names another era may be from before the last fresh start, so that is first given a second to work.
    pub(crate) fn complain(&mut self, complaint: &[u8], world: &World) {
        // No honest era is so high that the next ones could overflow.
        let era = complaint.try_into().ok().map(u32::from_le_bytes).filter(|era| *era < 1 << 31);
        let is_early = self.has_restarted_within(world.description.horizon / 2, world.next_tick)
            || !self.confirmed.reach(Tick(0))[0];
        if era == Some(self.models.era) || !is_early {
            self.requests.fresh_start = Some(era.unwrap_or(0));
        }
    }

    /// The first tick that it has not been brought up to.
    fn unseen_from(&self) -> Tick {
        self.tick.map_or(Tick(0), |tick| Tick(tick.0 + 1))
    }

    /// Finds where each entity stands at `tick`. Lists the places of those that are due, and counts those that rest.
    pub(crate) fn refresh(&mut self, world: &World, tick: Tick, due: &mut Vec<u32>) -> usize {
        let (onlooker, sees_all, unseen_from) = (self.onlooker, self.sees_all, self.unseen_from());
        let occasion = Occasion { world, onlooker, sees_all, whole: self.whole, unseen_from, tick };
        let (mut kept, mut resting) = (0, 0);
        due.clear();
        world.warm_pulses(self.tracks.iter().map(|track| track.key.slot));
        for place in 0..self.tracks.len() {
            if self.tracks[place].refresh(&occasion) {
                match self.tracks[place].standing {
                    Standing::Due => due.push(kept as u32),
                    Standing::Deferred => resting += 1,
                    Standing::Clean => {}
                }
                if kept < place {
                    self.tracks[kept] = self.tracks[place];
                }
                kept += 1;
            }
        }
        self.tracks.truncate(kept);
        self.tick = Some(tick);
        resting
    }

    fn places_within(&self, span: Span) -> Range<usize> {
        match span == Span::ALL {
            true => 0..self.tracks.len(),
            false => {
                self.tracks.partition_point(|it| it.key.id < span.first)
                    ..self.tracks.partition_point(|it| it.key.id <= span.last)
            }
        }
    }

    /// The hash of what a message of this round vouches for.
    pub(crate) fn hash(&self, world: &mut World, span: Span, is_partial: bool) -> u32 {
        let from_all = self.sees_all && !is_partial;
        let all = if from_all { world.hash_within(span, self.onlooker) } else { 0 };
        self.tracks[self.places_within(span)].iter().fold(all, |sum, track| {
            let is_vouched =
                track.standing == Standing::Due || track.standing == Standing::Clean && !is_partial;
            match (from_all, is_vouched && track.audience.is_some()) {
                (true, false) => sum.wrapping_sub(world.hash_of(track.key, self.onlooker)),
                (false, true) => sum.wrapping_add(world.hash_of(track.key, self.onlooker)),
                _ => sum,
            }
        })
    }

    /// A message has left, with the tracks at these places.
    pub(crate) fn on_sent(
        &mut self,
        (number, tick, span): (u64, Tick, Span),
        places: impl Iterator<Item = usize>,
        defers: bool,
    ) {
        let (ids, gone) = &mut self.sent;
        let start = *gone + ids.len() as u64;
        for place in places {
            self.tracks[place].on_sent(tick);
            if defers {
                ids.push_back(self.tracks[place].key.id);
            }
        }
        let sent = defers.then_some(start..*gone + ids.len() as u64);
        self.in_flight.push_back(InFlight { number, tick, span, sent });
    }

    /// A replica may ignore a message from before `floor`, so its receipt no longer counts.
    pub(crate) fn forget_before(&mut self, floor: Tick) {
        while self.in_flight.len() > MAX_IN_FLIGHT || self.in_flight.front().is_some_and(|it| it.tick < floor)
        {
            self.in_flight.pop_front();
        }
        let (ids, gone) = &mut self.sent;
        if !ids.is_empty() {
            let needed = self.in_flight.iter().find_map(|message| message.sent.as_ref());
            *gone += ids.drain(..needed.map_or(ids.len(), |sent| (sent.start - *gone) as usize)).len() as u64;
        }
    }

    pub(crate) fn is_in_flight(&self, number: u64) -> bool {
        self.in_flight.binary_search_by_key(&number, |message| message.number).is_ok()
    }

    /// Returns the message's tick, if it was a snapshot in flight.
    pub(crate) fn confirm(&mut self, number: u64) -> Option<Tick> {
        let Ok(place) = self.in_flight.binary_search_by_key(&number, |message| message.number) else {
            self.models.confirm(number);
            return None;
        };
        let InFlight { tick, span, sent, .. } = self.in_flight.remove(place).expect("it was just found");
        self.confirmed.add(tick);
        if span == Span::ALL && sent.is_none() {
            self.whole.add(tick);
            return Some(tick);
        }
        let (places, (ids, gone)) = (self.places_within(span), &self.sent);
        let listed =
            sent.as_ref().map_or(0..0, |sent| (sent.start - gone) as usize..(sent.end - gone) as usize);
        let mut listed = ids.range(listed).peekable();
        for track in &mut self.tracks[places] {
            while listed.next_if(|id| **id < track.key.id).is_some() {}
            track.confirm(tick, sent.is_some() && listed.peek() != Some(&&track.key.id));
        }
        Some(tick)
    }
}
