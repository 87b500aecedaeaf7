//! The maps of the Moving AI benchmarks, with or without their header.

use std::str::FromStr;

use super::Grid;
use crate::TextError;
use crate::text::{lines, mistake, number};

/// `.`, `G` and `S` are open ground, and `@`, `#`, `O`, `T` and `W` are walls. A digit from 1 to 9 is ground of that cost.
impl FromStr for Grid {
    type Err = TextError;

    fn from_str(text: &str) -> Result<Self, TextError> {
        let (mut width, mut height, mut costs, mut rows, mut last) = (None, None, Vec::new(), 0, 1);
        for (line, row) in lines(text, &[]) {
            let (row, mut words) = (row.trim_start(), row.split_whitespace());
            match words.next().filter(|_| rows == 0).map(str::to_ascii_lowercase).as_deref() {
                Some("type" | "map") => {}
                Some("width") => width = Some(number::<usize>(line, words.next(), "the width")?),
                Some("height") => height = Some(number::<usize>(line, words.next(), "the height")?),
                _ => {
                    for (sign, column) in row.chars().zip(1..) {
                        let unknown = || {
                            format!(
                                "column {column} has {sign:?}; ground is . G S or 1 to 9, and a wall is @ # O T W"
                            )
                        };
                        costs.push(cost_of(sign).ok_or_else(|| mistake(line, unknown()))?);
                    }
                    let width = *width.get_or_insert(row.len());
                    if row.len() != width {
                        return Err(mistake(
                            line,
                            format!("this row has {} cells, and the map is {width} wide", row.len()),
                        ));
                    } else if height == Some(rows) {
                        return Err(mistake(
                            line,
                            format!("the map is {rows} high, and this is one row more"),
                        ));
                    }
                    rows += 1;
                }
            }
            last = line;
        }
        if let Some(height) = height.filter(|height| *height != rows) {
            return Err(mistake(last, format!("the map is {height} high, and ends after {rows} rows")));
        }
        let width = width.unwrap_or(0);
        Self::new(width, rows, |[x, y]| costs[y as usize * width + x as usize])
            .map_err(|error| mistake(last, error))
    }
}

const fn cost_of(sign: char) -> Option<u8> {
    match sign.to_ascii_uppercase() {
        '.' | 'G' | 'S' => Some(1),
        '@' | '#' | 'O' | 'T' | 'W' => Some(0),
        digit @ '1'..='9' => Some(digit as u8 - b'0'),
        _ => None,
    }
}
