//! The deterministic kit. All of it that has a state is saved, restored and hashed alike.

mod fixed;
mod paths;
mod physics;
mod random;
mod space;
mod timers;

use std::any::Any;
use std::sync::Mutex;

use tickwire::wire::{Decoder, Encoder, NEWEST};

pub use self::fixed::*;
pub use self::paths::*;
pub use self::physics::*;
pub use self::random::*;
pub use self::space::*;
pub use self::timers::*;
use crate::handles::{TwHandle, open, with, wrong};
use crate::memory::{TwBuffer, TwBytes, needed};
use crate::saved::Saved;
use crate::status::{Outcome, TwStatus, invalid, run};

struct Kit(Box<dyn Saved>);

fn open_kit<T: Saved>(handle: Option<&mut TwHandle>, make: impl FnOnce() -> Outcome<T>) -> TwStatus {
    run(|| open(handle, || Ok(Mutex::new(Kit(Box::new(make()?))))))
}

pub(crate) fn with_saved<R>(handle: TwHandle, work: impl FnOnce(&mut dyn Saved) -> Outcome<R>) -> Outcome<R> {
    with(handle, "a part of the deterministic kit", |Kit(saved)| work(&mut **saved))
}

fn with_kit<T: Any, R>(
    handle: TwHandle,
    wanted: &str,
    work: impl FnOnce(&mut T) -> Outcome<R>,
) -> Outcome<R> {
    with(handle, wanted, |Kit(saved)| {
        work((&mut **saved as &mut dyn Any).downcast_mut().ok_or_else(|| wrong(handle, wanted))?)
    })
}

fn saved(handle: TwHandle) -> Outcome<Vec<u8>> {
    let mut bytes = Vec::new();
    with_saved(handle, |it| Encoder::run(NEWEST, &mut bytes, |encoder| it.write(encoder)).map_err(invalid))
        .map(|()| bytes)
}

/// Gives all the state of random numbers, timers, a grid, a navmesh, a space or physics. Equal states have equal bytes.
#[unsafe(no_mangle)]
pub extern "C" fn tw_save(object: TwHandle, bytes: Option<&mut TwBuffer>) -> TwStatus {
    run(|| needed(bytes, "bytes")?.fill(&saved(object)?))
}

/// Replaces its state by one that was saved, here or elsewhere. After an error it is as it was.
#[unsafe(no_mangle)]
pub extern "C" fn tw_restore(object: TwHandle, bytes: TwBytes) -> TwStatus {
    run(|| {
        with(object, "a part of the deterministic kit", |Kit(saved)| {
            let mut copy = saved.copy();
            Decoder::run(NEWEST, bytes.get("bytes")?, |decoder| copy.read(decoder))
                .map(|()| *saved = copy)
                .map_err(invalid)
        })
    })
}

/// Gives the CRC-32 of what `tw_save` would.
#[unsafe(no_mangle)]
pub extern "C" fn tw_hash(object: TwHandle, hash: Option<&mut u32>) -> TwStatus {
    run(|| saved(object).and_then(|bytes| needed(hash, "hash").map(|hash| *hash = crc32fast::hash(&bytes))))
}
