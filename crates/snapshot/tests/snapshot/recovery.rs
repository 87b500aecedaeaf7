//! Clients that are wrong, or cannot decode.

use fastrand::Rng;
use tickwire_snapshot::{Change, Priority, Publisher, Replica, ReplicaError, View};
use tickwire_wire::{EntityId, Field, Schema, Variant, Wire};

use crate::client::{Client, world};

#[test]
fn a_client_that_missed_what_it_confirmed_is_right_again_within_two_seconds_and_is_counted() {
    let mut fresh_starts = 0;
    for seed in 0..300 {
        let (mut world, mut rng) = (world::<[i16; 2]>("60"), Rng::with_seed(seed).fork());
        let mut client = Client::new(
            &mut world,
            [View::All, View::Shown][rng.usize(..2)],
            "delay=50ms,loss=5%,shuffle=20ms",
            seed,
        );
        let (movers, fault, period) =
            (rng.u32(..2) * 30, rng.u32(..4), Priority::default().every(rng.u16(1..9)));
        client.message_len = [100, 1000][rng.usize(..2)];
        for id in (0..40).map(EntityId) {
            world.set(id, &[0, 0]).unwrap();
            world.show(client.viewer, id, period).unwrap();
        }
        let start = rng.i16(100..200);
        for tick in 0..start + 120 {
            (0..movers).for_each(|id| world.set(EntityId(id), &[tick.min(start + 100), 1]).unwrap());
            if tick == start {
                // It swallows all that tells of the change: nothing but the hash can show that in a still world.
                (client.may_fail, client.swallows) = (true, 20);
                match fault {
                    0 => world.set(EntityId(35), &[5, 5]).unwrap(),
                    1 => world.remove(EntityId(35)),
                    2 => world
                        .set(EntityId(50), &[5, 5])
                        .and(world.show(client.viewer, EntityId(50), period))
                        .unwrap(),
                    _ => {
                        (client.replica, client.changes) =
                            (Replica::new(&world.description()).unwrap(), Vec::new())
                    }
                }
            }
            if tick == start + 20 {
                client.swallows = 0;
            }
            client.run(&mut world, 1);
        }
        let expected = [Some([5, 5]), None, Some([0, 0]), Some([0, 0])][fault as usize];
        assert_eq!((client.get(35), client.get(50).is_some()), (expected, fault == 2), "seed {seed}");
        assert!((0..movers).all(|id| client.get(id) == Some([start + 100, 1])), "seed {seed}");
        assert!(
            client.replica.faults() <= 1 && world.fresh_starts() == client.replica.faults(),
            "seed {seed}"
        );
        fresh_starts += world.fresh_starts();
        // Nothing that stayed has blinked.
        assert!(
            client.changes.iter().all(|change| !matches!(change, Change::Removed(name) if name.id.0 != 35)),
            "seed {seed}"
        );
        client.may_fail = false;
        client.run(&mut world, 200);
    }
    // Now and then a message that it does apply has told it all.
    assert!(fresh_starts > 280, "{fresh_starts}");
}

#[test]
fn a_client_that_complains_without_end_gets_at_most_two_fresh_starts_a_second() {
    let mut world = world::<u8>("60");
    let mut client = Client::new(&mut world, View::All, "delay=20ms", 1);
    world.set(EntityId(0), &7).unwrap();
    for _ in 0..600 {
        let era = 2 * world.fresh_starts() as u32;
        [&[][..], &[0xff; 4], &era.to_le_bytes()]
            .into_iter()
            .for_each(|complaint| world.handle_complaint(client.viewer, complaint));
        client.run(&mut world, 1);
    }
    assert!((10..=20).contains(&world.fresh_starts()));
    assert_eq!((client.get(0), client.changes.len()), (Some(7), 1));
}

fn run_moving(world: &mut Publisher<u16>, client: &mut Client<u16>, movers: u32, ticks: u16) {
    for tick in 0..ticks {
        (0..movers).for_each(|id| {
            world.set(EntityId(id), &tick.wrapping_mul(tick).wrapping_mul(id as u16 + 77)).unwrap()
        });
        client.run(world, 1);
    }
}

#[test]
fn a_client_recovers_if_it_misses_the_fresh_start_or_many_seconds_or_gets_a_new_viewer() {
    let mut world = world::<u16>("30");
    let mut client = Client::new(&mut world, View::All, "delay=50ms", 1);
    client.may_fail = true;
    type Trouble = fn(&mut Publisher<u16>, &mut Client<u16>);
    let troubles: [Trouble; 3] = [
        |world, client| {
            world.handle_complaint(client.viewer, &[0; 4]);
            client.swallows = 10;
        },
        |world, client| {
            client.swallows = u32::MAX;
            run_moving(world, client, 5, 200);
            client.swallows = 0;
        },
        |world, client| client.viewer = world.add_viewer(View::All),
    ];
    run_moving(&mut world, &mut client, 5, 100);
    for trouble in troubles {
        trouble(&mut world, &mut client);
        run_moving(&mut world, &mut client, 5, 60);
        assert_eq!(
            (client.get(0), client.replica.poll_complaint()),
            (Some(58u16.pow(2).wrapping_mul(77)), None)
        );
    }
}

#[test]
fn under_a_budget_that_never_lets_up_a_wrong_still_entity_is_mended_and_no_other_blinks() {
    let mut world = world::<u16>("30");
    let mut client = Client::new(&mut world, View::All, "delay=5ms", 1);
    (1000..1500).for_each(|id| world.set(EntityId(id), &1).unwrap());
    client.run(&mut world, 10);
    world.remove(EntityId(1200));
    (client.may_fail, client.swallows) = (true, 3);
    client.run(&mut world, 1);
    (client.swallows, client.budget) = (0, 150);
    run_moving(&mut world, &mut client, 200, 900);
    let removed = client
        .changes
        .iter()
        .filter_map(|change| if let Change::Removed(name) = change { Some(name.id.0) } else { None });
    assert_eq!((removed.collect(), world.fresh_starts()), (vec![1200], 1));
    assert!(client.replica.exact_tick().is_some());
}

#[test]
fn the_hash_reaches_the_last_id_even_if_some_rounds_can_name_all_that_waits() {
    for phase in 0..3 {
        let mut world = world::<u16>("30");
        let mut client = Client::new(&mut world, View::All, "perfect", 1);
        (client.budget, client.may_fail) = (1200, true);
        world.set(EntityId(5000), &1).unwrap();
        client.run(&mut world, 30 + phase);
        world.set(EntityId(5000), &2).unwrap();
        client.swallows = 2;
        client.run(&mut world, 1);
        client.swallows = 0;
        run_moving(&mut world, &mut client, 400, 1);
        (0..400).for_each(|id| world.set_priority(EntityId(id), Priority::default().every(3)).unwrap());
        run_moving(&mut world, &mut client, 400, 150);
        assert_eq!((client.get(5000), world.fresh_starts()), (Some(2), 1));
    }
}

#[test]
fn a_message_that_is_under_twelve_seconds_late_is_ignored() {
    for rate in [1, 30, 32, 60, 64, 128, 511] {
        let mut world = world::<u16>(&rate.to_string()).tell_idle_ticks();
        let mut client = Client::new(&mut world, View::All, "perfect", 1);
        client.run(&mut world, 10);
        world.set(EntityId(9), &1).unwrap();
        let late = client.run(&mut world, 1).pop().unwrap();
        world.remove(EntityId(9));
        client.run(&mut world, 12 * rate - 1);
        assert!(matches!(client.replica.apply(&late), Ok(None)), "{rate} Hz");
    }
}

#[test]
fn a_viewer_that_is_never_published_to_or_never_heard_from_piles_nothing_up() {
    let mut world = world::<u16>("30");
    let mut deaf = Client::new(&mut world, View::All, "up.loss=100%", 1);
    let idle = [View::All, View::Shown].map(|view| world.add_viewer(view));
    let mut churn = |ticks: std::ops::Range<u32>| {
        for id in (5 * ticks.start..5 * ticks.end).map(EntityId) {
            world.set(id, &0).unwrap();
            world.remove(EntityId(id.0.wrapping_sub(10)));
            world.show(idle[1], id, Priority::default()).unwrap();
            if id.0 % 5 == 0 {
                assert!(
                    deaf.run(&mut world, 1).concat().len() < 400 && deaf.replica.entities().count() <= 10
                );
                deaf.changes.clear();
            }
        }
    };
    churn(0..2000);
    let gained = allocation_counter::measure(|| churn(2000..9000)).bytes_current;
    assert!(gained < 100_000, "{gained}");
}

#[test]
fn a_short_description_cannot_ask_for_much_memory() {
    let variants = |count, fields: Vec<Field>| Schema::Enum(vec![Variant::new("", fields); count]);
    let array = |element: Schema| Schema::Array { len: 8000, element: element.into() };
    let many_kinds = variants(256, vec![Field::new("a", array(Schema::Struct(Vec::new())))]);
    for schema in [Schema::List { max_len: 1, element: array(variants(1000, Vec::new())).into() }, many_kinds]
    {
        let mut description = vec![1, 30, 1, 1];
        schema.describe(&mut description);
        let held = allocation_counter::measure(|| {
            assert!(Replica::untyped(&description).unwrap_err().to_string().contains("parts"))
        });
        assert!(held.bytes_max < 4 << 20, "{held:?}");
    }
}

#[test]
fn the_format_is_pinned() {
    let mut world = world::<Sample>("50/3");
    let mut client = Client::new(&mut world, View::All, "perfect", 1);
    let mut play = |ball| {
        world.set(EntityId(2), &Sample::Ball(ball)).unwrap();
        client.run(&mut world, 1).concat()
    };
    let hex = |bytes: Vec<u8>| format!("{bytes:02x?}").replace([' ', ',', '[', ']'], "");
    assert_eq!(
        [play(100), play(97), world.description()].map(hex),
        [
            "fe00000000000000000000000072ea32228b590146",
            "0088b2f47ab9",
            "013203ffff030f020442616c6c01013001000002900100045369676e0305776f7264730a09010474696c740500000000000000000000\
         0000000000f03f000000000000e03f14000000000000e03f010477656172047765617202200000",
        ]
    );
}

#[derive(Wire)]
enum Sample {
    Ball(#[wire(range = 0..=200)] u8),
    Sign {
        #[wire(max_len = 9, seen_by = team)]
        words: String,
        #[wire(range = 0..=1, precision = 0.5, threshold = 0.5, rate = wear)]
        tilt: f32,
        #[wire(varint)]
        wear: u32,
    },
}

#[test]
fn damaged_messages_and_descriptions_panic_nothing_and_a_refusal_changes_nothing() {
    let (mut world, mut rng) = (world::<Sample>("50/3"), Rng::with_seed(1));
    let (mut client, mut messages) = (Client::new(&mut world, View::All, "perfect", 1), Vec::new());
    for tick in 0..30 {
        world.set(EntityId(2), &Sample::Ball(100 - tick)).unwrap();
        world
            .set(EntityId(9), &Sample::Sign { words: (tick / 4).to_string(), tilt: 0.0, wear: 1 << tick })
            .unwrap();
        world.set_owner(EntityId(9), Some(client.viewer)).unwrap();
        messages.extend(client.run(&mut world, 1));
    }
    let damaged = |bytes: &[u8], rng: &mut Rng| {
        let mut bytes = bytes.to_vec();
        match (rng.usize(..bytes.len()), rng.u8(..3)) {
            (place, 0) => bytes[place] = rng.u8(..),
            (place, 1) => bytes[place] ^= 1 << rng.u8(..8),
            (place, _) => _ = bytes.splice(place.., (0..rng.usize(..12)).map(|_| rng.u8(..) & rng.u8(..))),
        }
        bytes
    };
    let held = |replica: &Replica| {
        Vec::from_iter(replica.entities().map(|entity| (entity.value(), entity.exact_at)))
    };
    let (description, mut refused) = (world.description(), [0; 2]);
    for round in 0..20_000 {
        let Ok(mut replica) = Replica::untyped(&if round % 2 == 0 {
            damaged(&description, &mut rng)
        } else {
            description.clone()
        }) else {
            refused[0] += 1;
            continue;
        };
        let cut = rng.usize(..messages.len());
        messages[..cut].iter().for_each(|message| _ = replica.apply(message));
        let before = held(&replica);
        if replica.apply(&damaged(&messages[cut], &mut rng)).is_err() {
            refused[1] += 1;
            assert!(held(&replica) == before && replica.poll_complaint().is_some());
        }
        messages[cut..].iter().take(3).for_each(|message| _ = replica.apply(message));
        held(&replica);
    }
    assert!(refused.iter().all(|count| *count > 5000), "{refused:?}");
    assert_eq!(
        Replica::untyped(&description).unwrap().apply(&messages[1]).unwrap_err(),
        ReplicaError::MissingBaseline
    );
    assert_eq!(Replica::untyped(&[2]).unwrap_err(), ReplicaError::Version(2));
}
