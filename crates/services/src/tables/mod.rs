//! Designers' sheets as typed rows. A folder of them is one [`Edition`], which is replaced whole or not at all.

mod cell;
mod files;
mod live;
mod sheet;

use std::any::{Any, TypeId};
use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use serde::de::DeserializeOwned;

pub use self::live::current;
pub(crate) use self::live::{reload, status};
use self::sheet::Sheet;

const MAX_MISTAKES: usize = 100;
const MAX_FILES: usize = 1000;

/// A row of a table. Each field is the column of its name, whatever its letter case, spaces and underscores; serde's `rename` gives another.
pub trait Row: DeserializeOwned + Send + Sync + 'static {
    /// The name of its file, or of its sheet in a workbook of several.
    const TABLE: &'static str;
    /// Columns whose cells, unless empty, are keys of another table: each with that table.
    const REFERENCES: &'static [(&'static str, &'static str)] = &[];
}

/// The rows of one table, which its first column has the keys of.
pub struct Table<T> {
    rows: Vec<T>,
    keys: HashMap<String, usize>,
}

impl<T> Table<T> {
    /// The row with this key.
    pub fn get(&self, key: impl ToString) -> Option<&T> {
        self.keys.get(&cell::Cell(&key.to_string()).key()).map(|place| &self.rows[*place])
    }

    /// All, in the sheet's order.
    pub fn rows(&self) -> &[T] {
        &self.rows
    }
}

/// All tables as they were at one moment. A room that keeps it plays by it to its end.
pub struct Edition {
    version: String,
    sizes: BTreeMap<String, usize>,
    tables: HashMap<TypeId, Box<dyn Any + Send + Sync>>,
}

impl Edition {
    /// A hash of its files.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// How many rows each table has.
    pub const fn sizes(&self) -> &BTreeMap<String, usize> {
        &self.sizes
    }

    /// One table. It panics for a type that was not [added](Tables::table).
    pub fn table<T: Row>(&self) -> &Table<T> {
        let table = self.tables.get(&TypeId::of::<T>()).and_then(|table| table.downcast_ref());
        table.unwrap_or_else(|| panic!("{} was not given to Tables::table", std::any::type_name::<T>()))
    }
}

/// What is wrong with a folder: up to 100 mistakes, each with its file, sheet, row and column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mistakes(pub Vec<String>);

impl fmt::Display for Mistakes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("\n"))
    }
}

impl std::error::Error for Mistakes {}

#[derive(Clone)]
struct Wanted {
    name: &'static str,
    references: &'static [(&'static str, &'static str)],
    id: TypeId,
    build: fn(&Sheet, &mut Vec<String>) -> Box<dyn Any + Send + Sync>,
}

/// The tables that a game has types for. As a module it loads the settings' `tables.folder`, and again whenever that changes.
#[derive(Clone, Default)]
#[must_use]
pub struct Tables(Vec<Wanted>);

/// As a spreadsheet names a column.
fn letters(column: usize) -> String {
    let before = (column / 26).checked_sub(1).map_or(String::new(), letters);
    format!("{before}{}", char::from(b'A' + (column % 26) as u8))
}

/// Names are the same if this is.
fn plain(name: &str) -> String {
    name.chars()
        .filter(|letter| !letter.is_whitespace() && !"_-".contains(*letter))
        .flat_map(char::to_lowercase)
        .collect()
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>, Mistakes> {
    let fail = |cause: &dyn fmt::Display| Mistakes(vec![format!("{}: {cause}", folder.display())]);
    let entries = fs::read_dir(folder).map_err(|error| fail(&error))?.flatten().map(|entry| entry.path());
    let mut paths = Vec::from_iter(entries.filter(|path| files::is_table(path)).take(MAX_FILES + 1));
    paths.sort();
    (1..=MAX_FILES)
        .contains(&paths.len())
        .then_some(paths)
        .ok_or_else(|| fail(&"it must have 1 to 1,000 files of xlsx, CSV or JSON"))
}

impl Tables {
    /// With no types. Sheets are still checked by their own.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a type, whose table must be there.
    pub fn table<T: Row>(mut self) -> Self {
        let build = |sheet: &Sheet, mistakes: &mut _| {
            Box::new(Table::<T> { rows: sheet.rows(mistakes), keys: sheet.keys.clone() }) as _
        };
        self.0.push(Wanted { name: T::TABLE, references: T::REFERENCES, id: TypeId::of::<T>(), build });
        self
    }

    /// Reads and checks a folder. It blocks.
    pub fn load(&self, folder: &Path) -> Result<Edition, Mistakes> {
        let (mut sheets, mut mistakes, mut hashes) =
            (BTreeMap::<String, (String, Sheet)>::new(), Vec::new(), String::new());
        let mut cells = 0;
        for path in files_in(folder)? {
            let (file, mut bytes) = (path.file_name().unwrap_or_default().to_string_lossy(), Vec::new());
            let read =
                fs::File::open(&path).and_then(|it| it.take(files::MAX_FILE_LEN + 1).read_to_end(&mut bytes));
            let grids =
                read.map_err(|error| error.to_string()).and_then(|_| files::grids(&path, &bytes, cells));
            let grids = grids.map_err(|cause| mistakes.push(format!("{file}: {cause}"))).unwrap_or_default();
            hashes += &format!("{file}{}", crate::secret::fingerprint(&bytes));
            cells = grids.last().map_or(cells, |grid| grid.cells);
            let is_alone = grids.len() == 1;
            for grid in grids {
                let origin =
                    grid.sheet.as_ref().map_or(file.to_string(), |sheet| format!("{file}, sheet {sheet:?}"));
                let name = grid
                    .sheet
                    .clone()
                    .filter(|_| !is_alone)
                    .unwrap_or(path.file_stem().unwrap_or_default().to_string_lossy().into());
                let twin = Sheet::new(origin.clone(), grid, &mut mistakes)
                    .and_then(|sheet| sheets.insert(plain(&name), (name.clone(), sheet)));
                mistakes.extend(
                    twin.map(|(_, twin)| format!("{origin}: {} is the table {name:?} too", twin.origin)),
                );
            }
        }
        // A table that could not be read would make each reference to it look wrong.
        let (find, is_readable) =
            (|name: &str| sheets.get(&plain(name)).map(|(_, sheet)| sheet), mistakes.is_empty());
        for (name, (_, sheet)) in sheets.iter().filter(|_| is_readable) {
            let wanted = self.0.iter().filter(|wanted| plain(wanted.name) == *name);
            sheet.check(
                &Vec::from_iter(wanted.flat_map(|wanted| wanted.references.iter().copied())),
                find,
                &mut mistakes,
            );
        }
        let (mut tables, is_sound) = (HashMap::new(), mistakes.is_empty());
        for Wanted { name, id, build, .. } in self.0.iter().filter(|_| is_sound) {
            match find(name) {
                Some(sheet) => _ = tables.insert(*id, build(sheet, &mut mistakes)),
                None => mistakes.push(format!("{}: there is no table {name:?}", folder.display())),
            }
        }
        mistakes.truncate(MAX_MISTAKES);
        let sizes = sheets.values().map(|(name, sheet)| (name.clone(), sheet.len())).collect();
        mistakes
            .is_empty()
            .then(|| Edition { version: crate::secret::fingerprint(hashes)[..12].into(), sizes, tables })
            .ok_or(Mistakes(mistakes))
    }
}

impl fmt::Debug for Tables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|wanted| wanted.name)).finish()
    }
}

impl fmt::Debug for Edition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Edition").field(&self.version).field(&self.sizes).finish()
    }
}

impl<T: fmt::Debug> fmt::Debug for Table<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.rows.fmt(f)
    }
}
