//! A grid as a table: its header, its keys, and the types that its own row of them states.

use std::collections::HashMap;

use serde::de::value::{Error, MapDeserializer};
use serde::de::{self, DeserializeOwned, Visitor};

use super::cell::Cell;
use super::files::{Grid, HEAD_ROWS, Line};
use super::{letters, plain};

#[derive(Clone, PartialEq)]
enum Base {
    Integer,
    Number,
    Flag,
    Text,
    /// A key of that table.
    Reference(String),
}

#[derive(Clone)]
struct Type {
    base: Base,
    is_list: bool,
    is_optional: bool,
}

impl Type {
    fn parse(text: &str) -> Option<Self> {
        let (rest, is_optional) = text.strip_suffix('?').map_or((text, false), |rest| (rest, true));
        let (word, is_list) = rest.strip_suffix("[]").map_or((rest, false), |word| (word, true));
        let base = match &*word.to_lowercase() {
            "int" | "long" => Base::Integer,
            "float" | "double" | "number" => Base::Number,
            "bool" => Base::Flag,
            "text" | "string" => Base::Text,
            other => Base::Reference(plain(other.strip_prefix('@')?)),
        };
        Some(Self { base, is_list, is_optional })
    }
}

struct Column {
    place: usize,
    /// What each row of the header calls it, the lowest first.
    names: Vec<Box<str>>,
    kind: Option<Type>,
}

pub(super) struct Sheet {
    /// Its file, and its name in a workbook.
    pub(super) origin: String,
    /// The first is the key.
    columns: Vec<Column>,
    lines: Vec<Line>,
    pub(super) keys: HashMap<String, usize>,
}

/// What a spreadsheet saves for a formula that has failed.
const FORMULA_ERRORS: [&str; 9] =
    ["#REF!", "#N/A", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#ERROR!"];

fn is_comment(text: &str) -> bool {
    text.starts_with('#') && !FORMULA_ERRORS.contains(&text) || text.starts_with("//")
}

fn filled((_, cells): &Line) -> impl Iterator<Item = &str> {
    cells.iter().map(|cell| &**cell).filter(|cell| !cell.is_empty())
}

fn cell<'a>((_, cells): &'a Line, column: &Column) -> Cell<'a> {
    Cell(cells.get(column.place).map_or("", |cell| cell))
}

/// Returns where the header's names begin and end, and whether a row of types follows.
fn find_header(lines: &[Line]) -> Option<(usize, usize, bool)> {
    let head = &lines[..lines.len().min(HEAD_ROWS)];
    // A mistyped type must not turn its row into data.
    let is_types =
        |line| filled(line).filter(|cell| Type::parse(cell).is_some()).count() * 2 > filled(line).count();
    let widest = head.iter().map(|line| filled(line).count()).max()?;
    let is_names =
        |line| filled(line).count() * 2 > widest && filled(line).all(|cell| Cell(cell).number().is_err());
    let (first, width) = (head.iter().position(is_names)?, |place: usize| {
        head.get(place).map_or(0, |line| filled(line).count())
    });
    // A title may have a second cell, such as a date.
    let is_title = width(first) <= 2
        && width(first + 1) > width(first)
        && width(first + 2) > width(first)
        && is_names(&head[first + 1])
        && !is_types(&head[first + 1]);
    let first = first + usize::from(is_title);
    let types = (first + 1..head.len())
        .take(3)
        .find(|place| !is_names(&head[*place]) || is_types(&head[*place]))
        .filter(|place| is_types(&head[*place]));
    Some((first, types.unwrap_or(first + 1), types.is_some()))
}

impl Sheet {
    pub(super) fn new(
        origin: String,
        Grid { mut lines, is_json, .. }: Grid,
        mistakes: &mut Vec<String>,
    ) -> Option<Self> {
        let leftmost = lines
            .iter()
            .filter_map(|(_, cells)| cells.iter().position(|cell| !cell.is_empty()))
            .min()
            .unwrap_or(0);
        lines.retain(|(_, cells)| is_json || !cells.get(leftmost).is_some_and(|cell| is_comment(cell)));
        let Some((first, end, has_types)) =
            (if is_json { (!lines.is_empty()).then_some((0, 1, false)) } else { find_header(&lines) })
        else {
            mistakes.push(format!(
                "{origin}: no row of its first 20 names its columns; one that begins with # is left out"
            ));
            return None;
        };
        let head = Vec::from_iter(lines.drain(..end + usize::from(has_types)).skip(first));
        let mut sheet = Self { origin, columns: Vec::new(), lines, keys: HashMap::new() };
        sheet.read_header(&head, has_types, mistakes);
        sheet.columns.first()?;
        // Designers often explain the columns in a row under the types.
        let numeric = Vec::from_iter(sheet.columns.iter().filter(|it| {
            it.kind.as_ref().is_some_and(|it| [Base::Integer, Base::Number].contains(&it.base))
        }));
        let is_words = |line: &Line| {
            let cells = numeric
                .iter()
                .map(|column| cell(line, column).0)
                .filter(|text| text.starts_with(char::is_alphabetic));
            numeric.len() > 1 && std::collections::BTreeSet::from_iter(cells).len() == numeric.len()
        };
        sheet.lines.drain(..usize::from(sheet.lines.first().is_some_and(is_words)));
        sheet.read_keys(mistakes);
        let cells = sheet
            .lines
            .iter()
            .flat_map(|line| sheet.columns.iter().map(move |column| (line, column, cell(line, column).0)));
        let failed = cells
            .filter(|(.., text)| text.starts_with('#') && FORMULA_ERRORS.contains(text))
            .take(super::MAX_MISTAKES);
        mistakes
            .extend(failed.map(|(line, column, text)| {
                sheet.at(line, column, format_args!("its formula gives {text}"))
            }));
        Some(sheet)
    }

    fn read_header(&mut self, head: &[Line], has_types: bool, mistakes: &mut Vec<String>) {
        let (names, types) = head.split_at(head.len() - usize::from(has_types));
        for place in 0..self.lines.iter().chain(head).map(|(_, cells)| cells.len()).max().unwrap_or(0) {
            let mut column = Column { place, names: Vec::new(), kind: None };
            column.names = names
                .iter()
                .rev()
                .map(|line| cell(line, &column).0)
                .filter(|name| !name.is_empty())
                .map(Into::into)
                .collect();
            let is_twin = |other: &Column| {
                column.names.first().is_some_and(|name| plain(name) == plain(&other.names[0]))
            };
            match types.first().map(|line| (line, cell(line, &column).0)).filter(|(_, text)| !text.is_empty())
            {
                _ if column.names.iter().any(|name| is_comment(name)) => continue,
                _ if column.names.is_empty() => {
                    let stray = self
                        .lines
                        .iter()
                        .find(|line| !cell(line, &column).0.is_empty() && !is_comment(cell(line, &column).0));
                    mistakes.extend(stray.map(|line| {
                        self.at(line, &column, "it is under no name; is there a separator too many?")
                    }));
                    continue;
                }
                _ if self.columns.iter().any(is_twin) => {
                    mistakes.push(self.at(&names[names.len() - 1], &column, "two columns have this name"))
                }
                Some((line, text)) => {
                    column.kind = Type::parse(text);
                    let unknown =
                        format!("{text:?} is not int, float, bool, text or @table, with any [] or ?");
                    mistakes.extend(column.kind.is_none().then(|| self.at(line, &column, unknown)));
                }
                None => {}
            }
            self.columns.push(column);
        }
    }

    fn read_keys(&mut self, mistakes: &mut Vec<String>) {
        let (column, mut keys) = (&self.columns[0], HashMap::with_capacity(self.lines.len()));
        for (place, line) in self.lines.iter().enumerate() {
            let key = cell(line, column).key();
            let cause = match key.is_empty() {
                true => Some("the key is empty".into()),
                false => keys
                    .insert(key, place)
                    .map(|earlier| format!("row {} has this key too", self.lines[earlier].0)),
            };
            mistakes.extend(
                cause
                    .filter(|_| mistakes.len() < super::MAX_MISTAKES)
                    .map(|cause| self.at(line, column, cause)),
            );
        }
        self.keys = keys;
    }

    fn at(&self, (row, _): &Line, column: &Column, cause: impl std::fmt::Display) -> String {
        let name = column
            .names
            .first()
            .map_or(String::new(), |name| format!(" ({:?})", &name[..name.floor_char_boundary(60)]));
        format!("{}, row {row}, column {}{name}: {cause}", self.origin, letters(column.place))
    }

    fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.names.iter().any(|own| plain(own) == plain(name)))
    }

    /// Checks each cell against its column's type, and the references that the game's code adds to those.
    pub(super) fn check<'a>(
        &self,
        references: &[(&str, &str)],
        find: impl Fn(&str) -> Option<&'a Self>,
        mistakes: &mut Vec<String>,
    ) {
        let stated = self.columns.iter().filter_map(|column| Some((column, column.kind.clone()?)));
        let added = references.iter().filter_map(|(name, table)| {
            let column = self.column(name).or_else(|| {
                mistakes.push(format!("{}: it has no column {name:?}", self.origin));
                None
            });
            Some((column?, Type { base: Base::Reference(plain(table)), is_list: true, is_optional: true }))
        });
        for (column, Type { base, is_list, is_optional }) in Vec::from_iter(stated.chain(added)) {
            let target = if let Base::Reference(table) = &base { find(table) } else { None };
            let judge = |cell: Cell<'_>| match (&base, target) {
                (Base::Integer, _) => cell.integer().map(drop),
                (Base::Number, _) => cell.number().map(drop),
                (Base::Flag, _) => cell.flag().map(drop),
                (Base::Reference(table), None) => {
                    Err(de::Error::custom(format_args!("there is no table {table:?}")))
                }
                (Base::Reference(table), Some(target)) if !target.keys.contains_key(&cell.key()) => {
                    Err(de::Error::custom(format_args!(
                        "{table} has no row with the key {:.60}",
                        format!("{:?}", cell.0)
                    )))
                }
                _ => Ok(()),
            };
            let faults = self.lines.iter().filter_map(|line| {
                let judged = match cell(line, column) {
                    cell if is_list => {
                        cell.parts().and_then(|parts| parts.iter().try_for_each(|part| judge(Cell(part))))
                    }
                    Cell("") if is_optional => Ok(()),
                    cell => judge(cell),
                };
                judged.err().map(|cause| self.at(line, column, cause))
            });
            mistakes.extend(faults.take(super::MAX_MISTAKES));
        }
    }

    pub(super) fn rows<T: DeserializeOwned>(&self, mistakes: &mut Vec<String>) -> Vec<T> {
        let (mut fields, mut rows, before) =
            (Fields { sheet: self, columns: None, line: None, last: None }, Vec::new(), mistakes.len());
        for line in &self.lines {
            (fields.line, fields.last) = (Some(line), None);
            match (T::deserialize(&mut fields), fields.last) {
                (Ok(row), _) => rows.push(row),
                (Err(cause), Some(column)) => mistakes.push(self.at(line, column, cause)),
                (Err(cause), None) => {
                    let names = Vec::from_iter(self.columns.iter().map(|column| &column.names[0]));
                    mistakes
                        .push(format!("{}, row {}: {cause}; its columns are {names:?}", self.origin, line.0));
                    break;
                }
            }
            if mistakes.len() >= before + super::MAX_MISTAKES {
                break;
            }
        }
        rows
    }

    pub(super) const fn len(&self) -> usize {
        self.lines.len()
    }
}

/// One line, as a struct.
struct Fields<'a> {
    sheet: &'a Sheet,
    /// Those of the struct's fields that the sheet has.
    columns: Option<Vec<(&'static str, &'a Column)>>,
    line: Option<&'a Line>,
    /// The column that was being read.
    last: Option<&'a Column>,
}

impl<'de> de::Deserializer<'de> for &mut Fields<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(de::Error::custom("a row must be a struct with named fields, and with none flattened"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let Fields { sheet, columns, line, last } = self;
        let columns = columns.get_or_insert_with(|| {
            let mut found =
                Vec::from_iter(names.iter().filter_map(|name| Some((*name, sheet.column(name)?))));
            // A field and its alias may both name one column.
            found.sort_by_key(|(_, column)| column.place);
            found.dedup_by_key(|(_, column)| column.place);
            found
        });
        let (line, mut columns) = (line.expect("it is set for each row"), columns.iter());
        let cells = std::iter::from_fn(|| {
            let next = columns.next();
            *last = next.map(|(_, column)| *column);
            next.map(|(name, column)| (*name, cell(line, column)))
        });
        visitor.visit_map(MapDeserializer::new(cells))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct newtype_struct seq tuple
        tuple_struct map enum identifier ignored_any
    }
}
