//! Copies of the embedded database: to a file, back from one, and to MySQL.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use rusqlite::backup::{Backup, StepResult};
use rusqlite::{Connection, OpenFlags};
use serde_json::Value;
use tickwire_client::{Code, Failure};
use tickwire_server::Settings;

use super::driver::{Database, Driver, Place, Role};
use super::schema::{Step, steps_taken, take_steps};
use super::sqlite::{Sqlite, create_private, trouble};
use super::{Schema, Section, Tx, internal};
use crate::api::malformed;
use crate::payments::check_ledger;

/// A table that is there while a copy to MySQL is not whole.
pub(super) const MARK: &str = "unfinished_copy";
const PATIENCE: Duration = Duration::from_secs(60);
/// The most cells, and about the most bytes, in one INSERT of a copy.
const INSERT_CELLS: usize = 4096;
const INSERT_BYTES: usize = 1 << 20;

fn about(path: &Path) -> impl Fn(&dyn std::fmt::Display) -> Failure {
    move |cause| Failure::new(Code::UNAVAILABLE, format!("{}: {cause}", path.display()))
}

pub(super) fn make_file(path: &Path) -> Result<(), Failure> {
    match path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| create_private(path)) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(about(path)(&error)),
        _ => Ok(()),
    }
}

fn embedded(settings: &Settings) -> Result<PathBuf, Failure> {
    match settings.section::<Section>("storage").map_err(malformed)?.database(settings)?.place {
        Place::Sqlite(path) => Ok(path),
        Place::MySql(_) => Err(malformed("the settings name MySQL, which has its own tools for this")),
    }
}

fn tool(place: Place) -> Database {
    Database { place, timeout: PATIENCE, refuses_scans: false }
}

/// Runs one transaction on the database of these settings, with no server.
pub(crate) fn transact<T>(
    settings: &Settings,
    schema: &Schema,
    work: impl FnOnce(&mut Tx<'_>) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let database = settings.section::<Section>("storage").map_err(malformed)?.database(settings)?;
    if let Place::Sqlite(path) = &database.place {
        make_file(path)?;
    }
    take_steps(&database, &schema.numbered_steps())?;
    let driver = &mut *database.connect(Role::Tool)?;
    driver.begin()?;
    let mut tx = Tx::new(driver, std::time::UNIX_EPOCH.elapsed().unwrap_or_default());
    work(&mut tx).and_then(|result| tx.command("COMMIT").map(|()| result))
}

/// Opens a file that a server has made, and gives its steps.
fn open(path: &Path) -> Result<(Sqlite, Vec<Step>), Failure> {
    fs::metadata(path).map_err(|error| about(path)(&error))?;
    if path.is_dir() {
        return Err(about(path)(&"it is a folder; the database in one is tickwire.db"));
    }
    // Looked at first, so that a stranger's file is not turned to WAL.
    let look = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
        .and_then(|it| it.execute_batch("SELECT 1 FROM migrations_1 LIMIT 0"));
    look.map_err(|error| about(path)(&format_args!("it is not a database of tickwire's: {error}")))?;
    let mut sqlite = Sqlite::open(path, Role::Tool, PATIENCE, false)?;
    let steps = steps_taken(&mut Tx::new(&mut sqlite, Duration::ZERO))?;
    Ok((sqlite, steps))
}

/// Writes one moment of `from` into a new file, which is whole or not there.
fn copy(from: &Path, to: &Path) -> Result<u64, Failure> {
    let (draft, failed) = (to.with_added_extension("part"), about(to));
    fs::metadata(from).map_err(|error| about(from)(&error))?;
    if to.exists() {
        return Err(failed(&"it is there already"));
    }
    // One that was cut off may have left it.
    _ = fs::remove_file(&draft);
    create_private(&draft).map_err(|error| failed(&error))?;
    let written = Connection::open_with_flags(from, OpenFlags::SQLITE_OPEN_READ_ONLY)
        .and_then(|source| {
            source
                .execute("VACUUM INTO ?", [std::path::absolute(&draft).unwrap_or_default().to_string_lossy()])
        })
        .map_err(|error| about(from)(&Failure::from(trouble(error))));
    let finish = || {
        let file = fs::OpenOptions::new().write(true).open(&draft)?;
        file.sync_all().and_then(|()| fs::rename(&draft, to)).and_then(|()| Ok(file.metadata()?.len()))
    };
    written
        .and_then(|_| finish().map_err(|error| failed(&error)))
        .inspect_err(|_| _ = fs::remove_file(&draft))
}

/// Copies the embedded database of these settings to a new file, while its server runs or not. It returns the file's length.
pub fn backup(settings: &Settings, to: &Path) -> Result<u64, Failure> {
    copy(&embedded(settings)?, to)
}

/// Puts a backup in the place of that database, in one transaction, while its server runs or not. It returns where what was there is kept.
pub fn restore(settings: &Settings, from: &Path) -> Result<Option<PathBuf>, Failure> {
    let live = embedded(settings)?;
    let beside = |word| {
        (1..)
            .map(|number| live.with_added_extension(format!("{word}-{number}")))
            .find(|it| !it.exists())
            .expect("there is no end")
    };
    let (draft, kept) = (beside("restoring"), live.exists().then(|| beside("replaced")));
    make_file(&live)?;
    // Reading all of it for this also finds any damage.
    let restored = copy(from, &draft).and_then(|_| put_back(&draft, &live, kept.as_deref()));
    _ = fs::remove_file(&draft);
    if restored.is_err() && kept.is_none() {
        _ = fs::remove_file(&live);
    }
    restored.map(|()| kept).map_err(|failure| {
        Failure::new(failure.code, failure.text.replace(&*draft.to_string_lossy(), &from.to_string_lossy()))
    })
}

fn put_back(draft: &Path, live: &Path, kept: Option<&Path>) -> Result<(), Failure> {
    let (source, _) = open(draft)?;
    if let Some(kept) = kept {
        let advice = "stop the server, move that file away with its -wal and -shm, and restore again";
        let advise = |failure| internal(format_args!("{failure}; {advice}"));
        let (mut current, steps) = open(live).map_err(advise)?;
        // A running server needs every table that it has now.
        take_steps(&tool(Place::Sqlite(draft.into())), &steps)?;
        // Its writes wait meanwhile, since the copy would lack them.
        current.begin()?;
        copy(live, kept).map_err(advise)?;
    }
    let mut target = Sqlite::open(live, Role::Tool, PATIENCE, false)?;
    match Backup::new(&source.connection, &mut target.connection)
        .and_then(|backup| backup.step(-1))
        .map_err(trouble)?
    {
        StepResult::Done => Ok(()),
        _ => Err(about(live)(&"it has stayed locked for a minute")),
    }
}

/// Copies a SQLite file, whose server is stopped, to a new MySQL database. All is committed only if each table has as many rows
/// as before, and the ledger sums to the wallets. `progress` is told each table's rows so far, and the result has them all.
pub fn migrate(
    from: &str,
    to: &str,
    mut progress: impl FnMut(&str, u64),
) -> Result<BTreeMap<String, u64>, Failure> {
    let (Place::Sqlite(path), target @ Place::MySql(_)) = (Place::parse(from)?, Place::parse(to)?) else {
        return Err(malformed("it copies from a SQLite file to mysql://USER:PASSWORD@HOST/NAME"));
    };
    let ((mut sqlite, steps), target) = (open(&path)?, tool(target));
    // Each open connection holds a shared lock, so this fails beside a server. None can start while it is held.
    let alone = sqlite
        .connection
        .execute_batch("PRAGMA busy_timeout = 0; PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE");
    alone.map_err(|_| about(&path)(&"it is in use; stop its server first"))?;
    let mysql = &mut *target.connect(Role::Tool)?;
    take_empty(&mut Tx::new(mysql, Duration::ZERO))?;
    take_steps(&target, &steps)?;
    mysql.command("SET foreign_key_checks = 0").and_then(|()| mysql.begin())?;
    let (source, target) = (&mut Tx::new(&mut sqlite, Duration::ZERO), &mut Tx::new(mysql, Duration::ZERO));
    let tables = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%' AND name != 'migrations_1'";
    let mut counts = BTreeMap::new();
    for (table,) in source.query::<(String,)>(tables, ())? {
        let copied = copy_table(source, target, &table, &mut progress);
        counts.insert(
            table.clone(),
            copied.map_err(|failure| Failure::new(failure.code, format!("table {table:?}: {failure}")))?,
        );
    }
    if steps.iter().any(|(name, ..)| name == "payments") {
        check_ledger(target)?;
    }
    target.command("COMMIT")?;
    target.command(&format!("DROP TABLE {MARK}")).map(|()| counts)
}

/// Marks a database that has no tables as a copy's, so that one which has failed can be run again.
fn take_empty(target: &mut Tx<'_>) -> Result<(), Failure> {
    let tables = target.query::<(String,)>("SHOW TABLES", ())?;
    match tables.iter().any(|(table,)| table == MARK) {
        true => Ok(()),
        false if tables.is_empty() => {
            target.command(&format!("CREATE TABLE {MARK} (nothing BIGINT PRIMARY KEY)"))
        }
        false => Err(Failure::new(
            Code::CONFLICT,
            "that MySQL database has tables already; make a new one for the copy",
        )),
    }
}

fn copy_table(
    source: &mut Tx<'_>,
    target: &mut Tx<'_>,
    table: &str,
    progress: &mut impl FnMut(&str, u64),
) -> Result<u64, Failure> {
    let name = format!("\"{}\"", table.replace('"', "\"\""));
    let count = |tx: &mut Tx<'_>| {
        Ok::<_, Failure>(
            tx.first::<(u64,)>(&format!("SELECT COUNT(*) FROM {name}"), ())?.unwrap_or_default().0,
        )
    };
    // What a step has put there.
    target.execute(&format!("DELETE FROM {name}"), ())?;
    let (mut rows, mut bytes, mut copied) = (Vec::new(), 0, 0);
    let mut insert = |rows: Vec<Vec<Value>>| {
        let Some(width) = rows.first().map(Vec::len) else { return Ok(()) };
        let marks = vec![format!("({})", vec!["?"; width].join(",")); rows.len()].join(",");
        copied += target.execute(&format!("INSERT INTO {name} VALUES {marks}"), rows.concat())?;
        progress(table, copied);
        Ok(())
    };
    source.stream(&format!("SELECT * FROM {name}"), Ok(Value::Null), &mut |row| {
        bytes += row
            .iter()
            .map(|cell| cell.as_str().map(str::len).or(cell.as_array().map(Vec::len)).unwrap_or(8))
            .sum::<usize>();
        let is_full = (rows.len() + 2) * row.len() > INSERT_CELLS || bytes > INSERT_BYTES;
        rows.push(row);
        bytes *= usize::from(!is_full);
        if is_full { insert(std::mem::take(&mut rows)) } else { Ok(()) }
    })?;
    insert(rows)?;
    match [count(source)?, count(target)?] {
        [before, after] if before == after => Ok(after),
        [before, after] => {
            Err(Failure::new(Code::CONFLICT, format!("{after} of its {before} rows have arrived")))
        }
    }
}
