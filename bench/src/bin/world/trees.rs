//! An active agent runs an action in every tick, which only counts. The others wait for an alarm or for the end of a long doze.

use tickwire::wire::Tick;
use tickwire::world::ai::{Crowd, Mind, Side, Status, Tree};

use crate::{median, timed};

const AGENTS: usize = 10_000;
const TICKS: u64 = 600;
const TREE: &str = "tree 1
selector
  when alarm
    forever
      act
      timeout 20
        chase
  sequence
    wait doze
    act";

pub(crate) fn run() -> anyhow::Result<()> {
    let tree = Tree::<bool, 2, 4>::parse(TREE, ["alarm", "doze"], &[("act", false), ("chase", true)])?;
    let (shares, mut rounds) = ([100, 10, 0], [const { Vec::new() }; 3]);
    for (nth, percent) in shares.into_iter().enumerate().cycle().take(3 * 7) {
        let (mut crowd, mut calls) = (Crowd::default(), 0u64);
        for agent in 0..AGENTS {
            crowd.put(
                agent,
                Some(Mind::new([(agent * 37 % 100 < percent).into(), 200 + agent as i32 % 200])),
            )?;
        }
        let mut step = |tick| {
            crowd.run(&tree, Tick(tick), Side::Server, |_, call| {
                calls += 1;
                if call.action { Status::Running } else { Status::Success }
            })
        };
        step(0);
        let (seconds, visits) = timed(|| (1..=TICKS).map(&mut step).sum::<usize>());
        anyhow::ensure!(visits * 100 / AGENTS / TICKS as usize == percent, "not {percent}% were active");
        rounds[nth].push(seconds * 1e6 / TICKS as f64);
    }
    let times = rounds.map(median);
    println!("| active | us a tick | share |\n|--:|--:|--:|");
    shares
        .iter()
        .zip(times)
        .for_each(|(percent, time)| println!("| {percent}% | {time:.1} | {:.3} |", time / times[0]));
    Ok(())
}
