//! The same check as a WebAssembly module: write a replay where `reserve` says, and call `verify`.

#![allow(unsafe_code, reason = "the C ABI needs names that are not mangled")]

use std::cell::RefCell;

use tickwire::sync::Replay;

thread_local!(static FILE: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });

/// Makes room for a file of this length.
// SAFETY: nothing else in the module has this name.
#[unsafe(no_mangle)]
pub extern "C" fn reserve(len: usize) -> *mut u8 {
    FILE.set(vec![0; len]);
    FILE.with_borrow_mut(Vec::as_mut_ptr)
}

/// How many checksums are right, or 0 if any is not.
// SAFETY: nothing else in the module has this name.
#[unsafe(no_mangle)]
pub extern "C" fn verify() -> u32 {
    let verified = Replay::read(&FILE.take()).and_then(|replay| replay.verify::<duel::Duel>(&duel::build()));
    verified.map_or(0, |verified| verified.checksums as u32)
}
