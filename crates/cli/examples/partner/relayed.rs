//! A Rust player of a lockstep game for two.

use anyhow::{bail, ensure};
use tickwire::client::Event;
use tickwire::client::protocol::{Recipe, Report, Verdict};
use tickwire::sync::{self, Build, Game, Header, Pacing, Session, Simulation};
use tickwire::wire::{Tick, TickRate, Wire};

pub(crate) trait Relayed: Simulation + Wire + Clone {
    const BUILD: &str;

    fn input(tick: u64) -> Self::Input;

    /// The tick with which it has ended, and its result.
    fn end(&self) -> Option<(u64, String)>;
}

/// Fails on a desync, or unless the other player reports the same.
pub(crate) fn play<G: Relayed>(address: &str, seconds: u8) -> anyhow::Result<()> {
    let mut header = Header::new(Build::new(G::BUILD, &[]), 0, TickRate::new(30, 1)?, 2);
    header.setup = vec![seconds];
    let (mut game, mut has_reported) =
        (Game::<G, ()>::new(Session::join((), header.build.clone(), Pacing::ROLLBACK)), false);
    crate::play(
        address,
        Recipe { kind: "lockstep".into(), label: G::BUILD.into(), setup: header.to_bytes()? },
        |connection, events| {
            let now = connection.now();
            for event in events {
                match event {
                    Event::Play { data, .. } => game.session.handle_message(now, (), &data),
                    Event::Push(push) => {
                        let Some(verdict) = push.read::<Verdict>().transpose()? else { continue };
                        ensure!(!verdict.is_disputed && verdict.silent.is_empty(), "{verdict:?}");
                        println!(
                            "Rust agrees on {:?}, after {} ticks",
                            verdict.result,
                            game.session.stats().confirmed
                        );
                        return Ok(true);
                    }
                    _ => {}
                }
            }
            game.set_input(&G::input(game.session.stats().tick.0))?;
            game.update(|| now)?;
            while let Some(message) = game.session.poll_message() {
                _ = connection.client.play(message.channel, message.bytes);
            }
            while let Some(event) = game.session.poll_event() {
                if let sync::Event::Desync(_) | sync::Event::Closed(_) = event {
                    bail!("{event:?}");
                }
            }
            if let Some((tick, result)) = game.world().and_then(G::end).filter(|_| !has_reported)
                && let Some(checksum) = game.session.checksum_of(Tick(tick))
            {
                connection.client.call(&Report { tick, checksum, result });
                has_reported = true;
            }
            Ok(false)
        },
    )
}
