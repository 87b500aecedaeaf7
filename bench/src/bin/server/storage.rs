//! How many durable logins and saves one core serves.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use ring::digest::{SHA256, digest};
use rusqlite::{Connection, params};

use crate::process::{Process, take_core};

const SPAN: Duration = Duration::from_secs(10);
/// One address sends all of it.
const OPEN: &str = "accounts.accounts_per_hour = 1000000000\naccounts.requests_per_second = 1000000";

fn hash(text: &str) -> String {
    digest(&SHA256, text.as_bytes()).as_ref()[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// They rise, as the server's do.
pub fn id(player: u64) -> String {
    format!("00000000-0000-7000-8000-{player:012x}")
}

/// About 250 bytes.
fn save() -> String {
    format!(r#"{{"level":{},"seen":"{}"}}"#, fastrand::u32(..), "x".repeat(220))
}

pub fn add_player(database: &Connection, player: u64, now: i64) -> rusqlite::Result<()> {
    let id = id(player);
    database.prepare_cached("INSERT INTO accounts VALUES (?, '', ?, ?)")?.execute(params![
        id,
        now,
        now + 10_000_000
    ])?;
    database
        .prepare_cached("INSERT INTO identities VALUES ('device', ?, ?, NULL)")?
        .execute([hash(&id), id.clone()])?;
    let mut session =
        database.prepare_cached("INSERT INTO sessions VALUES (?, '0123456789abcdef', ?, ?, '', ?, ?)")?;
    session.execute(params![id, hash(&player.to_string()), hash(&id), now, now + 1_000_000]).map(drop)
}

/// With the server's settings.
pub fn open(path: &Path) -> rusqlite::Result<Connection> {
    let database = Connection::open(path)?;
    database.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA cache_size = -65536; PRAGMA wal_autocheckpoint = 4096",
    )?;
    Ok(database)
}

/// Writes a second, with so many in each commit.
fn bare(
    database: &Connection,
    batch: usize,
    mut write: impl FnMut() -> rusqlite::Result<()>,
) -> anyhow::Result<f64> {
    let (start, mut count) = (Instant::now(), 0);
    while start.elapsed() < SPAN / 3 {
        database.execute_batch("BEGIN IMMEDIATE")?;
        (0..batch).try_for_each(|_| write())?;
        database.execute_batch("COMMIT")?;
        count += batch;
    }
    Ok(count as f64 / start.elapsed().as_secs_f64())
}

fn read_answer(stream: &mut TcpStream) -> anyhow::Result<()> {
    let (mut buffer, mut len) = ([0; 4096], 0);
    while !buffer[..len].ends_with(b"}") {
        let more = stream.read(&mut buffer[len..])?;
        ensure!(more > 0, "the server has closed the connection");
        len += more;
    }
    ensure!(buffer.starts_with(b"HTTP/1.1 200"), "{}", String::from_utf8_lossy(&buffer[..len]));
    Ok(())
}

/// Each connection sends its next request once the last is answered. It returns a row of the table.
fn load(
    server: &Process,
    connections: usize,
    mut request: impl FnMut() -> (String, String),
) -> anyhow::Result<String> {
    let (address, poller) = (server.addresses[3].trim_start_matches("http://"), polling::Poller::new()?);
    let mut send = |stream: &mut TcpStream| {
        let (head, body) = request();
        stream
            .write_all(
                format!("{head}\r\nHost: {address}\r\nContent-Length: {}\r\n\r\n{body}", body.len())
                    .as_bytes(),
            )
            .map(|()| Instant::now())
    };
    let (before, cpu, start) = (server.metrics(), server.cpu(), Instant::now());
    let (mut streams, mut waits, mut events) = (Vec::new(), Vec::new(), polling::Events::new());
    for key in 0..connections {
        let mut stream = TcpStream::connect(address)?;
        // SAFETY: the poller is not used after its sockets are dropped, at this function's end.
        unsafe { poller.add_with_mode(&stream, polling::Event::readable(key), polling::PollMode::Level)? };
        streams.push((send(&mut stream)?, stream));
    }
    while start.elapsed() < SPAN {
        events.clear();
        poller.wait(&mut events, Some(SPAN))?;
        for event in events.iter() {
            let (sent_at, stream) = &mut streams[event.key];
            read_answer(stream)?;
            waits.push(sent_at.elapsed());
            *sent_at = send(stream)?;
        }
    }
    let (seconds, count, cpu, after) =
        (start.elapsed().as_secs_f64(), waits.len() as f64, server.cpu() - cpu, server.metrics());
    waits.sort();
    let [median, p99] = [0.5, 0.99].map(|share| waits[(count * share) as usize].as_secs_f64() * 1e3);
    let batch = count / (after("storage_commits_total") - before("storage_commits_total"));
    Ok(format!(
        "{:.0} | {median:.1}, {p99:.1} | {batch:.0} | {:.0}",
        count / seconds,
        cpu.as_secs_f64() * 1e6 / count
    ))
}

pub fn run(players: u64, connections: usize) -> anyhow::Result<()> {
    let folder = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/target/storage"));
    _ = std::fs::remove_dir_all(folder);
    let (path, now) = (folder.join("bench.db"), std::time::UNIX_EPOCH.elapsed()?.as_secs() as i64);
    let start = || Process::ours(&format!("{OPEN}\nstorage.url = '{}'", path.display()));
    drop(start()?);
    let database = open(&path).context("the server has made no database")?;
    database.execute_batch("BEGIN")?;
    for player in 0..players {
        add_player(&database, player, now)?;
        database
            .prepare_cached("INSERT INTO records VALUES (?, 'save', 'slot', 1, 1, ?)")?
            .execute([id(player), save()])?;
    }
    database.execute_batch("COMMIT")?;
    drop(database);

    let server = start()?;
    let saves = load(&server, connections, || {
        // An old player's secret is their number.
        let player = fastrand::u64(..players);
        let bearer = format!("Authorization: Bearer {}.0123456789abcdef.{player}", id(player));
        (format!("PUT /v1/saves/slot HTTP/1.1\r\n{bearer}"), format!(r#"{{"value":{}}}"#, save()))
    })?;
    let logins = load(&server, connections, || {
        ("POST /v1/login HTTP/1.1".into(), format!(r#"{{"device":"{:032x}"}}"#, fastrand::u128(..)))
    })?;
    drop(server);

    take_core("0")?;
    let (database, mut next) = (open(&path)?, players);
    let rewrite = "UPDATE records SET version = version + 1, json = ? WHERE player = ? AND kind = 'save' AND name = 'slot'";
    let mut put =
        || database.prepare_cached(rewrite)?.execute([save(), id(fastrand::u64(..players))]).map(drop);
    let mut add = || {
        next += 1;
        add_player(&database, next, now)
    };
    println!(
        "| players | | a second | ms: median, p99 | in a commit | us of CPU | bare, 1 in a commit | bare, {connections} |\n|--:|---|--:|--:|--:|--:|--:|--:|"
    );
    println!(
        "| {players} | logins | {logins} | {:.0} | {:.0} |",
        bare(&database, 1, &mut add)?,
        bare(&database, connections, &mut add)?
    );
    println!(
        "| {players} | saves | {saves} | {:.0} | {:.0} |",
        bare(&database, 1, &mut put)?,
        bare(&database, connections, &mut put)?
    );
    drop(database);
    Ok(std::fs::remove_dir_all(folder)?)
}
