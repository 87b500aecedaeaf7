//! One round of messages for one viewer, within its budget.

use std::ops::Range;

use tickwire_wire::EntityId;

use crate::coding::{BIT, Encoder, Entry, Header, Output, Token};
use crate::coverage::Span;
use crate::ghost::Ghost;
use crate::selection::{Allowance, Pick, Selection, Source};
use crate::token_cache::Coded;
use crate::track::Standing;
use crate::world::World;

/// Deferred entities are named, so that the rest can be vouched for, while they are at most this many
/// more than twice those that are sent.
const SPARE_NAMES: usize = 8;
/// One past the last id.
const END: u64 = 1 << 32;

/// What is asked of a round.
#[derive(Clone, Copy)]
pub(crate) struct Round {
    /// That of its first message.
    pub(crate) header: Header,
    pub(crate) budget: usize,
    pub(crate) message_len: usize,
    pub(crate) may_overdraw: bool,
}

/// What one viewer's rounds carry over.
#[derive(Debug)]
pub(crate) struct Pace {
    /// The share of the budget that values can take, by the last round that was tight.
    fill: f32,
    /// How many were sent in the last round, if it had to leave some out.
    fitted: Option<usize>,
    /// When too many are deferred to name, each hash takes in a window of ids. The next starts here.
    window: u64,
}

impl Pace {
    pub(crate) const START: Self = Self { fill: 1.0, fitted: None, window: 0 };
}

/// It keeps only buffers between rounds.
#[derive(Debug, Default)]
pub(crate) struct Composer {
    pub(crate) selection: Selection,
    /// The picks, among the deferred that are named.
    listed: Vec<Pick>,
    out: Output,
    /// Where each message ends, and its ids.
    ends: Vec<(usize, Span)>,
    /// The tokens of the messages' frames.
    pub(crate) frame: Vec<Token>,
}

impl Composer {
    pub(crate) fn messages(&self) -> impl Iterator<Item = (&[u8], Span)> {
        let bytes = self.out.bytes();
        self.ends
            .iter()
            .scan(0, |start, &(end, span)| Some((&bytes[std::mem::replace(start, end)..end], span)))
    }

    /// The places of the tracks that a message sends.
    pub(crate) fn sent_within(&self, span: Span) -> impl Iterator<Item = usize> {
        let picks = &self.selection.picks;
        let within =
            picks.partition_point(|it| it.id < span.first)..picks.partition_point(|it| it.id <= span.last);
        picks[within].iter().map(|pick| pick.track as usize)
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &Token> {
        self.selection.picks.iter().flat_map(|pick| self.selection.cache.tokens(&pick.coded))
    }

    fn clear(&mut self) {
        self.out.clear();
        self.ends.clear();
        self.frame.clear();
    }

    /// Writes one message that lists nothing.
    pub(crate) fn compose_empty(&mut self, ghost: &Ghost, header: Header) {
        self.clear();
        self.selection.picks.clear();
        Encoder::new(&mut self.out, &mut self.frame, &ghost.models.held, false, header).finish(None, None);
        self.ends.push((self.out.bytes().len(), Span::ALL));
    }

    /// Writes the due entities that fit, and defers the rest. What a frame costs shows only once it is
    /// written, so a round that comes out too long is written again with fewer.
    pub(crate) fn compose(
        &mut self,
        source: &mut Source<'_>,
        ghost: &mut Ghost,
        round: Round,
        pace: &mut Pace,
    ) {
        let as_cost = |bytes: usize| bytes as f32 * (8 * BIT) as f32;
        self.selection.cache.make_room();
        let may_all_fit = pace.fitted.is_none_or(|fitted| self.selection.due.len() <= 2 * fitted);
        let all_fit =
            may_all_fit && self.selection.pick_all((as_cost(round.budget) * pace.fill) as u64, ghost, source);
        let (mut most, mut is_tight) = (usize::MAX, !all_fit);
        // A name takes a few bits, and a dozen or two where ids lie far apart.
        let mut names = if round.header.has_hash { (round.budget / 4).max(1) } else { 0 };
        loop {
            let cost = (as_cost(round.budget) * pace.fill) as u64;
            let allowance = Allowance { entities: most, cost, may_overdraw: round.may_overdraw };
            let has_spare = !is_tight || self.selection.pick_urgent(allowance, ghost, source);
            let window = self.window(ghost, pace.window, names);
            self.write(source.world, ghost, round, &window);
            let (len, picks) = (self.out.bytes().len(), &self.selection.picks);
            if is_tight && !picks.is_empty() {
                let values: f32 = picks.iter().map(|pick| pick.coded.cost as f32).sum();
                pace.fill = (0.97 * values / as_cost(len)).max(0.01);
            }
            if len <= round.budget || !has_spare && names <= 1 {
                pace.window = if round.header.has_hash { window.end % END } else { pace.window };
                pace.fitted = (picks.len() < self.selection.due.len()).then_some(picks.len());
                return;
            }
            (most, names, is_tight) = (picks.len() * round.budget / len, names.div_ceil(2), true);
        }
    }

    /// The ids among which the deferred are named: all if they are few, or else the next `names` of them.
    fn window(&self, ghost: &Ghost, start: u64, names: usize) -> Range<u64> {
        if self.selection.deferred() <= names.max(2 * self.selection.picks.len() + SPARE_NAMES) {
            0..END
        } else if names > 0 {
            let deferred = ghost.tracks.iter().filter(|track| track.standing == Standing::Deferred);
            start
                ..deferred
                    .map(|track| track.key.id.0.into())
                    .filter(|id| *id >= start)
                    .nth(names)
                    .unwrap_or(END)
        } else {
            start..start
        }
    }

    fn list_with_names(&mut self, ghost: &Ghost, window: &Range<u64>) {
        let mut picks = self.selection.picks.iter().cloned();
        self.listed.clear();
        for (place, track) in (0..).zip(&ghost.tracks) {
            let id = track.key.id;
            match track.standing {
                Standing::Due => self.listed.extend(picks.next()),
                Standing::Deferred if window.contains(&id.0.into()) => {
                    self.listed.push(Pick {
                        id,
                        track: place,
                        entry: Entry::Deferred,
                        coded: Coded::default(),
                    });
                }
                _ => {}
            }
        }
    }

    fn write(&mut self, world: &mut World, ghost: &Ghost, round: Round, window: &Range<u64>) {
        self.clear();
        let has_names = self.selection.deferred() > 0 && !window.is_empty();
        if has_names {
            self.list_with_names(ghost, window);
        }
        let has_kinds = world.description.layouts.len() > 1;
        let (mut header, mut left) =
            (round.header, if has_names { &self.listed[..] } else { &self.selection.picks[..] });
        loop {
            let first = u64::from(header.first.0);
            let edge = [window.start, window.end]
                .into_iter()
                .find(|edge| *edge > first && !window.is_empty())
                .unwrap_or(END);
            header.is_partial = !window.contains(&first);
            let mut encoder =
                Encoder::new(&mut self.out, &mut self.frame, &ghost.models.held, has_kinds, header);
            while let [Pick { id, entry, coded, .. }, rest @ ..] = left
                && u64::from(id.0) < edge
                && encoder.entry(
                    *id,
                    entry,
                    (self.selection.cache.tokens(coded), coded.cost),
                    round.message_len,
                )
            {
                left = rest;
            }
            let stop = left.first().map_or(edge, |next| edge.min(next.id.0.into()));
            let (span, stop) = (
                Span { first: header.first, last: EntityId((stop - 1) as u32) },
                stop.try_into().ok().map(EntityId),
            );
            encoder.finish(stop, header.has_hash.then(|| ghost.hash(world, span, header.is_partial)));
            self.ends.push((self.out.bytes().len(), span));
            let Some(stop) = stop else { return };
            header.first = stop;
        }
    }
}
