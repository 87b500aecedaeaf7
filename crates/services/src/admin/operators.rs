//! Who may operate a server. There is nobody at first, and no password is ever chosen: each is made at random.

use std::fmt;

use ring::rand::SystemRandom;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tickwire_client::{Code, Failure};
use tickwire_server::Settings;

use crate::Tx;
use crate::accounts::{address, hash_with};
use crate::api::{check_text, malformed};
use crate::secret::fingerprint;
use crate::store::internal;
use crate::store::tools::transact;

const CODE_SECONDS: u64 = 600;
const COMMAND_LINE: [&str; 2] = ["(command line)", ""];

/// Each may do all that those before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Grade {
    /// Sees the server's figures, and no player's data.
    Observer,
    /// Looks players up, kicks, mutes, announces, and decides reports.
    Support,
    /// Bans, grants, sets the brakes, and reads the audit log. Its commands need a one-time code.
    Manager,
    /// Adds and removes operators, with a code too.
    Owner,
}

impl fmt::Display for Grade {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl std::str::FromStr for Grade {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self, Failure> {
        serde_json::from_value(text.trim().to_lowercase().into())
            .map_err(|_| malformed("a grade is observer, support, manager or owner"))
    }
}

/// Writes a row of the audit log, and returns its number.
pub(super) fn audit(
    tx: &mut Tx<'_>,
    [operator, address]: [&str; 2],
    act: &str,
    arguments: &str,
    outcome: &str,
) -> Result<u64, Failure> {
    let last = tx.first::<(Option<u64>,)>("SELECT MAX(number) FROM audit", ())?.and_then(|(last,)| last);
    let number = tx.next_number().max(last.unwrap_or(0) + 1);
    let sql = "INSERT INTO audit (number, made_at, operator, address, act, arguments, outcome) VALUES (?, ?, ?, ?, ?, ?, ?)";
    tx.execute(sql, (number, tx.now(), operator, address, act, arguments, outcome)).map(|_| number)
}

fn random<const LEN: usize>() -> Result<[u8; LEN], Failure> {
    ring::rand::generate(&SystemRandom::new()).map(|it| it.expose()).map_err(internal)
}

/// It blocks, for its hash.
pub(super) struct Newcomer {
    name: String,
    email: String,
    grade: Grade,
    hash: String,
    pub(super) password: String,
}

impl Newcomer {
    pub(super) fn new(name: &str, email: &str, grade: Grade) -> Result<Self, Failure> {
        check_text("an operator's name", name, 1..=64)?;
        let password = hex::encode(random::<12>()?);
        Ok(Self {
            name: name.to_lowercase(),
            email: address(email)?,
            grade,
            hash: hash_with(&password, random()?)?,
            password,
        })
    }

    pub(super) fn store(&self, tx: &mut Tx<'_>) -> Result<(), Failure> {
        let sql = "INSERT INTO operators (name, email, grade, password, code, tries, code_ends_at) VALUES (?, ?, ?, ?, '', 0, 0)";
        tx.execute(sql, (&self.name, &self.email, self.grade, &self.hash)).map(drop).map_err(|failure| {
            match failure.code {
                Code::CONFLICT => Failure::new(
                    Code::CONFLICT,
                    "there is an operator of that name; for a new password, remove them first",
                ),
                _ => failure,
            }
        })
    }
}

fn found(count: u64) -> Result<(), Failure> {
    (count > 0).then_some(()).ok_or_else(|| Failure::new(Code::NOT_FOUND, "there is no such operator"))
}

pub(super) fn remove(tx: &mut Tx<'_>, name: &str) -> Result<(), Failure> {
    tx.execute("DELETE FROM shifts WHERE name = ?", name.to_lowercase())?;
    found(tx.execute("DELETE FROM operators WHERE name = ?", name.to_lowercase())?)
}

/// Makes a one-time code, in the place of any other.
pub(super) fn new_code(tx: &mut Tx<'_>, name: &str) -> Result<String, Failure> {
    let code = format!("{:010}", u64::from_le_bytes(random()?) % 10_000_000_000);
    let sql = "UPDATE operators SET code = ?, tries = 0, code_ends_at = ? WHERE name = ?";
    found(tx.execute(sql, (fingerprint(&code), tx.now() + CODE_SECONDS, name.to_lowercase()))?).map(|()| code)
}

fn from_command_line<T>(
    settings: &Settings,
    act: &str,
    arguments: &str,
    work: impl FnOnce(&mut Tx<'_>) -> Result<T, Failure>,
) -> Result<T, Failure> {
    transact(settings, &super::schema(), |tx| {
        audit(tx, COMMAND_LINE, act, arguments, "done").and_then(|_| work(tx))
    })
}

/// Adds an operator to the database of these settings, while its server runs or not. It returns their password.
pub fn add_operator(settings: &Settings, name: &str, email: &str, grade: Grade) -> Result<String, Failure> {
    let new = Newcomer::new(name, email, grade)?;
    from_command_line(settings, "add_operator", &format!("{name} as {grade}"), |tx| new.store(tx))
        .map(|()| new.password)
}

/// Removes one, and ends their logins.
pub fn remove_operator(settings: &Settings, name: &str) -> Result<(), Failure> {
    from_command_line(settings, "remove_operator", name, |tx| remove(tx, name))
}

/// Makes a one-time code for one, as when the server has no mail or its mail is down.
pub fn code_for_operator(settings: &Settings, name: &str) -> Result<String, Failure> {
    from_command_line(settings, "make a code", name, |tx| new_code(tx, name))
}
