use std::time::Duration;

use tickwire_sync::*;
use tickwire_wire::{Append, Tick, Wire};

use crate::game::*;
use crate::table::*;

fn record(seed: u64, seconds: f64) -> (Vec<u8>, Tally) {
    let mut header = header(2);
    header.rules.keyframe_every = Duration::from_secs(1);
    let mut table = Table::new(header, "4g", with(Pacing::ROLLBACK, |it| it.records = true), seed);
    table.run(1.0);
    table.game(0).command(&order(3, 9)).unwrap();
    table.run(seconds - 1.0);
    let world = table.finish_clean();
    (table.machine(0).files.remove(0), world)
}

#[test]
fn a_replay_plays_to_the_same_world_and_seeks_both_ways() {
    let (file, world) = record(1, 10.0);
    let replay = Replay::read(&file).unwrap();
    let verified = replay.verify::<Tally>(&build()).unwrap();
    assert_eq!((verified.ticks, verified.checksums, replay.is_complete()), (world.ticks, world.ticks, true));
    let mut playback = Playback::<Tally>::new(&replay, &build()).unwrap();
    let mut worlds = vec![playback.world().clone()];
    while playback.step(&mut Vec::new()).is_some() {
        worlds.push(playback.world().clone());
    }
    assert_eq!(worlds.last(), Some(&world));
    for tick in [300, 0, 59, 60, 61, world.ticks, 200, 210] {
        playback.seek(Tick(tick)).unwrap();
        assert_eq!(*playback.world(), worlds[tick as usize]);
        assert!(tick - replay.seek(Tick(tick)).1.tick().0 < 60);
    }
    assert_eq!(playback.seek(Tick(9999)), Err(ReplayError::NoSuchTick(Tick(9999))));
}

#[test]
fn a_file_that_is_cut_anywhere_plays_to_its_last_whole_tick() {
    let (file, world) = record(2, 3.0);
    let mut ticks = Vec::new();
    for len in 0..file.len() {
        match Replay::read(&file[..len]) {
            Ok(replay) => ticks
                .push(replay.verify::<Tally>(&build()).ok().filter(|_| !replay.is_complete()).unwrap().ticks),
            Err(error) => {
                assert!(ticks.is_empty() && matches!(error, ReplayError::Empty | ReplayError::NotAReplay))
            }
        }
    }
    ticks.dedup();
    assert_eq!(ticks, Vec::from_iter(0..=world.ticks));
}

#[test]
fn any_changed_lost_or_added_byte_is_found_and_placed() {
    let (file, _) = record(3, 3.0);
    for place in 0..file.len() {
        for bit in [1, 0x20, 0x80] {
            let mut changed = file.clone();
            changed[place] ^= bit;
            match Replay::read(&changed).map(drop).unwrap_err() {
                ReplayError::Damaged { offset, .. } => {
                    assert!(offset <= place && place - offset < 400);
                    assert!(offset == 9 || Replay::read(&changed[..offset]).is_ok(), "the rest can be saved");
                }
                other => assert!(place < 9, "{place}: {other}"),
            }
        }
        let [lost, added] =
            [[&file[..place], &file[place + 1..]].concat(), [&file[..=place], &file[place..]].concat()];
        assert!(
            Replay::read(&added).is_err() && !Replay::read(&lost).is_ok_and(|replay| replay.is_complete())
        );
    }
}

#[test]
fn another_build_or_a_changed_step_says_so() {
    let replay = Replay::read(&record(4, 3.0).0).unwrap();
    let error = replay.verify::<Tally>(&Build::new("tally 2", &[])).unwrap_err().to_string();
    assert!(
        error.contains("another build") && error.contains("\"tally 1\"") && error.contains("\"tally 2\"")
    );
    FAULT.set(Some((MACHINE.get(), 70)));
    assert_eq!(
        replay.verify::<Tally>(&build()).unwrap_err().to_string(),
        "after tick 70 the game's state is not the recorded one. In the keyframe after tick 119: units[0].gold is 4 against 0"
    );
}

#[test]
fn a_diff_tells_another_match_from_other_inputs_and_from_a_shorter_file() {
    let (file, other) = (record(5, 3.0).0, record(6, 3.0).0);
    let [whole, cut, other] =
        [&file[..], &file[..file.len() / 2], &other].map(|file| Replay::read(file).unwrap());
    assert_eq!(whole.diff(&whole), None);
    assert_eq!(whole.diff(&cut), Some(Divergence::Length(cut.ticks().end)));
    assert!(
        whole
            .diff(&other)
            .unwrap()
            .to_string()
            .starts_with("the inputs differ at tick 0: seat 0 is Player holding [")
    );
    let mut relay = Relay::<Id>::new(header(3)).unwrap();
    relay.record();
    let third = Replay::read(&relay.poll_recording().unwrap().bytes).unwrap();
    assert_eq!(
        whole.diff(&third).unwrap().to_string(),
        "the headers differ: seats is a list of 2 against a list of 3"
    );
}

#[test]
fn a_file_of_nothing_but_keyframes_takes_memory_in_step_with_its_length() {
    #[derive(Wire)]
    #[wire(crate = tickwire_wire)]
    struct EmptyState(#[wire(range = 0..=1u64 << 48)] u64, [u8; 6]);

    let mut relay = Relay::<u8>::new(header(256)).unwrap();
    relay.record();
    let (mut file, mut crc) = (relay.poll_recording().unwrap().bytes, crc32fast::Hasher::new());
    crc.update(&file[..file.len() - 2]);
    for ticks in 1..=10_000 {
        for (kind, body) in [(0, vec![]), (2, EmptyState(ticks, [0; 6]).to_bytes().unwrap())] {
            let start = file.len();
            file.varint((body.len() as u64) << 2 | kind);
            file.extend(body);
            crc.update(&file[start..]);
            file.extend((crc.clone().finalize() as u16).to_le_bytes());
        }
    }
    let memory =
        allocation_counter::measure(|| assert_eq!(Replay::read(&file).unwrap().keyframes().len(), 10_000));
    assert!(memory.bytes_max < 10 * file.len() as u64, "{memory:?}");
}

#[test]
fn zeros_after_a_cut_are_read_as_the_cut() {
    let (file, _) = record(1, 2.0);
    for len in file.len() / 2..file.len() / 2 + 200 {
        let [cut, padded] =
            [0, 4096].map(|zeros| Replay::read(&[&file[..len], &vec![0; zeros]].concat()).unwrap());
        assert!(!padded.is_complete() && padded.ticks().end.0 - cut.ticks().end.0 <= 1);
    }
}
