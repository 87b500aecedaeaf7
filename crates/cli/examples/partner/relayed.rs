//! A Rust player of a lockstep game for two.

use anyhow::ensure;
use tickwire::client::RelayedMatch;
use tickwire::sync::{Build, Event, Header, Pacing, Simulation};
use tickwire::wire::{Tick, TickRate, Wire};

pub(crate) trait Relayed: Simulation + Wire + Clone {
    const BUILD: &str;

    fn input(tick: u64) -> Self::Input;

    /// The tick with which it has ended, and its result.
    fn end(&self) -> Option<(u64, String)>;
}

/// Fails on a desync, or unless the other player reports the same.
pub(crate) fn play<G: Relayed>(address: &str, seconds: u8) -> anyhow::Result<()> {
    let mut header = Header::new(Build::new(G::BUILD, &[]), 0, TickRate::hertz(30), 2);
    header.setup = vec![seconds];
    let mut play = RelayedMatch::<G>::new(header.build.clone(), Pacing::ROLLBACK);
    play.join(&header)?;
    crate::play(address, play, |play, _| {
        ensure!(!play.events().iter().any(|event| matches!(event, Event::Desync(_))), "{:?}", play.events());
        let stats = play.game.session.stats();
        play.game.set_input(&G::input(stats.tick.0))?;
        if let Some((tick, result)) = play.game.world().and_then(G::end) {
            play.report(Tick(tick), &result);
        }
        let Some(verdict) = play.verdict() else { return Ok(false) };
        ensure!(!verdict.is_disputed && verdict.silent.is_empty(), "{verdict:?}");
        println!("Rust agrees on {:?}, after {} ticks", verdict.result, stats.confirmed);
        Ok(true)
    })
}
