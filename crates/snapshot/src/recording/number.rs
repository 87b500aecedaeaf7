/// Reads a cell as a spreadsheet in any locale writes a number. The error says what to do.
///
/// One mark before exactly three digits, as in `1,234`, could be a decimal mark or group thousands.
/// `decimal_mark` settles that where the file has shown which it uses.
pub(super) fn parse(cell: &str, decimal_mark: Option<char>) -> Result<f64, String> {
    if let Ok(whole) = cell.parse::<i64>() {
        return Ok(whole as f64);
    }
    let mark = match (shown_mark(cell), decimal_mark) {
        (Some(mark), _) | (None, Some(mark)) => mark,
        (None, None) if cell.contains(['.', ',']) => {
            return Err(format!(
                "{cell:?} could be a fraction or thousands; save numbers as 1234.5, with commas between cells"
            ));
        }
        (None, None) => '.',
    };
    let (whole, fraction) = cell.split_once(mark).unwrap_or((cell, ""));
    let groups: Vec<&str> = whole.split(['.', ',', '\'', '’', ' ', '\u{a0}', '\u{202f}']).collect();
    let point = if cell.contains(mark) { "." } else { "" };
    let plain = format!("{}{point}{fraction}", groups.concat()).replace('−', "-");
    match plain.parse::<f64>() {
        Ok(value) if value.is_finite() && groups[1..].iter().all(|group| group.len() == 3) => Ok(value),
        _ if cell.eq_ignore_ascii_case("true") => Ok(1.0),
        _ if cell.eq_ignore_ascii_case("false") => Ok(0.0),
        _ if cell.is_empty() => Err("the cell is empty; every row needs every value".into()),
        _ => Err(format!("{:?} is not a number", &cell[..cell.floor_char_boundary(40)])),
    }
}

/// The decimal mark of whoever wrote this cell, if it can be told from it.
pub(super) fn shown_mark(cell: &str) -> Option<char> {
    let (before, after) = cell.rsplit_once(['.', ','])?;
    let last = char::from(cell.as_bytes()[before.len()]);
    if before.contains(last) {
        return Some(if last == '.' { ',' } else { '.' });
    }
    let digits = before.trim_start_matches(['-', '+', '−']);
    let could_group = (1..=3).contains(&digits.len()) && !digits.starts_with('0') && after.len() == 3;
    (!could_group || after.contains(['e', 'E'])).then_some(last)
}
