//! The embedded database.

use std::path::Path;
use std::time::Duration;

use rusqlite::types::{Value as Cell, ValueRef};
use rusqlite::{Connection, ErrorCode, params_from_iter};
use serde_json::Value;
use tickwire_client::{Code, Failure};

use super::driver::{Driver, Role, Rows, Trouble, conflict};

/// With `FULL`, a commit returns only once the disk has it.
const SETUP: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON;
    PRAGMA cache_size = -65536; PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = 4096; PRAGMA journal_size_limit = 67108864;
    PRAGMA secure_delete = FAST";

pub(super) struct Sqlite {
    pub(super) connection: Connection,
    role: Role,
    refuses_scans: bool,
}

pub(super) fn trouble(error: rusqlite::Error) -> Trouble {
    let fatal = |cause: &str| Trouble::Fatal(Failure::new(Code::UNAVAILABLE, format!("SQLite {cause}")));
    match error.sqlite_error_code() {
        Some(ErrorCode::ConstraintViolation) => conflict(),
        Some(ErrorCode::DiskFull) => fatal("cannot write: the disk is full"),
        Some(ErrorCode::DatabaseBusy) => fatal("is locked by another process"),
        Some(ErrorCode::SystemIoFailure) => fatal("cannot read or write its file; the disk may be full"),
        Some(
            ErrorCode::CannotOpen
            | ErrorCode::DatabaseCorrupt
            | ErrorCode::NotADatabase
            | ErrorCode::OutOfMemory,
        ) => fatal(&format!("has failed: {error}")),
        _ => Trouble::Statement(Failure::new(Code::INTERNAL, format!("SQLite: {error}"))),
    }
}

/// For its owner alone. SQLite gives its other files the same mode.
pub(super) fn create_private(path: &Path) -> std::io::Result<std::fs::File> {
    let mut options = std::fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create_new(true).open(path)
}

impl Sqlite {
    pub(super) fn open(
        path: &Path,
        role: Role,
        timeout: Duration,
        refuses_scans: bool,
    ) -> Result<Self, Trouble> {
        let open = || {
            // A file that has gone is not made anew, empty.
            let flags = rusqlite::OpenFlags::default();
            let is_memory = path.to_string_lossy().ends_with("vfs=memdb");
            let connection = Connection::open_with_flags(
                path,
                if is_memory { flags } else { flags - rusqlite::OpenFlags::SQLITE_OPEN_CREATE },
            )?;
            connection.busy_timeout(timeout)?;
            connection.set_prepared_statement_cache_capacity(256);
            // Two that turn a new file to WAL at once are not made to wait.
            let is_busy =
                |error: &rusqlite::Error| error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy);
            for _ in (0..100).take_while(|_| {
                role == Role::Tool && connection.execute_batch(SETUP).is_err_and(|it| is_busy(&it))
            }) {
                std::thread::sleep(Duration::from_millis(10));
            }
            connection.execute_batch(SETUP)?;
            connection.pragma_update(None, "query_only", role == Role::Reader)?;
            Ok(Self { connection, role, refuses_scans: refuses_scans && role != Role::Tool })
        };
        open().map_err(trouble)
    }

    fn check_plan(&self, sql: &str) -> Result<(), Trouble> {
        let plan = || {
            let mut plan = self.connection.prepare(&format!("EXPLAIN QUERY PLAN {sql}"))?;
            plan.raw_query().mapped(|row| row.get(3)).collect::<Result<Vec<String>, _>>()
        };
        let is_scan = |step: &String| {
            step.starts_with("SCAN ") && !step.contains("CONSTANT ROW") || step.contains("TEMP B-TREE")
        };
        match plan().map_err(trouble)?.into_iter().find(is_scan) {
            Some(step) => Err(Trouble::Statement(Failure::new(
                Code::INTERNAL,
                format!("no index serves {sql:?}: {step}"),
            ))),
            None => Ok(()),
        }
    }

    fn step(&self, sql: &str, parameters: Vec<Value>, rows: Rows<'_>) -> Result<u64, Trouble> {
        let mut statement = self.connection.prepare_cached(sql).map_err(trouble)?;
        let (columns, is_read) = (statement.column_count(), statement.readonly());
        let mut found =
            statement.query(params_from_iter(parameters.into_iter().map(cell))).map_err(trouble)?;
        while let Some(row) = found.next().map_err(trouble)? {
            rows((0..columns).map(|column| value(row.get_ref_unwrap(column))).collect())
                .map_err(Trouble::Statement)?;
        }
        Ok(if is_read { 0 } else { self.connection.changes() })
    }
}

fn cell(value: Value) -> Cell {
    match value {
        Value::Null => Cell::Null,
        Value::Bool(is_so) => Cell::Integer(is_so.into()),
        Value::Number(number) => {
            number.as_i64().map_or(Cell::Real(number.as_f64().unwrap_or_default()), Cell::Integer)
        }
        Value::String(text) => Cell::Text(text),
        other => super::tx::bytes_of(&other).map_or_else(|| Cell::Text(other.to_string()), Cell::Blob),
    }
}

fn value(cell: ValueRef<'_>) -> Value {
    match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(text) => String::from_utf8_lossy(text).into(),
        ValueRef::Blob(bytes) => bytes.into(),
    }
}

impl Driver for Sqlite {
    fn run(&mut self, sql: &str, parameters: Vec<Value>, rows: Rows<'_>) -> Result<u64, Trouble> {
        if self.refuses_scans {
            self.check_plan(sql)?;
        }
        let was_in_transaction = !self.connection.is_autocommit();
        match self.step(sql, parameters, rows) {
            // Some errors undo the whole transaction.
            Err(trouble) if was_in_transaction && self.connection.is_autocommit() => {
                Err(Trouble::Fatal(trouble.into()))
            }
            other => other,
        }
    }

    fn command(&mut self, sql: &str) -> Result<(), Trouble> {
        self.step(sql, Vec::new(), &mut |_| Ok(())).map(drop)
    }

    fn begin(&mut self) -> Result<(), Trouble> {
        self.command(if self.role == Role::Reader { "BEGIN" } else { "BEGIN IMMEDIATE" })
    }
}
