//! Two players' controllers, from a file.

use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use duel::Pad;
use tickwire::snapshot::recording::Recording;
use tickwire::wire::{EntityId, Precision, Tick};

const COLUMNS: [&str; 6] = ["stick_x", "stick_y", "cstick_x", "cstick_y", "trigger", "buttons"];

/// What both hold at each tick. A player with no row holds what they held.
pub(super) fn read(path: &Path) -> anyhow::Result<Vec<[Pad; 2]>> {
    let read = || {
        let file = Recording::open(path, None)?;
        let fields = file.columns().fields();
        let mut places = [0; COLUMNS.len()];
        for (place, name) in places.iter_mut().zip(COLUMNS) {
            let found = fields.iter().position(|field| field.name().eq_ignore_ascii_case(name));
            *place = found.with_context(|| {
                format!("it has no column `{name}`; it needs tick, player, {}", COLUMNS.join(", "))
            })?;
            ensure!(
                fields[*place].precision() == Precision::ONE,
                "the column `{name}` has fractions; it needs whole numbers"
            );
        }
        let ticks = || (file.first_tick().0..=file.last_tick().0).map(Tick);
        let players: std::collections::BTreeSet<EntityId> =
            ticks().flat_map(|tick| file.at(tick).map(|row| row.0)).collect();
        ensure!(players.len() == 2, "it needs 2 players, and it has {}", players.len());
        let mut pads = [Pad::default(); 2];
        let at = |tick| {
            for (player, row) in file.at(tick) {
                let place = |column: usize| {
                    format!(
                        "at tick {tick}, player {player} has {} in `{}`",
                        row[places[column]], COLUMNS[column]
                    )
                };
                let (value, fault) = (
                    |column: usize| row[places[column]],
                    |column, range| anyhow!("{}, which is outside {range}", place(column)),
                );
                let axis = |column| i8::try_from(value(column)).map_err(|_| fault(column, "-128 to 127"));
                pads[usize::from(players.first() != Some(&player))] = Pad {
                    stick: [axis(0)?, axis(1)?],
                    c_stick: [axis(2)?, axis(3)?],
                    trigger: value(4).try_into().map_err(|_| fault(4, "0 to 255"))?,
                    buttons: value(5).try_into().map_err(|_| fault(5, "0 to 65535"))?,
                };
            }
            Ok(pads)
        };
        ticks().map(at).collect::<anyhow::Result<_>>()
    };
    read().with_context(|| format!("cannot read the inputs in {path:?}"))
}
