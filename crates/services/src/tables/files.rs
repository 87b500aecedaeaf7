//! From a file to grids of text: one for each sheet.

use std::io::{self, Cursor, Read};
use std::path::Path;

use calamine::{DataRef, Reader, Xlsx};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

pub(super) const MAX_FILE_LEN: u64 = 64 << 20;
const MAX_EXPANDED_LEN: u64 = 256 << 20;
const MAX_ROWS: usize = 1_000_000;
const MAX_COLUMNS: usize = 256;
const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// A header is looked for within so many rows.
pub(super) const HEAD_ROWS: usize = 20;

/// A row that is not empty, with its number from 1. Its cells are trimmed, and the last is not empty.
pub(super) type Line = (usize, Vec<Box<str>>);

pub(super) struct Grid {
    /// In a workbook, the sheet's name.
    pub(super) sheet: Option<String>,
    pub(super) lines: Vec<Line>,
    /// Whether its first line is its header, whatever it looks like.
    pub(super) is_json: bool,
    /// The bytes of its cells, and of those of the grids before it.
    pub(super) cells: u64,
}

impl Grid {
    const fn new(sheet: Option<String>, cells: u64) -> Self {
        Self { sheet, lines: Vec::new(), is_json: false, cells }
    }

    /// Rows must come in order.
    fn set(&mut self, row: usize, column: usize, text: &str) -> Result<(), String> {
        // A workbook can repeat one long text for nothing.
        self.cells += text.len() as u64;
        let text =
            text.trim_matches(|letter: char| letter.is_whitespace() || "\u{feff}\u{200b}".contains(letter));
        if text.is_empty() && self.cells <= MAX_EXPANDED_LEN && (column < MAX_COLUMNS || !self.is_json) {
            return Ok(());
        } else if self.lines.last().is_none_or(|(last, _)| *last != row) {
            self.lines.push((row, Vec::new()));
        }
        let (rows, (_, cells)) = (self.lines.len(), self.lines.last_mut().expect("it has just been added"));
        // A cell that is left empty takes memory too.
        self.cells += ((column + 1).saturating_sub(cells.len()) * size_of::<Box<str>>()) as u64;
        if rows > MAX_ROWS || column >= MAX_COLUMNS || self.cells > MAX_EXPANDED_LEN {
            return Err(format!(
                "row {row}: a sheet has up to 1,000,000 rows and 256 columns, and a folder 256 MiB of cells"
            ));
        }
        cells.resize(cells.len().max(column + 1), "".into());
        cells[column] = text.into();
        Ok(())
    }
}

fn text(bytes: &[u8]) -> Result<String, String> {
    let decoder = encoding_rs_io::DecodeReaderBytesBuilder::new().strip_bom(true).build(bytes);
    io::read_to_string(decoder).map_err(|_| "this is not UTF-8 text; save it as CSV UTF-8, or as xlsx".into())
}

fn csv(text: &str, cells: u64) -> Result<Grid, String> {
    let reader = |separator| {
        csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(separator)
            .from_reader(text.as_bytes())
    };
    // The separator that splits the most rows, and then the one that splits the first of them into most.
    let score = |separator: &u8| {
        let widths = Vec::from_iter(
            reader(*separator)
                .records()
                .take(HEAD_ROWS)
                .flatten()
                .map(|row| row.len())
                .filter(|width| *width > 1),
        );
        let rows_of = |width: &usize| widths.iter().filter(|other| *other == width).count();
        widths.iter().map(|width| (rows_of(width), *width)).max()
    };
    let (separator, mut grid) =
        (SEPARATORS.into_iter().rev().max_by_key(score).unwrap_or(b','), Grid::new(None, cells));
    let (mut reader, mut record, mut row) = (reader(separator), csv::StringRecord::new(), 0);
    while reader.read_record(&mut record).map_err(|error| error.to_string())? {
        // The reader skips empty lines, which a spreadsheet shows as rows.
        let start = record.position().map_or(0, |place| place.byte() as usize);
        let skipped = text[start..]
            .bytes()
            .take_while(|byte| b"\r\n".contains(byte))
            .filter(|byte| *byte == b'\n')
            .count();
        row += 1 + skipped - usize::from(skipped > 0 && text[..start].ends_with('\r'));
        let raw = &text[start..reader.position().byte() as usize];
        if raw.matches('"').count() % 2 == 1 && record.iter().any(|cell| cell.contains('\n')) {
            return Err(format!("row {row}: a quote is not closed"));
        } else if !(row == 1 && record[0].starts_with("sep=")) {
            record.iter().enumerate().try_for_each(|(column, cell)| grid.set(row, column, cell))?;
        }
    }
    Ok(grid)
}

fn json(text: &str, cells: u64) -> Result<Grid, String> {
    let unfit = |error| format!("it must be a list of objects: {error}");
    let objects: Vec<&RawValue> = serde_json::from_str(text).map_err(unfit)?;
    // The key is the first field as it is written, which a map may have put elsewhere.
    let first = text
        .split_once('{')
        .and_then(|(_, rest)| serde_json::Deserializer::from_str(rest).into_iter::<String>().next()?.ok());
    let (mut names, mut grid) = (Vec::from_iter(first), Grid { is_json: true, ..Grid::new(None, cells) });
    for (row, object) in (1..).zip(objects) {
        let object: Map<String, Value> =
            serde_json::from_str(object.get()).map_err(|_| format!("row {row}: it is not an object"))?;
        for (name, value) in object.into_iter().filter(|(_, value)| !value.is_null()) {
            let column = names.iter().position(|known| *known == name).unwrap_or(names.len());
            names.extend((column == names.len()).then_some(name));
            grid.set(row, column, &value.as_str().map_or_else(|| value.to_string(), Into::into))?;
        }
    }
    grid.lines.insert(0, (0, names.into_iter().map(Into::into).collect()));
    Ok(grid)
}

/// An archive may lie about its sizes, so they are first counted by reading.
fn check_size(bytes: &[u8]) -> Result<(), String> {
    let unfit =
        |error: &dyn std::fmt::Display| format!("it is not an xlsx workbook, or has a password: {error}");
    let (mut archive, mut left) =
        (zip::ZipArchive::new(Cursor::new(bytes)).map_err(|error| unfit(&error))?, MAX_EXPANDED_LEN);
    for place in 0..archive.len() {
        let part = archive.by_index(place).map_err(|error| unfit(&error))?;
        let len = if part.size() > left {
            u64::MAX
        } else {
            io::copy(&mut part.take(left + 1), &mut io::sink()).map_err(|error| unfit(&error))?
        };
        left = left.checked_sub(len).ok_or("the workbook expands to over 256 MiB")?;
    }
    Ok(())
}

fn xlsx(bytes: &[u8], mut cells: u64) -> Result<Vec<Grid>, String> {
    check_size(bytes)?;
    let (mut book, mut grids) =
        (Xlsx::new(Cursor::new(bytes)).map_err(|error| error.to_string())?, Vec::new());
    let sheets = book
        .sheets_metadata()
        .iter()
        .filter(|sheet| sheet.typ == calamine::SheetType::WorkSheet && !sheet.name.starts_with('#'));
    for sheet in Vec::from_iter(sheets.map(|sheet| sheet.name.clone())) {
        let (mut grid, within) =
            (Grid::new(Some(sheet.clone()), cells), |cause: String| format!("sheet {sheet:?}, {cause}"));
        // One cell at a time, since a range would take room for all between two that are far apart.
        let mut reader = book.worksheet_cells_reader(&sheet).map_err(|error| within(error.to_string()))?;
        while let Some(cell) = reader.next_cell().map_err(|error| within(error.to_string()))? {
            let (row, column) = (cell.get_position().0 as usize + 1, cell.get_position().1 as usize);
            let text = match cell.get_value() {
                DataRef::DateTime(date) if date.is_datetime() => {
                    let (year, month, day, hour, minute, second, _) = date.to_ymd_hms_milli();
                    format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
                        .trim_end_matches(" 00:00:00")
                        .into()
                }
                other => calamine::Data::from(other.clone()).to_string(),
            };
            grid.set(row, column, &text).map_err(within)?;
        }
        cells = grid.cells;
        grids.extend((!grid.lines.is_empty()).then_some(grid));
    }
    Ok(grids)
}

/// Whether a file of a folder is meant as a table. An editor's locks and hidden files are not.
pub(super) fn is_table(path: &Path) -> bool {
    let is_meant = path.file_name().is_some_and(|name| !name.to_string_lossy().starts_with(['~', '.', '#']));
    is_meant && ["csv", "tsv", "json", "xlsx", "xlsm", "xls", "ods"].contains(&&*extension(path))
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub(super) fn grids(path: &Path, bytes: &[u8], cells: u64) -> Result<Vec<Grid>, String> {
    match &*extension(path) {
        _ if bytes.len() as u64 > MAX_FILE_LEN => Err("the file is over 64 MiB".into()),
        "xlsx" | "xlsm" => std::panic::catch_unwind(|| xlsx(bytes, cells))
            .unwrap_or_else(|_| Err("the workbook is damaged".into())),
        "xls" | "ods" => Err("save it as xlsx".into()),
        "json" => Ok(vec![json(&text(bytes)?, cells)?]),
        _ => Ok(vec![csv(&text(bytes)?, cells)?]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_only_so_long() {
        // Its length is judged before its kind, and this kind is not read.
        let causes = [64 << 20, (64 << 20) + 1].map(|len| grids(Path::new("a.xls"), &vec![0; len], 0).err());
        assert_eq!(causes.map(Option::unwrap), ["save it as xlsx", "the file is over 64 MiB"]);
    }

    #[test]
    fn a_sheet_has_only_so_many_rows() {
        let mut grid = Grid { lines: vec![(1, Vec::new()); 999_999], ..Grid::new(None, 0) };
        assert_eq!([1_000_000, 1_000_001].map(|row| grid.set(row, 0, "a").is_ok()), [true, false]);
    }

    #[test]
    fn a_folder_has_only_so_many_bytes_of_cells() {
        let before = (256 << 20) - 1 - size_of::<Box<str>>() as u64;
        assert_eq!(["a", "ab"].map(|cell| csv(cell, before).is_ok()), [true, false]);
    }
}
