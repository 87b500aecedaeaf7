//! One tick of a server: gather inputs, step the game, and tell the clients.

use std::any::Any;
use std::collections::BTreeMap;
use std::time::Duration;

use tickwire_wire::{Append, EntityId, NEWEST, Tick, Time, Wire};

use super::handover::Carried;
use super::stage::Stage;
use super::{Server, ServerError, ServerEvent};
use crate::authority::messages::LOAN;
use crate::authority::{Replicated, STALE};
use crate::typed::{Side, answer};
use crate::{Occupant, Seat};

#[derive(Clone, Copy, Debug)]
pub(super) struct Loan {
    pub(super) seat: Seat,
    /// The letter that began it, unless it waits to be renewed. A report from before that was read is of another state.
    letter: Option<u64>,
    /// That of the last state that was adopted.
    tick: u64,
}

/// What the step is told on a server.
struct Judge<'a, E> {
    stage: &'a Stage<E>,
    loans: &'a BTreeMap<EntityId, Loan>,
    /// The earliest moment that anyone is believed to have seen.
    earliest: Option<f64>,
}

impl<E: Wire + Clone + 'static> Side for Judge<'_, E> {
    fn is_predicting(&self) -> bool {
        false
    }

    fn simulates(&self, id: EntityId) -> bool {
        !self.loans.contains_key(&id)
    }

    fn seen(&self, seat: Seat, id: EntityId, out: &mut dyn Any) {
        let chair = self.stage.chairs.get(seat.index()).filter(|chair| chair.is_playing);
        answer(
            out,
            chair
                .zip(self.earliest)
                .and_then(|(chair, earliest)| self.stage.seen(id, chair.view.max(earliest))),
        );
    }
}

impl<G: Replicated, P: Copy + Ord> Server<G, P> {
    pub(super) fn run_tick(
        &mut self,
        now: Time,
        budget: &mut dyn FnMut(P) -> usize,
    ) -> Result<(), ServerError> {
        let tick = self.pace.next;
        self.gather(tick);
        let rewind = self.max_rewind.as_secs_f64() * self.pace.hertz;
        let judge = Judge {
            stage: &self.stage,
            loans: &self.loans,
            earliest: (rewind > 0.0).then_some(tick as f64 - rewind),
        };
        self.world.step(Tick(tick), &self.table.inputs(Some(&judge)), &mut self.made);
        self.table.start_tick(tick + 1);
        self.pace.count_tick();

        let mut result = Ok(());
        for effect in self.made.drain(..) {
            result =
                result.and(self.news.add(tick, G::subject(&effect), &effect).map_err(ServerError::Effect));
        }
        if self.is_sent(tick) {
            result = result.and(self.stage.publish(&self.world, Tick(tick)));
            self.tell(now, tick, budget);
        } else {
            self.stage.publisher.commit();
        }
        result
    }

    /// Counted from the first tick in whole numbers, so that the rate is exact.
    fn is_sent(&self, tick: u64) -> bool {
        let [(ticks, seconds), (sends, span)] = [self.header.rate.ratio(), self.send_rate.ratio()];
        let [share, whole] = [[sends, seconds], [span, ticks]].map(|[a, b]| u128::from(a) * u128::from(b));
        share == whole || u128::from(tick - self.pace.first) * share % whole < share
    }

    fn gather(&mut self, tick: u64) {
        let away_ticks = (self.header.rules.away_after.as_secs_f64() * self.pace.hertz) as u64;
        self.gather_carried(tick, away_ticks);
        for (&peer, remote) in &mut self.remotes {
            let Some(seat) = remote.seat else { continue };
            let chair = &mut self.stage.chairs[seat.index()];
            chair.view = remote.buffer.take(tick, self.table.held_mut(seat));
            let is_playing = remote
                .buffer
                .last_tick
                .map_or_else(|| self.carried.contains_key(&seat), |last| tick - last <= away_ticks);
            if std::mem::replace(&mut chair.is_playing, is_playing) != is_playing {
                self.table.seat(
                    seat,
                    if is_playing { Occupant::Player } else { super::vacant(&self.header, seat) },
                );
            }
            remote.stats.is_playing = is_playing;
            remote.stats.rewind =
                Duration::from_secs_f64((tick as f64 - chair.view).clamp(0.0, 1024.0) / self.pace.hertz);
            remote.stats.ticks += u64::from(is_playing);
            remote.stats.starved_inputs +=
                u64::from(is_playing && remote.buffer.last_tick.is_some_and(|last| last != tick));
            let is_next = self.carried.get(&seat).is_none_or(Carried::is_empty);
            while let Some((_, command)) = remote.commands.pop_front_if(|(due, _)| is_next && *due <= tick) {
                self.table.command(seat, command);
            }
            while let Some(report) = remote.take_report(tick) {
                let Some(loan) = self.loans.get_mut(&report.id) else { continue };
                if loan.seat != seat
                    || loan.letter.is_none_or(|letter| report.letters < letter)
                    || report.tick <= loan.tick
                {
                    continue;
                } else if self.world.accept(seat, report.id, report.entity.as_ref(), report.tick - loan.tick)
                {
                    self.world.adopt(report.id, report.entity.as_ref());
                    loan.tick = report.tick;
                } else {
                    loan.letter = None;
                    self.renewals.push((seat, report.id));
                    self.events.push(ServerEvent::Rejected(peer, report.id));
                }
            }
        }
        // A borrower who plays on and does not report would otherwise hold an entity still for good.
        for (&id, loan) in
            self.loans.iter_mut().filter(|(_, it)| it.letter.is_some() && tick - it.tick > 2 * away_ticks)
        {
            loan.letter = None;
            self.renewals.push((loan.seat, id));
            self.seated[loan.seat.index()].inspect(|peer| self.events.push(ServerEvent::Rejected(*peer, id)));
        }
    }

    fn tell(&mut self, now: Time, tick: u64, budget: &mut dyn FnMut(P) -> usize) {
        // A loan that has just ended or passed to another is not renewed, since its end comes after.
        let renewals = self.renewals.drain(..).map(|(seat, id)| (seat, id, true));
        for (seat, id, is_lent) in renewals.chain(self.stage.loans.iter().copied()) {
            self.loans.remove(&id);
            let Some((peer, remote)) =
                self.seated[seat.index()].and_then(|it| Some((it, self.remotes.get_mut(&it)?)))
            else {
                continue;
            };
            let entity = self.stage.publisher.state_at(id, Tick(tick)).filter(|_| is_lent);
            remote.mail((&mut self.outbox, peer), |out| {
                out.push(LOAN);
                out.varint(id.0.into());
                entity.encode(NEWEST, out).expect("it was read from the same type");
            });
            self.loans.extend(entity.map(|_| (id, Loan { seat, letter: Some(remote.letters), tick })));
        }

        self.news.route(&self.stage).for_each(|id| self.events.push(ServerEvent::NoSubject(id)));
        for (&peer, remote) in self.remotes.iter_mut().filter(|(_, remote)| remote.viewer.is_some()) {
            // One who is out of reach comes back to the world as it is then, with no backlog.
            let is_in_reach = now - remote.heard_at <= STALE;
            let (letter, count, dropped) = self.news.letter(remote.seat, tick);
            remote.stats.dropped_effects += if is_in_reach { dropped } else { count } as u64;
            if is_in_reach && !letter.is_empty() {
                remote.send_effects((&mut self.outbox, peer), tick, letter);
            }
            if !self.outbox.is_full() {
                let percent = self.pace.percent();
                remote.send_snapshot(
                    (&mut self.outbox, peer),
                    &mut self.stage.publisher,
                    budget(peer),
                    percent,
                );
            }
        }
        self.news.clear();
    }
}
