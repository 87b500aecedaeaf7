//! Quantities as people type them. An error says what was expected.

use std::time::Duration;

/// The number in `text` times the factor of its unit, if that is from 0 to `max`.
fn scaled(text: &str, units: &[(&str, f64)], max: f64) -> Option<f64> {
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    let (_, factor) = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit.trim()))?;
    Some(number.parse::<f64>().ok()? * factor).filter(|value| *value <= max)
}

pub(crate) fn duration(text: &str) -> Result<Duration, &'static str> {
    let micros = scaled(text, &[("us", 1.0), ("ms", 1e3), ("s", 1e6), ("min", 6e7)], 864e8);
    micros
        .or((text == "0").then_some(0.0))
        .map(|micros| Duration::from_micros(micros.round() as u64))
        .ok_or("a time of at most a day with its unit, such as 40ms or 1.5s")
}

pub(crate) fn chance(text: &str) -> Result<f64, &'static str> {
    scaled(text, &[("%", 1.0)], 100.0)
        .map(|percent| percent / 100.0)
        .or((text == "0").then_some(0.0))
        .ok_or("a percentage from 0% to 100%, such as 5%")
}

pub(crate) fn bits_per_second(text: &str) -> Result<u64, &'static str> {
    let text = text.to_ascii_lowercase().replace("bps", "bit").replace("/s", "");
    scaled(&text, &[("bit", 1.0), ("kbit", 1e3), ("mbit", 1e6), ("gbit", 1e9)], 1e12)
        .map(|rate| rate as u64)
        .filter(|rate| *rate >= 8)
        .ok_or("a rate with its unit, such as 500kbit or 20mbit")
}

pub(crate) fn bytes(text: &str) -> Result<usize, &'static str> {
    let units = [("b", 1.0), ("kb", 1e3), ("kib", 1024.0), ("mb", 1e6), ("mib", 1_048_576.0)];
    scaled(text, &units, 1e9)
        .map(|bytes| bytes as usize)
        .or(text.parse().ok())
        .ok_or("a size such as 1400, 64KB or 1MiB")
}
