use std::io::{self, Read};

use csv::{ReaderBuilder, StringRecord};
use encoding_rs_io::DecodeReaderBytesBuilder;
use tickwire_wire::{Column, Columns, EntityId, Precision, Tick};

use super::{MAX_TEXT_LEN, MAX_TICKS, Recording, RecordingError, number};

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// The header may stand under a title, within this many rows.
const HEADER_ROWS: usize = 20;

/// Where a file has its columns.
struct Table<'a> {
    text: &'a str,
    separator: u8,
    header: StringRecord,
    /// The columns of `tick`, `entity` and then the fields.
    columns: Vec<usize>,
}

fn records(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(text.as_bytes())
}

impl<'a> Table<'a> {
    fn find(text: &'a str, separator: u8) -> Option<Self> {
        records(text, separator).records().take(HEADER_ROWS).flatten().find_map(|mut header| {
            let place = header.position().cloned();
            header.trim();
            header.set_position(place);
            let column = |name: &str| header.iter().position(|cell| cell.eq_ignore_ascii_case(name));
            let keys = [column("tick")?, column("entity").or_else(|| column("player"))?];
            let fields =
                (0..header.len()).filter(|column| !keys.contains(column) && !header[*column].is_empty());
            let columns = keys.into_iter().chain(fields).collect();
            Some(Self { text, separator, header, columns })
        })
    }

    /// Calls `visit` with each row that has data, and the offset in the text at which it starts.
    fn rows(
        &self,
        mut visit: impl FnMut(&StringRecord, u64) -> Result<(), RecordingError>,
    ) -> Result<(), RecordingError> {
        let offset = |record: &StringRecord| record.position().map_or(0, csv::Position::byte);
        let (mut reader, mut row) = (records(self.text, self.separator), StringRecord::new());
        while reader.read_record(&mut row).map_err(io::Error::from)? {
            if offset(&row) > offset(&self.header)
                && row.iter().any(|cell| !cell.trim().is_empty())
                && row != self.header
            {
                visit(&row, offset(&row))?;
            }
        }
        Ok(())
    }

    fn error(&self, offset: u64, column: usize, cause: impl Into<String>) -> RecordingError {
        // The reader's own count of lines skips empty ones and half of a CR LF.
        let rest = self.text[offset as usize..].trim_start_matches(['\r', '\n']);
        let before = &self.text[..self.text.len() - rest.len()];
        let line = 1 + before.matches('\n').count().max(before.matches('\r').count()) as u64;
        let name = self
            .header
            .get(column)
            .filter(|name| !name.is_empty())
            .unwrap_or("no name")
            .escape_debug()
            .to_string();
        RecordingError::Cell { line, column: column + 1, name, cause: cause.into() }
    }

    /// The decimal mark, from the first cell that shows it. Only a file with commas between its cells,
    /// and none inside them, can be taken to use the point with no such cell.
    fn decimal_mark(&self) -> Result<Option<char>, RecordingError> {
        if self.separator == b',' && !self.text.contains('"') {
            return Ok(Some('.'));
        }
        let (mut mark, mut has_comma) = (None, false);
        self.rows(|row, _| {
            mark = mark.or_else(|| row.iter().map(str::trim).find_map(number::shown_mark));
            has_comma |= row.as_slice().contains(',');
            Ok(())
        })?;
        Ok(mark.or((self.separator == b',' && !has_comma).then_some('.')))
    }
}

/// The rows as numbers, in the file's order.
#[derive(Default)]
struct Rows {
    /// With the offset of each row in the text.
    keys: Vec<(Tick, EntityId, u64)>,
    values: Vec<f64>,
}

fn parse_rows(table: &Table<'_>) -> Result<Rows, RecordingError> {
    let (mut rows, mark) = (Rows::default(), table.decimal_mark()?);
    table.rows(|row, offset| {
        let unnamed = |column: &usize| table.header.get(*column).is_none_or(str::is_empty);
        if let Some(column) = (0..row.len()).filter(unnamed).find(|column| !row[*column].trim().is_empty()) {
            return Err(table.error(offset, column, "this value has no name above it in the header"));
        }
        let value = |column: usize| {
            let cell = row
                .get(column)
                .ok_or_else(|| table.error(offset, column, "the row ends before this column"))?;
            number::parse(cell.trim(), mark).map_err(|cause| table.error(offset, column, cause))
        };
        let key = |column: usize, max: u64| match value(column)? {
            whole if whole.fract() == 0.0 && (0.0..=max as f64).contains(&whole) => Ok(whole as u64),
            other => {
                Err(table.error(offset, column, format!("{other} is not a whole number from 0 to {max}")))
            }
        };
        let (tick, entity) = (key(table.columns[0], 1 << 52)?, key(table.columns[1], u32::MAX.into())?);
        rows.keys.push((Tick(tick), EntityId(entity as u32), offset));
        table.columns[2..].iter().try_for_each(|&column| value(column).map(|value| rows.values.push(value)))
    })?;
    Ok(rows)
}

/// The step of a column: 1 for whole numbers, else the one asked for, else the coarsest that loses nothing.
fn step_of(values: impl Iterator<Item = f64>, asked: Option<Precision>) -> Result<Precision, usize> {
    let mut fractions = values.enumerate().filter(|(_, value)| value.fract() != 0.0).peekable();
    match asked {
        Some(asked) if fractions.peek().is_some() => Ok(asked),
        _ => fractions.try_fold(Precision::ONE, |finest, (row, value)| {
            Ok(std::cmp::max_by_key(finest, Precision::exact_for(value).ok_or(row)?, |step| step.decimals()))
        }),
    }
}

pub(super) fn recording(
    source: impl Read,
    precision: Option<Precision>,
) -> Result<Recording, RecordingError> {
    let text = io::read_to_string(
        DecodeReaderBytesBuilder::new().strip_bom(true).build(source).take(MAX_TEXT_LEN + 1),
    );
    let file_error = |cause: &str| RecordingError::File(cause.into());
    let text = text.map_err(|error| match error.kind() {
        io::ErrorKind::InvalidData => {
            file_error("this is not UTF-8 text; save it as CSV UTF-8, and name a gzipped file .gz")
        }
        _ => error.into(),
    })?;
    if text.len() as u64 > MAX_TEXT_LEN {
        return Err(file_error("the recording is over the limit of 1 GiB of text"));
    }
    let table = SEPARATORS.into_iter().find_map(|separator| Table::find(&text, separator));
    let table = table.ok_or_else(|| {
        file_error("no header with the columns `tick` and `entity` (or `player`) in the first 20 rows")
    })?;
    let width = table.columns.len() - 2;
    let field = |index: usize, range| Column::new(&table.header[table.columns[2 + index]], range);
    let schema = |fields: Vec<Column>| {
        Columns::new(fields).map_err(|error| file_error(&format!("in the header: {error}")))
    };
    schema((0..width).map(|index| field(index, 0..=0)).collect())?;

    let rows = parse_rows(&table)?;
    let mut order: Vec<usize> = (0..rows.keys.len()).collect();
    order.sort_by_key(|&row| rows.keys[row]);
    let keys: Vec<(Tick, EntityId)> = order.iter().map(|&row| (rows.keys[row].0, rows.keys[row].1)).collect();
    let error = |row: usize, column: usize, cause: String| {
        table.error(rows.keys[row].2, table.columns[column], cause)
    };
    let (first, _) = *keys.first().ok_or_else(|| file_error("there are no rows under the header"))?;
    if let Some(place) = keys.windows(2).position(|pair| pair[0] == pair[1]) {
        let (tick, entity) = keys[place];
        return Err(error(
            order[place + 1],
            1,
            format!(
                "{} {entity} has a second row at tick {tick}",
                table.header[table.columns[1]].to_lowercase()
            ),
        ));
    }
    if let Some(place) = keys.iter().position(|(tick, _)| tick.0 - first.0 >= MAX_TICKS) {
        return Err(error(
            order[place],
            0,
            format!("this is {MAX_TICKS} or more ticks after the first, tick {first}"),
        ));
    }

    let (mut fields, mut values) = (Vec::new(), vec![0; rows.values.len()]);
    for index in 0..width {
        let value = |row: usize| rows.values[row * width + index];
        let step = step_of((0..keys.len()).map(value), precision).map_err(|row| {
            error(
                row,
                2 + index,
                format!("{} has over 9 decimals; give a precision such as 0.001", value(row)),
            )
        })?;
        let (mut min, mut max) = (i32::MAX, i32::MIN);
        for (place, &row) in order.iter().enumerate() {
            let cure = if step == Precision::ONE { "" } else { "; give a coarser precision" };
            let too_large = || {
                error(row, 2 + index, format!("{} in steps of {step} does not fit 32 bits{cure}", value(row)))
            };
            let steps = step.quantize(value(row)).ok_or_else(too_large)?;
            (values[place * width + index], min, max) = (steps, min.min(steps), max.max(steps));
        }
        fields.push(field(index, min..=max).with_precision(step));
    }
    Ok(Recording { columns: schema(fields)?, keys, values })
}
