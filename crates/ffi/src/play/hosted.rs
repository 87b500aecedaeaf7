//! Play on an authoritative server.

use tickwire::authority::{ClientEvent, Request, Session, Source};
use tickwire::sync::Outcome;

use super::request::*;
use crate::event::*;

pub(super) struct Hosted {
    pub(super) session: Session<()>,
    /// The game has yet to be told of a welcome; effects have yet to be told of an update.
    owes_start: bool,
    pub(super) owes_effects: bool,
    events: Vec<ClientEvent>,
}

impl Hosted {
    pub(super) const fn new(session: Session<()>) -> Self {
        Self { session, owes_start: false, owes_effects: false, events: Vec::new() }
    }

    fn hear(&mut self) {
        while let Some(news) = self.session.poll_event() {
            self.owes_start |= matches!(news, ClientEvent::Welcomed | ClientEvent::Moved);
            self.events.push(news);
        }
    }

    pub(super) fn poll(&mut self, data: &mut Vec<u8>) -> Option<TwRequest> {
        self.hear();
        if std::mem::take(&mut self.owes_start) {
            return self.session.header().map(|header| start(header, data));
        }
        let (seat, predicts) =
            (self.session.seat().map_or(0, |seat| seat.0.into()), self.session.options.predicts);
        // A game that does not predict is asked nothing.
        while !predicts && self.session.poll_request().is_some() {}
        Some(match self.session.poll_request()? {
            Request::Load { tick, entities, .. } => {
                let count = lay_out(
                    || entities.iter().map(|(id, flat)| (id.0, TW_ITEM_PREDICTED, &flat.0[..])),
                    data,
                );
                TwRequest { tick: tick.0 + 1, count, ..request(TW_LOAD) }
            }
            Request::Advance { tick, input, commands, is_replay, .. } => {
                let commands = || commands.iter().map(|command| (seat, TW_ITEM_COMMAND, &command[..]));
                let count = lay_out(
                    || input.map(|input| (seat, TW_ITEM_PLAYER, input)).into_iter().chain(commands()),
                    data,
                );
                let flags = if is_replay { TW_PREDICTED | TW_REPLAYING } else { TW_PREDICTED };
                TwRequest { tick: tick.0, flags, count, ..request(TW_ADVANCE) }
            }
            _ => request(TW_SAVE),
        })
    }

    pub(super) fn tell(&mut self, events: &mut Events) {
        self.hear();
        for news in self.events.drain(..) {
            match news {
                ClientEvent::Corrected(it) if self.session.options.predicts => {
                    events.push(
                        TwEvent { tick: it.tick.0, id: it.entity.0.into(), ..event(TW_EVENT_CORRECTED) },
                        it.to_string(),
                    );
                }
                ClientEvent::Lent(id) => events.push(TwEvent { id: id.0.into(), ..event(TW_EVENT_LENT) }, ""),
                ClientEvent::Recalled(id) => {
                    events.push(TwEvent { id: id.0.into(), ..event(TW_EVENT_RECALLED) }, "")
                }
                ClientEvent::Closed(refusal) => events.push(event(TW_EVENT_PUT_OUT), refusal.to_string()),
                _ => {}
            }
        }
        for effect in if std::mem::take(&mut self.owes_effects) { self.session.effects() } else { &[] } {
            let code = match effect.outcome {
                Outcome::Predicted => TW_PREDICTED,
                Outcome::Confirmed => TW_CONFIRMED,
                Outcome::Cancelled => TW_CANCELLED,
            };
            events.push(
                TwEvent { id: effect.id, tick: effect.tick.0, code, ..event(TW_EVENT_EFFECT) },
                effect.value.clone(),
            );
        }
    }

    pub(super) fn draw(&mut self, data: &mut Vec<u8>) -> u32 {
        let kind = |source| match source {
            Source::Predicted => TW_ITEM_PREDICTED,
            Source::Extrapolated => TW_ITEM_EXTRAPOLATED,
            _ => TW_ITEM_INTERPOLATED,
        };
        let scene = self.session.scene();
        lay_out(|| scene.iter().map(|it| (it.id.0, kind(it.source), &it.entity.0[..])), data)
    }

    pub(super) fn list_newest(&self, data: &mut Vec<u8>) -> u32 {
        let all = self.session.replica().into_iter().flat_map(|replica| replica.entities());
        let all = Vec::from_iter(all.filter_map(|it| Some((it.id.0, it.state().ok()?))));
        lay_out(|| all.iter().map(|(id, flat)| (*id, TW_ITEM_INTERPOLATED, &flat.0[..])), data)
    }
}
