//! The whole stack on virtual time. One seed picks the game, the mode, the server, the links and the faults.
//!
//! Safety is checked in every frame, and progress once the faults are over. `cargo run --example simulate -- 0..20000` runs those
//! seeds on all cores, and one seed alone tells its story.

mod faults;
mod games;
mod machine;
mod modes;
mod story;

use std::cell::Cell;
use std::process::ExitCode;
use std::sync::Mutex;

thread_local! {
    /// The server catches a room's or a handler's panic, which must still fail the seed.
    static HAS_PANICKED: Cell<bool> = const { Cell::new(false) };
}

fn seeds(word: &str) -> Option<std::ops::Range<u64>> {
    match word.split_once("..") {
        Some((first, end)) => Some(first.parse().ok()?..end.parse().ok()?),
        None => word.parse().ok().map(|seed| seed..seed + 1),
    }
}

fn main() -> ExitCode {
    let ranges: Option<Vec<_>> = std::env::args().skip(1).map(|word| seeds(&word)).collect();
    let Some(ranges) = ranges.filter(|all| !all.is_empty() && all.iter().all(|it| !it.is_empty())) else {
        eprintln!("give a seed, or seeds such as 0..300");
        return ExitCode::FAILURE;
    };
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        HAS_PANICKED.set(true);
        print(panic);
    }));
    let count: u64 = ranges.iter().map(|it| it.end - it.start).sum();
    let (seeds, failed) = (Mutex::new(ranges.into_iter().flatten()), Mutex::new(Vec::new()));
    let next = || seeds.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                for seed in std::iter::from_fn(next) {
                    _ = std::panic::catch_unwind(|| story::run(seed, count == 1));
                    if HAS_PANICKED.take() {
                        failed.lock().unwrap().push(seed);
                    }
                }
            });
        }
    });
    let failed = failed.into_inner().unwrap();
    println!("{count} seeds, of which {} failed: {failed:?}", failed.len());
    ExitCode::from(u8::from(!failed.is_empty()))
}
