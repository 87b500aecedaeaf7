//! libFuzzer on the target that `TICKWIRE_FUZZ` names. With no name, it lists them. `fuzz/run` builds it.
#![no_main]

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs, process};

use tickwire_fuzz::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let Ok(name) = env::var("TICKWIRE_FUZZ") else {
        TARGETS.iter().for_each(|target| println!("{}", target.name));
        process::exit(0);
    };
    TARGETS.iter().find(|target| target.name == name).expect("there is no such target")
});

fn write_seeds(target: &Target) {
    let Some(folder) = env::var_os("TICKWIRE_SEEDS") else { return };
    for (number, seed) in (target.seeds)().iter().enumerate() {
        fs::write(Path::new(&folder).join(format!("seed-{number}")), seed).expect("cannot write a seed");
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(&TARGET), |input: &[u8]| (TARGET.run)(input));
