//! The figures of `docs/limits.md`, each at its edge and one past it.

use std::io::{Read, repeat};
use std::sync::Mutex;

use tickwire_wire::Time;

use crate::*;

/// Held by a test that takes a quarter of a gigabyte.
static MEMORY: Mutex<()> = Mutex::new(());

fn padded(text: &str, len: u64) -> impl Read {
    text.as_bytes().chain(repeat(b' ')).take(len)
}

#[test]
fn a_schedule_has_a_mebibyte() {
    let outcomes = [1_048_576, 1_048_577].map(|len| read_schedule(padded("0s 4g\n", len)));
    assert!(matches!(outcomes, [Ok(_), Err(ScheduleError::TooLong)]));
}

#[test]
fn a_trace_has_256_mebibytes() {
    let _turn = MEMORY.lock();
    let outcomes = [256 << 20, (256 << 20) + 1].map(|len| Trace::read(padded("1\n", len)));
    assert!(matches!(outcomes, [Ok(_), Err(TraceError::TooLarge)]));
}

#[test]
fn a_link_holds_262_144_datagrams_and_a_long_one_counts_as_several() {
    let _turn = MEMORY.lock();
    let mut pipe = Pipe::new(Direction::default(), 1);
    let mut overflowed_after = |count, len| {
        (0..count).for_each(|_| pipe.send(Time::ZERO, (), &[0; 2945][..len]));
        pipe.stats().overflowed
    };
    assert_eq!(overflowed_after(262_140 / 3, 2 * 1472 + 1), 0);
    assert_eq!([(1, 1473), (2, 1472), (1, 0)].map(|(count, len)| overflowed_after(count, len)), [0, 0, 1]);
}
