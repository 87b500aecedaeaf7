//! Keeps the targets working, and what they found fixed.

use std::path::Path;
use std::{fs, panic};

use fastrand::Rng;
use tickwire_fuzz::TARGETS;

fn mutated(mut input: Vec<u8>, rng: &mut Rng) -> Vec<u8> {
    let place = rng.usize(..input.len());
    match rng.u8(..4) {
        0 => input.truncate(place),
        1 => drop(input.splice(place..place, vec![0xff; rng.usize(1..10)])),
        _ => input[place] ^= 1 << rng.u8(..8),
    }
    input
}

#[test]
fn no_seed_finding_or_mutation_panics_a_target() {
    let (findings, mut failed) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("findings"), Vec::new());
    for target in TARGETS {
        let (mut inputs, mut rng) = ((target.seeds)(), Rng::with_seed(1));
        for seed in Vec::from_iter(inputs.iter().cycle().take(20).cloned()) {
            inputs.push(mutated(seed, &mut rng));
        }
        let saved = fs::read_dir(findings.join(target.name)).into_iter().flatten();
        inputs.extend(saved.map(|file| fs::read(file.unwrap().path()).unwrap()));
        let panics = inputs.iter().filter(|input| panic::catch_unwind(|| (target.run)(input)).is_err());
        failed.extend(
            panics.map(|input| format!("{}: {:.200}", target.name, input.escape_ascii().to_string())),
        );
    }
    assert!(failed.is_empty(), "{failed:#?}");
    for folder in fs::read_dir(findings).into_iter().flatten().flatten() {
        assert!(TARGETS.iter().any(|target| folder.file_name() == target.name), "{folder:?} has no target");
    }
}
