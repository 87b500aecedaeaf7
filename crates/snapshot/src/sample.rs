//! An entity between two of the ticks that a replica has heard of, or past the last.

use tickwire_wire::{DecodeError, Shaped};

use crate::{Entity, Untyped};

/// What a replica knows of an entity at a moment.
#[derive(Debug)]
#[non_exhaustive]
pub struct Sample<'a, T = Untyped> {
    /// The last state that it had by then.
    pub held: Entity<'a, T>,
    /// How many ticks after that state the moment is.
    pub ticks: f64,
    /// Whether nothing is known of how it went on.
    pub is_guess: bool,
    /// The next state, or for a guess the one before. With none it is still.
    pub other: Option<Entity<'a, T>>,
}

impl<T: Shaped + Clone> Sample<'_, T> {
    /// Its state, [blended](tickwire_wire::Wire::blend). A guess goes on as it was going for up to `reach` ticks, and then stands.
    pub fn state(&self, reach: f64) -> Result<T, DecodeError> {
        let held = self.held.state()?;
        let Some(other) = &self.other else { return Ok(held) };
        let span = other.exact_at.0 as f64 - self.held.exact_at.0 as f64;
        let (mut state, ticks) =
            (held.clone(), if self.is_guess { self.ticks.min(reach) } else { self.ticks });
        state.blend_as(&self.held.description.schema, &held, &other.state()?, ticks / span);
        Ok(state)
    }
}
