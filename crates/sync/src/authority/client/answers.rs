//! What the server has said of a player's own entities, and where a prediction differs from it.

use std::collections::BTreeSet;

use tickwire_snapshot::Replica;
use tickwire_wire::{Audience, Encoder, EntityId, Mismatch, NEWEST, Schema, Shaped};

use super::predictor::Own;

/// An entity's state after a tick, or none if it was not the player's then.
pub(super) struct Answer<E> {
    pub(super) tick: u64,
    pub(super) id: EntityId,
    pub(super) entity: Option<E>,
}

/// The newest word on each entity that either side takes for the player's, in order of tick. A large world comes in several
/// messages and by priority, so the ticks may differ.
///
/// `own` is as predicted for the `newest` tick. A spawn that has gone unmentioned for `grace` ticks counts as denied.
pub(super) fn answers<E: Shaped>(
    replica: &Replica<E>,
    (own, lent): (&[Own<E>], &BTreeSet<EntityId>),
    (newest, grace): (u64, u64),
    out: &mut Vec<Answer<E>>,
) {
    let told = replica.entities().filter(|entity| entity.audience() == Audience::Owner);
    out.clear();
    out.extend(
        told.filter_map(|it| Some(Answer { tick: it.exact_at.0, id: it.id, entity: Some(it.state().ok()?) })),
    );
    for Own { id, since, .. } in own {
        let tick = match replica.get(*id) {
            Some(entity) if entity.audience() == Audience::Owner => None,
            None if since + grace < newest => Some(newest),
            _ => replica.vouched_at(*id).map(|tick| tick.0),
        };
        out.extend(tick.map(|tick| Answer { tick, id: *id, entity: None }));
    }
    out.retain(|answer| !lent.contains(&answer.id));
    out.sort_unstable_by_key(|answer| (answer.tick, answer.id));
}

/// The first field in which a prediction is further from the truth than its tolerance. `bytes` is for scratch.
pub(super) fn mismatch<E: Shaped>(
    both: [Option<&E>; 2],
    schema: &Schema,
    bytes: &mut [Vec<u8>; 2],
) -> Option<Mismatch> {
    let [Some(predicted), Some(truth)] = both else {
        let words = both.map(|entity| if entity.is_some() { "there" } else { "absent" });
        return (words[0] != words[1]).then(|| Mismatch::new("the entity".into(), words.map(Into::into)));
    };
    for (entity, bytes) in [predicted, truth].into_iter().zip(&mut *bytes) {
        bytes.clear();
        if let Err(error) = Encoder::run(NEWEST, bytes, |encoder| entity.write_as(schema, encoder)) {
            return Some(Mismatch::new(error.path().into(), ["out of range", "in range"].map(Into::into)));
        }
    }
    (bytes[0] != bytes[1]).then(|| schema.disagreement([&bytes[0], &bytes[1]]))?.ok()?
}
