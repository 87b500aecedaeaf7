//! A transaction, and SQL within it.

use std::fmt;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tickwire_client::{Code, Failure};
use tickwire_server::Hub;

use super::driver::{Driver, Rows, Trouble};

const MAX_ROWS: usize = 1_000_000;

pub(super) type Deed = Box<dyn FnOnce(&Hub) + Send>;

/// A transaction: all of it is stored, or none.
///
/// SQL has a `?` for each parameter. Parameters are a tuple or an array, and a row is a tuple or a struct with the columns in order. Their
/// parts are numbers, text, `Vec<u8>` or an `Option` of those.
pub struct Tx<'a> {
    driver: &'a mut dyn Driver,
    date: Duration,
    pub(super) last_number: u64,
    /// What has ended it. No statement runs after that, since it would run outside any transaction.
    pub(super) end: Option<Trouble>,
    pub(super) deeds: Vec<Deed>,
}

pub(super) fn bytes_of(value: &Value) -> Option<Vec<u8>> {
    value.as_array()?.iter().map(|byte| byte.as_u64()?.try_into().ok()).collect()
}

pub(crate) fn internal(cause: impl fmt::Display) -> Failure {
    Failure::new(Code::INTERNAL, cause)
}

impl<'a> Tx<'a> {
    pub(super) fn new(driver: &'a mut dyn Driver, date: Duration) -> Self {
        Self { driver, date, last_number: 0, end: None, deeds: Vec::new() }
    }

    fn attempt<T>(&mut self, act: impl FnOnce(&mut dyn Driver) -> Result<T, Trouble>) -> Result<T, Failure> {
        self.end.clone().map_or(Ok(()), Err)?;
        Ok(act(self.driver).inspect_err(|trouble| {
            self.end = matches!(trouble, Trouble::Deadlock | Trouble::Fatal(_)).then(|| trouble.clone());
        })?)
    }

    /// A failure of this ends the transaction.
    pub(super) fn command(&mut self, sql: &str) -> Result<(), Failure> {
        self.attempt(|driver| driver.command(sql)).inspect_err(|failure| self.abandon(failure))
    }

    pub(super) fn abandon(&mut self, why: &Failure) {
        self.end.get_or_insert_with(|| Trouble::Fatal(why.clone()));
    }

    pub(super) fn stream(
        &mut self,
        sql: &str,
        parameters: serde_json::Result<Value>,
        rows: Rows<'_>,
    ) -> Result<u64, Failure> {
        let parameters = match parameters.map_err(internal)? {
            Value::Array(all) => all,
            Value::Null => Vec::new(),
            one => vec![one],
        };
        if parameters.iter().any(|it| it.is_u64() && !it.is_i64()) {
            return Err(Failure::new(Code::MALFORMED, "a number of 2^63 or more cannot be stored"));
        }
        self.attempt(|driver| driver.run(sql, parameters, rows))
    }

    /// Runs a statement that writes, and returns how many rows it has matched; MySQL counts one that is replaced twice. A key that is taken is `CONFLICT`.
    pub fn execute(&mut self, sql: &str, parameters: impl Serialize) -> Result<u64, Failure> {
        self.stream(sql, serde_json::to_value(parameters), &mut |_| Ok(()))
    }

    /// Reads up to a million rows.
    pub fn query<R: DeserializeOwned>(
        &mut self,
        sql: &str,
        parameters: impl Serialize,
    ) -> Result<Vec<R>, Failure> {
        let mut rows = Vec::new();
        self.stream(sql, serde_json::to_value(parameters), &mut |cells| {
            // serde's words would repeat the value.
            let unfit =
                |_| internal(format_args!("a row of {sql:?} does not fit {}", std::any::type_name::<R>()));
            rows.push(serde_json::from_value(cells.into()).map_err(unfit)?);
            if rows.len() > MAX_ROWS {
                Err(Failure::new(Code::FULL, "the result has over a million rows"))
            } else {
                Ok(())
            }
        })?;
        Ok(rows)
    }

    /// The first row, if there is one.
    pub fn first<R: DeserializeOwned>(
        &mut self,
        sql: &str,
        parameters: impl Serialize,
    ) -> Result<Option<R>, Failure> {
        Ok(self.query(sql, parameters)?.into_iter().next())
    }

    /// When it began, in seconds since 1970.
    pub const fn now(&self) -> u64 {
        self.date.as_secs()
    }

    /// A number that rises, with the time in microseconds. So none comes again after a deletion or a restore.
    pub(crate) fn next_number(&mut self) -> u64 {
        self.last_number = (self.last_number + 1).max(self.date.as_micros() as u64);
        self.last_number
    }

    /// Does something quick, such as a push, once the transaction is durable, and not at all if it fails.
    pub fn after_commit(&mut self, deed: impl FnOnce(&Hub) + Send + 'static) {
        self.deeds.push(Box::new(deed));
    }
}

impl fmt::Debug for Tx<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tx").finish_non_exhaustive()
    }
}
