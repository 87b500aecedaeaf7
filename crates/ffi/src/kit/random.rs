//! Seeded random numbers.

use tickwire::exact::Random;

use super::{TwFixed, fixed::fixed, open_kit, with_kit};
use crate::handles::TwHandle;
use crate::memory::needed;
use crate::status::{TwStatus, run};

fn draw<T>(random: TwHandle, number: Option<&mut T>, draw: impl FnOnce(&mut Random) -> T) -> TwStatus {
    run(|| {
        with_kit(random, "a source of random numbers", |random| {
            needed(number, "number").map(|number| *number = draw(random))
        })
    })
}

/// Opens a source of random numbers, which gives the same for a seed everywhere and for good. It keeps no secret.
#[unsafe(no_mangle)]
pub extern "C" fn tw_random_open(seed: u64, handle: Option<&mut TwHandle>) -> TwStatus {
    open_kit(handle, || Ok(Random::new(seed)))
}

/// Draws 64 bits.
#[unsafe(no_mangle)]
pub extern "C" fn tw_random_next(random: TwHandle, number: Option<&mut u64>) -> TwStatus {
    draw(random, number, Random::next_u64)
}

/// Draws one of `count` numbers from 0, all equally likely.
#[unsafe(no_mangle)]
pub extern "C" fn tw_random_below(random: TwHandle, count: u64, number: Option<&mut u64>) -> TwStatus {
    draw(random, number, |random| random.below(count))
}

/// Draws a number from the lower of two up to the higher, but not that.
#[unsafe(no_mangle)]
pub extern "C" fn tw_random_between(
    random: TwHandle,
    a: TwFixed,
    b: TwFixed,
    number: Option<&mut TwFixed>,
) -> TwStatus {
    draw(random, number, |random| random.between(fixed(a), fixed(b)).to_bits())
}
