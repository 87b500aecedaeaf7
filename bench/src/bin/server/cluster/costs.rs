//! What a player costs a node, a gateway and NATS.

use std::time::{Duration, Instant};

use anyhow::Context;

use super::daemons::Nats;
use super::{PATIENT, node};
use crate::capacity::{fleet, robot};
use crate::pads::record;
use crate::process::Process;

const WARM_UP: Duration = Duration::from_secs(3);
const SPAN: Duration = Duration::from_secs(10);

/// By how much some figures have grown while all came in, and then in each second of play.
fn measure<const N: usize>(
    entrance: &Process,
    kind: &'static str,
    players: usize,
    figures: impl Fn() -> [f64; N],
) -> anyhow::Result<[[f64; N]; 2]> {
    let (pads, first) = (&*record().leak(), figures());
    let (mut fleet, mut full, mut before, mut after) = (fleet(entrance, players)?, None, None, None);
    fleet.ramp *= 2;
    let report = fleet.run(
        |_| robot(kind, pads, Duration::MAX),
        |report| {
            (report.playing == players).then(|| full.get_or_insert_with(|| (Instant::now(), figures())));
            let since = full.map_or(Duration::ZERO, |(at, _)| at.elapsed());
            (since > WARM_UP).then(|| before.get_or_insert_with(|| (Instant::now(), figures())));
            after = (since > WARM_UP + SPAN).then(|| (Instant::now(), figures()));
            after.is_none()
        },
    )?;
    let (((_, full), (start, before)), (end, after)) =
        full.zip(before).zip(after).with_context(|| report.to_string())?;
    let each = |from: [f64; N], to: [f64; N], by: f64| {
        std::array::from_fn(|at| (to[at] - from[at]) / by / players as f64)
    };
    Ok([each(first, full, 1.0), each(before, after, (end - start).as_secs_f64())])
}

pub fn cpu(players: usize, rounds: usize) -> anyhow::Result<()> {
    let cases = [
        ("alone", false, false, "arena"),
        ("a node", true, false, "arena"),
        ("a node behind a gateway", true, true, "arena"),
        ("the same, with checkpoints", true, true, "saved-arena"),
    ];
    let mut samples = cases.map(|_| Vec::new());
    for ((_, is_node, has_gateway, kind), place) in
        cases.into_iter().zip(0..).cycle().take(rounds * cases.len())
    {
        let nats = Nats::start(1)?;
        let server = Process::ours(&format!(
            "{PATIENT}\nnats = '{}'",
            if is_node { nats.urls() } else { String::new() }
        ))?;
        let gateway = has_gateway.then(|| node(&nats, "gateway", "")).transpose()?;
        let figures = || {
            [server.cpu(), gateway.as_ref().map_or(Duration::ZERO, Process::cpu)]
                .map(|it| it.as_secs_f64() * 1e6)
        };
        samples[place].push(measure(gateway.as_ref().unwrap_or(&server), kind, players, figures)?[1]);
    }
    println!(
        "| server | its us a player and second | least | most | against alone | the gateway's |\n|---|--:|--:|--:|--:|--:|"
    );
    samples.iter_mut().for_each(|all| all.sort_by(|a, b| a[0].total_cmp(&b[0])));
    for ((name, ..), all) in cases.iter().zip(&samples) {
        let ([own, gateway], least, most) = (all[rounds / 2], all[0][0], all[rounds - 1][0]);
        println!(
            "| {name} | {own:.0} | {least:.0} | {most:.0} | {:.2} | {gateway:.0} |",
            own / samples[0][rounds / 2][0]
        );
    }
    Ok(())
}

pub fn control(players_each: usize) -> anyhow::Result<()> {
    println!(
        "| rooms | nodes | a player's coming in: messages | bytes | a second of their play: messages | bytes | us of NATS |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|");
    for (kind, count) in
        ["arena", "saved-arena"].into_iter().flat_map(|kind| [2, 4, 8].map(|count| (kind, count)))
    {
        let nats = Nats::start(1)?;
        let _games = (0..count).map(|_| node(&nats, "game", "")).collect::<anyhow::Result<Vec<_>>>()?;
        let [[entry_messages, entry_bytes, _], [messages, bytes, cpu]] =
            measure(&node(&nats, "gateway", "")?, kind, count * players_each, || nats.traffic())?;
        println!(
            "| {kind} | {count} | {entry_messages:.1} | {entry_bytes:.0} | {messages:.3} | {bytes:.0} | {:.0} |",
            cpu * 1e6
        );
    }
    Ok(())
}
