use std::io::{self, Read};
use std::time::Duration;

use crate::{LinkSpec, units};

const MAX_LEN: u64 = 1 << 20;
/// What a spreadsheet puts between cells.
const SEPARATORS: [char; 3] = [',', ';', '\t'];

/// One line of a schedule: from this time on, the link is this.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Change {
    /// Counted from the start.
    pub at: Duration,
    /// The whole link. Nothing is kept of the one before.
    pub link: LinkSpec,
    /// Its description.
    pub text: String,
}

/// Why a schedule cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each has its message")]
pub enum ScheduleError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("a schedule has at most 1 MiB")]
    TooLong,
    #[error("it has no line with a time and a link, such as: 10s 4g")]
    Empty,
    #[error("line {line}: {cause}")]
    Line { line: usize, cause: String },
}

/// Reads lines of a time and a [link](LinkSpec), such as `10s 4g,rate=1mbit`, in order of time.
///
/// A time with no unit is in seconds, and a `#` starts a comment. Before the first there may be titles, and `version 1`.
pub fn read_schedule(file: impl Read) -> Result<Vec<Change>, ScheduleError> {
    let mut file = file.take(MAX_LEN + 1);
    let text = io::read_to_string(&mut file);
    if file.limit() == 0 {
        return Err(ScheduleError::TooLong);
    }
    let mut changes = Vec::<Change>::new();
    for (line, text) in
        (1..).zip(text?.trim_start_matches('\u{feff}').replace("\r\n", "\n").split(['\n', '\r']))
    {
        let text = text.replace('"', "").replace(SEPARATORS, ",");
        // What a spreadsheet writes for a broken formula is no comment.
        let cell = text.split(',').next().unwrap_or_default();
        let is_broken = cell == "#N/A" || cell.ends_with(['!', '?']) && !cell.contains(char::is_lowercase);
        let text = if is_broken { &text } else { text.split('#').next().unwrap_or_default() };
        let (text, last) = (text.trim_matches(is_gap), changes.last().map(|change| change.at));
        changes.extend(read_line(text, last).map_err(|cause| ScheduleError::Line { line, cause })?);
    }
    if changes.is_empty() { Err(ScheduleError::Empty) } else { Ok(changes) }
}

fn is_gap(letter: char) -> bool {
    letter == ',' || letter.is_whitespace()
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(is_gap).map_or((text, ""), |(first, rest)| (first, rest.trim_start_matches(is_gap)))
}

fn read_line(text: &str, last: Option<Duration>) -> Result<Option<Change>, String> {
    let (first, rest) = first_word(text);
    let (second, after) = first_word(rest);
    let is_link = |text: &str| !text.is_empty() && text.parse::<LinkSpec>().is_ok();
    if first.eq_ignore_ascii_case("version") && rest != "1" {
        return Err(format!("this release reads version 1 of schedules, not {rest:?}"));
    }
    // A line that has a link, or starts like a time, was not meant as a title.
    let has_link = [text, rest].into_iter().chain(text.split(',')).any(is_link);
    let is_title = !(first.starts_with(|it: char| it.is_ascii_digit()) || has_link);
    if text.is_empty() || last.is_none() && is_title {
        return Ok(None);
    }
    let spellings = [(format!("{first}{second}"), after), (first.into(), rest), (format!("{first}s"), rest)];
    let timed = spellings.iter().find_map(|(time, link)| Some((units::duration(time).ok()?, *link)));
    match timed {
        None => Err(format!("expected a time such as 10s or 1.5min, and found {first:?}")),
        Some(_) if second.parse::<u64>().is_ok() => {
            Err("write a time's fraction with a point, as in 1.5".into())
        }
        Some((_, "")) => Err("expected a link after the time, such as 4g or delay=40ms".into()),
        Some((at, _)) if last.is_some_and(|last| at <= last) => {
            Err("its time is not after that of the line before; times count from the start".into())
        }
        Some((at, text)) => match text.parse() {
            Ok(link) => Ok(Some(Change { at, link, text: text.into() })),
            Err(error) => Err(error.to_string()),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<(u128, LinkSpec)>, String> {
        let changes = read_schedule(text.as_bytes()).map_err(|error| error.to_string())?;
        Ok(changes.into_iter().map(|change| (change.at.as_millis(), change.link)).collect())
    }

    #[test]
    fn a_schedule_reads_the_same_however_it_was_saved() {
        let expected = [(0, "5g"), (1500, "4g,rate=1mbit"), (60_000, "loss=100%")];
        for text in [
            "0s 5g\n1.5s 4g,rate=1mbit\n1min loss=100%",
            "\u{feff}version 1\r\n# A ride\r\n0 5G\r\n\r\n1500 ms 4G, Rate=1Mbit # a tunnel is near\r\n60 loss=100%\r\n",
            "My ride;;\rtime;link;\r0;5g;\r;;\r1.5;4g;rate=1mbit\r60;loss=100%;",
            "\"time\",\"link\"\n\"0s\",\"5g\"\n\"1.5s\",\"4g,rate=1mbit\"\n60\tloss=100%\n",
        ] {
            assert_eq!(
                read(text),
                Ok(expected.map(|(at, link)| (at, link.parse().unwrap())).into()),
                "{text}"
            );
        }
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (text, words) in [
            ("", "it has no line"),
            ("wifi\n5s 4g", "line 1: expected a time"),
            ("start wifi\n5s 4g", "line 1: expected a time"),
            ("-5s wifi", "line 1: expected a time"),
            ("0s wifi\nthen 4g", "line 2: expected a time"),
            ("0s wifi\n\n5s", "line 3: expected a link"),
            ("5s wifi\n5s 4g", "line 2: its time is not after"),
            ("1,5;4g", "line 1: write a time's fraction with a point"),
            ("#REF!,wifi\n5,4g", "line 1: expected a time"),
            ("about 0,wifi\n5,4g", "line 1: expected a time"),
            ("0s 4g,dealy=1ms", "line 1: \"dealy=1ms\": no such setting"),
            ("version 2\n0s 4g", "line 1: this release reads version 1"),
            (&"\n".repeat(2 << 20), "at most 1 MiB"),
        ] {
            let error = read(text).unwrap_err();
            assert!(error.contains(words), "{error}");
        }
    }
}
