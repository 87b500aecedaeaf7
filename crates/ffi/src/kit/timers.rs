//! Timers that count ticks.

use tickwire::exact::{TimerId, Timers};
use tickwire::wire::Tick;

use super::{open_kit, with_kit};
use crate::handles::TwHandle;
use crate::memory::needed;
use crate::status::{Outcome, TW_ERROR_FULL, TwStatus, fault, find};

/// Names a timer. No later one has it.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct TwTimer {
    due: u64,
    number: u64,
}

fn with_timers(timers: TwHandle, work: impl FnOnce(&mut Timers<u64>) -> Outcome<Option<()>>) -> TwStatus {
    find(|| with_kit(timers, "a set of timers", work))
}

/// Opens a set of timers, which each hold a number. They fire in order of tick, and then of scheduling.
#[unsafe(no_mangle)]
pub extern "C" fn tw_timers_open(handle: Option<&mut TwHandle>) -> TwStatus {
    open_kit(handle, || Ok(Timers::<u64>::new()))
}

/// Adds one, and names it if `timer` is not null.
#[unsafe(no_mangle)]
pub extern "C" fn tw_timers_schedule(
    timers: TwHandle,
    due: u64,
    value: u64,
    timer: Option<&mut TwTimer>,
) -> TwStatus {
    with_timers(timers, |timers| {
        let [due, number] =
            timers.schedule(Tick(due), value).map_err(|error| fault(TW_ERROR_FULL, error))?.to_bits();
        timer.into_iter().for_each(|timer| *timer = TwTimer { due, number });
        Ok(Some(()))
    })
}

/// Takes one out. It is `TW_NONE` if that has fired or was cancelled before.
#[unsafe(no_mangle)]
pub extern "C" fn tw_timers_cancel(timers: TwHandle, timer: TwTimer) -> TwStatus {
    with_timers(timers, |timers| Ok(timers.cancel(TimerId::from_bits([timer.due, timer.number])).map(drop)))
}

/// Gives the number of the next that is due by `now`. Call it in each step until it is `TW_NONE`.
#[unsafe(no_mangle)]
pub extern "C" fn tw_timers_poll(timers: TwHandle, now: u64, value: Option<&mut u64>) -> TwStatus {
    with_timers(timers, |timers| {
        needed(value, "value").map(|value| timers.poll(Tick(now)).map(|held| *value = held))
    })
}
