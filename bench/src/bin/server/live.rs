//! Matchmaking, looking players up, and reloading tables.

use std::cell::Cell;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use rusqlite::params;
use serde_json::{Value, json};
use tickwire::client::social::Search;
use tickwire::client::{Client, Event};
use tickwire::robots::Fleet;
use tickwire::services::admin::{Grade, add_operator};
use tickwire::services::matchmaking::{Mode, Ticket};
use tickwire::services::tables::Row;
use tickwire::wire::Time;

use crate::capacity::{LATENESS_P99, fleet, robot};
use crate::pads::record;
use crate::process::{Process, http, http_as};
use crate::storage::{add_player, id, open};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/live");
const MILLION: u64 = 1_000_000;

/// Near to normal, with a mean of 1,500 and a deviation of 300.
fn rating(rng: &mut fastrand::Rng) -> u32 {
    (0..12).map(|_| rng.u32(..=300)).sum::<u32>().saturating_sub(300)
}

/// Seven in ten are alone.
fn ticket(rng: &mut fastrand::Rng, mode: &Mode) -> Ticket {
    Ticket::new(
        rating(rng),
        [1, 1, 1, 1, 1, 1, 1, 2, 2, 3][rng.usize(..10)].min(mode.team_size),
        Duration::ZERO,
    )
}

fn quantiles<const N: usize>(mut values: Vec<f64>, shares: [f64; N]) -> [f64; N] {
    values.sort_by(f64::total_cmp);
    shares.map(|share| values[((values.len() - 1) as f64 * share) as usize])
}

fn populate(name: &str, mode: &Mode, each_minute: u32) {
    let (mut rng, mut queue, [mut waits, mut spreads, mut gaps]) =
        (fastrand::Rng::with_seed(1), Vec::<Ticket>::new(), [const { Vec::new() }; 3]);
    for _ in 0..4 * 3600 {
        queue.iter_mut().for_each(|ticket| ticket.waited += Duration::from_secs(1));
        let arrivals = (0..each_minute).filter(|_| rng.u8(..60) == 0).count();
        queue.extend((0..arrivals).map(|_| ticket(&mut rng, mode)));
        let matches = mode.pair(&queue);
        for teams in &matches {
            let all = Vec::from_iter(teams.concat().into_iter().map(|place| queue[place]));
            let [least, most] = quantiles(all.iter().map(|it| it.rating.into()).collect(), [0.0, 1.0]);
            let mean = |team: usize| {
                teams[team]
                    .iter()
                    .map(|place| f64::from(queue[*place].rating) * f64::from(queue[*place].size))
                    .sum::<f64>()
                    / f64::from(mode.team_size)
            };
            // It has come within the second before its first pass.
            waits.extend(all.iter().map(|it| it.waited.as_secs_f64() + 0.5));
            spreads.push(most - least);
            gaps.push((mean(0) - mean(1)).abs());
        }
        let mut taken = matches.concat().concat();
        taken.sort_unstable();
        taken.into_iter().rev().for_each(|place| _ = queue.swap_remove(place));
    }
    let [waits, spreads, gaps] = [waits, spreads, gaps]
        .map(|values| quantiles(values, [0.5, 0.99]))
        .map(|[median, p99]| format!("{median:.1}, {p99:.1}"));
    println!("| {name} | {each_minute} | {waits} | {spreads} | {gaps} |");
}

/// Nobody accepts, so no room is made.
fn pass_in_a_server(players: usize) -> anyhow::Result<f64> {
    let mode = "[matchmaking.modes.arena]\nteam_size = 5\naccept_seconds = 600";
    let server = Process::ours(&format!("handshakes_per_second = 3000\nmax_load_percent = 1000\n{mode}"))?;
    let (mut fleet, is_time, mut since) =
        (Fleet::new(&server.addresses[0], players), &Cell::new(false), None);
    (fleet.frames_per_second, fleet.per_socket, fleet.span) = (5, 200, Duration::from_secs(60));
    let searcher = |_| {
        let mut has_asked = false;
        move |_: Time, _: &[Event], client: &mut Client| {
            (is_time.get() && !std::mem::replace(&mut has_asked, true))
                .then(|| client.call(&Search::from("arena")));
        }
    };
    let report = fleet.run(searcher, |report| {
        is_time.set(report.connected == players);
        !is_time.get() || since.get_or_insert_with(Instant::now).elapsed() < Duration::from_secs(4)
    })?;
    ensure!(report.latency.get("Search").is_some_and(|calls| calls.count() == players as u64), "{report}");
    Ok(server.metrics()("matchmaking_microseconds_total") / 1e3)
}

pub fn matchmaking() -> anyhow::Result<()> {
    let modes = [("1 against 1", Mode::new("", 2, 1)), ("5 against 5", Mode::new("", 2, 5))];
    println!("| | ms for 10,000 tickets | 100,000 | ratio |\n|---|--:|--:|--:|");
    for (name, mode) in &modes {
        let [few, many] = [10_000, 100_000].map(|count| {
            let mut rng = fastrand::Rng::with_seed(1);
            let mut tickets = Vec::from_iter((0..count).map(|_| ticket(&mut rng, mode)));
            tickets.iter_mut().for_each(|ticket| ticket.waited = Duration::from_millis(rng.u64(..30_000)));
            let time = |_| {
                (Instant::now(), std::hint::black_box(mode.pair(&tickets))).0.elapsed().as_secs_f64() * 1e3
            };
            quantiles((0..9).map(time).collect(), [0.5])[0]
        });
        println!("| {name} | {few:.1} | {many:.1} | {:.1} |", many / few);
    }
    println!(
        "\n| | tickets a minute | wait, s: median, p99 | spread of ratings | gap between the teams |\n|---|--:|--:|--:|--:|"
    );
    modes.iter().for_each(|(name, mode)| {
        [6, 600].into_iter().for_each(|each_minute| populate(name, mode, each_minute))
    });
    println!("\nAll passes of a server that 10,000 players ask at once: {:.1} ms", pass_in_a_server(10_000)?);
    Ok(())
}

fn fresh_folder() -> anyhow::Result<&'static Path> {
    _ = fs::remove_dir_all(FOLDER);
    Ok(fs::create_dir_all(FOLDER).map(|()| Path::new(FOLDER))?)
}

pub fn lookups() -> anyhow::Result<()> {
    let (path, now) = (fresh_folder()?.join("bench.db"), std::time::UNIX_EPOCH.elapsed()?.as_secs() as i64);
    let settings = format!("storage.url = '{}'", path.display());
    drop(Process::ours(&settings)?);
    let (database, mut rng) = (open(&path)?, fastrand::Rng::with_seed(1));
    let name = |player: u64| format!("{:08x}", (player as u32).wrapping_mul(0x9e37_79b1));
    database.execute_batch("BEGIN")?;
    for player in 0..MILLION {
        add_player(&database, player, now)?;
        database
            .prepare_cached("UPDATE accounts SET name = ? WHERE player = ?")?
            .execute([name(player), id(player)])?;
        database
            .prepare_cached("INSERT INTO identities VALUES ('email', ?, ?, '')")?
            .execute([format!("{}@game.example", name(player)), id(player)])?;
        database
            .prepare_cached("INSERT INTO ratings VALUES (?, 'duel', ?, 1, 0, 0)")?
            .execute(params![id(player), rating(&mut rng)])?;
    }
    database.execute_batch(
        "INSERT INTO rating_counts SELECT mode, rating, COUNT(*) FROM ratings GROUP BY mode, rating; COMMIT",
    )?;
    drop(database);

    let (password, server) = (
        add_operator(&settings.parse()?, "ann", "ann@game.example", Grade::Support)?,
        Process::ours(&settings)?,
    );
    let [players, admin] = [3, 4].map(|side| server.addresses[side].trim_start_matches("http://"));
    let login: Value =
        http(admin, "POST /v1/admin/login", &json!({ "name": "ann", "password": password }).to_string())?
            .parse()?;
    let operator = login["access_token"].as_str().context("the operator is refused")?;
    println!("| | ms: median | p99 |\n|---|--:|--:|");
    for what in ["a rank", "by id", "by email", "by name", "all of a player"] {
        let time = |_| {
            let (player, start) = (rng.u64(..MILLION), Instant::now());
            let answer = match what {
                "a rank" => http_as(
                    &format!("{}.0123456789abcdef.{player}", id(player)),
                    players,
                    "GET /v1/ratings/duel",
                    "",
                ),
                "by id" => {
                    http_as(operator, admin, &format!("GET /v1/admin/players?find={}", id(player)), "")
                }
                "by email" => http_as(
                    operator,
                    admin,
                    &format!("GET /v1/admin/players?find={}@game.example", name(player)),
                    "",
                ),
                "by name" => http_as(
                    operator,
                    admin,
                    &format!("GET /v1/admin/players?find={}", &name(player)[..4]),
                    "",
                ),
                _ => http_as(operator, admin, &format!("GET /v1/admin/players/{}", id(player)), ""),
            }?;
            ensure!(answer.contains(&id(player)), "{answer}");
            Ok(start.elapsed().as_secs_f64() * 1e3)
        };
        let [median, p99] = quantiles((0..400).map(time).collect::<anyhow::Result<_>>()?, [0.5, 0.99]);
        println!("| {what} | {median:.2} | {p99:.2} |");
    }
    Ok(fs::remove_dir_all(FOLDER)?)
}

#[derive(serde::Deserialize)]
#[allow(dead_code, reason = "it is loaded for its cost")]
pub struct Item {
    id: u32,
    name: String,
    price: u32,
    weight: f32,
    is_rare: bool,
    parts: Vec<u32>,
}

impl Row for Item {
    const TABLE: &str = "items";
}

pub fn tables(players: usize) -> anyhow::Result<()> {
    let rows = String::from_iter(
        (0..100_000)
            .map(|id| format!("{id},Item number {id},{},{}.5,no,{}|{}\n", id * 7, id % 90, id / 2, id / 3)),
    );
    let folder = fresh_folder()?;
    let write = |turn| {
        fs::write(
            folder.join("items.csv"),
            format!("# {turn}\nid,name,price,weight,is_rare,parts\nint,text,int,float,bool,@items[]\n{rows}"),
        )
    };
    write(0)?;
    let (server, pads) = (Process::ours(&format!("tables.folder = '{FOLDER}'"))?, &*record().leak());
    let (mut full_at, mut turn) = (None, 0);
    let report = fleet(&server, players)?.run(
        |_| robot("arena", pads, Duration::MAX),
        |report| {
            full_at = full_at.or((report.playing == players).then(Instant::now));
            let due = full_at.map_or(0, |at| at.elapsed().as_secs() / 4);
            (due > std::mem::replace(&mut turn, due) && due <= 5).then(|| write(due));
            due <= 5
        },
    )?;
    let metrics = server.metrics();
    let [reloads, ticks, missed, lateness] =
        ["table_reloads_total{cause=\"taken\"}", "tick_seconds_count", "ticks_missed_total", LATENESS_P99]
            .map(&metrics);
    println!("| playing | reloads | ticks | missed | lateness p99, ms | most |\n|--:|--:|--:|--:|--:|--:|");
    println!(
        "| {} | {reloads} | {ticks} | {missed} | {:.1} | {:.1} |",
        report.playing,
        lateness * 1e3,
        metrics("tick_lateness_seconds{quantile=\"1\"}") * 1e3
    );
    Ok(fs::remove_dir_all(FOLDER)?)
}
