use std::collections::BTreeMap;

use fastrand::Rng;
use tickwire_snapshot::{Publisher, Replica, Untyped, View};
use tickwire_wire::{Column, Columns, EntityId, Tick};

use crate::client::Client;

type World = BTreeMap<EntityId, Vec<i32>>;

fn table(rate: &str) -> Publisher {
    let ranges = [i32::MIN..=i32::MAX, -1000..=1000, 0..=1, 5..=5];
    let columns = Columns::new(ranges.into_iter().zip('a'..).map(|(range, name)| Column::new(name, range)));
    Publisher::untyped(columns.unwrap().schema(), rate.parse().unwrap()).unwrap()
}

fn join(world: &mut Publisher, link: &str) -> Client<Untyped> {
    let replica = Replica::untyped(&world.description()).unwrap();
    Client::with(world, replica, View::All, link, 1)
}

/// A table and one viewer. Whatever the replica claims is checked against the truth.
struct Match {
    publisher: Publisher,
    client: Client<Untyped>,
    world: World,
    truth: BTreeMap<Tick, World>,
}

impl Match {
    fn new(link: &str) -> Self {
        let mut publisher = table("10");
        Self { client: join(&mut publisher, link), publisher, world: World::new(), truth: BTreeMap::new() }
    }

    fn set(&mut self, id: u32, values: [i32; 4]) {
        self.publisher.set_row(EntityId(id), &values).unwrap();
        self.world.insert(EntityId(id), values.to_vec());
    }

    /// Plays a tick, and returns the length of each message.
    fn tick(&mut self) -> Vec<usize> {
        self.truth.insert(self.publisher.commit(), self.world.clone());
        let messages = self.client.play(&mut self.publisher, |update| {
            assert!(update.entities().all(|entity| self.truth[&update.tick()][&entity.id] == entity.values));
        });
        assert!(
            self.client
                .replica
                .entities()
                .all(|entity| self.truth[&entity.exact_at][&entity.id] == entity.values)
        );
        messages.iter().map(Vec::len).collect()
    }

    fn is_in_step(&self) -> bool {
        self.client.replica.entities().map(|entity| (entity.id, entity.values.to_vec())).collect::<World>()
            == self.world
    }

    fn field_bits(&self) -> Vec<f64> {
        self.publisher.costs().unwrap().field_bits.iter().map(|(_, bits)| *bits).collect()
    }
}

#[test]
fn entities_that_do_not_change_cost_nothing_and_stay_exact() {
    let lens = [1, 5000].map(|count| {
        let mut game = Match::new("delay=20ms");
        (0..count).for_each(|id| game.set(id, [id as i32, 0, 0, 5]));
        (0..3).for_each(|_| _ = game.tick());
        let idle = game.tick();
        game.set(0, [1, 0, 0, 5]);
        let one_change = game.tick();
        assert_eq!(game.client.replica.get(EntityId(count - 1)).unwrap().exact_at, Tick(4));
        (idle, one_change)
    });
    assert!(
        lens.iter().all(|(idle, one_change)| idle[..] <= [4][..] && one_change[..] <= [8][..]),
        "{lens:?}"
    );
}

#[test]
fn a_large_world_goes_in_packets_that_each_decode_alone() {
    let mut world = table("30");
    (0..3000).for_each(|id| world.set_row(EntityId(id * 3), &[id as i32, 0, 0, 5]).unwrap());
    world.commit();
    let (viewer, description, mut counts) = (world.add_viewer(View::All), world.description(), Vec::new());
    world.publish(viewer, usize::MAX, 1000, |message| {
        let mut replica = Replica::untyped(&description).unwrap();
        counts.push(replica.apply(message).unwrap().unwrap().entities().count());
        assert!(message.len() <= 1000 && replica.exact_tick().is_none());
        Some(counts.len() as u64)
    });
    assert!(counts.len() < 20 && counts.iter().sum::<usize>() == 3000, "{counts:?}");
}

#[test]
fn the_largest_entity_fits_one_message() {
    let fields = (0..Columns::MAX_FIELDS).map(|index| Column::new(index.to_string(), i32::MIN..=i32::MAX));
    let mut world = Publisher::untyped(Columns::new(fields).unwrap().schema(), "30".parse().unwrap())
        .unwrap()
        .starting_at(Tick((1 << 61) - 1));
    let (viewer, mut replica) =
        (world.add_viewer(View::All), Replica::untyped(&world.description()).unwrap());
    for (number, value) in [(0, 0), (1, i32::MIN)] {
        world.set_row(EntityId(u32::MAX), &[value; Columns::MAX_FIELDS]).unwrap();
        world.set_owner(EntityId(u32::MAX), Some(viewer)).unwrap();
        world.commit();
        world.publish(viewer, 1, 1, |message| {
            (message.len() <= 1200 && replica.apply(message).is_ok()).then_some(number)
        });
        world.confirm(viewer, number);
        assert_eq!(replica.get(EntityId(u32::MAX)).unwrap().values, [value; Columns::MAX_FIELDS]);
    }
}

#[test]
fn a_warm_stream_allocates_only_to_improve_its_model() {
    let mut world = table("30");
    let (viewer, mut replica) =
        (world.add_viewer(View::All), Replica::untyped(&world.description()).unwrap());
    let mut sent = 0u64;
    let mut play = |ticks: std::ops::Range<u64>| {
        for tick in ticks {
            (0..20).for_each(|id| world.set_row(EntityId(id), &[tick as i32 % 7, 0, 0, 5]).unwrap());
            world.commit();
            world.publish(viewer, 1000, 1000, |message| {
                sent += 1;
                replica.apply(message).ok().map(|_| sent)
            });
            (5..7).for_each(|back| world.confirm(viewer, sent.saturating_sub(back)));
        }
    };
    play(0..3000);
    // Only the tick that ends an epoch of the model does, and those that deliver it.
    let allocating =
        (3000..4000).filter(|tick| allocation_counter::measure(|| play(*tick..tick + 1)).count_total > 0);
    assert!(allocating.count() <= 3);
}

#[test]
fn a_long_match_with_an_ack_blackout_decodes_exactly_throughout() {
    let (mut game, mut rng) =
        (Match::new("delay=120ms,loss=20%,reorder=10%,shuffle=150ms,up.outage=50s..53s"), Rng::with_seed(1));
    (0..200).for_each(|id| game.set(id, [0, 0, 0, 5]));
    for tick in 0..100_000u64 {
        for _ in 0..10 {
            let (id, field) = (rng.u32(..200), rng.usize(..3));
            let mut values: [i32; 4] = game.world[&EntityId(id)][..].try_into().unwrap();
            values[field] = [values[0] + rng.i32(-50..50), rng.i32(-1000..=1000), 1 - values[2]][field];
            game.set(id, values);
        }
        // Each tick is checked against the truth. That of long ago is of no more use.
        game.tick();
        game.truth.remove(&Tick(tick.wrapping_sub(100)));
    }
    game.client.set_link("delay=50ms");
    (0..5).for_each(|_| _ = game.tick());
    assert!(game.is_in_step());
}

#[test]
fn a_door_whose_change_was_lost_still_arrives_and_then_costs_nothing() {
    let mut game = Match::new("delay=40ms");
    game.set(0, [0, 0, 0, 5]);
    game.tick();
    game.client.set_link("down.loss=100%");
    game.set(0, [0, 0, 1, 5]);
    game.tick();
    game.client.set_link("delay=40ms");
    game.set(0, [7, 0, 1, 5]);
    game.tick();
    assert!(game.is_in_step());
    game.publisher.count_costs();
    (0..50).for_each(|_| _ = game.tick());
    assert_eq!(game.field_bits(), [0.0; 4]);
}

#[test]
fn steady_motion_and_a_wrapping_angle_come_to_cost_next_to_nothing_through_loss() {
    // The round trip is longer than the wait to send a piece of a model again.
    let mut game = Match::new("delay=600ms,loss=20%");
    for tick in 0..1000 {
        if tick == 500 {
            game.publisher.count_costs();
        }
        (0..10).for_each(|id| game.set(id, [tick * 1000 * id as i32, (tick * 7) % 2001 - 1000, 0, 5]));
        game.tick();
    }
    let bits = game.field_bits();
    assert!(bits.iter().all(|bits| bits / 5000.0 < 1.5), "{bits:?}");
}

#[test]
fn a_late_joiner_is_given_the_model_in_pieces_that_fit() {
    let (mut game, mut rng) =
        (Match::new("delay=50ms,loss=30%,shuffle=400ms,duplicate=10%"), Rng::with_seed(1));
    let mut play = |game: &mut Match, ticks| {
        let lens = (0..ticks).flat_map(|_| {
            let spread = 1 << rng.u32(..9);
            game.set(0, [rng.i32(0..spread), rng.i32(0..spread), 0, 5]);
            game.tick()
        });
        lens.collect::<Vec<_>>()
    };
    play(&mut game, 2000);
    game.publisher.count_costs();
    play(&mut game, 1000);
    let settled: f64 = game.field_bits().iter().sum();
    game.publisher.remove_viewer(game.client.viewer);
    game.client = join(&mut game.publisher, "delay=50ms,loss=30%,shuffle=400ms");
    game.client.message_len = 50;
    game.publisher.count_costs();
    assert!(play(&mut game, 150).iter().all(|len| *len <= 50));
    assert!(game.publisher.costs().unwrap().model_bytes > 150);
    game.publisher.count_costs();
    play(&mut game, 1000);
    let bits: f64 = game.field_bits().iter().sum();
    assert!(bits < 1.03 * settled, "{bits} {settled}");
}

#[test]
fn bad_values_are_refused_by_name() {
    let error = |row| table("30").set_row(EntityId(0), row).unwrap_err().to_string();
    assert_eq!(error(&[0]), "the world is not one table of 1 columns");
    assert_eq!(error(&[0, 1001, 0, 5]), "cannot send b: 1001 is outside -1000..=1000");
}
