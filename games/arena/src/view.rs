//! The arena as the demo's page draws it, and its keys. `crates/cli/page/types.d.ts` has the forms.

use serde_json::{Value, json};
use tickwire::exact::Fixed;
use tickwire::sync::Seat;
use tickwire::wire::{EntityId, Tick};

use crate::{BEAM_RANGE, Effect, HALF_SIZE, Pad, RADIUS, Thing, WALLS};

/// The floor and the walls.
pub fn map() -> Value {
    let walls = WALLS.map(|wall| [wall.min.to_f64(), wall.max.to_f64()]);
    json!({ "half": HALF_SIZE, "walls": walls, "radius": RADIUS.to_f64(), "range": BEAM_RANGE.to_f64() })
}

/// The entities, for the player in a seat.
pub fn picture(things: impl Iterator<Item = (EntityId, Thing)>, now: Tick, seat: Seat) -> Value {
    let (mut units, mut shots, mut score, mut waits) = (Vec::new(), Vec::new(), [0; 2], [0.0; 3]);
    for (id, thing) in things {
        units.extend(thing.body().map(|body| {
            json!({
                "id": id.0, "team": crate::team_of(id.0 as usize), "isHero": matches!(thing, Thing::Hero(_)),
                "place": body.place.to_f64(), "facing": body.facing.to_f64(), "health": body.health,
                "action": format!("{:?}", body.action),
            })
        }));
        match thing {
            Thing::Bolt(bolt) => {
                let team = crate::team_of(crate::shooter_of(id).index());
                shots.push(
                    json!({ "team": team, "place": bolt.place.to_f64(), "stride": bolt.stride.to_f64() }),
                );
            }
            Thing::Score(both) => score = both,
            Thing::Hero(hero) if id.0 == u32::from(seat.0) => {
                waits = hero.waits(now).map(|ticks| (f64::from(ticks) / 30.0).min(1.0));
            }
            _ => {}
        }
    }
    json!({ "units": units, "shots": shots, "score": score, "waits": waits })
}

/// What to show of an effect.
pub fn effect(effect: &Effect) -> Value {
    match effect {
        Effect::Beam(seat) => json!({ "kind": "beam", "unit": seat.0 }),
        Effect::Hit { by, unit } => json!({ "kind": "hit", "unit": unit, "by": by.0 }),
        Effect::Beaten(unit) => json!({ "kind": "fall", "unit": unit }),
    }
}

/// From a stick whose parts are from -1 to 1, an angle, and whether the beam, the bolt and the dash are held.
pub fn pad(stick: [f64; 2], aim: f64, held: [bool; 3]) -> Pad {
    let buttons = held
        .into_iter()
        .zip([Pad::BEAM, Pad::BOLT, Pad::DASH])
        .map(|(is_held, button)| u8::from(is_held) * button);
    Pad { stick: stick.map(|axis| (axis * 80.0) as i8), aim: Fixed::from_f64(aim), buttons: buttons.sum() }
}
