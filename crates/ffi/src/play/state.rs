//! A game's world as named sections. The library keeps their copies, and encodes them as a Rust struct with those fields would be.

use std::any::Any;
use std::sync::Arc;

use tickwire::wire::{DecodeError, Decoder, EncodeError, Encoder, Field, NEWEST, Schema};

use crate::memory::TwBuffer;
use crate::saved::Saved;
use crate::status::{Outcome, TW_ERROR_NOT_NOW, fault, invalid};

const MAX_SECTIONS: usize = 1024;
const MAX_SECTION_LEN: u32 = 1 << 24;

/// The slot for a world that is on its way to or from bytes.
pub(super) const SCRATCH: usize = 0;

/// The game's own data: a flat value, or with no schema its bytes behind their length.
#[derive(Clone)]
struct Section {
    schema: Option<Arc<Schema>>,
    flat: Vec<u8>,
}

impl Section {
    fn set(&mut self, bytes: &[u8]) {
        self.flat.clear();
        self.flat.extend(self.schema.is_none().then(|| (bytes.len() as u64).to_le_bytes()).iter().flatten());
        self.flat.extend_from_slice(bytes);
        self.flat.resize(self.flat.len().next_multiple_of(8), 0);
    }

    fn get(&self) -> &[u8] {
        match self.flat.split_first_chunk().filter(|_| self.schema.is_none()) {
            Some((len, bytes)) => &bytes[..u64::from_le_bytes(*len) as usize],
            None => &self.flat,
        }
    }

    fn form(&self) -> Arc<Schema> {
        let byte = Schema::Ranged { min: 0, max: 255, clamp: false };
        self.schema
            .clone()
            .unwrap_or_else(|| Schema::List { max_len: MAX_SECTION_LEN, element: byte.into() }.into())
    }
}

impl Saved for Section {
    fn write(&self, encoder: &mut Encoder<'_>) -> Result<(), EncodeError> {
        self.form().write_flat(&self.flat, encoder)
    }

    fn read(&mut self, decoder: &mut Decoder<'_>) -> Result<(), DecodeError> {
        let mut flat = Vec::new();
        self.form().read_flat(decoder, &mut flat).map(|()| self.flat = flat)
    }

    fn schema(&self) -> Schema {
        Arc::unwrap_or_clone(self.form())
    }

    fn copy(&self) -> Box<dyn Saved> {
        Box::new(self.clone())
    }

    fn copy_from(&mut self, other: &dyn Any) -> Option<()> {
        other.downcast_ref().map(|other| self.clone_from(other))
    }
}

#[derive(Clone, Copy)]
struct Cursor {
    slot: usize,
    place: usize,
    saves: bool,
}

#[derive(Default)]
pub(super) struct State {
    /// The first save of a world fixes them.
    names: Vec<String>,
    is_fixed: bool,
    slots: Vec<Vec<Box<dyn Saved>>>,
    cursor: Option<Cursor>,
}

impl State {
    pub(super) fn begin(&mut self, slot: usize, saves: bool) {
        self.slots.resize_with(self.slots.len().max(slot + 1), Vec::new);
        self.cursor = Some(Cursor { slot, place: 0, saves });
    }

    /// Ends a save or a load. It gives the world's form if that was its first.
    pub(super) fn end(&mut self) -> Outcome<Option<Schema>> {
        let Some(Cursor { slot, place, .. }) = self.cursor.take() else { return Ok(None) };
        match self.names.get(place) {
            Some(name) => Err(invalid(format_args!("a save or a load has left out the section {name:?}"))),
            None if place == 0 => Err(invalid("a save has had no sections")),
            None if std::mem::replace(&mut self.is_fixed, true) => Ok(None),
            None => {
                let fields =
                    self.names.iter().zip(&self.slots[slot]).map(|(name, it)| Field::new(name, it.schema()));
                Ok(Some(Schema::Struct(fields.collect())))
            }
        }
    }

    /// Does `visit` with the copy of the next section, and whether that is to be saved. It goes on only if that works.
    fn visit(
        &mut self,
        name: &str,
        make: impl FnOnce() -> Box<dyn Saved>,
        visit: impl FnOnce(&mut dyn Saved, bool) -> Outcome<Option<()>>,
    ) -> Outcome {
        let cursor = self
            .cursor
            .as_mut()
            .ok_or_else(|| fault(TW_ERROR_NOT_NOW, "no save or load has been asked for"))?;
        match self.names.get(cursor.place) {
            Some(due) if due == name => {}
            None if !self.is_fixed && self.names.len() < MAX_SECTIONS => self.names.push(name.into()),
            None if !self.is_fixed => return Err(invalid("a world has at most 1,024 sections")),
            due => {
                let due = due.map_or("no more".into(), |due| format!("{due:?}"));
                return Err(invalid(format_args!(
                    "{name:?} has come where the world's first save had {due}"
                )));
            }
        }
        let slot = &mut self.slots[cursor.slot];
        slot.extend((slot.len() == cursor.place).then(make));
        let visited = visit(&mut *slot[cursor.place], cursor.saves)?;
        visited
            .map(|()| cursor.place += 1)
            .ok_or_else(|| invalid(format_args!("the section {name:?} has changed its kind")))
    }

    pub(super) fn section(
        &mut self,
        name: &str,
        schema: Option<Arc<Schema>>,
        data: &mut TwBuffer,
    ) -> Outcome {
        let make = || Box::new(Section { schema, flat: vec![0; 8] }) as _;
        self.visit(name, make, |copy, saves| {
            let visit = |own: &mut Section| {
                if saves { data.filled().get("data").map(|it| own.set(it)) } else { data.fill(own.get()) }
            };
            (copy as &mut dyn Any).downcast_mut().map(visit).transpose()
        })
    }

    #[cfg(not(target_family = "wasm"))]
    pub(super) fn object(&mut self, name: &str, object: &mut dyn Saved) -> Outcome {
        let first = self.cursor.filter(|it| self.slots[it.slot].len() == it.place).map(|_| object.copy());
        self.visit(
            name,
            || first.expect("the slot lacks it"),
            |copy, saves| Ok(if saves { copy.copy_from(object) } else { object.copy_from(copy) }),
        )
    }

    pub(super) fn export(&self, slot: usize, out: &mut Vec<u8>) -> Outcome {
        let mut sections = self.names.iter().zip(&self.slots[slot]);
        Encoder::run(NEWEST, out, |encoder| {
            sections.try_for_each(|(name, it)| it.write(encoder).map_err(|error| error.within(name)))
        })
        .map_err(invalid)
    }

    /// The scratch has just been saved to, so it knows its sections.
    pub(super) fn import(&mut self, bytes: &[u8]) -> Outcome {
        Decoder::run(NEWEST, bytes, |decoder| self.slots[SCRATCH].iter_mut().try_for_each(|section| section.read(decoder)))
            .map_err(|error| invalid(format_args!("a saved state cannot be read, so it is forged, or the game has changed and its build has not: {error}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::status::TW_ERROR_INVALID;

    fn save(state: &mut State, name: &str, bytes: &[u8]) -> Outcome {
        let mut section = Section { schema: None, flat: Vec::new() };
        section.set(bytes);
        state.visit(name, || Box::new(section), |_, _| Ok(Some(())))
    }

    #[test]
    fn a_world_has_only_so_many_sections() {
        let mut state = State::default();
        state.begin(SCRATCH, true);
        (0..1024).for_each(|number| save(&mut state, &number.to_string(), &[]).unwrap());
        assert_eq!(save(&mut state, "one more", &[]).unwrap_err().0, TW_ERROR_INVALID);
        assert!(state.end().unwrap().is_some());
    }

    #[test]
    fn a_section_of_plain_bytes_is_only_so_long() {
        let failures = [16 << 20, (16 << 20) + 1].map(|len| {
            let mut state = State::default();
            state.begin(SCRATCH, true);
            save(&mut state, "map", &vec![0; len]).unwrap();
            state.export(SCRATCH, &mut Vec::new()).err().map(|fault| fault.0)
        });
        assert_eq!(failures, [None, Some(TW_ERROR_INVALID)]);
    }
}
