use std::io::{self, Write};

use tickwire_wire::{Column, Columns, EntityId, Precision, Tick};

use crate::Publisher;
use crate::costs::full_name;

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

    /// Writes the header for a game's own world, which [`record`](Self::record) then follows.
    ///
    /// With several kinds there is a column `kind`, and then the columns of each. Hidden fields are
    /// written too. A list is written as its length.
    pub fn for_world<T>(out: W, world: &Publisher<T>) -> io::Result<Self> {
        let kinds = world.kinds();
        let named = |kind: &Columns, field: usize| {
            Column::new(full_name(kind, field), 0..=0).with_precision(kind.fields()[field].precision())
        };
        let columns =
            kinds.iter().flat_map(|kind| (0..kind.fields().len()).map(move |field| named(kind, field)));
        let columns =
            Columns::new((kinds.len() > 1).then(|| Column::new("kind", 0..=0)).into_iter().chain(columns));
        Self::new(out, &columns.map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error))?)
    }

    /// Writes every entity of the world's last commit.
    pub fn record<T>(&mut self, world: &Publisher<T>) -> io::Result<()> {
        let (kinds, world, mut values) = (world.kinds(), &world.stage.world, Vec::new());
        for (key, life) in world.lives() {
            let row = world.get(key).map_or(&[][..], |_| &world.rows[key.slot as usize]);
            values.clear();
            values.extend((kinds.len() > 1).then_some(i32::from(life.kind)));
            for (kind, columns) in kinds.iter().enumerate() {
                values.extend(
                    (0..columns.fields().len())
                        .map(|field| if kind == usize::from(life.kind) { row[field] } else { 0 }),
                );
            }
            self.row(world.next_tick.back(1), key.id, &values)?;
        }
        Ok(())
    }

    /// Flushes, and gives the writer back.
    pub fn finish(mut self) -> io::Result<W> {
        self.out.flush().map(|()| self.out)
    }
}
