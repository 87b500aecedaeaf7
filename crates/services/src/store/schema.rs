//! Tables: how they are made and changed, whose rows they hold, and for how long.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Map, Value};
use tickwire_client::{Code, Failure};
use tickwire_server::{App, Module};

use super::driver::{Database, Driver, Role, Trouble};
use super::tx::internal;
use super::{Store, Tx};

/// That of this table itself is its name.
const STEPS_TABLE: &str = "CREATE TABLE IF NOT EXISTS migrations_1 (name VARCHAR(64) NOT NULL, step BIGINT NOT NULL, \
    turn BIGINT NOT NULL, statement MEDIUMTEXT NOT NULL, PRIMARY KEY (name, step))";
/// A sweep deletes about so many rows in each transaction.
const SWEEP_LEN: usize = 500;

type Farewell = fn(&mut Tx<'_>, &str) -> Result<(), Failure>;

#[derive(Clone, Debug)]
struct Personal {
    table: &'static str,
    columns: &'static str,
    is_kept: bool,
    before_erasing: Option<Farewell>,
}

/// Some tables. As a module, it brings the database up to date when the server starts.
#[derive(Clone, Debug)]
#[must_use]
pub struct Schema {
    name: &'static str,
    steps: Vec<String>,
    personal: Vec<Personal>,
    expiries: Vec<(&'static str, &'static str, Duration)>,
}

impl Schema {
    /// With a name of its own, under which the database notes the steps that it has taken.
    pub const fn new(name: &'static str) -> Self {
        Self { name, steps: Vec::new(), personal: Vec::new(), expiries: Vec::new() }
    }

    /// Adds one statement, which runs once. Never change or remove a step; add another. For both databases, keep to `BIGINT`, `DOUBLE`,
    /// `VARCHAR(n)`, `MEDIUMTEXT` and `MEDIUMBLOB`. MySQL is not given a closing `WITHOUT ROWID`, and compares text byte for byte.
    pub fn step(mut self, sql: &str) -> Self {
        self.steps.push(sql.trim().trim_end_matches(';').into());
        self
    }

    /// Says that a table's rows belong to the player in its column `player`, which an index should begin with. These columns, with commas
    /// between them, are in their export, and the rows are deleted with their account.
    pub fn personal(mut self, table: &'static str, columns: &'static str) -> Self {
        self.personal.push(Personal { table, columns, is_kept: false, before_erasing: None });
        self
    }

    /// The same for rows that outlive the account, with an empty `player`. A guest who has any never lapses.
    pub fn personal_and_kept(mut self, table: &'static str, columns: &'static str) -> Self {
        self.personal.push(Personal { table, columns, is_kept: true, before_erasing: None });
        self
    }

    /// Has this run, with the player, before their rows in the last personal table are deleted: to keep a sum true, say.
    pub fn before_erasing(mut self, farewell: Farewell) -> Self {
        self.personal.last_mut().into_iter().for_each(|table| table.before_erasing = Some(farewell));
        self
    }

    pub(super) fn numbered_steps(&self) -> Vec<Step> {
        (1..).zip(&self.steps).map(|(number, sql)| (self.name.into(), number, sql.clone())).collect()
    }

    /// Has rows deleted once the time in an indexed column, in seconds since 1970, is this long ago. `NULL` is never.
    pub fn expires(mut self, table: &'static str, column: &'static str, after: Duration) -> Self {
        self.expiries.push((table, column, after));
        self
    }
}

impl Module for Schema {
    fn add_to(self, app: App) -> App {
        app.on_start(move |hub| Ok(Store::of(hub)?.install(self.clone())?))
    }
}

/// A schema's name, a step's number in it, and its statement.
pub(super) type Step = (String, usize, String);

/// In the order in which they were taken.
pub(super) fn steps_taken(tx: &mut Tx<'_>) -> Result<Vec<Step>, Failure> {
    tx.query("SELECT name, step, statement FROM migrations_1 WHERE name != '' ORDER BY turn", ())
}

/// Takes those steps that the database lacks. Of the nodes that start together, one does, and the others wait.
pub(super) fn take_steps(database: &Database, steps: &[Step]) -> Result<(), Failure> {
    let driver = &mut *database.connect(Role::Tool)?;
    // Either lock goes with the connection.
    let collation =
        if database.is_mysql() { Some(lock_mysql(driver)?) } else { driver.begin().map(|()| None)? };
    driver.command(&in_dialect(STEPS_TABLE, collation))?;
    let taken = steps_taken(&mut Tx::new(driver, Duration::ZERO))?;
    let same = |a: &str, b: &str| a.split_whitespace().eq(b.split_whitespace());
    for (name, number, statement) in
        taken.iter().filter(|(name, ..)| steps.iter().any(|step| step.0 == *name))
    {
        let cause = match steps.iter().find(|step| (&step.0, step.1) == (name, *number)) {
            Some((.., own)) if same(own, statement) => continue,
            Some(_) => format!(
                "step {number} of {name:?} has been changed since the database took it; add a step instead"
            ),
            None => format!("the database is from a newer server: it has taken step {number} of {name:?}"),
        };
        return Err(Failure::new(Code::VERSION, cause));
    }
    let lacking = steps.iter().filter(|step| !taken.iter().any(|own| (&own.0, own.1) == (&step.0, step.1)));
    for (turn, (name, number, statement)) in (taken.len()..).zip(lacking) {
        // MySQL commits a change of tables by itself, so after a crash one may be made and not noted. A row with no name tells of that.
        let tx = &mut Tx::new(driver, Duration::ZERO);
        let was_begun =
            tx.first("SELECT statement FROM migrations_1 WHERE name = ''", ())? == Some((statement.clone(),));
        tx.execute("REPLACE INTO migrations_1 VALUES ('', 0, 0, ?)", statement)?;
        collation.map(|_| driver.begin()).transpose()?;
        let taken = driver.command(&in_dialect(statement, collation));
        let tx = &mut Tx::new(driver, Duration::ZERO);
        let ended = tx.execute("DELETE FROM migrations_1 WHERE name = ''", ());
        match taken {
            Err(trouble) if !(was_begun && matches!(trouble, Trouble::Made(_))) => {
                return Err(internal(format_args!("step {number} of {name:?}: {}", Failure::from(trouble))));
            }
            _ => ended.and_then(|_| {
                tx.execute("INSERT INTO migrations_1 VALUES (?, ?, ?, ?)", (name, number, turn, statement))
            })?,
        };
    }
    Ok(driver.command("COMMIT")?)
}

/// Returns the collation in which neither letter case nor closing spaces are ignored.
fn lock_mysql(driver: &mut dyn Driver) -> Result<&'static str, Failure> {
    let sql = "SELECT GET_LOCK(LEFT(CONCAT('tickwire.', DATABASE()), 64), 3000), VERSION()";
    match Tx::new(driver, Duration::ZERO).first::<(Option<u8>, String)>(sql, ())? {
        Some((Some(1), version)) => {
            Ok(if version.contains("MariaDB") { "utf8mb4_nopad_bin" } else { "utf8mb4_0900_bin" })
        }
        _ => Err(Failure::new(Code::UNAVAILABLE, "another node's migration has not ended")),
    }
}

fn in_dialect(sql: &str, collation: Option<&str>) -> String {
    let (capitals, Some(collation)) = (sql.to_ascii_uppercase(), collation) else { return sql.into() };
    match sql[..capitals.trim_end_matches("WITHOUT ROWID").len()].trim_end() {
        sql if capitals.starts_with("CREATE TABLE") && sql.ends_with(')') => {
            format!("{sql} ENGINE=InnoDB COLLATE={collation}")
        }
        sql => sql.into(),
    }
}

impl Store {
    pub(crate) fn install(&self, schema: Schema) -> Result<(), Failure> {
        take_steps(&self.0.database, &schema.numbered_steps())?;
        // A mistake in these would otherwise show only at a player's deletion.
        let driver = &mut *self.0.database.connect(Role::Tool)?;
        let columns = schema.personal.iter().map(|it| (it.table, format!("player, {}", it.columns)));
        for (table, columns) in
            columns.chain(schema.expiries.iter().map(|(table, column, _)| (*table, (*column).into())))
        {
            driver.command(&format!("SELECT {} FROM {table} LIMIT 0", columns.trim_end_matches(", ")))?;
        }
        self.0.schemas.lock().push(schema);
        Ok(())
    }

    pub(crate) fn has(&self, schema: &str) -> bool {
        self.0.schemas.lock().iter().any(|own| own.name == schema)
    }

    pub(crate) fn personal(&self) -> PersonalTables {
        PersonalTables(self.0.schemas.lock().iter().flat_map(|schema| schema.personal.clone()).collect())
    }

    pub(super) async fn sweep(self) -> Result<(), Failure> {
        let expiries =
            Vec::from_iter(self.0.schemas.lock().iter().flat_map(|schema| schema.expiries.clone()));
        let mut swept = Ok(());
        for (table, column, after) in expiries {
            let delete_some = move |tx: &mut Tx<'_>| {
                let oldest = tx.now().saturating_sub(after.as_secs());
                let sql = format!(
                    "SELECT {column} FROM {table} WHERE {column} < ? ORDER BY {column} LIMIT {SWEEP_LEN}"
                );
                let Some((last,)) = tx.query::<(i64,)>(&sql, oldest)?.pop() else { return Ok(0) };
                tx.execute(&format!("DELETE FROM {table} WHERE {column} <= ?"), last)
            };
            // One table's trouble does not keep the others growing.
            while self
                .run(table, delete_some)
                .await
                .map_err(|failure| swept = Err(failure))
                .is_ok_and(|count| count >= SWEEP_LEN as u64)
            {}
        }
        swept
    }
}

pub(crate) struct PersonalTables(Vec<Personal>);

impl PersonalTables {
    pub(crate) fn export(
        &self,
        tx: &mut Tx<'_>,
        player: &str,
    ) -> Result<BTreeMap<String, Vec<Map<String, Value>>>, Failure> {
        let read = |Personal { table, columns, .. }: &Personal| {
            let rows =
                tx.query::<Vec<Value>>(&format!("SELECT {columns} FROM {table} WHERE player = ?"), player)?;
            let named = |row| columns.split(',').map(|name| name.trim().into()).zip(row).collect();
            Ok(((*table).into(), rows.into_iter().map(named).collect()))
        };
        self.0.iter().filter(|it| !it.columns.is_empty()).map(read).collect()
    }

    /// Later tables first, since they may refer to earlier ones.
    pub(crate) fn erase(&self, tx: &mut Tx<'_>, player: &str) -> Result<(), Failure> {
        self.0.iter().rev().try_for_each(|Personal { table, is_kept, before_erasing, .. }| {
            before_erasing.map(|farewell| farewell(tx, player)).transpose()?;
            let act = if *is_kept {
                format!("UPDATE {table} SET player = ''")
            } else {
                format!("DELETE FROM {table}")
            };
            tx.execute(&format!("{act} WHERE player = ?"), player).map(drop)
        })
    }

    pub(crate) fn has_kept(&self, tx: &mut Tx<'_>, player: &str) -> Result<bool, Failure> {
        self.0.iter().filter(|it| it.is_kept).try_fold(false, |found, Personal { table, .. }| {
            Ok(found
                || tx
                    .first::<(u8,)>(&format!("SELECT 1 FROM {table} WHERE player = ? LIMIT 1"), player)?
                    .is_some())
        })
    }
}
