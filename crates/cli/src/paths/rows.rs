//! Moving AI's scenario files.

use anyhow::{Context, ensure};

pub(super) struct Row {
    pub(super) line: usize,
    pub(super) from: [f64; 2],
    pub(super) to: [f64; 2],
    pub(super) length: f64,
}

pub(super) fn read(bytes: &[u8]) -> anyhow::Result<Vec<Row>> {
    let lines = (1..)
        .zip(str::from_utf8(bytes)?.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r')));
    let rows =
        lines.filter_map(|(line, text)| row(line, text).with_context(|| format!("line {line}")).transpose());
    let rows = rows.collect::<anyhow::Result<Vec<_>>>()?;
    ensure!(!rows.is_empty(), "it has no rows");
    Ok(rows)
}

fn row(line: usize, text: &str) -> anyhow::Result<Option<Row>> {
    let separator = ['\t', ';', ','].into_iter().find(|sign| text.matches(*sign).count() >= 8);
    let fields = text.split(|sign: char| separator.map_or(sign.is_whitespace(), |it| it == sign));
    let fields =
        Vec::from_iter(fields.map(|field| field.trim().trim_matches('"')).filter(|field| !field.is_empty()));
    if fields
        .first()
        .is_none_or(|first| first.starts_with('#') || first.to_lowercase().starts_with("version"))
    {
        return Ok(None);
    }
    // The name of the map may have spaces, but it is no number.
    let count =
        fields.iter().rev().take_while(|field| field.parse::<f64>().is_ok_and(f64::is_finite)).count();
    let [_, _, .., _, _, x, y, u, v, length] = fields[..] else {
        anyhow::bail!(
            "a row has 9 fields: bucket, map, width, height, start x and y, goal x and y, and length"
        );
    };
    ensure!(count >= 7, "expected a number, and found {:?}", fields[fields.len() - 1 - count]);
    ensure!(count == 7 || fields.len() == 9, "a row has 7 numbers after its map, and this has more");
    Ok(Some(Row {
        line,
        from: [x.parse()?, y.parse()?],
        to: [u.parse()?, v.parse()?],
        length: length.parse()?,
    }))
}
