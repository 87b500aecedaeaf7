//! Plays a scene with physics, paths and behaviour trees from a fixed log of inputs, and prints a checksum of every tick's state.
//! It is the same on every platform. In a WebAssembly module, call `checksum`.

mod scene;

/// Of the whole replay.
// SAFETY: nothing else in the module has this name.
#[allow(unsafe_code, reason = "the C ABI needs a name that is not mangled")]
#[unsafe(no_mangle)]
pub extern "C" fn checksum() -> u32 {
    scene::play()
}

fn main() {
    println!("{}", checksum());
}
