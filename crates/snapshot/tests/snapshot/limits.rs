//! The figures of `docs/limits.md`, each at its edge and one past it.

use tickwire_snapshot::recording::Recording;
use tickwire_snapshot::{Publisher, Replica, SetError, View};
use tickwire_wire::{ColumnsError, EntityId, Schema, Variant, Wire};

use crate::client::{Client, world};

#[test]
fn a_message_has_4096_entities() {
    let outcomes = [4096, 4097].map(|count| {
        let mut world = world::<bool>("60");
        let mut client = Client::new(&mut world, View::All, "perfect", 1);
        client.message_len = 1 << 20;
        (0..count).for_each(|id| world.set(EntityId(id), &true).unwrap());
        (client.run(&mut world, 1).len(), client.replica.entities().count())
    });
    assert_eq!(outcomes, [(1, 4096), (2, 4097)]);
}

#[test]
fn a_description_has_a_mebibyte() {
    let describe = |name_len| {
        let schema = Schema::Enum(vec![Variant::new(&"a".repeat(name_len), Vec::new())]);
        Publisher::untyped(schema, "60".parse().unwrap()).map(|world| world.description())
    };
    let longest = 1_048_576 - (describe(20_000).unwrap().len() - 20_000);
    assert!(Replica::untyped(&describe(longest).unwrap()).is_ok());
    assert_eq!(describe(longest + 1), Err(ColumnsError::TooMany("bytes of description", 1_048_576)));
}

#[derive(Wire, Debug, PartialEq)]
struct Sign {
    #[wire(max_len = 5000)]
    numbers: Vec<u32>,
    #[wire(max_len = 5000)]
    text: String,
}

#[test]
fn an_entitys_lists_and_texts_have_4096_numbers_and_bytes() {
    let (mut world, mut random) = (world::<Sign>("60"), fastrand::Rng::with_seed(1));
    let mut client = Client::new(&mut world, View::All, "perfect", 1);
    let mut sign = Sign { numbers: (0..4000).map(|_| random.u32(..)).collect(), text: "a".repeat(96) };
    world.set(EntityId(0), &sign).unwrap();
    client.run(&mut world, 1);
    assert_eq!(client.get(0).as_ref(), Some(&sign));
    sign.text.push('a');
    assert!(matches!(world.set(EntityId(0), &sign), Err(SetError::TooLarge)));
}

#[test]
fn a_world_has_1_048_576_entities() {
    let mut world = world::<bool>("60");
    (0..1_048_576).for_each(|id| world.set(EntityId(id), &true).unwrap());
    let outcomes = [0, 1_048_576].map(|id| world.set(EntityId(id), &false));
    assert_eq!(outcomes, [Ok(()), Err(SetError::TooManyEntities)]);
}

#[test]
fn a_snapshot_may_be_two_seconds_late_within_8_to_1024_ticks() {
    for (rate, limit) in [("1", 8), ("60", 120), ("1000", 1024)] {
        let outcomes = [limit, limit + 1].map(|lateness| {
            let mut world = world::<u16>(rate).tell_idle_ticks();
            let mut client = Client::new(&mut world, View::All, "perfect", 1);
            client.run(&mut world, 3);
            client.set_link("loss=100%");
            world.set(EntityId(0), &7).unwrap();
            let late = client.run(&mut world, 1).pop().unwrap();
            client.set_link("perfect");
            client.run(&mut world, lateness);
            client.replica.apply(&late).map(|update| update.is_some())
        });
        assert_eq!(outcomes, [Ok(true), Ok(false)], "{rate} Hz");
    }
}

#[test]
fn a_silent_viewer_is_started_afresh_past_256_more_removals_than_entities() {
    let outcomes = [10 + 256, 10 + 257].map(|removals| {
        let mut world = world::<bool>("60");
        let mut client = Client::new(&mut world, View::All, "up.loss=100%", 1);
        (0..10 + removals).for_each(|id| world.set(EntityId(id), &true).unwrap());
        client.run(&mut world, 1);
        (0..removals).for_each(|id| world.remove(EntityId(id)));
        client.run(&mut world, 130);
        let before = client.down.stats().bytes;
        client.run(&mut world, 60);
        assert_eq!(client.replica.entities().count(), 10);
        client.down.stats().bytes - before
    });
    // After a fresh start the removals are no longer repeated.
    assert!(outcomes[1] < outcomes[0], "{outcomes:?}");
}

#[test]
fn a_recording_has_16_777_216_ticks_9_decimals_and_its_header_within_20_rows() {
    let reads = |(titles, row)| {
        let text = format!("{}tick,entity,x\n5,1,0\n{row}", "title\n".repeat(titles));
        Recording::read(text.as_bytes(), None).is_ok()
    };
    for edge in [
        [(0, "16777220,1,0"), (0, "16777221,1,0")],
        [(0, "6,1,0.123456789"), (0, "6,1,0.1234567891")],
        [(19, ""), (20, "")],
    ] {
        assert_eq!(edge.map(reads), [true, false], "{edge:?}");
    }
}

#[test]
fn a_baseline_serves_for_two_seconds_within_8_to_1024_ticks_and_then_the_entity_is_sent_whole() {
    for (rate, limit) in [("1", 8), ("60", 120), ("1000", 1024)] {
        let (mut world, mut random) = (world::<Sign>(rate), fastrand::Rng::with_seed(1));
        let mut client = Client::new(&mut world, View::All, "perfect", 1);
        let mut sign = Sign { numbers: (0..500).map(|_| random.u32(..)).collect(), text: String::new() };
        world.set(EntityId(0), &sign).unwrap();
        client.run(&mut world, 1);
        client.set_link("up.loss=100%");
        let first_whole = (1..2000).find(|age| {
            sign.text = age.to_string();
            world.set(EntityId(0), &sign).unwrap();
            client.run(&mut world, 1).iter().any(|message| message.len() > 1500)
        });
        assert_eq!(first_whole, Some(limit + 1), "{rate} Hz");
    }
}
