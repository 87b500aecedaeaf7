//! What a game calls while it serves a request.

use tickwire::wire::{EntityId, Flat};

use super::{Mode, in_match};
use crate::handles::TwHandle;

use crate::memory::{TwBuffer, TwBytes, needed};
use crate::schema::schema_of;
use crate::status::{Outcome, TwStatus};

const RELAYED: &str = "a relayed match";
const HOSTED: &str = "a match on an authoritative server";

impl Mode {
    fn state(&mut self, work: impl FnOnce(&mut super::state::State) -> Outcome) -> Outcome<Option<()>> {
        if let Self::Relayed(relayed) = self { work(&mut relayed.state).map(Some) } else { Ok(None) }
    }
}

/// Saves the first `len` bytes of `data` as a section of the world, or for `TW_LOAD` fills it. Every save and load has the same
/// sections in the same order. With a `schema` they are a flat value, whose fields a desync names; with 0, up to 16 MiB of any bytes.
#[unsafe(no_mangle)]
pub extern "C" fn tw_match_section(
    game: TwHandle,
    name: TwBytes,
    schema: TwHandle,
    data: Option<&mut TwBuffer>,
) -> TwStatus {
    in_match(game, RELAYED, |game| {
        let schema = (schema != 0).then(|| schema_of(schema)).transpose()?;
        game.mode.state(|state| state.section(name.text("name")?, schema, needed(data, "data")?))
    })
}

/// The same for a section that is random numbers, timers, a grid, a space or physics.
#[cfg(not(target_family = "wasm"))]
#[unsafe(no_mangle)]
pub extern "C" fn tw_match_object(game: TwHandle, name: TwBytes, object: TwHandle) -> TwStatus {
    in_match(game, RELAYED, |game| {
        game.mode.state(|state| crate::kit::with_saved(object, |it| state.object(name.text("name")?, it)))
    })
}

/// Answers a `TW_SAVE` of a prediction with one flat entity: the player's own, one that they have spawned, or one that is lent.
#[unsafe(no_mangle)]
pub extern "C" fn tw_match_save(client: TwHandle, id: u32, entity: TwBytes) -> TwStatus {
    in_match(client, HOSTED, |game| match &mut game.mode {
        Mode::Hosted(hosted) => {
            Ok(Some(hosted.session.save(EntityId(id), Flat(entity.get("entity")?.into()))?))
        }
        Mode::Relayed(_) => Ok(None),
    })
}

/// Adds an encoded effect to the tick that is being predicted. It comes back as `TW_EVENT_EFFECT`, once however often that tick is run.
#[unsafe(no_mangle)]
pub extern "C" fn tw_match_effect(client: TwHandle, effect: TwBytes) -> TwStatus {
    in_match(client, HOSTED, |game| match &mut game.mode {
        Mode::Hosted(hosted) => Ok(Some(hosted.session.add_effect(effect.get("effect")?)?)),
        Mode::Relayed(_) => Ok(None),
    })
}
