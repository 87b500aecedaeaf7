//! What the readers of text files share.

/// A mistake in a file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
#[non_exhaustive]
pub struct TextError {
    /// From 1.
    pub line: usize,
    /// What is wrong there.
    pub cause: String,
}

pub(crate) fn mistake(line: usize, cause: impl ToString) -> TextError {
    TextError { line, cause: cause.to_string() }
}

/// The lines that have something before any sign of a comment, each with its number.
pub(crate) fn lines<'a>(text: &'a str, comment: &'a [char]) -> impl Iterator<Item = (usize, &'a str)> {
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    let bare = lines.map(move |line| line.split_once(comment).map_or(line, |(before, _)| before).trim_end());
    (1..).zip(bare).filter(|(_, line)| !line.is_empty())
}

/// A word that must be a number. `what` names it in the error.
pub(crate) fn number<T: std::str::FromStr>(
    line: usize,
    word: Option<&str>,
    what: &str,
) -> Result<T, TextError> {
    let word = word.ok_or_else(|| mistake(line, format!("{what} is missing")))?;
    word.parse().map_err(|_| mistake(line, format!("expected {what}, and found {word:.40?}")))
}
