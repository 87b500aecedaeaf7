//! Every index against a search of all pairs.

mod limits;

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use tickwire_interest::{Change, Config, Index, Interest, InterestError, Place};
use tickwire_wire::EntityId;

const INDEXES: [Index; 4] = [Index::Grid, Index::Towers, Index::Quadtree, Index::CrossLists];

fn interest(index: Index) -> Interest<u32> {
    let mut config = Config::new(&[30.0, 100.0]);
    config.index = index;
    Interest::new(config).unwrap()
}

fn changes(interest: &mut Interest<u32>) -> Vec<Change> {
    let mut told = Vec::new();
    interest.update(|_, _| true, |_, _, change| told.push(change));
    told
}

fn square(a: Place, b: Place) -> f32 {
    (a[0] - b[0]) * (a[0] - b[0]) + (a[1] - b[1]) * (a[1] - b[1])
}

/// Entities walk, jump, die and are born again under a shifting fog. The first `viewers` of them see.
fn compare(seed: u64, count: u32, viewers: u32, ticks: u32, spot: impl Fn(&mut Rng) -> Place) {
    let (mut rng, mut all) = (Rng::with_seed(seed), INDEXES.map(|index| (interest(index), BTreeMap::new())));
    let (mut world, mut expected) = (BTreeMap::<u32, Place>::new(), BTreeMap::<(u32, u32), usize>::new());
    let is_always = |id: u32| id % 997 == 5;
    for tick in 0..ticks {
        let may_see = |viewer: u32, id: u32| !(viewer + id + tick / 4).is_multiple_of(7);
        let mut reborn = BTreeSet::new();
        // The world grows, so that cells are laid out afresh.
        for id in 0..if tick == 0 { viewers } else { count } {
            if id >= viewers && rng.u8(..30) == 0 {
                (_, _) = (world.remove(&id), reborn.insert(id));
                all.iter_mut().for_each(|(interest, _)| interest.remove(EntityId(id)));
                if rng.bool() {
                    continue;
                }
            }
            let walked = world.get(&id).filter(|_| rng.u8(..50) > 0).copied();
            let place = walked
                .map(|old| old.map(|part| part + f32::from(rng.i8(-4..=4))))
                .unwrap_or_else(|| spot(&mut rng));
            world.insert(id, place);
            for (interest, _) in &mut all {
                interest.set(EntityId(id), place).unwrap();
                interest.set_always_in_range(EntityId(id), is_always(id)).unwrap();
                (id < viewers).then(|| interest.set_viewer(id, place).unwrap());
            }
        }
        let (old, list) = (std::mem::take(&mut expected), Vec::from_iter(world.clone()));
        for &(viewer, eye) in &list[..viewers as usize] {
            for &(id, place) in list.iter().filter(|it| square(eye, it.1) < 200.0 * 200.0 || is_always(it.0))
            {
                let was = old.get(&(viewer, id)).copied().filter(|_| !reborn.contains(&id));
                let [near, far] =
                    [if was == Some(0) { 35.0 } else { 30.0 }, if was.is_some() { 105.0 } else { 100.0 }];
                if may_see(viewer, id) && (square(eye, place) <= far * far || is_always(id)) {
                    expected.insert((viewer, id), usize::from(square(eye, place) > near * near));
                }
            }
        }
        let (centre, radius) = (world[&0], [0.0, 20.0, 700.0, f32::INFINITY][tick as usize % 4]);
        let nearby =
            Vec::from_iter(list.iter().copied().filter(|it| square(it.1, centre) <= radius * radius));
        for (index, (interest, told)) in INDEXES.iter().zip(&mut all) {
            interest.update(
                |viewer, id| may_see(viewer, id.0),
                |viewer, id, change| match change {
                    Change::Enter(layer) => assert_eq!(told.insert((viewer, id.0), layer), None),
                    Change::Layer(layer) => assert_eq!(told.insert((viewer, id.0), layer), Some(1 - layer)),
                    Change::Leave => assert!(told.remove(&(viewer, id.0)).is_some()),
                },
            );
            assert!(*told == expected, "{index:?} at tick {tick}");
            let seen = BTreeMap::from_iter(interest.seen_by(0).map(|(id, layer)| ((0, id.0), layer)));
            assert!(seen.iter().eq(expected.range(..(1, 0))));
            let mut found = Vec::new();
            interest.near(centre, radius, |id, place| found.push((id.0, place)));
            found.sort_by_key(|it| it.0);
            assert!(found == nearby, "{index:?} within {radius}");
        }
    }
    assert!(expected.len() > 2 * viewers as usize);
}

fn whole(rng: &mut Rng, half_width: i32) -> f32 {
    rng.i32(-half_width..=half_width) as f32
}

#[test]
fn a_thousand_players_among_twenty_thousand_movers_see_what_a_full_search_finds() {
    compare(1, 21_000, 1000, 4, |rng| [whole(rng, 2000), whole(rng, 2000)]);
}

#[test]
fn so_do_those_in_a_crowd_on_a_line_on_one_spot_and_on_far_islands() {
    compare(2, 400, 20, 40, |rng| [whole(rng, 150), whole(rng, 150)]);
    compare(3, 400, 20, 20, |rng| [0.0, whole(rng, 3000)]);
    compare(4, 200, 10, 8, |_| [-7.5, 7.5]);
    compare(5, 400, 20, 20, |rng| {
        [whole(rng, 1) * 9e8 + whole(rng, 200), whole(rng, 1) * 1e6 + whole(rng, 200)]
    });
}

#[test]
fn an_entity_that_wobbles_across_the_edge_enters_once_and_never_leaves() {
    for mut interest in INDEXES.map(interest) {
        interest.set_viewer(0, [0.0, 0.0]).unwrap();
        let mut walk = |xs: &[f32]| {
            Vec::from_iter(xs.iter().flat_map(|x| {
                interest.set(EntityId(1), [*x, 0.0]).unwrap();
                changes(&mut interest)
            }))
        };
        assert_eq!(walk(&[100.25, 99.75].repeat(50)), [Change::Enter(1)]);
        assert_eq!(walk(&[30.25, 29.75].repeat(50)), [Change::Layer(0)]);
        assert_eq!(walk(&[105.0, 105.5, 101.0]), [Change::Layer(1), Change::Leave]);
    }
}

#[test]
fn what_is_removed_is_not_near_and_a_viewer_that_comes_back_starts_afresh() {
    let mut interest = interest(Index::Grid);
    interest.set_viewer(0, [0.0; 2]).unwrap();
    (1..3).for_each(|id| interest.set(EntityId(id), [0.0; 2]).unwrap());
    assert_eq!(changes(&mut interest).len(), 2);
    interest.remove(EntityId(1));
    let mut found = Vec::new();
    interest.near([0.0; 2], 1.0, |id, _| found.push(id));
    assert_eq!(found, [EntityId(2)]);
    interest.remove_viewer(0);
    interest.set_viewer(0, [0.0; 2]).unwrap();
    assert_eq!(changes(&mut interest), [Change::Enter(0)]);
}

#[test]
fn a_warm_update_allocates_nothing() {
    for mut interest in INDEXES.map(interest) {
        let mut swing = || {
            for shift in [0.0, 70.0] {
                (0..500).for_each(|id| interest.set(EntityId(id), [id as f32 + shift, 0.0]).unwrap());
                (0..5).for_each(|viewer| interest.set_viewer(viewer, [viewer as f32 * 90.0, 0.0]).unwrap());
                interest.update(|_, _| true, |_, _, _| {});
            }
        };
        (0..2).for_each(|_| swing());
        assert_eq!(allocation_counter::measure(swing).count_total, 0);
    }
}

#[test]
fn bad_settings_and_places_are_refused_and_change_nothing() {
    for layers in [&[][..], &[0.0], &[50.0, 30.0], &[f32::NAN], &[2e9], &[1., 2., 3., 4., 5., 6., 7., 8., 9.]]
    {
        assert_eq!(Interest::<u32>::new(Config::new(layers)).err(), Some(InterestError::Layers));
    }
    let mut config = Config::new(&[10.0]);
    config.margin = -1.0;
    assert_eq!(Interest::<u32>::new(config).err(), Some(InterestError::Margin(-1.0)));

    let mut interest = interest(Index::Grid);
    interest.set_viewer(0, [0.0; 2]).unwrap();
    interest.set(EntityId(0), [0.0; 2]).unwrap();
    for place in [[f32::NAN, 0.0], [0.0, f32::INFINITY], [-2e9, 0.0]] {
        assert!(interest.set(EntityId(0), place).is_err() && interest.set_viewer(0, place).is_err());
    }
    assert_eq!(interest.set_always_in_range(EntityId(1), true), Err(InterestError::NoSuchEntity));
    (1..1 << 20).for_each(|id| interest.set(EntityId(id), [500.0; 2]).unwrap());
    assert_eq!(interest.set(EntityId(1 << 20), [0.0; 2]), Err(InterestError::TooMany));
    assert_eq!(changes(&mut interest), [Change::Enter(0)]);
}
