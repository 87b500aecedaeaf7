//! How many arena players a server carries, and what it does with more.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use arena::{HEROES, Pad};
use tickwire::authority::LightClient;
use tickwire::client::protocol::{Join, TICKS};
use tickwire::client::{Call, Client, Event, Options, Robot};
use tickwire::robots::Fleet;
use tickwire::testing::TestServer;
use tickwire::wire::Time;

use crate::pads::record;
use crate::process::{Process, app};

const HERTZ: u32 = 30;
const WARM_UP: Duration = Duration::from_secs(4);
const SPAN: Duration = Duration::from_secs(10);
pub const LATENESS_P99: &str = "tick_lateness_seconds{quantile=\"0.99\"}";

/// It plays one match of this length, and leaves.
pub fn robot(kind: &'static str, pads: &'static [Vec<Pad>], length: Duration) -> impl Robot {
    let (mut game, mut began, mut joining) =
        (LightClient::default(), Time::NEVER, None::<(Call<Join>, Time)>);
    move |now: Time, events: &[Event], client: &mut Client| {
        for event in events {
            if let Event::Play { data, .. } = event {
                game.handle_message(now, data).expect("the match takes it");
            }
        }
        let may_ask = joining
            .as_ref()
            .is_none_or(|(call, at)| call.is_answered() && now > *at + Duration::from_secs(1));
        match client.seat() {
            _ if client.closed().is_some() => {}
            Some(_) if now - began > length => client.close(),
            Some(seat) => {
                began = began.min(now);
                let pads = &pads[usize::from(seat)];
                _ = game
                    .set_input(&pads[((now - began).as_secs_f64() * f64::from(HERTZ)) as usize % pads.len()]);
                game.update(now).map(|message| client.play(TICKS, message));
            }
            None if client.welcome().is_some() && may_ask => {
                joining = Some((client.call(&Join::any(kind)), now))
            }
            None => {}
        }
    }
}

pub fn fleet(server: &Process, players: usize) -> anyhow::Result<Fleet> {
    let mut fleet = Fleet::new(&server.addresses[0], players);
    (fleet.frames_per_second, fleet.span, fleet.link) =
        (HERTZ, Duration::from_secs(600), Some("4g".parse()?));
    Ok(fleet)
}

pub fn arena(players: usize) -> anyhow::Result<()> {
    let (server, pads) = (Process::ours("max_load_percent = 1000\nlate_ms = 60000")?, &*record().leak());
    let (mut full_at, mut before, mut after) = (None, None, None);
    let sample = || (Instant::now(), server.cpu(), server.metrics());
    let mut fleet = fleet(&server, players)?;
    // Lateness is of the whole run, logins included.
    fleet.ramp *= 4;
    let report = fleet.run(
        |_| robot("arena", pads, Duration::MAX),
        |report| {
            full_at = full_at.or((report.playing == players).then(Instant::now));
            let since = full_at.map_or(Duration::ZERO, |at| at.elapsed());
            (since > WARM_UP).then(|| before.get_or_insert_with(sample));
            after = (since > WARM_UP + SPAN).then(sample);
            after.is_none()
        },
    )?;
    let ((start, cpu, then), (end, cpu_after, now)) =
        before.zip(after).with_context(|| report.to_string())?;
    let (ticks, cpu) =
        (now("tick_seconds_count") - then("tick_seconds_count"), (cpu_after - cpu).as_secs_f64());
    let seconds = (end - start).as_secs_f64();
    println!(
        "| us a player and tick | share of a core | turns a second | lateness p99, ms |\n|--:|--:|--:|--:|"
    );
    let rate = ticks * HEROES as f64 / players as f64 / seconds;
    println!(
        "| {:.1} | {:.2} | {rate:.1} | {:.1} |\n",
        cpu * 1e6 / seconds / (players as f64 * f64::from(HERTZ)),
        cpu / seconds,
        now(LATENESS_P99) * 1e3
    );
    drop(server);
    let bare = Command::new("taskset")
        .args(["-c", "0,1"])
        .arg(std::env::current_exe()?.with_file_name("authority"))
        .args(["rooms", "--rounds", "1", "--players", &players.to_string()])
        .status()?;
    ensure!(bare.success(), "the bare sync layer has not run; build the binary `authority` too");
    Ok(())
}

pub fn shards() -> anyhow::Result<()> {
    let (pads, players, mut busiest) = (&*record().leak(), 200, Vec::new());
    println!("| shards | us a player and tick, by shard | carries |\n|--:|---|--:|");
    for shards in [1, 2] {
        let mut test = TestServer::with_settings(app(), format!("shards = {shards}").parse()?, 1);
        for _ in 0..players {
            let guest = test.connect(None, "4g", Options::default());
            test.automate(guest, robot("arena", pads, Duration::MAX));
        }
        test.run(2 * WARM_UP);
        let before = test.shard_times();
        test.run(SPAN);
        ensure!(test.metrics().get("rooms", &[]) == (players / HEROES) as f64, "not all are playing");
        let ticks = (players as u32 * HERTZ) as f64 * SPAN.as_secs_f64();
        let micros = Vec::from_iter(
            test.shard_times()
                .into_iter()
                .zip(before)
                .map(|(after, before)| (after - before).as_secs_f64() * 1e6 / ticks),
        );
        busiest.push(micros.iter().copied().fold(0.0, f64::max));
        println!("| {shards} | {micros:.1?} | {:.2} |", busiest[0] / busiest[shards - 1]);
    }
    Ok(())
}

pub fn overload(players: usize, match_seconds: u64) -> anyhow::Result<()> {
    let (server, pads, mut most) = (Process::ours("")?, &*record().leak(), [0; 2]);
    let mut fleet = fleet(&server, players)?;
    fleet.ramp = Duration::ZERO;
    let report = fleet.run(
        |_| robot("arena", pads, Duration::from_secs(match_seconds)),
        |report| {
            most = [most[0].max(report.playing), most[1].max(report.queued)];
            report.connected + report.failed < players || report.playing > 0
        },
    )?;
    let metrics = server.metrics();
    println!(
        "| clients | served | most playing | longest queue | drained in, s | ticks | missed | lateness p99, ms |\n|--:|--:|--:|--:|--:|--:|--:|--:|"
    );
    let [ticks, missed, lateness] = ["tick_seconds_count", "ticks_missed_total", LATENESS_P99].map(metrics);
    let (served, seconds) = (report.connected - report.disconnected, report.elapsed.as_secs());
    println!(
        "| {players} | {served} | {} | {} | {seconds} | {ticks} | {missed} | {:.1} |\n\n{report}",
        most[0],
        most[1],
        lateness * 1e3
    );
    Ok(())
}
