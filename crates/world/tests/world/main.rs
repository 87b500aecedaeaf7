//! The world through its public API.

mod collision;
mod grids;
mod limits;
mod machines;
mod navmeshes;
mod physics;
#[path = "../../examples/replay/scene.rs"]
mod scene;
mod solids;
mod trees;

use tickwire_exact::{Fixed, Random, Vec2};
use tickwire_wire::Wire;

fn at(x: impl Into<f64>, y: impl Into<f64>) -> Vec2 {
    Vec2::new(Fixed::from_f64(x.into()), Fixed::from_f64(y.into()))
}

fn float(random: &mut Random, from: f64, to: f64) -> f64 {
    from + random.fraction().to_f64() * (to - from)
}

fn restored<T: Wire>(value: &T) -> T {
    T::from_bytes(&value.to_bytes().unwrap()).unwrap()
}

/// Copies with a few bytes changed.
fn damaged(bytes: &[u8], count: usize) -> impl Iterator<Item = Vec<u8>> + use<> {
    let bytes = bytes.to_vec();
    (0..count as u64).map(move |seed| {
        let (mut random, mut bytes) = (Random::new(seed), bytes.to_vec());
        for _ in 0..=random.below(3) {
            let place = random.below(bytes.len() as u64) as usize;
            bytes[place] =
                if random.chance(1, 2) { random.below(256) as u8 } else { *random.pick(&bytes).unwrap() };
        }
        bytes
    })
}

fn data(name: &str) -> String {
    std::fs::read_to_string(format!("{}/maps/{name}", std::env::var("TICKWIRE_DATA").unwrap())).unwrap()
}

/// CI has the example print this on aarch64 and wasm32 too. If it changes, so does every user's replay.
#[test]
fn the_replay_of_a_scene_with_every_part_has_one_checksum_for_good() {
    assert_eq!(scene::play(), 3048270654);
}

#[test]
fn a_saved_state_of_another_format_is_refused_with_that_cause() {
    let mut saved = scene::State::new().to_bytes().unwrap();
    assert_eq!(std::mem::replace(&mut saved[0], 2), 1);
    assert!(scene::State::from_bytes(&saved).unwrap_err().to_string().contains("a later release's"));
}

#[test]
fn a_warm_tick_and_a_rollback_allocate_nothing() {
    let (mut stage, mut saved) = (scene::Stage::new(), scene::State::new());
    let start = stage.state.clone();
    let mut play = || {
        stage.state.clone_from(&start);
        for tick in 0..300 {
            stage.step(tick);
            saved.clone_from(&stage.state);
        }
    };
    play();
    play();
    assert_eq!(allocation_counter::measure(play).count_total, 0);
}

#[test]
fn a_scene_that_is_restored_at_every_tick_goes_on_as_one_that_never_is() {
    let (mut steady, mut shaken) = (scene::Stage::new(), scene::Stage::new());
    for tick in 0..1200 {
        let saved = restored(&shaken.state);
        shaken.step(tick + 5000);
        shaken.state = saved;
        steady.step(tick);
        shaken.step(tick);
        assert!(steady.state == shaken.state, "tick {tick}");
    }
}
