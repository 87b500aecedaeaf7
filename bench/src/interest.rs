//! One tick of each index of interest: every place is set, and every view updated.

use std::hint::black_box;
use std::time::Instant;

use tickwire::interest::{Config, Index, Interest, Place};
use tickwire::wire::EntityId;

const INDEXES: [Index; 4] = [Index::Grid, Index::Towers, Index::Quadtree, Index::CrossLists];
const TICKS: usize = 30;
const ROUNDS: usize = 7;
/// 6 m/s at 30 Hz.
const STRIDE: f32 = 0.2;

struct World {
    name: &'static str,
    viewers: usize,
    entities: usize,
    /// The first so many walk. Viewers are among them.
    movers: usize,
    size: Place,
}

const WORLDS: [World; 6] = [
    World {
        name: "1,000 players and 20,000 movers, 4 km square",
        viewers: 1000,
        entities: 21_000,
        movers: 21_000,
        size: [4000.0; 2],
    },
    World {
        name: "the same, and only players move",
        viewers: 1000,
        entities: 21_000,
        movers: 1000,
        size: [4000.0; 2],
    },
    World {
        name: "10,000 players and 20,000 movers",
        viewers: 10_000,
        entities: 30_000,
        movers: 30_000,
        size: [4000.0; 2],
    },
    World {
        name: "1,000 players, 300 m square",
        viewers: 1000,
        entities: 1000,
        movers: 1000,
        size: [300.0; 2],
    },
    World {
        name: "200 players and 2,000 movers, a road of 20 km",
        viewers: 200,
        entities: 2200,
        movers: 2200,
        size: [20_000.0, 20.0],
    },
    World {
        name: "10 players and 40 movers, 400 m square",
        viewers: 10,
        entities: 50,
        movers: 50,
        size: [400.0; 2],
    },
];

/// The median tick in milliseconds, and the mean size of a view.
fn measure(world: &World, index: Index) -> anyhow::Result<(f64, usize)> {
    let (mut config, mut random) = (Config::new(&[30.0, 100.0]), fastrand::Rng::with_seed(1));
    config.index = index;
    let (mut interest, mut times) = (Interest::new(config)?, Vec::new());
    let mut places = Vec::from_iter((0..world.entities).map(|_| world.size.map(|side| random.f32() * side)));
    let mut headings = vec![(0.0, 0.0); world.movers];
    for tick in 0..TICKS {
        for (id, (place, heading)) in places.iter_mut().zip(&mut headings).enumerate() {
            if (tick + id).is_multiple_of(30) {
                *heading = (random.f32() * std::f32::consts::TAU).sin_cos();
            }
            *place = [place[0] + heading.0 * STRIDE, place[1] + heading.1 * STRIDE];
        }
        let (start, changed) = (Instant::now(), if tick == 0 { world.entities } else { world.movers });
        (0..).zip(&places[..changed]).try_for_each(|(id, place)| interest.set(EntityId(id), *place))?;
        (0..world.viewers).try_for_each(|viewer| interest.set_viewer(viewer, places[viewer]))?;
        interest.update(|_, _| true, |viewer, id, change| _ = black_box((viewer, id, change)));
        times.push(start.elapsed());
    }
    times.sort_unstable();
    let seen: usize = (0..world.viewers).map(|viewer| interest.seen_by(viewer).count()).sum();
    Ok((times[TICKS / 2].as_secs_f64() * 1000.0, seen / world.viewers))
}

pub fn run() -> anyhow::Result<()> {
    println!("| ms a tick | in a view | grid | towers | quadtree | cross lists |\n|---|--:|--:|--:|--:|--:|");
    for world in &WORLDS {
        let mut row = [(f64::INFINITY, 0); INDEXES.len()];
        for _ in 0..ROUNDS {
            for (best, index) in row.iter_mut().zip(INDEXES) {
                let (ms, seen) = measure(world, index)?;
                *best = (best.0.min(ms), seen);
            }
        }
        let cells =
            Vec::from_iter(row.iter().map(|(ms, _)| format!("{ms:.0$}", if *ms < 0.1 { 4 } else { 2 })));
        println!("| {} | {} | {} |", world.name, row[0].1, cells.join(" | "));
    }
    Ok(())
}
