//! What SQLite and MySQL have in common.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;
use tickwire_client::{Code, Failure};

/// How a statement fails.
#[derive(Clone, Debug)]
pub(crate) enum Trouble {
    /// The transaction can go on.
    Statement(Failure),
    /// What it would make is there already. Only a migration that was cut off takes that for success.
    Made(Failure),
    /// The transaction is undone, and may be tried again.
    Deadlock,
    /// The transaction and the connection are lost.
    Fatal(Failure),
}

impl From<Trouble> for Failure {
    fn from(trouble: Trouble) -> Self {
        match trouble {
            Trouble::Statement(failure) | Trouble::Made(failure) | Trouble::Fatal(failure) => failure,
            Trouble::Deadlock => Self::new(Code::BUSY, "too many transactions want the same rows"),
        }
    }
}

pub(super) fn conflict() -> Trouble {
    Trouble::Statement(Failure::new(
        Code::CONFLICT,
        "a row has that key already, or a constraint does not hold",
    ))
}

pub(super) type Rows<'a> = &'a mut dyn FnMut(Vec<Value>) -> Result<(), Failure>;

/// One connection.
pub(crate) trait Driver: Send {
    /// A prepared statement. It gives each row to `rows`, and returns how many rows it has matched, if it writes.
    fn run(&mut self, sql: &str, parameters: Vec<Value>, rows: Rows<'_>) -> Result<u64, Trouble>;
    /// One with no parameters and no result.
    fn command(&mut self, sql: &str) -> Result<(), Trouble>;
    fn begin(&mut self) -> Result<(), Trouble>;
}

/// What a connection is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Writer,
    Reader,
    /// A migration or a copy, which may take long.
    Tool,
}

#[derive(Clone)]
pub(super) enum Place {
    Sqlite(PathBuf),
    MySql(mysql::Opts),
}

#[derive(Clone)]
pub(super) struct Database {
    pub(super) place: Place,
    pub(super) timeout: Duration,
    pub(super) refuses_scans: bool,
}

impl Place {
    /// An error never repeats the text, which may have a password.
    pub(super) fn parse(url: &str) -> Result<Self, Failure> {
        let url = url.trim();
        match url.split_once(':').map(|(scheme, rest)| (scheme.to_lowercase(), rest)) {
            Some((scheme, rest)) if scheme == "mysql" || scheme == "mariadb" => {
                super::mysql::options(&format!("mysql:{rest}")).map(Self::MySql)
            }
            Some((scheme, rest)) if scheme == "sqlite" => {
                Ok(Self::Sqlite(rest.strip_prefix("//").unwrap_or(rest).into()))
            }
            // An address that has lost its scheme would otherwise make a new, empty file.
            Some((_, rest))
                if rest.starts_with("//")
                    || rest.starts_with(|it: char| it.is_ascii_digit())
                    || url.contains('@') =>
            {
                Err(Failure::new(Code::MALFORMED, "a database is a file, or mysql://USER:PASSWORD@HOST/NAME"))
            }
            _ => Ok(Self::Sqlite(url.into())),
        }
    }
}

/// Without a password.
impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(f),
            Self::MySql(it) => write!(
                f,
                "mysql://{}:{}/{}",
                it.get_ip_or_hostname(),
                it.get_tcp_port(),
                it.get_db_name().unwrap_or("")
            ),
        }
    }
}

impl Database {
    pub(super) fn connect(&self, role: Role) -> Result<Box<dyn Driver>, Trouble> {
        let timeout = if role == Role::Tool { Duration::from_hours(1) } else { self.timeout };
        Ok(match &self.place {
            Place::Sqlite(path) => {
                Box::new(super::sqlite::Sqlite::open(path, role, timeout, self.refuses_scans)?)
            }
            Place::MySql(options) => Box::new(super::mysql::MySql::connect(options, role, timeout)?),
        })
    }

    pub(super) const fn is_mysql(&self) -> bool {
        matches!(self.place, Place::MySql(_))
    }
}
