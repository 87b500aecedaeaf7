//! Typed entities: kinds, lists, references, thresholds and hints.

use std::collections::BTreeMap;

use fastrand::Rng;
use tickwire_snapshot::{Change, Priority, Publisher, Replica, ReplicaError, SetError, Unresolved, View};
use tickwire_wire::{EntityId, EntityRef, Tick, Value, Wire};

use crate::client::{Client, world};

#[derive(Wire, Clone, Debug, Default, PartialEq)]
struct Chest {
    #[wire(max_len = 5000)]
    items: Vec<u16>,
    #[wire(max_len = 40)]
    label: String,
    #[wire(range = 0..=99)]
    wobble: u8,
}

const CHEST: EntityId = EntityId(1);

#[test]
fn a_list_that_changes_as_clients_join_is_equal_everywhere_and_no_change_is_told_twice() {
    let (mut world, mut chest, mut clients) = (world::<Chest>("60"), Chest::default(), Vec::new());
    for tick in 0..120 {
        if tick < 50 {
            chest.items.extend([2 * tick, 2 * tick + 1]);
            chest.items.remove(usize::from(tick) / 3);
            world.set(CHEST, &chest).unwrap();
            clients.push((
                Client::new(
                    &mut world,
                    View::All,
                    "delay=50ms,loss=10%,shuffle=40ms,duplicate=20%",
                    tick.into(),
                ),
                Vec::new(),
            ));
        }
        world.commit();
        for (client, lens) in &mut clients {
            client.play(&mut world, |update| {
                lens.extend(update.changes().iter().map(|_| update.entities().next().unwrap().values[0]))
            });
        }
    }
    for (client, lens) in clients {
        assert_eq!(client.get(1).unwrap(), chest);
        // The list grows by one with each change, so a repeat would show.
        assert!(lens.is_sorted_by(|earlier, later| earlier < later), "{lens:?}");
        assert!(matches!(client.changes[0], Change::Spawned(_)));
        assert!(client.changes[1..].iter().all(|change| matches!(change, Change::Changed(_))));
    }
}

#[test]
fn a_long_list_costs_only_its_edits() {
    let (mut world, mut rng) = (world::<Chest>("30"), Rng::with_seed(1));
    let mut client = Client::new(&mut world, View::All, "delay=10ms", 1);
    let mut chest = Chest {
        items: (0..300).map(|_| rng.u16(..)).collect(),
        label: "a name that stays".into(),
        wobble: 0,
    };
    let edits: [fn(&mut Chest); 5] = [
        |chest| chest.wobble = 1,
        |chest| chest.items.push(40_000),
        |chest| _ = chest.items.remove(100),
        |chest| chest.items[200] += 1,
        |chest| chest.label.insert(2, 'é'),
    ];
    world.set(CHEST, &chest).unwrap();
    assert!(client.run(&mut world, 3)[0].len() > 600);
    for edit in edits {
        edit(&mut chest);
        world.set(CHEST, &chest).unwrap();
        assert!(client.run(&mut world, 2).iter().all(|message| message.len() < 20));
        assert_eq!(client.get(1).unwrap(), chest);
    }
    chest.items = vec![7; 4096 - chest.label.len()];
    world.set(CHEST, &chest).unwrap();
    client.run(&mut world, 2);
    assert_eq!(client.get(1).unwrap(), chest);
    chest.items.push(7);
    assert_eq!(world.set(CHEST, &chest), Err(SetError::TooLarge));
}

#[derive(Wire, Debug, PartialEq)]
struct Buoy(#[wire(range = -6000..=6000, precision = 0.01)] f64);

#[test]
fn an_object_that_moves_for_twelve_hours_never_drifts_and_costs_nothing_at_rest() {
    const TICKS: u32 = 12 * 3600 * 60;
    let mut world = world::<Buoy>("60");
    let mut client = Client::new(&mut world, View::All, "delay=40ms,loss=5%", 1);
    let place = |tick: u64| {
        (tick as f64 / f64::from(TICKS)).min(1.0) * 5000.005
            + (tick.min(TICKS.into()) as f64 / 90.0).sin() * 3.0
            - (f64::from(TICKS) / 90.0).sin() * 3.0
    };
    for tick in 0..u64::from(TICKS) + 600 {
        if tick == u64::from(TICKS) + 60 {
            world.count_costs();
            client.changes.clear();
        }
        world.set(EntityId(0), &Buoy(place(tick))).unwrap();
        world.commit();
        client.play(&mut world, |update| {
            let Buoy(seen) = update.entities().next().unwrap().state().unwrap();
            assert!((seen - place(update.tick().0)).abs() <= 0.005 + 1e-9);
        });
        client.changes.truncate(1);
    }
    assert!((place(TICKS.into()) - 5000.005).abs() < 1e-9);
    assert_eq!((world.costs().unwrap().field_bits[0].1, &client.changes[..]), (0.0, &[][..]));
}

#[test]
fn a_reference_waits_for_its_entity_or_is_unresolved_and_never_names_another() {
    let mut world = world::<u8>("60");
    let mut client = Client::new(&mut world, View::Shown, "delay=30ms", 1);
    let spawn = |world: &mut Publisher<u8>, id, value, viewer: Option<_>| {
        world.set(EntityId(id), &value).unwrap();
        viewer.into_iter().for_each(|viewer| world.show(viewer, EntityId(id), Priority::default()).unwrap());
        // As an event would carry it.
        EntityRef::from_bytes(&world.reference(EntityId(id)).unwrap().to_bytes().unwrap()).unwrap()
    };
    let resolve = |client: &Client<u8>, name| {
        client.replica.resolve(name, name.born).map(|entity| entity.state().unwrap())
    };

    let (unseen, first) = (spawn(&mut world, 1, 10, None), spawn(&mut world, 2, 20, Some(client.viewer)));
    client.run(&mut world, 10);
    assert_eq!([unseen, first].map(|name| resolve(&client, name)), [Err(Unresolved::Absent), Ok(20)]);

    // An old entity comes into view in the tick of the event, whose snapshot is lost.
    world.show(client.viewer, unseen.id, Priority::default()).unwrap();
    let event_tick = world.commit();
    assert_eq!(client.replica.resolve(unseen, event_tick).err(), Some(Unresolved::NotYet));
    world.hide(client.viewer, unseen.id).unwrap();

    // The removal and the spawn are both lost, and the newcomer even has the same state.
    client.set_link("down.loss=100%");
    world.remove(EntityId(2));
    let (second, lost) =
        (spawn(&mut world, 2, 20, Some(client.viewer)), spawn(&mut world, 3, 30, Some(client.viewer)));
    client.run(&mut world, 10);
    assert_eq!([second, lost].map(|name| resolve(&client, name)), [Err(Unresolved::NotYet); 2]);
    client.set_link("delay=30ms");
    client.run(&mut world, 3);
    assert_eq!(
        [first, second, lost].map(|name| resolve(&client, name)),
        [Err(Unresolved::Absent), Ok(20), Ok(30)]
    );
    assert_eq!(client.changes[1..], [Change::Removed(first), Change::Spawned(second), Change::Spawned(lost)]);

    // Lives that never reach a commit.
    let brief = [0, 1, 2].map(|_| (spawn(&mut world, 4, 40, None), world.remove(EntityId(4))).0);
    client.run(&mut world, 1);
    let lasting = spawn(&mut world, 4, 41, Some(client.viewer));
    client.run(&mut world, 9);
    assert_eq!(
        (brief.map(|name| resolve(&client, name)), resolve(&client, lasting)),
        ([Err(Unresolved::Absent); 3], Ok(41))
    );

    // Long after both ends have forgotten the id.
    world.remove(EntityId(2));
    client.run(&mut world, 1000);
    let third = spawn(&mut world, 2, 22, Some(client.viewer));
    client.run(&mut world, 3);
    assert_eq!([second, third].map(|name| resolve(&client, name)), [Err(Unresolved::Absent), Ok(22)]);
}

#[derive(Wire, Debug, PartialEq)]
struct Flag {
    #[wire(range = -100..=100, precision = 0.1, threshold = 0.3)]
    place: [f64; 2],
    #[wire(angle, turn = 360, steps = 360, threshold = 2, rate = spin)]
    facing: f64,
    spin: i8,
}

#[test]
fn a_threshold_bounds_the_error_saves_the_bytes_and_rests_exactly() {
    let (mut world, mut rng) = (world::<Flag>("30"), Rng::with_seed(1));
    let mut client = Client::new(&mut world, View::All, "perfect", 1);
    world.count_costs();
    for tick in 0..400 {
        // One part creeps and stops, while the others tremble throughout, one of them across the angle's seam.
        let flag = Flag {
            place: [f64::from(tick.min(298)) / 10.0, rng.f64() * 0.3],
            spin: 0,
            facing: f64::from(tick % 3 - 1),
        };
        world.set(EntityId(0), &flag).unwrap();
        client.run(&mut world, 1);
        let seen = client.get(0).unwrap();
        assert!(
            (0..2).all(|axis| (seen.place[axis] - flag.place[axis]).abs() < 0.351) && seen.facing == 359.0
        );
        assert_eq!(seen.place[0] == 29.8, tick >= 298 + 15, "{tick}");
    }
    assert_eq!(client.changes.len(), 1 + 298 / 4 + 1);

    // Also when the game stops setting it.
    world.set(EntityId(0), &Flag { place: [29.9, 0.2], facing: 1.0, spin: 0 }).unwrap();
    client.run(&mut world, 16);
    assert_eq!(client.get(0), Some(Flag { place: [29.9, 0.2], facing: 1.0, spin: 0 }));
}

macro_rules! car {
    ($name:ident, [$($place:tt)*], [$($walk:tt)*], [$($spin:tt)*]) => {
        #[derive(Wire)]
        struct $name {
            #[wire(range = -9000..=9000, precision = 0.001, $($place)*)]
            place: [f64; 2],
            #[wire(range = -99..=99, precision = 0.001)]
            velocity: [f64; 2],
            #[wire(range = -9000..=9000, precision = 0.001, $($walk)*)]
            walk: [f64; 2],
            #[wire(range = 0..=99, precision = 0.001)]
            speed: f64,
            #[wire(angle, steps = 65536)]
            yaw: f64,
            #[wire($($spin)*)]
            spin: [i16; 3],
        }

        impl $name {
            /// The bits a tick of `place`, `walk` and the last part of `spin`, once the model has settled.
            fn bits() -> [f64; 3] {
                let (mut world, mut rng) = (world::<Self>("30"), Rng::with_seed(1));
                let mut client = Client::new(&mut world, View::All, "delay=70ms", 1);
                let mut car = Self { place: [0.0; 2], velocity: [0.0; 2], walk: [0.0; 2], speed: 20.0, yaw: 0.0, spin: [0; 3] };
                let mut pushes = [0.0; 3];
                for tick in 0..3000 {
                    if tick == 2000 {
                        world.count_costs();
                    }
                    pushes = pushes.map(|push| 0.9 * push + rng.f64() - 0.5);
                    car.velocity = [0, 1].map(|axis| 0.97 * car.velocity[axis] + pushes[axis]);
                    car.place = [0, 1].map(|axis| car.place[axis] + car.velocity[axis] / 30.0);
                    car.yaw += pushes[2] / 30.0;
                    car.walk = [car.walk[0] - car.yaw.sin() * car.speed / 30.0, car.walk[1] + car.yaw.cos() * car.speed / 30.0];
                    let [x, y] = car.velocity.map(|part| part * 100.0);
                    car.spin = [x, y, (4e8 - x * x - y * y).sqrt()].map(|part| part as i16);
                    world.set(EntityId(0), &car).unwrap();
                    client.run(&mut world, 1);
                }
                let bits = |name: &str| world.costs().unwrap().field_bits.iter().filter(|it| it.0.starts_with(name)).map(|it| it.1).sum::<f64>();
                ["place", "walk", "spin.2"].map(|name| bits(name) / 1000.0)
            }
        }
    };
}
car!(PlainCar, [], [], []);
car!(HintedCar, [rate = velocity], [rate = speed, heading = yaw], [steady_length]);
car!(MisledCar, [rate = speed, heading = yaw], [rate = velocity], []);

#[test]
fn each_hint_saves_bits_and_a_wrong_one_costs_none() {
    let (plain, hinted, misled) = (PlainCar::bits(), HintedCar::bits(), MisledCar::bits());
    assert!((0..3).all(|field| hinted[field] < 0.85 * plain[field]), "{plain:?} {hinted:?}");
    assert!((0..3).all(|field| misled[field] < 1.02 * plain[field]), "{plain:?} {misled:?}");
}

#[derive(Wire, Debug, PartialEq)]
enum Old {
    Door { is_open: bool },
}

#[derive(Wire, Debug, PartialEq)]
enum New {
    Door {
        is_open: bool,
        #[wire(since = 2, default = 9)]
        strength: u8,
    },
    #[wire(since = 2)]
    Trap,
}

#[test]
fn a_client_reads_its_own_version_or_any_by_the_schema_and_another_type_is_refused() {
    let mut world = Publisher::<New>::in_version(1, "30".parse().unwrap()).unwrap();
    let (viewer, description) = (world.add_viewer(View::All), world.description());
    let (mut old, mut tool) =
        (Replica::<Old>::new(&description).unwrap(), Replica::untyped(&description).unwrap());
    world.set(EntityId(0), &New::Door { is_open: true, strength: 3 }).unwrap();
    assert!(
        world.set(EntityId(1), &New::Trap).unwrap_err().to_string().contains("version 1 has no variant Trap")
    );
    world.commit();
    world.publish(viewer, 99, 99, |message| {
        old.apply(message).and(tool.apply(message).map(drop)).ok().map(|()| 0)
    });
    assert_eq!(old.get(EntityId(0)).unwrap().state(), Ok(Old::Door { is_open: true }));
    let value = tool.get(EntityId(0)).unwrap().value().unwrap();
    assert_eq!((&value, tool.kinds()[0].name()), (&Value::Variant(0, vec![Value::Bool(true)]), "Door"));
    Publisher::untyped(tool.schema().clone(), tool.tick_rate())
        .unwrap()
        .set_value(EntityId(0), &value)
        .unwrap();

    let error = Replica::<Old>::new(&crate::client::world::<New>("30").description()).unwrap_err();
    assert!(matches!(&error, ReplicaError::OtherType(words) if words.contains("\"Trap\"")), "{error}");
}

#[test]
fn a_type_that_cannot_be_an_entity_says_why() {
    #[derive(Wire)]
    struct Secret(#[wire(seen_by = owner)] u8, u8);
    #[derive(Wire)]
    struct Bag(#[wire(max_len = 3)] Vec<Secret>);
    #[derive(Wire)]
    struct Exact {
        #[wire(threshold = 0.1)]
        mass: f32,
    }
    #[derive(Wire)]
    struct Lopsided {
        #[wire(rate = speed)]
        place: [i8; 2],
        speed: i8,
    }
    fn error<T: Wire>() -> String {
        Publisher::<T>::new("30".parse().unwrap()).err().unwrap().to_string()
    }
    assert!(error::<Bag>().contains("is in a list, so it cannot be hidden alone"));
    assert!(error::<Exact>().contains("\"mass\" needs a `range`"));
    assert!(error::<Lopsided>().contains("\"place\" is not of the shape that its hint needs"));
    assert!(error::<[u8; 201]>().contains("at most 200 columns"));
    assert_eq!(
        world::<u8>("30").set_team(EntityId(4), None).unwrap_err().to_string(),
        "there is no entity 4"
    );
}

#[test]
fn the_state_at_any_tick_of_the_last_two_seconds_is_the_one_that_was_committed() {
    let (mut world, mut rng) = (world::<Chest>("10"), Rng::with_seed(1));
    // For each id, the states of its present life by their ticks.
    let mut pasts = vec![BTreeMap::new(); 40];
    for round in 0..400 {
        let mut given = Vec::new();
        for (id, past) in (0..).map(EntityId).zip(&mut pasts) {
            if rng.u32(..100) == 0 {
                world.remove(id);
                past.clear();
            }
            if rng.u32(..=id.0) == 0 {
                let chest =
                    Chest { items: (0..rng.u8(..5)).map(|_| rng.u16(..3)).collect(), ..Chest::default() };
                world.set(id, &chest).unwrap();
                given.push((id, chest));
            }
        }
        if round % 50 == 49 {
            world = world.starting_at(Tick(round * 11 / 10 + round / 100 * 30));
        }
        let now = world.commit();
        given.into_iter().for_each(|(id, chest)| _ = pasts[id.0 as usize].insert(now, chest));
        for (id, past) in (0..).map(EntityId).zip(&pasts) {
            for tick in (0..=20).map(|age| now.back(age)) {
                assert_eq!(world.state_at(id, tick).as_ref(), past.range(..=tick).next_back().map(|it| it.1));
            }
        }
    }
}
