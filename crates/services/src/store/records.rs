//! Typed values under a player and a name.

use serde::Serialize;
use serde::de::DeserializeOwned;
use tickwire_client::{Code, Failure};

use super::Tx;
use super::tx::internal;
use crate::api::{PAGE_LEN, check_text};

const MAX_JSON_LEN: usize = 1 << 20;

/// A type that is stored, as JSON. A field that is added later needs only `#[serde(default)]`.
pub trait Record: Serialize + DeserializeOwned {
    /// Its name in the database, of up to 64 bytes. `save` is that of what players write themselves.
    const KIND: &'static str;
    /// Raise it for any other change, and write [`upgrade`](Self::upgrade). An older server then refuses to read or replace the record.
    const FORM: u32 = 1;

    /// Reads one that was stored in an earlier form.
    fn upgrade(form: u32, json: &str) -> Result<Self, Failure> {
        _ = json;
        Err(internal(format_args!("{} has no upgrade from form {form}", Self::KIND)))
    }
}

/// A record as it was read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stored<T> {
    /// The record.
    pub value: T,
    /// It grows with each write, even across a deletion or a restore, and is under 2^53.
    pub version: u64,
}

pub(super) struct Row {
    pub(super) kind: &'static str,
    pub(super) name: String,
    form: u32,
    pub(super) json: String,
}

impl Row {
    pub(super) fn new<T: Record>(player: &str, name: &str, value: &T) -> Result<Self, Failure> {
        check_text("a player", player, 1..=128)?;
        check_text("a record's kind", T::KIND, 1..=64)?;
        check_text("a record's name", name, 0..=128)?;
        match serde_json::to_string(value).map_err(internal)? {
            json if json.len() > MAX_JSON_LEN => Err(Failure::new(Code::FULL, "a record is over 1 MiB")),
            // JSON has no NaN.
            json if json.contains("null") && serde_json::from_str::<T>(&json).is_err() => Err(internal(
                format_args!("this {} could not be read back; a float in it may not be finite", T::KIND),
            )),
            json => Ok(Self { kind: T::KIND, name: name.into(), form: T::FORM, json }),
        }
    }
}

fn newer(kind: &str, form: u32) -> Failure {
    Failure::new(Code::VERSION, format!("a newer server has stored this {kind}, in form {form}"))
}

impl Tx<'_> {
    /// Reads a record. `player` may be any owner of 1 to 128 bytes, such as a guild, and `name` may be empty.
    pub fn get<T: Record>(&mut self, player: &str, name: &str) -> Result<Option<Stored<T>>, Failure> {
        let sql = "SELECT version, form, json FROM records WHERE player = ? AND kind = ? AND name = ?";
        let Some((version, form, json)) = self.first::<(u64, u32, String)>(sql, (player, T::KIND, name))?
        else {
            return Ok(None);
        };
        let value = match form {
            form if form > T::FORM => return Err(newer(T::KIND, form)),
            form if form < T::FORM => T::upgrade(form, &json)?,
            _ => serde_json::from_str(&json)
                .map_err(|error| internal(format_args!("a stored {} cannot be read: {error}", T::KIND)))?,
        };
        Ok(Some(Stored { value, version }))
    }

    /// Writes one of up to 1 MiB, and returns its version.
    pub fn put<T: Record>(&mut self, player: &str, name: &str, value: &T) -> Result<u64, Failure> {
        self.swap(player, name, None, value)
    }

    /// The same, but with `Some` it is `CONFLICT` unless the record has that version. One that is not there has 0.
    pub fn swap<T: Record>(
        &mut self,
        player: &str,
        name: &str,
        expected: Option<u64>,
        value: &T,
    ) -> Result<u64, Failure> {
        self.put_row(player, &Row::new(player, name, value)?, expected)
    }

    pub(crate) fn look(
        &mut self,
        key: (&str, &str, &str),
        expected: Option<u64>,
    ) -> Result<(u64, u32), Failure> {
        let sql = "SELECT version, form FROM records WHERE player = ? AND kind = ? AND name = ?";
        match self.first(sql, key)?.unwrap_or_default() {
            (version, _) if expected.is_some_and(|expected| expected != version) => Err(Failure::new(
                Code::CONFLICT,
                format!("it has changed since it was read: its version is {version}"),
            )),
            found => Ok(found),
        }
    }

    pub(super) fn put_row(&mut self, player: &str, row: &Row, expected: Option<u64>) -> Result<u64, Failure> {
        let Row { kind, name, form, json } = row;
        let (last, stored) = self.look((player, kind, name), expected)?;
        let sql = match last {
            _ if stored > *form => return Err(newer(kind, stored)),
            0 => "INSERT INTO records (version, form, json, player, kind, name) VALUES (?, ?, ?, ?, ?, ?)",
            _ => {
                "UPDATE records SET version = ?, form = ?, json = ? WHERE player = ? AND kind = ? AND name = ?"
            }
        };
        let version = self.next_number().max(last + 1);
        self.execute(sql, (version, form, json, player, kind, name)).map(|_| version)
    }

    /// Deletes one, under the same condition as [`swap`](Self::swap), and returns whether it was there.
    pub fn delete<T: Record>(
        &mut self,
        player: &str,
        name: &str,
        expected: Option<u64>,
    ) -> Result<bool, Failure> {
        self.look((player, T::KIND, name), expected)?;
        Ok(self.execute(
            "DELETE FROM records WHERE player = ? AND kind = ? AND name = ?",
            (player, T::KIND, name),
        )? > 0)
    }

    /// The names and versions of up to 100 of a player's records of one type, in the order of their names, from `first` on.
    pub fn list<T: Record>(&mut self, player: &str, first: &str) -> Result<Vec<(String, u64)>, Failure> {
        let sql = "SELECT name, version FROM records WHERE player = ? AND kind = ? AND name >= ? ORDER BY name LIMIT ?";
        self.query(sql, (player, T::KIND, first, PAGE_LEN))
    }
}
