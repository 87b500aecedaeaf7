use std::io::{self, Write};

use tickwire_wire::{Column, Columns, EntityId, Precision, Tick};

/// Writes a recording row by row. Give it a buffered writer.
#[derive(Debug)]
pub struct RecordingWriter<W> {
    out: W,
    steps: Vec<Precision>,
}

impl<W: Write> RecordingWriter<W> {
    /// Writes the header. A name that a spreadsheet would run as a formula gets a `'` before it.
    pub fn new(mut out: W, schema: &Columns) -> io::Result<Self> {
        let name = |field: &Column| {
            let is_formula = field.name().trim_start().starts_with(['=', '+', '-', '@']);
            format!("{}{}", if is_formula { "'" } else { "" }, field.name())
        };
        let mut header = csv::Writer::from_writer(&mut out);
        header.write_record(
            ["tick".into(), "entity".into()].into_iter().chain(schema.fields().iter().map(name)),
        )?;
        header.flush()?;
        drop(header);
        Ok(Self { out, steps: schema.fields().iter().map(Column::precision).collect() })
    }

    /// Writes one entity at one tick.
    pub fn row(&mut self, tick: Tick, entity: EntityId, values: &[i32]) -> io::Result<()> {
        if values.len() != self.steps.len() {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "a row needs one value for each field"));
        }
        write!(self.out, "{tick},{entity}")?;
        self.steps
            .iter()
            .zip(values)
            .try_for_each(|(step, value)| write!(self.out, ",{}", step.display(*value)))?;
        writeln!(self.out)
    }

    /// Flushes, and gives the writer back.
    pub fn finish(mut self) -> io::Result<W> {
        self.out.flush().map(|()| self.out)
    }
}
