use fastrand::Rng;
use tickwire_snapshot::{Change, Priority, Publisher, View};
use tickwire_wire::{EntityId, Tick, Wire};

use crate::client::{Client, world};

fn shake(world: &mut Publisher<[u16; 2]>, count: u32, rng: &mut Rng) {
    (0..count).for_each(|id| world.set(EntityId(id), &[rng.u16(..), rng.u16(..)]).unwrap());
}

fn updates(client: &Client<[u16; 2]>, count: usize) -> Vec<u32> {
    let mut counts = vec![0; count];
    for change in &client.changes {
        if let Change::Changed(name) | Change::Spawned(name) = change {
            counts[name.id.0 as usize] += 1;
        }
    }
    counts
}

#[test]
fn a_tight_budget_is_filled_never_passed_and_shared_by_weight() {
    let (mut world, mut rng) = (world("30"), Rng::with_seed(1));
    let mut client = Client::new(&mut world, View::All, "delay=50ms", 1);
    (client.budget, client.message_len) = (300, 200);
    shake(&mut world, 600, &mut rng);
    (0..600).for_each(|id| {
        world.set_priority(EntityId(id), Priority::new([1, 20, 60][id as usize % 3])).unwrap()
    });
    world.set_owner(EntityId(300), Some(client.viewer)).unwrap();
    let mut spent = 0;
    for _ in 0..2000 {
        shake(&mut world, 600, &mut rng);
        let lens: Vec<_> = client.run(&mut world, 1).iter().map(Vec::len).collect();
        assert!(lens.iter().sum::<usize>() <= 300 && lens.iter().all(|len| *len <= 200), "{lens:?}");
        spent += lens.iter().sum::<usize>();
    }
    assert!(spent > 2000 * 280, "{spent}");
    let counts = updates(&client, 600);
    assert!(counts[300] >= 1998 && counts.iter().all(|count| *count >= 4), "{counts:?}");
    assert!(
        (0..200).all(|n| (2.6..3.3).contains(&(f64::from(counts[3 * n + 2]) / f64::from(counts[3 * n + 1])))),
        "{counts:?}"
    );
}

#[test]
fn a_joiner_gets_what_matters_most_first_and_then_all_the_rest() {
    let mut world = world("30");
    shake(&mut world, 3000, &mut Rng::with_seed(1));
    world.commit();
    let mut client = Client::new(&mut world, View::All, "delay=20ms", 1);
    client.budget = 500;
    (2900..2950).for_each(|id| world.show(client.viewer, EntityId(id), Priority::new(1000)).unwrap());
    client.run(&mut world, 1);
    assert!((2900..2950).all(|id| client.get(id).is_some()) && client.replica.entities().count() < 120);
    assert_eq!(client.replica.exact_tick(), None);
    client.run(&mut world, 45);
    assert!(client.replica.entities().count() == 3000 && client.replica.exact_tick() > Some(Tick(40)));
}

#[test]
fn a_slow_entity_keeps_to_its_rate_and_is_told_apart_from_a_still_one() {
    let (mut world, mut rng) = (world("30"), Rng::with_seed(1));
    let mut client = Client::new(&mut world, View::All, "delay=5ms", 1);
    shake(&mut world, 3, &mut rng);
    world.set_priority(EntityId(1), Priority::default().every(5)).unwrap();
    for tick in 0..100 {
        shake(&mut world, 2, &mut rng);
        client.run(&mut world, 1);
        let exact_at = [0, 1, 2].map(|id| client.replica.get(EntityId(id)).unwrap().exact_at.0);
        assert_eq!(exact_at, [tick, tick / 5 * 5, tick]);
    }
    assert_eq!(updates(&client, 3), [100, 20, 1]);
    client.run(&mut world, 1);
    world.remove(EntityId(1));
    client.run(&mut world, 1);
    assert_eq!(client.get(1), None);
}

#[test]
fn idle_ticks_share_a_message_which_still_vouches_for_each() {
    let mut world = world::<u8>("60");
    let (mut client, mut told, mut messages) =
        (Client::new(&mut world, View::All, "delay=5ms", 1), Vec::new(), 0);
    for tick in 0..=6000 {
        world.set(EntityId(0), &((tick / 1500) as u8)).unwrap();
        world.commit();
        let played = client.play(&mut world, |update| {
            let state = update.entities().next().unwrap().state().unwrap();
            told.extend((update.ticks().start().0..=update.tick().0).map(|tick| (tick, state)));
        });
        messages += played.len();
    }
    assert!(told.into_iter().eq((0..=6000).map(|tick| (tick, (tick / 1500) as u8))));
    // Twenty a second for five seconds after each change, and then eight.
    assert!((1000..1100).contains(&messages), "{messages}");
}

#[test]
fn idle_ticks_are_each_told_on_request() {
    let mut world = world::<u8>("60").tell_idle_ticks();
    let mut client = Client::new(&mut world, View::All, "delay=5ms", 1);
    world.set(EntityId(0), &1).unwrap();
    for tick in 0..600 {
        client.run(&mut world, 1);
        assert_eq!(client.replica.exact_tick(), Some(Tick(tick)));
    }
}

#[test]
fn a_rate_holds_across_rests_and_never_delays_a_lost_spawn() {
    let mut world = world::<[u16; 2]>("30");
    let mut client = Client::new(&mut world, View::All, "loss=100%", 1);
    for tick in 0..600 {
        world.set(EntityId(0), &[tick / 12, 0]).unwrap();
        world.set_priority(EntityId(0), Priority::default().every(60)).unwrap();
        client.run(&mut world, 1);
        client.set_link("delay=5ms");
        assert_eq!(client.get(0).is_some(), tick > 0);
    }
    assert_eq!(updates(&client, 1), [10]);
}

#[test]
fn a_crowd_of_own_or_of_slow_entities_neither_starves_the_rest_nor_breaks_the_budget() {
    for (is_owned, period) in [(true, 1), (false, 90)] {
        let (mut world, mut rng) = (world("30"), Rng::with_seed(1));
        let mut client = Client::new(&mut world, View::All, "delay=30ms", 1);
        client.budget = 300;
        shake(&mut world, 1001, &mut rng);
        for id in (0..1000).map(EntityId) {
            world.set_owner(id, is_owned.then_some(client.viewer)).unwrap();
            world.set_priority(id, Priority::default().every(period)).unwrap();
        }
        for _ in 0..300 {
            shake(&mut world, 1001, &mut rng);
            assert!(client.run(&mut world, 1).concat().len() <= 300);
        }
        assert!(updates(&client, 1001)[1000] >= 10);
    }
}

#[derive(Wire)]
struct Crate(#[wire(max_len = 4000)] Vec<u8>, u16);

#[test]
fn an_entity_too_large_for_the_budget_or_the_carrier_holds_up_no_other() {
    for longest in [usize::MAX, 1000] {
        let (mut world, mut rng) = (world("30"), Rng::with_seed(1));
        let mut client = Client::new(&mut world, View::All, "delay=30ms", 1);
        (client.budget, client.longest) = (500, longest);
        world.set(EntityId(1), &Crate((0..4000).map(|_| rng.u8(..)).collect(), 0)).unwrap();
        for tick in 0..100 {
            [0, 2].into_iter().for_each(|id| world.set(EntityId(id), &Crate(Vec::new(), tick)).unwrap());
            world.set_owner(EntityId(0), Some(client.viewer)).unwrap();
            client.run(&mut world, 1);
            assert!(
                tick < 3 || client.get(0).unwrap().1 == tick && client.get(2).unwrap().1 + 2 >= tick,
                "{tick}"
            );
        }
        assert_eq!(client.get(1).is_some(), longest > 1000);
    }
}

#[test]
fn a_viewer_with_a_small_budget_still_gets_the_model() {
    let [small, ample] = [40, 400].map(|budget| {
        let (mut world, mut rng) = (world::<[u16; 8]>("30"), Rng::with_seed(1));
        let mut client = Client::new(&mut world, View::All, "delay=30ms", 1);
        client.budget = budget;
        let mut play = |tick: u16| {
            world
                .set(
                    EntityId(0),
                    &std::array::from_fn(|field| if field % 2 == 0 { tick } else { rng.u16(..2) }),
                )
                .unwrap();
            client.run(&mut world, 1).concat().len()
        };
        (0..1500).map(&mut play).skip(1000).sum::<usize>()
    });
    assert!(small < ample * 11 / 10, "{small} {ample}");
}

#[test]
fn a_budget_below_one_entity_is_kept_over_time_and_still_none_starves() {
    let (mut world, mut rng) = (world::<[u16; 8]>("30"), Rng::with_seed(1));
    let mut client = Client::new(&mut world, View::All, "delay=30ms", 1);
    client.budget = 16;
    let mut spent = 0;
    for _ in 0..900 {
        (0..10).for_each(|id| world.set(EntityId(id), &std::array::from_fn(|_| rng.u16(..))).unwrap());
        spent += client.run(&mut world, 1).concat().len();
    }
    assert!((900 * 12..=900 * 16 + 50).contains(&spent), "{spent}");
    assert!((0..10).all(|id| client.replica.get(EntityId(id)).unwrap().exact_at > Tick(840)));
}

#[test]
fn an_own_entity_that_takes_all_of_the_budget_holds_up_no_removal() {
    let (mut world, mut rng) = (world("30"), Rng::with_seed(1));
    let mut client = Client::new(&mut world, View::All, "perfect", 1);
    shake(&mut world, 51, &mut rng);
    world.set_owner(EntityId(0), Some(client.viewer)).unwrap();
    client.run(&mut world, 5);
    client.budget = 2;
    (1..=50).for_each(|id| world.remove(EntityId(id)));
    for _ in 0..50 {
        shake(&mut world, 1, &mut rng);
        client.run(&mut world, 1);
    }
    assert_eq!(client.replica.entities().count(), 1);
}

#[test]
fn a_paused_world_gets_through_the_smallest_budget() {
    let mut world = world("30");
    let mut client = Client::new(&mut world, View::All, "perfect", 1);
    client.budget = 1;
    shake(&mut world, 3, &mut Rng::with_seed(1));
    world.commit();
    (0..100).for_each(|_| _ = client.play(&mut world, |_| ()));
    assert!(world.is_current(client.viewer) && client.replica.entities().count() == 3);
}

#[test]
fn a_refusal_now_and_then_costs_no_entity_its_turn() {
    let (mut world, mut rng) = (world("30"), Rng::with_seed(1));
    let mut client = Client::new(&mut world, View::All, "perfect", 1);
    client.budget = 1;
    for tick in 0..400 {
        shake(&mut world, 2, &mut rng);
        (0..2).for_each(|id| world.set_owner(EntityId(id), Some(client.viewer)).unwrap());
        client.longest = [1000, 0][tick % 2];
        client.run(&mut world, 1);
    }
    assert!(updates(&client, 2).iter().all(|count| *count > 90));
}

#[test]
fn slow_entities_hold_back_no_exact_tick_and_scattered_ids_break_no_budget() {
    let (mut world, mut rng) = (world::<u16>("30"), Rng::with_seed(1));
    let [mut ample, mut tight] = [1, 2].map(|seed| Client::new(&mut world, View::All, "perfect", seed));
    let ids: Vec<_> = (0..100).map(|_| EntityId(rng.u32(..))).collect();
    tight.budget = 100;
    for tick in 0..600 {
        for id in ids.iter().take(tick + 1) {
            world.set(*id, &(tick as u16)).unwrap();
            world.set_priority(*id, Priority::default().every(5)).unwrap();
        }
        ample.run(&mut world, 1);
        assert!(tight.play(&mut world, |_| ()).concat().len() <= 100, "{tick}");
    }
    assert!(ample.replica.exact_tick() >= Some(Tick(565)));
}
