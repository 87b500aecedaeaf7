//! Between a message's bytes and its flat form.

use std::cell::RefCell;
use std::sync::Arc;

use tickwire::wire::{Reader, Schema};

use crate::handles::{TwHandle, object, open, wrong};
use crate::memory::{TwBuffer, TwBytes, needed};
use crate::status::{Outcome, TwStatus, find, invalid, run};

/// What a thread keeps of its scratch.
const KEPT_LEN: usize = 1 << 16;

pub(crate) fn schema_of(handle: TwHandle) -> Outcome<Arc<Schema>> {
    object(handle)?.downcast().map_err(|_| wrong(handle, "a schema"))
}

fn convert(out: &mut TwBuffer, write: impl FnOnce(&mut Vec<u8>) -> Outcome) -> Outcome {
    thread_local!(static SCRATCH: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    SCRATCH.with_borrow_mut(|scratch| {
        scratch.clear();
        scratch.shrink_to(KEPT_LEN);
        write(scratch).and_then(|()| out.fill(scratch))
    })
}

/// Opens the form of a type, from the description that `tickwire schema gen` has written.
#[unsafe(no_mangle)]
pub extern "C" fn tw_schema_open(description: TwBytes, handle: Option<&mut TwHandle>) -> TwStatus {
    run(|| {
        open(handle, || {
            Schema::from_description(&mut Reader::new(description.get("description")?)).map_err(invalid)
        })
    })
}

/// Makes the bytes that are sent of a flat value. It fails for a field that is out of its range, and names that.
#[unsafe(no_mangle)]
pub extern "C" fn tw_encode(schema: TwHandle, flat: TwBytes, bytes: Option<&mut TwBuffer>) -> TwStatus {
    run(|| {
        convert(needed(bytes, "bytes")?, |out| {
            schema_of(schema)?.pack(flat.get("flat")?, out).map_err(invalid)
        })
    })
}

/// Undoes that.
#[unsafe(no_mangle)]
pub extern "C" fn tw_decode(schema: TwHandle, bytes: TwBytes, flat: Option<&mut TwBuffer>) -> TwStatus {
    run(|| {
        convert(needed(flat, "flat")?, |out| {
            schema_of(schema)?.unpack(bytes.get("bytes")?, out).map_err(invalid)
        })
    })
}

/// Gives the part of a flat value at a path, such as `room.code`: the bytes of a text or a list of bytes, and else its words.
/// It is `TW_NONE` if the value has no such part.
#[unsafe(no_mangle)]
pub extern "C" fn tw_field(
    schema: TwHandle,
    flat: TwBytes,
    path: TwBytes,
    part: Option<&mut TwBuffer>,
) -> TwStatus {
    find(|| {
        let (out, schema) = (needed(part, "part")?, schema_of(schema)?);
        let found = schema.part(flat.get("flat")?, path.text("path")?).map(|(form, words)| {
            match words.split_first_chunk() {
                Some((len, bytes)) if form.holds_bytes() => &bytes[..u64::from_le_bytes(*len) as usize],
                _ => words,
            }
        });
        found.map(|bytes| out.fill(bytes)).transpose()
    })
}

/// The same as doubles in the field's own unit: one for a number, a bool or an enum, and more for a vector or a rotation.
#[unsafe(no_mangle)]
pub extern "C" fn tw_numbers(
    schema: TwHandle,
    flat: TwBytes,
    path: TwBytes,
    doubles: Option<&mut TwBuffer>,
) -> TwStatus {
    find(|| {
        let (out, schema) = (needed(doubles, "doubles")?, schema_of(schema)?);
        let found = schema.part(flat.get("flat")?, path.text("path")?);
        found.map(|(form, words)| out.fill_with(form.numbers(words))).transpose()
    })
}
