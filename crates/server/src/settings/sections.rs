//! The tables of the settings, each of which is a service's or the game's.

use std::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::reading::{like, unknown, usual_spelling};
use super::{Settings, SettingsError};

/// One value, with its keys and with where it was given.
#[derive(Clone, PartialEq)]
pub(crate) struct Leaf {
    pub(crate) path: Vec<String>,
    pub(crate) value: Value,
    pub(crate) place: String,
}

/// It may be a secret.
impl fmt::Debug for Leaf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.join(".").fmt(f)
    }
}

/// A later one overrides an earlier.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Sections(pub(super) Vec<Leaf>);

impl Sections {
    pub(crate) fn check_names(&self, known: &[&str]) -> Result<(), SettingsError> {
        match self.0.iter().find(|leaf| !known.contains(&&*usual_spelling(&leaf.path[0]))) {
            Some(Leaf { path, place, .. }) => {
                Err(SettingsError::new(place, unknown("section", &path[0], known.iter().copied())))
            }
            None => Ok(()),
        }
    }
}

impl Settings {
    /// Reads a table of the file, over `T`'s default. `TICKWIRE_SERVE_STORAGE__URL`, with two underscores, overrides `url` in `[storage]`.
    /// Give `T` `#[serde(deny_unknown_fields)]`, so that a misspelt key is an error.
    pub fn section<T: Default + Serialize + DeserializeOwned>(&self, name: &str) -> Result<T, SettingsError> {
        let mut all = serde_json::to_value(T::default()).map_err(|error| SettingsError::new(name, error))?;
        let mut places = Vec::new();
        for leaf in self.sections.0.iter().filter(|leaf| usual_spelling(&leaf.path[0]) == name) {
            let (mut slot, mut path) = (&mut all, Vec::new());
            for key in &leaf.path[1..] {
                if !slot.is_object() {
                    *slot = Map::new().into();
                }
                // A key that is not there yet is the user's own name, and keeps its spelling.
                let mut known = slot.as_object().into_iter().flat_map(Map::keys);
                path.push(
                    known.find(|known| usual_spelling(known) == usual_spelling(key)).unwrap_or(key).clone(),
                );
                slot = &mut slot[&path[path.len() - 1]];
            }
            if !(slot.is_object() && leaf.value.is_object()) {
                *slot = like(slot, leaf.value.clone());
            }
            places.push((path, &*leaf.place));
        }
        loop {
            let error = match serde_path_to_error::deserialize(&all) {
                Ok(section) => return Ok(section),
                Err(error) => error,
            };
            let path = Vec::from_iter(error.path().iter().map(ToString::to_string));
            // The default cannot show that a key under a name of the user's wants a number, which may be given as text.
            if let Some(slot) = path.iter().try_fold(&mut all, |table, key| table.get_mut(key))
                && let Some(value @ (Value::Number(_) | Value::Bool(_))) =
                    slot.is_string().then(|| like(&0.into(), slot.clone()))
            {
                *slot = value;
                continue;
            }
            let shared = |own: &[String]| own.iter().zip(&path).take_while(|(a, b)| a == b).count();
            let place = places.iter().max_by_key(|(own, _)| shared(own)).map_or(name, |(_, place)| place);
            let (key, cause) = ([&[name.into()], &path[..]].concat().join("."), error.inner().to_string());
            let is_table =
                path.iter().try_fold(&all, |table, key| table.get(key)).is_some_and(Value::is_object);
            let hint = if is_table && cause.starts_with("unknown field") {
                ". A name with dots needs quotes"
            } else {
                ""
            };
            return Err(SettingsError::new(place, format!("{key}: {}{hint}", reword(cause))));
        }
    }
}

/// serde's words, with the nearest key in the place of all, and without any text that it quotes, which may be a secret.
fn reword(cause: String) -> String {
    let mut keys = cause.split('`').skip(1).step_by(2);
    match (keys.next(), cause.split_once("string \"").zip(cause.rsplit_once("\", expected"))) {
        (Some(key), _) if cause.starts_with("unknown field") => unknown("key", key, keys),
        (_, Some(((before, _), (_, after)))) => format!("{before}text, expected{after}"),
        _ => cause,
    }
}
