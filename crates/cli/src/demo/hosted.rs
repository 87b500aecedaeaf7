//! The arena on an authoritative server, on virtual time.

use anyhow::{Context, bail, ensure};
use arena::{Arena, Effect, HEROES};
use serde_json::json;
use tickwire::authority::{Client, PeerStats, ServerOptions};
use tickwire::sync::{Outcome, Seat};
use tickwire::testing::{Player, TestAuthority};

use super::Demo;
use super::games::{Bundled, Script};
use crate::report::{Report, kbit, rounded};
use crate::terminal::{interrupted, progress};

/// A bot plays by what is on its screen.
pub(crate) fn play<P: Copy>(client: &mut Client<Arena, P>, bot: &mut arena::Bot, seat: Seat) -> arena::Pad {
    bot.play(seat, &Vec::from_iter(client.scene().iter().map(|drawn| (drawn.id, drawn.entity))))
}

/// Each player's figures so far: the server's, their corrections, and the bytes that have come down their link.
fn figures(
    room: &mut TestAuthority<Arena>,
    players: &[Player],
) -> anyhow::Result<Vec<(PeerStats, u64, u64)>> {
    let of = |(seat, player): (usize, &Player)| {
        let stats = room.server.stats(player.id).with_context(|| format!("player {seat} dropped out"))?;
        Ok((stats, room.client(*player).stats().corrections, room.network.traffic(*player)[1].bytes))
    };
    players.iter().enumerate().map(of).collect()
}

pub(super) fn run(demo: &Demo, script: Option<&Script>) -> anyhow::Result<Report> {
    let header = Arena::header(demo.seed);
    let (rate, ticks) = (header.rate, demo.ticks(header.rate, script));
    let mut room = TestAuthority::<Arena>::new(header, ServerOptions::default(), demo.seed);
    let players: Result<Vec<_>, _> =
        (0..HEROES as u16).map(|seat| room.try_join(Some(Seat(seat)), &demo.link)).collect();
    let players = players.map_err(super::cannot_connect)?;
    // The count starts when all have joined.
    while figures(&mut room, &players)?.iter().any(|(stats, ..)| !stats.is_playing) && !interrupted() {
        ensure!(room.network.now().as_micros() < 600_000_000, "no input gets through this link in time");
        room.frame(|_| {});
    }
    let (before, first, start) = (figures(&mut room, &players)?, room.server.tick().0, room.network.now());

    let (mut bots, mut hits, bar) = (Arena::bots(demo.seed), [0u64; 2], progress(Some(ticks), "ticks"));
    while room.server.tick().0 < first + ticks && !interrupted() {
        let time = room.network.now() - start;
        room.frame(|client| {
            let seat = client.seat().expect("every client plays");
            for effect in
                client.effects().iter().filter(|it| matches!(it.value, Effect::Hit { by, .. } if by == seat))
            {
                hits[0] += u64::from(effect.outcome == Outcome::Predicted);
                hits[1] += u64::from(effect.outcome == Outcome::Cancelled);
            }
            let pad = match script {
                Some(script) => Arena::scripted(script.at(seat, time)),
                None => play(client, &mut bots[seat.index()], seat),
            };
            client.set_input(&pad).expect("a pad is within its ranges");
        });
        bar.set_position(room.server.tick().0 - first);
    }

    let (after, ticks) = (figures(&mut room, &players)?, room.server.tick().0 - first);
    if let Some(seat) = after.iter().position(|(stats, ..)| !stats.is_playing && !interrupted()) {
        bail!("player {seat} dropped out, and did not come back");
    }
    let sum = |figure: fn(&(PeerStats, u64, u64)) -> u64| {
        after.iter().map(figure).sum::<u64>() - before.iter().map(figure).sum::<u64>()
    };
    let (inputs, starved, corrections) =
        (sum(|it| it.0.ticks), sum(|it| it.0.starved_inputs), sum(|it| it.1));
    let seconds = rate.duration_of(ticks.max(1)).as_secs_f64() * HEROES as f64;
    let [payload, wire] =
        [sum(|it| it.0.payload_bytes), sum(|it| it.2)].map(|bytes| kbit(bytes as f64, seconds));
    let buffer_ms =
        rounded(after.iter().map(|it| it.0.mean_buffer.as_secs_f64() * 1000.0).sum::<f64>() / HEROES as f64);
    let ([shown, cancelled], wins) = (hits, room.server.world().wins());
    Ok(Report {
        text: format!(
            "arena with an authoritative server: {ticks} ticks, {} to {}\n\
             starved inputs  {starved} of {inputs}, with a mean buffer of {buffer_ms:.0} ms\n\
             corrections     {corrections} (every wound causes one)\n\
             hits            {shown} on the shooters' screens, of which the server denied {cancelled}\n\
             to each client  {payload:.1} kbit/s of payload, and {wire:.1} on the wire",
            wins[0], wins[1],
        ),
        json: json!({
            "game": "arena", "mode": "authoritative", "ticks": ticks, "wins": wins, "corrections": corrections, "inputs": inputs,
            "starved_inputs": starved, "mean_buffer_ms": buffer_ms, "hits": shown, "denied_hits": cancelled,
            "kbit_per_client": payload, "wire_kbit": wire,
        }),
        failure: None,
    })
}
