//! A match in lockstep or with rollback, on virtual time.

use std::fs::File;
use std::io::Write;
use std::time::Duration;

use anyhow::{Context, bail};
use serde_json::json;
use tickwire::sync::{Event, Note, Occupant, RelayEvent, Sealing, Seat, Stats};
use tickwire::testing::TestRelay;
use tickwire::wire::Tick;

use super::games::{Bundled, Script};
use super::{Demo, MAX_SECONDS, Mode};
use crate::args::name_of;
use crate::report::{Report, kbit};
use crate::terminal::{interrupted, progress};

/// How many ticks of a script wait in each session.
const PLAN_AHEAD: u64 = 600;

/// When a seat was left, unless it has been taken again.
fn left_at<G: Bundled>(play: &TestRelay<G>, seat: usize) -> Option<Tick> {
    let last = play.events.iter().rev().find_map(|event| match event {
        RelayEvent::Note(tick, Note::Seat(it, occupant)) if it.index() == seat => Some((*tick, *occupant)),
        _ => None,
    });
    last.filter(|(_, occupant)| *occupant != Occupant::Player).map(|(tick, _)| tick)
}

pub(super) fn run<G: Bundled>(demo: &Demo, mode: Mode, script: Option<&Script>) -> anyhow::Result<Report> {
    let mut header = G::header(demo.seed);
    if script.is_some() {
        // So that no row is moved to a later tick, however slow the link.
        header.rules.sealing = Sealing::Strict { patience: Duration::from_secs(MAX_SECONDS) };
    }
    let (rate, seats, ticks) = (header.rate, header.seats.len(), demo.ticks(header.rate, script));
    let pacing = mode.pacing();

    let mut play = TestRelay::<G>::new(header, demo.seed);
    play.relay.finish_at(Tick(ticks - 1));
    let join = |seat| play.try_join(Some(Seat(seat)), &demo.link, pacing);
    let players: Result<Vec<_>, _> = (0..seats as u16).map(join).collect();
    let players = players.map_err(super::cannot_connect)?;
    let cannot_write = || format!("cannot write {:?}", demo.record.as_deref().unwrap_or("".as_ref()));
    let mut file = demo.record.as_ref().map(File::create).transpose().with_context(cannot_write)?;
    if file.is_some() {
        play.relay.record();
    }

    let (mut bots, mut planned, bar) = (G::bots(demo.seed), vec![0; seats], progress(Some(ticks), "ticks"));
    while !play.is_finished() {
        let ahead = (play.relay.open_tick().0 + PLAN_AHEAD).min(ticks);
        play.frame(|game| {
            let seat = game.session.seats()[0];
            // They fail only once the round is over.
            if let Some(script) = script {
                for tick in std::mem::replace(&mut planned[seat.index()], ahead)..ahead {
                    _ = game.plan_input(
                        seat,
                        Tick(tick),
                        &G::scripted(script.at(seat, rate.duration_of(tick))),
                    );
                }
            } else if let Some(world) = game.world() {
                _ = game.set_input(&world.play(&mut bots[seat.index()], seat));
            }
        });
        while let Some((file, part)) = file.as_mut().zip(play.relay.poll_recording()) {
            file.write_all(&part.bytes).with_context(cannot_write)?;
        }
        for (seat, player) in players.iter().enumerate() {
            while let Some(event) = play.game(*player).session.poll_event() {
                if let Event::Closed(cause) = event {
                    let tick = left_at(&play, seat).unwrap_or(play.relay.open_tick());
                    bail!("player {seat} dropped out at tick {tick}: {cause}");
                }
            }
        }
        if interrupted() {
            play.relay.finish();
        }
        bar.set_position(play.relay.open_tick().0);
    }

    if let Some((seat, tick)) = (0..seats).find_map(|seat| Some((seat, left_at(&play, seat)?))) {
        bail!("player {seat} dropped out at tick {tick}, and did not come back");
    }
    let desyncs = play
        .events
        .iter()
        .filter_map(|event| if let RelayEvent::Desync(_, it) = event { Some(it.to_string()) } else { None });
    let desyncs: Vec<String> = desyncs.collect();
    let stats = Vec::from_iter(players.iter().map(|player| play.game(*player).session.stats()));
    let wins = play.game(players[0]).world().context("the match has no world")?.wins();
    let (ticks, checksum) =
        (stats[0].tick.0, format!("{:08x}", stats[0].checksum.context("the match has no checksum")?.1));
    let sum = |figure: fn(&Stats) -> u64| stats.iter().map(figure).sum::<u64>();
    let (rollbacks, replayed, stalled) =
        (sum(|it| it.rollbacks), sum(|it| it.replayed_ticks), sum(|it| it.stalled_ticks));
    let bytes: u64 =
        players.iter().flat_map(|player| play.network.traffic(*player)).map(|way| way.bytes).sum();
    let kbit = kbit(bytes as f64 / 2.0 / seats as f64, play.network.now().as_micros() as f64 / 1e6);
    let (game, mode) = (name_of(demo.game), name_of(mode));
    Ok(Report {
        text: format!(
            "{game} with {mode}: {ticks} ticks, {} to {}\n\
             desyncs        {}\nrollbacks      {rollbacks}, which ran {replayed} ticks again\nstalled ticks  {stalled}\n\
             on the wire    {kbit:.1} kbit/s each way for each player\nchecksum       {checksum}",
            wins[0],
            wins[1],
            desyncs.len(),
        ),
        json: json!({
            "game": game, "mode": mode, "ticks": ticks, "desyncs": desyncs.len(), "rollbacks": rollbacks,
            "replayed_ticks": replayed, "stalled_ticks": stalled, "checksum": checksum, "wins": wins, "wire_kbit": kbit,
        }),
        failure: desyncs.into_iter().next(),
    })
}
