use std::collections::BTreeMap;

use fastrand::Rng;
use tickwire_link::{LinkSpec, Pipe};
use tickwire_snapshot::{Publisher, Replica, ReplicaError, SetError, ViewerId};
use tickwire_wire::{Column, Columns, EntityId, Tick, Time};

type World = BTreeMap<EntityId, Vec<i32>>;

fn schema() -> Columns {
    let ranges = [i32::MIN..=i32::MAX, -1000..=1000, 0..=1, 5..=5];
    Columns::new(ranges.into_iter().zip('a'..).map(|(range, name)| Column::new(name, range))).unwrap()
}

/// A publisher and one viewer across a link. Whatever the replica claims is checked against the truth.
struct Match {
    publisher: Publisher,
    viewer: ViewerId,
    replica: Replica,
    world: World,
    truth: BTreeMap<Tick, World>,
    down: Pipe<u64>,
    up: Pipe<u64>,
    now: Time,
    sent: u64,
    budget: usize,
    message_len: usize,
}

impl Match {
    fn new(link: &str, seed: u64, first: Tick) -> Self {
        let mut publisher = Publisher::starting_at(schema(), "10".parse().unwrap(), first);
        let link: LinkSpec = link.parse().unwrap();
        Self {
            replica: Replica::new(&publisher.description()).unwrap(),
            viewer: publisher.add_viewer(),
            publisher,
            world: World::new(),
            truth: BTreeMap::new(),
            down: Pipe::new(link.down, seed),
            up: Pipe::new(link.up, !seed),
            now: Time::ZERO,
            sent: 0,
            budget: usize::MAX,
            message_len: 1000,
        }
    }

    fn set_link(&mut self, link: &str) {
        let link: LinkSpec = link.parse().unwrap();
        self.down.set_spec(link.down);
        self.up.set_spec(link.up);
    }

    fn set(&mut self, id: u32, values: [i32; 4]) {
        self.publisher.set(EntityId(id), &values).unwrap();
        self.world.insert(EntityId(id), values.to_vec());
    }

    /// Plays a tick, and returns the length of each message.
    fn tick(&mut self) -> Vec<usize> {
        self.truth.insert(self.publisher.commit(), self.world.clone());
        let mut lens = Vec::new();
        self.publisher.publish(self.viewer, self.budget, self.message_len, |message| {
            self.sent += 1;
            self.down.send(self.now, self.sent, message);
            lens.push(message.len());
            Some(self.sent)
        });
        self.now = self.now.plus_micros(100_000);
        while let Some(arrival) = self.down.poll(self.now) {
            self.up.send(arrival.at, arrival.tag, &[]);
            if let Some(update) = self.replica.apply(&arrival.bytes).unwrap() {
                assert!(
                    update.entities().all(|entity| self.truth[&update.tick()][&entity.id] == entity.values)
                );
            }
        }
        while let Some(arrival) = self.up.poll(self.now) {
            self.publisher.confirm(self.viewer, arrival.tag);
        }
        assert!(
            self.replica.entities().all(|entity| self.truth[&entity.exact_at][&entity.id] == entity.values)
        );
        lens
    }

    fn is_in_step(&self) -> bool {
        self.replica.entities().map(|entity| (entity.id, entity.values.to_vec())).collect::<World>()
            == self.world
    }
}

#[test]
fn a_replica_is_never_wrong_and_catches_up_whatever_is_lost_or_late() {
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed).fork();
        let mut game = Match::new("perfect", seed, Tick([0, (1 << 32) - 100, 1 << 50][rng.usize(..3)]));
        let ids: Vec<u32> = (0..rng.u32(..40)).chain([1 << 20, u32::MAX - 1, u32::MAX]).collect();
        for tick in 0..300 {
            if tick % 50 == 0 {
                let blackout = ["", "", "up.loss=100%", "down.loss=100%"][rng.usize(..4)];
                let shuffle = [0, 300, 3000][rng.usize(..3)];
                game.set_link(&format!(
                    "delay={}ms,shuffle={shuffle}ms,loss=20%,duplicate=5%,{blackout}",
                    rng.u32(..900)
                ));
                (game.budget, game.message_len) =
                    ([0, 40, 9999, 9999][rng.usize(..4)], [30, 1000][rng.usize(..2)]);
            }
            for _ in 0..rng.usize(..6) {
                let id = ids[rng.usize(..ids.len())];
                match rng.u8(..5) {
                    0 => {
                        game.publisher.remove(EntityId(id));
                        game.world.remove(&EntityId(id));
                    }
                    1 => game.set(id, [rng.i32(..), rng.i32(-1000..=1000), 1, 5]),
                    // Few values, so that entities often go back to their baselines.
                    _ => game.set(id, [0, 0, rng.i32(0..=1), 5]),
                }
            }
            game.tick();
        }
        game.set_link("delay=50ms");
        game.budget = 40;
        (0..100).for_each(|_| _ = game.tick());
        assert!(game.is_in_step(), "seed {seed}");
        assert!(game.publisher.confirmed_tick(game.viewer) <= game.replica.exact_tick());
        assert!((0..5).any(|_| game.tick().len() == 1));
    }
}

#[test]
fn entities_that_do_not_change_cost_nothing_and_stay_exact() {
    let lens = [1, 5000].map(|count| {
        let mut game = Match::new("delay=20ms", 1, Tick(0));
        (0..count).for_each(|id| game.set(id, [id as i32, 0, 0, 5]));
        (0..3).for_each(|_| _ = game.tick());
        let idle = game.tick();
        game.set(0, [1, 0, 0, 5]);
        let one_change = game.tick();
        assert_eq!(game.replica.get(EntityId(count - 1)).unwrap().exact_at, Tick(4));
        (idle, one_change)
    });
    assert!(
        lens.iter().all(|(idle, one_change)| idle[..] <= [4][..] && one_change[..] <= [8][..]),
        "{lens:?}"
    );
}

#[test]
fn a_large_world_goes_in_packets_that_each_decode_alone() {
    let mut world = Publisher::new(schema(), "30".parse().unwrap());
    (0..3000).for_each(|id| world.set(EntityId(id * 3), &[id as i32, 0, 0, 5]).unwrap());
    world.commit();
    let (viewer, description, mut counts) = (world.add_viewer(), world.description(), Vec::new());
    world.publish(viewer, usize::MAX, 1000, |message| {
        let mut replica = Replica::new(&description).unwrap();
        counts.push(replica.apply(message).unwrap().unwrap().entities().count());
        assert!(message.len() <= 1000 && replica.exact_tick().is_none());
        Some(counts.len() as u64)
    });
    assert!(counts.len() < 20 && counts.iter().sum::<usize>() == 3000, "{counts:?}");
}

#[test]
fn a_tight_budget_is_kept_and_starves_nothing() {
    let mut game = Match::new("delay=20ms", 1, Tick(0));
    game.budget = 100;
    for tick in 0..60 {
        (0..100).for_each(|id| game.set(id, [tick, 0, 0, 5]));
        assert!(game.tick().iter().sum::<usize>() <= 120);
    }
    assert!(game.replica.exact_tick() >= Some(Tick(54)));
}

#[test]
fn the_largest_entity_fits_one_message() {
    let fields = (0..Columns::MAX_FIELDS).map(|index| Column::new(index.to_string(), i32::MIN..=i32::MAX));
    let mut world =
        Publisher::starting_at(Columns::new(fields).unwrap(), "30".parse().unwrap(), Tick((1 << 62) - 9));
    let (viewer, mut replica) = (world.add_viewer(), Replica::new(&world.description()).unwrap());
    for (number, value) in [(0, 0), (1, i32::MIN)] {
        world.set(EntityId(u32::MAX), &[value; Columns::MAX_FIELDS]).unwrap();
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
    let mut world = Publisher::new(schema(), "30".parse().unwrap());
    let (viewer, mut replica) = (world.add_viewer(), Replica::new(&world.description()).unwrap());
    let mut sent = 0u64;
    let mut play = |ticks: std::ops::Range<u64>| {
        for tick in ticks {
            (0..20).for_each(|id| world.set(EntityId(id), &[tick as i32 % 7, 0, 0, 5]).unwrap());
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
    let (mut game, mut rng) = (
        Match::new("delay=120ms,loss=20%,reorder=10%,shuffle=150ms,up.outage=50s..53s", 1, Tick(0)),
        Rng::with_seed(1),
    );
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
    game.set_link("delay=50ms");
    (0..5).for_each(|_| _ = game.tick());
    assert!(game.is_in_step());
}

#[test]
fn a_door_whose_change_was_lost_still_arrives_and_then_costs_nothing() {
    let mut game = Match::new("delay=40ms", 1, Tick(0));
    game.set(0, [0, 0, 0, 5]);
    game.tick();
    game.set_link("down.loss=100%");
    game.set(0, [0, 0, 1, 5]);
    game.tick();
    game.set_link("delay=40ms");
    game.set(0, [7, 0, 1, 5]);
    game.tick();
    assert!(game.is_in_step());
    game.publisher.count_costs();
    (0..50).for_each(|_| _ = game.tick());
    assert_eq!(game.publisher.costs().unwrap().field_bits, [0.0; 4]);
}

#[test]
fn steady_motion_and_a_wrapping_angle_come_to_cost_next_to_nothing_through_loss() {
    // The round trip is longer than the wait to send a piece of a model again.
    let mut game = Match::new("delay=600ms,loss=20%", 1, Tick(0));
    for tick in 0..1000 {
        if tick == 500 {
            game.publisher.count_costs();
        }
        (0..10).for_each(|id| game.set(id, [tick * 1000 * id as i32, (tick * 7) % 2001 - 1000, 0, 5]));
        game.tick();
    }
    let bits = &game.publisher.costs().unwrap().field_bits;
    assert!(bits.iter().all(|bits| bits / 5000.0 < 1.5), "{bits:?}");
}

#[test]
fn a_late_joiner_is_given_the_model_in_pieces_that_fit() {
    let (mut game, mut rng) =
        (Match::new("delay=50ms,loss=30%,shuffle=400ms,duplicate=10%", 1, Tick(0)), Rng::with_seed(1));
    let mut play = |game: &mut Match, ticks| {
        let lens = (0..ticks).flat_map(|_| {
            let spread = 1 << rng.u32(..9);
            game.set(0, [rng.i32(0..spread), rng.i32(0..spread), 0, 5]);
            game.tick()
        });
        lens.collect::<Vec<_>>()
    };
    play(&mut game, 3000);
    game.publisher.remove_viewer(game.viewer);
    (game.viewer, game.replica) =
        (game.publisher.add_viewer(), Replica::new(&game.publisher.description()).unwrap());
    (game.down, game.message_len) =
        (Pipe::new("loss=30%,shuffle=400ms".parse::<LinkSpec>().unwrap().down, 2), 50);
    game.publisher.count_costs();
    assert!(play(&mut game, 150).iter().all(|len| *len <= 50));
    assert!(game.publisher.costs().unwrap().model_bytes > 150);
    game.publisher.count_costs();
    play(&mut game, 100);
    // The prior would take 17 bits or more for the two.
    assert!(game.publisher.costs().unwrap().field_bits.iter().sum::<f64>() < 1450.0);
}

#[test]
fn viewers_that_share_messages_each_stay_exact() {
    let (mut world, mut rng) = (Publisher::new(schema(), "10".parse().unwrap()), Rng::with_seed(1));
    let (mut viewers, mut truth, mut sent, mut repeats) = (Vec::new(), World::new(), 0, 0);
    for tick in 0..400 {
        if tick % 10 == 0 {
            viewers.push((world.add_viewer(), Replica::new(&world.description()).unwrap(), Vec::new()));
        }
        let (id, values) = (EntityId(rng.u32(..12)), [rng.i32(-99..99), tick, 0, 5]);
        if rng.u8(..4) == 0 {
            (_, _) = (world.remove(id), truth.remove(&id));
        } else {
            (_, _) = (world.set(id, &values), truth.insert(id, values.to_vec()));
        }
        world.commit();
        let mut seen = std::collections::BTreeSet::new();
        for (viewer, replica, receipts) in &mut viewers {
            receipts
                .extract_if(.., |(due, _)| *due <= tick)
                .for_each(|(_, number)| world.confirm(*viewer, number));
            world.publish(*viewer, 9999, [20, 1000, 1000, 1000, 1000, 1000][rng.usize(..6)], |message| {
                (sent, repeats) = (sent + 1, repeats + u32::from(!seen.insert(message.to_vec())));
                if rng.u8(..10) > 0 {
                    receipts.push((tick + rng.i32(1..3), sent));
                    if let Some(update) = replica.apply(message).unwrap() {
                        let expected = truth.range(update.ids()).map(|(id, values)| (*id, &values[..]));
                        assert!(update.entities().map(|entity| (entity.id, entity.values)).eq(expected));
                    }
                }
                Some(sent)
            });
        }
    }
    assert!(repeats > 2000, "{repeats}");
}

#[test]
fn bad_values_are_refused_by_name() {
    let mut world = Publisher::new(schema(), "30".parse().unwrap());
    assert_eq!(world.set(EntityId(0), &[0]), Err(SetError::Width { fields: 4, values: 1 }));
    let error = world.set(EntityId(0), &[0, 1001, 0, 5]).unwrap_err();
    assert_eq!(error.to_string(), "1001 is outside the range of field \"b\"");
}

#[test]
fn the_format_is_pinned_and_a_damaged_message_changes_nothing() {
    let mut world =
        Publisher::new(Columns::new([Column::new("x", 0..=200)]).unwrap(), "50/3".parse().unwrap());
    assert_eq!(world.description(), [1, 50, 3, 1, 1, 1, b'x', 0, 0x90, 3, 1, 0]);
    let (viewer, mut messages) = (world.add_viewer(), Vec::new());
    for (number, x) in [(0, 100), (1, 97)] {
        world.set(EntityId(2), &[x]).unwrap();
        world.commit();
        world.publish(viewer, 1000, 1000, |message| {
            messages.push(message.to_vec());
            Some(number)
        });
        world.confirm(viewer, number);
    }
    assert_eq!(messages, [&[254, 0, 0, 0, 0, 0, 0, 0, 0, 50, 240, 125][..], &[0, 66, 167, 233, 0, 11]]);

    let fresh = || Replica::new(&world.description()).unwrap();
    assert_eq!(fresh().apply(&messages[1]).unwrap_err(), ReplicaError::MissingBaseline(EntityId(2)));
    assert_eq!(Replica::new(&[2]).unwrap_err(), ReplicaError::Version(2));
    let (mut rng, mut refused) = (Rng::with_seed(1), 0);
    for _ in 0..50_000 {
        let mut replica = fresh();
        replica.apply(&messages[0]).unwrap();
        let mut damaged = [&messages[1][..], &[0xff, 1, 1, 0]][rng.usize(..2)][..rng.usize(..=4)].to_vec();
        damaged.extend((0..rng.usize(..12)).map(|_| rng.u8(..) & rng.u8(..)));
        if replica.apply(&damaged).is_err() {
            refused += 1;
            assert!(
                replica.entities().map(|entity| (entity.values, entity.exact_at)).eq([(&[100][..], Tick(0))])
            );
        }
    }
    assert!(refused > 30_000, "{refused}");
}
