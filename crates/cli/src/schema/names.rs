//! Names that compile, whatever a schema file has.

use std::collections::{BTreeMap, BTreeSet};

/// `max_hp` becomes `MaxHp`. No keyword of C or C# begins with a capital.
pub(super) fn capitalized(name: &str) -> String {
    let capitalized = |word: &str| {
        let mut letters = word.chars();
        String::from_iter(letters.next().into_iter().flat_map(char::to_uppercase).chain(letters))
    };
    let is_kept = |it: char| {
        it.is_ascii_digit() || it.is_alphabetic() && matches!(it, ..'\u{2000}' | '\u{3041}'..='\u{ffff}')
    };
    let name: String = name.split(|it| !is_kept(it)).map(capitalized).collect();
    if name.starts_with(char::is_alphabetic) { name } else { format!("Item{name}") }
}

/// The names that are taken in one place.
#[derive(Default)]
pub(super) struct Scope {
    taken: BTreeSet<String>,
    numbers: BTreeMap<String, usize>,
}

impl Scope {
    pub(super) fn without<'a>(taken: impl IntoIterator<Item = &'a str>) -> Self {
        Self { taken: taken.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// That name, with a number after it if it is taken.
    pub(super) fn take(&mut self, wanted: &str) -> String {
        let (mut name, number) = (wanted.to_owned(), self.numbers.entry(wanted.into()).or_insert(1));
        while !self.taken.insert(name.clone()) {
            *number += 1;
            name = format!("{wanted}{number}");
        }
        name
    }
}
