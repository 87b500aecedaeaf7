//! MySQL and MariaDB.

use std::time::Duration;

use mysql::consts::{CapabilityFlags, ColumnType};
use mysql::prelude::Queryable;
use mysql::{Column, Conn, Opts, OptsBuilder, SslOpts, Value as Cell};
use serde_json::Value;
use tickwire_client::{Code, Failure};

use super::driver::{Driver, Role, Rows, Trouble, conflict};

/// The character set of a column of bytes.
const BINARY: u16 = 63;

pub(super) struct MySql(Conn);

/// `tls=true` checks the server by the public roots, and `tls=FILE` by that certificate too.
pub(super) fn options(url: &str) -> Result<Opts, Failure> {
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let (tls, others) = query.split_terminator('&').partition::<Vec<_>, _>(|pair| pair.starts_with("tls="));
    let tls = tls.first().map(|pair| &pair[4..]).filter(|tls| *tls != "false");
    let tls = tls.map(|tls| {
        SslOpts::default().with_root_cert_path((tls != "true").then(|| std::path::PathBuf::from(tls)))
    });
    let options = Opts::from_url(&format!("{address}?{}", others.join("&")))
        .ok()
        .filter(|it| it.get_db_name().is_some());
    let form = "MySQL's address is mysql://USER:PASSWORD@HOST:PORT/NAME, with odd characters written as %XX";
    let options = OptsBuilder::from_opts(options.ok_or_else(|| Failure::new(Code::MALFORMED, form))?);
    // With the first, an UPDATE counts the rows that it has matched, as in SQLite.
    let options = options.additional_capabilities(CapabilityFlags::CLIENT_FOUND_ROWS).prefer_socket(false);
    Ok(options.ssl_opts(tls).stmt_cache_size(256).into())
}

fn trouble(error: mysql::Error) -> Trouble {
    let fatal = |cause: &dyn std::fmt::Display| {
        Trouble::Fatal(Failure::new(Code::UNAVAILABLE, format!("MySQL {cause}")))
    };
    let error = match error {
        mysql::Error::MySqlError(error) => error,
        mysql::Error::DriverError(mysql::DriverError::CouldNotConnect(Some((_, _, kind)))) => {
            return fatal(&format_args!("cannot be reached: {kind}"));
        }
        mysql::Error::DriverError(error @ mysql::DriverError::MismatchedStmtParams(..)) => {
            return Trouble::Statement(Failure::new(Code::INTERNAL, format!("MySQL: {error}")));
        }
        mysql::Error::IoError(_) | mysql::Error::CodecError(_) => {
            return fatal(&"has closed the connection, or has not answered in time");
        }
        other => return fatal(&format_args!("cannot be reached: {other}")),
    };
    let own = Failure::new(Code::INTERNAL, format!("MySQL: {}", error.message));
    match (error.code, error.state.get(..2)) {
        (1213 | 1020, _) => Trouble::Deadlock,
        (1021 | 1114, _) => fatal(&"cannot write: the disk or a table is full"),
        (1050 | 1060 | 1061 | 1091, _) => Trouble::Made(own),
        (_, Some("23")) | (1364 | 3819, _) => conflict(),
        // The statement or its values are at fault. Those under 1050 are about logging in.
        (1050.., Some("21" | "22" | "25" | "42")) | (1265 | 1366, _) => Trouble::Statement(own),
        _ => fatal(&format_args!("has failed: {}", error.message)),
    }
}

impl MySql {
    pub(super) fn connect(options: &Opts, role: Role, timeout: Duration) -> Result<Self, Trouble> {
        let options =
            OptsBuilder::from_opts(options.clone()).read_timeout(Some(timeout)).write_timeout(Some(timeout));
        let mut mysql =
            Self(Conn::new(options.tcp_connect_timeout(Some(Duration::from_secs(2)))).map_err(trouble)?);
        // So that a transaction sees what it would in SQLite, where they run one at a time.
        let isolation = if role == Role::Reader { "REPEATABLE READ, READ ONLY" } else { "SERIALIZABLE" };
        mysql.command(&format!("SET SESSION TRANSACTION ISOLATION LEVEL {isolation}"))?;
        let modes = "sql_mode = 'STRICT_ALL_TABLES,ANSI_QUOTES,PIPES_AS_CONCAT,NO_ENGINE_SUBSTITUTION'";
        mysql.command(&format!(
            "SET NAMES utf8mb4, {modes}, innodb_lock_wait_timeout = {}",
            (timeout.as_secs() - 1).max(1)
        ))?;
        Ok(mysql)
    }
}

fn cell(value: Value) -> Cell {
    match value {
        Value::Null => Cell::NULL,
        Value::Bool(is_so) => is_so.into(),
        Value::Number(number) => number.as_i64().map_or(number.as_f64().into(), Cell::Int),
        Value::String(text) => text.into(),
        other => super::tx::bytes_of(&other).map_or_else(|| other.to_string().into(), Cell::Bytes),
    }
}

fn value((cell, column): (Cell, &Column)) -> Value {
    match cell {
        Cell::NULL => Value::Null,
        Cell::Int(number) => number.into(),
        Cell::UInt(number) => number.into(),
        Cell::Float(number) => number.into(),
        Cell::Double(number) => number.into(),
        // Such as a sum.
        Cell::Bytes(digits) if column.column_type() == ColumnType::MYSQL_TYPE_NEWDECIMAL => {
            serde_json::from_slice(&digits).unwrap_or_default()
        }
        Cell::Bytes(bytes) if column.character_set() == BINARY => bytes.into(),
        Cell::Bytes(text) => String::from_utf8_lossy(&text).into(),
        Cell::Date(..) | Cell::Time(..) => cell.as_sql(true).trim_matches('\'').into(),
    }
}

impl Driver for MySql {
    fn run(&mut self, sql: &str, parameters: Vec<Value>, rows: Rows<'_>) -> Result<u64, Trouble> {
        let mut found =
            self.0.exec_iter(sql, Vec::from_iter(parameters.into_iter().map(cell))).map_err(trouble)?;
        let matched = found.affected_rows();
        for row in &mut found {
            let row = row.map_err(trouble)?;
            let columns = row.columns();
            rows(row.unwrap().into_iter().zip(&*columns).map(value).collect()).map_err(Trouble::Statement)?;
        }
        Ok(matched)
    }

    fn command(&mut self, sql: &str) -> Result<(), Trouble> {
        self.0.query_drop(sql).map_err(trouble)
    }

    fn begin(&mut self) -> Result<(), Trouble> {
        self.command("BEGIN")
    }
}
